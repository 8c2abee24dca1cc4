//! Reading, copying and removing files, and which names they may have.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use serde::de::DeserializeOwned;
use study::{Failure, Result, StorageContext};
use walkdir::WalkDir;

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Replaces a file in one step, and does not wait for the disk. Only one writer may do so at a time.
pub(crate) fn replace_file(path: &Path, content: &str) -> io::Result<()> {
    let draft = path.with_extension("draft");
    fs::write(&draft, content).and_then(|()| fs::rename(&draft, path))
}

/// Removes a folder that may be absent, or may hold folders from which a job took the owner's permissions.
pub(crate) fn remove_tree(root: &Path) -> io::Result<()> {
    match fs::remove_dir_all(root) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let mut pending = vec![root.to_owned()];
            while let Some(folder) = pending.pop() {
                crate::system::open_up(&folder)?;
                for entry in fs::read_dir(folder)? {
                    let entry = entry?;
                    if entry.file_type()?.is_dir() {
                        pending.push(entry.path());
                    }
                }
            }
            fs::remove_dir_all(root)
        }
        removed => removed,
    }
}

/// Copies a file, or a folder's regular files. Links within a folder are left out.
pub(crate) fn copy_tree(source: &Path, destination: &Path) -> Result<()> {
    let action = format!("copy {} for a job", source.display());
    if !source.is_dir() {
        fs::create_dir_all(destination.parent().unwrap_or(destination)).storage(&action)?;
        return fs::copy(source, destination).map(drop).storage(&action);
    }
    for entry in WalkDir::new(source) {
        let entry = entry.storage(&action)?;
        let copy = destination.join(entry.path().strip_prefix(source).map_err(Failure::internal)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy).storage(&action)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), copy).storage(&action)?;
        }
    }
    Ok(())
}

/// Whether a name stays below the folder that it is joined to, and is safe to show.
pub(crate) fn is_plain_name(name: &str) -> bool {
    name.split('/').all(|part| !matches!(part, "" | "." | "..") && !host::is_reserved_name(part))
        && !name.contains(|character: char| character.is_control() || character == '\\')
}
