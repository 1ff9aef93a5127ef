//! Keeps `docs/configuration.md` equal to the registry of keys.

use std::fmt::Write;

use super::keys::{KEYS, UNNEEDED};

const INTRODUCTION: &str = "\
# Configuration

<!-- Generated from engine/core/src/config/keys.rs by `make generated`. -->

Weir takes Flink's keys, flat or nested. Later sources win:

1. `--config FILE`, or else `flink-conf.yaml` or `config.yaml` in `$FLINK_CONF_DIR`
2. a FlinkJob's `flinkConfiguration` and `job.parallelism`
3. `-D key=value`, then `-p N`
4. `SET 'key' = 'value'` in the script. In a FlinkJob, a `SET` that contradicts the others is an error.

`${env:NAME}` in a value, or in a table's option, stands for an environment variable of the job's own
process. A key that is on neither list below is an error that names the nearest one.

## Keys

| Key | Default | Meaning |
| --- | --- | --- |
";

const UNNEEDED_INTRODUCTION: &str = "
## Keys that are accepted and not needed

These only tune the JVM or Flink's internals. Weir names them once at the start, and ignores them. `*` covers
all keys below a prefix, but for those in the table above.

";

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for key in KEYS {
        let default = key.default.map(|default| format!("`{default}`")).unwrap_or_default();
        let also: String = key.older_names.iter().map(|name| format!(" Also `{name}`.")).collect();
        writeln!(page, "| `{}` | {default} | {}{also} |", key.name, key.doc).unwrap();
    }
    let unneeded: Vec<_> =
        UNNEEDED.iter().map(|key| format!("`{key}{}`", if key.ends_with('.') { "*" } else { "" })).collect();
    page + UNNEEDED_INTRODUCTION + &unneeded.join(",\n") + "\n"
}

#[test]
fn the_reference_page_matches_the_keys() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/configuration.md");
    if std::env::var_os("WEIR_WRITE_GENERATED").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page(), "docs/configuration.md is stale; run `make generated`");
}
