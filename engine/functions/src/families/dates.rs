//! Points in time to and from text and numbers, by Java's date patterns.

use weir_core::time::TimeZone;
use weir_types::TypeKind::{self, *};
use weir_types::calendar::Moment;

use super::temporal::{seconds_now, zoned};
use crate::coercion::Kind;
use crate::error::quoted;
use crate::kernel::{Batch, Call, Prepared, Run, failure};
use crate::registry::{Function, function};
use crate::time::{Dialect, Moments, Pattern, from_nanos, lenient, zone_named};
use crate::{Context, Error, Result, Typed, cast, literal, try_cast};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "DATE_FORMAT",
        "timestamp, string | string, string",
        "The timestamp as text, by a Java pattern such as `yyyy-MM-dd`.",
        date_format,
    ),
    function(
        "FROM_UNIXTIME",
        "number, [string]",
        "Seconds since 1970 as text in the session's zone, by default `yyyy-MM-dd HH:mm:ss`.",
        from_unixtime,
    ),
    function(
        "UNIX_TIMESTAMP",
        "[string], [string]",
        "The seconds since 1970 of now, or of text in the session's zone, read by a pattern. The least `BIGINT` if it does not parse.",
        unix_timestamp,
    ),
    function(
        "TO_DATE",
        "string, [string]",
        "The date in the text, read by a pattern. NULL if it does not parse.",
        to_date,
    ),
    function(
        "TO_TIMESTAMP",
        "string, [string]",
        "The `TIMESTAMP(3)` in the text, read by a pattern. NULL if it does not parse.",
        |call, _| parse_timestamp(call.or(1, literal::string(STANDARD)), Timestamp(3)),
    ),
    function(
        "TO_TIMESTAMP_LTZ",
        "number, [integer] | string, [string], [string]",
        "The instant so many seconds (precision 0), milliseconds (3, the default) and so on after 1970; or the one in text, read by a pattern in a zone (by default UTC).",
        to_timestamp_ltz,
    ),
    function(
        "CONVERT_TZ",
        "string, string, string",
        "The clock reading `yyyy-MM-dd HH:mm:ss` of one zone, in another. An unknown zone is UTC.",
        convert_zone,
    ),
];

const STANDARD: &str = "yyyy-MM-dd HH:mm:ss";

fn patterns(call: &Call, dialect: Dialect) -> Result<Prepared<Pattern>> {
    Prepared::new(&call.args, 1, move |text| Pattern::new(text, dialect))
}

/// Prints `instant` by the second argument.
fn print(
    batch: &Batch,
    patterns: &Prepared<Pattern>,
    zone: TimeZone,
    instant: impl Fn(usize) -> Option<Moment>,
) -> Run {
    let (is_constant, mut patterns) = (batch.raw(1).1 == 0, patterns.reader(batch));
    // Neighbouring rows mostly print alike: the seconds that the last text stands for, and where it is.
    let (mut seconds, mut last) = (0..0, 0..0);
    batch.bytes(|row, out| {
        let Some(instant) = instant(row) else { return Ok(false) };
        let local = instant.to_local(zone).seconds;
        if seconds.contains(&local) {
            out.extend_from_within(last.clone());
            return Ok(true);
        }
        let (pattern, start) = (patterns.at(row)?, out.len());
        pattern.write(instant, zone, out);
        if let Some(span) = pattern.steady_seconds.filter(|_| is_constant) {
            let first = local - local.rem_euclid(span);
            (seconds, last) = (first..first + span, start..out.len());
        }
        Ok(true)
    })
}

