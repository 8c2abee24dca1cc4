//! A backup is one ZIP: the database as of one commit, every file that it names, and its belongings.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::Path;

use serde::{Deserialize, Serialize};
use store::{DATABASE_FILE, Snapshot};
use study::{Code, Failure, Result, StorageContext};
use tokio::task::block_in_place;
use utoipa::ToSchema;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::backup_files::{Restored, WRITING, member, stored_file};
use crate::belongings::Belongings;
use crate::{Operations, absolute, unusable};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Backup {
    /// False if a file was left out because it is damaged or missing.
    pub ok: bool,
    pub path: String,
    pub bytes: u64,
    pub runs: usize,
    pub files: usize,
    /// The hashes of the files that were left out.
    pub damaged: Vec<String>,
}

fn is_run(id: &str) -> bool {
    id.starts_with("run-")
}

impl Operations {
    /// Runs go on meanwhile. The file appears whole or not at all, and replaces none.
    pub async fn backup(&self, path: &str) -> Result<Backup> {
        let path = absolute(path)?;
        if path.symlink_metadata().is_ok() {
            return Err(unusable(path, "it exists, and a backup replaces nothing"));
        }
        let _turn = self.turn.lock().await;
        block_in_place(|| self.write_backup(path))
    }

    fn write_backup(&self, path: &Path) -> Result<Backup> {
        let (folder, store) = (path.parent().unwrap_or(path), &self.services.store);
        // One level only: a longer path that is missing is more likely a disk that is not mounted.
        if !folder.is_dir() {
            std::fs::create_dir(folder).map_err(|cause| {
                unusable(folder, format!("there is no such folder, and it cannot be made: {cause}"))
            })?;
        }
        // Beside the backup, since a data directory whose disk is full is a good reason to make one.
        // Its name is plain to see, since a crash leaves it there with a copy of the data.
        let scratch = tempfile::TempDir::with_prefix_in("unfinished-backup-", folder);
        let scratch = scratch.map_err(|cause| unusable(folder, cause.kind()))?;
        host::create_private_folder(scratch.path())?;
        let database = scratch.path().join(DATABASE_FILE);
        let snapshot = store.snapshot(&database)?;
        let ids = snapshot.log_ids()?;
        let blobs = snapshot.hashes(&ids)?.into_iter().filter_map(|sha256| store.blobs.find(&sha256));

        let file = tempfile::NamedTempFile::new_in(scratch.path()).storage(WRITING)?;
        let mut archive = ZipWriter::new(BufWriter::new(file.as_file()));
        let options = SimpleFileOptions::default().large_file(true).unix_permissions(0o600);
        archive.start_file(DATABASE_FILE, options.compression_level(Some(1))).storage(WRITING)?;
        File::open(&database).and_then(|mut from| std::io::copy(&mut from, &mut archive)).storage(WRITING)?;
        let (mut written, mut damaged) = (HashSet::new(), Vec::new());
        for blob in blobs {
            let Ok(verified) = store.blobs.verified_path(&blob) else {
                damaged.push(blob.sha256);
                continue;
            };
            // Large files are mostly compressed already.
            let options = options.compression_method(CompressionMethod::Stored);
            archive.start_file(member(&blob.sha256), options).storage(WRITING)?;
            File::open(verified).and_then(|mut from| std::io::copy(&mut from, &mut archive)).storage(WRITING)?;
            written.insert(blob.sha256);
        }
        damaged.extend(ids.iter().flat_map(|id| self.missing_files(id)));
        damaged.extend(self.write_belongings(&mut archive, options, &mut written)?);
        // An attachment may be a good copy of a run's damaged input.
        damaged.retain(|sha256| !written.contains(sha256));
        damaged.sort();
        damaged.dedup();
        let files = written.len();
        archive.finish().storage(WRITING)?.into_inner().map_err(|it| it.into_error()).storage(WRITING)?;
        file.as_file().sync_all().storage(WRITING)?;
        let bytes = file.persist_noclobber(path).storage(WRITING)?.metadata().storage(WRITING)?.len();
        #[cfg(unix)]
        File::open(folder).and_then(|folder| folder.sync_all()).storage(WRITING)?;
        let runs = ids.iter().filter(|id| is_run(id)).count();
        tracing::info!("backed up {runs} runs and {files} files");
        Ok(Backup { ok: damaged.is_empty(), path: path.display().to_string(), bytes, runs, files, damaged })
    }

