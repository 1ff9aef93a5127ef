//! Reads a spec into what it asks for, or into the reason why it cannot be run.

use weir_core::config::{Config, ConfigError};
use weir_crds::{DesiredState, FlinkJobSpec, PARALLELISM_KEY, ProcessSpec, RestoreOptions, SLOTS_KEY, UpgradeMode};

use crate::blueprint::{Blueprint, PodShape};
use crate::build::{Owner, pod};

const CHECKPOINT_DIR: &str = "execution.checkpointing.dir";
const SAVEPOINT_DIR: &str = "execution.checkpointing.savepoint-dir";

#[derive(Clone)]
pub enum Desired {
    Run(Box<Target>),
    Suspended(UpgradeMode),
    Invalid(String),
}

#[derive(Clone, Default)]
pub struct Target {
    pub blueprint: Blueprint,
    pub hash: String,
    /// The job's own checkpoint folder.
    pub folder: Option<String>,
    pub mode: UpgradeMode,
    pub restart_nonce: Option<i64>,
    pub restore: RestoreOptions,
}

impl Desired {
    /// `sql` is the spec's script, or why it could not be found.
    pub fn new(owner: &Owner, spec: &FlinkJobSpec, sql: Result<String, String>) -> Self {
        if spec.job.state == DesiredState::Suspended {
            return Self::Suspended(spec.job.upgrade_mode);
        }
        match sql.and_then(|sql| target(owner, spec, sql).map_err(|error| error.to_string())) {
            Ok(target) => Self::Run(Box::new(target)),
            Err(reason) => Self::Invalid(reason),
        }
    }
}

fn target(owner: &Owner, spec: &FlinkJobSpec, sql: String) -> Result<Target, ConfigError> {
    let config = spec.config()?;
    refuse_what_the_operator_sets(spec, &config)?;
    durable_dir(&config, SAVEPOINT_DIR)?;
    let folder = checkpoint_dir(&config, spec.job.upgrade_mode)?;
    let number = |key| config.get(key).and_then(|text| text.trim().parse::<usize>().ok()).unwrap_or(1);
    let resources = |process: &Option<ProcessSpec>| process.clone().and_then(|it| it.resources).unwrap_or_default();
    // The engine reports unneeded keys. Their values do not matter, so editing one restarts nothing.
    let entries = config.entries().map(|(key, value)| (key.to_owned(), value.to_owned()));
    let unneeded = config.unneeded().map(|key| (key.to_owned(), "unneeded".to_owned()));
    let blueprint = Blueprint {
        sql,
        config: entries.chain(unneeded).collect(),
        pods: PodShape {
            task_managers: number(PARALLELISM_KEY).div_ceil(number(SLOTS_KEY)),
            image: spec.image.clone(),
            image_pull_policy: spec.image_pull_policy,
            image_pull_secrets: spec.image_pull_secrets.clone(),
            service_account: spec.service_account.clone(),
            env: spec.env.clone(),
            env_from: spec.env_from.clone(),
            job_manager: resources(&spec.job_manager),
            task_manager: resources(&spec.task_manager),
        },
    };
    Ok(Target {
        hash: blueprint.hash(&owner.uid),
        blueprint,
        folder: folder.map(|dir| format!("{dir}/{}/{}", owner.namespace, owner.name)),
        mode: spec.job.upgrade_mode,
        restart_nonce: spec.restart_nonce,
        restore: RestoreOptions {
            initial_savepoint_path: spec.job.initial_savepoint_path.clone(),
            allow_non_restored_state: spec.job.allow_non_restored_state,
        },
    })
}

fn refuse_what_the_operator_sets(spec: &FlinkJobSpec, config: &Config) -> Result<(), ConfigError> {
    let key = pod::address_keys().find(|(key, value)| config.get(key).is_some_and(|own| own != *value));
    let variable = spec.env.iter().find(|variable| pod::OWN_VARIABLES.contains(&variable.name.as_str()));
    match key.map(|(key, _)| key).or(variable.map(|variable| variable.name.as_str())) {
        Some(name) => Err(ConfigError::new(name, format!("`{name}` is set by the operator")).with_hint("remove it")),
        None => Ok(()),
    }
}

