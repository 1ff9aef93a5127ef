//! Mathematical functions. Outside its domain a function gives NaN or an infinity, as in Java.

use std::f64::consts;

use weir_types::TypeKind::*;

use super::arithmetic::cast_all;
use super::temporal;
use crate::coercion::Kind;
use crate::decimal::{self, Digits, Shape, drop_digits, ten_to};
use crate::kernel::Call;
use crate::registry::{Function, function};
use crate::{Context, Result, Typed, cast, literal};

pub(super) const FUNCTIONS: &[Function] = &[
    function("ABS", "number | interval", "The absolute value.", |call, context| {
        keeping_type(call, context, i64::wrapping_abs, f64::abs, |value, _| value.wrapping_abs())
    }),
    function("SIGN", "number", "-1, 0 or 1, in the type of the number.", |call, context| {
        keeping_type(
            call,
            context,
            i64::signum,
            |value| if value == 0.0 { value } else { value.signum() },
            |value, one| value.signum() * one,
        )
    }),
    function(
        "FLOOR",
        "number | temporal, UNIT",
        "Rounded down to a whole number, or as `FLOOR(value TO unit)` to the start of the unit.",
        |call, context| to_whole(call, false, context),
    ),
    function("CEIL, CEILING", "number | temporal, UNIT", "Rounded up likewise.", |call, context| {
        to_whole(call, true, context)
    }),
    function(
        "ROUND",
        "number, [integer]",
        "Rounded half away from zero, to so many digits after the point.",
        |call, context| round(call, true, context),
    ),
    function(
        "TRUNCATE",
        "number, [integer]",
        "Cut toward zero, to so many digits after the point.",
        |call, context| round(call, false, context),
    ),
    function("POWER", "double, double", "The first number to the power of the second.", |call, _| {
        of_two(
            call,
            |base, exponent| if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { base.powf(exponent) },
        )
    }),
    function("SQRT", "double", "The square root.", |call, _| of_one(call, f64::sqrt)),
    function("EXP", "double", "e to the power of the number.", |call, _| of_one(call, f64::exp)),
    function("LN", "double", "The natural logarithm.", |call, _| of_one(call, f64::ln)),
    function(
        "LOG",
        "double, [double]",
        "The natural logarithm; or with two numbers, that of the second to the base of the first.",
        |call, _| {
            if call.args.len() == 1 {
                of_one(call, f64::ln)
            } else {
                of_two(call, |base, value| value.ln() / base.ln())
            }
        },
    ),
    function("LOG2", "double", "The logarithm to the base 2.", |call, _| {
        of_one(call, |value| value.ln() / consts::LN_2)
    }),
    function("LOG10", "double", "The logarithm to the base 10.", |call, _| of_one(call, f64::log10)),
    function("SIN", "double", "The sine.", |call, _| of_one(call, f64::sin)),
    function("COS", "double", "The cosine.", |call, _| of_one(call, f64::cos)),
    function("TAN", "double", "The tangent.", |call, _| of_one(call, f64::tan)),
    function("COT", "double", "The cotangent.", |call, _| of_one(call, |value| 1.0 / value.tan())),
    function("ASIN", "double", "The arc sine.", |call, _| of_one(call, f64::asin)),
    function("ACOS", "double", "The arc cosine.", |call, _| of_one(call, f64::acos)),
    function("ATAN", "double", "The arc tangent.", |call, _| of_one(call, f64::atan)),
    function("ATAN2", "double, double", "The angle of the point (x, y), given y and x.", |call, _| {
        of_two(call, f64::atan2)
    }),
    function("SINH", "double", "The hyperbolic sine.", |call, _| of_one(call, f64::sinh)),
    function("COSH", "double", "The hyperbolic cosine.", |call, _| of_one(call, f64::cosh)),
    function("TANH", "double", "The hyperbolic tangent.", |call, _| of_one(call, f64::tanh)),
    function("DEGREES", "double", "Radians as degrees.", |call, _| of_one(call, f64::to_degrees)),
    function("RADIANS", "double", "Degrees as radians.", |call, _| of_one(call, f64::to_radians)),
    function("PI", "", "3.14159...", |_, _| Ok(literal::double(consts::PI))),
    function("E", "", "2.71828...", |_, _| Ok(literal::double(consts::E))),
];

