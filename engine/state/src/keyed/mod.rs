//! Keyed state: a typed write-back cache that an operator looks up a batch at a time.
//!
//! State is divided into panes, such as one for each window, which can be read and dropped whole.
//! The two backends differ only in whether the cache has a limit. Past it, the cache is written to
//! RocksDB in bulk and emptied; until then, RocksDB is neither opened nor read.

mod backend;
mod chain;
mod disk;
mod entries;
mod expiry;
mod index;
mod table;
#[cfg(test)]
mod tests;
mod timers;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::backend::CacheShare;
pub use self::backend::StateBackend;
use self::chain::FileChain;
use self::disk::Disk;
pub use self::entries::{Entries, NO_SLOT, Slot, Value, Values};
pub use self::expiry::Expiry;
pub use self::table::Table;
pub use self::timers::Timers;
use crate::keys::{self, KeyGroups, Keys};
use crate::snapshot::{LocalFile, StateFile, file};
use crate::store::Location;
use crate::{Result, StateError};

/// Numbers a part of a state. A state with no use for panes has only [`ONLY_PANE`].
pub type Pane = i64;

pub const ONLY_PANE: Pane = 0;

/// The most slots that a scan hands over at once.
const SCAN_PIECE: usize = 8192;

/// One subtask's part of one named state.
pub struct KeyedState<E> {
    name: String,
    panes: BTreeMap<Pane, Cached<E>>,
    new_entries: Box<dyn Fn() -> E + Send>,
    share: CacheShare,
    /// The sum of the panes' sizes, and the panes whose size may have changed since.
    cached_bytes: usize,
    unmeasured: Vec<Pane>,
    disk: Option<Disk>,
    chain: FileChain,
    expiry: Option<Expiry>,
}

struct Cached<E> {
    table: Table<E>,
    bytes: usize,
}

/// A state's files at one checkpoint, and the one among them that is still to be uploaded.
pub struct KeyedSnapshot {
    pub files: Vec<StateFile>,
    pub upload: Option<LocalFile>,
}

impl<E: Entries> KeyedState<E> {
    /// Opens a state with the entries that `files`, in `folder`, hold for `key_groups`.
    pub fn restore(
        name: &str,
        backend: Arc<StateBackend>,
        key_groups: KeyGroups,
        (files, folder): (&[StateFile], &Location),
        expiry: Option<Expiry>,
        new_entries: impl Fn() -> E + Send + 'static,
    ) -> Result<Self> {
        let mut state = Self {
            name: name.to_owned(),
            panes: BTreeMap::new(),
            new_entries: Box::new(new_entries),
            share: CacheShare::new(backend),
            cached_bytes: 0,
            unmeasured: Vec::new(),
            disk: None,
            chain: FileChain::new(key_groups, files),
            expiry,
        };
        for part in state.chain.files().to_vec() {
            file::read(&part, folder, |pane, entries| state.apply(pane, entries))?;
        }
        // A pane that holds only other subtasks' keys would never be dropped here, and so would keep its files.
        let named: Vec<_> = state.chain.files().iter().flat_map(|file| file.panes.iter().copied()).collect();
        named.into_iter().filter(|pane| !state.panes.contains_key(pane)).for_each(|pane| state.chain.drop_pane(pane));
        Ok(state)
    }

