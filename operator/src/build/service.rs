//! The Service by which TaskManagers and users reach the JobManager. One serves all of a job's revisions.

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};

use super::{LONGEST_LABEL, Owner, REST_PORT, ROLE_LABEL, RPC_PORT, Role, fit};
use crate::blueprint::digest;

/// Unlike a job's name, a Service's has no dots and starts with a letter.
pub fn name(owner: &Owner) -> String {
    let job = &owner.name;
    let stem = match job.starts_with(|first: char| first.is_ascii_lowercase()) && !job.contains('.') {
        true => job.clone(),
        false => format!("job-{}-{}", job.replace('.', "-"), digest(job, 10)),
    };
    fit(&stem, "-jobmanager", LONGEST_LABEL)
}

pub fn build(owner: &Owner) -> Service {
    let port = |name: &str, port| ServicePort { name: Some(name.into()), port, ..ServicePort::default() };
    Service {
        metadata: owner.metadata(name(owner), &[]),
        spec: Some(ServiceSpec {
            selector: Some(owner.labels(&[(ROLE_LABEL, Role::JobManager.word())])),
            ports: Some(vec![port("rest", REST_PORT), port("rpc", RPC_PORT)]),
            ..ServiceSpec::default()
        }),
        status: None,
    }
}

/// Whether a Service of the right name leads to this job's JobManager.
pub fn serves(service: &Service, owner: &Owner) -> bool {
    let selector = |service: &Service| service.spec.as_ref().and_then(|spec| spec.selector.clone());
    selector(service) == selector(&build(owner))
}
