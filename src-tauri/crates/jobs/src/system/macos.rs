//! What is particular to macOS.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// Programs and libraries. The rest of `/System` is left out because it leads to the user's disk, and the rest of
/// Homebrew's folders because they hold its services' settings and data.
pub(crate) const SHARED_PATHS: [&str; 23] = [
    "/bin",
    "/usr/bin",
    "/usr/lib",
    "/usr/libexec",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/opt",
    "/usr/local/Cellar",
    "/opt/homebrew/bin",
    "/opt/homebrew/lib",
    "/opt/homebrew/opt",
    "/opt/homebrew/Cellar",
    "/System/Library",
    "/System/Cryptexes/OS",
    "/System/Volumes/Preboot/Cryptexes/OS",
    "/Library/Apple",
    "/Library/Fonts",
    "/private/etc/apache2/mime.types",
    "/private/etc/localtime",
    "/private/var/db/dyld",
    "/private/var/db/timezone",
    "/private/var/select",
];

pub(super) const PROGRAM_FOLDERS: [&str; 4] = ["/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin"];

pub(crate) fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// Returns once all that was written under a folder is on the disk.
pub(crate) fn sync_folder(root: &Path) -> io::Result<()> {
    // The first hands everything to the drive, and the second empties the drive's own cache.
    rustix::fs::sync();
    File::open(root)?.sync_all()
}
