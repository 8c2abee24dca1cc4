//! Takes an attachment in, from a path or a stream. Nothing of it is kept unless all of it is.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use host::archives::MIB;
use host::write_private_file;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use study::{Attachment, Blob, Code, Failure, Profile, Result, SourceKind, StorageContext, TableOptions, TableProblem};
use tempfile::TempDir;
use utoipa::ToSchema;

use super::private::{is_opened, remove_private_files};
use super::{CONTENT, Placement, Staged, Staging, check_count, check_role};
use crate::files::{MAX_FILE_SIZE, Progress, copy_hashing, in_mib, name_of, read_unchanged, stamp, unreadable};
use crate::folder::{MAX_FOLDER_SIZE, PackedFolder, overrun, pack_folder, repack_folder};
use crate::linked::Listing;
use crate::profile::{describe_apart, describe_folder, describe_while_hashing, profile_packed, resolve, with_hash};
use crate::table::range::CellRange;

const STAGE: &str = "stage an attachment";
/// A client need not compress a folder, so its ZIP may hold the files in full and their names twice.
const MAX_FOLDER_UPLOAD: u64 = MAX_FOLDER_SIZE + 2 * MIB;

/// What a client says of the bytes that it sends.
#[derive(Debug, Clone)]
pub struct Upload {
    pub name: String,
    /// With `Directory`, the bytes are a ZIP of one folder.
    pub source_kind: SourceKind,
    pub size: Option<u64>,
    /// The names of the clutter that the client did not send.
    pub left_out: BTreeSet<String>,
}

/// An attachment that is being read.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Transfer {
    pub name: String,
    pub done_bytes: u64,
    /// Zero while it is not known.
    pub total_bytes: u64,
}

pub struct Reading {
    name: String,
    draft: Option<String>,
    done: AtomicU64,
    total: AtomicU64,
}

impl Reading {
    fn advance(&self, bytes: u64) {
        self.done.fetch_add(bytes, Ordering::Relaxed);
    }
}

/// An attachment's content in a folder of its own, which is removed unless it is committed.
struct Prepared {
    folder: TempDir,
    profile: Profile,
    problem: Option<TableProblem>,
    fingerprint: Option<String>,
}

impl Staging {
    /// Stages a file or a folder of this machine. A table that needs a choice is staged with its `problem`.
    pub fn stage_path(&self, path: &Path, placement: Placement) -> Result<Attachment> {
        self.check_room(&self.records.lock(), &placement.draft)?;
        let source = resolve(path)?;
        let name = name_of(if path.file_name().is_some() { path } else { &source });
        let prepared = self.prepare_path(&source, &name, &placement)?;
        self.commit(prepared, name, Some(&source), placement, None)
    }

    /// Stages bytes as they arrive, in constant memory.
    pub fn stage_stream(&self, upload: Upload, bytes: impl Read, placement: Placement) -> Result<Attachment> {
        self.check_room(&self.records.lock(), &placement.draft)?;
        let Upload { name, source_kind, size, left_out } = upload;
        let is_path = name.contains(['/', '\\', '\0']) || matches!(&*name, "." | "..") || host::is_reserved_name(&name);
        if name.is_empty() || name.len() > 255 || is_path {
            let message = format!("{name:?} is not the name of a file.");
            return Err(Failure::new(Code::AttachmentUnsafe, message, "Give a name of up to 255 bytes, with no path."));
        }
        let is_folder = source_kind == SourceKind::Directory;
        let limit = if is_folder { MAX_FOLDER_UPLOAD } else { MAX_FILE_SIZE };
        let check_size = |size: u64| match is_folder {
            true if size > limit => {
                Err(overrun(format!("{name:?} is past the limit of {} for a folder.", in_mib(MAX_FOLDER_SIZE))))
            }
            true => Ok(()),
            false => check_file_size(&name, size),
        };
        check_size(size.unwrap_or(0))?;
        let folder = self.new_folder()?;
        let content = folder.path().join(CONTENT);
        let hashed = save(&name, bytes.take(limit + 1), &content, &|_| ())?;
        check_size(hashed.size)?;
        let (profile, problem) = if is_folder {
            let mut packed = repack_folder(&name, &content)?;
            packed.left_out.extend(left_out);
            save_folder(&packed, &content, &name, &placement.options)?
        } else {
            let (profile, problem) = describe_apart(&content, &name, &placement.options)?;
            (with_hash(profile, hashed), problem)
        };
        let prepared = Prepared { folder, profile, problem, fingerprint: None };
        self.commit(prepared, name, None, Placement { link: false, ..placement }, None)
    }

