//! What a user writes. Every field is honoured, and an unknown one is an error.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{EnvFromSource, EnvVar, LocalObjectReference};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use weir_core::config::{Config, ConfigError, MAX_PARALLELISM};

use crate::{FlinkJobStatus, strict};

pub const PARALLELISM_KEY: &str = "parallelism.default";
pub const SLOTS_KEY: &str = "taskmanager.numberOfTaskSlots";

/// The job, and the pods that run it.
#[derive(CustomResource, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "weir.dev",
    version = "v1alpha1",
    kind = "FlinkJob",
    namespaced,
    status = "FlinkJobStatus",
    doc = "A Flink SQL job that Weir runs on a JobManager and TaskManagers of its own.",
    annotation("helm.sh/resource-policy", "keep"),
    printcolumn(name = "Job Status", type_ = "string", json_path = ".status.jobStatus.state"),
    printcolumn(name = "Lifecycle State", type_ = "string", json_path = ".status.lifecycleState"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Restored From", type_ = "string", json_path = ".status.restoredFrom.path", priority = "1")
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct FlinkJobSpec {
    /// The image of the job's pods. By default the operator's engine image, kept until this job's next upgrade.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub image: Option<String>,
    /// When a node pulls the image. By default, as Kubernetes decides from its tag.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_pull_policy: Option<PullPolicy>,
    /// Secrets of this namespace with which to pull the image.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "strict::deserialize")]
    pub image_pull_secrets: Vec<LocalObjectReference>,
    /// The pods' service account, for a cloud's workload identity. Its API token is not mounted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub service_account: Option<String>,
    /// Flink's configuration keys, flat or nested. A value may name a variable as `${env:NAME}`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "any_mapping")]
    pub flink_configuration: BTreeMap<String, Json>,
    /// Environment variables of every pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "strict::deserialize")]
    pub env: Vec<EnvVar>,
    /// Secrets and ConfigMaps whose keys become variables of every pod, such as the store's `AWS_*`.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "strict::deserialize")]
    pub env_from: Vec<EnvFromSource>,
    /// The JobManager's pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_manager: Option<ProcessSpec>,
    /// Each TaskManager's pod. There are ceil(parallelism / taskmanager.numberOfTaskSlots) of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_manager: Option<ProcessSpec>,
    /// Set a new number to upgrade the job although nothing else has changed. Removing it restarts nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart_nonce: Option<i64>,
    /// What to run, and how to treat its state.
    pub job: JobSpec,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PullPolicy {
    Always,
    IfNotPresent,
    Never,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct ProcessSpec {
    /// The container's CPU, memory and ephemeral storage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct Resources {
    /// What the scheduler sets aside for the container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "quantities")]
    pub requests: Option<BTreeMap<String, Quantity>>,
    /// The most that it may use. A TaskManager sizes its state cache by the memory limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "quantities")]
    pub limits: Option<BTreeMap<String, Quantity>>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(!deny_unknown_fields, extend("x-kubernetes-validations" = [
    {"rule": "has(self.sql) != has(self.sqlFrom)", "message": ONE_SCRIPT},
    {
        "rule": "!has(self.initialSavepointPath) || self.initialSavepointPath.matches('^s3[ap]?://')",
        "message": "initialSavepointPath must be an s3:// URL",
    },
]))]
pub struct JobSpec {
    /// The Flink SQL script.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub sql: Option<String>,
    /// Where to read the script. A change to its text upgrades the job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sql_from: Option<SqlSource>,
    /// Subtasks of each operator. By default `parallelism.default`, or else 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_PARALLELISM))]
    pub parallelism: Option<i32>,
    /// How state crosses an upgrade. `savepoint` stops the job at one, or hands over its newest checkpoint if it is
    /// too sick for that. `last-state` hands over the newest checkpoint. `stateless` starts from empty state.
    #[serde(default)]
    pub upgrade_mode: UpgradeMode,
    /// `suspended` stops the job as an upgrade would, and removes its pods until it is `running` again.
    #[serde(default)]
    pub state: DesiredState,
    /// A savepoint to start from, used only while the job's folder has no checkpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub initial_savepoint_path: Option<String>,
    /// Whether a restore may drop state for which the script has no place.
    #[serde(default)]
    pub allow_non_restored_state: bool,
}

const ONE_SCRIPT: &str = "set exactly one of job.sql and job.sqlFrom";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct SqlSource {
    /// A key of a ConfigMap in the job's namespace.
    pub config_map_key_ref: ConfigMapKey,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct ConfigMapKey {
    /// The ConfigMap's name.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// The key that holds the script.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum UpgradeMode {
    #[default]
    Savepoint,
    LastState,
    Stateless,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DesiredState {
    #[default]
    Running,
    Suspended,
}

/// Where a job's SQL is.
#[derive(Clone, Copy)]
pub enum Script<'a> {
    Inline(&'a str),
    ConfigMap(&'a ConfigMapKey),
}

impl JobSpec {
    pub fn script(&self) -> Result<Script<'_>, ConfigError> {
        match (&self.sql, &self.sql_from) {
            (Some(sql), None) => Ok(Script::Inline(sql)),
            (None, Some(source)) => Ok(Script::ConfigMap(&source.config_map_key_ref)),
            _ => Err(ConfigError::new("job.sql", ONE_SCRIPT)),
        }
    }
}

impl FlinkJobSpec {
    /// `flinkConfiguration` and `job.parallelism`. The parallelism and the slots decide how many pods there are, so
    /// both are always set, and written out: no `SET` or variable can change them.
    pub fn config(&self) -> Result<Config, ConfigError> {
        let mut config = Config::default();
        config.set_nested(&self.flink_configuration)?;
        for key in [PARALLELISM_KEY, SLOTS_KEY] {
            if config.get(key).is_some_and(|value| value.contains("${")) {
                return Err(ConfigError::new(key, format!("`{key}` of a FlinkJob cannot come from a variable"))
                    .with_hint("write the number"));
            }
        }
        if let Some(parallelism) = self.job.parallelism.map(|number| number.to_string()) {
            if config.contradicts(PARALLELISM_KEY, &parallelism) {
                let message = format!("`{PARALLELISM_KEY}` contradicts job.parallelism, which is {parallelism}");
                return Err(ConfigError::new(PARALLELISM_KEY, message).with_hint("remove one of them"));
            }
            config.set(PARALLELISM_KEY, &parallelism)?;
        }
        for key in [PARALLELISM_KEY, SLOTS_KEY] {
            if config.get(key).is_none() {
                config.set(key, "1")?;
            }
        }
        Ok(config)
    }
}

/// The script and the configuration may hold secrets.
impl std::fmt::Debug for FlinkJobSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FlinkJobSpec").finish_non_exhaustive()
    }
}

fn any_mapping(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn quantities(_: &mut SchemaGenerator) -> Schema {
    let pattern = r"^(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$";
    json_schema!({"type": "object", "additionalProperties": {"x-kubernetes-int-or-string": true, "pattern": pattern}})
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(yaml: &str) -> Result<FlinkJobSpec, String> {
        Ok(weir_core::yaml::documents(yaml).map_err(|error| error.to_string())?.remove(0))
    }

    fn config(yaml: &str) -> Result<Vec<String>, ConfigError> {
        Ok(spec(yaml).unwrap().config()?.entries().map(|(key, value)| format!("{key}={value}")).collect())
    }

    #[test]
    fn the_parallelism_and_the_slots_are_always_set() {
        assert_eq!(config("job: {sql: x}").unwrap(), ["parallelism.default=1", "taskmanager.numberOfTaskSlots=1"]);
        let nested = "{job: {sql: x, parallelism: 4}, flinkConfiguration: {taskmanager: {numberOfTaskSlots: 2}}}";
        assert_eq!(config(nested).unwrap(), ["parallelism.default=4", "taskmanager.numberOfTaskSlots=2"]);
    }

    #[test]
    fn a_second_parallelism_must_agree_and_be_written_out() {
        let with = |value| {
            config(&format!(
                "{{job: {{sql: x, parallelism: 4}}, flinkConfiguration: {{parallelism.default: {value}}}}}"
            ))
        };
        assert!(with("4").is_ok());
        assert!(with("3").unwrap_err().message.contains("contradicts"));
        assert!(with("'${env:P}'").unwrap_err().message.contains("variable"));
    }

    #[test]
    fn an_unknown_field_is_an_error_at_any_depth() {
        for yaml in [
            "{job: {sql: x}, typo: 1}",
            "{job: {sql: x, typo: 1}}",
            "{job: {sql: x}, taskManager: {resources: {typo: {}}}}",
            "{job: {sql: x}, env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k, typo: 1}}}]}",
            "{job: {sql: x}, envFrom: [{typo: {name: s}}]}",
        ] {
            assert!(spec(yaml).unwrap_err().contains("unknown field `typo`"), "{yaml}");
        }
        assert!(spec("{job: {sql: x}, env: [{name: A, value: b}], envFrom: [{secretRef: {name: s}}]}").is_ok());
    }

    #[test]
    fn a_job_has_exactly_one_script() {
        assert!(spec("job: {}").unwrap().job.script().is_err());
        assert!(spec("job: {sql: x, sqlFrom: {configMapKeyRef: {name: a, key: b}}}").unwrap().job.script().is_err());
    }
}
