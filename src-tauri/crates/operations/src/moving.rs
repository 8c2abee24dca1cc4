//! Where the data directory is, and moving it: copy, verify, switch, and only then remove the old.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

use host::copy_and_hash;
use host::{Folders, MOVED_TO};
use serde::{Deserialize, Serialize};
use store::DATABASE_FILE;
use study::{Code, Failure, Result, StorageContext};
use tokio::task::block_in_place;
use utoipa::ToSchema;
use walkdir::WalkDir;

use crate::{LOOK_AGAIN, Operations, absolute, unusable};

const COPYING: &str = "copy the data directory";
const LONGEST_TIDYING: Duration = Duration::from_secs(20);

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct StorageLocation {
    pub data: String,
    pub cache: String,
    /// The runtime's log file.
    pub log: String,
    pub data_bytes: u64,
    pub cache_bytes: u64,
}

impl StorageLocation {
    pub fn of(folders: &Folders) -> Self {
        let size = |folder| {
            let files = WalkDir::new(folder).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
            files.filter(|file| file.is_file()).map(|file| file.len()).sum()
        };
        Self {
            data: folders.data.display().to_string(),
            cache: folders.cache.display().to_string(),
            log: folders.log_file().display().to_string(),
            data_bytes: size(&folders.data),
            cache_bytes: size(&folders.cache),
        }
    }
}

/// What belongs to the place, and not to the data: a lock, an address, the pointer that a move left, snapshots.
fn is_of_the_place(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    [MOVED_TO, "runtime.lock", "runtime.json", "runtime.host"].iter().any(|it| name == *it)
        || host::is_of_the_volume(name)
}

fn contents(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    Ok(paths.into_iter().filter(|path| !is_of_the_place(path)).collect())
}

fn remove(paths: Vec<PathBuf>) -> io::Result<()> {
    let remove = |path: PathBuf| {
        if path.symlink_metadata()?.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
    };
    paths.into_iter().map(remove).fold(Ok(()), Result::and)
}

impl Operations {
    /// Checks a place for the data directory, and creates it.
    pub fn prepare_move(&self, to: &str) -> Result<Folders> {
        let (to, folders) = (absolute(to)?, &self.services.folders);
        let real = |path: &Path| {
            let found = path
                .ancestors()
                .find_map(|above| Some(host::real_path(above).ok()?.join(path.strip_prefix(above).ok()?)));
            found.unwrap_or_else(|| path.to_owned())
        };
        // Nothing says where `..` leads from a folder that does not exist yet.
        if real(to).components().any(|part| part == Component::ParentDir) {
            return Err(unusable(to, "a folder before its \"..\" does not exist"));
        }
        if [&folders.data, &folders.cache].iter().any(|folder| real(to).starts_with(real(folder))) {
            return Err(unusable(to, "it lies in the data directory or the cache"));
        }
        self.check_at_rest()?;
        if !fs::create_dir_all(to).and_then(|()| contents(to)).map_err(|cause| unusable(to, cause))?.is_empty() {
            return Err(unusable(to, "it is not empty"));
        }
        let place = Folders { data: host::real_path(to).map_err(|cause| unusable(to, cause))?, ..folders.clone() };
        if !place.followed().is_ok_and(|found| found.data == place.data || real(&found.data) == real(&folders.data)) {
            return Err(unusable(to, "it leads to another data directory, which was moved from there"));
        }
        Ok(place)
    }

    /// A study is shown at rest before its driver has tidied up and left. That is waited for, and not refused.
    fn check_at_rest(&self) -> Result<()> {
        let (services, began) = (&self.services, Instant::now());
        let refuse_if = |is_at_work: bool| {
            let hint = "Wait for it to end, or pause it and wait for its jobs. Nothing was moved.";
            if is_at_work { Err(Failure::new(Code::Busy, "A study is at work.", hint)) } else { Ok(()) }
        };
        refuse_if(!self.benchmarks.lock().is_empty())?;
        while self.runtime.engine.is_busy() {
            refuse_if(!services.store.busy_logs()?.is_empty() || began.elapsed() > LONGEST_TIDYING)?;
            std::thread::sleep(LOOK_AGAIN);
        }
        // Work that is open with no driver can move, unless it is a job that outlived its runtime.
        for id in services.store.busy_logs()? {
            let log = services.store.open_log(&id)?;
            refuse_if(log.history().status.is_moving() || services.has_running_job(log.history()))?;
        }
        Ok(())
    }

