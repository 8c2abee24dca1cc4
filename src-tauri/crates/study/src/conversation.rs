//! What was said and done in a conversation, entry by entry.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Amounts, Answer, Attachment, Blob, Draft, Grade, PluginOffer, Test};

/// What a conversation may do without asking.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Autonomy {
    /// Pass every question with reasonable defaults, and refuse every package.
    pub assume_defaults: bool,
    /// Approve each contract, within the conversation's budget.
    pub approves_itself: bool,
}

/// A message of the user's after the first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UserMessage {
    pub text: String,
    pub attachments: Vec<Attachment>,
    /// The stored copy of each attachment that is not linked, by its id.
    pub originals: IndexMap<String, Blob>,
    /// The installed plugins that the model may use.
    pub plugins: Vec<PluginOffer>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ConversationEntry)]
pub struct Entry {
    pub id: String,
    #[schema(value_type = String)]
    pub time: Timestamp,
    #[serde(flatten)]
    pub said: Said,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Said {
    User {
        text: String,
        /// By name.
        attachments: Vec<String>,
        /// The model has read it. One that it has not, in a conversation at rest, came too late.
        heard: bool,
        #[serde(skip)]
        plugins: Vec<PluginOffer>,
    },
    Assistant(Turn),
    Tool(Box<ToolUse>),
    /// The model goes on from this, in place of the entries that it had read.
    Summary(Turn),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Turn {
    pub text: String,
    /// The turn as its provider needs it again.
    pub stored: Option<Blob>,
    /// How many entries there were when the model began it.
    pub read: usize,
}

/// A tool that the model calls.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ToolRequest {
    pub call: String,
    pub tool: String,
    /// As the model wrote them, which is usually JSON.
    pub arguments: String,
    /// What it does, for the timeline.
    pub title: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ToolUse {
    #[serde(flatten)]
    pub request: ToolRequest,
    /// What the user made of its question or its draft.
    pub response: Option<Response>,
    pub draft: Option<Draft>,
    pub run_id: Option<String>,
    /// Its run was approved by the conversation itself, and draws on its budget.
    pub approved_itself: bool,
    pub result: Option<ToolResult>,
    /// Each request that it sent to a literature service.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lookups: Vec<crate::Lookup>,
    /// The conversation was stopped before this was done, and went on to another request.
    pub dropped: bool,
    /// Its call has gone out to a connector, and is never made a second time.
    #[serde(default)]
    pub was_sent: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[schema(as = UserResponse)]
pub enum Response {
    /// With no text, the user chose reasonable defaults.
    Answered { text: Option<String> },
    /// On a call of a connector.
    Decided { approved: bool },
    /// The user sent a message instead.
    Wrote,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ToolResult {
    /// What the model is told.
    pub told: Blob,
    pub is_error: bool,
    #[serde(flatten)]
    pub shown: Shown,
}

/// What a tool has done, for the user and for later tools.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Shown {
    Note {
        text: String,
    },
    View(TableView),
    Cell(Box<CellRecord>),
    Reading {
        file: String,
        text: String,
    },
    /// A table that the model has made from a file, and that is an attachment from then on.
    Table {
        attachment: Box<Attachment>,
    },
    Papers {
        text: String,
        papers: Vec<crate::Paper>,
    },
    Study(Box<StudyRecord>),
    Answer(Box<Answer>),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ViewKind {
    /// Every row. The design columns stay together, and each other column is shuffled on its own.
    Blind,
    /// The training units alone.
    Explore,
    #[default]
    All,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableView {
    pub table: String,
    pub view: ViewKind,
    pub design: Vec<String>,
    pub exploration: Option<crate::Exploration>,
    pub rows: usize,
    /// The values of the columns that have few, which an answer may name.
    pub labels: Vec<String>,
    /// The artifact that holds it. An attachment that is no table is given as it is.
    pub artifact: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CellRecord {
    pub job: String,
    /// The artifact that holds its code, and how many bytes of that a replay runs.
    pub script: String,
    pub replayed_bytes: usize,
    /// It began in an empty kernel, and no earlier cell counts for it.
    pub restarted: bool,
    /// The attachments that are no tables and that its kernel had.
    pub files_given: Vec<String>,
    /// How many attachments the conversation had.
    pub attachments: usize,
    /// The start and the end of what it printed. Its job has all of it.
    pub output: String,
    pub error: Option<String>,
    /// Its last expression, if that is a table: `{columns: [{name, kind}], rows, row_count, column_count}`.
    #[schema(value_type = Option<Object>)]
    pub table: Option<Value>,
    /// Artifacts: its figures as PNG, and the other files that it left.
    pub figures: Vec<String>,
    pub files: Vec<String>,
    #[schema(value_type = Vec<Object>)]
    pub kept: Vec<Value>,
    /// The names and files that it read and changed.
    #[schema(value_type = Object)]
    pub uses: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StudyRecord {
    pub name: String,
    pub run_id: String,
    /// JSON: all that an answer can refer to.
    pub record: Blob,
    /// Of its numbers, but for those of a test that is a fluke.
    pub grade: Grade,
    pub reason: String,
    pub doubts: Vec<String>,
    pub analyses: usize,
    /// How many studies conversations had run on its tables before.
    pub earlier_studies: usize,
    pub tests: Vec<Test>,
    /// What the kernel and an answer can have of the run.
    pub files: Vec<crate::Artifact>,
    /// What it took from the conversation's budget, if the conversation approved it.
    pub charged: Amounts,
}

#[derive(Debug, Clone, Default)]
pub struct Conversation {
    pub entries: Vec<Entry>,
    pub attachments: Vec<Attachment>,
    pub originals: IndexMap<String, Blob>,
    pub plugins: Vec<PluginOffer>,
    pub autonomy: Autonomy,
    /// The latest contract, unless the user turned it down.
    pub draft: Option<Draft>,
    pub awaits_approval: bool,
    /// The table of a reading script that the user was last asked about.
    pub offered: Option<Box<Attachment>>,
    /// How many entries there were when the open model call began.
    pub read: usize,
    /// How many there were when the last turn that came to an end began.
    pub heard: usize,
    /// Where the request begins that is being worked on, or was last.
    pub request_start: usize,
    pub runs: Vec<String>,
    /// The runs of that request, and its answer.
    pub runs_of_request: usize,
    pub answer: Option<Answer>,
    /// The model has nothing more to say, unless the user has.
    pub is_answered: bool,
    pub errors_in_a_row: usize,
    /// What the user said when it asked.
    pub may_use_literature: Option<bool>,
}

impl Entry {
    pub fn tool(&self) -> Option<&ToolUse> {
        if let Said::Tool(used) = &self.said { Some(used) } else { None }
    }

    pub fn shown(&self) -> Option<&Shown> {
        Some(&self.tool()?.result.as_ref()?.shown)
    }
}

impl Conversation {
    /// The position of the first tool that is still to be done. Only the latest turn can have any.
    pub fn pending(&self) -> Option<usize> {
        let turn = self.entries.iter().rposition(|entry| matches!(entry.said, Said::Assistant(_)))?;
        let is_open = |entry: &Entry| entry.tool().is_some_and(|used| used.result.is_none() && !used.dropped);
        Some(turn + self.entries[turn..].iter().position(is_open)?)
    }

    pub fn pending_tool(&self) -> Option<&ToolUse> {
        self.entries[self.pending()?].tool()
    }

    /// The run whose end it waits for.
    pub fn waits_for(&self) -> Option<&String> {
        self.pending_tool()?.run_id.as_ref()
    }

    pub fn has_unheard(&self) -> bool {
        let is_unheard = |entry: &Entry| matches!(entry.said, Said::User { heard: false, .. });
        self.entries[self.request_start..].iter().any(is_unheard)
    }

    /// All that the user has written, answers to questions included.
    pub fn user_words(&self) -> impl Iterator<Item = &String> {
        self.entries.iter().filter_map(|entry| match &entry.said {
            Said::User { text, .. } => Some(text),
            Said::Tool(used) => match &used.response {
                Some(Response::Answered { text }) => text.as_ref(),
                _ => None,
            },
            _ => None,
        })
    }

    pub fn studies(&self) -> impl DoubleEndedIterator<Item = (&Entry, &StudyRecord)> {
        self.entries.iter().filter_map(|entry| match entry.shown()? {
            Shown::Study(study) => Some((entry, &**study)),
            _ => None,
        })
    }

    /// The papers that it has found, and those that an answer has cited rightly. A later record is the fuller.
    pub fn papers(&self) -> impl DoubleEndedIterator<Item = &crate::Paper> {
        self.entries.iter().flat_map(|entry| match entry.shown() {
            Some(Shown::Papers { papers, .. }) => papers.iter().collect(),
            Some(Shown::Answer(answer)) => {
                let is_right = |it: &&crate::Reference| {
                    matches!(it.check, crate::ReferenceCheck::Found | crate::ReferenceCheck::Retracted)
                };
                answer.references.iter().filter(is_right).flat_map(|it| &it.paper).collect()
            }
            _ => Vec::new(),
        })
    }

    pub fn views(&self) -> impl DoubleEndedIterator<Item = &TableView> {
        self.entries.iter().filter_map(|entry| if let Shown::View(view) = entry.shown()? { Some(view) } else { None })
    }

    pub fn tables_made(&self) -> impl DoubleEndedIterator<Item = &Attachment> {
        self.entries.iter().filter_map(|entry| match entry.shown()? {
            Shown::Table { attachment } => Some(&**attachment),
            _ => None,
        })
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = (&Entry, &CellRecord)> {
        self.entries.iter().filter_map(|entry| match entry.shown()? {
            Shown::Cell(cell) => Some((entry, &**cell)),
            _ => None,
        })
    }
}
