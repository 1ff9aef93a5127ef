//! One key's rows, in the order of their sort keys and then of their arrival.
//!
//! The bytes are only appended to, so a [`Span`] can be read after its row has left, until the next
//! [`SortedRows::compact`]. An order is kept in pages, so that a change moves a bounded number of spans.

use std::cmp::Ordering;

use weir_state::keyed::Value;
use weir_state::{Malformed, varint};

const PAGE: usize = 512;

/// The most rows of one sort key that a retraction looks through, before rows are indexed by content.
const MOST_TIES_SCANNED: usize = 32;

/// Where a sort key is, with its row behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    start: usize,
    key_len: u32,
    len: u32,
    /// Orders the rows of one sort key.
    turn: i64,
}

impl Span {
    #[inline]
    fn key(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start..][..self.key_len as usize]
    }

    #[inline]
    fn row(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start..][self.key_len as usize..self.len as usize]
    }
}

/// Spans in some order. No page is empty.
#[derive(Default)]
struct Pages(Vec<Vec<Span>>);

/// A page, and a position in it.
type Place = (usize, usize);

impl Pages {
    /// The place of the first span for which `is_before` is false.
    #[inline]
    fn place(&self, is_before: impl Fn(Span) -> bool) -> Place {
        let Some((_, full)) = self.0.split_last() else { return (0, 0) };
        let page = full.partition_point(|page| is_before(page[page.len() - 1]));
        (page, self.0[page].partition_point(|span| is_before(*span)))
    }

    fn end(&self) -> Place {
        self.0.last().map_or((0, 0), |spans| (self.0.len() - 1, spans.len()))
    }

    fn starting_at(&self, (page, position): Place) -> impl Iterator<Item = Span> {
        self.0[page..].iter().flatten().copied().skip(position)
    }

    #[inline]
    fn insert(&mut self, (page, position): Place, span: Span) {
        let Some(spans) = self.0.get_mut(page) else { return self.0 = vec![vec![span]] };
        spans.insert(position, span);
        if spans.len() > PAGE {
            let upper = spans.split_off(PAGE / 2);
            self.0.insert(page + 1, upper);
        }
    }

    fn remove(&mut self, (page, position): Place) -> Span {
        let span = self.0[page].remove(position);
        if self.0[page].is_empty() {
            self.0.remove(page);
        }
        span
    }
}

#[derive(Default)]
pub(crate) struct SortedRows {
    bytes: Vec<u8>,
    by_key: Pages,
    /// The same spans by row and turn, or none until a retraction needs them.
    by_row: Pages,
    len: usize,
    dead_bytes: usize,
    arrivals: i64,
}

impl SortedRows {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn spans(&self) -> impl Iterator<Item = Span> {
        self.by_key.0.iter().flatten().copied()
    }

    pub fn last_key(&self) -> Option<&[u8]> {
        self.by_key.0.last()?.last().map(|span| self.key(*span))
    }

    #[inline]
    pub fn key(&self, span: Span) -> &[u8] {
        span.key(&self.bytes)
    }

    #[inline]
    pub fn row(&self, span: Span) -> &[u8] {
        span.row(&self.bytes)
    }

