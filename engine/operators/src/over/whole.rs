//! `OVER` in any order. All rows are stored, and a partition is computed whole: in batch mode once,
//! and otherwise before and after each batch that changes it, to emit the difference.

use std::cmp::Ordering;

use arrow::datatypes::DataType;
use weir_runtime::{
    BATCH_ROWS, Batch, Operator, OperatorFactory, Output, Result, Snapshot, StateDescriptor, TaskContext, rows,
};
use weir_state::keyed::{KeyedState, ONLY_PANE, Values};
use weir_state::keys::ByteRows;
use weir_types::arrow_schema;

use super::OverWindow;
use super::partition::{Place, compute};
use crate::ordering::{Changes, SortedRows, Span, push_in_pieces, unnamed_batch};
use crate::rank::TopRows;

#[derive(Clone, Debug)]
pub struct WholeOver {
    pub state_name: String,
    pub window: OverWindow,
    /// Whether rows are only inserted, when the input ends.
    pub is_final: bool,
}

impl WholeOver {
    pub fn states(&self) -> Vec<StateDescriptor> {
        let holds = if self.is_final { "all rows".to_owned() } else { self.window.description() };
        vec![self.window.input.state(&self.state_name, &holds)]
    }
}

impl OperatorFactory for WholeOver {
    fn create(&self, context: &TaskContext) -> Result<Box<dyn Operator>> {
        let (input, output) = (&self.window.input, self.window.output_columns());
        Ok(Box::new(WholeOverOperator {
            is_final: self.is_final,
            state: context.keyed_state(&self.state_name, Values::default)?,
            top: TopRows::new(input, false, usize::MAX),
            held: Vec::new(),
            held_rows: 0,
            largest: 0,
            pending: Pending {
                window: self.window.clone(),
                types: input.types(),
                rows: ByteRows::default(),
                places: Vec::new(),
                pairs: Vec::new(),
                changes: Changes::new(&output, output.iter().map(|column| column.sql_type.to_arrow()).collect()),
            },
        }))
    }
}

/// Partitions that are waiting to be computed together.
struct Pending {
    window: OverWindow,
    types: Vec<DataType>,
    rows: ByteRows,
    places: Vec<Place>,
    /// Each row's position before and after a change.
    pairs: Vec<(Option<usize>, Option<usize>)>,
    changes: Changes,
}

impl Pending {
    fn add(&mut self, sorted: &SortedRows, spans: &[Span]) {
        let partition = self.rows.len()..self.rows.len() + spans.len();
        for (peers, dense_rank) in spans.chunk_by(|left, right| sorted.key(*left) == sorted.key(*right)).zip(1..) {
            let first = self.rows.len();
            peers.iter().for_each(|span| self.rows.push(sorted.row(*span)));
            let place = Place { partition: partition.clone(), peers: first..self.rows.len(), dense_rank };
            self.places.resize(self.rows.len(), place);
        }
    }

    fn add_change(&mut self, sorted: &SortedRows, before: &[Span], after: &[Span]) {
        let (first_old, first_new) = (self.rows.len(), self.rows.len() + before.len());
        self.add(sorted, before);
        self.add(sorted, after);
        let (mut old, mut new, mut entering) = (0, 0, Vec::new());
        loop {
            let order = match (before.get(old), after.get(new)) {
                (Some(old), Some(new)) => sorted.compare(*old, *new),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                // Inserts come last, so that a row which moves is deleted first.
                (None, None) => return self.pairs.append(&mut entering),
            };
            let pair = (order.is_le().then_some(first_old + old), order.is_ge().then_some(first_new + new));
            if order.is_gt() { &mut entering } else { &mut self.pairs }.push(pair);
            (old, new) = (old + usize::from(order.is_le()), new + usize::from(order.is_ge()));
        }
    }

    fn emit(&mut self, out: &mut dyn Output) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let rows = unnamed_batch(rows::decode(&self.types, self.rows.iter())?, self.rows.len())?;
        let columns = [rows.rows.columns(), &compute(&self.window, &rows, &self.places)?].concat();
        if self.pairs.is_empty() {
            push_in_pieces(&Batch::new(arrow_schema(&self.window.output_columns()), columns, rows.len(), None)?, out)?;
        } else {
            rows::encode(&columns, rows.len(), &mut self.rows);
            let row = |position: Option<usize>| position.map(|position| self.rows.get(position));
            self.pairs.drain(..).try_for_each(|(old, new)| self.changes.replace((row(old), row(new)), 0, out))?;
            self.changes.flush(out)?;
        }
        self.rows.clear();
        self.places.clear();
        Ok(())
    }

    fn emit_if_full(&mut self, out: &mut dyn Output) -> Result<()> {
        if self.rows.len() >= BATCH_ROWS { self.emit(out) } else { Ok(()) }
    }
}

struct WholeOverOperator {
    is_final: bool,
    state: KeyedState<Values<SortedRows>>,
    top: TopRows,
    pending: Pending,
    /// In batch mode, input is held until it has as many rows as the largest partition. So one that
    /// outgrows the cache is read back from disk a few times, and not for each batch.
    held: Vec<Batch>,
    held_rows: usize,
    largest: usize,
}

impl WholeOverOperator {
    fn store_held(&mut self) -> Result<()> {
        for batch in self.held.drain(..) {
            self.top.apply((&mut self.state, ONLY_PANE), &batch, 0, |sorted, _| {
                self.largest = self.largest.max(sorted.len());
                Ok(())
            })?;
        }
        self.held_rows = 0;
        Ok(self.state.trim()?)
    }
}

impl Operator for WholeOverOperator {
    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        if self.is_final {
            self.held_rows += batch.len();
            self.held.push(batch);
            return if self.held_rows >= self.largest { self.store_held() } else { Ok(()) };
        }
        self.top.apply((&mut self.state, ONLY_PANE), &batch, usize::MAX, |sorted, before| {
            self.pending.add_change(sorted, before, &sorted.spans().collect::<Vec<_>>());
            self.pending.emit_if_full(out)
        })?;
        self.state.trim()?;
        self.pending.emit(out)
    }

    fn finish(&mut self, out: &mut dyn Output) -> Result<()> {
        if !self.is_final {
            return Ok(());
        }
        self.store_held()?;
        let mut spans = Vec::new();
        self.state.scan(ONLY_PANE, |table, slots| {
            slots.iter().map(|slot| table.entries.get(*slot)).try_for_each(|sorted| {
                spans.clear();
                spans.extend(sorted.spans());
                self.pending.add(sorted, &spans);
                self.pending.emit_if_full(out)
            })
        })?;
        self.state.drop_pane(ONLY_PANE);
        self.pending.emit(out)
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        self.store_held()?;
        snapshot.keyed(&mut self.state)
    }
}
