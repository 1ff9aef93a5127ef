//! The pieces of every stored encoding: LEB128 numbers, fixed runs and counted runs of bytes.
//!
//! Each `take` advances its input past what it returns.

use crate::Malformed;

#[inline]
pub fn put(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Writes into the start of `out`, and returns how many bytes that took.
#[inline]
pub fn write(out: &mut [u8], mut number: u64) -> usize {
    let mut at = 0;
    while number >= 0x80 {
        out[at] = number as u8 | 0x80;
        number >>= 7;
        at += 1;
    }
    out[at] = number as u8;
    at + 1
}

#[inline]
pub fn size(number: u64) -> usize {
    (number | 1).ilog2() as usize / 7 + 1
}

#[inline]
pub fn take(input: &mut &[u8]) -> Result<u64, Malformed> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let [byte] = take_array(input)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(Malformed)
}

/// Zigzag, so that numbers near zero are short.
#[inline]
pub fn put_signed(out: &mut Vec<u8>, number: i64) {
    put(out, ((number << 1) ^ (number >> 63)) as u64);
}

#[inline]
pub fn take_signed(input: &mut &[u8]) -> Result<i64, Malformed> {
    take(input).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

#[inline]
pub fn take_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], Malformed> {
    let (first, rest) = input.split_first_chunk().ok_or(Malformed)?;
    *input = rest;
    Ok(*first)
}

#[inline]
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

#[inline]
pub fn take_bytes<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], Malformed> {
    let length = take(input)?;
    input.split_off(..length as usize).ok_or(Malformed)
}

/// A count of 0 is `None`, and any other is one more than the length.
#[inline]
pub fn put_optional_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put(out, bytes.map_or(0, |bytes| bytes.len() as u64 + 1));
    out.extend_from_slice(bytes.unwrap_or_default());
}

#[inline]
pub fn take_optional_bytes<'a>(input: &mut &'a [u8]) -> Result<Option<&'a [u8]>, Malformed> {
    take(input)?.checked_sub(1).map(|length| input.split_off(..length as usize).ok_or(Malformed)).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_of_number_reads_back() {
        for number in (0..64).flat_map(|bits| [1 << bits, (1 << bits) - 1]).chain([u64::MAX]) {
            let (mut grown, mut fixed) = (Vec::new(), [0; 10]);
            put(&mut grown, number);
            let written = write(&mut fixed, number);
            assert_eq!((&fixed[..written], size(number)), (&grown[..], written));
            put_signed(&mut grown, number as i64);
            let mut input = &grown[..];
            assert_eq!((take(&mut input), take_signed(&mut input)), (Ok(number), Ok(number as i64)));
            assert_eq!(take(&mut input), Err(Malformed));
        }
    }
}
