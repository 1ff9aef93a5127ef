//! Turns columns into one byte string for each row, and back. Equal rows give equal bytes.
//!
//! Keys are hashed and stored in this form, so it is part of the snapshot format. A row is its
//! values end to end:
//!
//! | Type | NULL | Otherwise |
//! | --- | --- | --- |
//! | boolean | 0 | 1 for false, 2 for true |
//! | fixed width | 0 | 1, then the value, little-endian |
//! | any other | 0 | the length plus one in LEB128, then the bytes |
//!
//! The bytes of a struct are its fields as a row. Those of a list are its elements, each a row
//! behind its length in LEB128.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryArray, BooleanArray, ListArray, NullArray, NullBufferBuilder,
    StringArray, StructArray, make_array,
};
use arrow::buffer::{Buffer, MutableBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use weir_state::keys::{ByteRows, Keys};
use weir_state::{Malformed, varint};

use crate::{JobError, Result};

/// Replaces `keys` by those of `len` rows.
pub fn encode_keys(columns: &[ArrayRef], len: usize, keys: &mut Keys) {
    keys.refill(|rows| encode(columns, len, rows));
}

/// Replaces `out` by `len` rows.
///
/// # Panics
/// If a column has a type that no SQL type is held in.
pub fn encode(columns: &[ArrayRef], len: usize, out: &mut ByteRows) {
    let columns: Vec<_> = columns.iter().map(Column::of).collect();
    let mut cursors = vec![0; len];
    columns.iter().for_each(|column| column.add_sizes(&mut cursors));
    let bytes = out.lay_out(&mut cursors);
    columns.iter().for_each(|column| column.write(bytes, &mut cursors));
}

/// An array, reduced to the three shapes that the encoding knows.
struct Column {
    nulls: Option<NullBuffer>,
    values: Values,
}

enum Values {
    Boolean(BooleanArray),
    Fixed { width: usize, bytes: Buffer },
    Bytes(BinaryArray),
    Nested(ByteRows),
}

impl Column {
    fn of(array: &ArrayRef) -> Self {
        let values = match array.data_type() {
            DataType::Null => Values::Fixed { width: 1, bytes: Buffer::from(vec![0_u8; array.len()]) },
            DataType::Boolean => Values::Boolean(array.as_boolean().clone()),
            DataType::Utf8 => Values::Bytes(array.as_string::<i32>().clone().into()),
            DataType::Binary => Values::Bytes(array.as_binary::<i32>().clone()),
            DataType::Struct(_) => {
                let mut rows = ByteRows::default();
                encode(array.as_struct().columns(), array.len(), &mut rows);
                Values::Nested(rows)
            }
            DataType::List(_) => Values::Nested(encode_lists(array.as_list())),
            other => {
                let width = other.primitive_width().unwrap_or_else(|| panic!("no SQL type is held as {other}"));
                let data = array.to_data();
                Values::Fixed { width, bytes: data.buffers()[0].slice(data.offset() * width) }
            }
        };
        Self { nulls: array.logical_nulls().filter(|nulls| nulls.null_count() > 0), values }
    }

    #[inline]
    fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    fn add_sizes(&self, sizes: &mut [usize]) {
        let counted = |length: usize| varint::size(length as u64 + 1) + length;
        match &self.values {
            Values::Boolean(_) => self.add_each(sizes, |_| 1),
            Values::Fixed { width, .. } => self.add_each(sizes, |_| 1 + width),
            Values::Bytes(array) => self.add_each(sizes, |row| counted(array.value_length(row) as usize)),
            Values::Nested(rows) => self.add_each(sizes, |row| counted(rows.get(row).len())),
        }
    }

    fn add_each(&self, sizes: &mut [usize], size_of: impl Fn(usize) -> usize) {
        for (row, size) in sizes.iter_mut().enumerate() {
            *size += if self.is_valid(row) { size_of(row) } else { 1 };
        }
    }

    fn write(&self, out: &mut [u8], cursors: &mut [usize]) {
        let counted = |out: &mut [u8], value: &[u8]| {
            let start = varint::write(out, value.len() as u64 + 1);
            out[start..start + value.len()].copy_from_slice(value);
            start + value.len()
        };
        let fixed = |out: &mut [u8], value: &[u8]| {
            out[0] = 1;
            out[1..=value.len()].copy_from_slice(value);
            1 + value.len()
        };
        match &self.values {
            Values::Boolean(array) => self.write_each(out, cursors, |out, row| {
                out[0] = 1 + u8::from(array.value(row));
                1
            }),
            // With a constant width, the copy is a single move.
            Values::Fixed { width: 4, bytes } => {
                self.write_each(out, cursors, |out, row| fixed(out, &bytes[row * 4..][..4]))
            }
            Values::Fixed { width: 8, bytes } => {
                self.write_each(out, cursors, |out, row| fixed(out, &bytes[row * 8..][..8]))
            }
            Values::Fixed { width, bytes } => {
                self.write_each(out, cursors, |out, row| fixed(out, &bytes[row * width..][..*width]))
            }
            Values::Bytes(array) => self.write_each(out, cursors, |out, row| counted(out, array.value(row))),
            Values::Nested(rows) => self.write_each(out, cursors, |out, row| counted(out, rows.get(row))),
        }
    }

    /// `out` starts as zeros, so a NULL is written already.
    fn write_each(&self, out: &mut [u8], cursors: &mut [usize], write: impl Fn(&mut [u8], usize) -> usize) {
        for (row, cursor) in cursors.iter_mut().enumerate() {
            *cursor += if self.is_valid(row) { write(&mut out[*cursor..], row) } else { 1 };
        }
    }
}

fn encode_lists(lists: &ListArray) -> ByteRows {
    let offsets = lists.offsets();
    let (first, count) = (offsets[0] as usize, (offsets[lists.len()] - offsets[0]) as usize);
    let (mut elements, mut rows) = (ByteRows::default(), ByteRows::default());
    encode(&[lists.values().slice(first, count)], count, &mut elements);
    let mut elements = elements.iter();
    for length in offsets.lengths() {
        rows.push_with(|out| elements.by_ref().take(length).for_each(|element| varint::put_bytes(out, element)));
    }
    rows
}

/// Turns rows back into columns of `types`.
pub fn decode<'a>(types: &[DataType], rows: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
    let mut rows: Vec<_> = rows.into_iter().collect();
    types.iter().map(|data_type| take_column(data_type, &mut rows)).collect()
}

