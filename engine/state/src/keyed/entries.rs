//! The typed side of keyed state: what an operator keeps for each key, in the layout that suits it.

use crate::{Malformed, keys};

/// Where a key's entry is. Valid until the key is removed or the state is next trimmed.
pub type Slot = u32;

/// The slot of a key that has no entry.
pub const NO_SLOT: Slot = Slot::MAX;

/// Entries by slot. They may be columns, so that a batch is folded without a call for each row.
pub trait Entries: Send + 'static {
    /// Whether keys are made with `Keys::push_part`. The parts of one key expire together.
    const HAS_PARTS: bool = false;

    /// The hash that a stored key was looked up with.
    fn hash_key(key: &[u8]) -> u64 {
        if Self::HAS_PARTS { keys::hash_of_part(key) } else { keys::hash(key) }
    }

    /// A stored key without its part's number.
    fn whole_key(key: &[u8]) -> &[u8] {
        if Self::HAS_PARTS { keys::split_part(key).0 } else { key }
    }

    /// Adds empty entries until there are `slots`.
    fn grow(&mut self, slots: usize);

    /// Makes an entry empty.
    fn reset(&mut self, slot: Slot);

    /// Appends the entry's stored form, which is part of the snapshot format.
    fn encode(&self, slot: Slot, out: &mut Vec<u8>);

    /// Fills an empty entry from its stored form.
    fn decode(&mut self, slot: Slot, bytes: &[u8]) -> Result<(), Malformed>;

    /// About how much memory all entries hold. Asked after each batch, so it must be quick.
    fn heap_bytes(&mut self) -> usize;
}

/// One key's entry, for operators that work a key at a time.
pub trait Value: Default + Send + 'static {
    fn encode(&self, out: &mut Vec<u8>);

    fn decode(bytes: &[u8]) -> Result<Self, Malformed>;

    /// Memory beyond the value itself. Asked once for each batch that changes the value.
    fn heap_bytes(&self) -> usize;
}

impl Value for Vec<u8> {
    fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }

    fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        Ok(bytes.to_vec())
    }

    fn heap_bytes(&self) -> usize {
        self.capacity()
    }
}

/// Entries that are each one [`Value`].
#[derive(Default)]
pub struct Values<V> {
    values: Vec<V>,
    /// The slots that have been changed since they were measured, and so are not in `measured_bytes`.
    unmeasured: Vec<Slot>,
    is_unmeasured: Vec<bool>,
    measured_bytes: usize,
}

impl<V: Value> Values<V> {
    #[inline]
    pub fn get(&self, slot: Slot) -> &V {
        &self.values[slot as usize]
    }

    #[inline]
    pub fn get_mut(&mut self, slot: Slot) -> &mut V {
        let value = &mut self.values[slot as usize];
        if !std::mem::replace(&mut self.is_unmeasured[slot as usize], true) {
            self.measured_bytes = self.measured_bytes.saturating_sub(value.heap_bytes());
            self.unmeasured.push(slot);
        }
        value
    }
}

impl<V: Value> Entries for Values<V> {
    fn grow(&mut self, slots: usize) {
        self.values.resize_with(slots, V::default);
        self.is_unmeasured.resize(slots, false);
    }

    fn reset(&mut self, slot: Slot) {
        *self.get_mut(slot) = V::default();
    }

    fn encode(&self, slot: Slot, out: &mut Vec<u8>) {
        self.get(slot).encode(out);
    }

    fn decode(&mut self, slot: Slot, bytes: &[u8]) -> Result<(), Malformed> {
        *self.get_mut(slot) = V::decode(bytes)?;
        Ok(())
    }

    fn heap_bytes(&mut self) -> usize {
        for slot in self.unmeasured.drain(..) {
            self.is_unmeasured[slot as usize] = false;
            self.measured_bytes += self.values[slot as usize].heap_bytes();
        }
        self.measured_bytes + self.values.capacity() * size_of::<V>()
    }
}
