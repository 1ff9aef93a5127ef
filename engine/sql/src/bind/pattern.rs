//! `MATCH_RECOGNIZE`.

use super::{Binder, Relation};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::syntax::ast::MatchRecognize;

impl Binder<'_> {
    pub(super) fn match_recognize(
        &mut self,
        _input: Relation,
        _clause: &MatchRecognize,
        span: Span,
    ) -> Result<Relation> {
        Err(Diagnostic::unsupported(span, "MATCH_RECOGNIZE"))
    }
}
