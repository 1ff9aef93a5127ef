//! Builds the Kubernetes objects of a job, one kind a file. Here are the names and labels that they share.

pub mod event;
pub mod pod;
pub mod secret;
pub mod service;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::Resource;
use weir_crds::FlinkJob;

use crate::blueprint::digest;

pub const MANAGED: &str = "app.kubernetes.io/managed-by=weir-operator";
pub const ROLE_LABEL: &str = "app.kubernetes.io/component";
pub const REVISION_LABEL: &str = "weir.dev/revision";
pub const ORDINAL_LABEL: &str = "weir.dev/ordinal";
const JOB_LABEL: &str = "weir.dev/job";

const LONGEST_LABEL: usize = 63;
/// The API allows 253, but the kubelet keeps a pod's logs in a folder `NAMESPACE_NAME_UID`, which must fit in 255.
const LONGEST_NAME: usize = 150;

pub const REST_PORT: i32 = 8081;
const RPC_PORT: i32 = 6123;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    JobManager,
    TaskManager,
}

impl Role {
    /// Its subcommand of `weir`, and its word in names and labels.
    pub fn word(self) -> &'static str {
        match self {
            Self::JobManager => "jobmanager",
            Self::TaskManager => "taskmanager",
        }
    }
}

/// The FlinkJob that objects belong to.
pub struct Owner {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl Owner {
    /// Selects the job's objects, and those of any earlier job of its name, with which it shares a folder.
    pub fn selector(&self) -> String {
        format!("{MANAGED},{JOB_LABEL}={}", fit(&self.name, "", LONGEST_LABEL))
    }

    fn reference(&self) -> ObjectReference {
        ObjectReference {
            api_version: Some(FlinkJob::api_version(&()).into()),
            kind: Some(FlinkJob::kind(&()).into()),
            namespace: Some(self.namespace.clone()),
            name: Some(self.name.clone()),
            uid: Some(self.uid.clone()),
            ..ObjectReference::default()
        }
    }

    fn labels(&self, more: &[(&str, &str)]) -> BTreeMap<String, String> {
        let selector = self.selector();
        let own = selector.split(',').filter_map(|label| label.split_once('='));
        own.chain(more.iter().copied()).map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    fn metadata(&self, name: String, labels: &[(&str, &str)]) -> ObjectMeta {
        let owner = OwnerReference {
            api_version: FlinkJob::api_version(&()).into(),
            kind: FlinkJob::kind(&()).into(),
            name: self.name.clone(),
            uid: self.uid.clone(),
            controller: Some(true),
            block_owner_deletion: Some(true),
        };
        ObjectMeta {
            name: Some(name),
            namespace: Some(self.namespace.clone()),
            labels: Some(self.labels(labels)),
            owner_references: Some(vec![owner]),
            ..ObjectMeta::default()
        }
    }

    #[cfg(test)]
    pub fn named(name: &str) -> Self {
        Self { namespace: "shop".into(), name: name.into(), uid: "uid".into() }
    }
}

/// `name` and `suffix` in at most `limit` characters. A name that has to be cut stays unique by its digest.
fn fit(name: &str, suffix: &str, limit: usize) -> String {
    if name.len() + suffix.len() <= limit {
        return format!("{name}{suffix}");
    }
    let tail = format!("-{}{suffix}", digest(name, 10));
    format!("{}{tail}", name[..limit - tail.len()].trim_end_matches(['.', '-']))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn is_dns_label(text: &str) -> bool {
        let inner = text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
        inner && !text.is_empty() && !text.starts_with('-') && !text.ends_with('-')
    }

    #[test]
    fn any_job_name_gives_valid_and_distinct_object_names() {
        let mut names = vec!["a.b".to_owned(), "a-b".to_owned(), "7up".to_owned(), "job-7up".to_owned()];
        for length in 30..250 {
            names.extend([".x", ".y", "-x"].map(|end| format!("{}{end}", "a".repeat(length))));
        }
        let mut seen = BTreeSet::new();
        for owner in names.iter().map(|name| Owner::named(name)) {
            let (label, service) = (owner.labels(&[])[JOB_LABEL].clone(), service::name(&owner));
            assert!(service.len() <= 63 && is_dns_label(&service), "{service}");
            assert!(service.starts_with(|first: char| first.is_ascii_lowercase()) && label.len() <= 63);
            for name in [pod::name(&owner, Role::TaskManager, 12, 720), secret::name(&owner, &digest("", 16))] {
                assert!(name.len() <= 255 - 63 - 36 - 2 && name.split('.').all(is_dns_label), "{name}");
                assert!(name.starts_with(&owner.name[..owner.name.len().min(100)]) && seen.insert(name));
            }
            assert!(seen.insert(label) && seen.insert(service));
        }
    }
}
