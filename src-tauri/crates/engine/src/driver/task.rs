//! The task that drives one plan or run. It alone appends to that log.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use providers::Stops;
use store::{Log, Storing};
use study::{Bound, Fact, Failure, History, JobStart, Result, Status};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinSet, block_in_place};

use super::{Engine, answer};
use crate::control::Control;
use crate::decide::{Claim, Decision, Ruling, Surroundings, Wish, decide, rule_on, wish_for};
use crate::effects::{self, Acknowledgement, Claimant, Context, Inbox, Message};
use crate::prompts;
use crate::settings::Execution;

const TICK: Duration = Duration::from_secs(1);
/// A driver looks at the clock at every tick. A longer gap than this is time that the machine slept.
const SHORTEST_SLEEP_SECONDS: f64 = 5.0;

pub(super) struct Driver {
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
    replies: Vec<Acknowledgement>,
    named_jobs: Vec<(String, oneshot::Sender<String>)>,
    rulings: Vec<(Result<Bound>, Claimant)>,
    claims: Vec<(Claim, Claimant)>,
    /// Read from the settings again once an effect has ended or a command has come, and not at each line of progress.
    job_slots: Option<usize>,
    /// Answered once the log has its last event.
    cancellations: Vec<Acknowledgement>,
}

/// A task's own jobs are its business.
fn open_effects(history: &History) -> Vec<String> {
    let jobs = history.open_jobs().filter(|job| job.start.task.is_none()).map(|job| &job.start.id);
    history.open_tasks.keys().chain(jobs).chain(history.open_calls().map(|call| &call.id)).cloned().collect()
}

impl Driver {
    pub fn new(engine: Arc<Engine>, log: Log, inbox: Inbox) -> Self {
        Self {
            inherited: open_effects(log.history()),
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
            job_slots: None,
            cancellations: Vec::new(),
        }
    }

