//! Runs jobs through Slurm, on a file system that the compute nodes share.
//!
//! The supervisor is the same, and a job that ends by itself is known by the outcome in its folder. Slurm is asked only
//! about jobs that wait, or that ended with no outcome.

mod commands;
mod ending;
#[cfg(target_os = "linux")]
pub(crate) mod node;
mod queue;
mod settings;
mod submission;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use study::{Code, Failure, QueuePlace, Result};
use tokio::task::block_in_place;

use self::commands::{Cluster, Entry};
pub(crate) use self::queue::Queues;
use self::queue::{News, Queue};
pub use self::settings::SlurmSettings;
pub(crate) use self::submission::Submission;
use crate::diagnosis::Breach;
use crate::files::read_json;
use crate::folder::JobFolder;
use crate::limits::ResourceLimits;
use crate::outcome::{JobOutcome, JobState};

const TICKET: &str = "slurm.json";
/// The runtime wants the job ended.
const STOP: &str = "stop";
/// The runtime has had the last word on the outcome.
const SETTLED: &str = "settled";
const NODE: &str = "node";

const FASTEST_LOOK: Duration = Duration::from_millis(100);
const SLOWEST_LOOK: Duration = Duration::from_secs(2);
/// A job that ends sooner costs the controller no listing.
const FIRST_LISTING_AFTER: Duration = Duration::from_secs(2);
/// How long NFS may take, by default, to show a file that another machine made.
const SHOWN_WITHIN: Duration = Duration::from_secs(65);
/// Slurm kills a job 30 seconds after it has asked it to stop, by default.
const STOPPED_WITHIN: Duration = Duration::from_secs(45);

fn unavailable(message: impl Into<String>) -> Failure {
    let hint =
        "Check Slurm under Settings → Execution with its test. In a terminal: `scientific-agent executor test slurm`.";
    Failure::new(Code::ExecutorUnavailable, message, hint)
}

/// Fails on a machine that cannot submit jobs.
pub fn find_slurm() -> Result<()> {
    which::which("sbatch").map(drop).map_err(|_| {
        Failure::new(
            Code::ExecutorUnavailable,
            "Slurm's sbatch is not on the runtime's PATH.",
            "Run Scientific Agent on the cluster's login node. If Slurm is a module there, run `scientific-agent stop`, \
             load it, and try again.",
        )
    })
}

/// How to find a job in the queue.
#[derive(Debug, Serialize, Deserialize)]
struct Ticket {
    #[serde(default)]
    cluster: Cluster,
    name: String,
    /// Its index in an array.
    task: Option<usize>,
    number: Option<u64>,
    poll_seconds: u64,
}

impl Ticket {
    fn write(&self, folder: &Path) -> Result<()> {
        host::write_private_file(&folder.join(TICKET), &serde_json::to_vec(self).map_err(Failure::internal)?)
    }

    fn id(&self) -> Option<String> {
        self.number.map(|number| self.task.map_or(number.to_string(), |task| format!("{number}_{task}")))
    }
}

/// A job that was handed to Slurm, as its folder stood at one moment.
pub(crate) struct SlurmJob<'a> {
    folder: &'a Path,
    queue: Arc<Queue>,
    ticket: Ticket,
    files: HashSet<OsString>,
}

impl<'a> SlurmJob<'a> {
    pub fn in_folder(folder: &'a Path, queues: &Queues) -> Option<Self> {
        let ticket: Ticket = read_json(&folder.join(TICKET))?;
        // NFS remembers that a name was missing, but asks the server whenever a folder is opened.
        let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
        Some(Self { folder, queue: queues.of(&ticket.cluster), ticket, files })
    }

    fn has(&self, file: impl AsRef<Path>) -> bool {
        file.as_ref().file_name().is_some_and(|name| self.files.contains(name))
    }

    fn news(&self) -> News {
        self.queue.news(&self.ticket.name, self.ticket.task)
    }

    /// A supervisor that Slurm told to stop does not know why, so that outcome is not the last word.
    fn has_ended(&self) -> bool {
        let path = JobFolder(self.folder).outcome();
        let is_final = |it: JobOutcome| self.has(STOP) || it.failure.is_none_or(|it| it.code != Code::JobStopped);
        self.has(SETTLED) || (self.has(&path) && read_json(&path).is_some_and(is_final))
    }

    pub fn state(&self) -> JobState {
        let (layout, place) = (JobFolder(self.folder), self.place());
        if self.has_ended() {
            JobState::Ended
        } else if self.has(layout.claim()) && place.state != "SUSPENDED" {
            JobState::Running(read_json(&layout.usage()).unwrap_or_default())
        } else {
            JobState::Queued
        }
    }

    pub fn place(&self) -> QueuePlace {
        let (job_id, trouble) = (self.ticket.id(), self.queue.trouble());
        let entry = match self.news() {
            News::Unsent(reason) => return QueuePlace { job_id, state: "SUBMITTING".to_owned(), reason },
            News::NotListedYet => None,
            News::Listed(entries) => entries.into_iter().min_by_key(Entry::has_ended),
        };
        match entry {
            Some(Entry { id, state, reason, .. }) => QueuePlace { job_id: Some(id), state, reason: trouble.or(reason) },
            None => QueuePlace { job_id, state: "PENDING".to_owned(), reason: trouble },
        }
    }

    pub fn node(&self) -> Option<String> {
        fs::read_to_string(self.folder.join(NODE)).ok().map(|name| study::excerpt(&name, 100))
    }

    /// The job's supervisor looks for it, and `wait` tells Slurm.
    pub fn ask_to_stop(&self) {
        drop(File::create(self.folder.join(STOP)));
    }

    /// Whether the runtime got to the folder before any supervisor, none of which will now run the job.
    fn claim(&self) -> bool {
        !File::create_new(JobFolder(self.folder).claim()).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
    }

