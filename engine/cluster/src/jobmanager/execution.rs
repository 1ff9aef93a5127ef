//! One attempt of one job, from its deployment to its first failure or its last checkpoint.
//!
//! All commands to sources leave from this one loop, so a split is assigned either before a barrier
//! and is in a reader's state, or after it and is still to be found by the restored enumerator.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use weir_core::rest::JobState;
use weir_runtime::source::{Discovery, Finder, SourceCommand, SourceCoordinator, SourceNode};
use weir_runtime::task::{AfterBarrier, Command, TaskEvent, TaskId, task_count};
use weir_runtime::{Fault, JobError, JobGraph, NodeId, Result, SnapshotPart};

use super::checkpoints::Checkpoints;
use super::handle::{Controls, SavepointOrder, Wish, wish_beyond};
use super::ledger::{Ledger, Opened, blocking};
use super::workers::{WorkerEvent, Workers};
use super::{Ending, Handle};
use crate::Folder;
use crate::protocol::Deployment;

/// How long to wait for the cause, when a task reports only that a neighbour has gone.
const WAIT_FOR_CAUSE: Duration = Duration::from_secs(1);

/// Why an attempt ended, if not by failing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Halt {
    JobFinished,
    WorkerLeft,
    Ended(Ending),
}

pub(super) struct Execution<'a> {
    graph: Arc<JobGraph>,
    ledger: &'a Arc<Mutex<Ledger>>,
    workers: &'a mut Workers,
    handle: &'a Handle,
    sources: BTreeMap<NodeId, SourceCoordinator>,
    discoveries: JoinSet<Result<(NodeId, Finder, Discovery)>>,
    checkpoints: Checkpoints,
    completion: JoinSet<Result<()>>,
    starting_tasks: usize,
    undrained_tasks: usize,
    orders: VecDeque<SavepointOrder>,
    wish: Wish,
    worker_is_leaving: bool,
    /// What follows from the checkpoint in progress.
    halt: Option<Halt>,
}

impl<'a> Execution<'a> {
    pub fn deploy(
        graph: Arc<JobGraph>,
        Opened { attempt, checkpoint, states }: Opened,
        folder: &Folder,
        ledger: &'a Arc<Mutex<Ledger>>,
        workers: &'a mut Workers,
        handle: &'a Handle,
    ) -> Result<Self> {
        let restore = |(id, node): (NodeId, &SourceNode)| {
            Ok((id, SourceCoordinator::restore(&graph.nodes[id], node.source.as_ref(), &states)?))
        };
        let sources: Vec<_> = graph.sources().map(restore).collect::<Result<_>>()?;
        let (job, folder) = (graph.identity.clone(), folder.clone());
        workers.deploy(
            graph.slots(),
            Deployment { attempt, job, folder, restored: states, addresses: Vec::new(), own_slots: 0..0 },
        );

        let tasks = task_count(&graph);
        handle.update(|status| status.tasks.total = tasks);
        let mut execution = Self {
            checkpoints: Checkpoints::new(graph.settings.checkpoints.clone(), tasks, checkpoint),
            graph,
            ledger,
            workers,
            handle,
            sources: BTreeMap::new(),
            discoveries: JoinSet::new(),
            completion: JoinSet::new(),
            starting_tasks: tasks,
            undrained_tasks: tasks,
            orders: VecDeque::new(),
            wish: Wish::Run,
            worker_is_leaving: false,
            halt: None,
        };
        for (id, (mut coordinator, finder)) in sources {
            execution.tell_readers(id, coordinator.start());
            execution.sources.insert(id, coordinator);
            execution.discover(id, finder, Duration::ZERO);
        }
        Ok(execution)
    }

    pub async fn run(&mut self, controls: &mut Controls) -> Result<Halt> {
        let outcome = self.serve(controls).await;
        // A checkpoint that all have acknowledged is good, whatever has happened since.
        match (self.completion.join_next().await, self.halt) {
            (Some(Ok(Ok(()))), Some(halt)) => Ok(halt),
            _ => outcome,
        }
    }

    async fn serve(&mut self, controls: &mut Controls) -> Result<Halt> {
        loop {
            let is_running = self.starting_tasks == 0;
            let can_halt = is_running && !self.graph.settings.checkpoints.only_at_end();
            match self.wish {
                Wish::Cancel => return Ok(Halt::Ended(Ending::Canceled)),
                Wish::Suspend if !can_halt => return Ok(Halt::Ended(Ending::Suspended)),
                _ if self.worker_is_leaving && !can_halt => return Ok(Halt::WorkerLeft),
                _ if is_running => self.checkpoint_if_needed()?,
                _ => {}
            }
            let deadline = self.checkpoints.deadline().filter(|_| is_running);
            tokio::select! {
                event = self.workers.step() => if let Some(event) = event {
                    self.on_worker_event(event).await?;
                },
                Some(found) = self.discoveries.join_next() => self.on_discovery(found.map_err(JobError::internal)??),
                Some(completed) = self.completion.join_next() => {
                    completed.map_err(JobError::internal)??;
                    self.checkpoints.completed();
                    if let Some(halt) = self.halt {
                        return Ok(halt);
                    }
                }
                Some(order) = controls.orders.recv() => self.orders.push_back(order),
                wish = wish_beyond(&mut controls.wish, self.wish) => self.wish = wish,
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {}
            }
        }
    }

