//! The first or the last row of each key, of an input that only inserts.
//!
//! The last row is kept up to date, and a tie goes to the later arrival. A first row is only ever
//! inserted: in event time it waits for the watermark, and rows behind the watermark are dropped.

use arrow::array::UInt32Array;
use arrow::buffer::ScalarBuffer;
use weir_core::time::Millis;
use weir_runtime::{
    Batch, Counter, Operator, OperatorFactory, Output, Result, RowKind, Snapshot, StateDescriptor, TaskContext, rows,
};
use weir_state::keyed::{KeyedState, ONLY_PANE, Slot, Timers, Value, Values};
use weir_state::keys::{ByteRows, Keys};
use weir_state::{Malformed, varint};

use crate::ordering::{Changes, Clock, OrderedInput, restored_watermark, timers_state};
use crate::window::millis;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    First,
    Last,
}

/// The output has the input's columns.
#[derive(Clone, Debug)]
pub struct Deduplicate {
    pub state_name: String,
    pub input: OrderedInput,
    pub clock: Clock,
    pub keep: Keep,
}

impl Deduplicate {
    pub fn states(&self) -> Vec<StateDescriptor> {
        let rows = self.input.state(&self.state_name, &format!("{:?} row by {:?} time", self.keep, self.clock));
        [rows].into_iter().chain(self.waits().then(|| timers_state(&self.state_name))).collect()
    }

    fn waits(&self) -> bool {
        self.keep == Keep::First && self.clock != Clock::Processing
    }
}

impl OperatorFactory for Deduplicate {
    fn create(&self, context: &TaskContext) -> Result<Box<dyn Operator>> {
        let timers = || context.keyed_state(&timers_state(&self.state_name).name, Values::default).map(Timers::new);
        Ok(Box::new(DeduplicateOperator {
            plan: self.clone(),
            state: context.keyed_state(&self.state_name, Values::default)?,
            timers: self.waits().then(timers).transpose()?,
            watermark: restored_watermark(context, &self.state_name)?,
            late_rows: context.job.metrics.late_rows_dropped.clone(),
            keys: Keys::default(),
            slots: Vec::new(),
            encoded: ByteRows::default(),
            changes: Changes::new(&self.input.columns, self.input.types()),
        }))
    }
}

/// One key's best row so far.
#[derive(Default)]
struct Kept {
    status: Status,
    time: Millis,
    row: Vec<u8>,
    /// Within one batch: one more than the position, among the winners, of the key's new best row.
    winner: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Status {
    #[default]
    Unseen,
    Held,
    /// The first row has been emitted, and so no row is stored.
    Settled,
}

impl Value for Kept {
    fn encode(&self, out: &mut Vec<u8>) {
        if self.status == Status::Held {
            varint::put_signed(out, self.time);
            out.extend_from_slice(&self.row);
        }
    }

    fn decode(mut bytes: &[u8]) -> Result<Self, Malformed> {
        if bytes.is_empty() {
            return Ok(Self::SETTLED);
        }
        Ok(Self { status: Status::Held, time: varint::take_signed(&mut bytes)?, row: bytes.to_vec(), winner: 0 })
    }

    fn heap_bytes(&self) -> usize {
        self.row.capacity()
    }
}

impl Kept {
    const SETTLED: Self = Self { status: Status::Settled, time: 0, row: Vec::new(), winner: 0 };

    fn is_beaten(&self, keep: Keep, time: Millis) -> bool {
        match self.status {
            Status::Settled => false,
            Status::Unseen if self.winner == 0 => true,
            _ => (time < self.time) == (keep == Keep::First),
        }
    }
}

struct DeduplicateOperator {
    plan: Deduplicate,
    state: KeyedState<Values<Kept>>,
    timers: Option<Timers>,
    watermark: Millis,
    late_rows: Counter,
    keys: Keys,
    slots: Vec<Slot>,
    encoded: ByteRows,
    changes: Changes,
}

impl DeduplicateOperator {
    /// In processing time all rows tie, which leaves the order of arrival.
    fn times(&self, batch: &Batch) -> Result<ScalarBuffer<Millis>> {
        match self.plan.clock {
            Clock::Event(column) => millis(batch, column),
            Clock::Processing => Ok(vec![0; batch.len()].into()),
        }
    }

