//! When checkpoints start, and when one has heard from every task. One is in progress at a time.

use std::time::Duration;

use tokio::time::Instant;
use weir_core::config::CheckpointSettings;
use weir_core::time;
use weir_runtime::task::{AfterBarrier, Barrier};
use weir_runtime::{JobError, Result, SnapshotPart};

use super::handle::SavepointOrder;
use super::ledger::Acknowledged;

pub(super) struct Checkpoints {
    settings: CheckpointSettings,
    tasks: usize,
    last_number: u64,
    phase: Phase,
}

enum Phase {
    Waiting {
        due: Instant,
    },
    Collecting {
        started: Instant,
        missing: usize,
        checkpoint: Box<Acknowledged>,
    },
    /// The ledger has it.
    Completing {
        started: Instant,
    },
}

/// As good as never, and safe to add to an instant.
const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

impl Checkpoints {
    pub fn new(settings: CheckpointSettings, tasks: usize, last_number: u64) -> Self {
        Self {
            phase: Phase::Waiting { due: Instant::now() + settings.interval.min(A_YEAR) },
            settings,
            tasks,
            last_number,
        }
    }

    pub fn is_in_progress(&self) -> bool {
        !matches!(self.phase, Phase::Waiting { .. })
    }

    /// When the next checkpoint is due, or the current one times out.
    pub fn deadline(&self) -> Option<Instant> {
        match self.phase {
            Phase::Waiting { due } => Some(due),
            Phase::Collecting { started, .. } => Some(started + self.settings.timeout.min(A_YEAR)),
            Phase::Completing { .. } => None,
        }
    }

    /// Whether a periodic checkpoint should start. Fails if the current one has timed out.
    pub fn is_due(&self) -> Result<bool> {
        let has_passed = self.deadline().is_some_and(|deadline| deadline <= Instant::now());
        match self.phase {
            Phase::Collecting { missing, .. } if has_passed => Err(JobError::environment(format!(
                "checkpoint {} timed out after {:?}, with {missing} of {} tasks missing (see `execution.checkpointing.timeout`)",
                self.last_number, self.settings.timeout, self.tasks
            ))),
            _ => Ok(has_passed),
        }
    }

    /// `coordinators` is the JobManager's own part of the checkpoint.
    pub fn start(
        &mut self,
        then: AfterBarrier,
        savepoint: Option<SavepointOrder>,
        coordinators: SnapshotPart,
    ) -> Barrier {
        self.last_number += 1;
        let barrier = Barrier { checkpoint: self.last_number, then };
        let checkpoint = Box::new(Acknowledged { barrier, triggered_at: time::now(), whole: coordinators, savepoint });
        self.phase = Phase::Collecting { started: Instant::now(), missing: self.tasks, checkpoint };
        barrier
    }

    /// Returns the checkpoint if this was its last part.
    pub fn acknowledge(&mut self, number: u64, part: SnapshotPart) -> Option<Acknowledged> {
        let Phase::Collecting { started, missing, checkpoint } = &mut self.phase else { return None };
        if number != self.last_number {
            return None;
        }
        checkpoint.whole.merge(part);
        *missing -= 1;
        let completing = (*missing == 0).then_some(Phase::Completing { started: *started })?;
        match std::mem::replace(&mut self.phase, completing) {
            Phase::Collecting { checkpoint, .. } => Some(*checkpoint),
            _ => None,
        }
    }

    pub fn completed(&mut self) {
        if let Phase::Completing { started } = self.phase {
            let CheckpointSettings { interval, min_pause, .. } = self.settings;
            self.phase =
                Phase::Waiting { due: (started + interval.min(A_YEAR)).max(Instant::now() + min_pause.min(A_YEAR)) };
        }
    }
}
