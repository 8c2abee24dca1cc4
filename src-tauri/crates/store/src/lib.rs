//! The event log and its views, and artifacts by hash.

mod blobs;
mod database;
mod events;
mod log;
mod usage;
mod views;
mod writer;

use std::sync::Arc;

use host::Folders;
use study::{Result, Status};
use tokio::sync::broadcast;

pub use blobs::Blobs;
pub use events::EventQuery;
pub use log::Log;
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
    pub blobs: Blobs,
}

impl Store {
    /// The caller holds the data directory's lock.
    pub fn open(folders: &Folders) -> Result<Self> {
        let database = Arc::new(Database::open(&folders.data)?);
        Ok(Self {
            writer: Writer::start(database.clone())?,
            database,
            changes: broadcast::channel(256).0,
            blobs: Blobs::open(&folders.data)?,
        })
    }

    /// A receiver that falls behind misses notices, never events: those are read from the log.
    pub fn changes(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }
}
