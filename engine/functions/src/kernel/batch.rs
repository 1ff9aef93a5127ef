//! The arguments of one evaluation, and the loops that build a result from them.
//!
//! A constant is a column of one row whose mask is zero, so `row & mask` reads constants and columns alike.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryArray, BooleanArray, BooleanBufferBuilder, StringArray, make_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use datafusion_expr::ColumnarValue;
use weir_types::native_values;

use super::{Run, failure, take_rows};

/// The longest string that a function may make up from a count, as `REPEAT` does.
const MOST_BYTES_IN_A_VALUE: usize = 64 << 20;
const MOST_BYTES_IN_A_BATCH: usize = 1 << 30;

/// To be called before a value is built whose size is not bounded by a small multiple of its arguments'.
pub(crate) fn check_size(bytes: usize) -> Run<()> {
    if bytes > MOST_BYTES_IN_A_VALUE {
        return Err(failure(format!("a string of {bytes} bytes is beyond the limit of 64 MiB; ask for a shorter one")));
    }
    Ok(())
}

pub(crate) struct Batch<'a> {
    pub rows: usize,
    pub result: &'a DataType,
    columns: Vec<(ArrayRef, usize)>,
    /// The rows that the loops skip and leave NULL.
    pub nulls: Option<NullBuffer>,
}

pub(crate) struct Values<T: ArrowNativeType> {
    values: ScalarBuffer<T>,
    mask: usize,
}

impl<T: ArrowNativeType> Values<T> {
    #[inline]
    pub fn at(&self, row: usize) -> T {
        self.values[row & self.mask]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Texts<'a> {
    array: &'a StringArray,
    mask: usize,
}

impl<'a> Texts<'a> {
    #[inline]
    pub fn at(&self, row: usize) -> &'a str {
        self.array.value(row & self.mask)
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<&'a str> {
        self.array.is_valid(row & self.mask).then(|| self.at(row))
    }
}

impl<'a> Batch<'a> {
    pub(super) fn new(args: Vec<ColumnarValue>, rows: usize, result: &'a DataType, sees_nulls: bool) -> Run<Self> {
        let mut batch = Self { rows, result, columns: Vec::with_capacity(args.len()), nulls: None };
        for arg in args {
            batch.columns.push(match arg {
                ColumnarValue::Array(array) => (array, usize::MAX),
                ColumnarValue::Scalar(value) => (value.to_array()?, 0),
            });
        }
        if !sees_nulls {
            batch.nulls = batch.nulls_of(0..batch.count());
        }
        Ok(batch)
    }

    /// The number of arguments.
    pub fn count(&self) -> usize {
        self.columns.len()
    }

    /// For a function that sees NULLs in some arguments, and is NULL for NULL in these.
    pub fn skipping_nulls_of(&self, arguments: impl IntoIterator<Item = usize>) -> Self {
        Self { nulls: self.nulls_of(arguments), columns: self.columns.clone(), ..*self }
    }

    fn nulls_of(&self, arguments: impl IntoIterator<Item = usize>) -> Option<NullBuffer> {
        arguments.into_iter().fold(None, |all, index| {
            let (array, mask) = &self.columns[index];
            match array.logical_nulls().filter(|nulls| nulls.null_count() > 0) {
                None => all,
                Some(_) if *mask == 0 => Some(NullBuffer::new_null(self.rows)),
                own => NullBuffer::union(all.as_ref(), own.as_ref()),
            }
        })
    }

    /// An argument as it came, and the mask to read it with.
    pub fn raw(&self, index: usize) -> (&ArrayRef, usize) {
        (&self.columns[index].0, self.columns[index].1)
    }

    /// An argument with a value for each row, even if it is a constant.
    pub fn column(&self, index: usize) -> Run {
        match self.raw(index) {
            (array, 0) => take_rows(array, vec![0; self.rows], None),
            (array, _) => Ok(array.clone()),
        }
    }

    pub fn values<T: ArrowNativeType>(&self, index: usize) -> Values<T> {
        let (array, mask) = self.raw(index);
        Values { values: native_values(array), mask }
    }

    /// An `integer` argument.
    pub fn integers(&self, index: usize) -> Values<i64> {
        self.values(index)
    }

