//! Where a runtime listens, as it writes that into its data directory.

use std::path::PathBuf;

use host::Folders;
use serde::{Deserialize, Serialize};

/// `runtime.json`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    pub host: String,
    pub pid: u32,
    pub url: String,
    pub token: String,
    pub version: String,
}

pub(crate) fn address_path(folders: &Folders) -> PathBuf {
    folders.data.join("runtime.json")
}

pub(crate) fn this_host() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

/// Whether a runtime that has gone was told to. One that crashes leaves its address behind.
pub fn was_stopped(folders: &Folders) -> bool {
    !address_path(folders.followed().as_ref().unwrap_or(folders)).exists()
}
