//! `runs` and `status`.

use clap::Args;
use serde_json::json;
use study::{Event, Result, RunState, excerpt, rounded};

use super::control::Target;
use crate::session::Session;
use crate::{Exit, show};

#[derive(Args)]
pub struct Runs {
    /// List the archived runs
    #[arg(long)]
    archived: bool,
}

impl Runs {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let items: Vec<RunState> = session.connect()?.list(&format!("/runs?archived={}", self.archived))?;
        let row = |run: &RunState| {
            let verdict = run.metrics.first().map(|it| format!("{} {}", it.score.name, rounded(it.score.value)));
            let started = run.standing.created_at.strftime("%F %R").to_string();
            [run.run_id.clone(), started, show::status(run), verdict.unwrap_or_default(), excerpt(&run.objective, 60)]
        };
        let headings = ["Run", "Started (UTC)", "Status", "Verified", "Objective"];
        session.output.result(&json!({"items": items}), || show::table(headings, items.iter().map(row)));
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    target: Target,
    /// Show the timeline
    #[arg(long)]
    events: bool,
}

impl Status {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let client = session.connect()?;
        if !self.events {
            let state: RunState = client.get(&self.target.route("state"))?;
            session.output.result(&state, || show::run(&state));
            return Ok(Exit::Done);
        }
        let items: Vec<Event> = client.list(&self.target.route("events"))?;
        let row = |event: &Event| {
            [
                event.seq.to_string(),
                event.time.strftime("%T").to_string(),
                event.kind.clone(),
                excerpt(&event.summary, 300),
            ]
        };
        let headings = ["Seq", "Time (UTC)", "Type", "Summary"];
        session.output.result(&json!({"items": items}), || show::table(headings, items.iter().map(row)));
        Ok(Exit::Done)
    }
}
