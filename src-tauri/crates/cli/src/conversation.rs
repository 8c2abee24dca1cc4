//! Following a conversation to its answer, with the user at the terminal or without.

use std::io::Read;

use client::{Answer, Approval, Client, ContractBody, NewMessage};
use serde_json::json;
use study::{Code, Draft, Failure, PlanState, Question, Result, RunState, Status};

use crate::follow::{self, Follower};
use crate::increase::parse_increase;
use crate::session::{Session, prompt};
use crate::{Exit, show};

pub struct Conversing<'a> {
    session: &'a Session,
    route: String,
    follower: Follower,
    /// Somebody is at the terminal to settle what it stops for.
    asks: bool,
    detaches: bool,
}

impl<'a> Conversing<'a> {
    /// Events up to `seen` are not shown again.
    pub fn new(session: &'a Session, id: &str, seen: u64, asks: bool, detaches: bool) -> Self {
        let mut follower = Follower::new(session.output, "plans", id, seen);
        follower.shows_drafts = !asks;
        Self { session, route: format!("/plans/{}", Client::encode(id)), follower, asks, detaches }
    }

    /// An idle runtime may have stopped while the user thought, so each request connects anew.
    fn post(&self, action: &str, body: &impl serde::Serialize) -> Result<serde_json::Value> {
        self.session.connect()?.post(&format!("{}/{action}", self.route), body)
    }

    pub fn follow_to_its_answer(mut self) -> Result<Exit> {
        let (output, mut followed) = (self.session.output, None);
        loop {
            let client = self.session.connect()?;
            let has_a_new_run = |plan: &PlanState| plan.waits_for.is_some() && plan.waits_for != followed;
            let is_due = |plan: &PlanState| has_a_new_run(plan) || (self.detaches && plan.runs_of_request > 0);
            let plan = self.follower.until(&client, |plan: &PlanState| &plan.standing, is_due)?;
            let standing = &plan.standing;
            if let Some(run) = plan.run_id.as_ref().filter(|_| is_due(&plan) && !standing.status.is_terminal()) {
                if self.detaches {
                    return self.show(&client, &plan, Exit::Done);
                }
                output.note(&format!("Started {run}. It goes on if you leave with Ctrl-C."));
                let state = follow::until_it_rests(self.session, client, run, 0, self.asks)?;
                if !state.standing.status.is_terminal() {
                    // The conversation may have it finish with its best so far, or else comes to rest too.
                    let (client, is_over) =
                        (self.session.connect()?, |now: &PlanState| now.waits_for != plan.waits_for);
                    if !is_over(&self.follower.until(&client, |now: &PlanState| &now.standing, is_over)?) {
                        return self.show(&client, &plan, Exit::Otherwise);
                    }
                }
                followed = plan.run_id;
                continue;
            }
            match (standing.status, &standing.question, &plan.draft) {
                (Status::AwaitingInput, Some(question), _) if self.asks => self.answer(question)?,
                (Status::AwaitingInput, None, Some(draft)) if self.asks => self.decide_on(draft)?,
                (Status::AwaitingInput, None, _) if let Some(failure) = &standing.current_terminal_failure => {
                    output.note(&format!("The contract of {} awaits your approval.", plan.plan_id));
                    return Err(failure.clone());
                }
                (Status::BudgetExhausted, ..) if self.asks && self.add_to_the_budget(&plan)? => {}
                // It is about to hear that its run has ended.
                (Status::Paused, ..) if followed.is_some() => std::thread::sleep(std::time::Duration::from_millis(20)),
                (Status::Failed, ..) if plan.runs_of_request == 0 => {
                    let failure = standing.current_terminal_failure.clone().unwrap_or_else(not_approved);
                    output.note(&format!("The conversation is {}. `resume` tries it again.", plan.plan_id));
                    return Err(failure);
                }
                _ => {
                    let runs = runs_of_request(&client, &plan)?;
                    let went_well =
                        plan.answer.is_some() && runs.iter().all(|run| run.standing.status == Status::Success);
                    return self.show(&client, &plan, if went_well { Exit::Done } else { Exit::Otherwise });
                }
            }
        }
    }

    /// The state of its main run if it has one, or else its own, with the answer.
    fn show(&self, client: &Client, plan: &PlanState, exit: Exit) -> Result<Exit> {
        let mut runs = runs_of_request(client, plan)?;
        if let Some(earlier) = plan.run_id.as_ref().filter(|_| runs.is_empty()) {
            runs.extend(client.get::<RunState>(&format!("/runs/{earlier}/state")));
        }
        let unfinished = runs.iter().find(|run| !run.standing.status.is_terminal());
        let judged = || runs.iter().rev().find(|run| run.contract.leading_metric().is_some());
        let main = unfinished
            .or_else(judged)
            .or(runs.iter().find(|run| run.standing.status == Status::Success))
            .or(runs.last());
        let mut state = main.map_or_else(|| json!(plan), |run| json!(run));
        (state["plan_id"], state["answer"], state["runs"]) =
            (json!(plan.plan_id), json!(plan.answer), json!(plan.runs));
        self.session.output.result(&state, || {
            let short = runs.iter().filter(|run| {
                plan.runs_of_request > 0 && (plan.answer.is_none() || run.standing.status != Status::Success)
            });
            short.map(show::run).chain([show::conversation(plan)]).collect::<Vec<_>>().join("\n\n")
        });
        Ok(exit)
    }