    pub async fn drive(mut self, messages: &mut mpsc::UnboundedReceiver<Message>) -> Result<()> {
        let mut turns = self.engine.queue.changes();
        loop {
            while let Ok(message) = messages.try_recv() {
                self.receive(message);
            }
            self.storing.push(self.engine.services.store.blobs.storing());
            self.rule_on_claims();
            block_in_place(|| self.decide());
            self.commit(messages).await;
            self.perform();
            if self.effects.is_empty() && self.leave(messages) {
                return Ok(());
            }
            loop {
                let now = self.now();
                let history = self.log.history();
                let time_left =
                    Some(history.remaining(now).wall_seconds).filter(|left| history.is_clock_running() && *left > 0.0);
                let deadline = time_left.filter(|left| *left <= TICK.as_secs_f64());
                tokio::select! {
                    Some(message) = messages.recv() => self.receive(message),
                    Some(ended) = self.effects.join_next() => {
                        let (id, facts, storing) = ended.map_err(Failure::internal)?;
                        self.stops.remove(&id);
                        self.job_slots = None;
                        self.storing.push(storing);
                        self.append(&facts);
                    }
                    _ = turns.changed(), if history.status == Status::Queued => {}
                    () = tokio::time::sleep(deadline.map_or(TICK, |left| Duration::from_secs_f64(left + 0.002))) => {
                        // A tick alone is no reason to decide again, unless it finds that the machine slept.
                        let logged = self.log.history().updated_at;
                        let now = self.now();
                        let history = self.log.history();
                        let ran_out = time_left.is_some() && history.remaining(now).wall_seconds <= 0.0;
                        if !ran_out && history.updated_at == logged {
                            if history.is_clock_running() {
                                block_in_place(|| self.engine.services.note_awake(&history.id, now));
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
        if seconds > SHORTEST_SLEEP_SECONDS && self.log.history().is_clock_running() {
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
        let history = self.log.history();
        if history.status.is_moving() && history.closing.is_none() {
            tracing::warn!("{} is paused: {failure}", history.id);
            // A plan is never paused or resumed.
            let status = if history.run().is_some() { Status::Paused } else { Status::Interrupted };
            self.append(&[Fact::StatusChanged { status, failure: Some(failure.clone()) }]);
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Control(control, variables, reply) => {
                self.job_slots = None;
                let waits_for_the_end = matches!(control, Control::Cancel);
                let room = block_in_place(|| self.engine.services.store.blobs.check_room());
                match room.and_then(|()| control.facts(self.log.history())) {
                    Ok(facts) => {
                        self.engine.keep_variables(&self.log.history().id, variables);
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
                let id = self.log.history().next_job_id();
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
            let Ruling { fact, answer } = rule_on(self.log.history(), &claims, now);
            self.append(fact.as_slice());
            match answer {
                Some((position, bound)) => self.rulings.push((bound, self.claims.remove(position).1)),
                None if fact.is_none() => return,
                None => {}
            }
        }
    }

    fn decide(&mut self) {
        let engine = self.engine.clone();
        let (services, worker) = (&engine.services, &engine.shared.worker);
        let slots_of = |run| services.settings.read::<Execution>().unwrap_or_default().job_slots(run);
        let job_slots = *self.job_slots.get_or_insert_with(|| self.log.history().run().map_or(1, slots_of));
        let mut quoted = None;
        loop {
            let now = self.now();
            let history = self.log.history();
            let mut facts = engine.queue.take_turn(&services.settings, history);
            if facts.is_empty() {
                facts = match decide(history, &Surroundings { now, job_slots, quoted: quoted.take() }) {
                    Decision::Commit(facts) => facts,
                    Decision::Quote(purpose) => {
                        let offer = prompts::offer(services, &**worker, history, &purpose);
                        quoted = Some((purpose, offer));
                        continue;
                    }
                };
            }
            // A prompt that could not be stored must not end the study.
            if let [Fact::Closing { failure: Some(failure), .. } | Fact::StatusChanged { failure: Some(failure), .. }] =
                &facts[..]
                && history.closing.is_none()
                && history.fatal.is_none()
                && let Some(failure) = self.engine.services.storage_mishap(failure)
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
            let failure = block_in_place(|| self.engine.services.store.blobs.check_room()).err().unwrap_or(failure);
            self.pause_for(&failure);
            self.engine.services.store.mark_stalled(&self.log.history().id, &failure);
            tokio::time::sleep(TICK).await;
            while let Ok(message) = messages.try_recv() {
                match message {
                    Message::Control(_, _, reply) => answer([reply], &Err(failure.clone())),
                    message => self.receive(message),
                }
            }
            self.rule_on_claims();
        }
        let history = self.log.history();
        tracing::debug!("{} is {} after its commit", history.id, history.status);
        if !history.status.is_moving() {
            self.engine.queue.leave(&history.id);
        }
        self.storing.clear();
        answer(self.replies.drain(..), &Ok(()));
        if history.status.is_terminal() {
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
        let history = self.log.history();
        // Nothing is spent on an interrupted study until the user recovers it.
        let may_start = history.status == Status::Running || history.closing.is_some();
        for id in open_effects(history) {
            let inherited = self.inherited.contains(&id);
            let has_a_job_to_follow = || {
                let mut own = history.open_jobs().filter(|job| *job.start.task.as_ref().unwrap_or(&job.start.id) == id);
                own.any(|job| self.engine.services.is_to_be_followed(&history.id, job))
            };
            let is_new = !self.stops.contains_key(&id) && (may_start || !inherited || has_a_job_to_follow());
            if is_new {
                self.stops.insert(id.clone(), Stops::default());
            }
            let Some(stops) = self.stops.get(&id) else { continue };
            match wish_for(history, &id, now) {
                Wish::GoOn => {}
                Wish::WindDown => stops.wind_down.cancel(),
                Wish::End => stops.abandon.cancel(),
            }
            if is_new {
                let (shared, inbox) = (self.engine.shared.clone(), self.inbox.clone());
                let context = Context::new(shared, history.clone(), id.clone(), inherited, stops.clone(), inbox);
                let storing = self.engine.services.store.blobs.storing();
                self.effects.spawn(async move { (id, effects::perform(context).await, storing) });
            }
        }
    }

    fn leave(&self, messages: &mpsc::UnboundedReceiver<Message>) -> bool {
        let history = self.log.history();
        if !history.status.is_moving() {
            block_in_place(|| self.engine.services.forget_awake(&history.id));
        }
        if history.status.is_terminal() {
            self.engine.shared.variables.lock().remove(&history.id);
            block_in_place(|| self.engine.services.clear_work_folder(&history.id));
        }
        let mut drivers = self.engine.drivers.lock();
        let is_idle = messages.is_empty() && !history.status.is_moving();
        is_idle && drivers.remove(&history.id).is_some()
    }
}
