//! What Linux and macOS do alike.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, openat, statat};

/// Where a Python environment keeps its programs.
const PROGRAMS: &str = "bin";
pub(crate) const PYTHON: &str = "bin/python";

/// Where a job's `PATH` finds a program that is installed.
pub fn program_folders() -> Vec<PathBuf> {
    super::native::PROGRAM_FOLDERS.map(PathBuf::from).into()
}

/// What any program expects to be told of its surroundings.
pub(crate) fn variables(environment: &Path, temporary: &Path) -> Vec<(&'static str, OsString)> {
    let mut path = environment.join(PROGRAMS).into_os_string();
    path.push(format!(":{}", super::native::PROGRAM_FOLDERS.join(":")));
    vec![
        ("PATH", path),
        ("HOME", temporary.into()),
        ("TMPDIR", temporary.into()),
        ("USER", "job".into()),
        ("LANG", if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" }.into()),
    ]
}

/// Opens what is at the path itself, and never waits: a link could lead anywhere, and a pipe would block.
pub(crate) fn open_plainly(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}

/// Opens a file by a relative path with no `..`, and follows no link on the way, although a job changes the folders
/// meanwhile. `None` is something that is there, and is not a regular file that can be read.
pub(crate) fn open_beneath(root: &Path, relative: &str) -> io::Result<Option<File>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let (mut parts, mut folder) = (relative.split('/'), OwnedFd::from(File::open(root)?));
    let name = parts.next_back().unwrap_or_default();
    for part in parts {
        folder = openat(&folder, part, flags | OFlags::DIRECTORY, Mode::empty())?;
    }
    statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
    let file = openat(&folder, name, flags, Mode::empty()).ok().map(File::from);
    Ok(file.filter(|file| file.metadata().is_ok_and(|file| file.is_file())))
}

/// Gives the owner back the right to empty a folder.
pub(crate) fn open_up(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
}

/// A sparse file costs its length when it is stored, and blocks can be reserved beyond a file's length.
pub(crate) fn allocated_bytes(file: &Metadata) -> u64 {
    file.len().max(file.blocks() * 512)
}

pub(crate) fn sync_file(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
