//! The versions of one row of a versioned table. Each is stored as its time, in zigzag LEB128, and
//! its row, which a deletion lacks.

use std::collections::VecDeque;

use weir_core::time::Millis;
use weir_state::keyed::Value;
use weir_state::{Malformed, varint};

#[derive(Default)]
pub struct Versions {
    /// By rising time.
    versions: VecDeque<(Millis, Option<Box<[u8]>>)>,
    row_bytes: usize,
}

impl Versions {
    /// How many versions have begun at `time`.
    #[inline]
    fn begun(&self, time: Millis) -> usize {
        self.versions.partition_point(|(start, _)| *start <= time)
    }

    #[inline]
    pub fn at(&self, time: Millis) -> Option<&[u8]> {
        self.versions[self.begun(time).checked_sub(1)?].1.as_deref()
    }

    /// When the first version after `time` begins.
    pub fn next_time(&self, time: Millis) -> Option<Millis> {
        self.versions.get(self.begun(time)).map(|(time, _)| *time)
    }

    pub fn latest_time(&self) -> Option<Millis> {
        self.versions.back().map(|(time, _)| *time)
    }

    /// Replaces any version of the same time.
    pub fn set(&mut self, time: Millis, row: Option<&[u8]>) {
        let position = self.begun(time);
        self.versions.insert(position, (time, row.map(Box::from)));
        self.row_bytes += row.map_or(0, <[u8]>::len);
        if let Some(before) = position.checked_sub(1).filter(|before| self.versions[*before].0 == time) {
            self.remove(before);
        }
    }

    fn remove(&mut self, position: usize) {
        self.row_bytes -= self.versions.remove(position).and_then(|(_, row)| row).map_or(0, |row| row.len());
    }

    /// Drops what no row from `time` on can see.
    pub fn forget_before(&mut self, time: Millis) {
        let begun = self.begun(time);
        (usize::from(self.at(time).is_some())..begun).for_each(|_| self.remove(0));
    }

    /// Whether some version will be forgotten in time.
    pub fn has_history(&self) -> bool {
        self.versions.len() > 1 || self.versions.iter().any(|(_, row)| row.is_none())
    }
}

impl Value for Versions {
    fn encode(&self, out: &mut Vec<u8>) {
        for (time, row) in &self.versions {
            varint::put_signed(out, *time);
            varint::put_optional_bytes(out, row.as_deref());
        }
    }

    fn decode(mut bytes: &[u8]) -> Result<Self, Malformed> {
        let mut versions = Self::default();
        while !bytes.is_empty() {
            versions.set(varint::take_signed(&mut bytes)?, varint::take_optional_bytes(&mut bytes)?);
        }
        Ok(versions)
    }

    fn heap_bytes(&self) -> usize {
        self.row_bytes + self.versions.capacity() * size_of::<(Millis, Option<Box<[u8]>>)>()
    }
}
