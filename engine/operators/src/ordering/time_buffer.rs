//! Holds each key's rows until their time has come, and then hands them on in order.
//!
//! A key with waiting rows always has a timer at, or before, the earliest of them.

use std::ops::Range;

use arrow::array::{BooleanArray, UInt32Array};
use arrow::datatypes::{DataType, SchemaRef};
use weir_core::time::{self, FINAL_WATERMARK, Millis};
use weir_runtime::{
    BATCH_ROWS, Batch, Counter, Operator, Output, Result, Snapshot, StateDescriptor, TaskContext, rows,
};
use weir_state::keyed::{KeyedState, ONLY_PANE, Slot, Timers, Values};
use weir_state::keys::{ByteRows, Keys};
use weir_types::arrow_schema;

use super::{OrderedInput, TimedRows, encode_sort_keys, restored_watermark};
use crate::window::millis;

/// About the most rows that are handed on at once. Rows of one key and time always go together.
const RELEASE_ROWS: usize = 2 * BATCH_ROWS;

/// The time that orders an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The position of the event-time column.
    Event(usize),
    /// The order of arrival.
    Processing,
}

impl Clock {
    /// The states of a [`TimeOrdered`] operator called `name`.
    pub(crate) fn states(self, name: &str, input: &OrderedInput) -> Vec<StateDescriptor> {
        let holds = match self {
            Self::Event(column) => format!("rows waiting for the time in column {column}"),
            Self::Processing => "rows waiting for the clock".to_owned(),
        };
        vec![input.state(&waiting_name(name), &holds), timers_state(name)]
    }
}

pub(crate) fn waiting_name(name: &str) -> String {
    format!("{name}/waiting")
}

pub(crate) fn timers_state(name: &str) -> StateDescriptor {
    StateDescriptor { name: format!("{name}/timers"), schema: "timers".to_owned(), needs_history: false }
}

/// Rows whose time has come: those of each key together, and in order.
pub(crate) struct Released {
    /// A key has no rows if it was only woken.
    pub keys: Keys,
    /// Where each key's rows start, and then where the last one's end.
    pub edges: Vec<usize>,
    pub times: Vec<Millis>,
    /// For each key, the time up to which it has now had all its rows.
    pub through: Vec<Millis>,
    /// In the order of `times`, which is not yet that of further sort keys.
    encoded: ByteRows,
    /// The position in `encoded` of each row, if further sort keys have moved any.
    moved: Option<UInt32Array>,
}

impl Released {
    pub fn rows_of(&self, key: usize) -> Range<usize> {
        self.edges[key]..self.edges[key + 1]
    }

    #[inline]
    pub fn encoded(&self, row: usize) -> &[u8] {
        self.encoded.get(self.moved.as_ref().map_or(row, |moved| moved.value(row) as usize))
    }

    fn clear(&mut self) {
        self.keys.clear();
        self.edges.truncate(1);
        self.times.clear();
        self.through.clear();
        self.encoded.clear();
        self.moved = None;
    }
}

/// What a [`TimeOrdered`] operator does with its rows.
pub(crate) trait InTimeOrder: Send {
    /// Is given the keys and times of a batch that has rows at or behind the watermark, and says which to keep.
    fn admit(&mut self, _keys: &Keys, times: &[Millis], watermark: Millis) -> Result<BooleanArray> {
        Ok(times.iter().map(|time| *time > watermark).collect())
    }

    /// `rows` has the released rows, and may be empty. To be woken for a key, add a time and the key's
    /// position to `wake`.
    fn consume(
        &mut self,
        released: &Released,
        rows: Batch,
        wake: &mut Vec<(Millis, u32)>,
        out: &mut dyn Output,
    ) -> Result<()>;

    fn snapshot(&mut self, _snapshot: &mut Snapshot) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct TimeOrdered<C> {
    consumer: C,
    clock: Clock,
    input: OrderedInput,
    types: Vec<DataType>,
    schema: SchemaRef,
    waiting: KeyedState<Values<TimedRows>>,
    timers: Timers,
    /// The watermark or, in processing time, the last millisecond that is known to have passed.
    now: Millis,
    late_rows: Counter,
    keys: Keys,
    slots: Vec<Slot>,
    scratch: ByteRows,
    wake: Vec<(Millis, u32)>,
    released: Released,
}

impl<C: InTimeOrder> TimeOrdered<C> {
    pub fn new(context: &TaskContext, name: &str, clock: Clock, input: &OrderedInput, consumer: C) -> Result<Self> {
        Ok(Self {
            consumer,
            clock,
            input: input.clone(),
            types: input.types(),
            schema: arrow_schema(&input.columns),
            waiting: context.keyed_state(&waiting_name(name), Values::default)?,
            timers: Timers::new(context.keyed_state(&timers_state(name).name, Values::default)?),
            now: restored_watermark(context, &waiting_name(name))?,
            late_rows: context.job.metrics.late_rows_dropped.clone(),
            keys: Keys::default(),
            slots: Vec::new(),
            scratch: ByteRows::default(),
            wake: Vec::new(),
            released: Released {
                keys: Keys::default(),
                edges: vec![0],
                times: Vec::new(),
                through: Vec::new(),
                encoded: ByteRows::default(),
                moved: None,
            },
        })
    }