    /// Not every hash in a log is a file's, so only the log itself tells which files should be there.
    fn missing_files(&self, id: &str) -> Vec<String> {
        let store = &self.services.store;
        let named = store.open_log(id).map(|log| crate::repair::files_of(log.history())).unwrap_or_default();
        named.into_iter().map(|(_, blob)| blob.sha256).filter(|sha256| store.blobs.find(sha256).is_none()).collect()
    }

    /// Adds the runs that are missing here, or just `run` with its conversation and that one's other runs, and mends their
    /// files. No event that is here is replaced.
    pub async fn restore(&self, path: &str, run: Option<&str>) -> Result<Restored> {
        let (path, store) = (absolute(path)?, &self.services.store);
        let _turn = self.turn.lock().await;
        let scratch = store.blobs.scratch()?;
        let (mut archive, snapshot) = block_in_place(|| open_backup(path, scratch.path()))?;
        let belongings = block_in_place(|| Belongings::read(&mut archive))?;
        let mut ids = snapshot.log_ids()?;
        // An id names a folder.
        if let Some(id) =
            ids.iter().find(|id| id.is_empty() || id.contains(|it: char| !it.is_ascii_alphanumeric() && it != '-'))
        {
            return Err(unreadable(path, format!("{id:?} is no id of a study")));
        }
        if let Some(run) = run {
            if !ids.iter().any(|id| id == run) {
                let message = format!("The backup holds no run {run}.");
                return Err(Failure::new(Code::RunNotFound, message, "Try a later backup."));
            }
            ids = snapshot.family_of(run)?;
        }
        let mut restored = Restored::default();
        // Files first, so that no event ever names one that is not there.
        for sha256 in snapshot.hashes(&ids)? {
            if archive.index_for_name(&member(&sha256)).is_some() {
                let is_new = block_in_place(|| store.blobs.mend(&sha256, stored_file(&mut archive, &sha256)));
                restored.files += restored.count(&sha256, is_new)?;
            }
        }
        let is_whole =
            |sha256: &String| store.blobs.find(sha256).is_some_and(|it| store.blobs.verified_path(&it).is_ok());
        block_in_place(|| restored.damaged.retain(|sha256| !is_whole(sha256)));
        let mut named = Vec::new();
        for id in ids {
            let is_here = store.counts(&id).is_ok();
            if !is_here {
                let _held = self.hold(&id).await;
                store.import_log(&snapshot, &id).await?;
                self.services.mark_interrupted(&id, None).await?;
            }
            named.extend(store.files_of(&id)?);
            restored.damaged.extend(block_in_place(|| self.missing_files(&id)));
            match (is_run(&id), is_here) {
                (true, true) => restored.kept.push(id),
                (true, false) => restored.runs.push(id),
                (false, false) => restored.conversations.push(id),
                (false, true) => {}
            }
        }
        if run.is_none() {
            store.import_remainder(&snapshot).await?;
        }
        let only = run.map(|_| &named[..]);
        block_in_place(|| self.restore_belongings(belongings, &mut archive, only, &mut restored))?;
        tracing::info!("restored {} runs and {} files", restored.runs.len(), restored.files);
        restored.damaged.sort();
        restored.damaged.dedup();
        Ok(Restored { ok: restored.damaged.is_empty(), ..restored })
    }
}

pub(crate) fn open_backup(path: &Path, scratch: &Path) -> Result<(ZipArchive<BufReader<File>>, Snapshot)> {
    // Opening a pipe would never return.
    if !path.is_file() {
        return Err(unusable(path, "there is no such file"));
    }
    let file = File::open(path).map_err(|cause| unusable(path, cause))?;
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(|cause| unreadable(path, cause))?;
    let database = scratch.join(DATABASE_FILE);
    let mut copy = File::create(&database).storage("unpack the backup")?;
    let mut packed = archive.by_name(DATABASE_FILE).map_err(|cause| unreadable(path, cause))?;
    std::io::copy(&mut packed, &mut copy).map_err(|cause| unreadable(path, cause))?;
    drop(packed);
    Ok((archive, Snapshot::open(&database)?))
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Failure {
    Failure::invalid_request(
        format!("{} cannot be unpacked as a backup: {cause}", path.display()),
        "Give the whole ZIP file of a backup. Nothing was changed.",
    )
}
