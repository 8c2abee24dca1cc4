//! The bodies of the Control API that are not a study's own records.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use study::{Amounts, Failure, Job, Status};
use utoipa::ToSchema;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ErrorBody {
    pub error: Failure,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub has_more: bool,
    /// Pass it as `after` for the next page.
    pub next_after: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Health {
    /// `ok`, or `draining` while new work is refused.
    pub status: String,
    /// `foreground`, or `on_demand` for a runtime that stops when idle.
    pub mode: String,
    pub version: String,
    /// `debug` or `release`.
    pub build: String,
    /// The name of the machine that it runs on.
    pub host: String,
    /// Differs after each start.
    pub instance: String,
    /// Given a `challenge`: the SHA-256 of it, a space and the token. Only the runtime that gave the token knows this.
    pub proof: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CodeRequest {
    /// How long the code works: 600 by default, and at most.
    pub seconds: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct SignInCode {
    pub code: String,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: jiff::Timestamp,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub code: String,
}

/// What a sign-in code is exchanged for.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Access {
    pub token: String,
    pub instance: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPlan {
    pub request: String,
    /// The ids of staged attachments.
    #[serde(default)]
    pub attachments: Vec<String>,
    /// Pass every question with reasonable defaults.
    #[serde(default)]
    pub assume_defaults: bool,
    /// Approve each contract without asking, within the budget.
    #[serde(default)]
    pub approves_itself: bool,
    /// What each request may spend. What is left out or zero is as usual.
    #[serde(default)]
    pub budget: Amounts,
    /// Install a solver as a plugin once its adapter is validated.
    #[serde(default)]
    pub allow_publishing: bool,
    /// A finished run to follow up. Its inputs are attached again.
    pub follows: Option<String>,
    /// Up to three finished runs, whose goals and chosen scripts the model is given.
    #[serde(default)]
    pub context: Vec<String>,
    /// The name of a program that calls the tools itself. No model is asked then.
    pub client: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMessage {
    pub text: String,
    /// The ids of staged attachments.
    #[serde(default)]
    pub attachments: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolToUse {
    pub tool: String,
    #[schema(value_type = Object)]
    pub arguments: Value,
}

/// What a client has not been told yet, as far as the privacy settings allow it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Told {
    pub pieces: Vec<ToldPiece>,
    /// Of the last call among them.
    pub is_error: bool,
    /// A call has not ended.
    pub is_open: bool,
    /// Pass it as `after` the next time.
    pub next_after: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ToldPiece {
    Text { text: String },
    Picture { base64: String, media_type: String },
}

/// A contract as an object, or as YAML or JSON text.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ContractBody {
    pub contract: Value,
    /// Of the draft that was edited. If another has taken its place, the edit is refused.
    #[serde(default)]
    pub sha256: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRun {
    /// An object, or YAML or JSON text.
    pub contract: Value,
    /// The folder on the runtime's machine that the contract's paths are relative to.
    pub folder: String,
    /// Whether someone is there to approve packages.
    #[serde(default)]
    pub attended: bool,
    /// Left out, the one in the settings.
    #[serde(default)]
    pub executor: Option<study::ExecutorName>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// Of the draft that was seen. Left out, only the first draft of a request can be approved.
    #[serde(default)]
    pub sha256: Option<String>,
    /// Whether someone is there to approve packages.
    #[serde(default)]
    pub attended: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    /// The id of the question, so that an answer sent twice cannot settle the next one.
    pub question: String,
    /// Left out, the plan continues with reasonable defaults.
    pub text: Option<String>,
    /// For a question that takes a yes or a no: about packages, a script's table, a connector's call or the literature.
    #[serde(default)]
    pub approve: bool,
    /// With `approve`: later calls of that connector's tool need no approval, in any conversation.
    #[serde(default)]
    pub always: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Guidance {
    pub text: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StopJobs {
    /// Left out, every running job is stopped.
    pub job: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Shutdown {
    /// Refuse new work, and stop once the running work has ended.
    #[serde(default)]
    pub drain: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Drain {
    /// The work that has to end first, in words.
    pub waits_for: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Example {
    pub name: String,
    pub objective: String,
}

/// What a running job is using now.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct JobUsage {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub memory_mib: f64,
    /// Since its last output.
    pub silent_seconds: f64,
    /// It has been silent for a minute. Only a silence timeout that the user set ends it.
    pub quiet: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct JobView {
    #[serde(flatten)]
    pub job: Job,
    pub live: Option<JobUsage>,
    /// The run would fail without it, so it cannot be stopped.
    pub vital: bool,
    /// A stop that names no job ends it.
    pub stops_with_all: bool,
}

/// A range of a job's output.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Output {
    pub text: String,
    /// The range in bytes. `end` is where to read on from.
    pub start: u64,
    pub end: u64,
    pub size: u64,
}

/// What was sent to a model and what came back.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct CallDetail {
    pub system: String,
    pub prompt: String,
    pub schema: Value,
    /// The exact requests and replies, once the call has ended.
    pub transcript: Option<Value>,
    pub answer: Option<Value>,
    /// The reply so far, while it arrives.
    pub live_text: Option<String>,
}

/// The `changed` message of a window's stream: the state of some plan or run has changed.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Changed {
    pub id: String,
    pub status: Status,
}

/// The `preview` message of a window's stream: a model's reply so far. It is not in the log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Preview {
    pub call: String,
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewLocation {
    /// The absolute path of an empty or a new folder, on the runtime's machine.
    pub data: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BackupFile {
    /// The absolute path of a new file, on the runtime's machine.
    pub path: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RestoreRequest {
    /// The absolute path of a backup, on the runtime's machine.
    pub path: String,
    /// Left out, every run.
    pub run: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RepairRequest {
    /// Left out, every plan and run.
    pub run: Option<String>,
    /// Left out, it is a preview.
    #[serde(default)]
    pub apply: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DoctorRequest {
    /// Ask no provider a question.
    #[serde(default)]
    pub offline: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TableToPredict {
    /// The id of a staged table.
    pub attachment: String,
}

/// With a table of predictions come the number of its rows, and of those that are unlike the training rows.
pub const ROWS_HEADER: &str = "predicted-rows";
pub const OUTSIDE_HEADER: &str = "predicted-outside";
