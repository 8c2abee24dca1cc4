//! The commands that control a run, and `wait`.

use clap::Args;
use client::{Client, Guidance};
use serde::Serialize;
use study::{Result, RunState};

use crate::increase::parse_increase;
use crate::session::Session;
use crate::{Exit, follow, show};

#[derive(Args)]
pub struct Target {
    run_id: String,
}

impl Target {
    pub fn route(&self, rest: &str) -> String {
        format!("/runs/{}/{rest}", Client::encode(&self.run_id))
    }

    pub fn send(&self, session: &Session, action: &str, body: &impl Serialize) -> Result<Exit> {
        let state: RunState = session.connect()?.post(&self.route(action), body)?;
        session.output.result(&state, || show::run(&state));
        Ok(Exit::Done)
    }

    pub fn wait(&self, session: &Session) -> Result<Exit> {
        let client = session.connect()?;
        let state: RunState = client.get(&self.route("state"))?;
        follow::run_to_its_end(session, client, &self.run_id, state.standing.last_seq, !session.output.json)
    }
}

#[derive(Args)]
pub struct Steer {
    #[command(flatten)]
    target: Target,
    text: String,
}

impl Steer {
    pub fn run(self, session: &Session) -> Result<Exit> {
        self.target.send(session, "steer", &Guidance { text: self.text })
    }
}

#[derive(Args)]
pub struct Budget {
    #[command(flatten)]
    target: Target,
    /// KEY is wall_seconds, jobs, model_calls, tokens or cost_usd; may be repeated
    #[arg(long, required = true, value_name = "KEY=AMOUNT")]
    add: Vec<String>,
    /// Any text that is new for each increase. The command adds nothing more when it is repeated with it
    #[arg(long, value_name = "TEXT")]
    request_id: Option<String>,
}

impl Budget {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let query = self.request_id.map(|id| format!("?request_id={}", Client::encode(&id))).unwrap_or_default();
        self.target.send(session, &format!("budget{query}"), &parse_increase(self.add.iter().map(String::as_str))?)
    }
}

#[derive(Args)]
pub struct StopJobs {
    #[command(flatten)]
    target: Target,
    /// Such as job-3. Left out, all are stopped
    job: Option<String>,
}

impl StopJobs {
    pub fn run(self, session: &Session) -> Result<Exit> {
        self.target.send(session, "stop-jobs", &client::StopJobs { job: self.job })
    }
}

#[derive(Args)]
pub struct Archive {
    #[command(flatten)]
    target: Target,
    /// List it again
    #[arg(long)]
    undo: bool,
}

impl Archive {
    pub fn run(self, session: &Session) -> Result<Exit> {
        self.target.send(session, if self.undo { "unarchive" } else { "archive" }, &())
    }
}
