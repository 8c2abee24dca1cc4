//! `runs` and `status`.

use std::io::{self, BufWriter, Write};

use clap::Args;
use client::Client;
use serde_json::json;
use serde_json::value::RawValue;
use study::{Event, Failure, Result, RunState, excerpt, rounded};

use super::control::Target;
use crate::session::{Session, check_written, printable, printable_json};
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
        if let Some(plan) = self.target.conversation(&client)?.filter(|_| !self.events) {
            session.output.result(&plan, || show::conversation(&plan));
            return Ok(Exit::Done);
        }
        if !self.events {
            let state: RunState = client.get(&self.target.route("state"))?;
            session.output.result(&state, || show::run(&state));
            return Ok(Exit::Done);
        }
        let (route, mut out) = (self.target.route("events"), BufWriter::new(std::io::stdout().lock()));
        let write = if session.output.json { write_events_as_json } else { write_events };
        match write(&client, &route, &mut out).and_then(|()| out.flush()).map_err(io::Error::downcast::<Failure>) {
            Err(Ok(failure)) => return Err(failure),
            Err(Err(cause)) => check_written(Err(cause)),
            Ok(()) => {}
        }
        Ok(Exit::Done)
    }
}

/// A page at a time, since a log can be larger than the memory.
fn write_events(client: &Client, route: &str, out: &mut dyn Write) -> io::Result<()> {
    for (number, page) in client.pages::<Event>(route).enumerate() {
        let page = page.map_err(io::Error::other)?;
        if number == 0 {
            writeln!(out, "{:<7}  Time (UTC)  {:<20}  Summary", "Seq", "Type")?;
        }
        for Event { seq, time, kind, summary, .. } in page {
            writeln!(out, "{seq:<7}  {}    {kind:<20}  {}", time.strftime("%T"), printable(&excerpt(&summary, 300)))?;
        }
    }
    Ok(())
}

/// Nothing is written before the first page has come, so that a refusal is still one JSON value.
fn write_events_as_json(client: &Client, route: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut before = "{\"items\":[";
    for page in client.pages::<Box<RawValue>>(route) {
        for event in page.map_err(io::Error::other)? {
            write!(out, "{}{}", std::mem::replace(&mut before, ","), printable_json(event.get()))?;
        }
    }
    // Every log has a first event.
    writeln!(out, "]}}")
}
