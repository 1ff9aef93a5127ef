//! `CAST`, `TRY_CAST` and the implicit cast of `INSERT`.

mod nested;
mod number;
mod temporal;
mod text;

use datafusion_common::ScalarValue;
use datafusion_expr::lit;
use weir_types::TypeKind::{self, *};
use weir_types::{SqlType, UNBOUNDED};

use crate::coercion::Kind;
use crate::compile::fold;
use crate::kernel::Call;
use crate::{Context, Error, Result, Typed};

/// `CAST`. The result is nullable if `value` is. Also converts a value to its [`common_type`](crate::common_type).
pub fn cast(value: Typed, to: &TypeKind, context: &Context) -> Result<Typed> {
    Cast { to, context, null_on_failure: false }.of(value)
}

/// `TRY_CAST`.
pub fn try_cast(value: Typed, to: &TypeKind, context: &Context) -> Result<Typed> {
    Ok(Cast { to, context, null_on_failure: true }.of(value)?.with_nullable(true))
}

/// The implicit cast of `INSERT`, which refuses what needs a `CAST` and neither trims nor pads.
pub fn assign(value: Typed, to: &TypeKind, context: &Context) -> Result<Typed> {
    if !is_assignable(value.kind(), to) {
        let message = format!("a value of type {} does not fit a column of type {to}", value.kind());
        return Err(Error::hinted(message, format!("write CAST(... AS {to})")));
    }
    let unbounded = match to {
        _ if to.is_text() => &TypeKind::STRING,
        _ if to.is_binary() => &TypeKind::BYTES,
        _ => to,
    };
    Ok(cast(value, unbounded, context)?.relabeled(to.clone()))
}

fn is_assignable(from: &TypeKind, to: &TypeKind) -> bool {
    let inner = |from: &SqlType, to: &SqlType| is_assignable(&from.kind, &to.kind);
    match (from, to) {
        (Null, _) | (Time(_), Time(_)) | (Timestamp(_) | TimestampLtz(_), Timestamp(_) | TimestampLtz(_)) => true,
        (Timestamp(_), Date | Time(_)) => true,
        (_, Decimal { .. }) => from.is_number(),
        (Decimal { .. }, _) => to.is_float(),
        _ if from.is_number() && to.is_number() => from <= to,
        (Array(from), Array(to)) | (Multiset(from), Multiset(to)) => inner(from, to),
        (Map(a, x), Map(b, y)) => inner(a, b) && inner(x, y),
        (Row(from), Row(to)) => {
            from.len() == to.len() && from.iter().zip(to).all(|(a, b)| inner(&a.sql_type, &b.sql_type))
        }
        _ => from == to || (from.is_text() && to.is_text()) || (from.is_binary() && to.is_binary()),
    }
}

/// Arrow's own cast, which DataFusion's optimizer can see through.
pub(crate) fn arrow_cast(value: Typed, to: &TypeKind) -> Typed {
    let sql_type = SqlType { kind: to.clone(), nullable: value.sql_type.nullable };
    if value.sql_type.to_arrow() == to.to_arrow() {
        return Typed::new(value.expr, sql_type);
    }
    fold(Typed::new(datafusion_expr::cast(value.expr, to.to_arrow()), sql_type))
}

#[derive(Clone, Copy)]
struct Cast<'a> {
    to: &'a TypeKind,
    context: &'a Context,
    null_on_failure: bool,
}

impl Cast<'_> {
    fn of(self, value: Typed) -> Result<Typed> {
        let (from, to) = (value.kind().clone(), self.to);
        match &from {
            _ if from == *to => Ok(value),
            Null => Ok(Typed::new(lit(ScalarValue::try_new_null(&to.to_arrow())?), to.clone())),
            _ if to.is_text() || to.is_binary() => self.string(value),
            _ if from.is_text() => self.parse(value),
            _ if from.is_nested() => self.nested(value),
            _ if from.is_temporal() => self.temporal(value),
            _ if (from.is_number() || from == Boolean) && (to.is_number() || *to == Boolean) => self.number(value),
            _ => Err(self.impossible(&from)),
        }
    }

    /// The same cast to another type, as a step on the way.
    fn step(self, value: Typed, to: &TypeKind) -> Result<Typed> {
        Cast { to, ..self }.of(value)
    }

    fn call(self, value: Typed) -> Call {
        let name = if self.null_on_failure { "TRY_CAST" } else { "CAST" };
        Call::new(name, vec![value]).detail(self.to)
    }

    fn impossible(self, from: &TypeKind) -> Error {
        let message = format!("cannot cast {from} to {}", self.to);
        match (from, self.to) {
            (_, Timestamp(_) | TimestampLtz(_)) if from.is_number() => {
                Error::hinted(message, "use TO_TIMESTAMP_LTZ(number, precision)")
            }
            (Timestamp(_) | TimestampLtz(_), to) if to.is_number() => {
                Error::hinted(message, "use UNIX_TIMESTAMP(CAST(timestamp AS STRING))")
            }
            _ => Error::invalid(message),
        }
    }
}

/// The length of a string or binary type, and whether shorter values are padded to it.
fn length_of(kind: &TypeKind) -> (u32, bool) {
    match *kind {
        Char(length) | Binary(length) => (length, true),
        VarChar(length) | VarBinary(length) => (length, false),
        _ => (UNBOUNDED, false),
    }
}
