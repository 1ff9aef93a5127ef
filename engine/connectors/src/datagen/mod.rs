//! The `datagen` connector: random values and sequences, at a given rate.
//!
//! Rows are numbered from 0. Of `n` splits, each makes every `n`th row and stores the number of its
//! next one, so no restore or rescale skips or repeats a number.

mod generator;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use weir_core::config::{ConfigError, Settings};
use weir_core::time::{self, TimeZone};
use weir_runtime::source::{Polled, Source, SourceReader, Split, SplitEnumerator};
use weir_runtime::{BATCH_ROWS, Batch, Result, TaskContext};
use weir_types::{Column, arrow_schema};

use self::generator::{Dice, Generator};
use crate::format::{ColumnBuilder, project};
use crate::{Changes, TableSource, TableSpec, stored};

const DEFAULT_ROWS_PER_SECOND: u64 = 10_000;

/// A reader that is held to a rate wakes no more often than this.
const TICK: Duration = Duration::from_millis(10);

const BATCH_BYTES: usize = 4 << 20;

pub(crate) fn source(table: &TableSpec, settings: &Settings) -> Result<TableSource, ConfigError> {
    let options = &table.options;
    let rows_per_second = options.get("rows-per-second")?.unwrap_or(DEFAULT_ROWS_PER_SECOND);
    if rows_per_second == 0 {
        return Err(options.invalid("rows-per-second", "a whole number above 0"));
    }
    let generators = table.columns.iter().map(|column| Generator::of_column(column, options));
    let generators = generators.collect::<Result<Vec<_>, _>>()?;
    let rows = generators.iter().filter_map(Generator::rows).chain(options.get::<u64>("number-of-rows")?).min();
    let (columns, zone) = (table.columns.clone(), settings.time_zone);
    let identity = format!("datagen:{}", table.name);
    Ok(TableSource::new(identity, Changes::InsertOnly, rows.is_some(), Vec::new(), move |projection| {
        Arc::new(Datagen {
            columns: project(&columns, &projection.columns),
            generators: project(&generators, &projection.columns),
            rows,
            rows_per_second,
            zone,
        })
    }))
}

#[derive(Clone)]
struct Datagen {
    columns: Vec<Column>,
    generators: Vec<Generator>,
    rows: Option<u64>,
    rows_per_second: u64,
    zone: TimeZone,
}

impl Source for Datagen {
    fn is_bounded(&self) -> bool {
        self.rows.is_some()
    }

    fn enumerator(&self, restored: Option<Json>, parallelism: usize) -> Result<Box<dyn SplitEnumerator>> {
        Ok(Box::new(Enumerator { unassigned: if restored.is_some() { 0 } else { parallelism as u64 } }))
    }

    fn reader(&self, _: &TaskContext) -> Result<Box<dyn SourceReader>> {
        let row_bytes = self.generators.iter().map(Generator::size).sum::<usize>();
        Ok(Box::new(Reader {
            builders: self.columns.iter().map(|column| ColumnBuilder::new(&column.sql_type.kind)).collect(),
            batch_rows: (BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS) as u64,
            dice: Dice { random: fastrand::Rng::new(), now: 0, local_now: 0 },
            source: self.clone(),
            shares: Vec::new(),
        }))
    }
}

struct Enumerator {
    unassigned: u64,
}

impl SplitEnumerator for Enumerator {
    fn discover(&mut self) -> Result<Vec<Split>> {
        let step = std::mem::take(&mut self.unassigned);
        Ok((0..step).map(|next| Position { next, step }.split(next.to_string().into())).collect())
    }

    fn interval(&self) -> Option<Duration> {
        None
    }

    fn snapshot(&self) -> Json {
        json!({ "assigned": true })
    }
}

#[derive(Serialize, Deserialize)]
struct Position {
    next: u64,
    step: u64,
}

impl Position {
    fn split(&self, id: Arc<str>) -> Split {
        Split { id, weight: 1, position: json!(self) }
    }
}

struct Share {
    id: Arc<str>,
    position: Position,
    /// When the next row may be made.
    due: Instant,
}

struct Reader {
    source: Datagen,
    builders: Vec<ColumnBuilder>,
    batch_rows: u64,
    dice: Dice,
    shares: Vec<Share>,
}

impl SourceReader for Reader {
    fn add_split(&mut self, split: Split) -> Result<()> {
        self.shares.push(Share { position: stored(&split.position)?, id: split.id, due: Instant::now() });
        Ok(())
    }

    fn poll(&mut self) -> Result<Polled> {
        let end = self.source.rows.unwrap_or(u64::MAX);
        if let Some(done) = self.shares.iter().position(|share| share.position.next >= end) {
            return Ok(Polled::Finished { split: self.shares.swap_remove(done).id });
        }
        let Some(share) = self.shares.iter_mut().min_by_key(|share| (share.due, share.position.next)) else {
            return Ok(Polled::Pending(TICK));
        };
        let (now, Position { next, step }) = (Instant::now(), &mut share.position);
        let Some(behind) = now.checked_duration_since(share.due) else {
            return Ok(Polled::Pending((share.due - now).max(TICK)));
        };
        // After backpressure, make up for a second at most.
        let behind = behind.min(Duration::from_secs(1));
        let per_second = self.source.rows_per_second as f64 / *step as f64;
        let allowed = ((behind.as_secs_f64() * per_second) as u64).saturating_add(1);
        let count = allowed.min(self.batch_rows).min((end - *next).div_ceil(*step));
        share.due = now - behind + Duration::from_secs_f64(count as f64 / per_second);

        self.dice.now = time::now();
        self.dice.local_now = self.source.zone.to_local(self.dice.now);
        for (generator, builder) in self.source.generators.iter().zip(&mut self.builders) {
            (0..count).for_each(|row| generator.push(*next + row * *step, &mut self.dice, builder));
        }
        *next = next.saturating_add(count * *step);
        let columns = self.builders.iter_mut().map(ColumnBuilder::finish).collect::<Result<_>>()?;
        let batch = Batch::new(arrow_schema(&self.source.columns), columns, count as usize, None)?;
        Ok(Polled::Rows { split: Arc::clone(&share.id), batch })
    }

    fn snapshot(&self) -> Vec<Split> {
        self.shares.iter().map(|share| share.position.split(Arc::clone(&share.id))).collect()
    }
}
