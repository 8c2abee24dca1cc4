//! Looking after a data directory: backup, restore, purge, repair and moving it, and saying what is wrong.

mod about;
mod backup;
mod backup_contents;
mod backup_files;
mod belongings;
pub mod benchmark;
pub mod config;
mod diagnostics;
mod doctor;
mod document;
mod export;
mod incidents;
pub mod logging;
mod meaning;
mod moving;
mod purge;
mod repair;
mod reports;
mod sandbox;
mod search;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use engine::{Held, Services};
use runtime::Runtime;
use study::{Failure, Result};

pub use about::{UpdateCheck, Versions};
pub use backup::Backup;
pub use backup_contents::BackupContents;
pub use backup_files::{EnabledPlugin, Restored};
pub use diagnostics::Diagnostics;
pub use doctor::{Check, CheckStatus, Checkup};
pub use document::read_contract;
pub use export::*;
pub use incidents::Incident;
pub use moving::StorageLocation;
pub use purge::Purge;
pub use repair::Repair;
pub use reports::ReportFormat;
pub use sandbox::SandboxStatus;
pub use search::FoundStudy;

const LOOK_AGAIN: Duration = Duration::from_millis(50);

pub struct Operations {
    services: Arc<Services>,
    runtime: Arc<Runtime>,
    /// Backup, restore, purge, repair and a move take turns, so that none loses a file to another.
    turn: tokio::sync::Mutex<()>,
    benchmarks: benchmark::Running,
}

impl Operations {
    pub fn new(runtime: Arc<Runtime>) -> Self {
        Self {
            services: runtime.services.clone(),
            runtime,
            turn: tokio::sync::Mutex::default(),
            benchmarks: benchmark::Running::default(),
        }
    }

    /// Waits until no driver is at work on a log, and keeps it so.
    async fn hold(&self, id: &str) -> Held {
        loop {
            match self.runtime.engine.hold(id) {
                Some(held) => return held,
                None => tokio::time::sleep(LOOK_AGAIN).await,
            }
        }
    }
}

/// A relative path would be taken from the runtime's working directory, which is not the caller's.
pub fn absolute(path: &str) -> Result<&Path> {
    let hint = "Give the path in full, as it is on the machine that the runtime runs on.";
    let refusal = || Failure::invalid_request(format!("{path:?} is not an absolute path."), hint);
    Some(Path::new(path)).filter(|it| it.is_absolute() && !path.contains(char::is_control)).ok_or_else(refusal)
}

/// A fault in a path that the user gave, and not in the runtime's own files.
fn unusable(path: &Path, cause: impl std::fmt::Display) -> Failure {
    Failure::invalid_request(
        format!("{} cannot be used: {cause}", path.display()),
        "Check the path, or choose another.",
    )
}
