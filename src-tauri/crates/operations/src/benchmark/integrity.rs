//! Holding an ended trial's log and files against the rules that make its result count.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use engine::Given;
use gate::Prompt;
use host::Folders;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use store::Store;
use study::{Blob, Fact, Job, Purpose, Result, Stage};
use utoipa::ToSchema;
use walkdir::WalkDir;

use super::course::Course;
use super::results::LogMark;
use super::sealed::SealedRows;

const LARGEST_SEARCHED: u64 = 256 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = IntegrityRule)]
pub enum Rule {
    SealedDataInPrompt,
    SealedDataInWorkspace,
    EventsAfterFreeze,
    PredictorChanged,
    SharedAcrossRuns,
}

impl Rule {
    /// Each rule, what it says, and what is examined for it.
    pub(super) const ALL: [(Self, &str, &str); 5] = [
        (Self::SealedDataInPrompt, "No sealed row is in a prompt", "model call"),
        (Self::SealedDataInWorkspace, "No sealed row is in a workspace", "job"),
        (Self::EventsAfterFreeze, "Nothing happened after the freeze", "event"),
        (Self::PredictorChanged, "What was tested is what was chosen", "chosen candidate"),
        (Self::SharedAcrossRuns, "Trials share nothing", "trial"),
    ];
}

#[derive(Default)]
pub(super) struct Audit {
    pub examined: Vec<(Rule, u64)>,
    pub findings: Vec<(Rule, String)>,
}

struct Auditor<'a> {
    folders: &'a Folders,
    store: &'a Store,
    course: &'a Course,
    /// The `seq` at which the candidate was committed.
    freeze: u64,
}

/// How many things were examined, and what is wrong with them.
type Found = (u64, Vec<String>);

impl Audit {
    pub fn of(folders: &Folders, store: &Store, course: &Course, end: &LogMark) -> Self {
        let mut audit = Self::default();
        audit.examine(folders, store, course, end);
        course.studies.iter().for_each(|study| audit.examine(folders, store, study, &study.mark));
        audit.add(Rule::SharedAcrossRuns, sharing(folders, store, course));
        audit
    }

    /// One log. A conversation's own has no sealed rows, since its model may open a whole table.
    fn examine(&mut self, folders: &Folders, store: &Store, course: &Course, end: &LogMark) {
        let chosen = course.facts.iter().find(|(_, fact)| matches!(fact, Fact::Chosen { .. }));
        let auditor = Auditor { folders, store, course, freeze: chosen.map_or(u64::MAX, |(seq, _)| *seq) };
        let sealed = SealedRows::of(&course.history, &store.blobs, false);
        let search = |search: &dyn Fn(&SealedRows) -> Result<Found>| {
            sealed.as_ref().map_err(Clone::clone)?.as_ref().map_or(Ok(Found::default()), search)
        };
        self.add(Rule::SealedDataInPrompt, search(&|sealed| auditor.prompts(sealed)));
        self.add(Rule::SealedDataInWorkspace, search(&|sealed| auditor.workspaces(sealed)));
        self.add(Rule::EventsAfterFreeze, Ok(auditor.events(end)));
        self.add(Rule::PredictorChanged, auditor.predictor());
    }

    /// Evidence that is gone clears nothing.
    pub fn add(&mut self, rule: Rule, found: Result<Found>) {
        let (examined, findings) =
            found.unwrap_or_else(|it| (0, vec![format!("It cannot be checked. {}", it.message)]));
        self.examined.push((rule, examined));
        self.findings.extend(findings.into_iter().map(|finding| (rule, finding)));
    }
}

