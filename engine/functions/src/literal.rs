//! Literals, typed as in Flink. The text is what stands between the quotes, with escapes resolved.

use datafusion_common::ScalarValue;
use datafusion_expr::lit;
use weir_types::{TypeKind, text};

use crate::error::quoted;
use crate::time::{Unit, lenient};
use crate::{Error, Result, Typed};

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

pub(crate) fn bigint(value: i64) -> Typed {
    Typed::new(lit(value), TypeKind::BigInt.not_null())
}

pub(crate) fn double(value: f64) -> Typed {
    Typed::new(lit(value), TypeKind::Double.not_null())
}

fn constant(value: ScalarValue, kind: TypeKind) -> Typed {
    Typed::new(lit(value), kind.not_null())
}

/// `1`, `1.50` or `1e0`. Pass the sign of a negative literal along, so that `-2147483648` is an `INT`.
pub fn number(text: &str) -> Result<Typed> {
    let out_of_range =
        || Error::hinted(format!("the number {} is out of range", quoted(text)), "write it as a DOUBLE, as in 1.5e30");
    if text.contains(['e', 'E']) {
        return text.parse().ok().filter(|value: &f64| value.is_finite()).map(double).ok_or_else(out_of_range);
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    match whole.parse::<i64>() {
        Ok(value) if fraction.is_empty() => Ok(match i32::try_from(value) {
            Ok(value) => constant(value.into(), TypeKind::Int),
            Err(_) => bigint(value),
        }),
        _ => {
            // Leading zeros count as digits, as long as there is room for them.
            let precision = (whole.trim_start_matches(['-', '+']).len() + fraction.len()).clamp(1, 38) as u8;
            let scale = u8::try_from(fraction.len()).ok().filter(|scale| *scale <= 38).ok_or_else(out_of_range)?;
            let unscaled = text::parse_decimal(text.as_bytes(), precision, scale).map_err(|_| out_of_range())?;
            Ok(constant(
                ScalarValue::Decimal128(Some(unscaled), precision, scale as i8),
                TypeKind::Decimal { precision, scale },
            ))
        }
    }
}

fn malformed(what: &str, text: &str, example: &str) -> Error {
    Error::hinted(format!("{} is not a valid {what} literal", quoted(text)), format!("write it as in {example}"))
}

/// `x'00FF'`, given its hexadecimal digits.
pub fn binary(digits: &str) -> Result<Typed> {
    let bytes =
        hex::decode(digits).map_err(|_| malformed("binary", digits, "x'00FF', with two digits for each byte"))?;
    let kind = TypeKind::Binary(bytes.len() as u32);
    Ok(constant(ScalarValue::Binary(Some(bytes)), kind))
}

pub fn date(text: &str) -> Result<Typed> {
    let days = lenient::date(text).filter(|_| text.matches('-').count() == 2 && !text.trim().contains(' '));
    let days = days.ok_or_else(|| malformed("DATE", text, "DATE '2024-01-31'"))?;
    Ok(constant(ScalarValue::Date32(Some(days)), TypeKind::Date))
}

fn fraction_digits(text: &str) -> u8 {
    text.split_once('.').map_or(0, |(_, fraction)| fraction.len().min(9) as u8)
}

pub fn time(text: &str) -> Result<Typed> {
    let millis = lenient::time(text).filter(|_| text.matches(':').count() == 2);
    let millis = millis.ok_or_else(|| malformed("TIME", text, "TIME '23:59:00'"))?;
    Ok(constant(ScalarValue::Time32Millisecond(Some(millis)), TypeKind::Time(fraction_digits(text).min(3))))
}

pub fn timestamp(text: &str) -> Result<Typed> {
    let text = text.trim();
    let precision = fraction_digits(text);
    // A cast moves February 30 to the end of the month, but a literal must name a real day.
    let moment = lenient::date(text).and(lenient::timestamp(text));
    let moment = moment.ok_or_else(|| malformed("TIMESTAMP", text, "TIMESTAMP '2024-01-31 23:59:00.123'"))?;
    let ticks = moment.ticks(precision).ok_or_else(|| Error::invalid(crate::time::out_of_range(moment, precision)))?;
    let kind = TypeKind::Timestamp(precision);
    Ok(constant(ScalarValue::Int64(Some(ticks)).cast_to(&kind.to_arrow())?, kind))
}

/// `INTERVAL 'text' leading [TO trailing]`, with units such as `DAY` or `days`. The constant is a
/// `DurationMillisecond` or an `IntervalYearMonth`.
pub fn interval(text: &str, leading: &str, trailing: Option<&str>) -> Result<Typed> {
    const MONTHLY: [(Unit, char); 2] = [(Unit::Year, ' '), (Unit::Month, '-')];
    const DAILY: [(Unit, char); 4] = [(Unit::Day, ' '), (Unit::Hour, ' '), (Unit::Minute, ':'), (Unit::Second, ':')];
    let (first, last) = (Unit::parse(leading)?, Unit::parse(trailing.unwrap_or(leading))?);
    let later_fields = [&MONTHLY[..], &DAILY].into_iter().find_map(|fields| {
        let position = |unit| fields.iter().position(|(field, _)| *field == unit);
        fields.get(position(first)? + 1..=position(last)?)
    });
    let later_fields = later_fields.or((first == last).then_some(&[]));
    let (Some(later_fields), Some(_)) = (later_fields, first.months().or(first.millis())) else {
        let units = trailing.map_or(leading.to_owned(), |trailing| format!("{leading} TO {trailing}"));
        return Err(Error::hinted(
            format!("{units} is not a unit of an interval"),
            "use units such as SECOND, DAY TO HOUR or YEAR TO MONTH",
        ));
    };
    let length = interval_length(text.trim(), first, later_fields);
    let value = match first.months() {
        Some(_) => length
            .and_then(|months| months.try_into().ok())
            .map(|months| constant(ScalarValue::IntervalYearMonth(Some(months)), TypeKind::IntervalYearMonth)),
        None => length.map(day_time),
    };
    value.ok_or_else(|| {
        malformed("INTERVAL", text, "INTERVAL '10' MINUTE, '1 02:03:04.5' DAY TO SECOND or '1-2' YEAR TO MONTH")
    })
}

pub(crate) fn day_time(millis: i64) -> Typed {
    constant(ScalarValue::DurationMillisecond(Some(millis)), TypeKind::IntervalDayTime)
}

/// In months or in milliseconds.
fn interval_length(text: &str, first: Unit, later_fields: &[(Unit, char)]) -> Option<i64> {
    let size = |unit: Unit| unit.months().or(unit.millis());
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let (count, mut rest) = lenient::leading_number(text.strip_prefix(['-', '+']).unwrap_or(text), 18)?;
    let (mut length, mut last) = (count.checked_mul(size(first)?)?, first);
    for &(unit, separator) in later_fields {
        let (count, after) = lenient::leading_number(rest.strip_prefix(separator)?, 2)?;
        let part = Some(count * size(unit)?).filter(|part| Some(*part) < size(last))?;
        (length, last, rest) = (length.checked_add(part)?, unit, after);
    }
    if !rest.is_empty() {
        let fraction = rest.strip_prefix('.').filter(|_| last == Unit::Second)?;
        length = length.checked_add((text::parse_fraction(fraction.as_bytes())? / 1_000_000).into())?;
    }
    Some(sign * length)
}
