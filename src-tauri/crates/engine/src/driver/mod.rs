//! The engine: a driver for each plan or run at work, and the commands that reach them.

mod task;

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use host::Variables;
use jiff::Timestamp;
use parking_lot::Mutex;
use store::Log;
use study::{Code, Failure, Job, Result, View};
use tokio::sync::{mpsc, oneshot};
use tokio::task::block_in_place;

use self::task::Driver;
use crate::control::Control;
use crate::effects::{Acknowledgement, Inbox, Message, Shared, Worker};
use crate::queue::Queue;
use crate::services::Services;

pub struct Engine {
    services: Arc<Services>,
    shared: Arc<Shared>,
    drivers: Mutex<HashMap<String, Inbox>>,
    queue: Queue,
}

impl Engine {
    pub fn new(services: Arc<Services>, worker: Box<dyn Worker>) -> Arc<Self> {
        let shared = Arc::new(Shared::new(services.clone(), worker));
        Arc::new(Self { services, shared, drivers: Mutex::default(), queue: Queue::default() })
    }

    /// Follows the jobs that outlived an earlier runtime, so that their ends are recorded. Nothing new starts.
    pub fn follow_surviving_jobs(self: &Arc<Self>) -> Result<()> {
        for id in self.services.store.busy_logs()? {
            // One that cannot be read keeps no other from being served.
            let Ok(log) = self.services.store.open_log(&id) else { continue };
            let history = log.history();
            if history.closing.is_none() && history.open_jobs().any(|job| self.services.is_to_be_followed(&id, job)) {
                self.drivers.lock().entry(id.clone()).or_insert_with(|| self.spawn_driver(&id, Some(log)));
            }
        }
        Ok(())
    }

    /// The ids of what is at work, in order.
    pub fn at_work(&self) -> Vec<String> {
        Vec::from_iter(self.drivers.lock().keys().cloned().collect::<BTreeSet<_>>())
    }

    /// Whether any plan or run is at work.
    pub fn is_busy(&self) -> bool {
        !self.drivers.lock().is_empty()
    }

    /// The replies that are arriving for a log, by call.
    pub fn live_replies(&self, id: &str) -> Vec<(String, String)> {
        let replies = self.shared.live_replies.lock();
        replies.iter().filter(|((log, _), _)| log == id).map(|((_, call), text)| (call.clone(), text.clone())).collect()
    }

    /// Applies a new limit to the runs that are waiting.
    pub fn reconsider_queue(&self) {
        self.queue.reconsider();
    }

    /// What the last command about a log passed along.
    pub fn variables_of(&self, id: &str) -> Variables {
        self.shared.variables_of(id)
    }

    fn keep_variables(&self, id: &str, variables: Option<Variables>) {
        self.shared.variables.lock().extend(variables.map(|variables| (id.to_owned(), variables)));
    }

    /// Returns once the command is in the log. Work that it ends has ended by then.
    pub async fn control(self: &Arc<Self>, id: &str, control: Control, variables: Option<Variables>) -> Result<()> {
        self.services.store.counts(id)?;
        // Only a command that sets work going decides which keys and proxies that work uses.
        let variables = variables.filter(|_| control.sets_work_going());
        let (reply, outcome) = oneshot::channel();
        {
            // A driver leaves under this lock, and only with an empty inbox.
            let mut drivers = self.drivers.lock();
            let inbox = drivers.entry(id.to_owned()).or_insert_with(|| self.spawn_driver(id, None));
            inbox.send(Message::Control(control, variables, reply)).map_err(Failure::internal)?;
        }
        outcome.await.map_err(Failure::internal)?
    }

    /// Ends one job, or all but the evaluator's own. The search goes on without them.
    pub async fn stop_jobs(self: &Arc<Self>, id: &str, job: Option<&str>) -> Result<()> {
        // Before it is in the log, since the job may be what fills the disk.
        let jobs = block_in_place(|| self.signal_jobs(id, job))?;
        if jobs.is_empty() { Ok(()) } else { self.control(id, Control::StopJobs(jobs), None).await }
    }

