//! What a crate holds, and where.

use std::fs::File;

use host::archives::PathSet;
use indexmap::IndexMap;
use plugins::Package;
use serde::{Deserialize, Serialize};
use serde_json::json;
use study::{Artifact, Blob, Code, Failure, History, Result, RunSetup, RunState, StorageContext};
use utoipa::ToSchema;

use super::metadata::Subject;
use super::paths::PersonalPaths;
use super::without_data::WithoutData;
use super::{CrateRecord, NOTEBOOK_FILE, RECIPE_FILE, SOFTWARE_FILE, STUDY_FILE, notebook, recipe};
use crate::Operations;

/// A larger file is copied as it is.
pub(super) const LARGEST_TEXT: u64 = 8 << 20;
/// The types of what the runtime wrote to be read. Any other file may be run or compared, so no byte of it changes.
const ACCOUNTS: [&str; 6] = ["environment", study::R_VERSIONS, "report", "figure", "evaluation", "validation"];

pub(super) const SOFTWARE: &str = include_str!("../../templates/software.md");

pub(super) enum Content {
    Stored(Blob),
    Text(String),
    Bytes(Vec<u8>),
    /// That of the run with this id.
    Crate(String),
}

pub(super) enum Timeline {
    Whole,
    WithoutData(Box<WithoutData>),
    LeftOut,
}

/// All of a crate but its events and metadata, which are written last.
pub(super) struct Draft {
    pub subject: Subject,
    pub files: IndexMap<String, Content>,
    pub personal: PersonalPaths,
    pub timeline: Timeline,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ExportPreview {
    /// Files of the crate that name a path of this machine, and are copied unchanged because they are run or compared.
    pub files_with_personal_paths: Vec<String>,
}

/// The runtime's own files lie at the top, where the report's links to its figures hold.
fn place(artifacts: &[&Artifact], run: &RunSetup, with_inputs: bool) -> IndexMap<String, String> {
    let (mut paths, mut taken) = (IndexMap::new(), PathSet::default());
    for (name, input) in run.inputs.iter().filter(|_| with_inputs) {
        if let Some(id) = &input.artifact {
            paths.entry(id.clone()).or_insert_with(|| recipe::input_path(name, run));
        }
    }
    for artifact in artifacts.iter().rev() {
        let (id, name) = (&artifact.id, recipe::portable(&artifact.name));
        let is_own =
            ["contract", "environment", study::R_VERSIONS, "report", "figure"].contains(&artifact.kind.as_str());
        let mut wanted = is_own.then(|| name.clone()).into_iter().chain([format!("artifacts/{id}/{name}")]);
        // A job may leave a name that is too long or too deep for an archive.
        let path =
            || wanted.find(|path| taken.add_file(path).is_ok()).unwrap_or_else(|| format!("artifacts/{id}.file"));
        paths.entry(id.clone()).or_insert_with(path);
    }
    paths
}

impl Operations {
    /// What a crate would give away, so that the user can look before sharing it.
    pub fn preview_export(&self, id: &str, with_inputs: bool) -> Result<ExportPreview> {
        let Draft { files, personal, .. } = self.draft(id, with_inputs)?;
        let mut files_with_personal_paths = Vec::new();
        for (path, content) in files {
            let found = match content {
                Content::Stored(blob) => {
                    File::open(self.services.store.blobs.path(&blob)).and_then(|it| personal.are_in(it))
                }
                Content::Text(text) => personal.are_in(text.as_bytes()),
                Content::Bytes(bytes) => personal.are_in(bytes.as_slice()),
                Content::Crate(run) => {
                    let inner = self.preview_export(&run, with_inputs)?.files_with_personal_paths;
                    files_with_personal_paths.extend(inner.iter().map(|inner| format!("{path}/{inner}")));
                    continue;
                }
            };
            files_with_personal_paths.extend(found.storage("read an artifact")?.then_some(path));
        }
        Ok(ExportPreview { files_with_personal_paths })
    }

    /// Whether it is code or a statement of the task, and was not made from the data. A published solver holds the
    /// files that were attached to some study.
    fn is_free_of_data(&self, artifact: &Artifact, winning_scripts: &[String]) -> Result<bool> {
        Ok(match artifact.kind.as_str() {
            "contract" | "environment" | "adapter" => true,
            "script" => winning_scripts.contains(&artifact.id),
            "plugin" => Package::stored(self.services.store.blobs.read(&artifact.blob())?)?.manifest.solver.is_none(),
            _ => false,
        })
    }

