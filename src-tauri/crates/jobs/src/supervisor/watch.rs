//! Looks at a running job several times a second, and holds it to its limits.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant, SystemTime};

use super::files;
use crate::diagnosis::Breach;
use crate::files::replace_file;
use crate::folder::JobFolder;
use crate::limits::{MIB, ResourceLimits};
use crate::outcome::{Ending, Usage};
use crate::sandbox::Tree;

pub(super) const LOOK_INTERVAL: Duration = Duration::from_millis(100);
const REPORT_INTERVAL: Duration = Duration::from_millis(500);
pub(super) const LONGEST_GAP: Duration = Duration::from_secs(5);
const MOST_THREADS: usize = 4096;

pub(super) struct Watch<'a> {
    folder: JobFolder<'a>,
    limits: &'a ResourceLimits,
    bytes_printed: Arc<AtomicU64>,
    tree: Tree,
    progress: files::ProgressCount,
    usage: Usage,
    /// Moved on by the time for which the job was suspended.
    started: Instant,
    last_listened: Instant,
    last_heard: Instant,
    bytes_heard: u64,
    next_report: Instant,
    next_walk: Instant,
}

impl<'a> Watch<'a> {
    pub fn new(
        folder: JobFolder<'a>,
        limits: &'a ResourceLimits,
        tree: Tree,
        pid: u32,
        bytes_printed: Arc<AtomicU64>,
    ) -> Self {
        let now = Instant::now();
        Self {
            folder,
            limits,
            bytes_printed,
            tree,
            progress: files::ProgressCount::default(),
            usage: Usage { pid: Some(pid), ..Usage::default() },
            started: now,
            last_listened: now,
            last_heard: now,
            bytes_heard: 0,
            next_report: now,
            next_walk: now,
        }
    }

    pub fn until_ending(&mut self, endings: &Receiver<Ending>) -> Ending {
        loop {
            if let Some(ending) = endings.recv_timeout(LOOK_INTERVAL).ok().or_else(|| self.look().map(Ending::Breached))
            {
                return ending;
            }
        }
    }

    /// Ends all that is left of the job.
    pub fn end(mut self) -> Usage {
        self.listen();
        Usage { cpu_seconds: self.usage.cpu_seconds.max(self.tree.end()), memory_bytes: 0, ..self.usage }
    }

    fn look(&mut self) -> Option<Breach> {
        let reading = self.tree.read(self.limits);
        self.usage.memory_bytes = reading.memory_bytes;
        self.usage.peak_memory_bytes = self.usage.peak_memory_bytes.max(reading.memory_bytes);
        self.usage.cpu_seconds = self.usage.cpu_seconds.max(reading.cpu_seconds);
        self.listen();
        self.report();

        let passed = |since: Instant, seconds| since.elapsed() >= Duration::from_secs(seconds);
        let breaches = [
            (reading.processes > self.limits.processes, Breach::Processes),
            (reading.threads > MOST_THREADS, Breach::Threads(MOST_THREADS)),
            (reading.memory_bytes > self.limits.memory_mib.saturating_mul(MIB), Breach::Memory),
            (passed(self.started, self.limits.timeout_seconds), Breach::Time),
            (self.limits.silence_seconds.is_some_and(|seconds| passed(self.last_heard, seconds)), Breach::Silence),
        ];
        let breach = breaches.into_iter().find_map(|(broken, breach)| broken.then_some(breach));
        breach.or_else(|| self.progress.breach(self.folder, 32 * MIB)).or_else(|| self.walk())
    }

    fn listen(&mut self) {
        // A long gap between two looks is not the job's time: the computer slept, or a scheduler suspended us both.
        let gap = std::mem::replace(&mut self.last_listened, Instant::now()).elapsed();
        if gap > LONGEST_GAP {
            self.started += gap - LONGEST_GAP;
            self.last_heard += gap - LONGEST_GAP;
        }
        let progress = fs::symlink_metadata(self.folder.progress()).map_or(0, |file| file.len());
        let bytes = self.bytes_printed.load(Ordering::Relaxed).saturating_add(progress);
        if bytes != self.bytes_heard {
            (self.bytes_heard, self.last_heard) = (bytes, Instant::now());
            self.usage.last_output_ms = SystemTime::UNIX_EPOCH.elapsed().ok().map(|time| time.as_millis() as i64);
        }
        self.usage.seconds = self.started.elapsed().as_secs_f64();
    }

    /// The report is a preview, so a failure to write it is no reason to end the job.
    fn report(&mut self) {
        if Instant::now() >= self.next_report {
            self.next_report = Instant::now() + REPORT_INTERVAL;
            drop(replace_file(&self.folder.usage(), &serde_json::to_string(&self.usage).unwrap_or_default()));
        }
    }

    /// Measures the workspace, in no more than a twentieth of the time however many files it has.
    fn walk(&mut self) -> Option<Breach> {
        let start = Instant::now();
        if start < self.next_walk {
            return None;
        }
        let breach = files::workspace_breach(self.folder, self.limits, self.tree.unnamed_file_bytes());
        self.next_walk = start + (start.elapsed() * 20).max(REPORT_INTERVAL);
        breach
    }
}
