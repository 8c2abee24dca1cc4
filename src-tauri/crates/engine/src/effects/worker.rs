//! The part of a study that depends on its kind, which the engine leaves to whoever opens it.

use futures_util::future::BoxFuture;
use gate::Outline;
use jobs::{Input, JobOutcome};
use study::{Candidate, History, JobResult, Result, Step, Task};

use super::{Context, Work};
use crate::decide::Planned;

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

    fn plan(&self, history: &History) -> Result<Planned>;

    fn outline_of_plan(&self, history: &History) -> Result<Outline>;
}
