//! Functions that keep their rows in order of arrival. A retraction removes the earliest equal row.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, StringBuilder};
use arrow::datatypes::DataType;
use weir_runtime::{JobError, Result, rows};
use weir_state::keys::ByteRows;
use weir_state::{Malformed, varint};

use super::{lists, too_large};
use crate::aggregate::column::{Fold, State};
use crate::aggregate::registry::Kind;
use crate::aggregate::scalar::encode_rows;

/// Encoded rows, in order.
pub(super) trait Elements: State {
    fn change(&mut self, row: &[u8], adds: bool);
    fn iter(&self) -> impl Iterator<Item = &[u8]>;

    fn last(&self) -> Option<&[u8]> {
        self.iter().last()
    }
}

/// For inserts: each row behind its length, in one buffer.
#[derive(Default)]
pub(super) struct Packed(Vec<u8>);

impl Elements for Packed {
    fn change(&mut self, row: &[u8], _: bool) {
        varint::put_bytes(&mut self.0, row);
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || varint::take_bytes(&mut rest).ok())
    }
}

impl State for Packed {
    fn merge(&mut self, other: &Self, _: bool) {
        self.0.extend(&other.0);
    }

    fn encode(&self, out: &mut Vec<u8>) {
        varint::put_bytes(out, &self.0);
    }

    fn decode(input: &mut &[u8]) -> Result<Self, Malformed> {
        Ok(Self(varint::take_bytes(input)?.to_vec()))
    }

    fn heap_bytes(&self) -> usize {
        self.0.capacity()
    }
}

/// For changes: the rows by the number of their arrival, and by value.
#[derive(Default)]
pub(super) struct Sequence {
    by_arrival: BTreeMap<u64, Arc<[u8]>>,
    by_value: BTreeSet<(Arc<[u8]>, u64)>,
    row_bytes: usize,
}

impl Elements for Sequence {
    fn change(&mut self, row: &[u8], adds: bool) {
        let row = Arc::<[u8]>::from(row);
        if adds {
            let arrival = self.by_arrival.last_key_value().map_or(0, |(last, _)| last + 1);
            self.row_bytes += row.len();
            self.by_arrival.insert(arrival, Arc::clone(&row));
            self.by_value.insert((row, arrival));
        } else if let Some((row, arrival)) =
            self.by_value.extract_if((Arc::clone(&row), 0)..(row, u64::MAX), |_| true).next()
        {
            self.row_bytes -= row.len();
            self.by_arrival.remove(&arrival);
        }
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.by_arrival.values().map(|row| &row[..])
    }

    fn last(&self) -> Option<&[u8]> {
        self.by_arrival.last_key_value().map(|(_, row)| &row[..])
    }
}

impl State for Sequence {
    fn merge(&mut self, other: &Self, _: bool) {
        other.iter().for_each(|row| self.change(row, true));
    }

    fn encode(&self, out: &mut Vec<u8>) {
        varint::put(out, self.by_arrival.len() as u64);
        self.iter().for_each(|row| varint::put_bytes(out, row));
    }

    fn decode(input: &mut &[u8]) -> Result<Self, Malformed> {
        let mut sequence = Self::default();
        for _ in 0..varint::take(input)? {
            sequence.change(varint::take_bytes(input)?, true);
        }
        Ok(sequence)
    }

    /// Two nodes, each with room for 11 entries and about half full.
    fn heap_bytes(&self) -> usize {
        self.row_bytes + self.by_arrival.len().div_ceil(6) * 2 * 11 * size_of::<(u64, Arc<[u8]>)>()
    }
}

pub(super) struct List<E> {
    kind: Kind,
    types: Vec<DataType>,
    elements: PhantomData<E>,
}

impl<E> List<E> {
    pub fn new(kind: Kind, types: Vec<DataType>) -> Self {
        Self { kind, types, elements: PhantomData }
    }
}

impl<E: Elements> Fold for List<E> {
    type State = E;
    type Values = ByteRows;

