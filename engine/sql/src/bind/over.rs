//! Calls with `OVER`.

use super::{Binder, Relation};
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::ast::{Expr, Name, WindowSpec};

impl Binder<'_> {
    /// Gives each call with `OVER` in `exprs` a column. `windows` is the `WINDOW` clause.
    pub(super) fn over(
        &mut self,
        _relation: &mut Relation,
        exprs: &[&Expr],
        _windows: &[(Name, WindowSpec)],
    ) -> Result<()> {
        let has_over = |expr: &Expr| expr.call().is_some_and(|call| call.over.is_some());
        match exprs.iter().flat_map(|expr| expr.find(&has_over)).next() {
            Some(call) => Err(Diagnostic::unsupported(call.span, "OVER")),
            None => Ok(()),
        }
    }
}
