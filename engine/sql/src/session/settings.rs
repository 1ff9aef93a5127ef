//! `SET` and `RESET`. A value that could not take effect is refused.

use weir_core::config::Config;

use super::Session;
use crate::diagnostic::{At, Diagnostic, Result, Span};
use crate::syntax::ast::{Name, Property};

/// The keys, by their starts, that a FlinkJob's pods are started with before its SQL is read.
const PROCESS_KEYS: &[&str] =
    &["execution.checkpointing.dir", "taskmanager.", "jobmanager.", "rest.", "heartbeat.", "io.tmp.dirs"];

/// The keys that are read as each statement is bound, rather than by its job.
const STATEMENT_KEYS: &[&str] =
    &["table.local-time-zone", "table.exec.sink.not-null-enforcer", "table.exec.source.cdc-events-duplicate"];

impl Session<'_> {
    pub(super) fn set(&mut self, Property { key, value }: &Property) -> Result<()> {
        let mut config = self.config.clone();
        let span = key.span.union(&value.span);
        config.set(&key.text, &value.text).at(span)?;
        self.unneeded_keys.extend(config.unneeded().map(str::to_owned));
        self.reconfigure(config, span)
    }

    pub(super) fn reset(&mut self, key: Option<&Name>, span: Span) -> Result<()> {
        let Some(key) = key else { return self.reconfigure(self.options.config.clone(), span) };
        let mut config = self.config.clone();
        config.reset_to(&key.text, &self.options.config).at(key.span)?;
        self.reconfigure(config, key.span)
    }

    fn reconfigure(&mut self, config: Config, span: Span) -> Result<()> {
        let is_endless = self.endless_job().is_some();
        let settings = config.settings().at(span)?;
        // A key that only one side sets may still have its default. The text of settings leaves out those of S3.
        let are_equal = format!("{settings:?}") == format!("{:?}", self.settings);
        let changes = |name: &&str| match (self.config.get(name), config.get(name)) {
            (Some(_), Some(value)) => self.config.contradicts(name, value),
            _ => !are_equal || name.starts_with("s3."),
        };
        for name in self.config.entries().chain(config.entries()).map(|(name, _)| name).filter(changes) {
            let is_fixed =
                self.options.config.get(name).is_some() || PROCESS_KEYS.iter().any(|start| name.starts_with(start));
            if self.options.config_is_fixed && is_fixed {
                return Err(Diagnostic::new(span, format!("this value of `{name}` contradicts the FlinkJob's spec"))
                    .hint("set it in the spec alone"));
            }
            if is_endless && !STATEMENT_KEYS.contains(&name) {
                let message = format!(
                    "`{name}` cannot change after a statement that never ends, whose job all later INSERTs join"
                );
                return Err(Diagnostic::new(span, message).hint("set it ahead of that statement"));
            }
        }
        (self.config, self.settings) = (config, settings);
        Ok(())
    }
}
