//! What every windowed operator shares: a clock that closes windows, and the count of late rows.

use weir_core::time::{FINAL_WATERMARK, Millis};
use weir_runtime::{Batch, Counter, Operator, Output, Result, Snapshot, TaskContext};

use super::progress::Progress;
use super::{Window, WindowTime};

/// The open windows of one subtask. All times are local.
pub(super) trait OpenWindows: Send {
    /// Takes rows with their times, and says how many were too late.
    fn add(&mut self, batch: &Batch, times: &[Millis], progress: &Progress) -> Result<usize>;
    /// No open window ends before this, if there are any.
    fn next_end(&self, progress: &Progress) -> Option<Millis>;
    /// Emits the windows that end after `progress`, and at or before `until`.
    fn close(&mut self, until: Millis, progress: &Progress, out: &mut dyn Output) -> Result<()>;
    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<()>;
}

pub(super) struct Clocked<W> {
    windows: W,
    window: Window,
    time: WindowTime,
    state_name: String,
    progress: Progress,
    late_rows: Counter,
}

impl<W: OpenWindows + 'static> Clocked<W> {
    pub fn boxed(
        windows: W,
        (window, time): (Window, WindowTime),
        state_name: &str,
        context: &TaskContext,
    ) -> Result<Box<dyn Operator>> {
        let (progress, late_rows) =
            (Progress::restore(context, state_name)?, context.job.metrics.late_rows_dropped.clone());
        Ok(Box::new(Self { windows, window, time, state_name: state_name.to_owned(), progress, late_rows }))
    }

    fn advance(&mut self, watermark: Millis, out: &mut dyn Output) -> Result<()> {
        let until = self.window.closed_until(watermark);
        if until > self.progress.closed_until() {
            self.windows.close(until, &self.progress, out)?;
            self.progress.advance(until);
        }
        Ok(())
    }
}

impl<W: OpenWindows + 'static> Operator for Clocked<W> {
    fn process(&mut self, _: usize, batch: Batch, _: &mut dyn Output) -> Result<()> {
        let mut times = self.window.local_times(self.time, &batch)?;
        // A clock that is set back makes no row late.
        if self.time == WindowTime::Processing && times[0] < self.progress.open_for_all_from() {
            times = vec![self.progress.open_for_all_from(); batch.len()].into();
        }
        self.late_rows.add(self.windows.add(&batch, &times, &self.progress)?);
        Ok(())
    }

    fn advance_watermark(&mut self, watermark: Millis, out: &mut dyn Output) -> Result<Millis> {
        if self.time != WindowTime::Processing {
            self.advance(watermark, out)?;
        }
        Ok(watermark)
    }

    fn next_timer(&self) -> Option<Millis> {
        let end = (self.time == WindowTime::Processing).then(|| self.windows.next_end(&self.progress))??;
        Some(self.window.closes_at(end.max(self.progress.closed_until() + 1)) + 1)
    }

    fn on_timer(&mut self, now: Millis, out: &mut dyn Output) -> Result<()> {
        self.advance(now - 1, out)
    }

    /// Leaves the progress where it is, for a job that is resumed with more input.
    fn finish(&mut self, out: &mut dyn Output) -> Result<()> {
        self.windows.close(FINAL_WATERMARK, &self.progress, out)
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        self.progress.snapshot(&self.state_name, snapshot)?;
        self.windows.snapshot(snapshot)
    }
}
