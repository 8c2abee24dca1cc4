//! The system calls that a job may make, as seccomp filters.
//!
//! A call that is not listed fails with `ENOSYS`, as on an older kernel, which libraries are ready for. That leaves
//! out the kernel's keyrings, tracing, mounts, new namespaces and io_uring, and whatever a future kernel adds.

use std::collections::BTreeMap;
use std::io;

use libc::*;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

#[rustfmt::skip]
const EVERYWHERE: &[c_long] = &[
    // Files
    SYS_chdir, SYS_close, SYS_close_range, SYS_copy_file_range, SYS_dup, SYS_dup3, SYS_faccessat, SYS_faccessat2,
    SYS_fadvise64, SYS_fallocate, SYS_fchdir, SYS_fdatasync, SYS_flock, SYS_fstat, SYS_fstatfs, SYS_fsync,
    SYS_ftruncate, SYS_getcwd, SYS_getdents64, SYS_linkat, SYS_lseek, SYS_memfd_create, SYS_mkdirat, SYS_mknodat,
    SYS_newfstatat, SYS_openat, SYS_openat2, SYS_pread64, SYS_preadv, SYS_preadv2, SYS_pwrite64, SYS_pwritev,
    SYS_pwritev2, SYS_read, SYS_readlinkat, SYS_readv, SYS_renameat2, SYS_sendfile, SYS_splice, SYS_statfs, SYS_statx,
    SYS_symlinkat, SYS_truncate, SYS_umask, SYS_unlinkat, SYS_write, SYS_writev,
    // Memory
    SYS_brk, SYS_get_mempolicy, SYS_madvise, SYS_mbind, SYS_membarrier, SYS_mincore, SYS_mlock, SYS_mmap, SYS_mprotect,
    SYS_mremap, SYS_msync, SYS_munlock, SYS_munmap, SYS_set_mempolicy,
    // Processes and threads
    SYS_capget, SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group, SYS_futex, SYS_futex_waitv, SYS_getcpu,
    SYS_getegid, SYS_geteuid, SYS_getgid, SYS_getgroups, SYS_getpgid, SYS_getpid, SYS_getppid, SYS_getpriority,
    SYS_getresgid, SYS_getresuid, SYS_getrusage, SYS_getsid, SYS_gettid, SYS_getuid, SYS_prctl, SYS_rseq,
    SYS_sched_get_priority_max, SYS_sched_get_priority_min, SYS_sched_getaffinity, SYS_sched_getparam,
    SYS_sched_getscheduler, SYS_sched_yield, SYS_set_robust_list, SYS_set_tid_address, SYS_wait4, SYS_waitid,
    // Receiving signals
    SYS_restart_syscall, SYS_rt_sigaction, SYS_rt_sigpending, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigsuspend,
    SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_signalfd4,
    // Waiting, pipes and sockets that are already connected
    SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_eventfd2, SYS_getpeername,
    SYS_getsockname, SYS_getsockopt, SYS_pipe2, SYS_ppoll, SYS_pselect6, SYS_recvfrom, SYS_recvmsg, SYS_sendmsg,
    SYS_sendto, SYS_setsockopt, SYS_shutdown,
    // Time and the system
    SYS_clock_getres, SYS_clock_gettime, SYS_clock_nanosleep, SYS_getitimer, SYS_getrandom, SYS_gettimeofday,
    SYS_nanosleep, SYS_setitimer, SYS_sysinfo, SYS_timer_create, SYS_timer_delete, SYS_timer_gettime,
    SYS_timer_settime, SYS_timerfd_create, SYS_timerfd_gettime, SYS_timerfd_settime, SYS_times, SYS_uname,
];

/// Older forms of the calls above.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER: &[c_long] = &[
    SYS_access, SYS_alarm, SYS_arch_prctl, SYS_creat, SYS_dup2, SYS_epoll_create, SYS_epoll_wait, SYS_fork,
    SYS_getdents, SYS_getpgrp, SYS_getrlimit, SYS_link, SYS_lstat, SYS_mkdir, SYS_mknod, SYS_open, SYS_pause, SYS_pipe,
    SYS_poll, SYS_readlink, SYS_rename, SYS_renameat, SYS_rmdir, SYS_select, SYS_setrlimit, SYS_stat, SYS_symlink,
    SYS_time, SYS_unlink, SYS_vfork,
];
/// `renameat`, which the libc crate does not name for Arm.
#[cfg(not(target_arch = "x86_64"))]
const OLDER: &[c_long] = &[38];

/// Landlock does not govern these. They change a file's metadata, or take a process out of the group that is killed.
#[rustfmt::skip]
const UNGOVERNED: &[c_long] = &[
    SYS_fchmod, SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_flistxattr, SYS_listxattr, SYS_llistxattr,
    SYS_setpgid, SYS_setsid,
    #[cfg(target_arch = "x86_64")] SYS_chmod,
    #[cfg(target_arch = "x86_64")] SYS_chown,
    #[cfg(target_arch = "x86_64")] SYS_lchown,
];

const SIGNALLING: &[c_long] =
    &[SYS_kill, SYS_tgkill, SYS_tkill, SYS_rt_sigqueueinfo, SYS_pidfd_open, SYS_pidfd_send_signal];

/// Harmless where a job has its own network, processes and IPC objects.
#[rustfmt::skip]
const WITHIN_NAMESPACES: &[c_long] = &[
    SYS_accept, SYS_accept4, SYS_bind, SYS_connect, SYS_fcntl, SYS_ioctl, SYS_listen, SYS_prlimit64, SYS_recvmmsg,
    SYS_sched_setaffinity, SYS_sched_setparam, SYS_sched_setscheduler, SYS_semctl, SYS_semget, SYS_semop,
    SYS_semtimedop, SYS_sendmmsg, SYS_setpriority, SYS_socketpair, SYS_fgetxattr, SYS_getxattr, SYS_lgetxattr,
    SYS_utimensat,
];

