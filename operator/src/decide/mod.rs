//! Decides what to do about a job. Pure: the same spec, status, observations and time give the same actions.
//!
//! A revision goes from `Running`, through `Stopping` if it owes a savepoint, to `Removing`, and the next one starts
//! from whatever the spec says by then. These always hold:
//!
//! - A phase is recorded before anything is done in its name, so a crash after any action loses nothing.
//! - Every wait has a deadline, except the one that keeps a writer from being left behind in another folder.
//! - The status says which folder holds the state. Only a TaskManager can advance a job, and none starts until its
//!   folder is the one recorded.

mod pods;
mod report;
#[cfg(test)]
mod simulator;
#[cfg(test)]
mod tests;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use weir_core::id::JobId;
use weir_core::rest::{JobState, SavepointOutcome};
use weir_crds::{FlinkJobStatus, JobStatus, JobStatusState, Phase, Revision, Start, UpgradeMode};

use crate::blueprint::{Blueprint, PodShape};
use crate::build::Role;
use crate::build::event::Notice;
use crate::build::pod::{GRACE_SECONDS, Order};
use crate::desired::{Desired, Target};
use crate::observe::{Observed, PodView};

const SAVEPOINT_TIMEOUT: SignedDuration = SignedDuration::from_mins(5);
/// The JobManager's grace period, then the TaskManagers', and some slack.
const REMOVAL_TIMEOUT: SignedDuration = SignedDuration::from_secs(2 * GRACE_SECONDS + 15);

/// Actions run in order, and the first that fails ends the pass.
pub enum Action {
    Record(Box<FlinkJobStatus>),
    Announce(Notice),
    CreateSecret { hash: String, blueprint: Box<Blueprint> },
    DeleteSecret { hash: String },
    CreateService,
    CreatePod(Order, Box<PodShape>),
    DeletePod { name: String },
    Stop { job: JobId, trigger_id: String },
}

pub fn decide(
    desired: &Desired,
    generation: Option<i64>,
    status: &FlinkJobStatus,
    observed: &Observed,
    now: Timestamp,
) -> Vec<Action> {
    let mut pass = Pass {
        desired,
        observed,
        // The status keeps whole seconds, and must read back as it was written.
        now: Timestamp::from_second(now.as_second()).unwrap_or(now),
        status: FlinkJobStatus { observed_generation: generation, ..status.clone() },
        obstacle: None,
        finishing: None,
        notices: Vec::new(),
        effects: Vec::new(),
    };
    pass.learn();
    pass.advance();
    pass.report();
    let record = (pass.status != *status).then(|| Action::Record(Box::new(pass.status)));
    let notices = pass.notices.into_iter().map(Action::Announce);
    pass.finishing.into_iter().chain(record).chain(notices).chain(pass.effects).collect()
}

/// One decision in the making.
struct Pass<'a> {
    desired: &'a Desired,
    observed: &'a Observed,
    now: Timestamp,
    /// The status to record.
    status: FlinkJobStatus,
    /// What only a person can clear away.
    obstacle: Option<String>,
    /// The last work of the phase that is being left. It comes before the record, which forgets that phase.
    finishing: Option<Action>,
    notices: Vec<Notice>,
    effects: Vec<Action>,
}

