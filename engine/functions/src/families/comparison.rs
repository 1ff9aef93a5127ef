//! Comparisons and three-valued logic. They are DataFusion's own nodes, except where NaN makes a difference.

use arrow::array::AsArray;
use arrow::datatypes::DataType;
use datafusion_expr::{Expr, Operator, binary_expr};
use weir_types::SqlType;
use weir_types::TypeKind::{self, *};

use super::arithmetic::native;
use crate::coercion::{Kind, common_kind};
use crate::compile::fold;
use crate::kernel::Call;
use crate::registry::{Function, function};
use crate::{Context, Error, Result, Typed, cast, decimal, field, literal};

pub(super) const FUNCTIONS: &[Function] = &[
    function("=", "any, any", "Whether the values are equal.", |call, context| of_call(call, Operator::Eq, context)),
    function("<>, !=", "any, any", "Whether the values differ.", |call, context| {
        of_call(call, Operator::NotEq, context)
    }),
    function("<", "any, any", "Whether the first is less.", |call, context| of_call(call, Operator::Lt, context)),
    function("<=", "any, any", "Whether the first is less or equal.", |call, context| {
        of_call(call, Operator::LtEq, context)
    }),
    function(">", "any, any", "Whether the first is greater.", |call, context| of_call(call, Operator::Gt, context)),
    function(">=", "any, any", "Whether the first is greater or equal.", |call, context| {
        of_call(call, Operator::GtEq, context)
    }),
    function("IS DISTINCT FROM", "any, any", "As `<>`, but NULL equals NULL. Never NULL.", |call, context| {
        distinct(call, Operator::IsDistinctFrom, context)
    }),
    function("IS NOT DISTINCT FROM", "any, any", "As `=`, but NULL equals NULL. Never NULL.", |call, context| {
        distinct(call, Operator::IsNotDistinctFrom, context)
    }),
    function(
        "BETWEEN",
        "any, any, any, [SYMMETRIC]",
        "`a BETWEEN [SYMMETRIC] b AND c`, with both bounds included.",
        between,
    ),
    function("IS NULL", "any", "Whether the value is NULL.", |call, _| test(call, Expr::is_null)),
    function("IS NOT NULL", "any", "Whether there is a value.", |call, _| test(call, Expr::is_not_null)),
    function("AND", "boolean...", "FALSE if any is FALSE, or else NULL if any is NULL.", |call, _| {
        Ok(connect(Operator::And, call.args))
    }),
    function("OR", "boolean...", "TRUE if any is TRUE, or else NULL if any is NULL.", |call, _| {
        Ok(connect(Operator::Or, call.args))
    }),
    function("NOT", "boolean", "The opposite.", |mut call, _| Ok(not(call.args.remove(0)))),
    function("IS TRUE", "boolean", "FALSE for FALSE and NULL.", |call, _| test(call, Expr::is_true)),
    function("IS NOT TRUE", "boolean", "TRUE for FALSE and NULL.", |call, _| test(call, Expr::is_not_true)),
    function("IS FALSE", "boolean", "FALSE for TRUE and NULL.", |call, _| test(call, Expr::is_false)),
    function("IS NOT FALSE", "boolean", "TRUE for TRUE and NULL.", |call, _| test(call, Expr::is_not_false)),
    function("IS UNKNOWN", "boolean", "As `IS NULL`.", |call, _| test(call, Expr::is_null)),
    function("IS NOT UNKNOWN", "boolean", "As `IS NOT NULL`.", |call, _| test(call, Expr::is_not_null)),
];

fn test(call: Call, test: fn(Expr) -> Expr) -> Result<Typed> {
    let [value] = call.operands();
    Ok(fold(Typed::new(test(value.expr), Boolean.not_null())))
}

fn not(value: Typed) -> Typed {
    fold(Typed::new(Expr::Not(Box::new(value.expr)), value.sql_type))
}

/// `AND` or `OR` of all, as a balanced tree, so that a long list is not a deep one.
pub(super) fn connect(op: Operator, mut values: Vec<Typed>) -> Typed {
    if values.len() <= 1 {
        return values.pop().unwrap_or_else(|| literal::boolean(op == Operator::And));
    }
    let later = values.split_off(values.len().div_ceil(2));
    native(connect(op, values), op, connect(op, later), Boolean)
}

