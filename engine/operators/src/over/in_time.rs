//! `OVER` in the order of a time attribute. Each row is emitted once, when its time has come.
//!
//! As in Flink, an unbounded frame drops the rows at or behind the watermark, and a bounded one only
//! those at or behind the last row that it emitted for their key.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array};
use arrow::datatypes::{DataType, SchemaRef};
use weir_core::time::Millis;
use weir_runtime::{
    Batch, JobError, Operator, OperatorFactory, Output, Result, RowKind, Snapshot, StateDescriptor, TaskContext, rows,
};
use weir_state::keyed::{Entries, KeyedState, NO_SLOT, ONLY_PANE, Slot, Value, Values};
use weir_state::keys::{ByteRows, Keys};
use weir_state::{Malformed, varint};
use weir_types::arrow_schema;

use super::frames::{Aggregates, Script, or_default};
use super::{OverFunction, OverWindow};
use crate::aggregate::Accumulators;
use crate::ordering::{Clock, InTimeOrder, Released, TimeOrdered, TimedRows, push_in_pieces, unnamed_batch};

/// The input only inserts. The frame ends at the current row, and no function reads a later one.
#[derive(Clone, Debug)]
pub struct TimeOver {
    pub state_name: String,
    pub window: OverWindow,
    pub clock: Clock,
}

impl TimeOver {
    pub fn states(&self) -> Vec<StateDescriptor> {
        let own = self.window.input.state(&self.state_name, &self.window.description());
        self.clock.states(&self.state_name, &self.window.input).into_iter().chain([own]).collect()
    }
}

impl OperatorFactory for TimeOver {
    fn create(&self, context: &TaskContext) -> Result<Box<dyn Operator>> {
        let (window, aggregates) = (&self.window, Aggregates::of(&self.window));
        let new_entries = {
            let aggregates = aggregates.clone();
            move || Partitions { accumulators: aggregates.accumulators(), pasts: Values::default() }
        };
        let types = window.input.types();
        let running = Running {
            window: window.clone(),
            reach: window.frame.start.map(|start| i64::try_from(-start).unwrap_or(i64::MAX)),
            // In processing time, Flink has peers only in a bounded range.
            has_peers: !window.frame.rows && (self.clock != Clock::Processing || window.frame.start.is_some()),
            argument_types: aggregates.arguments.iter().map(|column| types[*column].clone()).collect(),
            aggregates,
            schema: arrow_schema(&window.output_columns()),
            state: context.keyed_state(&self.state_name, new_entries)?,
            slots: Vec::new(),
            script: Script::default(),
            encoded: ByteRows::default(),
            gathered: ByteRows::default(),
        };
        Ok(Box::new(TimeOrdered::new(context, &self.state_name, self.clock, &window.input, running)?))
    }
}

/// What a key remembers of the rows that it has emitted.
#[derive(Default)]
struct Past {
    rows: i64,
    /// The number of different times.
    times: i64,
    last_time: Millis,
    /// When a bounded range is woken to see whether it can be forgotten.
    expires: Millis,
    /// The aggregates' arguments, for the rows in a bounded frame.
    frame: TimedRows,
    /// The recent values of each `LAG`.
    lags: Vec<TimedRows>,
}

impl Value for Past {
    fn encode(&self, out: &mut Vec<u8>) {
        [self.rows, self.times, self.last_time, self.expires].iter().for_each(|count| varint::put_signed(out, *count));
        [&self.frame].into_iter().chain(&self.lags).for_each(|rows| rows.encode(out));
    }

    fn decode(mut bytes: &[u8]) -> Result<Self, Malformed> {
        let mut number = || varint::take_signed(&mut bytes);
        let (rows, times, last_time, expires) = (number()?, number()?, number()?, number()?);
        let (frame, mut lags) = (TimedRows::take(&mut bytes)?, Vec::new());
        while !bytes.is_empty() {
            lags.push(TimedRows::take(&mut bytes)?);
        }
        Ok(Self { rows, times, last_time, expires, frame, lags })
    }

    fn heap_bytes(&self) -> usize {
        self.frame.heap_bytes() + self.lags.iter().map(|lag| size_of_val(lag) + lag.heap_bytes()).sum::<usize>()
    }
}

struct Partitions {
    accumulators: Accumulators,
    pasts: Values<Past>,
}

