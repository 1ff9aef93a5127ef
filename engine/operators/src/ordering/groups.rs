//! Brings together the rows of a batch that share a key, so that each key's entry is visited once.

use weir_state::keyed::Slot;

#[derive(Default)]
pub(crate) struct Groups {
    /// The slot above the row.
    pairs: Vec<u64>,
    rows: Vec<u32>,
}

impl Groups {
    /// Gives each slot with its rows, in their order.
    pub fn of(&mut self, slots: &[Slot]) -> impl Iterator<Item = (Slot, &mut [u32])> {
        self.pairs.clear();
        self.pairs.extend(slots.iter().zip(0..).map(|(slot, row)| u64::from(*slot) << 32 | row));
        self.pairs.sort_unstable();
        self.rows.clear();
        self.rows.extend(self.pairs.iter().map(|pair| *pair as u32));
        let mut rest = &mut self.rows[..];
        self.pairs.chunk_by(|left, right| left >> 32 == right >> 32).map(move |run| {
            ((run[0] >> 32) as Slot, rest.split_off_mut(..run.len()).expect("there is a row for each pair"))
        })
    }
}
