//! Keeps attachments in the data directory until a study uses them, across restarts.

mod intake;
mod keeping;
mod marking;
mod private;
mod watch;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use host::archives::Archive;
use host::{Folders, create_private_folder, write_private_file};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use study::{
    Attachment, AttachmentRole, Blob, Code, Failure, MAX_ATTACHMENTS, Profile, Result, SourceKind, StorageContext,
    TABLE_RULES, TableOptions,
};

use self::intake::Reading;
pub use self::intake::{Transfer, Upload};
pub use self::keeping::Kept;
use self::private::is_opened;
use self::watch::Watch;
use crate::bundle::profile_archive;
use crate::files::name_of;
use crate::linked::check_linked;
use crate::profile::{describe_apart, describe_folder, with_hash};
use crate::recipes::Recipes;
use crate::table::refuse_any;

const RECORD: &str = "attachment.json";
const CONTENT: &str = "content";
/// How long an attachment is kept after it was staged or last used, for a waiting plan or a follow-up.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);

/// How an attachment is to be staged.
#[derive(Debug, Clone, Default)]
pub struct Placement {
    pub draft: Option<String>,
    /// Leaves it at its path, and makes no copy.
    pub link: bool,
    pub role: AttachmentRole,
    pub options: TableOptions,
}

#[derive(Clone, Serialize, Deserialize)]
struct Staged {
    attachment: Attachment,
    /// Of the source, just before it was read.
    fingerprint: Option<String>,
    kept_since: Timestamp,
}

#[derive(Clone)]
pub struct Staging {
    pub recipes: Recipes,
    data: PathBuf,
    root: PathBuf,
    /// Holding this lock is also the right to change what is on disk.
    records: Arc<Mutex<HashMap<String, Staged>>>,
    watches: Arc<Mutex<HashMap<String, Watch>>>,
    readings: Arc<Mutex<Vec<std::sync::Weak<Reading>>>>,
}

impl Staging {
    /// Only the owner of the data directory may open it, and once: it sweeps away what is half staged or expired.
    pub fn open(folders: &Folders) -> Result<Self> {
        let root = folders.data.join("staging");
        create_private_folder(&root)?;
        let mut records = HashMap::new();
        for entry in std::fs::read_dir(&root).storage("list the attachments")? {
            let folder = entry.storage("list the attachments")?.path();
            let is_half_staged = name_of(&folder).starts_with('.');
            let record = std::fs::read(folder.join(RECORD)).ok();
            match record.and_then(|json| serde_json::from_slice::<Staged>(&json).ok()) {
                None if !is_half_staged => tracing::warn!("{} holds no readable attachment", folder.display()),
                Some(record) if !is_half_staged && !record.is_expired() => {
                    records.insert(record.attachment.id.clone(), record);
                }
                _ => std::fs::remove_dir_all(&folder).storage("remove an old attachment")?,
            }
        }
        let data = folders.data.canonicalize().storage("find the data directory")?;
        let records = Arc::new(Mutex::new(records));
        Ok(Self {
            recipes: Recipes::new(folders),
            data,
            root,
            records,
            watches: Arc::default(),
            readings: Arc::default(),
        })
    }

    /// As it was staged. Only `list` says whether its source has changed.
    pub fn get(&self, id: &str) -> Result<Attachment> {
        self.records.lock().get(id).map(|record| record.attachment.clone()).ok_or_else(|| not_found(id))
    }

    /// Those of a draft and those with the given ids, oldest first. Their sources are watched from now on.
    pub fn list(&self, draft: Option<&str>, ids: &[&str]) -> Vec<Attachment> {
        let is_listed = |record: &&Staged| {
            ids.contains(&&*record.attachment.id) || (draft.is_some() && record.attachment.draft.as_deref() == draft)
        };
        let mut listed: Vec<_> = self.records.lock().values().filter(is_listed).cloned().collect();
        listed.sort_by_key(|record| record.attachment.staged_at);
        let mut watches = self.watches.lock();
        watches.retain(|_, watch| watch.is_in_use());
        let mark = |Staged { attachment, fingerprint, .. }| {
            let changed = attachment.source.as_ref().is_some_and(|source| {
                let watch = watches.entry(attachment.id.clone()).or_insert_with(|| Watch::start(Path::new(source)));
                fingerprint.is_some() && *watch.fingerprint() != fingerprint
            });
            Attachment { changed, ..attachment }
        };
        listed.into_iter().map(mark).collect()
    }

    /// Sets the role, or reads it again with other options. Nothing changes if that fails.
    pub fn update(&self, id: &str, role: Option<AttachmentRole>, options: Option<TableOptions>) -> Result<Attachment> {
        let mut attachment = self.get(id)?;
        let is_folder = attachment.profile.source_kind == SourceKind::Directory;
        if let Some(options) = options.clone().filter(|_| is_folder) {
            let (content, old) = (self.content(&attachment), attachment.profile.clone());
            if attachment.linked {
                refuse_any(&attachment.name, &options)?;
            } else {
                let hashed = Blob { sha256: old.sha256.clone(), size: old.size };
                let packed = match old.bundle {
                    Some(_) => old,
                    None => profile_archive(Archive::open(&content)?, SourceKind::Directory, hashed, BTreeSet::new())?,
                };
                let (profile, problem) = describe_folder(packed, &content, &attachment.name, &options, describe_apart)?;
                attachment = Attachment { profile, problem, options, ..attachment };
            }
        } else if let Some(options) = options {
            let hashed = Blob { sha256: attachment.profile.sha256.clone(), size: attachment.profile.size };
            let (profile, problem) = describe_apart(&self.content(&attachment), &attachment.name, &options)?;
            // Staging takes private files out of an archive, and none out of a file.
            if is_opened(&profile, &options) != is_opened(&attachment.profile, &attachment.options) {
                let message = format!("{:?} cannot change between an archive and a plain file.", attachment.name);
                return Err(Failure::invalid_request(message, "Attach it again, with the options that you want."));
            } else if profile.bundle.is_none() || attachment.profile.bundle.is_none() {
                attachment = Attachment { profile: with_hash(profile, hashed), problem, options, ..attachment };
                marking::note_the_script(&mut attachment);
            }
        }
        attachment.role = role.unwrap_or(attachment.role);
        check_role(attachment.role, &attachment.profile)?;
        self.rewrite(id, |record| record.attachment = attachment)?;
        self.get(id)
    }

