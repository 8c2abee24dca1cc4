//! `scientific-agent`: the runtime, and the command line that is its client.

mod commands;
mod conversation;
mod follow;
mod increase;
mod session;
mod show;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use host::Folders;
use study::Failure;

use crate::commands::Command;
use crate::session::{Output, Session};

/// Autonomous research with results that can be defended.
#[derive(Parser)]
#[command(name = "scientific-agent", version)]
struct Arguments {
    /// The folder of settings, logs and artifacts [env: SCIENTIFIC_AGENT_DATA_DIR]
    #[arg(long, global = true, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Print one JSON value, and progress on stderr
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

/// How a command that was not refused ended.
pub enum Exit {
    Done,
    /// A run or a check stopped short of success.
    Otherwise,
}

fn main() -> ExitCode {
    let enlist = |roster: &mut _| {
        attachments::enlist(roster);
        methods::enlist(roster);
    };
    if let Some(code) = jobs::run_if_supervisor().or_else(|| errands::serve_if_asked(enlist)) {
        return code;
    }
    let (output, outcome) = match Arguments::try_parse() {
        Ok(Arguments { data_dir, json, command }) => {
            let output = Output { json };
            (output, Folders::locate(data_dir).and_then(|folders| command.run(&Session { folders, output })))
        }
        Err(error) if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") => {
            let message = error.to_string();
            let cause = message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            (Output { json: true }, Err(Failure::invalid_request(cause, "--help lists the commands and options.")))
        }
        Err(error) => error.exit(),
    };
    match outcome {
        Ok(Exit::Done) => ExitCode::SUCCESS,
        Ok(Exit::Otherwise) => ExitCode::FAILURE,
        Err(failure) => {
            output.failure(failure);
            ExitCode::from(2)
        }
    }
}
