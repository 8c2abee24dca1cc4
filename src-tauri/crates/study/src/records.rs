//! The things that a log speaks of: artifacts, jobs, model calls, candidates and the runtime's own tasks.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Allowance, CallRecord, Contract, Deliverable, Failure, Route, Score, Step};

/// A body in the store of hashed files.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Blob {
    pub sha256: String,
    pub size: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Artifact {
    pub id: String,
    pub name: String,
    /// Such as `input`, `table`, `script`, `predictor`, `output`, `evaluation`, `figure` or `report`.
    #[serde(rename = "type")]
    pub kind: String,
    pub size: u64,
    pub sha256: String,
    /// The artifacts that it was made from.
    pub parents: Vec<String>,
    /// The job, call or task that made it.
    pub producer: Option<String>,
}

impl Artifact {
    pub fn blob(&self) -> Blob {
        Blob { sha256: self.sha256.clone(), size: self.size }
    }
}

/// How far a job or a model call has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Queued,
    Running,
    Succeeded,
    Failed,
    /// The runtime ended it, because its result was no longer wanted.
    Abandoned,
}

impl Progress {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

/// How a job, a call or a task ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Ending {
    pub duration_ms: u64,
    pub failure: Option<Failure>,
    pub abandoned: bool,
}

/// A failure with where it happened.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RecentFailure {
    #[serde(flatten)]
    pub failure: Failure,
    /// Of the event that tells of it.
    #[serde(default)]
    pub seq: u64,
    pub candidate: Option<String>,
}

impl Ending {
    /// What went wrong. Nothing did where the user or the runtime ended the work.
    pub fn fault(&self) -> Option<&Failure> {
        self.failure.as_ref().filter(|failure| !self.abandoned && failure.code != crate::Code::JobStopped)
    }

