//! Starts the tasks of a job's slots, and defines all that passes into, out of and between them.
//!
//! A task whose input has ended stays to serve barriers, so every checkpoint has every task.

mod chain;
mod combiner;
pub(crate) mod exchange;
mod gate;
mod launch;
mod runner;
mod source_driver;

use serde::{Deserialize, Serialize};
use weir_core::time::Millis;

pub use self::launch::{RemoteChannels, Tasks, launch, task_count};
use crate::source::SourceCommand;
use crate::{Batch, JobError, NodeId, SnapshotPart};

/// What flows through a channel, in order.
#[derive(Clone, Debug, PartialEq)]
pub enum Element {
    Rows(Batch),
    Signal(Signal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Signal {
    Watermark(Millis),
    /// Whether the sender has stopped holding the watermark back.
    Idle(bool),
    Barrier(Barrier),
    /// No more rows follow, though barriers do.
    EndOfInput,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Barrier {
    pub checkpoint: u64,
    pub then: AfterBarrier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AfterBarrier {
    Continue,
    /// Sources and timers halt at the barrier, and nothing is drained.
    Halt,
    /// All input has ended, so the checkpoint only has sinks commit, and stores no state.
    Finish,
}

/// A channel from one subtask to one input of a subtask of another node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChannelId {
    pub node: NodeId,
    pub input: usize,
    pub from_subtask: usize,
    pub to_subtask: usize,
}

/// The subtask `subtask` of the chain that starts at `node`. It runs in the slot of that number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaskId {
    pub node: NodeId,
    pub subtask: usize,
}

/// From the JobManager to a source's task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Checkpoint(Barrier),
    Source(SourceCommand),
}

/// From a task to the JobManager.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TaskEvent {
    /// Its state is restored.
    Running,
    /// The highest watermark among a source's splits has risen.
    Progressed(Millis),
    /// It has passed on the end of its input.
    Drained,
    /// Its part of a checkpoint is in the store.
    Acknowledged {
        checkpoint: u64,
        part: SnapshotPart,
    },
    Failed(JobError),
}
