//! The crate of a conversation: its reports, its notebook, what its cells were given, and a crate for each of its runs.

mod cells;
mod notebook;
mod replay;

use host::archives::PathSet;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use study::{Code, Failure, Finding, History, PlanSetup, Result, Shown};

use self::cells::Cells;
pub(super) use self::replay::CheckedConversation;
use super::contents::{Content, Draft, SOFTWARE, Timeline};
use super::metadata::Subject;
use super::paths::PersonalPaths;
use super::recipe::{attachment_path, portable};
use super::{CONVERSATION_FILE, NOTEBOOK_FILE, SOFTWARE_FILE};
use crate::Operations;

const IN_THE_CRATE: &str = "It takes them from the crate, so start the notebook in the unpacked folder.";

/// `conversation.json`.
#[derive(Serialize, Deserialize)]
pub(super) struct ConversationRecord {
    /// Of Scientific Agent.
    version: String,
    pub plan_id: String,
    requests: Vec<String>,
    studies: Vec<RecordedStudy>,
    /// The numbers of each answer, by its entry.
    answers: IndexMap<String, Vec<Finding>>,
    #[serde(flatten)]
    cells: Cells,
    /// Beyond the base environment.
    packages: Vec<String>,
    /// It holds only the requests, and its runs' crates without their inputs.
    without_data: bool,
}

#[derive(Serialize, Deserialize)]
struct RecordedStudy {
    /// As the answers call it.
    name: String,
    run_id: String,
    /// Of its crate, within this one.
    path: String,
    has_a_verdict: bool,
    #[serde(flatten)]
    family: Family,
}

/// What a study's p values were corrected for.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Family {
    pub declared: Vec<String>,
    pub earlier_studies: usize,
}

impl ConversationRecord {
    pub fn can_be_reproduced(&self) -> bool {
        self.studies.iter().any(|study| study.has_a_verdict) || self.answers.values().flatten().any(replay::is_computed)
    }

    /// Each cell's code, under the name of its entry.
    pub fn code(&self) -> impl Iterator<Item = (String, String)> {
        self.cells.cells.iter().map(|cell| (format!("{}.{}", cell.entry, cell.language.ending()), cell.code.clone()))
    }
}

impl Operations {
    pub(super) fn draft_conversation(&self, history: &History, plan: &PlanSetup, with_inputs: bool) -> Result<Draft> {
        if history.status.is_moving() {
            return Err(Failure::new(
                Code::Busy,
                format!("{} is at work.", history.id),
                "Wait for its answer, or stop it.",
            ));
        }
        let (conversation, personal) = (&history.conversation, PersonalPaths::of(history, &self.services.folders));
        let study = |run: &History| {
            let named = conversation.studies().find(|(_, study)| study.run_id == run.id).filter(|_| with_inputs);
            let (name, path) =
                (named.map_or(&run.id, |(_, study)| &study.name).clone(), format!("runs/{}.zip", run.id));
            let family = named.map(|(entry, study)| {
                let arguments =
                    entry.tool().and_then(|used| serde_json::from_str::<Value>(&used.request.arguments).ok());
                let declared = arguments.and_then(|arguments| Vec::deserialize(&arguments["tests"]).ok());
                Family { declared: declared.unwrap_or_default(), earlier_studies: study.earlier_studies }
            });
            RecordedStudy {
                family: family.unwrap_or_default(),
                name,
                run_id: run.id.clone(),
                path,
                has_a_verdict: run.verdict.is_some(),
            }
        };
        let requests = conversation
            .entries
            .iter()
            .filter_map(|it| if let study::Said::User { text, .. } = &it.said { Some(text) } else { None });
        let mut record = ConversationRecord {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            plan_id: history.id.clone(),
            requests: requests.map(|text| personal.remove(text)).collect(),
            studies: self.runs_of(history)?.iter().filter(|run| run.status.is_terminal()).map(study).collect(),
            answers: IndexMap::new(),
            cells: Cells::default(),
            packages: Vec::new(),
            without_data: !with_inputs,
        };
        let mut files: IndexMap<_, _> =
            record.studies.iter().map(|it| (it.path.clone(), Content::Crate(it.run_id.clone()))).collect();
        // An answer, a cell and a cell's output can each quote the data.
        if with_inputs {
            files.extend(self.whole_conversation(history, &mut record, &personal)?);
        }
        files.insert(SOFTWARE_FILE.to_owned(), Content::Text(SOFTWARE.to_owned()));
        files.insert(CONVERSATION_FILE.to_owned(), Content::Text(format!("{:#}\n", json!(record))));
        let subject = Subject {
            id: history.id.clone(),
            name: personal.remove(&plan.request),
            description: "A conversation with Scientific Agent.".to_owned(),
            standing: history.plan_state(plan, 0).standing,
            can_be_reproduced: record.can_be_reproduced(),
            lineage: IndexMap::new(),
            results: files
                .keys()
                .filter(|path| path.ends_with("report.md") || path.starts_with("runs/"))
                .cloned()
                .collect(),
        };
        Ok(Draft { subject, files, personal, timeline: if with_inputs { Timeline::Whole } else { Timeline::LeftOut } })
    }