    fn rewrite(&self, id: &str, change: impl FnOnce(&mut Staged)) -> Result<()> {
        let mut records = self.records.lock();
        let record = records.get_mut(id).ok_or_else(|| not_found(id))?;
        change(record);
        record.write(&self.root.join(id))
    }

    /// Removes the staged copy. The source is never touched.
    pub fn remove(&self, id: &str) -> Result<()> {
        let Attachment { script, draft, .. } = self.records.lock().remove(id).ok_or_else(|| not_found(id))?.attachment;
        // Its card was all that showed of its original.
        script.filter(|_| draft.is_some()).into_iter().for_each(|script| drop(self.remove(&script.original)));
        self.watches.lock().remove(id);
        // After the rename, a crash leaves only what the next start sweeps away.
        let removed = self.root.join(format!(".{id}"));
        std::fs::rename(self.root.join(id), &removed).storage("remove an attachment")?;
        std::fs::remove_dir_all(removed).storage("remove an attachment")
    }

    /// Takes attachments off their draft, once a study has them.
    pub fn release(&self, ids: &[String]) -> Result<()> {
        for id in ids {
            self.watches.lock().remove(id);
            self.rewrite(id, |record| (record.attachment.draft, record.kept_since) = (None, Timestamp::now()))?;
        }
        Ok(())
    }

    pub fn note_origin(&self, id: &str, origin: &study::ConnectorCall) -> Result<()> {
        self.rewrite(id, |record| record.attachment.origin = Some(origin.clone()))
    }

    /// The attachments of one study, if all are fit for use. They then leave their draft.
    pub fn ready(&self, ids: &[String]) -> Result<Vec<Attachment>> {
        check_count(ids.len())?;
        let check = |id: &String| {
            let mut attachment = self.get(id)?;
            if attachment.linked {
                check_linked(&self.content(&attachment), &attachment.profile)?;
            }
            let profiled_by = attachment.options_as_profiled().rules;
            if profiled_by.is_some_and(|rules| rules != attachment.options.rules.unwrap_or(TABLE_RULES)) {
                attachment = self.profile_again(attachment)?;
            }
            attachment.problem.take().map_or(Ok(attachment), |problem| Err(problem.failure))
        };
        let attachments = ids.iter().map(check).collect::<Result<_>>()?;
        self.release(ids)?;
        Ok(attachments)
    }

    /// A new study reads a table by today's rules, so it needs the profile and the answers that go with them.
    fn profile_again(&self, old: Attachment) -> Result<Attachment> {
        let mut attachment = self.update(&old.id, None, Some(old.options))?;
        // One that a plan or a run has taken has no card any more.
        if let Some(problem) = attachment.problem.as_mut().filter(|_| old.draft.is_none()) {
            let remedy = "It was attached before this was checked. Attach it again under the same name.";
            problem.failure.hint = format!("{remedy} {}", problem.failure.hint);
            self.rewrite(&old.id, |record| record.attachment = attachment.clone())?;
        }
        Ok(attachment)
    }

    /// For what is worked out from an attachment, and is to go when it goes. `None` once it has gone.
    pub fn folder(&self, attachment: &Attachment) -> Option<PathBuf> {
        self.records.lock().contains_key(&attachment.id).then(|| self.root.join(&attachment.id))
    }

    /// Where the original's bytes are: a folder's ZIP, or the source of a linked attachment.
    pub fn content(&self, attachment: &Attachment) -> PathBuf {
        match &attachment.source {
            Some(source) if attachment.linked => source.into(),
            _ => self.root.join(&attachment.id).join(CONTENT),
        }
    }
}

impl Staged {
    fn is_expired(&self) -> bool {
        Timestamp::now().duration_since(self.kept_since) > KEPT_FOR
    }

    fn write(&self, folder: &Path) -> Result<()> {
        write_private_file(&folder.join(RECORD), &serde_json::to_vec(self).map_err(Failure::internal)?)
    }
}

fn check_count(count: usize) -> Result<()> {
    if count <= MAX_ATTACHMENTS {
        return Ok(());
    }
    Err(Failure::new(
        Code::AttachmentLimit,
        format!("A study takes at most {MAX_ATTACHMENTS} attachments."),
        "Put related files in a folder, which counts as one.",
    ))
}

fn check_role(role: AttachmentRole, profile: &Profile) -> Result<()> {
    if role == AttachmentRole::Data || profile.bundle.is_some() {
        return Ok(());
    }
    Err(Failure::invalid_request(
        "Only a folder or a ZIP can be source code or a reference solver.",
        "Put the file in a folder, and attach that.",
    ))
}

fn not_found(id: &str) -> Failure {
    Failure::new(Code::NotFound, format!("No attachment has the id {id:?}."), "Attach it again.")
}
