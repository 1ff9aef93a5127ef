//! A window table function that no aggregate follows: repeats each row for each of its windows.
//! It keeps no state, and so keeps late rows.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use weir_core::time::Millis;
use weir_runtime::{BATCH_ROWS, Batch, Operator, OperatorFactory, Output, Result, TaskContext};
use weir_types::{Column, arrow_schema};

use super::{Window, WindowTime};

/// For `TUMBLE`, `HOP` and `CUMULATE`.
#[derive(Clone, Debug)]
pub struct WindowAssign {
    pub input: Vec<Column>,
    pub window: Window,
    pub time: WindowTime,
}

impl WindowAssign {
    /// The input, and then `window_start`, `window_end` and `window_time`.
    pub fn output_columns(&self) -> Vec<Column> {
        self.input.iter().cloned().chain(self.window.columns()).collect()
    }
}

impl OperatorFactory for WindowAssign {
    fn create(&self, _: &TaskContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Assigner { window: self.window, time: self.time, schema: arrow_schema(&self.output_columns()) }))
    }
}

struct Assigner {
    window: Window,
    time: WindowTime,
    schema: SchemaRef,
}

/// Rows of one batch, each with the start and end of a window.
#[derive(Default)]
struct Piece {
    rows: Vec<u32>,
    starts: Vec<Millis>,
    ends: Vec<Millis>,
}

impl Assigner {
    fn emit(&self, batch: &Batch, Piece { rows, starts, ends }: Piece, out: &mut dyn Output) -> Result<()> {
        let is_whole = rows.iter().copied().eq(0..batch.len() as u32);
        let taken = if is_whole { batch.clone() } else { batch.take(&rows.into())? };
        let columns = taken.rows.columns().iter().cloned().chain(self.window.arrays(starts, ends)).collect();
        out.push(Batch::new(Arc::clone(&self.schema), columns, taken.len(), taken.kinds)?)
    }
}

impl Operator for Assigner {
    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        let mut piece = Piece::default();
        for (row, local) in (0..).zip(&self.window.local_times(self.time, &batch)?) {
            for (start, end) in self.window.windows_of(*local) {
                if piece.rows.len() == BATCH_ROWS.max(batch.len()) {
                    self.emit(&batch, std::mem::take(&mut piece), out)?;
                }
                piece.rows.push(row);
                piece.starts.push(start);
                piece.ends.push(end);
            }
        }
        if piece.rows.is_empty() { Ok(()) } else { self.emit(&batch, piece, out) }
    }
}
