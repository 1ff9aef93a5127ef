//! Aggregate functions, and aggregation by key with no window.

mod accumulators;
mod column;
mod combine;
mod distinct;
mod expand;
mod functions;
mod group;
#[cfg(test)]
pub(crate) mod model;
mod registry;
mod scalar;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow::datatypes::DataType;
use weir_types::Column;

pub use self::accumulators::Accumulators;
pub use self::column::Reading;
pub use self::combine::Combine;
pub(crate) use self::combine::rows_in;
pub use self::expand::Expand;
pub use self::group::{Emit, GroupAggregate};
pub(crate) use self::group::{keys_and_results, remove_empty};
use self::registry::Kind;
pub use self::registry::{AGGREGATES, AggregateDefinition, AggregateFunction};

/// One aggregate of a query. Positions are those of input columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AggregateCall {
    /// The name of the output column.
    pub name: String,
    pub function: AggregateFunction,
    pub arguments: Vec<usize>,
    /// The `BOOLEAN` column of `FILTER (WHERE ...)`.
    pub filter: Option<usize>,
}

impl AggregateCall {
    /// Whether this is a plain `COUNT(*)`.
    fn counts_rows(&self) -> bool {
        self.arguments.is_empty() && self.filter.is_none()
    }
}

/// What is grouped, and what is computed for each group. The input must come by `Partitioning::ByKey(keys)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Aggregation {
    pub input: Vec<Column>,
    /// Whether the input has `-U` or `-D` rows.
    pub input_retracts: bool,
    pub keys: Vec<usize>,
    pub calls: Vec<AggregateCall>,
    /// The position of the column that a [`Combine`] adds to the input, if there is one.
    pub combined: Option<usize>,
}

impl Aggregation {
    /// The keys, and then the aggregates.
    pub fn output_columns(&self) -> Vec<Column> {
        let result = |call: &AggregateCall| {
            Column::new(&call.name, call.function.result_type(self.keys.is_empty() || call.filter.is_some()))
        };
        self.keys.iter().map(|key| self.input[*key].clone()).chain(self.calls.iter().map(result)).collect()
    }

    pub(crate) fn picks_first_or_last(&self) -> bool {
        self.calls.iter().any(|call| matches!(call.function.kind, Kind::FirstValue | Kind::LastValue))
    }

    pub(crate) fn key_types(&self) -> Vec<DataType> {
        self.keys.iter().map(|key| self.input[*key].sql_type.to_arrow()).collect()
    }

    pub(crate) fn new_accumulators(&self) -> impl Fn() -> Accumulators + Send + use<> {
        let (calls, retracts, combined) = (Arc::<[_]>::from(&self.calls[..]), self.input_retracts, self.combined);
        move || Accumulators::new(Arc::clone(&calls), retracts).with_combined(combined)
    }

    /// Says how keys and accumulators are stored, with no names or positions.
    pub fn state_schema(&self) -> String {
        let keys: Vec<_> = self.keys.iter().map(|key| self.input[*key].sql_type.kind.to_string()).collect();
        let call = |call: &AggregateCall| {
            let shares_with = |other: &AggregateCall| other.function.distinct && other.arguments == call.arguments;
            let set = self.calls.iter().position(shares_with).filter(|_| call.function.distinct);
            let set = set.map_or_else(String::new, |first| format!(" IN SET {first}"));
            format!("{}{}{set}", call.function, call.filter.map_or("", |_| " FILTER"))
        };
        let calls: Vec<_> = self.calls.iter().map(call).collect();
        let changes = if self.input_retracts { "changes" } else { "inserts" };
        format!("key ({}), accumulators of {changes} ({})", keys.join(", "), calls.join(", "))
    }
}
