//! The process that owns one job. It starts the sandbox, enforces the limits, ends the whole tree and records the
//! outcome. It needs nothing of the runtime, and outlives it.

mod files;
mod streams;
mod tree;
mod watch;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};

use rustix::process::{Pid, WaitId, WaitIdOptions};
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result, StorageContext};

use crate::diagnosis::{Breach, exit_failure};
use crate::folder::{JobFolder, read_json};
use crate::sandbox::{Bubblewrap, Policy, landlock};
use crate::{Limits, Outcome, Stream, Usage, log_tail};
use streams::Streams;
use watch::Watch;

pub(crate) const COMMAND: &str = "supervise-job";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub policy: Policy,
    /// Found by the runtime, because the supervisor has no `PATH`.
    pub bubblewrap: Option<PathBuf>,
    /// For Python.
    pub arguments: Vec<String>,
    pub limits: Limits,
    pub required_outputs: Vec<String>,
}

#[derive(Debug, Clone, Copy)]
enum Ending {
    Exited(i32),
    Breached(Breach),
}

/// Supervises a job if this process was started to. Call it first in `main`, before any thread or file exists.
pub fn run_if_supervisor() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let folder = PathBuf::from(arguments.next().filter(|command| command == COMMAND).and(arguments.next())?);
    Some(if supervise(JobFolder(&folder)).is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn supervise(folder: JobFolder) -> Result<()> {
    close_inherited_files().storage("close inherited files")?;
    let orders: Orders = read_json(&folder.orders()).ok_or_else(|| Failure::internal("A job has no orders."))?;
    File::create_new(folder.claim()).storage("claim a job")?;
    let outcome =
        run(folder, &orders).unwrap_or_else(|failure| Outcome { failure: Some(failure), ..Outcome::default() });
    host::write_private_file(&folder.outcome(), &serde_json::to_vec(&outcome).map_err(Failure::internal)?)
}

/// The runtime may itself have inherited descriptors that stay open across `exec`.
fn close_inherited_files() -> io::Result<()> {
    let open: Vec<i32> = fs::read_dir("/proc/self/fd")?.filter_map(|entry| tree::number(&entry.ok()?)).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: nothing in this process owns a descriptor yet.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

fn run(folder: JobFolder, orders: &Orders) -> Result<Outcome> {
    let sealed = folder.sealed().exists();
    let (sender, endings) = mpsc::channel();
    listen_for_stop(sender.clone());

    let stderr = || log_tail(&streams::log_folder(folder), Stream::Stderr, 16 << 10);
    let attend = |command| attend(command, folder, orders, &sender, &endings);

    let in_bubblewrap = || {
        let program = orders.bubblewrap.as_deref().ok_or_else(|| io::Error::other("bubblewrap is not installed"))?;
        let (sandbox, command) = Bubblewrap::command(program, &orders.policy, &orders.limits, folder)?;
        match attend(command)? {
            (Ending::Exited(1), _) if !sandbox.started_the_job() => Err(io::Error::other(stderr().trim())),
            ended => Ok(ended),
        }
    };
    let (sandbox, (ending, usage)) = in_bubblewrap().map(|ended| ("bubblewrap", ended)).or_else(|first| {
        let ended = landlock::command(&orders.policy, &orders.limits, folder).and_then(attend);
        ended.map(|ended| ("Landlock and seccomp", ended)).map_err(|second| {
            Failure::new(
                Code::SandboxUnavailable,
                format!("The job was not run, because no sandbox could be set up: {first}; {second}."),
                "Install bubblewrap and allow it to create user namespaces, or use Linux 6.2 or later with Landlock.",
            )
        })
    })?;

    let (exit_code, failure) = match ending {
        Ending::Breached(breach) => (None, Some(breach.failure(&orders.limits))),
        Ending::Exited(code) => (Some(code), (code != 0).then(|| exit_failure(code, &stderr(), sealed))),
    };
    // The names of files are a way out for sealed values, too.
    let (outputs, refusal) = if sealed { Default::default() } else { files::outputs(folder, &orders.required_outputs) };
    Ok(Outcome { failure: failure.or(refusal), exit_code, usage, outputs, sandbox: sandbox.to_owned() })
}

fn listen_for_stop(sender: Sender<Ending>) {
    std::thread::spawn(move || {
        if io::stdin().read_exact(&mut [0]).is_ok() {
            sender.send(Ending::Breached(Breach::Stopped)).ok();
        }
    });
}

/// Runs the command until it exits or breaks a limit. No process of the job is left when this returns.
fn attend(
    mut command: Command,
    folder: JobFolder,
    orders: &Orders,
    sender: &Sender<Ending>,
    endings: &Receiver<Ending>,
) -> io::Result<(Ending, Usage)> {
    // A process whose parent exits becomes our child, so none leaves the tree.
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let streams = Streams::create(folder, &orders.limits)?;
    command.args(&orders.arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    let pid = Pid::from_child(&child);
    let pumps = streams.connect(&mut child, sender);
    report_exit(pid, sender.clone());

    let mut watch = Watch::new(folder, &orders.limits, pid, &pumps);
    let ending = watch.until_ending(endings);
    tree::end_all(pid);
    let usage = watch.final_usage();
    // A short job can pass a limit and exit between two looks.
    let late_breach =
        pumps.finish().or(files::cut_progress(folder)).or_else(|| files::workspace_breach(folder, &orders.limits, 0));
    match (ending, late_breach) {
        (Ending::Exited(_), Some(breach)) => Ok((Ending::Breached(breach), usage)),
        _ => Ok((ending, usage)),
    }
}

fn report_exit(pid: Pid, sender: Sender<Ending>) {
    std::thread::spawn(move || {
        // The child is left unreaped, so that its id cannot pass to another process before the tree is ended.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        if let Ok(Some(status)) = rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), options)) {
            let code = status.exit_status().unwrap_or(128 + status.terminating_signal().unwrap_or_default());
            sender.send(Ending::Exited(code)).ok();
        }
    });
}
