//! Encodings and hashes.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use sha2::Digest;
use weir_types::TypeKind::{self, *};

use super::search::measure;
use super::string::push_char;
use crate::coercion::Kind;
use crate::error::quoted;
use crate::kernel::{Call, Prepared, Run, failure};
use crate::registry::{Function, function};
use crate::{Context, Error, Result, Typed, cast, literal};

const STRING: TypeKind = TypeKind::STRING;

pub(super) const FUNCTIONS: &[Function] = &[
    function("TO_BASE64", "string | bytes", "In Base64.", |call, _| {
        recode(call, STRING, |bytes, out| {
            write_base64(bytes, out);
            Ok(true)
        })
    }),
    function(
        "FROM_BASE64",
        "string | bytes",
        "The string that the Base64 text stands for. Fails on other text.",
        |call, context| {
            let bytes = recode(call, TypeKind::BYTES, |text, out| match BASE64.decode_vec(text, out) {
                Ok(()) => Ok(true),
                Err(error) => {
                    Err(failure(format!("{} is not Base64: {error}", quoted(&String::from_utf8_lossy(text)))))
                }
            });
            cast(bytes?, &STRING, context)
        },
    ),
    function(
        "HEX",
        "integer | string",
        "The 64 bits of the integer, or the bytes of the string, in hexadecimal.",
        |call, _| match call.kind(0) {
            BigInt => digits(call, 4),
            _ => recode(call, STRING, |bytes, out| {
                let start = out.len();
                write_hex(bytes, out);
                out[start..].make_ascii_uppercase();
                Ok(true)
            }),
        },
    ),
    function("UNHEX", "string", "The bytes that the hexadecimal digits stand for, or NULL.", |call, _| {
        recode(call.nullable(), TypeKind::BYTES, |digits, out| {
            // As in Flink, an odd first digit is a zero byte.
            let (odd, pairs) = digits.split_at(digits.len() % 2);
            let start = out.len() + odd.len();
            out.resize(start + pairs.len() / 2, 0);
            Ok(odd.iter().all(u8::is_ascii_hexdigit) && hex::decode_to_slice(pairs, &mut out[start..]).is_ok())
        })
    }),
    function("BIN", "integer", "The 64 bits of the integer, in binary.", |call, _| digits(call, 1)),
    function(
        "ENCODE",
        "string, string",
        "The bytes of the string in `UTF-8`, `UTF-16`, `UTF-16BE`, `UTF-16LE`, `ISO-8859-1` or `US-ASCII`.",
        |call, _| {
            in_charset(call, TypeKind::BYTES, |charset, bytes, out| {
                charset.encode(&String::from_utf8_lossy(bytes), out)
            })
        },
    ),
    function("DECODE", "bytes, string", "The string that the bytes stand for in such a character set.", |call, _| {
        in_charset(call, STRING, Charset::decode)
    }),
    function("MD5", "string | bytes", "The MD5 hash, in hexadecimal.", |call, _| hash(call, 128)),
    function("SHA1", "string | bytes", "The SHA-1 hash, in hexadecimal.", |call, _| hash(call, 160)),
    function("SHA224", "string | bytes", "The SHA-224 hash, in hexadecimal.", |call, _| hash(call, 224)),
    function("SHA256", "string | bytes", "The SHA-256 hash, in hexadecimal.", |call, _| hash(call, 256)),
    function("SHA384", "string | bytes", "The SHA-384 hash, in hexadecimal.", |call, _| hash(call, 384)),
    function("SHA512", "string | bytes", "The SHA-512 hash, in hexadecimal.", |call, _| hash(call, 512)),
    function(
        "SHA2",
        "string, integer | bytes, integer",
        "The SHA-2 hash of 224, 256, 384 or 512 bits, in hexadecimal.",
        sha2_of_length,
    ),
    function(
        "HASH_CODE",
        "any",
        "Java's hash code of a boolean, a number, a date or a time, and its absolute value for a string.",
        hash_code,
    ),
];

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub(crate) fn write_base64(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    BASE64.encode_slice(bytes, &mut out[start..]).expect("there is room");
}

fn write_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + bytes.len() * 2, 0);
    hex::encode_to_slice(bytes, &mut out[start..]).expect("there is room");
}

/// From the bytes of the first argument to other bytes, or with false to NULL.
pub(super) fn recode(
    call: Call,
    kind: TypeKind,
    write: impl Fn(&[u8], &mut Vec<u8>) -> Run<bool> + Send + Sync + 'static,
) -> Result<Typed> {
    call.returns(kind, move |batch| {
        let bytes = batch.binaries(0);
        batch.bytes(|row, out| write(bytes(row), out))
    })
}

fn digits(call: Call, bits_per_digit: u32) -> Result<Typed> {
    call.returns(STRING, move |batch| {
        let values = batch.integers(0);
        batch.bytes(|row, out| {
            let value = values.at(row) as u64;
            let digit =
                |place: u32| b"0123456789ABCDEF"[(value >> (place * bits_per_digit)) as usize % (1 << bits_per_digit)];
            out.extend((0..=value.max(1).ilog2() / bits_per_digit).rev().map(digit));
            Ok(true)
        })
    })
}

