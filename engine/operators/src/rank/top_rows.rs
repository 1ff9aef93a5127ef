//! Applies a batch to the sorted rows of its keys. Of an input that only inserts, a row is encoded
//! and stored only if it is among its key's first.

use arrow::compute::take_arrays;
use weir_runtime::{Batch, Result, rows};
use weir_state::keyed::{KeyedState, Pane, Slot, Values};
use weir_state::keys::{ByteRows, Keys};

use crate::ordering::{Groups, OrderedInput, SortedRows, Span, encode_sort_keys};

pub(crate) struct TopRows {
    input: OrderedInput,
    /// Whether a tie goes to the later arrival.
    later_wins: bool,
    /// How many of each key's rows matter.
    end: usize,
    keys: Keys,
    slots: Vec<Slot>,
    sort_keys: ByteRows,
    groups: Groups,
    /// The rows to apply, those of each slot together, and where each slot's end.
    chosen: Vec<u32>,
    runs: Vec<(Slot, usize)>,
    encoded: ByteRows,
    before: Vec<Span>,
}

impl TopRows {
    pub fn new(input: &OrderedInput, later_wins: bool, end: usize) -> Self {
        Self {
            input: input.clone(),
            later_wins,
            end,
            keys: Keys::default(),
            slots: Vec::new(),
            sort_keys: ByteRows::default(),
            groups: Groups::default(),
            chosen: Vec::new(),
            runs: Vec::new(),
            encoded: ByteRows::default(),
            before: Vec::new(),
        }
    }

    /// Calls `changed` for each key that may have changed, with its rows and with the first `watched`
    /// of them as they were before. The caller then trims the state.
    pub fn apply(
        &mut self,
        (state, pane): (&mut KeyedState<Values<SortedRows>>, Pane),
        batch: &Batch,
        watched: usize,
        mut changed: impl FnMut(&SortedRows, &[Span]) -> Result<()>,
    ) -> Result<()> {
        rows::encode_keys(&batch.select(&self.input.partition), batch.len(), &mut self.keys);
        encode_sort_keys(&self.input.order, batch.rows.columns(), batch.len(), &mut self.sort_keys);
        let table = state.update(pane, &self.keys, &mut self.slots)?;
        self.choose(&table.entries);
        // Copying the chosen rows first pays only if it leaves most out.
        let encode_all = self.chosen.len() * 2 > batch.len();
        if encode_all {
            rows::encode(batch.rows.columns(), batch.len(), &mut self.encoded);
        } else {
            let chosen = arrow::array::UInt32Array::from(self.chosen.clone());
            rows::encode(&take_arrays(batch.rows.columns(), &chosen, None)?, chosen.len(), &mut self.encoded);
        }

        let mut start = 0;
        for (slot, end) in self.runs.iter().copied() {
            let run = (std::mem::replace(&mut start, end)..end).map(|nth| {
                let row = self.chosen[nth] as usize;
                (batch.kind(row), self.sort_keys.get(row), self.encoded.get(if encode_all { row } else { nth }))
            });
            let sorted = table.entries.get_mut(slot);
            self.before.clear();
            self.before.extend(sorted.spans().take(watched));
            sorted.reserve(run.clone().map(|(_, key, row)| key.len() + row.len()).sum());
            for (kind, key, row) in run {
                if kind.adds() { sorted.insert(key, row, self.later_wins) } else { sorted.remove(key, row) }
            }
            if !self.input.retracts {
                sorted.truncate(self.end);
            }
            changed(sorted, &self.before)?;
            sorted.compact();
            if sorted.is_empty() {
                table.remove(slot);
            }
        }
        Ok(())
    }

    fn choose(&mut self, entries: &Values<SortedRows>) {
        self.chosen.clear();
        self.runs.clear();
        let key = |row: &u32| self.sort_keys.get(*row as usize);
        for (slot, rows) in self.groups.of(&self.slots) {
            let (sorted, start) = (entries.get(slot), self.chosen.len());
            match sorted.last_key().filter(|_| !self.input.retracts && sorted.len() >= self.end) {
                Some(last) => {
                    let beats_last = |row: &&u32| if self.later_wins { key(row) <= last } else { key(row) < last };
                    self.chosen.extend(rows.iter().filter(beats_last));
                }
                None => self.chosen.extend_from_slice(rows),
            }
            if !self.input.retracts && self.chosen.len() - start > self.end {
                let place = |row: &u32| (key(row), if self.later_wins { !*row } else { *row });
                self.chosen[start..].select_nth_unstable_by_key(self.end, place);
                self.chosen.truncate(start + self.end);
                self.chosen[start..].sort_unstable();
            }
            if self.chosen.len() > start || sorted.is_empty() {
                self.runs.push((slot, self.chosen.len()));
            }
        }
    }
}
