//! The immutable Secret that freezes a revision, so that a lost pod comes back as it was whatever the spec says now.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use serde::Serialize;

use super::{LONGEST_NAME, Owner, fit};
use crate::blueprint::{Blueprint, Frozen};

pub(super) const SQL: &str = "job.sql";
pub(super) const CONFIG: &str = "config.yaml";
pub(super) const TOKEN: &str = "token";
const PODS: &str = "pods.json";

pub fn name(owner: &Owner, hash: &str) -> String {
    fit(&owner.name, &format!("-{hash}"), LONGEST_NAME)
}

pub fn build(owner: &Owner, hash: &str, Frozen { blueprint, token }: &Frozen) -> Secret {
    let files = [
        (SQL, blueprint.sql.clone()),
        (CONFIG, json(&blueprint.config)),
        (PODS, json(&blueprint.pods)),
        (TOKEN, token.clone()),
    ];
    Secret {
        metadata: owner.metadata(name(owner, hash), &[]),
        immutable: Some(true),
        data: Some(files.into_iter().map(|(name, text)| (name.to_owned(), ByteString(text.into()))).collect()),
        ..Secret::default()
    }
}

pub fn read(secret: &Secret) -> Option<Frozen> {
    let file = |name| str::from_utf8(&secret.data.as_ref()?.get(name)?.0).ok();
    let blueprint = Blueprint {
        sql: file(SQL)?.to_owned(),
        config: serde_json::from_str(file(CONFIG)?).ok()?,
        pods: serde_json::from_str(file(PODS)?).ok()?,
    };
    Some(Frozen { blueprint, token: file(TOKEN)?.to_owned() })
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("a blueprint is plain data")
}

#[cfg(test)]
mod tests {
    use weir_core::config::Config;

    use super::*;

    #[test]
    fn the_operator_and_the_engine_read_back_what_was_frozen() {
        let value = "é \"quoted\"\n# : 😀";
        let config = [("pipeline.name".to_owned(), value.to_owned())].into();
        let blueprint = Blueprint { sql: "SELECT 'é'".into(), config, ..Blueprint::default() };
        let secret =
            build(&Owner::named("orders"), "hash", &Frozen { blueprint: blueprint.clone(), token: "t".into() });
        assert!(read(&secret).is_some_and(|frozen| frozen.blueprint == blueprint && frozen.token == "t"));

        let mut config = Config::default();
        config.set_from_yaml(str::from_utf8(&secret.data.unwrap()[CONFIG].0).unwrap()).unwrap();
        assert_eq!(config.get("pipeline.name"), Some(value));
    }
}
