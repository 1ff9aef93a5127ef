//! Dates, times and timestamps in their standard forms, as the formats read and write them.

use super::write_padded;
use crate::calendar::{Date, Moment, SECONDS_PER_DAY};

/// `yyyy-MM-dd`, from days since 1970.
#[inline]
pub fn write_date(days: i64, out: &mut Vec<u8>) {
    let date = Date::from_days(days);
    if date.year < 0 {
        out.push(b'-');
    }
    write_padded(date.year.unsigned_abs(), 4, out);
    for part in [date.month, date.day] {
        out.push(b'-');
        write_padded(part.into(), 2, out);
    }
}

/// `HH:mm:ss`, from milliseconds of the day. The fraction has at least `min_digits`, and no further trailing zero.
pub fn write_time(millis: i32, min_digits: u8, out: &mut Vec<u8>) {
    write_clock(Moment::from_ticks(millis.into(), 3), min_digits, out);
}

/// The date, `separator` (a space or `T`) and the time. The fraction has at least `min_digits`, and no further
/// trailing zero: `CAST` passes the type's precision, and the `json` and `csv` formats pass 0.
#[inline]
pub fn write_timestamp(moment: Moment, separator: u8, min_digits: u8, out: &mut Vec<u8>) {
    write_date(moment.days(), out);
    out.push(separator);
    write_clock(moment, min_digits, out);
}

#[inline]
fn write_clock(moment: Moment, min_digits: u8, out: &mut Vec<u8>) {
    let second = u64::from(moment.second_of_day());
    write_padded(second / 3600, 2, out);
    for part in [second / 60 % 60, second % 60] {
        out.push(b':');
        write_padded(part, 2, out);
    }
    if moment.nanos > 0 || min_digits > 0 {
        out.push(b'.');
        let shortest = out.len() + usize::from(min_digits);
        write_padded(moment.nanos.into(), 9, out);
        while out.len() > shortest && out.last() == Some(&b'0') {
            out.pop();
        }
    }
}

#[inline]
fn two_digits(tens: u8, ones: u8) -> Option<u32> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| u32::from(tens * 10 + ones))
}

/// Exactly `yyyy-MM-dd`, as days since 1970.
#[inline]
pub fn parse_date(text: &[u8]) -> Option<i32> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text else { return None };
    let year = two_digits(y0, y1)? * 100 + two_digits(y2, y3)?;
    Some(Date::new(year.into(), two_digits(m0, m1)?, two_digits(d0, d1)?)?.days() as i32)
}

/// `HH:mm[:ss[.fraction]]`, as milliseconds of the day.
pub fn parse_time(text: &[u8]) -> Option<i32> {
    Some(parse_clock(text)?.ticks(3)? as i32)
}

/// `yyyy-MM-dd`, `separator` and `HH:mm[:ss[.fraction]]`. The caller strips a final `Z`.
#[inline]
pub fn parse_timestamp(text: &[u8], separator: u8) -> Option<Moment> {
    let (date, rest) = text.split_at_checked(10)?;
    let clock = parse_clock(rest.strip_prefix(&[separator])?)?;
    Some(Moment { seconds: i64::from(parse_date(date)?) * SECONDS_PER_DAY + clock.seconds, ..clock })
}

#[inline]
fn parse_clock(text: &[u8]) -> Option<Moment> {
    let &[h0, h1, b':', m0, m1, ref rest @ ..] = text else { return None };
    let (second, nanos) = match *rest {
        [] => (0, 0),
        [b':', s0, s1] => (two_digits(s0, s1)?, 0),
        [b':', s0, s1, b'.', ref fraction @ ..] => (two_digits(s0, s1)?, parse_fraction(fraction)?),
        _ => return None,
    };
    let (hour, minute) = (two_digits(h0, h1)?, two_digits(m0, m1)?);
    (hour < 24 && minute < 60 && second < 60)
        .then(|| Moment { seconds: (hour * 3600 + minute * 60 + second).into(), nanos })
}

/// Up to nine digits after the point of a second, as nanoseconds.
#[inline]
pub fn parse_fraction(digits: &[u8]) -> Option<u32> {
    const SCALES: [u32; 10] = [0, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
    let scale = SCALES.get(digits.len())?;
    let value =
        digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + u32::from(digit - b'0')))?;
    Some(value * scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fraction_has_the_digits_asked_for_and_no_more_zeros() {
        let moment = parse_timestamp(b"1969-12-31T23:59:50.120", b'T').unwrap();
        let mut out = Vec::new();
        write_timestamp(moment, b' ', 0, &mut out);
        write_timestamp(moment, b'T', 4, &mut out);
        write_time(parse_time(b"07:00").unwrap(), 0, &mut out);
        assert_eq!(out, b"1969-12-31 23:59:50.121969-12-31T23:59:50.120007:00:00");
    }

    #[test]
    fn what_no_calendar_or_clock_has_is_refused() {
        for text in
            ["2023-02-29 00:00", "2024-01-01 24:00", "2024-01-01", "2024-01-01T00:00", "2024-01-01 00:00:00.0123456789"]
        {
            assert_eq!(parse_timestamp(text.as_bytes(), b' '), None, "{text}");
        }
    }
}
