//! Batch mode has no watermark but the last. An operator must emit its rows ahead of that one,
//! or a window after it would take them all for late.

use weir_core::time::{FINAL_WATERMARK, Millis};
use weir_runtime::{Batch, Operator, OperatorFactory, Output, Result, Snapshot, TaskContext};

pub struct FinishFirst<F>(pub F);

impl<F: OperatorFactory> OperatorFactory for FinishFirst<F> {
    fn create(&self, context: &TaskContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Finisher { inner: self.0.create(context)?, has_finished: false }))
    }
}

struct Finisher {
    inner: Box<dyn Operator>,
    has_finished: bool,
}

impl Operator for Finisher {
    fn process(&mut self, input: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        self.inner.process(input, batch, out)
    }

    fn advance_watermark(&mut self, watermark: Millis, out: &mut dyn Output) -> Result<Millis> {
        let passed = self.inner.advance_watermark(watermark, out)?;
        if watermark == FINAL_WATERMARK {
            self.flush(out)?;
            self.finish(out)?;
        }
        Ok(passed)
    }

    fn next_timer(&self) -> Option<Millis> {
        self.inner.next_timer()
    }

    fn on_timer(&mut self, now: Millis, out: &mut dyn Output) -> Result<()> {
        self.inner.on_timer(now, out)
    }

    fn flush(&mut self, out: &mut dyn Output) -> Result<()> {
        self.inner.flush(out)
    }

    fn finish(&mut self, out: &mut dyn Output) -> Result<()> {
        if std::mem::replace(&mut self.has_finished, true) { Ok(()) } else { self.inner.finish(out) }
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        self.inner.snapshot(snapshot)
    }
}
