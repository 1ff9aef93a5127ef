//! Flink SQL, planned into dataflow graphs.

use std::sync::Arc;

use weir_core::config::{Config, Settings};
use weir_runtime::{JobGraph, Sink};
use weir_types::Column;

pub struct Script {
    pub name: String,
    pub text: String,
    /// The line of the text's start in the file `name`: 1 for a `.sql` file.
    pub first_line: usize,
}

pub struct PlanOptions {
    pub config: Config,
    /// A SET that contradicts a key set in `config` is an error (a FlinkJob), rather than an override.
    pub config_is_fixed: bool,
    /// Where a SELECT's rows go. With none, a SELECT is refused (a job on a cluster).
    pub results: Option<Arc<dyn ResultSinks>>,
}

pub trait ResultSinks: Send + Sync {
    fn sink(&self, columns: &[Column], updating: bool, settings: &Settings) -> Arc<dyn Sink>;
}

pub struct Plan {
    pub jobs: Vec<JobGraph>,
    pub unneeded_keys: Vec<String>,
}

#[derive(Debug)]
pub struct SqlError(String);

impl std::fmt::Display for SqlError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for SqlError {}

pub fn plan(script: &Script, _options: &PlanOptions) -> Result<Plan, SqlError> {
    Err(SqlError(format!("{}: this build has no SQL planner yet", script.name)))
}
