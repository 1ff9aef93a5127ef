//! The cached part of one pane: a hash table from keys to slots, and what has changed in it.

use weir_core::time::Millis;

use super::index::Index;
use super::{Entries, NO_SLOT, Slot};
use crate::keys::{ByteRows, Keys, key_group};
use crate::varint;

const LIVE: u8 = 1;
/// Differs from what the snapshot files hold.
const CHANGED: u8 = 2;
/// Differs from what RocksDB holds.
const UNSPILLED: u8 = 4;
/// A snapshot file or RocksDB has the key, so its removal must be written too.
const STORED: u8 = 8;
/// Written since the last sweep for expired keys.
const UNDATED: u8 = 16;

/// How many keys' memory is fetched together.
const WARMED_KEYS: usize = 128;

/// About how many keys stay in the CPU's cache from one batch to the next.
const CACHED_KEYS: usize = 2048;

/// Most keys fit in the slot, and cost no allocation.
enum Key {
    Short { length: u8, bytes: [u8; Key::SHORT] },
    Long(Box<[u8]>),
}

impl Key {
    const SHORT: usize = 22;

    #[inline]
    fn new(key: &[u8]) -> Self {
        let mut bytes = [0; Self::SHORT];
        match bytes.get_mut(..key.len()) {
            Some(start) => start.copy_from_slice(key),
            None => return Self::Long(key.into()),
        }
        Self::Short { length: key.len() as u8, bytes }
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Short { length, bytes } => &bytes[..usize::from(*length)],
            Self::Long(bytes) => bytes,
        }
    }

    fn heap_bytes(&self) -> usize {
        if let Self::Long(bytes) = self { bytes.len() } else { 0 }
    }
}

/// Aligned, so that it lies in one line of the CPU's cache.
#[repr(align(32))]
struct SlotInfo {
    key: Key,
    short_hash: u32,
    group: u16,
    flags: u8,
}

/// Compares the common lengths in place, which is quicker than a call of `memcmp`.
#[inline]
fn same(left: &[u8], right: &[u8]) -> bool {
    fn ends_match<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        (left.first_chunk::<N>() == right.first_chunk()) & (left.last_chunk::<N>() == right.last_chunk())
    }
    left.len() == right.len()
        && match left.len() {
            4..8 => ends_match::<4>(left, right),
            8..16 => ends_match::<8>(left, right),
            16..=32 => ends_match::<16>(left, right),
            _ => left == right,
        }
}

/// Keys and their entries.
pub struct Table<E> {
    pub entries: E,
    index: Index,
    slots: Vec<SlotInfo>,
    free: Vec<Slot>,
    long_key_bytes: usize,
    /// Every slot that is `CHANGED`, and some that no longer are.
    changed: Vec<Slot>,
    /// Removed keys that the snapshot files, and that RocksDB, have yet to hear of.
    pub(super) removed: Keys,
    pub(super) removed_on_disk: ByteRows,
    /// Whether RocksDB may hold keys of this pane.
    pub(super) spilled: bool,
    /// With a time to live, when each slot was written, and the date of writes since the last sweep.
    written: Vec<Millis>,
    pub(super) now: Option<Millis>,
}

