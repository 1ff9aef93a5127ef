//! The files that make up one subtask's state: each checkpoint adds one, with the changes since the last.

use std::collections::BTreeSet;
use std::path::Path;

use crate::Result;
use crate::keys::KeyGroups;
use crate::snapshot::file::FileWriter;
use crate::snapshot::{LocalFile, StateFile};

const MOST_FILES: usize = 64;
const NEGLIGIBLE_BYTES: u64 = 1 << 20;

pub(super) struct FileChain {
    key_groups: KeyGroups,
    files: Vec<StateFile>,
    /// The next file. Evictions write to it between checkpoints.
    next: Option<FileWriter>,
    /// Panes that were dropped after the next file got entries of them.
    dropped_from_next: BTreeSet<i64>,
}

impl FileChain {
    /// Keeps the parts of `files` that hold `key_groups`.
    pub fn new(key_groups: KeyGroups, files: &[StateFile]) -> Self {
        let own =
            |file: &StateFile| Some(StateFile { key_groups: file.key_groups.overlap(key_groups)?, ..file.clone() });
        Self {
            key_groups,
            files: files.iter().filter_map(own).collect(),
            next: None,
            dropped_from_next: BTreeSet::new(),
        }
    }

    pub fn files(&self) -> &[StateFile] {
        &self.files
    }

    pub fn next_file(&mut self, temp_dir: &Path) -> Result<&mut FileWriter> {
        Ok(match &mut self.next {
            Some(writer) => writer,
            none => none.insert(FileWriter::new(temp_dir)?),
        })
    }

    /// A dropped pane needs no removal for each key: the files just stop naming it.
    pub fn drop_pane(&mut self, pane: i64) {
        self.files.retain_mut(|file| {
            file.panes.remove(&pane);
            !file.panes.is_empty()
        });
        if self.next.as_ref().is_some_and(|writer| writer.holds(pane)) {
            self.dropped_from_next.insert(pane);
        }
    }

    /// Whether to write all entries afresh: when a restore would read much more than the state
    /// holds, or when the next file mixes a dropped pane with a new one of the same number.
    pub fn needs_rewrite(&self, is_live: impl Fn(i64) -> bool) -> bool {
        let first = self.files.first().map_or(0, |file| file.size);
        let later: u64 = self.files.iter().skip(1).map(|file| file.size).sum();
        self.files.len() >= MOST_FILES
            || later > 2 * first + NEGLIGIBLE_BYTES
            || self.dropped_from_next.iter().copied().any(is_live)
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.key_groups, &[]);
    }

    /// Ends the next file and adds it to the chain. Returns it if it has to be uploaded.
    pub fn seal(&mut self, name: String, inline: bool) -> Result<Option<LocalFile>> {
        let dropped = std::mem::take(&mut self.dropped_from_next);
        let Some(writer) = self.next.take() else { return Ok(None) };
        let mut local = writer.finish(name, self.key_groups)?;
        local.file.panes.retain(|pane| !dropped.contains(pane));
        if local.file.panes.is_empty() {
            return Ok(None);
        }
        if inline {
            self.files.push(local.into_inline()?);
            return Ok(None);
        }
        self.files.push(local.file.clone());
        Ok(Some(local))
    }
}
