//! How the runtime starts, follows and stops a supervisor: by a file that the supervisor holds open for as long as it
//! lives, and lets nobody else write. Whether it can be opened tells whether the job runs, so no process id is ever
//! trusted after the fact. A second file asks it to stop.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{FILE_SHARE_DELETE, FILE_SHARE_READ};

use super::COMMAND;
use crate::folder::JobFolder;
use crate::system;

const LOOK_AGAIN: Duration = Duration::from_millis(20);

fn stop_file(folder: JobFolder) -> PathBuf {
    folder.control().with_extension("stop")
}

/// `warm` is the line to a warm interpreter.
pub(crate) fn start_supervisor(folder: JobFolder, warm: Option<Stdio>) -> io::Result<()> {
    let sharing = FILE_SHARE_READ | FILE_SHARE_DELETE;
    let control = File::options().read(true).write(true).create_new(true).share_mode(sharing).open(folder.control())?;
    let mut command = Command::new(std::env::current_exe()?);
    // A working directory cannot be moved or deleted, so it is none of ours.
    command.arg(COMMAND).arg(folder.0).current_dir(system::system_root());
    command.env_clear().envs(system::passed_on()).env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.stdin(control).stdout(warm.unwrap_or_else(Stdio::null)).stderr(Stdio::null());
    host::process::spawn_detached(&mut command).map(drop)
}

pub(crate) fn is_supervised(folder: JobFolder) -> bool {
    let opened = File::options().write(true).open(folder.control());
    opened.is_err_and(|error| error.raw_os_error() == Some(ERROR_SHARING_VIOLATION.cast_signed()))
}

/// Returns as soon as the job has no supervisor.
pub(crate) async fn wait(folder: JobFolder<'_>) {
    while is_supervised(folder) {
        tokio::time::sleep(LOOK_AGAIN).await;
    }
}

pub(crate) fn ask_to_stop(folder: JobFolder) {
    // This fails only where the job's folder is gone, or the disk is full.
    drop(File::create(stop_file(folder)));
}

/// The supervisor looks at its folder often enough by itself.
pub(crate) fn nudge(_folder: JobFolder) {}

/// The supervisor's first step. What it returns waits until the runtime asks to stop the job.
pub(crate) fn listen(folder: JobFolder) -> io::Result<impl FnOnce(&dyn Fn()) -> bool + Send + use<>> {
    host::process::keep_standard_handles();
    let stop = stop_file(folder);
    Ok(move |nudge: &dyn Fn()| {
        while !stop.exists() {
            nudge();
            std::thread::sleep(LOOK_AGAIN);
        }
        true
    })
}
