//! A join's stored rows, end to end in pages. No page is large, so a key with millions of rows is
//! cached, evicted and checkpointed a part at a time.
//!
//! A page is stored as two LEB128 numbers, `extra_pages` and `counted`, and then its records. A
//! record is its length in LEB128, a fixed number of notes of 8 bytes, little-endian, and the row.

use std::ops::Range;

use weir_state::keyed::{Entries, Slot};
use weir_state::{Malformed, varint};

pub const PAGE_BYTES: usize = 8192;
pub const NOTE_BYTES: usize = 8;

/// What a record says about its row. A record that has one note has the earlier ones too.
#[derive(Clone, Copy)]
pub enum Note {
    /// How many rows of the other input match it.
    Matches,
    /// Its time or, if it is counted, the hash that finds it.
    Stamp,
    /// How many equal rows it stands for.
    Copies,
}

impl Note {
    /// The number of notes in a record whose last is this one.
    pub const fn count(self) -> usize {
        self as usize + 1
    }

    #[inline]
    pub fn read(self, record: &[u8]) -> u64 {
        u64::from_le_bytes(record.as_chunks::<NOTE_BYTES>().0[self as usize])
    }

    #[inline]
    pub fn write(self, record: &mut [u8], value: u64) {
        record.as_chunks_mut::<NOTE_BYTES>().0[self as usize] = value.to_le_bytes();
    }
}

/// Page 0 is a key's head. The two numbers are about the whole key, and are kept only there.
#[derive(Default)]
pub struct Page {
    pub bytes: Vec<u8>,
    /// The key's other pages are numbered from 1 to this.
    pub extra_pages: u32,
    /// How many records the key has, if they are counted.
    pub counted: u32,
}

impl Page {
    #[inline]
    pub fn push(&mut self, notes: &[u64], row: &[u8]) {
        let length = notes.len() * NOTE_BYTES + row.len();
        let (used, needed) = (self.bytes.len(), varint::size(length as u64) + length);
        if used + needed > self.bytes.capacity() {
            self.bytes.reserve_exact(needed.max(used.min(PAGE_BYTES.saturating_sub(used))));
        }
        varint::put(&mut self.bytes, length as u64);
        notes.iter().for_each(|note| self.bytes.extend_from_slice(&note.to_le_bytes()));
        self.bytes.extend_from_slice(row);
    }

    /// Where each record is, without its length, from the one that starts at `start`.
    #[inline]
    pub fn records(&self, start: usize) -> impl Iterator<Item = Range<usize>> {
        let mut rest = &self.bytes[start..];
        std::iter::from_fn(move || {
            let length = varint::take_bytes(&mut rest).ok()?.len();
            let end = self.bytes.len() - rest.len();
            Some(end - length..end)
        })
    }

    pub fn remove(&mut self, record: Range<usize>) {
        self.bytes.drain(record.start - varint::size(record.len() as u64)..record.end);
    }
}

pub struct Pages {
    pages: Vec<Page>,
    notes: usize,
    page_bytes: usize,
}

impl Pages {
    pub fn new(notes: usize) -> Self {
        Self { pages: Vec::new(), notes, page_bytes: 0 }
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> &Page {
        &self.pages[slot as usize]
    }

    #[inline]
    pub fn edit<T>(&mut self, slot: Slot, change: impl FnOnce(&mut Page) -> T) -> T {
        let page = &mut self.pages[slot as usize];
        self.page_bytes -= page.bytes.capacity();
        let result = change(page);
        self.page_bytes += page.bytes.capacity();
        result
    }
}

impl Entries for Pages {
    const HAS_PARTS: bool = true;

    fn grow(&mut self, slots: usize) {
        self.pages.resize_with(slots, Page::default);
    }

    fn reset(&mut self, slot: Slot) {
        self.edit(slot, std::mem::take);
    }

    fn encode(&self, slot: Slot, out: &mut Vec<u8>) {
        let page = self.get(slot);
        varint::put(out, page.extra_pages.into());
        varint::put(out, page.counted.into());
        out.extend_from_slice(&page.bytes);
    }

    fn decode(&mut self, slot: Slot, mut bytes: &[u8]) -> Result<(), Malformed> {
        let mut number = || u32::try_from(varint::take(&mut bytes)?).map_err(|_| Malformed);
        let (extra_pages, counted) = (number()?, number()?);
        let mut rest = bytes;
        while !rest.is_empty() {
            varint::take_bytes(&mut rest)?.get(..self.notes * NOTE_BYTES).ok_or(Malformed)?;
        }
        self.edit(slot, |page| *page = Page { bytes: bytes.to_vec(), extra_pages, counted });
        Ok(())
    }

    fn heap_bytes(&mut self) -> usize {
        self.page_bytes + self.pages.capacity() * size_of::<Page>()
    }
}
