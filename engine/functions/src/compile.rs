//! From a planned expression to one that runs.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::compute::{and_kleene, or_kleene};
use arrow::datatypes::{DataType, Schema};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::execution_props::ExecutionProps;
use datafusion_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion_expr::{ColumnarValue, Expr, Operator, lit};
use datafusion_physical_expr::expressions::BinaryExpr;
use datafusion_physical_expr::{PhysicalExpr, ScalarFunctionExpr, create_physical_expr};

use crate::Typed;
use crate::kernel::Run;

/// As DataFusion's `create_physical_expr`, except that the right side of `AND` and `OR` never fails on a row that
/// the left side has decided, as in `b <> 0 AND a / b > 1`.
pub fn compile(expr: &Expr, schema: &DFSchema) -> datafusion_common::Result<Arc<dyn PhysicalExpr>> {
    let plain = create_physical_expr(expr, schema, &ExecutionProps::new(), &PhysicalPlanningContext::default())?;
    let guarded = plain.transform_up(|node| {
        if let Some(binary) = node.downcast_ref::<BinaryExpr>()
            && matches!(binary.op(), Operator::And | Operator::Or)
            && binary.right().exists(|part| Ok(part.downcast_ref::<ScalarFunctionExpr>().is_some()))?
        {
            let sides = [binary.left().clone(), binary.right().clone()];
            return Ok(Transformed::yes(Arc::new(Guarded { op: *binary.op(), sides }) as _));
        }
        Ok(Transformed::no(node))
    })?;
    Ok(guarded.data)
}

/// Replaces an operation on constants by its value. One that fails is kept, since no row may ever reach it.
pub(crate) fn fold(value: Typed) -> Typed {
    let mut constant = !value.expr.is_volatile_node() && value.constant().is_none();
    let _ = value.expr.apply_children(|child| {
        constant &= matches!(child, Expr::Literal(..));
        Ok(datafusion_common::tree_node::TreeNodeRecursion::Continue)
    });
    match constant.then(|| evaluate_constant(&value.expr)) {
        Some(Ok(constant)) => Typed { expr: lit(constant), ..value },
        _ => value,
    }
}

fn evaluate_constant(expr: &Expr) -> Run<ScalarValue> {
    let options = RecordBatchOptions::new().with_row_count(Some(1));
    let one_row = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options)?;
    ScalarValue::try_from_array(&compile(expr, &DFSchema::empty())?.evaluate(&one_row)?.into_array(1)?, 0)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Guarded {
    op: Operator,
    sides: [Arc<dyn PhysicalExpr>; 2],
}

impl fmt::Display for Guarded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({} {} {})", self.sides[0], self.op, self.sides[1])
    }
}

impl PhysicalExpr for Guarded {
    fn data_type(&self, _: &Schema) -> Run<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, _: &Schema) -> Run<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Run<ColumnarValue> {
        let ([left, right], rows, is_and) = (&self.sides, batch.num_rows(), self.op == Operator::And);
        let left = left.evaluate(batch)?.into_array(rows)?;
        let left = left.as_boolean();
        let undecided = if is_and { left.values().clone() } else { !left.values() };
        let undecided = left.nulls().map_or(undecided.clone(), |nulls| &undecided | &!nulls.inner());
        let undecided = BooleanArray::new(undecided, None);
        // Selecting rows copies the batch, so it is worth it only for a few, or after a failure.
        let right = if undecided.true_count() * 5 <= rows {
            right.evaluate_selection(batch, &undecided)
        } else {
            right.evaluate(batch).or_else(|error| match undecided.true_count() == rows {
                true => Err(error),
                false => right.evaluate_selection(batch, &undecided),
            })
        };
        let combine = if is_and { and_kleene } else { or_kleene };
        Ok(ColumnarValue::Array(Arc::new(combine(left, right?.into_array(rows)?.as_boolean())?)))
    }

    fn children(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        self.sides.iter().collect()
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn PhysicalExpr>>) -> Run<Arc<dyn PhysicalExpr>> {
        Ok(Arc::new(Self { op: self.op, sides: [children[0].clone(), children[1].clone()] }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
