//! The connectors by name. A new one is a folder and a line here.

use weir_core::config::{ConfigError, Settings};
use weir_runtime::{Commit, JobError, Result};

use crate::{TableSink, TableSource, TableSpec, blackhole};

type Builder<T> = fn(&TableSpec, &Settings) -> Result<T, ConfigError>;

struct Connector {
    name: &'static str,
    source: Option<Builder<TableSource>>,
    sink: Option<Builder<TableSink>>,
}

const CONNECTORS: &[Connector] = &[Connector { name: "blackhole", source: None, sink: Some(blackhole::sink) }];

/// Checks a table's options for reading. Touches no file and no network.
pub fn source(table: &TableSpec, settings: &Settings) -> Result<TableSource, ConfigError> {
    build(table, settings, "source", |connector| connector.source)
}

/// Checks a table's options for writing. Touches no file and no network.
pub fn sink(table: &TableSpec, settings: &Settings) -> Result<TableSink, ConfigError> {
    build(table, settings, "sink", |connector| connector.sink)
}

fn build<T>(
    table: &TableSpec,
    settings: &Settings,
    role: &str,
    builder: fn(&Connector) -> Option<Builder<T>>,
) -> Result<T, ConfigError> {
    let name: String = table.options.require("connector")?;
    let able = || CONNECTORS.iter().filter(|connector| builder(connector).is_some());
    let Some(build) = able().find(|connector| connector.name == name).and_then(builder) else {
        let written = table.options.written("connector").unwrap_or_default();
        let names: Vec<_> = able().map(|connector| connector.name).collect();
        let message = format!("the connector '{written}' of table `{}` cannot be used as a {role}", table.name);
        return Err(ConfigError::new("connector", message).with_hint(format!("the {role}s are: {}", names.join(", "))));
    };
    let built = build(table, settings)?;
    table.options.refuse_unknown()?;
    Ok(built)
}

/// Makes visible what sinks prepared for a checkpoint. Blocks, and may be repeated.
pub fn commit(commits: &[Commit], _settings: &Settings) -> Result<()> {
    commits.first().map_or(Ok(()), |_| Err(JobError::definition("no connector can finish this commit")))
}
