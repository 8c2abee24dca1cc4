//! Linux confines a job with bubblewrap, or else with Landlock and seccomp.

mod bubblewrap;
mod landlock;
mod preloading;
mod syscalls;
mod tree;
mod warm;

use std::io;
use std::process::Command;

use study::Result;

use super::unsandboxed;
use crate::folder::JobFolder;
use crate::logs::stderr_tail;
use crate::orders::Orders;
use crate::outcome::{Ended, Ending};
use crate::system;
use bubblewrap::{Bubblewrap, fixed_view};
pub(crate) use tree::Tree;
use warm::Line;
pub(crate) use warm::WarmInterpreters;

/// Has `attend` run the job in the best sandbox that can be set up, and returns that sandbox's name too.
pub(crate) fn in_sandbox(
    orders: &Orders,
    folder: JobFolder,
    attend: impl Fn(Command) -> io::Result<Ended>,
) -> Result<(&'static str, Ended)> {
    let in_bubblewrap = |line: Option<Line>| {
        let program = orders.bubblewrap.as_deref().ok_or_else(|| io::Error::other("bubblewrap is not installed"))?;
        let (sandbox, mut command) = Bubblewrap::command(program, &orders.policy, &orders.limits, folder)?;
        let python = fixed_view().environment.join(system::PYTHON);
        match line {
            Some(line) => line.ask_from(&mut command, &python),
            None => _ = command.arg("--").arg(python),
        }
        match attend(command)? {
            (Ending::Exited(1), _) if !sandbox.started_the_job() => Err(io::Error::other(stderr_tail(folder).trim())),
            ended => Ok(ended),
        }
    };
    // A system may deny one user namespace within another.
    let warm = Line::take().and_then(|line| in_bubblewrap(Some(line)).ok());
    warm.map_or_else(|| in_bubblewrap(None), Ok).map(|ended| ("bubblewrap", ended)).or_else(|first| {
        let ended = landlock::command(&orders.policy, &orders.limits, folder).and_then(&attend);
        ended.map(|ended| ("Landlock and seccomp", ended)).map_err(|second| {
            unsandboxed::refusal(
                &format!("{first}; {second}"),
                "Install bubblewrap and allow it to create user namespaces, or use Linux 6.2 or later with Landlock",
            )
        })
    })
}
