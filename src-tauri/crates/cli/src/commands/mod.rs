//! The commands.

mod about;
mod artifact;
mod ask;
mod attach;
mod auth;
mod benchmark;
mod connector;
mod control;
mod diagnosis;
mod executor;
mod export;
mod inspect;
mod library;
mod literature;
mod mcp;
mod meaning;
mod network;
mod plugin;
mod predict;
mod privacy;
mod provider;
mod provider_options;
mod recipe;
mod report;
mod runtime;
mod sandbox;
mod search;
mod start;
mod storage;
mod usage;
mod view;

use clap::Subcommand;
use study::Result;

use crate::Exit;
use crate::session::Session;

#[derive(Subcommand)]
pub enum Command {
    /// Begin a conversation, and wait for its answer
    Ask(ask::Ask),
    /// Go on with a conversation
    Reply(ask::Reply),
    /// List the conversations, the newest first
    Conversations(ask::Conversations),
    /// Serve the agent's tools to an MCP client, over standard input and output
    Mcp(mcp::Mcp),
    /// Run a written contract
    Run(start::Run),
    /// Run a bundled example, with no model or key
    Example(start::Example),
    /// List the runs, the newest first
    Runs(view::Runs),
    /// Find text in the requests, reports, code and failures of all studies
    Search(search::Search),
    /// Show a run or a conversation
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
    /// Stop one job of a run, or all but the evaluator's own
    StopJobs(control::StopJobs),
    /// Hide a run from the list
    Archive(control::Archive),
    /// List a run's files, or save one
    #[command(subcommand)]
    Artifact(artifact::Command),
    /// Apply a run's predictor to a table
    Predict(predict::Predict),
    /// Save the report of a run or a conversation, as HTML, Markdown, DOCX, PDF or a notebook
    Report(report::Report),
    /// Write a conversation, or a run that has ended, as an RO-Crate
    Export(export::Export),
    /// Check every hash of an exported study
    Verify(export::Verify),
    /// Run an exported study again with no model, and compare its metrics
    Reproduce(export::Reproduce),
    /// Measure models and settings on research tasks
    Benchmark(Box<benchmark::Benchmark>),
    /// Show what a file or a folder holds, as a study would read it
    Inspect(inspect::Inspect),
    /// Keep the way in which a file is read, for the next file of its layout
    #[command(subcommand)]
    Recipe(recipe::Command),
    /// Connect models, test them and choose their routes
    #[command(subcommand)]
    Provider(Box<provider::Command>),
    /// Add MCP servers whose tools the agent may call
    #[command(subcommand)]
    Connector(connector::Command),
    /// Keep keys in the OS keyring
    #[command(subcommand)]
    Auth(auth::Command),
    /// Show what a model is sent, and withhold some of it
    Privacy(privacy::Switches),
    /// Allow and test the literature services
    #[command(subcommand)]
    Literature(literature::Command),
    /// Keep and search your own papers
    #[command(subcommand)]
    Library(library::Command),
    /// Install the model for search by meaning
    #[command(subcommand)]
    Meaning(meaning::Command),
    /// Show the proxy for a URL, and import CA certificates
    #[command(subcommand)]
    Network(network::Command),
    /// Try the sandbox, or let jobs run where there is none
    #[command(subcommand)]
    Sandbox(sandbox::Command),
    /// Choose where jobs run and what they may use, and try it
    #[command(subcommand)]
    Executor(executor::Command),
    /// Show what the models have cost
    Usage(usage::Usage),
    /// Write the runs and their files to one ZIP, while work goes on
    Backup(storage::Backup),
    /// Add the runs of a backup, and mend damaged files from it
    Restore(storage::Restore),
    /// Remove a run for good, after a preview
    Purge(storage::Purge),
    /// Rebuild views and settle unknown outcomes, after a preview
    Repair(storage::Repair),
    /// Show the data directory and the cache, or move the data directory
    Storage(storage::Storage),
    /// Check all that a study needs, and say how to mend what fails
    Doctor(diagnosis::Doctor),
    /// List failures across runs, grouped by cause
    Incidents(diagnosis::Incidents),
    /// Export an account of the runtime, for a report of a fault
    #[command(subcommand)]
    Diagnostics(diagnosis::Diagnostics),
    /// Show and check the settings
    #[command(subcommand)]
    Config(diagnosis::Config),
    /// Write, check, install and enable plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Run the runtime in the foreground, with the web UI
    Serve(runtime::Serve),
    /// Print a one-time sign-in link, for a browser or the desktop app on another computer
    Link(runtime::Link),
    /// Print the runtime's token
    Token,
    /// Stop the runtime
    Stop(runtime::Stop),
    /// Print the Control API's schema
    Openapi,
    /// Show the versions in use, or check for a newer one
    About(about::About),
    /// Print a shell's completion script
    Completions(about::Completions),
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        match self {
            Self::Ask(command) => command.run(session),
            Self::Reply(command) => command.run(session),
            Self::Conversations(command) => command.run(session),
            Self::Mcp(command) => command.run(session),
            Self::Run(command) => command.run(session),
            Self::Example(command) => command.run(session),
            Self::Runs(command) => command.run(session),
            Self::Search(command) => command.run(session),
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
            Self::Predict(command) => command.run(session),
            Self::Artifact(command) => command.run(session),
            Self::Report(command) => command.run(session),
            Self::Export(command) => command.run(session),
            Self::Verify(command) => command.run(session),
            Self::Reproduce(command) => command.run(session),
            Self::Benchmark(command) => command.run(session),
            Self::Inspect(command) => command.run(session),
            Self::Recipe(command) => command.run(session),
            Self::Provider(command) => command.run(session),
            Self::Connector(command) => command.run(session),
            Self::Auth(command) => command.run(session),
            Self::Executor(command) => command.run(session),
            Self::Privacy(command) => command.run(session),
            Self::Literature(command) => command.run(session),
            Self::Library(command) => command.run(session),
            Self::Meaning(command) => command.run(session),
            Self::Network(command) => command.run(session),
            Self::Sandbox(command) => command.run(session),
            Self::Usage(command) => command.run(session),
            Self::Backup(command) => command.run(session),
            Self::Restore(command) => command.run(session),
            Self::Purge(command) => command.run(session),
            Self::Repair(command) => command.run(session),
            Self::Storage(command) => command.run(session),
            Self::Doctor(command) => command.run(session),
            Self::Incidents(command) => command.run(session),
            Self::Diagnostics(command) => command.run(session),
            Self::Config(command) => command.run(session),
            Self::Plugin(command) => command.run(session),
            Self::Serve(command) => command.run(session),
            Self::Link(command) => command.run(session),
            Self::Token => runtime::token(session),
            Self::Stop(command) => command.run(session),
            Self::Openapi => runtime::openapi(session),
            Self::About(command) => command.run(session),
            Self::Completions(command) => command.run(session),
        }
    }
}
