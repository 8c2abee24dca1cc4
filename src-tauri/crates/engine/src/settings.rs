//! The settings that the engine obeys.

use std::sync::LazyLock;

use host::Section;
use serde::{Deserialize, Serialize};
use study::{Failure, Result};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};
use utoipa::ToSchema;

/// The machine is handed out in this many shares. Most counts of jobs divide it evenly.
pub(crate) const MACHINE_SHARES: u32 = 720_720;
const MOST_PARALLEL_JOBS: usize = 1024;

/// What the model sees, beyond the request, names, types, counts and a summary of the training rows.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Privacy {
    /// A few training rows, the ranges of numbers and the commonest labels.
    pub sample_rows: bool,
    /// The end of what its own scripts print, and the notes that they leave.
    pub job_output: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Execution {
    /// Left out, as many as the machine's cores and memory allow.
    pub parallel_jobs: Option<usize>,
    /// Further runs wait as `QUEUED`. Left out, 8.
    pub parallel_runs: Option<usize>,
    /// Left out, a quiet job runs until its time limit.
    pub silence_timeout_seconds: Option<u64>,
}

impl Default for Privacy {
    fn default() -> Self {
        Self { sample_rows: true, job_output: true }
    }
}

impl Section for Privacy {
    const NAME: &'static str = "privacy";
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
        Ok(())
    }

    /// How many jobs with this memory limit run at once.
    pub(crate) fn job_slots(&self, memory_mib: u64) -> usize {
        let fitting = (*MEMORY_MIB / memory_mib.max(1)) as usize;
        self.parallel_jobs.unwrap_or_else(|| fitting.min(*CORES)).clamp(1, MOST_PARALLEL_JOBS)
    }

    /// A job that runs beside others gets its part of the cores.
    pub(crate) fn threads(&self, memory_mib: u64, alone: bool) -> usize {
        if alone { *CORES } else { (*CORES / self.job_slots(memory_mib)).max(1) }
    }
}
