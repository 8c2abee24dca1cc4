//! `ask`: from a request to a verdict.

use std::io::Read;

use clap::Args;
use client::{Answer, Approval, Client, ContractBody, NewPlan};
use study::{Code, Draft, Failure, PlanState, Result, RunState, Status};

use super::attach::Attachments;
use super::start::Waiting;
use crate::Exit;
use crate::follow::Follower;
use crate::session::{Session, has_terminal, prompt};

#[derive(Args)]
pub struct Ask {
    /// What to find out, and how good the result must be
    request: String,
    #[command(flatten)]
    attachments: Attachments,
    /// Accept the contract and reasonable defaults, and ask nothing
    #[arg(long, short)]
    yes: bool,
    /// Install an attached solver as a plugin once its adapter is validated
    #[arg(long)]
    allow_publishing: bool,
    /// Follow up a finished run, with its inputs
    #[arg(long, value_name = "RUN_ID")]
    follow_up: Option<String>,
    /// Give the model the goal and the chosen script of a finished run. Up to three times
    #[arg(long, value_name = "RUN_ID")]
    context: Vec<String>,
    #[command(flatten)]
    waiting: Waiting,
}

impl Ask {
    pub fn run(self, session: &Session) -> Result<Exit> {
        if !self.yes && !has_terminal() {
            let hint = "Pass --yes to accept the contract and reasonable defaults.";
            return Err(Failure::new(
                Code::ConfirmationRequired,
                "There is no terminal to approve the contract on.",
                hint,
            ));
        }
        let mut client = session.connect()?;
        let attachments = self.attachments.stage(&client, session.output)?;
        let new = NewPlan {
            request: self.request,
            attachments,
            assume_defaults: self.yes,
            allow_publishing: self.allow_publishing,
            follows: self.follow_up,
            context: self.context,
        };
        let id = client.post::<PlanState>("/plans", &new)?.plan_id;
        let (mut follower, route) = (Follower::new(session.output, "plans", &id, 0), format!("/plans/{id}"));
        loop {
            let plan = follower.until_it_stops(&client, |plan: &PlanState| &plan.standing)?;
            if let Some(question) = &plan.standing.question {
                session.output.note(&question.text);
                let text = prompt("Answer, or press Enter for reasonable defaults:").filter(|text| !text.is_empty());
                // An idle runtime may have stopped while the user thought.
                client = session.connect()?;
                client.post::<PlanState>(
                    &format!("{route}/answer"),
                    &Answer { question: question.id.clone(), text, approve: false },
                )?;
                continue;
            }
            let Some(draft) = plan.draft.filter(|_| plan.standing.status != Status::Cancelled) else {
                return Err(plan.standing.current_terminal_failure.unwrap_or_else(not_approved));
            };
            session.output.note(&in_words(&draft));
            if self.yes || is_approved(session, &route)? {
                let (client, attended) = (session.connect()?, self.waiting.is_attended() && !self.yes);
                let run: RunState = client.post(&format!("{route}/approve"), &Approval { attended })?;
                return self.waiting.after_start(session, client, &run, attended);
            }
        }
    }
}

fn not_approved() -> Failure {
    Failure::new(Code::ConfirmationRequired, "The contract was not approved, so nothing was run.", "Ask again.")
}

fn in_words(draft: &Draft) -> String {
    let assumed = draft.assumptions.iter().map(|assumption| format!("Assumed: {assumption}"));
    let codebook = draft.codebook.iter().map(|entry| format!("Codebook: {entry}"));
    let lines: String =
        draft.plain_words.iter().cloned().chain(codebook).chain(assumed).map(|line| format!("  {line}\n")).collect();
    let exhibits: String = draft.exhibits.iter().map(|it| format!("\n{}:\n{}\n", it.title, it.text)).collect();
    format!("{exhibits}\nThe contract:\n{lines}")
}

/// False once the user has replaced the draft, which is then shown again.
fn is_approved(session: &Session, route: &str) -> Result<bool> {
    loop {
        let reply =
            prompt("Run it? Type yes, no, save FILE (as YAML) or load FILE (your edit):").unwrap_or("no".to_owned());
        let client = session.connect()?;
        let outcome = match reply.split_once(' ').map_or((reply.as_str(), ""), |(verb, file)| (verb, file.trim())) {
            ("y" | "Y" | "yes", _) => return Ok(true),
            ("n" | "N" | "no", _) => {
                return client.post::<PlanState>(&format!("{route}/cancel"), &()).and(Err(not_approved()));
            }
            ("save", file) => save(&client, route, file),
            ("load", file) => match load(&client, route, file) {
                Ok(()) => return Ok(false),
                refused => refused,
            },
            _ => Ok(()),
        };
        if let Err(failure) = outcome {
            session.output.note(&format!("{failure}\n{}", failure.hint));
        }
    }
}

fn save(client: &Client, route: &str, file: &str) -> Result<()> {
    let mut yaml = Vec::new();
    let saved = client
        .download(&format!("{route}/contract"))?
        .read_to_end(&mut yaml)
        .and_then(|_| std::io::Write::write_all(&mut std::fs::File::create_new(file)?, &yaml));
    saved.map_err(|cause| Failure::invalid_request(format!("{file} cannot be written: {cause}"), "Name a new file."))
}

fn load(client: &Client, route: &str, file: &str) -> Result<()> {
    let contract = operations::read_contract(file.as_ref())?.into();
    client.put::<PlanState>(&format!("{route}/contract"), &ContractBody { contract }).map(drop)
}
