//! `ROW_NUMBER` under a bound: a Top-N, a deduplication, or either of them in a window.

use std::ops::Range;

use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, Operator, lit};
use weir_operators::ordering::Clock;
use weir_operators::rank::{Deduplicate, Keep, Ranks, TopN, WindowTopN};
use weir_operators::window::Window;

use super::over::OverCall;
use super::sort::Ordered;
use super::stream::{Bound, StreamColumn};
use super::{Compiler, Stream};
use crate::diagnostic::{Diagnostic, Result};
use crate::logical;

/// The positions, counted from 0, that a comparison of the rank `id` with a constant allows.
pub(super) fn allowed_positions(condition: &Expr, id: &str) -> Option<Range<usize>> {
    let Expr::BinaryExpr(binary) = condition else { return None };
    let (column, operator, bound) = match (&*binary.left, &*binary.right) {
        (column, Expr::Literal(ScalarValue::Int64(bound), _)) => (column, binary.op, (*bound)?),
        (Expr::Literal(ScalarValue::Int64(bound), _), column) => (column, binary.op.swap()?, (*bound)?),
        _ => return None,
    };
    let rank = bound.max(0) as usize;
    match operator {
        _ if logical::passed_id(column) != Some(id) => None,
        Operator::Eq => Some(rank.saturating_sub(1)..rank),
        Operator::Lt => Some(0..rank.saturating_sub(1)),
        Operator::LtEq => Some(0..rank),
        Operator::Gt => Some(rank..usize::MAX),
        Operator::GtEq => Some(rank.saturating_sub(1)..usize::MAX),
        _ => None,
    }
}

impl Ordered {
    /// Keeps the rows at `positions`, with the rank if anything reads it.
    pub fn rank(&self, compiler: &mut Compiler, call: &OverCall, positions: &Range<usize>) -> Result<Stream> {
        let column = compiler.used.contains(&call.output.name).then(|| "ROW_NUMBER()".to_owned());
        let ranks = Ranks { start: positions.start.min(positions.end), end: positions.end, column };
        let clock =
            self.clock().filter(|_| *positions == (0..1) && self.input.order.len() == 1 && !self.stream.updating);
        let is_batch = compiler.settings.batch_mode;
        let mut stream = match (self.window(call)?.filter(|_| !is_batch), clock) {
            (Some(window), _) => self.window_top_n(compiler, ranks.clone(), window, clock.is_some(), call),
            (None, Some(clock)) if !is_batch || clock == Clock::Processing => {
                return self.deduplicate(compiler, clock, ranks.column.map(|_| call));
            }
            _ => self.top_n(compiler, ranks.clone()).without_times(call.span, "the Top-N"),
        };
        if ranks.column.is_some() {
            stream
                .columns
                .push(StreamColumn::new(&call.output, format!("rank in {}", compiler.nodes[stream.node].name)));
        }
        Ok(stream)
    }

    /// The window whose two bounds are among the partition columns, and the position of its end.
    fn window(&self, call: &OverCall) -> Result<Option<(Window, usize)>> {
        let find = |bound| {
            let parts = self.input.partition.iter().filter_map(|at| Some((self.stream.columns[*at].window?, *at)));
            parts.into_iter().find(|(part, _)| part.bound == bound)
        };
        match find(Bound::Start).and(find(Bound::End)) {
            Some((part, _)) if !part.is_event_time => {
                Err(Diagnostic::unsupported(call.span, "a Top-N or a deduplication in a processing-time window"))
            }
            end => Ok(end.map(|(part, at)| (part.window, at))),
        }
    }

    /// The keys of a stream of `ranks`, whose rank column would follow the input's.
    fn with_rank_keys(&self, ranks: &Ranks, mut stream: Stream) -> Stream {
        let partition = self.input.partition.clone();
        let is_single = ranks.start + 1 >= ranks.end;
        // An update then replaces the row at a rank, so the input's keys no longer tell changes apart.
        if stream.updating && (is_single || ranks.column.is_some()) {
            stream.unique_keys.clear();
        }
        if is_single {
            stream.unique_keys.push(partition.clone());
        }
        if ranks.column.is_some() {
            stream.unique_keys.push([partition, vec![self.stream.columns.len()]].concat());
        }
        stream
    }

    pub fn top_n(&self, compiler: &mut Compiler, ranks: Ranks) -> Stream {
        let state = self.state_name(compiler, "TopN", &format!("ranks {} to {}", ranks.start + 1, ranks.end));
        let operator = TopN { state_name: state.name.clone(), input: self.input.clone(), ranks: ranks.clone() };
        self.with_rank_keys(&ranks, self.add(compiler, (state, operator.states()), true, operator))
    }

    fn window_top_n(
        &self,
        compiler: &mut Compiler,
        ranks: Ranks,
        (window, window_end): (Window, usize),
        deduplicates: bool,
        call: &OverCall,
    ) -> Stream {
        let state = self.state_name(compiler, "WindowTopN", &format!("ranks {} to {}", ranks.start + 1, ranks.end));
        let operator = WindowTopN {
            state_name: state.name.clone(),
            input: self.input.clone(),
            ranks: ranks.clone(),
            window,
            window_end,
            later_wins: deduplicates && self.input.order[0].descending,
        };
        let mut stream = self.with_rank_keys(&ranks, self.add(compiler, (state, operator.states()), false, operator));
        for column in stream.columns.iter_mut().filter(|column| column.window.is_none()) {
            *column = column.without_time(call.span, "the window Top-N");
        }
        stream
    }

    /// With a `call`, its rank follows the columns.
    fn deduplicate(&self, compiler: &mut Compiler, clock: Clock, call: Option<&OverCall>) -> Result<Stream> {
        let keep = if self.input.order[0].descending { Keep::Last } else { Keep::First };
        let state = self.state_name(compiler, "Deduplicate", "");
        let operator = Deduplicate { state_name: state.name.clone(), input: self.after_time(), clock, keep };
        let mut stream = self.add(compiler, (state, operator.states()), keep != Keep::First, operator);
        stream.unique_keys = vec![self.input.partition.clone()];
        let Some(call) = call else { return Ok(stream) };
        let passed = stream.columns.iter().map(|column| (column.id.clone(), logical::column_expr(&column.id)));
        compiler.project(&stream, &[], passed.chain([(call.output.name.clone(), lit(1_i64))]).collect())
    }
}
