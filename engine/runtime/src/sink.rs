//! Where a job's rows end. An exactly-once sink prepares its output at a barrier, and the
//! JobManager commits it once the checkpoint is in the log.

use weir_core::terminal;
use weir_core::time::Millis;

use crate::{Attempt, Batch, Commit, JobError, Result, TaskContext};

pub trait Sink: Send + Sync {
    fn open(&self, context: &TaskContext) -> Result<Box<dyn SinkWriter>>;

    /// Removes what earlier generations of the job prepared and no checkpoint covers. Runs on the
    /// JobManager, after every pending commit, and must spare `attempt`'s and later generations.
    fn discard_uncommitted(&self, _attempt: &Attempt) -> Result<()> {
        Ok(())
    }
}

/// One subtask of a sink.
pub trait SinkWriter: Send {
    fn write(&mut self, batch: &Batch) -> Result<()>;

    /// Event time has reached `watermark`, which is `FINAL_WATERMARK` once the input has ended.
    fn advance_watermark(&mut self, _watermark: Millis) {}

    /// The task is about to wait for input, so what may be shown at once should be.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes all rows so far durable, and returns what it takes to make them visible. A commit may
    /// be made more than once, and by a later JobManager.
    fn prepare_commit(&mut self) -> Result<Vec<Commit>> {
        self.flush().map(|()| Vec::new())
    }
}

/// Writes whole lines to standard output. Once its reader has gone, no restart helps.
pub fn print_output(lines: &[u8]) -> Result<()> {
    terminal::write_output(lines).map_err(|error| JobError::definition(error).at("cannot write to standard output"))
}
