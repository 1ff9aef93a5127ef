//! `MATCH_RECOGNIZE`: finds runs of consecutive rows that fit a sequence of variables.
//!
//! Whether a match starts at a row does not depend on any other start, so all starts of a batch
//! advance side by side, a row at a time, and each step evaluates a condition once for all of them.
//! Only then does `AFTER MATCH` choose among the matches.

mod lookup;
mod matcher;
mod operator;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use datafusion_physical_expr::PhysicalExpr;
use weir_core::time::Millis;
use weir_runtime::StateDescriptor;
use weir_types::{Column, SqlType};

use crate::aggregate::AggregateFunction;
use crate::ordering::{Clock, OrderedInput};

pub const MAX_VARIABLES: usize = 64;

/// The most partial matches that one key may have. Past it, the job fails.
pub const MAX_PARTIAL_MATCHES: usize = 100_000;

/// Inserts one row for each match. The input only inserts, and its rows at or behind the watermark are dropped.
#[derive(Clone, Debug)]
pub struct MatchRecognize {
    pub state_name: String,
    pub input: OrderedInput,
    pub clock: Clock,
    /// In the order of the pattern. At least one needs a row, and so does the one after each greedy one.
    pub variables: Vec<Variable>,
    /// A match's last row is less than this much later than its first.
    pub within: Option<Millis>,
    pub after_match: AfterMatch,
    /// The output's columns.
    pub measures: Vec<(Column, Lookup)>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub quantifier: Quantifier,
    /// With none, any row fits.
    pub condition: Option<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub struct Quantifier {
    pub min: u32,
    pub max: u32,
    /// As in Flink: the next variable never starts on a row that fits this one. There is no backtracking.
    pub greedy: bool,
}

#[derive(Clone, Debug)]
pub struct Condition {
    /// They see the match so far with the row in question added to the variable.
    pub lookups: Vec<Lookup>,
    /// Reads one column for each lookup.
    pub test: Arc<dyn PhysicalExpr>,
}

/// A value of a match. A `variable` of `None` stands for all the match's rows.
#[derive(Clone, Debug)]
pub enum Lookup {
    /// A column of the row `offset` rows from the variable's first or last, or NULL.
    Row { variable: Option<usize>, from_last: bool, offset: u32, column: usize },
    /// The arguments read input rows.
    Aggregate { variable: Option<usize>, function: AggregateFunction, arguments: Vec<Arc<dyn PhysicalExpr>> },
    /// The time of the last row, or the later time at which an earlier partial match gave way.
    Time(SqlType),
}

/// Where the next match may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub enum AfterMatch {
    PastLastRow,
    ToNextRow,
    ToFirst(usize),
    ToLast(usize),
}

impl MatchRecognize {
    pub fn states(&self) -> Vec<StateDescriptor> {
        let shape = |variable: &Variable| format!("{{{},{}}}", variable.quantifier.min, variable.quantifier.max);
        let pattern: String = self.variables.iter().map(shape).collect();
        let partial = self.input.state(&self.state_name, &format!("partial matches of {pattern}"));
        self.clock.states(&self.state_name, &self.input).into_iter().chain([partial]).collect()
    }
}
