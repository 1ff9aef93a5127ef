//! State files: a header, then checksummed blocks of entries, each of one key group and one pane.
//!
//! Entries apply in order, so a later one replaces or removes an earlier one with the same key.

use std::collections::BTreeSet;
use std::io::{Read, Seek, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use tempfile::SpooledTempFile;

use super::{FORMAT_VERSION, StateFile};
use crate::keys::{KEY_GROUPS, KeyGroups};
use crate::store::{Location, block_on};
use crate::{Malformed, Result, StateError, varint};

const MAGIC: &[u8; 8] = b"WEIRSTAT";
/// Checksum (4 bytes), length of the entries (4), key group (2) and pane (8), little-endian.
const BLOCK_HEADER: usize = 18;
const BUFFERED_BYTES: usize = 4 << 20;
const LARGEST_INLINE_FILE: u64 = 16 << 20;

fn file_header() -> Vec<u8> {
    [&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat()
}

/// Sorts entries into blocks, in memory while they are few and then in a temporary file.
pub(crate) struct FileWriter {
    out: SpooledTempFile,
    size: u64,
    checksums: crc32fast::Hasher,
    panes: BTreeSet<i64>,
    pane: i64,
    /// The unwritten entries of `pane`, by key group.
    blocks: Vec<Vec<u8>>,
    buffered: usize,
}

impl FileWriter {
    pub fn new(temp_dir: &Path) -> Result<Self> {
        let mut out = tempfile::spooled_tempfile_in(BUFFERED_BYTES, temp_dir);
        let header = file_header();
        out.write_all(&header)?;
        Ok(Self {
            out,
            size: header.len() as u64,
            checksums: crc32fast::Hasher::new(),
            panes: BTreeSet::new(),
            pane: 0,
            blocks: vec![Vec::new(); KEY_GROUPS],
            buffered: 0,
        })
    }

    /// Adds an entry, or with no value its removal.
    pub fn put(&mut self, pane: i64, group: u16, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        if pane != self.pane || self.buffered >= BUFFERED_BYTES {
            self.write_blocks()?;
            self.pane = pane;
        }
        let block = &mut self.blocks[usize::from(group)];
        let before = block.len();
        varint::put_bytes(block, key);
        varint::put_optional_bytes(block, value);
        self.buffered += block.len() - before;
        Ok(())
    }

    /// Whether the file has entries of `pane`.
    pub fn holds(&self, pane: i64) -> bool {
        self.panes.contains(&pane) || (self.pane == pane && self.buffered > 0)
    }

    fn write_blocks(&mut self) -> Result<()> {
        if std::mem::take(&mut self.buffered) == 0 {
            return Ok(());
        }
        self.panes.insert(self.pane);
        let mut bytes = Vec::new();
        for (group, entries) in self.blocks.iter_mut().enumerate().filter(|(_, entries)| !entries.is_empty()) {
            let length =
                u32::try_from(entries.len()).map_err(|_| StateError::LocalDisk("one key holds over 4 GiB".into()))?;
            let start = bytes.len();
            bytes.extend_from_slice(&[0; 4]);
            bytes.extend_from_slice(&length.to_le_bytes());
            bytes.extend_from_slice(&(group as u16).to_le_bytes());
            bytes.extend_from_slice(&self.pane.to_le_bytes());
            bytes.append(entries);
            entries.shrink_to(4 * BUFFERED_BYTES / KEY_GROUPS);
            let checksum = crc32fast::hash(&bytes[start + 4..]).to_le_bytes();
            bytes[start..start + 4].copy_from_slice(&checksum);
            self.checksums.update(&checksum);
        }
        self.size += bytes.len() as u64;
        Ok(self.out.write_all(&bytes)?)
    }

    pub fn finish(mut self, name: String, key_groups: KeyGroups) -> Result<LocalFile> {
        self.write_blocks()?;
        self.out.rewind()?;
        let checksum = self.checksums.finalize();
        let file = StateFile { name, size: self.size, checksum, key_groups, panes: self.panes, content: None };
        Ok(LocalFile { file, bytes: self.out })
    }
}

/// A finished state file that is not in the store yet.
pub struct LocalFile {
    pub(crate) file: StateFile,
    bytes: SpooledTempFile,
}

impl LocalFile {
    /// Blocks until the file is in the store.
    pub fn upload(mut self, folder: &Location) -> Result<()> {
        let mut upload = self.file.location(folder).upload();
        for range in Location::pieces(self.file.size) {
            let mut piece = vec![0; (range.end - range.start) as usize];
            self.bytes.read_exact(&mut piece)?;
            block_on(upload.write(piece.into()))?;
        }
        block_on(upload.finish())
    }

    /// The file as a manifest holds it when there is no store.
    pub(crate) fn into_inline(mut self) -> Result<StateFile> {
        if self.file.size > LARGEST_INLINE_FILE {
            let reason = "a subtask's state is over 16 MiB; set `execution.checkpointing.dir`".to_owned();
            return Err(StateError::Unusable { location: "the JobManager's memory".to_owned(), reason });
        }
        let mut content = Vec::new();
        self.bytes.read_to_end(&mut content)?;
        Ok(StateFile { content: Some(to_inline(&content)), ..self.file })
    }
}

pub(super) fn to_inline(content: &[u8]) -> String {
    BASE64_STANDARD.encode(content)
}

fn damaged(location: &Location, reason: impl Into<String>) -> StateError {
    StateError::Damaged { location: location.to_string(), reason: reason.into() }
}

pub(super) async fn check_size(location: &Location, expected: u64) -> Result<()> {
    match location.stat().await? {
        Some(found) if found.size == expected => Ok(()),
        Some(found) => Err(damaged(location, format!("it has {} bytes, not {expected}", found.size))),
        None => Err(damaged(location, "it is missing")),
    }
}

/// A key, and a value unless the entry is a removal.
type Entry<'a> = (&'a [u8], Option<&'a [u8]>);

/// The entries of one block.
pub(crate) struct Entries<'a>(&'a [u8]);

impl<'a> Entries<'a> {
    pub fn next(&mut self) -> Result<Option<Entry<'a>>, Malformed> {
        if self.0.is_empty() {
            return Ok(None);
        }
        Ok(Some((varint::take_bytes(&mut self.0)?, varint::take_optional_bytes(&mut self.0)?)))
    }
}