    /// The caller holds the lock of `to`, and lets nothing change the data. After a failure the old place is as it was.
    pub async fn move_to(&self, to: &Folders) -> Result<()> {
        let (services, _turn) = (&self.services, self.turn.lock().await);
        services.stop_kernels(None).await;
        block_in_place(|| services.store.blobs.make_room());
        let switched = async {
            block_in_place(|| self.copy_to(&to.data))?;
            services.providers.copy_keys_to(to).await?;
            connectors::Connectors::new(&services.folders).copy_keys_to(to).await?;
            papers::literature::OpenAlexKey::new(&services.folders).copy_to(to).await?;
            // It may have been the data directory before.
            drop(fs::remove_file(to.data.join(MOVED_TO)));
            host::write_private_file(&services.folders.data.join(MOVED_TO), to.data.to_string_lossy().as_bytes())?;
            sync_folder(&services.folders.data).storage(COPYING)
        };
        if let Err(failure) = switched.await {
            drop(fs::remove_file(services.folders.data.join(MOVED_TO)));
            drop(contents(&to.data).and_then(remove));
            return Err(failure);
        }
        crate::logging::write_to(to);
        services.providers.forget_keys().await;
        connectors::Connectors::new(&services.folders).forget_keys().await;
        papers::literature::OpenAlexKey::new(&services.folders).forget().await;
        tracing::info!("the data directory has moved");
        // Windows removes no open file, and no purge would reach a copy that stayed here. Elsewhere the old database
        // serves reads until the new one is open.
        if cfg!(windows) {
            drop(block_in_place(|| services.store.close()));
        }
        if let Err(cause) = block_in_place(|| contents(&services.folders.data).and_then(remove)) {
            tracing::warn!("a part of the old data directory could not be removed: {cause}");
        }
        Ok(())
    }

    fn copy_to(&self, to: &Path) -> Result<()> {
        let (from, kernels) = (&self.services.folders.data, self.services.kernels_folder());
        let is_database = |path: &Path| {
            ["", "-wal", "-shm", "-journal"].iter().any(|end| path.ends_with(format!("{DATABASE_FILE}{end}")))
        };
        for top in contents(from).storage(COPYING)?.into_iter().filter(|path| !is_database(path)) {
            for entry in WalkDir::new(top).follow_root_links(false).contents_first(true) {
                let entry = entry.storage(COPYING)?;
                if entry.path().starts_with(&kernels) {
                    continue;
                }
                let target = to.join(entry.path().strip_prefix(from).map_err(Failure::internal)?);
                copy_entry(&entry, &target).storage(&format!("copy {}", entry.path().display()))?;
            }
        }
        let database = to.join(DATABASE_FILE);
        if self.services.store.snapshot(&database)?.log_ids()? != self.services.store.log_ids()? {
            return Err(Failure::internal("The copy of the database lacks a study."));
        }
        File::options().append(true).open(database).and_then(|file| file.sync_all()).storage(COPYING)?;
        sync_folder(to).storage(COPYING)
    }
}

/// A file is read back and compared. An ended job's pipe is left out.
fn copy_entry(entry: &walkdir::DirEntry, to: &Path) -> io::Result<()> {
    let kind = entry.file_type();
    fs::create_dir_all(if kind.is_dir() { to } else { to.parent().unwrap_or(to) })?;
    if kind.is_symlink() {
        #[cfg(unix)]
        std::os::unix::fs::symlink(fs::read_link(entry.path())?, to)?;
        return Ok(());
    } else if kind.is_dir() {
        sync_folder(to)?;
    } else if kind.is_file() {
        let copy = File::create_new(to)?;
        let read = copy_and_hash(File::open(entry.path())?, &copy)?;
        copy.sync_all()?;
        if copy_and_hash(File::open(to)?, io::sink())? != read {
            return Err(io::Error::other("the copy differs from the original"));
        }
    } else {
        return Ok(());
    }
    fs::set_permissions(to, entry.metadata()?.permissions())
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
