//! Data that stays where it is: hashed there, and checked again before each use.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use rayon::prelude::*;
use sha2::{Digest, Sha256};
use study::{Blob, BundleFile, Code, Failure, Profile, Result, SourceKind};

use crate::bundle::{Contents, profile_bundle};
use crate::files::{Progress, hash_file, name_of, read_start, special_file, unreadable};
use crate::folder::{Entry, fingerprint_of, no_files, walk};

const MAX_LINKED_FILES: usize = 2_000_000;

/// A linked folder's entries, listed but not yet read.
pub struct Listing {
    entries: Vec<Entry>,
    left_out: BTreeSet<String>,
}

impl Listing {
    pub fn of(folder: &Path) -> Result<Self> {
        let mut entries = Vec::new();
        let left_out = walk(folder, |entry| {
            if entry.metadata.is_symlink() {
                check_link(folder, &entry)?;
            } else if !entry.metadata.is_file() {
                return Err(special_file(&entry.location));
            }
            if entries.len() == MAX_LINKED_FILES {
                let message = format!("{:?} takes the folder past the limit of {MAX_LINKED_FILES} files.", entry.path);
                return Err(Failure::new(Code::AttachmentLimit, message, "Link only the part that the study needs."));
            }
            entries.push(entry);
            Ok(())
        })?;
        if entries.is_empty() { Err(no_files(&name_of(folder))) } else { Ok(Self { entries, left_out }) }
    }

    pub fn fingerprint(&self) -> String {
        fingerprint_of(&self.entries)
    }

    pub fn size(&self) -> u64 {
        self.entries.iter().map(|entry| entry.metadata.len()).sum()
    }

    /// The hash of each entry's hash and path, so that it changes with any content or name.
    fn hash(&self, progress: Progress) -> Result<Blob> {
        let hashes = self.entries.par_iter().map(|entry| match std::fs::read_link(&entry.location) {
            Ok(target) => Ok(format!("link to {target:?}")),
            Err(_) => Ok(hash_file(&entry.location, &entry.metadata, progress)?.sha256),
        });
        let mut hasher = Sha256::new();
        for (entry, hash) in self.entries.iter().zip(hashes.collect::<Result<Vec<_>>>()?) {
            hasher.update(format!("{hash}  {}\0", path_inside(entry)));
        }
        Ok(Blob { sha256: hex::encode(hasher.finalize()), size: self.size() })
    }

    pub fn profile(&self, progress: Progress) -> Result<Profile> {
        let regular: Vec<_> = self.entries.iter().filter(|entry| entry.metadata.is_file()).collect();
        let describe = |entry: &&Entry| BundleFile { path: path_inside(entry).to_owned(), size: entry.metadata.len() };
        let files = regular.iter().map(describe).collect();
        let contents = Contents { files, hazards: Vec::new(), left_out: BTreeSet::new() };
        let read = |index: usize, limit| read_start(&regular[index].location, limit);
        let mut profile = profile_bundle(contents, SourceKind::Directory, self.hash(progress)?, read)?;
        if !self.left_out.is_empty() {
            let names = Vec::from_iter(self.left_out.iter().take(20).cloned()).join(", ");
            profile.notes.push(format!("Not hashed, though jobs can read them: {names}."));
        }
        Ok(profile)
    }
}

fn path_inside(entry: &Entry) -> &str {
    entry.path.split_once('/').map_or(&entry.path, |(_, inside)| inside)
}

/// A job sees the folder at another place and nothing around it, so only a relative link within it still works.
fn check_link(folder: &Path, entry: &Entry) -> Result<()> {
    let target = std::fs::read_link(&entry.location).map_err(|cause| unreadable(&entry.location, cause))?;
    let climbs = target.components().filter(|component| *component == Component::ParentDir).count();
    let stays_inside = target.is_relative()
        && climbs < entry.path.matches('/').count()
        && entry.location.canonicalize().is_ok_and(|resolved| resolved.starts_with(folder));
    if stays_inside {
        return Ok(());
    }
    Err(Failure::new(
        Code::AttachmentUnsafe,
        format!("{:?} is a symbolic link that is broken, absolute or leads out of the folder.", entry.path),
        "Put a copy of its target in its place, or link the folder that holds the real files.",
    ))
}

/// Hashes linked data again, and fails unless it is what was profiled.
pub fn check_linked(source: &Path, profile: &Profile) -> Result<()> {
    let metadata = source.metadata().map_err(|cause| unreadable(source, cause))?;
    let now =
        if metadata.is_dir() { Listing::of(source)?.hash(&|_| ()) } else { hash_file(source, &metadata, &|_| ()) };
    if now?.sha256 == profile.sha256 {
        return Ok(());
    }
    Err(Failure::new(
        Code::AttachmentUnreadable,
        format!("The linked data at {source:?} has changed since it was hashed."),
        "Put it back as it was, or restage it and start a new study.",
    ))
}
