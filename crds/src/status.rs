//! What the operator reports, and all that it remembers. Nothing here holds a secret.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The job as the operator last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FlinkJobStatus {
    /// The `metadata.generation` that this status answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `DEPLOYED` becomes `STABLE` at a revision's first checkpoint. `UPGRADING` lasts until the old pods are gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifecycle_state: Option<LifecycleState>,
    /// The job as its JobManager reports it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_status: Option<JobStatus>,
    /// `Ready` is true while the current spec is running, and once it has finished.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// What is wrong with the spec, a pod or the job. A job's failure stays here until its next checkpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The snapshot that this revision last restored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored_from: Option<Snapshot>,
    /// Where the job's state is. No TaskManager starts before its folder is recorded here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<StateLocation>,
    /// The version of the spec that was last deployed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum LifecycleState {
    Deployed,
    Stable,
    Upgrading,
    Suspended,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobStatus {
    /// Flink's job state. `RECONCILING` means that no JobManager answers.
    pub state: JobStatusState,
    /// The job's id in the REST API.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_id: Option<String>,
    /// The savepoint at which the last upgrade or suspension stopped the job, if it took one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upgrade_savepoint_path: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum JobStatusState {
    #[default]
    Reconciling,
    Initializing,
    Created,
    Running,
    Restarting,
    Failed,
    Canceled,
    Finished,
    Suspended,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    /// The checkpoint's number.
    pub checkpoint_id: i64,
    /// Whether it is a savepoint.
    pub savepoint: bool,
    /// The savepoint, or the job's checkpoint folder.
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StateLocation {
    /// The checkpoint folder in which a JobManager of this job last opened its log.
    pub folder: String,
    /// Whether the job has had a checkpoint. If so, it refuses to start from an empty folder.
    pub checkpointed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// Counts deployments from 1, and is part of each pod's name.
    pub number: i64,
    /// Names the immutable Secret that holds the script, the configuration and the shape of the pods.
    pub hash: String,
    /// The checkpoint folder, unless checkpoints stay in memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// The `restartNonce` that was last obeyed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart_nonce: Option<i64>,
    /// Where its first state comes from.
    pub start: Start,
    /// The spec's choices for its first restore.
    pub restore: RestoreOptions,
    /// Whether it has completed a checkpoint.
    pub stable: bool,
    /// What the operator is doing with it.
    pub phase: Phase,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Start {
    /// From the newest checkpoint in its folder, if there is one.
    Resume {},
    /// From empty state.
    Empty {},
    /// From the newest checkpoint in another folder.
    Move {
        /// The checkpoint folder that the job had before.
        from: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RestoreOptions {
    /// As `job.initialSavepointPath`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initial_savepoint_path: Option<String>,
    /// As `job.allowNonRestoredState`.
    pub allow_non_restored_state: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    /// Keeping its pods in place.
    Running {},
    /// Stopping the job at a savepoint.
    Stopping {
        /// The id of the request, which makes it safe to repeat.
        #[serde(rename = "triggerId")]
        trigger_id: String,
        /// When to settle for the newest checkpoint.
        deadline: Time,
    },
    /// Waiting for its pods to go.
    Removing {
        /// When to give up on pods that linger.
        deadline: Time,
    },
    /// It has no pods.
    Removed {},
}
