//! Measures and lists what a job wrote, without following a link.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use study::{Code, Failure, Result};
use walkdir::{DirEntry, WalkDir};

use crate::diagnosis::Breach;
use crate::files::is_plain_name;
use crate::folder::JobFolder;
use crate::limits::{MIB, ResourceLimits};
use crate::logs::open_progress;
use crate::outcome::OutputFile;
use crate::system;

const MOST_FILES: usize = 200_000;
const MOST_OUTPUTS: usize = 10_000;
const MOST_PROGRESS_LINES: usize = 2_000_000;

/// Counts the lines of `progress.jsonl` as it grows, since each becomes an event in the log.
#[derive(Default)]
pub(super) struct ProgressCount {
    offset: u64,
    lines: usize,
}

impl ProgressCount {
    /// Reads on by at most `bytes`. After a breach, `offset` is where the limit was reached.
    pub fn breach(&mut self, folder: JobFolder, bytes: u64) -> Option<Breach> {
        let mut file = open_progress(folder, File::options().read(true)).ok()?;
        file.seek(SeekFrom::Start(self.offset)).ok()?;
        let mut reader = BufReader::with_capacity(64 << 10, file.take(bytes));
        while !reader.fill_buf().ok()?.is_empty() {
            if self.lines == MOST_PROGRESS_LINES {
                return Some(Breach::Progress(MOST_PROGRESS_LINES));
            }
            let end = memchr::memchr(b'\n', reader.buffer());
            let length = end.map_or(reader.buffer().len(), |end| end + 1);
            reader.consume(length);
            (self.offset, self.lines) = (self.offset + length as u64, self.lines + usize::from(end.is_some()));
        }
        None
    }
}

/// Drops the lines beyond the limit, once the job's processes have all ended.
pub(super) fn cut_progress(folder: JobFolder) -> Option<Breach> {
    let mut count = ProgressCount::default();
    let breach = count.breach(folder, u64::MAX)?;
    open_progress(folder, File::options().write(true)).and_then(|file| file.set_len(count.offset)).ok();
    Some(breach)
}

pub(super) fn workspace_breach(folder: JobFolder, limits: &ResourceLimits, unnamed_bytes: u64) -> Option<Breach> {
    let mut bytes = unnamed_bytes;
    for (count, entry) in WalkDir::new(folder.writable()).into_iter().enumerate() {
        match entry.and_then(|entry| entry.metadata()) {
            Ok(file) => bytes = bytes.saturating_add(system::allocated_bytes(&file)),
            Err(error) => match error.io_error().map(std::io::Error::kind) {
                Some(ErrorKind::PermissionDenied | ErrorKind::InvalidFilename) => return Some(Breach::WorkspaceHidden),
                // The job has just removed or replaced it.
                _ => continue,
            },
        }
        if count > MOST_FILES {
            return Some(Breach::WorkspaceFiles(MOST_FILES));
        }
    }
    (bytes >= limits.workspace_mib.saturating_mul(MIB)).then_some(Breach::WorkspaceSize)
}

/// The regular files in `outputs/` of a job whose processes have all ended, and the first thing wrong with them.
pub(super) fn outputs(folder: JobFolder, required: &[String]) -> (Vec<OutputFile>, Option<Failure>) {
    let root = folder.outputs();
    let entries = WalkDir::new(&root).follow_root_links(false).sort_by_file_name().into_iter().flatten();
    let entries: Vec<_> = entries.filter(|entry| !entry.file_type().is_dir()).take(MOST_OUTPUTS + 1).collect();
    if entries.len() > MOST_OUTPUTS {
        let message = format!("The job left more than {MOST_OUTPUTS} files in outputs/.");
        return (Vec::new(), Some(Failure::new(Code::JobLimit, message, "Gather small results in one file.")));
    }
    let (mut files, mut refusal) = (Vec::new(), None);
    for entry in entries {
        match output_file(&root, &entry) {
            Ok(file) => files.push(file),
            Err(failure) => refusal = refusal.or(Some(failure)),
        }
    }
    let missing = required.iter().find(|&name| files.iter().all(|file| file.name != *name)).map(|name| {
        Failure::new(
            Code::OutputMissing,
            format!("The job ended without writing outputs/{name}."),
            format!("Write outputs/{name} before the script ends."),
        )
    });
    (files, refusal.or(missing))
}

fn output_file(root: &Path, entry: &DirEntry) -> Result<OutputFile> {
    let relative = entry.path().strip_prefix(root).map_err(Failure::internal)?;
    let rejected = |why: &str| {
        Failure::new(
            Code::PathRejected,
            format!("{:?} {why}.", Path::new("outputs").join(relative)),
            "Leave only regular files with plain names in outputs/.",
        )
    };
    if !entry.file_type().is_file() {
        return Err(rejected("is a link or a special file"));
    }
    let name = relative.to_str().map(|name| name.replace(std::path::MAIN_SEPARATOR, "/"));
    let name = name.filter(|name| is_plain_name(name)).ok_or_else(|| rejected("is not a plain name"))?;
    // The outcome names this file, so the file has to reach the disk first.
    let size = system::sync_file(entry.path()).and_then(|()| entry.path().symlink_metadata());
    let size = size.map_err(|cause| rejected(&format!("cannot be read: {cause}")))?.len();
    Ok(OutputFile { name, path: entry.path().to_owned(), size })
}
