//! What a data directory offers: its store, its settings, its providers and a place to run jobs.

mod environment;
mod ledger;
mod reading;

use std::path::PathBuf;

use attachments::Staging;
use host::{Folders, Settings};
use jobs::{Environments, Executor};
use providers::{Ledger, Providers};
use store::Store;
use study::{Code, Failure, Result, StorageContext};

pub use self::reading::ScriptedReading;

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

    /// Nothing in it is needed: a kernel is rebuilt from its conversation's log.
    pub fn kernels_folder(&self) -> PathBuf {
        self.work_folder("kernels")
    }

    pub(crate) fn kernel_folder(&self, id: &str) -> PathBuf {
        self.kernels_folder().join(id)
    }

    /// Those of one conversation, or of all.
    pub(crate) fn kernels(&self, id: Option<&str>) -> impl Iterator<Item = jobs::Kernel> {
        let within = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
        let folders = id.map_or_else(|| within(self.kernels_folder()).collect(), |id| vec![self.kernel_folder(id)]);
        folders.into_iter().flat_map(within).map(|folder| jobs::Kernel::new(&self.folders, folder))
    }

    /// Ends a conversation's kernels, or the idle ones of all. The next cell rebuilds what it needs.
    pub async fn stop_kernels(&self, id: Option<&str>) {
        let kernels = self.kernels(id);
        let is_to_stop = |kernel: &jobs::Kernel| match kernel.state() {
            jobs::KernelState::Idle => true,
            jobs::KernelState::Busy(_) => id.is_some(),
            jobs::KernelState::Absent(_) => false,
        };
        futures_util::future::join_all(kernels.filter(is_to_stop).map(|kernel| async move { kernel.stop().await }))
            .await;
    }

    pub async fn remove_kernels(&self, id: &str) -> Result<()> {
        self.stop_kernels(Some(id)).await;
        tokio::task::block_in_place(|| jobs::remove_jobs(&self.kernel_folder(id))).storage("remove a kernel")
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
