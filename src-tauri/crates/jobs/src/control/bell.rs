//! How a kernel's supervisor wakes the runtime: it opens a second named pipe and closes it again. Linux tells every
//! reader of that, and the pipe holds no byte that one of them could take from another.

use std::fs::OpenOptions;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::native::{create_pipe, wait};
use crate::folder::JobFolder;

fn bell(folder: JobFolder) -> PathBuf {
    folder.control().with_extension("bell")
}

pub(crate) fn create_bell(folder: JobFolder) -> io::Result<()> {
    create_pipe(bell(folder))
}

pub(crate) fn ring(folder: JobFolder) {
    // This fails where nobody waits.
    drop(OpenOptions::new().write(true).custom_flags(libc::O_NONBLOCK).open(bell(folder)));
}

/// Returns once `has_happened`, which the supervisor rings for, or once there is no supervisor.
pub(crate) async fn wait_until(folder: JobFolder<'_>, has_happened: impl Fn() -> bool) -> io::Result<()> {
    loop {
        // Opened before the look, so that no ring after it is missed.
        let bell = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(bell(folder))?;
        // SAFETY: a file owns its descriptor, and keeps it open for as long as it is registered.
        let bell = unsafe { AsyncFd::register_with_interest(bell, Interest::READABLE) }?;
        if has_happened() {
            return Ok(());
        }
        tokio::select! {
            rung = bell.readable() => drop(rung?),
            () = wait(folder) => return Ok(()),
        }
    }
}