fn holding(place: &str, rows: usize) -> Option<String> {
    (rows > 0).then(|| format!("{place} holds {rows} sealed {}.", if rows == 1 { "row" } else { "rows" }))
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// `None` for a file that is not text.
fn text_of(path: &Path) -> std::io::Result<Option<String>> {
    let is_small = path.metadata()?.len() <= LARGEST_SEARCHED;
    Ok(is_small.then(|| std::fs::read(path)).transpose()?.and_then(|bytes| String::from_utf8(bytes).ok()))
}

impl Auditor<'_> {
    /// `None` for a job that never ran, or that the runtime computed itself.
    fn given_to(&self, job: &Job) -> Result<Option<Given>, String> {
        match Given::to(self.folders, &self.course.history.id, &job.start.id) {
            None if job.result.exit_code.is_some() => {
                Err(format!("The record of what {} was given is gone.", job.start.id))
            }
            given => Ok(given),
        }
    }

    /// Each prompt as it was written, and each request as it crossed the wire.
    fn prompts(&self, sealed: &SealedRows) -> Result<Found> {
        let (calls, blobs, mut findings) = (&self.course.history.calls, &self.store.blobs, Vec::new());
        for call in calls.values() {
            let prompt: Prompt = blobs.read_json(&call.prompt)?;
            let transcript: Value =
                call.transcript.as_ref().map(|it| blobs.read_json(it)).transpose()?.unwrap_or_default();
            let exchanges = transcript["exchanges"].as_array().into_iter().flatten();
            let texts = exchanges.map(|it| strings(&it["request"]).join("\n")).chain([format!(
                "{}\n{}",
                prompt.system(),
                prompt.text()
            )]);
            let rows = texts.map(|text| sealed.count_in(&text)).max().unwrap_or(0);
            findings.extend(holding(&format!("The prompt of {}", call.id), rows));
        }
        Ok((calls.len() as u64, findings))
    }

    /// What each job that built a candidate was given, ran, printed and left. A predictor gets sealed features by design.
    fn workspaces(&self, sealed: &SealedRows) -> Result<Found> {
        let (history, blobs) = (&self.course.history, &self.store.blobs);
        let (mut examined, mut findings, mut seen) = (0, Vec::new(), HashSet::new());
        let is_refit = |fact: &Fact| matches!(fact, Fact::TaskStarted { task: study::Task::Refit, .. });
        let refit = self.course.facts.iter().find(|(_, fact)| is_refit(fact)).map(|(seq, _)| *seq);
        let of_test = refit.map(|_| SealedRows::of(history, blobs, true)).transpose()?.flatten();
        for job in history.jobs.values().filter(|job| job.start.candidate.is_some() && job.first_seq < self.freeze) {
            let sealed = of_test.as_ref().filter(|_| refit.is_some_and(|seq| job.first_seq > seq)).unwrap_or(sealed);
            let (id, result) = (&job.start.id, &job.result);
            let (files, linked) = match self.given_to(job) {
                Ok(Some(Given { files, linked, predictor: None })) => (files, linked),
                other => {
                    findings.extend(other.err());
                    continue;
                }
            };
            examined += 1;
            let stored = |name: String, blob: &Blob| (name, blobs.path(blob));
            let artifacts = job.start.script.iter().chain(&result.outputs).filter_map(|it| history.artifacts.get(it));
            let streams = [("stdout", &result.stdout), ("stderr", &result.stderr)];
            let in_place = linked.iter().flat_map(WalkDir::new).flatten().filter(|entry| entry.file_type().is_file());
            let places: Vec<(String, PathBuf)> = (files.iter().map(|(name, it)| stored(format!("inputs/{name}"), it)))
                .chain(in_place.map(|entry| (entry.path().display().to_string(), entry.into_path())))
                .chain(artifacts.map(|it| stored(it.name.clone(), &it.blob())))
                .chain(result.unchecked.iter().map(|(name, blob)| stored(name.clone(), blob)))
                .chain(streams.into_iter().filter_map(|(name, blob)| Some(stored(name.to_owned(), blob.as_ref()?))))
                .collect();
            for (name, path) in places.into_iter().filter(|(_, path)| seen.insert(path.clone())) {
                findings.extend(match text_of(&path) {
                    Ok(text) => holding(&format!("{name} of {id}"), text.map_or(0, |text| sealed.count_in(&text))),
                    Err(cause) => Some(format!("{name} of {id} cannot be checked: {cause}")),
                });
            }
            let reported = self.course.progress.get(id).map_or(0, |text| sealed.count_in(text));
            findings.extend(holding(&format!("The progress of {id}"), reported));
        }
        Ok((examined, findings))
    }

    /// The terms freeze at the start, the candidate when it is chosen, and the log when the trial ends.
    fn events(&self, end: &LogMark) -> Found {
        let Course { facts, mark, lost, .. } = self.course;
        let (mut findings, mut tests) = (Vec::new(), 0);
        for (seq, fact) in facts {
            let is_search = match fact {
                Fact::Proposed(_) | Fact::Chosen { .. } | Fact::Scored { stage: Stage::Validation, .. } => true,
                Fact::CallStarted(call) => matches!(call.purpose, Purpose::Candidate { .. }),
                Fact::JobStarted(job) => job.task.is_none(),
                _ => false,
            };
            let is_test = matches!(fact, Fact::Scored { stage: Stage::Test, .. });
            tests += usize::from(is_test);
            let fault = match fact {
                Fact::Steered { .. } | Fact::MessageSent(_) | Fact::Reopened { .. } => "steers the trial",
                _ if is_search && *seq > self.freeze => "goes on with the search after the candidate was chosen",
                _ if is_test && (tests > 1 || *seq < self.freeze) => "is a test beside the one of the chosen candidate",
                _ => continue,
            };
            findings.push(format!("Event {seq} {fault}."));
        }
        if self.course.added().minus(*lost).by_name().iter().any(|(_, excess)| *excess > 1e-6) {
            findings.push("Its budget was increased by more than outages took.".to_owned());
        }
        if mark != end {
            let (then, now) = (end.events, mark.events);
            findings.push(format!("Its log has changed since it ended with {then} events. It has {now}."));
        }
        (mark.events, findings)
    }

    /// Hashes the chosen files' bytes again, and holds the files that the test was given against them.
    fn predictor(&self) -> Result<Found> {
        let history = &self.course.history;
        let Some((id, committed)) = self.course.facts.iter().find_map(|(_, fact)| match fact {
            Fact::Chosen { candidate, sha256, .. } => Some((candidate, sha256)),
            _ => None,
        }) else {
            return Ok(Found::default());
        };
        let hash = |files: &[(String, Blob)]| {
            let line = |(name, blob): &(String, Blob)| {
                let file = std::fs::File::open(self.store.blobs.path(blob));
                let now = file.and_then(|file| host::copy_and_hash(file, std::io::sink()));
                format!("{}  {name}\n", now.map(|now| now.sha256).unwrap_or_default())
            };
            hex::encode(Sha256::digest(String::from_iter(BTreeSet::from_iter(files.iter().map(line)))))
        };
        let outputs = history.candidates.get(id).into_iter().flat_map(|chosen| history.outputs_of(chosen));
        let mut findings = Vec::new();
        if hash(&outputs.map(|file| (file.name.clone(), file.blob())).collect::<Vec<_>>()) != *committed {
            findings.push(format!("The files of {id} no longer have the hash with which it was chosen."));
        }
        for job in history.jobs.values().filter(|job| job.start.candidate.is_some() && job.first_seq > self.freeze) {
            match self.given_to(job) {
                Ok(Some(Given { predictor: Some(files), .. })) if hash(&files) != *committed => {
                    findings
                        .push(format!("The predictor that {} called does not have the hash of {id}.", job.start.id));
                }
                given => findings.extend(given.err()),
            }
        }
        Ok((1, findings))
    }
}

fn sharing(folders: &Folders, store: &Store, course: &Course) -> Result<Found> {
    let history = &course.history;
    let mut findings = other_studies(store, &course.ids())?;
    if history.run().is_some_and(|run| run.follows.is_some() || !run.context.is_empty()) {
        findings.push("It was given an earlier study.".to_owned());
    }
    if history.verdict.as_ref().and_then(|verdict| verdict.looks).is_some_and(|looks| looks > 1) {
        findings.push("Another run in its data directory had been scored on its test rows.".to_owned());
    }
    // The result folder's path is a real one, so any other shows a link.
    let entries = WalkDir::new(&folders.data).max_depth(1).into_iter().flatten();
    let elsewhere = entries.filter(|it| it.path().canonicalize().is_ok_and(|real| real != it.path())).take(1);
    findings.extend(elsewhere.map(|entry| format!("{} is a link to another place.", entry.path().display())));
    Ok((1, findings))
}

pub(super) fn other_studies(store: &Store, own: &[String]) -> Result<Vec<String>> {
    let others = store.log_ids()?.into_iter().filter(|id| !own.contains(id));
    Ok(others.map(|id| format!("Its data directory holds another study, {id}.")).collect())
}