    fn signal_jobs(&self, id: &str, job: Option<&str>) -> Result<Vec<String>> {
        // Locked first, so that no job ends unseen and leaves its stop behind.
        let mut stops = self.shared.job_stops.lock();
        let jobs: Vec<Job> = match job {
            Some(job) => vec![self.services.store.item(id, View::Jobs, job)?],
            None => self
                .services
                .store
                .items(id, View::Jobs, 0, u32::MAX as usize)?
                .rows
                .into_iter()
                .map(|(_, job)| job)
                .collect(),
        };
        let is_named = job.is_some();
        let has_chosen = self.services.store.run_state(id).is_ok_and(|state| state.chosen.is_some());
        if let Some(vital) = jobs.iter().find(|job| is_named && job.start.is_vital(has_chosen)) {
            let message = format!("{} is the evaluator's own job, which the study cannot do without.", vital.start.id);
            return Err(Failure::new(Code::NotResumable, message, "Pause or cancel the run instead."));
        }
        let open = jobs.into_iter().filter(|job| job.status.is_open() && (is_named || job.start.stops_with_all()));
        let open: Vec<_> = open.map(|job| job.start.id).collect();
        for job in &open {
            // Nothing may be following it yet.
            self.services.executor.cancel(&self.services.job_folder(id, job));
            stops.entry((id.to_owned(), job.clone())).or_default().cancel();
        }
        Ok(open)
    }

    /// Commits a new log and sets it going. Returns its id.
    pub async fn launch(self: &Arc<Self>, mut log: Log, variables: Option<Variables>) -> Result<String> {
        let id = log.history().id.clone();
        self.keep_variables(&id, variables);
        self.queue
            .take_turn(&self.services.settings, log.history())
            .iter()
            .for_each(|fact| log.append(Timestamp::now(), fact));
        log.commit().await.inspect_err(|_| self.queue.leave(&id))?;
        self.drivers.lock().entry(id.clone()).or_insert_with(|| self.spawn_driver(&id, Some(log)));
        Ok(id)
    }

    fn spawn_driver(self: &Arc<Self>, id: &str, log: Option<Log>) -> Inbox {
        let (inbox, mut messages) = mpsc::unbounded_channel();
        let (engine, id, own_inbox) = (self.clone(), id.to_owned(), inbox.clone());
        tokio::spawn(async move {
            let driving = async {
                let log = log.map_or_else(|| block_in_place(|| engine.services.store.open_log(&id)), Ok)?;
                Driver::new(engine.clone(), log, own_inbox).drive(&mut messages).await
            };
            let outcome = AssertUnwindSafe(driving).catch_unwind().await;
            let outcome = outcome.unwrap_or_else(|_| Err(Failure::internal("A study's driver broke down.")));
            if let Err(failure) = outcome {
                engine.give_up(&id, failure, messages).await;
            }
        });
        inbox
    }

    /// A fault of the program is a crash for this study alone: its jobs go on, and it can be recovered.
    async fn give_up(&self, id: &str, failure: Failure, mut messages: mpsc::UnboundedReceiver<Message>) {
        tracing::error!("{id} stopped: {failure}");
        self.queue.leave(id);
        if let Err(cause) = self.services.mark_interrupted(id, Some(failure.clone())).await {
            tracing::error!("{id} could not be marked as interrupted: {cause}");
        }
        self.drivers.lock().remove(id);
        refuse_all(&mut messages, &failure);
    }

    /// Keeps drivers off a log, so that the caller can change or delete it. `None` while one is at work on it.
    pub fn hold(self: &Arc<Self>, id: &str) -> Option<Held> {
        let (inbox, messages) = mpsc::unbounded_channel();
        match self.drivers.lock().entry(id.to_owned()) {
            Entry::Occupied(_) => return None,
            Entry::Vacant(place) => place.insert(inbox),
        };
        Some(Held { engine: self.clone(), id: id.to_owned(), messages })
    }
}

/// Commands to a held log are refused when the hold ends.
pub struct Held {
    engine: Arc<Engine>,
    id: String,
    messages: mpsc::UnboundedReceiver<Message>,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.engine.drivers.lock().remove(&self.id);
        let message = format!("{} was being repaired, restored or purged.", self.id);
        refuse_all(&mut self.messages, &Failure::new(Code::Busy, message, "Try again."));
    }
}

fn refuse_all(messages: &mut mpsc::UnboundedReceiver<Message>, failure: &Failure) {
    while let Ok(message) = messages.try_recv() {
        if let Message::Control(_, _, reply) = message {
            answer([reply], &Err(failure.clone()));
        }
    }
}

fn answer(replies: impl IntoIterator<Item = Acknowledgement>, outcome: &Result<()>) {
    for reply in replies {
        // The asker may have gone.
        let _ = reply.send(outcome.clone());
    }
}
