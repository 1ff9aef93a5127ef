//! `+ - * / %` on numbers. Integers wrap as in Java, and a decimal that does not fit its type is NULL.

use datafusion_common::DataFusionError;
use datafusion_expr::{Operator, binary_expr};
use weir_types::SqlType;
use weir_types::TypeKind::{self, *};

use super::intervals;
use crate::coercion::{Kind, common_kind};
use crate::compile::fold;
use crate::decimal::{self, Shape, divide_rounding, ten_to, widen};
use crate::kernel::{Call, Run, failure};
use crate::registry::{Function, function};
use crate::{Context, Result, Typed, cast};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "+",
        "number, [number] | temporal, interval | interval, temporal | interval, [interval]",
        "The sum. Integers wrap around, and a decimal that overflows is NULL. A month is cut to its last day.",
        |call, context| match call.args.len() {
            1 => Ok(call.operands::<1>()[0].clone()),
            _ => binary(call, Operator::Plus, context),
        },
    ),
    function(
        "-",
        "number, [number] | temporal, interval | temporal, temporal | interval, [interval]",
        "The difference, or the negative.",
        |call, context| match call.args.len() {
            1 => negate(call, context),
            _ => binary(call, Operator::Minus, context),
        },
    ),
    function("*", "number, number | interval, number | number, interval", "The product.", |call, context| {
        binary(call, Operator::Multiply, context)
    }),
    function(
        "/",
        "number, number | interval, number",
        "The quotient. That of integers is cut toward zero. Dividing an integer or a decimal by zero fails.",
        |call, context| binary(call, Operator::Divide, context),
    ),
    function("MOD, %", "number, number", "The remainder, with the sign of the first number.", |call, context| {
        binary(call, Operator::Modulo, context)
    }),
];

/// DataFusion's own operator, on two values of one type.
pub(super) fn native(left: Typed, op: Operator, right: Typed, kind: TypeKind) -> Typed {
    let nullable = left.sql_type.nullable || right.sql_type.nullable;
    fold(Typed::new(binary_expr(left.expr, op, right.expr), SqlType { kind, nullable }))
}

pub(super) fn cast_all(mut call: Call, kind: &TypeKind, context: &Context) -> Result<Call> {
    call.args = call.args.into_iter().map(|arg| cast(arg, kind, context)).collect::<Result<_>>()?;
    Ok(call)
}

fn negate(call: Call, context: &Context) -> Result<Typed> {
    match call.kind(0) {
        TinyInt | SmallInt => {
            let kind = call.kind(0);
            cast(negate(cast_all(call, &Int, context)?, context)?, &kind, context)
        }
        kind @ (Int | IntervalYearMonth) => call.returns(kind, |batch| batch.map(i32::wrapping_neg)),
        kind @ (BigInt | IntervalDayTime) => call.returns(kind, |batch| batch.map(i64::wrapping_neg)),
        Float => call.returns(Float, |batch| batch.map(|value: f32| -value)),
        Double => call.returns(Double, |batch| batch.map(|value: f64| -value)),
        kind => call.returns(kind, |batch| batch.map(i128::wrapping_neg)),
    }
}

fn binary(call: Call, op: Operator, context: &Context) -> Result<Typed> {
    let (left, right) = (call.kind(0), call.kind(1));
    if !left.is_number() || !right.is_number() {
        return intervals::arithmetic(call, op, context);
    }
    let kind = common_kind(&left, &right).ok_or_else(|| call.mismatch())?;
    if let (Decimal { .. }, Some(a), Some(b)) = (&kind, decimal::shape(&left), decimal::shape(&right)) {
        let call =
            call.convert(0, |arg| cast(arg, &a.kind(), context))?.convert(1, |arg| cast(arg, &b.kind(), context))?;
        let result = decimals(call, op, a, b)?;
        return if op == Operator::Modulo && a.scale == 0 && b.scale == 0 {
            cast(result, &right, context)
        } else {
            Ok(result)
        };
    }
    match op {
        Operator::Divide if kind.is_integer() => {
            cast(divide_integers(cast_all(call, &BigInt, context)?, i64::wrapping_div)?, &kind, context)
        }
        Operator::Modulo if kind.is_integer() => {
            cast(divide_integers(cast_all(call, &BigInt, context)?, i64::wrapping_rem)?, &right, context)
        }
        _ => {
            let [left, right] = cast_all(call, &kind, context)?.operands();
            Ok(native(left, op, right, kind))
        }
    }
}

