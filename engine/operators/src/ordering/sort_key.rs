//! Turns the `ORDER BY` values of each row into bytes that compare as the rows do. No key is the
//! start of another.
//!
//! Keys are stored, so this is part of the snapshot format. A NULL is 0 if it sorts first and 2 if
//! last. Any other value is 1 and then the bytes below, all inverted for `DESC`:
//!
//! | Type | Bytes |
//! | --- | --- |
//! | boolean | 0 or 1 |
//! | integer, decimal, time | big-endian, with the sign bit flipped |
//! | float | the same of a double, wholly inverted if negative; -0 is 0, and NaN is the largest |
//! | string | each byte plus one, which UTF-8 has room for, then 0 |
//! | bytes | 1 before each byte, then 0 |
//! | row | its fields, NULLs first |
//! | array | 1 before each element, NULLs first, then 0 |

use std::fmt;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::DataType;
use weir_state::keys::ByteRows;
use weir_types::native_values;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub struct SortKey {
    pub column: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortKey {
    /// With NULL as the smallest value, which is Flink's default.
    pub fn new(column: usize, descending: bool) -> Self {
        Self { column, descending, nulls_first: !descending }
    }
}

impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.descending { "DESC" } else { "ASC" };
        write!(f, "{} {direction} NULLS {}", self.column, if self.nulls_first { "FIRST" } else { "LAST" })
    }
}

/// Replaces `out` by the keys of `len` rows.
pub(crate) fn encode_sort_keys(order: &[SortKey], columns: &[ArrayRef], len: usize, out: &mut ByteRows) {
    let parts: Vec<_> = order.iter().map(|key| (key, Part::of(&columns[key.column]))).collect();
    out.clear();
    for row in 0..len {
        out.push_with(|bytes| {
            for (key, part) in &parts {
                let start = bytes.len() + 1;
                part.write(row, if key.nulls_first { 0 } else { 2 }, bytes);
                if key.descending {
                    bytes[start..].iter_mut().for_each(|byte| *byte = !*byte);
                }
            }
        });
    }
}

struct Part {
    nulls: Option<NullBuffer>,
    values: Values,
}

enum Values {
    Boolean(BooleanArray),
    Long(ScalarBuffer<i64>),
    Integer { width: usize, bytes: Buffer },
    Text(BinaryArray),
    Bytes(BinaryArray),
    Row(Vec<Part>),
    List(OffsetBuffer<i32>, Box<Part>),
}

/// An integer that orders as the number does.
fn ordered_bits(number: f64) -> i64 {
    let bits = if number.is_nan() { i64::MAX } else { (number + 0.0).to_bits() as i64 };
    bits ^ ((bits >> 63) & i64::MAX)
}

impl Part {
    fn of(array: &ArrayRef) -> Self {
        let values = match (array.data_type(), array.data_type().primitive_width()) {
            (DataType::Boolean, _) => Values::Boolean(array.as_boolean().clone()),
            (DataType::Utf8, _) => Values::Text(array.as_string::<i32>().clone().into()),
            (DataType::Binary, _) => Values::Bytes(array.as_binary::<i32>().clone()),
            (DataType::Struct(_), _) => Values::Row(array.as_struct().columns().iter().map(Self::of).collect()),
            (DataType::List(_), _) => {
                let lists = array.as_list::<i32>();
                Values::List(lists.offsets().clone(), Box::new(Self::of(lists.values())))
            }
            (DataType::Float32, _) => {
                Values::Long(native_values::<f32>(array).iter().map(|value| ordered_bits((*value).into())).collect())
            }
            (DataType::Float64, _) => {
                Values::Long(native_values::<f64>(array).iter().map(|value| ordered_bits(*value)).collect())
            }
            (_, Some(8)) => Values::Long(native_values(array)),
            (_, Some(width)) => {
                let data = array.to_data();
                Values::Integer { width, bytes: data.buffers()[0].slice(data.offset() * width) }
            }
            // The type of a bare NULL, which has no values.
            (_, None) => Values::Row(Vec::new()),
        };
        Self { nulls: array.logical_nulls(), values }
    }

