//! Turns a folder, on disk or as a client packed it, into the one ZIP that stands for it.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use host::archives::{Archive, MIB, PackedFile, PathSet, is_clutter, is_environment, pack};
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use study::{Code, Failure, Result};
use walkdir::WalkDir;

use crate::files::{in_mib, name_of, read_unchanged, special_file, stamp, unreadable};

pub const MAX_FOLDER_FILES: usize = 512;
pub const MAX_FOLDER_SIZE: u64 = 50 * MIB;
pub const MAX_FOLDER_PAYLOAD: u64 = 10 * MIB;

pub struct PackedFolder {
    pub zip: Vec<u8>,
    /// The names of the clutter and environments that it held.
    pub left_out: BTreeSet<String>,
    /// Of the files on disk, as they were when they were packed.
    pub fingerprint: Option<String>,
}

/// Anything in a folder but a folder. Links are not followed.
pub struct Entry {
    pub location: PathBuf,
    /// From the folder's own name on, with `/` between the components.
    pub path: String,
    pub metadata: Metadata,
}

/// Stands for the names, sizes and times of a folder's entries.
pub fn fingerprint_of(entries: &[Entry]) -> String {
    let mut hasher = Sha256::new();
    entries.iter().for_each(|entry| hasher.update(format!("{}\0{}\0", entry.path, stamp(&entry.metadata))));
    hex::encode(hasher.finalize())
}

/// Visits the entries in order of name, and returns the names of what it left out.
pub fn walk(folder: &Path, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<BTreeSet<String>> {
    let mut left_out = BTreeSet::new();
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_unwanted = is_clutter(&name) || (entry.file_type().is_dir() && is_environment(entry.path()));
        if is_unwanted {
            left_out.insert(name.trim_end().to_owned());
        }
        !is_unwanted
    };
    let root = name_of(folder);
    for entry in WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let failed = |cause: walkdir::Error| {
            unreadable(cause.path().unwrap_or(folder), cause.io_error().map(ToString::to_string).unwrap_or_default())
        };
        let entry = entry.map_err(failed)?;
        if entry.file_type().is_dir() {
            continue;
        }
        let inside = entry.path().strip_prefix(folder).map_err(Failure::internal)?;
        let Some(inside) = inside.to_str() else {
            let message = format!("The path {:?} is unsafe: it is not valid Unicode.", entry.path());
            return Err(Failure::new(Code::AttachmentUnsafe, message, "Rename the file, or leave it out."));
        };
        let path = format!("{root}/{}", inside.replace(std::path::MAIN_SEPARATOR, "/"));
        visit(Entry { path, metadata: entry.metadata().map_err(failed)?, location: entry.into_path() })?;
    }
    Ok(left_out)
}

/// Holds each file against the limits before any is read.
#[derive(Default)]
struct FolderBounds {
    paths: PathSet,
    files: usize,
    size: u64,
}

impl FolderBounds {
    fn admit(&mut self, path: &str, size: u64) -> Result<()> {
        self.paths.add_file(path)?;
        self.files += 1;
        self.size = self.size.saturating_add(size);
        if self.files > MAX_FOLDER_FILES {
            return Err(overrun(format!("{path:?} takes the folder past the limit of {MAX_FOLDER_FILES} files.")));
        }
        if self.size > MAX_FOLDER_SIZE {
            let limit = in_mib(MAX_FOLDER_SIZE);
            return Err(overrun(format!("{path:?} takes the folder past the limit of {limit} before compression.")));
        }
        Ok(())
    }
}

pub fn overrun(message: String) -> Failure {
    Failure::new(Code::AttachmentLimit, message, "Link the folder, which leaves it where it is, or take files out.")
}

pub fn no_files(name: &str) -> Failure {
    Failure::new(Code::AttachmentUnreadable, format!("The folder {name:?} holds no files."), "Attach another folder.")
}

