//! Arrow columns under construction, which can be cut back when a record turns out to be bad.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, BooleanBufferBuilder, Decimal128Array, ListArray, NullArray, PrimitiveArray,
    StringArray, StructArray, downcast_primitive,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowPrimitiveType, DataType, SchemaRef};
use weir_runtime::{Batch, JobError, Result};
use weir_types::{Column, SqlType, TypeKind, arrow_schema};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// What a decoder must know of a type, flat enough to branch on for each value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Null,
    Boolean,
    Integer { bits: u8 },
    Float,
    Double,
    Decimal { precision: u8, scale: u8 },
    Text,
    Bytes,
    Date,
    Time { precision: u8 },
    Timestamp { precision: u8, is_instant: bool },
    Array,
    Map,
    Row,
}

impl Shape {
    pub fn of(kind: &TypeKind) -> Self {
        match *kind {
            TypeKind::Null => Self::Null,
            TypeKind::Boolean => Self::Boolean,
            TypeKind::TinyInt => Self::Integer { bits: 8 },
            TypeKind::SmallInt => Self::Integer { bits: 16 },
            TypeKind::Int | TypeKind::IntervalYearMonth => Self::Integer { bits: 32 },
            TypeKind::BigInt | TypeKind::IntervalDayTime => Self::Integer { bits: 64 },
            TypeKind::Float => Self::Float,
            TypeKind::Double => Self::Double,
            TypeKind::Decimal { precision, scale } => Self::Decimal { precision, scale },
            TypeKind::Char(_) | TypeKind::VarChar(_) => Self::Text,
            TypeKind::Binary(_) | TypeKind::VarBinary(_) => Self::Bytes,
            TypeKind::Date => Self::Date,
            TypeKind::Time(precision) => Self::Time { precision },
            TypeKind::Timestamp(precision) => Self::Timestamp { precision, is_instant: false },
            TypeKind::TimestampLtz(precision) => Self::Timestamp { precision, is_instant: true },
            TypeKind::Array(_) => Self::Array,
            TypeKind::Map(..) | TypeKind::Multiset(_) => Self::Map,
            TypeKind::Row(_) => Self::Row,
        }
    }

    pub fn is_nested(self) -> bool {
        matches!(self, Self::Array | Self::Map | Self::Row)
    }
}

/// A shape uses only some of the vectors.
pub struct ColumnBuilder {
    pub shape: Shape,
    pub kind: TypeKind,
    len: usize,
    /// The rows that are NULL, so that other values pay nothing for validity.
    nulls: Vec<u32>,
    /// Those of the NULL rows that the input did not mention at all.
    absent: Vec<u32>,
    /// Every value of up to 64 bits: floats as their bits.
    words: Vec<i64>,
    decimals: Vec<i128>,
    /// A 0, and then where each row ends in `bytes` or in the only child.
    offsets: Vec<i32>,
    pub bytes: Vec<u8>,
    /// An array's elements, a map's rows of key and value, or a row's fields.
    pub children: Vec<ColumnBuilder>,
    /// The last timestamp up to its minute, as text and in seconds, since the next most likely shares it.
    pub(super) last_minute: Option<([u8; 16], i64)>,
}

