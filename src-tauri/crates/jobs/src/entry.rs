//! Where a process that was started as a supervisor begins.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::control::{self, COMMAND};
use crate::folder::JobFolder;
use crate::supervisor::supervise;

/// Supervises a job if this process was started to. Call it first in `main`, before any thread or file exists.
pub fn run_if_supervisor() -> Option<ExitCode> {
    #[cfg(target_os = "linux")]
    if let Some(code) = crate::slurm::node::run_if_batch_job() {
        return Some(code);
    }
    let mut arguments = std::env::args_os().skip(1);
    let folder = PathBuf::from(arguments.next().filter(|command| command == COMMAND).and(arguments.next())?);
    let listener = control::listen(JobFolder(&folder));
    let supervised =
        listener.is_ok_and(|wait_for_stop| supervise(JobFolder(&folder), |_| Ok(()), wait_for_stop).is_ok());
    Some(if supervised { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