/// Passes over one value at the front of each row.
pub fn skip_column(data_type: &DataType, rows: &mut [&[u8]]) -> Result<(), Malformed> {
    let width =
        if matches!(data_type, DataType::Null | DataType::Boolean) { Some(0) } else { data_type.primitive_width() };
    rows.iter_mut().try_for_each(|row| match width {
        Some(width) if varint::take_array(row)? != [0] => row.split_off(..width).map(drop).ok_or(Malformed),
        Some(_) => Ok(()),
        None => varint::take_optional_bytes(row).map(drop),
    })
}

/// Takes one value off the front of each row.
pub fn take_column(data_type: &DataType, rows: &mut [&[u8]]) -> Result<ArrayRef> {
    let mut nulls = NullBufferBuilder::new(rows.len());
    Ok(match data_type {
        DataType::Null => Arc::new(NullArray::new(take_booleans(rows)?.len())),
        DataType::Boolean => Arc::new(take_booleans(rows)?),
        DataType::Utf8 => Arc::new(StringArray::try_from_binary(take_binary(rows)?).map_err(|_| Malformed)?),
        DataType::Binary => Arc::new(take_binary(rows)?),
        DataType::Struct(fields) => {
            let all_null = vec![0; fields.len()];
            let mut structs = Vec::with_capacity(rows.len());
            for row in rows.iter_mut() {
                let value = varint::take_optional_bytes(row)?;
                nulls.append(value.is_some());
                structs.push(value.unwrap_or(&all_null));
            }
            let columns =
                fields.iter().map(|field| take_column(field.data_type(), &mut structs)).collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls.finish(), rows.len())?)
        }
        DataType::List(field) => {
            let (mut elements, mut offsets) = (Vec::new(), vec![0]);
            for row in rows {
                let value = varint::take_optional_bytes(row)?;
                nulls.append(value.is_some());
                let mut rest = value.unwrap_or_default();
                while !rest.is_empty() {
                    elements.push(varint::take_bytes(&mut rest)?);
                }
                offsets.push(to_offset(elements.len())?);
            }
            let elements = take_column(field.data_type(), &mut elements)?;
            Arc::new(ListArray::try_new(
                Arc::clone(field),
                OffsetBuffer::new(offsets.into()),
                elements,
                nulls.finish(),
            )?)
        }
        other => {
            let bytes = match other.primitive_width() {
                Some(1) => take_fixed::<1>(rows, &mut nulls)?,
                Some(2) => take_fixed::<2>(rows, &mut nulls)?,
                Some(4) => take_fixed::<4>(rows, &mut nulls)?,
                Some(8) => take_fixed::<8>(rows, &mut nulls)?,
                Some(16) => take_fixed::<16>(rows, &mut nulls)?,
                _ => return Err(JobError::internal(format!("no SQL type is held as {other}"))),
            };
            make_array(
                ArrayData::builder(other.clone()).len(rows.len()).add_buffer(bytes).nulls(nulls.finish()).build()?,
            )
        }
    })
}

