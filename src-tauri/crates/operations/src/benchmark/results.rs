//! A result folder: the frozen spec, and a slot with a data directory of its own for each trial.

use std::fs::File;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use study::{Code, Failure, Result};

use super::spec::sha256_of;
use crate::unusable;

const FROZEN_FILE: &str = "frozen.json";
const LOCK_FILE: &str = "benchmark.lock";

#[derive(Serialize, Deserialize)]
struct Frozen {
    parts: IndexMap<String, String>,
    /// By `TASK/seed-N`.
    slots: IndexMap<String, Slot>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Slot {
    /// Or the id of a conversation.
    pub run_id: String,
    /// The log as it was when the trial ended. From then on the slot never runs again.
    pub end: Option<LogMark>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct LogMark {
    pub events: u64,
    pub sha256: String,
}

pub(super) struct Results {
    pub folder: PathBuf,
    frozen: Frozen,
    _lock: File,
}

/// Held until the file is dropped, or the process ends.
pub(super) fn lock(folder: &Path, name: &str) -> Result<File> {
    let file = File::options().read(true).append(true).create(true).open(folder.join(name));
    let file = file.map_err(|cause| unusable(folder, cause))?;
    file.try_lock().map(|()| file).map_err(|_| {
        let message = format!("Another runtime is at work in {}.", folder.display());
        Failure::new(Code::Busy, message, "Wait for it, or stop it.")
    })
}

fn changed(folder: &Path, what: &str) -> Failure {
    Failure::new(
        Code::BenchmarkChanged,
        format!("{} holds results from before a change to {what}.", folder.display()),
        "Choose a new result folder, or undo the change. In a terminal: --out DIR.",
    )
}

impl Frozen {
    /// What the folder holds, if that is of this spec or is nothing.
    fn read(folder: &Path, parts: IndexMap<String, String>) -> Result<Self> {
        let path = folder.join(FROZEN_FILE);
        if !path.exists() {
            let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            return match folder.is_file() || entries.any(|entry| entry.file_name() != LOCK_FILE) {
                true => Err(unusable(folder, "it is not empty, and holds no benchmark")),
                false => Ok(Self { parts, slots: IndexMap::new() }),
            };
        }
        let text = std::fs::read(&path).map_err(|cause| unusable(&path, cause))?;
        let frozen: Self = serde_json::from_slice(&text).map_err(|cause| unusable(&path, cause))?;
        let gone = frozen.parts.keys().filter(|name| !parts.contains_key(*name));
        let differing = parts.keys().chain(gone).filter(|name| parts.get(*name) != frozen.parts.get(*name));
        match differing.map(String::as_str).collect::<Vec<_>>() {
            names if names.is_empty() => Ok(frozen),
            names => Err(changed(folder, &study::excerpt(&names.join(", "), 300))),
        }
    }
}

impl Results {
    /// Whether the folder could be opened. It changes nothing.
    pub fn check(folder: &Path, parts: IndexMap<String, String>) -> Result<()> {
        Frozen::read(folder, parts).map(drop)
    }

    pub fn open(folder: &Path, parts: IndexMap<String, String>) -> Result<Self> {
        Self::check(folder, parts.clone())?;
        let created = std::fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
        let folder = &created.map_err(|cause| unusable(folder, cause))?;
        let _lock = lock(folder, LOCK_FILE)?;
        let results = Self { folder: folder.to_owned(), frozen: Frozen::read(folder, parts)?, _lock };
        results.save().map(|()| results)
    }

    fn save(&self) -> Result<()> {
        host::write_private_file(&self.folder.join(FROZEN_FILE), format!("{:#}\n", json!(self.frozen)).as_bytes())
    }

    pub fn sha256(&self) -> String {
        sha256_of(&json!(self.frozen.parts))
    }

    pub fn require_unchanged(&self, part: &str, sha256: &str) -> Result<()> {
        let is_same = self.frozen.parts.get(part).is_some_and(|frozen| frozen == sha256);
        if is_same { Ok(()) } else { Err(changed(&self.folder, part)) }
    }

    pub fn data_directory(&self, slot: &str) -> PathBuf {
        self.folder.join("trials").join(slot)
    }

    pub fn slot(&self, name: &str) -> Option<&Slot> {
        self.frozen.slots.get(name)
    }

    /// `None` frees the slot.
    pub fn record(&mut self, name: &str, slot: Option<Slot>) -> Result<()> {
        match slot {
            Some(slot) => self.frozen.slots.insert(name.to_owned(), slot),
            None => self.frozen.slots.shift_remove(name),
        };
        self.save()
    }
}
