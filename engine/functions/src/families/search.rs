//! Functions that measure, search, test or split a string.

use arrow::array::{Datum, Scalar};
use weir_types::TypeKind::{self, *};
use weir_types::text::parse_double;

use super::string::{byte_offset, push_char};
use crate::coercion::Kind;
use crate::error::quoted;
use crate::kernel::{Batch, Call, Run, failure};
use crate::registry::{Function, apply, function};
use crate::{Context, Result, Typed, case, literal};

pub(super) const FUNCTIONS: &[Function] = &[
    function("CHAR_LENGTH, CHARACTER_LENGTH", "string", "The number of characters.", |call, _| {
        measure(call, |text| if text.is_ascii() { text.len() } else { text.chars().count() } as i32)
    }),
    function("ASCII", "string", "The first byte, as a signed number, or 0.", |call, _| {
        measure(call, |text| text.bytes().next().map_or(0, |byte| (byte as i8).into()))
    }),
    function(
        "POSITION, LOCATE",
        "string, string, [integer]",
        "`POSITION(part IN s [FROM start])`: where the part first occurs, or 0.",
        locate,
    ),
    function(
        "INSTR",
        "string, string, [integer], [integer]",
        "Where the second string occurs in the first, or 0. Then a start, negative to search backwards, and which occurrence.",
        instr,
    ),
    function("STARTSWITH", "string, string | bytes, bytes", "Whether the first starts with the second.", |call, _| {
        test_bytes(call, <[u8]>::starts_with)
    }),
    function("ENDSWITH", "string, string | bytes, bytes", "Whether the first ends with the second.", |call, _| {
        test_bytes(call, <[u8]>::ends_with)
    }),
    function(
        "LIKE",
        "string, string, [string]",
        "`s LIKE pattern [ESCAPE character]`, in which `%` is any text and `_` any character.",
        like,
    ),
    function("IS_ALPHA", "any", "Whether it is a string of letters alone. Never NULL.", |call, _| {
        classify(call, |_| false, |text| text.chars().all(char::is_alphabetic))
    }),
    function(
        "IS_DIGIT",
        "any",
        "Whether it has an integer type, or is a string of digits alone. Never NULL.",
        |call, _| classify(call, Kind::is_integer, |text| text.chars().all(char::is_numeric)),
    ),
    function(
        "IS_DECIMAL",
        "any",
        "Whether it has a numeric type, or is a string that reads as a number. Never NULL.",
        |call, _| classify(call, Kind::is_number, |text| parse_double(text.as_bytes()).is_some()),
    ),
    function(
        "SPLIT_INDEX",
        "string, string, integer | string, integer, integer",
        "The part at this index, from 0, between separators given as text or as a character code. NULL if there is none.",
        split_index,
    ),
    function(
        "SPLIT",
        "string, string",
        "The parts between the separators, as an array. An empty separator gives the characters.",
        |call, _| {
            call.nullable().returns(Array(Box::new(TypeKind::STRING.into())), |batch| {
                let (texts, separators) = (batch.texts(0), batch.texts(1));
                batch.text_lists(|row, out| {
                    let (text, separator) = (texts.at(row), separators.at(row));
                    let keeps_empty = !text.is_empty() && !separator.is_empty();
                    text.split(separator)
                        .filter(|part| keeps_empty || !part.is_empty())
                        .for_each(|part| out.append_value(part));
                    Ok(true)
                })
            })
        },
    ),
];

pub(super) fn measure(call: Call, measure: impl Fn(&str) -> i32 + Send + Sync + 'static) -> Result<Typed> {
    call.returns(Int, move |batch| {
        let texts = batch.texts(0);
        batch.numbers(|row| Ok(Some(measure(texts.at(row)))))
    })
}

fn test_bytes(call: Call, test: impl Fn(&[u8], &[u8]) -> bool + Send + Sync + 'static) -> Result<Typed> {
    call.returns(Boolean, move |batch| {
        let (left, right) = (batch.binaries(0), batch.binaries(1));
        batch.tests(|row| test(left(row), right(row)))
    })
}

fn classify(call: Call, by_type: fn(&TypeKind) -> bool, test: fn(&str) -> bool) -> Result<Typed> {
    if !call.kind(0).is_text() {
        return Ok(literal::boolean(by_type(&call.kind(0))));
    }
    call.sees_nulls(false).returns(Boolean, move |batch| {
        let texts = batch.texts(0);
        batch.tests(|row| texts.get(row).is_some_and(|text| !text.is_empty() && test(text)))
    })
}

/// The position of the character that starts at the byte `offset`, or 0.
pub(super) fn position(text: &str, offset: Option<usize>) -> i32 {
    offset.map_or(0, |offset| text[..offset].chars().count() as i32 + 1)
}

