//! What a cluster is handed to run. Each of its processes builds the same one for itself, so no
//! SQL and no password travels between them.

use std::sync::Arc;

use weir_core::config::Settings;
use weir_runtime::{Commit, JobGraph, Result};

#[derive(Clone)]
pub struct Program {
    /// At least one. They run one after another.
    pub jobs: Vec<Arc<JobGraph>>,
    /// Makes prepared output visible, for any connector. Blocks, and may be repeated.
    pub commit: fn(&[Commit], &Settings) -> Result<()>,
}
