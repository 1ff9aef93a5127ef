//! `DISTINCT`: the values that each group has seen, so that its aggregates get each value once.
//!
//! Over inserts, aggregates of the same arguments share one set, whatever their filters, and a
//! value's *mark* has a bit for each. Over changes a set serves one aggregate, and a mark is a count.

use std::borrow::Borrow;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray};
use arrow::datatypes::DataType;
use hashbrown::HashTable;
use weir_runtime::{Result, rows};
use weir_state::keyed::Slot;
use weir_state::{Malformed, varint};

use super::column::{Merge, Rows};
use super::scalar::{Scalar, encode_rows, with_scalar};

/// The most aggregates that share a set.
pub(super) const MOST_SHARERS: usize = 64;

/// The sets of all slots.
pub(super) trait Sets: Send {
    fn grow(&mut self, slots: usize);
    fn reset(&mut self, slot: Slot);
    fn encode(&self, slot: Slot, out: &mut Vec<u8>);
    fn decode(&mut self, slot: Slot, input: &mut &[u8]) -> Result<(), Malformed>;
    fn heap_bytes(&self) -> usize;
    /// Adds or takes away each row's mark, and replaces it by the bits of the aggregates that must see the row.
    fn mark(&mut self, arguments: &[ArrayRef], rows: Rows<'_>, marks: &mut [u64]) -> Result<()>;
    /// The values and marks of the slots to merge from, each with the slot to merge into. Unless they are
    /// `sorted`, their order depends on each set's history.
    fn contents(&self, merge: Merge<'_>, sorted: bool) -> Result<(Vec<ArrayRef>, Vec<Slot>, Vec<u64>)>;
}

/// With `keeps_nulls`, NULL is a value like any other.
pub(super) fn sets(types: Vec<DataType>, counted: bool, keeps_nulls: bool) -> Box<dyn Sets> {
    let held_as = if keeps_nulls { &[DataType::Binary][..] } else { &types };
    with_scalar!(held_as, T => Box::new(SetsOf::<T> { sets: Vec::new(), held: 0, types, counted, keeps_nulls }))
}

type Set<T> = HashTable<(<T as ToOwned>::Owned, u64)>;

struct SetsOf<T: Scalar + ?Sized> {
    sets: Vec<Set<T>>,
    held: usize,
    types: Vec<DataType>,
    counted: bool,
    /// If so, a value is an encoded row.
    keeps_nulls: bool,
}

fn insert<T: Scalar + ?Sized>(set: &mut Set<T>, value: T::Owned, mark: u64, held: &mut usize) {
    let hash_of = |value: &T::Owned| value.borrow().quick_hash();
    *held = *held + value.borrow().heap_bytes() - set.allocation_size();
    set.insert_unique(hash_of(&value), (value, mark), |(value, _)| hash_of(value));
    *held += set.allocation_size();
}

impl<T: Scalar + ?Sized> Sets for SetsOf<T> {
    fn grow(&mut self, slots: usize) {
        self.sets.resize_with(slots, HashTable::new);
    }

    fn reset(&mut self, slot: Slot) {
        let set = std::mem::take(&mut self.sets[slot as usize]);
        self.held -= set.allocation_size() + set.iter().map(|(value, _)| value.borrow().heap_bytes()).sum::<usize>();
    }

    fn encode(&self, slot: Slot, out: &mut Vec<u8>) {
        let set = &self.sets[slot as usize];
        varint::put(out, set.len() as u64);
        for (value, mark) in set {
            value.borrow().put(out);
            varint::put(out, *mark);
        }
    }

    fn decode(&mut self, slot: Slot, input: &mut &[u8]) -> Result<(), Malformed> {
        for _ in 0..varint::take(input)? {
            insert::<T>(&mut self.sets[slot as usize], T::take(input)?, varint::take(input)?, &mut self.held);
        }
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        self.held + self.sets.capacity() * size_of::<Set<T>>()
    }

    fn mark(&mut self, arguments: &[ArrayRef], rows: Rows<'_>, marks: &mut [u64]) -> Result<()> {
        let values = match self.keeps_nulls {
            true => T::read(&[Arc::new(BinaryArray::from_iter_values(encode_rows(arguments).iter()))])?,
            false => T::read(arguments)?,
        };
        let (counted, held) = (self.counted, &mut self.held);
        rows.for_each(&mut self.sets, |set, row, adds| {
            let (value, mark) = (T::at(&values, row), marks[row]);
            if mark == 0 {
                return;
            }
            marks[row] = match set.find_entry(value.quick_hash(), |(known, _)| known.borrow() == value) {
                Ok(entry) if !counted => {
                    let (_, bits) = entry.into_mut();
                    mark & !std::mem::replace(bits, *bits | mark)
                }
                Ok(entry) if !adds && entry.get().1 <= mark => {
                    entry.remove();
                    *held -= value.heap_bytes();
                    1
                }
                Ok(entry) => {
                    let (_, count) = entry.into_mut();
                    *count = if adds { *count + mark } else { *count - mark };
                    0
                }
                Err(absent) if adds => {
                    insert::<T>(absent.into_table(), value.to_owned(), mark, held);
                    if counted { 1 } else { mark }
                }
                Err(_) => 0,
            };
        });
        Ok(())
    }

    fn contents(&self, merge: Merge<'_>, sorted: bool) -> Result<(Vec<ArrayRef>, Vec<Slot>, Vec<u64>)> {
        let (mut all, mut slots) = (Vec::new(), Vec::new());
        for (from, into) in merge.from.iter().zip(merge.into) {
            all.extend(&self.sets[*from as usize]);
            if sorted {
                all[slots.len()..].sort_unstable();
            }
            slots.resize(all.len(), *into);
        }
        let values = all.iter().map(|(value, _)| Some(value.borrow()));
        let columns = match self.keeps_nulls {
            true => {
                rows::decode(&self.types, T::array(&DataType::Binary, values)?.as_binary::<i32>().iter().flatten())?
            }
            false => T::arrays(&self.types, values)?,
        };
        Ok((columns, slots, all.iter().map(|(_, mark)| *mark).collect()))
    }
}
