//! Putting in order what a crash left behind.

use jiff::Timestamp;
use jobs::JobState;
use study::{Code, Ending, Fact, Failure, Result, Status, Study};

use crate::Engine;
use crate::decide::charge;

pub(crate) fn lost_reply() -> Failure {
    Failure::new(
        Code::OutcomeUnknown,
        "The runtime stopped while this call was open, so its reply is lost.",
        "It is charged the most that it could have cost.",
    )
}

impl Engine {
    /// Marks what was at work as `INTERRUPTED`, and clears the workspaces of runs that have ended.
    pub(crate) async fn take_stock(&self) -> Result<()> {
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
        let study = log.study();
        let was_closing = study.closing.is_some() && !study.status.is_terminal() && study.status != Status::Interrupted;
        if study.status.is_moving() || was_closing {
            tracing::warn!("{id} was interrupted");
            log.append(Timestamp::now(), &Fact::StatusChanged { status: Status::Interrupted, failure });
        }
        log.commit().await
    }

    pub fn clear_work_folder(&self, id: &str) {
        let folder = self.work_folder(id);
        if let Err(cause) = jobs::remove_jobs(&folder) {
            tracing::warn!("the workspace of {id} could not be cleared: {cause}");
        }
    }

    /// Jobs outlive a runtime, so a run that nothing drives can have some.
    pub fn has_running_job(&self, study: &Study) -> bool {
        let state = |job: &study::Job| self.executor.poll(&self.job_folder(&study.id, &job.start.id));
        study.open_jobs().any(|job| matches!(state(job), JobState::Queued | JobState::Running(_)))
    }

    /// For a log that nothing drives: the events that end its open calls and jobs whose outcome nobody will learn.
    pub fn unknown_outcomes(&self, study: &Study) -> Vec<Fact> {
        let calls = study.open_calls().map(|call| Fact::CallFinished {
            id: call.id.clone(),
            ending: Ending { failure: Some(lost_reply()), ..Ending::default() },
            charged: charge(call.reserved, None),
            record: None,
            transcript: None,
            answer: None,
        });
        let jobs = study.open_jobs().filter_map(|job| {
            let (id, title) = (job.start.id.clone(), job.start.title.clone());
            let folder = self.job_folder(&study.id, &id);
            let outcome =
                matches!(self.executor.poll(&folder), JobState::Ended).then(|| self.executor.collect(&folder));
            let failure = outcome?.failure.filter(|failure| failure.code == Code::OutcomeUnknown)?;
            let ending = Ending { failure: Some(failure), abandoned: true, duration_ms: 0 };
            Some(Fact::JobFinished { id, title, ending, result: Box::default() })
        });
        calls.chain(jobs).collect()
    }

    /// What is wrong with the disk, if that may be why something failed.
    pub(crate) fn storage_mishap(&self, failure: &Failure) -> Option<Failure> {
        let room = self.store.blobs.check_room();
        room.err().or_else(|| (failure.code == Code::StorageError).then(|| failure.clone()))
    }
}
