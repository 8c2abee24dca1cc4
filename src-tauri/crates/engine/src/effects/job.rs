//! Seeing one job through: wait for room, submit it or adopt it, follow its progress, collect it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use jobs::{Input, JobOutcome, JobState, Program, Stream};
use study::{Code, Ending, Fact, Failure, Job, JobResult, JobStart, Level, Progress, QueuePlace, Result, excerpt};
use tokio::sync::oneshot;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::Context;
use super::Message;

const READ_PROGRESS_EVERY: Duration = Duration::from_millis(100);
const READ_SHARED_FOLDER_EVERY: Duration = Duration::from_secs(1);
const MOST_SELF_REPORTED: usize = 64;

pub struct Work {
    pub program: Program,
    pub inputs: Vec<Input>,
    pub linked: Vec<Input>,
    pub required_outputs: Vec<String>,
    /// What its environment has beyond the base, in place of the run's packages.
    pub packages: Option<Vec<String>>,
    /// It waits until it has the machine to itself.
    pub every_core: bool,
    /// It has no use for the GPU that the contract may ask for.
    pub without_gpu: bool,
    /// It runs no candidate's code, so no record is kept of what it was given.
    pub is_trusted: bool,
    /// Holds inputs that are needed only until the job has started.
    pub scratch: Option<tempfile::TempDir>,
}

impl Work {
    pub fn new(program: Program) -> Self {
        Self {
            program,
            inputs: Vec::new(),
            linked: Vec::new(),
            required_outputs: Vec::new(),
            packages: None,
            every_core: false,
            without_gpu: false,
            is_trusted: false,
            scratch: None,
        }
    }

    /// It can be submitted for as long as the original holds its scratch folder.
    pub(super) fn copy(&self) -> Self {
        Self {
            program: self.program.clone(),
            inputs: self.inputs.clone(),
            linked: self.linked.clone(),
            required_outputs: self.required_outputs.clone(),
            packages: self.packages.clone(),
            scratch: None,
            ..*self
        }
    }
}

/// A JSON file that a job left.
pub fn read_output<T: serde::de::DeserializeOwned>(outcome: &JobOutcome, name: &str) -> Result<T> {
    const LARGEST: u64 = 64 << 20;
    let file = outcome.outputs.iter().find(|file| file.name == name && file.size <= LARGEST);
    let value = file.and_then(|file| serde_json::from_slice(&std::fs::read(&file.path).ok()?).ok());
    value.ok_or_else(|| {
        let hint = "Return from the function; do not end the process.";
        Failure::new(Code::OutputMissing, format!("The job left no readable {name}."), hint)
    })
}

/// A job that has ended, with its workspace still there.
pub(super) struct Ended {
    pub folder: PathBuf,
    pub outcome: JobOutcome,
    pub result: JobResult,
}

/// What the log has been told of where a job is.
struct Shown {
    place: Option<QueuePlace>,
    is_running: bool,
}

impl Context {
    /// A plan's jobs, which validate an adapter, have the default limits.
    pub fn job_limits(&self) -> study::JobLimits {
        self.history.run().map(|run| run.contract.job).unwrap_or_default()
    }

    /// Runs a job for this task, and gives `read` its folder and outcome. The job fails if `read` does.
    pub async fn run_job<T>(
        &self,
        title: String,
        candidate: Option<&str>,
        work: Work,
        read: impl FnOnce(&Path, &JobOutcome) -> Result<T>,
    ) -> Result<T> {
        if self.is_on_a_cluster() {
            let opened = self.open(title, candidate, &work).await?;
            return self.see_through(opened, &work, read).await;
        }
        let start = self.start_job(title, candidate).await?;
        let ended = self.follow(&start.id, Ok(work)).await;
        self.read_and_finish(&start, ended, read).await
    }

