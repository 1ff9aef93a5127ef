//! Decimal arithmetic, against exact fractions in 256 bits.

use arrow::array::AsArray;
use arrow::datatypes::{Decimal128Type, i256};
use datafusion_expr::lit;

use super::*;
use crate::decimal::{shape, ten_to};
use crate::registry::apply;

fn power(exponent: u8) -> i256 {
    i256::from_i128(10).wrapping_pow(exponent.into())
}

#[test]
fn decimal_results_are_the_exact_ones_rounded_half_up_or_null() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..300 {
        let mut column = || {
            let precision = random.u8(1..=38);
            let scale = random.u8(..=precision.min(12));
            let kind = TypeKind::Decimal { precision, scale };
            let mut draw = || (random.i128(..) % ten_to(random.u8(1..=precision))) | 1;
            let values: Vec<_> = (0..20).map(|_| draw()).collect();
            let constant = |value: &i128| {
                Typed::new(lit(ScalarValue::Decimal128(Some(*value), precision, scale as i8)), kind.clone())
            };
            (values.iter().map(constant).collect(), values, scale)
        };
        let ((left, xs, a), (right, ys, b)) = (column(), column());
        let table = Table::new(vec![left, right]);
        for op in ["+", "-", "*", "/", "%"] {
            let value = apply(op, [table.columns[0].clone(), table.columns[1].clone()], &UTC).unwrap();
            let result = shape(value.kind()).unwrap();
            let expected = xs.iter().zip(&ys).map(|(x, y)| {
                let (x, y) = (i256::from_i128(*x), i256::from_i128(*y));
                let (wide_x, wide_y, unit) = (x * power(b), y * power(a), power(a + b - result.scale.min(a + b)));
                let (top, bottom) = match op {
                    "+" => (wide_x + wide_y, unit),
                    "-" => (wide_x - wide_y, unit),
                    "*" => (x * y, unit),
                    "%" => (wide_x % wide_y, unit),
                    _ => (wide_x.checked_mul(power(result.scale))?, wide_y),
                };
                let two = i256::from_i128(2);
                let rounded = (top.wrapping_abs() * two + bottom.wrapping_abs()) / (bottom.wrapping_abs() * two);
                (rounded < power(result.precision)).then(|| (rounded * top.signum() * bottom.signum()).as_i128())
            });
            let actual: Vec<_> = table.evaluate(&value).unwrap().as_primitive::<Decimal128Type>().iter().collect();
            assert_eq!(
                actual,
                expected.collect::<Vec<_>>(),
                "{} {op} {}",
                table.columns[0].kind(),
                table.columns[1].kind()
            );
        }
    }
}
