//! Keeps a running revision's Secret, Service and pods in place.

use k8s_openapi::jiff::SignedDuration;
use weir_crds::{JobStatusState, Revision, Start};

use super::{Action, Pass, id};
use crate::blueprint::PodShape;
use crate::build::Role;
use crate::build::pod::{Order, StartOptions};
use crate::desired::Desired;
use crate::observe::PodView;

/// A pod that is still there this long after its grace period is on a lost node.
const LINGERING: SignedDuration = SignedDuration::from_secs(5);

impl Pass<'_> {
    pub(super) fn keep_pods(&mut self, revision: &Revision) {
        let observed = self.observed;
        self.delete_pods(|pod| !pod.serves(revision));
        let is_leaving = |pod: &PodView| pod.deleted.is_none_or(|end| self.now < end + LINGERING);
        if observed.pods.iter().any(|pod| !pod.belongs_to(revision) && is_leaving(pod)) {
            return;
        }
        // A new JobManager would undo a user's stop, and run a job with no durable store a second time.
        if matches!(self.job_status().state, JobStatusState::Finished | JobStatusState::Canceled) {
            return;
        }
        let Some(frozen) = &observed.frozen else { return self.freeze(revision) };
        if !observed.has_service {
            self.effects.push(Action::CreateService);
        }
        let shape = &frozen.blueprint.pods;
        self.fill(revision, shape, Role::JobManager, 1);
        if revision.folder.as_ref() == self.status.state.as_ref().map(|state| &state.folder) {
            self.fill(revision, shape, Role::TaskManager, shape.task_managers);
        }
    }

    pub(super) fn delete_pods(&mut self, unwanted: impl Fn(&PodView) -> bool) {
        let pods = self.observed.pods.iter().filter(|pod| pod.deleted.is_none() && unwanted(pod));
        self.effects.extend(pods.map(|pod| Action::DeletePod { name: pod.name.clone() }));
    }

    fn freeze(&mut self, revision: &Revision) {
        let Desired::Run(target) = self.desired else { return };
        if self.observed.pods.iter().any(|pod| pod.serves(revision)) {
            // Someone deleted the Secret, and with it the token that these pods expect.
            self.delete_pods(|pod| pod.serves(revision));
        } else {
            let blueprint = Box::new(target.blueprint.clone());
            self.effects.push(Action::CreateSecret { hash: revision.hash.clone(), blueprint });
        }
    }

    /// Orders the pods that are missing. Their names follow from what is there, so a repeated order makes no twin.
    fn fill(&mut self, revision: &Revision, shape: &PodShape, role: Role, wanted: usize) {
        let peers = || self.observed.pods.iter().filter(|pod| pod.role == role && pod.revision == revision.number);
        let missing = wanted.saturating_sub(peers().filter(|pod| pod.serves(revision)).count());
        let free = (1..).filter(|ordinal| peers().all(|pod| pod.ordinal != *ordinal));
        for ordinal in free.take(missing) {
            let start = self.start_options(revision);
            let order = Order { role, revision: revision.number, hash: revision.hash.clone(), ordinal, start };
            self.effects.push(Action::CreatePod(order, Box::new(shape.clone())));
        }
    }

    fn start_options(&self, revision: &Revision) -> StartOptions {
        let mut options = StartOptions {
            allow_non_restored_state: revision.restore.allow_non_restored_state,
            ..StartOptions::default()
        };
        match &revision.start {
            Start::Empty {} if !revision.stable => options.start_id = Some(id(revision)),
            Start::Move { from } if !revision.stable => {
                (options.start_id, options.from) = (Some(id(revision)), Some(from.clone()));
            }
            _ if self.status.state.as_ref().is_some_and(|state| state.checkpointed) => options.require_state = true,
            Start::Resume {} => options.initial_savepoint = revision.restore.initial_savepoint_path.clone(),
            Start::Empty {} | Start::Move { .. } => {}
        }
        options
    }
}
