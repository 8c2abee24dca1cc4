//! Reading a user's files: opening, hashing, and noticing that one changed.

use std::fs::{File, Metadata};
use std::io::{Read, Write};
use std::path::Path;

use host::archives::MIB;
use study::{Blob, Code, Failure, Result, StorageContext};

/// Larger files are linked, not copied.
pub const MAX_FILE_SIZE: u64 = 2048 * MIB;

/// Told how many more bytes have been read.
pub type Progress<'a> = &'a (dyn Fn(u64) + Sync);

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

/// A failure to read is the file's, and one to write is the data directory's.
pub fn copy_hashing(name: &Path, from: impl Read, to: impl Write, progress: Progress) -> Result<Blob> {
    let mut from = Watched { from, progress, has_failed: false };
    match host::copy_and_hash(&mut from, to) {
        Err(cause) if from.has_failed => Err(unreadable(name, cause)),
        copied => copied.storage("stage an attachment"),
    }
}

struct Watched<'a, R> {
    from: R,
    progress: Progress<'a>,
    has_failed: bool,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let read = self.from.read(buffer).inspect(|&count| (self.progress)(count as u64));
        self.has_failed = read.is_err();
        read
    }
}

pub fn hash_file(path: &Path, seen: &Metadata, progress: Progress) -> Result<Blob> {
    read_unchanged(path, seen, |file| copy_hashing(path, file, std::io::sink(), progress))
}

/// At most the first `limit` bytes.
pub fn read_start(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut start));
    read.map(|_| start).map_err(|cause| unreadable(path, cause))
}
