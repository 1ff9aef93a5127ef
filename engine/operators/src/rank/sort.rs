//! `ORDER BY` in batch mode: a merge sort whose runs are panes of keyed state, and so spill like any other.
//!
//! A run is stored as numbered blocks of records, each a sort key, a row, and whether the row is added.
//! Merging holds one block of each run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use weir_runtime::{
    Batch, Operator, OperatorFactory, Output, Result, RowKind, Snapshot, StateDescriptor, TaskContext, rows,
};
use weir_state::keyed::{KeyedState, NO_SLOT, Pane, Values};
use weir_state::keys::{ByteRows, Keys};
use weir_state::{Malformed, varint};

use crate::ordering::{Changes, OrderedInput, encode_sort_keys};

const RUN_BYTES: usize = if cfg!(test) { 600 } else { 16 << 20 };
const BLOCK_BYTES: usize = if cfg!(test) { 100 } else { 64 << 10 };

/// Inserts all rows, in order, when the input ends. The input has no partition columns.
#[derive(Clone, Debug)]
pub struct Sort {
    pub state_name: String,
    pub input: OrderedInput,
}

impl Sort {
    pub fn states(&self) -> Vec<StateDescriptor> {
        vec![self.input.state(&self.state_name, "sorted runs")]
    }
}

impl OperatorFactory for Sort {
    fn create(&self, context: &TaskContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new(SortOperator {
            input: self.input.clone(),
            runs: context.keyed_state(&self.state_name, Values::default)?,
            unsorted: ByteRows::default(),
            changes: Changes::new(&self.input.columns, self.input.types()),
        }))
    }
}

type Block = Vec<u8>;

fn block_key(number: u64) -> Keys {
    let mut keys = Keys::default();
    keys.push(&number.to_be_bytes());
    keys
}

/// A run's next record.
struct Cursor {
    run: Pane,
    next_block: u64,
    block: Vec<u8>,
    key: Range<usize>,
    row: Range<usize>,
    adds: bool,
}

impl Cursor {
    fn place(&self) -> (&[u8], Pane) {
        (&self.block[self.key.clone()], self.run)
    }

    /// Moves to the next record, and says whether there is one.
    fn advance(&mut self, runs: &mut KeyedState<Values<Block>>) -> Result<bool> {
        if self.row.end == self.block.len() {
            let mut slots = Vec::new();
            let table = runs.find(self.run, &block_key(self.next_block), &mut slots)?;
            if slots == [NO_SLOT] {
                return Ok(false);
            }
            self.block.clone_from(table.entries.get(slots[0]));
            (self.next_block, self.row) = (self.next_block + 1, 0..0);
            runs.trim()?;
        }
        let mut rest = &self.block[self.row.end..];
        let take_range = |rest: &mut &[u8]| {
            let len = varint::take_bytes(rest)?.len();
            let end = self.block.len() - rest.len();
            Ok::<_, Malformed>(end - len..end)
        };
        self.key = take_range(&mut rest)?;
        self.adds = varint::take_array(&mut rest)? == [1];
        self.row = take_range(&mut rest)?;
        Ok(true)
    }
}

impl Ord for Cursor {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.place().cmp(&other.place())
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.place() == other.place()
    }
}

impl Eq for Cursor {}

struct SortOperator {
    input: OrderedInput,
    runs: KeyedState<Values<Block>>,
    /// The records that are in no run yet.
    unsorted: ByteRows,
    changes: Changes,
}

impl SortOperator {
    fn write_run(&mut self) -> Result<()> {
        let keyed = self.unsorted.iter().map(|record| Ok((varint::take_bytes(&mut { record })?, record)));
        let mut records: Vec<_> = keyed.collect::<Result<_, Malformed>>()?;
        records.sort_by_key(|(key, _)| *key);
        let run = self.runs.panes().next_back().map_or(0, |last| last + 1);
        let (mut records, mut slots) = (records.iter().peekable(), Vec::new());
        for number in 0.. {
            if records.peek().is_none() {
                break;
            }
            let block = self.runs.update(run, &block_key(number), &mut slots)?.entries.get_mut(slots[0]);
            while let Some((_, record)) = records.next_if(|_| block.len() < BLOCK_BYTES) {
                block.extend_from_slice(record);
            }
            block.shrink_to_fit();
        }
        self.unsorted.clear();
        Ok(self.runs.trim()?)
    }
}

impl Operator for SortOperator {
    fn process(&mut self, _: usize, batch: Batch, _: &mut dyn Output) -> Result<()> {
        let (mut keys, mut encoded) = (ByteRows::default(), ByteRows::default());
        encode_sort_keys(&self.input.order, batch.rows.columns(), batch.len(), &mut keys);
        rows::encode(batch.rows.columns(), batch.len(), &mut encoded);
        for (nth, (key, row)) in keys.iter().zip(encoded.iter()).enumerate() {
            // With the row in its key, a retraction is sorted next to what it retracts.
            let tie_breaker = if self.input.retracts { row } else { &[] };
            self.unsorted.push_with(|record| {
                varint::put(record, (key.len() + tie_breaker.len()) as u64);
                record.extend_from_slice(key);
                record.extend_from_slice(tie_breaker);
                record.push(batch.kind(nth).adds().into());
                varint::put_bytes(record, row);
            });
        }
        if self.unsorted.byte_size() >= RUN_BYTES { self.write_run() } else { Ok(()) }
    }

    fn finish(&mut self, out: &mut dyn Output) -> Result<()> {
        self.write_run()?;
        let runs: Vec<_> = self.runs.panes().collect();
        let mut cursors = BinaryHeap::new();
        for run in runs.iter().copied() {
            let mut cursor = Cursor { run, next_block: 0, block: Vec::new(), key: 0..0, row: 0..0, adds: true };
            if cursor.advance(&mut self.runs)? {
                cursors.push(Reverse(cursor));
            }
        }
        // A row is emitted once a different one follows, as often as it was added and not retracted.
        let (mut held, mut copies) = (Vec::new(), 0_i64);
        while let Some(Reverse(mut cursor)) = cursors.pop() {
            let row = &cursor.block[cursor.row.clone()];
            if held != row {
                (0..copies).try_for_each(|_| self.changes.push(RowKind::Insert, &held, 0, out))?;
                row.clone_into(&mut held);
                copies = 0;
            }
            copies += if cursor.adds { 1 } else { -1 };
            if cursor.advance(&mut self.runs)? {
                cursors.push(Reverse(cursor));
            }
        }
        (0..copies).try_for_each(|_| self.changes.push(RowKind::Insert, &held, 0, out))?;
        runs.into_iter().for_each(|run| self.runs.drop_pane(run));
        self.changes.flush(out)
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        self.write_run()?;
        snapshot.keyed(&mut self.runs)
    }
}
