//! Takes keys out of a ZIP that is attached, since the staged file goes into backups and crates as it is.

use std::path::Path;

use host::archives::{Archive, copy_without_private_files};
use study::{Code, Failure, Profile, Result, StorageContext, TableOptions};

use crate::files::hash_file;

const ACTION: &str = "pack an archive again";

/// Whether an archive's files are read, as a bundle's or a stack's are.
pub fn is_opened(profile: &Profile, options: &TableOptions) -> bool {
    profile.bundle.is_some() || options.is_a_stack()
}

pub fn remove_private_files(content: &Path, name: &str, profile: &mut Profile) -> Result<()> {
    let mut archive = Archive::open(content)?;
    if !archive.drop_private_files() {
        return Ok(());
    }
    let refusal = |cause: &dyn std::fmt::Display| {
        let message = format!("{name:?} holds .env or .git, and cannot be packed again without them: {cause}.");
        Failure::new(Code::AttachmentUnsafe, message, "Take them out of the archive, or attach the folder.")
    };
    let copy = tempfile::NamedTempFile::new_in(content.parent().unwrap_or(content)).storage(ACTION)?;
    match copy_without_private_files(content, copy.as_file()) {
        Err(cause) if cause.raw_os_error().is_none() => return Err(refusal(&cause)),
        copied => copied.and_then(|()| copy.as_file().sync_all()).storage(ACTION)?,
    }
    if Archive::open(copy.path())?.members.len() != archive.members.len() {
        return Err(refusal(&"two members have one name"));
    }
    // Windows replaces no file that is open.
    drop(archive);
    copy.persist(content).storage(ACTION)?;
    let hashed = hash_file(content, &content.metadata().storage(ACTION)?, &|_| ())?;
    (profile.sha256, profile.size) = (hashed.sha256, hashed.size);
    profile.notes.push("It was packed again without its private files, so its hash is not the original's.".to_owned());
    Ok(())
}