impl Entries for Partitions {
    fn grow(&mut self, slots: usize) {
        self.accumulators.grow(slots);
        self.pasts.grow(slots);
    }

    fn reset(&mut self, slot: Slot) {
        self.accumulators.reset(slot);
        self.pasts.reset(slot);
    }

    fn encode(&self, slot: Slot, out: &mut Vec<u8>) {
        self.accumulators.encode(slot, out);
        self.pasts.encode(slot, out);
    }

    fn decode(&mut self, slot: Slot, mut bytes: &[u8]) -> Result<(), Malformed> {
        self.accumulators.take(slot, &mut bytes)?;
        self.pasts.decode(slot, bytes)
    }

    fn heap_bytes(&mut self) -> usize {
        self.accumulators.heap_bytes() + self.pasts.heap_bytes()
    }
}

struct Running {
    window: OverWindow,
    /// How far back the frame goes, in rows or in milliseconds.
    reach: Option<i64>,
    has_peers: bool,
    aggregates: Aggregates,
    argument_types: Vec<DataType>,
    schema: SchemaRef,
    state: KeyedState<Partitions>,
    slots: Vec<Slot>,
    script: Script,
    encoded: ByteRows,
    gathered: ByteRows,
}

impl Running {
    fn aggregate(&mut self, released: &Released, rows: &Batch) -> Result<Vec<ArrayRef>> {
        let mut arguments = self.aggregates.arguments_of(rows)?;
        let Partitions { accumulators, pasts } = &mut self.state.table(ONLY_PANE).entries;
        let reach = self.reach.filter(|_| self.aggregates.slides);
        if reach.is_some() {
            rows::encode(arguments.rows.columns(), rows.len(), &mut self.encoded);
        }
        self.gathered.clear();
        for (key, slot) in self.slots.iter().copied().enumerate() {
            let (frame, own) = (&mut pasts.get_mut(slot).frame, released.rows_of(key));
            let mut first = own.start;
            for peers in released.times[own].chunk_by(|left, right| self.has_peers && left == right) {
                let has_left = |frame: &TimedRows, reach: i64| match self.window.frame.rows {
                    true => frame.len() as i64 > reach,
                    false => frame.earliest().is_some_and(|earliest| earliest < peers[0].saturating_sub(reach)),
                };
                while reach.is_some_and(|reach| has_left(frame, reach))
                    && let Some((_, row)) = frame.pop()
                {
                    self.script.change(slot, rows.len() + self.gathered.len(), RowKind::Delete);
                    self.gathered.push(row);
                }
                for row in first..first + peers.len() {
                    self.script.change(slot, row, RowKind::Insert);
                    if reach.is_some() {
                        frame.push(peers[0], self.encoded.get(row));
                    }
                }
                peers.iter().for_each(|_| self.script.read(slot));
                first += peers.len();
            }
        }
        if !self.gathered.is_empty() {
            let leaving = rows::decode(&self.argument_types, self.gathered.iter())?;
            arguments = Batch::concat(&[arguments, unnamed_batch(leaving, self.gathered.len())?])?;
        }
        self.script.run(accumulators, &arguments)
    }

    /// `number` is given a row's number, that of the first of its peers, and that of its time.
    fn rank(&mut self, released: &Released, number: impl Fn([i64; 3]) -> i64) -> ArrayRef {
        let (pasts, mut ranks) = (&self.state.table(ONLY_PANE).entries.pasts, Vec::new());
        for (key, slot) in self.slots.iter().enumerate() {
            let Past { mut rows, mut times, .. } = *pasts.get(*slot);
            for peers in released.times[released.rows_of(key)].chunk_by(|left, right| self.has_peers && left == right) {
                times += 1;
                ranks.extend((1..=peers.len() as i64).map(|nth| number([rows + nth, rows + 1, times])));
                rows += peers.len() as i64;
            }
        }
        Arc::new(Int64Array::from(ranks))
    }

