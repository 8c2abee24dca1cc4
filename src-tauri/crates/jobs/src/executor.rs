//! Runs jobs on this machine: submit, poll, wait, cancel and collect, each by the job's folder.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Stdio;

use host::Folders;
use rustix::fs::{CWD, Mode};
use study::{Failure, Result, StorageContext};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::folder::{JobFolder, read_json};
use crate::{JobSpec, Outcome, Usage, staging, supervisor};

#[derive(Debug, Clone)]
pub struct Executor {
    folders: Folders,
}

#[derive(Debug, Clone, Copy)]
pub enum JobState {
    /// Nothing has run in this folder, so it is safe to submit.
    NotStarted,
    Running(Usage),
    /// Ready to collect.
    Ended,
}

impl Executor {
    pub fn local(folders: &Folders) -> Self {
        Self { folders: folders.clone() }
    }

    /// Starts a job, unless its folder was started before.
    pub async fn submit(&self, spec: JobSpec) -> Result<()> {
        if !matches!(self.poll(&spec.folder), JobState::NotStarted) {
            return Ok(());
        }
        let (folder, folders) = (spec.folder.clone(), self.folders.clone());
        tokio::task::spawn_blocking(move || staging::stage(&spec, &folders)).await.map_err(Failure::internal)??;
        start_supervisor(&folder).storage("start a job's supervisor")
    }

    pub fn poll(&self, folder: &Path) -> JobState {
        let layout = JobFolder(folder);
        if open_control(folder).is_ok() {
            JobState::Running(read_json(&layout.usage()).unwrap_or_default())
        } else if layout.claim().exists() {
            JobState::Ended
        } else {
            JobState::NotStarted
        }
    }

    /// Returns as soon as the job is not running. Dropping the future leaves the job alone.
    pub async fn wait(&self, folder: &Path) {
        // The writing end of a pipe reports an error once its last reader is gone.
        let Ok(control) = open_control(folder) else { return };
        // SAFETY: a file owns its descriptor, and keeps it open for as long as it is registered.
        if let Ok(control) = unsafe { AsyncFd::register_with_interest(control, Interest::ERROR) } {
            drop(control.ready(Interest::ERROR).await);
        }
    }

    /// Asks the supervisor to end the job, and does not wait for that.
    pub fn cancel(&self, folder: &Path) {
        // This fails only where the job has ended or has been asked already.
        drop(open_control(folder).and_then(|mut control| control.write_all(b"\n")));
    }

    /// The outcome of a job that has ended.
    pub fn collect(&self, folder: &Path) -> Outcome {
        Outcome::read(folder)
    }
}

/// Fails unless a supervisor is reading.
fn open_control(folder: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).custom_flags(libc::O_NONBLOCK).open(JobFolder(folder).control())
}

fn start_supervisor(folder: &Path) -> io::Result<()> {
    let control = JobFolder(folder).control();
    rustix::fs::mkfifoat(CWD, &control, Mode::RUSR | Mode::WUSR)?;
    // This name reaches the running program even after an update has replaced its file.
    let mut command = tokio::process::Command::new("/proc/self/exe");
    command.arg0("scientific-agent").arg(supervisor::COMMAND).arg(folder).env_clear().current_dir("/");
    // Opened for writing too, so that the supervisor never reads an end of file.
    command.stdin(OpenOptions::new().read(true).write(true).open(control)?);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: setsid is one system call, which may be made between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    // Tokio reaps a child whose handle was dropped.
    command.spawn().map(drop)
}
