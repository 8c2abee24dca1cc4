//! What is particular to Windows.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_OPEN_REPARSE_POINT;

pub(crate) const PYTHON: &str = r"Scripts\python.exe";
pub(crate) const SHARED_PATHS: [&str; 0] = [];

/// Facts of the machine, without which sockets, random numbers and `subprocess` fail.
const PASSED_ON: [&str; 7] =
    ["SystemRoot", "SystemDrive", "windir", "ComSpec", "PATHEXT", "PROCESSOR_ARCHITECTURE", "NUMBER_OF_PROCESSORS"];

pub(crate) fn passed_on() -> impl Iterator<Item = (&'static str, OsString)> {
    PASSED_ON.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)))
}

pub(crate) fn system_root() -> PathBuf {
    std::env::var_os("SystemRoot").map_or_else(|| r"C:\Windows".into(), PathBuf::from)
}

/// Where a job's `PATH` finds a program that is installed. Windows has no common folder for those, so it is the
/// user's own `PATH`.
pub fn program_folders() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect()
}

/// What any program expects to be told of its surroundings.
pub(crate) fn variables(environment: &Path, temporary: &Path) -> Vec<(&'static str, OsString)> {
    let path = std::env::join_paths([environment.join("Scripts")].into_iter().chain(program_folders()));
    let mut variables = vec![
        ("PATH", path.unwrap_or_default()),
        ("USERNAME", "job".into()),
        // Files and pipes would otherwise be read and written in the language's old code page.
        ("PYTHONUTF8", "1".into()),
    ];
    variables.extend(["USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP"].map(|name| (name, temporary.into())));
    variables.extend(passed_on());
    variables
}

/// Opens what is at the path itself: a link could lead anywhere.
pub(crate) fn open_plainly(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.custom_flags(FILE_FLAG_OPEN_REPARSE_POINT).open(path)
}

/// `None` is something that is there, and is not a regular file that can be read. A job here has the user's rights, so
/// it gains nothing by a link on the way.
pub(crate) fn open_beneath(root: &Path, relative: &str) -> io::Result<Option<File>> {
    let path = root.join(relative);
    Ok(path.symlink_metadata()?.is_file().then(|| File::open(path).ok()).flatten())
}

/// Takes away the mark "read-only", which alone a script sets in passing.
#[allow(clippy::permissions_set_readonly_false, reason = "on Windows this lets nobody else in")]
pub(crate) fn open_up(path: &Path) -> io::Result<()> {
    let mut permissions = fs::symlink_metadata(path)?.permissions();
    permissions.set_readonly(false);
    fs::set_permissions(path, permissions)
}

pub(crate) fn allocated_bytes(file: &Metadata) -> u64 {
    file.len()
}

/// Only a file that is open for writing can be flushed.
pub(crate) fn sync_file(path: &Path) -> io::Result<()> {
    let open = || File::options().write(true).open(path);
    open().or_else(|_| open_up(path).and_then(|()| open()))?.sync_all()
}

/// Returns once all that was written under a folder is on the disk. Only an administrator may flush a whole disk.
pub(crate) fn sync_folder(root: &Path) -> io::Result<()> {
    for entry in WalkDir::new(root).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        // A library that a running job has loaded cannot be opened. It is a link to a file that an earlier build wrote.
        sync_file(entry.path()).ok();
    }
    Ok(())
}
