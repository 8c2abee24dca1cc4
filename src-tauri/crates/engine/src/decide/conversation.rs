//! The course of a conversation: do what the model has asked for, wait for the user if need be, and ask the model again.

use study::{Code, Fact, Failure, History, Purpose, Said, Status, Task};

use super::shortfall::out_of_time;
use super::{Decision, Surroundings, WAIT, fail, reserve, start, stop};

const MOST_ERRORS_IN_A_ROW: usize = 12;
const MOST_UNUSABLE_REPLIES: usize = 3;

pub(super) fn next(history: &History, surroundings: &Surroundings) -> Decision {
    let conversation = &history.conversation;
    if history.has_open_work() {
        return WAIT;
    }
    if let Some(question) = &history.question {
        let hint = "Answer it, or continue with reasonable defaults.";
        let failure = Failure::new(Code::AutonomousPlanNeedsClarification, &question.text, hint);
        return stop(Status::AwaitingInput, question.takes_text().then_some(failure));
    }
    let pending = conversation.pending_tool();
    if conversation.awaits_approval && !(conversation.autonomy.approves_itself && pending.is_some()) {
        return stop(Status::AwaitingInput, None);
    }
    if pending.is_none() && conversation.is_answered && !conversation.has_unheard() {
        return vec![Fact::Closing { status: Status::Success, failure: None }].into();
    }
    if pending.is_none() && history.client().is_some() {
        return stop(Status::Paused, None);
    }
    if conversation.waits_for().is_none() && history.remaining(surroundings.now).wall_seconds <= 0.0 {
        return stop(Status::BudgetExhausted, Some(out_of_time(history, surroundings.now)));
    }
    if let Some(used) = pending {
        return start(history, Task::Tool { title: used.request.title.clone() });
    }
    match ask(history, surroundings) {
        Ok(decision) => decision,
        Err(failure) if failure.code == Code::BudgetExhausted => stop(Status::BudgetExhausted, Some(failure)),
        Err(failure) if failure.code.ends_a_run() || failure.code == Code::AutonomousPlanStuck => fail(failure),
        Err(cause) => {
            let message = format!("The model gave no answer ({}): {}", cause.code, cause.message);
            fail(Failure::new(Code::AutonomousPlannerUnavailable, message, cause.hint))
        }
    }
}

fn ask(history: &History, surroundings: &Surroundings) -> Result<Decision, Failure> {
    if history.conversation.errors_in_a_row >= MOST_ERRORS_IN_A_ROW {
        return Err(Failure::new(
            Code::AutonomousPlanStuck,
            format!("The model's last {MOST_ERRORS_IN_A_ROW} steps all failed."),
            "Tell it more in a reply, or choose a stronger model.",
        ));
    }
    // A call that a crash cut off is no failure, and is simply made again.
    match history.call_failures.last() {
        None => {}
        Some(failure) if failure.code == Code::ContextTooLong => return sum_up(history, surroundings, failure),
        Some(failure) if history.call_failures.len() >= MOST_UNUSABLE_REPLIES || !failure.code.is_of_one_reply() => {
            return Err(failure.clone());
        }
        Some(_) => {}
    }
    let is_summing_up = matches!(&surroundings.quoted, Some((Purpose::Summary, _)));
    match (!is_summing_up).then(|| reserve::start_call(history, Purpose::Turn, surroundings)) {
        // The window is nearly full.
        Some(Err(failure)) if failure.code == Code::ContextTooLong => sum_up(history, surroundings, &failure),
        Some(started) => started,
        None => reserve::start_call(history, Purpose::Summary, surroundings),
    }
}

fn sum_up(history: &History, surroundings: &Surroundings, cause: &Failure) -> Result<Decision, Failure> {
    let mut latest_first = history.conversation.entries.iter().rev().map(|entry| &entry.said);
    let last_of_model = latest_first.find(|said| matches!(said, Said::Assistant(_) | Said::Summary(_)));
    if !matches!(last_of_model, Some(Said::Assistant(_))) {
        let message =
            format!("The conversation does not fit the model's window, even at its shortest. {}", cause.message);
        return Err(Failure::new(
            Code::ContextExhausted,
            message,
            "Choose a model with a larger window, and try again.",
        ));
    }
    let summary_failed =
        history.calls.last().is_some_and(|(_, call)| call.purpose == Purpose::Summary && call.failure.is_some());
    match summary_failed && !history.call_failures.is_empty() {
        // The runtime's own account of the conversation has to do.
        true => Ok(vec![Fact::ConversationSummarised { text: String::new(), stored: None }].into()),
        false => reserve::start_call(history, Purpose::Summary, surroundings),
    }
}
