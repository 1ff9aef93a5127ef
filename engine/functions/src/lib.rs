//! Flink SQL's literals, casts, operators and scalar functions, as DataFusion expressions.
//!
//! Flink's types are decided here. Every [`Typed`] has exactly the Arrow type of its SQL type, with all casts
//! explicit, so DataFusion's type coercion never runs. The display text of an expression is stable and says all
//! that it means, since state is named by it.
//!
//! # How SQL's syntax maps to [`call`]
//!
//! Names may be in any letter case. Symbols are shown in quotes, and may stand anywhere among the values.
//!
//! | SQL | Name | Arguments |
//! | --- | --- | --- |
//! | `a + b`, `-a` | `+` `-` `*` `/` `%` `\|\|` | `a, b` or `a` |
//! | `a = b` | `=` `<>` `<` `<=` `>` `>=` `IS DISTINCT FROM` `IS NOT DISTINCT FROM` | `a, b` |
//! | `a AND b`, `NOT a` | `AND` `OR` `NOT` | two or more, or `a` |
//! | `a IS NULL` | `IS [NOT] NULL` `IS [NOT] TRUE` `IS [NOT] FALSE` `IS [NOT] UNKNOWN` | `a` |
//! | `a BETWEEN [SYMMETRIC] b AND c` | `BETWEEN` | `a, b, c [, "SYMMETRIC"]` |
//! | `a LIKE b [ESCAPE c]` | `LIKE` `SIMILAR TO` | `a, b [, c]` |
//! | `NOT BETWEEN`, `NOT LIKE`, `NOT IN`, `IS NOT JSON` | `NOT` | the plain form |
//! | `(a, b) OVERLAPS (c, d)` | `OVERLAPS` | `a, b, c, d` |
//! | `EXTRACT(DAY FROM a)` | `EXTRACT` | `"DAY", a` |
//! | `FLOOR(a TO DAY)` | `FLOOR` `CEIL` | `a, "DAY"` |
//! | `TIMESTAMPADD(DAY, n, a)` | `TIMESTAMPADD` `TIMESTAMPDIFF` | `"DAY", n, a` |
//! | `TRIM([LEADING] [c FROM] s)` | `TRIM` | `["LEADING",] s [, c]` |
//! | `POSITION(a IN s [FROM n])` | `POSITION` | `a, s [, n]` |
//! | `SUBSTRING(s FROM a [FOR b])` | `SUBSTRING` | `s, a [, b]` |
//! | `OVERLAY(s PLACING t FROM a [FOR b])` | `OVERLAY` | `s, t, a [, b]` |
//! | `CURRENT_TIMESTAMP`, `LOCALTIME`, `PI` | the same | none |
//! | `a IS JSON [OBJECT]` | `IS JSON` | `a [, "VALUE" or "SCALAR" or "ARRAY" or "OBJECT"]` |
//! | `JSON_EXISTS(j, p TRUE ON ERROR)` | `JSON_EXISTS` | `j, p [, "TRUE ON ERROR"]` |
//! | `JSON_VALUE(j, p RETURNING t NULL ON EMPTY DEFAULT d ON ERROR)` | `JSON_VALUE` | `j, p, Arg::Type(t), "NULL ON EMPTY", "DEFAULT ON ERROR", d` (defaults in the order of their symbols) |
//! | `JSON_QUERY(j, p WITH CONDITIONAL ARRAY WRAPPER EMPTY ARRAY ON EMPTY)` | `JSON_QUERY` | `j, p [, Arg::Type(t)], "WITH CONDITIONAL ARRAY WRAPPER", "EMPTY ARRAY ON EMPTY"` (`ARRAY` before `WRAPPER` is optional) |
//! | `JSON_OBJECT(k VALUE v ABSENT ON NULL)` | `JSON_OBJECT` `JSON_ARRAY` | `k, v, ... [, "ABSENT ON NULL" or "NULL ON NULL"]` |
//!
//! `CURRENT_WATERMARK`, `SOURCE_WATERMARK`, `CURRENT_DATABASE`, `GROUPING` and the aggregates belong to the planner.

mod error;
mod typed;

pub use self::error::{Error, Result};
pub use self::typed::{Arg, Context, Typed};

use weir_types::{SqlType, TypeKind};

fn not_built<T>() -> Result<T> {
    Err(Error::hinted("this expression is not supported yet", Error::invalid("leave it out").to_string()))
}

