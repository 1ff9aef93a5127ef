//! Computes aggregates over frames that only move forward: each row is added once and retracted once.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, UInt32Array};
use arrow::compute::kernels::zip::zip;
use weir_runtime::{Batch, Result, RowKind};
use weir_state::keyed::Slot;

use super::{OverFunction, OverWindow};
use crate::aggregate::{Accumulators, AggregateCall, Reading};
use crate::ordering::unnamed_batch;

/// The aggregates among a window's calls.
#[derive(Clone)]
pub(super) struct Aggregates {
    /// The input columns that they read.
    pub arguments: Vec<usize>,
    /// Their positions are in `arguments`.
    calls: Arc<[AggregateCall]>,
    /// Whether rows leave the frame.
    pub slides: bool,
}

impl Aggregates {
    pub fn of(window: &OverWindow) -> Self {
        let (mut all, mut calls) = (Vec::new(), Vec::new());
        for (column, function) in &window.calls {
            let OverFunction::Aggregate { function, arguments } = function else { continue };
            let mut position = |argument: &usize| {
                all.iter().position(|known| known == argument).unwrap_or_else(|| {
                    all.push(*argument);
                    all.len() - 1
                })
            };
            let arguments = arguments.iter().map(&mut position).collect();
            calls.push(AggregateCall {
                name: column.name.clone(),
                function: function.clone(),
                arguments,
                filter: None,
            });
        }
        Self { arguments: all, slides: window.frame.start.is_some() && !calls.is_empty(), calls: calls.into() }
    }

    pub fn accumulators(&self) -> Accumulators {
        let calls = Arc::clone(&self.calls);
        if self.slides { Accumulators::sliding(calls) } else { Accumulators::new(calls, false) }
    }

    pub fn arguments_of(&self, rows: &Batch) -> Result<Batch> {
        unnamed_batch(rows.select(&self.arguments), rows.len())
    }
}

/// Rows that enter and leave frames, and the moments at which a result is wanted.
#[derive(Default)]
pub(super) struct Script {
    rows: Vec<u32>,
    kinds: Vec<RowKind>,
    slots: Vec<Slot>,
    readings: Vec<Reading>,
}

impl Script {
    #[inline]
    pub fn change(&mut self, slot: Slot, row: usize, kind: RowKind) {
        self.rows.push(row as u32);
        self.kinds.push(kind);
        self.slots.push(slot);
    }

    #[inline]
    pub fn read(&mut self, slot: Slot) {
        self.readings.push(Reading { after: self.rows.len() as u32, slot });
    }

    /// Gives a column for each aggregate, with a value for each reading, and starts a new script.
    pub fn run(&mut self, accumulators: &mut Accumulators, arguments: &Batch) -> Result<Vec<ArrayRef>> {
        let mut steps = arguments.take(&UInt32Array::from(std::mem::take(&mut self.rows)))?;
        steps.kinds = Some(self.kinds.drain(..).collect());
        let results = accumulators.fold_and_read(&steps, &self.slots, &self.readings);
        self.slots.clear();
        self.readings.clear();
        results
    }
}

/// Puts the default of a `LAG` where `found` says that there is no such row.
pub(super) fn or_default(
    values: ArrayRef,
    found: BooleanArray,
    default: Option<usize>,
    rows: &Batch,
) -> Result<ArrayRef> {
    match default {
        Some(default) => Ok(zip(&found, &values, rows.rows.column(default))?),
        None => Ok(values),
    }
}