/// The type in which two types are compared. A string is read as the other side's type.
fn comparison_kind(left: &TypeKind, right: &TypeKind) -> Result<TypeKind> {
    let kind = match (left, right) {
        (Null, Null) => Some(Boolean),
        (Float, Double) => Some(Double),
        (Date, stamp @ (Timestamp(_) | TimestampLtz(_))) | (stamp @ (Timestamp(_) | TimestampLtz(_)), Date) => {
            Some(stamp.clone())
        }
        (Timestamp(a), TimestampLtz(b)) => Some(TimestampLtz(*a.max(b))),
        (Char(_) | VarChar(_), other) | (other, Char(_) | VarChar(_))
            if other.is_temporal() || other.is_number() || *other == Boolean =>
        {
            Some(other.clone())
        }
        _ => common_kind(left, right),
    };
    kind.ok_or_else(|| incomparable(left, right))
}

fn incomparable(left: &TypeKind, right: &TypeKind) -> Error {
    Error::hinted(format!("cannot compare {left} with {right}"), "CAST one of them to the type of the other")
}

/// Both values in the one Arrow type in which `=` compares them: for join keys and `IN (SELECT ...)`.
pub fn comparable(left: Typed, right: Typed, context: &Context) -> Result<(Typed, Typed)> {
    let kind = comparison_kind(left.kind(), right.kind())?;
    Ok((cast(left, &kind, context)?, cast(right, &kind, context)?))
}

fn distinct(call: Call, op: Operator, context: &Context) -> Result<Typed> {
    let [left, right] = call.operands();
    let (left, right) = comparable(left, right, context)?;
    Ok(native(left, op, right, Boolean).with_nullable(false))
}

fn of_call(call: Call, op: Operator, context: &Context) -> Result<Typed> {
    let (a, b) = (call.kind(0), call.kind(1));
    // Flink refuses to guess whether '01' equals 1.
    if matches!(op, Operator::Eq | Operator::NotEq)
        && ((a.is_text() && b.is_number()) || (a.is_number() && b.is_text()))
    {
        return Err(incomparable(&a, &b));
    }
    let [left, mut right] = call.operands();
    // So that a FLOAT that was given as 0.1 equals 0.1e0, as in Flink.
    if matches!(op, Operator::Eq | Operator::NotEq) && (a, b) == (Float, Double) {
        right = cast(right, &Float, context)?;
    }
    compare(left, op, right, context)
}

pub(super) fn compare(left: Typed, op: Operator, right: Typed, context: &Context) -> Result<Typed> {
    if let Some(wide) = beyond_38_digits(left.kind(), right.kind()) {
        let sql_type = SqlType { kind: Boolean, nullable: left.sql_type.nullable || right.sql_type.nullable };
        let widened = |value: Typed| datafusion_expr::cast(value.expr, wide.clone());
        return Ok(Typed::new(binary_expr(widened(left), op, widened(right)), sql_type));
    }
    let (left, right) = comparable(left, right, context)?;
    match (left.kind(), op) {
        (Float | Double, _) => floats(cast(left, &Double, context)?, op, cast(right, &Double, context)?),
        (Row(fields), Operator::Eq) => {
            let equal = fields.iter().map(|column| {
                compare(field(left.repeated()?, &column.name)?, op, field(right.repeated()?, &column.name)?, context)
            });
            Ok(connect(Operator::And, equal.collect::<Result<_>>()?))
        }
        (kind, Operator::NotEq) if kind.is_nested() => Ok(not(nested_equal(left, right)?)),
        (kind, Operator::Eq) if kind.is_nested() => nested_equal(left, right),
        (Map(..) | Multiset(_), _) => Err(Error::invalid(format!("values of type {} have no order", left.kind()))),
        _ => Ok(native(left, op, right, Boolean)),
    }
}

const HOLD_NO_NULL: &str = "HOLD_NO_NULL";

/// Whether `condition` is the part of `=` on these nested values that fails for a NULL inside them.
pub fn excludes_inner_nulls(condition: &Expr, sides: &[Expr; 2]) -> bool {
    matches!(condition, Expr::ScalarFunction(call)
        if call.name() == HOLD_NO_NULL && sides.iter().all(|side| call.args.contains(side)))
}

