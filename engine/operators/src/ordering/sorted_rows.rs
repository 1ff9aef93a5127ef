//! One key's rows, in the order of their sort keys.
//!
//! The bytes are only appended to, so a [`Span`] can be read after its row has left, until the next
//! [`SortedRows::compact`]. The order is kept in pages, so that a change moves a bounded number of spans.

use std::cmp::Ordering;

use weir_state::keyed::Value;
use weir_state::{Malformed, varint};

const PAGE: usize = 512;

/// The order of rows with equal sort keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ties {
    EarlierFirst,
    LaterFirst,
    ByContent,
}

/// Where a sort key is, with its row behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    start: usize,
    key_len: u32,
    len: u32,
}

#[derive(Default)]
pub(crate) struct SortedRows {
    bytes: Vec<u8>,
    /// None is empty.
    pages: Vec<Vec<Span>>,
    len: usize,
    dead_bytes: usize,
}

impl SortedRows {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn spans(&self) -> impl Iterator<Item = Span> {
        self.pages.iter().flatten().copied()
    }

    pub fn last_key(&self) -> Option<&[u8]> {
        self.pages.last()?.last().map(|span| self.key(*span))
    }

    #[inline]
    pub fn key(&self, span: Span) -> &[u8] {
        &self.bytes[span.start..][..span.key_len as usize]
    }

    #[inline]
    pub fn row(&self, span: Span) -> &[u8] {
        &self.bytes[span.start..][span.key_len as usize..span.len as usize]
    }

    /// Orders two rows, of which either may have left.
    pub fn compare(&self, left: Span, right: Span, ties: Ties) -> Ordering {
        if left == right {
            return Ordering::Equal;
        }
        self.key(left).cmp(self.key(right)).then_with(|| match ties {
            Ties::EarlierFirst => left.start.cmp(&right.start),
            Ties::LaterFirst => right.start.cmp(&left.start),
            Ties::ByContent => self.row(left).cmp(self.row(right)),
        })
    }

    /// The page and the position in it of the first row that is not before the one given.
    fn place(&self, key: &[u8], row: &[u8], ties: Ties) -> (usize, usize) {
        let is_before = |span: &Span| match (self.key(*span).cmp(key), ties) {
            (Ordering::Equal, Ties::ByContent) => self.row(*span) < row,
            (Ordering::Equal, _) => ties == Ties::EarlierFirst,
            (order, _) => order.is_lt(),
        };
        let Some((_, full)) = self.pages.split_last() else { return (0, 0) };
        let page = full.partition_point(|page| page.last().is_some_and(is_before));
        (page, self.pages[page].partition_point(is_before))
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes);
    }

    pub fn insert(&mut self, key: &[u8], row: &[u8], ties: Ties) {
        self.insert_at(self.place(key, row, ties), key, row);
    }

    fn insert_at(&mut self, (page, position): (usize, usize), key: &[u8], row: &[u8]) {
        let span = Span { start: self.bytes.len(), key_len: key.len() as u32, len: (key.len() + row.len()) as u32 };
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(row);
        self.len += 1;
        let Some(spans) = self.pages.get_mut(page) else { return self.pages = vec![vec![span]] };
        spans.insert(position, span);
        if spans.len() > PAGE {
            let upper = spans.split_off(PAGE / 2);
            self.pages.insert(page + 1, upper);
        }
    }

    /// Removes one copy of a row that was inserted [`Ties::ByContent`], if there is one.
    pub fn remove(&mut self, key: &[u8], row: &[u8]) {
        let (page, position) = self.place(key, row, Ties::ByContent);
        if self.pages.get(page).and_then(|spans| spans.get(position)).is_some_and(|span| self.row(*span) == row) {
            self.remove_at(page, position);
        }
    }

    fn remove_at(&mut self, page: usize, position: usize) {
        self.dead_bytes += self.pages[page].remove(position).len as usize;
        self.len -= 1;
        if self.pages[page].is_empty() {
            self.pages.remove(page);
        }
    }

    pub fn truncate(&mut self, len: usize) {
        while self.len > len {
            let page = self.pages.len() - 1;
            self.remove_at(page, self.pages[page].len() - 1);
        }
    }

    /// Frees the bytes of the rows that have left, once they are most of the bytes.
    pub fn compact(&mut self) {
        if self.dead_bytes * 2 <= self.bytes.len() {
            return;
        }
        let mut live = Vec::with_capacity(self.bytes.len() - std::mem::take(&mut self.dead_bytes));
        for span in self.pages.iter_mut().flatten() {
            let start = std::mem::replace(&mut span.start, live.len());
            live.extend_from_slice(&self.bytes[start..][..span.len as usize]);
        }
        self.bytes = live;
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
            let end = rows.pages.last().map_or((0, 0), |spans| (rows.pages.len() - 1, spans.len()));
            rows.insert_at(end, varint::take_bytes(&mut bytes)?, varint::take_bytes(&mut bytes)?);
        }
        Ok(rows)
    }

    fn heap_bytes(&self) -> usize {
        self.bytes.capacity() + 2 * self.len * size_of::<Span>() + self.pages.capacity() * size_of::<Vec<Span>>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_pages_of_rows_stay_in_order_as_they_grow_and_shrink() {
        let mut random = fastrand::Rng::with_seed(4);
        let (mut rows, mut model) = (SortedRows::default(), Vec::new());
        for step in 0..12_000 {
            if model.is_empty() || random.u8(..10) < if step < 5000 { 8 } else { 2 } {
                let pair = [random.u8(..20), random.u8(..)];
                rows.insert(&pair[..1], &pair[1..], Ties::ByContent);
                model.push(pair);
            } else {
                let pair = model.swap_remove(random.usize(..model.len()));
                rows.remove(&pair[..1], &pair[1..]);
            }
            rows.compact();
            if step % 1000 == 0 {
                let mut stored = Vec::new();
                rows.encode(&mut stored);
                rows = SortedRows::decode(&stored).unwrap();
                model.sort_unstable();
                assert_eq!(rows.spans().map(|span| [rows.key(span)[0], rows.row(span)[0]]).collect::<Vec<_>>(), model);
            }
        }
    }
}