fn take_booleans(rows: &mut [&[u8]]) -> Result<BooleanArray, Malformed> {
    rows.iter_mut().map(|row| varint::take_array(row).map(|[tag]| (tag > 0).then_some(tag == 2))).collect()
}

fn take_fixed<const N: usize>(rows: &mut [&[u8]], nulls: &mut NullBufferBuilder) -> Result<Buffer, Malformed> {
    let mut bytes = MutableBuffer::from_len_zeroed(rows.len() * N);
    for (row, value) in rows.iter_mut().zip(bytes.as_chunks_mut::<N>().0) {
        let is_valid = varint::take_array(row)? != [0];
        if is_valid {
            *value = varint::take_array(row)?;
        }
        nulls.append(is_valid);
    }
    Ok(bytes.into())
}

fn take_binary(rows: &mut [&[u8]]) -> Result<BinaryArray> {
    let mut nulls = NullBufferBuilder::new(rows.len());
    let (mut values, mut offsets, mut end) = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len() + 1), 0);
    offsets.push(0);
    for row in rows {
        let value = varint::take_optional_bytes(row)?;
        nulls.append(value.is_some());
        values.push(value.unwrap_or_default());
        end += value.map_or(0, <[u8]>::len);
        offsets.push(to_offset(end)?);
    }
    Ok(BinaryArray::try_new(OffsetBuffer::new(offsets.into()), values.concat().into(), nulls.finish())?)
}

fn to_offset(length: usize) -> Result<i32> {
    i32::try_from(length).map_err(|_| JobError::input("one column of one batch holds over 2 GiB"))
}

#[cfg(test)]
mod tests {
    use arrow::array::{Decimal128Array, Int16Array, Int32Array, Int64Array};
    use arrow::datatypes::{Field, Int32Type};

    use super::*;

    fn encoded(columns: &[ArrayRef]) -> ByteRows {
        let mut rows = ByteRows::default();
        encode(columns, columns[0].len(), &mut rows);
        rows
    }

    #[test]
    fn the_encoding_is_frozen() {
        let rows = encoded(&[
            Arc::new(Int32Array::from(vec![Some(258), None])),
            Arc::new(StringArray::from(vec![Some("é"), None])),
            Arc::new(BooleanArray::from(vec![Some(true), None])),
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(7), None]), None])),
        ]);
        assert_eq!(rows.get(0), [1, 2, 1, 0, 0, 3, 0xc3, 0xa9, 2, 9, 5, 1, 7, 0, 0, 0, 1, 0]);
        assert_eq!(rows.get(1), [0; 4]);
    }

    fn random_column(random: &mut fastrand::Rng, len: usize, depth: u32) -> ArrayRef {
        let present: Vec<_> = (0..len).map(|_| random.u8(..4) > 0).collect();
        let shape = random.u8(..if depth > 0 { 8 } else { 6 });
        let mut numbers = present.iter().map(|present| present.then(|| random.i16(..)));
        match shape {
            0 => Arc::new(NullArray::new(len)),
            1 => Arc::new(numbers.map(|number| number.map(|number| number > 0)).collect::<BooleanArray>()),
            2 => Arc::new(numbers.collect::<Int16Array>()),
            3 => Arc::new(numbers.map(|number| number.map(i64::from)).collect::<Int64Array>()),
            4 => Arc::new(numbers.map(|number| number.map(i128::from)).collect::<Decimal128Array>()),
            5 => Arc::new(StringArray::from_iter(numbers.by_ref().map(|n| n.map(|n| "ü".repeat(n as u8 as usize))))),
            6 => {
                let child = random_column(random, len, depth - 1);
                let fields = vec![Field::new("a", child.data_type().clone(), true)];
                Arc::new(StructArray::new(fields.into(), vec![child], Some(present.into())))
            }
            _ => {
                let offsets = OffsetBuffer::<i32>::from_lengths((0..len).map(|_| random.usize(..4)));
                let child = random_column(random, offsets[len] as usize, depth - 1);
                let field = Field::new_list_field(child.data_type().clone(), true);
                Arc::new(ListArray::new(field.into(), offsets, child, Some(present.into())))
            }
        }
    }

    #[test]
    fn any_slice_of_any_columns_reads_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let start = random.usize(..10);
            let columns: Vec<_> = (0..3).map(|_| random_column(&mut random, 20, 3).slice(start, 10)).collect();
            let types: Vec<_> = columns.iter().map(|column| column.data_type().clone()).collect();
            assert_eq!(decode(&types, encoded(&columns).iter()).unwrap(), columns);

            let rows = encoded(&columns);
            let mut rows: Vec<_> = rows.iter().collect();
            skip_column(&types[0], &mut rows).unwrap();
            assert_eq!(decode(&types[1..], rows).unwrap(), columns[1..]);
        }
    }
}
