//! One client's conversation: beginning it, passing each call on, and following that to its result.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use client::{Client, NewMessage, NewPlan, Told, ToldPiece, ToolToUse};
use serde::Deserialize;
use serde_json::Value;
use study::{Autonomy, Code, Failure, PlanState, Result, Status};

use super::files::{Files, paths_in};
use crate::commands::attach::Attachments;
use crate::session::Session;

/// For the user, in one call of `wait`. Many clients give up on a call after a minute.
const PATIENCE: Duration = Duration::from_secs(45);

/// It is told the seconds so far and what is being done, and says whether the client still waits.
type IsWanted<'a> = &'a mut dyn FnMut(u64, &str) -> bool;

#[derive(Deserialize)]
struct Attach {
    files: Vec<PathBuf>,
    request: Option<String>,
    options: Option<Value>,
}

pub struct Sitting {
    session: Session,
    autonomy: Autonomy,
    files: Files,
    /// Of the conversation, once a call has needed one.
    route: Option<String>,
    /// How many of its entries the client has been told.
    told: usize,
    /// The name of each attachment, by its path and when that was last changed.
    names: HashMap<(PathBuf, Option<SystemTime>), String>,
}

fn saying(text: String) -> Told {
    Told { pieces: vec![ToldPiece::Text { text }], ..Told::default() }
}

impl Sitting {
    pub fn new(session: Session, autonomy: Autonomy, files: Files) -> Self {
        Self { session, autonomy, files, route: None, told: 0, names: HashMap::new() }
    }

    pub fn call(&mut self, caller: &str, tool: &str, mut arguments: Value, is_wanted: IsWanted) -> Result<Told> {
        if tool == "read" && arguments["file"] == "manual" {
            return agent::client::manual().map(saying);
        }
        // An idle runtime may have stopped since the last call.
        let client = &self.session.connect()?;
        match tool {
            "attach" => {
                let asked = Attach::deserialize(arguments).map_err(|cause| {
                    Failure::invalid_request(format!("The arguments cannot be used: {cause}"), "Follow the schema.")
                })?;
                self.attach(client, caller, asked)?;
            }
            "wait" if self.route.is_none() => {}
            "wait" => self.take_up(client, arguments["give_up"] == true)?,
            _ => {
                for path in paths_in(tool, &mut arguments) {
                    *path = self.name_of(client, caller, Path::new(path))?;
                }
                if self.route.is_none() {
                    self.say(client, caller, format!("Work with {caller}"), Vec::new())?;
                }
                self.post(client, "tools", &ToolToUse { tool: tool.to_owned(), arguments })?;
            }
        }
        self.follow(client, if tool == "wait" { PATIENCE } else { Duration::ZERO }, is_wanted)
    }

    /// If this fails, the conversation only stays paused.
    pub fn leave(&self) {
        if self.route.is_some() {
            drop(self.session.connect().and_then(|client| self.post(&client, "leave", &())));
        }
    }

    fn route(&self, rest: &str) -> String {
        format!("{}/{rest}", self.route.as_deref().unwrap_or_default())
    }

    fn post(&self, client: &Client, action: &str, body: &impl serde::Serialize) -> Result<PlanState> {
        client.post(&self.route(action), body)
    }

    fn say(&mut self, client: &Client, caller: &str, text: String, attachments: Vec<String>) -> Result<PlanState> {
        if self.route.is_some() {
            return self.post(client, "messages", &NewMessage { text, attachments });
        }
        let Autonomy { assume_defaults, approves_itself } = self.autonomy;
        let name = Some(caller.to_owned());
        let new = NewPlan {
            request: text,
            attachments,
            assume_defaults,
            approves_itself,
            client: name,
            ..NewPlan::default()
        };
        let plan: PlanState = client.post("/plans", &new)?;
        self.route = Some(format!("/plans/{}", plan.plan_id));
        Ok(plan)
    }

    fn key_of(&self, path: &Path) -> Result<(PathBuf, Option<SystemTime>)> {
        Ok((self.files.allowed(path)?, path.metadata().and_then(|file| file.modified()).ok()))
    }

    fn name_of(&mut self, client: &Client, caller: &str, path: &Path) -> Result<String> {
        let key = self.key_of(path)?;
        match self.names.get(&key) {
            Some(name) => Ok(name.clone()),
            None => {
                let asked = Attach { files: vec![path.to_owned()], request: None, options: None };
                Ok(self.attach(client, caller, asked)?.concat())
            }
        }
    }

