//! `PRINTF`, with the conversions of Java's `String.format` other than those of dates.

use std::io::Write;

use weir_types::TypeKind;
use weir_types::text::write_decimal;

use super::string::{byte_offset, push_char};
use crate::coercion::Kind;
use crate::decimal::Digits;
use crate::kernel::{Call, Prepared, check_size};
use crate::registry::{Function, function};
use crate::time::lenient::leading_number;
use crate::{Context, Result, Typed};

pub(super) const FUNCTIONS: &[Function] = &[function(
    "PRINTF",
    "string, [any...]",
    "The values in a Java format, with `%s`, `%d`, `%f`, `%e`, `%g`, `%x`, `%o`, `%c` and `%b`. NULL if they do not fit it.",
    printf,
)];

enum Piece {
    Text(String),
    Value(Spec),
}

/// `%[index$][flags][width][.precision]conversion`
struct Spec {
    argument: usize,
    flags: String,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

fn printf(mut call: Call, context: &Context) -> Result<Typed> {
    let kinds: Vec<_> = call.args.iter().map(|arg| arg.kind().clone()).collect();
    let formats = Prepared::new(&call.args, 0, |format| match parse(format) {
        Some(pieces)
            if pieces.iter().any(|piece| matches!(piece, Piece::Value(spec) if "tThHaA".contains(spec.conversion))) =>
        {
            Err(format!(
                "the format {} has a %t, %h or %a, which PRINTF lacks; use DATE_FORMAT or HEX with %s",
                crate::error::quoted(format)
            ))
        }
        pieces => Ok(pieces),
    })?;
    call = super::arithmetic::cast_all(call, &TypeKind::STRING, context)?;
    call.sees_nulls(true).returns(TypeKind::STRING, move |batch| {
        let (mut formats, values): (_, Vec<_>) =
            (formats.reader(batch), (0..batch.count()).map(|index| batch.texts(index)).collect());
        let mut body = Vec::new();
        batch.skipping_nulls_of([0]).bytes(|row, out| {
            let (Some(pieces), start) = (formats.at(row)?, out.len()) else { return Ok(false) };
            for piece in pieces {
                match piece {
                    Piece::Text(text) => out.extend_from_slice(text.as_bytes()),
                    Piece::Value(spec) => {
                        check_size(out.len() - start + spec.width + spec.precision.unwrap_or(0))?;
                        let value = values.get(spec.argument).map(|values| (values.get(row), &kinds[spec.argument]));
                        if value.and_then(|(text, kind)| spec.write(text, kind, &mut body, out)).is_none() {
                            return Ok(false);
                        }
                    }
                }
            }
            Ok(true)
        })
    })
}

fn parse(mut format: &str) -> Option<Vec<Piece>> {
    let (mut pieces, mut count) = (Vec::new(), 0);
    let number = |text| leading_number(text, 9).map_or((None, text), |(number, rest)| (Some(number as usize), rest));
    while let Some((text, rest)) = format.split_once('%') {
        pieces.push(Piece::Text(text.into()));
        let (index, rest) = match number(rest) {
            (index @ Some(1..), after) if after.starts_with('$') => (index, &after[1..]),
            _ => (None, rest),
        };
        let (flags, rest) = rest.split_at(rest.find(|next| !"-+ 0,(#".contains(next))?);
        let (width, rest) = number(rest);
        let (precision, rest) = rest.strip_prefix('.').map_or((None, rest), number);
        let conversion = rest.chars().next().filter(|next| "%nsSdfeEgGxXocCbBtThHaA".contains(*next))?;
        format = &rest[1..];
        pieces.push(match conversion {
            '%' => Piece::Text("%".into()),
            'n' => Piece::Text("\n".into()),
            _ if width.is_none() && flags.contains(['-', '0']) => return None,
            _ => {
                count += usize::from(index.is_none());
                Piece::Value(Spec {
                    argument: index.unwrap_or(count),
                    flags: flags.into(),
                    width: width.unwrap_or(0),
                    precision,
                    conversion,
                })
            }
        });
    }
    pieces.push(Piece::Text(format.into()));
    Some(pieces)
}

impl Spec {
    /// `text` is the value, cast to a string. `body` is scratch space.
    fn write(&self, text: Option<&str>, kind: &TypeKind, body: &mut Vec<u8>, out: &mut Vec<u8>) -> Option<()> {
        body.clear();
        let (before, after) = self.convert(text, kind, body)?;
        let length = before.len() + String::from_utf8_lossy(body).chars().count() + after.len();
        let fill =
            |wanted: bool, byte| std::iter::repeat_n(byte, if wanted { self.width.saturating_sub(length) } else { 0 });
        let (left, zeros) = (self.flags.contains('-'), self.flags.contains('0') && text.is_some());
        if self.conversion.is_ascii_uppercase() {
            *body = String::from_utf8_lossy(body).to_uppercase().into_bytes();
        }
        out.extend(fill(!left && !zeros, b' ').chain(before.bytes()).chain(fill(zeros, b'0')));
        out.extend(body.iter().copied().chain(after.bytes()).chain(fill(left, b' ')));
        Some(())
    }

