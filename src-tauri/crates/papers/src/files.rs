//! Clearing what is kept of texts that have gone.

use std::path::Path;

use study::{Result, StorageContext};

/// Those of a folder whose names, without their endings, are `doomed`.
pub(crate) fn remove_files(folder: &Path, doomed: impl Fn(&str) -> bool) -> Result<()> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files = files.filter(|file| doomed(&file.file_stem().unwrap_or_default().to_string_lossy()));
    files.try_for_each(std::fs::remove_file).storage("remove a part of an index")
}
