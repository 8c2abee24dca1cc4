//! A task's jobs on a cluster, where a place in the queue is too dear to lose.
//!
//! After a crash a task starts afresh, and asks for the same jobs as before. Each is known by a hash of its work: one
//! that has ended is read again, and one that is open is taken over.

use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use jobs::{JobOutcome, JobState};
use sha2::{Digest, Sha256};
use study::{Code, Fact, Failure, Job, JobStart, Progress, Result, StorageContext};
use tokio::task::block_in_place;

use super::{Context, Work};

/// After this many evictions of the same work, the study pauses.
const MOST_ATTEMPTS: usize = 5;

#[derive(Default)]
pub(super) struct Remembered {
    /// The jobs whose workspaces are kept, in order, each with the note that names it.
    kept: Vec<(String, PathBuf)>,
    /// Those of an earlier runtime that the task has come to again.
    taken: Vec<String>,
}

pub(super) struct Opened {
    start: JobStart,
    /// Holds the job's id, under the hash of its work.
    note: PathBuf,
    /// It succeeded before the crash.
    is_done: bool,
}

impl Context {
    /// A seed that no job can know. On a cluster it is the same after a crash, so that the same jobs are asked for.
    pub fn secret_seed(&self, purpose: &str) -> Result<u64> {
        if !self.is_on_a_cluster() {
            return Ok(rand::random());
        }
        let folder = self.work_folder();
        let secret = std::fs::read(folder.join("secret")).or_else(|_| {
            let secret = rand::random::<[u8; 32]>().to_vec();
            host::create_private_folder(&folder)?;
            host::write_private_file(&folder.join("secret"), &secret).map(|()| secret)
        })?;
        let hash = Sha256::new_with_prefix(secret).chain_update(purpose).finalize();
        Ok(hash.iter().take(8).fold(0, |seed, &byte| seed << 8 | u64::from(byte)))
    }

    /// Runs the jobs as one array, and gives `read` the index and the outcome of each.
    pub async fn run_array<T>(
        &self,
        jobs: Vec<(String, Work)>,
        read: impl Fn(usize, &JobOutcome) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (mut all, mut new) = (Vec::new(), Vec::new());
        for (title, work) in &jobs {
            let opened = self.open(title.clone(), None, work).await;
            let folder = opened.as_ref().map(|opened| self.folder_of(&opened.start.id));
            let is_new = |folder: &PathBuf| matches!(self.services.executor.poll(folder), JobState::NotStarted);
            new.extend(folder.ok().filter(is_new).map(|folder| (folder, work.copy())));
            all.push(opened);
        }
        if !new.is_empty() {
            // If this fails, each job tries again alone, and ends with the reason.
            drop(self.submit(new, &self.abandon).await);
        }
        let (read, mut following) = (&read, Vec::new());
        for (index, (opened, (_, work))) in all.into_iter().zip(&jobs).enumerate() {
            following.push(async move { self.see_through(opened?, work, |_, outcome| read(index, outcome)).await });
        }
        join_all(following).await.into_iter().collect()
    }

    fn folder_of(&self, job: &str) -> PathBuf {
        self.services.job_folder(&self.history.id, job)
    }

    pub(super) async fn open(&self, title: String, candidate: Option<&str>, work: &Work) -> Result<Opened> {
        let hash = block_in_place(|| jobs::hash_work(&title, &work.program, &work.inputs))?;
        let note = self.work_folder().join(hash);
        let earlier = std::fs::read_to_string(&note).ok().and_then(|id| self.history.jobs.get(&id));
        let is_usable = |job: &&Job| {
            let has_ended = matches!(self.services.executor.poll(&self.folder_of(&job.start.id)), JobState::Ended);
            ((job.status.is_open() && job.start.task.as_ref() == Some(&self.id))
                || (job.status == Progress::Succeeded && has_ended))
                && !self.remembered.lock().taken.contains(&job.start.id)
        };
        match earlier.filter(is_usable) {
            Some(job) => {
                self.remembered.lock().taken.push(job.start.id.clone());
                Ok(Opened { start: job.start.clone(), note, is_done: !job.status.is_open() })
            }
            None => self.open_anew(title, candidate, note).await,
        }
    }

