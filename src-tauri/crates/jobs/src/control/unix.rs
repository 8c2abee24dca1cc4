//! How the runtime starts, follows and stops a supervisor: by a named pipe that the supervisor reads for as long as it
//! lives. Whether it has a reader tells whether the job runs, and a byte in it stops the job, so no process id is ever
//! trusted after the fact.

use std::ffi::CString;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::Stdio;

use super::COMMAND;
use crate::folder::JobFolder;
use crate::system::own_program;

const STOP: u8 = b'\n';
const NUDGE: u8 = b'?';

/// Fails unless a supervisor is reading.
fn open(folder: JobFolder) -> io::Result<File> {
    OpenOptions::new().write(true).custom_flags(libc::O_NONBLOCK).open(folder.control())
}

pub(super) fn create_pipe(path: PathBuf) -> io::Result<()> {
    let path = CString::new(path.into_os_string().into_vec())?;
    // SAFETY: the path ends in a zero.
    if unsafe { libc::mkfifo(path.as_ptr(), 0o600) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// `warm` is the line to a warm interpreter.
pub(crate) fn start_supervisor(folder: JobFolder, warm: Option<Stdio>) -> io::Result<()> {
    create_pipe(folder.control())?;
    let mut command = tokio::process::Command::new(own_program()?);
    command.arg0("scientific-agent").arg(COMMAND).arg(folder.0).env_clear().current_dir("/");
    // Opened for writing too, so that the supervisor never reads an end of file.
    command.stdin(OpenOptions::new().read(true).write(true).open(folder.control())?);
    command.stdout(warm.unwrap_or_else(Stdio::null)).stderr(Stdio::null());
    // SAFETY: setsid is one system call, which may be made between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    // Tokio reaps a child whose handle was dropped.
    command.spawn().map(drop)
}

pub(crate) fn is_supervised(folder: JobFolder) -> bool {
    open(folder).is_ok()
}

/// Returns as soon as the job has no supervisor.
#[cfg(target_os = "linux")]
pub(crate) async fn wait(folder: JobFolder<'_>) {
    use tokio::io::Interest;
    use tokio::io::unix::AsyncFd;

    // The writing end of a pipe reports an error once its last reader is gone.
    let Ok(control) = open(folder) else { return };
    // SAFETY: a file owns its descriptor, and keeps it open for as long as it is registered.
    if let Ok(control) = unsafe { AsyncFd::register_with_interest(control, Interest::ERROR) } {
        drop(control.ready(Interest::ERROR).await);
    }
}

/// macOS reports nothing when a named pipe loses its last reader.
#[cfg(target_os = "macos")]
pub(crate) async fn wait(folder: JobFolder<'_>) {
    while is_supervised(folder) {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
}

pub(crate) fn ask_to_stop(folder: JobFolder) {
    // This fails only where the job has ended or has been asked already.
    drop(open(folder).and_then(|mut control| control.write_all(&[STOP])));
}

/// Has the supervisor look at its folder now.
pub(crate) fn nudge(folder: JobFolder) {
    drop(open(folder).and_then(|mut control| control.write_all(&[NUDGE])));
}

/// The supervisor's first step. What it returns waits until the runtime asks to stop the job, and passes on nudges.
pub(crate) fn listen(_folder: JobFolder) -> io::Result<impl FnOnce(&dyn Fn()) -> bool + Send + use<>> {
    close_inherited_files()?;
    Ok(|nudge: &dyn Fn()| {
        io::stdin().lock().bytes().map_while(Result::ok).inspect(|_| nudge()).any(|byte| byte == STOP)
    })
}

/// Whoever started this process may have inherited descriptors that stay open across `exec`.
pub(crate) fn close_inherited_files() -> io::Result<()> {
    let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let names = fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    for descriptor in names.filter(|&descriptor| descriptor > 2).collect::<Vec<i32>>() {
        // SAFETY: nothing in this process owns a descriptor yet.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}