    pub(super) async fn start_job(&self, title: String, candidate: Option<&str>) -> Result<JobStart> {
        let (candidate, task) = (candidate.map(str::to_owned), Some(self.id.clone()));
        let start = JobStart { id: String::new(), title, candidate, task, script: None };
        let (reply, named) = oneshot::channel();
        self.inbox.send(Message::StartJob(start.clone(), reply)).map_err(Failure::internal)?;
        Ok(JobStart { id: named.await.map_err(Failure::internal)?, ..start })
    }

    pub(super) async fn read_and_finish<T>(
        &self,
        start: &JobStart,
        ended: Ended,
        read: impl FnOnce(&Path, &JobOutcome) -> Result<T>,
    ) -> Result<T> {
        let value = match &ended.outcome.failure {
            Some(failure) if failure.code.is_the_clusters_doing() => Err(failure.clone()),
            Some(failure) if ended.outcome.usage.pid.is_none() && ended.outcome.exit_code.is_none() => {
                Err(failure.clone())
            }
            _ => block_in_place(|| read(&ended.folder, &ended.outcome)),
        };
        self.finish(start, ended, value.as_ref().err().cloned()).await?;
        value
    }

    /// The task starts afresh. On a cluster it comes to its jobs again, and takes them over.
    pub(super) async fn end_inherited_jobs(&self) -> Result<()> {
        if self.is_on_a_cluster() {
            return Ok(());
        }
        self.end_jobs_left_open(&[]).await?;
        if self.jobs_left_open().any(|job| job.stop_requested) { Err(Failure::stopped_on_request()) } else { Ok(()) }
    }

    fn jobs_left_open(&self) -> impl Iterator<Item = &Job> {
        self.history.open_jobs().filter(|job| job.start.task.as_ref() == Some(&self.id) && !job.start.is_a_cell())
    }

    /// Ends the jobs that this task had open when its runtime stopped, but for those that it has taken over.
    pub(super) async fn end_jobs_left_open(&self, taken: &[String]) -> Result<()> {
        let mut endings = Vec::new();
        for job in self.jobs_left_open() {
            if !taken.contains(&job.start.id) {
                endings.push(self.end_job(&job.start));
            }
        }
        futures_util::future::try_join_all(endings).await.map(drop)
    }

    async fn end_job(&self, start: &JobStart) -> Result<()> {
        let folder = self.services.job_folder(&self.history.id, &start.id);
        self.services.executor.cancel(&folder);
        self.services.executor.wait(&folder).await;
        let ending = Ending { abandoned: true, ..Ending::default() };
        let (id, title) = (start.id.clone(), start.title.clone());
        self.record(vec![Fact::JobFinished { id, title, ending, result: Box::default() }]).await
    }

    /// Has a user's stop of the job cancel `stop`, even one that came earlier.
    pub(super) fn heeding_stops(&self, job: &str, stop: CancellationToken) -> CancellationToken {
        let earlier = self.shared.job_stops.lock().insert((self.history.id.clone(), job.to_owned()), stop.clone());
        let is_logged = self.history.jobs.get(job).is_some_and(|job| job.stop_requested);
        if is_logged || earlier.is_some_and(|earlier| earlier.is_cancelled()) {
            stop.cancel();
        }
        stop
    }

    /// A job that could not start has its reason as the outcome's failure.
    pub(super) async fn follow(&self, id: &str, work: Result<Work>) -> Ended {
        let work = work.and_then(|work| super::evidence::keep(self, id, work));
        let stop = self.heeding_stops(id, self.abandon.child_token());
        let folder = self.services.job_folder(&self.history.id, id);
        let mut result = JobResult::default();
        let followed = self.run_to_its_end(id, &folder, work, &stop, &mut result.self_reported).await;
        let outcome = match followed {
            Ok(()) if self.services.executor.collect(&folder).failure.is_none() => {
                self.wait_for_room().await;
                self.store_patiently(|| self.collect(&folder, &mut result)).await
            }
            _ => followed.and_then(|()| block_in_place(|| self.collect(&folder, &mut result))),
        };
        let mut outcome =
            outcome.unwrap_or_else(|failure| JobOutcome { failure: Some(failure), ..JobOutcome::default() });
        self.lose_patience(&mut outcome, || self.earlier_evictions(id));
        Ended { folder, outcome, result }
    }

