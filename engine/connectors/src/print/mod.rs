//! Sinks that print: the `print` connector, and a query's result as JSON.
//!
//! A batch is written whole under the stream's lock, so the lines of subtasks never mix.

use std::io::Write;
use std::sync::Arc;

use weir_core::config::{ConfigError, Settings};
use weir_runtime::{Batch, JobError, Result, Sink, SinkWriter, TaskContext};
use weir_types::Column;

use crate::format::{self, Cells, Encoding, Lines};
use crate::{Changes, TableSink, TableSpec, java_text};

pub(crate) fn sink(table: &TableSpec, _: &Settings) -> Result<TableSink, ConfigError> {
    let print = Print {
        columns: table.columns.clone(),
        identifier: table.options.get("print-identifier")?,
        to_standard_error: table.options.get("standard-error")?.unwrap_or(false),
    };
    Ok(TableSink::new("print".to_owned(), Changes::All, print))
}

/// Prints each change as `{"op":"+I","row":{...}}` on standard output. Instants are shown in UTC.
pub fn changelog_json_sink(columns: &[Column], _settings: &Settings) -> Arc<dyn Sink> {
    Arc::new(ChangelogJson(format::changelog_encoding(columns)))
}

struct ChangelogJson(Arc<dyn Encoding>);

impl Sink for ChangelogJson {
    fn open(&self, _: &TaskContext) -> Result<Box<dyn SinkWriter>> {
        Ok(Box::new(Printer { encoding: Arc::clone(&self.0), to_standard_error: false, lines: Lines::default() }))
    }
}

struct Print {
    columns: Vec<Column>,
    identifier: Option<String>,
    to_standard_error: bool,
}

impl Print {
    fn encoding(&self, subtask: usize, parallelism: usize) -> JavaRows {
        let number = (parallelism > 1).then(|| (subtask + 1).to_string());
        let names: Vec<_> = self.identifier.iter().chain(&number).map(String::as_str).collect();
        let name = names.join(":");
        JavaRows { columns: self.columns.clone(), prefix: if name.is_empty() { name } else { format!("{name}> ") } }
    }
}

impl Sink for Print {
    fn open(&self, context: &TaskContext) -> Result<Box<dyn SinkWriter>> {
        let encoding = Arc::new(self.encoding(context.subtask, context.parallelism));
        Ok(Box::new(Printer { encoding, to_standard_error: self.to_standard_error, lines: Lines::default() }))
    }
}

/// Lines such as `2> +I[a, 1]`.
struct JavaRows {
    columns: Vec<Column>,
    prefix: String,
}

impl Encoding for JavaRows {
    fn encode(&self, batch: &Batch, lines: &mut Lines) -> Result<()> {
        let fields = Cells::of_columns(batch.rows.columns(), &self.columns);
        for row in 0..batch.len() {
            lines.bytes.extend_from_slice(self.prefix.as_bytes());
            java_text::write_row(batch.kind(row).symbol(), &fields, row, &mut lines.bytes);
            lines.end_line();
        }
        Ok(())
    }
}

struct Printer {
    encoding: Arc<dyn Encoding>,
    to_standard_error: bool,
    lines: Lines,
}

impl SinkWriter for Printer {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.lines.clear();
        self.encoding.encode(batch, &mut self.lines)?;
        // Standard output flushes at the last line feed, which ends every batch.
        let (stream, written) = if self.to_standard_error {
            ("error", std::io::stderr().lock().write_all(&self.lines.bytes))
        } else {
            ("output", std::io::stdout().lock().write_all(&self.lines.bytes))
        };
        // No restart opens a closed pipe again.
        written.map_err(|error| JobError::definition(format!("cannot write to standard {stream}: {error}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::testing::{EVERY_TYPE_JSON, batch, encode, every_type};

    #[test]
    fn every_type_prints_as_in_flink() {
        let print = Print { columns: every_type(), identifier: Some("id".to_owned()), to_standard_error: false };
        let rows = batch(&print.columns, EVERY_TYPE_JSON);
        let row = "+I[true, 1.1, 1.0E10, NaN, 1.00E-8, 0.00, [1, -1], 10:15:01.120, 10:15, 2024-01-05T10:15:00.120, \
                   2024-01-05T10:15:00Z, [a b, null, c], +I[1, x,y]]\n";
        assert_eq!(encode(&print.encoding(0, 1), &rows), format!("id> {row}"));
        assert_eq!(encode(&print.encoding(1, 2), &rows), format!("id:2> {row}"));
        assert_eq!(encode(&Print { identifier: None, ..print }.encoding(0, 1), &rows), row);
    }
}
