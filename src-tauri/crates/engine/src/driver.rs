//! One task for each plan or run at work. It alone appends to that log.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use jiff::Timestamp;
use providers::Stops;
use store::{Log, Storing};
use study::{Bound, Code, Fact, Failure, JobStart, Purpose, Result, Status, Study};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinSet, block_in_place};

use crate::decide::{Claim, Ruling, Surroundings, Wish, decide, rule_on, wish_for};
use crate::effects::{self, Context};
use crate::{Control, Engine, Execution, prompts};

const TICK: Duration = Duration::from_secs(1);
/// A driver looks at the clock at every tick. A longer gap than this is time that the machine slept.
const SHORTEST_SLEEP_SECONDS: f64 = 5.0;

pub(crate) type Inbox = mpsc::UnboundedSender<Message>;
type Reply = oneshot::Sender<Result<()>>;
type Claimant = oneshot::Sender<Result<Bound>>;

pub(crate) enum Message {
    Control(Control, Reply),
    /// From an effect that goes on. It waits for the reply, which holds a flood of progress to the disk's pace.
    Record(Vec<Fact>, Reply),
    /// An effect found the disk full or read-only.
    NoRoom(Failure),
    /// A task needs a job, and the driver names it.
    StartJob(JobStart, oneshot::Sender<String>),
    /// A call has a request to send. The reply may wait for other calls to end.
    Claim(Claim, Claimant),
}

struct Driver {
    engine: Arc<Engine>,
    log: Log,
    inbox: Inbox,
    effects: JoinSet<(String, Vec<Fact>, Storing)>,
    /// Of the effects whose results have not been committed yet.
    storing: Vec<Storing>,
    last_awake: Timestamp,
    stops: HashMap<String, Stops>,
    /// Effects that were open when this driver began: an earlier runtime may have started them.
    inherited: Vec<String>,
    /// Answered after the next commit.
    replies: Vec<Reply>,
    named_jobs: Vec<(String, oneshot::Sender<String>)>,
    rulings: Vec<(Result<Bound>, Claimant)>,
    claims: Vec<(Claim, Claimant)>,
    /// Answered once the log has its last event.
    cancellations: Vec<Reply>,
}

impl Engine {
    pub(crate) async fn send_control(self: &Arc<Self>, id: &str, control: Control) -> Result<()> {
        let (reply, outcome) = oneshot::channel();
        {
            // A driver leaves under this lock, and only with an empty inbox.
            let mut drivers = self.drivers.lock();
            let inbox = drivers.entry(id.to_owned()).or_insert_with(|| self.spawn_driver(id, None));
            inbox.send(Message::Control(control, reply)).map_err(Failure::internal)?;
        }
        outcome.await.map_err(Failure::internal)?
    }

    /// Commits a new log and sets it going.
    pub(crate) async fn launch(self: &Arc<Self>, mut log: Log) -> Result<()> {
        let id = log.study().id.clone();
        self.take_turn(log.study()).iter().for_each(|fact| log.append(Timestamp::now(), fact));
        log.commit().await.inspect_err(|_| self.queue.leave(&id))?;
        self.drivers.lock().entry(id.clone()).or_insert_with(|| self.spawn_driver(&id, Some(log)));
        Ok(())
    }