/// Literals, typed as in Flink. The text is what stands between the quotes, with escapes resolved.
pub mod literal {
    use datafusion_common::ScalarValue;
    use datafusion_expr::lit;

    use super::*;

    /// A bare `NULL`, which any cast accepts.
    pub fn null() -> Typed {
        Typed::new(lit(ScalarValue::Null), TypeKind::Null)
    }

    pub fn boolean(value: bool) -> Typed {
        Typed::new(lit(value), TypeKind::Boolean.not_null())
    }

    /// `'abc'` is a `CHAR(3)`.
    pub fn string(text: &str) -> Typed {
        Typed::new(lit(text), TypeKind::Char(text.chars().count() as u32).not_null())
    }

    /// `1`, `1.50` or `1e0`. Pass the sign of a negative literal along, so that `-2147483648` is an `INT`.
    pub fn number(_text: &str) -> Result<Typed> {
        not_built()
    }

    /// `x'00FF'`, given its hexadecimal digits.
    pub fn binary(_digits: &str) -> Result<Typed> {
        not_built()
    }

    pub fn date(_text: &str) -> Result<Typed> {
        not_built()
    }

    pub fn time(_text: &str) -> Result<Typed> {
        not_built()
    }

    pub fn timestamp(_text: &str) -> Result<Typed> {
        not_built()
    }

    /// `INTERVAL 'text' leading [TO trailing]`, with units such as `DAY` or `days`. The constant is a
    /// `DurationMillisecond` or an `IntervalYearMonth`.
    pub fn interval(_text: &str, _leading: &str, _trailing: Option<&str>) -> Result<Typed> {
        not_built()
    }
}

/// An operator or a function, by name.
pub fn call(_name: &str, _args: Vec<Arg>, _context: &Context) -> Result<Typed> {
    not_built()
}

/// The names of all scalar functions, in upper case.
pub fn names() -> impl Iterator<Item = &'static str> {
    std::iter::empty()
}

/// `CAST`. The result is nullable if `value` is. Also converts a value to its [`common_type`] with others.
pub fn cast(_value: Typed, _to: &TypeKind, _context: &Context) -> Result<Typed> {
    not_built()
}

/// `TRY_CAST`.
pub fn try_cast(_value: Typed, _to: &TypeKind, _context: &Context) -> Result<Typed> {
    not_built()
}

/// The implicit cast of `INSERT`, which refuses what needs a `CAST` and neither trims nor pads.
pub fn assign(_value: Typed, _to: &TypeKind, _context: &Context) -> Result<Typed> {
    not_built()
}

/// The type that holds all of `types`: for `CASE`, `UNION` and `VALUES`.
pub fn common_type<'a>(_types: impl IntoIterator<Item = &'a SqlType>) -> Result<SqlType> {
    not_built()
}

/// Both values in the one Arrow type in which `=` compares them: for join keys and `IN (SELECT ...)`.
pub fn comparable(_left: Typed, _right: Typed, _context: &Context) -> Result<(Typed, Typed)> {
    not_built()
}

/// `CASE WHEN condition THEN result ... ELSE otherwise END`. For `CASE a WHEN b, c`, make conditions with [`in_list`].
pub fn case(_branches: Vec<(Typed, Typed)>, _otherwise: Option<Typed>, _context: &Context) -> Result<Typed> {
    not_built()
}

/// `value IN (list)`.
pub fn in_list(_value: Typed, _list: Vec<Typed>, _context: &Context) -> Result<Typed> {
    not_built()
}

/// `row.name`.
pub fn field(_row: Typed, _name: &str) -> Result<Typed> {
    not_built()
}

/// `array[index]`, `map[key]` or `row['name']`.
pub fn element(_container: Typed, _index: Typed, _context: &Context) -> Result<Typed> {
    not_built()
}

/// `ROW(a, b)`, with fields named `EXPR$0`, `EXPR$1`.
pub fn row(_fields: Vec<Typed>) -> Result<Typed> {
    not_built()
}

/// `ARRAY[a, b]`.
pub fn array(_elements: Vec<Typed>, _context: &Context) -> Result<Typed> {
    not_built()
}

/// `MAP[key, value, key, value]`.
pub fn map(_keys_and_values: Vec<Typed>, _context: &Context) -> Result<Typed> {
    not_built()
}
