//! Events: everything that happens to a plan or a run.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    Allowance, Artifact, Attachment, Autonomy, Blob, Budget, CallRecord, CallStart, Contract, Deliverable, Draft,
    Ending, Evaluation, ExecutorName, Failure, Increase, JobResult, JobStart, Preparation, Proposal, Question,
    QueuePlace, Refit, Stage, Task, ToolRequest, ToolResult, UserMessage,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    Queued,
    Running,
    AwaitingInput,
    Paused,
    Interrupted,
    BudgetExhausted,
    Success,
    Failed,
    Cancelled,
}

impl Status {
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Success | Self::Failed | Self::Cancelled)
    }

    /// Whether it goes on by itself.
    pub fn is_moving(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

/// The timeline's filters. An event can be under several.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    Failures,
    Jobs,
    ModelCalls,
    Artifacts,
    Decisions,
}

impl Filter {
    pub const ALL: [Self; 5] = [Self::Failures, Self::Jobs, Self::ModelCalls, Self::Artifacts, Self::Decisions];
}

/// An event as the API gives it. `type` and `data` are those of a `Fact`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Event {
    /// Counts from 1 within a log, with no gaps.
    pub seq: u64,
    #[schema(value_type = String)]
    pub time: Timestamp,
    #[serde(rename = "type")]
    pub kind: String,
    pub level: Level,
    pub summary: String,
    pub data: Value,
}