    /// Gives their names.
    fn attach(&mut self, client: &Client, caller: &str, asked: Attach) -> Result<Vec<String>> {
        // A message would pass for the user's reply to an open question or contract.
        if self.route.is_some()
            && client.get::<PlanState>(&self.route("state"))?.standing.status == Status::AwaitingInput
        {
            let hint = "Call wait, which can also give it up.";
            return Err(Failure::new(Code::Busy, "An earlier call waits for the scientist.", hint));
        }
        let keys = asked.files.iter().map(|path| self.key_of(path)).collect::<Result<Vec<_>>>()?;
        let listed: Vec<_> = asked.files.iter().filter_map(|path| path.file_name()?.to_str()).collect();
        let text = asked.request.unwrap_or_else(|| format!("Work with {caller} on {}", listed.join(", ")));
        let ids =
            Attachments::of(asked.files, asked.options.map(|it| it.to_string())).stage(client, self.session.output)?;
        let plan = self.say(client, caller, text, ids.clone())?;
        let names = ids.iter().filter_map(|id| Some(plan.attachments.iter().find(|it| it.id == *id)?.name.clone()));
        let names: Vec<_> = names.collect();
        self.names.extend(keys.into_iter().zip(names.clone()));
        Ok(names)
    }

    /// A run is heard of even if its conversation was stopped meanwhile.
    fn take_up(&self, client: &Client, gives_up: bool) -> Result<()> {
        let plan: PlanState = client.get(&self.route("state"))?;
        let status = plan.standing.status;
        if let Some(run) = &plan.waits_for {
            if gives_up {
                // It may have ended already.
                drop(client.post::<Value>(&format!("/runs/{run}/cancel"), &()));
            }
            status.is_terminal().then(|| self.post(client, "retry", &())).transpose()?;
        } else if gives_up && !status.is_terminal() && status != Status::Paused {
            self.post(client, "cancel", &())?;
        }
        Ok(())
    }

    /// Until the call has ended, or has needed the user for as long as `patience`.
    fn follow(&mut self, client: &Client, patience: Duration, is_wanted: IsWanted) -> Result<Told> {
        let (began, mut may_recover) = (Instant::now(), true);
        while self.route.is_some() {
            let plan: PlanState = client.get(&self.route("state"))?;
            let (status, waited) = (plan.standing.status, began.elapsed());
            let needs_the_user =
                status == Status::AwaitingInput || (status == Status::Paused && plan.waits_for.is_some());
            if !is_wanted(waited.as_secs(), &plan.standing.activity.join("; ")) {
                return Err(Failure::new(Code::JobStopped, "The call goes on.", "Call wait for its result."));
            } else if status == Status::Interrupted && std::mem::take(&mut may_recover) {
                self.post(client, "recover", &())?;
            } else if status.is_moving() || (needs_the_user && waited < patience) {
                std::thread::sleep((waited / 10).clamp(Duration::from_millis(10), Duration::from_millis(250)));
            } else {
                let mut told: Told = client.get(&self.route(&format!("told?after={}", self.told)))?;
                self.told = told.next_after;
                if told.is_open {
                    told.is_error = true;
                    told.pieces.push(ToldPiece::Text { text: why_open(&plan, needs_the_user) });
                }
                if !told.pieces.is_empty() {
                    return Ok(told);
                }
                break;
            }
        }
        Ok(saying("No call is under way.".to_owned()))
    }
}

fn why_open(plan: &PlanState, needs_the_user: bool) -> String {
    let (id, standing) = (&plan.plan_id, &plan.standing);
    let failure = standing.current_terminal_failure.as_ref();
    if !needs_the_user {
        let cause = failure.map(|it| format!(" {it} {}", it.hint)).unwrap_or_default();
        return format!("The call has no result: the conversation {id} is {}.{cause}", standing.status);
    }
    let what = match (&plan.waits_for, &standing.question) {
        (Some(run), _) => format!("Its run {run} is paused, or needs more budget or an answer."),
        (None, Some(question)) => format!("It waits for an answer to: {}", question.text),
        (None, None) => format!("The contract awaits approval. {}", failure.map_or("", |it| &it.message)),
    };
    format!(
        "{}\nAsk the scientist to settle that in Scientific Agent, in the conversation {id}. Then call wait.",
        what.trim_end()
    )
}
