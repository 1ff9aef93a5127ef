//! An expression with its Flink type, and the other things that a call is given.

use datafusion_common::ScalarValue;
use datafusion_expr::Expr;
use weir_core::time::TimeZone;
use weir_types::{SqlType, TypeKind};

/// `expr` always has exactly the Arrow type `sql_type.to_arrow()`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Typed {
    pub expr: Expr,
    pub sql_type: SqlType,
}

impl Typed {
    pub fn new(expr: Expr, sql_type: impl Into<SqlType>) -> Self {
        Self { expr, sql_type: sql_type.into() }
    }

    pub fn kind(&self) -> &TypeKind {
        &self.sql_type.kind
    }

    /// The value, if it is known at planning. Calls and casts on constants are folded as they are built.
    pub fn constant(&self) -> Option<&ScalarValue> {
        match &self.expr {
            Expr::Literal(value, _) => Some(value),
            _ => None,
        }
    }
}

/// An argument of [`call`](crate::call).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arg {
    Value(Typed),
    /// Keywords, in upper case with single spaces: `DAY`, `LEADING`, `NULL ON ERROR`.
    Symbol(String),
    /// The type after `RETURNING`.
    Type(SqlType),
}

impl Arg {
    pub fn symbol(words: impl AsRef<str>) -> Self {
        Self::Symbol(words.as_ref().to_ascii_uppercase())
    }
}

impl From<Typed> for Arg {
    fn from(value: Typed) -> Self {
        Self::Value(value)
    }
}

/// The settings of the session that change what an expression means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context {
    /// `table.local-time-zone`.
    pub zone: TimeZone,
}
