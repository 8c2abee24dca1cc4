//! `run` and `example`: starting a run from a written contract.

use std::path::PathBuf;

use clap::Args;
use client::{Client, NewRun};
use operations::read_contract;
use study::{ExecutorName, Failure, Result, RunState};

use super::executor;
use crate::session::{Session, has_terminal};
use crate::{Exit, follow, show};

#[derive(Args)]
struct Waiting {
    /// Return as soon as the run has started
    #[arg(long)]
    detach: bool,
}

impl Waiting {
    fn is_attended(&self) -> bool {
        !self.detach && has_terminal()
    }

    fn after_start(&self, session: &Session, client: Client, run: &RunState, asks: bool) -> Result<Exit> {
        if self.detach {
            session.output.result(run, || show::run(run));
            return Ok(Exit::Done);
        }
        session.output.note(&format!("Started {}. It goes on if you leave with Ctrl-C.", run.run_id));
        follow::run_to_its_end(session, client, &run.run_id, 0, asks)
    }
}

#[derive(Args)]
pub struct Run {
    /// A contract in YAML or JSON
    contract: PathBuf,
    /// Where its jobs run, in place of what the settings say
    #[arg(long, value_name = "NAME", value_parser = executor::names())]
    executor: Option<ExecutorName>,
    #[command(flatten)]
    waiting: Waiting,
}

impl Run {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let contract = read_contract(&self.contract)?;
        // A faulty contract is refused without starting a runtime.
        plugins::Library::new(&session.folders).read_contract(contract.as_str().into(), plugins::Use::Run)?;
        let path = std::path::absolute(&self.contract).map_err(Failure::internal)?;
        let folder = path.parent().unwrap_or(&path).to_string_lossy().into_owned();
        let (client, attended) = (session.connect()?, self.waiting.is_attended());
        let run =
            client.post("/runs", &NewRun { contract: contract.into(), folder, attended, executor: self.executor })?;
        self.waiting.after_start(session, client, &run, attended)
    }
}

#[derive(Args)]
pub struct Example {
    #[arg(default_value = "penguins")]
    name: String,
    /// List the examples, and run none
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    waiting: Waiting,
}

impl Example {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let client = session.connect()?;
        if self.list {
            let items: Vec<client::Example> = client.list("/examples")?;
            let rows = items.iter().map(|example| [example.name.clone(), example.objective.clone()]);
            session.output.result(&serde_json::json!({"items": items}), || show::table(["Name", "Objective"], rows));
            return Ok(Exit::Done);
        }
        let run = client.post(&format!("/examples/{}/run", Client::encode(&self.name)), &())?;
        self.waiting.after_start(session, client, &run, false)
    }
}
