//! The course of a plan: ask the model, ask the user if need be, and present a contract.

use study::{Code, Fact, Failure, History, PlanSetup, Purpose, Question, Status, Task};

use super::{Decision, Surroundings, WAIT, fail, reserve, start, stop};

#[derive(Clone)]
pub enum Planned {
    Ask,
    Question(String),
    Draft { contract: Box<study::Contract>, assumptions: Vec<String> },
}

pub(super) fn next(history: &History, setup: &PlanSetup, surroundings: &Surroundings) -> Decision {
    if history.has_open_work() {
        return WAIT;
    }
    if history.planning.draft.is_some() {
        return stop(Status::AwaitingInput, None);
    }
    // A call that a crash cut off is simply made again.
    if let Some(failure) = history.call_failures.last() {
        return fail(unavailable(failure));
    }
    match surroundings.planned.clone().unwrap_or(Ok(Planned::Ask)) {
        Err(failure) => fail(failure),
        Ok(Planned::Ask | Planned::Draft { .. }) if history.remaining(surroundings.now).wall_seconds <= 0.0 => {
            fail(Failure::new(
                Code::AutonomousPlannerUnavailable,
                "Planning has used up its hour.",
                "Try a faster model, or a quicker case for the solver. The attachments stay staged.",
            ))
        }
        Ok(Planned::Ask) => {
            reserve::start_call(history, Purpose::Plan, surroundings).unwrap_or_else(|cause| fail(unavailable(&cause)))
        }
        Ok(Planned::Question(text)) => ask(history, setup, text),
        Ok(Planned::Draft { contract, assumptions }) => start(history, Task::Review { contract, assumptions }),
    }
}

fn ask(history: &History, setup: &PlanSetup, text: String) -> Decision {
    let id = format!("question-{}", history.planning.answers.len() + 1);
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
    vec![Fact::QuestionAsked(Question { id, text, packages: Vec::new() }), outcome].into()
}

fn unavailable(cause: &Failure) -> Failure {
    let message = format!("The planning model gave no contract ({}): {}", cause.code, cause.message);
    Failure::new(Code::AutonomousPlannerUnavailable, message, cause.hint.clone())
}
