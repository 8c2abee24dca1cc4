//! Turning work into jobs: their environment, limits and access, and their turn on this machine or in Slurm's queue.

use std::path::PathBuf;

use jobs::{Access, JobSpec, Program, ResourceLimits};
use study::{ExecutorName, Failure, Result};
use tokio::sync::{Mutex, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use super::{Context, Work, abandoned};
use crate::settings::Execution;
use crate::settings::{MACHINE_SHARES, cores};

impl Context {
    pub fn is_on_a_cluster(&self) -> bool {
        self.executor != ExecutorName::Local
    }

    /// How long a job can really run: Slurm may be asked for less than the contract allows.
    pub async fn job_seconds(&self) -> Result<f64> {
        let job = self.job_limits();
        if !self.is_on_a_cluster() {
            return Ok(job.timeout_seconds as f64);
        }
        let most = self.services.executor.most_seconds_in_slurm(&self.execution()?.slurm, job.gpu).await;
        Ok(job.timeout_seconds.min(most) as f64)
    }

    /// How many jobs a sweep has at once, and how many cores each of them has.
    pub fn room_for_a_sweep(&self) -> Result<(usize, usize)> {
        let (execution, job) = (self.execution()?, self.job_limits());
        let jobs = if self.is_on_a_cluster() { execution.slots(self.executor, job) } else { 1 };
        Ok((jobs, execution.threads(self.executor, job, true)))
    }

    /// Where the user keeps programs that jobs can run.
    pub fn program_folders(&self) -> Result<Vec<PathBuf>> {
        Ok(self.execution()?.program_folders())
    }

    fn execution(&self) -> Result<Execution> {
        self.services.settings.read()
    }

    /// Starts a job in each folder. On a cluster, several are one array. On this machine there is one, and it runs for
    /// as long as its share of the machine is held.
    pub(super) async fn submit(
        &self,
        works: Vec<(PathBuf, Work)>,
        stop: &CancellationToken,
    ) -> Result<Option<SemaphorePermit<'_>>> {
        let (execution, executor) = (self.execution()?, &self.services.executor);
        // The file can be edited by hand.
        execution.check()?;
        let access = Access {
            originals: self.sealed_original().into_iter().collect(),
            ..execution.access(&self.services.providers)?
        };
        let slots = execution.slots(self.executor, self.job_limits()) as u32;
        let share = MACHINE_SHARES / if works.iter().any(|(_, work)| work.every_core) { 1 } else { slots };
        let admitted = async {
            let (mut specs, mut scratches) = (Vec::new(), Vec::new());
            for (folder, mut work) in works {
                scratches.push(work.scratch.take());
                specs.push(self.spec(folder, work, &execution, &access).await?);
            }
            let permit = match self.executor {
                ExecutorName::Local => Some(self.shared.machine.acquire_many(share).await.map_err(Failure::internal)?),
                ExecutorName::Slurm => None,
            };
            Ok((specs, scratches, permit))
        };
        let (specs, _scratches, permit) =
            stop.run_until_cancelled(admitted).await.unwrap_or_else(|| Err(abandoned()))?;
        // Laying out a predictor's job holds its rows in memory, so only one is laid out at a time.
        static LAYING_OUT: Mutex<()> = Mutex::const_new(());
        let has_rows = specs.iter().any(|spec| matches!(spec.program, Program::Predict(_)));
        let turn = if has_rows { Some(LAYING_OUT.lock().await) } else { None };
        if self.is_on_a_cluster() {
            executor.submit_to_slurm(specs, execution.slurm).await?;
        } else {
            for spec in specs {
                executor.submit(spec).await?;
            }
        }
        if turn.is_some() {
            host::return_free_memory();
        }
        Ok(permit)
    }

    async fn spec(&self, folder: PathBuf, work: Work, execution: &Execution, access: &Access) -> Result<JobSpec> {
        let (services, history, job) = (&self.services, &self.history, self.job_limits());
        let (variables, approved) = (self.shared.variables_of(&history.id), history.environment.as_deref());
        let environment = match &work.packages {
            // A plugin is pinned together with its dependencies, so it never gets the user's own environment.
            Some(packages) => services.environments.prepare(packages, &variables, |_| {}).await?,
            None => services.environment_of(&history.id, approved.unwrap_or_default(), &variables, |_| {}).await?,
        };
        // Unless its width is fixed, a search waits for its first candidate, and nothing runs beside its refit.
        let is_first = |run: &study::RunSetup| run.contract.search.is_none() && history.jobs.len() == 1;
        let alone = work.every_core
            || history.open_tasks.get(&self.id) == Some(&study::Task::Refit)
            || history.run().is_some_and(|run| !run.contract.steps.is_empty() || is_first(run));
        let threads = execution.threads(self.executor, job, alone);
        let limits = ResourceLimits {
            timeout_seconds: job.timeout_seconds,
            memory_mib: job.memory_mib,
            silence_seconds: execution.silence_timeout_seconds,
            processes: ResourceLimits::default().processes.max(if work.every_core {
                4 * threads.max(cores())
            } else {
                0
            }),
            ..ResourceLimits::default()
        };
        let access = Access { gpu: job.gpu && !work.without_gpu, ..access.clone() };
        let Work { program, inputs, linked, required_outputs, .. } = work;
        Ok(JobSpec { folder, environment, program, inputs, linked, required_outputs, limits, threads, access })
    }

    /// Where the input that holds the test rows was attached from.
    fn sealed_original(&self) -> Option<PathBuf> {
        let run = self.history.run()?;
        run.inputs.get(&run.contract.holdout.as_ref()?.input)?.attachment.source.as_ref().map(PathBuf::from)
    }
}
