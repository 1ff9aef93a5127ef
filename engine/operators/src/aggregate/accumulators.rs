//! The accumulators of a query's aggregates, as columns that slots index.
//!
//! A slot's stored form is its number of rows, each `DISTINCT` set, and then each aggregate's
//! accumulator. Every part says where it ends.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use weir_runtime::{Batch, Result};
use weir_state::keyed::{Entries, NO_SLOT, Slot};
use weir_state::{Malformed, varint};

use super::column::{Accumulator, Merge, Reading, Rows, without_nulls};
use super::distinct::{self, MOST_SHARERS, Sets};
use super::registry::Kind;
use super::{AggregateCall, functions};

pub struct Accumulators {
    calls: Arc<[AggregateCall]>,
    /// How many rows each slot holds.
    rows: Vec<i64>,
    /// One for each call. `COUNT(*)` needs none.
    columns: Vec<Option<Box<dyn Accumulator>>>,
    distinct: Vec<Distinct>,
    /// The input column in which a row may have accumulators that stand in its place.
    combined: Option<usize>,
}

struct Distinct {
    sets: Box<dyn Sets>,
    /// The positions of the calls that share the sets.
    sharers: Vec<usize>,
}

/// The rows for which a call's `FILTER` is true, if it has one.
fn filter_of(call: &AggregateCall, rows: &RecordBatch) -> Option<BooleanBuffer> {
    let condition = rows.column(call.filter?).as_boolean();
    Some(condition.nulls().map_or_else(|| condition.values().clone(), |nulls| nulls.inner() & condition.values()))
}

impl Accumulators {
    /// With `retracts`, they take `-U` and `-D` rows too, which costs some functions more memory.
    pub fn new(calls: Arc<[AggregateCall]>, retracts: bool) -> Self {
        let mut distinct: Vec<Distinct> = Vec::new();
        for (position, call) in calls.iter().enumerate().filter(|(_, call)| call.function.distinct) {
            let keeps_nulls = call.function.kind.keeps_nulls();
            let can_share = |shared: &&mut Distinct| {
                let first = &calls[shared.sharers[0]];
                let is_alike = first.arguments == call.arguments && first.function.kind.keeps_nulls() == keeps_nulls;
                is_alike && !retracts && shared.sharers.len() < MOST_SHARERS
            };
            match distinct.iter_mut().find(can_share) {
                Some(shared) => shared.sharers.push(position),
                None => distinct.push(Distinct {
                    sets: distinct::sets(call.function.argument_types(), retracts, keeps_nulls),
                    sharers: vec![position],
                }),
            }
        }
        let column =
            |call: &AggregateCall| (!call.counts_rows()).then(|| functions::accumulator(&call.function, retracts));
        Self { columns: calls.iter().map(column).collect(), calls, rows: Vec::new(), distinct, combined: None }
    }

    pub(super) fn with_combined(self, combined: Option<usize>) -> Self {
        Self { combined, ..self }
    }

    /// For rows that are retracted in the order in which they were added.
    pub fn sliding(calls: Arc<[AggregateCall]>) -> Self {
        let mut own = Self::new(calls, true);
        for (call, column) in own.calls.iter().zip(&mut own.columns) {
            *column = functions::sliding_accumulator(&call.function).or(column.take());
        }
        own
    }

    /// How many rows a slot holds.
    #[inline]
    pub fn rows(&self, slot: Slot) -> i64 {
        self.rows[slot as usize]
    }

    /// Adds or retracts each row in its slot, in order. A row whose slot is [`NO_SLOT`] is passed over.
    /// So is a retraction from a slot with no rows, as of state that has expired: it gets `NO_SLOT`.
    pub fn fold(&mut self, batch: &Batch, slots: &mut [Slot]) -> Result<()> {
        if self.merge_combined(batch, slots)? == slots.len() {
            return Ok(());
        }
        let kinds = batch.kinds.as_deref();
        for (row, slot) in slots.iter_mut().enumerate() {
            match self.rows.get_mut(*slot as usize) {
                Some(count) if kinds.is_none_or(|kinds| kinds[row].adds()) => *count += 1,
                Some(count) if *count > 0 => *count -= 1,
                _ => *slot = NO_SLOT,
            }
        }
        self.fold_columns(batch, Rows { slots, kinds, selected: None, readings: &[] })
    }

