//! Writes self-contained savepoints, and finds the snapshot that a user's path means.

use super::log::{LOG_FOLDER, list_entries};
use super::{Entry, Head, Manifest, Record, document};
use crate::store::Location;
use crate::{Result, StateError};

const METADATA: &str = "_metadata";

/// Copies a checkpoint whose output is committed. The manifest goes last, so half a copy is no savepoint.
pub async fn write_savepoint(manifest: &Manifest, checkpoints: &Location, target: &Location) -> Result<()> {
    let copy = Manifest { commits: Vec::new(), ..manifest.copy(checkpoints, target, 0).await? };
    target.child(METADATA).write(document::encode(&copy)).await
}

/// A snapshot, and the folder that its files' names are relative to.
pub enum Found {
    Savepoint {
        folder: Location,
        manifest: Manifest,
    },
    /// The end of a job's log.
    Newest {
        folder: Location,
        record: Record,
    },
    /// One entry of a log, named by its file, with those of its commits that have not been made.
    Retained {
        folder: Location,
        manifest: Manifest,
    },
}

/// Finds a savepoint, a log entry, a job's folder, or in a folder of jobs the one written to last,
/// preferring jobs called `name`. Where that choice could lose state, it is left to the user.
pub async fn find(path: &Location, name: &str) -> Result<Found> {
    if let Some(parent) = path.parent() {
        if path.name() == METADATA {
            return Ok(Found::Savepoint { manifest: document::read(path).await?, folder: parent });
        }
        if let Some(folder) = parent.parent().filter(|_| parent.name() == LOG_FOLDER) {
            let mut manifest = document::read::<Entry>(path).await?.record.manifest;
            let owed = Head::read(&folder).await?.0.map(|entry| entry.record.manifest.commits).unwrap_or_default();
            manifest.commits.retain(|commit| owed.contains(commit));
            return Ok(Found::Retained { manifest, folder });
        }
    }
    let (files, folders) = path.list_level().await?;
    if let Some(metadata) = files.iter().find(|file| file.location.name() == METADATA) {
        return Ok(Found::Savepoint { manifest: document::read(&metadata.location).await?, folder: path.clone() });
    }
    let is_job_folder = folders.iter().any(|folder| folder.name() == LOG_FOLDER);
    let mut jobs = Vec::new();
    for folder in if is_job_folder { vec![path.clone()] } else { folders } {
        let written = list_entries(&folder).await?.pop_last().map(|(_, file)| file.modified);
        if let Head(Some(Entry { record, .. })) = Head::read(&folder).await? {
            jobs.push((written, folder, record));
        }
    }
    if jobs.iter().any(|(.., record)| record.name == name) {
        jobs.retain(|(.., record)| record.name == name);
    }
    jobs.sort_by_key(|(written, ..)| *written);
    let unusable = |reason: String| StateError::Unusable { location: path.to_string(), reason };
    let Some((_, folder, record)) = jobs.pop() else {
        return Err(unusable("there is no savepoint or checkpoint there; check the path".to_owned()));
    };
    if let Some((_, other_folder, other)) = jobs.iter().rfind(|(.., other)| other.name != record.name) {
        return Err(unusable(format!(
            "it holds several jobs, and none is called `{name}`; name the folder of one, such as {folder} for `{}` \
             or {other_folder} for `{}`",
            record.name, other.name
        )));
    }
    let last_with_checkpoint = jobs.iter().rfind(|(.., earlier)| earlier.manifest.checkpoint > 0);
    match last_with_checkpoint.filter(|(.., earlier)| !earlier.manifest.states.is_empty()) {
        Some((_, earlier, _)) if record.manifest.checkpoint == 0 => Err(unusable(format!(
            "the last run, in {folder}, has no checkpoint, but an earlier one, in {earlier}, has; name one of the two"
        ))),
        _ => Ok(Found::Newest { folder, record }),
    }
}