    pub fn texts(&self, index: usize) -> Texts<'_> {
        let (array, mask) = self.raw(index);
        Texts { array: array.as_string(), mask }
    }

    /// The bytes of a string or binary argument, by row.
    pub fn binaries<'b>(&'b self, index: usize) -> impl Fn(usize) -> &'b [u8] {
        let (array, mask) = self.raw(index);
        let (offsets, bytes) = match array.as_string_opt::<i32>() {
            Some(texts) => (texts.value_offsets(), texts.value_data()),
            None => (array.as_binary::<i32>().value_offsets(), array.as_binary::<i32>().value_data()),
        };
        move |row| &bytes[offsets[row & mask] as usize..offsets[(row & mask) + 1] as usize]
    }

    /// For arithmetic that cannot fail on the first argument: it runs over NULL slots too, and so vectorises.
    pub fn map<A: ArrowNativeType, R: ArrowNativeType>(&self, apply: impl Fn(A) -> R) -> Run {
        let values: Vec<R> = native_values::<A>(&self.column(0)?).iter().map(|value| apply(*value)).collect();
        self.fixed_width(values.into(), self.nulls.clone())
    }

    /// As [`Batch::map`], on two arguments.
    pub fn zip<A: ArrowNativeType, R: ArrowNativeType>(&self, apply: impl Fn(A, A) -> R) -> Run {
        let (left, right) = (native_values::<A>(&self.column(0)?), self.values::<A>(1));
        let values: Vec<R> = match (right.mask, right.at(0)) {
            (0, right) => left.iter().map(|left| apply(*left, right)).collect(),
            _ => left.iter().zip(right.values.iter()).map(|(left, right)| apply(*left, *right)).collect(),
        };
        self.fixed_width(values.into(), self.nulls.clone())
    }

    /// A fixed-width result. `R` has the width of the result type.
    pub fn numbers<R: ArrowNativeType>(&self, mut value: impl FnMut(usize) -> Run<Option<R>>) -> Run {
        let mut values = vec![R::default(); self.rows];
        let nulls = self.each_row(|row| Ok(value(row)?.map(|value| values[row] = value).is_some()))?;
        self.fixed_width(values.into(), nulls)
    }

    /// For a test that cannot fail: it runs over NULL slots too.
    pub fn tests(&self, test: impl FnMut(usize) -> bool) -> Run {
        Ok(Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(self.rows, test), self.nulls.clone())))
    }

    pub fn booleans(&self, mut value: impl FnMut(usize) -> Run<Option<bool>>) -> Run {
        let mut values = BooleanBufferBuilder::new(self.rows);
        values.append_n(self.rows, false);
        let nulls = self.each_row(|row| Ok(value(row)?.map(|value| values.set_bit(row, value)).is_some()))?;
        Ok(Arc::new(BooleanArray::new(values.finish(), nulls)))
    }

    /// A string or binary result. `write` appends a row's value, or returns false for NULL.
    pub fn bytes(&self, mut write: impl FnMut(usize, &mut Vec<u8>) -> Run<bool>) -> Run {
        let (mut bytes, mut ends) = (Vec::with_capacity(self.rows * 16), Vec::with_capacity(self.rows + 1));
        ends.push(0);
        let nulls = self.each_row_or_skip(|row, skip| {
            let start = bytes.len();
            let valid = !skip && write(row, &mut bytes)?;
            if !valid {
                bytes.truncate(start);
            } else if bytes.len() > MOST_BYTES_IN_A_BATCH {
                return Err(failure("the strings made from one batch of rows exceed 1 GiB; ask for shorter ones"));
            }
            ends.push(bytes.len() as i32);
            Ok(valid)
        })?;
        self.variable_width(ends, bytes, nulls)
    }

    /// A string result that is a part of an argument.
    pub fn slices<'b>(&self, mut value: impl FnMut(usize) -> Option<&'b str>) -> Run {
        self.bytes(|row, out| Ok(value(row).map(|text| out.extend_from_slice(text.as_bytes())).is_some()))
    }

    /// A result made of rows of `source`.
    pub fn picks(&self, source: &dyn Array, mut pick: impl FnMut(usize) -> Run<Option<usize>>) -> Run {
        let mut indices = vec![0; self.rows];
        let nulls = self.each_row(|row| Ok(pick(row)?.map(|index| indices[row] = index as u32).is_some()))?;
        take_rows(source, indices, nulls)
    }

    #[inline]
    fn each_row(&self, mut visit: impl FnMut(usize) -> Run<bool>) -> Run<Option<NullBuffer>> {
        self.each_row_or_skip(|row, skip| Ok(!skip && visit(row)?))
    }

    /// Calls `visit` with each row and whether to skip it, and gathers which rows it calls valid.
    #[inline]
    pub(super) fn each_row_or_skip(&self, mut visit: impl FnMut(usize, bool) -> Run<bool>) -> Run<Option<NullBuffer>> {
        let mut valid = BooleanBufferBuilder::new(self.rows);
        valid.append_n(self.rows, true);
        for row in 0..self.rows {
            if !visit(row, self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)))? {
                valid.set_bit(row, false);
            }
        }
        Ok(Some(NullBuffer::new(valid.finish())).filter(|nulls| nulls.null_count() > 0))
    }

    fn fixed_width(&self, values: Buffer, nulls: Option<NullBuffer>) -> Run {
        Ok(make_array(ArrayData::builder(self.result.clone()).len(self.rows).add_buffer(values).nulls(nulls).build()?))
    }

    fn variable_width(&self, ends: Vec<i32>, bytes: Vec<u8>, nulls: Option<NullBuffer>) -> Run {
        let offsets = OffsetBuffer::new(ends.into());
        Ok(match self.result {
            DataType::Utf8 => Arc::new(StringArray::try_new(offsets, bytes.into(), nulls)?),
            _ => Arc::new(BinaryArray::try_new(offsets, bytes.into(), nulls)?),
        })
    }
}
