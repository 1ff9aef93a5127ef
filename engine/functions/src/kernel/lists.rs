//! Functions on arrays and maps of any element type work on positions: they compare elements by their row
//! encoding, choose positions, and gather the chosen elements once.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayBuilder, ArrayRef, AsArray, ListArray, StringBuilder, StructArray, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{concat, take};
use arrow::datatypes::Field;
use arrow::row::{Row, RowConverter, Rows, SortField};

use super::{Batch, Run, failure};

const MOST_ELEMENTS_IN_A_BATCH: usize = 1 << 28;

pub(crate) fn take_rows(source: &dyn Array, indices: Vec<u32>, nulls: Option<NullBuffer>) -> Run {
    if source.is_empty() {
        return Ok(arrow::array::new_null_array(source.data_type(), indices.len()));
    }
    Ok(take(source, &UInt32Array::new(indices.into(), nulls), None)?)
}

pub(crate) fn list_of(offsets: OffsetBuffer<i32>, elements: ArrayRef, nulls: Option<NullBuffer>) -> Run {
    let field = Arc::new(Field::new_list_field(elements.data_type().clone(), true));
    Ok(Arc::new(ListArray::try_new(field, offsets, elements, nulls)?))
}

/// The elements of a map.
pub(crate) fn pairs_of(keys: ArrayRef, values: ArrayRef) -> Run {
    let fields =
        [("key", &keys), ("value", &values)].map(|(name, array)| Field::new(name, array.data_type().clone(), true));
    Ok(Arc::new(StructArray::try_new(fields.into_iter().collect(), vec![keys, values], None)?))
}

/// The offsets and elements of a list column, without what lies outside its slice or under its NULLs.
pub(crate) fn flatten(array: &dyn Array) -> Run<(OffsetBuffer<i32>, ArrayRef)> {
    let list = array.as_list::<i32>();
    let offsets = list.offsets();
    let span = |row: usize| if list.is_valid(row) { offsets[row] as u32..offsets[row + 1] as u32 } else { 0..0 };
    let compact = OffsetBuffer::from_lengths((0..list.len()).map(|row| span(row).len()));
    let (first, count) = (offsets[0] as usize, compact[list.len()] as usize);
    if first + count == offsets[list.len()] as usize {
        return Ok((compact, list.values().slice(first, count)));
    }
    Ok((compact, take_rows(list.values(), (0..list.len()).flat_map(span).collect(), None)?))
}

/// The elements of several arguments, one after the other.
pub(crate) struct Lists {
    pub pool: ArrayRef,
    /// For each argument: where its elements start in the pool, its offsets unless it is a single element, its mask.
    arguments: Vec<(usize, Option<OffsetBuffer<i32>>, usize)>,
}

impl Lists {
    /// Pools the first `lists` arguments, and after them `singles` arguments that are one element each.
    pub fn new(batch: &Batch, lists: usize, singles: usize) -> Run<Self> {
        Self::of_parts(batch, lists, singles, |elements| elements.clone())
    }

    /// Pools the keys of a map, and the argument after it.
    pub fn keys_and_key(batch: &Batch) -> Run<Self> {
        Self::of_parts(batch, 1, 1, |pairs| pairs.as_struct().column(0).clone())
    }

    fn of_parts(batch: &Batch, lists: usize, singles: usize, part: fn(&ArrayRef) -> ArrayRef) -> Run<Self> {
        let (mut parts, mut arguments, mut start) = (Vec::new(), Vec::new(), 0);
        for index in 0..lists + singles {
            let (array, mask) = batch.raw(index);
            let (offsets, elements) = if index < lists {
                flatten(array).map(|(offsets, elements)| (Some(offsets), part(&elements)))?
            } else {
                (None, array.clone())
            };
            arguments.push((start, offsets, mask));
            start += elements.len();
            parts.push(elements);
        }
        Ok(Self { pool: concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?, arguments })
    }

    /// Where in the pool the elements of `argument` are.
    #[inline]
    pub fn span(&self, argument: usize, row: usize) -> Range<usize> {
        let (start, offsets, mask) = &self.arguments[argument];
        let row = row & mask;
        match offsets {
            Some(offsets) => start + offsets[row] as usize..start + offsets[row + 1] as usize,
            None => start + row..start + row + 1,
        }
    }

    /// The elements of every argument in turn.
    pub fn spans(&self, row: usize) -> impl Iterator<Item = usize> {
        (0..self.arguments.len()).flat_map(move |argument| self.span(argument, row))
    }
}

/// Values of any type in a form that compares and hashes. NULL is the least, and equals itself.
pub(crate) struct Keys(Rows);

impl Keys {
    pub fn new(values: &ArrayRef) -> Run<Self> {
        let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
        Ok(Self(converter.convert_columns(std::slice::from_ref(values))?))
    }

    #[inline]
    pub fn at(&self, index: usize) -> Row<'_> {
        self.0.row(index)
    }

    /// Where among `indices` the least or the greatest value is.
    pub fn extreme(&self, indices: impl Iterator<Item = usize>, wanted: Ordering) -> Option<usize> {
        indices.reduce(|best, next| if self.at(next).cmp(&self.at(best)) == wanted { next } else { best })
    }
}

impl Batch<'_> {
    /// An array result. `choose` appends the positions in `pool` of a row's elements.
    pub fn lists(&self, pool: &dyn Array, mut choose: impl FnMut(usize, &mut Vec<usize>)) -> Run {
        let (mut chosen, mut indices) = (Vec::new(), Vec::new());
        let (offsets, nulls) = self.offsets(|row| {
            chosen.clear();
            choose(row, &mut chosen);
            indices.extend(chosen.iter().map(|index| *index as u32));
            Ok(Some(chosen.len()))
        })?;
        list_of(offsets, take_rows(pool, indices, None)?, nulls)
    }

    /// An `ARRAY<STRING>` result. `write` appends a row's elements, or returns false for NULL before it appends any.
    pub fn text_lists(&self, mut write: impl FnMut(usize, &mut StringBuilder) -> Run<bool>) -> Run {
        let mut elements = StringBuilder::new();
        let (offsets, nulls) = self.offsets(|row| {
            let before = elements.len();
            Ok(write(row, &mut elements)?.then(|| elements.len() - before))
        })?;
        list_of(offsets, Arc::new(elements.finish()), nulls)
    }

    /// The offsets of an array result, from the length of each row.
    pub fn offsets(
        &self,
        mut length: impl FnMut(usize) -> Run<Option<usize>>,
    ) -> Run<(OffsetBuffer<i32>, Option<NullBuffer>)> {
        let (mut ends, mut end) = (vec![0], 0);
        let nulls = self.each_row_or_skip(|row, skip| {
            let length = if skip { None } else { length(row)? };
            end += length.unwrap_or(0);
            if end > MOST_ELEMENTS_IN_A_BATCH {
                return Err(failure("the arrays made from one batch of rows are too long; ask for shorter ones"));
            }
            ends.push(end as i32);
            Ok(length.is_some())
        })?;
        Ok((OffsetBuffer::new(ends.into()), nulls))
    }
}
