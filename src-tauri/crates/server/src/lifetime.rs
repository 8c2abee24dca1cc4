//! When the runtime takes new work, and when it stops.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use axum::body::Body;
use client::Lock;
use engine::Engine;
use futures_util::StreamExt;
use host::Folders;
use parking_lot::Mutex;
use study::{Code, Failure, Result};
use tokio::sync::{Notify, OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};
use tokio_util::sync::CancellationToken;

use crate::limits::RequestLimits;

const IDLE_LIMIT: Duration = Duration::from_secs(300);
/// How long after its last work a drain waits for those who follow that work. A window's stream never ends.
const LAST_READS: Duration = Duration::from_secs(10);
/// How long a runtime that is to stop waits for the next bytes of an upload.
const LONGEST_STALL: Duration = Duration::from_secs(15);
/// How long a runtime that stops waits for the replies that it owes.
pub(crate) const LAST_REPLIES: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Lifetime {
    /// Open requests and streams, and when the last one ended.
    use_of_it: Mutex<(usize, Option<Instant>)>,
    /// Work outside any study, such as a backup or a move, holds a clone, and a drain waits for it.
    upkeep: Arc<()>,
    draining: AtomicBool,
    stops_when_drained: AtomicBool,
    stop: Notify,
    pub limits: RequestLimits,
    /// Each request that may change something reads it, and a move writes it.
    changes: Arc<RwLock<()>>,
    /// The method and route of each such request.
    open_changes: Mutex<Vec<Weak<str>>>,
    successor: Mutex<Option<(Folders, Lock)>>,
    /// Ends streams and waits: when the runtime stops, or once it serves the data directory at a new place.
    pub ended: CancellationToken,
}

/// Keeps an on-demand runtime up for as long as it lives.
pub(crate) struct InUse(Arc<Lifetime>);

impl Drop for InUse {
    fn drop(&mut self) {
        let mut use_of_it = self.0.use_of_it.lock();
        *use_of_it = (use_of_it.0 - 1, Some(Instant::now()));
    }
}

impl Lifetime {
    pub fn in_use(self: &Arc<Self>) -> InUse {
        self.use_of_it.lock().0 += 1;
        InUse(self.clone())
    }

    pub fn upkeep(self: &Arc<Self>) -> (InUse, Arc<()>) {
        (self.in_use(), self.upkeep.clone())
    }

    pub fn is_draining(&self) -> bool {
        self.draining.load(Ordering::Relaxed)
    }

    pub fn set_draining(&self, draining: bool) {
        self.draining.store(draining, Ordering::Relaxed);
        self.stops_when_drained.fetch_and(draining, Ordering::Relaxed);
    }

    pub fn admit_work(&self) -> Result<()> {
        if !self.is_draining() {
            return self.limits.admit_start();
        }
        let hint = "Try again once it has restarted, or end the drain with DELETE /api/v1/drain.";
        Err(Failure::new(Code::Draining, "The runtime is draining, and takes no new work.", hint))
    }

    /// The change is under way for as long as the result is held.
    pub fn admit_change(&self, request: &str) -> Result<(OwnedRwLockReadGuard<()>, Arc<str>)> {
        let moving = |_| Failure::new(Code::Draining, "The data directory is being moved.", "Try again afterwards.");
        let (turn, request) = (self.changes.clone().try_read_owned().map_err(moving)?, Arc::from(request));
        let mut open = self.open_changes.lock();
        open.retain(|it| it.strong_count() > 0);
        open.push(Arc::downgrade(&request));
        Ok((turn, request))
    }