    fn encode_keys(&mut self, batch: &Batch) {
        rows::encode_keys(&batch.select(&self.input.partition), batch.len(), &mut self.keys);
    }

    fn hold(&mut self, batch: &Batch, times: &[Millis]) -> Result<()> {
        self.encode_keys(batch);
        rows::encode(batch.rows.columns(), batch.len(), &mut self.scratch);
        let table = self.waiting.update(ONLY_PANE, &self.keys, &mut self.slots)?;
        self.wake.clear();
        for (row, (slot, time)) in self.slots.iter().zip(times).enumerate() {
            let waiting = table.entries.get_mut(*slot);
            if waiting.earliest().is_none_or(|earliest| *time < earliest) {
                self.wake.push((*time, row as u32));
            }
            waiting.push(*time, self.scratch.get(row));
        }
        self.timers.set(&self.keys, &mut self.wake)?;
        Ok(self.waiting.trim()?)
    }

    fn release(&mut self, through: Millis, out: &mut dyn Output) -> Result<()> {
        while self.timers.take_due(through, &mut self.keys)? {
            self.waiting.update(ONLY_PANE, &self.keys, &mut self.slots)?;
            let mut next_key = 0;
            while next_key < self.keys.len() {
                next_key = self.gather(next_key, through);
                let rows = self.decode_in_order()?;
                self.consumer.consume(&self.released, rows, &mut self.wake, out)?;
                self.timers.set(&self.released.keys, &mut self.wake)?;
            }
            self.waiting.trim()?;
        }
        Ok(())
    }

    /// Fills `released` from the due keys, starting at `first_key`, and returns the first that it left.
    fn gather(&mut self, first_key: usize, through: Millis) -> usize {
        let (table, released) = (self.waiting.table(ONLY_PANE), &mut self.released);
        released.clear();
        self.wake.clear();
        for (key, slot) in self.slots.iter().enumerate().skip(first_key) {
            if released.times.len().max(released.keys.len()) >= RELEASE_ROWS {
                return key;
            }
            let (waiting, mut through) = (table.entries.get_mut(*slot), through);
            while waiting.earliest().is_some_and(|earliest| earliest <= through)
                && let Some((time, row)) = waiting.pop()
            {
                released.times.push(time);
                released.encoded.push(row);
                if released.times.len() >= RELEASE_ROWS {
                    through = time;
                }
            }
            match waiting.earliest() {
                Some(next) => self.wake.push((next, released.keys.len() as u32)),
                None => table.remove(*slot),
            }
            released.keys.push_from(&self.keys, key);
            released.edges.push(released.times.len());
            released.through.push(through);
        }
        self.keys.len()
    }

    fn decode_in_order(&mut self) -> Result<Batch> {
        let released = &mut self.released;
        let columns = rows::decode(&self.types, released.encoded.iter())?;
        let batch = Batch::new(self.schema.clone(), columns, released.times.len(), None)?;
        if self.input.order.is_empty() {
            return Ok(batch);
        }
        encode_sort_keys(&self.input.order, batch.rows.columns(), batch.len(), &mut self.scratch);
        let mut order: Vec<u32> = (0..batch.len() as u32).collect();
        for key in 0..released.keys.len() {
            let same_time = |left: &u32, right: &u32| released.times[*left as usize] == released.times[*right as usize];
            for peers in order[released.rows_of(key)].chunk_by_mut(same_time) {
                peers.sort_by_key(|row| self.scratch.get(*row as usize));
            }
        }
        batch.take(released.moved.insert(order.into()))
    }
}

impl<C: InTimeOrder> Operator for TimeOrdered<C> {
    fn process(&mut self, _: usize, mut batch: Batch, _: &mut dyn Output) -> Result<()> {
        let Clock::Event(column) = self.clock else {
            self.now = self.now.max(time::now() - 1);
            return self.hold(&batch, &vec![self.now + 1; batch.len()]);
        };
        let times = millis(&batch, column)?;
        if times.iter().any(|time| *time <= self.now) {
            self.encode_keys(&batch);
            batch = batch.filter(&self.consumer.admit(&self.keys, &times, self.now)?)?;
            self.late_rows.add(times.len() - batch.len());
        }
        self.hold(&batch, &millis(&batch, column)?)
    }

    fn advance_watermark(&mut self, watermark: Millis, out: &mut dyn Output) -> Result<Millis> {
        match self.clock {
            Clock::Event(_) => {
                self.now = self.now.max(watermark);
                self.release(self.now, out).map(|()| watermark)
            }
            // The waiting rows may have an event time too, which the watermark must not overtake.
            Clock::Processing if watermark == FINAL_WATERMARK => self.release(watermark, out).map(|()| watermark),
            Clock::Processing => self.release(self.now + 1, out).map(|()| watermark),
        }
    }

    fn next_timer(&self) -> Option<Millis> {
        self.timers.earliest().filter(|_| self.clock == Clock::Processing).map(|time| time.saturating_add(1))
    }

    fn on_timer(&mut self, now: Millis, out: &mut dyn Output) -> Result<()> {
        self.now = self.now.max(now - 1);
        self.release(self.now, out)
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        snapshot.value(self.waiting.name(), &self.now)?;
        snapshot.keyed(&mut self.waiting)?;
        snapshot.keyed(self.timers.state())?;
        self.consumer.snapshot(snapshot)
    }
}
