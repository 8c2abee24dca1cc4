//! The settings that the engine obeys.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use host::Section;
use jobs::{Access, SlurmSettings};
use providers::Providers;
use serde::{Deserialize, Serialize};
use study::{ExecutorName, Failure, JobLimits, Result, RunSetup};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};
use utoipa::ToSchema;

/// The machine is handed out in this many shares. Most counts of jobs divide it evenly.
pub(crate) const MACHINE_SHARES: u32 = 720_720;
const MOST_PARALLEL_JOBS: usize = 1024;
const JOBS_IN_A_QUEUE: usize = 8;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Execution {
    /// For studies that start from now on.
    pub executor: ExecutorName,
    /// Left out, as many as the machine's cores and memory allow, and 8 for each study on a cluster.
    pub parallel_jobs: Option<usize>,
    /// Further runs wait as `QUEUED`. Left out, 8.
    pub parallel_runs: Option<usize>,
    /// Left out, a quiet job runs until its time limit.
    pub silence_timeout_seconds: Option<u64>,
    /// The folder of a virtual or conda environment. Left out, the runtime builds a locked one.
    pub python_environment: Option<String>,
    /// Further files and folders that jobs may read, such as a solver's libraries.
    pub read_only_paths: Vec<String>,
    /// Further variables for jobs. Each is `NAME=VALUE`, or a `NAME` whose value is taken where the job runs.
    pub variables: Vec<String>,
    pub slurm: SlurmSettings,
}

impl Section for Execution {
    const NAME: &'static str = "execution";
}

static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

static MEMORY_MIB: LazyLock<u64> = LazyLock::new(|| {
    let system = System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
    system.map_or(u64::MAX, |system| system.total_memory() >> 20)
});

pub(crate) fn cores() -> usize {
    *CORES
}

impl Execution {
    pub fn check(&self) -> Result<()> {
        if self.parallel_jobs.is_some_and(|jobs| !(1..=MOST_PARALLEL_JOBS).contains(&jobs)) {
            let hint = format!("Give a number from 1 to {MOST_PARALLEL_JOBS}, or leave it out.");
            return Err(Failure::invalid_request("parallel_jobs is out of range.", hint));
        }
        if self.parallel_runs == Some(0) {
            return Err(Failure::invalid_request("parallel_runs is zero.", "Give more, or leave it out."));
        }
        if self.silence_timeout_seconds == Some(0) {
            return Err(Failure::invalid_request("silence_timeout_seconds is zero.", "Give more, or leave it out."));
        }
        if self.python_environment.as_ref().is_some_and(|path| !Path::new(path).is_absolute()) {
            let hint = "Give the folder in full, with no ~ or $.";
            return Err(Failure::invalid_request("python_environment is not an absolute path.", hint));
        }
        self.slurm.check()?;
        self.as_named().check()
    }

    /// Also refuses paths that would show jobs too much of this machine.
    pub fn check_against(&self, folders: &host::Folders) -> Result<()> {
        self.check()?;
        self.as_named().check_against(folders, self.python_environment.as_deref())
    }

    /// The user's own folders that these settings name.
    pub fn named_paths(&self) -> impl Iterator<Item = &String> {
        self.python_environment.iter().chain(&self.slurm.work_folder).chain(&self.read_only_paths)
    }

    /// The software that this machine does not have. It may be saved, since a cluster's nodes may have it.
    pub fn missing_paths(&self) -> Vec<String> {
        let paths = self.python_environment.iter().chain(&self.read_only_paths);
        paths.filter(|path| !Path::new(path).exists()).cloned().collect()
    }

    pub(crate) fn program_folders(&self) -> Vec<PathBuf> {
        let of_environment = self.python_environment.as_ref().map(|root| Path::new(root).join("bin"));
        of_environment.into_iter().chain(self.as_named().program_folders()).collect()
    }

    /// What a job, or the user's own Python, is started with.
    pub fn access(&self, providers: &Providers) -> Result<Access> {
        let could_get_a_key = !self.variables.is_empty() || self.python_environment.is_some();
        let withheld = if could_get_a_key { providers.key_variables()? } else { Vec::new() };
        Ok(Access { withheld, ..self.as_named() })
    }

    fn as_named(&self) -> Access {
        Access {
            read_only_paths: self.read_only_paths.iter().map(PathBuf::from).collect(),
            variables: self.variables.clone(),
            // Local jobs are kept out of it too.
            hidden: self.slurm.shared_root().into_iter().collect(),
            ..Access::default()
        }
    }

    /// How many of a run's jobs are open at once.
    pub(crate) fn job_slots(&self, run: &RunSetup) -> usize {
        self.slots(run.executor, run.contract.job)
    }

    pub(crate) fn slots(&self, executor: ExecutorName, job: JobLimits) -> usize {
        let fitting = || match executor {
            ExecutorName::Slurm => JOBS_IN_A_QUEUE,
            // Nothing shares out a GPU's memory.
            ExecutorName::Local if job.gpu => 1,
            ExecutorName::Local => ((*MEMORY_MIB / job.memory_mib.max(1)) as usize).min(*CORES),
        };
        self.parallel_jobs.unwrap_or_else(fitting).clamp(1, MOST_PARALLEL_JOBS)
    }

    /// On this machine, a job that runs beside others gets its part of the cores.
    pub fn threads(&self, executor: ExecutorName, job: JobLimits, alone: bool) -> usize {
        match executor {
            ExecutorName::Slurm => self.slurm.cpus.unwrap_or(1) as usize,
            ExecutorName::Local if alone => *CORES,
            ExecutorName::Local => (*CORES / self.slots(executor, job)).max(1),
        }
    }
}
