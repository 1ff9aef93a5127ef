//! Weir's Kubernetes resources. `flinkjobs.yaml` is generated from these types by `make generated`.
//!
//! Doc comments on fields become the descriptions that `kubectl explain` prints.

#[expect(clippy::duplicated_attributes, reason = "print columns share a type")]
mod spec;
mod status;
mod strict;

pub use self::spec::*;
pub use self::status::*;

#[cfg(test)]
mod tests {
    use std::path::Path;

    use kube::CustomResourceExt;

    use super::FlinkJob;

    #[test]
    fn the_committed_definitions_match_the_types() {
        let yaml = weir_core::yaml::to_string(&FlinkJob::crd()).unwrap();
        let expected = format!("# Generated from crds/src by `make generated`.\n{yaml}");
        for file in ["flinkjobs.yaml", "../charts/weir/files/flinkjobs.yaml"] {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
            if std::env::var_os("WEIR_WRITE_GENERATED").is_some() {
                std::fs::write(&path, &expected).unwrap();
            }
            assert!(std::fs::read_to_string(&path).unwrap() == expected, "{file} is stale; run `make generated`");
        }
    }
}
