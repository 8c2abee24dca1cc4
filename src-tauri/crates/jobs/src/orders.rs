//! All that a supervisor is told. It reads no settings, and only the variables that the policy names.

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use host::{Folders, Section, Settings};
use serde::{Deserialize, Serialize};
use study::{Failure, Result, StorageContext};
use utoipa::ToSchema;

use crate::environment::built_at;
use crate::folder::JobFolder;
use crate::limits::ResourceLimits;
use crate::policy::Policy;
use crate::spec::JobSpec;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub policy: Policy,
    /// Found by the runtime, because a local supervisor has no `PATH`.
    pub bubblewrap: Option<PathBuf>,
    /// For Python.
    pub arguments: Vec<String>,
    pub limits: ResourceLimits,
    pub required_outputs: Vec<String>,
    pub allow_unsandboxed: bool,
    pub environment_built_at: Option<SystemTime>,
}

impl Orders {
    /// Whether the job's environment has been deleted from the cache since the job was given it.
    pub fn has_lost_its_environment(&self) -> bool {
        self.environment_built_at.is_some_and(|then| built_at(&self.policy.environment) != Some(then))
    }

    pub fn write(spec: &JobSpec, policy: Policy, arguments: Vec<String>, folders: &Folders) -> Result<()> {
        let policy = policy.checked(folders)?;
        let orders = Self {
            policy,
            bubblewrap: which::which("bwrap").ok(),
            arguments,
            limits: spec.limits,
            required_outputs: spec.required_outputs.clone(),
            allow_unsandboxed: Settings::new(folders).read::<SandboxSettings>()?.allow_unsandboxed,
            environment_built_at: spec.environment.built_at,
        };
        let json = serde_json::to_vec(&orders).map_err(Failure::internal)?;
        fs::write(JobFolder(&spec.folder).orders(), json).storage("write a job's orders")
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// Where no sandbox can be set up, jobs run without one. They can then read and change all the user's files and
    /// use the network, and the verdict says that the holdout was not sealed. A sandbox that works is always used.
    pub allow_unsandboxed: bool,
}

impl Section for SandboxSettings {
    const NAME: &'static str = "sandbox";
}
