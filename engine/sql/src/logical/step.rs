//! The one kind of extension node, which carries any operator that DataFusion's plans lack.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion_common::{DFSchemaRef, DataFusionError};
use datafusion_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};
use weir_types::Column;

use super::{extend, ids_of, schema};
use crate::compile::{Compiler, Stream};
use crate::diagnostic::Result;

/// A relational operator. It names its input columns by id.
///
/// Its `Debug` text must say all that it means: of two subplans with the same text, only one is run.
pub trait Relational: Any + fmt::Debug + Send + Sync {
    /// The input columns that it needs, whichever of its output columns are used.
    fn reads(&self) -> Vec<&str>;

    /// Whether its output starts with the columns of its inputs, less those that nothing uses.
    fn keeps_input(&self) -> bool;

    /// Its other output columns.
    fn adds(&self) -> Vec<Column>;

    /// Whether a filter on this column of its only input may run before it instead of after it.
    fn filter_passes(&self, _id: &str) -> bool {
        false
    }

    /// Itself with some of the conditions that filter its output built in, which it takes out of the list.
    fn take_conditions(&self, _conditions: &mut Vec<Expr>) -> Option<Arc<dyn Relational>> {
        None
    }

    /// Compiles the inputs, with [`Compiler::stream`], and then itself.
    fn compile(&self, compiler: &mut Compiler, inputs: &[LogicalPlan]) -> Result<Stream>;
}

/// Puts an operator on top of its inputs.
pub fn step(operator: impl Relational, inputs: Vec<LogicalPlan>) -> Result<LogicalPlan> {
    // DataFusion narrows a projection beneath an extension node, but adds none there.
    let inputs = inputs.into_iter().map(|input| extend(input, Vec::new())).collect::<Result<_>>()?;
    Ok(LogicalPlan::Extension(Extension { node: Arc::new(Step::new(Arc::new(operator), inputs)?) }))
}

/// The node at the top of a plan, if it is a [`Relational`] one.
pub fn as_step(plan: &LogicalPlan) -> Option<&Step> {
    let LogicalPlan::Extension(extension) = plan else { return None };
    extension.node.as_any().downcast_ref()
}

#[derive(Debug)]
pub struct Step {
    pub operator: Arc<dyn Relational>,
    pub inputs: Vec<LogicalPlan>,
    schema: DFSchemaRef,
}

impl Step {
    fn new(operator: Arc<dyn Relational>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        let kept = inputs.iter().filter(|_| operator.keeps_input()).flat_map(|input| input.schema().fields().iter());
        let schema = schema(kept.cloned().chain(operator.adds().iter().map(|column| Arc::new(column.to_arrow()))))?;
        Ok(Self { operator, inputs, schema })
    }

    /// The node after [`Relational::take_conditions`], if that changed it.
    pub fn with_conditions(&self, conditions: &mut Vec<Expr>) -> Option<LogicalPlan> {
        let operator = self.operator.take_conditions(conditions)?;
        let node = Arc::new(Self { operator, inputs: self.inputs.clone(), schema: Arc::clone(&self.schema) });
        Some(LogicalPlan::Extension(Extension { node }))
    }

    /// The operator, if it is a `T`.
    pub fn get<T: Relational>(&self) -> Option<&T> {
        (&*self.operator as &dyn Any).downcast_ref()
    }

    fn address(&self) -> usize {
        Arc::as_ptr(&self.operator).addr()
    }
}

impl PartialEq for Step {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address() && self.inputs == other.inputs
    }
}

impl Eq for Step {}

impl PartialOrd for Step {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl Hash for Step {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.address(), &self.inputs).hash(state);
    }
}

impl UserDefinedLogicalNodeCore for Step {
    fn name(&self) -> &str {
        "Step"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        self.inputs.iter().collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.operator)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self, DataFusionError> {
        Self::new(Arc::clone(&self.operator), inputs).map_err(|error| DataFusionError::Internal(error.message))
    }

    fn necessary_children_exprs(&self, output: &[usize]) -> Option<Vec<Vec<usize>>> {
        let mut needed: std::collections::HashSet<_> = self.operator.reads().into_iter().collect();
        needed.extend(output.iter().map(|position| self.schema.field(*position).name().as_str()));
        let positions =
            |input| ids_of(input).enumerate().filter(|(_, id)| needed.contains(id)).map(|(at, _)| at).collect();
        Some(self.inputs.iter().map(positions).collect())
    }
}
