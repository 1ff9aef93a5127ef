//! What every task does on its thread: feeds its chain, fires timers, takes snapshots, and waits.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use weir_core::time::{self, Millis};
use weir_state::store::{block_on, runtime};

use super::chain::Chain;
use super::gate::{Arrival, Gate};
use super::{AfterBarrier, Barrier, Command, Signal, TaskEvent, TaskId};
use crate::{JobContext, JobError, Result, Snapshot};

#[derive(Clone)]
pub(super) struct Reporter {
    pub task: TaskId,
    pub events: UnboundedSender<(TaskId, TaskEvent)>,
}

impl Reporter {
    pub fn report(&self, event: TaskEvent) {
        // No one listens once the attempt is over.
        let _ = self.events.send((self.task, event));
    }
}

pub(super) struct Runner {
    pub chain: Chain,
    pub job: Arc<JobContext>,
    pub reporter: Reporter,
    /// Closing this cancels the task.
    pub commands: UnboundedReceiver<Command>,
    pub ended: bool,
    pub halted: bool,
}

pub(super) enum Wake<T> {
    Command(Command),
    Input(T),
    Timeout,
}

impl Runner {
    /// Runs a task that is fed by other tasks, until it fails or is cancelled.
    pub fn run(mut self, mut gate: Gate) -> Result<()> {
        loop {
            self.fire_timers()?;
            match self.next(None, |context| gate.poll_next(context))? {
                Wake::Input(Arrival::Rows { input, batch }) => self.chain.process(input, batch)?,
                Wake::Input(Arrival::Signal(signal)) => self.signal(signal)?,
                Wake::Command(command) => return Err(JobError::internal(format!("only a source takes {command:?}"))),
                Wake::Timeout => {}
            }
        }
    }

    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        match signal {
            Signal::Watermark(watermark) => self.chain.advance_watermark(watermark),
            Signal::Idle(_) => self.chain.broadcast(signal),
            Signal::Barrier(barrier) => self.checkpoint(barrier),
            Signal::EndOfInput => {
                self.ended = true;
                self.chain.finish().map(|()| self.reporter.report(TaskEvent::Drained))
            }
        }
    }

    fn checkpoint(&mut self, barrier: Barrier) -> Result<()> {
        self.checkpoint_with(barrier, Snapshot::new(&self.job, barrier.checkpoint))
    }

    pub fn checkpoint_with(&mut self, barrier: Barrier, mut snapshot: Snapshot) -> Result<()> {
        self.halted = barrier.then != AfterBarrier::Continue;
        self.chain.checkpoint(barrier, &mut snapshot)?;
        // No one waits for an upload's thread, so it must not hold the backend, or RocksDB could outlive the job.
        let (folder, reporter) = (self.job.folder.clone(), self.reporter.clone());
        runtime().spawn_blocking(move || {
            reporter.report(match snapshot.upload(&folder) {
                Ok(part) => TaskEvent::Acknowledged { checkpoint: barrier.checkpoint, part },
                Err(error) => TaskEvent::Failed(error),
            });
        });
        Ok(())
    }

    fn next_timer(&self) -> Option<Millis> {
        if self.halted || self.ended { None } else { self.chain.next_timer() }
    }

    pub fn fire_timers(&mut self) -> Result<()> {
        match self.next_timer().map(|due| (due, time::now())) {
            Some((due, now)) if due <= now => self.chain.fire_timers(now),
            _ => Ok(()),
        }
    }

    /// The next command or input. If none is ready, flushes the chain and waits, for at most
    /// `patience` and until the next timer.
    pub fn next<T>(
        &mut self,
        patience: Option<Duration>,
        mut poll_input: impl FnMut(&mut Context<'_>) -> Poll<Result<T>>,
    ) -> Result<Wake<T>> {
        let mut poll =
            |commands: &mut UnboundedReceiver<Command>, context: &mut Context<'_>| match commands.poll_recv(context) {
                Poll::Ready(command) => Poll::Ready(command.map(Wake::Command).ok_or_else(JobError::interrupted)),
                Poll::Pending => poll_input(context).map_ok(Wake::Input),
            };
        if let Poll::Ready(wake) = poll(&mut self.commands, &mut Context::from_waker(Waker::noop())) {
            return wake;
        }
        self.chain.flush()?;
        let until_timer =
            self.next_timer().map(|due| Duration::from_millis(due.saturating_sub(time::now()).max(0) as u64));
        // Tokio's budget would make a ready channel look empty, which a task has no use for.
        let wake = tokio::task::coop::unconstrained(poll_fn(|context| poll(&mut self.commands, context)));
        block_on(async {
            match patience.into_iter().chain(until_timer).min() {
                Some(limit) => tokio::time::timeout(limit, wake).await.unwrap_or(Ok(Wake::Timeout)),
                None => wake.await,
            }
        })
    }
}
