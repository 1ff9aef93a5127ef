//! Functions that build a string from strings. Lengths and positions count code points.

use weir_types::TypeKind::{self, *};
use weir_types::UNBOUNDED;

use crate::kernel::{Batch, Call, Run, check_size};
use crate::registry::{Function, apply, function};
use crate::{Context, Result, Typed, case, literal};

const STRING: TypeKind = TypeKind::STRING;

pub(super) const FUNCTIONS: &[Function] = &[
    function("||", "string, string | bytes, bytes | array, array", "The two, joined.", |call, context| {
        let kind = match (call.kind(0), call.kind(1)) {
            (Array(_), _) => return apply("ARRAY_CONCAT", call.operands::<2>(), context),
            (Char(a), Char(b)) => Char((a + b).min(UNBOUNDED)),
            (Char(a) | VarChar(a), Char(b) | VarChar(b)) => VarChar((a + b).min(UNBOUNDED)),
            _ => TypeKind::BYTES,
        };
        call.returns(kind, concat)
    }),
    function("CONCAT", "string...", "The strings, joined.", |call, _| call.returns(STRING, concat)),
    function(
        "CONCAT_WS",
        "string, [string...]",
        "The later strings that are not NULL, with the first between them.",
        |call, _| {
            let nullable = call.args[0].sql_type.nullable;
            call.sees_nulls(nullable).returns(STRING, |batch| {
                let texts: Vec<_> = (0..batch.count()).map(|index| batch.texts(index)).collect();
                batch.bytes(|row, out| {
                    Ok(texts[0]
                        .get(row)
                        .map(|separator| join(texts[1..].iter().filter_map(|part| part.get(row)), separator, out))
                        .is_some())
                })
            })
        },
    ),
    function("UPPER", "string", "In upper case.", |call, _| {
        rewrite(call, |text, out| change_case(text, <[u8]>::make_ascii_uppercase, str::to_uppercase, out))
    }),
    function("LOWER", "string", "In lower case.", |call, _| {
        rewrite(call, |text, out| change_case(text, <[u8]>::make_ascii_lowercase, str::to_lowercase, out))
    }),
    function(
        "INITCAP",
        "string",
        "With each run of ASCII letters and digits in lower case after a capital.",
        |call, _| {
            rewrite(call, |text, out| {
                let mut in_word = false;
                for byte in text.bytes() {
                    out.push(if in_word { byte.to_ascii_lowercase() } else { byte.to_ascii_uppercase() });
                    in_word = byte.is_ascii_alphanumeric();
                }
            })
        },
    ),
    function("REVERSE", "string", "Backwards.", |call, _| {
        rewrite(call, |text, out| text.chars().rev().for_each(|next| push_char(next, out)))
    }),
    function(
        "SUBSTRING, SUBSTR",
        "string, integer, [integer]",
        "`SUBSTRING(s FROM start [FOR length])`. A negative start counts from the end.",
        substring,
    ),
    function("LEFT", "string, integer", "The first characters.", |call, _| {
        cut(call, |text, count| &text[..byte_offset(text, count)])
    }),
    function("RIGHT", "string, integer", "The last characters.", |call, _| {
        cut(call, |text, count| &text[byte_offset(text, text.chars().count().saturating_sub(count))..])
    }),
    function(
        "TRIM",
        "[SIDE], string, [string]",
        "`TRIM([BOTH | LEADING | TRAILING] [characters] FROM s)`, by default of spaces.",
        |call, _| {
            let side = |other: &str| call.symbols.first().is_none_or(|side| side != other);
            let (start, end) = (side("TRAILING"), side("LEADING"));
            trim(call, start, end)
        },
    ),
    function("LTRIM", "string, [string]", "Without these characters, or spaces, at the start.", |call, _| {
        trim(call, true, false)
    }),
    function("RTRIM", "string, [string]", "Without these characters, or spaces, at the end.", |call, _| {
        trim(call, false, true)
    }),
    function("BTRIM", "string, [string]", "Without these characters, or spaces, at both ends.", |call, _| {
        trim(call, true, true)
    }),
    function("LPAD", "string, integer, string", "Cut to the length, or filled up to it at the start.", |call, _| {
        pad(call, true)
    }),
    function("RPAD", "string, integer, string", "Cut to the length, or filled up to it at the end.", |call, _| {
        pad(call, false)
    }),
    function("REPEAT", "string, integer", "The string so many times, up to 64 MiB.", |call, _| {
        call.returns(STRING, |batch| {
            let (texts, counts) = (batch.texts(0), batch.integers(1));
            batch.bytes(|row, out| {
                let length = texts.at(row).len().saturating_mul(counts.at(row).max(0) as usize);
                check_size(length)?;
                out.extend(texts.at(row).bytes().cycle().take(length));
                Ok(true)
            })
        })
    }),
    function(
        "REPLACE",
        "string, string, string",
        "With each occurrence of the second string replaced by the third.",
        |call, _| call.returns(STRING, replace),
    ),
    function(
        "OVERLAY",
        "string, string, integer, [integer]",
        "`OVERLAY(s PLACING t FROM start [FOR length])`: with `t` in place of that part.",
        overlay,
    ),
    function(
        "TRANSLATE",
        "string, string, string",
        "With each character of the second string replaced by that of the third, or dropped if it has none.",
        translate,
    ),
    function(
        "ELT",
        "integer, string... | integer, bytes...",
        "The later argument at this position, or NULL.",
        |mut call, context| {
            let choices = call.args.split_off(1).into_iter().zip(1..);
            let branches = choices.map(|(choice, position)| {
                Ok((apply("=", [call.args[0].repeated()?, literal::bigint(position)], context)?, choice))
            });
            case(branches.collect::<Result<_>>()?, None, context)
        },
    ),
    function("CHR", "integer", "The character with this code, modulo 256. Empty if it is negative.", |call, _| {
        call.returns(STRING, |batch| {
            let codes = batch.integers(0);
            batch.bytes(|row, out| {
                if codes.at(row) >= 0 {
                    push_char((codes.at(row) as u8).into(), out);
                }
                Ok(true)
            })
        })
    }),
];

