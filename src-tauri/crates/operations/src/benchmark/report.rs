//! What a benchmark found: each trial, and the rate of verified success with its interval, cost and time.

use serde::{Deserialize, Serialize};
use study::{Criterion, Failure, Metric, Pricing, Result, Status};
use utoipa::ToSchema;

use super::BenchmarkRequest;
use super::course::Course;
use super::integrity::{Audit, Rule};
use super::spec::{Difficulty, Task, Terms};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TrialOutcome)]
pub enum TrialOutcome {
    /// A trusted evaluator found every criterion met, or the answer to a request has every expected value.
    Success,
    Miss,
    /// Something other than what is measured was in its way. It counts for nothing, and is tried again.
    NotRun,
    Pending,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = TrialSpending)]
pub struct Spending {
    pub seconds: f64,
    /// Without those that an outage or a crash spoilt.
    pub model_calls: u64,
    pub tokens: u64,
    /// Some call was not counted, so the true number is `tokens` or more.
    pub tokens_unavailable: bool,
    /// The sum over the calls whose price is known.
    pub cost_usd: f64,
    /// Some call's price or size is unknown, so the true cost is `cost_usd` or more.
    pub cost_unavailable: bool,
    /// Some of the cost is at an assumed price.
    #[serde(default)]
    pub cost_assumed: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = BenchmarkTrial)]
pub struct Trial {
    pub task: String,
    pub seed: u32,
    pub outcome: TrialOutcome,
    /// Once it has ended. The run is among the archived ones. Of a conversation, it is the last run.
    pub run_id: Option<String>,
    /// The conversation of a task that begins from a request, which is archived too.
    #[serde(default)]
    pub plan_id: Option<String>,
    /// Of an answer: each expected value is graded as verified.
    pub conclusive: bool,
    /// A model wrote the candidate that was tested.
    pub by_model: bool,
    /// Those of the criteria, or the number of the answer that is nearest to each expected value.
    pub metrics: Vec<Metric>,
    pub failure: Option<Failure>,
    #[serde(flatten)]
    pub spending: Spending,
}

/// Over the trials that ended as a success or a miss.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = BenchmarkTally)]
pub struct Tally {
    pub name: String,
    pub tasks: usize,
    pub tasks_run: usize,
    pub trials: usize,
    pub trials_run: usize,
    pub successes: usize,
    /// Of the successes.
    pub conclusive: usize,
    pub by_model: usize,
    /// The mean over tasks of each one's share of successes.
    pub rate: Option<f64>,
    /// The 95% interval, with tasks as the independent units. It needs two.
    pub low: Option<f64>,
    pub high: Option<f64>,
    #[serde(flatten)]
    pub spending: Spending,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = BenchmarkTask)]
pub struct TaskResult {
    pub difficulty: Difficulty,
    pub optional: bool,
    pub objective: String,
    pub criteria: Vec<Criterion>,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct IntegrityCheck {
    pub rule: Rule,
    pub title: String,
    /// How much evidence there was, such as `12 model calls`.
    pub examined: String,
    /// It has passed if there are none.
    pub findings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Benchmark {
    pub id: String,
    pub name: String,
    /// What was measured: a model, or the built-in capabilities alone.
    pub label: String,
    /// The result in a sentence or two.
    pub headline: String,
    /// It is valid, and every trial that was asked for has ended, but for those of optional tasks that cannot run.
    pub ok: bool,
    /// No integrity check failed.
    pub valid: bool,
    /// Set while it runs.
    pub activity: Option<String>,
    /// A trial that was asked for is still to run. As with `activity`, only the runtime's answer has it, not the file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// Why it stopped short of its last trial.
    pub failure: Option<Failure>,
    /// Of the frozen spec.
    pub sha256: String,
    pub version: String,
    pub folder: String,
    /// Sending it again resumes the benchmark.
    pub request: BenchmarkRequest,
    pub overall: Tally,
    pub difficulties: Vec<Tally>,
    pub tasks: Vec<TaskResult>,
    pub trials: Vec<Trial>,
    pub integrity: Vec<IntegrityCheck>,
}

impl Spending {
    fn of(course: &Course) -> Self {
        let (history, budget) = (&course.history, course.history.standing(course.mark.events).budget);
        Self {
            seconds: course.seconds,
            model_calls: history.spent.minus(course.lost).model_calls,
            tokens: budget["tokens"].known as u64,
            tokens_unavailable: budget["tokens"].unavailable,
            cost_usd: budget["cost_usd"].known,
            cost_unavailable: budget["cost_usd"].unavailable,
            cost_assumed: budget["cost_usd"].pricing == Some(Pricing::Assumed),
        }
    }
}

impl std::iter::Sum for Spending {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, spending| Self {
            seconds: sum.seconds + spending.seconds,
            model_calls: sum.model_calls + spending.model_calls,
            tokens: sum.tokens + spending.tokens,
            tokens_unavailable: sum.tokens_unavailable || spending.tokens_unavailable,
            cost_usd: sum.cost_usd + spending.cost_usd,
            cost_unavailable: sum.cost_unavailable || spending.cost_unavailable,
            cost_assumed: sum.cost_assumed || spending.cost_assumed,
        })
    }
}