    fn record(
        &self,
        history: &History,
        run: &RunSetup,
        personal: &PersonalPaths,
        with_inputs: bool,
    ) -> Result<CrateRecord> {
        let (state, path) = (
            history.run_state(run, self.services.store.counts(&history.id)?.all),
            history.winning_path().collect::<Vec<_>>(),
        );
        let scripts: Vec<_> = path.iter().filter_map(|step| step.proposal.script.clone()).collect();
        let mut included = Vec::new();
        for artifact in history.artifacts.values() {
            included.extend((with_inputs || self.is_free_of_data(artifact, &scripts)?).then_some(artifact));
        }
        Ok(CrateRecord {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            // Metrics are compared by their names, which can come from the data.
            run: RunState { metrics: state.metrics.clone(), ..personal.remove_from_all(&state)? },
            inputs: run.inputs.iter().map(|(name, it)| (name.clone(), it.attachment.profile.sha256.clone())).collect(),
            artifacts: history.artifacts.clone(),
            paths: place(&included, run, with_inputs),
            scripts,
            without_data: !with_inputs,
            outputs: path.iter().flat_map(|step| step.outputs.clone()).collect(),
        })
    }

    pub(super) fn draft(&self, id: &str, with_inputs: bool) -> Result<Draft> {
        let (blobs, log) = (&self.services.store.blobs, self.services.store.open_log(id)?);
        let history = log.history();
        if let Some(plan) = history.plan() {
            return self.draft_conversation(history, plan, with_inputs);
        }
        let Some(run) = history.run().filter(|_| history.status.is_terminal()) else {
            let hint = "Wait for its end, or finish or cancel it.";
            return Err(Failure::new(Code::Busy, format!("{id} is {}, and has not ended.", history.status), hint));
        };
        let personal = PersonalPaths::of(history, &self.services.folders);
        let without_data = (!with_inputs).then(|| WithoutData::of(history, run));
        let bare =
            without_data.as_ref().map(|it| self.services.store.fold_edited(id, |fact| it.fact(fact))).transpose()?;
        let record = self.record(bare.as_ref().unwrap_or(history), run, &personal, with_inputs)?;
        // Two inputs that are the same file are one artifact, and each needs its own path.
        let inputs = run.inputs.iter().filter(|_| with_inputs);
        let inputs = inputs.filter_map(|(name, it)| Some((recipe::input_path(name, run), it.artifact.as_ref()?)));
        let mut files = IndexMap::new();
        for (path, id) in record.paths.iter().map(|(id, path)| (path.clone(), id)).chain(inputs) {
            let Some(artifact) = history.artifacts.get(id) else { continue };
            let is_account = ACCOUNTS.contains(&artifact.kind.as_str()) && artifact.size <= LARGEST_TEXT;
            let content = match is_account.then(|| blobs.read(&artifact.blob())).transpose()?.map(String::from_utf8) {
                Some(Ok(text)) => Content::Text(personal.remove(&text)),
                _ if artifact.kind == "contract" => Content::Text(personal.remove_from_all(&run.contract)?.to_yaml()?),
                _ => Content::Stored(artifact.blob()),
            };
            files.insert(path, content);
        }
        if let Some(bare) = bare.filter(|_| history.artifacts.values().any(|artifact| artifact.kind == "report")) {
            let report = report::of_run(&bare, None)?;
            let report = [("report.md", report.markdown()), ("report.html", report.html()?)];
            files.extend(report.map(|(name, text)| (name.to_owned(), Content::Text(personal.remove(&text)))));
        }

        let lock = history.artifacts.values().rev().find(|artifact| artifact.kind == "environment");
        let lock = lock.map(|lock| blobs.read_text(&lock.blob())).transpose()?.unwrap_or_default();
        if let Some(mut contract) = recipe::of(history, run, &record.paths, &lock) {
            contract.objective = personal.remove(&contract.objective);
            files.insert(RECIPE_FILE.to_owned(), Content::Text(contract.to_yaml()?));
            // A notebook takes the clean tables and the built-in steps' outputs from the crate.
            if with_inputs {
                let notebook = notebook::of(history, run, &record, blobs)?;
                files.insert(NOTEBOOK_FILE.to_owned(), Content::Text(format!("{notebook:#}\n")));
            }
        }
        files.insert(SOFTWARE_FILE.to_owned(), Content::Text(SOFTWARE.to_owned()));
        files.insert(STUDY_FILE.to_owned(), Content::Text(format!("{:#}\n", json!(record))));
        let timeline = without_data.map_or(Timeline::Whole, |it| Timeline::WithoutData(Box::new(it)));
        Ok(Draft { subject: subject_of(&record, files.contains_key(RECIPE_FILE)), files, personal, timeline })
    }
}

fn subject_of(record: &CrateRecord, can_be_reproduced: bool) -> Subject {
    let (run, path) = (&record.run, |id: &String| record.paths.get(id).cloned());
    let origin = |it: &Artifact| Some((path(&it.id)?, (it.kind.clone(), it.parents.iter().filter_map(path).collect())));
    let doubts: String = run.doubts.iter().map(|doubt| format!(" {doubt}")).collect();
    Subject {
        id: run.run_id.clone(),
        name: run.objective.clone(),
        description: format!("A study by Scientific Agent, which ended as {}.{doubts}", run.standing.status),
        standing: run.standing.clone(),
        can_be_reproduced,
        lineage: record.artifacts.values().filter_map(origin).collect(),
        results: record.outputs.iter().chain(&run.evaluation).filter_map(path).collect(),
    }
}