    pub fn progress(&self) -> Progress {
        match self {
            Self { abandoned: true, .. } => Progress::Abandoned,
            Self { failure: Some(_), .. } => Progress::Failed,
            _ => Progress::Succeeded,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct JobStart {
    pub id: String,
    pub title: String,
    /// The candidate whose program or predictor it runs.
    pub candidate: Option<String>,
    /// Set when the runtime runs it to score or check something. Such a job is not charged to the budget.
    pub task: Option<String>,
    /// The artifact that holds its code.
    pub script: Option<String>,
}

impl JobStart {
    /// It runs in a conversation's kernel, and has no folder of its own.
    pub fn is_a_cell(&self) -> bool {
        self.task.is_some() && self.script.is_some()
    }

    /// Whether the run would fail without it. Before a candidate is chosen, scoring one costs only that one.
    pub fn is_vital(&self, has_chosen: bool) -> bool {
        !self.stops_with_all() && (self.candidate.is_none() || has_chosen)
    }

    /// Whether a stop that names no job ends it. One that the runtime started for a task has to be named.
    pub fn stops_with_all(&self) -> bool {
        self.task.is_none() || self.is_a_cell()
    }
}

/// Where a study's jobs run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExecutorName {
    #[default]
    Local,
    Slurm,
}

/// Where a job stands in a cluster's queue, in the scheduler's own words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct QueuePlace {
    /// Such as `4711`, or `4711_3` for a task of an array.
    pub job_id: Option<String>,
    /// Such as `PENDING` or `SUSPENDED`, and `SUBMITTING` until the scheduler has taken the job.
    pub state: String,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct JobResult {
    pub exit_code: Option<i32>,
    pub cpu_seconds: Option<f64>,
    pub peak_memory_mib: Option<f64>,
    pub stdout: Option<Blob>,
    pub stderr: Option<Blob>,
    /// The last value of each metric in `progress.jsonl`. It never counts towards a verdict.
    pub self_reported: IndexMap<String, f64>,
    /// The artifacts that it left in `outputs/`.
    pub outputs: Vec<String>,
    /// Deliverables that it left. They become artifacts only once they have passed their check.
    pub unchecked: IndexMap<String, Blob>,
    /// It ran with no sandbox, which the user had allowed.
    #[serde(default)]
    pub unsandboxed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Job {
    #[serde(flatten)]
    pub start: JobStart,
    pub status: Progress,
    pub pid: Option<u32>,
    /// On a cluster: where it stands in the queue, or last stood.
    #[serde(default)]
    pub queue: Option<QueuePlace>,
    #[serde(default)]
    pub node: Option<String>,
    #[schema(value_type = String)]
    pub started_at: Timestamp,
    /// The events of the job lie between these two.
    pub first_seq: u64,
    pub last_seq: Option<u64>,
    pub duration_ms: Option<u64>,
    pub failure: Option<Failure>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stop_requested: bool,
    #[serde(flatten)]
    pub result: JobResult,
}

/// Why a candidate exists.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The built-in standard models, which every search tries first.
    Standard,
    /// A step of a written contract.
    Step,
    /// A weighted mean of other candidates, which the runtime makes when a search has ended.
    Blend,
    Draft,
    Repair,
    Improve,
}

impl Origin {
    pub fn is_model(self) -> bool {
        matches!(self, Self::Draft | Self::Repair | Self::Improve)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Purpose {
    /// Only stored plans of format 1 have such calls.
    Plan,
    Turn,
    Summary,
    Candidate {
        candidate: String,
        origin: Origin,
        parent: Option<String>,
    },
    Deliverable {
        deliverable: Deliverable,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CallStart {
    pub id: String,
    pub purpose: Purpose,
    pub route: Route,
    /// The route's first choice.
    pub provider: String,
    pub model: String,
    /// JSON with the `system` text, the `prompt` and the `schema`.
    pub prompt: Blob,
    /// For its first request.
    pub reserved: Allowance,
    /// Whether its cost is bounded. In version 0.1, that of a model with no known price was not.
    pub priced: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ModelCall {
    pub id: String,
    pub purpose: Purpose,
    pub route: Route,
    pub status: Progress,
    #[schema(value_type = String)]
    pub started_at: Timestamp,
    pub prompt: Blob,
    pub reserved: Allowance,
    pub priced: bool,
    #[serde(flatten)]
    pub record: CallRecord,
    pub failure: Option<Failure>,
    /// JSON with the exact requests and replies.
    pub transcript: Option<Blob>,
    /// JSON: the reply, once it has passed its schema.
    pub answer: Option<Blob>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Proposal {
    pub id: String,
    pub origin: Origin,
    pub parent: Option<String>,
    /// In the model's words, where a model wrote it.
    pub approach: String,
    /// The artifact that holds its code, unless it calls a capability.
    pub script: Option<String>,
    pub step: Option<Step>,
    /// What it asks for beyond the base environment.
    pub packages: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CandidateStatus {
    Waiting,
    Running,
    /// Its job is done, and it has no score yet.
    Built,
    Scoring,
    Scored,
    /// It left notes on the data in place of a result.
    Explored,
    Failed,
    Abandoned,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Candidate {
    #[serde(flatten)]
    pub proposal: Proposal,
    pub status: CandidateStatus,
    pub job: Option<String>,
    pub outputs: Vec<String>,
    /// On the validation rows, by the trusted evaluator.
    pub scores: Vec<Score>,
    /// Where its errors on those rows lie, in sentences.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub weak_spots: Vec<String>,
    pub self_reported: IndexMap<String, f64>,
    pub failure: Option<Failure>,
    /// How many repairs in a row led to it.
    pub repair_depth: u32,
    #[schema(value_type = Option<String>)]
    pub finished_at: Option<Timestamp>,
}

impl Candidate {
    pub fn proposed(proposal: Proposal) -> Self {
        Self {
            proposal,
            status: CandidateStatus::Waiting,
            job: None,
            outputs: Vec::new(),
            scores: Vec::new(),
            weak_spots: Vec::new(),
            self_reported: IndexMap::new(),
            failure: None,
            repair_depth: 0,
            finished_at: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Validation,
    Test,
}

/// Where the text of a deliverable comes from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "from", rename_all = "snake_case")]
pub enum Source {
    Runtime,
    Job { file: Blob },
    Model { answer: Blob },
}

/// Work that the runtime does itself. Repeating one after a crash is harmless.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Task {
    /// Only stored plans of format 1 have it, and nothing is left of it to do.
    Review {},
    /// The first tool of a conversation that is still to be done.
    Tool {
        title: String,
    },
    Environment {
        packages: Vec<String>,
    },
    Prepare,
    Evaluate {
        candidate: String,
        stage: Stage,
    },
    /// Blends the best candidates if that helps, and builds the best again with the validation rows.
    Refit,
    Deliver {
        deliverable: Deliverable,
        source: Source,
    },
    Report,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RowCounts {
    pub training: usize,
    pub validation: usize,
    pub test: usize,
    pub set_aside: usize,
}

/// A file or folder that candidates' jobs find under `inputs/`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct JobInput {
    pub name: String,
    /// The artifact that holds it, or that it is unpacked from. A linked input has none.
    pub artifact: Option<String>,
    /// The contract's input that it is laid out from, unless the artifact is given as it is.
    pub laid_out_from: Option<String>,
}

/// The data as the study will use it. All that a model may see of it is in `brief` and `sample`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Preparation {
    /// What was done and why, in sentences for the user.
    pub notes: Vec<String>,
    pub rows: Option<RowCounts>,
    /// Names the test rows by their content.
    pub fingerprint: Option<String>,
    /// Names the whole table by its content, so that looks at it are counted whatever the split.
    #[serde(default)]
    pub table: Option<String>,
    pub job_inputs: Vec<JobInput>,
    /// What a search tries before it asks a model.
    pub standard: Option<Step>,
    /// The file in `outputs/` that the evaluator needs.
    pub product: Option<String>,
    /// A `Task::Refit` comes before the test.
    #[serde(default)]
    pub refits: bool,
    /// The task and a summary of the training rows, for prompts.
    pub brief: String,
    /// A few training rows, for prompts.
    pub sample: String,
    /// What this kind of study keeps for its evaluator.
    pub detail: Value,
}

impl Preparation {
    /// Names one try at a table: the candidate with this hash, on these test rows.
    pub fn look(&self, candidate: &str) -> Option<String> {
        let rows = self.fingerprint.as_ref()?;
        Some(format!("{}/{rows}/{candidate}", self.table.as_ref().unwrap_or(rows)))
    }
}

/// A candidate that was built on all the rows that are not sealed for the test.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Refit {
    pub candidate: String,
    pub rows: usize,
    /// They took the place of the preparation's inputs of the same names.
    pub inputs: Vec<JobInput>,
    /// They take the place of the candidate's.
    pub outputs: Vec<String>,
}

/// What a trusted evaluator found.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Evaluation {
    pub scores: Vec<Score>,
    /// What was scored and how, in sentences for the user.
    pub notes: Vec<String>,
    /// Reasons, beyond intervals and baselines, why the result is not conclusive.
    pub doubts: Vec<String>,
    /// Where the errors lie, in sentences for whoever improves the candidate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub weak_spots: Vec<String>,
    /// The artifact that holds the evaluator's record.
    pub record: Option<String>,
    /// How many runs, this one included, have been scored on the same table.
    pub looks: Option<u64>,
    /// Of a validation, for each target that is a number: half the width of a 95% prediction interval.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub margins: Vec<f64>,
    /// Of a validation with probabilities: the power and then each class's factor that calibrate them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calibration: Vec<f64>,
}

/// A contract that waits for approval.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Draft {
    pub contract: Contract,
    /// Of the contract. An approval names it.
    #[serde(default)]
    pub sha256: String,
    /// The user has changed what the model wrote.
    #[serde(default)]
    pub is_edited: bool,
    /// The contract in plain sentences.
    pub plain_words: Vec<String>,
    /// Its codebook, with a sentence for each column.
    #[serde(default)]
    pub codebook: Vec<String>,
    pub assumptions: Vec<String>,
    /// Each restriction and limit of the contract.
    #[serde(default)]
    pub grounds: Vec<Ground>,
    /// For a solver: its adapter, and a sample exchange with it.
    #[serde(default)]
    pub exhibits: Vec<Exhibit>,
}

/// A restriction or a limit, and what it rests on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Ground {
    pub field: String,
    pub in_words: String,
    /// The user's own words. With none, it is the model's choice.
    pub quote: Option<String>,
}

/// A text to be shown as it is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Exhibit {
    pub title: String,
    pub text: String,
}

/// The kind of an artifact that has the versions of R and of the packages that some code loaded.
pub const R_VERSIONS: &str = "r_versions";

/// Something that the study cannot go on without.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Question {
    pub id: String,
    pub text: String,
    /// If there are any, the answer is yes or no to installing them. Otherwise it is text.
    pub packages: Vec<String>,
    /// If there is one, the answer is yes or no to making it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<crate::ConnectorCall>,
    /// What a reading script has made. The answer is yes to using it, or no, with a text that says why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<Box<crate::Attachment>>,
    /// The answer is yes or no to using the literature services.
    #[serde(default)]
    pub is_for_literature: bool,
}

impl Question {
    /// Otherwise it takes a yes or a no.
    pub fn takes_text(&self) -> bool {
        self.packages.is_empty() && self.call.is_none() && self.table.is_none() && !self.is_for_literature
    }
}
