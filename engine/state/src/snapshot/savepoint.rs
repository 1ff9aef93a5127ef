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
    /// One entry of a log, named by its file.
    Retained {
        folder: Location,
        manifest: Manifest,
    },
}

/// Finds a savepoint, a log entry, a job's folder, or in a folder of jobs the one written to last,
/// preferring jobs called `name`.
pub async fn find(path: &Location, name: &str) -> Result<Found> {
    if let Some(parent) = path.parent() {
        if path.name() == METADATA {
            return Ok(Found::Savepoint { manifest: document::read(path).await?, folder: parent });
        }
        if let Some(folder) = parent.parent().filter(|_| parent.name() == LOG_FOLDER) {
            return Ok(Found::Retained { manifest: document::read::<Entry>(path).await?.record.manifest, folder });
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
            jobs.push(((record.name == name, written), Found::Newest { folder, record }));
        }
    }
    jobs.into_iter().max_by_key(|(rank, _)| *rank).map(|(_, found)| found).ok_or_else(|| StateError::Unusable {
        location: path.to_string(),
        reason: "there is no savepoint or checkpoint there; check the path".to_owned(),
    })
}