/// As in Flink, a value with a NULL among its own elements, values or fields equals no other.
fn nested_equal(left: Typed, right: Typed) -> Result<Typed> {
    let is_map = matches!(left.kind(), Map(..) | Multiset(_));
    let (left, right) = if is_map { (super::map::sorted(left)?, super::map::sorted(right)?) } else { (left, right) };
    let complete =
        Call::new(HOLD_NO_NULL, vec![left.repeated()?, right.repeated()?]).returns(Boolean, move |batch| {
            let values = batch.column(0)?;
            let Some(lists) = values.as_list_opt::<i32>() else {
                let fields: Vec<_> =
                    values.as_struct().columns().iter().filter_map(|field| field.logical_nulls()).collect();
                return batch.tests(|row| fields.iter().all(|nulls| nulls.is_valid(row)));
            };
            let nulls = if is_map { lists.values().as_struct().column(1) } else { lists.values() }.logical_nulls();
            let span = |row: usize| lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize;
            batch.tests(|row| nulls.as_ref().is_none_or(|nulls| span(row).all(|index| nulls.is_valid(index))))
        })?;
    Ok(connect(Operator::And, vec![native(left, Operator::Eq, right, Boolean), complete]))
}

/// The Arrow type for two exact numbers that no `DECIMAL` holds without rounding.
fn beyond_38_digits(left: &TypeKind, right: &TypeKind) -> Option<DataType> {
    let (left, right) = (decimal::shape(left)?, decimal::shape(right)?);
    let scale = left.scale.max(right.scale);
    (decimal::common(left, right).scale < scale).then_some(DataType::Decimal256(76, scale as i8))
}

/// Arrow takes NaN for the greatest number. In Java it is neither less, equal nor greater.
fn floats(left: Typed, op: Operator, right: Typed) -> Result<Typed> {
    // A join finds its keys by DataFusion's `=`.
    let may_join = op == Operator::Eq && left.constant().is_none() && right.constant().is_none();
    let key = if may_join && !left.expr.is_volatile() && !right.expr.is_volatile() {
        Some(native(left.repeated()?, op, right.repeated()?, Boolean))
    } else {
        None
    };
    let [less, equal, greater] = match op {
        Operator::Eq => [false, true, false],
        Operator::NotEq => [true, false, true],
        Operator::Lt => [true, false, false],
        Operator::LtEq => [true, true, false],
        Operator::Gt => [false, false, true],
        _ => [false, true, true],
    };
    let exact = Call::new(op.to_string(), vec![left, right]).returns(Boolean, move |batch| {
        let (left, right) = (batch.values::<f64>(0), batch.values::<f64>(1));
        batch.tests(|row| {
            let (a, b) = (left.at(row), right.at(row));
            if less && greater { a != b } else { (less & (a < b)) | (equal & (a == b)) | (greater & (a > b)) }
        })
    })?;
    Ok(connect(Operator::And, key.into_iter().chain([exact]).collect()))
}

fn between(call: Call, context: &Context) -> Result<Typed> {
    let symmetric = call.symbols.iter().any(|symbol| symbol == "SYMMETRIC");
    let [value, low, high] = call.operands();
    let within = |low: &Typed, high: &Typed| -> Result<Typed> {
        let bound = |op, bound: &Typed| compare(value.repeated()?, op, bound.repeated()?, context);
        Ok(connect(Operator::And, vec![bound(Operator::GtEq, low)?, bound(Operator::LtEq, high)?]))
    };
    let plain = within(&low, &high)?;
    Ok(if symmetric { connect(Operator::Or, vec![plain, within(&high, &low)?]) } else { plain })
}

/// `value IN (list)`.
pub fn in_list(value: Typed, list: Vec<Typed>, context: &Context) -> Result<Typed> {
    let kind = list.iter().try_fold(value.kind().clone(), |kind, item| comparison_kind(&kind, item.kind()))?;
    let kind = if *value.kind() == Float { Float } else { kind };
    let is_exact = list.iter().all(|item| beyond_38_digits(value.kind(), item.kind()).is_none());
    if list.len() == 1 || kind.is_nested() || !is_exact || list.iter().any(|item| item.constant().is_none()) {
        let equal = list.into_iter().map(|item| compare(value.repeated()?, Operator::Eq, item, context));
        return Ok(connect(Operator::Or, equal.collect::<Result<_>>()?));
    }
    let nullable = value.sql_type.nullable || list.iter().any(|item| item.sql_type.nullable);
    let list = list.into_iter().map(|item| Ok(cast(item, &kind, context)?.expr)).collect::<Result<_>>()?;
    Ok(fold(Typed::new(cast(value, &kind, context)?.expr.in_list(list, false), SqlType { kind: Boolean, nullable })))
}
