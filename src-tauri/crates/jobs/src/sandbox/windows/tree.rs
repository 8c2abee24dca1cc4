//! Measures and ends a job's processes through its Job Object, which none of them can leave.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::process::{Child, Command};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use host::process::{Family, owned, succeeded};
use windows_sys::Win32::System::JobObjects::{
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECTINFOCLASS, JobObjectBasicAccountingInformation,
    JobObjectBasicProcessIdList, QueryInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_VM_READ};

use crate::folder::JobFolder;
use crate::limits::ResourceLimits;
use crate::orders::Orders;
use crate::sandbox::Reading;

const MOST_LISTED: usize = 4096;
/// A process that waits on a device ends only when the device answers.
const LONGEST_ENDING: Duration = Duration::from_secs(30);

/// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for its list.
#[repr(C)]
struct Members {
    assigned: u32,
    listed: u32,
    ids: [usize; MOST_LISTED],
}

/// A job's first process, and all that descend from it.
pub(crate) struct Tree(Family);

impl Tree {
    pub fn spawn(command: &mut Command, _folder: JobFolder, orders: &Orders) -> io::Result<(Self, Child)> {
        let mut family = Family::prepare(command)?;
        // The kernel's limits lie beyond the supervisor's, which can say what was broken.
        let bytes = orders.policy.most_reserved_bytes(&orders.limits).and_then(|most| most.try_into().ok());
        family.limit(bytes, orders.limits.processes.saturating_mul(2).try_into().ok())?;
        let mut child = command.spawn()?;
        family.adopt(child.id()).inspect_err(|_| drop(child.kill()))?;
        Ok((Self(family), child))
    }

    pub fn on_exit(&self, mut first: Child, report: impl FnOnce(i32) + Send + 'static) {
        std::thread::spawn(move || first.wait().ok().and_then(|status| status.code()).map(report));
    }

    pub fn read(&mut self, _limits: &ResourceLimits) -> Reading {
        let mut members = Members { assigned: 0, listed: 0, ids: [0; MOST_LISTED] };
        // SAFETY: the structure is the one that this class fills in.
        unsafe { self.query(JobObjectBasicProcessIdList, &mut members) };
        let ids = members.ids.iter().take(members.listed as usize);
        Reading {
            processes: members.assigned as usize,
            // Each thread's stack counts against the kernel's limit on memory.
            threads: 0,
            memory_bytes: ids.filter_map(|&id| resident_bytes(id as u32).ok()).sum(),
            cpu_seconds: cpu_seconds(&self.accounts()),
        }
    }

    /// An open file keeps its name here.
    pub fn unnamed_file_bytes(&self) -> u64 {
        0
    }

    /// Ends every process, and returns the seconds of processor time that they took.
    pub fn end(self) -> f64 {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
        let start = Instant::now();
        while self.accounts().ActiveProcesses > 0 && start.elapsed() < LONGEST_ENDING {
            std::thread::sleep(Duration::from_millis(2));
        }
        cpu_seconds(&self.accounts())
    }

    fn accounts(&self) -> JOBOBJECT_BASIC_ACCOUNTING_INFORMATION {
        let mut accounts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        // SAFETY: the structure is the one that this class fills in.
        unsafe { self.query(JobObjectBasicAccountingInformation, &mut accounts) };
        accounts
    }

    /// Leaves `answer` as it is on failure.
    unsafe fn query<T>(&self, class: JOBOBJECTINFOCLASS, answer: &mut T) {
        let (handle, size) = (self.0.as_raw_handle(), size_of::<T>() as u32);
        // SAFETY: the caller gives the structure of the class.
        unsafe { QueryInformationJobObject(handle, class, std::ptr::from_mut(answer).cast(), size, null_mut()) };
    }
}

/// Windows counts in tenths of a microsecond.
fn cpu_seconds(accounts: &JOBOBJECT_BASIC_ACCOUNTING_INFORMATION) -> f64 {
    (accounts.TotalUserTime + accounts.TotalKernelTime) as f64 / 1e7
}

fn resident_bytes(id: u32) -> io::Result<u64> {
    let (mut counters, size) = (PROCESS_MEMORY_COUNTERS::default(), size_of::<PROCESS_MEMORY_COUNTERS>() as u32);
    // SAFETY: the handle is new, and the size is the structure's.
    unsafe {
        let process = owned(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_VM_READ, 0, id))?;
        succeeded(K32GetProcessMemoryInfo(process.as_raw_handle(), &mut counters, size))?;
    }
    Ok(counters.WorkingSetSize as u64)
}
