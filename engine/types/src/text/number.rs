//! Numbers as Java prints and reads them.

use std::num::NonZeroI32;

use lexical_core::WriteFloatOptions;
use lexical_core::format::STANDARD;

/// Plain from 0.001 up to 10 million, and otherwise as in `1.0E7`.
const JAVA: WriteFloatOptions = WriteFloatOptions::builder()
    .exponent(b'E')
    .positive_exponent_break(NonZeroI32::new(6))
    .negative_exponent_break(NonZeroI32::new(-3))
    .inf_string(Some(b"Infinity"))
    .build_strict();

/// As `Double.toString`.
pub fn write_double(value: f64, out: &mut Vec<u8>) {
    if write_large(value, f64::MANTISSA_DIGITS, out) {
        return;
    }
    let mut buffer = [0; lexical_core::BUFFER_SIZE];
    out.extend_from_slice(lexical_core::write_with_options::<_, STANDARD>(value, &mut buffer, &JAVA));
}

/// As `Float.toString`.
pub fn write_float(value: f32, out: &mut Vec<u8>) {
    if write_large(value.into(), f32::MANTISSA_DIGITS, out) {
        return;
    }
    let mut buffer = [0; lexical_core::BUFFER_SIZE];
    out.extend_from_slice(lexical_core::write_with_options::<_, STANDARD>(value, &mut buffer, &JAVA));
}

/// Java 17 prints the shortest digits that read back, except of an integer that is too large for the mantissa and
/// fits a `long`: of that it drops only as many digits as the missing bits make. Returns whether `value` is one.
fn write_large(value: f64, mantissa_bits: u32, out: &mut Vec<u8>) -> bool {
    if !((1_u64 << mantissa_bits) as f64..(1_u64 << 63) as f64).contains(&value.abs()) {
        return false;
    }
    let whole = value.abs() as u64;
    let unit = 10_u64.pow((1_u64 << whole.ilog2().saturating_sub(mantissa_bits + 1)).ilog10());
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format((whole + unit / 2) / unit * unit);
    let fraction = digits[1..].trim_end_matches('0');
    for part in
        [if value < 0.0 { "-" } else { "" }, &digits[..1], ".", if fraction.is_empty() { "0" } else { fraction }, "E"]
    {
        out.extend_from_slice(part.as_bytes());
    }
    write_integer(digits.len() as i64 - 1, out);
    true
}

