//! `ask`, `reply` and `conversations`.

use clap::Args;
use client::{Client, NewMessage, NewPlan};
use study::{Autonomy, Code, Failure, PlanState, Result, excerpt};

use super::attach::Attachments;
use crate::conversation::Conversing;
use crate::increase::parse_increase;
use crate::session::{Session, has_terminal};
use crate::{Exit, show};

#[derive(Args)]
struct Manner {
    #[command(flatten)]
    attachments: Attachments,
    /// Accept each contract within the budget, and reasonable defaults, and ask nothing
    #[arg(long, short)]
    yes: bool,
    /// Return as soon as a run has started
    #[arg(long)]
    detach: bool,
}

impl Manner {
    fn autonomy(&self) -> Autonomy {
        Autonomy { assume_defaults: self.yes, approves_itself: self.yes }
    }

    fn follow(&self, session: &Session, id: &str, seen: u64) -> Result<Exit> {
        Conversing::new(session, id, seen, has_terminal() && !self.yes, self.detach).follow_to_its_answer()
    }
}

#[derive(Args)]
pub struct Ask {
    /// What to find out
    request: String,
    #[command(flatten)]
    manner: Manner,
    /// What each request may spend, such as cost_usd=20; may be repeated
    #[arg(long, value_name = "KEY=AMOUNT")]
    budget: Vec<String>,
    /// Install an attached solver as a plugin once its adapter is validated
    #[arg(long)]
    allow_publishing: bool,
    /// Follow up a finished run, with its inputs
    #[arg(long, value_name = "RUN_ID")]
    follow_up: Option<String>,
    /// Give the model the goal and the chosen script of a finished run. Up to three times
    #[arg(long, value_name = "RUN_ID")]
    context: Vec<String>,
}

impl Ask {
    pub fn run(self, session: &Session) -> Result<Exit> {
        if !self.manner.yes && !has_terminal() {
            let hint = "Pass --yes to accept the contract and reasonable defaults.";
            return Err(Failure::new(
                Code::ConfirmationRequired,
                "There is no terminal to approve the contract on.",
                hint,
            ));
        }
        let (budget, client) = (parse_increase(self.budget.iter().map(String::as_str))?, session.connect()?);
        let new = NewPlan {
            request: self.request,
            attachments: self.manner.attachments.stage(&client, session.output)?,
            assume_defaults: self.manner.yes,
            approves_itself: self.manner.yes,
            budget,
            allow_publishing: self.allow_publishing,
            follows: self.follow_up,
            context: self.context,
            client: None,
        };
        self.manner.follow(session, &client.post::<PlanState>("/plans", &new)?.plan_id, 0)
    }
}

#[derive(Args)]
pub struct Reply {
    plan_id: String,
    text: String,
    #[command(flatten)]
    manner: Manner,
}

impl Reply {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let (client, route) = (session.connect()?, format!("/plans/{}", Client::encode(&self.plan_id)));
        let before: PlanState = client.get(&format!("{route}/state"))?;
        let message =
            NewMessage { text: self.text, attachments: self.manner.attachments.stage(&client, session.output)? };
        let allow = || client.post::<PlanState>(&format!("{route}/autonomy"), &self.manner.autonomy());
        // A draft that waits is turned down by the message, and must not be approved before that.
        let has_a_draft = before.standing.status == study::Status::AwaitingInput;
        (!has_a_draft).then(allow).transpose()?;
        client.post::<PlanState>(&format!("{route}/messages"), &message)?;
        has_a_draft.then(allow).transpose()?;
        self.manner.follow(session, &self.plan_id, before.standing.last_seq)
    }
}

#[derive(Args)]
pub struct Conversations {
    /// List the archived ones
    #[arg(long)]
    archived: bool,
}

impl Conversations {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let items: Vec<PlanState> = session.connect()?.list(&format!("/plans?archived={}", self.archived))?;
        let row = |plan: &PlanState| {
            let updated = plan.standing.updated_at.strftime("%F %R").to_string();
            [plan.plan_id.clone(), updated, plan.standing.status.to_string(), excerpt(&plan.request, 70)]
        };
        let headings = ["Conversation", "Updated (UTC)", "Status", "Request"];
        session.output.result(&serde_json::json!({"items": items}), || show::table(headings, items.iter().map(row)));
        Ok(Exit::Done)
    }
}
