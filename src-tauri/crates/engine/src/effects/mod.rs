//! Performing what the log has opened: a job, a model call or a task.

mod call;
mod candidate;
mod cluster;
mod evidence;
mod job;
mod order;
mod shared;
mod task;
mod tools;
mod turn;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use attachments::Staging;
use jobs::Input;
use parking_lot::Mutex;
use providers::Stops;
use sha2::{Digest, Sha256};
use store::Blobs;
use study::{Artifact, Blob, Candidate, Code, ExecutorName, Fact, Failure, History, Preparation, Result, RunSetup};
use tokio::sync::oneshot;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

pub use evidence::Given;
pub use job::{Work, read_output};
pub(crate) use shared::{Acknowledgement, Claimant, Inbox, Message, Shared};
pub(crate) use turn::offer_of_a_turn;
pub use worker::{Chat, Outputs, Worker};

use crate::services::Services;
use crate::settings::Execution;

/// What an effect works with. It is all that a method or a tool has of the engine.
pub struct Context {
    shared: Arc<Shared>,
    services: Arc<Services>,
    /// The state when the effect began.
    pub history: History,
    pub id: String,
    executor: ExecutorName,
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
    let history = &context.history;
    let ending = if let Some(task) = history.open_tasks.get(&context.id) {
        let ending = task::perform(&context, task).await;
        context.wind_up_jobs(&ending).await;
        ending
    } else if let Some(job) = history.jobs.get(&context.id) {
        candidate::perform(&context, job).await
    } else {
        call::perform(&context, &history.calls[&context.id]).await
    };
    let mut facts = context.results.into_inner();
    facts.extend(ending);
    facts
}

/// The id follows from the rest, so an effect that is repeated after a crash names the same artifact.
pub fn artifact(producer: Option<&str>, name: &str, kind: &str, blob: Blob, parents: Vec<String>) -> Artifact {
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
    pub(crate) fn new(
        shared: Arc<Shared>,
        history: History,
        id: String,
        inherited: bool,
        Stops { abandon, wind_down }: Stops,
        inbox: Inbox,
    ) -> Self {
        let services = shared.services.clone();
        // A plan's jobs go where a run that started now would send them.
        let of_settings = || services.settings.read::<Execution>().unwrap_or_default().executor;
        let executor = history.run().map_or_else(of_settings, |run| run.executor);
        let (began, results, remembered) = (Instant::now(), Mutex::default(), Mutex::default());
        Self {
            shared,
            services,
            history,
            id,
            executor,
            inherited,
            began,
            abandon,
            wind_down,
            inbox,
            results,
            remembered,
        }
    }

    pub fn blobs(&self) -> &Blobs {
        &self.services.store.blobs
    }

    pub fn staging(&self) -> &Staging {
        &self.services.staging
    }

    pub fn plugins(&self) -> &plugins::Library {
        &self.services.plugins
    }

    /// This log's own, and removed when it ends.
    pub fn work_folder(&self) -> PathBuf {
        self.services.work_folder(&self.history.id)
    }

    /// Where inputs that are no tables are unpacked for jobs.
    pub fn laid_out_folder(&self) -> PathBuf {
        self.services.laid_out_folder(&self.history.id)
    }

    /// For what outlasts a log, and serves others too.
    pub fn lasting_folder(&self, name: &str) -> PathBuf {
        self.services.folders.data.join(name)
    }

    /// How many runs have been scored on a table, and how many different tries they were.
    pub fn looks(&self, table: &str, rows: &str) -> Result<(u64, u64)> {
        self.services.store.looks(table, rows)
    }

    /// A candidate's job, to be run again. `earlier` holds the outputs of the steps before it.
    pub fn work_of(&self, candidate: &Candidate, earlier: &[Input]) -> Result<Work> {
        self.shared.worker.work_of(self, candidate, earlier)
    }

    /// An artifact, as the input of a job.
    pub fn as_input(&self, artifact: &Artifact) -> Result<Input> {
        Ok(Input { name: artifact.name.clone(), path: self.blobs().verified_path(&artifact.blob())? })
    }

    pub fn run(&self) -> Result<&RunSetup> {
        self.history.run().ok_or_else(|| Failure::internal("A plan has no contract to run."))
    }

    pub fn preparation(&self) -> Result<&Preparation> {
        self.history.preparation.as_ref().ok_or_else(|| Failure::internal("The data are not prepared."))
    }

    pub fn stored(&self, id: &str) -> Result<&Artifact> {
        self.history.artifacts.get(id).ok_or_else(|| Failure::internal(format!("The log names no {id}.")))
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
                "Give a closer first guess, or give a job more seconds in the contract. In YAML: job.timeout_seconds.",
            ))
        } else {
            Ok(())
        }
    }

    /// For long work that comes in parts. When the time is up, the part under way is kept, and no other begins.
    pub fn may_begin_more(&self) -> Result<()> {
        if self.wind_down.is_cancelled() { Err(abandoned()) } else { Ok(()) }
    }

    /// Fails once the effect is abandoned. It is for work that is out of this context's reach.
    pub fn while_wanted(&self) -> impl Fn() -> Result<()> + Send + Sync + use<> {
        let abandon = self.abandon().clone();
        move || if abandon.is_cancelled() { Err(abandoned()) } else { Ok(()) }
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
        let Some(failure) = block_in_place(|| self.services.storage_mishap(failure)).or(of_cluster) else {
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
    pub async fn record(&self, facts: Vec<Fact>) -> Result<()> {
        let (reply, outcome) = oneshot::channel();
        self.inbox.send(Message::Record(facts, reply)).map_err(Failure::internal)?;
        outcome.await.map_err(Failure::internal)?
    }
}
