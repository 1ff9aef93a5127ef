//! Pairs a batch with the other input's stored rows, and emits what follows, in the batch's order.

use weir_runtime::{BATCH_ROWS, Output, Result, RowKind};

use super::layout::{Arrived, Layout, NO_ROW};
use super::pages::Note;
use super::probe::{Pairs, Probe};
use super::store::{Lookup, Place, Store};
use super::{JoinKind, LEFT};

/// How a batch meets the stored rows.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    /// Whether a row of the batch is emitted at once as unmatched, or by a semi join as matched.
    /// The lookups must then be in the order of their rows.
    pub settle_arrived: bool,
    /// Whether stored rows were emitted in that way, and so are revised as their matches change.
    pub revise_stored: bool,
    /// Whether no match is ever retracted, so that one is enough for a semi or anti join.
    pub matches_last: bool,
}

pub struct Matching<'a> {
    layout: &'a Layout,
    arrived: &'a Arrived,
    other: &'a mut Store,
    out: &'a mut dyn Output,
    matches: Vec<u64>,
    /// The rows before this one are settled.
    settled: usize,
    /// The output that is not yet emitted.
    rows: Vec<u32>,
    places: Vec<Option<Place>>,
    kinds: Vec<RowKind>,
}

impl<'a> Matching<'a> {
    pub fn new(layout: &'a Layout, arrived: &'a Arrived, other: &'a mut Store, out: &'a mut dyn Output) -> Self {
        let (matches, rows, places, kinds) = (vec![0; arrived.len], Vec::new(), Vec::new(), Vec::new());
        Self { layout, arrived, other, out, matches, settled: 0, rows, places, kinds }
    }

    /// Considers the records that `accept` allows for a row. Gives each row's number of matches.
    pub fn run(mut self, lookups: &[Lookup], rules: Rules, accept: impl Fn(usize, &[u8]) -> bool) -> Result<Vec<u64>> {
        let (kind, side) = (self.layout.kind, self.arrived.side);
        let settles = rules.settle_arrived && kind.tracks(side);
        let one_is_enough = kind.filters() && rules.matches_last;
        let is_candidate = |row, record: &[u8]| {
            accept(row, record) && !(one_is_enough && side != LEFT && Note::Matches.read(record) > 0)
        };
        let (mut probe, mut pairs) = (Probe::new(&self.arrived.keys, lookups), Pairs::new());
        while probe.fill(self.other, &mut pairs, is_candidate)? {
            self.keep_matching(&mut pairs)?;
            for (row, place) in &pairs {
                if settles {
                    self.settle_before(*row as usize)?;
                }
                self.pair(*row, *place, rules)?;
            }
            self.flush()?;
            if one_is_enough && side == LEFT && probe.row().is_some_and(|row| self.matches[row] > 0) {
                probe.skip_row();
            }
        }
        if settles {
            self.settle_before(self.arrived.len)?;
        }
        self.flush()?;
        self.other.state.trim()?;
        Ok(self.matches)
    }

    fn keep_matching(&self, pairs: &mut Pairs) -> Result<()> {
        let candidates = pairs.iter().map(|(row, place)| (*row, self.other.row(*place)));
        if !pairs.is_empty()
            && let Some(passed) = self.layout.test(self.arrived, candidates)?
        {
            let mut passed = passed.values().iter();
            pairs.retain(|_| passed.next() == Some(true));
        }
        Ok(())
    }

    /// As in Flink, an outer join has only inserts and deletes.
    #[inline]
    fn kind_of(&self, row: usize) -> RowKind {
        match (self.arrived.kind(row), self.layout.kind) {
            (kind, JoinKind::Inner | JoinKind::Semi | JoinKind::Anti) => kind,
            (kind, _) => insert_or_delete(kind.adds()),
        }
    }

    #[inline]
    fn pair(&mut self, row: u32, place: Place, rules: Rules) -> Result<()> {
        let (join, kind, copies) = (self.layout.kind, self.kind_of(row as usize), self.other.copies(place));
        self.matches[row as usize] += if join.filters() { 1 } else { copies };
        let mut flips = false;
        if join.tracks(1 - self.arrived.side) {
            let before = Note::Matches.read(self.other.record(place));
            let after = if kind.adds() { before + 1 } else { before.saturating_sub(1) };
            self.other.set_note(place, Note::Matches, after);
            flips = rules.revise_stored && (before == 0) != (after == 0);
        }
        let alone = insert_or_delete(kind.adds() == (join == JoinKind::Semi));
        if flips && kind.adds() {
            self.emit(NO_ROW, Some(place), alone, copies)?;
        }
        if !join.filters() {
            self.emit(row, Some(place), kind, copies)?;
        }
        if flips && !kind.adds() {
            self.emit(NO_ROW, Some(place), alone, copies)?;
        }
        Ok(())
    }

    fn settle_before(&mut self, end: usize) -> Result<()> {
        for row in std::mem::replace(&mut self.settled, end)..end {
            if (self.matches[row] > 0) == (self.layout.kind == JoinKind::Semi) {
                self.emit(row as u32, None, self.kind_of(row), 1)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn emit(&mut self, row: u32, place: Option<Place>, kind: RowKind, copies: u64) -> Result<()> {
        for _ in 0..copies {
            self.rows.push(row);
            self.places.push(place);
            self.kinds.push(kind);
            if self.rows.len() == BATCH_ROWS {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let stored =
            self.places.drain(..).map(|place| place.map_or(&self.layout.null_row[..], |at| self.other.row(at)));
        let batch = self.layout.output(self.arrived, std::mem::take(&mut self.rows), stored.collect(), &self.kinds)?;
        self.kinds.clear();
        self.out.push(batch)
    }
}

#[inline]
fn insert_or_delete(adds: bool) -> RowKind {
    if adds { RowKind::Insert } else { RowKind::Delete }
}

/// Emits the rows of a batch that `is_unmatched` picks, if the join keeps such rows.
pub fn emit_unmatched(
    layout: &Layout,
    arrived: &Arrived,
    is_unmatched: impl Fn(usize) -> bool,
    out: &mut dyn Output,
) -> Result<()> {
    if !layout.kind.keeps_unmatched(arrived.side) {
        return Ok(());
    }
    let rows: Vec<_> = (0..arrived.len as u32).filter(|row| is_unmatched(*row as usize)).collect();
    let nulls = vec![&layout.null_row[..]; rows.len()];
    if rows.is_empty() { Ok(()) } else { out.push(layout.output(arrived, rows, nulls, &[])?) }
}

/// Drops a pane that no row can match any more, and emits its unmatched rows if the join keeps them.
pub fn close_pane(layout: &Layout, side: usize, store: &mut Store, pane: i64, out: &mut dyn Output) -> Result<()> {
    if layout.kind.keeps_unmatched(side) {
        store.scan(
            pane,
            |record| Note::Matches.read(record) == 0,
            |_, rows| out.push(layout.unmatched(side, rows)?),
        )?;
    }
    store.state.drop_pane(pane);
    Ok(())
}
