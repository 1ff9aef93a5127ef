//! `GROUP BY` with no window. Each batch of input gives its net change of the result.

use weir_runtime::StateDescriptor;
use weir_types::Column;

use super::Aggregation;

/// When a [`GroupAggregate`] emits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    /// `+I` for a new group, `-U` and `+U` for a changed one, and `-D` for an emptied one.
    Changes,
    /// The same without `-U`, for a reader that replaces rows by their key.
    Upserts,
    /// One `+I` for each group when the input ends, as in batch mode. With no keys there is a row
    /// even for no input.
    Final,
}

#[derive(Clone, Debug)]
pub struct GroupAggregate {
    pub state_name: String,
    pub aggregation: Aggregation,
    pub emit: Emit,
}

impl GroupAggregate {
    /// The keys, and then the aggregates.
    pub fn output_columns(&self) -> Vec<Column> {
        self.aggregation.output_columns()
    }

    /// For `Node::states`.
    pub fn states(&self) -> Vec<StateDescriptor> {
        let (name, schema) = (self.state_name.clone(), self.aggregation.state_schema());
        vec![StateDescriptor { name, schema, needs_history: self.aggregation.input_retracts }]
    }
}
