//! The proleptic Gregorian calendar in plain integer arithmetic. No value is out of its range.

pub const SECONDS_PER_DAY: i64 = 86_400;
pub const MILLIS_PER_DAY: i64 = SECONDS_PER_DAY * 1000;
const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// Counting from 0000-03-01 puts each leap day at the end of its year.
const DAYS_BEFORE_1970: i64 = 719_468;
const DAYS_PER_400_YEARS: i64 = 146_097;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date {
    pub year: i64,
    pub month: u32,
    pub day: u32,
}

impl Date {
    /// The date, if the calendar has it.
    #[inline]
    pub fn new(year: i64, month: u32, day: u32) -> Option<Self> {
        let exists = (1..=12).contains(&month) && (1..=days_in_month(year, month)).contains(&day);
        exists.then_some(Self { year, month, day })
    }

    /// The date that lies `days` after 1970-01-01.
    #[inline]
    pub fn from_days(days: i64) -> Self {
        let days = days + DAYS_BEFORE_1970;
        let (era, day_of_era) = (days.div_euclid(DAYS_PER_400_YEARS), days.rem_euclid(DAYS_PER_400_YEARS) as u32);
        let year_of_era = (day_of_era - day_of_era / 1460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
        let day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
        let from_march = (5 * day_of_year + 2) / 153;
        let month = if from_march < 10 { from_march + 3 } else { from_march - 9 };
        let day = day_of_year - (153 * from_march + 2) / 5 + 1;
        Self { year: era * 400 + i64::from(year_of_era) + i64::from(month <= 2), month, day }
    }

    /// Days since 1970-01-01.
    #[inline]
    pub fn days(self) -> i64 {
        let year = self.year - i64::from(self.month <= 2);
        let (era, year_of_era) = (year.div_euclid(400), year.rem_euclid(400));
        let day_of_year = i64::from((153 * ((self.month + 9) % 12) + 2) / 5 + self.day) - 1;
        era * DAYS_PER_400_YEARS + year_of_era * 365 + year_of_era / 4 - year_of_era / 100 + day_of_year
            - DAYS_BEFORE_1970
    }

    /// A day that the later month lacks becomes its last.
    pub fn plus_months(self, months: i64) -> Self {
        let months = self.year * 12 + i64::from(self.month) - 1 + months;
        let (year, month) = (months.div_euclid(12), months.rem_euclid(12) as u32 + 1);
        Self { year, month, day: self.day.min(days_in_month(year, month)) }
    }

    pub fn day_of_year(self) -> i64 {
        self.days() - Self { month: 1, day: 1, ..self }.days() + 1
    }
}

#[inline]
pub fn days_in_month(year: i64, month: u32) -> u32 {
    match month {
        2 => 28 + u32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// How many of the integers that Arrow holds for a `TIMESTAMP(precision)` make a second.
#[inline]
pub fn ticks_per_second(precision: u8) -> i64 {
    match precision {
        0..=3 => 1000,
        4..=6 => 1_000_000,
        _ => NANOS_PER_SECOND,
    }
}

/// A timestamp of any precision, counted from 1970-01-01 00:00:00.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub seconds: i64,
    pub nanos: u32,
}

impl Moment {
    /// From the integer that Arrow holds for a `TIMESTAMP(precision)`.
    #[inline]
    pub fn from_ticks(ticks: i64, precision: u8) -> Self {
        let split = |per_second: i64| Self {
            seconds: ticks.div_euclid(per_second),
            nanos: (ticks.rem_euclid(per_second) * (NANOS_PER_SECOND / per_second)) as u32,
        };
        // Each arm divides by a constant.
        match precision {
            0..=3 => split(1000),
            4..=6 => split(1_000_000),
            _ => split(NANOS_PER_SECOND),
        }
    }

    /// The integer that Arrow holds for a `TIMESTAMP(precision)`, if it has room. Digits beyond
    /// `precision` stay as far as the unit holds them: see [`Moment::truncated`].
    #[inline]
    pub fn ticks(self, precision: u8) -> Option<i64> {
        let fraction = match precision {
            0..=3 => self.nanos / 1_000_000,
            4..=6 => self.nanos / 1000,
            _ => self.nanos,
        };
        self.seconds.checked_mul(ticks_per_second(precision))?.checked_add(fraction.into())
    }

    /// Without the digits beyond `precision`.
    #[inline]
    pub fn truncated(self, precision: u8) -> Self {
        Self { nanos: self.nanos - self.nanos % 10_u32.pow(9 - u32::from(precision.min(9))), ..self }
    }

    #[inline]
    pub fn days(self) -> i64 {
        self.seconds.div_euclid(SECONDS_PER_DAY)
    }

    #[inline]
    pub fn second_of_day(self) -> u32 {
        self.seconds.rem_euclid(SECONDS_PER_DAY) as u32
    }

    /// What a clock in `zone` shows at this instant.
    #[inline]
    pub fn to_local(self, zone: weir_core::time::TimeZone) -> Self {
        Self { seconds: zone.to_local(self.seconds.saturating_mul(1000)).div_euclid(1000), ..self }
    }

    /// The instant at which a clock in `zone` shows this.
    #[inline]
    pub fn to_instant(self, zone: weir_core::time::TimeZone) -> Self {
        Self { seconds: zone.to_instant(self.seconds.saturating_mul(1000)).div_euclid(1000), ..self }
    }
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, NaiveDate};

    use super::*;

    #[test]
    fn days_and_dates_agree_with_chrono() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let days = random.i32(-3_000_000..3_000_000);
            let expected = NaiveDate::from_epoch_days(days).unwrap();
            let date = Date::from_days(days.into());
            assert_eq!(Some(date), Date::new(expected.year().into(), expected.month(), expected.day()));
            assert_eq!((date.days(), date.day_of_year()), (days.into(), expected.ordinal().into()));
        }
    }

    #[test]
    fn a_moment_before_1970_has_a_positive_fraction() {
        let moment = Moment::from_ticks(-1, 3);
        assert_eq!(moment, Moment { seconds: -1, nanos: 999_000_000 });
        assert_eq!((moment.ticks(6), moment.truncated(1).ticks(1)), (Some(-1000), Some(-100)));
    }
}
