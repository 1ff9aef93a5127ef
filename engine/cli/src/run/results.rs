//! Where the rows of each SELECT go: to standard output, as a table or as JSON lines.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::Array;
use weir_core::config::Settings;
use weir_core::time::TimeZone;
use weir_runtime::{Batch, Result, Sink, SinkWriter, TaskContext, print_output};
use weir_sql::ResultSinks;
use weir_types::text::Formatter;
use weir_types::{Column, TypeKind};

use super::table::{Align, Table};
use crate::args::Format;

/// The table that is being printed, and the number of its SELECT.
#[derive(Clone, Default)]
struct OpenTable(Arc<Mutex<Option<(usize, Table)>>>);

impl OpenTable {
    fn lock(&self) -> MutexGuard<'_, Option<(usize, Table)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Results {
    format: Format,
    selects: AtomicUsize,
    open: OpenTable,
}

impl Results {
    pub fn new(format: Format) -> Self {
        Self { format, selects: AtomicUsize::new(0), open: OpenTable::default() }
    }

    /// Whether the script has a SELECT.
    pub fn is_used(&self) -> bool {
        self.selects.load(Relaxed) > 0
    }

    /// Closes the last table. That of a failed job has no count, and is left out if it has no rows.
    pub fn finish(&self, is_complete: bool) {
        if let Some((_, table)) = self.open.lock().take() {
            // If standard output is closed, the job has said so.
            let _ = print_output(table.end(is_complete).as_bytes());
        }
    }
}

impl ResultSinks for Results {
    fn sink(&self, columns: &[Column], updating: bool, settings: &Settings) -> Arc<dyn Sink> {
        let select = self.selects.fetch_add(1, Relaxed);
        match self.format {
            Format::Json => weir_connectors::changelog_json_sink(columns, settings),
            Format::Table => Arc::new(TableSink {
                select,
                columns: columns.into(),
                updating,
                zone: settings.time_zone,
                open: self.open.clone(),
            }),
        }
    }
}

#[derive(Clone)]
struct TableSink {
    select: usize,
    columns: Arc<[Column]>,
    updating: bool,
    zone: TimeZone,
    open: OpenTable,
}

impl Sink for TableSink {
    fn open(&self, _: &TaskContext) -> Result<Box<dyn SinkWriter>> {
        let mut open = self.open.lock();
        if open.as_ref().is_none_or(|(select, _)| *select != self.select) {
            let op = self.updating.then_some(("op", Align::Left));
            let table =
                Table::new(op.into_iter().chain(self.columns.iter().map(|column| (&column.name[..], align(column)))));
            if let Some((_, earlier)) = open.replace((self.select, table)) {
                print_output((earlier.end(true) + "\n").as_bytes())?;
            }
        }
        Ok(Box::new(self.clone()))
    }
}

fn align(column: &Column) -> Align {
    use TypeKind::{BigInt, Decimal, Double, Float, Int, SmallInt, TinyInt};
    match column.sql_type.kind {
        TinyInt | SmallInt | Int | BigInt | Float | Double | Decimal { .. } => Align::Right,
        _ => Align::Left,
    }
}

impl SinkWriter for TableSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let op = |row| self.updating.then(|| batch.kind(row).symbol().to_owned());
        let mut rows: Vec<Vec<String>> = (0..batch.len()).map(|row| op(row).into_iter().collect()).collect();
        for (array, column) in batch.rows.columns().iter().zip(self.columns.iter()) {
            let (formatter, nulls) = (Formatter::new(array, &column.sql_type, self.zone), array.logical_nulls());
            for (row, cells) in rows.iter_mut().enumerate() {
                let mut text = Vec::new();
                if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    text.extend_from_slice(b"<NULL>");
                } else {
                    formatter.write(row, &mut text);
                }
                cells.push(String::from_utf8_lossy(&text).into_owned());
            }
        }
        self.open.lock().iter_mut().try_for_each(|(_, table)| print_output(table.add(&rows).as_bytes()))
    }
}
