//! `sandbox`: whether jobs have one, and permission to run them without.

use clap::Subcommand;
use jobs::SandboxSettings;
use operations::SandboxStatus;
use study::{Failure, Result};

use super::storage::is_confirmed;
use crate::Exit;
use crate::session::Session;

const ROUTE: &str = "/sandbox";
const RISK: &str = "With no sandbox, code that a model wrote can read, change and send away all your files and keys. \
                    It can read the test rows too, so each verdict will say that its holdout was not sealed.";

#[derive(Subcommand)]
pub enum Command {
    /// Try the sandbox, and show what happens to jobs
    Status,
    /// Where no sandbox can be set up, run jobs without one
    AllowUnsandboxed {
        /// Accept the risk without being asked
        #[arg(long)]
        yes: bool,
    },
    /// Where no sandbox can be set up, refuse jobs. This is the default
    Require,
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let client = session.connect()?;
        let set = |allow_unsandboxed| client.put(ROUTE, &SandboxSettings { allow_unsandboxed });
        let status: SandboxStatus = match self {
            Self::Status => client.get(ROUTE)?,
            Self::Require => set(false)?,
            Self::AllowUnsandboxed { yes } if yes || is_confirmed(session, RISK, "Allow it?") => set(true)?,
            Self::AllowUnsandboxed { .. } => {
                return Err(Failure::invalid_request(
                    format!("Nothing was changed. {RISK}"),
                    "To allow it, add --yes.",
                ));
            }
        };
        session.output.result(&status, || in_words(&status));
        Ok(Exit::Done)
    }
}

fn in_words(status: &SandboxStatus) -> String {
    let name = status.name.as_deref().unwrap_or_default();
    match (&status.failure, status.allow_unsandboxed) {
        (None, false) => format!("Jobs run under {name}."),
        (None, true) => format!("Jobs run under {name}. Should that fail, they run with no sandbox."),
        (Some(failure), false) => format!("{}\nJobs are refused. {}", failure.message, failure.hint),
        (Some(failure), true) => format!("{}\nJobs run without one. {RISK}", failure.message),
    }
}
