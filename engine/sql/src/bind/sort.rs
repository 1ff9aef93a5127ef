//! `ORDER BY`, `LIMIT` and `OFFSET`.

use weir_types::Column;

use super::{Binder, Relation};
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::ast::Query;

impl Binder<'_> {
    /// `keys` has a column for each key of the query's `ORDER BY`.
    pub(super) fn sort(&mut self, _relation: &mut Relation, _keys: &[Column], query: &Query) -> Result<()> {
        Err(Diagnostic::unsupported(query.span, "ORDER BY or LIMIT"))
    }
}