/// What an earlier run gives to a study that follows it up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Predecessor {
    pub run_id: String,
    pub contract: Contract,
    /// Its chosen candidate's approach and code. Its test scores stay out of every prompt.
    pub approach: Option<String>,
    pub script: Option<Blob>,
    #[serde(default)]
    pub tested: Option<TestRows>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TestRows {
    /// The hash of the attachment that they were taken from.
    pub table: String,
    pub fingerprint: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlanSetup {
    pub request: String,
    pub attachments: Vec<Attachment>,
    /// The stored copy of each attachment that is not linked, by its id.
    #[serde(default)]
    pub originals: IndexMap<String, Blob>,
    #[serde(flatten)]
    pub autonomy: Autonomy,
    /// What each request may spend.
    #[serde(default)]
    pub budget: Budget,
    /// A validated solver may be installed as a plugin.
    #[serde(default)]
    pub allow_publishing: bool,
    /// The name of the MCP client that calls the tools, in place of a model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// The installed plugins that the model may use.
    #[serde(default)]
    pub plugins: Vec<crate::PluginOffer>,
    pub follows: Option<Predecessor>,
    /// The earlier studies that the user picked as context.
    #[serde(default)]
    pub context: Vec<Predecessor>,
}

/// An input of the contract, as it was when the run began.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunInput {
    pub attachment: Attachment,
    /// The artifact that holds the original. A linked input has none.
    pub artifact: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunSetup {
    pub contract: Contract,
    pub contract_sha256: String,
    pub inputs: IndexMap<String, RunInput>,
    /// Each script that the steps name, and its artifact.
    pub scripts: IndexMap<String, String>,
    pub plan_id: Option<String>,
    pub follows: Option<Predecessor>,
    /// The earlier studies that the user picked as context.
    #[serde(default)]
    pub context: Vec<Predecessor>,
    /// The latest messages of its conversation, in the user's own words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub user_words: Vec<String>,
    /// What its plan took for granted.
    #[serde(default)]
    pub assumptions: Vec<String>,
    /// Whether someone is there to approve packages. With nobody to ask, the answer is no.
    pub attended: bool,
    #[serde(default)]
    pub executor: ExecutorName,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SearchEnd {
    Cleared,
    LevelledOff,
    AllTried,
    KeptFailing,
    NoModel,
    StepsDone,
    BudgetSpent,
    Requested,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", content = "data")]
pub enum Fact {
    #[serde(rename = "plan.created")]
    PlanCreated(Box<PlanSetup>),
    #[serde(rename = "message.sent")]
    MessageSent(Box<UserMessage>),
    /// A conversation at rest goes on: `anew` with another request, or else with another try at the last.
    #[serde(rename = "conversation.reopened")]
    Reopened { anew: bool },
    #[serde(rename = "autonomy.set")]
    AutonomySet(Autonomy),
    #[serde(rename = "turn.taken")]
    TurnTaken { text: String, stored: Option<Blob>, tools: Vec<ToolRequest> },
    #[serde(rename = "conversation.summarised")]
    ConversationSummarised { text: String, stored: Option<Blob> },
    /// Of the first tool that was still to be done.
    #[serde(rename = "tool.finished")]
    ToolFinished { title: String, result: Box<ToolResult> },
    /// What a model could see of a table, by hashes of its content. It counts for every conversation.
    #[serde(rename = "table.seen")]
    Seen { sightings: Vec<String> },
    /// Only stored plans of format 1 have this event and the next.
    #[serde(rename = "plan.reasoned")]
    PlanReasoned { answer: Value },
    #[serde(rename = "plan.adapter_refused")]
    AdapterRefused { failure: Failure, shown: String },
    #[serde(rename = "plan.drafted")]
    PlanDrafted(Box<Draft>),
    #[serde(rename = "plan.approved")]
    PlanApproved {
        run_id: String,
        #[serde(default)]
        by_itself: bool,
    },
    #[serde(rename = "run.created")]
    RunCreated(Box<RunSetup>),
    #[serde(rename = "status.changed")]
    StatusChanged { status: Status, failure: Option<Failure> },
    /// The outcome is settled. The status follows once open work has ended and the report is written.
    #[serde(rename = "run.closing")]
    Closing { status: Status, failure: Option<Failure> },
    /// The machine slept or the runtime stood still, which is not charged to the budget.
    #[serde(rename = "run.slept")]
    Slept { seconds: f64 },
    /// Written after a crash, with the time at which the runtime was last at work. The budget is charged up to then.
    #[serde(rename = "runtime.stopped")]
    RuntimeStopped {},
    #[serde(rename = "run.steered")]
    Steered { text: String },
    #[serde(rename = "budget.increased")]
    BudgetIncreased(Increase),
    #[serde(rename = "question.asked")]
    QuestionAsked(Question),
    /// With no text, the user chose reasonable defaults.
    #[serde(rename = "question.answered")]
    QuestionAnswered { id: String, text: Option<String> },
    #[serde(rename = "packages.decided")]
    PackagesDecided { packages: Vec<String>, approved: bool },
    #[serde(rename = "connector.decided")]
    ConnectorCallDecided { approved: bool },
    /// Committed before the call goes out.
    #[serde(rename = "connector.called")]
    ConnectorCalled(crate::ConnectorCall),
    /// What a connector returned becomes an attachment of the conversation.
    #[serde(rename = "connector.attached")]
    ConnectorAttached { attachment: Box<Attachment>, original: Blob },
    /// Whether this conversation may use the literature services.
    #[serde(rename = "literature.decided")]
    LiteratureDecided { approved: bool },
    #[serde(rename = "literature.asked")]
    LiteratureAsked(crate::Lookup),

    #[serde(rename = "task.started")]
    TaskStarted { id: String, task: Task },
    #[serde(rename = "task.progress")]
    TaskProgress { id: String, message: String },
    #[serde(rename = "task.finished")]
    TaskFinished {
        id: String,
        title: String,
        #[serde(flatten)]
        ending: Ending,
    },
    #[serde(rename = "data.prepared")]
    Prepared(Box<Preparation>),
    #[serde(rename = "artifact.stored")]
    ArtifactStored(Artifact),

    #[serde(rename = "job.started")]
    JobStarted(JobStart),
    /// It waits in a cluster's queue, which is not charged to the budget.
    #[serde(rename = "job.queued")]
    JobQueued { id: String, place: QueuePlace },
    #[serde(rename = "job.running")]
    JobRunning {
        id: String,
        pid: Option<u32>,
        #[serde(default)]
        node: Option<String>,
    },
    /// The user wants it ended. That holds across a restart, whether it has begun or not.
    #[serde(rename = "job.stop_requested")]
    JobStopRequested { id: String },
    /// A line of the job's `progress.jsonl`. `offset` is where reading goes on after it.
    #[serde(rename = "job.progress")]
    JobProgress { id: String, message: String, level: Level, metrics: IndexMap<String, f64>, offset: u64 },
    #[serde(rename = "job.finished")]
    JobFinished {
        id: String,
        title: String,
        #[serde(flatten)]
        ending: Ending,
        #[serde(flatten)]
        result: Box<JobResult>,
    },

    #[serde(rename = "model.started")]
    CallStarted(CallStart),
    /// What is now set aside for an open call: what it has used so far, and its next request if there is room for it.
    #[serde(rename = "model.reserved")]
    CallReserved { id: String, reserved: Allowance },
    #[serde(rename = "model.finished")]
    CallFinished {
        id: String,
        #[serde(flatten)]
        ending: Ending,
        record: Option<CallRecord>,
        charged: Allowance,
        transcript: Option<Blob>,
        answer: Option<Blob>,
    },
    /// Prompts give this in place of the first `candidates` that finished.
    #[serde(rename = "context.summarised")]
    Summarised { candidates: usize, text: String },
    /// A prompt did not fit the model's window, so later ones leave more out.
    #[serde(rename = "context.reduced")]
    ContextReduced { level: u32 },

    #[serde(rename = "candidate.proposed")]
    Proposed(Proposal),
    /// It was not run.
    #[serde(rename = "candidate.rejected")]
    Rejected { candidate: String, failure: Failure },
    #[serde(rename = "candidate.scored")]
    Scored { candidate: String, stage: Stage, evaluation: Evaluation },
    #[serde(rename = "search.ended")]
    SearchEnded { reason: SearchEnd },
    #[serde(rename = "candidate.refitted")]
    Refitted(Refit),
    /// `sha256` covers every file of the candidate, and is committed before it sees a test row.
    #[serde(rename = "candidate.chosen")]
    Chosen { candidate: String, sha256: String, fingerprint: Option<String> },
    #[serde(rename = "deliverable.accepted")]
    Delivered { deliverable: Deliverable },
}