    /// Merges the rows that hold accumulators, gives them `NO_SLOT`, and says how many there were.
    fn merge_combined(&mut self, batch: &Batch, slots: &mut [Slot]) -> Result<usize> {
        let stored = self.combined.map(|column| batch.rows.column(column).as_binary::<i32>());
        let Some(stored) = stored.filter(|stored| stored.null_count() < stored.len()) else { return Ok(0) };
        let (mut groups, mut into) = (Self::new(Arc::clone(&self.calls), false), Vec::new());
        groups.grow(stored.len() - stored.null_count());
        for (stored, slot) in stored.iter().zip(slots).filter_map(|(stored, slot)| Some((stored?, slot))) {
            groups.decode(into.len() as Slot, stored)?;
            into.push(std::mem::replace(slot, NO_SLOT));
        }
        self.merge(&groups, &(0..into.len() as Slot).collect::<Vec<_>>(), &into)?;
        Ok(into.len())
    }

    /// Folds rows, of which the last comes before the last reading, and gives a column for each call
    /// with its result at each reading. Every row has a slot, and is added before it is retracted.
    pub fn fold_and_read(&mut self, batch: &Batch, slots: &[Slot], readings: &[Reading]) -> Result<Vec<ArrayRef>> {
        let mut steps = slots.iter().enumerate().peekable();
        let counts: ArrayRef = Arc::new(Int64Array::from_iter_values(readings.iter().map(|reading| {
            while let Some((row, slot)) = steps.next_if(|(row, _)| *row < reading.after as usize) {
                self.rows[*slot as usize] += if batch.kind(row).adds() { 1 } else { -1 };
            }
            self.rows(reading.slot)
        })));
        self.fold_columns(batch, Rows { slots, kinds: batch.kinds.as_deref(), selected: None, readings })?;
        let results = self.columns.iter_mut();
        results.map(|column| column.as_mut().map_or_else(|| Ok(Arc::clone(&counts)), |it| it.take_readings())).collect()
    }

    fn fold_columns(&mut self, batch: &Batch, rows: Rows<'_>) -> Result<()> {
        for (call, column) in self.calls.iter().zip(&mut self.columns).filter(|(call, _)| !call.function.distinct) {
            if let Some(column) = column {
                let selected = filter_of(call, &batch.rows);
                column.fold(&batch.select(&call.arguments), Rows { selected: selected.as_ref(), ..rows })?;
            }
        }
        for distinct in &mut self.distinct {
            let first = &self.calls[distinct.sharers[0]];
            let arguments = batch.select(&first.arguments);
            let mut marks = vec![0; rows.slots.len()];
            for (bit, sharer) in distinct.sharers.iter().enumerate() {
                match filter_of(&self.calls[*sharer], &batch.rows) {
                    Some(selected) => selected.set_indices().for_each(|row| marks[row] |= 1 << bit),
                    None => marks.iter_mut().for_each(|mark| *mark |= 1 << bit),
                }
            }
            let present = without_nulls(None, if first.function.kind.keeps_nulls() { &[] } else { &arguments });
            if let Some(present) = present {
                (!&present).set_indices().for_each(|row| marks[row] = 0);
            }
            distinct.fold(&mut self.columns, &arguments, rows, marks)?;
        }
        Ok(())
    }

    /// Adds the rows of `other`'s slots `from` to the slots `into`, as the later ones.
    pub fn merge(&mut self, other: &Self, from: &[Slot], into: &[Slot]) -> Result<()> {
        self.combine(other, Merge { from, into, subtract: false })
    }

    /// Whether [`Self::subtract`] may be called.
    pub fn can_subtract(&self) -> bool {
        self.distinct.is_empty() && self.columns.iter().flatten().all(|column| column.can_subtract())
    }

    /// Undoes a merge.
    pub fn subtract(&mut self, other: &Self, from: &[Slot], into: &[Slot]) -> Result<()> {
        self.combine(other, Merge { from, into, subtract: true })
    }

