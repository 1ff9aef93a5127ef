//! Arithmetic on points in time and on intervals.

use datafusion_common::ScalarValue;
use datafusion_expr::{Operator, lit};
use weir_core::time::TimeZone;
use weir_types::TypeKind::{self, *};
use weir_types::calendar::{self, MILLIS_PER_DAY, Moment, SECONDS_PER_DAY};

use super::arithmetic::{cast_all, native};
use super::temporal::unit_of;
use crate::coercion::Kind;
use crate::kernel::Call;
use crate::registry::{Function, apply, function};
use crate::time::{Moments, Unit, from_nanos, moments};
use crate::{Context, Error, Result, Typed, cast, comparable, literal};

pub(super) const FUNCTIONS: &[Function] = &[
    function("TIMESTAMPADD", "UNIT, integer, temporal", "The point in time that is so many units later.", add_units),
    function(
        "TIMESTAMPDIFF",
        "UNIT, temporal, temporal",
        "The number of whole units from the first point in time to the second.",
        count_units,
    ),
    function(
        "OVERLAPS",
        "temporal, any, temporal, any",
        "`(start, end) OVERLAPS (start, end)`: whether the periods share a point. An end may be an interval.",
        overlaps,
    ),
];

pub(super) fn arithmetic(mut call: Call, op: Operator, context: &Context) -> Result<Typed> {
    let (left, right) = (call.kind(0), call.kind(1));
    let is_sum = matches!(op, Operator::Plus | Operator::Minus);
    if right.is_temporal() && left.is_interval() || right.is_interval() && left.is_number() {
        call.args.reverse();
        return arithmetic(call, op, context);
    }
    let sign = if op == Operator::Minus { -1 } else { 1 };
    match (&left, &right) {
        (_, IntervalDayTime) if left.is_temporal() => shift(call, op, sign),
        (_, IntervalYearMonth) if left.is_temporal() => call.returns(left.clone(), move |batch| {
            let (starts, months) = (Moments::new(batch, 0, &left, TimeZone::UTC), batch.values::<i32>(1));
            moments(batch, &left, |row| Some(plus_months(starts.at(row), sign * i64::from(months.at(row)))))
        }),
        _ if left.is_temporal() => {
            let [end, start] = call.operands();
            let (end, start) = comparable(end, start, context)?;
            let kind = end.kind().clone();
            Call::new("-", vec![end, start]).returns(IntervalDayTime, move |batch| {
                let [ends, starts] = [0, 1].map(|index| Moments::new(batch, index, &kind, TimeZone::UTC));
                batch.numbers(|row| Ok(Some((nanos_between(starts.at(row), ends.at(row)) / 1_000_000) as i64)))
            })
        }
        (IntervalDayTime, IntervalDayTime) => {
            call.returns(left, move |batch| batch.zip(|a: i64, b| a.wrapping_add(b.wrapping_mul(sign))))
        }
        (IntervalYearMonth, IntervalYearMonth) => {
            call.returns(left, move |batch| batch.zip(|a: i32, b| a.wrapping_add(b.wrapping_mul(sign as i32))))
        }
        _ if is_sum => Err(call.mismatch()),
        _ => {
            let [interval, factor] = call.operands();
            let length = apply(&op.to_string(), [reinterpret(interval, BigInt)?, factor], context)?;
            reinterpret(cast(length, &BigInt, context)?, left)
        }
    }
}

/// Between an interval and its length, as a `BIGINT` of months or milliseconds.
pub(super) fn reinterpret(value: Typed, to: TypeKind) -> Result<Typed> {
    let from = value.kind().clone();
    let call = Call::new("REINTERPRET", vec![value]).detail(&to);
    match (from, &to) {
        (IntervalYearMonth, _) => call.returns(to, |batch| batch.map(|months: i32| i64::from(months))),
        (_, IntervalYearMonth) => call.returns(to, |batch| batch.map(|months: i64| months as i32)),
        _ => call.returns(to, |batch| batch.map(|millis: i64| millis)),
    }
}

/// A timestamp and a constant stay DataFusion's `+` or `-` of a duration, in which planners look for time bounds.
fn shift(call: Call, op: Operator, sign: i64) -> Result<Typed> {
    let kind = call.kind(0);
    let (Timestamp(precision) | TimestampLtz(precision)) = kind else {
        let is_date = kind == Date;
        return call.returns(kind, move |batch| {
            let (starts, lengths) = (batch.values::<i32>(0), batch.integers(1));
            batch.numbers(|row| {
                let (start, millis) = (i64::from(starts.at(row)), lengths.at(row).wrapping_mul(sign));
                let end = if is_date {
                    start + millis / MILLIS_PER_DAY
                } else {
                    (start + millis % MILLIS_PER_DAY).rem_euclid(MILLIS_PER_DAY)
                };
                Ok(Some(end as i32))
            })
        });
    };
    let ticks_per_milli = calendar::ticks_per_second(precision) / 1000;
    if let Some(&ScalarValue::DurationMillisecond(Some(millis))) = call.args[1].constant()
        && let ticks @ Some(_) = millis.checked_mul(ticks_per_milli)
    {
        let duration = match precision {
            0..=3 => ScalarValue::DurationMillisecond(ticks),
            4..=6 => ScalarValue::DurationMicrosecond(ticks),
            _ => ScalarValue::DurationNanosecond(ticks),
        };
        let [start, interval] = call.operands();
        return Ok(native(start, op, Typed::new(lit(duration), interval.sql_type), kind));
    }
    plus_nanos(call, i128::from(sign) * 1_000_000)
}