/// A test of one argument, by its position.
type Condition = (u8, SeccompCmpOp, c_int);

/// For each call, its alternatives: lists of conditions that must all hold. With none, it always matches.
#[derive(Default)]
struct Calls(BTreeMap<c_long, Vec<Vec<Condition>>>);

impl Calls {
    fn common() -> Self {
        // Without a user namespace, a job that has no capabilities can make no other kind.
        Self::default().with(EVERYWHERE).with(OLDER).when(SYS_clone, &[(0, MaskedEq(CLONE_NEWUSER as u64), 0)])
    }

    fn with(mut self, calls: &[c_long]) -> Self {
        self.0.extend(calls.iter().map(|&call| (call, Vec::new())));
        self
    }

    fn when(mut self, call: c_long, conditions: &[Condition]) -> Self {
        self.0.entry(call).or_default().push(conditions.to_vec());
        self
    }

    fn when_one_of(self, call: c_long, position: u8, values: &[c_int]) -> Self {
        values.iter().fold(self, |calls, &value| calls.when(call, &[(position, Eq, value)]))
    }

    fn allow(self) -> io::Result<BpfProgram> {
        self.compile(SeccompAction::Allow, SeccompAction::Errno(ENOSYS as u32))
    }

    fn answer(self, errno: c_int) -> io::Result<BpfProgram> {
        self.compile(SeccompAction::Errno(errno as u32), SeccompAction::Allow)
    }

    fn compile(self, listed: SeccompAction, otherwise: SeccompAction) -> io::Result<BpfProgram> {
        let condition = |(position, test, value): Condition| {
            SeccompCondition::new(position, SeccompCmpArgLen::Dword, test, u64::from(value.cast_unsigned()))
        };
        let rule = |all: Vec<Condition>| SeccompRule::new(all.into_iter().map(condition).collect::<Result<_, _>>()?);
        let rules =
            self.0.into_iter().map(|(call, any)| Ok((call, any.into_iter().map(rule).collect::<Result<_, _>>()?)));
        let filter = rules
            .collect::<Result<_, _>>()
            .and_then(|rules| SeccompFilter::new(rules, otherwise, listed, std::env::consts::ARCH.try_into()?));
        filter.and_then(BpfProgram::try_from).map_err(io::Error::other)
    }
}

pub(super) fn for_bubblewrap() -> io::Result<BpfProgram> {
    let calls = Calls::common().with(UNGOVERNED).with(SIGNALLING).with(WITHIN_NAMESPACES);
    // Other families, such as a virtual machine's sockets to its host, pass through a network namespace.
    calls.when_one_of(SYS_socket, 0, &[AF_UNIX, AF_INET, AF_INET6, AF_NETLINK]).allow()
}

/// To be applied in order, since the last filter's error is the one that a call returns. `signals_confined` says
/// whether this kernel's Landlock keeps signals within the sandbox.
pub(super) fn for_landlock(signals_confined: bool, gpu: bool) -> io::Result<[BpfProgram; 3]> {
    let harmless_requests = [FIOCLEX, FIONCLEX, FIONBIO, FIONREAD, TCGETS, TIOCGWINSZ].map(|request| request as c_int);
    const F_SETOWN_EX: c_int = 15;
    let allowed = Calls::common()
        // The last of these filters is applied under this one. A job's own could only narrow it further.
        .with(&[SYS_seccomp])
        .with(if signals_confined { SIGNALLING } else { &[] })
        // A pair of datagram sockets could send to any socket on the machine. The low four bits are the type.
        .when(SYS_socketpair, &[(0, Eq, AF_UNIX), (1, MaskedEq(0xf), SOCK_STREAM)])
        .when_one_of(SYS_ioctl, 1, &harmless_requests)
        // A file's owner is sent signals, and a lease stalls whoever else opens the file.
        .when(SYS_fcntl, &[(1, Ne, F_SETOWN), (1, Ne, F_SETOWN_EX), (1, Ne, F_SETLEASE)])
        // Only on the caller itself.
        .when(SYS_prlimit64, &[(0, Eq, 0)])
        .when(SYS_sched_setaffinity, &[(0, Eq, 0)]);
    // A request's second byte names its driver: NVIDIA's, NVIDIA's for unified memory, AMD's, and graphics in general.
    let drivers: &[u8] = if gpu { b"F\0Kd" } else { &[] };
    let allowed = drivers
        .iter()
        .fold(allowed, |calls, &driver| calls.when(SYS_ioctl, &[(1, MaskedEq(0xff00), c_int::from(driver) << 8)]));
    // CUDA does not start unless it can listen on a local socket. It can still neither connect nor accept.
    let (allowed, refused) = if gpu {
        let for_cuda = [(0, Eq, AF_UNIX), (1, MaskedEq(0xf), SOCK_SEQPACKET)];
        let refused = Calls::default().when(SYS_socket, &[(0, Ne, AF_UNIX)]);
        (allowed.when(SYS_socket, &for_cuda).with(&[SYS_bind, SYS_listen]), refused)
    } else {
        (allowed, Calls::default().with(&[SYS_socket]))
    };
    // These seem to succeed and do nothing, because ordinary code such as `shutil.copy` makes them.
    let ignored = Calls::default()
        .with(UNGOVERNED)
        // Setting a named file's time to now must fail, or `Path.touch` would take a missing file to exist.
        .when(SYS_utimensat, &[(1, Eq, 0)])
        .when(SYS_utimensat, &[(2, Ne, 0)]);
    Ok([allowed.allow()?, ignored.answer(0)?, refused.answer(EACCES)?])
}
