//! The operators of one task, as a tree of plain calls whose leaves are sinks and exchanges.
//!
//! A signal reaches an operator before anything downstream of it, so what it emits in reply stays
//! ahead of the signal.

use weir_core::time::{Millis, NO_WATERMARK};

use super::exchange::Exchange;
use super::{AfterBarrier, Barrier, Signal};
use crate::{Batch, Counter, Operator, Output, Result, SinkWriter, Snapshot};

pub(super) enum Link {
    Operator { operator: Box<dyn Operator>, watermark: Millis, next: Chain },
    Sink { writer: Box<dyn SinkWriter>, rows_written: Counter },
    Exchange(Exchange),
}

impl Link {
    pub fn operator(operator: Box<dyn Operator>, next: Chain) -> Self {
        Self::Operator { operator, watermark: NO_WATERMARK, next }
    }

    fn process(&mut self, input: usize, batch: Batch) -> Result<()> {
        match self {
            Self::Operator { operator, next, .. } => operator.process(input, batch, next),
            Self::Sink { writer, rows_written } => writer.write(&batch).map(|()| rows_written.add(batch.len())),
            Self::Exchange(exchange) => exchange.send_rows(batch),
        }
    }
}

/// All readers of one stream.
pub(super) struct Chain(pub Vec<Link>);

impl Output for Chain {
    fn push(&mut self, batch: Batch) -> Result<()> {
        self.process(0, batch)
    }
}

impl Chain {
    pub fn process(&mut self, input: usize, batch: Batch) -> Result<()> {
        let Some((last, others)) = self.0.split_last_mut().filter(|_| !batch.is_empty()) else { return Ok(()) };
        others.iter_mut().try_for_each(|link| link.process(input, batch.clone()))?;
        last.process(input, batch)
    }

    pub fn advance_watermark(&mut self, input_watermark: Millis) -> Result<()> {
        self.0.iter_mut().try_for_each(|link| match link {
            Link::Operator { operator, watermark, next } => {
                let output_watermark = operator.advance_watermark(input_watermark, next)?;
                if output_watermark <= *watermark {
                    return Ok(());
                }
                *watermark = output_watermark;
                next.advance_watermark(output_watermark)
            }
            Link::Sink { writer, .. } => {
                writer.advance_watermark(input_watermark);
                Ok(())
            }
            Link::Exchange(exchange) => exchange.broadcast(Signal::Watermark(input_watermark)),
        })
    }

    /// Sends a signal to the tasks downstream, past the operators.
    pub fn broadcast(&self, signal: Signal) -> Result<()> {
        self.0.iter().try_for_each(|link| match link {
            Link::Operator { next, .. } => next.broadcast(signal),
            Link::Sink { .. } => Ok(()),
            Link::Exchange(exchange) => exchange.broadcast(signal),
        })
    }

    pub fn next_timer(&self) -> Option<Millis> {
        let of_link = |link: &Link| match link {
            Link::Operator { operator, next, .. } => operator.next_timer().into_iter().chain(next.next_timer()).min(),
            Link::Sink { .. } | Link::Exchange(_) => None,
        };
        self.0.iter().filter_map(of_link).min()
    }

    pub fn fire_timers(&mut self, now: Millis) -> Result<()> {
        let fire = |operator: &mut dyn Operator, out: &mut Self| match operator.next_timer() {
            Some(time) if time <= now => operator.on_timer(now, out),
            _ => Ok(()),
        };
        self.visit(&mut { fire }, &mut |_| Ok(()))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.visit(&mut |operator, out| operator.flush(out), &mut |writer| writer.flush())
    }

    pub fn finish(&mut self) -> Result<()> {
        self.visit(&mut |operator, out| operator.flush(out).and_then(|()| operator.finish(out)), &mut |writer| {
            writer.flush()
        })?;
        self.broadcast(Signal::EndOfInput)
    }

    /// The barrier goes ahead, so that the tasks downstream take their snapshots meanwhile.
    pub fn checkpoint(&mut self, barrier: Barrier, snapshot: &mut Snapshot) -> Result<()> {
        self.flush()?;
        self.broadcast(Signal::Barrier(barrier))?;
        let mut commits = Vec::new();
        self.visit(
            &mut |operator, _| if barrier.then == AfterBarrier::Finish { Ok(()) } else { operator.snapshot(snapshot) },
            &mut |writer| writer.prepare_commit().map(|prepared| commits.extend(prepared)),
        )?;
        snapshot.part.commits = commits;
        Ok(())
    }

    fn visit(
        &mut self,
        on_operator: &mut impl FnMut(&mut dyn Operator, &mut Self) -> Result<()>,
        on_sink: &mut impl FnMut(&mut dyn SinkWriter) -> Result<()>,
    ) -> Result<()> {
        self.0.iter_mut().try_for_each(|link| match link {
            Link::Operator { operator, next, .. } => {
                on_operator(operator.as_mut(), next)?;
                next.visit(on_operator, on_sink)
            }
            Link::Sink { writer, .. } => on_sink(writer.as_mut()),
            Link::Exchange(_) => Ok(()),
        })
    }
}