impl ColumnBuilder {
    pub fn new(kind: &TypeKind) -> Self {
        let entries = |key: &SqlType, value: &SqlType| {
            vec![Self::new(&TypeKind::Row(vec![Column::new("key", key.clone()), Column::new("value", value.clone())]))]
        };
        let children = match kind {
            TypeKind::Array(element) => vec![Self::new(&element.kind)],
            TypeKind::Map(key, value) => entries(key, value),
            TypeKind::Multiset(element) => entries(element, &TypeKind::Int.into()),
            TypeKind::Row(fields) => fields.iter().map(|field| Self::new(&field.sql_type.kind)).collect(),
            _ => Vec::new(),
        };
        Self {
            shape: Shape::of(kind),
            kind: kind.clone(),
            len: 0,
            nulls: Vec::new(),
            absent: Vec::new(),
            words: Vec::new(),
            decimals: Vec::new(),
            offsets: vec![0],
            bytes: Vec::new(),
            children,
            last_minute: None,
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn push_word(&mut self, word: i64) {
        self.words.push(word);
        self.len += 1;
    }

    pub fn push_decimal(&mut self, unscaled: i128) {
        self.decimals.push(unscaled);
        self.len += 1;
    }

    /// Makes a value of what was added to `bytes`. [`Self::finish`] notices an offset that overflows.
    #[inline(always)]
    pub fn end_bytes(&mut self) {
        self.offsets.push(self.bytes.len() as i32);
        self.len += 1;
    }

    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.end_bytes();
    }

    /// Makes an array or a map of what was added to the child.
    pub fn end_list(&mut self) {
        self.offsets.push(self.children[0].len as i32);
        self.len += 1;
    }

    /// Makes a row of the value that was added to each child.
    #[inline(always)]
    pub fn end_row(&mut self) {
        self.len += 1;
    }

    pub fn push_null(&mut self) {
        self.nulls.push(self.len as u32);
        match self.shape {
            Shape::Decimal { .. } => self.push_decimal(0),
            Shape::Text | Shape::Bytes => self.end_bytes(),
            Shape::Array | Shape::Map => self.end_list(),
            Shape::Row => {
                self.children.iter_mut().for_each(Self::push_absent);
                self.end_row();
            }
            _ => self.push_word(0),
        }
    }

    pub fn push_absent(&mut self) {
        self.absent.push(self.len as u32);
        self.push_null();
    }

    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.binary_search(&(row as u32)).is_ok()
    }

    pub fn is_absent(&self, row: usize) -> bool {
        self.absent.binary_search(&(row as u32)).is_ok()
    }

    /// Where a row lies in `bytes` or in the child.
    pub fn span(&self, row: usize) -> std::ops::Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    pub fn text(&self, row: usize) -> &[u8] {
        &self.bytes[self.span(row)]
    }

    /// A hash that equal values share.
    pub fn fingerprint(&self, row: usize) -> u64 {
        let combine = |all: u64, part: u64| xxh3_64_with_seed(&part.to_le_bytes(), all);
        match self.shape {
            _ if self.is_null(row) => 0,
            Shape::Text | Shape::Bytes => xxh3_64(self.text(row)),
            Shape::Decimal { .. } => xxh3_64(&self.decimals[row].to_le_bytes()),
            Shape::Array | Shape::Map => self.span(row).map(|item| self.children[0].fingerprint(item)).fold(1, combine),
            Shape::Row => self.children.iter().map(|field| field.fingerprint(row)).fold(1, combine),
            _ => combine(1, self.words[row] as u64),
        }
    }

    /// Keeps the first `len` values, and drops the parts of one that is half built.
    pub fn truncate(&mut self, len: usize) {
        self.len = len;
        for rows in [&mut self.nulls, &mut self.absent] {
            rows.truncate(rows.partition_point(|row| (*row as usize) < len));
        }
        self.words.truncate(len);
        self.decimals.truncate(len);
        self.offsets.truncate(len + 1);
        let end = self.offsets[self.offsets.len() - 1] as usize;
        self.bytes.truncate(end);
        let child_len = if self.shape == Shape::Row { len } else { end };
        self.children.iter_mut().for_each(|child| child.truncate(child_len));
    }

    /// Takes the values, and checks that text is UTF-8.
    pub fn finish(&mut self) -> Result<ArrayRef> {
        // SAFETY: nothing is promised, since the text is checked.
        unsafe { self.finish_with(true) }
    }

