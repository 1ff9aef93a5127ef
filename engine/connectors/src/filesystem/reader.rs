//! Reads files one after another, in pieces that stay in the CPU's cache.
//!
//! A file is read up to the size that it had when it was found. Its position is always the start of
//! a record, and the decoder holds no rows between polls.

use std::collections::VecDeque;
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, UInt32Array};
use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;
use weir_core::time::Millis;
use weir_runtime::source::{Polled, SourceReader, Split};
use weir_runtime::{BATCH_ROWS, Batch, JobError, Result};
use weir_state::store::{Listed, Location, block_on, runtime};

use super::failed_to;
use super::source::{FileSource, Origin};
use crate::format::{Decoder, Framing, MAX_RECORD_BYTES};
use crate::stored;

const PIECE: usize = 64 << 10;
const DOWNLOAD: u64 = 8 << 20;

/// A batch of wide rows, or of none, ends after this much input.
const BATCH_BYTES: u64 = 4 << 20;

const COMPRESSED: [&str; 7] = [".gz", ".gzip", ".deflate", ".bz2", ".xz", ".zst", ".zip"];

#[derive(Serialize, Deserialize)]
pub struct Position {
    offset: u64,
    /// The line at `offset`, counted from 1.
    line: u64,
    pub size: u64,
    pub modified: Millis,
}

impl Position {
    pub fn start_of(file: &Listed) -> Self {
        Self { offset: 0, line: 1, size: file.size, modified: file.modified }
    }

    pub fn split(&self, id: Arc<str>) -> Split {
        Split { id, weight: self.size - self.offset, position: serde_json::json!(self) }
    }
}

pub struct FileReader {
    source: FileSource,
    decoder: Box<dyn Decoder>,
    files: VecDeque<(Arc<str>, Position)>,
    /// The first of `files`, once it is open.
    open: Option<OpenFile>,
    /// Starts with the bytes from the position on that have been read already.
    buffer: Vec<u8>,
    buffered: usize,
}

struct OpenFile {
    location: Location,
    content: Content,
    /// One row for each column that is the same throughout the file.
    constants: Vec<ArrayRef>,
}

enum Content {
    Local(File),
    Remote { ready: Bytes, ahead: Option<JoinHandle<weir_state::Result<Bytes>>> },
}

impl FileReader {
    pub fn new(source: FileSource, decoder: Box<dyn Decoder>) -> Self {
        Self { source, decoder, files: VecDeque::new(), open: None, buffer: Vec::new(), buffered: 0 }
    }
}

impl SourceReader for FileReader {
    fn add_split(&mut self, split: Split) -> Result<()> {
        self.files.push_back((split.id, stored(&split.position)?));
        Ok(())
    }

    fn poll(&mut self) -> Result<Polled> {
        if let Some((split, _)) = self.files.pop_front_if(|(_, position)| position.offset >= position.size) {
            self.open = None;
            return Ok(Polled::Finished { split });
        }
        let Some((name, position)) = self.files.front_mut() else { return Ok(Polled::Pending(Duration::from_secs(1))) };
        let file = match &mut self.open {
            Some(file) => file,
            closed => closed.insert(OpenFile::new(&self.source, name, position)?),
        };
        let enough = position.size.min(position.offset + BATCH_BYTES);
        while position.offset < enough && self.decoder.rows() < BATCH_ROWS {
            // Doubling keeps the work on a long record in proportion to its length.
            let left = position.size - position.offset;
            let filled = left.min((self.buffered + self.buffered.max(PIECE)) as u64) as usize;
            self.buffer.resize(self.buffer.len().max(filled), 0);
            file.read(position.offset + self.buffered as u64, position.size, &mut self.buffer[self.buffered..filled])?;

            let input = &self.buffer[..filled];
            let place = |offset| format!("{}:{}", file.location, position.line + line_breaks(&input[..offset]));
            let framing = Framing::File { first: position.offset == 0, last: filled as u64 == left };
            let taken = self.decoder.decode(input, framing);
            let taken = taken.map_err(|bad| JobError::input(bad.message).at(place(bad.offset)))?;
            if filled - taken >= MAX_RECORD_BYTES {
                let message = format!("a record is longer than {} MiB", MAX_RECORD_BYTES >> 20);
                return Err(JobError::input(message).at(place(taken)));
            }
            position.offset += taken as u64;
            position.line += line_breaks(&input[..taken]);
            self.buffer.copy_within(taken..filled, 0);
            self.buffered = filled - taken;
        }
        let batch = file.complete(&self.source, self.decoder.take_batch()?)?;
        Ok(Polled::Rows { split: Arc::clone(name), batch })
    }

