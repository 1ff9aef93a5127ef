//! Casts among dates, times and timestamps. An instant is read in the session's time zone.

use weir_core::time::TimeZone;
use weir_types::TypeKind::*;
use weir_types::calendar::{MILLIS_PER_DAY, Moment};

use super::Cast;
use crate::time::{Moments, ticks, truncate_time};
use crate::{Result, Typed};

impl Cast<'_> {
    pub(super) fn temporal(self, value: Typed) -> Result<Typed> {
        let (from, to, zone) = (value.kind().clone(), self.to.clone(), self.context.zone);
        // No zone lies between two instants, or between two clock readings.
        let (read_in, write_in) = match (&from, &to) {
            (TimestampLtz(_), TimestampLtz(_)) => (TimeZone::UTC, TimeZone::UTC),
            (TimestampLtz(_), _) => (zone, TimeZone::UTC),
            (_, TimestampLtz(_)) => (TimeZone::UTC, zone),
            _ => (TimeZone::UTC, TimeZone::UTC),
        };
        if let (Time(a), Time(b)) | (Timestamp(a), Timestamp(b)) | (TimestampLtz(a), TimestampLtz(b)) = (&from, &to)
            && a <= b
            && from.to_arrow() == to.to_arrow()
        {
            return Ok(value.relabeled(to));
        }
        let call = if read_in == write_in { self.call(value) } else { self.call(value).detail(zone) };
        let null_on_failure = self.null_on_failure;
        match (&from, to.clone()) {
            (Date, Time(_)) | (Time(_), Date) => Err(self.impossible(&from)),
            (_, Date) => call.returns(to, move |batch| {
                let moments = Moments::new(batch, 0, &from, read_in);
                batch.numbers(|row| Ok(Some(moments.local(row).days() as i32)))
            }),
            (_, Time(precision)) => call.returns(to, move |batch| {
                let moments = Moments::new(batch, 0, &from, read_in);
                let of_day = |moment: Moment| moment.ticks(3).map(|millis| millis.rem_euclid(MILLIS_PER_DAY) as i32);
                batch.numbers(|row| Ok(of_day(moments.local(row)).map(|millis| truncate_time(millis, precision))))
            }),
            (_, Timestamp(precision) | TimestampLtz(precision)) => call.returns(to, move |batch| {
                let moments = Moments::new(batch, 0, &from, read_in);
                batch.numbers(|row| {
                    match ticks(moments.local(row).truncated(precision).to_instant(write_in), precision) {
                        Err(_) if null_on_failure => Ok(None),
                        outcome => outcome.map(Some),
                    }
                })
            }),
            _ => Err(self.impossible(&from)),
        }
    }
}
