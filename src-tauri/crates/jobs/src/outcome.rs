//! What the supervisor reports of a job, while it runs and at its end.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use study::{Code, Failure};

use crate::diagnosis::{Breach, exit_failure};
use crate::files::read_json;
use crate::folder::JobFolder;
use crate::limits::ResourceLimits;

/// Stands in an outcome for the name of a sandbox.
pub(crate) const NO_SANDBOX: &str = "none";

#[derive(Debug, Clone, Copy)]
pub enum JobState {
    /// Nothing has run in this folder, so it is safe to submit.
    NotStarted,
    /// Slurm has not started it yet, or has suspended it.
    Queued,
    Running(Usage),
    /// Ready to collect.
    Ended,
}

pub(crate) type Ended = (Ending, Usage);

#[derive(Debug, Clone, Copy)]
pub(crate) enum Ending {
    Exited(i32),
    Breached(Breach),
}

impl Ending {
    /// `sealed` keeps the job's own text out of the message.
    pub fn failure(self, limits: &ResourceLimits, stderr: &str, sealed: bool) -> Failure {
        match self {
            Self::Exited(code) => exit_failure(code, stderr, sealed),
            Self::Breached(breach) => breach.failure(limits),
        }
    }
}

/// Summed over the job's whole tree of processes.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    /// For people to read. Nothing is ever signalled by it.
    pub pid: Option<u32>,
    /// Time asleep is not counted.
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub memory_bytes: u64,
    pub peak_memory_bytes: u64,
    /// When the job last printed or reported progress, in milliseconds of Unix time.
    pub last_output_ms: Option<i64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct JobOutcome {
    pub failure: Option<Failure>,
    /// Absent where the supervisor ended the job. A signal counts as 128 plus its number.
    pub exit_code: Option<i32>,
    pub usage: Usage,
    pub outputs: Vec<OutputFile>,
    /// The name of what confined the job. Empty if it never ran.
    pub sandbox: String,
}

/// A regular file that a job left in `outputs/`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OutputFile {
    /// Relative to `outputs/`.
    pub name: String,
    /// Not stored, because a data directory can move.
    #[serde(skip)]
    pub path: PathBuf,
    pub size: u64,
}

impl JobOutcome {
    pub fn was_unsandboxed(&self) -> bool {
        self.sandbox == NO_SANDBOX
    }

    pub(crate) fn read(folder: &Path) -> Self {
        let folder = JobFolder(folder);
        let mut outcome = read_json(&folder.outcome()).unwrap_or_else(|| Self {
            failure: Some(Failure::new(
                Code::OutcomeUnknown,
                "The job's supervisor ended without recording an outcome.",
                "The computer was probably shut down or its disk is full. The job can be run again.",
            )),
            usage: read_json(&folder.usage()).unwrap_or_default(),
            ..Self::default()
        });
        for output in &mut outcome.outputs {
            output.path = folder.outputs().join(&output.name);
        }
        outcome
    }
}
