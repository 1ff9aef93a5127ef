//! A cluster, a store and an engine in miniature, in which the operator can be crashed after any action.
//!
//! The engine follows the contract of `weir jobmanager`. A job's state is the number of rows that it has read, and
//! every checkpoint asserts that it continues exactly where the committed output ends.

use std::collections::BTreeMap;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use weir_core::id::JobId;
use weir_core::rest::{JobState, RestoredCheckpoint, SavepointOutcome};
use weir_crds::{FlinkJobStatus, UpgradeMode};

use super::{Action, decide};
use crate::blueprint::{Blueprint, Frozen, PodShape};
use crate::build::pod::{self, GRACE_SECONDS, Order};
use crate::build::{Owner, Role};
use crate::desired::{Desired, Target};
use crate::observe::{JobView, Observed, PodView};

pub const BAD_SQL: &str = "SELEKT";
pub const UNREACHABLE: &str = "s3://unreachable";

pub fn target(sql: &str, task_managers: usize, folder: &str, mode: UpgradeMode) -> Box<Target> {
    let blueprint = Blueprint {
        sql: sql.into(),
        config: [("folder".to_owned(), folder.to_owned())].into(),
        pods: PodShape { task_managers, ..PodShape::default() },
    };
    Box::new(Target { hash: blueprint.hash("uid"), blueprint, folder: Some(folder.into()), mode, ..Target::default() })
}

/// The end of a folder's log.
#[derive(Clone, Default)]
pub struct Log {
    rows: u64,
    start_id: Option<String>,
    /// Counts take-overs. Only the last to take over may write.
    generation: u64,
}

pub struct SimPod {
    pub view: PodView,
    pub order: Order,
    blueprint: Blueprint,
    /// Its JobManager process and the generation that it holds.
    process: Option<(JobView, u64)>,
    /// On a lost node, a deleted pod never goes.
    pub stuck: bool,
}

pub struct World {
    pub desired: Desired,
    pub status: FlinkJobStatus,
    pub now: Timestamp,
    pub pods: Vec<SimPod>,
    pub secrets: BTreeMap<String, Blueprint>,
    pub logs: BTreeMap<String, Log>,
    /// The rows in the committed output.
    pub committed: u64,
    /// Whether the user has asked for state to be dropped since the last checkpoint of the current revision.
    may_drop_state: bool,
    pub savepoints_hang: bool,
    /// Whether the network keeps the operator from its JobManagers.
    pub cut_off: bool,
    pub reasons: Vec<&'static str>,
    pub random: fastrand::Rng,
    generation: i64,
    has_service: bool,
}

impl World {
    pub fn new(seed: u64, desired: Desired) -> Self {
        Self {
            desired,
            status: FlinkJobStatus::default(),
            now: Timestamp::UNIX_EPOCH,
            pods: Vec::new(),
            secrets: BTreeMap::new(),
            logs: BTreeMap::new(),
            committed: 0,
            may_drop_state: false,
            savepoints_hang: false,
            cut_off: false,
            reasons: Vec::new(),
            random: fastrand::Rng::with_seed(seed),
            generation: 1,
            has_service: false,
        }
    }

    pub fn edit(&mut self, desired: Desired) {
        self.generation += 1;
        self.desired = desired;
    }

    /// Runs the operator, which crashes after at most `actions`. Returns how many it had decided on.
    pub fn operate(&mut self, actions: usize) -> usize {
        let decided = decide(&self.desired, Some(self.generation), &self.status, &self.observe(), self.now);
        let count = decided.len();
        decided.into_iter().take(actions).for_each(|action| self.apply(action));
        count
    }

    /// Lets the operator and the cluster work undisturbed.
    pub fn run_for(&mut self, seconds: usize) {
        for _ in 0..seconds {
            self.operate(usize::MAX);
            self.tick();
        }
    }

    pub fn kill_process(&mut self, index: usize) {
        self.pods[index].process = None;
        self.pods[index].view.ready = false;
    }

    pub fn delete_pod(&mut self, index: usize) {
        self.pods[index].view.deleted.get_or_insert(self.now + SignedDuration::from_secs(GRACE_SECONDS));
    }

    /// One second, in which each pod may take a step.
    pub fn tick(&mut self) {
        self.now += SignedDuration::from_millis(1001);
        let random = &mut self.random;
        self.pods.retain(|pod| pod.view.deleted.is_none() || pod.stuck || random.bool());
        for index in 0..self.pods.len() {
            let pod = &mut self.pods[index];
            if pod.view.dead || self.random.bool() {
                continue;
            }
            pod.view.ready |= pod.view.deleted.is_none() && self.secrets.contains_key(&pod.order.hash);
            if pod.view.ready && pod.view.role == Role::JobManager {
                let process = match pod.process.take() {
                    Some((job, generation)) => (self.work(index, job, generation), generation),
                    None => self.start(index),
                };
                self.pods[index].process = Some(process);
            }
        }
    }

