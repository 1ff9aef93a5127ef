//! Casts among numbers and booleans, as Java does them: integers wrap, floats saturate.

use weir_types::TypeKind::*;
use weir_types::text::{DecimalError, parse_decimal, write_double};

use super::{Cast, arrow_cast};
use crate::coercion::Kind;
use crate::decimal::{self, Digits, Shape, ten_to};
use crate::{Result, Typed};

impl Cast<'_> {
    pub(super) fn number(self, value: Typed) -> Result<Typed> {
        let (from, to) = (value.kind().clone(), self.to.clone());
        match (&from, &to) {
            (Boolean, _) => self.of(arrow_cast(value, &Int)),
            (Decimal { .. }, Boolean) => self.of(self.step(value, &Double)?),
            (_, Boolean) => Ok(arrow_cast(value, &to)),
            (_, &Decimal { precision, scale }) => self.decimal(value, Shape { precision, scale }),
            (&Decimal { scale, .. }, Double) => self.call(value).returns(to, move |batch| {
                let (values, mut scratch) = (batch.values(0), Vec::new());
                batch.numbers(|row| {
                    Ok(Some(Digits { unscaled: values.at(row), scale: scale.into() }.to_double(&mut scratch)))
                })
            }),
            (Decimal { .. }, Float) => self.of(self.step(value, &Double)?),
            (&Decimal { scale, .. }, BigInt) => {
                self.call(value).returns(to, move |batch| batch.map(|value: i128| (value / ten_to(scale)) as i64))
            }
            _ if to.is_float() || (from.is_integer() && from < to) => Ok(arrow_cast(value, &to)),
            (Float, _) => self.of(arrow_cast(value, &Double)),
            (Double, BigInt) => self.call(value).returns(to, |batch| batch.map(|value: f64| value as i64)),
            (Double, Int) => self.call(value).returns(to, |batch| batch.map(|value: f64| value as i32)),
            (Double, _) => self.of(self.step(value, &Int)?),
            (BigInt, Int) => self.call(value).returns(to, |batch| batch.map(|value: i64| value as i32)),
            (BigInt, SmallInt) => self.call(value).returns(to, |batch| batch.map(|value: i64| value as i16)),
            (BigInt, _) => self.call(value).returns(to, |batch| batch.map(|value: i64| value as i8)),
            _ => self.of(self.step(value, &BigInt)?),
        }
    }

    fn decimal(self, value: Typed, shape: Shape) -> Result<Typed> {
        let Some(from) = decimal::shape(value.kind()) else {
            return self.decimal_of_float(value, shape);
        };
        let is_integer = value.kind().is_integer();
        let value = if is_integer { arrow_cast(value, &BigInt) } else { value };
        let (call, kind) = (self.call(value), shape.kind());
        let always_fits = from.whole() <= shape.whole() && from.scale <= shape.scale;
        let factor = ten_to(shape.scale.saturating_sub(from.scale));
        match (is_integer, always_fits) {
            (true, true) => {
                call.returns(kind, move |batch| batch.map(|value: i64| i128::from(value).wrapping_mul(factor)))
            }
            (false, true) => call.returns(kind, move |batch| batch.map(|value: i128| value.wrapping_mul(factor))),
            (true, false) => call.returns(kind, move |batch| {
                let values = batch.integers(0);
                batch.numbers(|row| Ok(shape.rescale(values.at(row).into(), 0)))
            }),
            (false, false) => call.returns(kind, move |batch| {
                let values = batch.values(0);
                batch.numbers(|row| Ok(shape.rescale(values.at(row), from.scale)))
            }),
        }
    }

    /// Rounds the digits that the double prints as, so that 1.005 becomes 1.01.
    fn decimal_of_float(self, value: Typed, shape: Shape) -> Result<Typed> {
        let null_on_failure = self.null_on_failure;
        self.call(arrow_cast(value, &Double)).returns(shape.kind(), move |batch| {
            let (values, mut digits) = (batch.values(0), Vec::new());
            batch.numbers(|row| {
                digits.clear();
                write_double(values.at(row), &mut digits);
                match parse_decimal(&digits, shape.precision, shape.scale) {
                    Err(DecimalError::Malformed) if !null_on_failure => {
                        Err(super::text::cannot_cast(&String::from_utf8_lossy(&digits), &shape.kind()))
                    }
                    outcome => Ok(outcome.ok()),
                }
            })
        })
    }
}