/// Where the first `chars` characters end.
#[inline]
pub(crate) fn byte_offset(text: &str, chars: usize) -> usize {
    match text.as_bytes().get(..chars) {
        None => text.len(),
        Some(start) if start.is_ascii() => chars,
        Some(_) => text.char_indices().nth(chars).map_or(text.len(), |(offset, _)| offset),
    }
}

pub(super) fn push_char(next: char, out: &mut Vec<u8>) {
    out.extend_from_slice(next.encode_utf8(&mut [0; 4]).as_bytes());
}

pub(super) fn join<'a>(parts: impl Iterator<Item = &'a str>, separator: &str, out: &mut Vec<u8>) {
    for (index, part) in parts.enumerate() {
        out.extend_from_slice(if index > 0 { separator.as_bytes() } else { &[] });
        out.extend_from_slice(part.as_bytes());
    }
}

/// The type of a part of the first argument.
fn part_kind(call: &Call) -> TypeKind {
    if let Char(length) = call.kind(0) { VarChar(length) } else { call.kind(0) }
}

fn concat(batch: &Batch) -> Run {
    let parts: Vec<_> = (0..batch.count()).map(|index| batch.binaries(index)).collect();
    batch.bytes(|row, out| {
        parts.iter().for_each(|part| out.extend_from_slice(part(row)));
        Ok(true)
    })
}

fn rewrite(call: Call, write: impl Fn(&str, &mut Vec<u8>) + Send + Sync + 'static) -> Result<Typed> {
    let kind = call.kind(0);
    call.returns(kind, move |batch| {
        let texts = batch.texts(0);
        batch.bytes(|row, out| {
            write(texts.at(row), out);
            Ok(true)
        })
    })
}

#[inline]
fn change_case(text: &str, ascii: impl Fn(&mut [u8]), unicode: fn(&str) -> String, out: &mut Vec<u8>) {
    if text.is_ascii() {
        let start = out.len();
        out.extend_from_slice(text.as_bytes());
        ascii(&mut out[start..]);
    } else {
        out.extend_from_slice(unicode(text).as_bytes());
    }
}

fn cut(call: Call, part: impl Fn(&str, usize) -> &str + Send + Sync + 'static) -> Result<Typed> {
    let kind = part_kind(&call);
    call.nullable().returns(kind, move |batch| {
        let (texts, counts) = (batch.texts(0), batch.integers(1));
        batch.slices(|row| Some(part(texts.at(row), counts.at(row).max(0) as usize)))
    })
}

