//! The commands.

mod artifact;
mod ask;
mod attach;
mod auth;
pub mod control;
mod inspect;
mod network;
mod provider;
mod provider_options;
mod runtime;
mod start;
mod usage;
mod view;

use clap::Subcommand;
use study::Result;

use crate::Exit;
use crate::session::Session;

#[derive(Subcommand)]
pub enum Command {
    /// Plan a study from a request, and run it
    Ask(ask::Ask),
    /// Run a written contract
    Run(start::Run),
    /// Run a bundled example, with no model or key
    Example(start::Example),
    /// List the runs, the newest first
    Runs(view::Runs),
    /// Show a run
    Status(view::Status),
    /// Follow a run until it stops running
    Wait(control::Target),
    /// Start nothing new in a run
    Pause(control::Target),
    /// Go on with a run that is paused, or whose budget was increased
    Resume(control::Target),
    /// Go on with a run that was interrupted
    Recover(control::Target),
    /// End a run and its jobs
    Cancel(control::Target),
    /// End a run's search, and test the best candidate so far
    Finish(control::Target),
    /// Give a run guidance for its next step
    Steer(control::Steer),
    /// Add to a run's budget
    Budget(control::Budget),
    /// Stop one job of a run, or all
    StopJobs(control::StopJobs),
    /// Hide a run from the list
    Archive(control::Archive),
    /// List a run's files, or save one
    #[command(subcommand)]
    Artifact(artifact::Command),
    /// Show what a file or a folder holds, as a study would read it
    Inspect(inspect::Inspect),
    /// Connect models, test them and choose their routes
    #[command(subcommand)]
    Provider(Box<provider::Command>),
    /// Keep keys in the OS keyring
    #[command(subcommand)]
    Auth(auth::Command),
    /// Show the proxy for a URL, and import CA certificates
    #[command(subcommand)]
    Network(network::Command),
    /// Show what the models have cost
    Usage(usage::Usage),
    /// Run the runtime in the foreground, with the web UI
    Serve(runtime::Serve),
    /// Print the runtime's token
    Token,
    /// Stop the runtime
    Stop(runtime::Stop),
    /// Print the Control API's schema
    Openapi,
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        match self {
            Self::Ask(command) => command.run(session),
            Self::Run(command) => command.run(session),
            Self::Example(command) => command.run(session),
            Self::Runs(command) => command.run(session),
            Self::Status(command) => command.run(session),
            Self::Wait(run) => run.wait(session),
            Self::Pause(run) => run.send(session, "pause", &()),
            Self::Resume(run) => run.send(session, "resume", &()),
            Self::Recover(run) => run.send(session, "recover", &()),
            Self::Cancel(run) => run.send(session, "cancel", &()),
            Self::Finish(run) => run.send(session, "finish", &()),
            Self::Steer(command) => command.run(session),
            Self::Budget(command) => command.run(session),
            Self::StopJobs(command) => command.run(session),
            Self::Archive(command) => command.run(session),
            Self::Artifact(command) => command.run(session),
            Self::Inspect(command) => command.run(session),
            Self::Provider(command) => command.run(session),
            Self::Auth(command) => command.run(session),
            Self::Network(command) => command.run(session),
            Self::Usage(command) => command.run(session),
            Self::Serve(command) => command.run(session),
            Self::Token => runtime::token(session),
            Self::Stop(command) => command.run(session),
            Self::Openapi => runtime::openapi(session),
        }
    }
}
