//! Runs jobs on this machine or through Slurm: submit, poll, wait, cancel and collect, each by the job's folder.

use std::path::Path;
use std::sync::Arc;

use host::Folders;
use study::{Code, Failure, QueuePlace, Result, StorageContext};

use crate::files::read_json;
use crate::folder::JobFolder;
use crate::orders::Orders;
use crate::outcome::{JobOutcome, JobState};
use crate::sandbox::WarmInterpreters;
use crate::slurm::{self, Queues, SlurmJob, SlurmSettings, Submission};
use crate::spec::JobSpec;
use crate::{control, staging};

#[derive(Debug, Clone)]
pub struct Executor {
    folders: Folders,
    queues: Arc<Queues>,
    warm: Arc<WarmInterpreters>,
}

impl Executor {
    pub fn new(folders: &Folders) -> Self {
        Self { folders: folders.clone(), queues: Arc::default(), warm: Arc::default() }
    }

    /// Starts a job on this machine, unless its folder was started before.
    pub async fn submit(&self, spec: JobSpec) -> Result<()> {
        if !matches!(self.poll(&spec.folder), JobState::NotStarted) {
            return Ok(());
        }
        let (folder, Self { folders, warm, .. }) = (spec.folder.clone(), self.clone());
        let staged =
            tokio::task::spawn_blocking(move || staging::stage(&spec, &folders).map(|()| warm.line_for(&spec)));
        let line = staged.await.map_err(Failure::internal)??;
        control::start_supervisor(JobFolder(&folder), line).storage("start a job's supervisor")
    }

    /// Runs a job on this machine to its end. Whatever an earlier try has left in its folder goes first.
    pub async fn run_afresh(&self, spec: JobSpec) -> Result<()> {
        let folder = spec.folder.clone();
        self.cancel(&folder);
        self.wait(&folder).await;
        crate::files::remove_tree(&folder).storage("clear a job's folder")?;
        self.submit(spec).await?;
        self.wait(&folder).await;
        Ok(())
    }

    /// Submits jobs of one study that have not started and have the same limits; several make an array. It does not wait
    /// for the controller: a job that Slurm refuses ends with the reason.
    pub async fn submit_to_slurm(&self, specs: Vec<JobSpec>, settings: SlurmSettings) -> Result<()> {
        let Self { folders, queues, .. } = self.clone();
        let staging = tokio::task::spawn_blocking(move || Submission::stage(specs, settings, &folders, &queues));
        tokio::spawn(staging.await.map_err(Failure::internal)??.send(self.queues.clone()));
        Ok(())
    }

    /// The most time that Slurm gives a job with these settings.
    pub async fn most_seconds_in_slurm(&self, settings: &SlurmSettings, gpu: bool) -> u64 {
        slurm::most_seconds(settings, gpu, &self.queues).await
    }

    pub fn poll(&self, folder: &Path) -> JobState {
        let layout = JobFolder(folder);
        if let Some(job) = self.in_slurm(folder) {
            job.state()
        } else if control::is_supervised(layout) {
            JobState::Running(read_json(&layout.usage()).unwrap_or_default())
        } else if layout.claim().exists() {
            JobState::Ended
        } else {
            JobState::NotStarted
        }
    }

    /// What Slurm last said of the job, if it has it.
    pub fn place(&self, folder: &Path) -> Option<QueuePlace> {
        self.in_slurm(folder).map(|job| job.place())
    }

    /// The cluster's node that the job started on.
    pub fn node(&self, folder: &Path) -> Option<String> {
        self.in_slurm(folder)?.node()
    }

    /// Returns as soon as the job is neither queued nor running. Dropping the future leaves the job alone.
    pub async fn wait(&self, folder: &Path) {
        match self.in_slurm(folder) {
            Some(_) => slurm::wait(folder, &self.queues).await,
            None => control::wait(JobFolder(folder)).await,
        }
    }

    /// Asks for the job's end, and does not wait for that. Slurm hears of it while somebody waits.
    pub fn cancel(&self, folder: &Path) {
        match self.in_slurm(folder) {
            Some(job) => job.ask_to_stop(),
            None => control::ask_to_stop(JobFolder(folder)),
        }
    }

    /// The outcome of a job that has ended.
    pub fn collect(&self, folder: &Path) -> JobOutcome {
        let mut outcome = JobOutcome::read(folder);
        if let Some(failure) = outcome.failure.as_mut().filter(|failure| failure.code != Code::JobStopped)
            && read_json::<Orders>(&JobFolder(folder).orders()).is_some_and(|it| it.has_lost_its_environment())
        {
            let message = "The job's Python environment was deleted from the cache.";
            *failure = Failure::new(Code::JobEvicted, message, "It is built again, and the work is done again.");
        }
        outcome
    }

    fn in_slurm<'a>(&'a self, folder: &'a Path) -> Option<SlurmJob<'a>> {
        SlurmJob::in_folder(folder, &self.queues)
    }
}
