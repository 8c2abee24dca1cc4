//! Looks at a running job several times a second, and holds it to its limits.

use std::fs;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant, SystemTime};

use rustix::process::Pid;

use super::streams::Pumps;
use super::tree::{self, Process, Tree};
use super::{Ending, files};
use crate::diagnosis::Breach;
use crate::folder::JobFolder;
use crate::spec::MIB;
use crate::{Limits, Usage};

const LOOK_INTERVAL: Duration = Duration::from_millis(100);
const REPORT_INTERVAL: Duration = Duration::from_millis(500);
const MOST_THREADS: usize = 4096;

pub(super) struct Watch<'a> {
    folder: JobFolder<'a>,
    limits: &'a Limits,
    pumps: &'a Pumps,
    first: Pid,
    tree: Tree,
    progress: files::ProgressCount,
    usage: Usage,
    /// This clock stands still while the computer sleeps.
    started: Instant,
    last_heard: Instant,
    bytes_heard: u64,
    next_report: Instant,
    next_walk: Instant,
}

impl<'a> Watch<'a> {
    pub fn new(folder: JobFolder<'a>, limits: &'a Limits, pid: Pid, pumps: &'a Pumps) -> Self {
        let now = Instant::now();
        Self {
            folder,
            limits,
            pumps,
            first: pid,
            tree: Tree::default(),
            progress: files::ProgressCount::default(),
            usage: Usage { pid: Some(pid.as_raw_pid().unsigned_abs()), ..Usage::default() },
            started: now,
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

    pub fn final_usage(mut self) -> Usage {
        self.listen();
        let cpu_seconds = self.usage.cpu_seconds.max(tree::reaped_cpu_seconds());
        Usage { cpu_seconds, memory_bytes: 0, ..self.usage }
    }

    fn look(&mut self) -> Option<Breach> {
        let processes = self.tree.descendants();
        let memory_limit = self.limits.memory_mib.saturating_mul(MIB);
        let mut memory = processes.iter().map(|process| process.resident_bytes).sum();
        if memory > memory_limit && processes.len() <= self.limits.processes {
            // Forked workers share most of their pages, and must not be ended for that.
            memory = processes.iter().map(Process::proportional_bytes).sum();
        }
        self.usage.memory_bytes = memory;
        self.usage.peak_memory_bytes = self.usage.peak_memory_bytes.max(memory);
        let cpu_seconds: f64 = processes.iter().map(|process| process.cpu_seconds).sum();
        self.usage.cpu_seconds = self.usage.cpu_seconds.max(cpu_seconds + tree::reaped_cpu_seconds());
        tree::reap_orphans(&processes, self.first);
        self.listen();
        self.report();

        let passed = |since: Instant, seconds| since.elapsed() >= Duration::from_secs(seconds);
        let breaches = [
            (processes.len() > self.limits.processes, Breach::Processes),
            (
                processes.iter().map(|process| process.threads).sum::<usize>() > MOST_THREADS,
                Breach::Threads(MOST_THREADS),
            ),
            (memory > memory_limit, Breach::Memory),
            (passed(self.started, self.limits.timeout_seconds), Breach::Time),
            (self.limits.silence_seconds.is_some_and(|seconds| passed(self.last_heard, seconds)), Breach::Silence),
        ];
        let breach = breaches.into_iter().find_map(|(broken, breach)| broken.then_some(breach));
        breach.or_else(|| self.progress.breach(self.folder, 32 * MIB)).or_else(|| self.walk(&processes))
    }

    fn listen(&mut self) {
        let progress = fs::symlink_metadata(self.folder.progress()).map_or(0, |file| file.len());
        let bytes = self.pumps.bytes_printed().saturating_add(progress);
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
            let draft = self.folder.usage().with_extension("draft");
            let json = serde_json::to_vec(&self.usage).unwrap_or_default();
            drop(fs::write(&draft, json).and_then(|()| fs::rename(&draft, self.folder.usage())));
        }
    }

    /// Measures the workspace, in no more than a twentieth of the time however many files it has.
    fn walk(&mut self, processes: &[Process]) -> Option<Breach> {
        let start = Instant::now();
        if start < self.next_walk {
            return None;
        }
        let breach = files::workspace_breach(self.folder, self.limits, tree::unnamed_file_bytes(processes));
        self.next_walk = start + (start.elapsed() * 20).max(REPORT_INTERVAL);
        breach
    }
}