    /// The values `offset` rows back, and where there is such a row. `nth` counts the `LAG` calls.
    fn lag(
        &mut self,
        released: &Released,
        values: &ArrayRef,
        nth: usize,
        offset: usize,
    ) -> Result<(ArrayRef, BooleanArray)> {
        rows::encode(std::slice::from_ref(values), values.len(), &mut self.encoded);
        self.gathered.clear();
        let (pasts, mut found) = (&mut self.state.table(ONLY_PANE).entries.pasts, Vec::new());
        for (key, slot) in self.slots.iter().enumerate() {
            let lags = &mut pasts.get_mut(*slot).lags;
            lags.resize_with(lags.len().max(nth + 1), TimedRows::default);
            for row in released.rows_of(key) {
                lags[nth].push(0, self.encoded.get(row));
                let earlier = if lags[nth].len() > offset { lags[nth].pop() } else { None };
                found.push(earlier.is_some());
                self.gathered.push(earlier.map_or(&[0], |(_, value)| value));
            }
        }
        Ok((rows::decode(std::slice::from_ref(values.data_type()), self.gathered.iter())?.remove(0), found.into()))
    }

    fn results(&mut self, released: &Released, rows: &Batch) -> Result<Vec<ArrayRef>> {
        let (mut aggregates, mut lags) = (self.aggregate(released, rows)?.into_iter(), 0..);
        let results = (0..self.window.calls.len()).map(|call| match self.window.calls[call].1 {
            OverFunction::Aggregate { .. } => Ok(aggregates.next().expect("there is a result for each aggregate")),
            OverFunction::RowNumber => Ok(self.rank(released, |[row, _, _]| row)),
            OverFunction::Rank => Ok(self.rank(released, |[_, first_peer, _]| first_peer)),
            OverFunction::DenseRank => Ok(self.rank(released, |[_, _, time]| time)),
            OverFunction::Lag { value, offset: offset @ 0.., default } => {
                let nth = lags.next().unwrap_or_default();
                let (values, found) = self.lag(released, rows.rows.column(value), nth, offset as usize)?;
                or_default(values, found, default, rows)
            }
            ref other => Err(JobError::internal(format!("{other:?} needs rows that are yet to come"))),
        });
        results.collect()
    }

    /// Counts the released rows, and forgets the keys whose range has run empty.
    fn remember(&mut self, released: &Released, wake: &mut Vec<(Millis, u32)>) -> Result<()> {
        let is_aggregate = |(_, function): &(_, OverFunction)| matches!(function, OverFunction::Aggregate { .. });
        let range = self.reach.filter(|_| !self.window.frame.rows && self.window.calls.iter().all(is_aggregate));
        let table = self.state.table(ONLY_PANE);
        for (key, slot) in self.slots.iter().enumerate() {
            let (past, times) = (table.entries.pasts.get_mut(*slot), &released.times[released.rows_of(key)]);
            let is_new = past.rows == 0;
            past.rows += times.len() as i64;
            past.times += times.chunk_by(|left, right| self.has_peers && left == right).count() as i64;
            past.last_time = times.last().copied().unwrap_or(past.last_time);
            // Half a range of grace, as in Flink, keeps a late row's frame whole.
            let expires = range.map(|range| past.last_time.saturating_add(range.saturating_add(range / 2 + 1)));
            let now = released.through[key];
            if past.rows == 0 || expires.is_some_and(|expires| expires <= now) {
                table.remove(*slot);
            } else if let Some(expires) = expires.filter(|_| is_new || past.expires <= now) {
                past.expires = expires;
                wake.push((expires, key as u32));
            }
        }
        Ok(self.state.trim()?)
    }
}

impl InTimeOrder for Running {
    fn admit(&mut self, keys: &Keys, times: &[Millis], watermark: Millis) -> Result<BooleanArray> {
        let pasts = &self.state.find(ONLY_PANE, keys, &mut self.slots)?.entries.pasts;
        let is_in_order = |slot: Slot, time: Millis| slot == NO_SLOT || time > pasts.get(slot).last_time;
        let admits =
            |(time, slot): (&Millis, &Slot)| *time > watermark || (self.reach.is_some() && is_in_order(*slot, *time));
        Ok(times.iter().zip(&self.slots).map(admits).collect())
    }

    fn consume(
        &mut self,
        released: &Released,
        rows: Batch,
        wake: &mut Vec<(Millis, u32)>,
        out: &mut dyn Output,
    ) -> Result<()> {
        self.state.update(ONLY_PANE, &released.keys, &mut self.slots)?;
        if !rows.is_empty() {
            let columns = [rows.rows.columns(), &self.results(released, &rows)?].concat();
            push_in_pieces(&Batch::new(Arc::clone(&self.schema), columns, rows.len(), None)?, out)?;
        }
        self.remember(released, wake)
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        snapshot.keyed(&mut self.state)
    }
}
