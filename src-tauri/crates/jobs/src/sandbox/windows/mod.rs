//! Windows holds a job to its limits with a Job Object. It has no sandbox for files here, so a job runs only once the
//! user has allowed that.

mod tree;

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use study::{Failure, Result};

use super::unsandboxed;
use crate::files;
use crate::folder::JobFolder;
use crate::limits::ResourceLimits;
use crate::orders::Orders;
use crate::outcome::Ended;
use crate::policy::{Policy, View};
pub(crate) use tree::Tree;

/// The limits are set on the Job Object.
pub(crate) fn command(program: &Path, policy: &Policy, view: &View, _limits: &ResourceLimits) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(policy.variables(view));
    command
}

fn no_sandbox() -> Failure {
    unsandboxed::refusal(
        "Windows has none that keeps a job from your files",
        "Run the runtime in WSL, where jobs are sandboxed, and connect to it",
    )
}

pub(crate) fn in_sandbox(
    _orders: &Orders,
    _folder: JobFolder,
    _attend: impl Fn(Command) -> io::Result<Ended>,
) -> Result<(&'static str, Ended)> {
    Err(no_sandbox())
}

/// There is no sandbox to try.
pub(crate) fn shell_as_python(_environment: &Path) -> Result<()> {
    Err(no_sandbox())
}

/// Makes a file or folder appear at `place` too. A symbolic link needs a privilege, which these do not. Where they
/// cannot reach, as on a network or another kind of disk, a copy is made.
pub(crate) fn link(target: &Path, place: &Path) -> io::Result<()> {
    let linked = if target.is_dir() { junction::create(target, place) } else { fs::hard_link(target, place) };
    if linked.is_ok() && place.exists() {
        return Ok(());
    }
    // A junction starts as an empty folder.
    fs::remove_dir(place).ok();
    files::copy_tree(target, place).map_err(|failure| io::Error::other(failure.message))
}