fn write_hash(bits: i64, bytes: &[u8], out: &mut Vec<u8>) {
    match bits {
        128 => write_hex(&md5::Md5::digest(bytes), out),
        160 => write_hex(ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, bytes).as_ref(), out),
        224 => write_hex(&sha2::Sha224::digest(bytes), out),
        256 => write_hex(&sha2::Sha256::digest(bytes), out),
        384 => write_hex(&sha2::Sha384::digest(bytes), out),
        _ => write_hex(&sha2::Sha512::digest(bytes), out),
    }
}

fn hash(call: Call, bits: i64) -> Result<Typed> {
    recode(call, Char(bits as u32 / 4), move |bytes, out| {
        write_hash(bits, bytes, out);
        Ok(true)
    })
}

fn sha2_of_length(call: Call, _: &Context) -> Result<Typed> {
    call.returns(VarChar(128), |batch| {
        let (bytes, lengths) = (batch.binaries(0), batch.integers(1));
        batch.bytes(|row, out| match lengths.at(row) {
            bits @ (224 | 256 | 384 | 512) => {
                write_hash(bits, bytes(row), out);
                Ok(true)
            }
            bits => Err(failure(format!("SHA2 has no hash of {bits} bits; ask for 224, 256, 384 or 512"))),
        })
    })
}

fn hash_code(call: Call, context: &Context) -> Result<Typed> {
    let halves = |bits: u64| (bits ^ (bits >> 32)) as i32;
    match call.kind(0) {
        kind if kind.is_text() => measure(call, |text| {
            text.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into())).wrapping_abs()
        }),
        TinyInt | SmallInt => cast(call.operands::<1>()[0].clone(), &Int, context),
        Int | Float | Date | Time(_) => call.returns(Int, |batch| batch.map(|bits: i32| bits)),
        BigInt | Double => call.returns(Int, move |batch| batch.map(halves)),
        Boolean => {
            let [value] = call.operands();
            let branches = vec![
                (value.repeated()?, literal::number("1231")?),
                (crate::registry::apply("NOT", [value], context)?, literal::number("1237")?),
            ];
            crate::case(branches, None, context)
        }
        kind => Err(Error::hinted(format!("HASH_CODE of {kind} is not supported"), "CAST the value to STRING")),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Charset {
    Utf8,
    /// One byte a character, up to this code.
    Single(u8),
    Utf16 {
        is_little: bool,
        has_mark: bool,
    },
}

fn in_charset(call: Call, kind: TypeKind, write: fn(Charset, &[u8], &mut Vec<u8>)) -> Result<Typed> {
    let charsets = Prepared::new(&call.args, 1, Charset::named)?;
    call.returns(kind, move |batch| {
        let (bytes, mut charsets) = (batch.binaries(0), charsets.reader(batch));
        batch.bytes(|row, out| {
            write(*charsets.at(row)?, bytes(row), out);
            Ok(true)
        })
    })
}

impl Charset {
    fn named(name: &str) -> std::result::Result<Self, String> {
        Ok(match name.to_ascii_uppercase().replace(['-', '_'], "").as_str() {
            "UTF8" => Self::Utf8,
            "USASCII" | "ASCII" => Self::Single(127),
            "ISO88591" | "LATIN1" => Self::Single(255),
            "UTF16" => Self::Utf16 { is_little: false, has_mark: true },
            "UTF16BE" => Self::Utf16 { is_little: false, has_mark: false },
            "UTF16LE" => Self::Utf16 { is_little: true, has_mark: false },
            _ => {
                return Err(format!(
                    "unknown character set {}; use UTF-8, UTF-16, UTF-16BE, UTF-16LE, ISO-8859-1 or US-ASCII",
                    quoted(name)
                ));
            }
        })
    }

    fn encode(self, text: &str, out: &mut Vec<u8>) {
        match self {
            Self::Utf8 => out.extend_from_slice(text.as_bytes()),
            Self::Single(last) => out
                .extend(text.chars().map(|next| u8::try_from(next).ok().filter(|byte| *byte <= last).unwrap_or(b'?'))),
            Self::Utf16 { is_little, has_mark } => {
                let units = (has_mark && !text.is_empty()).then_some(0xFEFF).into_iter().chain(text.encode_utf16());
                out.extend(units.flat_map(if is_little { u16::to_le_bytes } else { u16::to_be_bytes }));
            }
        }
    }

    fn decode(self, bytes: &[u8], out: &mut Vec<u8>) {
        const UNKNOWN: char = char::REPLACEMENT_CHARACTER;
        match (self, bytes) {
            (Self::Utf8, _) => out.extend_from_slice(String::from_utf8_lossy(bytes).as_bytes()),
            (Self::Single(last), _) => {
                bytes.iter().for_each(|&byte| push_char(if byte <= last { byte.into() } else { UNKNOWN }, out))
            }
            (Self::Utf16 { has_mark: true, .. }, [0xFF, 0xFE, rest @ ..] | [0xFE, 0xFF, rest @ ..]) => {
                Self::Utf16 { is_little: bytes[0] == 0xFF, has_mark: false }.decode(rest, out);
            }
            (Self::Utf16 { is_little, .. }, _) => {
                let (pairs, odd) = bytes.as_chunks();
                let units = pairs.iter().copied().map(if is_little { u16::from_le_bytes } else { u16::from_be_bytes });
                let chars = char::decode_utf16(units).map(|next| next.unwrap_or(UNKNOWN));
                chars.chain(odd.iter().map(|_| UNKNOWN)).for_each(|next| push_char(next, out));
            }
        }
    }
}
