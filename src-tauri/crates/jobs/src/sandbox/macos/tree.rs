//! Finds, measures and ends a job's processes, through libproc.
//!
//! A process can leave its group, and an orphan passes to launchd. What it cannot leave is its sandbox, so the system
//! is asked which processes are in the job's.

use std::collections::HashSet;
use std::ffi::{CString, c_char, c_int};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions};

use crate::folder::JobFolder;
use crate::limits::ResourceLimits;
use crate::orders::Orders;
use crate::sandbox::{Reading, unix};

const SANDBOX_FILTER_PATH: c_int = 1;
/// A process that waits on a device ends only when the device answers.
const LONGEST_ENDING: Duration = Duration::from_secs(30);

// Part of libSystem, with no public header. WebKit and Chromium declare them in the same way.
unsafe extern "C" {
    safe static SANDBOX_CHECK_NO_REPORT: c_int;
    fn sandbox_check(pid: libc::pid_t, operation: *const c_char, filter: c_int, ...) -> c_int;
}

// The libc crate has deprecated its declaration, which is of a call that Apple documents.
unsafe extern "C" {
    /// Fills in a numerator and a denominator.
    safe fn mach_timebase_info(fraction: &mut [u32; 2]) -> c_int;
}

/// A process's id and the time of its start. The id alone can pass to another process.
type Identity = (u32, u64, u64);

/// A job's first process, and all that descend from it.
pub(crate) struct Tree {
    first: Pid,
    /// Only a process in this job's sandbox may read the first and not the second.
    marks: [CString; 2],
    known: HashSet<Identity>,
}

impl Tree {
    pub fn spawn(command: &mut Command, folder: JobFolder, _orders: &Orders) -> io::Result<(Self, Child)> {
        let mark = |path: PathBuf| io::Result::Ok(CString::new(host::real_path(path)?.into_os_string().into_vec())?);
        let marks = [mark(folder.code())?, mark(folder.orders())?];
        let child = command.spawn()?;
        Ok((Self { first: Pid::from_child(&child), marks, known: HashSet::new() }, child))
    }

    pub fn on_exit(&self, _first: Child, report: impl FnOnce(i32) + Send + 'static) {
        unix::on_exit(self.first, report);
    }

    pub fn read(&mut self, _limits: &ResourceLimits) -> Reading {
        let mut timebase = [1, 1];
        mach_timebase_info(&mut timebase);
        let seconds_a_tick = f64::from(timebase[0]) / f64::from(timebase[1]) / 1e9;
        let mut reading = Reading::default();
        for process in self.members() {
            reading.processes += 1;
            reading.threads += process.ptinfo.pti_threadnum.unsigned_abs() as usize;
            if let Some(usage) = usage(process.pbsd.pbi_pid.cast_signed()) {
                // As Activity Monitor counts: compressed pages are in, and the pages of libraries are not.
                reading.memory_bytes += usage.ri_phys_footprint;
                let own = usage.ri_user_time + usage.ri_system_time;
                let reaped = usage.ri_child_user_time + usage.ri_child_system_time;
                reading.cpu_seconds += (own + reaped) as f64 * seconds_a_tick;
            }
        }
        reading
    }

    /// These are not measured. Each file is still held to the job's limit by the kernel.
    pub fn unnamed_file_bytes(&self) -> u64 {
        0
    }

    /// Ends every process, and returns the seconds of processor time that they took.
    pub fn end(mut self) -> f64 {
        let start = Instant::now();
        loop {
            // Listed first, while children can still be known by their parents.
            let members = self.members();
            rustix::process::kill_process_group(self.first, Signal::KILL).ok();
            for pid in members.iter().filter_map(|process| Pid::from_raw(process.pbsd.pbi_pid.cast_signed())) {
                rustix::process::kill_process(pid, Signal::KILL).ok();
            }
            if members.is_empty() || start.elapsed() > LONGEST_ENDING {
                break;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        rustix::process::waitpid(Some(self.first), WaitOptions::empty()).ok();
        unix::reaped_cpu_seconds()
    }

    /// The living processes of the job. One that runs with no sandbox is known by its group or its parent.
    fn members(&mut self) -> Vec<libc::proc_taskallinfo> {
        let identity = |it: &libc::proc_bsdinfo| (it.pbi_pid, it.pbi_start_tvsec, it.pbi_start_tvusec);
        let (mut members, mut others): (Vec<_>, Vec<_>) = all_processes().partition(|process| {
            process.pbsd.pbi_pgid.cast_signed() == self.first.as_raw_pid()
                || self.known.contains(&identity(&process.pbsd))
                || self.is_in_sandbox(process.pbsd.pbi_pid.cast_signed())
        });
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|process| process.pbsd.pbi_pid) {
            members.extend(others.extract_if(.., |process| process.pbsd.pbi_ppid == parent));
            next += 1;
        }
        self.known = members.iter().map(|process| identity(&process.pbsd)).collect();
        members
    }

    fn is_in_sandbox(&self, pid: libc::pid_t) -> bool {
        let filter = SANDBOX_FILTER_PATH | SANDBOX_CHECK_NO_REPORT;
        // SAFETY: this filter takes one path. The answer is 0 for "allowed" and 1 for "denied".
        let check = |path: &CString| unsafe { sandbox_check(pid, c"file-read-data".as_ptr(), filter, path.as_ptr()) };
        check(&self.marks[1]) == 1 && check(&self.marks[0]) == 0
    }
}

/// Those of other users, and those that have exited, give no answer and are left out.
fn all_processes() -> impl Iterator<Item = libc::proc_taskallinfo> {
    // SAFETY: with no buffer it only counts, and with one it writes no more than the bytes that it is told of.
    let pids = unsafe {
        let mut pids = vec![0; 2 * libc::proc_listallpids(std::ptr::null_mut(), 0).unsigned_abs() as usize];
        let count = libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val::<[libc::pid_t]>(&pids) as c_int);
        pids.truncate(count.max(0) as usize);
        pids
    };
    // SAFETY: the structure is plain numbers, and is the one of this flavour.
    pids.into_iter().filter_map(|pid| unsafe {
        let (mut process, size) = (std::mem::zeroed::<libc::proc_taskallinfo>(), size_of::<libc::proc_taskallinfo>());
        let written = libc::proc_pidinfo(pid, libc::PROC_PIDTASKALLINFO, 0, (&raw mut process).cast(), size as c_int);
        (written == size as c_int).then_some(process)
    })
}

fn usage(pid: libc::pid_t) -> Option<libc::rusage_info_v2> {
    // SAFETY: the structure is plain numbers, and is the one of this flavour.
    unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage_info_v2>();
        (libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V2, (&raw mut usage).cast()) == 0).then_some(usage)
    }
}