    fn required<'a>(&self, arguments: &'a [ArrayRef]) -> &'a [ArrayRef] {
        match self.kind {
            Kind::JsonObject { nulls: false } => &arguments[1..],
            kind if kind.keeps_nulls() => &[],
            _ => &arguments[..1],
        }
    }

    fn read(&self, arguments: &[ArrayRef]) -> Result<ByteRows> {
        Ok(encode_rows(arguments))
    }

    fn fold(elements: &mut E, rows: &ByteRows, row: usize, adds: bool) {
        elements.change(rows.get(row), adds);
    }

    fn evaluate<'a>(&self, groups: impl ExactSizeIterator<Item = &'a E>) -> Result<ArrayRef> {
        if let Kind::FirstValue | Kind::LastValue | Kind::SingleValue = self.kind {
            let pick = |elements: &'a E| match self.kind {
                Kind::SingleValue if elements.iter().nth(1).is_some() => {
                    Err(JobError::input("a subquery that must give a single value gave more than one row"))
                }
                Kind::LastValue => Ok(elements.last().unwrap_or(&[0])),
                _ => Ok(elements.iter().next().unwrap_or(&[0])),
            };
            return rows::take_column(&self.types[0], &mut groups.map(pick).collect::<Result<Vec<_>>>()?);
        }
        let (mut all, mut ranges) = (Vec::new(), Vec::new());
        for elements in groups {
            let start = all.len();
            all.extend(elements.iter());
            ranges.push(start..all.len());
        }
        let mut columns = rows::decode(&self.types, all)?;
        if let Kind::ArrayAgg { .. } = self.kind {
            return lists(columns.remove(0), ranges.iter().map(|range| Some(range.len()).filter(|length| *length > 0)));
        }
        let columns: Vec<_> = columns.iter().map(AsArray::as_string).collect();
        let (mut results, mut text) = (StringBuilder::new(), String::new());
        for range in ranges {
            text.clear();
            let is_null = self.kind == Kind::ListAgg && range.is_empty();
            match self.kind {
                Kind::JsonObject { .. } => write_object(columns[0], columns[1], range, &mut text)?,
                Kind::JsonArray { .. } => write_array(columns[0], range, &mut text),
                _ => write_joined(columns[0], columns.get(1).copied(), range, &mut text),
            }
            i32::try_from(results.values_slice().len() + text.len()).map_err(|_| too_large())?;
            results.append_option((!is_null).then_some(&text));
        }
        Ok(Arc::new(results.finish()))
    }
}

fn write_joined(values: &StringArray, separators: Option<&StringArray>, rows: Range<usize>, text: &mut String) {
    for row in rows.clone() {
        if row > rows.start {
            text.push_str(separators.map_or(",", |separators| separators.value(row)));
        }
        text.push_str(values.value(row));
    }
}

fn json_at(values: &StringArray, row: usize) -> &str {
    if values.is_null(row) { "null" } else { values.value(row) }
}

fn write_array(values: &StringArray, rows: Range<usize>, text: &mut String) {
    text.push('[');
    text.extend(rows.flat_map(|row| [",", json_at(values, row)]).skip(1));
    text.push(']');
}

/// Writes the keys in order, as Flink does.
fn write_object(keys: &StringArray, values: &StringArray, rows: Range<usize>, text: &mut String) -> Result<()> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_unstable_by_key(|row| keys.value(*row));
    text.push('{');
    for (position, row) in rows.iter().enumerate() {
        if keys.is_null(*row) {
            return Err(JobError::input("a key of JSON_OBJECTAGG is NULL; filter such rows out"));
        }
        let key = serde_json::to_string(keys.value(*row)).map_err(JobError::internal)?;
        if position > 0 && keys.value(rows[position - 1]) == keys.value(*row) {
            return Err(JobError::input(format!("JSON_OBJECTAGG got the duplicate key {key}; keys must be unique")));
        }
        text.extend([if position > 0 { "," } else { "" }, &key, ":", json_at(values, *row)]);
    }
    text.push('}');
    Ok(())
}
