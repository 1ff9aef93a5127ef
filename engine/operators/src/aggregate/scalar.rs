//! The three shapes in which accumulators hold values of any type: 64 bits, 128 bits, or bytes.
//! Each orders its values as SQL does, but for nested types, which have no order.

use std::hash::Hash;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryArray, Decimal128Array, Float64Array, Int64Array, StringArray,
    make_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeType, DataType, Decimal128Type, Float64Type, Int64Type};
use weir_runtime::{Result, rows};
use weir_state::keys::{self, ByteRows};
use weir_state::{Malformed, varint};

pub(super) enum Shape {
    Word,
    Wide,
    Bytes,
}

impl Shape {
    pub fn of(types: &[DataType]) -> Self {
        match types {
            [DataType::Decimal128(..)] => Self::Wide,
            [only] if only.is_primitive() || *only == DataType::Boolean => Self::Word,
            _ => Self::Bytes,
        }
    }
}

/// Evaluates an expression with `$scalar` naming the [`Scalar`] that holds values of `$types`.
macro_rules! with_scalar {
    ($types:expr, $scalar:ident => $body:expr) => {
        match $crate::aggregate::scalar::Shape::of($types) {
            $crate::aggregate::scalar::Shape::Word => {
                type $scalar = i64;
                $body
            }
            $crate::aggregate::scalar::Shape::Wide => {
                type $scalar = i128;
                $body
            }
            $crate::aggregate::scalar::Shape::Bytes => {
                type $scalar = [u8];
                $body
            }
        }
    };
}
pub(super) use with_scalar;

pub(super) trait Scalar: Ord + Hash + Sync + ToOwned<Owned: Ord + Clone + Send> + 'static {
    type Values;

    /// What stands in a NULL's place is of no meaning.
    fn read(columns: &[ArrayRef]) -> Result<Self::Values>;
    fn at(values: &Self::Values, row: usize) -> &Self;
    fn arrays<'a>(types: &[DataType], values: impl Iterator<Item = Option<&'a Self>>) -> Result<Vec<ArrayRef>>;
    fn put(&self, out: &mut Vec<u8>);
    fn take(input: &mut &[u8]) -> Result<Self::Owned, Malformed>;
    fn quick_hash(&self) -> u64;

    #[inline]
    fn heap_bytes(&self) -> usize {
        0
    }

    fn array<'a>(data_type: &DataType, values: impl Iterator<Item = Option<&'a Self>>) -> Result<ArrayRef> {
        Ok(Self::arrays(std::slice::from_ref(data_type), values)?.remove(0))
    }
}

/// Maps the bits of a double to an integer of the same order, with NaN last, and back.
#[inline]
fn flip_negative(bits: i64) -> i64 {
    bits ^ (((bits >> 63) as u64) >> 1) as i64
}

#[inline]
pub(super) fn double_to_word(double: f64) -> i64 {
    flip_negative(if double.is_nan() { f64::NAN } else { double }.to_bits() as i64)
}

#[inline]
pub(super) fn word_to_double(word: i64) -> f64 {
    f64::from_bits(flip_negative(word) as u64)
}

pub(super) fn doubles(column: &ArrayRef) -> Result<ScalarBuffer<f64>> {
    Ok(cast(column, &DataType::Float64)?.as_primitive::<Float64Type>().values().clone())
}

