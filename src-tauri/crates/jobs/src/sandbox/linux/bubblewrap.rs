//! Enforces a policy with bubblewrap: new namespaces of every kind, in which only the granted paths are mounted.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::Command;

use rustix::io::FdFlags;

use super::syscalls;
use crate::folder::JobFolder;
use crate::limits::ResourceLimits;
use crate::policy::{Policy, View};
use crate::sandbox;

/// Fixed paths keep the user's name out of tracebacks, which the model reads.
pub(super) fn fixed_view() -> View {
    View {
        environment: "/environment".into(),
        code: "/code".into(),
        workspace: "/workspace".into(),
        temporary: "/tmp".into(),
    }
}

/// The seccomp filter as the kernel takes it.
pub(super) fn filter_bytes() -> io::Result<Vec<u8>> {
    let instructions = syscalls::for_bubblewrap()?.into_iter();
    let bytes = instructions
        .flat_map(|step| [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat());
    Ok(bytes.collect())
}

pub(crate) struct Bubblewrap {
    /// Bubblewrap's own report, which the job cannot reach.
    status: File,
    /// Open until bubblewrap has read it.
    _filter: File,
}

impl Bubblewrap {
    /// The command lacks only the program to run, and its arguments.
    pub fn command(
        program: &Path,
        policy: &Policy,
        limits: &ResourceLimits,
        folder: JobFolder,
    ) -> io::Result<(Self, Command)> {
        let view = fixed_view();
        // The inputs are mounted read-only, so the places for linked ones must exist beforehand.
        for (name, path) in &policy.links {
            let place = folder.inputs().join(name);
            fs::create_dir_all(if path.is_dir() { &place } else { place.parent().unwrap_or(&place) })?;
            if !path.is_dir() {
                File::create(place)?;
            }
        }
        let inherited_file = || {
            let file = tempfile::tempfile_in(folder.0)?;
            io::Result::Ok(rustix::io::fcntl_setfd(&file, FdFlags::empty()).map(|()| file)?)
        };
        let (status, mut filter) = (inherited_file()?, inherited_file()?);
        filter.write_all(&filter_bytes()?)?;
        filter.rewind()?;

        let mut command = sandbox::command(program, policy, &view, limits);
        command.args(["--unshare-all", "--hostname", "job", "--die-with-parent", "--new-session"]);
        // Started by root, it would otherwise keep root's capabilities.
        command.args(["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]);
        let nothing = folder.0.join("nothing");
        fs::create_dir_all(&nothing)?;
        for grant in policy.grants(folder, &view) {
            command.arg(if grant.writable { "--bind" } else { "--ro-bind" }).arg(&grant.path).arg(&grant.seen_as);
            for part in grant.concealed {
                // Such a mount allows no device, so opening the file is refused.
                let cover = if grant.path.join(&part).is_dir() { &nothing } else { Path::new("/dev/null") };
                command.arg("--ro-bind").arg(cover).arg(grant.seen_as.join(part));
            }
        }
        for device in policy.present_devices() {
            command.arg("--dev-bind").arg(device).arg(device);
        }
        // The root and /dev are held in memory, so all that a job writes is led to folders that are measured.
        command.arg("--bind").arg(folder.temporary()).arg("/dev/shm");
        command.args(["--remount-ro", "/dev", "--remount-ro", "/", "--chdir"]).arg(&view.workspace);
        command.arg("--json-status-fd").arg(status.as_raw_fd().to_string());
        command.arg("--seccomp").arg(filter.as_raw_fd().to_string());
        Ok((Self { status, _filter: filter }, command))
    }

    /// Tells bubblewrap's own failure from the job's, once it has exited: it reports an exit code only for a program
    /// that it started.
    pub fn started_the_job(mut self) -> bool {
        let mut report = String::new();
        self.status.rewind().and_then(|()| self.status.read_to_string(&mut report)).is_ok()
            && report.contains("exit-code")
    }
}