    /// The rows that are now their key's best.
    fn winners(&mut self, batch: &Batch) -> Result<UInt32Array> {
        let times = self.times(batch)?;
        rows::encode_keys(&batch.select(&self.plan.input.partition), batch.len(), &mut self.keys);
        let table = self.state.update(ONLY_PANE, &self.keys, &mut self.slots)?;
        let mut winners = Vec::new();
        for ((slot, time), row) in self.slots.iter().zip(&times).zip(0..) {
            let kept = table.entries.get_mut(*slot);
            if kept.is_beaten(self.plan.keep, *time) {
                kept.time = *time;
                if kept.winner == 0 {
                    winners.push(row);
                    kept.winner = winners.len() as u32;
                }
                winners[kept.winner as usize - 1] = row;
            }
        }
        Ok(winners.into())
    }
}

impl Operator for DeduplicateOperator {
    fn process(&mut self, _: usize, mut batch: Batch, out: &mut dyn Output) -> Result<()> {
        if self.plan.waits() {
            let times = self.times(&batch)?;
            batch = batch.filter(&times.iter().map(|time| *time >= self.watermark).collect())?;
            self.late_rows.add(times.len() - batch.len());
        }
        let winners = self.winners(&batch)?;
        let (best, table) = (batch.take(&winners)?, self.state.table(ONLY_PANE));
        let slots = winners.values().iter().map(|row| (*row, self.slots[*row as usize]));
        if (self.plan.keep, self.plan.clock) == (Keep::First, Clock::Processing) {
            slots.for_each(|(_, slot)| *table.entries.get_mut(slot) = Kept::SETTLED);
            self.state.trim()?;
            return if best.is_empty() { Ok(()) } else { out.push(best) };
        }

        rows::encode(best.rows.columns(), best.len(), &mut self.encoded);
        let mut due = Vec::new();
        for ((row, slot), new) in slots.zip(self.encoded.iter()) {
            let kept = table.entries.get_mut(slot);
            match self.plan.keep {
                Keep::First => due.push((kept.time, row)),
                Keep::Last => {
                    let old = (kept.status == Status::Held).then_some(&kept.row[..]);
                    self.changes.replace((old, Some(new)), 0, out)?;
                }
            }
            (kept.status, kept.winner) = (Status::Held, 0);
            new.clone_into(&mut kept.row);
        }
        if let Some(timers) = &mut self.timers {
            timers.set(&self.keys, &mut due)?;
        }
        self.state.trim()?;
        self.changes.flush(out)
    }

    fn advance_watermark(&mut self, watermark: Millis, out: &mut dyn Output) -> Result<Millis> {
        let Some(timers) = &mut self.timers else { return Ok(watermark) };
        self.watermark = self.watermark.max(watermark);
        while timers.take_due(self.watermark, &mut self.keys)? {
            let table = self.state.update(ONLY_PANE, &self.keys, &mut self.slots)?;
            for slot in &self.slots {
                let kept = std::mem::replace(table.entries.get_mut(*slot), Kept::SETTLED);
                if kept.status == Status::Held {
                    self.changes.push(RowKind::Insert, &kept.row, 0, out)?;
                }
            }
            self.state.trim()?;
        }
        self.changes.flush(out).map(|()| watermark)
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        if let Some(timers) = &mut self.timers {
            snapshot.value(&self.plan.state_name, &self.watermark)?;
            snapshot.keyed(timers.state())?;
        }
        snapshot.keyed(&mut self.state)
    }
}