    /// Writes the value without its sign, and returns what stands before and after it.
    fn convert(&self, text: Option<&str>, kind: &TypeKind, body: &mut Vec<u8>) -> Option<(&'static str, &'static str)> {
        let conversion = self.conversion.to_ascii_lowercase();
        let word = match (conversion, text, kind) {
            ('b', None, _) | ('b' | 's', Some("FALSE"), TypeKind::Boolean) => "false",
            ('b', ..) | ('s', Some(_), TypeKind::Boolean) => "true",
            (_, None, _) => "null",
            ('s', Some(text), _) => text,
            ('f' | 'e' | 'g', Some(text @ ("NaN" | "Infinity" | "-Infinity")), _) if kind.is_float() => text,
            (_, Some(text), _) => return self.number(conversion, text, kind, body),
        };
        let precision = self.precision.filter(|_| text.is_none() || !matches!(conversion, 'f' | 'e' | 'g'));
        body.extend_from_slice(&word.as_bytes()[..byte_offset(word, precision.unwrap_or(usize::MAX))]);
        Some(("", ""))
    }

    fn number(
        &self,
        conversion: char,
        text: &str,
        kind: &TypeKind,
        body: &mut Vec<u8>,
    ) -> Option<(&'static str, &'static str)> {
        if !kind.is_number() || kind.is_integer() == matches!(conversion, 'f' | 'e' | 'g') {
            return None;
        }
        let digits = Digits::parse(text.trim_start_matches('-'))?;
        let bits =
            || Some(text.parse::<i64>().ok()? as u64 & (u64::MAX >> (64 - 8 * kind.to_arrow().primitive_width()?)));
        let (places, prefix) =
            (self.precision.unwrap_or(6) as i64, |prefix| (if self.flags.contains('#') { prefix } else { "" }, ""));
        match conversion {
            'x' => return write!(body, "{:x}", bits()?).ok().map(|()| prefix("0x")),
            'o' => return write!(body, "{:o}", bits()?).ok().map(|()| prefix("0")),
            'c' => return char::from_u32(text.parse().ok()?).map(|next| push_char(next, body)).map(|()| ("", "")),
            'd' => self.write_fixed(digits, 0, body),
            'f' => self.write_fixed(digits, places, body),
            _ => {
                let places = if conversion == 'g' { places.max(1) - 1 } else { places };
                let digits = digits.rounded(digits.scale - digits.count() + 1 + places, true);
                let exponent = if digits.unscaled == 0 { 0 } else { digits.count() - 1 - digits.scale };
                if conversion == 'g' && (-4..=places).contains(&exponent) {
                    self.write_fixed(digits, places - exponent, body);
                } else {
                    self.write_fixed(Digits { scale: digits.count() - 1, ..digits }, places, body);
                    write!(body, "e{exponent:+03}").ok()?;
                }
            }
        }
        Some(match text.starts_with('-') {
            true if self.flags.contains('(') => ("(", ")"),
            true => ("-", ""),
            false => (["+", " "].into_iter().find(|sign| self.flags.contains(sign)).unwrap_or(""), ""),
        })
    }

    fn write_fixed(&self, digits: Digits, places: i64, body: &mut Vec<u8>) {
        let digits = digits.rounded(places, true);
        let zeros = |count: i64| std::iter::repeat_n(b'0', count.max(0) as usize);
        body.extend(zeros(digits.scale + 1 - digits.count()));
        write_decimal(digits.unscaled, 0, body);
        body.extend(zeros(places - digits.scale));
        let point = body.len() - places as usize;
        if places > 0 {
            body.insert(point, b'.');
        }
        if self.flags.contains(',') {
            (1..point).rev().skip(2).step_by(3).for_each(|at| body.insert(at, b','));
        }
    }
}