    fn whole_conversation(
        &self,
        history: &History,
        record: &mut ConversationRecord,
        personal: &PersonalPaths,
    ) -> Result<IndexMap<String, Content>> {
        let (conversation, blobs) = (&history.conversation, &self.services.store.blobs);
        record.cells = Cells::of(history, conversation.entries.len(), blobs)?;
        record.packages.clone_from(&history.approved_packages);
        let notebook = notebook::of(
            history,
            conversation.entries.len(),
            &record.cells,
            (IN_THE_CRATE, IndexMap::new()),
            blobs,
            personal,
        )?;
        let mut files = vec![(NOTEBOOK_FILE.to_owned(), Content::Text(notebook))];
        files.extend(
            history
                .artifact_named("environment.lock")
                .filter(|it| it.kind == "environment")
                .map(|it| (it.name.clone(), Content::Stored(it.blob()))),
        );
        let of_r = history.artifacts.values().rfind(|it| it.kind == study::R_VERSIONS);
        files.extend(of_r.map(|it| (it.name.clone(), Content::Stored(it.blob()))));
        files.extend(record.cells.files.iter().map(|(path, blob)| (path.clone(), Content::Stored(blob.clone()))));
        let originals =
            conversation.attachments.iter().filter_map(|it| Some((it, conversation.originals.get(&it.id)?)));
        files.extend(originals.map(|(it, blob)| (attachment_path("inputs", it), Content::Stored(blob.clone()))));
        let answers = conversation
            .entries
            .iter()
            .filter_map(|it| if let Shown::Answer(answer) = it.shown()? { Some((&it.id, answer)) } else { None });
        let (runs, read) = (self.runs_of(history)?, |blob: &_| blobs.read(blob));
        for (age, (entry, answer)) in answers.rev().enumerate() {
            record.answers.shift_insert(0, entry.clone(), answer.findings.clone());
            let (report, folder) = (
                report::of_answer(history, Some(entry), &runs, &read)?,
                if age == 0 { String::new() } else { format!("earlier/{entry}/") },
            );
            let texts = [("report.md", report.markdown()), ("report.html", report.html()?)];
            files.extend(texts.map(|(name, text)| (format!("{folder}{name}"), Content::Text(personal.remove(&text)))));
            files.extend(
                report
                    .pictures()
                    .map(|it| (format!("{folder}{}", portable(&it.name)), Content::Bytes(it.content.clone()))),
            );
        }
        let left = conversation.cells().flat_map(|(entry, cell)| {
            cell.files.iter().filter_map(move |id| Some((entry, history.artifacts.get(id)?)))
        });
        let outputs = left.filter(|(_, file)| file.kind == "output");
        files.extend(
            outputs.map(|(entry, it)| {
                (format!("outputs/{}/{}", entry.id, portable(&it.name)), Content::Stored(it.blob()))
            }),
        );
        // A cell may leave a name that is taken, or too long for an archive.
        let mut taken = PathSet::default();
        Ok(files.into_iter().filter(|(path, _)| taken.add_file(path).is_ok()).collect())
    }
}