fn natives<T: ArrowNativeType>(column: &ArrayRef) -> ScalarBuffer<T> {
    let data = column.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

fn widen<T: ArrowNativeType + Into<i64>>(column: &ArrayRef) -> ScalarBuffer<i64> {
    natives::<T>(column).iter().map(|value| (*value).into()).collect()
}

/// Splits values from their NULLs. They are first read in a loop that does nothing else, since they lie far apart.
pub(super) fn gather<T: Default>(values: impl Iterator<Item = Option<T>>) -> (Vec<T>, Option<NullBuffer>) {
    let values: Vec<_> = values.collect();
    let nulls = NullBuffer::from(BooleanBuffer::collect_bool(values.len(), |row| values[row].is_some()));
    let nulls = Some(nulls).filter(|nulls| nulls.null_count() > 0);
    let values = values.into_iter().map(Option::unwrap_or_default).collect();
    (values, nulls)
}

/// An array of any type that is held as an integer. Each value is cut to the type's width.
pub(super) fn integers(data_type: &DataType, values: impl Iterator<Item = Option<i64>>) -> Result<ArrayRef> {
    let (words, nulls) = gather(values);
    let len = words.len();
    let buffer: Buffer = match data_type.primitive_width() {
        Some(1) => words.iter().map(|word| *word as i8).collect(),
        Some(2) => words.iter().map(|word| *word as i16).collect(),
        Some(4) => words.iter().map(|word| *word as i32).collect(),
        _ => words.into(),
    };
    Ok(make_array(ArrayData::builder(data_type.clone()).len(len).add_buffer(buffer).nulls(nulls).build()?))
}

#[inline]
fn mix(word: u64) -> u64 {
    let product = u128::from(word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

impl Scalar for i64 {
    type Values = ScalarBuffer<i64>;

    fn read(columns: &[ArrayRef]) -> Result<Self::Values> {
        let column = &columns[0];
        Ok(match column.data_type() {
            DataType::Boolean => cast(column, &DataType::Int64)?.as_primitive::<Int64Type>().values().clone(),
            DataType::Float32 | DataType::Float64 => doubles(column)?.iter().copied().map(double_to_word).collect(),
            other => match other.primitive_width() {
                Some(1) => widen::<i8>(column),
                Some(2) => widen::<i16>(column),
                Some(4) => widen::<i32>(column),
                _ => natives(column),
            },
        })
    }

    #[inline]
    fn at(values: &Self::Values, row: usize) -> &Self {
        &values[row]
    }

    fn arrays<'a>(types: &[DataType], values: impl Iterator<Item = Option<&'a Self>>) -> Result<Vec<ArrayRef>> {
        let values = values.map(Option::<&Self>::copied);
        Ok(vec![match &types[0] {
            DataType::Boolean => cast(&values.collect::<Int64Array>(), &DataType::Boolean)?,
            float if float.is_floating() => {
                cast(&values.map(|word| word.map(word_to_double)).collect::<Float64Array>(), float)?
            }
            other => integers(other, values)?,
        }])
    }

    fn put(&self, out: &mut Vec<u8>) {
        varint::put_signed(out, *self);
    }

    fn take(input: &mut &[u8]) -> Result<Self, Malformed> {
        varint::take_signed(input)
    }

    #[inline]
    fn quick_hash(&self) -> u64 {
        mix(*self as u64)
    }
}

impl Scalar for i128 {
    type Values = ScalarBuffer<i128>;

    fn read(columns: &[ArrayRef]) -> Result<Self::Values> {
        Ok(columns[0].as_primitive::<Decimal128Type>().values().clone())
    }

    #[inline]
    fn at(values: &Self::Values, row: usize) -> &Self {
        &values[row]
    }

    fn arrays<'a>(types: &[DataType], values: impl Iterator<Item = Option<&'a Self>>) -> Result<Vec<ArrayRef>> {
        let decimals: Decimal128Array = values.map(Option::<&Self>::copied).collect();
        Ok(vec![Arc::new(decimals.with_data_type(types[0].clone()))])
    }

    /// The lower half, and then what the upper half adds to its sign, which is mostly nothing.
    fn put(&self, out: &mut Vec<u8>) {
        let low = *self as i64;
        low.put(out);
        ((self.wrapping_sub(low.into()) >> 64) as i64).put(out);
    }

    fn take(input: &mut &[u8]) -> Result<Self, Malformed> {
        let low = Self::from(i64::take(input)?);
        Ok(low.wrapping_add(Self::from(i64::take(input)?) << 64))
    }

    #[inline]
    fn quick_hash(&self) -> u64 {
        mix(mix(*self as u64) ^ (*self >> 64) as u64)
    }
}

/// One column of strings or bytes as it is, or any columns in the encoding of [`rows`].
pub(super) enum ByteValues {
    Plain(BinaryArray),
    Encoded(ByteRows),
}

pub(super) fn encode_rows(columns: &[ArrayRef]) -> ByteRows {
    let mut encoded = ByteRows::default();
    rows::encode(columns, columns[0].len(), &mut encoded);
    encoded
}

impl Scalar for [u8] {
    type Values = ByteValues;

    fn read(columns: &[ArrayRef]) -> Result<Self::Values> {
        Ok(match (columns.len(), columns[0].data_type()) {
            (1, DataType::Utf8) => ByteValues::Plain(columns[0].as_string::<i32>().clone().into()),
            (1, DataType::Binary) => ByteValues::Plain(columns[0].as_binary().clone()),
            _ => ByteValues::Encoded(encode_rows(columns)),
        })
    }

    #[inline]
    fn at(values: &Self::Values, row: usize) -> &Self {
        match values {
            ByteValues::Plain(array) => array.value(row),
            ByteValues::Encoded(rows) => rows.get(row),
        }
    }

    fn arrays<'a>(types: &[DataType], values: impl Iterator<Item = Option<&'a Self>>) -> Result<Vec<ArrayRef>> {
        match types {
            [DataType::Utf8] => Ok(vec![Arc::new(StringArray::try_from_binary(BinaryArray::from_iter(values))?)]),
            [DataType::Binary] => Ok(vec![Arc::new(BinaryArray::from_iter(values))]),
            _ => {
                let (all_null, values) = (vec![0; types.len()], values.collect::<Vec<_>>());
                rows::decode(types, values.into_iter().map(|value| value.unwrap_or(&all_null)))
            }
        }
    }

    fn put(&self, out: &mut Vec<u8>) {
        varint::put_bytes(out, self);
    }

    fn take(input: &mut &[u8]) -> Result<Vec<u8>, Malformed> {
        varint::take_bytes(input).map(<[u8]>::to_vec)
    }

    #[inline]
    fn quick_hash(&self) -> u64 {
        keys::hash(self)
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.len()
    }
}
