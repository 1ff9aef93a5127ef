//! Dates and times as `CAST` reads them, where parts may be short or missing.

use weir_types::calendar::{Date, MILLIS_PER_DAY, Moment, SECONDS_PER_DAY, days_in_month};
use weir_types::text;

/// The number in the first digits of `text`, of which at most `most` (up to 18) are read, and the rest.
pub(crate) fn leading_number(text: &str, most: usize) -> Option<(i64, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take(most).take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

/// Up to three numbers between `separator`s. Those left out are `missing`.
fn parts(text: &str, separator: char, missing: u32) -> Option<[u32; 3]> {
    let mut numbers = [missing; 3];
    for (number, part) in numbers.iter_mut().zip(text.splitn(3, separator)) {
        *number = leading_number(part.trim(), 9).filter(|(_, rest)| rest.is_empty())?.0 as u32;
    }
    Some(numbers)
}

/// `y[-M[-d]]`, as days since 1970. What follows a space is ignored.
pub(crate) fn date(text: &str) -> Option<i32> {
    text::parse_date(text.as_bytes()).or_else(|| {
        let text = text.find(' ').filter(|space| *space > 0).map_or(text, |space| &text[..space]);
        let [year, month, day] = parts(text, '-', 1).filter(|[year, ..]| *year <= 9999)?;
        Some(Date::new(year.into(), month, day)?.days() as i32)
    })
}

/// `H[:m[:s[.fraction]]]`, as milliseconds of the day. As in Flink, an offset after it is added.
pub(crate) fn time(text: &str) -> Option<i32> {
    let (text, shift) = match text.find(['+', '-', 'Z']) {
        Some(start) => (&text[..start], offset(&text[start..]).filter(|(_, rest)| rest.is_empty())?.0),
        None => (text, 0),
    };
    let (clock, fraction) = text.trim().split_once('.').unwrap_or((text, ""));
    let [hour, minute, second] = parts(clock, ':', 0).filter(|[h, m, s]| *h < 24 && *m < 60 && *s < 60)?;
    let millis = (text::parse_fraction(fraction.as_bytes())? + 500_000) / 1_000_000;
    Some(
        (i64::from((hour * 3600 + minute * 60 + second) * 1000 + millis.min(999)) + shift * 1000)
            .rem_euclid(MILLIS_PER_DAY) as i32,
    )
}

/// `yyyy-M-d[ H:m:s[.fraction]]`.
#[inline]
pub(crate) fn timestamp(text: &str) -> Option<Moment> {
    text::parse_timestamp(text.as_bytes(), b' ').filter(|_| text.len() >= 19).or_else(|| {
        let (date, clock) = text.split_once(' ').unwrap_or((text, "0:0:0"));
        let (clock, fraction) = clock.split_once('.').unwrap_or((clock, ""));
        let [year, month, day] = parts(date, '-', 0).filter(|_| date.find('-') == Some(4))?;
        let clock = parts(clock, ':', u32::MAX).filter(|_| !clock.contains(' '))?;
        resolve(year.into(), month, day, clock, text::parse_fraction(fraction.as_bytes())?)
    })
}

/// As Java's smart resolver: a day up to 31 is cut to the end of its month, and 24:00 starts the next day.
pub(super) fn resolve(year: i64, month: u32, day: u32, [hour, minute, second]: [u32; 3], nanos: u32) -> Option<Moment> {
    let is_valid =
        day <= 31 && minute < 60 && second < 60 && (hour < 24 || (hour, minute, second, nanos) == (24, 0, 0, 0));
    let date = Date::new(year, month, day.min(days_in_month(year, month))).filter(|_| is_valid)?;
    Some(Moment { seconds: date.days() * SECONDS_PER_DAY + i64::from(hour * 3600 + minute * 60 + second), nanos })
}

/// The seconds of a leading `Z`, `UTC`, `+8`, `-0530` or `GMT+05:30`, and the rest.
pub(super) fn offset(text: &str) -> Option<(i64, &str)> {
    let named = ["GMT", "UTC", "Z"].iter().find_map(|name| text.strip_prefix(name));
    let text = named.unwrap_or(text);
    let Some(digits) = text.strip_prefix(['+', '-']) else { return named.map(|rest| (0, rest)) };
    let (hours, rest) = leading_number(digits, 2)?;
    let (minutes, rest) = leading_number(rest.strip_prefix(':').unwrap_or(rest), 2).unwrap_or((0, rest));
    let sign = if text.starts_with('-') { -1 } else { 1 };
    (hours < 24 && minutes < 60).then_some((sign * (hours * 3600 + minutes * 60), rest))
}
