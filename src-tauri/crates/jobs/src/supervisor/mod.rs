//! The process that owns one job. It starts the sandbox, enforces the limits, ends the whole tree and records the
//! outcome. It needs nothing of the runtime, and outlives it.

mod files;
mod kernel;
mod streams;
mod watch;

use std::fs::File;
use std::io;
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use study::{Failure, Result, StorageContext};

use crate::cells::KernelOrders;
use crate::diagnosis::{Breach, for_a_kernel};
use crate::files::read_json;
use crate::folder::JobFolder;
use crate::logs::stderr_tail;
use crate::orders::Orders;
use crate::outcome::{Ended, Ending, JobOutcome, NO_SANDBOX};
use crate::sandbox::{self, Tree, unsandboxed};
use kernel::{Attendant, Nudges};
use streams::Streams;
use watch::Watch;

/// The exit code of a job that SIGTERM ended.
const TERMINATED: i32 = 128 + 15;

type Pipes = (ChildStdin, ChildStdout, ChildStderr);

/// `adjust` fits the orders to this machine. `wait_for_stop` gets a thread, and stops the job by returning true.
/// It calls its argument when the runtime may have left something new in the folder.
pub(crate) fn supervise(
    folder: JobFolder,
    adjust: impl FnOnce(&mut Orders) -> Result<()>,
    wait_for_stop: impl FnOnce(&dyn Fn()) -> bool + Send + 'static,
) -> Result<()> {
    let mut orders: Orders = read_json(&folder.orders()).ok_or_else(|| Failure::internal("A job has no orders."))?;
    File::create_new(folder.claim()).storage("claim a job")?;
    let outcome = adjust(&mut orders)
        .and_then(|()| run(folder, &orders, wait_for_stop))
        .unwrap_or_else(|failure| JobOutcome { failure: Some(failure), ..JobOutcome::default() });
    host::write_private_file(&folder.outcome(), &serde_json::to_vec(&outcome).map_err(Failure::internal)?)
}

fn run(
    folder: JobFolder,
    orders: &Orders,
    wait_for_stop: impl FnOnce(&dyn Fn()) -> bool + Send + 'static,
) -> Result<JobOutcome> {
    let sealed = folder.sealed().exists();
    let (sender, endings) = mpsc::channel();
    let nudges = Arc::new(Nudges::default());
    let (stopper, nudged) = (sender.clone(), nudges.clone());
    std::thread::spawn(move || {
        wait_for_stop(&|| nudged.pass_on()).then(|| stopper.send(Ending::Breached(Breach::Stopped)))
    });

    let kernel: Option<KernelOrders> = read_json(&folder.kernel_orders());
    let attend = |command, is_sandboxed| match &kernel {
        Some(kernel) => {
            Attendant { folder, orders, kernel, is_sandboxed, sender: &sender }.attend(command, &nudges, &endings)
        }
        None => attend(command, folder, orders, &sender, &endings),
    };
    let (sandbox, (mut ending, usage)) = match sandbox::in_sandbox(orders, folder, |command| attend(command, true)) {
        Err(_) if orders.allow_unsandboxed => {
            let ended = unsandboxed::command(orders, folder).and_then(|command| attend(command, false));
            (NO_SANDBOX, ended.storage("start a job")?)
        }
        sandboxed => sandboxed?,
    };
    if matches!(ending, Ending::Exited(TERMINATED)) {
        // A scheduler signals every process of a batch, and may have reached the job first.
        ending = endings.recv_timeout(Duration::from_secs(1)).unwrap_or(ending);
    }

    let exit_code = if let Ending::Exited(code) = ending { Some(code) } else { None };
    let why = || ending.failure(&orders.limits, &stderr_tail(folder), sealed);
    let failure = if kernel.is_some() { Some(for_a_kernel(why())) } else { (exit_code != Some(0)).then(why) };
    // The names of files are a way out for sealed values, too. A kernel's have been collected cell by cell.
    let (outputs, refusal) =
        if sealed || kernel.is_some() { Default::default() } else { files::outputs(folder, &orders.required_outputs) };
    Ok(JobOutcome { failure: failure.or(refusal), exit_code, usage, outputs, sandbox: sandbox.to_owned() })
}

/// Runs the command until it exits or breaks a limit. No process of the job is left when this returns.
fn attend(
    command: Command,
    folder: JobFolder,
    orders: &Orders,
    sender: &Sender<Ending>,
    endings: &Receiver<Ending>,
) -> io::Result<Ended> {
    let streams = Streams::create(folder, &orders.limits)?;
    let (tree, pid, pipes) = spawn(command, folder, orders, sender)?;
    let pumps = streams.connect(pipes, sender);

    let mut watch = Watch::new(folder, &orders.limits, tree, pid, pumps.bytes_printed());
    let ending = watch.until_ending(endings);
    let usage = watch.end();
    // A short job can pass a limit and exit between two looks.
    let late_breach =
        pumps.finish().or(files::cut_progress(folder)).or_else(|| files::workspace_breach(folder, &orders.limits, 0));
    match (ending, late_breach) {
        (Ending::Exited(_), Some(breach)) => Ok((Ending::Breached(breach), usage)),
        _ => Ok((ending, usage)),
    }
}

/// Starts the job's first process, whose exit `sender` is told of, and gives its id.
fn spawn(
    mut command: Command,
    folder: JobFolder,
    orders: &Orders,
    sender: &Sender<Ending>,
) -> io::Result<(Tree, u32, Pipes)> {
    command.args(&orders.arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (tree, mut child) = Tree::spawn(&mut command, folder, orders)?;
    let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (Some(stdin), Some(stdout), Some(stderr)) = pipes else { unreachable!("the streams are piped") };
    let (pid, reporter) = (child.id(), sender.clone());
    tree.on_exit(child, move |code| _ = reporter.send(Ending::Exited(code)));
    Ok((tree, pid, (stdin, stdout, stderr)))
}
