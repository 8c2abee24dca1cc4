//! Reading a user's files: opening, hashing, and noticing that one changed.

use std::fs::{File, Metadata};
use std::io::{Read, Write};
use std::path::Path;

use host::archives::MIB;
use sha2::{Digest, Sha256};
use study::{Code, Failure, Result, StorageContext};

/// Larger files are linked, not copied.
pub const MAX_FILE_SIZE: u64 = 2048 * MIB;

/// Told how many more bytes have been read.
pub type Progress<'a> = &'a (dyn Fn(u64) + Sync);

#[derive(Debug, Clone, PartialEq)]
pub struct Hashed {
    pub sha256: String,
    pub size: u64,
}

impl Hashed {
    pub fn of(bytes: &[u8]) -> Self {
        Self { sha256: hex::encode(Sha256::digest(bytes)), size: bytes.len() as u64 }
    }
}

pub fn unreadable(name: impl AsRef<Path>, cause: impl std::fmt::Display) -> Failure {
    Failure::new(
        Code::AttachmentUnreadable,
        format!("{:?} cannot be read: {cause}", name.as_ref()),
        "Check that it exists, is complete, and that you may read it.",
    )
}

pub fn special_file(path: &Path) -> Failure {
    Failure::new(
        Code::AttachmentUnsafe,
        format!("{path:?} is a special file, such as a pipe, a socket or a device."),
        "Attach only regular files and folders.",
    )
}

/// For messages that name a limit.
pub fn in_mib(size: u64) -> String {
    format!("{} MiB", size / MIB)
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// Differs after any write to a file, and after it is replaced.
pub fn stamp(metadata: &Metadata) -> String {
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), metadata.mode())
    };
    #[cfg(not(unix))]
    let identity = metadata.created().ok();
    format!("{} {:?} {identity:?}", metadata.len(), metadata.modified().ok())
}

/// Reads a regular file, and fails unless it was the file that `seen` describes from start to end.
pub fn read_unchanged<T>(path: &Path, seen: &Metadata, read: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    // Opening a pipe would wait for a writer.
    if !seen.is_file() {
        return Err(special_file(path));
    }
    let file = File::open(path).map_err(|cause| unreadable(path, cause))?;
    let outcome = read(&file);
    let is_same = |now: std::io::Result<Metadata>| now.is_ok_and(|now| stamp(&now) == stamp(seen));
    if is_same(file.metadata()) && is_same(path.metadata()) {
        return outcome;
    }
    Err(Failure::new(
        Code::AttachmentUnreadable,
        format!("{path:?} changed while it was read."),
        "Wait until the program that writes it has finished, then attach it again.",
    ))
}

/// Copies in constant memory.
pub fn copy_hashing(name: &Path, mut from: impl Read, mut to: impl Write, progress: Progress) -> Result<Hashed> {
    let (mut hasher, mut size, mut buffer) = (Sha256::new(), 0, vec![0; 128 * 1024]);
    loop {
        let count = match from.read(&mut buffer) {
            Ok(0) => return Ok(Hashed { sha256: hex::encode(hasher.finalize()), size }),
            Err(cause) if cause.kind() == std::io::ErrorKind::Interrupted => continue,
            read => read.map_err(|cause| unreadable(name, cause))?,
        };
        hasher.update(&buffer[..count]);
        to.write_all(&buffer[..count]).storage("stage an attachment")?;
        size += count as u64;
        progress(count as u64);
    }
}

pub fn hash_file(path: &Path, seen: &Metadata, progress: Progress) -> Result<Hashed> {
    read_unchanged(path, seen, |file| copy_hashing(path, file, std::io::sink(), progress))
}

/// At most the first `limit` bytes.
pub fn read_start(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut start));
    read.map(|_| start).map_err(|cause| unreadable(path, cause))
}
