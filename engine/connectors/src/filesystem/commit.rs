//! Moves staged files to their final names. Every step may be repeated, by any JobManager.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use weir_core::config::{Settings, expand_env};
use weir_runtime::{Commit, JobError, Result};
use weir_state::StateError;
use weir_state::store::{Listed, Location, block_on};

use super::success::{self, Successes};
use super::{NAME, remove_if_empty};
use crate::stored;

pub const CONCURRENT_REQUESTS: usize = 16;

/// What one writer prepared for one checkpoint. It is stored in the job's log.
#[derive(Serialize, Deserialize)]
pub struct Prepared {
    pub table: String,
    /// The folder below the table that holds the files, under the names that they keep.
    pub staging: String,
    /// The final paths below the table.
    pub files: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub success: Option<Successes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replacement: Option<Replacement>,
}

/// Has the other files removed: those of the partitions that get new ones, or of the whole table.
#[derive(Serialize, Deserialize)]
pub struct Replacement {
    /// What the names of the files to keep start with.
    pub own_files: String,
    pub whole_table: bool,
}

impl Prepared {
    /// Nothing, if there is nothing to do.
    pub fn into_commit(self) -> Option<Commit> {
        let has_work = !self.files.is_empty() || self.success.is_some() || self.replacement.is_some();
        has_work.then(|| Commit { connector: NAME.to_owned(), payload: serde_json::json!(self) })
    }
}

/// The folder, with its slash if there is one, and the name.
pub fn split_path(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

pub(crate) fn commit(commits: &[&Commit], settings: &Settings) -> Result<()> {
    let mut by_table = BTreeMap::<String, Vec<Prepared>>::new();
    for commit in commits {
        let prepared: Prepared = stored(&commit.payload)?;
        by_table.entry(prepared.table.clone()).or_default().push(prepared);
    }
    let tables = by_table.iter().map(async |(path, writers)| {
        commit_table(&Location::open(&expand_env("path", path)?, &settings.s3)?, writers).await
    });
    block_on(try_join_all(tables)).map(drop)
}

async fn commit_table(root: &Location, writers: &[Prepared]) -> Result<()> {
    let files = writers.iter().flat_map(|writer| writer.files.iter().map(|path| publish(root, &writer.staging, path)));
    stream::iter(files).buffer_unordered(CONCURRENT_REQUESTS).try_collect::<()>().await?;
    writers.iter().for_each(|writer| remove_if_empty(&root.child(&writer.staging)));
    remove_replaced(root, writers).await?;
    success::mark(root, writers.iter().filter_map(|writer| writer.success.as_ref())).await
}

async fn publish(root: &Location, staging: &str, path: &str) -> Result<()> {
    let (staged, target) = (root.child(staging).child(split_path(path).1), root.child(path));
    match staged.rename_to(&target).await {
        Err(StateError::Missing { .. }) if target.stat().await?.is_some() => Ok(()),
        Err(StateError::Missing { .. }) => Err(JobError::input(format!(
            "a checkpoint holds rows in {staged}, but that file is gone and is not at {target} either; put it back \
             at either place, or create an empty file at the second to go on without its rows"
        ))),
        moved => Ok(moved?),
    }
}

async fn remove_replaced(root: &Location, writers: &[Prepared]) -> Result<()> {
    let mut folders = BTreeSet::new();
    for writer in writers {
        let Some(Replacement { own_files, whole_table }) = &writer.replacement else { continue };
        let written = writer.files.iter().map(|path| split_path(path).0).chain(whole_table.then_some(""));
        folders.extend(written.map(|folder| (folder, own_files)));
    }
    for (folder, own_files) in folders {
        let folder = root.child(folder);
        let mut files = folder.list().await?;
        files.retain(|Listed { location, .. }| {
            let is_visible = |path: &str| !path.split('/').any(|part| part.starts_with(['.', '_']));
            location.relative_to(&folder).is_some_and(is_visible) && !location.name().starts_with(own_files)
        });
        delete_all(files).await?;
    }
    Ok(())
}

pub async fn delete_all(files: Vec<Listed>) -> Result<()> {
    let deletions = files.iter().map(|file| file.location.delete());
    Ok(stream::iter(deletions).buffer_unordered(CONCURRENT_REQUESTS).try_collect().await?)
}
