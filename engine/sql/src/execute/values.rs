//! The source of `VALUES`: one split, whose position is the number of rows that were read.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::Array;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion_physical_expr::PhysicalExprRef;
use serde_json::Value as Json;
use weir_operators::evaluate;
use weir_runtime::source::{Polled, Source, SourceReader, Split, SplitEnumerator};
use weir_runtime::{BATCH_ROWS, Batch, JobError, Result, TaskContext};

const SPLIT: &str = "values";

/// The values are computed as the job runs, since one may read the clock or fail.
#[derive(Clone)]
pub struct ValuesSource {
    pub rows: Arc<[Vec<PhysicalExprRef>]>,
    pub schema: SchemaRef,
}

fn split(read: usize) -> Split {
    Split { id: SPLIT.into(), weight: 1, position: read.into() }
}

impl Source for ValuesSource {
    fn is_bounded(&self) -> bool {
        true
    }

    fn enumerator(&self, restored: Option<Json>, _: usize) -> Result<Box<dyn SplitEnumerator>> {
        Ok(Box::new(Enumerator { is_done: restored == Some(Json::Bool(true)) }))
    }

    fn reader(&self, _: &TaskContext) -> Result<Box<dyn SourceReader>> {
        Ok(Box::new(Reader { values: self.clone(), read: None }))
    }
}

struct Enumerator {
    is_done: bool,
}

impl SplitEnumerator for Enumerator {
    fn discover(&mut self) -> Result<Vec<Split>> {
        Ok(if std::mem::replace(&mut self.is_done, true) { Vec::new() } else { vec![split(0)] })
    }

    fn interval(&self) -> Option<Duration> {
        None
    }

    fn snapshot(&self) -> Json {
        self.is_done.into()
    }
}

struct Reader {
    values: ValuesSource,
    /// None while it has no split.
    read: Option<usize>,
}

impl SourceReader for Reader {
    fn add_split(&mut self, split: Split) -> Result<()> {
        let read = split.position.as_u64().ok_or_else(|| JobError::definition("a position in VALUES is damaged"))?;
        self.read = Some(read as usize);
        Ok(())
    }

    fn poll(&mut self) -> Result<Polled> {
        let ValuesSource { rows, schema } = &self.values;
        let Some(start) = self.read.take().filter(|read| *read < rows.len()) else {
            return Ok(Polled::Finished { split: SPLIT.into() });
        };
        let rows = &rows[start..rows.len().min(start + BATCH_ROWS)];
        self.read = Some(start + rows.len());
        let one_row = Batch::new(Arc::new(Schema::empty()), Vec::new(), 1, None)?.rows;
        let column = |at: usize| {
            let cells = rows.iter().map(|row| evaluate(row[at].as_ref(), &one_row)).collect::<Result<Vec<_>>>()?;
            Ok(arrow::compute::concat(&cells.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?)
        };
        let columns = (0..schema.fields().len()).map(column).collect::<Result<_>>()?;
        Ok(Polled::Rows { split: SPLIT.into(), batch: Batch::new(Arc::clone(schema), columns, rows.len(), None)? })
    }

    fn snapshot(&self) -> Vec<Split> {
        self.read.map(split).into_iter().collect()
    }
}
