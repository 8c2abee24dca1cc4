//! What to do next, from a study's state alone. Nothing here reads a clock, a file or the network.

mod closing;
mod plan;
mod reserve;
mod search;
mod work;

use jiff::Timestamp;
use study::{Fact, Failure, Purpose, Result, Setup, Stage, Status, Study, Task};

pub use reserve::{Offer, charge};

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

/// Whether the result of an open job, call or task is still of use. The driver ends those that are not.
pub fn is_wanted(study: &Study, effect: &str, now: Timestamp) -> bool {
    let task = study.open_tasks.get(effect);
    if let Some((status, _)) = &study.closing {
        return task == Some(&Task::Report) && *status != Status::Cancelled;
    }
    if matches!(task, Some(Task::Evaluate { stage: Stage::Test, .. } | Task::Deliver { .. })) {
        return true;
    }
    let writes_a_deliverable =
        study.calls.get(effect).is_some_and(|it| matches!(it.purpose, Purpose::Deliverable { .. }));
    (study.search_end.is_none() || writes_a_deliverable) && study.remaining(now).wall_seconds > 0.0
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
