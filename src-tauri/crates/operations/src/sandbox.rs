//! Whether this machine has a sandbox, and what the user has allowed if it has none.

use jobs::SandboxSettings;
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result};
use tokio::task::block_in_place;
use utoipa::ToSchema;

use crate::Operations;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SandboxStatus {
    /// The sandbox in which a trial job has just failed to read the data directory.
    pub name: Option<String>,
    /// Why there is none.
    pub failure: Option<Failure>,
    pub allow_unsandboxed: bool,
}

impl Operations {
    pub async fn sandbox(&self) -> Result<SandboxStatus> {
        let SandboxSettings { allow_unsandboxed } = block_in_place(|| self.services.settings.read())?;
        match jobs::try_sandbox(&self.services.folders).await {
            Err(failure) if failure.code != Code::SandboxUnavailable => Err(failure),
            tried => Ok(SandboxStatus { failure: tried.as_ref().err().cloned(), name: tried.ok(), allow_unsandboxed }),
        }
    }

    pub async fn set_sandbox(&self, settings: SandboxSettings) -> Result<SandboxStatus> {
        let replace = |stored: &mut SandboxSettings| Ok(std::mem::replace(stored, settings));
        block_in_place(|| self.services.settings.update(replace))?;
        self.sandbox().await
    }
}