    fn combine(&mut self, other: &Self, merge: Merge<'_>) -> Result<()> {
        for (from, into) in merge.from.iter().zip(merge.into) {
            self.rows[*into as usize] += if merge.subtract { -other.rows(*from) } else { other.rows(*from) };
        }
        for ((call, own), other) in self.calls.iter().zip(&mut self.columns).zip(&other.columns) {
            if let (false, Some(own), Some(other)) = (call.function.distinct, own, other) {
                own.merge(other.as_ref(), merge)?;
            }
        }
        for (own, other) in self.distinct.iter_mut().zip(&other.distinct) {
            let shows_order = own.sharers.iter().any(|sharer| self.calls[*sharer].function.kind != Kind::Count);
            let (values, slots, marks) = other.sets.contents(merge, shows_order)?;
            if !slots.is_empty() {
                own.fold(
                    &mut self.columns,
                    &values,
                    Rows { slots: &slots, kinds: None, selected: None, readings: &[] },
                    marks,
                )?;
            }
        }
        Ok(())
    }

    /// The results of these slots, as a column for each call.
    pub fn evaluate(&self, slots: &[Slot]) -> Result<Vec<ArrayRef>> {
        let counts = || Arc::new(Int64Array::from_iter_values(slots.iter().map(|slot| self.rows(*slot)))) as ArrayRef;
        self.columns
            .iter()
            .map(|column| column.as_ref().map_or_else(|| Ok(counts()), |it| it.evaluate(slots)))
            .collect()
    }

    /// Fills an empty slot from the front of `input`, where [`Entries::encode`] wrote one.
    pub fn take(&mut self, slot: Slot, input: &mut &[u8]) -> Result<(), Malformed> {
        self.rows[slot as usize] = varint::take(input)? as i64;
        self.distinct.iter_mut().try_for_each(|distinct| distinct.sets.decode(slot, input))?;
        self.columns.iter_mut().flatten().try_for_each(|column| column.decode(slot, input))
    }
}

impl Distinct {
    fn fold(
        &mut self,
        columns: &mut [Option<Box<dyn Accumulator>>],
        arguments: &[ArrayRef],
        rows: Rows<'_>,
        mut marks: Vec<u64>,
    ) -> Result<()> {
        self.sets.mark(arguments, rows, &mut marks)?;
        self.sharers.iter().enumerate().try_for_each(|(bit, sharer)| {
            let selected = BooleanBuffer::collect_bool(marks.len(), |row| marks[row] >> bit & 1 == 1);
            let column = columns[*sharer].as_mut().expect("a DISTINCT call has arguments");
            column.fold(arguments, Rows { selected: Some(&selected), ..rows })
        })
    }
}

impl Entries for Accumulators {
    fn grow(&mut self, slots: usize) {
        if slots > self.rows.len() {
            self.rows.resize(slots, 0);
            self.distinct.iter_mut().for_each(|distinct| distinct.sets.grow(slots));
            self.columns.iter_mut().flatten().for_each(|column| column.grow(slots));
        }
    }

    fn reset(&mut self, slot: Slot) {
        self.rows[slot as usize] = 0;
        self.distinct.iter_mut().for_each(|distinct| distinct.sets.reset(slot));
        self.columns.iter_mut().flatten().for_each(|column| column.reset(slot));
    }

    fn encode(&self, slot: Slot, out: &mut Vec<u8>) {
        varint::put(out, self.rows(slot) as u64);
        self.distinct.iter().for_each(|distinct| distinct.sets.encode(slot, out));
        self.columns.iter().flatten().for_each(|column| column.encode(slot, out));
    }

    fn decode(&mut self, slot: Slot, mut bytes: &[u8]) -> Result<(), Malformed> {
        self.take(slot, &mut bytes)?;
        if bytes.is_empty() { Ok(()) } else { Err(Malformed) }
    }

    fn heap_bytes(&mut self) -> usize {
        self.rows.capacity() * size_of::<i64>()
            + self.distinct.iter().map(|distinct| distinct.sets.heap_bytes()).sum::<usize>()
            + self.columns.iter().flatten().map(|column| column.heap_bytes()).sum::<usize>()
    }
}