    fn apply(&mut self, pane: Pane, mut entries: file::Entries<'_>) -> Result<()> {
        let (table, _) = self.open(pane);
        while let Some((key, value)) = entries.next()? {
            let hash = E::hash_key(key);
            if let Some(value) = value {
                table.load(key, hash, value, false)?;
                continue;
            }
            match table.slot_of(key, hash) {
                NO_SLOT => {}
                slot => table.forget(slot),
            }
            if table.spilled {
                table.removed_on_disk.push(key);
            }
        }
        self.trim()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Gives each key's slot in `pane`, adding an empty entry for a new key, for the caller to change.
    pub fn update(&mut self, pane: Pane, keys: &Keys, slots: &mut Vec<Slot>) -> Result<&mut Table<E>> {
        let table = self.fetch(pane, keys)?;
        table.update(keys, slots);
        Ok(table)
    }

    /// Gives each key's slot in `pane`, or [`NO_SLOT`]. A caller that then changes an entry must
    /// call [`Table::mark_changed`].
    pub fn find(&mut self, pane: Pane, keys: &Keys, slots: &mut Vec<Slot>) -> Result<&mut Table<E>> {
        let table = self.fetch(pane, keys)?;
        table.find(keys, slots);
        Ok(table)
    }

    /// The table that holds the slots of an earlier lookup, if the state has not been trimmed since.
    pub fn table(&mut self, pane: Pane) -> &mut Table<E> {
        self.open(pane).0
    }

    /// The same for reading, if there is such a pane.
    #[inline]
    pub fn cached(&self, pane: Pane) -> Option<&Table<E>> {
        self.panes.get(&pane).map(|cached| &cached.table)
    }

    fn open(&mut self, pane: Pane) -> (&mut Table<E>, Option<&mut Disk>) {
        if self.share.is_limited() && self.unmeasured.last() != Some(&pane) {
            self.unmeasured.push(pane);
        }
        let empty = || Cached { table: Table::new((self.new_entries)()), bytes: 0 };
        let table = &mut self.panes.entry(pane).or_insert_with(empty).table;
        table.now = self.expiry.as_ref().map(|expiry| expiry.batch_time);
        let disk = self.disk.as_mut().filter(|_| table.spilled);
        (table, disk)
    }

    /// Brings those of `keys` that were evicted back into the cache, with one read.
    fn fetch(&mut self, pane: Pane, keys: &Keys) -> Result<&mut Table<E>> {
        self.expire()?;
        let (table, disk) = self.open(pane);
        if let Some(disk) = disk {
            write_removals(table, pane, disk)?;
            let mut missing: Vec<_> = keys.iter().filter(|(key, hash)| table.slot_of(key, *hash) == NO_SLOT).collect();
            missing.sort_unstable();
            missing.dedup();
            disk.get(pane, missing.iter().map(|(key, _)| *key), |position, value| {
                let (key, hash) = missing[position];
                table.load(key, hash, value, true)?;
                Ok(())
            })?;
        }
        Ok(table)
    }

    /// The panes that have been looked up and not dropped, in order.
    pub fn panes(&self) -> impl DoubleEndedIterator<Item = Pane> {
        self.panes.keys().copied()
    }

    /// The first pane from `start` on.
    pub fn next_pane(&self, start: Pane) -> Option<Pane> {
        self.panes.range(start..).next().map(|(pane, _)| *pane)
    }

    /// Shows all of a pane's entries, a piece at a time. Ends the validity of the pane's slots.
    pub fn scan<Error: From<StateError>>(
        &mut self,
        pane: Pane,
        mut visit: impl FnMut(&Table<E>, &[Slot]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(Cached { table, .. }) = self.panes.get(&pane) else { return Ok(()) };
        if !table.spilled {
            let slots: Vec<_> = table.live_slots().collect();
            return slots.chunks(SCAN_PIECE).try_for_each(|piece| visit(table, piece));
        }
        self.evict(pane)?;
        let mut piece = Table::new((self.new_entries)());
        let mut slots = Vec::new();
        self.disk.as_mut().expect("a spilled pane has a disk").scan(pane, |key, value| {
            slots.push(piece.load(key, E::hash_key(key), value, true).map_err(StateError::from)?);
            if slots.len() == SCAN_PIECE {
                visit(&std::mem::replace(&mut piece, Table::new((self.new_entries)())), &std::mem::take(&mut slots))?;
            }
            Ok::<_, Error>(())
        })?;
        if slots.is_empty() { Ok(()) } else { visit(&piece, &slots) }
    }

    pub fn drop_pane(&mut self, pane: Pane) {
        let Some(dropped) = self.panes.remove(&pane) else { return };
        self.cached_bytes -= dropped.bytes;
        self.chain.drop_pane(pane);
        if let Some(disk) = self.disk.as_mut().filter(|_| dropped.table.spilled) {
            disk.remove_pane(pane);
        }
    }

    /// Keeps the cache within its budget. Call it after each batch: it ends the validity of all slots.
    pub fn trim(&mut self) -> Result<()> {
        self.expiry.iter_mut().for_each(|expiry| expiry.in_batch = false);
        if self.measure() {
            self.panes().collect::<Vec<_>>().into_iter().try_for_each(|pane| self.evict(pane))?;
            self.measure();
        }
        Ok(())
    }

    /// Says whether this state should evict.
    fn measure(&mut self) -> bool {
        for pane in self.unmeasured.drain(..) {
            if let Some(Cached { table, bytes }) = self.panes.get_mut(&pane) {
                self.cached_bytes -= std::mem::replace(bytes, table.heap_bytes());
                self.cached_bytes += *bytes;
            }
        }
        self.share.report(self.cached_bytes)
    }

    /// Empties a pane's cache into RocksDB, and its changes into the next snapshot file.
    fn evict(&mut self, pane: Pane) -> Result<()> {
        self.write_changes(pane)?;
        if self.disk.is_none() {
            self.disk = Some(self.share.backend.new_disk()?);
        }
        let empty = Table::new((self.new_entries)());
        let (table, _) = self.open(pane);
        let mut evicted = std::mem::replace(table, empty);
        table.spilled = evicted.spilled || !evicted.is_empty();

        let disk = self.disk.as_mut().expect("opened above");
        write_removals(&mut evicted, pane, disk)?;
        let mut value = Vec::new();
        for slot in evicted.unspilled_slots() {
            evicted.encode(slot, &mut value);
            disk.put(pane, evicted.key(slot), Some(&value))?;
        }
        Ok(())
    }

    fn write_changes(&mut self, pane: Pane) -> Result<()> {
        let Some(Cached { table, .. }) = self.panes.get_mut(&pane) else { return Ok(()) };
        let temp_dir = &self.share.backend.temp_dir;
        table.drain_changes(|group, key, value| self.chain.next_file(temp_dir)?.put(pane, group, key, value))
    }

    /// Writes the changes since the last snapshot to a file called `name`. With `inline`, the file
    /// goes in the manifest instead of the store. Ends the validity of all slots.
    pub fn snapshot(&mut self, name: String, inline: bool) -> Result<KeyedSnapshot> {
        // This is what frees the state of a job that gets no rows.
        self.expire()?;
        self.trim()?;
        let panes: Vec<_> = self.panes().collect();
        if self.chain.needs_rewrite(|pane| self.panes.contains_key(&pane)) {
            self.rewrite(&panes)?;
        }
        panes.into_iter().try_for_each(|pane| self.write_changes(pane))?;
        let upload = self.chain.seal(name, inline)?;
        Ok(KeyedSnapshot { files: self.chain.files().to_vec(), upload })
    }

    /// Starts a chain whose first file holds every entry.
    fn rewrite(&mut self, panes: &[Pane]) -> Result<()> {
        let (spilled, cached): (Vec<Pane>, _) = panes.iter().partition(|pane| self.panes[pane].table.spilled);
        spilled.iter().try_for_each(|pane| self.evict(*pane))?;
        self.chain.clear();
        cached.into_iter().for_each(|pane| self.table(pane).mark_all_changed());
        let Some(disk) = &mut self.disk else { return Ok(()) };
        let file = self.chain.next_file(&self.share.backend.temp_dir)?;
        spilled.into_iter().try_for_each(|pane| {
            disk.scan(pane, |key, value| file.put(pane, keys::key_group(E::hash_key(key)), key, Some(value)))
        })
    }
}

fn write_removals<E>(table: &mut Table<E>, pane: Pane, disk: &mut Disk) -> Result<()> {
    std::mem::take(&mut table.removed_on_disk).iter().try_for_each(|key| disk.put(pane, key, None))
}