fn checkpoint_dir(config: &Config, mode: UpgradeMode) -> Result<Option<String>, ConfigError> {
    let refuse = |message: &str, hint: &str| Err(ConfigError::new(CHECKPOINT_DIR, message).with_hint(hint));
    match durable_dir(config, CHECKPOINT_DIR)? {
        Some(dir) if dir.contains("${") => refuse(
            "`execution.checkpointing.dir` of a FlinkJob cannot come from a variable",
            "write it out, so that the operator sees when the state has to move",
        ),
        None if mode != UpgradeMode::Stateless => refuse(
            "the job has no durable store, so a restart would lose its state",
            "set `execution.checkpointing.dir` to an s3:// URL, or job.upgradeMode to `stateless`",
        ),
        dir => Ok(dir),
    }
}

/// The key's S3 URL, in one spelling for all that name the same folder.
fn durable_dir(config: &Config, key: &str) -> Result<Option<String>, ConfigError> {
    let Some(url) = config.get(key) else { return Ok(None) };
    match url.split_once("://") {
        // An `@` in the bucket would be a password, and this URL goes into the status.
        Some(("s3" | "s3a" | "s3p", path))
            if path.split('/').next().is_some_and(|bucket| !bucket.is_empty() && !bucket.contains(['@', ':']))
                || path.starts_with("${") =>
        {
            let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
            Ok(Some(format!("s3://{}", parts.join("/"))))
        }
        _ => Err(ConfigError::new(key, format!("`{key}` must be a URL such as s3://bucket/folder"))
            .with_hint("a pod's own disk is neither shared nor durable")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(yaml: &str) -> Result<Target, String> {
        let spec: FlinkJobSpec = weir_core::yaml::documents(yaml).unwrap().remove(0);
        match Desired::new(&Owner::named("orders"), &spec, Ok("SELECT 1".into())) {
            Desired::Run(target) => Ok(*target),
            Desired::Invalid(reason) => Err(reason),
            Desired::Suspended(_) => Err("suspended".into()),
        }
    }

    fn with_config(entries: &str) -> Result<Target, String> {
        read(&format!("{{job: {{parallelism: 5}}, flinkConfiguration: {{{entries}}}}}"))
    }

    #[test]
    fn there_are_just_enough_taskmanagers() {
        for (slots, pods) in [(1, 5), (2, 3), (5, 1), (8, 1)] {
            let entries = format!("state.checkpoints.dir: 's3://b', taskmanager.numberOfTaskSlots: {slots}");
            assert_eq!(with_config(&entries).unwrap().blueprint.pods.task_managers, pods);
        }
    }

    #[test]
    fn another_spelling_of_the_configuration_is_the_same_revision() {
        let flat = with_config("state.checkpoints.dir: 's3://b', state.checkpoints.num-retained: '2'").unwrap();
        let nested = with_config("execution: {checkpointing: {num-retained: 2, dir: 's3://b'}}").unwrap();
        assert_eq!(flat.hash, nested.hash);
        assert_ne!(flat.hash, with_config("state.checkpoints.dir: 's3://b'").unwrap().hash);
    }

    #[test]
    fn another_spelling_of_the_folder_is_the_same_folder() {
        let folder = with_config("state.checkpoints.dir: 's3a://b//c/'").unwrap().folder;
        assert_eq!(folder.as_deref(), Some("s3://b/c/shop/orders"));
    }

    #[test]
    fn only_a_stateless_job_may_have_no_durable_store() {
        assert!(read("job: {}").err().unwrap().contains("no durable store"));
        assert!(read("job: {upgradeMode: last-state}").is_err());
        assert_eq!(read("job: {upgradeMode: stateless}").unwrap().folder, None);
    }

    #[test]
    fn a_folder_that_pods_cannot_share_or_the_operator_cannot_read_is_refused() {
        for dir in ["/tmp/a", "file:///a", "s3://", "s3://me:hunter2@b/c", "s3://${env:B}/c", "s3://b/${env:C}"] {
            let error = with_config(&format!("state.checkpoints.dir: '{dir}'")).err().unwrap();
            assert!(error.contains(CHECKPOINT_DIR) && !error.contains("hunter2"), "{error}");
        }
        assert!(with_config("state.checkpoints.dir: 's3://b', state.savepoints.dir: /a").is_err());
    }

    #[test]
    fn an_address_or_a_token_of_the_users_own_is_refused() {
        assert!(with_config("state.checkpoints.dir: 's3://b', rest.port: 8081").is_ok());
        assert!(with_config("rest.bind-port: 9000").err().unwrap().contains("`rest.port` is set by the operator"));
        assert!(read("{job: {}, env: [{name: WEIR_TOKEN, value: x}]}").err().unwrap().contains("WEIR_TOKEN"));
    }
}
