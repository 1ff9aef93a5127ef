//! What all keyed state in a process shares: one budget for its caches, and one RocksDB.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use weir_core::config::{Backend, ProcessSettings};

use super::disk::{Database, Disk};
use crate::Result;

const DEFAULT_PROCESS_MEMORY: u64 = 4 << 30;

pub struct StateBackend {
    /// The most that the caches may hold together. `hashmap` has no limit, and so never evicts.
    cache_limit: usize,
    cached: AtomicUsize,
    states: AtomicUsize,
    next_disk: AtomicU32,
    pub(super) temp_dir: PathBuf,
    /// Opened by the first eviction, so that state which fits in memory never pays for it.
    database: Mutex<Option<Arc<Database>>>,
}

impl StateBackend {
    pub fn new(backend: Backend, process: &ProcessSettings) -> Arc<Self> {
        let memory =
            || process.memory.map(|size| size.0).or_else(container_memory_limit).unwrap_or(DEFAULT_PROCESS_MEMORY);
        let cache_limit = match backend {
            Backend::HashMap => usize::MAX,
            Backend::RocksDb => process.managed_memory.map_or_else(|| memory() / 10 * 4, |size| size.0) as usize,
        };
        Self::with_cache_limit(cache_limit, process.temp_dir.clone())
    }

    pub fn with_cache_limit(cache_limit: usize, temp_dir: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            cache_limit,
            cached: AtomicUsize::new(0),
            states: AtomicUsize::new(0),
            next_disk: AtomicU32::new(0),
            temp_dir,
            database: Mutex::new(None),
        })
    }

    /// A part of the database that no other state uses.
    pub(super) fn new_disk(&self) -> Result<Disk> {
        let mut opened = self.database.lock();
        let database = match &*opened {
            Some(database) => database,
            None => opened.insert(Arc::new(Database::open(&self.temp_dir, self.cache_limit / 4)?)),
        };
        Ok(Disk::new(Arc::clone(database), self.next_disk.fetch_add(1, Relaxed)))
    }
}

/// One state's part of the budget.
pub(super) struct CacheShare {
    pub backend: Arc<StateBackend>,
    bytes: usize,
}

impl CacheShare {
    pub fn new(backend: Arc<StateBackend>) -> Self {
        backend.states.fetch_add(1, Relaxed);
        Self { backend, bytes: 0 }
    }

    pub fn is_limited(&self) -> bool {
        self.backend.cache_limit != usize::MAX
    }

    /// Records this state's size, and says whether it should evict: when the caches are over their
    /// limit, those above the average do, and there is always one.
    pub fn report(&mut self, bytes: usize) -> bool {
        let growth = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        let total = self.backend.cached.fetch_add(growth, Relaxed).wrapping_add(growth);
        total > self.backend.cache_limit && bytes > self.backend.cache_limit / self.backend.states.load(Relaxed)
    }
}

impl Drop for CacheShare {
    fn drop(&mut self) {
        self.backend.cached.fetch_sub(self.bytes, Relaxed);
        self.backend.states.fetch_sub(1, Relaxed);
    }
}

/// The limit of this process's cgroup, version 2 or 1. With no limit, version 1 shows a huge number.
fn container_memory_limit() -> Option<u64> {
    ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]
        .iter()
        .find_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok())
        .filter(|limit| *limit < 1 << 60)
}
