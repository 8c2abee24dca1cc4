//! The supervisor on a compute node. No pipe reaches it there, so Slurm's SIGTERM or a file stops the job.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::control;
use crate::folder::JobFolder;
use crate::orders::Orders;
use crate::supervisor::supervise;

/// As `batch.sh` gives it.
const COMMAND: &str = "supervise-batch-job";

static TERMINATED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_termination(_signal: libc::c_int) {
    TERMINATED.store(true, Ordering::Relaxed);
}

pub(crate) fn run_if_batch_job() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let folder = PathBuf::from(arguments.next().filter(|command| command == COMMAND).and(arguments.next())?);
    // SAFETY: the handler only sets a flag. Unlike a blocked signal, it does not pass to the job.
    unsafe { libc::signal(libc::SIGTERM, note_termination as extern "C" fn(libc::c_int) as libc::sighandler_t) };
    let watched = folder.clone();
    let wait_for_stop = move |_nudge: &dyn Fn()| loop {
        // The file works while the controller is away. NFS shows it soonest in a listing.
        if std::fs::read_dir(&watched).into_iter().flatten().flatten().any(|file| file.file_name() == super::STOP) {
            return true;
        }
        for _ in 0..20 {
            if TERMINATED.load(Ordering::Relaxed) {
                return true;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    };
    let adjust = |orders: &mut Orders| {
        // The node may keep it elsewhere, or the prologue may have loaded it.
        orders.bubblewrap =
            orders.bubblewrap.take().filter(|path| path.exists()).or_else(|| which::which("bwrap").ok());
        orders.policy.check_on_a_node()
    };
    let closed = control::close_inherited_files().map_err(study::Failure::internal);
    match closed.and_then(|()| supervise(JobFolder(&folder), adjust, wait_for_stop)) {
        Ok(()) => Some(ExitCode::SUCCESS),
        Err(failure) => {
            eprintln!("{}", failure.message);
            Some(ExitCode::FAILURE)
        }
    }
}