impl Trial {
    pub(super) fn pending(task: &str, seed: u32) -> Self {
        Self {
            task: task.to_owned(),
            seed,
            outcome: TrialOutcome::Pending,
            run_id: None,
            plan_id: None,
            conclusive: false,
            by_model: false,
            metrics: Vec::new(),
            failure: None,
            spending: Spending::default(),
        }
    }

    pub(super) fn not_run(&mut self, failure: Failure) {
        (self.outcome, self.failure) = (TrialOutcome::NotRun, Some(failure));
    }

    /// All of it comes from the logs, so nothing can be counted twice.
    pub(super) fn end(&mut self, task: &Task, course: &Course) -> Result<()> {
        let history = &course.history;
        let is_success = match (&task.terms, history.run()) {
            (Terms::Contract(_), Some(run)) => {
                let state = history.run_state(run, course.mark.events);
                let chosen = history.chosen.as_ref().and_then(|id| history.candidates.get(id));
                self.by_model = chosen.is_some_and(|chosen| {
                    chosen.proposal.origin.is_model() || chosen.proposal.origin == study::Origin::Blend
                });
                self.metrics = state.metrics.into_iter().filter(|metric| metric.met.is_some()).collect();
                (self.run_id, self.conclusive) = (Some(state.run_id), state.conclusive);
                history.status == Status::Success
            }
            (Terms::Request(request), None) => {
                let conversation = &history.conversation;
                self.metrics = conversation.answer.iter().flat_map(|answer| request.judge(answer)).collect();
                let is_right = self.metrics.iter().filter(|it| it.met == Some(true)).count() == request.expect.len();
                (self.by_model, self.conclusive) = (true, is_right && self.metrics.iter().all(|it| it.verified));
                (self.plan_id, self.run_id) = (Some(history.id.clone()), conversation.runs.last().cloned());
                is_right
            }
            _ => return Err(Failure::internal("A trial's log is not of its task's kind.")),
        };
        self.outcome = if is_success { TrialOutcome::Success } else { TrialOutcome::Miss };
        // A conversation is running for as long as it waits for a run.
        self.spending = Spending { seconds: course.seconds, ..course.family().map(Spending::of).sum() };
        self.failure = course.failure();
        Ok(())
    }

    pub(super) fn slot(&self) -> String {
        format!("{}/seed-{}", self.task, self.seed)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.outcome, TrialOutcome::Success | TrialOutcome::Miss)
    }
}

impl Tally {
    /// `tasks` has each task's trials.
    pub(super) fn of(name: &str, tasks: &[&[Trial]]) -> Self {
        let ended = || tasks.iter().copied().flatten().filter(|trial| trial.has_ended());
        let successes = || ended().filter(|trial| trial.outcome == TrialOutcome::Success);
        let share = |trials: &&[Trial]| {
            let ended = trials.iter().filter(|trial| trial.has_ended()).count();
            let successes = trials.iter().filter(|trial| trial.outcome == TrialOutcome::Success).count();
            (ended > 0).then(|| successes as f64 / ended as f64)
        };
        let shares: Vec<_> = tasks.iter().filter_map(share).collect();
        let rate = (!shares.is_empty()).then(|| verdict::mean(&shares));
        // Seeds of one task may all end alike, so a task is worth one observation however many it has.
        let interval = rate.filter(|_| shares.len() > 1);
        let interval = interval.and_then(|rate| verdict::share_interval(rate, 0.0, shares.len() as f64, shares.len()));
        Self {
            name: name.to_owned(),
            tasks: tasks.len(),
            tasks_run: shares.len(),
            trials: tasks.iter().map(|trials| trials.len()).sum(),
            trials_run: ended().count(),
            successes: successes().count(),
            conclusive: successes().filter(|trial| trial.conclusive).count(),
            by_model: successes().filter(|trial| trial.by_model).count(),
            rate,
            low: interval.map(|(low, _)| low),
            high: interval.map(|(_, high)| high),
            spending: ended().map(|trial| trial.spending).sum(),
        }
    }
}

impl TaskResult {
    pub(super) fn of(task: &Task, trials: &[Trial]) -> Self {
        let (objective, criteria) = match &task.terms {
            Terms::Contract(contract) => (contract.objective.clone(), contract.criteria().to_vec()),
            Terms::Request(request) => (request.request.clone(), request.criteria()),
        };
        let tally = Tally::of(&task.name, &[trials]);
        Self { difficulty: task.difficulty, optional: task.optional, objective, criteria, tally }
    }
}

impl IntegrityCheck {
    /// `audits` are by slot.
    pub(super) fn all(audits: &[(String, Audit)]) -> Vec<Self> {
        let check = |(rule, title, evidence): (Rule, &str, &str)| {
            let counts = audits.iter().flat_map(|(_, audit)| &audit.examined).filter(|(of, _)| *of == rule);
            let findings = audits.iter().flat_map(|(slot, audit)| {
                let own = audit.findings.iter().filter(|(of, _)| *of == rule);
                own.map(move |(_, finding)| format!("{slot}: {finding}"))
            });
            let count: u64 = counts.map(|(_, count)| count).sum();
            let ending = if count == 1 { "" } else { "s" };
            Self {
                rule,
                title: title.to_owned(),
                examined: format!("{count} {evidence}{ending}"),
                findings: findings.collect(),
            }
        };
        Rule::ALL.into_iter().map(check).collect()
    }
}