    /// The workspace goes only once the job's end is committed, since recovery would collect it again.
    pub(super) async fn finish(&self, start: &JobStart, mut ended: Ended, failure: Option<Failure>) -> Result<()> {
        let was_stopped = failure.as_ref().is_some_and(|failure| failure.code == Code::JobStopped);
        let duration_ms = (ended.outcome.usage.seconds * 1000.0) as u64;
        // A job that a full disk or a power cut spoilt is set aside, and its candidate runs again.
        let was_cut_off = self.inherited && failure.as_ref().is_some_and(|it| it.code == Code::OutcomeUnknown);
        let mishap = failure.as_ref().and_then(|failure| self.blame_the_disk(failure));
        if mishap.is_some() {
            // It may be what fills the disk, and nothing of it is kept.
            drop(block_in_place(|| jobs::remove_workspace(&ended.folder)));
            self.results.lock().clear();
            ended.result.outputs.clear();
        }
        let was_evicted = failure.as_ref().is_some_and(|failure| failure.code == Code::JobEvicted);
        let is_remembered = failure.is_none() && start.task.is_some() && self.is_on_a_cluster();
        let abandoned = mishap.is_some() || was_cut_off || was_evicted || (was_stopped && self.abandon.is_cancelled());
        let ending = Ending { duration_ms, failure: mishap.clone().or(failure), abandoned };
        let (id, title, result) = (start.id.clone(), start.title.clone(), Box::new(ended.result));
        // A task's results wait for the task's own end.
        let mut facts = if start.task.is_none() { std::mem::take(&mut *self.results.lock()) } else { Vec::new() };
        facts.push(Fact::JobFinished { id, title, ending, result });
        self.record(facts).await?;
        self.shared.job_stops.lock().remove(&(self.history.id.clone(), start.id.clone()));
        if !is_remembered && let Err(failure) = block_in_place(|| jobs::remove_workspace(&ended.folder)) {
            tracing::warn!("{failure}");
        }
        mishap.map_or(Ok(()), Err)
    }

    async fn run_to_its_end(
        &self,
        id: &str,
        folder: &Path,
        work: Result<Work>,
        stop: &CancellationToken,
        self_reported: &mut IndexMap<String, f64>,
    ) -> Result<()> {
        let executor = &self.services.executor;
        let mut _share = None;
        let is_adopted = !matches!(executor.poll(folder), JobState::NotStarted);
        if !is_adopted {
            _share = self.submit(vec![(folder.to_owned(), work?)], stop).await?;
        }
        let mut offset = self.progress_offset(id)?;
        let logged = self.history.jobs.get(id);
        let mut shown = Shown {
            place: logged.and_then(|job| job.queue.clone()),
            is_running: is_adopted && logged.is_some_and(|job| job.status == Progress::Running),
        };
        let mut ending = std::pin::pin!(executor.wait(folder));
        let (mut stopping, mut pause) = (false, READ_PROGRESS_EVERY);
        let longest_pause = if self.is_on_a_cluster() { READ_SHARED_FOLDER_EVERY } else { READ_PROGRESS_EVERY };
        loop {
            let has_ended = tokio::select! {
                () = &mut ending => true,
                () = stop.cancelled(), if !stopping => {
                    executor.cancel(folder);
                    stopping = true;
                    false
                }
                () = tokio::time::sleep(pause) => false,
            };
            pause = longest_pause.min(pause * 2);
            let news = block_in_place(|| self.news(id, folder, &mut shown));
            if !news.is_empty() {
                self.record(news).await?;
            }
            // A stop is heeded between batches, however far behind the reading is.
            while (has_ended || stopping || !stop.is_cancelled())
                && self.record_progress(id, folder, &mut offset, self_reported).await?
            {}
            if has_ended {
                return Ok(());
            }
        }
    }