    /// Orders two rows, of which either may have left.
    pub fn compare(&self, left: Span, right: Span) -> Ordering {
        (self.key(left), left.turn).cmp(&(self.key(right), right.turn))
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes);
    }

    #[inline]
    fn store(&mut self, key: &[u8], row: &[u8], wins_ties: bool) -> Span {
        let (start, len) = (self.bytes.len(), (key.len() + row.len()) as u32);
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(row);
        self.len += 1;
        self.arrivals += 1;
        Span { start, key_len: key.len() as u32, len, turn: if wins_ties { -self.arrivals } else { self.arrivals } }
    }

    fn place_by_key(&self, key: &[u8], turn: i64) -> Place {
        self.by_key.place(|other| (self.key(other), other.turn) < (key, turn))
    }

    fn place_by_row(&self, row: &[u8], turn: i64) -> Place {
        self.by_row.place(|other| (self.row(other), other.turn) < (row, turn))
    }

    /// With `wins_ties`, the row goes ahead of those with an equal key, rather than behind them.
    pub fn insert(&mut self, key: &[u8], row: &[u8], wins_ties: bool) {
        let span = self.store(key, row, wins_ties);
        self.by_key.insert(self.place_by_key(key, span.turn), span);
        if !self.by_row.0.is_empty() {
            self.by_row.insert(self.place_by_row(row, span.turn), span);
        }
    }

    /// Removes the first copy of a row, if there is one.
    pub fn remove(&mut self, key: &[u8], row: &[u8]) {
        if let Some(span) = self.find(key, row) {
            self.remove_at(self.place_by_key(self.key(span), span.turn));
        }
    }

    fn find(&mut self, key: &[u8], row: &[u8]) -> Option<Span> {
        if self.by_row.0.is_empty() {
            let ties =
                self.by_key.starting_at(self.place_by_key(key, i64::MIN)).take_while(|span| self.key(*span) == key);
            let (nth, span) =
                ties.enumerate().find(|(nth, span)| *nth == MOST_TIES_SCANNED || self.row(*span) == row)?;
            if nth < MOST_TIES_SCANNED {
                return Some(span);
            }
            let mut spans: Vec<_> = self.spans().collect();
            spans.sort_unstable_by_key(|span| (self.row(*span), span.turn));
            self.by_row = Pages(spans.chunks(PAGE / 2).map(<[Span]>::to_vec).collect());
        }
        self.by_row.starting_at(self.place_by_row(row, i64::MIN)).next().filter(|span| self.row(*span) == row)
    }

    fn remove_at(&mut self, place: Place) {
        let span = self.by_key.remove(place);
        if !self.by_row.0.is_empty() {
            self.by_row.remove(self.place_by_row(self.row(span), span.turn));
        }
        self.dead_bytes += span.len as usize;
        self.len -= 1;
    }

    pub fn truncate(&mut self, len: usize) {
        while self.len > len {
            let (page, end) = self.by_key.end();
            self.remove_at((page, end - 1));
        }
    }

    /// Frees the bytes of the rows that have left, once they are most of the bytes.
    pub fn compact(&mut self) {
        if self.dead_bytes * 2 <= self.bytes.len() {
            return;
        }
        let mut live = Vec::with_capacity(self.bytes.len() - std::mem::take(&mut self.dead_bytes));
        for span in self.by_key.0.iter_mut().flatten() {
            let start = std::mem::replace(&mut span.start, live.len());
            live.extend_from_slice(&self.bytes[start..][..span.len as usize]);
        }
        (self.bytes, self.by_row) = (live, Pages::default());
    }
}

impl Value for SortedRows {
    fn encode(&self, out: &mut Vec<u8>) {
        for span in self.spans() {
            varint::put_bytes(out, self.key(span));
            varint::put_bytes(out, self.row(span));
        }
    }

    fn decode(mut bytes: &[u8]) -> Result<Self, Malformed> {
        let mut rows = Self::default();
        rows.reserve(bytes.len());
        while !bytes.is_empty() {
            let span = rows.store(varint::take_bytes(&mut bytes)?, varint::take_bytes(&mut bytes)?, false);
            rows.by_key.insert(rows.by_key.end(), span);
        }
        Ok(rows)
    }

    /// Pages are about half full.
    fn heap_bytes(&self) -> usize {
        let orders = 1 + usize::from(!self.by_row.0.is_empty());
        self.bytes.capacity() + orders * 2 * self.len * size_of::<Span>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_pages_of_tied_rows_stay_in_order_as_they_grow_and_shrink() {
        for wins_ties in [false, true] {
            let mut random = fastrand::Rng::with_seed(4);
            let (mut rows, mut model) = (SortedRows::default(), Vec::<u8>::new());
            for step in 0..6000 {
                let row = random.u8(..);
                if random.u8(..10) < if step < 3000 { 8 } else { 2 } {
                    rows.insert(&[row % 8], &[row], wins_ties);
                    model.insert(model.partition_point(|other| other % 8 < row % 8 + u8::from(!wins_ties)), row);
                } else {
                    rows.remove(&[row % 8], &[row]);
                    model.iter().position(|other| *other == row).map(|position| model.remove(position));
                }
                rows.compact();
                if step % 500 == 0 {
                    assert_eq!(rows.spans().map(|span| rows.row(span)[0]).collect::<Vec<_>>(), model);
                    let mut stored = Vec::new();
                    rows.encode(&mut stored);
                    rows = SortedRows::decode(&stored).unwrap();
                }
            }
        }
    }
}
