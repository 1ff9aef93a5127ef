//! The rows at some ranks of each key, kept up to date. Each batch of input gives its net change.
//!
//! Of an input that only inserts, no more rows are stored than the last rank needs, and ties go to
//! the earlier arrival. Of one that retracts, all are stored, and ties go by content.

use std::cmp::Ordering;

use weir_runtime::{Batch, Operator, OperatorFactory, Output, Result, RowKind, Snapshot, StateDescriptor, TaskContext};
use weir_state::keyed::{KeyedState, ONLY_PANE, Values};

use super::Ranks;
use super::top_rows::TopRows;
use crate::ordering::{Changes, OrderedInput, SortedRows, Span, Ties};

/// With a rank column, or just one rank, the row at a rank is updated. Otherwise rows are inserted and deleted.
#[derive(Clone, Debug)]
pub struct TopN {
    pub state_name: String,
    pub input: OrderedInput,
    pub ranks: Ranks,
}

impl TopN {
    pub fn states(&self) -> Vec<StateDescriptor> {
        vec![self.input.state(&self.state_name, &format!("ranks {} to {}", self.ranks.start + 1, self.ranks.end))]
    }
}

impl OperatorFactory for TopN {
    fn create(&self, context: &TaskContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new(TopNOperator {
            ranks: self.ranks.clone(),
            ties: self.input.ties(),
            state: context.keyed_state(&self.state_name, Values::default)?,
            top: TopRows::new(&self.input, self.input.ties(), self.ranks.end),
            changes: Changes::new(&self.ranks.output_columns(&self.input.columns), self.input.types()),
        }))
    }
}

struct TopNOperator {
    ranks: Ranks,
    ties: Ties,
    state: KeyedState<Values<SortedRows>>,
    top: TopRows,
    changes: Changes,
}

impl Operator for TopNOperator {
    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        let Self { ranks: Ranks { start, end, column }, ties, state, top, changes } = self;
        let mut after = Vec::new();
        top.apply((state, ONLY_PANE), &batch, *end, |rows, before| {
            let before = before.get(*start..).unwrap_or_default();
            after.clear();
            after.extend(rows.spans().take(*end).skip(*start));
            if column.is_some() || *start + 1 == *end {
                let mut differing =
                    (0..before.len().max(after.len())).filter(|nth| before.get(*nth) != after.get(*nth));
                let row = |span: Option<&Span>| span.map(|span| rows.row(*span));
                return differing.try_for_each(|nth| {
                    changes.replace((row(before.get(nth)), row(after.get(nth))), *start + nth, out)
                });
            }
            for (kind, these, those) in [(RowKind::Delete, before, &after[..]), (RowKind::Insert, &after[..], before)] {
                missing(rows, *ties, these, those).try_for_each(|span| changes.push(kind, rows.row(span), 0, out))?;
            }
            Ok(())
        })?;
        changes.flush(out)
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        snapshot.keyed(&mut self.state)
    }
}

/// The rows of `these` that `those` lack. Both are in order.
fn missing(rows: &SortedRows, ties: Ties, these: &[Span], those: &[Span]) -> impl Iterator<Item = Span> {
    let mut those = those.iter().peekable();
    these.iter().copied().filter(move |span| {
        while let Some(other) = those.peek() {
            match rows.compare(**other, *span, ties) {
                Ordering::Less => those.next(),
                Ordering::Equal => return those.next().is_none(),
                Ordering::Greater => break,
            };
        }
        true
    })
}
