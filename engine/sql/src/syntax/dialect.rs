//! Flink's dialect for sqlparser.
//!
//! sqlparser's tree has no node for most of Flink's forms, and no room for its types. So a hook
//! parks the [`Expr`] that it has read, and hands sqlparser a ticket in its place.

use std::cell::RefCell;
use std::collections::BTreeSet;

use sqlparser::ast as sql;
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token};

use super::ast::{Expr, ExprKind, Hint, Name, Path};
use super::reader::{Reader, is_reserved};
use super::tokens::Hints;
use crate::diagnostic::{Diagnostic, Result};

#[derive(Debug, Default)]
pub struct Flink {
    parked: RefCell<Vec<Option<Expr>>>,
    /// Why a hook failed.
    failure: RefCell<Option<Diagnostic>>,
    hints: Hints,
    used_hints: RefCell<BTreeSet<Location>>,
}

impl Flink {
    pub fn new(hints: Hints) -> Self {
        Self { hints, ..Self::default() }
    }

    /// The hints that follow the token at `span`.
    pub fn hints_after(&self, span: Span) -> Vec<Hint> {
        self.used_hints.borrow_mut().insert(span.end);
        self.hints.get(&span.end).cloned().unwrap_or_default()
    }

    pub fn refuse_unused_hints(&self) -> Result<()> {
        let used = self.used_hints.borrow();
        match self.hints.iter().filter(|(at, _)| !used.contains(at)).find_map(|(_, hints)| hints.first()) {
            Some(hint) => Err(Diagnostic::new(hint.name.span, "a hint cannot stand here")
                .hint("put it right after SELECT, or right after a table's name")),
            None => Ok(()),
        }
    }

    pub fn take_failure(&self) -> Option<Diagnostic> {
        self.failure.take()
    }

    /// Redeems the tickets in an expression, and reads the dots and subscripts around them.
    pub fn expr(&self, expr: &sql::Expr) -> Result<Expr> {
        let column = |parts: &[sql::Ident]| {
            let path = Path(parts.iter().map(name).collect::<Result<_>>()?);
            let span = path.span();
            Expr::new(ExprKind::Column(path), Vec::new(), span)
        };
        match expr {
            sql::Expr::Identifier(ident) => column(std::slice::from_ref(ident)),
            sql::Expr::CompoundIdentifier(parts) => column(parts),
            sql::Expr::Value(sql::ValueWithSpan { value: sql::Value::Placeholder(ticket), .. }) => {
                let parked = ticket.parse().ok().and_then(|ticket: usize| self.parked.borrow_mut()[ticket].take());
                parked.ok_or_else(|| Diagnostic::internal("an expression was read twice"))
            }
            sql::Expr::CompoundFieldAccess { root, access_chain } => {
                access_chain.iter().try_fold(self.expr(root)?, |base, access| self.access(base, access))
            }
            sql::Expr::Collate { expr, .. } => Err(Diagnostic::unsupported(self.expr(expr)?.span, "COLLATE")),
            other => Err(Diagnostic::unsupported(sql::Spanned::span(other), "this expression")),
        }
    }

    fn access(&self, mut base: Expr, access: &sql::AccessExpr) -> Result<Expr> {
        match access {
            sql::AccessExpr::Dot(sql::Expr::Identifier(ident)) => {
                if let ExprKind::Column(path) = &mut base.kind {
                    path.0.push(name(ident)?);
                    base.span = path.span();
                    return Ok(base);
                }
                Expr::new(ExprKind::Field(name(ident)?), vec![base], ident.span)
            }
            sql::AccessExpr::Dot(call) => {
                Err(Diagnostic::unsupported(base.span.union(&self.expr(call)?.span), "a function of a database"))
            }
            sql::AccessExpr::Subscript(sql::Subscript::Index { index }) => {
                let index = self.expr(index)?;
                let bracket = Location::new(index.span.end.line, index.span.end.column + 1);
                Expr::new(ExprKind::Element, vec![base, index], Span::new(bracket, bracket))
            }
            sql::AccessExpr::Subscript(_) => Err(Diagnostic::unsupported(base.span, "a slice").hint("use ARRAY_SLICE")),
        }
    }

    fn park(&self, read: Result<Expr>) -> Result<sql::Expr, ParserError> {
        match read {
            Ok(expr) => {
                let mut parked = self.parked.borrow_mut();
                let ticket = sql::Value::Placeholder(parked.len().to_string()).with_span(expr.span);
                parked.push(Some(expr));
                Ok(sql::Expr::Value(ticket))
            }
            // This is the one error after which sqlparser does not go back and try another reading.
            Err(failure) => {
                self.failure.replace(Some(failure));
                Err(ParserError::RecursionLimitExceeded)
            }
        }
    }
}

pub fn name(ident: &sql::Ident) -> Result<Name> {
    if ident.quote_style == Some('\'') {
        return Err(Diagnostic::new(ident.span, "syntax error: a string stands where a name should")
            .hint("quote a name with `backticks`"));
    }
    Ok(Name { text: ident.value.clone(), span: ident.span })
}

impl Dialect for Flink {
    fn is_delimited_identifier_start(&self, ch: char) -> bool {
        ch == '`'
    }

    fn is_identifier_start(&self, ch: char) -> bool {
        ch.is_alphabetic() || ch == '_' || ch == '$'
    }

    fn is_identifier_part(&self, ch: char) -> bool {
        self.is_identifier_start(ch) || ch.is_ascii_digit()
    }

    fn supports_unicode_string_literal(&self) -> bool {
        true
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }

    fn supports_table_versioning(&self) -> bool {
        true
    }

    fn supports_limit_comma(&self) -> bool {
        true
    }

    fn is_column_alias(&self, _: &Keyword, parser: &mut Parser) -> bool {
        !is_reserved(&parser.get_current_token().token)
    }

    fn is_table_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        self.is_column_alias(keyword, parser)
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<sql::Expr, ParserError>> {
        match (Reader { parser, dialect: self }).prefix().transpose() {
            Some(read) => Some(self.park(read)),
            None => Some(parser.parse_identifier().map(sql::Expr::Identifier)),
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        let [next, then]: [&Token; 2] = [0, 1].map(|ahead| &parser.peek_nth_token_ref(ahead).token);
        Some(Ok(super::expr::precedence(next, then)))
    }

    fn parse_infix(&self, parser: &mut Parser, left: &sql::Expr, level: u8) -> Option<Result<sql::Expr, ParserError>> {
        Some(self.park(self.expr(left).and_then(|left| Reader { parser, dialect: self }.infix(left, level))))
    }
}
