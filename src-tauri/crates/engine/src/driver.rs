//! One task for each plan or run at work. It alone appends to that log.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use store::Log;
use study::{Fact, Failure, JobStart, Purpose, Result, Status, Study};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinSet, block_in_place};
use tokio_util::sync::CancellationToken;

use crate::decide::{Surroundings, decide, is_wanted};
use crate::effects::{self, Context};
use crate::{Control, Engine, Execution, prompts};

pub(crate) type Inbox = mpsc::UnboundedSender<Message>;
type Reply = oneshot::Sender<Result<()>>;

pub(crate) enum Message {
    Control(Control, Reply),
    /// From an effect that goes on. It waits for the reply, which holds a flood of progress to the disk's pace.
    Record(Vec<Fact>, Reply),
    /// A task needs a job, and the driver names it.
    StartJob(JobStart, oneshot::Sender<String>),
}

struct Driver {
    engine: Arc<Engine>,
    log: Log,
    inbox: Inbox,
    effects: JoinSet<(String, Vec<Fact>)>,
    abandon: HashMap<String, CancellationToken>,
    /// Effects that were open when this driver began: an earlier runtime may have started them.
    inherited: Vec<String>,
    /// Answered after the next commit.
    replies: Vec<Reply>,
    named_jobs: Vec<(String, oneshot::Sender<String>)>,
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
        log.commit().await?;
        let id = log.study().id.clone();
        self.drivers.lock().entry(id.clone()).or_insert_with(|| self.spawn_driver(&id, Some(log)));
        Ok(())
    }

    fn spawn_driver(self: &Arc<Self>, id: &str, log: Option<Log>) -> Inbox {
        let (inbox, mut messages) = mpsc::unbounded_channel();
        let (engine, id, own_inbox) = (self.clone(), id.to_owned(), inbox.clone());
        tokio::spawn(async move {
            let outcome = match log.map_or_else(|| block_in_place(|| engine.store.open_log(&id)), Ok) {
                Ok(log) => Driver::new(engine.clone(), log, own_inbox).drive(&mut messages).await,
                Err(failure) => Err(failure),
            };
            if let Err(failure) = outcome {
                engine.give_up(&id, failure, messages).await;
            }
        });
        inbox
    }

    /// The log cannot be written. That is a crash for this study alone: its jobs go on, and it can be recovered.
    async fn give_up(&self, id: &str, failure: Failure, mut messages: mpsc::UnboundedReceiver<Message>) {
        tracing::error!("{id} stopped: {failure}");
        while self.store.busy_logs().is_ok_and(|busy| busy.iter().any(|busy| busy == id))
            && self.mark_interrupted(id).await.is_err()
        {
            refuse_all(&mut messages, &failure);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        self.drivers.lock().remove(id);
        refuse_all(&mut messages, &failure);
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
            abandon: HashMap::new(),
            replies: Vec::new(),
            named_jobs: Vec::new(),
            cancellations: Vec::new(),
        }
    }

    async fn drive(mut self, messages: &mut mpsc::UnboundedReceiver<Message>) -> Result<()> {
        loop {
            while let Ok(message) = messages.try_recv() {
                self.receive(message);
            }
            block_in_place(|| self.decide());
            self.commit().await?;
            self.perform();
            if self.effects.is_empty() && self.leave(messages) {
                return Ok(());
            }
            let study = self.log.study();
            let time_left = study.remaining(Timestamp::now()).wall_seconds;
            // Capped, since a timer cannot be set for any length of time.
            let deadline = tokio::time::sleep(Duration::from_secs_f64(time_left.min(3600.0) + 0.002));
            tokio::select! {
                Some(message) = messages.recv() => self.receive(message),
                Some(ended) = self.effects.join_next() => {
                    let (id, facts) = ended.map_err(Failure::internal)?;
                    self.abandon.remove(&id);
                    self.append(&facts);
                }
                () = deadline, if study.is_clock_running() && time_left > 0.0 => {}
            }
        }
    }

    fn append(&mut self, facts: &[Fact]) {
        let now = Timestamp::now();
        facts.iter().for_each(|fact| self.log.append(now, fact));
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Control(control, reply) => {
                let waits_for_the_end = matches!(control, Control::Cancel);
                match control.facts(self.log.study()) {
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
            Message::StartJob(start, reply) => {
                let id = self.log.study().next_job_id();
                self.append(&[Fact::JobStarted(JobStart { id: id.clone(), ..start })]);
                self.named_jobs.push((id, reply));
            }
        }
    }

    fn decide(&mut self) {
        let execution: Execution = self.engine.settings.read().unwrap_or_default();
        let job_slots = self.log.study().run().map_or(1, |run| execution.job_slots(run.contract.job.memory_mib));
        loop {
            let (study, now) = (self.log.study(), Timestamp::now());
            let offer = |purpose: &Purpose| prompts::offer(&self.engine, study, purpose);
            let facts = decide(study, &Surroundings { now, job_slots, offer: &offer });
            if facts.is_empty() {
                return;
            }
            self.append(&facts);
        }
    }

    async fn commit(&mut self) -> Result<()> {
        let outcome = self.log.commit().await;
        answer(self.replies.drain(..), &outcome);
        if outcome.is_err() || self.log.study().status.is_terminal() {
            answer(self.cancellations.drain(..), &outcome);
        }
        outcome?;
        for (id, reply) in self.named_jobs.drain(..) {
            // A task ends only after its jobs, so it is still listening.
            let _ = reply.send(id);
        }
        Ok(())
    }

    /// Starts the open effects that are not under way, and ends those that are no longer wanted.
    fn perform(&mut self) {
        let (study, now) = (self.log.study(), Timestamp::now());
        // Nothing is spent on an interrupted study until the user recovers it.
        let may_start = study.status == Status::Running || study.closing.is_some();
        for id in open_effects(study) {
            let inherited = self.inherited.contains(&id);
            let is_new = !self.abandon.contains_key(&id) && (may_start || !inherited);
            if is_new {
                self.abandon.insert(id.clone(), CancellationToken::new());
            }
            let Some(abandon) = self.abandon.get(&id) else { continue };
            if !is_wanted(study, &id, now) {
                abandon.cancel();
            }
            if is_new {
                let (engine, inbox) = (self.engine.clone(), self.inbox.clone());
                let context = Context::new(engine, study.clone(), id.clone(), inherited, abandon.clone(), inbox);
                self.effects.spawn(async move { (id, effects::perform(context).await) });
            }
        }
    }

    fn leave(&self, messages: &mpsc::UnboundedReceiver<Message>) -> bool {
        let study = self.log.study();
        if study.status.is_terminal() {
            self.engine.variables.lock().remove(&study.id);
            // A plan, or a run with no job, has no such folder.
            let _ = block_in_place(|| std::fs::remove_dir_all(self.engine.work_folder(&study.id)));
        }
        let mut drivers = self.engine.drivers.lock();
        let is_idle = messages.is_empty() && !study.status.is_moving();
        is_idle && drivers.remove(&study.id).is_some()
    }
}
