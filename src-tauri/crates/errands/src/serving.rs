//! The worker's side. It does one errand at a time, watches its own memory, and ends when its input does.

use std::io::{BufRead, Write};
use std::process::{ExitCode, exit};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use study::{Code, Failure};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::Roster;

pub(crate) const COMMAND: &str = "work-on-tables";
/// Starts a reply. Any other line is something that a library or a panic printed.
pub(crate) const REPLY: char = '\u{1e}';
const LOOK_INTERVAL: Duration = Duration::from_millis(20);

static IS_WORKER: AtomicBool = AtomicBool::new(false);

pub(crate) fn is_worker() -> bool {
    IS_WORKER.load(Ordering::Relaxed)
}

/// Serves errands if this process was started to.
pub fn serve_if_asked(enlist: impl FnOnce(&mut Roster)) -> Option<ExitCode> {
    std::env::args_os().nth(1).filter(|command| command == COMMAND)?;
    IS_WORKER.store(true, Ordering::Relaxed);
    // A service manager signals all of a service's processes. The runtime must then find its run interrupted, not failed.
    #[cfg(unix)]
    // SAFETY: no handler is installed.
    unsafe {
        libc::signal(libc::SIGTERM, libc::SIG_IGN);
    }
    let mut roster = Roster::default();
    enlist(&mut roster);

    let ((requester, requests), (limiter, limits)) = (mpsc::channel(), mpsc::channel());
    std::thread::spawn(move || {
        std::io::stdin().lock().lines().map_while(Result::ok).for_each(|line| _ = requester.send(line));
        exit(0);
    });
    std::thread::spawn(move || watch_memory(&limits));
    for request in requests {
        let mut parts = request.splitn(3, '\t');
        let (Some(name), Some(Ok(limit)), Some(argument)) = (parts.next(), parts.next().map(str::parse), parts.next())
        else {
            return Some(ExitCode::FAILURE);
        };
        _ = limiter.send(Some(limit));
        let result = roster.perform(name, argument);
        _ = limiter.send(None);
        reply(&result.unwrap_or_else(refusal));
        // The next errand may have a lower limit.
        host::return_free_memory();
    }
    Some(ExitCode::SUCCESS)
}

fn refusal(failure: Failure) -> String {
    serde_json::json!({"Err": failure}).to_string()
}

fn reply(json: &str) {
    // If nobody reads it, the input has ended too.
    _ = writeln!(std::io::stdout().lock(), "\n{REPLY}{json}");
}

pub(crate) fn out_of_memory(cause: &str) -> Failure {
    let hint = "Give a job more memory in the contract if the machine has it, or attach fewer rows or columns. In YAML: job.memory_mib.";
    Failure::new(Code::MemoryError, format!("The work on the table {cause}."), hint)
}

/// `limits` gives each errand's as it starts, and nothing as it ends.
fn watch_memory(limits: &mpsc::Receiver<Option<u64>>) -> Option<()> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    let memory = ProcessRefreshKind::nothing().with_memory().without_tasks();
    loop {
        let limit = limits.recv().ok()??;
        while limits.recv_timeout(LOOK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
            if system.process(pid).is_some_and(|process| process.memory() >> 20 >= limit) {
                reply(&refusal(out_of_memory(&format!("needed more than {limit} MiB of memory"))));
                exit(1);
            }
        }
    }
}
