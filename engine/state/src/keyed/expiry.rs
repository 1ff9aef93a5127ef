//! Time to live: a key that has not been written for that long is removed, from memory, disk and snapshots.
//!
//! Writing costs nothing extra, because expiry happens in sweeps, between batches. A key lives at
//! least its time to live, and is gone before any batch that comes a quarter of that time later.

use std::collections::HashSet;
use std::time::Duration;

use weir_core::time::{self, Millis};

use super::{Entries, KeyedState, Pane};
use crate::keys::{ByteRows, key_group};
use crate::{Result, StateError, varint};

/// Sweeps in each time to live. A write may be dated one sweep late, and removed one sweep late.
const SWEEPS: Millis = 8;

pub struct Expiry {
    time_to_live: Millis,
    clock: fn() -> Millis,
    swept_at: Millis,
    /// When the current or the last batch started.
    pub(super) batch_time: Millis,
    /// Whether slots have been handed out since the state was last trimmed.
    pub(super) in_batch: bool,
}

impl Expiry {
    pub fn after(time_to_live: Duration) -> Self {
        Self::by_clock(time_to_live, time::now)
    }

    pub(super) fn by_clock(time_to_live: Duration, clock: fn() -> Millis) -> Self {
        let time_to_live = Millis::try_from(time_to_live.as_millis()).unwrap_or(Millis::MAX);
        Self { time_to_live, clock, swept_at: 0, batch_time: clock(), in_batch: false }
    }
}

impl<E: Entries> KeyedState<E> {
    /// Starts a batch, unless one has started, with a sweep if one is due.
    pub(super) fn expire(&mut self) -> Result<()> {
        let Some(expiry) = self.expiry.as_mut().filter(|expiry| !expiry.in_batch) else { return Ok(()) };
        let now = (expiry.clock)();
        let is_due = now - expiry.swept_at >= expiry.time_to_live / SWEEPS;
        let deadline = now.saturating_sub(expiry.time_to_live);
        if is_due {
            expiry.swept_at = now;
            self.panes().collect::<Vec<_>>().into_iter().try_for_each(|pane| self.sweep(pane, deadline))?;
        }
        if let Some(expiry) = &mut self.expiry {
            (expiry.batch_time, expiry.in_batch) = (now, true);
        }
        Ok(())
    }

    /// Removes the keys of which no part has been written after `deadline`.
    fn sweep(&mut self, pane: Pane, deadline: Millis) -> Result<()> {
        if self.table(pane).spilled {
            return self.sweep_disk(pane, deadline);
        }
        let table = self.table(pane);
        table.date_writes();
        let (mut old, recent): (Vec<_>, Vec<_>) =
            table.live_slots().partition(|slot| table.written_at(*slot) <= deadline);
        if E::HAS_PARTS && !old.is_empty() {
            let alive: HashSet<_> = recent.into_iter().map(|slot| E::whole_key(table.key(slot))).collect();
            old.retain(|slot| !alive.contains(E::whole_key(table.key(*slot))));
        }
        old.into_iter().for_each(|slot| table.remove(slot));
        Ok(())
    }

    fn sweep_disk(&mut self, pane: Pane, deadline: Millis) -> Result<()> {
        self.evict(pane)?;
        let disk = self.disk.as_mut().expect("a spilled pane has a disk");
        let is_old = |mut value: &[u8]| Ok::<_, StateError>(varint::take(&mut value)? as Millis <= deadline);
        let mut old = ByteRows::default();
        disk.scan(pane, |key, value| {
            if is_old(value)? {
                old.push(key);
            }
            Result::<()>::Ok(())
        })?;
        let mut doomed: HashSet<_> = if E::HAS_PARTS { old.iter().map(E::whole_key).collect() } else { HashSet::new() };
        if !doomed.is_empty() {
            disk.scan(pane, |key, value| {
                if !is_old(value)? {
                    doomed.remove(E::whole_key(key));
                }
                Result::<()>::Ok(())
            })?;
        }
        for key in old.iter().filter(|key| !E::HAS_PARTS || doomed.contains(E::whole_key(key))) {
            disk.put(pane, key, None)?;
            self.chain.next_file(&self.share.backend.temp_dir)?.put(pane, key_group(E::hash_key(key)), key, None)?;
        }
        Ok(())
    }
}
