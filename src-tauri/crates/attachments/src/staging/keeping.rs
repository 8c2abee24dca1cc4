//! Staged attachments in a backup, for the plans that wait for them and for follow-ups.

use std::fs::File;
use std::io::Read;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use study::{Attachment, Code, Failure, Result, StorageContext};

use super::{CONTENT, Staged, Staging};
use crate::files::copy_hashing;

const RESTORING: &str = "restore an attachment";

/// All of a staged attachment but its bytes.
#[derive(Serialize, Deserialize)]
pub struct Kept(Staged);

impl Kept {
    /// From a run's record, for when the staged copy has expired or been removed.
    pub fn of(attachment: Attachment) -> Self {
        let attachment = Attachment { draft: None, ..attachment };
        Self(Staged { attachment, fingerprint: None, kept_since: Timestamp::now() })
    }

    pub fn attachment(&self) -> &Attachment {
        &self.0.attachment
    }
}

impl Staging {
    /// Those that a study has taken.
    pub fn kept(&self) -> Vec<Kept> {
        self.records.lock().values().filter(|record| record.attachment.draft.is_none()).cloned().map(Kept).collect()
    }

    /// False if it is here already. A linked one has no `content`.
    pub fn take_back(&self, Kept(record): Kept, content: impl Read) -> Result<bool> {
        let record = Staged { kept_since: Timestamp::now(), ..record };
        let Attachment { id, name, linked, profile, .. } = &record.attachment;
        if self.get(id).is_ok() {
            return Ok(false);
        }
        let damaged =
            || Failure::new(Code::ArtifactCorrupt, format!("The copy of {name:?} is damaged."), "Try another backup.");
        // An id names a folder.
        hex::decode(id).ok().filter(|bytes| !bytes.is_empty()).ok_or_else(damaged)?;
        let folder = tempfile::Builder::new().prefix(".").tempdir_in(&self.root).storage(RESTORING)?;
        if !linked {
            let file = File::create(folder.path().join(CONTENT)).storage(RESTORING)?;
            if copy_hashing(name.as_ref(), content, &file, &|_| ())?.sha256 != profile.sha256 {
                return Err(damaged());
            }
            file.sync_all().storage(RESTORING)?;
        }
        record.write(folder.path())?;
        std::fs::rename(folder.path(), self.root.join(id)).storage(RESTORING)?;
        self.records.lock().insert(id.clone(), record);
        Ok(true)
    }
}