fn date_format(call: Call, context: &Context) -> Result<Typed> {
    let kind = call.kind(0);
    if kind.is_text() {
        let (standard, patterns) =
            (Pattern::new(STANDARD, Dialect::Legacy).map_err(Error::invalid)?, patterns(&call, Dialect::Legacy)?);
        return call.nullable().returns(TypeKind::STRING, move |batch| {
            let texts = batch.texts(0);
            print(batch, &patterns, TimeZone::UTC, |row| Some(standard.parse(texts.at(row))?.local))
        });
    }
    let is_instant = matches!(kind, TimestampLtz(_));
    let patterns = Prepared::new(&call.args, 1, move |text| match Pattern::new(text, Dialect::Modern)? {
        pattern if pattern.has_zone() && !is_instant => Err(format!(
            "the pattern {} prints a time zone, which a TIMESTAMP lacks; CAST it to TIMESTAMP_LTZ",
            quoted(text)
        )),
        pattern => Ok(pattern),
    })?;
    let (call, zone) = zoned(call, context);
    call.nullable().returns(TypeKind::STRING, move |batch| {
        let values = Moments::new(batch, 0, &kind, zone);
        print(batch, &patterns, zone, |row| Some(values.at(row)))
    })
}

fn from_unixtime(call: Call, context: &Context) -> Result<Typed> {
    let call = call.convert(0, |seconds| cast(seconds, &BigInt, context))?.or(1, literal::string(STANDARD));
    let (patterns, zone) = (patterns(&call, Dialect::Legacy)?, context.zone);
    call.detail(zone).nullable().returns(TypeKind::STRING, move |batch| {
        let seconds = batch.integers(0);
        print(batch, &patterns, zone, |row| Some(Moment::from_ticks(seconds.at(row).checked_mul(1000)?, 3)))
    })
}

fn unix_timestamp(call: Call, context: &Context) -> Result<Typed> {
    if call.args.is_empty() {
        return seconds_now(context);
    }
    let call = call.or(1, literal::string(STANDARD));
    let (patterns, zone) = (patterns(&call, Dialect::Legacy)?, context.zone);
    call.detail(zone).returns(BigInt, move |batch| {
        let (texts, mut patterns) = (batch.texts(0), patterns.reader(batch));
        batch.numbers(|row| {
            Ok(Some(patterns.at(row)?.parse(texts.at(row)).map_or(i64::MIN, |parsed| parsed.instant(zone).seconds)))
        })
    })
}

fn to_date(mut call: Call, context: &Context) -> Result<Typed> {
    if call.args.len() == 1 {
        return try_cast(call.args.remove(0), &Date, context);
    }
    let patterns = patterns(&call, Dialect::Legacy)?;
    call.nullable().returns(Date, move |batch| {
        let (texts, mut patterns) = (batch.texts(0), patterns.reader(batch));
        batch.numbers(|row| {
            Ok(patterns
                .at(row)?
                .parse(texts.at(row))
                .and_then(|parsed| i32::try_from(parsed.instant(TimeZone::UTC).days()).ok()))
        })
    })
}

/// Reads text by a pattern and, for an instant, in the zone of the third argument.
fn parse_timestamp(call: Call, kind: TypeKind) -> Result<Typed> {
    let (patterns, is_standard) = (patterns(&call, Dialect::Modern)?, call.args[1].constant_text() == Some(STANDARD));
    let known_zone = |name: &str| {
        zone_named(name)
            .ok_or_else(|| format!("unknown time zone {}; use a name such as Europe/Paris or GMT+08:00", quoted(name)))
    };
    let zones = (call.args.len() > 2).then(|| Prepared::new(&call.args, 2, known_zone)).transpose()?;
    let (Timestamp(precision) | TimestampLtz(precision)) = kind else { return Err(call.mismatch()) };
    call.nullable().returns(kind, move |batch| {
        let (texts, mut patterns, mut zones) =
            (batch.texts(0), patterns.reader(batch), zones.as_ref().map(|zones| zones.reader(batch)));
        batch.numbers(|row| {
            // Whatever the pattern, Flink also takes the standard form.
            let parsed = if is_standard { None } else { patterns.at(row)?.parse(texts.at(row)) };
            let parsed = parsed.map(|parsed| (parsed.local, parsed.zone));
            let Some((local, zone)) = parsed.or_else(|| Some((lenient::timestamp(texts.at(row).trim())?, None))) else {
                return Ok(None);
            };
            let moment = match &mut zones {
                Some(zones) => local.to_instant(zone.unwrap_or(*zones.at(row)?)),
                None => local,
            };
            Ok(moment.truncated(precision).ticks(precision))
        })
    })
}