fn division_by_zero(dividend: i128, scale: u8) -> DataFusionError {
    let mut digits = Vec::new();
    weir_types::text::write_decimal(dividend, scale, &mut digits);
    let dividend = String::from_utf8_lossy(&digits);
    failure(format!("division by zero: {dividend} was divided by 0; divide by NULLIF(divisor, 0) to get NULL instead"))
}

fn divide_integers(call: Call, divide: impl Fn(i64, i64) -> i64 + Send + Sync + 'static) -> Result<Typed> {
    if let Some(divisor) = call.args[1].constant_integer().filter(|divisor| *divisor != 0) {
        return call.returns(BigInt, move |batch| batch.map(|dividend| divide(dividend, divisor)));
    }
    call.returns(BigInt, move |batch| {
        let (dividends, divisors) = (batch.integers(0), batch.integers(1));
        batch.numbers(|row| match (dividends.at(row), divisors.at(row)) {
            (dividend, 0) => Err(division_by_zero(dividend.into(), 0)),
            (dividend, divisor) => Ok(Some(divide(dividend, divisor))),
        })
    })
}

fn decimals(call: Call, op: Operator, a: Shape, b: Shape) -> Result<Typed> {
    let aligned = a.scale.max(b.scale);
    let (whole, scale) = match op {
        Operator::Multiply => (a.whole() + b.whole() + 1, a.scale + b.scale),
        Operator::Divide => (a.whole() + b.scale, (a.scale + b.precision + 1).max(6)),
        Operator::Modulo => (a.whole().min(b.whole()), aligned),
        _ => (a.whole().max(b.whole()) + 1, aligned),
    };
    let shape = Shape::adjusted(whole, scale);
    let always_fits = whole + scale <= shape.precision;
    let (more_a, more_b) = (aligned - a.scale, aligned - b.scale);
    let (factor_a, factor_b) = (ten_to(more_a), if op == Operator::Minus { -ten_to(more_b) } else { ten_to(more_b) });
    match op {
        Operator::Multiply if always_fits => call.returns(shape.kind(), |batch| batch.zip(i128::wrapping_mul)),
        Operator::Multiply => checked(call, shape, move |x, y| {
            Ok(match x.checked_mul(y) {
                Some(product) => shape.rescale(product, scale),
                None => widen(x, 0).zip(widen(y, 0)).and_then(|(x, y)| shape.rescale_wide(x.checked_mul(y)?, scale)),
            })
        }),
        Operator::Divide => {
            // The quotient of the unscaled values has the scale `a.scale - b.scale`.
            let (up, down) =
                ((shape.scale + b.scale).saturating_sub(a.scale), a.scale.saturating_sub(shape.scale + b.scale));
            let factor = (up <= 38 && down == 0).then(|| ten_to(up));
            checked(call, shape, move |x, y| match factor.and_then(|factor| x.checked_mul(factor)) {
                _ if y == 0 => Err(division_by_zero(x, a.scale)),
                Some(x) => Ok(shape.fit(divide_rounding(x, y))),
                None => Ok(widen(x, up).zip(widen(y, down)).and_then(|(x, y)| shape.quotient_wide(x, y))),
            })
        }
        Operator::Modulo => {
            checked(call, shape, move |x, y| match x.checked_mul(factor_a).zip(y.checked_mul(factor_b)) {
                _ if y == 0 => Err(division_by_zero(x, a.scale)),
                Some((x, y)) => Ok(shape.rescale(x.wrapping_rem(y), scale)),
                None => Ok(widen(x, more_a)
                    .zip(widen(y, more_b))
                    .and_then(|(x, y)| shape.rescale_wide(x.checked_rem(y)?, scale))),
            })
        }
        _ if always_fits => call.returns(shape.kind(), move |batch| {
            batch.zip(|x: i128, y| x.wrapping_mul(factor_a).wrapping_add(y.wrapping_mul(factor_b)))
        }),
        _ => checked(call, shape, move |x, y| {
            let narrow = x.checked_mul(factor_a).and_then(|x| x.checked_add(y.checked_mul(factor_b)?));
            let wide = || widen(x, more_a)?.checked_add(widen(y * factor_b.signum(), more_b)?);
            Ok(narrow.map_or_else(|| shape.rescale_wide(wide()?, scale), |sum| shape.rescale(sum, scale)))
        }),
    }
}

fn checked(
    call: Call,
    shape: Shape,
    apply: impl Fn(i128, i128) -> Run<Option<i128>> + Send + Sync + 'static,
) -> Result<Typed> {
    call.returns(shape.kind(), move |batch| {
        let (left, right) = (batch.values(0), batch.values(1));
        batch.numbers(|row| apply(left.at(row), right.at(row)))
    })
}
