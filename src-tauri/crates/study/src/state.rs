//! A plan or a run as clients see it.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Answer, Attachment, Autonomy, Charge, Contract, Criterion, Draft, Failure, Filter, History, PlanSetup, Pricing,
    Progress, Question, RecentFailure, RowCounts, RunSetup, Score, Status,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Metric {
    #[serde(flatten)]
    pub score: Score,
    /// A trusted evaluator computed it.
    pub verified: bool,
    /// `null` for a metric with no criterion.
    pub met: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Meter {
    pub limit: f64,
    /// What is charged to the limit. A call of unknown size is charged the most that it could have used.
    pub used: f64,
    pub reserved: f64,
    /// The sum over the calls whose count or price is known.
    pub known: f64,
    /// Some call's count or price is unknown, so the true amount is `known` or more.
    pub unavailable: bool,
    /// The true amount is at most `used`. It is not so where version 0.1 called a model with no known price.
    pub bounded: bool,
    /// For the cost, once there is one: `assumed` if any part of it is, and `free` if all of it is.
    #[serde(default)]
    pub pricing: Option<Pricing>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Pause,
    Resume,
    Recover,
    Cancel,
    Finish,
    Steer,
    AddBudget,
    FollowUp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Availability {
    pub enabled: bool,
    pub reason: Option<String>,
}

/// How many events a log holds, in all and under each filter.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EventCounts {
    pub all: u64,
    pub failures: u64,
    pub jobs: u64,
    pub model_calls: u64,
    pub artifacts: u64,
    pub decisions: u64,
}

impl EventCounts {
    pub fn under(&mut self, filter: Filter) -> &mut u64 {
        match filter {
            Filter::Failures => &mut self.failures,
            Filter::Jobs => &mut self.jobs,
            Filter::ModelCalls => &mut self.model_calls,
            Filter::Artifacts => &mut self.artifacts,
            Filter::Decisions => &mut self.decisions,
        }
    }
}

/// What plans and runs have in common.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Standing {
    pub status: Status,
    pub last_seq: u64,
    #[schema(value_type = String)]
    pub created_at: Timestamp,
    #[schema(value_type = String)]
    pub updated_at: Timestamp,
    /// What is happening now.
    pub activity: Vec<String>,
    pub question: Option<Question>,
    /// Why it failed, or why it stopped short of an end.
    pub current_terminal_failure: Option<Failure>,
    /// The newest first.
    pub recent_failures: Vec<RecentFailure>,
    /// By `wall_seconds`, `jobs`, `model_calls`, `tokens` and `cost_usd`.
    pub budget: IndexMap<String, Meter>,
    /// Whether `wall_seconds` has gone on counting since `updated_at`.
    pub clock_running: bool,
    pub actions: IndexMap<Action, Availability>,
}

