//! Runs beyond a limit wait for their turn, in the order in which they asked for one.

use host::Settings;
use indexmap::IndexSet;
use study::{Fact, History, Status};
use tokio::sync::watch;

use crate::settings::Execution;

const PARALLEL_RUNS: usize = 8;

/// The runs that want to move. Those at the front may.
#[derive(Default)]
pub(crate) struct Queue(watch::Sender<IndexSet<String>>);

impl Queue {
    /// Tells of each run that leaves.
    pub fn changes(&self) -> watch::Receiver<IndexSet<String>> {
        self.0.subscribe()
    }

    pub fn leave(&self, id: &str) {
        self.0.send_if_modified(|runs| runs.shift_remove(id));
    }

    fn place_of(&self, id: &str) -> usize {
        let mut place = 0;
        self.0.send_if_modified(|runs| {
            place = runs.insert_full(id.to_owned()).0;
            false
        });
        place
    }

    /// Applies a new limit to the runs that are waiting.
    pub fn reconsider(&self) {
        self.0.send_modify(|_| {});
    }

    /// The change of status, if a run must wait or has waited long enough. One that has begun keeps its turn.
    pub fn take_turn(&self, settings: &Settings, history: &History) -> Vec<Fact> {
        let has_begun = history.status == Status::Running && self.0.borrow().contains(&history.id);
        if history.run().is_none() || !history.status.is_moving() || history.closing.is_some() || has_begun {
            return Vec::new();
        }
        let limit = settings.read::<Execution>().unwrap_or_default().parallel_runs.unwrap_or(PARALLEL_RUNS);
        let status = if self.place_of(&history.id) < limit.max(1) { Status::Running } else { Status::Queued };
        Vec::from_iter((status != history.status).then_some(Fact::StatusChanged { status, failure: None }))
    }
}
