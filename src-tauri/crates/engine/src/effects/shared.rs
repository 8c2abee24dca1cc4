//! What all effects have in common, and what they can tell their driver.

use std::collections::HashMap;
use std::sync::Arc;

use host::Variables;
use parking_lot::Mutex;
use study::{Bound, Fact, Failure, JobStart, Result};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::Worker;
use crate::control::Control;
use crate::decide::Claim;
use crate::services::Services;
use crate::settings::MACHINE_SHARES;

/// A job or a model call, by the ids of its log and of itself.
type EffectKey = (String, String);

pub(crate) type Inbox = mpsc::UnboundedSender<Message>;
pub(crate) type Acknowledgement = oneshot::Sender<Result<()>>;
pub(crate) type Claimant = oneshot::Sender<Result<Bound>>;

pub(crate) enum Message {
    Control(Control, Acknowledgement),
    /// From an effect that goes on. It waits for the reply, which holds a flood of progress to the disk's pace.
    Record(Vec<Fact>, Acknowledgement),
    /// An effect found the disk full or read-only.
    NoRoom(Failure),
    /// A task needs a job, and the driver names it.
    StartJob(JobStart, oneshot::Sender<String>),
    /// A call has a request to send. The reply may wait for other calls to end.
    Claim(Claim, Claimant),
}

pub(crate) struct Shared {
    pub services: Arc<Services>,
    pub worker: Box<dyn Worker>,
    /// What the last command about each log passed along. Never stored.
    pub variables: Mutex<HashMap<String, Variables>>,
    /// A job takes a share of the machine by its memory limit, and at least a core's worth.
    pub machine: Semaphore,
    /// Of open jobs. A stop waits here for whatever comes to follow its job.
    pub job_stops: Mutex<HashMap<EffectKey, CancellationToken>>,
    pub live_replies: Mutex<HashMap<EffectKey, String>>,
}

impl Shared {
    pub fn new(services: Arc<Services>, worker: Box<dyn Worker>) -> Self {
        let (variables, job_stops, live_replies) = Default::default();
        Self { services, worker, variables, machine: Semaphore::new(MACHINE_SHARES as usize), job_stops, live_replies }
    }

    pub fn variables_of(&self, id: &str) -> Variables {
        self.variables.lock().get(id).cloned().unwrap_or_default()
    }
}
