//! RocksDB, as the place where evicted entries wait. It is scratch space: no snapshot reads its files.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use rocksdb::{BlockBasedOptions, Cache, DB, DBCompressionType, Options, ReadOptions, WriteBatch, WriteOptions};
use tempfile::TempDir;

use crate::Result;
use crate::keys::ByteRows;

const FAMILY: &str = "default";
const FOLDER_PREFIX: &str = "weir-rocksdb-";
const BATCH_BYTES: usize = 1 << 20;

pub(super) struct Database {
    db: DB,
    /// Declared after it, so that it is removed after the database has closed.
    _folder: TempDir,
    /// Locked for as long as the folder is in use.
    _claim: File,
}

impl Database {
    /// Write buffers and the block cache take about `memory` together.
    pub fn open(parent: &Path, memory: usize) -> Result<Self> {
        let memory = memory.max(8 << 20);
        let mut blocks = BlockBasedOptions::default();
        blocks.set_block_cache(&Cache::new_lru_cache(memory / 2));
        blocks.set_cache_index_and_filter_blocks(true);
        blocks.set_index_type(rocksdb::BlockBasedIndexType::TwoLevelIndexSearch);
        blocks.set_partition_filters(true);
        blocks.set_bloom_filter(10.0, false);

        let mut options = Options::default();
        options.create_if_missing(true);
        options.set_block_based_table_factory(&blocks);
        options.set_compression_type(DBCompressionType::Lz4);
        options.set_write_buffer_size((memory / 4).min(64 << 20));
        options.set_max_write_buffer_number(2);
        options.set_memtable_whole_key_filtering(true);
        options.set_memtable_prefix_bloom_ratio(0.05);

        remove_abandoned(parent)?;
        let folder = tempfile::Builder::new()
            .prefix(FOLDER_PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        let claim = File::open(folder.path())?;
        claim.lock()?;
        let db = DB::open_cf_with_opts(&options, folder.path(), [(FAMILY, options.clone())])?;
        Ok(Self { db, _folder: folder, _claim: claim })
    }

    fn write(&self, batch: WriteBatch) -> Result<()> {
        let mut options = WriteOptions::default();
        options.disable_wal(true);
        Ok(self.db.write_opt(batch, &options)?)
    }
}

/// Removes the databases of processes that were killed. A folder is claimed before it gets a file.
fn remove_abandoned(parent: &Path) -> Result<()> {
    for entry in
        parent.read_dir()?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(FOLDER_PREFIX))
    {
        let folder = entry.path();
        let has_files = folder.read_dir().is_ok_and(|mut files| files.next().is_some());
        if has_files && File::open(&folder).is_ok_and(|claim| claim.try_lock().is_ok()) {
            // Another process may be removing it too.
            let _ = std::fs::remove_dir_all(&folder);
        }
    }
    Ok(())
}

/// One state's keys in the database, each behind the state's number and its pane.
pub(super) struct Disk {
    database: Arc<Database>,
    number: u32,
    unwritten: WriteBatch,
    key: Vec<u8>,
}

impl Disk {
    pub fn new(database: Arc<Database>, number: u32) -> Self {
        Self { database, number, unwritten: WriteBatch::default(), key: Vec::new() }
    }

    /// The keys of a pane are those from its prefix, which ends in 0, to the same with a 1.
    fn prefix(&self, pane: i64, last: u8) -> [u8; 13] {
        let mut prefix = [last; 13];
        prefix[..4].copy_from_slice(&self.number.to_be_bytes());
        prefix[4..12].copy_from_slice(&pane.to_be_bytes());
        prefix
    }

    /// Stores an entry, or with no value removes it.
    pub fn put(&mut self, pane: i64, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let prefix = self.prefix(pane, 0);
        self.key.clear();
        self.key.extend(prefix.iter().chain(key));
        match value {
            Some(value) => self.unwritten.put(&self.key, value),
            None => self.unwritten.delete(&self.key),
        }
        if self.unwritten.size_in_bytes() >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn remove_pane(&mut self, pane: i64) {
        self.unwritten.delete_range(self.prefix(pane, 0), self.prefix(pane, 1));
    }

    fn flush(&mut self) -> Result<()> {
        if self.unwritten.is_empty() { Ok(()) } else { self.database.write(std::mem::take(&mut self.unwritten)) }
    }

    /// Calls `found` with the position and the value of each key that is stored.
    pub fn get<'a>(
        &mut self,
        pane: i64,
        keys: impl Iterator<Item = &'a [u8]>,
        mut found: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        self.flush()?;
        let prefix = self.prefix(pane, 0);
        let mut prefixed = ByteRows::default();
        keys.for_each(|key| prefixed.push_with(|bytes| bytes.extend(prefix.iter().chain(key))));
        let family = self.database.db.cf_handle(FAMILY).expect("the database was opened with this family");
        let values = self.database.db.batched_multi_get_cf(&family, prefixed.iter(), false);
        for (position, value) in values.into_iter().enumerate() {
            if let Some(value) = value? {
                found(position, &value)?;
            }
        }
        Ok(())
    }

    /// Visits each key and value of a pane.
    pub fn scan<Error: From<crate::StateError>>(
        &mut self,
        pane: i64,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.flush()?;
        let prefix = self.prefix(pane, 0);
        let mut options = ReadOptions::default();
        options.set_iterate_upper_bound(self.prefix(pane, 1));
        options.fill_cache(false);
        let mut cursor = self.database.db.raw_iterator_opt(options);
        cursor.seek(prefix);
        while let Some((key, value)) = cursor.item() {
            visit(&key[prefix.len()..], value)?;
            cursor.next();
        }
        Ok(cursor.status().map_err(crate::StateError::from)?)
    }
}
