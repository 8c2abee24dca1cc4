//! The part of the work that depends on a kind of study or on a tool, which the engine leaves to whoever opens it.

use futures_util::future::BoxFuture;
use gate::{AssistantTurn, Briefing, ChatMessage};
use jobs::{Input, JobOutcome};
use store::Blobs;
use study::{Candidate, History, JobResult, Purpose, Result, Step, Task, ToolRequest};

use super::{Context, Work};

/// Files by name, as a job would leave them in `outputs/`.
pub type Outputs = Vec<(String, Vec<u8>)>;

pub trait Worker: Send + Sync {
    /// Any task but that of preparing an environment. Its results go to `Context::conclude`.
    fn perform<'a>(&'a self, context: &'a Context, task: &'a Task) -> BoxFuture<'a, Result<()>>;

    /// The outputs of a step that needs no sandbox, since it runs no code of a user or a model. `None` for any other.
    fn compute(&self, context: &Context, step: &Step, may_go_on: &dyn Fn() -> Result<()>) -> Option<Result<Outputs>>;

    /// A candidate's job. `earlier` holds the outputs of the steps before it.
    fn work_of(&self, context: &Context, candidate: &Candidate, earlier: &[Input]) -> Result<Work>;

    /// Stores what a candidate's job left, and lists it in `result`.
    fn keep(
        &self,
        context: &Context,
        candidate: &Candidate,
        outcome: &mut JobOutcome,
        result: &mut JobResult,
    ) -> Result<()>;

    /// What the model reads for a turn or a summary. `window` is the size of its context, where that is known.
    fn chat(&self, history: &History, blobs: &Blobs, purpose: &Purpose, window: Option<u64>) -> Result<Chat>;

    /// What a turn says to the user, and the tools that it calls.
    fn read_turn(&self, turn: &AssistantTurn) -> (String, Vec<ToolRequest>);
}

pub struct Chat {
    pub briefing: Briefing,
    pub messages: Vec<ChatMessage>,
}
