//! An expression with its Flink type, and the other things that a call is given.

use datafusion_common::ScalarValue;
use datafusion_common::tree_node::TreeNode;
use datafusion_expr::Expr;
use weir_core::time::TimeZone;
use weir_types::{SqlType, TypeKind};

use crate::{Error, Result};

/// `BETWEEN`, `NULLIF` and the like use an operand twice, so nesting them doubles an expression again and again.
const MOST_NODES_REPEATED: usize = 10_000;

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

    pub(crate) fn constant_text(&self) -> Option<&str> {
        self.constant()?.try_as_str()?
    }

    pub(crate) fn constant_integer(&self) -> Option<i64> {
        match *self.constant()? {
            ScalarValue::Int8(value) => value.map(i64::from),
            ScalarValue::Int16(value) => value.map(i64::from),
            ScalarValue::Int32(value) => value.map(i64::from),
            ScalarValue::Int64(value) => value,
            _ => None,
        }
    }

    /// The same values under a type with the same Arrow layout.
    pub(crate) fn relabeled(self, kind: TypeKind) -> Self {
        Self { expr: self.expr, sql_type: SqlType { kind, nullable: self.sql_type.nullable } }
    }

    pub(crate) fn with_nullable(mut self, nullable: bool) -> Self {
        self.sql_type.nullable = nullable;
        self
    }

    /// A copy for a second use in the same expression.
    pub(crate) fn repeated(&self) -> Result<Self> {
        let mut nodes = 0;
        let too_large = self.expr.exists(|_| {
            nodes += 1;
            Ok(nodes > MOST_NODES_REPEATED)
        })?;
        if too_large {
            return Err(Error::hinted("this expression is nested too deeply", "compute a part of it in a subquery"));
        }
        Ok(self.clone())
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
