//! The clock, and the fields of a point in time. An instant is read in the session's time zone.

use weir_core::time::{TimeZone, now};
use weir_types::TypeKind::{self, *};
use weir_types::calendar::{MILLIS_PER_DAY, Moment};

use super::intervals::{not_a_length, reinterpret};
use crate::coercion::Kind;
use crate::kernel::Call;
use crate::registry::{Function, apply, function};
use crate::time::{Moments, Unit, moments};
use crate::{Context, Error, Result, Typed, cast, literal};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "CURRENT_TIMESTAMP, NOW, CURRENT_ROW_TIMESTAMP",
        "[integer]",
        "The instant at which the row is processed.",
        |_, _| clock("CURRENT_TIMESTAMP"),
    ),
    function("PROCTIME", "", "The same, as a processing-time attribute.", |_, _| clock("PROCTIME")),
    function("LOCALTIMESTAMP", "[integer]", "The current date and time in the session's zone.", |_, context| {
        local_clock(&Timestamp(3), context)
    }),
    function("CURRENT_TIME, LOCALTIME", "[integer]", "The current time in the session's zone.", |_, context| {
        local_clock(&Time(0), context)
    }),
    function("CURRENT_DATE", "", "The current date in the session's zone.", |_, context| local_clock(&Date, context)),
    function(
        "EXTRACT",
        "UNIT, temporal | UNIT, interval",
        "`EXTRACT(unit FROM value)`, for `MILLENNIUM` down to `NANOSECOND`, `EPOCH`, `DOW`, `DOY`, `ISODOW` and `ISOYEAR`.",
        extract,
    ),
    function("YEAR", FIELD, "The year.", shorthand),
    function("QUARTER", FIELD, "The quarter, from 1 to 4.", shorthand),
    function("MONTH", FIELD, "The month, from 1 to 12.", shorthand),
    function("WEEK", "temporal", "The ISO week, from 1 to 53.", shorthand),
    function("DAYOFYEAR", "temporal", "The day of the year, from 1 to 366.", shorthand),
    function("DAYOFMONTH", FIELD, "The day of the month, from 1 to 31.", shorthand),
    function("DAYOFWEEK", "temporal", "The day of the week, from 1 for Sunday to 7.", shorthand),
    function("HOUR", FIELD, "The hour, from 0 to 23.", shorthand),
    function("MINUTE", FIELD, "The minute, from 0 to 59.", shorthand),
    function("SECOND", FIELD, "The second, from 0 to 59.", shorthand),
];

const FIELD: &str = "temporal | interval";

pub(super) fn clock(name: &str) -> Result<Typed> {
    Call::new(name, Vec::new()).volatile().returns(TimestampLtz(3), |batch| {
        let now = now();
        batch.numbers(|_| Ok(Some(now)))
    })
}

fn local_clock(kind: &TypeKind, context: &Context) -> Result<Typed> {
    cast(clock("CURRENT_TIMESTAMP")?, kind, context)
}

/// The call's unit, which is respelled so that all its spellings are one expression.
pub(super) fn unit_of(call: &mut Call) -> Result<Unit> {
    let unit = Unit::parse(&call.symbols[0])?;
    call.symbols = vec![unit.to_string()];
    Ok(unit)
}

/// The zone in which the first argument is read, which becomes part of the call's name if it matters.
pub(super) fn zoned(call: Call, context: &Context) -> (Call, TimeZone) {
    match call.kind(0) {
        TimestampLtz(_) => (call.detail(context.zone), context.zone),
        _ => (call, TimeZone::UTC),
    }
}

fn shorthand(mut call: Call, context: &Context) -> Result<Typed> {
    call.symbols = vec![std::mem::replace(&mut call.name, "EXTRACT".into())];
    extract(call, context)
}

fn extract(mut call: Call, context: &Context) -> Result<Typed> {
    let (unit, kind) = (unit_of(&mut call)?, call.kind(0));
    let missing = || Error::invalid(format!("{kind} has no field {unit}"));
    if kind.is_interval() {
        let (size, above) = match (&kind, unit) {
            (IntervalYearMonth, Unit::Month | Unit::Quarter) => (Some(1), 12),
            (IntervalYearMonth, _) => (unit.months(), i64::MAX),
            (_, Unit::Epoch) => (Some(1000), i64::MAX),
            (_, Unit::Hour) => (unit.millis(), 24),
            (_, Unit::Minute | Unit::Second) => (unit.millis(), 60),
            (_, Unit::Millisecond) => (Some(1), 1000),
            _ => (unit.millis(), i64::MAX),
        };
        let size = size.ok_or_else(missing)?;
        return call.convert(0, |arg| reinterpret(arg, BigInt))?.returns(BigInt, move |batch| {
            batch.map(
                |length: i64| if unit == Unit::Quarter { (length % 12 - 1) / 3 + 1 } else { length / size % above },
            )
        });
    }
    if matches!(kind, Time(_))
        && unit != Unit::Epoch
        && unit.nanos().is_none_or(|nanos| nanos >= MILLIS_PER_DAY * 1_000_000)
    {
        return Err(missing());
    }
    let (call, zone) = if unit == Unit::Epoch { (call, TimeZone::UTC) } else { zoned(call, context) };
    call.returns(BigInt, move |batch| {
        let values = Moments::new(batch, 0, &kind, zone);
        batch.numbers(|row| Ok(Some(unit.of(values.local(row)))))
    })
}

/// `FLOOR` or `CEIL` of a point in time.
pub(super) fn round(mut call: Call, up: bool, context: &Context) -> Result<Typed> {
    let (unit, kind) = (unit_of(&mut call)?, call.kind(0));
    unit.months().or(unit.nanos()).ok_or_else(|| not_a_length(&call))?;
    let (call, zone) = zoned(call, context);
    let is_short = unit.nanos().is_some_and(|nanos| nanos < MILLIS_PER_DAY * 1_000_000);
    call.returns(kind.clone(), move |batch| {
        let values = Moments::new(batch, 0, &kind, zone);
        moments(batch, &kind, |row| {
            let local = values.local(row);
            let rounded = unit.round(local, up);
            // An hour that the clock shows twice must stay the one that it is.
            let same_offset = Moment { seconds: rounded.seconds - local.seconds + values.at(row).seconds, ..rounded };
            Some(if is_short { same_offset } else { rounded.to_instant(zone) })
        })
    })
}

/// `UNIX_TIMESTAMP()`.
pub(super) fn seconds_now(context: &Context) -> Result<Typed> {
    let millis = crate::cast::arrow_cast(clock("CURRENT_TIMESTAMP")?, &BigInt);
    apply("/", [millis, literal::bigint(1000)], context)
}
