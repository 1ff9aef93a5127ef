//! Windows of time: assigning rows to them, and aggregating each.

mod assign;
mod spec;

use weir_runtime::StateDescriptor;
use weir_types::Column;

pub use self::assign::WindowAssign;
pub use self::spec::{Window, WindowKind, WindowTime, millis};
use crate::aggregate::Aggregation;

/// Emits one insert for each key and window, when the window closes or the input ends. A row is
/// dropped, and counted as late, once all its windows have closed.
#[derive(Clone, Debug)]
pub struct WindowAggregate {
    pub state_name: String,
    /// Its keys are those besides the window.
    pub aggregation: Aggregation,
    pub window: Window,
    pub time: WindowTime,
}

impl WindowAggregate {
    /// The keys, the aggregates, and then `window_start`, `window_end` and `window_time`.
    pub fn output_columns(&self) -> Vec<Column> {
        self.aggregation.output_columns().into_iter().chain(self.window.columns()).collect()
    }

    /// For `Node::states`.
    pub fn states(&self) -> Vec<StateDescriptor> {
        let clock = match self.time {
            WindowTime::Event(_) => "event time",
            WindowTime::Processing => "processing time",
            WindowTime::Assigned { .. } => "assigned windows",
        };
        let schema = format!("{} of {clock}, {}", self.window, self.aggregation.state_schema());
        vec![StateDescriptor { name: self.state_name.clone(), schema, needs_history: self.aggregation.input_retracts }]
    }
}
