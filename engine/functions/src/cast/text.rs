//! Casts to and from strings and bytes.

use datafusion_common::DataFusionError;
use weir_core::time::TimeZone;
use weir_types::TypeKind::{self, *};
use weir_types::text::{Formatter, parse_decimal, parse_double, parse_float};

use super::{Cast, arrow_cast, length_of};
use crate::coercion::Kind;
use crate::error::quoted;
use crate::families::string::byte_offset;
use crate::kernel::{Batch, Run, check_size, failure};
use crate::time::{lenient, truncate_time};
use crate::{Result, Typed};

pub(super) fn cannot_cast(text: &str, to: &TypeKind) -> DataFusionError {
    failure(format!("cannot cast {} to {to}; use TRY_CAST to get NULL for such values", quoted(text)))
}

impl Cast<'_> {
    pub(super) fn string(self, value: Typed) -> Result<Typed> {
        let (from, to) = (value.kind().clone(), self.to.clone());
        if to.is_binary() && from.is_text() {
            return self.of(arrow_cast(value, &TypeKind::BYTES));
        } else if to.is_binary() && !from.is_binary() {
            return Err(self.impossible(&from));
        } else if to.is_text() && !from.is_text() {
            return self.of(self.print(value)?);
        }
        let (length, padded) = length_of(&to);
        if !padded && length_of(&from).0 <= length {
            return Ok(value.relabeled(to));
        }
        let (length, is_text) = (length as usize, to.is_text());
        self.call(value).returns(to, move |batch| {
            check_size(if padded { length } else { 0 })?;
            let (bytes, texts) = (batch.binaries(0), is_text.then(|| batch.texts(0)));
            batch.bytes(|row, out| {
                let kept = texts.map(|texts| &texts.at(row)[..byte_offset(texts.at(row), length)]);
                let bytes = kept.map_or(&bytes(row)[..bytes(row).len().min(length)], str::as_bytes);
                out.extend_from_slice(bytes);
                if padded {
                    let missing = length - kept.map_or(bytes.len(), |kept| kept.chars().count());
                    out.resize(out.len() + missing, if is_text { b' ' } else { 0 });
                }
                Ok(true)
            })
        })
    }

    fn print(self, value: Typed) -> Result<Typed> {
        let (from, zone) = (value.sql_type.clone(), self.context.zone);
        let mut call = Cast { to: &TypeKind::STRING, null_on_failure: false, ..self }.call(value);
        if super::nested::holds(&from.kind, |kind| matches!(kind, TimestampLtz(_))) {
            call = call.detail(zone);
        }
        call.returns(TypeKind::STRING, move |batch| {
            let formatter = Formatter::new(&batch.column(0)?, &from, zone);
            batch.bytes(|row, out| {
                formatter.write(row, out);
                Ok(true)
            })
        })
    }

    pub(super) fn parse(self, value: Typed) -> Result<Typed> {
        let (to, null_on_failure) = (self.to.clone(), self.null_on_failure);
        if !(to.is_number() || to.is_temporal() || to == Boolean) {
            return Err(self.impossible(value.kind()));
        }
        let (call, zone) = match to {
            TimestampLtz(_) => (self.call(value).detail(self.context.zone), self.context.zone),
            _ => (self.call(value), TimeZone::UTC),
        };
        call.returns(to.clone(), move |batch| {
            let parsed = parse_column(batch, &to, zone)?;
            let texts = batch.texts(0);
            let is_complete = parsed.null_count() == batch.nulls.as_ref().map_or(0, |nulls| nulls.null_count());
            if !null_on_failure && !is_complete {
                let bad = (0..batch.rows).find_map(|row| texts.get(row).filter(|_| parsed.is_null(row)));
                return Err(cannot_cast(bad.unwrap_or_default(), &to));
            }
            Ok(parsed)
        })
    }
}

/// NULL for what does not parse.
fn parse_column(batch: &Batch, to: &TypeKind, zone: TimeZone) -> Run {
    let texts = batch.texts(0);
    macro_rules! each {
        ($text:ident => $parsed:expr) => {
            batch.numbers(|row| {
                let $text = texts.at(row);
                Ok($parsed)
            })
        };
    }
    match *to {
        TinyInt => each!(text => parse_integer(text).and_then(|value| i8::try_from(value).ok())),
        SmallInt => each!(text => parse_integer(text).and_then(|value| i16::try_from(value).ok())),
        Int => each!(text => parse_integer(text).and_then(|value| i32::try_from(value).ok())),
        BigInt => each!(text => parse_integer(text)),
        Float => each!(text => parse_float(text.as_bytes())),
        Double => each!(text => parse_double(text.as_bytes())),
        Decimal { precision, scale } => {
            each!(text => parse_decimal(text.trim_ascii().as_bytes(), precision, scale).ok())
        }
        Date => each!(text => lenient::date(text)),
        Time(precision) => each!(text => lenient::time(text).map(|millis| truncate_time(millis, precision))),
        Timestamp(precision) | TimestampLtz(precision) => {
            each!(text => lenient::timestamp(text).and_then(|local| local.truncated(precision).to_instant(zone).ticks(precision)))
        }
        _ => batch.booleans(|row| Ok(parse_boolean(texts.at(row)))),
    }
}

/// Allows spaces around it, and drops a fraction.
#[inline]
fn parse_integer(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| {
        let text = text.trim_matches(' ');
        match text.split_once('.') {
            Some((_, fraction)) if !fraction.bytes().all(|digit| digit.is_ascii_digit()) => None,
            Some(("" | "-" | "+", _)) => Some(0),
            Some((whole, _)) => whole.parse().ok(),
            None => text.parse().ok(),
        }
    })
}

fn parse_boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let is_true = is_among(["true", "t", "yes", "y", "1"]);
    (is_true || is_among(["false", "f", "no", "n", "0"])).then_some(is_true)
}
