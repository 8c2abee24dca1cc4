//! What a data directory offers: its store, its settings, its providers and a place to run jobs.

mod environment;
mod ledger;

use std::path::PathBuf;

use attachments::Staging;
use host::{Folders, Settings};
use jobs::{Environments, Executor};
use providers::{Ledger, Providers};
use store::Store;
use study::{Code, Failure, Result};

pub struct Services {
    pub folders: Folders,
    pub settings: Settings,
    pub store: Store,
    pub staging: Staging,
    pub providers: Providers,
    pub ledger: Ledger,
    pub plugins: plugins::Library,
    pub executor: Executor,
    pub environments: Environments,
}

impl Services {
    /// The caller holds the data directory's lock.
    pub fn open(folders: &Folders) -> Result<Self> {
        let store = Store::open(folders)?;
        Ok(Self {
            folders: folders.clone(),
            settings: Settings::new(folders),
            ledger: ledger::kept_in(store.clone()),
            store,
            staging: Staging::open(folders)?,
            providers: Providers::new(folders),
            plugins: plugins::Library::new(folders),
            executor: Executor::new(folders),
            environments: Environments::new(folders),
        })
    }

    /// Jobs' folders and laid-out inputs. It is removed when the log ends.
    pub fn work_folder(&self, id: &str) -> PathBuf {
        self.folders.data.join("work").join(id)
    }

    pub fn job_folder(&self, id: &str, job: &str) -> PathBuf {
        self.work_folder(id).join(job)
    }

    /// Where inputs that are no tables are unpacked for a log's jobs.
    pub(crate) fn laid_out_folder(&self, id: &str) -> PathBuf {
        self.work_folder(id).join("inputs")
    }

    pub fn clear_work_folder(&self, id: &str) {
        if let Err(cause) = jobs::remove_jobs(&self.work_folder(id)) {
            tracing::warn!("the workspace of {id} could not be cleared: {cause}");
        }
    }

    /// What is wrong with the disk, if that may be why something failed.
    pub(crate) fn storage_mishap(&self, failure: &Failure) -> Option<Failure> {
        let room = self.store.blobs.check_room();
        room.err().or_else(|| (failure.code == Code::StorageError).then(|| failure.clone()))
    }
}
