//! The planner, the search, delivery and the report.
//!
//! `decide` turns a study's state into the next events, and is pure. A driver commits them, and then performs the
//! effects that they open. Each effect ends with events of its own.

// An effect's future nests deeply, from a task down to the download of an environment.
#![recursion_limit = "256"]

mod classes;
mod connection_test;
mod control;
pub mod decide;
mod delivery;
mod driver;
mod effects;
mod environment;
mod evidence;
mod figure;
mod inputs;
mod intake;
mod kinds;
mod ledger;
mod planner;
mod plugins;
mod prompts;
mod queue;
mod quoting;
mod recovery;
mod report;
mod settings;
mod solvers;
mod templates;
mod trial;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use attachments::Staging;
use host::{Folders, Settings, Variables};
use jobs::{Environments, Executor};
use parking_lot::Mutex;
use providers::{Ledger, Providers};
use store::Store;
use study::Result;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use control::Control;
pub use driver::Held;
pub use evidence::Given;
pub use intake::PlanRequest;
pub use report::report_of_log;
pub use settings::Execution;
pub use templates::markdown_text;
pub use trial::{ExecutorTest, ExecutorTrial};

/// A job or a model call, by the ids of its log and of itself.
type EffectKey = (String, String);

pub struct Engine {
    pub folders: Folders,
    pub settings: Settings,
    pub store: Store,
    pub staging: Staging,
    pub providers: Providers,
    pub ledger: Ledger,
    pub plugins: ::plugins::Library,
    pub executor: Executor,
    environments: Environments,
    drivers: Mutex<HashMap<String, driver::Inbox>>,
    queue: queue::Queue,
    /// What the last command about each log passed along. Never stored.
    variables: Mutex<HashMap<String, Variables>>,
    /// Shared by all runs. A job takes a share by its memory limit, and at least a core's worth.
    machine: Semaphore,
    /// Of open jobs. A stop waits here for whatever comes to follow its job.
    job_stops: Mutex<HashMap<EffectKey, CancellationToken>>,
    live_replies: Mutex<HashMap<EffectKey, String>>,
    /// Held while a plan becomes a run, so that two approvals make one run.
    approving: tokio::sync::Mutex<()>,
}

impl Engine {
    /// The caller holds the data directory's lock. Studies that a crash cut off become `INTERRUPTED`.
    pub async fn open(folders: &Folders) -> Result<Arc<Self>> {
        let store = Store::open(folders)?;
        let ledger = ledger::kept_in(store.clone());
        let engine = Arc::new(Self {
            folders: folders.clone(),
            settings: Settings::new(folders),
            store,
            staging: Staging::open(folders)?,
            providers: Providers::new(folders),
            ledger,
            plugins: ::plugins::Library::new(folders),
            executor: Executor::new(folders),
            environments: Environments::new(folders),
            drivers: Mutex::default(),
            queue: queue::Queue::default(),
            variables: Mutex::default(),
            machine: Semaphore::new(settings::MACHINE_SHARES as usize),
            job_stops: Mutex::default(),
            live_replies: Mutex::default(),
            approving: tokio::sync::Mutex::default(),
        });
        engine.take_stock().await?;
        Ok(engine)
    }

    /// Whether any plan or run is at work.
    pub fn is_busy(&self) -> bool {
        !self.drivers.lock().is_empty()
    }

    /// The replies that are arriving for a log, by call.
    pub fn live_replies(&self, id: &str) -> Vec<(String, String)> {
        let replies = self.live_replies.lock();
        replies.iter().filter(|((log, _), _)| log == id).map(|((_, call), text)| (call.clone(), text.clone())).collect()
    }

    /// Jobs' folders and laid-out inputs. It is removed when the run ends.
    fn work_folder(&self, id: &str) -> PathBuf {
        self.folders.data.join("work").join(id)
    }

    pub fn job_folder(&self, id: &str, job: &str) -> PathBuf {
        self.work_folder(id).join(job)
    }

    fn variables_of(&self, id: &str) -> Variables {
        self.variables.lock().get(id).cloned().unwrap_or_default()
    }

    fn keep_variables(&self, id: &str, variables: Option<Variables>) {
        self.variables.lock().extend(variables.map(|variables| (id.to_owned(), variables)));
    }
}
