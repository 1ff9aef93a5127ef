//! Java's date patterns, such as `yyyy-MM-dd`, compiled once and printed in English.

use chrono::TimeZone as _;
use weir_core::time::TimeZone;
use weir_types::calendar::{Date, Moment, SECONDS_PER_DAY};
use weir_types::text::write_padded;

use super::weekday;
use crate::error::quoted;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// Which of Java's two libraries a function of Flink's is built on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// `DateTimeFormatter`: strict.
    Modern,
    /// `SimpleDateFormat`: fields roll over, and `S` counts milliseconds.
    Legacy,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Item {
    Text(String),
    /// A letter, and how often it is repeated.
    Field(u8, usize),
    /// `[`, which starts a part that may be missing from what is read.
    Optional,
    /// `]`.
    End,
}

pub(crate) struct Pattern {
    pub(super) items: Vec<Item>,
    pub(super) dialect: Dialect,
    /// Clock readings within one such span of seconds print alike.
    pub steady_seconds: Option<i64>,
}

impl Pattern {
    pub fn new(pattern: &str, dialect: Dialect) -> Result<Self, String> {
        let letters = match dialect {
            Dialect::Modern => "GuyYQqMLwWdDFEecahHkKmsSAnNVzOXxZ",
            Dialect::Legacy => "GuyYMLwWdDFEahHkKmsSzXZ",
        };
        let bad = |why: String| format!("{} is not a date pattern: {why}", quoted(pattern));
        let (mut items, mut chars, mut in_quotes) = (Vec::new(), pattern.chars().peekable(), false);
        while let Some(next) = chars.next() {
            match next {
                '\'' if chars.next_if_eq(&'\'').is_none() => in_quotes = !in_quotes,
                '[' if !in_quotes && dialect == Dialect::Modern => items.push(Item::Optional),
                ']' if !in_quotes && dialect == Dialect::Modern => items.push(Item::End),
                'a'..='z' | 'A'..='Z' if !in_quotes => {
                    if !letters.contains(next) {
                        return Err(bad(format!(
                            "the letter `{next}` is no field; to keep it as text, write ''{next}''"
                        )));
                    }
                    items.push(Item::Field(next as u8, 1 + std::iter::from_fn(|| chars.next_if_eq(&next)).count()));
                }
                _ => match items.last_mut() {
                    Some(Item::Text(text)) => text.push(next),
                    _ => items.push(Item::Text(next.into())),
                },
            }
        }
        if in_quotes {
            return Err(bad("a quote is not closed".into()));
        }
        let mut pattern = Self { items, dialect, steady_seconds: None };
        let spans: [(&[u8], _); 4] = [(b"SAnNVzOXxZ", None), (b"s", Some(1)), (b"m", Some(60)), (b"ahHkK", Some(3600))];
        pattern.steady_seconds =
            spans.iter().find(|(letters, _)| pattern.has(letters)).map_or(Some(SECONDS_PER_DAY), |(_, span)| *span);
        Ok(pattern)
    }