/// The best candidate so far, on the validation rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Leader {
    pub candidate: String,
    pub metrics: Vec<Metric>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunState {
    pub run_id: String,
    pub objective: String,
    #[serde(flatten)]
    pub standing: Standing,
    /// The final verdict: the criteria's metrics first. Empty until the final test.
    pub metrics: Vec<Metric>,
    pub conclusive: bool,
    /// Why the verdict is not conclusive.
    pub doubts: Vec<String>,
    /// A job of the run had no sandbox, so its holdout was not sealed and its verdict is not conclusive.
    #[serde(default)]
    pub unsandboxed: bool,
    /// How the data were split and how the verdict was reached.
    pub notes: Vec<String>,
    /// The artifact that holds the evaluator's record of the verdict.
    pub evaluation: Option<String>,
    /// How many runs, this one included, have been scored on the same table.
    pub looks: Option<u64>,
    pub criteria: Vec<Criterion>,
    /// Under `optimise`: the metric and the way in which it is better, as a criterion that no score can meet.
    #[serde(default)]
    pub aim: Option<Criterion>,
    pub best: Option<Leader>,
    pub chosen: Option<String>,
    pub candidates: usize,
    pub rows: Option<RowCounts>,
    pub contract: Contract,
    pub contract_sha256: String,
    pub plan_id: Option<String>,
    pub follows: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlanState {
    pub plan_id: String,
    pub request: String,
    #[serde(flatten)]
    pub standing: Standing,
    pub attachments: Vec<Attachment>,
    /// The latest contract. It awaits approval if the status is `AWAITING_INPUT`.
    pub draft: Option<Draft>,
    /// The run of the latest contract that was approved.
    pub run_id: Option<String>,
    /// All of its runs, and how many of the last belong to the latest request.
    #[serde(default)]
    pub runs: Vec<String>,
    #[serde(default)]
    pub runs_of_request: usize,
    /// The run whose end it waits for.
    #[serde(default)]
    pub waits_for: Option<String>,
    /// The answer to the latest request.
    #[serde(default)]
    pub answer: Option<Answer>,
    /// How many entries it has.
    #[serde(default)]
    pub entries: usize,
    #[serde(flatten)]
    pub autonomy: Autonomy,
    pub follows: Option<String>,
    /// The earlier runs that were picked as context.
    #[serde(default)]
    pub context: Vec<String>,
    #[serde(default)]
    pub allow_publishing: bool,
    /// The MCP client that calls its tools. Between two calls it is `PAUSED`.
    #[serde(default)]
    pub client: Option<String>,
}

impl History {
    /// Why an action cannot be taken now, if it cannot.
    pub fn obstacle_to(&self, action: Action) -> Option<String> {
        let status = self.status;
        let unless = |possible: bool, reason: &str| (!possible).then(|| reason.to_owned());
        match action {
            Action::Cancel | Action::Recover | Action::Resume if !status.is_terminal() => {}
            Action::AddBudget if !status.is_terminal() && self.closing.is_none() => {}
            _ if self.run().is_none() && !status.is_terminal() => {
                return Some("This is a conversation, not a run.".to_owned());
            }
            Action::FollowUp => return unless(status.is_terminal() && self.run().is_some(), "No run has ended."),
            _ if status.is_terminal() => return Some(format!("It has ended as {status}, and cannot go on.")),
            _ if self.closing.is_some() => return Some("It is closing.".to_owned()),
            _ => {}
        }
        let searching = self.search_end.is_none();
        match action {
            Action::Pause => unless(status.is_moving(), "It is not running."),
            Action::Resume => match status {
                Status::Paused => None,
                Status::BudgetExhausted => unless(self.failure.is_none(), "Add to the budget first."),
                Status::Interrupted => Some("It was interrupted. Recover it.".to_owned()),
                Status::AwaitingInput => Some("It is waiting for an answer.".to_owned()),
                _ => Some("It is running.".to_owned()),
            },
            Action::Recover => unless(status == Status::Interrupted, "It was not interrupted."),
            Action::Finish => unless(searching, "The final test has begun.")
                .or_else(|| unless(self.best().is_some(), "There is no candidate to test yet.")),
            Action::Steer => unless(searching, "The search has ended.").or_else(|| {
                unless(self.run().is_some_and(|run| run.contract.steps.is_empty()), "Written steps call no model.")
            }),
            Action::Cancel | Action::AddBudget | Action::FollowUp => None,
        }
    }

    fn meter(&self, key: &str, limit: f64, used: f64, reserved: f64) -> Meter {
        let exact = Meter { limit, used, reserved, known: used, unavailable: false, bounded: true, pricing: None };
        let charges = || self.calls.values().flat_map(|call| &call.record.charges);
        let summed = |amount: fn(&Charge) -> Option<f64>| Meter {
            known: charges().filter_map(amount).fold(0.0, |sum, amount| sum + amount),
            unavailable: charges().any(|charge| amount(charge).is_none()),
            ..exact
        };
        let is_any =
            |pricing: &Pricing| charges().any(|charge| charge.pricing == *pricing && charge.at_most_usd.is_some());
        match key {
            "model_calls" => {
                Meter { known: used - self.calls_in_doubt as f64, unavailable: self.calls_in_doubt > 0, ..exact }
            }
            "tokens" => summed(|charge| charge.tokens.map(|tokens| tokens.total() as f64)),
            "cost_usd" => Meter {
                bounded: charges().all(|charge| charge.at_most_usd.is_some()),
                pricing: [Pricing::Assumed, Pricing::Known, Pricing::Free].into_iter().find(is_any),
                ..summed(|charge| charge.cost_usd)
            },
            _ => exact,
        }
    }

    pub fn standing(&self, last_seq: u64) -> Standing {
        use Action::*;
        let actions = [Pause, Resume, Recover, Cancel, Finish, Steer, AddBudget, FollowUp].map(|action| {
            let reason = self.obstacle_to(action);
            (action, Availability { enabled: reason.is_none(), reason })
        });
        let amounts = self.limit.by_name().into_iter().zip(self.spent.by_name()).zip(self.reserved().by_name());
        let budget = amounts
            .map(|(((key, limit), (_, used)), (_, reserved))| (key.to_owned(), self.meter(key, limit, used, reserved)));
        let tasks = self.open_tasks.values().map(|task| task.title());
        let jobs = self.open_jobs().filter(|job| job.start.task.is_none()).map(|job| job.start.title.clone());
        let waiting = self.open_jobs().filter(|job| job.status == Progress::Queued).find_map(|job| job.queue.as_ref());
        let jobs = jobs.chain(waiting.map(|place| format!("Waiting in the queue: {place}")));
        Standing {
            status: self.status,
            last_seq,
            created_at: self.created_at,
            updated_at: self.updated_at,
            activity: tasks.chain(jobs).chain(self.open_calls().map(|call| call.purpose.title())).collect(),
            question: self.question.clone(),
            current_terminal_failure: self.failure.clone(),
            recent_failures: self.recent_failures.clone(),
            budget: budget.collect(),
            clock_running: self.is_clock_running(),
            actions: actions.into_iter().collect(),
        }
    }

    /// The criteria's metrics first, in the contract's order.
    pub fn metrics(&self, scores: &[Score]) -> Vec<Metric> {
        let criteria = self.goals();
        let position = |score: &Score| criteria.iter().position(|criterion| criterion.metric == score.name);
        let mut ordered: Vec<_> = scores.iter().collect();
        ordered.sort_by_key(|score| position(score).unwrap_or(usize::MAX));
        let metric = |score: &Score| Metric {
            score: score.clone(),
            verified: true,
            met: position(score).and_then(|index| self.criteria().get(index)).map(|it| it.holds_for(score.value)),
        };
        ordered.into_iter().map(metric).collect()
    }

    pub fn run_state(&self, setup: &RunSetup, last_seq: u64) -> RunState {
        let doubts = self.doubts();
        let (preparation, verdict) = (self.preparation.as_ref(), self.verdict.as_ref());
        let notes = preparation.map(|it| &it.notes).into_iter().chain(verdict.map(|it| &it.notes));
        RunState {
            run_id: self.id.clone(),
            objective: setup.contract.objective.clone(),
            standing: self.standing(last_seq),
            metrics: verdict.map(|verdict| self.metrics(&verdict.scores)).unwrap_or_default(),
            conclusive: verdict.is_some() && doubts.is_empty(),
            doubts,
            unsandboxed: self.ran_unsandboxed(),
            notes: notes.flatten().cloned().collect(),
            evaluation: verdict.and_then(|verdict| verdict.record.clone()),
            looks: verdict.and_then(|verdict| verdict.looks),
            criteria: self.criteria().to_vec(),
            aim: self.goals().into_iter().next().filter(|_| setup.contract.optimise.is_some()),
            best: (self.ranking().first())
                .map(|best| Leader { candidate: best.proposal.id.clone(), metrics: self.metrics(&best.scores) }),
            chosen: self.chosen.clone(),
            candidates: self.candidates.len(),
            rows: preparation.and_then(|preparation| preparation.rows),
            contract: setup.contract.clone(),
            contract_sha256: setup.contract_sha256.clone(),
            plan_id: setup.plan_id.clone(),
            follows: setup.follows.as_ref().map(|earlier| earlier.run_id.clone()),
        }
    }

    pub fn plan_state(&self, setup: &PlanSetup, last_seq: u64) -> PlanState {
        let conversation = &self.conversation;
        PlanState {
            plan_id: self.id.clone(),
            request: setup.request.clone(),
            standing: self.standing(last_seq),
            attachments: conversation.attachments.clone(),
            draft: conversation.draft.clone().filter(|_| self.question.is_none()),
            run_id: conversation.runs.last().cloned(),
            runs: conversation.runs.clone(),
            runs_of_request: conversation.runs_of_request,
            waits_for: conversation.waits_for().cloned(),
            answer: conversation.answer.clone(),
            entries: conversation.entries.len(),
            autonomy: conversation.autonomy,
            context: setup.context.iter().map(|earlier| earlier.run_id.clone()).collect(),
            allow_publishing: setup.allow_publishing,
            client: setup.client.clone(),
            follows: setup.follows.as_ref().map(|earlier| earlier.run_id.clone()),
        }
    }
}
