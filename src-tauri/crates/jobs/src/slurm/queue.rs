//! All traffic with the controller. One call of `squeue` serves every job, and one of `scancel` all that stop together.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::commands::{self, Cluster, Entry, Partition, Trouble};

const PARTITIONS_HOLD_FOR: Duration = Duration::from_secs(600);
/// A reason stands until Slurm next looks at the job, so one listing can show a limit that no longer binds.
const LISTINGS_ALONE: u32 = 5;
const GATHER_CANCELLATIONS: Duration = Duration::from_millis(50);

/// One for each cluster that has been asked for. A job stays on its cluster when the settings change.
#[derive(Debug, Default)]
pub(crate) struct Queues(Mutex<HashMap<Cluster, Arc<Queue>>>);

/// What this runtime knows of a cluster beyond the jobs' folders. A new runtime learns it again from one listing.
#[derive(Debug, Default)]
pub(crate) struct Queue {
    pub(super) cluster: Cluster,
    known: Mutex<Known>,
    cancelling: tokio::sync::Mutex<()>,
}

#[derive(Debug, Default)]
struct Known {
    /// The submissions that `sbatch` has not taken yet, by name, each with why not.
    unsent: HashMap<String, Option<String>>,
    /// When a job of each submission last asked for news.
    followed: HashMap<String, Instant>,
    /// The names that the last listing covers, and its entries.
    listed: HashSet<String>,
    entries: Vec<Entry>,
    /// Why the listing after that one failed.
    trouble: Option<String>,
    /// In how many listings in a row a job has waited at the user's limit, while the user had none running.
    listings_alone: u32,
    is_listing: bool,
    last_listing: Option<Instant>,
    to_cancel: Vec<String>,
    partitions: Option<(Instant, Vec<Partition>)>,
}

/// What is known of one job.
pub(super) enum News {
    Unsent(Option<String>),
    NotListedYet,
    /// There is none once Slurm has forgotten the job, and several if `sbatch` was repeated.
    Listed(Vec<Entry>),
}

impl Queues {
    pub fn of(&self, cluster: &Cluster) -> Arc<Queue> {
        let new = || Arc::new(Queue { cluster: cluster.clone(), ..Queue::default() });
        self.0.lock().entry(cluster.clone()).or_insert_with(new).clone()
    }
}

impl Queue {
    /// Whether the job will wait for ever.
    pub(super) fn is_hopeless(&self, entry: &Entry) -> bool {
        entry.is_beyond_a_limit()
            || (entry.is_at_the_users_limit() && self.known.lock().listings_alone >= LISTINGS_ALONE)
    }

    pub(super) fn news(&self, name: &str, task: Option<usize>) -> News {
        let known = self.known.lock();
        if let Some(reason) = known.unsent.get(name) {
            News::Unsent(reason.clone())
        } else if known.listed.contains(name) {
            // Slurm may list the tasks of an array that ended before they began as one.
            let of = |task| known.entries.iter().filter(move |it| it.name == name && it.task == task).cloned();
            News::Listed(of(task).chain(of(None).filter(|it| task.is_some() && it.has_ended())).collect())
        } else {
            News::NotListedYet
        }
    }

    pub(super) fn trouble(&self) -> Option<String> {
        self.known.lock().trouble.clone()
    }

    pub(super) fn mark_unsent(&self, name: &str, reason: Option<String>) {
        self.known.lock().unsent.insert(name.to_owned(), reason);
    }

    pub(super) fn mark_sent(&self, name: &str) {
        self.known.lock().unsent.remove(name);
    }

    /// Has the next listing cover a submission that was sent, and starts that listing if one `may_ask` and it is due.
    pub(super) fn follow(self: &Arc<Self>, name: &str, interval: Duration, may_ask: bool) {
        let mut known = self.known.lock();
        known.followed.insert(name.to_owned(), Instant::now());
        if !may_ask || known.is_listing || known.last_listing.is_some_and(|last| last.elapsed() < interval) {
            return;
        }
        known.is_listing = true;
        known.followed.retain(|_, asked| asked.elapsed() < 4 * super::SLOWEST_LOOK);
        let (queue, names) = (self.clone(), Vec::from_iter(known.followed.keys().cloned()));
        tokio::spawn(async move {
            let listing = commands::squeue(&queue.cluster, &names).await;
            let entries = listing.as_deref().unwrap_or_default();
            let is_alone = entries.iter().any(Entry::is_at_the_users_limit)
                && entries.iter().all(|entry| entry.state != "RUNNING")
                && matches!(commands::has_jobs(&queue.cluster, "RUNNING,SUSPENDED,COMPLETING").await, Ok(false));
            let mut known = queue.known.lock();
            known.listings_alone = if is_alone { known.listings_alone + 1 } else { 0 };
            (known.is_listing, known.last_listing) = (false, Some(Instant::now()));
            // A listing that failed says nothing about any job.
            known.trouble = listing.as_ref().err().map(|trouble| trouble.text().to_owned());
            if let Ok(entries) = listing {
                (known.listed, known.entries) = (names.into_iter().collect(), entries);
            }
        });
    }

    /// Returns after one attempt. While the controller is away, more follow for as long as the runtime lives.
    pub(super) async fn cancel(self: &Arc<Self>, ids: Vec<String>, interval: Duration) {
        self.known.lock().to_cancel.extend(ids);
        let _turn = self.cancelling.lock().await;
        if self.known.lock().to_cancel.is_empty() {
            return;
        }
        tokio::time::sleep(GATHER_CANCELLATIONS).await;
        let ids = std::mem::take(&mut self.known.lock().to_cancel);
        if let Err(Trouble::Away(_)) = commands::scancel(&self.cluster, &ids).await {
            let cluster = self.cluster.clone();
            tokio::spawn(async move {
                while let ((), Err(Trouble::Away(_))) =
                    (tokio::time::sleep(interval).await, commands::scancel(&cluster, &ids).await)
                {}
            });
        }
    }

    /// Empty where a site keeps `sinfo` from its users.
    pub(super) async fn partitions(&self) -> Result<Vec<Partition>, Trouble> {
        let remembered = self.known.lock().partitions.clone();
        if let Some((_, partitions)) = remembered.filter(|(read, _)| read.elapsed() < PARTITIONS_HOLD_FOR) {
            return Ok(partitions);
        }
        match commands::sinfo(&self.cluster).await {
            Ok(partitions) => Ok(self.known.lock().partitions.insert((Instant::now(), partitions)).1.clone()),
            Err(Trouble::Refused(_)) => Ok(Vec::new()),
            Err(trouble) => Err(trouble),
        }
    }
}