impl Pass<'_> {
    fn advance(&mut self) {
        let Some(revision) = self.status.revision.clone() else { return self.deploy_if_asked() };
        match &revision.phase {
            Phase::Running {} => self.run(&revision),
            Phase::Stopping { trigger_id, deadline } => self.stop(&revision, trigger_id, deadline.0),
            Phase::Removing { deadline } => self.remove(&revision, deadline.0),
            Phase::Removed {} => self.deploy_if_asked(),
        }
    }

    fn run(&mut self, revision: &Revision) {
        let (mode, reason, note) = match self.desired {
            Desired::Suspended(mode) => (*mode, "Suspending", "the spec asks for a suspension"),
            Desired::Run(target) if is_outdated(revision, target) => {
                (target.mode, "SpecChanged", "the spec has changed")
            }
            _ => return self.keep_pods(revision),
        };
        self.notice(reason, format!("stopping revision {}: {note}", revision.number));
        self.job_status().upgrade_savepoint_path = None;
        if mode == UpgradeMode::Savepoint && revision.folder.is_some() {
            self.enter(Phase::Stopping { trigger_id: id(revision), deadline: Time(self.now + SAVEPOINT_TIMEOUT) });
        } else {
            self.start_removing();
        }
    }

    fn stop(&mut self, revision: &Revision, trigger_id: &str, deadline: Timestamp) {
        let observed = self.observed;
        let is_up = observed.pods.iter().any(|pod| pod.role == Role::JobManager && pod.serves(revision) && pod.ready);
        let why_not = match observed.job.as_ref().map(|job| (job, &job.stop)) {
            Some((_, Some(Some(SavepointOutcome::Location(path))))) => {
                self.notice("SavepointTaken", format!("stopped at the savepoint {path}"));
                self.job_status().upgrade_savepoint_path = Some(path.clone());
                return self.start_removing();
            }
            Some((_, Some(Some(SavepointOutcome::FailureCause { stack_trace, .. })))) => {
                format!("the savepoint failed: {stack_trace}")
            }
            _ if self.now >= deadline => format!("there is no savepoint after {SAVEPOINT_TIMEOUT:#}"),
            Some((_, Some(None))) => return,
            Some((job, None)) if job.state == JobState::Running => {
                return self.effects.push(Action::Stop { job: job.id.clone(), trigger_id: trigger_id.to_owned() });
            }
            None if is_up && observed.frozen.is_some() => return,
            _ => "the job is not running".to_owned(),
        };
        self.warn("NoSavepoint", format!("handing over the newest checkpoint, since {why_not}"));
        self.start_removing();
    }

    fn start_removing(&mut self) {
        self.enter(Phase::Removing { deadline: Time(self.now + REMOVAL_TIMEOUT) });
    }

    fn remove(&mut self, revision: &Revision, deadline: Timestamp) {
        let (pods, overdue) = (&self.observed.pods, self.now >= deadline);
        // A job that still runs takes its last checkpoint when its JobManager goes, and needs its TaskManagers for it.
        let jobmanager_first = !overdue
            && self.job_status().upgrade_savepoint_path.is_none()
            && pods.iter().any(|pod| pod.role == Role::JobManager && pod.belongs_to(revision));
        self.delete_pods(|pod| pod.role == Role::JobManager || !jobmanager_first);
        if !self.effects.is_empty() || (!overdue && pods.iter().any(|pod| pod.belongs_to(revision))) {
            return;
        }
        if matches!(self.desired, Desired::Invalid(_)) && self.observed.frozen.is_some() {
            // The edit that stopped the job has been followed by an invalid one.
            return self.deploy(&same_again(revision));
        }
        self.finishing = Some(Action::DeleteSecret { hash: revision.hash.clone() });
        self.enter(Phase::Removed {});
        self.deploy_if_asked();
    }

    fn deploy_if_asked(&mut self) {
        let Desired::Run(target) = self.desired else { return };
        // The log fences a JobManager that lingers on a lost node, but only in its own folder.
        let moves = self.status.revision.as_ref().is_some_and(|last| last.folder != target.folder);
        match self.observed.pods.iter().find(|pod| moves && pod.role == Role::JobManager) {
            Some(PodView { name, .. }) => {
                self.obstacle = Some(format!(
                    "the checkpoint folder cannot change while pod {name} may still write to the old one; \
                     if its node is off, delete the pod with --force"
                ));
            }
            None => self.deploy(target),
        }
    }

    fn deploy(&mut self, target: &Target) {
        let last = self.status.revision.take();
        // Until the job has run, `stateless` has nothing to drop but `initialSavepointPath` or an earlier job's state.
        let has_run = self.status.state.is_some()
            || last.as_ref().is_some_and(|last| last.stable || matches!(last.start, Start::Empty {}));
        let (start, source) = match &self.status.state {
            _ if target.mode == UpgradeMode::Stateless && has_run => (Start::Empty {}, "from empty state".to_owned()),
            Some(state) if Some(&state.folder) != target.folder.as_ref() => {
                (Start::Move { from: state.folder.clone() }, format!("with the state in {}", state.folder))
            }
            _ => match &target.folder {
                Some(folder) => (Start::Resume {}, format!("with whatever state is in {folder}")),
                None => (Start::Resume {}, "with no durable store".to_owned()),
            },
        };
        self.status.state.take_if(|_| matches!(start, Start::Empty {}));
        let number = last.as_ref().map_or(1, |last| last.number + 1);
        self.notice("Deploying", format!("starting revision {number} {source}"));
        self.status.revision = Some(Revision {
            number,
            hash: target.hash.clone(),
            folder: target.folder.clone(),
            restart_nonce: target.restart_nonce.or(last.and_then(|last| last.restart_nonce)),
            start,
            restore: target.restore.clone(),
            stable: false,
            phase: Phase::Running {},
        });
        self.status.restored_from = None;
        self.job_status().state = JobStatusState::Reconciling;
    }

    fn enter(&mut self, phase: Phase) {
        if let Some(revision) = &mut self.status.revision {
            revision.phase = phase;
        }
    }

    fn job_status(&mut self) -> &mut JobStatus {
        self.status.job_status.get_or_insert_default()
    }

    fn notice(&mut self, reason: &'static str, note: String) {
        self.notices.push(Notice { warning: false, reason, note });
    }

    fn warn(&mut self, reason: &'static str, note: String) {
        self.notices.push(Notice { warning: true, reason, note });
    }
}

fn is_outdated(revision: &Revision, target: &Target) -> bool {
    revision.hash != target.hash
        || target.restart_nonce.is_some_and(|nonce| Some(nonce) != revision.restart_nonce)
        // They matter only until the first checkpoint, when they may be the very thing that needs correcting.
        || (!revision.stable && revision.restore != target.restore)
}

/// A revision once more, from the Secret that it still has.
fn same_again(revision: &Revision) -> Target {
    Target {
        hash: revision.hash.clone(),
        folder: revision.folder.clone(),
        restore: revision.restore.clone(),
        ..Target::default()
    }
}

/// 32 hexadecimal digits that no other revision of any job has.
fn id(revision: &Revision) -> String {
    format!("{}{:016x}", revision.hash, revision.number)
}
