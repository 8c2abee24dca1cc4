//! What to do next, from a study's state alone. Nothing here reads a clock, a file or the network.

mod closing;
mod plan;
mod reserve;
mod search;
mod shortfall;
mod work;

use jiff::Timestamp;
use study::{Fact, Failure, ModelCall, Progress, Purpose, Result, SearchEnd, Setup, Stage, Status, Study, Task};

pub use reserve::{Claim, Offer, Ruling, rule_on};

/// A reply that is no longer needed is waited for until its call has taken this long, or twice as long as any other.
const LEAST_PATIENCE_MS: u64 = 5000;

/// All that a decision may know of the world.
pub struct Surroundings<'a> {
    pub now: Timestamp,
    /// How many of this run's jobs fit on the machine at once: one or more. The answer is read from the settings.
    pub job_slots: &'a dyn Fn() -> usize,
    /// Writes the prompt for a call, and says what the call may cost.
    pub offer: &'a dyn Fn(&Purpose) -> Result<Offer>,
}

/// The next events. The caller applies them and asks again, until there are none.
pub fn decide(study: &Study, surroundings: &Surroundings) -> Vec<Fact> {
    if study.status.is_terminal() {
        return Vec::new();
    }
    if let Some((status, failure)) = &study.closing {
        return closing::close(study, *status, failure);
    }
    if study.status != Status::Running {
        return Vec::new();
    }
    if let Some(failure) = &study.fatal {
        return fail(failure.clone());
    }
    match &study.setup {
        Setup::Plan(setup) => plan::next(study, setup, surroundings),
        Setup::Run(setup) if study.search_end.is_some() => closing::conclude(study, setup, surroundings),
        Setup::Run(setup) => work::next(study, setup, surroundings),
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

pub fn wish_for(study: &Study, effect: &str, now: Timestamp) -> Wish {
    let task = study.open_tasks.get(effect);
    let has_time = study.remaining(now).wall_seconds > 0.0;
    if let Some((status, _)) = &study.closing {
        return if task == Some(&Task::Report) && *status != Status::Cancelled { Wish::GoOn } else { Wish::End };
    }
    if let Some(call) = study.calls.get(effect) {
        return wish_for_call(study, call, has_time, now);
    }
    match task {
        Some(Task::Evaluate { stage: Stage::Test, .. } | Task::Deliver { .. }) => Wish::GoOn,
        _ if study.search_end.is_some() => Wish::End,
        _ if has_time => Wish::GoOn,
        // A job has a time limit of its own, and what it leaves is scored.
        None | Some(Task::Evaluate { .. }) => Wish::GoOn,
        Some(Task::Review { .. }) => Wish::End,
        Some(_) => Wish::WindDown,
    }
}

/// Only the end of a reply says what it cost. One that is cut off has to be charged the most that it could have.
fn wish_for_call(study: &Study, call: &ModelCall, has_time: bool, now: Timestamp) -> Wish {
    let search_end = study.search_end.filter(|_| !matches!(call.purpose, Purpose::Deliverable { .. }));
    if search_end.is_none() && has_time {
        return Wish::GoOn;
    }
    let answered = study.calls.values().filter(|call| call.status == Progress::Succeeded);
    let patience_ms = answered.map(|call| 2 * call.record.latency_ms).fold(LEAST_PATIENCE_MS, u64::max);
    let is_overdue = now.duration_since(call.started_at).as_millis() > patience_ms.into();
    if is_overdue || search_end == Some(SearchEnd::Requested) { Wish::End } else { Wish::WindDown }
}

fn start(study: &Study, task: Task) -> Vec<Fact> {
    vec![Fact::TaskStarted { id: format!("task-{}", study.tasks_started + 1), task }]
}

fn fail(failure: Failure) -> Vec<Fact> {
    vec![Fact::Closing { status: Status::Failed, failure: Some(failure) }]
}

fn stop(status: Status, failure: Option<Failure>) -> Vec<Fact> {
    vec![Fact::StatusChanged { status, failure }]
}