impl<E: Entries> Table<E> {
    /// A table outside any state, for work that is finished before each checkpoint.
    pub fn new(entries: E) -> Self {
        Self {
            entries,
            index: Index::new(),
            slots: Vec::new(),
            free: Vec::new(),
            long_key_bytes: 0,
            changed: Vec::new(),
            removed: Keys::default(),
            removed_on_disk: ByteRows::default(),
            spilled: false,
            written: Vec::new(),
            now: None,
        }
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One more than the highest slot.
    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn key(&self, slot: Slot) -> &[u8] {
        self.slots[slot as usize].key.bytes()
    }

    pub fn live_slots(&self) -> impl Iterator<Item = Slot> {
        (0..).zip(&self.slots).filter(|(_, info)| info.flags & LIVE != 0).map(|(slot, _)| slot)
    }

    /// Gives each key's slot, adding an empty entry for a new key, and takes all of them as changed.
    pub fn update(&mut self, keys: &Keys, slots: &mut Vec<Slot>) {
        slots.clear();
        let mut rest = keys.iter();
        for hashes in keys.hashes().chunks(WARMED_KEYS) {
            self.warm(hashes);
            slots.extend(rest.by_ref().take(WARMED_KEYS).map(|(key, hash)| {
                let slot = self.find_or_add(key, hash);
                self.mark_changed(slot);
                slot
            }));
        }
        self.entries.grow(self.slots.len());
    }

    /// Gives each key's slot, or [`NO_SLOT`].
    pub fn find(&self, keys: &Keys, slots: &mut Vec<Slot>) {
        slots.clear();
        let mut rest = keys.iter();
        for hashes in keys.hashes().chunks(WARMED_KEYS) {
            self.warm(hashes);
            slots.extend(rest.by_ref().take(WARMED_KEYS).map(|(key, hash)| self.slot_of(key, hash)));
        }
    }

    /// Reads what looking these hashes up will, in loops whose reads do not wait for each other.
    #[inline]
    fn warm(&self, hashes: &[u64]) {
        if self.len() > CACHED_KEYS {
            let mut guesses = [0; WARMED_KEYS];
            guesses.iter_mut().zip(hashes).for_each(|(guess, hash)| *guess = self.index.guess(*hash as u32));
            let infos =
                guesses[..hashes.len()].iter().map(|guess| &self.slots[(*guess as usize).min(self.slots.len() - 1)]);
            std::hint::black_box(infos.clone().fold(0, |seen, info| seen | info.flags));
            if self.long_key_bytes > 0 {
                std::hint::black_box(infos.fold(0, |seen, info| seen | info.key.bytes().last().unwrap_or(&0)));
            }
        }
    }

    /// Says that an entry which was only found, not asked for by `update`, is changed after all.
    #[inline]
    pub fn mark_changed(&mut self, slot: Slot) {
        let flags = &mut self.slots[slot as usize].flags;
        if *flags & CHANGED == 0 {
            self.changed.push(slot);
        }
        *flags |= CHANGED | UNSPILLED | UNDATED;
    }

    /// Removes a key, if it is still there. The next lookup may give its slot to another.
    pub fn remove(&mut self, slot: Slot) {
        let info = &self.slots[slot as usize];
        if info.flags & STORED != 0 {
            self.removed.push_hashed(info.key.bytes(), E::hash_key(info.key.bytes()));
            if self.spilled {
                self.removed_on_disk.push(info.key.bytes());
            }
        }
        self.forget(slot);
    }

    pub(super) fn forget(&mut self, slot: Slot) {
        let info = &mut self.slots[slot as usize];
        if !self.index.remove(info.short_hash, slot) {
            return;
        }
        self.long_key_bytes -= std::mem::replace(&mut info.key, Key::new(&[])).heap_bytes();
        info.flags = 0;
        self.entries.reset(slot);
        self.free.push(slot);
        // Keys that come and go between two checkpoints would grow the list without bound.
        if self.changed.len() > 2 * self.slots.len() {
            self.changed = self.live_slots().filter(|slot| self.slots[*slot as usize].flags & CHANGED != 0).collect();
        }
    }

    #[inline]
    pub(super) fn slot_of(&self, key: &[u8], hash: u64) -> Slot {
        self.index.find(hash as u32, |slot| same(self.key(slot), key))
    }

    #[inline]
    fn find_or_add(&mut self, key: &[u8], hash: u64) -> Slot {
        match self.slot_of(key, hash) {
            NO_SLOT => self.add(key, hash),
            slot => slot,
        }
    }

    fn add(&mut self, key: &[u8], hash: u64) -> Slot {
        let info = SlotInfo { key: Key::new(key), short_hash: hash as u32, group: key_group(hash), flags: LIVE };
        self.long_key_bytes += info.key.heap_bytes();
        let slot = self.free.pop().unwrap_or(self.slots.len() as Slot);
        self.index.insert(info.short_hash, slot);
        match self.slots.get_mut(slot as usize) {
            Some(free) => *free = info,
            None => self.slots.push(info),
        }
        slot
    }

    /// Puts in an entry that is stored already: on disk, or else in a snapshot file.
    pub(super) fn load(
        &mut self,
        key: &[u8],
        hash: u64,
        mut value: &[u8],
        from_disk: bool,
    ) -> Result<Slot, crate::Malformed> {
        let written = varint::take(&mut value)? as Millis;
        let known = self.len();
        let slot = self.find_or_add(key, hash);
        self.entries.grow(self.slots.len());
        if self.len() == known {
            self.entries.reset(slot);
        }
        self.slots[slot as usize].flags |= if from_disk { STORED } else { STORED | UNSPILLED };
        if let Some(now) = self.now {
            self.written.resize(self.slots.len(), 0);
            self.written[slot as usize] = if written == 0 { now } else { written };
        }
        self.entries.decode(slot, value)?;
        Ok(slot)
    }

    /// Replaces `value` by an entry's stored form, behind the time of its last write, or 0 if it does not expire.
    pub(super) fn encode(&self, slot: Slot, value: &mut Vec<u8>) {
        value.clear();
        varint::put(value, self.written_at(slot) as u64);
        self.entries.encode(slot, value);
    }

    pub(super) fn written_at(&self, slot: Slot) -> Millis {
        let is_undated = self.slots[slot as usize].flags & UNDATED != 0;
        self.now.map_or(0, |now| if is_undated { now } else { self.written[slot as usize] })
    }

    pub(super) fn date_writes(&mut self) {
        self.written.resize(self.slots.len(), 0);
        for (info, written) in
            self.slots.iter_mut().zip(&mut self.written).filter(|(info, _)| info.flags & UNDATED != 0)
        {
            info.flags &= !UNDATED;
            *written = self.now.unwrap_or(0);
        }
    }

    /// Hands over the key group, key and value of each change since the last call, removals first.
    pub(super) fn drain_changes<Error>(
        &mut self,
        mut write: impl FnMut(u16, &[u8], Option<&[u8]>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for (key, hash) in std::mem::take(&mut self.removed).iter() {
            write(key_group(hash), key, None)?;
        }
        let mut value = Vec::new();
        for slot in std::mem::take(&mut self.changed) {
            let info = &mut self.slots[slot as usize];
            if info.flags & CHANGED != 0 {
                info.flags = info.flags & !CHANGED | STORED;
                self.encode(slot, &mut value);
                write(self.slots[slot as usize].group, self.key(slot), Some(&value))?;
            }
        }
        Ok(())
    }

    /// Takes every entry as changed, and no key as removed, for a snapshot that starts afresh.
    pub(super) fn mark_all_changed(&mut self) {
        self.removed.clear();
        self.changed = self.live_slots().collect();
        self.changed.iter().for_each(|slot| self.slots[*slot as usize].flags |= CHANGED);
    }

    /// The slots that RocksDB lacks, in the order of their keys.
    pub(super) fn unspilled_slots(&self) -> Vec<Slot> {
        let mut slots: Vec<_> =
            self.live_slots().filter(|slot| self.slots[*slot as usize].flags & UNSPILLED != 0).collect();
        slots.sort_unstable_by(|left, right| self.key(*left).cmp(self.key(*right)));
        slots
    }

    pub(super) fn heap_bytes(&mut self) -> usize {
        self.entries.heap_bytes()
            + self.index.heap_bytes()
            + self.slots.capacity() * size_of::<SlotInfo>()
            + (self.changed.capacity() + self.free.capacity()) * size_of::<Slot>()
            + self.long_key_bytes
            + self.written.capacity() * size_of::<Millis>()
            + self.removed.rows().byte_size()
    }
}
