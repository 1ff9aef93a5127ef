//! Flink's decimals: the types of results, rounding half away from zero, and NULL for what does not fit.

use arrow::datatypes::i256;
use weir_types::TypeKind;

const MOST_DIGITS: u8 = 38;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub precision: u8,
    pub scale: u8,
}

/// A decimal's own shape, or the one that holds every value of an integer type.
pub(crate) fn shape(kind: &TypeKind) -> Option<Shape> {
    let (precision, scale) = match *kind {
        TypeKind::TinyInt => (3, 0),
        TypeKind::SmallInt => (5, 0),
        TypeKind::Int => (10, 0),
        TypeKind::BigInt => (19, 0),
        TypeKind::Decimal { precision, scale } => (precision, scale),
        _ => return None,
    };
    Some(Shape { precision, scale })
}

impl Shape {
    /// Beyond 38 digits, the scale gives way, but not below 6.
    pub fn adjusted(whole: u8, scale: u8) -> Self {
        let scale = scale.min(MOST_DIGITS.saturating_sub(whole).max(6));
        Self { precision: (whole + scale).clamp(1, MOST_DIGITS), scale }
    }

    pub fn kind(self) -> TypeKind {
        TypeKind::Decimal { precision: self.precision, scale: self.scale }
    }

    /// The digits before the point.
    pub fn whole(self) -> u8 {
        self.precision - self.scale
    }

    #[inline]
    pub fn fit(self, unscaled: i128) -> Option<i128> {
        (unscaled.unsigned_abs() < ten_to(self.precision) as u128).then_some(unscaled)
    }

    /// `unscaled`, which has `scale`, in this shape.
    #[inline]
    pub fn rescale(self, unscaled: i128, scale: u8) -> Option<i128> {
        self.fit(match self.scale.checked_sub(scale) {
            Some(0) => unscaled,
            Some(more) => unscaled.checked_mul(ten_to(more))?,
            None if scale - self.scale > MOST_DIGITS => 0,
            None => divide_rounding(unscaled, ten_to(scale - self.scale)),
        })
    }

    /// As [`Shape::rescale`], for an exact result that needs more than 128 bits.
    pub fn rescale_wide(self, unscaled: i256, scale: u8) -> Option<i128> {
        self.quotient_wide(unscaled, widen(1, scale - self.scale)?)
    }

    pub fn quotient_wide(self, dividend: i256, divisor: i256) -> Option<i128> {
        let (quotient, remainder) = (dividend.checked_div(divisor)?, dividend.checked_rem(divisor)?.wrapping_abs());
        let away = remainder >= divisor.wrapping_abs() - remainder;
        let step = if dividend.is_negative() == divisor.is_negative() { 1 } else { -1 };
        self.fit(quotient.to_i128()?.checked_add(if away { step } else { 0 })?)
    }
}

/// Keeps the digits before the point, and as many after it as there is room for.
pub(crate) fn common(left: Shape, right: Shape) -> Shape {
    let whole = left.whole().max(right.whole());
    let scale = left.scale.max(right.scale).min(MOST_DIGITS - whole);
    Shape { precision: whole + scale, scale }
}

/// For an exponent up to 38.
#[inline]
pub(crate) fn ten_to(exponent: u8) -> i128 {
    const POWERS: [i128; 39] = {
        let (mut powers, mut index) = ([1; 39], 1);
        while index < 39 {
            powers[index] = powers[index - 1] * 10;
            index += 1;
        }
        powers
    };
    POWERS[usize::from(exponent)]
}

/// `unscaled` with `digits` more after the point.
pub(crate) fn widen(unscaled: i128, digits: u8) -> Option<i256> {
    i256::from_i128(unscaled).checked_mul(i256::from_i128(10).checked_pow(digits.into())?)
}

/// Rounds half away from zero. The divisor is not zero.
#[inline]
pub(crate) fn divide_rounding(dividend: i128, divisor: i128) -> i128 {
    let (top, bottom) = (dividend.unsigned_abs(), divisor.unsigned_abs());
    let quotient = match (u64::try_from(top), u64::try_from(bottom)) {
        (Ok(top), Ok(bottom)) => u128::from(top / bottom),
        _ => top / bottom,
    };
    let remainder = top - quotient * bottom;
    let rounded = (quotient + u128::from(remainder >= bottom - remainder)) as i128;
    if (dividend < 0) == (divisor < 0) { rounded } else { rounded.wrapping_neg() }
}

/// Without its last `count` digits.
#[inline]
pub(crate) fn drop_digits(unscaled: i128, count: i64, half_up: bool) -> i128 {
    match u8::try_from(count) {
        Ok(count @ ..=MOST_DIGITS) if half_up => divide_rounding(unscaled, ten_to(count)),
        Ok(count @ ..=MOST_DIGITS) => unscaled / ten_to(count),
        _ => 0,
    }
}

/// A decimal number of any magnitude: `unscaled` divided by ten to the `scale`.
#[derive(Clone, Copy)]
pub(crate) struct Digits {
    pub unscaled: i128,
    pub scale: i64,
}

impl Digits {
    /// The shortest digits that read back as `value`, if it is finite.
    pub fn of(value: f64, scratch: &mut Vec<u8>) -> Option<Self> {
        scratch.clear();
        weir_types::text::write_double(value, scratch);
        Self::parse(std::str::from_utf8(scratch).ok()?)
    }

    /// Keeps trailing zeros, as Java's `BigDecimal` does. `None` beyond 38 digits.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let places = u8::try_from(mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len())).ok()?;
        let unscaled = weir_types::text::parse_decimal(mantissa.as_bytes(), MOST_DIGITS, places).ok()?;
        Some(Self { unscaled, scale: i64::from(places) - i64::from(exponent.parse::<i32>().ok()?) })
    }

    /// The number of digits in `unscaled`.
    pub fn count(self) -> i64 {
        self.unscaled.unsigned_abs().checked_ilog10().map_or(1, |log| i64::from(log) + 1)
    }

    /// With at most `places` digits after the point.
    pub fn rounded(self, places: i64, half_up: bool) -> Self {
        if places >= self.scale {
            self
        } else {
            Self { unscaled: drop_digits(self.unscaled, self.scale - places, half_up), scale: places }
        }
    }

    pub fn to_double(self, scratch: &mut Vec<u8>) -> f64 {
        if self.unscaled.unsigned_abs() < 1 << 53 && (0..=22).contains(&self.scale) {
            return self.unscaled as i64 as f64 / ten_to(self.scale as u8) as f64;
        }
        // One division would round twice.
        scratch.clear();
        weir_types::text::write_decimal(self.unscaled, 0, scratch);
        scratch.push(b'e');
        weir_types::text::write_integer(-self.scale, scratch);
        weir_types::text::parse_double(scratch).unwrap_or(f64::NAN)
    }
}
