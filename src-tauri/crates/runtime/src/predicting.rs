//! Applies a run's predictor to a table. A run is final, so this is a job of no log, and it runs on this machine.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use engine::{Execution, Work};
use host::Variables;
use jobs::{Access, JobSpec};
use methods::{Application, Predictions};
use study::{Code, ExecutorName, Failure, Result, StorageContext};
use tokio::task::block_in_place;

use crate::Runtime;

const LOOK_AGAIN: Duration = Duration::from_millis(200);

impl Runtime {
    /// `attachment` is a staged table's id. The work ends early once it is no longer wanted.
    pub async fn predict(
        &self,
        run: &str,
        attachment: &str,
        variables: &Variables,
        is_wanted: impl Fn() -> bool + Sync,
    ) -> Result<Predictions> {
        let id = format!("predict-{}", hex::encode(rand::random::<[u8; 6]>()));
        let stopped = || Failure::new(Code::JobStopped, "The prediction was no longer wanted.", "Ask for it again.");
        let may_go_on = || if is_wanted() { Ok(()) } else { Err(stopped()) };
        let found = self.predict_in(&id, run, attachment, variables, &may_go_on).await;
        block_in_place(|| self.services.clear_work_folder(&id));
        found
    }

    async fn predict_in(
        &self,
        id: &str,
        run: &str,
        attachment: &str,
        variables: &Variables,
        may_go_on: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<Predictions> {
        let (services, scratch) = (&self.services, self.services.work_folder(id));
        services.store.run_state(run)?;
        let history = block_in_place(|| services.store.fold_edited(run, |fact| fact))?;
        let mut application = block_in_place(|| {
            let table = services.staging.ready(&[attachment.to_owned()])?.remove(0);
            host::create_private_folder(&scratch)?;
            let table = (&table, services.staging.content(&table));
            Application::prepare((&history, &services.store.blobs), table, &scratch, may_go_on)
        })?;
        let (execution, limits): (Execution, _) =
            (services.settings.read()?, history.run().map(|run| run.contract.job).unwrap_or_default());
        execution.check()?;
        let packages = history.environment.as_deref().unwrap_or_default();
        let environment = match services.own_environment(&execution).await? {
            Some(own) => own.with(packages)?,
            None => services.environments.prepare(packages, variables, |_| {}).await?,
        };
        let access = Access { gpu: limits.gpu, ..execution.access(&services.providers)? };
        let spec = |name: &str, work: Work| {
            let mut spec = JobSpec::new(services.job_folder(id, name), environment.clone(), work.program);
            (spec.limits.timeout_seconds, spec.limits.memory_mib) = (limits.timeout_seconds, limits.memory_mib);
            let threads = execution.threads(ExecutorName::Local, limits, false);
            JobSpec { inputs: work.inputs, threads, access: access.clone(), ..spec }
        };
        let mut validated = Vec::new();
        for work in block_in_place(|| application.validation())? {
            validated.push(self.see_through(spec(&format!("job-{}", validated.len()), work), may_go_on).await?);
        }
        let work = block_in_place(|| application.work(validated, may_go_on))?;
        let folder = self.see_through(spec("job", work), may_go_on).await?;
        block_in_place(|| {
            let found = application.collect(&services.executor.collect(&folder), may_go_on)?;
            let file = File::open(&found.path).storage("read the predictions")?;
            Ok(Predictions { file, rows: found.rows, outside: found.outside })
        })
    }

    /// Gives the job's folder once it has ended.
    async fn see_through(&self, spec: JobSpec, may_go_on: &(dyn Fn() -> Result<()> + Sync)) -> Result<PathBuf> {
        let (executor, folder) = (&self.services.executor, spec.folder.clone());
        executor.submit(spec).await?;
        let mut ending = std::pin::pin!(executor.wait(&folder));
        while tokio::time::timeout(LOOK_AGAIN, &mut ending).await.is_err() {
            if may_go_on().is_err() {
                executor.cancel(&folder);
            }
        }
        may_go_on().map(|()| folder.clone())
    }
}