pub fn pack_folder(folder: &Path) -> Result<PackedFolder> {
    let (mut limits, mut entries) = (FolderBounds::default(), Vec::new());
    let left_out = walk(folder, |entry| {
        if entry.metadata.is_symlink() {
            return Err(Failure::new(
                Code::AttachmentUnsafe,
                format!("{:?} is a symbolic link.", entry.path),
                "Put a copy of its target in its place. If the target is in the folder too, link the folder, which keeps the link.",
            ));
        }
        if !entry.metadata.is_file() {
            return Err(special_file(Path::new(&entry.path)));
        }
        limits.admit(&entry.path, entry.metadata.len())?;
        entries.push(entry);
        Ok(())
    })?;
    let zip = compress(&name_of(folder), &entries, |entry| {
        let content = read_unchanged(&entry.location, &entry.metadata, |file| {
            let mut content = Vec::with_capacity(entry.metadata.len() as usize);
            let read = file.take(entry.metadata.len()).read_to_end(&mut content);
            read.map(|_| content).map_err(|cause| unreadable(&entry.path, cause))
        })?;
        Ok((&entry.path, PackedFile::new(&entry.path, is_executable(&entry.metadata), &content)?))
    })?;
    Ok(PackedFolder { zip, left_out, fingerprint: Some(fingerprint_of(&entries)) })
}

/// Trusts nothing of the client's ZIP: applies every rule again, and packs the files anew.
pub fn repack_folder(name: &str, upload: &Path) -> Result<PackedFolder> {
    let mut archive = Archive::open(upload)?;
    let left_out = archive.drop_clutter();
    let mut limits = FolderBounds::default();
    archive.members.iter().try_for_each(|member| limits.admit(&member.path, member.size))?;
    if let Some(hazard) = archive.hazards().into_iter().next() {
        return Err(hazard);
    }
    if let (None, [first, ..], [.., last]) = (archive.root(), &archive.members[..], &archive.members[..]) {
        return Err(Failure::new(
            Code::AttachmentUnsafe,
            format!("The folder has several roots, or none: it runs from {:?} to {:?}.", first.path, last.path),
            "Send each folder by itself, with its name as the first component of every path.",
        ));
    }
    let contents = (0..archive.members.len()).map(|index| archive.read(index, u64::MAX)).collect::<Result<Vec<_>>>()?;
    let files: Vec<_> = archive.members.iter().zip(contents).collect();
    let zip = compress(name, &files, |(member, content)| {
        Ok((&member.path, PackedFile::new(&member.path, member.executable, content)?))
    })?;
    Ok(PackedFolder { zip, left_out, fingerprint: None })
}

/// Stops as soon as the payload is too large.
fn compress<'a, T: Sync>(
    name: &str,
    files: &'a [T],
    pack_one: impl Fn(&'a T) -> Result<(&'a String, PackedFile)> + Sync,
) -> Result<Vec<u8>> {
    if files.is_empty() {
        return Err(no_files(name));
    }
    let too_large = |path: &str| {
        overrun(format!("{path:?} takes the packed folder past the limit of {}.", in_mib(MAX_FOLDER_PAYLOAD)))
    };
    let payload = AtomicU64::new(0);
    let packed = files.par_iter().with_max_len(1).map(|file| {
        let (path, packed) = pack_one(file)?;
        let size = packed.compressed_size();
        if payload.fetch_add(size, Ordering::Relaxed) + size > MAX_FOLDER_PAYLOAD {
            return Err(too_large(path));
        }
        Ok((path, packed))
    });
    let packed = packed.collect::<Result<Vec<_>>>()?;
    let largest = packed.iter().max_by_key(|(_, file)| file.compressed_size()).map_or(name, |(path, _)| *path);
    let zip = pack(packed.into_iter().map(|(_, file)| file).collect())?;
    if zip.len() as u64 > MAX_FOLDER_PAYLOAD { Err(too_large(largest)) } else { Ok(zip) }
}

#[cfg(unix)]
fn is_executable(metadata: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &Metadata) -> bool {
    false
}
