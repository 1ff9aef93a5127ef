//! Finds and compares bytes a block at a time, with the vector instructions that every CPU of the
//! architecture has. Each function falls back to single bytes near the end of its input.

const BLOCK: usize = 32;

/// Bytes that end a run of plain text. One may be named twice.
#[derive(Clone, Copy)]
pub struct Stops<const N: usize>(pub [u8; N]);

impl<const N: usize> Stops<N> {
    /// The position of the first stop at or after `at`, or the length of `input`.
    #[inline(always)]
    pub fn find(self, input: &[u8], mut at: usize) -> usize {
        while let Some(block) = chunk::<BLOCK>(input, at) {
            if let Some(found) = self.first_in(block) {
                return at + found;
            }
            at += BLOCK;
        }
        self.find_near_end(input, at)
    }

    /// As [`Self::find`], and appends what it passes over. Whole blocks are copied and the excess
    /// dropped, which is faster than a copy of unpredictable length.
    #[inline(always)]
    pub fn copy(self, input: &[u8], mut at: usize, out: &mut Vec<u8>) -> usize {
        while let Some(block) = chunk::<BLOCK>(input, at) {
            let before = out.len();
            out.extend_from_slice(block);
            if let Some(found) = self.first_in(block) {
                out.truncate(before + found);
                return at + found;
            }
            at += BLOCK;
        }
        let end = self.find_near_end(input, at);
        out.extend_from_slice(&input[at.min(end)..end]);
        end
    }

    #[inline(never)]
    fn find_near_end(self, input: &[u8], at: usize) -> usize {
        (at..input.len()).find(|at| self.0.contains(&input[*at])).unwrap_or(input.len())
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn first_in(self, block: &[u8; BLOCK]) -> Option<usize> {
        use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_or_si128, _mm_set1_epi8};
        // SAFETY: every x86-64 CPU has SSE2, and both loads lie inside the block.
        let mask = unsafe {
            let half = |offset: usize| {
                let bytes = _mm_loadu_si128(block.as_ptr().add(offset).cast());
                let equals = |stop: usize| _mm_cmpeq_epi8(bytes, _mm_set1_epi8(self.0[stop] as i8));
                _mm_movemask_epi8((1..N).fold(equals(0), |any, stop| _mm_or_si128(any, equals(stop)))) as u32
            };
            half(0) | half(16) << 16
        };
        (mask != 0).then(|| mask.trailing_zeros() as usize)
    }

    #[cfg(not(target_arch = "x86_64"))]
    #[inline(always)]
    fn first_in(self, block: &[u8; BLOCK]) -> Option<usize> {
        self.first_in_words(block)
    }

    #[cfg(any(test, not(target_arch = "x86_64")))]
    #[inline(always)]
    fn first_in_words(self, block: &[u8; BLOCK]) -> Option<usize> {
        block.as_chunks().0.iter().enumerate().find_map(|(index, word)| {
            let zero_bytes = |stop: u8| {
                let difference = u64::from_le_bytes(*word) ^ each_byte(stop);
                difference.wrapping_sub(each_byte(1)) & !difference & each_byte(0x80)
            };
            let mask = self.0.iter().fold(0, |any, stop| any | zero_bytes(*stop));
            (mask != 0).then(|| index * 8 + mask.trailing_zeros() as usize / 8)
        })
    }
}

/// Bytes that are expected next, such as a JSON key with its punctuation.
pub struct Expected {
    head: u128,
    mask: u128,
    bytes: Box<[u8]>,
}

impl Expected {
    pub fn new(bytes: &[u8]) -> Self {
        let word = |byte: &dyn Fn(u8) -> u8| {
            u128::from_le_bytes(std::array::from_fn(|at| bytes.get(at).copied().map_or(0, byte)))
        };
        Self { head: word(&|byte| byte), mask: word(&|_| 0xff), bytes: bytes.into() }
    }

