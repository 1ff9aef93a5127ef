//! Points in time, as Flink counts them.

use std::time::{SystemTime, UNIX_EPOCH};

use chrono::{DateTime, FixedOffset, LocalResult, NaiveDateTime, Offset, TimeDelta, TimeZone as _};
use chrono_tz::Tz;

/// Milliseconds since 1970-01-01 00:00:00.
pub type Millis = i64;

/// The watermark of a stream that has promised nothing yet.
pub const NO_WATERMARK: Millis = Millis::MIN;

/// The watermark of a stream that has ended.
pub const FINAL_WATERMARK: Millis = Millis::MAX;

/// The wall clock.
pub fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}

/// The value of `table.local-time-zone`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeZone {
    Fixed(FixedOffset),
    Named(Tz),
}

impl TimeZone {
    pub const UTC: Self = Self::Fixed(FixedOffset::east_opt(0).expect("zero is an offset"));

    /// Reads a region such as `Europe/Paris`, or an offset such as `GMT+08:00`.
    pub fn parse(name: &str) -> Option<Self> {
        match name.strip_prefix("GMT").unwrap_or(name) {
            "" | "UTC" | "Etc/UTC" | "Z" if !name.is_empty() => Some(Self::UTC),
            offset if offset.starts_with(['+', '-']) => offset.parse().ok().map(Self::Fixed),
            _ => name.parse().ok().map(Self::Named),
        }
    }

    /// The zone of this machine, which is Flink's default too.
    pub fn system() -> Self {
        let name = std::env::var("TZ").ok().or_else(|| iana_time_zone::get_timezone().ok());
        name.and_then(|name| Self::parse(&name)).unwrap_or(Self::UTC)
    }

    /// What a clock in this zone shows at `instant`.
    pub fn to_local(self, instant: Millis) -> Millis {
        let offset = match self {
            Self::Fixed(offset) => offset,
            Self::Named(zone) => match DateTime::from_timestamp_millis(instant) {
                Some(utc) => zone.offset_from_utc_datetime(&utc.naive_utc()).fix(),
                None => return instant,
            },
        };
        instant.saturating_add(millis_ahead(offset))
    }

    /// The instant at which a clock in this zone shows `local`. As in Java, a time that occurs
    /// twice is the earlier one, and a skipped time moves on by the length of the gap.
    pub fn to_instant(self, local: Millis) -> Millis {
        let offset = match self {
            Self::Fixed(offset) => offset,
            Self::Named(zone) => match DateTime::from_timestamp_millis(local) {
                Some(clock) => earliest_offset(zone, clock.naive_utc()),
                None => return local,
            },
        };
        local.saturating_sub(millis_ahead(offset))
    }
}

fn millis_ahead(offset: FixedOffset) -> Millis {
    Millis::from(offset.local_minus_utc()) * 1000
}

fn earliest_offset(zone: Tz, clock: NaiveDateTime) -> FixedOffset {
    match zone.offset_from_local_datetime(&clock) {
        LocalResult::Single(offset) | LocalResult::Ambiguous(offset, _) => offset.fix(),
        LocalResult::None => zone.offset_from_utc_datetime(&(clock - TimeDelta::days(1))).fix(),
    }
}

impl std::fmt::Display for TimeZone {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            _ if *self == Self::UTC => f.write_str("UTC"),
            Self::Fixed(offset) => write!(f, "GMT{offset}"),
            Self::Named(zone) => f.write_str(zone.name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Millis {
        text.parse::<NaiveDateTime>().unwrap().and_utc().timestamp_millis()
    }

    #[test]
    fn repeated_and_skipped_clock_times_resolve_as_in_java() {
        let paris = TimeZone::parse("Europe/Paris").unwrap();
        assert_eq!(paris.to_instant(at("2024-10-27T02:30:00")), at("2024-10-27T00:30:00"));
        assert_eq!(paris.to_instant(at("2024-03-31T02:30:00")), at("2024-03-31T01:30:00"));
        assert_eq!(paris.to_local(at("2024-03-31T01:30:00")), at("2024-03-31T03:30:00"));
    }

    #[test]
    fn offsets_and_regions_are_zones_and_other_words_are_not() {
        assert_eq!(TimeZone::parse("GMT-05:30").unwrap().to_local(0), -19_800_000);
        assert_eq!(TimeZone::parse("UTC"), Some(TimeZone::UTC));
        assert_eq!(TimeZone::parse("Mars/Olympus"), None);
        assert_eq!(TimeZone::parse(""), None);
    }
}
