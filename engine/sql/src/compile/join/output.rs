//! What is known of a join's output: which time attributes, windows and unique keys it keeps.

use weir_operators::join::{JoinKind, LEFT, RIGHT};

use super::Draft;
use crate::compile::naming::shortened;
use crate::compile::stream::{Bound, StreamColumn, Time};

/// A wide join of many tables would otherwise have exponentially many.
const MOST_UNIQUE_KEYS: usize = 8;

/// How a join keeps its output in step with watermarks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    Lost,
    /// By these columns of the inputs, unless it goes by processing time.
    Interval(Option<[usize; 2]>),
    Window,
    /// By this column of the left input.
    Temporal(usize),
}

impl Draft {
    /// Whether the output may have NULLs in place of a row of `side`.
    fn pads(&self, side: usize) -> bool {
        !self.kind.filters() && self.kind.keeps_unmatched(1 - side)
    }

    /// The columns of both inputs, as they are after the join.
    pub(super) fn pair_columns(&self, timing: Timing) -> Vec<StreamColumn> {
        let after = |side: usize, at: usize, column: &StreamColumn| {
            let window = column.window.filter(|_| timing == Timing::Window && !self.pads(side));
            let keeps_time = match timing {
                Timing::Lost => false,
                _ if column.time == Time::Processing => true,
                Timing::Interval(times) => times.is_some_and(|times| times[side] == at),
                Timing::Window => window.is_some_and(|part| part.bound == Bound::Time),
                Timing::Temporal(time) => (side, at) == (LEFT, time),
            };
            let mut after = StreamColumn { window, ..column.without_time(self.span, "the join") };
            if keeps_time {
                after.time = column.time.clone();
            }
            after.sql_type.nullable |= self.pads(side);
            // The two sides of a self-join must not mean the same.
            if side == RIGHT || !self.kind.filters() {
                after.meaning = shortened(format!("{}.{}", ["left", "right"][side], column.meaning));
            }
            after
        };
        let of_side = |side: usize| self.inputs[side].columns.iter().enumerate().map(move |(at, own)| (side, at, own));
        of_side(LEFT).chain(of_side(RIGHT)).map(|(side, at, column)| after(side, at, column)).collect()
    }

    /// The output's unique keys, as positions in `output`.
    pub(super) fn unique_keys(&self, timing: Timing, output: &[usize]) -> Vec<Vec<usize>> {
        let starts = [0, self.inputs[LEFT].columns.len()];
        let [lefts, rights] = [LEFT, RIGHT].map(|side| {
            let moved = |key: &Vec<usize>| Vec::from_iter(key.iter().map(|at| at + starts[side]));
            Vec::from_iter(self.inputs[side].unique_keys.iter().map(moved))
        });
        let matches_once = |side: usize| {
            let is_equated = |at: &usize| self.keys.iter().any(|key| key.columns[side] == *at);
            self.inputs[side].unique_keys.iter().any(|key| key.iter().all(is_equated))
        };
        let only_left = self.kind.filters() || matches!(timing, Timing::Temporal(_));
        let mut keys = Vec::new();
        if only_left || (matches_once(RIGHT) && !self.pads(LEFT)) {
            keys.extend(lefts.iter().cloned());
        }
        if !only_left && matches_once(LEFT) && !self.pads(RIGHT) {
            keys.extend(rights.iter().cloned());
        }
        // A full join could pad a row of each side whose own key is all NULLs.
        let is_never_null = |key: &Vec<usize>| key.iter().any(|at| !self.inputs[LEFT].columns[*at].sql_type.nullable);
        for left in lefts.iter().filter(|key| !only_left && (self.kind != JoinKind::Full || is_never_null(key))) {
            keys.extend(rights.iter().map(|right| [&left[..], right].concat()));
        }

        let equal_pairs = self.keys.iter().filter(|_| self.kind == JoinKind::Inner);
        let equal_pairs: Vec<_> =
            equal_pairs.map(|key| [key.columns[LEFT], starts[RIGHT] + key.columns[RIGHT]]).collect();
        let in_output = |at: &usize| {
            let equals = equal_pairs.iter().filter(|pair| pair.contains(at)).flatten();
            [at].into_iter().chain(equals).find_map(|at| output.iter().position(|own| own == at))
        };
        let mut keys: Vec<Vec<_>> = keys.iter().filter_map(|key| key.iter().map(in_output).collect()).collect();
        for key in &mut keys {
            key.sort_unstable();
            key.dedup();
        }
        keys.sort_by(|left, right| (left.len(), left).cmp(&(right.len(), right)));
        keys.dedup();
        keys.truncate(MOST_UNIQUE_KEYS);
        keys
    }
}
