//! Performing what the log has opened: a job, a model call or a task.

mod call;
mod candidate;
mod cluster;
mod job;
mod order;
mod task;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use providers::Stops;
use sha2::{Digest, Sha256};
use store::Blobs;
use study::{Artifact, Blob, Code, ExecutorName, Fact, Failure, Preparation, Result, RunSetup, Study};
use tokio::sync::oneshot;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

pub(crate) use candidate::work as candidate_work;
pub(crate) use job::{Work, read_output};

use crate::driver::{Inbox, Message};
use crate::{Engine, Execution};

/// What an effect works with.
pub(crate) struct Context {
    pub engine: Arc<Engine>,
    /// The state when the effect began.
    pub study: Study,
    pub id: String,
    pub executor: ExecutorName,
    /// An earlier runtime may have begun it.
    inherited: bool,
    began: Instant,
    abandon: CancellationToken,
    /// It may finish what is under way, and must begin no more. Abandoning it cancels this too.
    wind_down: CancellationToken,
    inbox: Inbox,
    /// Committed together with the effect's end.
    results: Mutex<Vec<Fact>>,
    /// A task's jobs on a cluster.
    remembered: Mutex<cluster::Remembered>,
}

/// The effect's results, and the event that ends it.
pub(crate) async fn perform(context: Context) -> Vec<Fact> {
    let study = &context.study;
    let ending = if let Some(task) = study.open_tasks.get(&context.id) {
        let ending = task::perform(&context, task).await;
        context.wind_up_jobs(&ending).await;
        ending
    } else if let Some(job) = study.jobs.get(&context.id) {
        candidate::perform(&context, job).await
    } else {
        call::perform(&context, &study.calls[&context.id]).await
    };
    let mut facts = context.results.into_inner();
    facts.extend(ending);
    facts
}

/// The id follows from the rest, so an effect that is repeated after a crash names the same artifact.
pub(crate) fn artifact(producer: Option<&str>, name: &str, kind: &str, blob: Blob, parents: Vec<String>) -> Artifact {
    let hash = Sha256::digest(format!("{}\n{name}\n{}", producer.unwrap_or_default(), blob.sha256));
    Artifact {
        id: format!("artifact-{}", hex::encode(&hash[..6])),
        name: name.to_owned(),
        kind: kind.to_owned(),
        size: blob.size,
        sha256: blob.sha256,
        parents,
        producer: producer.map(str::to_owned),
    }
}

fn abandoned() -> Failure {
    Failure::new(Code::JobStopped, "It was ended before it finished.", "Its result was no longer wanted.")
}

impl Context {
    pub fn new(
        engine: Arc<Engine>,
        study: Study,
        id: String,
        inherited: bool,
        Stops { abandon, wind_down }: Stops,
        inbox: Inbox,
    ) -> Self {
        // A plan's jobs go where a run that started now would send them.
        let of_settings = || engine.settings.read::<Execution>().unwrap_or_default().executor;
        let executor = study.run().map_or_else(of_settings, |run| run.executor);
        let (began, results, remembered) = (Instant::now(), Mutex::default(), Mutex::default());
        Self { engine, study, id, executor, inherited, began, abandon, wind_down, inbox, results, remembered }
    }

    pub fn blobs(&self) -> &Blobs {
        &self.engine.store.blobs
    }

    pub fn run(&self) -> Result<&RunSetup> {
        self.study.run().ok_or_else(|| Failure::internal("A plan has no contract to run."))
    }

    pub fn preparation(&self) -> Result<&Preparation> {
        self.study.preparation.as_ref().ok_or_else(|| Failure::internal("The data are not prepared."))
    }

    pub fn stored(&self, id: &str) -> Result<&Artifact> {
        self.study.artifacts.get(id).ok_or_else(|| Failure::internal(format!("The log names no {id}.")))
    }

    /// For work that the runtime does itself, which a cancel and the job's time limit end as they do a job.
    pub fn may_go_on(&self) -> Result<()> {
        let limit = self.run()?.contract.job.timeout_seconds;
        if self.abandon.is_cancelled() {
            Err(abandoned())
        } else if self.began.elapsed().as_secs() >= limit {
            let message = format!("It was still running after its limit of {limit} s.");
            Err(Failure::new(
                Code::JobTimeout,
                message,
                "Give a closer first guess, or raise job.timeout_seconds in the contract.",
            ))
        } else {
            Ok(())
        }
    }

    /// For long work that comes in parts. When the time is up, the part under way is kept, and no other begins.
    pub fn may_begin_more(&self) -> Result<()> {
        if self.wind_down.is_cancelled() { Err(abandoned()) } else { Ok(()) }
    }

    /// Adds an event to the effect's results.
    pub fn conclude(&self, fact: Fact) {
        self.results.lock().push(fact);
    }

    pub fn keep(&self, name: &str, kind: &str, blob: Blob, parents: Vec<String>) -> Artifact {
        let artifact = artifact(Some(&self.id), name, kind, blob, parents);
        self.conclude(Fact::ArtifactStored(artifact.clone()));
        artifact
    }

    pub fn keep_bytes(&self, name: &str, kind: &str, content: &[u8], parents: Vec<String>) -> Result<Artifact> {
        Ok(self.keep(name, kind, self.blobs().put(content)?, parents))
    }

    /// Whether the disk or the cluster, and not the work, is to blame for a failure. If so this gives the reason, and
    /// pauses the study unless the disk has been mended since.
    fn blame_the_disk(&self, failure: &Failure) -> Option<Failure> {
        let of_cluster = (failure.code == Code::ExecutorUnavailable).then(|| failure.clone());
        let Some(failure) = block_in_place(|| self.engine.storage_mishap(failure)).or(of_cluster) else {
            // Space may have been freed while the failure waited to be noticed.
            return self.blobs().refusal_since(self.began);
        };
        // The driver outlives its effects.
        let _ = self.inbox.send(Message::NoRoom(failure.clone()));
        Some(failure)
    }

    /// Keeps a result that was paid for, in time or in money, until there is room to store it.
    async fn wait_for_room(&self) {
        while let Err(failure) = block_in_place(|| self.blobs().check_room()) {
            self.blame_the_disk(&failure);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Runs `store` again if the disk was full or read-only, once it no longer is.
    async fn store_patiently<T>(&self, mut store: impl FnMut() -> Result<T>) -> Result<T> {
        let kept = self.results.lock().len();
        match block_in_place(&mut store) {
            Err(failure) if failure.code == Code::StorageError => {
                self.results.lock().truncate(kept);
                self.wait_for_room().await;
                block_in_place(store)
            }
            stored => stored,
        }
    }

    /// Commits events at once.
    async fn record(&self, facts: Vec<Fact>) -> Result<()> {
        let (reply, outcome) = oneshot::channel();
        self.inbox.send(Message::Record(facts, reply)).map_err(Failure::internal)?;
        outcome.await.map_err(Failure::internal)?
    }
}
