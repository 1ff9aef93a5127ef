//! The optimizer rules that are allowed. A plan's shape decides how its state is laid out, so a
//! rule is added here on purpose, never by an upgrade. Constants are folded as they are bound.

use std::sync::Arc;

use datafusion_common::DataFusionError;
use datafusion_common::tree_node::Transformed;
use datafusion_expr::utils::split_conjunction_owned;
use datafusion_expr::{Expr, LogicalPlan};
use datafusion_optimizer::eliminate_outer_join::EliminateOuterJoin;
use datafusion_optimizer::optimize_projections::OptimizeProjections;
use datafusion_optimizer::push_down_filter::PushDownFilter;
use datafusion_optimizer::{ApplyOrder, Optimizer, OptimizerConfig, OptimizerContext, OptimizerRule};

use super::{as_step, filter, ids_in, ids_of};
use crate::diagnostic::Result;

pub fn optimize(plan: LogicalPlan) -> Result<LogicalPlan> {
    let rules: Vec<Arc<dyn OptimizerRule + Send + Sync>> =
        vec![Arc::new(PushFilters), Arc::new(OptimizeProjections::new())];
    Ok(Optimizer::with_rules(rules).optimize(plan, &OptimizerContext::new().with_max_passes(2), |_, _| {})?)
}

/// DataFusion's rule, except at extension nodes: it would push a condition that reads no column
/// through any of them, and turn `WHERE FALSE` into an input that has no event time.
#[derive(Debug)]
struct PushFilters;

impl OptimizerRule for PushFilters {
    fn name(&self) -> &str {
        "push_filters"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>, DataFusionError> {
        let (mut input, mut conditions) = (plan, Vec::new());
        while let LogicalPlan::Filter(inner) = input {
            conditions.splice(0..0, split_conjunction_owned(inner.predicate));
            input = Arc::unwrap_or_clone(inner.input);
        }
        let input = as_step(&input).and_then(|step| step.with_conditions(&mut conditions)).unwrap_or(input);
        let passes = |condition: &Expr| {
            let Some(step) = as_step(&input) else { return ids_in(condition).next().is_some() };
            let [only] = &step.inputs[..] else { return false };
            let is_free = |id| step.operator.filter_passes(id) && ids_of(only).any(|own| own == id);
            ids_in(condition).next().is_some() && ids_in(condition).all(is_free) && !condition.is_volatile()
        };
        // What stays may guard what follows it, so only a condition that cannot fail overtakes it.
        let (mut pushed, mut kept) = (Vec::new(), Vec::new());
        for condition in conditions {
            let moves = passes(&condition) && (kept.is_empty() || cannot_fail(&condition));
            if moves { pushed.push(condition) } else { kept.push(condition) }
        }
        let below = match as_step(&input) {
            Some(_) if pushed.is_empty() => input,
            Some(step) => input.with_new_exprs(Vec::new(), vec![filter(step.inputs[0].clone(), pushed)])?,
            None => {
                // A condition that no padded row meets makes an outer join an inner one.
                let narrowed = EliminateOuterJoin::new().rewrite(filter(input, pushed), config)?.data;
                match PushDownFilter::new().rewrite(narrowed.clone(), config)?.data {
                    // Conditions that contradict each other. The input stays, for its time attributes.
                    LogicalPlan::EmptyRelation(_) => {
                        filter(narrowed.inputs()[0].clone(), [datafusion_expr::lit(false)])
                    }
                    pushed => pushed,
                }
            }
        };
        Ok(Transformed::yes(filter(below, kept)))
    }
}

/// Whether the expression only compares columns and constants.
fn cannot_fail(expr: &Expr) -> bool {
    match expr {
        Expr::Column(_) | Expr::Literal(..) => true,
        Expr::Not(inner) | Expr::IsNull(inner) | Expr::IsNotNull(inner) => cannot_fail(inner),
        Expr::BinaryExpr(binary) => {
            !binary.op.is_numerical_operators() && cannot_fail(&binary.left) && cannot_fail(&binary.right)
        }
        _ => false,
    }
}