    fn has(&self, letters: &[u8]) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Field(letter, _) if letters.contains(letter)))
    }

    pub fn has_zone(&self) -> bool {
        self.has(b"VzOXxZ")
    }

    /// The number of `S` letters.
    pub fn fraction_digits(&self) -> u8 {
        self.items
            .iter()
            .map(|item| if let Item::Field(b'S', count) = item { (*count).min(9) as u8 } else { 0 })
            .max()
            .unwrap_or(0)
    }

    /// Appends what a clock in `zone` shows at `instant`.
    pub fn write(&self, instant: Moment, zone: TimeZone, out: &mut Vec<u8>) {
        let local = instant.to_local(zone);
        let date = Date::from_days(local.days());
        for item in &self.items {
            match *item {
                Item::Text(ref text) => out.extend_from_slice(text.as_bytes()),
                Item::Field(letter @ (b'V' | b'z' | b'O' | b'X' | b'x' | b'Z'), count) => {
                    self.write_zone(letter, count, instant, zone, out);
                }
                Item::Field(letter, count) => self.write_field(letter, count, local, date, out),
                Item::Optional | Item::End => {}
            }
        }
    }

    #[inline]
    fn write_field(&self, letter: u8, count: usize, local: Moment, date: Date, out: &mut Vec<u8>) {
        let modern = self.dialect == Dialect::Modern;
        let (days, second, nanos) = (local.days(), i64::from(local.second_of_day()), i64::from(local.nanos));
        let year = |year: i64| if count == 2 { year.rem_euclid(100) } else { year };
        // As in the United States, a week starts on Sunday and belongs to the year of its Saturday.
        let saturday = || Date::from_days(days - weekday(days) + 6);
        let mut name = |name: &str| {
            let length = if count <= 3 {
                3
            } else if count == 5 && modern {
                1
            } else {
                name.len()
            };
            out.extend_from_slice(&name.as_bytes()[..length]);
        };
        let number = match letter {
            b'M' | b'L' if count >= 3 => return name(MONTHS[date.month as usize - 1]),
            b'E' => return name(WEEKDAYS[weekday(days) as usize]),
            b'e' | b'c' if count >= 3 => return name(WEEKDAYS[weekday(days) as usize]),
            b'G' => return out.extend_from_slice(if date.year > 0 { b"AD" } else { b"BC" }),
            b'a' => return out.extend_from_slice(if second < SECONDS_PER_DAY / 2 { b"AM" } else { b"PM" }),
            b'Q' | b'q' if count == 3 => return out.extend_from_slice(&[b'Q', b'0' + date.month.div_ceil(3) as u8]),
            b'Q' | b'q' if count == 4 => {
                return out.extend_from_slice(
                    [b"1st quarter", b"2nd quarter", b"3rd quarter", b"4th quarter"][(date.month as usize - 1) / 3],
                );
            }
            b'Q' | b'q' => date.month.div_ceil(3).into(),
            b'u' if !modern => weekday(days - 1) + 1,
            b'u' => year(date.year),
            b'y' => year(if date.year > 0 { date.year } else { 1 - date.year }),
            b'Y' => year(saturday().year),
            b'M' | b'L' => date.month.into(),
            b'w' => (saturday().day_of_year() + 6) / 7,
            b'W' => (i64::from(date.day) - weekday(days) + 12) / 7,
            b'd' => date.day.into(),
            b'D' => date.day_of_year(),
            b'F' if modern => ((date.day - 1) % 7 + 1).into(),
            b'F' => date.day.div_ceil(7).into(),
            b'e' | b'c' => weekday(days) + 1,
            b'H' => second / 3600,
            b'k' => (second / 3600 + 23) % 24 + 1,
            b'K' => second / 3600 % 12,
            b'h' => (second / 3600 + 11) % 12 + 1,
            b'm' => second / 60 % 60,
            b's' => second % 60,
            b'S' if modern => nanos / 10_i64.pow(9 - count.min(9) as u32),
            b'S' => nanos / 1_000_000,
            b'A' => second * 1000 + nanos / 1_000_000,
            b'N' => second * 1_000_000_000 + nanos,
            _ => nanos,
        };
        if number < 0 {
            out.push(b'-');
        } else if modern && count == 4 && number > 9999 && b"yuY".contains(&letter) {
            out.push(b'+');
        }
        write_padded(number.unsigned_abs(), count, out);
    }

    fn write_zone(&self, letter: u8, count: usize, instant: Moment, zone: TimeZone, out: &mut Vec<u8>) {
        let offset = instant.to_local(zone).seconds - instant.seconds;
        let count = if letter == b'Z' && self.dialect == Dialect::Legacy { 1 } else { count };
        let (prefix, colon) = match (letter, count, zone) {
            (b'z', _, TimeZone::Named(region)) => {
                let utc = chrono::DateTime::from_timestamp(instant.seconds, 0).unwrap_or_default().naive_utc();
                return out.extend_from_slice(region.offset_from_utc_datetime(&utc).to_string().as_bytes());
            }
            (b'V' | b'z', ..) => return out.extend_from_slice(zone.to_string().as_bytes()),
            (b'X', ..) | (b'Z', 5, _) if offset == 0 => return out.push(b'Z'),
            (b'O', ..) | (b'Z', 4, _) if offset == 0 => return out.extend_from_slice(b"GMT"),
            (b'O', ..) | (b'Z', 4, _) => ("GMT", true),
            (b'Z', ..) => ("", count == 5),
            _ => ("", count == 3 || count == 5),
        };
        let (minutes, is_short) = (offset.unsigned_abs() / 60, count == 1 && letter != b'Z');
        out.extend_from_slice(prefix.as_bytes());
        out.push(if offset < 0 { b'-' } else { b'+' });
        write_padded(minutes / 60, if is_short && letter == b'O' { 1 } else { 2 }, out);
        if !is_short || (minutes % 60 != 0 && self.dialect == Dialect::Modern) {
            out.extend(colon.then_some(b':'));
            write_padded(minutes % 60, 2, out);
        }
    }
}
