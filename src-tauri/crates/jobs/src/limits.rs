//! How much of the machine a job may use.

use serde::{Deserialize, Serialize};

pub(crate) const MIB: u64 = 1 << 20;

/// Each limit holds for the job's whole tree of processes.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ResourceLimits {
    pub timeout_seconds: u64,
    pub memory_mib: u64,
    /// The longest that a job may go with no output and no progress line.
    pub silence_seconds: Option<u64>,
    pub processes: usize,
    /// Standard output and standard error together.
    pub output_mib: u64,
    /// Everything that the job writes, temporary files included.
    pub workspace_mib: u64,
}

impl Default for ResourceLimits {
    fn default() -> Self {
        Self {
            timeout_seconds: 600,
            memory_mib: 8192,
            silence_seconds: None,
            processes: 256,
            output_mib: 256,
            workspace_mib: 10 * 1024,
        }
    }
}
