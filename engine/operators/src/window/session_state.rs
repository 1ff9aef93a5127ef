//! The open sessions of each key, in order of time. No two of a key's sessions touch.
//!
//! A key's stored form is, for each session, its start, its length and its accumulators.

use weir_core::time::Millis;
use weir_runtime::Result;
use weir_state::keyed::{Entries, Slot};
use weir_state::{Malformed, varint};

use crate::aggregate::Accumulators;

#[derive(Clone, Copy)]
pub(super) struct Session {
    pub start: Millis,
    pub end: Millis,
    /// A slot of the accumulators, which are numbered apart from the keys.
    pub accumulator: Slot,
}

pub(super) struct Sessions {
    pub by_key: Vec<Vec<Session>>,
    pub accumulators: Accumulators,
    /// Holds a session for a moment, on its way into another.
    spare: Accumulators,
    accumulator_count: usize,
    free: Vec<Slot>,
}

impl Sessions {
    pub fn new(new_accumulators: impl Fn() -> Accumulators) -> Self {
        let (accumulators, spare) = (new_accumulators(), new_accumulators());
        Self { by_key: Vec::new(), accumulators, spare, accumulator_count: 0, free: Vec::new() }
    }

    /// Opens a session at `position` among a key's, and gives its accumulator.
    pub fn open(&mut self, key: Slot, position: usize, start: Millis, end: Millis) -> Slot {
        let accumulator = self.free.pop().unwrap_or_else(|| {
            self.accumulator_count += 1;
            self.accumulators.grow(self.accumulator_count);
            self.accumulator_count as Slot - 1
        });
        let sessions = &mut self.by_key[key as usize];
        // Most keys have one session, and a vector's first growth is to four.
        sessions.reserve_exact(usize::from(sessions.is_empty()));
        sessions.insert(position, Session { start, end, accumulator });
        accumulator
    }

    /// Merges the session after `position` into the one there.
    pub fn join(&mut self, key: Slot, position: usize) -> Result<()> {
        let sessions = &mut self.by_key[key as usize];
        let later = sessions.remove(position + 1);
        sessions[position].end = later.end;
        let mut moved = Vec::new();
        self.accumulators.encode(later.accumulator, &mut moved);
        self.spare.grow(1);
        self.spare.decode(0, &moved)?;
        self.accumulators.merge(&self.spare, &[0], &[sessions[position].accumulator])?;
        self.spare.reset(0);
        self.release(later.accumulator);
        Ok(())
    }

    pub fn release(&mut self, accumulator: Slot) {
        self.accumulators.reset(accumulator);
        self.free.push(accumulator);
    }
}

impl Entries for Sessions {
    fn grow(&mut self, slots: usize) {
        self.by_key.resize_with(slots, Vec::new);
    }

    /// Keeps the key's vector for the next key in this slot.
    fn reset(&mut self, key: Slot) {
        while let Some(session) = self.by_key[key as usize].pop() {
            self.release(session.accumulator);
        }
    }

    fn encode(&self, key: Slot, out: &mut Vec<u8>) {
        for session in &self.by_key[key as usize] {
            varint::put_signed(out, session.start);
            varint::put_signed(out, session.end - session.start);
            self.accumulators.encode(session.accumulator, out);
        }
    }

    fn decode(&mut self, key: Slot, mut bytes: &[u8]) -> Result<(), Malformed> {
        while !bytes.is_empty() {
            let start = varint::take_signed(&mut bytes)?;
            let end = start.checked_add(varint::take_signed(&mut bytes)?).ok_or(Malformed)?;
            let accumulator = self.open(key, self.by_key[key as usize].len(), start, end);
            self.accumulators.take(accumulator, &mut bytes)?;
        }
        Ok(())
    }

    fn heap_bytes(&mut self) -> usize {
        self.accumulators.heap_bytes()
            + self.by_key.capacity() * size_of::<Vec<Session>>()
            + self.accumulator_count * (size_of::<Session>() + size_of::<Slot>())
    }
}
