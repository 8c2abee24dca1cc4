//! On Windows and macOS nothing wakes the runtime when a kernel has news, so it looks: often at first, and then less so.

use std::io;
use std::time::Duration;

use super::native::is_supervised;
use crate::folder::JobFolder;

const LONGEST_PAUSE: Duration = Duration::from_millis(20);

pub(crate) fn create_bell(_folder: JobFolder) -> io::Result<()> {
    Ok(())
}

pub(crate) fn ring(_folder: JobFolder) {}

/// Returns once `has_happened`, or once there is no supervisor.
pub(crate) async fn wait_until(folder: JobFolder<'_>, has_happened: impl Fn() -> bool) -> io::Result<()> {
    let mut pause = Duration::from_millis(1);
    while !has_happened() && is_supervised(folder) {
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 5 / 4);
    }
    Ok(())
}