    fn start(&mut self, index: usize) -> (JobView, u64) {
        let SimPod { blueprint, order: Order { start, .. }, .. } = &self.pods[index];
        let folder = &blueprint.config["folder"];
        let job = |state, failure: Option<&str>| JobView {
            id: JobId::random(),
            state,
            failure: failure.map(str::to_owned),
            checkpointed: false,
            restored: None,
            stop: None,
        };
        if blueprint.sql == BAD_SQL {
            return (job(JobState::Failed, Some("bad SQL")), 0);
        } else if folder == UNREACHABLE {
            return (job(JobState::Restarting, Some("no store")), 0);
        } else if start.require_state && !self.logs.contains_key(folder) {
            return (job(JobState::Failed, Some("no state")), 0);
        }
        let mut log = self.logs.get(folder).cloned().unwrap_or_default();
        if start.start_id.is_some() && start.start_id != log.start_id {
            log.rows = start.from.as_ref().map_or(0, |from| self.logs[from].rows);
            log.start_id = start.start_id.clone();
        }
        log.generation += 1;
        self.logs.insert(folder.clone(), log.clone());
        let restored = RestoredCheckpoint {
            id: log.rows,
            is_savepoint: false,
            restore_timestamp: 0,
            external_path: folder.clone(),
        };
        (JobView { restored: (log.rows > 0).then_some(restored), ..job(JobState::Created, None) }, log.generation)
    }

    fn work(&mut self, index: usize, mut job: JobView, generation: u64) -> JobView {
        let own = &self.pods[index];
        let is_worker = |pod: &&SimPod| {
            pod.view.role == Role::TaskManager
                && pod.view.revision == own.view.revision
                && pod.view.ready
                && !pod.view.dead
        };
        let has_slots = self.pods.iter().filter(is_worker).count() >= own.blueprint.pods.task_managers;
        let log = self.logs.get_mut(&own.blueprint.config["folder"]).filter(|log| log.generation == generation);
        match (job.state, log) {
            (JobState::Created | JobState::Running, None) => job.state = JobState::Failed,
            (JobState::Created, _) if has_slots && self.has_service => job.state = JobState::Running,
            (JobState::Running, _) if !has_slots => {
                job.state = JobState::Created;
                let failure = SavepointOutcome::FailureCause { class: String::new(), stack_trace: "lost".into() };
                job.stop = job.stop.map(|_| Some(failure));
            }
            (JobState::Running, Some(log)) => {
                let is_current = self.status.revision.as_ref().is_some_and(|revision| own.view.belongs_to(revision));
                assert!(self.may_drop_state || log.rows == self.committed, "{} != {}", log.rows, self.committed);
                self.may_drop_state &= !is_current;
                log.rows += 1;
                self.committed = log.rows;
                job.checkpointed = true;
                if job.stop == Some(None) && !self.savepoints_hang {
                    job.state = JobState::Finished;
                    job.stop = Some(Some(SavepointOutcome::Location(format!("savepoint-{}", log.rows))));
                }
            }
            _ => {}
        }
        job
    }

    fn jobmanager(&self) -> Option<usize> {
        let revision = self.status.revision.as_ref()?;
        self.pods.iter().position(|pod| pod.process.is_some() && pod.view.serves(revision))
    }

    fn observe(&self) -> Observed {
        let blueprint = self.status.revision.as_ref().and_then(|revision| self.secrets.get(&revision.hash));
        let process = self.jobmanager().and_then(|index| self.pods[index].process.clone());
        Observed {
            frozen: blueprint.map(|blueprint| Frozen { blueprint: blueprint.clone(), token: String::new() }),
            has_service: self.has_service,
            pods: self.pods.iter().map(|pod| pod.view.clone()).collect(),
            job: process.filter(|_| blueprint.is_some() && !self.cut_off).map(|(job, _)| job),
            ..Observed::default()
        }
    }

    fn apply(&mut self, action: Action) {
        match action {
            Action::Record(status) => {
                let number = |status: &FlinkJobStatus| status.revision.as_ref().map(|revision| revision.number);
                let stateless = matches!(&self.desired, Desired::Run(target) if target.mode == UpgradeMode::Stateless);
                self.may_drop_state |= stateless && number(&status) != number(&self.status);
                // As the API server would hand it back.
                self.status = serde_json::from_value(serde_json::json!(status)).unwrap();
            }
            Action::Announce(notice) => self.reasons.push(notice.reason),
            Action::CreateSecret { hash, blueprint } => {
                assert_eq!(hash, blueprint.hash("uid"));
                assert!(self.secrets.insert(hash, *blueprint).is_none());
            }
            Action::DeleteSecret { hash } => drop(self.secrets.remove(&hash)),
            Action::CreateService => self.has_service = true,
            Action::CreatePod(order, _) => self.create_pod(order),
            Action::DeletePod { name } => {
                self.delete_pod(self.pods.iter().position(|pod| pod.view.name == name).unwrap());
            }
            Action::Stop { .. } => {
                let index = self.jobmanager().unwrap();
                self.pods[index].process.as_mut().unwrap().0.stop.get_or_insert(None);
            }
        }
    }

    fn create_pod(&mut self, order: Order) {
        let Order { role, revision, ordinal, .. } = order;
        let name = pod::name(&Owner::named("job"), role, revision, ordinal);
        assert_eq!(self.status.revision.as_ref().map(|recorded| recorded.number), Some(revision));
        for SimPod { view: other, stuck, .. } in &self.pods {
            assert_ne!(other.name, name);
            assert!(other.revision == revision || *stuck, "{} is still there", other.name);
            let are_both_jobmanagers = role == Role::JobManager && other.role == role;
            assert!(!are_both_jobmanagers || other.deleted.is_some(), "{} is a second JobManager", other.name);
        }
        let view = PodView {
            name,
            owned: true,
            revision,
            role,
            ordinal,
            deleted: None,
            dead: false,
            ready: false,
            trouble: None,
        };
        let blueprint = self.secrets[&order.hash].clone();
        self.pods.push(SimPod { view, order, blueprint, process: None, stuck: false });
    }
}