fn substring(call: Call, _: &Context) -> Result<Typed> {
    let kind = part_kind(&call);
    call.or(2, literal::bigint(UNBOUNDED.into())).nullable().returns(kind, |batch| {
        let (texts, starts, lengths) = (batch.texts(0), batch.integers(1), batch.integers(2));
        batch.slices(|row| {
            let (text, length) = (texts.at(row), usize::try_from(lengths.at(row)).ok()?);
            let skipped = match starts.at(row) {
                start @ 0.. => (start as usize).saturating_sub(1),
                start => text.chars().count().checked_sub(start.unsigned_abs() as usize).unwrap_or(usize::MAX),
            };
            let rest = &text[byte_offset(text, skipped)..];
            Some(&rest[..byte_offset(rest, length)])
        })
    })
}

fn trim(call: Call, start: bool, end: bool) -> Result<Typed> {
    let kind = part_kind(&call);
    call.or(1, literal::string(" ")).returns(kind, move |batch| {
        let (texts, unwanted) = (batch.texts(0), batch.texts(1));
        batch.slices(|row| {
            let is_unwanted = |next| unwanted.at(row).chars().any(|unwanted| unwanted == next);
            let text = if start { texts.at(row).trim_start_matches(is_unwanted) } else { texts.at(row) };
            Some(if end { text.trim_end_matches(is_unwanted) } else { text })
        })
    })
}

fn pad(call: Call, at_start: bool) -> Result<Typed> {
    call.nullable().returns(STRING, move |batch| {
        let (texts, lengths, fillers) = (batch.texts(0), batch.integers(1), batch.texts(2));
        batch.bytes(|row, out| {
            let (Ok(length), false) = (usize::try_from(lengths.at(row)), fillers.at(row).is_empty()) else {
                return Ok(false);
            };
            check_size(length)?;
            let kept = &texts.at(row)[..byte_offset(texts.at(row), length)];
            let (before, after) = if at_start { ("", kept) } else { (kept, "") };
            out.extend_from_slice(before.as_bytes());
            fillers.at(row).chars().cycle().take(length - kept.chars().count()).for_each(|next| push_char(next, out));
            out.extend_from_slice(after.as_bytes());
            Ok(true)
        })
    })
}

fn replace(batch: &Batch) -> Run {
    let (texts, olds, news) = (batch.texts(0), batch.texts(1), batch.texts(2));
    batch.bytes(|row, out| {
        let (text, old, new) = (texts.at(row), olds.at(row), news.at(row));
        // Counting is needed only where the worst case is too large.
        check_size(text.len() * new.len()).or_else(|_| check_size(text.matches(old).count() * new.len()))?;
        match old.as_bytes() {
            &[byte] => join(text.split(char::from(byte)), new, out),
            _ => join(text.split(old), new, out),
        }
        Ok(true)
    })
}

fn overlay(call: Call, context: &Context) -> Result<Typed> {
    let length = apply("CHAR_LENGTH", [call.args[1].repeated()?], context)?;
    call.or(3, crate::cast(length, &BigInt, context)?).returns(STRING, |batch| {
        let (texts, inserts, starts, lengths) = (batch.texts(0), batch.texts(1), batch.integers(2), batch.integers(3));
        batch.bytes(|row, out| {
            let (text, start, length) = (texts.at(row), starts.at(row), lengths.at(row));
            let parts = match text.split_at(byte_offset(text, start.max(1) as usize - 1)) {
                (_, after) if start < 1 || after.is_empty() => [text, "", ""],
                // As in Flink, a length that is not positive drops the rest.
                (before, _) if length < 1 => [before, inserts.at(row), ""],
                (before, after) => [before, inserts.at(row), &after[byte_offset(after, length as usize)..]],
            };
            join(parts.into_iter(), "", out);
            Ok(true)
        })
    })
}

fn translate(call: Call, _: &Context) -> Result<Typed> {
    let nullable = call.args[0].sql_type.nullable;
    call.sees_nulls(nullable).returns(STRING, |batch| {
        let (texts, olds, news) = (batch.texts(0), batch.texts(1), batch.texts(2));
        let (mut replacements, mut made_for) = (hashbrown::HashMap::new(), ("", ""));
        batch.skipping_nulls_of([0]).bytes(|row, out| {
            let (old, new) = (olds.get(row).unwrap_or_default(), news.get(row).unwrap_or_default());
            if made_for != (old, new) {
                made_for = (old, new);
                replacements.clear();
                for (old, new) in old.chars().zip(new.chars().map(Some).chain(std::iter::repeat(None))) {
                    replacements.entry(old).or_insert(new);
                }
            }
            let translated =
                texts.at(row).chars().filter_map(|next| replacements.get(&next).copied().unwrap_or(Some(next)));
            translated.for_each(|next| push_char(next, out));
            Ok(true)
        })
    })
}