    /// # Safety
    /// Unless `check_text`, every text value must be UTF-8.
    unsafe fn finish_with(&mut self, check_text: bool) -> Result<ArrayRef> {
        let (len, data_type) = (self.len, self.kind.to_arrow());
        if self.bytes.len().max(self.children.first().map_or(0, Self::len)) > i32::MAX as usize {
            return Err(JobError::input("one column of a batch holds more than 2 GiB"));
        }
        let nulls = self.take_nulls();
        // SAFETY: the caller's promise covers the children.
        let children = self.children.iter_mut().map(|child| unsafe { child.finish_with(check_text) });
        let mut children = children.collect::<Result<Vec<_>>>()?;
        macro_rules! primitive {
            ($arrow_type:ty) => {
                self.take_words::<$arrow_type>(nulls, data_type.clone())
            };
        }
        Ok(match &data_type {
            DataType::Null => {
                self.words.clear();
                Arc::new(NullArray::new(len))
            }
            DataType::Boolean => {
                let values = BooleanBuffer::collect_bool(len, |row| self.words[row] != 0);
                self.words.clear();
                Arc::new(BooleanArray::new(values, nulls))
            }
            DataType::Decimal128(..) => {
                Arc::new(Decimal128Array::new(take(&mut self.decimals).into(), nulls).with_data_type(data_type))
            }
            DataType::Utf8 => {
                let (offsets, bytes) = (self.take_offsets(), Buffer::from_vec(take(&mut self.bytes)));
                if check_text {
                    Arc::new(StringArray::try_new(offsets, bytes, nulls)?)
                } else {
                    // SAFETY: the offsets lie inside the bytes, and the caller vouches for the text.
                    Arc::new(unsafe { StringArray::new_unchecked(offsets, bytes, nulls) })
                }
            }
            DataType::Binary => {
                Arc::new(BinaryArray::try_new(self.take_offsets(), Buffer::from_vec(take(&mut self.bytes)), nulls)?)
            }
            DataType::List(field) => {
                Arc::new(ListArray::try_new(Arc::clone(field), self.take_offsets(), children.remove(0), nulls)?)
            }
            DataType::Struct(fields) => {
                Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls, len)?)
            }
            other => downcast_primitive! {
                other => (primitive),
                _ => return Err(JobError::internal(format!("no column of type {other} can be built"))),
            },
        })
    }

    /// Also starts the count of rows again.
    fn take_nulls(&mut self) -> Option<NullBuffer> {
        let len = std::mem::take(&mut self.len);
        self.absent.clear();
        (!self.nulls.is_empty()).then(|| {
            let mut valid = BooleanBufferBuilder::new(len);
            valid.append_n(len, true);
            self.nulls.drain(..).for_each(|row| valid.set_bit(row as usize, false));
            NullBuffer::new(valid.finish())
        })
    }

    fn take_offsets(&mut self) -> OffsetBuffer<i32> {
        let offsets = take(&mut self.offsets);
        self.offsets.push(0);
        OffsetBuffer::new(offsets.into())
    }

    fn take_words<T: ArrowPrimitiveType>(&mut self, nulls: Option<NullBuffer>, data_type: DataType) -> ArrayRef {
        let buffer = match size_of::<T::Native>() {
            1 => Buffer::from_vec(self.words.drain(..).map(|word| word as i8).collect()),
            2 => Buffer::from_vec(self.words.drain(..).map(|word| word as i16).collect()),
            4 => Buffer::from_vec(self.words.drain(..).map(|word| word as i32).collect()),
            _ => Buffer::from_vec(take(&mut self.words)),
        };
        Arc::new(PrimitiveArray::<T>::new(ScalarBuffer::from(buffer), nulls).with_data_type(data_type))
    }
}

/// Leaves room for a next batch that is a little larger, so that it need not be moved as it grows.
fn take<T>(values: &mut Vec<T>) -> Vec<T> {
    std::mem::replace(values, Vec::with_capacity(values.len() + values.len() / 8 + 32))
}

/// The rows of a batch under construction.
pub struct Rows {
    pub row: ColumnBuilder,
    schema: SchemaRef,
}

impl Rows {
    pub fn new(columns: Vec<Column>) -> Self {
        Self { schema: arrow_schema(&columns), row: ColumnBuilder::new(&TypeKind::Row(columns)) }
    }

    /// # Safety
    /// Every text value must be UTF-8.
    pub unsafe fn take_batch(&mut self) -> Result<Batch> {
        let len = self.row.len;
        self.row.take_nulls();
        // SAFETY: the caller promises it.
        let columns = self.row.children.iter_mut().map(|column| unsafe { column.finish_with(false) });
        Batch::new(Arc::clone(&self.schema), columns.collect::<Result<_>>()?, len, None)
    }
}
