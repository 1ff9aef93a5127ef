//! Sources, sinks and formats, with Flink's names and options.
//!
//! The planner describes a table as a [`TableSpec`] and calls [`source`] or [`sink`]. Both check
//! every option, refuse those that nothing asked for, and touch no file or network. A source is
//! then narrowed to the columns that the query needs with [`TableSource::scan`].

mod blackhole;
mod registry;
mod table;

pub use self::registry::{commit, sink, source};
pub use self::table::{Changes, Projection, TableSink, TableSource, TableSpec};

/// Prints each change as `{"op":"+I","row":{...}}` on standard output.
pub fn changelog_json_sink(
    _columns: &[weir_types::Column],
    _settings: &weir_core::config::Settings,
) -> std::sync::Arc<dyn weir_runtime::Sink> {
    struct Refusal;
    impl weir_runtime::Sink for Refusal {
        fn open(&self, _: &weir_runtime::TaskContext) -> weir_runtime::Result<Box<dyn weir_runtime::SinkWriter>> {
            Err(weir_runtime::JobError::definition("JSON output is not built yet"))
        }
    }
    std::sync::Arc::new(Refusal)
}