    fn snapshot(&self) -> Vec<Split> {
        self.files.iter().map(|(name, position)| position.split(Arc::clone(name))).collect()
    }
}

fn line_breaks(text: &[u8]) -> u64 {
    let count = |byte| memchr::memchr_iter(byte, text).count() as u64;
    Some(count(b'\n')).filter(|feeds| *feeds > 0).unwrap_or_else(|| count(b'\r'))
}

fn lost(file: &Location, how: &str) -> JobError {
    JobError::input(format!("{file} {how} after it was found and before it was read to its end; put it back"))
}

impl OpenFile {
    fn new(source: &FileSource, name: &str, position: &Position) -> Result<Self> {
        let location = source.table.root.child(name);
        if COMPRESSED.iter().any(|suffix| location.name().ends_with(suffix)) {
            return Err(JobError::input("compressed files are not supported; unpack it").at(&location));
        }
        let content = match location.local_path().map(File::open) {
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => return Err(lost(&location, "vanished")),
            Some(file) => Content::Local(file.map_err(failed_to("read", &location))?),
            None => Content::Remote { ready: Bytes::new(), ahead: None },
        };
        let constant = |origin: &Origin| match *origin {
            Origin::Content(_) => None,
            Origin::Folder(key) => Some(source.table.partitioning.value(key, name)),
            Origin::Metadata(value) => Some(Ok(value(&location, position))),
        };
        let constants = source.origins.iter().filter_map(constant).collect::<Result<_>>();
        Ok(Self { constants: constants.map_err(|error| error.at(&location))?, location, content })
    }

    /// Fills `out` from `offset`, which is where the last call ended.
    fn read(&mut self, mut offset: u64, size: u64, mut out: &mut [u8]) -> Result<()> {
        let location = &self.location;
        let (ready, ahead) = match &mut self.content {
            Content::Remote { ready, ahead } => (ready, ahead),
            Content::Local(file) => {
                return file.read_exact_at(out, offset).map_err(|error| match error.kind() {
                    ErrorKind::UnexpectedEof => lost(location, "shrank"),
                    _ => failed_to("read", location)(error),
                });
            }
        };
        let download = |start: u64| {
            let file = location.clone();
            runtime().spawn(async move { file.read_range(start..size.min(start + DOWNLOAD)).await })
        };
        while !out.is_empty() {
            if ready.is_empty() {
                let end = size.min(offset + DOWNLOAD);
                let wanted = ahead.take().unwrap_or_else(|| download(offset));
                *ahead = (end < size).then(|| download(end));
                *ready = match block_on(wanted).map_err(JobError::internal)? {
                    Ok(bytes) if bytes.len() as u64 == end - offset => bytes,
                    Ok(_) => return Err(lost(location, "shrank")),
                    Err(error) => return Err(why_unreadable(location, size, error.into())),
                };
            }
            let (now, later) = out.split_at_mut(out.len().min(ready.len()));
            ready.copy_to_slice(now);
            (offset, out) = (offset + now.len() as u64, later);
        }
        Ok(())
    }

    /// Adds the columns that are not in the file's content.
    fn complete(&self, source: &FileSource, decoded: Batch) -> Result<Batch> {
        if self.constants.is_empty() {
            return Ok(decoded);
        }
        let first_row = UInt32Array::from_value(0, decoded.len());
        let mut constants = arrow::compute::take_arrays(&self.constants, &first_row, None)?.into_iter();
        let column = |origin: &Origin| match origin {
            Origin::Content(column) => Some(Arc::clone(decoded.rows.column(*column))),
            _ => constants.next(),
        };
        let columns = source.origins.iter().filter_map(column).collect();
        Batch::new(Arc::clone(&source.schema), columns, decoded.len(), decoded.kinds)
    }
}

/// A store refuses a range past a file's end as it would any other request.
fn why_unreadable(file: &Location, size: u64, error: JobError) -> JobError {
    match block_on(file.stat()) {
        Ok(None) => lost(file, "vanished"),
        Ok(Some(found)) if found.size < size => lost(file, "shrank"),
        _ => error,
    }
}
