//! Flink SQL, planned into dataflow graphs.
//!
//! A script is read by [`syntax`]. The [`session`] goes through its statements, and has each query
//! turned into a [`logical`] plan by [`bind`], and each job's plans into a graph by [`compile`].
//! Planning touches no file and no network, and no script can make it take long or overflow the stack.

mod bind;
mod catalog;
mod compile;
mod diagnostic;
mod execute;
mod logical;
mod session;
mod syntax;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use weir_core::config::{Config, Settings};
use weir_runtime::{JobGraph, Sink};
use weir_types::Column;

pub use self::diagnostic::SqlError;
use self::diagnostic::{Diagnostic, Lines, Result, Span};
use self::session::Session;

const MAX_SCRIPT_BYTES: usize = 1 << 20;

/// Enough for the deepest plan that the limits on nesting allow. Only the part that is used takes memory.
const PLANNER_STACK_BYTES: usize = 256 << 20;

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

/// Plans a whole script. Its jobs are to run one after another.
pub fn plan(script: &Script, options: &PlanOptions) -> Result<Plan, SqlError> {
    let text = script.text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let planned = std::thread::scope(|scope| {
        let planner = std::thread::Builder::new().name("planner".to_owned()).stack_size(PLANNER_STACK_BYTES);
        let planner = planner.spawn_scoped(scope, || plan_text(&text, options)).map_err(Diagnostic::internal)?;
        planner.join().unwrap_or_else(|_| Err(Diagnostic::internal("the planner failed")))
    });
    planned.map_err(|error| error.render(&script.name, &text, script.first_line))
}

fn plan_text(text: &str, options: &PlanOptions) -> Result<Plan> {
    if text.len() > MAX_SCRIPT_BYTES {
        return Err(
            Diagnostic::new(Span::empty(), "the script is larger than 1 MiB").hint("read its data from a table")
        );
    }
    let lines = Lines::new(text);
    let mut session = Session::new(&lines, options)?;
    syntax::parse(text, &lines)?.iter().try_for_each(|statement| session.run(statement))?;
    session.finish()
}
