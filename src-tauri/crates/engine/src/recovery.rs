//! Putting in order what a crash left behind.

use std::fs::File;
use std::path::PathBuf;

use jiff::Timestamp;
use jobs::JobState;
use study::{CallRecord, Code, Ending, Fact, Failure, History, ModelCall, Result, Status};

use crate::services::Services;

impl Services {
    /// Marks what was at work as `INTERRUPTED`, and clears the workspaces of runs that have ended.
    pub async fn take_stock(&self) -> Result<()> {
        for id in self.store.busy_logs()? {
            if let Err(failure) = self.mark_interrupted(&id, None).await {
                tracing::error!("{id} could not be marked as interrupted: {failure}");
                // It would be shown as running. A log that cannot be read, though, keeps no other from being served.
                self.store.blobs.check_room()?;
            }
        }
        for entry in std::fs::read_dir(self.folders.data.join("work")).into_iter().flatten().flatten() {
            let id = entry.file_name().to_string_lossy().into_owned();
            let state = self.store.run_state(&id);
            let is_ours =
                id.split_once('-').is_some_and(|(_, random)| random.len() == 12 && hex::decode(random).is_ok());
            if is_ours
                && state.map_or_else(|failure| failure.code == Code::RunNotFound, |it| it.standing.status.is_terminal())
            {
                self.clear_work_folder(&id);
            }
        }
        Ok(())
    }

    pub async fn mark_interrupted(&self, id: &str, failure: Option<Failure>) -> Result<()> {
        let mut log = self.store.open_log(id)?;
        let history = log.history();
        let was_closing =
            history.closing.is_some() && !history.status.is_terminal() && history.status != Status::Interrupted;
        if history.status.is_moving() || was_closing {
            tracing::warn!("{id} was interrupted");
            if history.is_clock_running() {
                let noted = self.awake_file(id).metadata().and_then(|file| file.modified()).ok();
                // The log moves a time up to that of its last event, which may be later.
                let last_awake = noted.and_then(|time| time.try_into().ok()).unwrap_or(history.updated_at);
                log.append(last_awake, &Fact::RuntimeStopped {});
            }
            log.append(Timestamp::now(), &Fact::StatusChanged { status: Status::Interrupted, failure });
        } else if history.status == Status::Paused && history.has_open_work() && history.failure.is_none() {
            let message = "The runtime stopped while this was paused, with work still under way.";
            let stopped = || Failure::new(Code::RuntimeUnavailable, message, "Resume goes on from where it was.");
            let failure = Some(failure.unwrap_or_else(stopped));
            log.append(Timestamp::now(), &Fact::StatusChanged { status: Status::Paused, failure });
        }
        let history = log.history();
        let lost = history.open_calls().map(|call| self.lost_call(history, call, history.closing.is_some()));
        for fact in lost.collect::<Vec<_>>() {
            log.append(Timestamp::now(), &fact);
        }
        log.commit().await.inspect(|()| self.forget_awake(id))
    }

    /// Its time of change is when a study's clock was last seen to run. A quiet job leaves no event to tell that by.
    fn awake_file(&self, id: &str) -> PathBuf {
        self.folders.data.join("work").join(format!("{id}.awake"))
    }

    /// If this fails, a crash only takes some time off the meter.
    pub(crate) fn note_awake(&self, id: &str, now: Timestamp) {
        drop(std::fs::create_dir_all(self.folders.data.join("work")));
        let file = File::options().write(true).create(true).truncate(false).open(self.awake_file(id));
        drop(file.and_then(|file| file.set_modified(now.try_into().map_err(std::io::Error::other)?)));
    }

    pub(crate) fn forget_awake(&self, id: &str) {
        drop(std::fs::remove_file(self.awake_file(id)));
    }

    /// The end of a call that a crash cut off. The ledger has each request that it sent.
    pub(crate) fn lost_call(&self, history: &History, call: &ModelCall, abandoned: bool) -> Fact {
        let charges = self.ledger.charges_of(&history.id, &call.id).ok();
        let record = charges.map(|charges| CallRecord::of_charges(&call.record.provider, &call.record.model, charges));
        let failure = Failure::new(
            Code::OutcomeUnknown,
            "The runtime stopped while this call was open, so its reply is lost.",
            "A request that was under way is charged the most that it could have cost.",
        );
        Fact::CallFinished {
            id: call.id.clone(),
            ending: Ending { failure: Some(failure), abandoned, duration_ms: 0 },
            charged: record.as_ref().map_or(call.reserved, CallRecord::charged),
            record,
            transcript: None,
            answer: None,
        }
    }

    /// Whether a study at rest sees an open job to its end, which costs it nothing more. A task starts afresh, so its
    /// job waits for the study to go on, unless the user has stopped it.
    pub(crate) fn is_to_be_followed(&self, id: &str, job: &study::Job) -> bool {
        let has_begun = || !matches!(self.executor.poll(&self.job_folder(id, &job.start.id)), JobState::NotStarted);
        job.stop_requested || (job.start.task.is_none() && has_begun())
    }

    /// Jobs and cells outlive a runtime, so a log that nothing drives can have some.
    pub fn has_running_job(&self, history: &History) -> bool {
        let state = |job: &study::Job| self.executor.poll(&self.job_folder(&history.id, &job.start.id));
        history.open_jobs().any(|job| matches!(state(job), JobState::Queued | JobState::Running(_)))
            || self.kernels(Some(&history.id)).any(|kernel| matches!(kernel.state(), jobs::KernelState::Busy(_)))
    }

    /// For a log that nothing drives: the events that end its open jobs whose outcome nobody will learn.
    pub fn unknown_outcomes(&self, history: &History) -> Vec<Fact> {
        let jobs = history.open_jobs().filter(|job| !job.start.is_a_cell()).filter_map(|job| {
            let (id, title) = (job.start.id.clone(), job.start.title.clone());
            let folder = self.job_folder(&history.id, &id);
            let outcome =
                matches!(self.executor.poll(&folder), JobState::Ended).then(|| self.executor.collect(&folder));
            let failure = outcome?.failure.filter(|failure| failure.code == Code::OutcomeUnknown)?;
            let ending = Ending { failure: Some(failure), abandoned: true, duration_ms: 0 };
            Some(Fact::JobFinished { id, title, ending, result: Box::default() })
        });
        jobs.collect()
    }
}
