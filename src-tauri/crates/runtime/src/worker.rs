//! Hands the engine's work to the methods.

use engine::decide::Planned;
use engine::{Context, Outputs, Work, Worker};
use futures_util::future::BoxFuture;
use gate::Outline;
use jobs::{Input, JobOutcome};
use study::{Candidate, Failure, History, JobResult, Result, Step, Task};

use crate::planner::{self, Next};

pub(crate) struct Methods;

fn next(history: &History) -> Result<Next> {
    planner::next(history.plan().ok_or_else(|| Failure::internal("A run does not plan."))?, &history.planning)
}

impl Worker for Methods {
    fn perform<'a>(&'a self, context: &'a Context, task: &'a Task) -> BoxFuture<'a, Result<()>> {
        Box::pin(methods::perform(context, task))
    }

    fn compute(&self, context: &Context, step: &Step, may_go_on: &dyn Fn() -> Result<()>) -> Option<Result<Outputs>> {
        methods::compute(context, step, may_go_on)
    }

    fn work_of(&self, context: &Context, candidate: &Candidate, earlier: &[Input]) -> Result<Work> {
        methods::work_of(context, candidate, earlier)
    }

    fn keep(
        &self,
        context: &Context,
        candidate: &Candidate,
        outcome: &mut JobOutcome,
        result: &mut JobResult,
    ) -> Result<()> {
        methods::keep(context, candidate, outcome, result)
    }

    fn plan(&self, history: &History) -> Result<Planned> {
        Ok(match next(history)? {
            Next::Ask(_) => Planned::Ask,
            Next::Question(text) => Planned::Question(text),
            Next::Draft { contract, assumptions } => Planned::Draft { contract, assumptions },
        })
    }

    fn outline_of_plan(&self, history: &History) -> Result<Outline> {
        match next(history)? {
            Next::Ask(outline) => Ok(*outline),
            _ => Err(Failure::internal("The planner has nothing to ask the model.")),
        }
    }
}
