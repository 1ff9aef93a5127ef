//! Writes what was observed into the status, and sums it up for people. No field moves unless something has changed.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use weir_core::rest::JobState;
use weir_crds::{JobStatusState, LifecycleState, Phase, Snapshot, StateLocation};

use super::Pass;
use crate::desired::Desired;

impl Pass<'_> {
    /// Notes what the JobManager says, ahead of any decision.
    pub(super) fn learn(&mut self) {
        let Some(revision) = &mut self.status.revision else { return };
        let known = self.status.job_status.get_or_insert_default();
        let Some(job) = &self.observed.job else {
            if !matches!(known.state, JobStatusState::Finished | JobStatusState::Canceled) {
                known.state = JobStatusState::Reconciling;
            }
            return;
        };
        known.state = job_status_state(job.state);
        known.job_id = Some(job.id.to_string());
        revision.stable |= job.checkpointed || job.state == JobState::Finished;

        let log_is_open = revision.stable || matches!(job.state, JobState::Created | JobState::Running);
        if let Some(folder) = revision.folder.clone().filter(|_| log_is_open) {
            let before = self.status.state.as_ref().is_some_and(|state| state.checkpointed);
            let checkpointed = before || job.checkpointed || job.restored.is_some();
            self.status.state = Some(StateLocation { folder, checkpointed });
        }
        if let Some(restored) = &job.restored {
            let (id, path) = (restored.id, &restored.external_path);
            let snapshot =
                Snapshot { checkpoint_id: id.cast_signed(), savepoint: restored.is_savepoint, path: path.clone() };
            if self.status.restored_from.replace(snapshot.clone()) != Some(snapshot) {
                self.notice("Restored", format!("restored checkpoint {id} from {path}"));
            }
        }
    }

    /// Sets the lifecycle state, the error and the `Ready` condition, once the decision is made.
    pub(super) fn report(&mut self) {
        let lifecycle = self.lifecycle();
        self.status.lifecycle_state = Some(lifecycle);
        if lifecycle == LifecycleState::Suspended {
            self.job_status().state = JobStatusState::Suspended;
        }
        let state = self.status.job_status.as_ref().map(|job| job.state);
        let problem = self.problem();
        let (ready, reason, message) = match (&problem, lifecycle, state) {
            (Some((reason @ "InvalidSpec", error)), ..) => (false, *reason, first_line(error)),
            (_, LifecycleState::Suspended, _) => (false, "Suspended", "the job is suspended"),
            (_, LifecycleState::Upgrading, _) => (false, "Stopping", "the last revision is stopping"),
            (_, _, Some(JobStatusState::Running)) => (true, "Running", "the job is running"),
            (_, _, Some(JobStatusState::Finished)) => (true, "Finished", "the job has finished, or was stopped"),
            (_, _, Some(JobStatusState::Canceled)) => (false, "Canceled", "the job was canceled"),
            (Some((reason, error)), ..) => (false, *reason, first_line(error)),
            (None, _, Some(JobStatusState::Created)) => (false, "Starting", "waiting for TaskManagers"),
            (None, ..) => (false, "Starting", "waiting for the JobManager"),
        };

        let before = self.status.conditions.pop();
        if ready && before.as_ref().is_none_or(|before| before.reason != reason) {
            self.notice(reason, message.to_owned());
        }
        let status = if ready { "True" } else { "False" };
        let since = before.filter(|before| before.status == status).map(|before| before.last_transition_time);
        self.status.conditions = vec![Condition {
            type_: "Ready".into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: self.status.observed_generation,
            last_transition_time: since.unwrap_or(Time(self.now)),
        }];
        if let Some((reason, error)) = problem.clone().filter(|(_, error)| self.status.error.as_ref() != Some(error)) {
            self.warn(reason, error);
        }
        self.status.error = problem.map(|(_, error)| error);
    }

    fn lifecycle(&self) -> LifecycleState {
        let failed = self.status.job_status.as_ref().is_some_and(|job| job.state == JobStatusState::Failed);
        match (self.status.revision.as_ref().map(|revision| (&revision.phase, revision.stable)), self.desired) {
            (Some((Phase::Running {}, _)), _) if failed => LifecycleState::Failed,
            (Some((Phase::Running {}, true)), _) => LifecycleState::Stable,
            (Some((Phase::Running {}, false)), _) => LifecycleState::Deployed,
            (Some((Phase::Stopping { .. } | Phase::Removing { .. }, _)), _) => LifecycleState::Upgrading,
            (_, Desired::Run(_)) => LifecycleState::Upgrading,
            (_, Desired::Suspended(_)) => LifecycleState::Suspended,
            (_, Desired::Invalid(_)) => LifecycleState::Failed,
        }
    }

    /// The one thing most worth telling the user, with the reason under which it is filed.
    fn problem(&self) -> Option<(&'static str, String)> {
        let (observed, filed) = (self.observed, |reason| move |error: &String| (reason, error.clone()));
        if let Desired::Invalid(error) = self.desired {
            return Some(("InvalidSpec", error.clone()));
        }
        let Some(revision) = self.status.revision.as_ref().filter(|revision| revision.phase == Phase::Running {})
        else {
            return self.obstacle.as_ref().map(filed("Blocked"));
        };
        let job = observed.job.as_ref().filter(|job| job.state != JobState::Finished);
        let failure = job.and_then(|job| job.failure.as_ref()).map(filed("JobException"));
        let trouble = observed.pods.iter().filter(|pod| pod.serves(revision)).find_map(|pod| pod.trouble.as_ref());
        (failure.clone().filter(|_| job.is_some_and(|job| job.state == JobState::Failed)))
            .or(observed.refusal.as_ref().map(filed("CreateRefused")))
            .or(trouble.map(filed("PodTrouble")))
            .or(failure)
            .or(observed.silence.as_ref().map(filed("JobManagerSilent")))
    }
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

fn job_status_state(state: JobState) -> JobStatusState {
    match state {
        JobState::Initializing => JobStatusState::Initializing,
        JobState::Created => JobStatusState::Created,
        JobState::Running => JobStatusState::Running,
        JobState::Restarting => JobStatusState::Restarting,
        JobState::Failed => JobStatusState::Failed,
        JobState::Canceled => JobStatusState::Canceled,
        JobState::Finished => JobStatusState::Finished,
    }
}
