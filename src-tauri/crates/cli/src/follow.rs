//! Following a plan or a run until it stops moving, with live progress.

use std::cell::Cell;
use std::time::Duration;

use client::{Answer, Client, Page};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use study::{Event, Level, Result, RunState, Standing, Status, excerpt};

use crate::increase::parse_increase;
use crate::session::{Output, Session, has_terminal, printable, prompt};
use crate::{Exit, show};

/// Further behind than this, a job is flooding the log, and the display skips to its end.
const MOST_BEHIND: u64 = 2000;
const PAGE: u64 = 200;

/// Of events that are not failures or warnings, these get a line of their own.
const NOTABLE: [&str; 11] = [
    "literature.asked",
    "data.prepared",
    "task.progress",
    "model.started",
    "candidate.proposed",
    "candidate.scored",
    "search.ended",
    "run.steered",
    "budget.increased",
    "packages.decided",
    "deliverable.accepted",
];

/// It shows only on a terminal, and clears itself when it is dropped.
pub fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}").expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

pub struct Follower {
    output: Output,
    /// `runs` or `plans`.
    collection: &'static str,
    id: String,
    seen: u64,
    pub shows_drafts: bool,
    /// A tool that waits takes several tasks, and is named once.
    is_within_a_tool: Cell<bool>,
}

impl Follower {
    pub fn new(output: Output, collection: &'static str, id: &str, seen: u64) -> Self {
        Self {
            output,
            collection,
            id: Client::encode(id),
            seen,
            shows_drafts: false,
            is_within_a_tool: Cell::new(false),
        }
    }

    fn lines_of(&self, event: &Event) -> Vec<String> {
        let texts = |value: &serde_json::Value| Vec::<String>::deserialize(value).unwrap_or_default();
        match event.kind.as_str() {
            "turn.taken" if event.data["text"] != "" => vec![event.summary.clone()],
            "task.started" if event.data["task"]["kind"] == "tool" && !self.is_within_a_tool.replace(true) => {
                vec![event.summary.clone()]
            }
            "tool.finished" => {
                self.is_within_a_tool.set(false);
                Vec::new()
            }
            // Nobody is asked, but the user can still read what was approved.
            "plan.drafted" if self.shows_drafts => {
                let assumed = texts(&event.data["assumptions"]).into_iter().map(|text| format!("Assumed: {text}"));
                texts(&event.data["plain_words"]).into_iter().chain(assumed).collect()
            }
            "model.started" if event.data["purpose"]["kind"] == "turn" => Vec::new(),
            "status.changed" | "question.asked" => Vec::new(),
            kind => {
                Vec::from_iter((NOTABLE.contains(&kind) || event.level != Level::Info).then(|| event.summary.clone()))
            }
        }
    }

    /// Its state once it stops moving, or `is_due`.
    pub fn until<T: DeserializeOwned>(
        &mut self,
        client: &Client,
        standing: fn(&T) -> &Standing,
        is_due: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let spinner = spinner();
        let _in_touch = client.stay_in_touch();
        loop {
            let state: T = client.get(&format!("/{}/{}/state", self.collection, self.id))?;
            let Standing { status, last_seq, activity, .. } = standing(&state);
            if (!status.is_moving() || is_due(&state)) && self.seen >= *last_seq {
                return Ok(state);
            }
            let is_flooded = last_seq.saturating_sub(self.seen) > MOST_BEHIND;
            if is_flooded {
                self.seen = last_seq - PAGE;
            }
            let mut message = activity.join("; ");
            spinner.set_message(printable(&message));
            let page: Page<Event> =
                client.get(&format!("/runs/{}/events?after={}&limit={PAGE}&wait=20000", self.id, self.seen))?;
            for event in &page.items {
                self.seen = event.seq;
                self.lines_of(event).iter().for_each(|line| spinner.suspend(|| self.output.note(&excerpt(line, 400))));
            }
            if let Some(event) = page.items.last().filter(|event| event.kind == "job.progress") {
                message = format!("{message}: {}", excerpt(&event.summary, 200));
                spinner.set_message(printable(&message));
                // People cannot read faster, and the job needs the processor.
                std::thread::sleep(Duration::from_millis(100));
            }
        }
    }
}

/// Waits for a run and prints how it stands.
pub fn run_to_its_end(session: &Session, client: Client, id: &str, seen: u64, asks: bool) -> Result<Exit> {
    let state = until_it_rests(session, client, id, seen, asks)?;
    session.output.result(&state, || show::run(&state));
    Ok(if state.standing.status == Status::Success { Exit::Done } else { Exit::Otherwise })
}

/// With `asks`, the user at the terminal settles what the run stops for.
pub fn until_it_rests(session: &Session, mut client: Client, id: &str, seen: u64, asks: bool) -> Result<RunState> {
    let mut follower = Follower::new(session.output, "runs", id, seen);
    loop {
        let state: RunState = follower.until(&client, |state: &RunState| &state.standing, |_| false)?;
        let requests = if asks && has_terminal() { settle(session.output, &state) } else { Vec::new() };
        if requests.is_empty() {
            return Ok(state);
        }
        // An idle runtime may have stopped while the user thought.
        client = session.connect()?;
        for (action, body) in requests {
            if let Err(failure) = client.post::<RunState>(&format!("/runs/{}/{action}", follower.id), &body) {
                session.output.note(&format!("{failure} {}", failure.hint));
                break;
            }
        }
    }
}

/// The requests that let a stopped run go on, if the user wants it to.
fn settle(output: Output, state: &RunState) -> Vec<(&'static str, serde_json::Value)> {
    let (standing, nothing) = (&state.standing, serde_json::Value::Null);
    if let Some(question) = &standing.question {
        let approve = prompt(&format!("{} [y/N]", question.text)).is_some_and(|it| it.to_lowercase().starts_with('y'));
        return vec![(
            "answer",
            serde_json::json!(Answer { question: question.id.clone(), approve, ..Answer::default() }),
        )];
    }
    let Some(failure) =
        standing.current_terminal_failure.as_ref().filter(|_| standing.status == Status::BudgetExhausted)
    else {
        return Vec::new();
    };
    output.note(&format!("{} {}", failure.message, failure.hint));
    loop {
        let reply = prompt("Add KEY=AMOUNT, type finish to test the best so far, or press Enter to leave it:");
        match reply.unwrap_or_default().as_str() {
            "" => return Vec::new(),
            "finish" => return vec![("finish", nothing)],
            reply => match parse_increase(reply.split_whitespace()) {
                Ok(amounts) => return vec![("budget", serde_json::json!(amounts)), ("resume", nothing)],
                Err(failure) => output.note(&format!("{} {}", failure.message, failure.hint)),
            },
        }
    }
}
