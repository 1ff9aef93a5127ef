//! The units of `INTERVAL`, `EXTRACT`, `FLOOR` and `TIMESTAMPADD`.

use weir_types::calendar::{Date, MILLIS_PER_DAY, Moment, SECONDS_PER_DAY};

use super::weekday;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Millennium,
    Century,
    Decade,
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    Nanosecond,
    Epoch,
    DayOfWeek,
    DayOfYear,
    IsoDayOfWeek,
    IsoYear,
}

const NAMES: &[(&str, Unit)] = &[
    ("MILLENNIUM", Unit::Millennium),
    ("CENTURY", Unit::Century),
    ("DECADE", Unit::Decade),
    ("YEAR", Unit::Year),
    ("QUARTER", Unit::Quarter),
    ("MONTH", Unit::Month),
    ("WEEK", Unit::Week),
    ("DAY", Unit::Day),
    ("DAYOFMONTH", Unit::Day),
    ("HOUR", Unit::Hour),
    ("MINUTE", Unit::Minute),
    ("SECOND", Unit::Second),
    ("MILLISECOND", Unit::Millisecond),
    ("MICROSECOND", Unit::Microsecond),
    ("NANOSECOND", Unit::Nanosecond),
    ("EPOCH", Unit::Epoch),
    ("DOW", Unit::DayOfWeek),
    ("DAYOFWEEK", Unit::DayOfWeek),
    ("DOY", Unit::DayOfYear),
    ("DAYOFYEAR", Unit::DayOfYear),
    ("ISODOW", Unit::IsoDayOfWeek),
    ("ISOYEAR", Unit::IsoYear),
];

impl Unit {
    /// In any letter case, in the plural too, and with ODBC's prefix.
    pub fn parse(word: &str) -> Result<Self> {
        let upper = word.to_ascii_uppercase();
        let plain = upper.trim_start_matches("SQL_TSI_").trim_end_matches('S');
        NAMES.iter().find(|(name, _)| *name == plain).map(|(_, unit)| *unit).ok_or_else(|| {
            let nearest = weir_core::suggest::nearest(word, NAMES.iter().map(|(name, _)| *name));
            Error::hinted(
                format!("unknown time unit `{word}`"),
                format!("did you mean `{}`?", nearest.unwrap_or("DAY")),
            )
        })
    }

    pub fn months(self) -> Option<i64> {
        Some(match self {
            Self::Millennium => 12_000,
            Self::Century => 1200,
            Self::Decade => 120,
            Self::Year => 12,
            Self::Quarter => 3,
            Self::Month => 1,
            _ => return None,
        })
    }

    pub fn millis(self) -> Option<i64> {
        Some(match self {
            Self::Week => 7 * MILLIS_PER_DAY,
            Self::Day => MILLIS_PER_DAY,
            Self::Hour => 3_600_000,
            Self::Minute => 60_000,
            Self::Second => 1000,
            Self::Millisecond => 1,
            _ => return None,
        })
    }

    /// For the units of a fixed length.
    pub fn nanos(self) -> Option<i64> {
        match self {
            Self::Microsecond => Some(1000),
            Self::Nanosecond => Some(1),
            _ => self.millis().map(|millis| millis * 1_000_000),
        }
    }

    /// This field of a clock reading.
    #[inline]
    pub fn of(self, moment: Moment) -> i64 {
        let (days, second, nanos) = (moment.days(), i64::from(moment.second_of_day()), i64::from(moment.nanos));
        let date = || Date::from_days(days);
        // An ISO week belongs to the year of its Thursday.
        let thursday = || Date::from_days(days - weekday(days - 1) + 3);
        match self {
            Self::Millennium => (date().year + 999) / 1000,
            Self::Century => (date().year + 99) / 100,
            Self::Decade => date().year / 10,
            Self::Year => date().year,
            Self::Quarter => date().month.div_ceil(3).into(),
            Self::Month => date().month.into(),
            Self::Week => (thursday().day_of_year() + 6) / 7,
            Self::Day => date().day.into(),
            Self::Hour => second / 3600,
            Self::Minute => second / 60 % 60,
            Self::Second => second % 60,
            Self::Millisecond => nanos / 1_000_000,
            Self::Microsecond => nanos / 1000,
            Self::Nanosecond => nanos,
            Self::Epoch => moment.seconds,
            Self::DayOfWeek => weekday(days) + 1,
            Self::DayOfYear => date().day_of_year(),
            Self::IsoDayOfWeek => weekday(days - 1) + 1,
            Self::IsoYear => thursday().year,
        }
    }

    /// The start of the unit that holds `moment`, or with `up` the first start that is not before it.
    /// A week starts on Sunday, and a century with its year 1.
    #[inline]
    pub fn round(self, moment: Moment, up: bool) -> Moment {
        let whole = |seconds| Moment { seconds, nanos: 0 };
        let (start, next) = match (self.months(), self.nanos().unwrap_or(1)) {
            (Some(months), _) => {
                let date = Date { day: 1, ..Date::from_days(moment.days()) };
                let year = date.year - i64::from(months > 120);
                let start = date.plus_months(-(year * 12 + i64::from(date.month) - 1).rem_euclid(months));
                (whole(start.days() * SECONDS_PER_DAY), whole(start.plus_months(months).days() * SECONDS_PER_DAY))
            }
            (_, nanos @ ..1_000_000_000) => {
                let start = moment.nanos - moment.nanos % nanos as u32;
                let next = start + nanos as u32;
                (
                    Moment { nanos: start, ..moment },
                    Moment { seconds: moment.seconds + i64::from(next / 1_000_000_000), nanos: next % 1_000_000_000 },
                )
            }
            (_, nanos) => {
                let length = nanos / 1_000_000_000;
                let start = moment.seconds - (moment.seconds + 4 * SECONDS_PER_DAY).rem_euclid(length);
                (whole(start), whole(start + length))
            }
        };
        if up && start != moment { next } else { start }
    }
}

impl std::fmt::Display for Unit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(NAMES.iter().find(|(_, unit)| unit == self).map_or("", |(name, _)| name))
    }
}
