//! How Linux and macOS alike start a job's process, and learn of its end.

use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use rustix::process::{Pid, Resource, Rlimit, WaitId, WaitIdOptions};
use study::{Result, StorageContext};

use crate::limits::{MIB, ResourceLimits};
use crate::policy::{Policy, View};
use crate::system::PYTHON;

/// A command in a process group of its own, with the job's variables and with limits that the kernel holds for each
/// process, against what can happen faster than the supervisor looks.
pub(crate) fn command(program: &Path, policy: &Policy, view: &View, limits: &ResourceLimits) -> Command {
    let within_ours = |resource, most: u64| most.min(rustix::process::getrlimit(resource).maximum.unwrap_or(most));
    // On macOS every process starts with more address space than any such limit.
    let data =
        policy.most_reserved_bytes(limits).filter(|_| cfg!(target_os = "linux")).map(|most| (Resource::Data, most));
    let backstops = [(Resource::Fsize, limits.workspace_mib.saturating_mul(MIB)), (Resource::Core, 0)];
    let backstops: Vec<_> = backstops
        .into_iter()
        .chain(data)
        .map(|(resource, most)| (resource, Some(within_ours(resource, most))))
        .collect();
    let mut command = Command::new(program);
    command.env_clear().envs(policy.variables(view)).process_group(0);
    // SAFETY: the supervisor's other thread only waits for input, and holds no lock that these calls take.
    unsafe {
        command.pre_exec(move || {
            for &(resource, most) in &backstops {
                rustix::process::setrlimit(resource, Rlimit { current: most, maximum: most })?;
            }
            // If the whole machine runs short of memory, the kernel ends the job and not the user's other work.
            #[cfg(target_os = "linux")]
            drop(fs::write("/proc/self/oom_score_adj", "1000"));
            Ok(())
        })
    };
    command
}

/// Calls `report` with the exit code of a child, once it has one. A signal counts as 128 plus its number.
pub(super) fn on_exit(child: Pid, report: impl FnOnce(i32) + Send + 'static) {
    std::thread::spawn(move || {
        // The child is left unreaped, so that its id cannot pass to another process before the tree is ended.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        if let Ok(Some(status)) = rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(child), options)) {
            report(status.exit_status().unwrap_or(128 + status.terminating_signal().unwrap_or_default()));
        }
    });
}

/// The processor time of all the children that we have reaped.
pub(super) fn reaped_cpu_seconds() -> f64 {
    // SAFETY: the structure is plain numbers, and getrusage only fills it in.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}

/// Makes a file or folder appear at `place` too.
pub(crate) fn link(target: &Path, place: &Path) -> io::Result<()> {
    symlink(target, place)
}

/// Puts the shell in the place of an environment's Python, for a trial of the sandbox.
pub(crate) fn shell_as_python(environment: &Path) -> Result<()> {
    let python = environment.join(PYTHON);
    fs::create_dir_all(python.parent().unwrap_or(environment))
        .and_then(|()| symlink("/bin/sh", &python))
        .storage("prepare a trial of the sandbox")
}
