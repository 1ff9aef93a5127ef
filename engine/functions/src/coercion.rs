//! Which types belong together, and the one type that holds several.

use weir_types::TypeKind::{self, *};
use weir_types::{Column, SqlType};

use crate::{Context, Error, Result, Typed, cast, decimal};

/// The families of types.
pub(crate) trait Kind {
    fn is_integer(&self) -> bool;
    fn is_float(&self) -> bool;
    fn is_number(&self) -> bool;
    fn is_text(&self) -> bool;
    fn is_binary(&self) -> bool;
    fn is_temporal(&self) -> bool;
    fn is_interval(&self) -> bool;
    fn is_nested(&self) -> bool;
}

impl Kind for TypeKind {
    fn is_integer(&self) -> bool {
        matches!(self, TinyInt | SmallInt | Int | BigInt)
    }

    fn is_float(&self) -> bool {
        matches!(self, Float | Double)
    }

    fn is_number(&self) -> bool {
        self.is_integer() || self.is_float() || matches!(self, Decimal { .. })
    }

    fn is_text(&self) -> bool {
        matches!(self, Char(_) | VarChar(_))
    }

    fn is_binary(&self) -> bool {
        matches!(self, Binary(_) | VarBinary(_))
    }

    fn is_temporal(&self) -> bool {
        matches!(self, Date | Time(_) | Timestamp(_) | TimestampLtz(_))
    }

    fn is_interval(&self) -> bool {
        matches!(self, IntervalYearMonth | IntervalDayTime)
    }

    fn is_nested(&self) -> bool {
        matches!(self, Array(_) | Map(..) | Multiset(_) | Row(_))
    }
}

/// The type that holds all of `types`: for `CASE`, `UNION` and `VALUES`.
pub fn common_type<'a>(types: impl IntoIterator<Item = &'a SqlType>) -> Result<SqlType> {
    types.into_iter().try_fold(Null.not_null(), |so_far, next| {
        common(&so_far, next).ok_or_else(|| {
            let message = format!("{} and {} have no common type", so_far.kind, next.kind);
            Error::hinted(message, "CAST one of them to the type of the other")
        })
    })
}

/// All of `values` in their common type, and that type.
pub(crate) fn unify(values: Vec<Typed>, context: &Context) -> Result<(Vec<Typed>, SqlType)> {
    let common = common_type(values.iter().map(|value| &value.sql_type))?;
    Ok((values.into_iter().map(|value| cast(value, &common.kind, context)).collect::<Result<_>>()?, common))
}

fn common(left: &SqlType, right: &SqlType) -> Option<SqlType> {
    Some(SqlType { kind: common_kind(&left.kind, &right.kind)?, nullable: left.nullable || right.nullable })
}

pub(crate) fn common_kind(left: &TypeKind, right: &TypeKind) -> Option<TypeKind> {
    let boxed = |left, right| common(left, right).map(Box::new);
    Some(match (left, right) {
        _ if left == right => left.clone(),
        (Null, other) | (other, Null) => other.clone(),
        // Flink's planner rates the two alike, and keeps the first.
        (Float, Double) => Float,
        (Float | Double, Decimal { .. }) | (Decimal { .. }, Float | Double) => Double,
        (Decimal { .. }, _) | (_, Decimal { .. }) => {
            decimal::common(decimal::shape(left)?, decimal::shape(right)?).kind()
        }
        // The numeric kinds are declared from the narrowest to the widest.
        _ if left.is_number() && right.is_number() => left.max(right).clone(),
        (Char(a) | VarChar(a), Char(b) | VarChar(b)) => VarChar(*a.max(b)),
        (Binary(a) | VarBinary(a), Binary(b) | VarBinary(b)) => VarBinary(*a.max(b)),
        (Time(a), Time(b)) => Time(*a.max(b)),
        (Timestamp(a), Timestamp(b) | TimestampLtz(b)) => Timestamp(*a.max(b)),
        (TimestampLtz(a), Timestamp(b) | TimestampLtz(b)) => TimestampLtz(*a.max(b)),
        (Array(a), Array(b)) => Array(boxed(a, b)?),
        (Multiset(a), Multiset(b)) => Multiset(boxed(a, b)?),
        (Map(a, x), Map(b, y)) => Map(boxed(a, b)?, boxed(x, y)?),
        (Row(a), Row(b)) if a.len() == b.len() => {
            let fields = a.iter().zip(b).map(|(a, b)| Some(Column::new(&a.name, common(&a.sql_type, &b.sql_type)?)));
            Row(fields.collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