#[inline]
pub fn write_integer(value: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// With leading zeros up to `width` digits.
#[inline]
pub fn write_padded(value: u64, width: usize, out: &mut Vec<u8>) {
    let pair = |value: u64| [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8];
    match (width, value) {
        (2, ..100) => out.extend_from_slice(&pair(value)),
        (4, ..10_000) => out.extend_from_slice([pair(value / 100), pair(value % 100)].as_flattened()),
        _ => {
            let mut buffer = itoa::Buffer::new();
            let digits = buffer.format(value).as_bytes();
            out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
            out.extend_from_slice(digits);
        }
    }
}

/// With exactly `scale` digits after the point, and no exponent.
pub fn write_decimal(unscaled: i128, scale: u8, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(unscaled.unsigned_abs()) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(unscaled.unsigned_abs()),
    };
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale.into()));
    if unscaled < 0 {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + usize::from(scale) - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// As `Double.parseDouble`, which allows spaces around the number, a suffix `d` or `f`, `NaN` and `Infinity`.
#[inline]
pub fn parse_double(text: &[u8]) -> Option<f64> {
    lexical_core::parse(java_float(text)?).ok()
}

/// As `Float.parseFloat`.
#[inline]
pub fn parse_float(text: &[u8]) -> Option<f32> {
    lexical_core::parse(java_float(text)?).ok()
}

#[inline]
fn java_float(text: &[u8]) -> Option<&[u8]> {
    let text = text.trim_ascii();
    match text {
        [.., b'0'..=b'9' | b'.'] => Some(text),
        [.., b'0'..=b'9' | b'.', b'd' | b'D' | b'f' | b'F'] => Some(&text[..text.len() - 1]),
        _ => matches!(split_sign(text).1, b"NaN" | b"Infinity").then_some(text),
    }
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalError {
    Malformed,
    /// A number with too many digits before the point, which Flink reads as NULL.
    Overflow,
}

/// The unscaled value of `text` as a `DECIMAL(precision, scale)`, rounded half up. It may have an exponent.
pub fn parse_decimal(text: &[u8], precision: u8, scale: u8) -> Result<i128, DecimalError> {
    let (negative, text) = split_sign(text);
    let (mantissa, exponent) = match text.iter().position(|byte| byte | 0x20 == b'e') {
        Some(at) => (&text[..at], lexical_core::parse::<i32>(&text[at + 1..]).map_err(|_| DecimalError::Malformed)?),
        None => (text, 0),
    };
    let (whole, fraction) = match mantissa.iter().position(|byte| *byte == b'.') {
        Some(at) => (&mantissa[..at], &mantissa[at + 1..]),
        None => (mantissa, &[][..]),
    };
    let digits = whole.iter().chain(fraction);
    if whole.len() + fraction.len() == 0 || !digits.clone().all(u8::is_ascii_digit) {
        return Err(DecimalError::Malformed);
    }
    let limit = 10_u128.pow(precision.into());
    let mut wanted = whole.len() as i64 + i64::from(exponent) + i64::from(scale);
    let mut unscaled = 0_u128;
    for digit in digits.map(|digit| u128::from(digit - b'0')) {
        if wanted <= 0 {
            unscaled += u128::from(wanted == 0 && digit >= 5);
            break;
        }
        unscaled = unscaled.saturating_mul(10).saturating_add(digit).min(limit);
        wanted -= 1;
    }
    unscaled = unscaled.saturating_mul(10_u128.pow(wanted.clamp(0, 38) as u32));
    if unscaled >= limit {
        return Err(DecimalError::Overflow);
    }
    Ok(if negative { -(unscaled as i128) } else { unscaled as i128 })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        write(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn doubles_print_and_read_as_in_java() {
        for text in
            ["0.0", "-0.0", "100.0", "0.001", "9.9E-4", "9999999.0", "1.0E7", "1.23456789E7", "NaN", "-Infinity"]
        {
            assert_eq!(written(|out| write_double(parse_double(text.as_bytes()).unwrap(), out)), text);
        }
        assert_eq!(written(|out| write_float(16_777_216.0, out)), "1.6777216E7");
        assert_eq!(written(|out| write_float(-9e9, out)), "-8.9999995E9");
        assert_eq!(
            (parse_double(b" +1.5d "), parse_double(b".5"), parse_double(b"5.")),
            (Some(1.5), Some(0.5), Some(5.0))
        );
        for text in ["", ".", "inf", "nan", "1,5", "1e", "d"] {
            assert_eq!(parse_double(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn decimals_round_half_up_and_tell_overflow_from_nonsense() {
        let parse = |text: &str| parse_decimal(text.as_bytes(), 4, 2);
        assert_eq!(["-1.005", "2.5e-2", "5e-3", "4e-9", "1E1", "0e999"].map(parse), [-101, 3, 1, 0, 1000, 0].map(Ok));
        assert_eq!(["99.995", "1e999"].map(parse), [Err(DecimalError::Overflow); 2]);
        assert_eq!(["", ".", "1.2.3", "1e", "-"].map(parse), [Err(DecimalError::Malformed); 5]);
    }

    #[test]
    fn a_printed_decimal_reads_back() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let (unscaled, scale) = (random.i128(..) % 10_i128.pow(random.u32(..=38)), random.u8(..=38));
            assert_eq!(
                parse_decimal(written(|out| write_decimal(unscaled, scale, out)).as_bytes(), 38, scale),
                Ok(unscaled)
            );
        }
    }
}
