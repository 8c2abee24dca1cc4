//! The commands that control a run, and `wait`.

use clap::Args;
use client::{Client, Guidance};
use serde::Serialize;
use serde_json::{Map, Value};
use study::{Amounts, Failure, Result, RunState};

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

pub fn parse_increase<'a>(pairs: impl IntoIterator<Item = &'a str>) -> Result<Amounts> {
    let parse = |pair: &str| -> Option<Amounts> {
        let (key, amount) = pair.split_once('=')?;
        let amount: f64 = amount.trim().parse().ok().filter(|amount: &f64| amount.is_finite() && *amount > 0.0)?;
        let amount = if amount.fract() == 0.0 { Value::from(amount as u64) } else { Value::from(amount) };
        serde_json::from_value(Map::from_iter([(key.trim().to_owned(), amount)]).into()).ok()
    };
    pairs.into_iter().try_fold(Amounts::default(), |sum, pair| {
        let hint = "Give a finite amount above zero for wall_seconds, jobs, model_calls, tokens or cost_usd.";
        Ok(sum.plus(parse(pair).ok_or_else(|| Failure::invalid_request(format!("{pair} is not an increase."), hint))?))
    })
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