    /// The position after the bytes, if they are at `at`.
    #[inline(always)]
    pub fn skip(&self, input: &[u8], at: usize) -> Option<usize> {
        let end = at + self.bytes.len();
        let is_there = match chunk::<16>(input, at) {
            Some(head) if self.bytes.len() <= 16 => u128::from_le_bytes(*head) & self.mask == self.head,
            _ => input.get(at..end) == Some(&self.bytes),
        };
        is_there.then_some(end)
    }
}

#[inline(always)]
pub fn chunk<const N: usize>(input: &[u8], at: usize) -> Option<&[u8; N]> {
    input.get(at..)?.first_chunk()
}

/// The position after the CR, LF or CRLF at `at`.
#[inline]
pub fn past_line_break(input: &[u8], at: usize) -> usize {
    at + 1 + usize::from(input[at] == b'\r' && input.get(at + 1) == Some(&b'\n'))
}

const fn each_byte(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// Turns digits into their values, and sets the top bit of the second word's other bytes.
#[inline(always)]
fn digit_values(word: u64) -> (u64, u64) {
    let values = word ^ each_byte(b'0');
    (values, (values.wrapping_add(each_byte(0x76)) | values) & each_byte(0x80))
}

/// The number that eight digit values spell, with the first in the lowest byte.
#[inline(always)]
fn eight_digits(values: u64) -> u64 {
    let pairs = (values.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    quads.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// The number that up to eight leading digits spell, and how many there are.
#[inline(always)]
pub fn leading_digits(word: &[u8; 8]) -> (u64, usize) {
    let (values, others) = digit_values(u64::from_le_bytes(*word));
    let count = others.trailing_zeros() / 8;
    (eight_digits(values.unbounded_shl(64 - 8 * count)), count as usize)
}

/// Reads an optional minus and 1 to 18 digits with no leading zero, and returns where they end.
/// Gives up on all else, and near the end of the input.
#[inline(always)]
pub fn integer(input: &[u8], at: usize) -> Option<(i64, usize)> {
    let window = chunk::<25>(input, at)?;
    // A branch, unlike an offset, lets the CPU load the digits before it has seen the sign.
    if window[0] == b'-' {
        return magnitude(chunk(window, 1)?).map(|(value, count)| (-value, at + 1 + count));
    }
    magnitude(chunk(window, 0)?).map(|(value, count)| (value, at + count))
}

#[inline(always)]
fn magnitude(window: &[u8; 24]) -> Option<(i64, usize)> {
    const POWERS: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let (mut value, mut count) = leading_digits(chunk(window, 0)?);
    for done in [8, 16] {
        // Both tests at once, so that numbers of up to eight digits all take one path.
        if !(window[done].is_ascii_digit() & (count == done)) {
            break;
        }
        let (more, more_count) = leading_digits(chunk(window, done)?);
        value = value.wrapping_mul(POWERS[more_count]).wrapping_add(more);
        count += more_count;
    }
    ((1..=18).contains(&count) && (window[0] != b'0' || count == 1)).then_some((value as i64, count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_find_what_single_bytes_find() {
        let mut random = fastrand::Rng::with_seed(1);
        let stops = Stops([b'"', 0xc3, b'\n']);
        for _ in 0..3000 {
            let input: Vec<u8> = (0..random.usize(..120)).map(|_| random.u8(..)).collect();
            let at = random.usize(..=input.len());
            let (expected, mut copied) = (stops.find_near_end(&input, at), Vec::new());
            assert_eq!(stops.find(&input, at), expected);
            assert_eq!((stops.copy(&input, at, &mut copied), &copied[..]), (expected, &input[at..expected]));
            if let Some(block) = chunk(&input, at) {
                assert_eq!(stops.first_in_words(block), stops.first_in(block));
            }
        }
    }

    #[test]
    fn integers_of_up_to_18_digits_are_read_and_longer_ones_declined() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..3000 {
            let value = random.i64(..) >> random.u32(..64);
            let text = value.to_string();
            let padded = format!("{text}{}{:30}", [',', '/', ':', 'é'][random.usize(..4)], "9");
            let expected = (value.unsigned_abs() < 10u64.pow(18)).then_some((value, text.len()));
            assert_eq!(integer(padded.as_bytes(), 0), expected);
        }
    }
}
