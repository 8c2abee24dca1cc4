//! The event log and its views, and artifacts by hash.

mod blobs;
mod database;
mod events;
mod ledger;
mod log;
mod projection;
mod purge;
mod snapshot;
mod upkeep;
mod usage;
mod views;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;

use host::Folders;
use parking_lot::Mutex;
use study::{Failure, Result, Status, StorageContext};
use tokio::sync::broadcast;

pub use blobs::{Blobs, Storing, copy_verified};
pub use database::{DATABASE_FILE, FORMAT, MIGRATIONS, upgrade};
pub use events::EventQuery;
pub use log::Log;
pub use snapshot::Snapshot;
pub use upkeep::Occurrence;
pub use usage::{MonthSpend, Spend, SpendGroup};
pub use views::{Listing, LogQuery};

use crate::database::Database;
use crate::writer::Writer;

/// Sent after each commit.
#[derive(Debug, Clone)]
pub struct Change {
    pub id: String,
    pub status: Status,
    /// False when only progress was added.
    pub state_changed: bool,
}

/// Its reading methods block, briefly. Cheap to clone.
#[derive(Clone)]
pub struct Store {
    database: Arc<Database>,
    writer: Writer,
    changes: broadcast::Sender<Change>,
    /// Why each log that cannot be committed cannot.
    stalled: Arc<Mutex<HashMap<String, Failure>>>,
    pub blobs: Blobs,
}

impl Store {
    /// The caller holds the data directory's lock.
    pub fn open(folders: &Folders) -> Result<Self> {
        // First, since it makes room for the database on a full disk.
        let blobs = Blobs::open(&folders.data)?;
        let database = Arc::new(Database::open(&folders.data)?);
        let store = Self {
            writer: Writer::start(database.clone())?,
            database,
            changes: broadcast::channel(256).0,
            blobs,
            stalled: Arc::default(),
        };
        store.renew_views().storage("bring the views up to date")?;
        if let Err(failure) = store.finish_purges() {
            tracing::warn!("an earlier purge could not be completed: {failure}");
        }
        Ok(store)
    }

    fn announce(&self, change: Change) {
        // Nobody may be listening.
        let _ = self.changes.send(change);
    }

    /// A receiver that falls behind misses notices, never events: those are read from the log.
    pub fn changes(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }
}