    /// If the disk refuses this, the job reads as one of unknown outcome.
    fn settle(&self, failure: Failure) {
        let outcome = JobOutcome { failure: Some(failure), outputs: Vec::new(), ..JobOutcome::read(self.folder) };
        let json = serde_json::to_vec(&outcome).unwrap_or_default();
        drop(host::write_private_file(&JobFolder(self.folder).outcome(), &json));
        drop(File::create(self.folder.join(SETTLED)));
    }

    /// The end of what Slurm and the prologue wrote.
    fn log(&self) -> String {
        let Ticket { name, task, .. } = &self.ticket;
        let name = task.map_or(format!("{name}.log"), |task| format!("{name}-{task}.log"));
        let path = host::real_path(self.folder).map_or(PathBuf::new(), |real| real.with_file_name(name));
        crate::logs::tail(&path, 16 << 10)
    }
}

/// The most time that a job is given. While the controller is away, the partition's limit is not known.
pub(crate) async fn most_seconds(settings: &SlurmSettings, gpu: bool, queues: &Queues) -> u64 {
    let partitions = queues.of(&settings.cluster).partitions().await.unwrap_or_default();
    settings.minutes(u64::MAX, gpu, &partitions).saturating_mul(60)
}

/// Returns once the job's folder holds its outcome.
pub(crate) async fn wait(folder: &Path, queues: &Queues) {
    let began = Instant::now();
    let (mut completed, mut stopping) = (None, None::<Stopping>);
    let mut seen = Instant::now();
    // A network file system may fail for a moment.
    while seen.elapsed() < SHOWN_WITHIN {
        // What Slurm says is read before the folder, so a job that ends in between is not taken for lost.
        let news = block_in_place(|| SlurmJob::in_folder(folder, queues)).map(|job| job.news());
        if let Some((news, job)) = news.zip(block_in_place(|| SlurmJob::in_folder(folder, queues))) {
            seen = Instant::now();
            if job.has_ended() {
                return;
            }
            let interval = Duration::from_secs(job.ticket.poll_seconds);
            if !matches!(news, News::Unsent(_)) {
                job.queue.follow(&job.ticket.name, interval, began.elapsed() >= FIRST_LISTING_AFTER.min(interval));
            }
            let failure = if job.has(STOP) {
                let stopping = stopping.get_or_insert_with(|| Stopping::begin(&job));
                stopping
                    .is_done(&job, news, interval)
                    .await
                    .then(|| Breach::Stopped.failure(&ResourceLimits::default()))
            } else {
                match news {
                    News::Listed(entries) if entries.iter().all(Entry::has_ended) => {
                        block_in_place(|| conclude(&job, &entries, &mut completed))
                    }
                    News::Listed(entries) => withdraw_if_hopeless(&job, entries, interval).await,
                    _ => None,
                }
            };
            if let Some(failure) = failure {
                return block_in_place(|| job.settle(failure));
            }
        }
        let pause = if stopping.is_some() { FASTEST_LOOK } else { began.elapsed() / 20 };
        tokio::time::sleep(pause.clamp(FASTEST_LOOK, SLOWEST_LOOK)).await;
    }
}

/// For a job that Slurm is done with. `None` while its outcome may still be on its way through the file system.
fn conclude(job: &SlurmJob, entries: &[Entry], completed: &mut Option<Instant>) -> Option<Failure> {
    let wrote_an_outcome = entries.iter().any(|entry| entry.state == "COMPLETED");
    let (has_started, is_shown) = (!job.claim(), job.has(JobFolder(job.folder).outcome()));
    if has_started
        && wrote_an_outcome
        && !is_shown
        && completed.get_or_insert_with(Instant::now).elapsed() < SHOWN_WITHIN
    {
        return None;
    }
    Some(ending::explain(entries, &job.log(), has_started))
}

async fn withdraw_if_hopeless(job: &SlurmJob<'_>, entries: Vec<Entry>, interval: Duration) -> Option<Failure> {
    let reason = entries.iter().find(|entry| job.queue.is_hopeless(entry))?.reason.clone()?;
    // An administrator may have raised the limit since the listing.
    if !block_in_place(|| job.claim()) {
        return None;
    }
    job.queue.cancel(entries.into_iter().filter(|it| !it.has_ended()).map(|it| it.id).collect(), interval).await;
    Some(Failure::new(
        Code::ExecutorUnavailable,
        format!("Slurm would never start the job, which is over a limit of the cluster: {reason}."),
        "Ask for less time, memory or CPUs under Settings → Execution, or choose another QOS, account or partition. \
         Then resume.",
    ))
}

struct Stopping {
    since: Instant,
    never_started: bool,
    is_cancelled: bool,
}

impl Stopping {
    /// The claim holds even if the controller is away, and starts the job later.
    fn begin(job: &SlurmJob) -> Self {
        Self { since: Instant::now(), never_started: job.claim(), is_cancelled: false }
    }

    /// Whether there is no outcome to wait for any longer.
    async fn is_done(&mut self, job: &SlurmJob<'_>, news: News, interval: Duration) -> bool {
        let ids: Vec<_> = match news {
            News::Listed(entries) if entries.iter().all(Entry::has_ended) => return true,
            News::Listed(entries) => entries.into_iter().filter(|it| !it.has_ended()).map(|it| it.id).collect(),
            News::NotListedYet => job.ticket.id().into_iter().collect(),
            News::Unsent(_) => Vec::new(),
        };
        if !ids.is_empty() && !std::mem::replace(&mut self.is_cancelled, true) {
            job.queue.cancel(ids, interval).await;
        }
        (self.never_started && self.is_cancelled) || self.since.elapsed() > STOPPED_WITHIN
    }
}
