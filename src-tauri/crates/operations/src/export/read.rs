//! Checking a crate against its hashes, and reading it. All of it is untrusted, and none of it is run.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use host::archives::{Archive, MIB};
use host::copy_and_hash;
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use study::{Code, Contract, Failure, Result, RunState, StorageContext};
use tempfile::TempDir;
use utoipa::ToSchema;

use super::conversation::ConversationRecord;
use super::{CONVERSATION_FILE, Contents, CrateRecord, METADATA_FILE, RECIPE_FILE, SEAL_FILE, STUDY_FILE, metadata};
use crate::Operations;

const READING: &str = "unpack the crate";
const LARGEST_CRATE: u64 = 16 * 1024 * MIB;
const LARGEST_RECORD: u64 = 64 * MIB;
const LARGEST_SHOWN: u64 = MIB;
const MOST_SHOWN: usize = 50;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CrateProblem {
    pub path: String,
    /// It completes a sentence that begins with the path.
    pub problem: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CrateFile {
    pub path: String,
    pub size: u64,
    pub sha256: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CrateText {
    pub path: String,
    pub text: String,
}

/// The hashes show damage and edits. They do not show who made the crate, or that what it claims is true.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct OpenedCrate {
    /// Every file is listed, and has its hash.
    pub ok: bool,
    pub problems: Vec<CrateProblem>,
    pub files: Vec<CrateFile>,
    /// This and all that follows is given only for a crate with no problem.
    pub run: Option<RunState>,
    /// In place of `run`, for the crate of a conversation.
    pub plan_id: Option<String>,
    pub can_be_reproduced: bool,
    /// The inputs that a reproduction has to be given, each with the name that its file had.
    pub lacking_inputs: IndexMap<String, String>,
    pub report: Option<String>,
    /// The report's figures, as SVG.
    pub figures: Vec<CrateText>,
    /// The contract, and the scripts of the winning path.
    pub code: Vec<CrateText>,
}

pub(super) struct Unpacked {
    pub scratch: TempDir,
    pub contents: Contents,
    pub problems: Vec<CrateProblem>,
}

pub(super) fn invalid(message: impl Into<String>) -> Failure {
    Failure::new(Code::CrateInvalid, message, "Give the ZIP as it was exported, or ask for it again.")
}

/// What macOS adds to a folder that it shows, or to a ZIP that it writes.
fn is_added_by_macos(path: &str) -> bool {
    path.split('/').any(|name| name == "__MACOSX" || name == ".DS_Store" || name.starts_with("._"))
}

impl Unpacked {
    pub fn root(&self) -> PathBuf {
        self.scratch.path().join("crate")
    }

    /// Only a member can be read, so no path that the crate names leads out of it.
    pub fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>> {
        match self.contents.get(path) {
            Some(blob) if blob.size <= limit => std::fs::read(self.root().join(path)).storage(READING),
            Some(_) => Err(invalid(format!("{path} is larger than {} MiB.", limit / MIB))),
            None => Err(invalid(format!("The crate has no {path}."))),
        }
    }

    pub fn place_of(&self, path: &str) -> Result<PathBuf> {
        self.contents
            .get(path)
            .map(|_| self.root().join(path))
            .ok_or_else(|| invalid(format!("The crate has no {path}.")))
    }

    pub fn text(&self, path: &str) -> Result<String> {
        self.read(path, LARGEST_SHOWN).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    fn json<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        serde_json::from_slice(&self.read(path, LARGEST_RECORD)?)
            .map_err(|cause| invalid(format!("{path} cannot be read: {cause}")))
    }

    pub fn record(&self) -> Result<CrateRecord> {
        self.json(STUDY_FILE)
    }

    pub fn recipe(&self) -> Result<Contract> {
        Contract::unchecked(self.text(RECIPE_FILE)?.into())
    }

    /// A recipe that cannot be read is refused when it is to be run.
    pub fn lacking_inputs(&self) -> IndexMap<String, String> {
        let inputs = self.recipe().into_iter().flat_map(|recipe| recipe.inputs);
        let lacking = inputs.filter(|(_, path)| !self.contents.contains_key(path));
        lacking.map(|(name, path)| (name, super::paths::file_name(&path).to_owned())).collect()
    }

    pub fn is_of_a_conversation(&self) -> bool {
        self.contents.contains_key(CONVERSATION_FILE)
    }

    pub fn conversation(&self) -> Result<ConversationRecord> {
        self.json(CONVERSATION_FILE)
    }

    fn report(&mut self, path: &str, problem: &str) {
        self.problems.push(CrateProblem { path: path.to_owned(), problem: problem.to_owned() });
    }

    fn check_hashes(&mut self) -> Result<()> {
        let Some(description) = self.contents.get(METADATA_FILE) else { return Ok(()) };
        if self.text(SEAL_FILE).ok() != Some(metadata::seal(description)) {
            self.report(METADATA_FILE, &format!("does not have the hash that {SEAL_FILE} gives"));
            return Ok(());
        }
        let listed = metadata::hashes(&self.read(METADATA_FILE, LARGEST_RECORD)?)
            .map_err(|cause| invalid(format!("{METADATA_FILE} cannot be read: {cause}")))?;
        let mut unlisted = self.contents.clone();
        unlisted.retain(|path, _| path != METADATA_FILE && path != SEAL_FILE);
        let damaged: std::collections::HashSet<_> = self.problems.iter().map(|it| it.path.clone()).collect();
        for (path, sha256) in listed.iter().filter(|(path, _)| !damaged.contains(path)) {
            match unlisted.swap_remove(path) {
                Some(found) if found.sha256 == *sha256 => {}
                Some(_) => self.report(path, "has changed"),
                None => self.report(path, "is missing"),
            }
        }
        self.contents.retain(|path, _| !(unlisted.contains_key(path) && is_added_by_macos(path)));
        unlisted.keys().filter(|path| !is_added_by_macos(path)).for_each(|path| self.report(path, "is not listed"));
        Ok(())
    }
}

impl Operations {
    pub(super) fn unpack(&self, zip: impl Read) -> Result<Unpacked> {
        let scratch = self.services.store.blobs.scratch()?;
        let copy = scratch.path().join("crate.zip");
        let copied = File::create(&copy).and_then(|mut to| std::io::copy(&mut zip.take(LARGEST_CRATE + 1), &mut to));
        if copied.storage(READING)? > LARGEST_CRATE {
            return Err(invalid("The crate is larger than 16 GiB."));
        }
        let mut archive = Archive::open(&copy).map_err(|cause| invalid(cause.message))?;
        if let Some(hazard) = archive.hazards().into_iter().next() {
            return Err(invalid(hazard.message));
        }
        // Further down, such a name may be that of a job's output.
        archive.members.retain(|member| !is_added_by_macos(member.path.split('/').next().unwrap_or_default()));
        // Packing the unpacked folder again puts it all under one name.
        let outer = archive.root().map_or(0, |root| root.len() + 1);
        if !archive.members.iter().any(|member| &member.path[outer..] == METADATA_FILE) {
            return Err(invalid(format!("The archive has no {METADATA_FILE}, so it is not a crate.")));
        }
        let mut unpacked = Unpacked { scratch, contents: Contents::new(), problems: Vec::new() };
        // One by one, so that a damaged member is named and the others are still checked.
        for member in std::mem::take(&mut archive.members) {
            let path = member.path[outer..].to_owned();
            archive.members = vec![member];
            let folder = archive.root().filter(|_| outer == 0).unwrap_or_default().to_owned();
            match archive.unpack(&unpacked.root().join(folder)) {
                Err(cause) if cause.code == Code::StorageError => return Err(cause),
                Err(_) => unpacked.report(&path, "is damaged"),
                Ok(()) => {
                    let hashed =
                        File::open(unpacked.root().join(&path)).and_then(|it| copy_and_hash(it, std::io::sink()));
                    unpacked.contents.insert(path, hashed.storage(READING)?);
                }
            }
        }
        std::fs::remove_file(copy).storage(READING)?;
        unpacked.check_hashes().map(|()| unpacked)
    }

    pub(super) fn unpack_sound(&self, zip: impl Read) -> Result<Unpacked> {
        let unpacked = self.unpack(zip)?;
        match unpacked.problems.first() {
            Some(first) => Err(invalid(format!("The crate fails its check: {} {}.", first.path, first.problem))),
            None => Ok(unpacked),
        }
    }

    /// Nothing of the crate stays in the data directory.
    pub fn open_crate(&self, zip: impl Read) -> Result<OpenedCrate> {
        let unpacked = self.unpack(zip)?;
        let files = unpacked.contents.iter();
        let files = files.map(|(path, it)| CrateFile { path: path.clone(), size: it.size, sha256: it.sha256.clone() });
        let files = files.collect();
        if !unpacked.problems.is_empty() {
            return Ok(OpenedCrate { files, problems: unpacked.problems, ..OpenedCrate::default() });
        }
        let shown = |path: &str| Some(CrateText { path: path.to_owned(), text: unpacked.text(path).ok()? });
        let report = unpacked.text("report.md").ok();
        let is_a_figure = |path: &&String| {
            !path.contains('/') || report.as_ref().is_some_and(|it| it.contains(&format!("(<{path}>)")))
        };
        let figures = unpacked.contents.keys().filter(|path| path.ends_with(".svg")).filter(is_a_figure);
        let figures = figures.take(MOST_SHOWN).filter_map(|path| shown(path)).collect();
        let opened = OpenedCrate { ok: true, files, report, figures, ..OpenedCrate::default() };
        if unpacked.is_of_a_conversation() {
            let record = unpacked.conversation()?;
            let code = record.code().take(MOST_SHOWN).map(|(path, text)| CrateText { path, text }).collect();
            return Ok(OpenedCrate {
                can_be_reproduced: record.can_be_reproduced(),
                lacking_inputs: self.inputs_lacked_by_runs(&unpacked, &record),
                code,
                plan_id: Some(record.plan_id),
                ..opened
            });
        }
        let record = unpacked.record()?;
        let scripts = record.scripts.iter().filter_map(|id| record.paths.get(id)).map(String::as_str);
        Ok(OpenedCrate {
            can_be_reproduced: unpacked.contents.contains_key(RECIPE_FILE),
            lacking_inputs: unpacked.lacking_inputs(),
            code: ["contract.yaml"].into_iter().chain(scripts).take(MOST_SHOWN).filter_map(shown).collect(),
            run: Some(record.run),
            ..opened
        })
    }
}