    fn checkpoint_if_needed(&mut self) -> Result<()> {
        let is_due = self.checkpoints.is_due()?;
        if self.checkpoints.is_in_progress() {
            return Ok(());
        }
        // Orders for an earlier attempt have been answered with its failure.
        self.orders.retain(|order| self.handle.is_open(order));
        if self.graph.settings.checkpoints.only_at_end() {
            let refusal = JobError::definition("INSERT OVERWRITE commits only at its end, so it takes no savepoint");
            self.orders.drain(..).for_each(|order| self.handle.settle_savepoint(&order, Err(&refusal)));
        }
        if let Some(order) = self.orders.pop_front() {
            return self.start_checkpoint(order.then_stop.then_some(Halt::Ended(Ending::Stopped)), Some(order));
        }
        let halt = match self.wish {
            _ if self.undrained_tasks == 0 => Some(Halt::JobFinished),
            Wish::Suspend => Some(Halt::Ended(Ending::Suspended)),
            _ => self.worker_is_leaving.then_some(Halt::WorkerLeft),
        };
        if is_due || halt.is_some() { self.start_checkpoint(halt, None) } else { Ok(()) }
    }

    fn start_checkpoint(&mut self, halt: Option<Halt>, savepoint: Option<SavepointOrder>) -> Result<()> {
        let mut coordinators = SnapshotPart::default();
        self.sources.values().try_for_each(|source| source.snapshot(&mut coordinators))?;
        let then = match halt {
            None => AfterBarrier::Continue,
            Some(Halt::JobFinished) => AfterBarrier::Finish,
            Some(_) => AfterBarrier::Halt,
        };
        let barrier = self.checkpoints.start(then, savepoint, coordinators);
        for node in self.sources.keys().copied() {
            for subtask in 0..self.graph.nodes[node].parallelism {
                self.workers.command(TaskId { node, subtask }, Command::Checkpoint(barrier));
            }
        }
        self.halt = halt;
        self.handle.update(|status| {
            let counts = &mut status.checkpoints.counts;
            (counts.total, counts.in_progress) = (counts.total + 1, 1);
        });
        Ok(())
    }

    async fn on_worker_event(&mut self, event: WorkerEvent) -> Result<()> {
        match event {
            WorkerEvent::Leaving => self.worker_is_leaving = true,
            WorkerEvent::Task(_, TaskEvent::Running) => {
                self.starting_tasks -= 1;
                self.handle.update(|status| status.tasks.running += 1);
                if self.starting_tasks == 0 {
                    self.handle.enter(JobState::Running);
                }
            }
            WorkerEvent::Task(task, TaskEvent::Progressed(watermark)) => {
                let commands = self.sources.get_mut(&task.node).map(|source| source.progressed(watermark));
                self.tell_readers(task.node, commands.unwrap_or_default());
            }
            WorkerEvent::Task(_, TaskEvent::Drained) => self.undrained_tasks -= 1,
            WorkerEvent::Task(_, TaskEvent::Acknowledged { checkpoint, part }) => {
                if let Some(checkpoint) = self.checkpoints.acknowledge(checkpoint, part) {
                    let (ledger, graph) = (Arc::clone(self.ledger), Arc::clone(&self.graph));
                    self.completion.spawn(async move { ledger.lock().await.complete(&graph, checkpoint).await });
                }
            }
            failure => return Err(self.root_cause(failure).await),
        }
        Ok(())
    }

    async fn root_cause(&mut self, first: WorkerEvent) -> JobError {
        let cause = |event| match event {
            WorkerEvent::Lost { address } => Some(JobError::environment(format!("lost the TaskManager at {address}"))),
            WorkerEvent::Task(_, TaskEvent::Failed(error)) if error.fault != Fault::Interrupted => Some(error),
            _ => None,
        };
        let found = async {
            let mut event = Some(first);
            loop {
                match event.and_then(cause) {
                    Some(error) => return error,
                    None => event = self.workers.step().await,
                }
            }
        };
        timeout(WAIT_FOR_CAUSE, found).await.unwrap_or_else(|_| JobError::interrupted())
    }

    fn discover(&mut self, id: NodeId, mut finder: Finder, delay: Duration) {
        self.discoveries.spawn(async move {
            if !delay.is_zero() {
                sleep(delay).await;
            }
            blocking(move || finder.discover().map(|discovery| (id, finder, discovery))).await
        });
    }

    fn on_discovery(&mut self, (id, finder, discovery): (NodeId, Finder, Discovery)) {
        if let Some(delay) = discovery.next_in {
            self.discover(id, finder, delay);
        }
        let commands = self.sources.get_mut(&id).map(|source| source.discovered(discovery));
        self.tell_readers(id, commands.unwrap_or_default());
    }

    fn tell_readers(&self, node: NodeId, commands: Vec<(usize, SourceCommand)>) {
        for (subtask, command) in commands {
            self.workers.command(TaskId { node, subtask }, Command::Source(command));
        }
    }
}
