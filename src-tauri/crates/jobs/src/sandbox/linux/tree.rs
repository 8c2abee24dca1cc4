//! Finds, measures and ends the supervisor's descendants, through `/proc`.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirEntry};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions};

use crate::folder::JobFolder;
use crate::limits::{MIB, ResourceLimits};
use crate::orders::Orders;
use crate::sandbox::{Reading, unix};

/// A job's first process, and all that descend from it.
pub(crate) struct Tree {
    first: Pid,
    finder: Finder,
    /// As of the last reading.
    processes: Vec<Process>,
}

impl Tree {
    pub fn spawn(command: &mut Command, _folder: JobFolder, _orders: &Orders) -> io::Result<(Self, Child)> {
        // A process whose parent exits becomes our child, so none leaves the tree.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let child = command.spawn()?;
        Ok((Self { first: Pid::from_child(&child), finder: Finder::default(), processes: Vec::new() }, child))
    }

    pub fn on_exit(&self, _first: Child, report: impl FnOnce(i32) + Send + 'static) {
        unix::on_exit(self.first, report);
    }

    pub fn read(&mut self, limits: &ResourceLimits) -> Reading {
        self.processes = self.finder.descendants();
        let processes = &self.processes;
        let mut memory_bytes = processes.iter().map(|process| process.resident_bytes).sum();
        if memory_bytes > limits.memory_mib.saturating_mul(MIB) && processes.len() <= limits.processes {
            // Forked workers share most of their pages, and must not be ended for that.
            memory_bytes = processes.iter().map(Process::proportional_bytes).sum();
        }
        let cpu_seconds = processes.iter().map(|process| process.cpu_seconds).sum::<f64>() + unix::reaped_cpu_seconds();
        reap_orphans(processes, self.first);
        let threads = processes.iter().map(|process| process.threads).sum();
        Reading { processes: processes.len(), threads, memory_bytes, cpu_seconds }
    }

    /// The size of the files that the processes hold open and that have no name, so that no walk finds them.
    pub fn unnamed_file_bytes(&self) -> u64 {
        let open =
            self.processes.iter().flat_map(|process| fs::read_dir(format!("/proc/{}/fd", process.pid))).flatten();
        let files = open.filter_map(|entry| fs::metadata(entry.ok()?.path()).ok());
        let unnamed = files.filter(|file| file.is_file() && file.nlink() == 0);
        let sizes: HashMap<_, _> = unnamed.map(|file| ((file.dev(), file.ino()), file.len())).collect();
        sizes.into_values().fold(0, u64::saturating_add)
    }

    /// Ends every process, and returns the seconds of processor time that they took.
    pub fn end(self) -> f64 {
        end_all(self.first);
        unix::reaped_cpu_seconds()
    }
}

struct Process {
    pid: i32,
    parent: i32,
    threads: usize,
    /// Includes the children that it has reaped.
    cpu_seconds: f64,
    /// Counts a page in full although other processes share it.
    resident_bytes: u64,
}

#[derive(Default)]
struct Finder {
    /// Processes known not to be ours. A cluster's login node has thousands, and each is read only once.
    strangers: HashSet<i32>,
}

/// The name of an entry of `/proc` as a process id.
fn number(entry: &DirEntry) -> Option<i32> {
    entry.file_name().to_str()?.parse().ok()
}

fn own_pid() -> i32 {
    rustix::process::getpid().as_raw_pid()
}

impl Finder {
    /// Parents come before their children.
    fn descendants(&mut self) -> Vec<Process> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let living: HashSet<i32> = entries.filter_map(|entry| number(&entry)).filter(|&pid| pid != own_pid()).collect();
        self.strangers.retain(|pid| living.contains(pid));
        let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
        for process in living.difference(&self.strangers).filter_map(|&pid| Process::read(pid)) {
            children.entry(process.parent).or_default().push(process);
        }
        let ours = descend(&mut children, vec![own_pid()]);
        // A process whose parent was not seen may be ours, and is read again next time.
        let roots = self.strangers.iter().copied().chain([0]).collect();
        self.strangers.extend(descend(&mut children, roots).iter().map(|process| process.pid));
        ours
    }
}

fn descend(children: &mut HashMap<i32, Vec<Process>>, mut parents: Vec<i32>) -> Vec<Process> {
    let mut found = Vec::new();
    while let Some(parent) = parents.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            parents.push(child.pid);
            found.push(child);
        }
    }
    found
}

impl Process {
    fn read(pid: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The process chooses its name, which may hold any byte. The fields after it start at the third of proc(5).
        let after_name = std::str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields: Vec<&str> = after_name.split_ascii_whitespace().collect();
        let field = |position: usize| fields.get(position - 3)?.parse::<u64>().ok();
        // SAFETY: sysconf only reads constants of the system.
        let (ticks, page) = unsafe { (libc::sysconf(libc::_SC_CLK_TCK), libc::sysconf(libc::_SC_PAGESIZE)) };
        Some(Self {
            pid,
            parent: field(4)? as i32,
            threads: field(20)? as usize,
            cpu_seconds: (14..=17).filter_map(field).sum::<u64>() as f64 / ticks as f64,
            resident_bytes: field(24)? * page as u64,
        })
    }

    /// Its share of the pages that it maps. This is slow to compute for a large process.
    fn proportional_bytes(&self) -> u64 {
        let share = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.pid)).ok().and_then(|rollup| {
            rollup.lines().find_map(|line| line.strip_prefix("Pss:")?.trim_end_matches("kB").trim().parse::<u64>().ok())
        });
        // A process can hide that file, and then its resident size counts. One that has exited has none.
        share.map(|kib| kib << 10).or_else(|| Some(Self::read(self.pid)?.resident_bytes)).unwrap_or_default()
    }
}

/// Reaps the orphans that have exited, which would otherwise count as processes. The job's first process is left.
fn reap_orphans(processes: &[Process], first: Pid) {
    let children = processes.iter().filter(|process| process.parent == own_pid());
    for pid in children.filter_map(|child| Pid::from_raw(child.pid)).filter(|&pid| pid != first) {
        rustix::process::waitpid(Some(pid), WaitOptions::NOHANG).ok();
    }
}

/// Ends every descendant. Only our own unreaped children and the group of one are signalled, because their ids
/// cannot have been reused. Their children then become ours.
fn end_all(first: Pid) {
    // The kernel signals a group in one step, so processes that fork without end cannot outrun it.
    rustix::process::kill_process_group(first, Signal::KILL).ok();
    loop {
        let children = Finder::default().descendants().into_iter().filter(|process| process.parent == own_pid());
        for pid in children.filter_map(|child| Pid::from_raw(child.pid)) {
            rustix::process::kill_process(pid, Signal::KILL).ok();
        }
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some(_)) => {}
                Ok(None) => break,
                Err(_) => return,
            }
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}