/// Checks the whole file, and hands over each block of the key groups and panes that `file` names.
pub(crate) fn read(
    file: &StateFile,
    folder: &Location,
    mut apply: impl FnMut(i64, Entries<'_>) -> Result<()>,
) -> Result<()> {
    let location = file.location(folder);
    let pieces: Box<dyn Iterator<Item = Result<Bytes>>> = match &file.content {
        Some(text) => {
            Box::new([BASE64_STANDARD.decode(text).map(Bytes::from).map_err(|_| Malformed.into())].into_iter())
        }
        None => {
            block_on(check_size(&location, file.size))?;
            Box::new(Location::pieces(file.size).map(|range| block_on(location.read_range(range))))
        }
    };
    let mut checksums = crc32fast::Hasher::new();
    let mut unread = Vec::new();
    for (index, piece) in pieces.enumerate() {
        unread.extend_from_slice(&piece?);
        let mut rest = &unread[..];
        if index == 0 {
            rest = rest.strip_prefix(&file_header()[..]).ok_or_else(|| damaged(&location, "its header is wrong"))?;
        }
        while let Some(block) = take_block(&mut rest) {
            if crc32fast::hash(&block[4..]).to_le_bytes() != block[..4] {
                return Err(damaged(&location, "a block's checksum is wrong"));
            }
            checksums.update(&block[..4]);
            let mut fields = &block[8..];
            let group = u16::from_le_bytes(varint::take_array(&mut fields)?);
            let pane = i64::from_le_bytes(varint::take_array(&mut fields)?);
            if file.key_groups.contains(group) && file.panes.contains(&pane) {
                apply(pane, Entries(fields)).map_err(|error| match error {
                    StateError::Malformed(cause) => damaged(&location, cause.to_string()),
                    other => other,
                })?;
            }
        }
        unread.drain(..unread.len() - rest.len());
    }
    if !unread.is_empty() || checksums.finalize() != file.checksum {
        return Err(damaged(&location, "it is not the file that the manifest names"));
    }
    Ok(())
}

/// The next block with its header, if all of it has arrived.
fn take_block<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(*input.get(4..)?.first_chunk()?);
    input.split_off(..BLOCK_HEADER + length as usize)
}
