//! Tries the execution settings with a real job, on this machine or on a compute node.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use host::Variables;
use jobs::{Access, Input, JobSpec, JobState, Program};
use serde::{Deserialize, Serialize};
use study::{Code, ExecutorName, Failure, JobLimits, Result, StorageContext, excerpt};
use tokio::task::block_in_place;
use utoipa::ToSchema;

use engine::{Execution, read_output};

use crate::Runtime;

const SCRIPT: &str = include_str!("../templates/executor_trial.py");
const LIMITS: JobLimits = JobLimits { timeout_seconds: 180, memory_mib: 1024, gpu: false };
const QUEUE_SECONDS: u32 = 120;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExecutorTrial {
    /// Left out, those that are saved.
    pub settings: Option<Execution>,
    /// Try it as a contract that asks for a GPU would.
    pub gpu: bool,
    /// How long the job may wait in a queue. Left out, 120.
    pub queue_seconds: Option<u32>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct ExecutorTest {
    pub ok: bool,
    pub executor: ExecutorName,
    pub node: Option<String>,
    pub sandbox: Option<String>,
    /// What the job found, in sentences.
    pub findings: Vec<String>,
    pub failure: Option<Failure>,
}

#[derive(Deserialize)]
struct Report {
    python: String,
    could_read: bool,
    unset: Vec<String>,
    unseen: Vec<String>,
    gpus: Vec<String>,
}

impl Runtime {
    /// Fails only for settings that are not valid.
    pub async fn test_executor(self: Arc<Self>, trial: ExecutorTrial, variables: Variables) -> Result<ExecutorTest> {
        let execution = trial.settings.clone().map_or_else(|| self.services.settings.read(), Ok)?;
        execution.check()?;
        let mut test = ExecutorTest { executor: execution.executor, ..ExecutorTest::default() };
        let id = format!("trial-{}", hex::encode(rand::random::<[u8; 6]>()));
        test.failure = self.try_a_job(&id, &execution, &trial, &variables, &mut test).await.err();
        block_in_place(|| self.services.clear_work_folder(&id));
        Ok(ExecutorTest { ok: test.failure.is_none(), ..test })
    }

    async fn try_a_job(
        &self,
        id: &str,
        execution: &Execution,
        trial: &ExecutorTrial,
        variables: &Variables,
        test: &mut ExecutorTest,
    ) -> Result<()> {
        let (folder, is_local) = (self.services.job_folder(id, "job"), execution.executor == ExecutorName::Local);
        if !is_local {
            jobs::find_slurm()?;
        }
        let environment = match self.services.own_environment(execution).await? {
            Some(own) => own.with(&[])?,
            None => self.services.environments.prepare(&[], variables, |_| {}).await?,
        };
        let mut spec = JobSpec::new(folder.clone(), environment, Program::Script(SCRIPT.to_owned()));
        (spec.limits.timeout_seconds, spec.limits.memory_mib) = (LIMITS.timeout_seconds, LIMITS.memory_mib);
        spec.threads = execution.threads(execution.executor, LIMITS, false);
        spec.access = Access { gpu: trial.gpu, ..execution.access(&self.services.providers)? };
        let keys = execution.variables.iter().filter(|name| spec.access.withheld.contains(name));
        test.findings.extend(keys.map(|name| format!("Jobs do not get {name}, since it holds a provider's key.")));

        // The job's own orders stand for all that lies in jobs' folders, such as sealed rows.
        let path = self.services.work_folder(id).join("wanted.json");
        let shared = execution.slurm.shared_root().map(|root| root.join(id).join("job"));
        let baits: Vec<_> =
            shared.iter().chain([&folder]).map(|it| it.join("orders.json")).chain([path.clone()]).collect();
        let names: Vec<_> = spec.access.named_variables().map(|(name, _)| name).collect();
        let wanted = serde_json::json!({"baits": baits, "variables": names, "paths": execution.read_only_paths});
        host::create_private_folder(&self.services.work_folder(id))?;
        std::fs::write(&path, wanted.to_string()).storage("prepare a trial job")?;
        spec.inputs.push(Input { name: "wanted.json".to_owned(), path });

        if is_local {
            self.services.executor.submit(spec).await?;
        } else {
            self.services.executor.submit_to_slurm(vec![spec], execution.slurm.clone()).await?;
        }
        self.wait_unless_queued(&folder, trial.queue_seconds.unwrap_or(QUEUE_SECONDS)).await?;
        let outcome = self.services.executor.collect(&folder);
        (test.node, test.sandbox) =
            (self.services.executor.node(&folder), Some(outcome.sandbox.clone()).filter(|it| !it.is_empty()));
        outcome.failure.clone().map_or(Ok(()), Err)?;
        judge(read_output(&outcome, "report.json")?, trial.gpu, test)
    }

    async fn wait_unless_queued(&self, folder: &Path, seconds: u32) -> Result<()> {
        let mut ending = std::pin::pin!(self.services.executor.wait(folder));
        if tokio::time::timeout(Duration::from_secs(seconds.into()), &mut ending).await.is_ok() {
            return Ok(());
        }
        let place = self
            .services
            .executor
            .place(folder)
            .filter(|_| matches!(self.services.executor.poll(folder), JobState::Queued));
        let Some(place) = place else {
            ending.await;
            return Ok(());
        };
        self.services.executor.cancel(folder);
        ending.await;
        Err(Failure::new(
            Code::ExecutorUnavailable,
            format!("The trial job had not started after {seconds} s, and was cancelled: {place}."),
            "Try a partition with a shorter queue. In a terminal: `scientific-agent executor test --wait SECONDS` waits longer.",
        ))
    }
}

fn judge(report: Report, wants_gpu: bool, test: &mut ExecutorTest) -> Result<()> {
    let (place, sandbox) =
        (test.node.as_deref().unwrap_or("this machine"), test.sandbox.as_deref().unwrap_or_default());
    let refuse = |code, message: String, hint| Err(Failure::new(code, message, hint));
    if report.could_read {
        let hint = "It needs the real bubblewrap with user namespaces, or Linux 6.2 or later with Landlock.";
        return refuse(
            Code::SandboxUnavailable,
            format!("A job on {place} was not confined: it could read other jobs' files."),
            hint,
        );
    }
    test.findings.extend([
        format!("A trial job ran on {place} under {sandbox}."),
        "It could read neither the data directory nor jobs' folders.".to_owned(),
        format!("Python {} imported numpy and pandas.", excerpt(&report.python, 20)),
    ]);
    if !report.unseen.is_empty() {
        let message = format!("The job did not find {} on {place}.", excerpt(&report.unseen.join(", "), 400));
        return refuse(Code::ExecutorUnavailable, message, "Correct the read-only paths.");
    }
    if !report.unset.is_empty() {
        let message = format!("{} had no value on {place}.", excerpt(&report.unset.join(", "), 400));
        return refuse(Code::ExecutorUnavailable, message, "Set it in the prologue, or give it as NAME=VALUE.");
    }
    if wants_gpu && report.gpus.is_empty() {
        let hint = "Check the driver, and on a cluster the GPUs and their partition.";
        return refuse(Code::ExecutorUnavailable, format!("The job could open no GPU on {place}."), hint);
    }
    test.findings.extend(wants_gpu.then(|| format!("It opened {}.", excerpt(&report.gpus.join(", "), 400))));
    Ok(())
}