    fn news(&self, id: &str, folder: &Path, shown: &mut Shown) -> Vec<Fact> {
        let (executor, id) = (&self.services.executor, id.to_owned());
        let pid = match executor.poll(folder) {
            JobState::Running(usage) => usage.pid,
            JobState::Queued => {
                shown.is_running = false;
                None
            }
            _ => executor.collect(folder).usage.pid,
        };
        if shown.is_running {
            return Vec::new();
        }
        let mut news = Vec::new();
        // A job that never had to wait is still known by its number in the queue.
        let place = executor.place(folder).filter(|place| shown.place.as_ref() != Some(place));
        let is_numbered = shown.place.as_ref().is_some_and(|place| place.job_id.is_some());
        if let Some(place) = place.filter(|_| !is_numbered || matches!(executor.poll(folder), JobState::Queued)) {
            news.push(Fact::JobQueued { id: id.clone(), place: shown.place.insert(place).clone() });
        }
        if pid.is_some() {
            *shown = Shown { place: executor.place(folder), is_running: true };
            news.push(Fact::JobRunning { id: id.clone(), pid, node: executor.node(folder) });
            if self.job_limits().gpu && !self.is_on_a_cluster() && !jobs::has_gpu() && !self.inherited {
                let message = "The contract asks for a GPU, and this machine has none.".to_owned();
                news.push(Fact::JobProgress {
                    id,
                    message,
                    level: Level::Warning,
                    metrics: IndexMap::new(),
                    offset: 0,
                });
            }
        }
        news
    }

    fn progress_offset(&self, id: &str) -> Result<u64> {
        let Some(job) = self.history.jobs.get(id).filter(|_| self.inherited) else { return Ok(0) };
        let last = self.services.store.progress_of(&self.history.id, job, 1)?.pop();
        Ok(last.and_then(|event| event.data["offset"].as_u64()).unwrap_or(0))
    }

    /// Whether there was any. The offset commits with the events that it yielded.
    async fn record_progress(
        &self,
        id: &str,
        folder: &Path,
        offset: &mut u64,
        self_reported: &mut IndexMap<String, f64>,
    ) -> Result<bool> {
        let batch = block_in_place(|| jobs::read_progress(folder, *offset));
        let moved = std::mem::replace(offset, batch.next_offset) != batch.next_offset;
        let mut facts = Vec::with_capacity(batch.lines.len());
        for line in batch.lines {
            for (name, &value) in &line.metrics {
                if self_reported.len() < MOST_SELF_REPORTED || self_reported.contains_key(name) {
                    self_reported.insert(excerpt(name, 100), value);
                }
            }
            let level = match line.level.map(|level| level.to_lowercase()).as_deref() {
                Some("error") => Level::Error,
                Some("warning" | "warn") => Level::Warning,
                _ => Level::Info,
            };
            let metrics = line.metrics.into_iter().collect();
            facts.push(Fact::JobProgress { id: id.to_owned(), message: line.message, level, metrics, offset: *offset });
        }
        if !facts.is_empty() {
            self.record(facts).await?;
        }
        Ok(moved)
    }

    fn collect(&self, folder: &Path, result: &mut JobResult) -> Result<JobOutcome> {
        let outcome = self.services.executor.collect(folder);
        let keep = |stream| {
            let path = jobs::log_path(folder, stream);
            let has_text = path.metadata().is_ok_and(|file| file.len() > 0);
            has_text.then(|| self.blobs().put_file(&path)).transpose()
        };
        (result.stdout, result.stderr) = (keep(Stream::Stdout)?, keep(Stream::Stderr)?);
        result.exit_code = outcome.exit_code;
        result.unsandboxed = outcome.was_unsandboxed();
        result.cpu_seconds = Some(outcome.usage.cpu_seconds);
        result.peak_memory_mib = Some(outcome.usage.peak_memory_bytes as f64 / f64::from(1 << 20));
        Ok(outcome)
    }
}