    fn answer(&self, question: &Question) -> Result<()> {
        let mut answer = Answer { question: question.id.clone(), ..Answer::default() };
        if let Some(call) = &question.call {
            self.session.output.note(&format!("{}\n{}", question.text, call.arguments));
            let reply = prompt("Type yes (once), always (for this tool) or no:").unwrap_or_default().to_lowercase();
            answer.always = reply == "always";
            answer.approve = answer.always || ["y", "yes"].contains(&reply.as_str());
        } else if let Some(table) = &question.table {
            let grid = self.session.connect()?.get(&format!("/attachments/{}/grid", table.id))?;
            let code = table.script.as_ref().map_or("", |script| script.code.trim_end());
            self.session.output.note(&format!("{code}\n\n{}\n{}", show::cells(&grid), question.text));
            let reply = prompt("Type yes to use it, or say what is wrong:").filter(|text| !text.is_empty());
            answer.approve = reply.as_ref().is_some_and(|it| matches!(it.to_lowercase().as_str(), "y" | "yes"));
            answer.text = reply;
        } else if question.takes_text() {
            self.session.output.note(&question.text);
            answer.text = prompt("Answer, or press Enter for reasonable defaults:").filter(|text| !text.is_empty());
        } else {
            answer.approve =
                prompt(&format!("{} [y/N]", question.text)).is_some_and(|it| it.to_lowercase().starts_with('y'));
        }
        self.post("answer", &answer).map(drop)
    }

    fn decide_on(&self, draft: &Draft) -> Result<()> {
        self.session.output.note(&show::draft(draft));
        let sha256 = Some(draft.sha256.clone());
        loop {
            let reply =
                prompt("Run it? Type yes, no, say TEXT (to the model), save FILE (as YAML) or load FILE (your edit):");
            let reply = reply.unwrap_or("no".to_owned());
            let outcome = match reply.split_once(' ').map_or((reply.as_str(), ""), |(verb, rest)| (verb, rest.trim())) {
                ("y" | "Y" | "yes", _) => {
                    return match self.post("approve", &Approval { sha256, attended: !self.detaches }) {
                        Err(failure) if failure.code != Code::DraftChanged => Err(failure),
                        _ => Ok(()),
                    };
                }
                ("n" | "N" | "no", _) => return self.post("cancel", &()).and(Err(not_approved())),
                ("say", text) => {
                    self.post("messages", &NewMessage { text: text.to_owned(), attachments: Vec::new() }).map(Some)
                }
                ("save", file) => self.save(file).map(|()| None),
                ("load", file) => operations::read_contract(file.as_ref()).and_then(|contract| {
                    let edit = ContractBody { contract: contract.into(), sha256: sha256.clone() };
                    self.session.connect()?.put(&format!("{}/contract", self.route), &edit)
                }),
                _ => Ok(None),
            };
            match outcome {
                Ok(Some(_)) => return Ok(()),
                Ok(None) => {}
                Err(failure) => self.session.output.note(&format!("{failure}\n{}", failure.hint)),
            }
        }
    }

    fn save(&self, file: &str) -> Result<()> {
        let mut yaml = Vec::new();
        let read = self.session.connect()?.download(&format!("{}/contract", self.route))?.read_to_end(&mut yaml);
        let saved = read.and_then(|_| std::io::Write::write_all(&mut std::fs::File::create_new(file)?, &yaml));
        saved
            .map_err(|cause| Failure::invalid_request(format!("{file} cannot be written: {cause}"), "Name a new file."))
    }

    /// Whether the user did.
    fn add_to_the_budget(&self, plan: &PlanState) -> Result<bool> {
        plan.standing.current_terminal_failure.iter().for_each(|failure| self.session.output.note(&failure.message));
        while let Some(reply) = prompt("Add KEY=AMOUNT, or press Enter to leave it:").filter(|reply| !reply.is_empty())
        {
            match parse_increase(reply.split_whitespace()) {
                Ok(amounts) => {
                    return self.post("budget", &amounts).and_then(|_| self.post("resume", &())).map(|_| true);
                }
                Err(failure) => self.session.output.note(&format!("{} {}", failure.message, failure.hint)),
            }
        }
        Ok(false)
    }
}

fn runs_of_request(client: &Client, plan: &PlanState) -> Result<Vec<RunState>> {
    plan.runs[plan.runs.len() - plan.runs_of_request..]
        .iter()
        .map(|id| client.get(&format!("/runs/{id}/state")))
        .collect()
}

fn not_approved() -> Failure {
    Failure::new(Code::ConfirmationRequired, "The contract was not approved, so nothing was run.", "Ask again.")
}