    /// A sender that has fallen silent must not keep the runtime from stopping.
    pub fn unless_stalled(self: &Arc<Self>, body: Body) -> Body {
        let next = |(mut chunks, lifetime): (axum::body::BodyDataStream, Arc<Self>)| async move {
            loop {
                match tokio::time::timeout(LONGEST_STALL, chunks.next()).await {
                    Ok(chunk) => return Ok(chunk.transpose()?.map(|chunk| (chunk, (chunks, lifetime)))),
                    Err(_) if lifetime.stops_when_drained.load(Ordering::Relaxed) => {
                        return Err(axum::Error::new("it stalled while the runtime was stopping"));
                    }
                    Err(_) => {}
                }
            }
        };
        Body::from_stream(futures_util::stream::try_unfold((body.into_data_stream(), self.clone()), next))
    }

    pub fn waits_for(&self, engine: &Engine) -> Vec<String> {
        let requests: Vec<_> = self.open_changes.lock().iter().filter_map(Weak::upgrade).collect();
        let is_kept_up = requests.is_empty() && Arc::strong_count(&self.upkeep) > 1;
        let requests = requests.iter().map(|request| format!("an upload or other request ({request})"));
        let upkeep = is_kept_up.then(|| "a backup or other upkeep".to_owned());
        engine.at_work().into_iter().chain(requests).chain(upkeep).collect()
    }

    /// Gives the changes that are under way a little time to end.
    pub async fn refuse_changes(&self) -> Result<OwnedRwLockWriteGuard<()>> {
        let busy = |_| Failure::new(Code::Busy, "An upload, a backup or another change is under way.", "Try again.");
        tokio::time::timeout(Duration::from_secs(5), self.changes.clone().write_owned()).await.map_err(busy)
    }

    /// Returns once the runtime serves the data directory at its new place.
    pub async fn hand_over(&self, folders: Folders, lock: Lock) {
        *self.successor.lock() = Some((folders, lock));
        self.stop.notify_one();
        self.ended.cancelled().await;
    }

    pub fn take_successor(&self) -> Option<(Folders, Lock)> {
        self.successor.lock().take()
    }

    pub fn stop(&self, drain: bool) {
        self.set_draining(true);
        if drain { self.stops_when_drained.store(true, Ordering::Relaxed) } else { self.stop.notify_one() }
    }

    /// Jobs outlive the runtime, so stopping needs no clean-up: the next one finds the runs interrupted.
    pub async fn until_its_end(&self, engine: &Engine, on_demand: bool) {
        let has_nothing_to_do = async {
            // Starting counts as work.
            let (mut last_busy, mut was_busy) = (Instant::now(), true);
            loop {
                tokio::time::sleep(Duration::from_millis(250)).await;
                let (open, last_used) = *self.use_of_it.lock();
                // A change is looked for first, since it may be about to start a study.
                let is_changing = Arc::strong_count(&self.changes) > 1;
                let is_busy = is_changing || engine.is_busy() || Arc::strong_count(&self.upkeep) > 1;
                if is_busy {
                    last_busy = Instant::now();
                }
                if std::mem::replace(&mut was_busy, is_busy) && !is_busy {
                    host::return_free_memory();
                }
                let is_drained = !is_busy && (open == 0 || last_busy.elapsed() > LAST_READS);
                let is_idle = open == 0 && last_busy.max(last_used.unwrap_or(last_busy)).elapsed() > IDLE_LIMIT;
                if (is_drained && self.stops_when_drained.load(Ordering::Relaxed)) || (is_idle && on_demand) {
                    return;
                }
            }
        };
        tokio::select! {
            () = self.stop.notified() => {}
            () = has_nothing_to_do => {}
            Ok(()) = tokio::signal::ctrl_c() => {}
            Some(()) = termination() => {}
        }
    }
}

/// Tokio's handler stays for the life of the process. Unlike an ignored signal, it is not handed down to jobs.
pub(crate) fn ignore_hangups() {
    #[cfg(unix)]
    drop(tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup()));
}

/// What a service manager or a shutdown sends.
async fn termination() -> Option<()> {
    #[cfg(unix)]
    return tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()).ok()?.recv().await;
    #[cfg(not(unix))]
    None
}