/// A timestamp, moved by the second argument times `nanos`.
fn plus_nanos(call: Call, nanos: i128) -> Result<Typed> {
    let kind = call.kind(0);
    call.returns(kind.clone(), move |batch| {
        let (starts, counts) = (Moments::new(batch, 0, &kind, TimeZone::UTC), batch.integers(1));
        moments(batch, &kind, |row| {
            from_nanos(nanos_between(Moment::default(), starts.at(row)) + i128::from(counts.at(row)) * nanos)
        })
    })
}

fn plus_months(start: Moment, months: i64) -> Moment {
    let days = calendar::Date::from_days(start.days()).plus_months(months).days();
    Moment { seconds: days * SECONDS_PER_DAY + i64::from(start.second_of_day()), ..start }
}

fn nanos_between(start: Moment, end: Moment) -> i128 {
    i128::from(end.seconds - start.seconds) * 1_000_000_000 + i128::from(end.nanos) - i128::from(start.nanos)
}

fn months_between(start: Moment, end: Moment) -> i64 {
    if end < start {
        return -months_between(end, start);
    }
    let [from, to] = [start, end].map(|moment| calendar::Date::from_days(moment.days()));
    let months = (to.year - from.year) * 12 + i64::from(to.month) - i64::from(from.month);
    months - i64::from(plus_months(start, months) > end)
}

pub(super) fn not_a_length(call: &Call) -> Error {
    Error::hinted(
        format!("{} cannot count in {}", call.name, call.symbols[0]),
        "use a unit such as SECOND, DAY or MONTH",
    )
}

fn add_units(mut call: Call, context: &Context) -> Result<Typed> {
    let unit = unit_of(&mut call)?;
    let refusal = not_a_length(&call);
    let [count, mut start] = call.operands();
    if *start.kind() == Date && unit.months().is_none() && unit.millis() < Some(MILLIS_PER_DAY) {
        start = cast(start, &Timestamp(6), context)?;
    }
    let (size, kind) = match (unit.months(), unit.millis(), unit.nanos()) {
        (Some(months), ..) => (months, IntervalYearMonth),
        (_, Some(millis), _) => (millis, IntervalDayTime),
        (.., Some(nanos)) => {
            return plus_nanos(Call::new("TIMESTAMPADD", vec![start, count]).detail(unit), nanos.into());
        }
        _ => return Err(refusal),
    };
    apply("+", [start, reinterpret(apply("*", [count, literal::bigint(size)], context)?, kind)?], context)
}

fn count_units(mut call: Call, context: &Context) -> Result<Typed> {
    let unit = unit_of(&mut call)?;
    let size = unit.months().or(unit.nanos()).ok_or_else(|| not_a_length(&call))?;
    let kind = comparable(call.args[0].clone(), call.args[1].clone(), context)?.0.sql_type.kind;
    let result = if unit == Unit::Nanosecond { BigInt } else { Int };
    let count = cast_all(call, &kind, context)?.returns(BigInt, move |batch| {
        let [starts, ends] = [0, 1].map(|index| Moments::new(batch, index, &kind, TimeZone::UTC));
        batch.numbers(|row| {
            Ok(Some(match unit.months() {
                Some(_) => months_between(starts.at(row), ends.at(row)) / size,
                None => (nanos_between(starts.at(row), ends.at(row)) / i128::from(size)) as i64,
            }))
        })
    })?;
    cast(count, &result, context)
}

fn overlaps(call: Call, context: &Context) -> Result<Typed> {
    let period = |start: Typed, end: Typed| -> Result<_> {
        let end = if end.kind().is_interval() { apply("+", [start.repeated()?, end], context)? } else { end };
        let (start, end) = comparable(start, end, context)?;
        Ok((apply("LEAST", [start.repeated()?, end.repeated()?], context)?, apply("GREATEST", [start, end], context)?))
    };
    let [a, b, c, d] = call.operands();
    let (first, second) = (period(a, b)?, period(c, d)?);
    apply("AND", [apply(">=", [first.1, second.0], context)?, apply(">=", [second.1, first.0], context)?], context)
}
