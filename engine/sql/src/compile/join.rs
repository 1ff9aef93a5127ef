//! Joins.

use datafusion_expr::{Join, LogicalPlan};
use weir_types::Column;

use super::{Compiler, Stream};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::logical::{self, Relational};

/// Tops the right input of each join, to carry what DataFusion's join has no room for.
#[derive(Debug)]
pub struct JoinSide {
    pub span: Span,
}

impl Relational for JoinSide {
    fn reads(&self) -> Vec<&str> {
        Vec::new()
    }

    fn keeps_input(&self) -> bool {
        true
    }

    fn adds(&self) -> Vec<Column> {
        Vec::new()
    }

    fn filter_passes(&self, _: &str) -> bool {
        true
    }

    fn compile(&self, compiler: &mut Compiler, inputs: &[LogicalPlan]) -> Result<Stream> {
        compiler.stream(&inputs[0])
    }
}

/// The optimizer may have put filters and projections on top of it.
fn join_side(plan: &LogicalPlan) -> Option<&JoinSide> {
    logical::as_step(plan).map_or_else(|| join_side(plan.inputs().first()?), |step| step.get())
}

impl Compiler<'_> {
    pub(super) fn join(&mut self, join: &Join) -> Result<Stream> {
        Err(Diagnostic::unsupported(join_side(&join.right).map_or(Span::empty(), |side| side.span), "a join"))
    }
}
