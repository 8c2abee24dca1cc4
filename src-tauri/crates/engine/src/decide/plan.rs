//! The course of a plan: ask the model, ask the user if need be, and present a contract.

use study::{Code, Fact, Failure, PlanSetup, Purpose, Question, Status, Study, Task};

use super::{Surroundings, fail, reserve, start, stop};
use crate::planner::{self, Next};

pub(super) fn next(study: &Study, setup: &PlanSetup, surroundings: &Surroundings) -> Vec<Fact> {
    if study.has_open_work() {
        return Vec::new();
    }
    if study.planning.draft.is_some() {
        return stop(Status::AwaitingInput, None);
    }
    // A call that a crash cut off is simply made again.
    if let Some(failure) = study.call_failures.last() {
        return fail(unavailable(failure));
    }
    match planner::next(setup, &study.planning) {
        Err(failure) => fail(failure),
        Ok(Next::Ask(_) | Next::Draft { .. }) if study.remaining(surroundings.now).wall_seconds <= 0.0 => {
            fail(Failure::new(
                Code::AutonomousPlannerUnavailable,
                "Planning has used up its hour.",
                "Try a faster model, or a quicker case for the solver. The attachments stay staged.",
            ))
        }
        Ok(Next::Ask(_)) => {
            reserve::start_call(study, Purpose::Plan, surroundings).unwrap_or_else(|cause| fail(unavailable(&cause)))
        }
        Ok(Next::Question(text)) => ask(study, setup, text),
        Ok(Next::Draft { contract, assumptions }) => start(study, Task::Review { contract, assumptions }),
    }
}

fn ask(study: &Study, setup: &PlanSetup, text: String) -> Vec<Fact> {
    let id = format!("question-{}", study.planning.answers.len() + 1);
    let failure = Failure::new(
        Code::AutonomousPlanNeedsClarification,
        text.clone(),
        "Answer it, or continue with reasonable defaults.",
    );
    let outcome = if setup.assume_defaults {
        Fact::QuestionAnswered { id: id.clone(), text: None }
    } else {
        Fact::StatusChanged { status: Status::AwaitingInput, failure: Some(failure) }
    };
    vec![Fact::QuestionAsked(Question { id, text, packages: Vec::new() }), outcome]
}

fn unavailable(cause: &Failure) -> Failure {
    let message = format!("The planning model gave no contract ({}): {}", cause.code, cause.message);
    Failure::new(Code::AutonomousPlannerUnavailable, message, cause.hint.clone())
}