    async fn open_anew(&self, title: String, candidate: Option<&str>, note: PathBuf) -> Result<Opened> {
        let start = self.start_job(title, candidate).await?;
        // Without the note, a crash costs only the job's place in the queue.
        drop(host::create_private_folder(note.parent().unwrap_or(&note)));
        drop(std::fs::write(&note, &start.id));
        Ok(Opened { start, note, is_done: false })
    }

    /// A job that is evicted is set aside, and a new one takes its place.
    pub(super) async fn see_through<T>(
        &self,
        mut opened: Opened,
        work: &Work,
        read: impl FnOnce(&Path, &JobOutcome) -> Result<T>,
    ) -> Result<T> {
        let mut evictions = 0;
        loop {
            let Opened { start, note, is_done } = opened;
            self.remembered.lock().kept.push((start.id.clone(), note.clone()));
            if is_done {
                let folder = self.folder_of(&start.id);
                return block_in_place(|| read(&folder, &self.services.executor.collect(&folder)));
            }
            let mut ended = self.follow(&start.id, Ok(work.copy())).await;
            self.lose_patience(&mut ended.outcome, || evictions);
            let eviction = ended.outcome.failure.clone().filter(|failure| failure.code == Code::JobEvicted);
            if eviction.is_none() || self.abandon.is_cancelled() {
                return self.read_and_finish(&start, ended, read).await;
            }
            self.finish(&start, ended, eviction).await?;
            evictions += 1;
            opened = self.open_anew(start.title, start.candidate.as_deref(), note).await?;
        }
    }

    /// How often the cluster has let down the candidate whose own job this is.
    pub(super) fn earlier_evictions(&self, job: &str) -> usize {
        let Some(job) = self.history.jobs.get(job).filter(|job| job.start.task.is_none()) else { return 0 };
        let same = self
            .history
            .jobs
            .values()
            .filter(|it| it.start.task.is_none() && it.start.candidate == job.start.candidate);
        same.filter(|it| it.failure.as_ref().is_some_and(|failure| failure.code.is_the_clusters_doing())).count()
    }

    /// Turns a node with no sandbox, or an eviction that follows too many others, into a reason to pause.
    pub(super) fn lose_patience(&self, outcome: &mut JobOutcome, earlier: impl FnOnce() -> usize) {
        if let Some(failure) = outcome.failure.as_mut().filter(|failure| failure.code == Code::SandboxUnavailable)
            && self.is_on_a_cluster()
        {
            failure.code = Code::ExecutorUnavailable;
        }
        if let Some(failure) = outcome.failure.as_mut().filter(|failure| failure.code == Code::JobEvicted)
            && (earlier() + 1).is_multiple_of(MOST_ATTEMPTS)
        {
            *failure = Failure::new(
                Code::ExecutorUnavailable,
                format!("The cluster cut the same job short {MOST_ATTEMPTS} times. {}", failure.message),
                "Choose another partition under Settings → Execution, or resume to try again.",
            );
        }
    }

    pub fn remembered_jobs(&self) -> usize {
        self.remembered.lock().kept.len()
    }

    /// Frees the workspaces of all but the first `count` jobs, once their results are safe elsewhere.
    pub fn forget_jobs_after(&self, count: usize) {
        let forgotten = self.remembered.lock().kept.split_off(count);
        for (job, note) in forgotten {
            let removed = block_in_place(|| match std::fs::remove_file(note) {
                Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => Err(cause).storage("remove a job's note"),
                _ => jobs::remove_workspace(&self.folder_of(&job)),
            });
            removed.unwrap_or_else(|failure| tracing::warn!("{failure}"));
        }
    }

    /// The last thing that a task does. One that is set aside leaves its results to the task that takes its place.
    pub(super) async fn wind_up_jobs(&self, ending: &[Fact]) {
        if self.is_on_a_cluster() {
            let taken = self.remembered.lock().taken.clone();
            // This fails only when the driver has given up, and then it has said why.
            drop(self.end_jobs_left_open(&taken).await);
            if !matches!(ending, [Fact::TaskFinished { ending, .. }] if ending.abandoned) {
                self.forget_jobs_after(0);
            }
        }
    }
}
