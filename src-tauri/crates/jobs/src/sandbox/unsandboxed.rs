//! What happens where no sandbox can be set up: a job is refused, until the user has allowed it to run without one.

use std::io;
use std::process::Command;

use study::{Code, Failure};

use crate::folder::JobFolder;
use crate::orders::Orders;
use crate::{sandbox, system};

pub(crate) fn refusal(cause: &str, remedy: &str) -> Failure {
    Failure::new(
        Code::SandboxUnavailable,
        format!("No sandbox can be set up for a job: {cause}."),
        format!(
            "{remedy}. Or let your own studies run unsealed, under Settings → Sandbox. In a terminal: `scientific-agent \
             sandbox allow-unsandboxed`."
        ),
    )
}

/// The job keeps its limits, and still inherits no variable. The command lacks only Python's arguments.
pub(crate) fn command(orders: &Orders, folder: JobFolder) -> io::Result<Command> {
    let view = sandbox::view_in_place(&orders.policy, folder)?;
    let mut command = sandbox::command(&view.environment.join(system::PYTHON), &orders.policy, &view, &orders.limits);
    command.current_dir(&view.workspace);
    Ok(command)
}