fn to_timestamp_ltz(call: Call, context: &Context) -> Result<Typed> {
    if call.kind(0).is_text() {
        let call = call.or(1, literal::string(STANDARD)).or(2, literal::string("UTC"));
        let pattern = call.args[1].constant_text().and_then(|text| Pattern::new(text, Dialect::Modern).ok());
        return parse_timestamp(call, TimestampLtz(pattern.map_or(3, |pattern| pattern.fraction_digits().max(3))));
    }
    from_epoch(call.or(1, literal::bigint(3)), context)
}

fn from_epoch(call: Call, context: &Context) -> Result<Typed> {
    const YEARS_0_TO_9999: std::ops::Range<i64> = -62_167_219_200..253_402_300_800;
    let unit = call.args[1].constant_integer();
    let precision = unit.map_or(Ok(3), digits_of_unit).map_err(Error::invalid)?.max(3) as u8;
    // Only a float keeps the fraction of its unit.
    let is_integer = !call.kind(0).is_float();
    let call = call.convert(0, |number| {
        try_cast(number, &if is_integer { BigInt } else { Decimal { precision: 38, scale: 9 } }, context)
    })?;
    call.nullable().returns(TimestampLtz(precision), move |batch| {
        let (integers, decimals) =
            (is_integer.then(|| batch.integers(0)), (!is_integer).then(|| batch.values::<i128>(0)));
        if let (Some(millis), Some(3)) = (&integers, unit) {
            return batch.numbers(|row| {
                Ok(Some(millis.at(row)).filter(|millis| YEARS_0_TO_9999.contains(&millis.div_euclid(1000))))
            });
        }
        let units = batch.integers(1);
        batch.numbers(|row| {
            let digits = digits_of_unit(units.at(row)).map_err(failure)?;
            let of_integer = integers.as_ref().map(|counts| i128::from(counts.at(row)) * 10_i128.pow(9 - digits));
            let nanos = of_integer.or_else(|| Some(decimals.as_ref()?.at(row) / 10_i128.pow(digits)));
            let moment = nanos.and_then(from_nanos).filter(|moment| YEARS_0_TO_9999.contains(&moment.seconds));
            Ok(moment.and_then(|moment| moment.truncated(precision).ticks(precision)))
        })
    })
}

fn digits_of_unit(precision: i64) -> std::result::Result<u32, String> {
    let bad =
        || format!("the precision of TO_TIMESTAMP_LTZ is {precision}, but must be from 0 (seconds) to 9 (nanoseconds)");
    u32::try_from(precision).ok().filter(|digits| *digits <= 9).ok_or_else(bad)
}

fn convert_zone(call: Call, _: &Context) -> Result<Typed> {
    let zones = |index| Prepared::new(&call.args, index, |name| Ok(zone_named(name).unwrap_or(TimeZone::UTC)));
    let (from, to, standard) = (zones(1)?, zones(2)?, Pattern::new(STANDARD, Dialect::Legacy).map_err(Error::invalid)?);
    call.nullable().returns(TypeKind::STRING, move |batch| {
        let (texts, mut from, mut to) = (batch.texts(0), from.reader(batch), to.reader(batch));
        batch.bytes(|row, out| {
            let Some(parsed) = standard.parse(texts.at(row)) else { return Ok(false) };
            standard.write(parsed.instant(*from.at(row)?), *to.at(row)?, out);
            Ok(true)
        })
    })
}
