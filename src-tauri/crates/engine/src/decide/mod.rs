//! What to do next, from a study's state alone. Nothing here reads a clock, a file or the network.

mod closing;
mod conversation;
mod reserve;
mod search;
mod shortfall;
mod work;

use jiff::Timestamp;
use study::{Fact, Failure, History, ModelCall, Progress, Purpose, Result, SearchEnd, Setup, Stage, Status, Task};

pub use reserve::{Claim, Offer, Ruling, rule_on};

/// A reply that is no longer needed is waited for until its call has taken this long, or twice as long as any other.
const LEAST_PATIENCE_MS: u64 = 5000;

/// All that a decision may know of the world.
pub struct Surroundings {
    pub now: Timestamp,
    /// How many of this run's jobs fit on the machine at once: one or more.
    pub job_slots: usize,
    /// The answer to the last decision, if that was `Quote`.
    pub quoted: Option<(Purpose, Result<Offer>)>,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Commit(Vec<Fact>),
    /// A model call is due. The caller writes its prompt, and asks again with what the call may cost.
    Quote(Purpose),
}

impl From<Vec<Fact>> for Decision {
    fn from(facts: Vec<Fact>) -> Self {
        Self::Commit(facts)
    }
}

const WAIT: Decision = Decision::Commit(Vec::new());

/// The next events. The caller applies them and asks again, until there are none.
pub fn decide(history: &History, surroundings: &Surroundings) -> Decision {
    if history.status.is_terminal() {
        return WAIT;
    }
    if let Some((status, failure)) = &history.closing {
        return closing::close(history, *status, failure);
    }
    if history.status != Status::Running {
        return WAIT;
    }
    if let Some(failure) = &history.fatal {
        return fail(failure.clone());
    }
    match &history.setup {
        Setup::Plan(_) => conversation::next(history, surroundings),
        Setup::Run(setup) if history.search_end.is_some() => closing::conclude(history, setup, surroundings),
        Setup::Run(setup) => work::next(history, setup, surroundings),
    }
}

/// What is to become of an open job, call or task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wish {
    GoOn,
    /// It finishes the request or the batch that is under way, and begins no other.
    WindDown,
    End,
}

pub fn wish_for(history: &History, effect: &str, now: Timestamp) -> Wish {
    let task = history.open_tasks.get(effect);
    let has_time = history.remaining(now).wall_seconds > 0.0;
    if let Some((status, _)) = &history.closing {
        return if task == Some(&Task::Report) && *status != Status::Cancelled { Wish::GoOn } else { Wish::End };
    }
    if let Some(call) = history.calls.get(effect) {
        return wish_for_call(history, call, has_time, now);
    }
    match task {
        Some(Task::Evaluate { stage: Stage::Test, .. } | Task::Refit | Task::Deliver { .. }) => Wish::GoOn,
        _ if history.search_end.is_some() => Wish::End,
        _ if has_time => Wish::GoOn,
        // A job has a time limit of its own, and what it leaves is scored.
        None | Some(Task::Evaluate { .. }) => Wish::GoOn,
        Some(_) => Wish::WindDown,
    }
}

/// Only the end of a reply says what it cost. One that is cut off has to be charged the most that it could have.
fn wish_for_call(history: &History, call: &ModelCall, has_time: bool, now: Timestamp) -> Wish {
    let search_end = history.search_end.filter(|_| !matches!(call.purpose, Purpose::Deliverable { .. }));
    if search_end.is_none() && has_time {
        return Wish::GoOn;
    }
    let answered = history.calls.values().filter(|call| call.status == Progress::Succeeded);
    let patience_ms = answered.map(|call| 2 * call.record.latency_ms).fold(LEAST_PATIENCE_MS, u64::max);
    let is_overdue = now.duration_since(call.started_at).as_millis() > patience_ms.into();
    if is_overdue || search_end == Some(SearchEnd::Requested) { Wish::End } else { Wish::WindDown }
}

fn start(history: &History, task: Task) -> Decision {
    vec![Fact::TaskStarted { id: format!("task-{}", history.tasks_started + 1), task }].into()
}

fn fail(failure: Failure) -> Decision {
    vec![Fact::Closing { status: Status::Failed, failure: Some(failure) }].into()
}

fn stop(status: Status, failure: Option<Failure>) -> Decision {
    vec![Fact::StatusChanged { status, failure }].into()
}
