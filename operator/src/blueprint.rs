//! All of a spec that its pods are made from. A change to any of it is an upgrade, and no other change is.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{EnvFromSource, EnvVar, LocalObjectReference};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use weir_crds::{PullPolicy, Resources};

/// May hold secrets, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Blueprint {
    pub sql: String,
    pub config: BTreeMap<String, String>,
    pub pods: PodShape,
}

/// A field that is added here must be skipped while unset, or a new operator would upgrade every job.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodShape {
    pub task_managers: usize,
    pub image: Option<String>,
    pub image_pull_policy: Option<PullPolicy>,
    pub image_pull_secrets: Vec<LocalObjectReference>,
    pub service_account: Option<String>,
    pub env: Vec<EnvVar>,
    pub env_from: Vec<EnvFromSource>,
    pub job_manager: Resources,
    pub task_manager: Resources,
}

/// A blueprint as its revision's Secret holds it: with the image settled, and a token for its processes.
pub struct Frozen {
    pub blueprint: Blueprint,
    pub token: String,
}

impl Blueprint {
    /// Salted with the FlinkJob's UID, so that a new job of the same name shares nothing with the old.
    pub fn hash(&self, uid: &str) -> String {
        digest(&serde_json::to_string(&(uid, self)).expect("a blueprint is plain data"), 16)
    }
}

/// The first `digits` hexadecimal digits of the text's SHA-256.
pub fn digest(text: &str, digits: usize) -> String {
    Sha256::digest(text).iter().take(digits / 2).map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hashed_form_never_changes() {
        let blueprint = Blueprint { sql: "SELECT 1".into(), ..Blueprint::default() };
        let form = r#"["uid",{"sql":"SELECT 1","config":{},"pods":{"taskManagers":0,"image":null,"imagePullPolicy":null,"imagePullSecrets":[],"serviceAccount":null,"env":[],"envFrom":[],"jobManager":{},"taskManager":{}}}]"#;
        assert_eq!(blueprint.hash("uid"), digest(form, 16));
        assert_eq!(digest("abc", 16), "ba7816bf8f01cfea");
    }
}