    /// Reads the source again. The new attachment takes the old one's place, which stays if this fails.
    pub fn restage(&self, id: &str) -> Result<Attachment> {
        let old = self.get(id)?;
        let Some(source) = &old.source else {
            let message = format!("{:?} was uploaded, so its source is not known.", old.name);
            return Err(Failure::invalid_request(message, "Remove it and attach it again."));
        };
        let mut placement =
            Placement { draft: old.draft.clone(), link: old.linked, role: old.role, options: old.options.clone() };
        let source = resolve(Path::new(source))?;
        let mut prepared = self.prepare_path(&source, &old.name, &placement);
        let holding = still_holding(&old, prepared.as_ref().ok().map(|it| &it.profile));
        if holding != old.options {
            placement.options = holding;
            drop(prepared);
            prepared = self.prepare_path(&source, &old.name, &placement).map(|mut it| {
                it.profile.notes.push("The lines have changed, so an earlier choice of lines was dropped.".to_owned());
                it
            });
        }
        let prepared = prepared?;
        self.commit(prepared, old.name.clone(), Some(&source), placement, Some(&old))
    }

    fn prepare_path(&self, source: &Path, name: &str, placement: &Placement) -> Result<Prepared> {
        // The token and other studies' sealed rows are in there.
        if source.starts_with(&self.data) || self.data.starts_with(source) {
            return Err(Failure::new(
                Code::AttachmentUnsafe,
                format!("{source:?} holds, or is part of, the data directory, which jobs must not see."),
                "Attach something outside it.",
            ));
        }
        let reading = self.begin_reading(name, &placement.draft);
        let progress = |bytes| reading.advance(bytes);
        let metadata = source.metadata().map_err(|cause| unreadable(source, cause))?;
        let folder = self.new_folder()?;
        let content = folder.path().join(CONTENT);
        let fingerprint;
        let (profile, problem) = if metadata.is_dir() && !placement.link {
            let packed = pack_folder(source)?;
            fingerprint = packed.fingerprint.clone();
            save_folder(&packed, &content, name, &placement.options)?
        } else if metadata.is_dir() {
            crate::table::refuse_any(name, &placement.options)?;
            let listing = Listing::of(source)?;
            fingerprint = Some(listing.fingerprint());
            reading.total.store(listing.size(), Ordering::Relaxed);
            (listing.profile(&progress)?, None)
        } else {
            fingerprint = Some(stamp(&metadata));
            reading.total.store(metadata.len(), Ordering::Relaxed);
            if !placement.link {
                check_file_size(name, metadata.len())?;
            }
            read_unchanged(source, &metadata, |file| {
                let describe = || describe_apart(source, name, &placement.options);
                describe_while_hashing(describe, || match placement.link {
                    true => copy_hashing(source, file, std::io::sink(), &progress),
                    false => save(name, file.take(metadata.len()), &content, &progress),
                })
            })?
        };
        Ok(Prepared { folder, profile, problem, fingerprint })
    }

    fn commit(
        &self,
        mut prepared: Prepared,
        name: String,
        source: Option<&Path>,
        placement: Placement,
        replaced: Option<&Attachment>,
    ) -> Result<Attachment> {
        check_role(placement.role, &prepared.profile)?;
        if is_opened(&prepared.profile, &placement.options)
            && prepared.profile.source_kind == SourceKind::File
            && !placement.link
        {
            remove_private_files(&prepared.folder.path().join(CONTENT), &name, &mut prepared.profile)?;
        }
        let source = source.map(|path| path.to_str().ok_or_else(|| unreadable(path, "its path is not valid Unicode")));
        let attachment = Attachment {
            id: hex::encode(rand::random::<[u8; 12]>()),
            name,
            staged_at: replaced.map_or_else(Timestamp::now, |old| old.staged_at),
            draft: placement.draft,
            source: source.transpose()?.map(str::to_owned),
            origin: None,
            linked: placement.link,
            changed: false,
            role: placement.role,
            options: placement.options,
            profile: prepared.profile,
            problem: prepared.problem,
            script: None,
        };
        let record =
            Staged { attachment: attachment.clone(), fingerprint: prepared.fingerprint, kept_since: Timestamp::now() };
        record.write(prepared.folder.path())?;
        {
            let mut records = self.records.lock();
            if replaced.is_none() {
                self.check_room(&records, &attachment.draft)?;
            }
            self.share_content(&records, &attachment, prepared.folder.path());
            std::fs::rename(prepared.folder.path(), self.root.join(&attachment.id)).storage(STAGE)?;
            records.insert(attachment.id.clone(), record);
        }
        // A plan may still name the old one.
        self.release(&Vec::from_iter(replaced.map(|old| old.id.clone())))?;
        Ok(attachment)
    }

