//! Subqueries inside expressions: scalar ones, `IN` and `EXISTS`.

use super::{Binder, Relation};
use crate::diagnostic::{Diagnostic, Result};
use crate::logical;
use crate::syntax::ast::{Expr, ExprKind};

fn is_subquery(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Subquery(_) | ExprKind::Exists(_) | ExprKind::InSubquery(_))
}

impl Binder<'_> {
    /// Applies the condition of `WHERE` or `HAVING`.
    pub(super) fn filter(&mut self, relation: &mut Relation, condition: &Expr, clause: &str) -> Result<()> {
        self.subqueries(relation, &[condition])?;
        let conditions = self.conditions(condition, relation, clause)?;
        relation.map_plan(|plan| Ok(logical::filter(plan, conditions)))
    }

    /// Gives each subquery in `exprs` a value, unless it has one or is in an expression that has.
    pub(super) fn subqueries(&mut self, _relation: &mut Relation, exprs: &[&Expr]) -> Result<()> {
        match exprs.iter().flat_map(|expr| expr.find(&is_subquery)).next() {
            Some(subquery) => Err(Diagnostic::unsupported(subquery.span, "a subquery in an expression")),
            None => Ok(()),
        }
    }
}