    fn spawn_driver(self: &Arc<Self>, id: &str, log: Option<Log>) -> Inbox {
        let (inbox, mut messages) = mpsc::unbounded_channel();
        let (engine, id, own_inbox) = (self.clone(), id.to_owned(), inbox.clone());
        tokio::spawn(async move {
            let driving = async {
                let log = log.map_or_else(|| block_in_place(|| engine.store.open_log(&id)), Ok)?;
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
        if let Err(cause) = self.mark_interrupted(id, Some(failure.clone())).await {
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
        if let Message::Control(_, reply) = message {
            answer([reply], &Err(failure.clone()));
        }
    }
}

fn answer(replies: impl IntoIterator<Item = Reply>, outcome: &Result<()>) {
    for reply in replies {
        // The asker may have gone.
        let _ = reply.send(outcome.clone());
    }
}

/// A task's own jobs are its business.
fn open_effects(study: &Study) -> Vec<String> {
    let jobs = study.open_jobs().filter(|job| job.start.task.is_none()).map(|job| &job.start.id);
    study.open_tasks.keys().chain(jobs).chain(study.open_calls().map(|call| &call.id)).cloned().collect()
}

impl Driver {
    fn new(engine: Arc<Engine>, log: Log, inbox: Inbox) -> Self {
        Self {
            inherited: open_effects(log.study()),
            engine,
            log,
            inbox,
            effects: JoinSet::new(),
            storing: Vec::new(),
            last_awake: Timestamp::now(),
            stops: HashMap::new(),
            replies: Vec::new(),
            named_jobs: Vec::new(),
            rulings: Vec::new(),
            claims: Vec::new(),
            cancellations: Vec::new(),
        }
    }

    async fn drive(mut self, messages: &mut mpsc::UnboundedReceiver<Message>) -> Result<()> {
        let mut turns = self.engine.queue.changes();
        loop {
            while let Ok(message) = messages.try_recv() {
                self.receive(message);
            }
            self.storing.push(self.engine.store.blobs.storing());
            self.rule_on_claims();
            block_in_place(|| self.decide());
            self.commit(messages).await;
            self.perform();
            if self.effects.is_empty() && self.leave(messages) {
                return Ok(());
            }
            loop {
                let now = self.now();
                let study = self.log.study();
                let time_left =
                    Some(study.remaining(now).wall_seconds).filter(|left| study.is_clock_running() && *left > 0.0);
                let deadline = time_left.filter(|left| *left <= TICK.as_secs_f64());
                tokio::select! {
                    Some(message) = messages.recv() => self.receive(message),
                    Some(ended) = self.effects.join_next() => {
                        let (id, facts, storing) = ended.map_err(Failure::internal)?;
                        self.stops.remove(&id);
                        self.storing.push(storing);
                        self.append(&facts);
                    }
                    _ = turns.changed(), if study.status == Status::Queued => {}
                    () = tokio::time::sleep(deadline.map_or(TICK, |left| Duration::from_secs_f64(left + 0.002))) => {
                        // A tick alone is no reason to decide again, unless it finds that the machine slept.
                        let logged = self.log.study().updated_at;
                        let now = self.now();
                        let study = self.log.study();
                        let ran_out = time_left.is_some() && study.remaining(now).wall_seconds <= 0.0;
                        if !ran_out && study.updated_at == logged {
                            if study.is_clock_running() {
                                block_in_place(|| self.engine.note_awake(&study.id, now));
                            }
                            self.perform();
                            continue;
                        }
                    }
                }
                break;
            }
        }
    }

    /// Every reading of the clock goes through here, so that a sleep is in the log before anything is judged by it.
    fn now(&mut self) -> Timestamp {
        let now = Timestamp::now();
        let seconds = now.duration_since(std::mem::replace(&mut self.last_awake, now)).as_secs_f64();
        if seconds > SHORTEST_SLEEP_SECONDS && self.log.study().is_clock_running() {
            self.log.append(now, &Fact::Slept { seconds });
        }
        now
    }

    fn append(&mut self, facts: &[Fact]) {
        let now = self.now();
        facts.iter().for_each(|fact| self.log.append(now, fact));
    }

    /// Starts nothing new on a disk that takes no more. A run that is closing waits for the disk instead.
    fn pause_for(&mut self, failure: &Failure) {
        let study = self.log.study();
        if study.status.is_moving() && study.closing.is_none() {
            tracing::warn!("{} is paused: {failure}", study.id);
            // A plan is never paused or resumed.
            let status = if study.run().is_some() { Status::Paused } else { Status::Interrupted };
            self.append(&[Fact::StatusChanged { status, failure: Some(failure.clone()) }]);
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Control(control, reply) => {
                let waits_for_the_end = matches!(control, Control::Cancel);
                let room = block_in_place(|| self.engine.store.blobs.check_room());
                match room.and_then(|()| control.facts(self.log.study())) {
                    Ok(facts) => {
                        self.append(&facts);
                        if waits_for_the_end { &mut self.cancellations } else { &mut self.replies }.push(reply);
                    }
                    Err(failure) => answer([reply], &Err(failure)),
                }
            }
            Message::Record(facts, reply) => {
                self.append(&facts);
                self.replies.push(reply);
            }
            Message::NoRoom(failure) => self.pause_for(&failure),
            Message::StartJob(start, reply) => {
                let id = self.log.study().next_job_id();
                self.append(&[Fact::JobStarted(JobStart { id: id.clone(), ..start })]);
                self.named_jobs.push((id, reply));
            }
            Message::Claim(claim, claimant) => self.claims.push((claim, claimant)),
        }
    }

    /// Calls that are under way come before new ones.
    fn rule_on_claims(&mut self) {
        self.claims.retain(|(_, claimant)| !claimant.is_closed());
        while !self.claims.is_empty() {
            let (now, claims) = (self.now(), Vec::from_iter(self.claims.iter().map(|(claim, _)| claim.clone())));
            let Ruling { fact, answer } = rule_on(self.log.study(), &claims, now);
            self.append(fact.as_slice());
            match answer {
                Some((position, bound)) => self.rulings.push((bound, self.claims.remove(position).1)),
                None if fact.is_none() => return,
                None => {}
            }
        }
    }

    fn decide(&mut self) {
        let execution = OnceCell::<Execution>::new();
        loop {
            let now = self.now();
            let study = self.log.study();
            let offer = |purpose: &Purpose| prompts::offer(&self.engine, study, purpose);
            let execution = || execution.get_or_init(|| self.engine.settings.read().unwrap_or_default());
            let job_slots = || study.run().map_or(1, |run| execution().job_slots(run));
            let mut facts = self.engine.take_turn(study);
            if facts.is_empty() {
                facts = decide(study, &Surroundings { now, job_slots: &job_slots, offer: &offer });
            }
            // A prompt that could not be stored must not end the study.
            if let [Fact::Closing { failure: Some(failure), .. } | Fact::StatusChanged { failure: Some(failure), .. }] =
                &facts[..]
                && study.closing.is_none()
                && study.fatal.is_none()
                && let Some(failure) = self.engine.storage_mishap(failure)
            {
                self.pause_for(&failure);
                continue;
            }
            if facts.is_empty() {
                return;
            }
            self.append(&facts);
        }
    }

    /// Keeps trying for as long as the disk refuses. Jobs go on meanwhile, and their results wait.
    async fn commit(&mut self, messages: &mut mpsc::UnboundedReceiver<Message>) {
        while let Err(failure) = self.log.commit().await {
            let failure = block_in_place(|| self.engine.store.blobs.check_room()).err().unwrap_or(failure);
            self.pause_for(&failure);
            self.engine.store.mark_stalled(&self.log.study().id, &failure);
            tokio::time::sleep(TICK).await;
            while let Ok(message) = messages.try_recv() {
                match message {
                    Message::Control(_, reply) => answer([reply], &Err(failure.clone())),
                    message => self.receive(message),
                }
            }
            self.rule_on_claims();
        }
        let study = self.log.study();
        tracing::debug!("{} is {} after its commit", study.id, study.status);
        if !study.status.is_moving() {
            self.engine.queue.leave(&study.id);
        }
        self.storing.clear();
        answer(self.replies.drain(..), &Ok(()));
        if study.status.is_terminal() {
            answer(self.cancellations.drain(..), &Ok(()));
        }
        for (id, reply) in self.named_jobs.drain(..) {
            // A task ends only after its jobs, so it is still listening.
            let _ = reply.send(id);
        }
        for (bound, claimant) in self.rulings.drain(..) {
            // The call may have been ended meanwhile.
            let _ = claimant.send(bound);
        }
    }

    /// Starts the open effects that are not under way, and ends those that are no longer wanted.
    fn perform(&mut self) {
        let now = self.now();
        let study = self.log.study();
        // Nothing is spent on an interrupted study until the user recovers it.
        let may_start = study.status == Status::Running || study.closing.is_some();
        for id in open_effects(study) {
            let inherited = self.inherited.contains(&id);
            let is_new = !self.stops.contains_key(&id) && (may_start || !inherited);
            if is_new {
                self.stops.insert(id.clone(), Stops::default());
            }
            let Some(stops) = self.stops.get(&id) else { continue };
            match wish_for(study, &id, now) {
                Wish::GoOn => {}
                Wish::WindDown => stops.wind_down.cancel(),
                Wish::End => stops.abandon.cancel(),
            }
            if is_new {
                let (engine, inbox) = (self.engine.clone(), self.inbox.clone());
                let context = Context::new(engine, study.clone(), id.clone(), inherited, stops.clone(), inbox);
                let storing = self.engine.store.blobs.storing();
                self.effects.spawn(async move { (id, effects::perform(context).await, storing) });
            }
        }
    }

    fn leave(&self, messages: &mpsc::UnboundedReceiver<Message>) -> bool {
        let study = self.log.study();
        if !study.status.is_moving() {
            block_in_place(|| self.engine.forget_awake(&study.id));
        }
        if study.status.is_terminal() {
            self.engine.variables.lock().remove(&study.id);
            block_in_place(|| self.engine.clear_work_folder(&study.id));
        }
        let mut drivers = self.engine.drivers.lock();
        let is_idle = messages.is_empty() && !study.status.is_moving();
        is_idle && drivers.remove(&study.id).is_some()
    }
}
