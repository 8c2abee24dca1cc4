//! A study or a conversation as an RO-Crate: writing one, checking and reading one, and running its winning path again.

mod contents;
mod conversation;
mod metadata;
mod notebook;
mod paths;
mod read;
mod recipe;
mod reproduce;
mod software;
mod without_data;
mod write;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use study::{Artifact, Blob, RunState};

pub use contents::ExportPreview;
pub use read::{CrateFile, CrateProblem, CrateText, OpenedCrate};
pub use reproduce::{CheckedCrate, ComparedFile, ComparedMetric, ReproduceOptions, Reproduction};

const METADATA_FILE: &str = "ro-crate-metadata.json";
/// The metadata hold the hash of every other file, and this holds theirs.
const SEAL_FILE: &str = "ro-crate-metadata.json.sha256";
const STUDY_FILE: &str = "study.json";
const CONVERSATION_FILE: &str = "conversation.json";
const RECIPE_FILE: &str = "reproduce.yaml";
const EVENTS_FILE: &str = "events.jsonl";
const SOFTWARE_FILE: &str = "scientific-agent.md";
const NOTEBOOK_FILE: &str = "notebook.ipynb";

/// `study.json`.
#[derive(Serialize, Deserialize)]
struct CrateRecord {
    /// Of Scientific Agent.
    version: String,
    run: RunState,
    /// The hash of each input as it was attached, whether or not the crate holds it.
    inputs: IndexMap<String, String>,
    /// The lineage, with each artifact's hash as the run stored it.
    artifacts: IndexMap<String, Artifact>,
    /// Where the crate holds each artifact, by id.
    paths: IndexMap<String, String>,
    /// The artifacts that hold the winning path's scripts, and those that it left.
    scripts: Vec<String>,
    outputs: Vec<String>,
    /// It holds nothing that was made from the data but scores.
    #[serde(default)]
    without_data: bool,
}

impl CrateRecord {
    /// A job can leave a file of any name, but only the runtime makes one of these types.
    fn path_of(&self, kind: &str, name: &str) -> Option<&str> {
        let artifact = self.artifacts.values().rev().find(|it| it.kind == kind && it.name == name)?;
        self.paths.get(&artifact.id).map(String::as_str)
    }
}

/// The files of a crate, by path.
type Contents = IndexMap<String, Blob>;