    #[inline]
    fn write(&self, row: usize, null: u8, out: &mut Vec<u8>) {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return out.push(null);
        }
        out.push(1);
        match &self.values {
            Values::Boolean(array) => out.push(array.value(row).into()),
            Values::Long(values) => out.extend_from_slice(&(values[row] ^ i64::MIN).to_be_bytes()),
            Values::Integer { width, bytes } => {
                let sign = out.len();
                out.extend(bytes[row * width..][..*width].iter().rev());
                out[sign] ^= 0x80;
            }
            Values::Text(array) => {
                out.extend(array.value(row).iter().map(|byte| byte.wrapping_add(1)));
                out.push(0);
            }
            Values::Bytes(array) => out.extend(array.value(row).iter().flat_map(|byte| [1, *byte]).chain([0])),
            Values::Row(fields) => fields.iter().for_each(|field| field.write(row, 0, out)),
            Values::List(offsets, elements) => {
                for element in offsets[row]..offsets[row + 1] {
                    out.push(1);
                    elements.write(element as usize, 0, out);
                }
                out.push(0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{
        Decimal128Array, Float32Array, Float64Array, Int16Array, Int64Array, ListArray, StringArray, make_comparator,
    };
    use arrow::compute::SortOptions;
    use arrow::datatypes::Int32Type;

    use super::*;

    fn keys(order: &[SortKey], columns: &[ArrayRef]) -> ByteRows {
        let mut keys = ByteRows::default();
        encode_sort_keys(order, columns, columns[0].len(), &mut keys);
        keys
    }

    #[test]
    fn the_encoding_is_frozen() {
        let columns: [ArrayRef; 3] = [
            Arc::new(Int16Array::from(vec![Some(-2), None])),
            Arc::new(StringArray::from(vec![Some("a"), None])),
            Arc::new(Float64Array::from(vec![-0.0, f64::NAN])),
        ];
        let keys = keys(&[SortKey::new(0, false), SortKey::new(1, true), SortKey::new(2, false)], &columns);
        assert_eq!(keys.get(0), [1, 0x7f, 0xfe, 1, !b'b', 0xff, 1, 0x80, 0, 0, 0, 0, 0, 0, 0]);
        assert_eq!(keys.get(1), [0, 2, 1, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff]);
    }

    #[test]
    fn keys_compare_as_arrow_compares_their_values() {
        let mut random = fastrand::Rng::with_seed(2);
        let numbers: Vec<_> = (0..40).map(|_| (random.u8(..6) > 0).then(|| random.i16(-4..4) * 100)).collect();
        let numbers = || numbers.iter().copied();
        let text = |number: i16| ["", "\0", "\0\0", "a", "a\0", "ab", "é", "\u{10ffff}"][(number / 100 + 4) as usize];
        let list = |number| text(number).bytes().map(|byte| Some(i32::from(byte) - 50));
        let columns: [ArrayRef; 8] = [
            Arc::new(numbers().collect::<Int16Array>()),
            Arc::new(numbers().map(|number| number.map(i64::from)).collect::<Int64Array>()),
            Arc::new(numbers().map(|number| number.map(i128::from)).collect::<Decimal128Array>()),
            Arc::new(numbers().map(|number| number.map(f32::from)).collect::<Float32Array>()),
            Arc::new(numbers().map(|number| number.map(|number| number > 0)).collect::<BooleanArray>()),
            Arc::new(numbers().map(|number| number.map(text)).collect::<StringArray>()),
            Arc::new(numbers().map(|number| number.map(text)).collect::<BinaryArray>()),
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(numbers().map(|number| number.map(list)))),
        ];
        for (column, flags) in columns.iter().flat_map(|column| (0..4).map(|flags| (column.slice(3, 30), flags))) {
            let (descending, nulls_first) = (flags & 1 > 0, flags & 2 > 0);
            let keys = keys(&[SortKey { column: 0, descending, nulls_first }], std::slice::from_ref(&column));
            let compare = make_comparator(&column, &column, SortOptions { descending, nulls_first }).unwrap();
            for (left, right) in (0..900).map(|pair| (pair / 30, pair % 30)) {
                assert_eq!(keys.get(left).cmp(keys.get(right)), compare(left, right), "{column:?} {left} {right}");
            }
        }
    }
}
