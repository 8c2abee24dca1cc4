//! Warm interpreters, which have imported the base packages and fork into each job's sandbox.
//!
//! Bubblewrap makes that sandbox as for any job, but within the warm interpreter's user namespace, so that a fork has
//! the right to enter it. The only way to an interpreter is its line, a socket with no name, which the runtime gives a
//! supervisor as its standard output.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, IoSliceMut, Seek, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SocketFlags, SocketType, recvmsg, socketpair,
};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::bubblewrap::{filter_bytes, fixed_view};
use super::preloading;
use crate::files::read_json;
use crate::folder::JobFolder;
use crate::limits::ResourceLimits;
use crate::orders::Orders;
use crate::spec::JobSpec;
use crate::{sandbox, system};

const INTERPRETER: &str = concat!(
    include_str!("../../../../../../python/environment/sitecustomize.py"),
    include_str!("../../../../../../python/environment/warm_interpreter.py")
);
const REQUEST: &str = include_str!("../../../../../../python/environment/warm_request.py");

/// Longer than most replies of a model take.
const IDLE_SECONDS: u64 = 60;
/// How long a supervisor waits for an interpreter's first word, which comes before its imports.
const PATIENCE: Timespec = Timespec { tv_sec: 10, tv_nsec: 0 };

/// All that Python and the packages read as they start.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Start {
    environment: PathBuf,
    built_at: Option<SystemTime>,
    threads: usize,
    arguments: Vec<String>,
    packages: &'static [&'static str],
}

/// The runtime's ends of the lines. An interpreter ends when it is idle, or when the last copy of this end is closed.
#[derive(Debug, Default)]
pub(crate) struct WarmInterpreters(Mutex<HashMap<Start, OwnedFd>>);

impl WarmInterpreters {
    /// The line to one that suits a staged job. A new one imports what the job would have, so the job waits no longer.
    pub fn line_for(&self, spec: &JobSpec) -> Option<Stdio> {
        let packages = preloading::packages_for(spec)?;
        let orders: Orders = read_json(&JobFolder(&spec.folder).orders())?;
        let start = Start {
            environment: orders.policy.environment.clone(),
            built_at: orders.environment_built_at,
            threads: orders.policy.threads,
            arguments: orders.arguments.clone(),
            packages,
        };
        let mut lines = self.0.lock();
        lines.retain(|_, line| !events(line, PollFlags::empty(), &Timespec::default()).contains(PollFlags::HUP));
        let line = match lines.remove(&start) {
            Some(line) => line,
            None => start_interpreter(orders.bubblewrap.as_deref()?, &orders, packages).ok()?,
        };
        lines.entry(start).or_insert(line).try_clone().ok().map(Stdio::from)
    }
}

fn events(line: &OwnedFd, wanted: PollFlags, within: &Timespec) -> PollFlags {
    let mut watched = [PollFd::new(line, wanted)];
    poll(&mut watched, Some(within)).map_or(PollFlags::empty(), |_| watched[0].revents())
}

/// It sees the software that jobs see, at the same paths, and no folder of any job. It stays in the machine's namespace
/// of processes, since a job's can be entered only from above.
fn start_interpreter(bubblewrap: &Path, orders: &Orders, packages: &[&str]) -> io::Result<OwnedFd> {
    let (view, policy) = (fixed_view(), &orders.policy);
    let mut code = File::from(memfd_create("warm interpreter", MemfdFlags::CLOEXEC)?);
    let filter = hex::encode(filter_bytes()?);
    write!(code, "{INTERPRETER}\nwarm_up({packages:?}, bytes.fromhex({filter:?}), {IDLE_SECONDS})")?;
    code.rewind()?;

    // A fork takes its job's limits, and could not raise these.
    let limits = ResourceLimits { memory_mib: u64::MAX, workspace_mib: u64::MAX, ..orders.limits };
    let mut command = sandbox::command(bubblewrap, policy, &view, &limits);
    command.args(["--unshare-user", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--hostname", "job"]);
    command.args(["--new-session", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]);
    command.arg("--dir").arg(&view.temporary).arg("--dir").arg(&view.workspace).arg("--dir").arg(&view.code);
    command.arg("--ro-bind").arg(&policy.environment).arg(&view.environment);
    for path in policy.shared() {
        command.arg("--ro-bind").arg(&path).arg(&path);
    }
    command.arg("--file").arg(code.as_raw_fd().to_string()).arg(view.code.join("sitecustomize.py"));
    command.arg("--chdir").arg(&view.workspace).arg("--").arg(view.environment.join(system::PYTHON));
    let (ours, theirs) = socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
    // Python notes at its start what kind of file each stream is, and a job's are pipes.
    command.args(&orders.arguments).current_dir("/").stdin(theirs).stdout(Stdio::piped()).stderr(Stdio::piped());
    // SAFETY: this is one system call, which may be made between fork and exec.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&code, FdFlags::empty())?)) };
    let mut child = tokio::process::Command::from(command).spawn()?;
    drop((child.stdout.take(), child.stderr.take()));
    tokio::spawn(async move { child.wait().await });
    Ok(ours)
}

/// A supervisor's way to a warm interpreter.
pub(super) struct Line {
    socket: OwnedFd,
    user_namespace: OwnedFd,
}

impl Line {
    /// The one that this supervisor was given, if it leads to an interpreter.
    pub fn take() -> Option<Self> {
        let socket = io::stdout().as_fd().try_clone_to_owned().ok()?;
        rustix::net::sockopt::socket_type(&socket).ok().filter(|&kind| kind == SocketType::SEQPACKET)?;
        // A job that runs for hours is not to keep the line open.
        let nowhere = File::options().write(true).open("/dev/null").ok()?;
        // SAFETY: the standard output stays open, and nothing else owns it.
        unsafe { libc::dup2(nowhere.as_raw_fd(), libc::STDOUT_FILENO) };

        (events(&socket, PollFlags::IN, &PATIENCE) == PollFlags::IN).then_some(())?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut enclosed = RecvAncillaryBuffer::new(&mut space);
        // The interpreter's one message is left there for the next supervisor.
        let flags = RecvFlags::PEEK | RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        recvmsg(&socket, &mut [IoSliceMut::new(&mut [0])], &mut enclosed, flags).ok()?;
        let user_namespace = enclosed.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        })?;
        Some(Self { socket, user_namespace })
    }

    /// Ends bubblewrap's command with a first process that asks for a fork. It lacks only Python's arguments.
    pub fn ask_from(self, command: &mut Command, python: &Path) {
        command.args(["--unshare-user", "--as-pid-1", "--"]).arg(python);
        command.args(["-I", "-S", "-c", REQUEST]).arg(self.socket.as_raw_fd().to_string());
        // SAFETY: these are two system calls, which may be made between fork and exec.
        unsafe {
            command.pre_exec(move || {
                fcntl_setfd(&self.socket, FdFlags::empty())?;
                Ok(move_into_link_name_space(self.user_namespace.as_fd(), Some(LinkNameSpaceType::User))?)
            })
        };
    }
}
