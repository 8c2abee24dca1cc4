//! Tables that have been read once, kept as Parquet. A file's name holds its key and its own hash, so one that a crash
//! or the disk has spoilt is passed over.

use std::fs::File;
use std::path::{Path, PathBuf};

use study::{Result, StorageContext};
use verdict::Table;

use super::parquet;

const CACHING: &str = "cache a table";

fn name_for(key: &str, file: &Path) -> std::io::Result<String> {
    Ok(format!("{key}.{}.parquet", host::copy_and_hash(File::open(file)?, std::io::sink())?.sha256))
}

pub(super) fn find(folder: &Path, key: &str) -> Option<PathBuf> {
    let is_sound = |entry: &std::fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        name.starts_with(key) && name_for(key, &entry.path()).is_ok_and(|sound| sound == name)
    };
    std::fs::read_dir(folder).ok()?.flatten().find(is_sound).map(|entry| entry.path())
}

/// It is written in `scratch`, so that a worker which is ended leaves nothing behind.
pub(super) fn add(folder: &Path, key: &str, table: &Table, rows: &[usize], scratch: &Path) -> Result<()> {
    let file = tempfile::NamedTempFile::new_in(scratch).storage(CACHING)?;
    parquet::write_as_written(table, rows, file.as_file())?;
    host::create_private_folder(folder)?;
    let name = name_for(key, file.path()).storage(CACHING)?;
    file.persist(folder.join(name)).map(drop).storage(CACHING)
}
