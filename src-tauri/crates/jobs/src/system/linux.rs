//! What is particular to Linux.

use std::fs::File;
use std::io;
use std::path::Path;

/// Programs and libraries. The rest of `/usr` is left out because people keep their work in `/usr/src` and
/// `/usr/local`, and the rest of `/etc` because it holds credentials.
pub(crate) const SHARED_PATHS: [&str; 22] = [
    "/bin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/include",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/local/share/fonts",
    "/etc/alternatives",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/R/ldpaths",
    "/etc/R/Renviron",
    "/sys/devices/system/cpu",
    "/sys/devices/system/node",
];

pub(super) const PROGRAM_FOLDERS: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// This name reaches the running program even after an update has replaced its file.
pub(crate) fn own_program() -> io::Result<&'static str> {
    Ok("/proc/self/exe")
}

/// Returns once all that was written under a folder is on the disk.
pub(crate) fn sync_folder(root: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(File::open(root)?)?)
}