    /// A contract that is run again and again stages the same bytes each time, and they need the disk only once.
    fn share_content(&self, records: &HashMap<String, Staged>, new: &Attachment, folder: &Path) {
        let is_twin = |old: &&Attachment| !new.linked && !old.linked && old.profile.sha256 == new.profile.sha256;
        if let Some(twin) = records.values().map(|record| &record.attachment).find(is_twin) {
            let shared = folder.join("shared");
            // Where the file system has no hard links, the copy stays.
            let _ = std::fs::hard_link(self.content(twin), &shared)
                .and_then(|()| std::fs::rename(&shared, folder.join(CONTENT)));
        }
    }

    fn new_folder(&self) -> Result<TempDir> {
        tempfile::Builder::new().prefix(".").tempdir_in(&self.root).storage(STAGE)
    }

    fn check_room(&self, records: &HashMap<String, Staged>, draft: &Option<String>) -> Result<()> {
        let held = records.values().filter(|record| draft.is_some() && record.attachment.draft == *draft);
        check_count(held.count() + 1)
    }

    fn begin_reading(&self, name: &str, draft: &Option<String>) -> Arc<Reading> {
        let reading =
            Arc::new(Reading { name: name.to_owned(), draft: draft.clone(), done: 0.into(), total: 0.into() });
        let mut readings = self.readings.lock();
        readings.retain(|reading| reading.strong_count() > 0);
        readings.push(Arc::downgrade(&reading));
        reading
    }

    /// How far the paths that are being staged have been read.
    pub fn transfers(&self, draft: &str) -> Vec<Transfer> {
        let readings = self.readings.lock();
        let readings = readings.iter().filter_map(std::sync::Weak::upgrade);
        let describe = |reading: Arc<Reading>| Transfer {
            name: reading.name.clone(),
            done_bytes: reading.done.load(Ordering::Relaxed),
            total_bytes: reading.total.load(Ordering::Relaxed),
        };
        readings.filter(|reading| reading.draft.as_deref() == Some(draft)).map(describe).collect()
    }
}

fn save(name: &str, bytes: impl Read, to: &Path, progress: Progress) -> Result<Blob> {
    let file = File::create(to).storage(STAGE)?;
    let hashed = copy_hashing(Path::new(name), bytes, &file, progress)?;
    file.sync_all().storage(STAGE)?;
    Ok(hashed)
}

fn save_folder(
    packed: &PackedFolder,
    to: &Path,
    name: &str,
    options: &TableOptions,
) -> Result<(Profile, Option<TableProblem>)> {
    write_private_file(to, &packed.zip)?;
    describe_folder(profile_packed(packed)?, to, name, options, describe_apart)
}

fn check_file_size(name: &str, size: u64) -> Result<()> {
    if size <= MAX_FILE_SIZE {
        return Ok(());
    }
    Err(Failure::new(
        Code::AttachmentLimit,
        format!("{name:?} is past the limit of 2 GiB for a file that is copied."),
        "Link it, which leaves it where it is.",
    ))
}

/// Line numbers hold for new content only if it starts as the old did, and an old last row would cut new rows off.
fn still_holding(old: &Attachment, new: Option<&Profile>) -> TableOptions {
    let start = |profile: &Profile| {
        let table = profile.table.as_ref()?;
        Some((
            table.columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>(),
            table.preview.first()?.clone(),
        ))
    };
    let options = old.options.clone();
    let ends_at_a_line = CellRange::of(&options).is_some_and(|range| range.last_row.is_some());
    match new {
        Some(new) if new.sha256 == old.profile.sha256 => options,
        Some(new) if !ends_at_a_line && start(new).is_some_and(|new| Some(new) == start(&old.profile)) => {
            TableOptions { last_row: None, ..options }
        }
        _ => TableOptions {
            range: None,
            header_rows: None,
            table: None,
            header_row: None,
            first_row: None,
            last_row: None,
            ..options
        },
    }
}