/// These cost far more than the call through a pointer, so they share one loop.
fn of_one(call: Call, apply: fn(f64) -> f64) -> Result<Typed> {
    call.returns(Double, move |batch| batch.map(apply))
}

fn of_two(call: Call, apply: fn(f64, f64) -> f64) -> Result<Typed> {
    call.returns(Double, move |batch| batch.zip(apply))
}

/// `decimal` is given the unscaled value, and that of 1.
fn keeping_type(
    call: Call,
    context: &Context,
    integer: impl Fn(i64) -> i64 + Send + Sync + 'static,
    double: impl Fn(f64) -> f64 + Send + Sync + 'static,
    decimal: impl Fn(i128, i128) -> i128 + Send + Sync + 'static,
) -> Result<Typed> {
    let kind = call.kind(0);
    let result = match kind {
        Decimal { scale, .. } => {
            return call.returns(kind, move |batch| batch.map(|value| decimal(value, ten_to(scale))));
        }
        IntervalYearMonth => {
            return call.returns(kind, move |batch| batch.map(|months: i32| integer(months.into()) as i32));
        }
        Float | Double => cast_all(call, &Double, context)?.returns(Double, move |batch| batch.map(&double)),
        _ => {
            let wide = if kind.is_integer() { BigInt } else { IntervalDayTime };
            cast_all(call, &wide, context)?.returns(wide, move |batch| batch.map(&integer))
        }
    };
    cast(result?, &kind, context)
}

fn to_whole(mut call: Call, up: bool, context: &Context) -> Result<Typed> {
    match call.kind(0) {
        kind if kind.is_temporal() => temporal::round(call, up, context),
        kind if kind.is_integer() => Ok(call.args.remove(0)),
        Decimal { precision, scale } => call.returns(Decimal { precision, scale: 0 }, move |batch| {
            let one = ten_to(scale);
            batch.map(|value: i128| value.div_euclid(one) + i128::from(up && value % one != 0))
        }),
        kind => {
            cast(of_one(cast_all(call, &Double, context)?, if up { f64::ceil } else { f64::floor })?, &kind, context)
        }
    }
}

fn round(call: Call, half_up: bool, context: &Context) -> Result<Typed> {
    let (kind, call) = (call.kind(0), call.or(1, literal::bigint(0)));
    let Some(from) = decimal::shape(&kind) else {
        let rounded = call.convert(0, |value| cast(value, &Double, context))?.returns(Double, move |batch| {
            let (values, places, mut scratch) = (batch.values(0), batch.integers(1), Vec::new());
            batch.numbers(|row| Ok(Some(round_double(values.at(row), places.at(row), half_up, &mut scratch))))
        });
        return cast(rounded?, &kind, context);
    };
    let shape = match call.args[1].constant_integer() {
        _ if kind.is_integer() => Shape { precision: 38, scale: 0 },
        Some(places) if places < from.scale.into() => {
            let scale = places.max(0) as u8;
            Shape { precision: (from.whole() + 1 + scale).min(38), scale }
        }
        _ => from,
    };
    let rounded = call.convert(0, |value| cast(value, &from.kind(), context))?.returns(shape.kind(), move |batch| {
        let (values, places) = (batch.values(0), batch.integers(1));
        batch.numbers(|row| {
            let places = places.at(row).clamp(-39, from.scale.into());
            let kept = drop_digits(values.at(row), i64::from(from.scale) - places, half_up);
            let zeros = 10_i128.saturating_pow((i64::from(shape.scale) - places) as u32);
            Ok(kept.checked_mul(zeros).and_then(|unscaled| shape.fit(unscaled)))
        })
    })?;
    if kind.is_integer() { cast(rounded, &kind, context) } else { Ok(rounded) }
}

/// Rounds the digits that the double prints as, so that 1.005 becomes 1.01.
fn round_double(value: f64, places: i64, half_up: bool, scratch: &mut Vec<u8>) -> f64 {
    if places == 0 {
        // Adding zero turns -0.0 into 0.0.
        return if half_up { value.round() } else { value.trunc() } + 0.0;
    }
    Digits::of(value, scratch)
        .map_or(value, |digits| digits.rounded(places.clamp(-400, 400), half_up).to_double(scratch))
}
