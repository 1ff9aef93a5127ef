//! JSON text, read in place: a document is checked once, and then a value is the slice of text that holds it.

mod encode;
mod path;

use std::borrow::Cow;

use serde_json::value::RawValue;
use weir_types::text::{write_decimal, write_integer};

pub(crate) use self::encode::Encoder;
pub(crate) use self::path::{Path, Selected};
use crate::decimal::Digits;
use crate::kernel::{Run, failure};

const DEEPEST: usize = 500;

/// A valid JSON value, without white space around it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Json<'a>(pub &'a str);

pub(crate) fn write_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a string can be written to memory");
}

/// Appends the parts between `brackets`, with commas between them.
pub(crate) fn write_each<T>(
    brackets: [u8; 2],
    parts: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>) -> Run<()>,
) -> Run<()> {
    out.push(brackets[0]);
    for (index, part) in parts.into_iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        write(part, out)?;
    }
    out.push(brackets[1]);
    Ok(())
}

/// An object as Flink writes it: with its keys sorted, and the last of equal keys.
pub(crate) fn write_object<K: AsRef<str>, V>(
    members: impl IntoIterator<Item = (K, V)>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(V, &mut Vec<u8>) -> Run<()>,
) -> Run<()> {
    write_each(*b"{}", sorted_members(members), out, |(key, value), out| {
        write_string(key.as_ref(), out);
        out.push(b':');
        write(value, out)
    })
}

pub(crate) fn sorted_members<K: AsRef<str>, V>(members: impl IntoIterator<Item = (K, V)>) -> Vec<(K, V)> {
    let mut members: Vec<_> = members.into_iter().collect();
    members.reverse();
    members.sort_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
    members.dedup_by(|a, b| a.0.as_ref() == b.0.as_ref());
    members
}

/// As Java's `BigDecimal.toString`.
fn write_number(text: &str, out: &mut Vec<u8>) {
    let Some(digits) = Digits::parse(text) else { return out.extend_from_slice(text.as_bytes()) };
    let exponent = digits.count() - 1 - digits.scale;
    if digits.scale >= 0 && exponent >= -6 {
        return write_decimal(digits.unscaled, digits.scale as u8, out);
    }
    write_decimal(digits.unscaled, digits.count() as u8 - 1, out);
    out.extend_from_slice(if exponent < 0 { b"E" } else { b"E+" });
    write_integer(exponent, out);
}

fn check_depth(depth: usize) -> Run<usize> {
    if depth > DEEPEST {
        return Err(failure(format!("a JSON document is nested more than {DEEPEST} deep, which is the limit")));
    }
    Ok(depth + 1)
}

/// The length of the valid value or key that `text` starts with.
fn value_length(text: &[u8]) -> usize {
    let (mut at, mut depth) = (0, 0);
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' => {
                at += 1;
                while let Some(next) = memchr::memchr2(b'"', b'\\', &text[at..]) {
                    at += next;
                    if text[at] == b'"' {
                        break;
                    }
                    at += 2;
                }
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' | b',' | ..=b' ' if depth == 0 => break,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
        if depth == 0 && matches!(byte, b'"' | b'}' | b']') {
            break;
        }
    }
    at
}

impl<'a> Json<'a> {
    /// As in Flink, whatever follows the first value is ignored.
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::Deserializer::from_str(text).into_iter::<&RawValue>().next()?.ok().map(|raw| Self(raw.get()))
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_scalar(self) -> bool {
        !self.is_object() && !self.is_array()
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    /// The elements of an array, or the keys and values of an object in turn.
    fn parts(self) -> impl Iterator<Item = Self> {
        let mut rest = if self.is_scalar() { "" } else { &self.0[1..self.0.len() - 1] };
        std::iter::from_fn(move || {
            let start = rest.bytes().position(|byte| !matches!(byte, b',' | b':' | ..=b' '))?;
            let value;
            (value, rest) = rest[start..].split_at(value_length(&rest.as_bytes()[start..]));
            Some(Self(value))
        })
    }

    pub fn elements(self) -> impl Iterator<Item = Self> {
        if self.is_array() { self } else { Self("null") }.parts()
    }

    fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        let mut parts = if self.is_object() { self } else { Self("null") }.parts();
        std::iter::from_fn(move || Some((parts.next()?.text()?, parts.next()?)))
    }

    /// The text of a string.
    pub fn text(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        // Only half of a surrogate pair fails to read, and is then left as it was written.
        Some(if inner.contains('\\') {
            serde_json::from_str::<String>(self.0).map_or(inner.into(), Cow::Owned)
        } else {
            inner.into()
        })
    }

    /// A string without its quotes, and any other value as JSON.
    pub fn write_unquoted(self, out: &mut Vec<u8>) -> Run<()> {
        match self.text() {
            Some(text) => out.extend_from_slice(text.as_bytes()),
            None => self.write(out)?,
        }
        Ok(())
    }

    /// Without white space, and with sorted keys.
    pub fn write(self, out: &mut Vec<u8>) -> Run<()> {
        self.write_at(0, out)
    }

    fn write_at(self, depth: usize, out: &mut Vec<u8>) -> Run<()> {
        let depth = check_depth(depth)?;
        match self.0.as_bytes()[0] {
            b'{' => return write_object(self.members(), out, |value, out| value.write_at(depth, out)),
            b'[' => return write_each(*b"[]", self.elements(), out, |value, out| value.write_at(depth, out)),
            b'"' => write_string(&self.text().unwrap_or_default(), out),
            _ => write_number(self.0, out),
        }
        Ok(())
    }
}