fn locate(call: Call, _: &Context) -> Result<Typed> {
    call.or(2, literal::bigint(1)).returns(Int, |batch| {
        let (parts, texts, starts) = (batch.texts(0), batch.texts(1), batch.integers(2));
        batch.numbers(|row| {
            let (part, text) = (parts.at(row), texts.at(row));
            let start = if part.is_empty() { 0 } else { byte_offset(text, starts.at(row).max(1) as usize - 1) };
            Ok(Some(position(text, text[start..].find(part).map(|offset| start + offset))))
        })
    })
}

fn instr(call: Call, _: &Context) -> Result<Typed> {
    call.or(2, literal::bigint(1)).or(3, literal::bigint(1)).returns(Int, |batch| {
        let (texts, parts, starts, occurrences) =
            (batch.texts(0), batch.texts(1), batch.integers(2), batch.integers(3));
        batch.numbers(|row| {
            let (text, part, start) = (texts.at(row), parts.at(row), starts.at(row));
            if occurrences.at(row) < 1 {
                return Err(failure(format!(
                    "INSTR was asked for occurrence {}; they count from 1",
                    occurrences.at(row)
                )));
            }
            let (skipped, earlier) =
                ((start.unsigned_abs() as usize).saturating_sub(1), occurrences.at(row) as usize - 1);
            let offsets = || text.char_indices().map(|(offset, _)| offset);
            let found = match start {
                0 => None,
                1 if earlier == 0 => text.find(part),
                1.. => offsets().skip(skipped).filter(|offset| text[*offset..].starts_with(part)).nth(earlier),
                _ => {
                    let text = &text[..offsets().chain([text.len()]).nth_back(skipped).unwrap_or(0)];
                    text.char_indices()
                        .map(|(offset, _)| offset)
                        .rev()
                        .filter(|offset| text[*offset..].starts_with(part))
                        .nth(earlier)
                }
            };
            Ok(Some(position(text, found)))
        })
    })
}

/// The `ESCAPE` character, if there is one.
pub(super) fn escape_character(escape: Option<&str>) -> std::result::Result<Option<char>, String> {
    escape
        .map(|text| text.parse().map_err(|_| format!("ESCAPE needs one character, but was given {}", quoted(text))))
        .transpose()
}

pub(super) fn bad_escape(pattern: &str) -> String {
    format!(
        "in the pattern {}, the escape character must be followed by a special character or by itself",
        quoted(pattern)
    )
}

fn like(mut call: Call, _: &Context) -> Result<Typed> {
    // Arrow's kernel escapes with a backslash, which in SQL is an ordinary character.
    let pattern = Call::new("LIKE_PATTERN", call.args.split_off(1)).returns(TypeKind::STRING, |batch| {
        let (patterns, escapes) = (batch.texts(0), (batch.count() > 1).then(|| batch.texts(1)));
        batch.bytes(|row, out| {
            let escape = escape_character(escapes.map(|escapes| escapes.at(row))).map_err(failure)?;
            let mut chars = patterns.at(row).chars();
            while let Some(mut next) = chars.next() {
                let is_escape = Some(next) == escape;
                if is_escape {
                    let escaped = chars.next().filter(|after| ['%', '_', next].contains(after));
                    next = escaped.ok_or_else(|| failure(bad_escape(patterns.at(row))))?;
                }
                out.extend((next == '\\' || (is_escape && matches!(next, '%' | '_'))).then_some(b'\\'));
                push_char(next, out);
            }
            Ok(true)
        })
    })?;
    call.or(1, pattern).returns(Boolean, |batch| {
        let patterns: Box<dyn Datum> = match batch.raw(1) {
            (constant, 0) => Box::new(Scalar::new(constant.clone())),
            (column, _) => Box::new(column.clone()),
        };
        Ok(std::sync::Arc::new(arrow::compute::like(&batch.column(0)?, patterns.as_ref())?))
    })
}

fn split_index(call: Call, context: &Context) -> Result<Typed> {
    if call.kind(1).is_text() {
        return call.nullable().returns(TypeKind::STRING, part_at);
    }
    let [text, code, index] = call.operands();
    let is_character = apply("BETWEEN", [code.repeated()?, literal::bigint(1), literal::bigint(255)], context)?;
    let separator = case(vec![(is_character, apply("CHR", [code], context)?)], None, context)?;
    split_index(Call::new("SPLIT_INDEX", vec![text, separator, index]), context)
}

fn part_at(batch: &Batch) -> Run {
    let (texts, separators, indices) = (batch.texts(0), batch.texts(1), batch.integers(2));
    batch.slices(|row| {
        let (text, index) =
            (Some(texts.at(row)).filter(|text| !text.is_empty())?, usize::try_from(indices.at(row)).ok()?);
        match *separators.at(row).as_bytes() {
            [] => text.split(char::is_whitespace).nth(index),
            [byte] => {
                let mut ends = memchr::memchr_iter(byte, text.as_bytes());
                let start = if index == 0 { 0 } else { ends.nth(index - 1)? + 1 };
                Some(&text[start..ends.next().unwrap_or(text.len())])
            }
            _ => text.split(separators.at(row)).nth(index),
        }
    })
}
