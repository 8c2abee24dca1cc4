//! A simulated clock, model, executor and user around the real `decide`, controls and fold.

use std::collections::{HashMap, HashSet};

use engine::Control;
use engine::decide::{Claim, Decision, Offer, Ruling, Surroundings, Wish, decide, rule_on, wish_for};
use jiff::{SignedDuration, Timestamp};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use study::*;

use crate::conversation;

const FIRST_REQUEST: Bound = Bound {
    input_tokens: 1500,
    output_tokens: 4000,
    least_output_tokens: 512,
    input_rate: 3e-6,
    output_rate: 15e-6,
    pricing: Pricing::Known,
};
const MOST_STEPS: usize = 5000;

/// The chance of each, at every step.
pub struct Hazards {
    pub failures: f64,
    pub crashes: f64,
    pub commands: f64,
}

pub struct World {
    pub history: History,
    seed: u64,
    chance: StdRng,
    hazards: Hazards,
    now: Timestamp,
    log: Vec<(Timestamp, Fact)>,
    /// Calls that were open at a crash.
    lost: HashSet<String>,
    /// The charges of each call, with that of a request under way at its most.
    pub ledger: HashMap<String, Vec<Charge>>,
    /// The requests that are under way, by call, and those that wait for room.
    sent: HashMap<String, Bound>,
    claims: Vec<Claim>,
    /// A tool works from the state that its task began with, whatever the user does meanwhile.
    at_its_start: Option<History>,
    /// How often a request had to wait for another call.
    pub waits: usize,
}

pub fn blob() -> Blob {
    Blob { sha256: "0".repeat(64), size: 0 }
}

fn ending(code: Option<Code>, abandoned: bool) -> Ending {
    let code = if abandoned { Some(Code::JobStopped) } else { code };
    Ending { duration_ms: 1, failure: code.map(|code| Failure::new(code, "Simulated", "")), abandoned }
}

impl World {
    pub fn new(seed: u64, budget: Budget, hazards: Hazards) -> Self {
        let acceptance = Criterion { metric: "r2".to_owned(), op: Comparison::AtLeast, value: 0.9 };
        let mut contract =
            Contract { budget, ..Contract::new("Simulate", Kind::Regression.evaluator().id, acceptance) };
        contract.search = seed.is_multiple_of(3).then_some(Search { candidates: 9 });
        contract.deliverables.push(Deliverable::MinimalExample);
        Self::of(seed, contract, hazards)
    }

    pub fn of(seed: u64, contract: Contract, hazards: Hazards) -> Self {
        let setup =
            json!({"contract": contract, "contract_sha256": "", "inputs": {}, "scripts": {}, "attended": seed % 4 < 2});
        Self::beginning_with(seed, Fact::RunCreated(serde_json::from_value(setup).unwrap()), hazards)
    }

    pub fn beginning_with(seed: u64, first: Fact, hazards: Hazards) -> Self {
        let now = Timestamp::UNIX_EPOCH;
        let mut history = History::begin("run", now, &first).unwrap();
        history.apply(1, now, &first);
        let chance = StdRng::seed_from_u64(seed);
        let (lost, ledger, sent, claims, at_its_start) = Default::default();
        Self {
            history,
            seed,
            chance,
            hazards,
            now,
            log: vec![(now, first)],
            lost,
            ledger,
            sent,
            claims,
            at_its_start,
            waits: 0,
        }
    }

    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.log.iter().map(|(_, fact)| fact)
    }

    /// Calls `check` after every commit, until the run has ended.
    pub fn run(&mut self, check: impl Fn(&Self)) {
        for _ in 0..MOST_STEPS {
            self.settle();
            check(self);
            let history = &self.history;
            let jobs = history.open_jobs().map(|job| &job.start.id);
            let open = history.open_tasks.keys().chain(jobs).chain(history.open_calls().map(|call| &call.id));
            let mut open: Vec<_> = open.cloned().collect();
            if history.status.is_terminal() {
                assert!(open.is_empty(), "seed {}: it ended with {open:?} open", self.seed);
                return;
            }
            assert!(!open.is_empty() || !history.status.is_moving(), "seed {}: it runs, and does nothing", self.seed);
            if history.status == Status::Interrupted && history.closing.is_none() {
                open.clear();
            }
            let is_waiting = |id: &String| self.claims.iter().any(|claim| claim.call == *id);
            let is_over = |id: &&String| match wish_for(history, id, self.now) {
                Wish::GoOn => false,
                Wish::WindDown => is_waiting(id),
                Wish::End => true,
            };
            let over = open.iter().find(is_over).cloned();
            let had_work = !open.is_empty();
            open.retain(|id| !is_waiting(id));
            assert!(!had_work || !open.is_empty(), "seed {}: its calls wait for one another", self.seed);
            if let Some(id) = over {
                self.end(&id, true);
            } else if self.chance.random_bool(self.hazards.crashes) {
                self.crash();
            } else if open.is_empty() {
                self.help();
            } else if self.chance.random_bool(self.hazards.commands) {
                self.meddle();
            } else if self.pass_time() {
                let id = &open[self.chance.random_range(0..open.len())];
                self.end(id, false);
            }
        }
        panic!("seed {}: it never ends", self.seed);
    }

    /// Every effect starts once and ends once, and the candidate is chosen before its one test.
    pub fn check_log(&self) {
        let (mut started, mut ended, mut chosen) = (HashSet::new(), HashSet::new(), None);
        for fact in self.facts() {
            let holds = match fact {
                Fact::TaskStarted { id, .. }
                | Fact::JobStarted(JobStart { id, .. })
                | Fact::CallStarted(CallStart { id, .. }) => started.insert(id),
                Fact::TaskFinished { id, .. } | Fact::JobFinished { id, .. } | Fact::CallFinished { id, .. } => {
                    started.contains(id) && ended.insert(id)
                }
                Fact::Chosen { candidate, .. } => chosen.replace(candidate).is_none(),
                Fact::Scored { candidate, stage, .. } => (*stage == Stage::Test) == (chosen == Some(candidate)),
                _ => true,
            };
            assert!(holds, "seed {}: {fact:?}", self.seed);
        }
        assert_eq!(started, ended, "seed {}", self.seed);
        let finished_jobs = self.history.jobs.values().filter(|job| job.status != Progress::Abandoned);
        let mut candidates = HashSet::new();
        assert!(finished_jobs.into_iter().all(|job| candidates.insert(&job.start.candidate)), "seed {}", self.seed);
    }

    fn append(&mut self, facts: impl IntoIterator<Item = Fact>) {
        for fact in facts {
            if matches!(fact, Fact::JobStarted(_) | Fact::CallStarted(_)) {
                assert!(
                    self.history.remaining(self.now).wall_seconds > 0.0,
                    "seed {}: {fact:?} is too late",
                    self.seed
                );
            }
            if let Fact::CallStarted(call) = &fact {
                self.claims.push(Claim { call: call.id.clone(), spent: Allowance::default(), bound: FIRST_REQUEST });
            }
            self.history.apply(self.log.len() as u64 + 1, self.now, &fact);
            let is_recovered = self.at_its_start.is_none() && self.history.status == Status::Running;
            if self.history.plan().is_some() && (is_recovered || matches!(fact, Fact::TaskStarted { .. })) {
                self.at_its_start = Some(self.history.clone());
            }
            self.log.push((self.now, fact));
        }
    }

    fn settle(&mut self) {
        let offer = Offer {
            route: Route::Coding,
            provider: "simulated".to_owned(),
            model: "simulated".to_owned(),
            prompt: blob(),
            bound: FIRST_REQUEST,
        };
        let mut quoted = None;
        for _ in 0..MOST_STEPS {
            self.rule_on_claims();
            let job_slots = 1 + self.seed as usize % 4;
            match decide(&self.history, &Surroundings { now: self.now, job_slots, quoted: quoted.take() }) {
                Decision::Commit(facts) if facts.is_empty() => return,
                Decision::Commit(facts) => self.append(facts),
                Decision::Quote(purpose) => quoted = Some((purpose, Ok(offer.clone()))),
            }
        }
        panic!("seed {}: it decides without end", self.seed);
    }

    fn rule_on_claims(&mut self) {
        loop {
            let Ruling { fact, answer } = rule_on(&self.history, &self.claims, self.now);
            let is_settled = fact.is_none() && answer.is_none();
            self.waits += usize::from(fact.is_some() && answer.is_none());
            self.append(fact);
            match answer.map(|(position, ruling)| (self.claims.remove(position).call, ruling)) {
                Some((call, Ok(bound))) => {
                    let most = bound.at_most();
                    let charge =
                        Charge { at_most_usd: Some(most.cost_usd), at_most_tokens: most.tokens, ..Charge::default() };
                    self.ledger.entry(call.clone()).or_default().push(charge);
                    self.sent.insert(call, bound);
                }
                Some((call, Err(refusal))) => self.finish_call(&call, ending(Some(refusal.code), false)),
                None if is_settled => return,
                None => {}
            }
        }
    }

    /// False if the run's time ran out first, as the driver's timer would report.
    fn pass_time(&mut self) -> bool {
        let (wanted, left) = (self.chance.random_range(0.0..5.0), self.history.remaining(self.now).wall_seconds);
        let runs_out = self.history.is_clock_running() && left > 0.0 && wanted >= left;
        self.now += SignedDuration::from_secs_f64(if runs_out { left + 0.001 } else { wanted });
        !runs_out
    }

    /// The state is folded again from the log as it is stored, and must be the same.
    fn crash(&mut self) {
        let mut folded = History::begin("run", self.log[0].0, &self.log[0].1).unwrap();
        for (seq, (time, fact)) in (1..).zip(&self.log) {
            folded.apply(seq, *time, &serde_json::from_value(json!(fact)).unwrap());
        }
        let state = |history: &History| {
            let (run, plan) = (history.run(), history.plan());
            let states = (run.map(|it| history.run_state(it, 0)), plan.map(|it| history.plan_state(it, 0)));
            (states, history.candidates.clone(), history.conversation.entries.clone())
        };
        assert_eq!(state(&folded), state(&self.history), "seed {}", self.seed);
        self.history = folded;
        self.lost.extend(self.history.open_calls().map(|call| call.id.clone()));
        self.claims.clear();
        let used = self.history.wall_seconds(self.now);
        self.append(self.history.is_clock_running().then_some(Fact::RuntimeStopped {}));
        self.now += SignedDuration::from_hours(9);
        if self.history.status.is_moving() {
            self.append([Fact::StatusChanged { status: Status::Interrupted, failure: None }]);
            self.at_its_start = None;
        } else if self.history.status != Status::Interrupted {
            self.now -= SignedDuration::from_hours(9);
        }
        assert_eq!(self.history.spent.wall_seconds, used, "seed {}", self.seed);
    }

    pub fn command(&mut self, control: Control) -> bool {
        control.facts(&self.history).map(|facts| self.append(facts)).is_ok()
    }

    /// What a user does about a run that has stopped.
    fn help(&mut self) {
        let more = Amounts { wall_seconds: 60.0, jobs: 3, model_calls: 4, tokens: 20_000, cost_usd: 0.2 };
        let helped = match (self.history.status, self.history.question.clone()) {
            (Status::Interrupted, _) => self.command(Control::Recover),
            (Status::AwaitingInput, Some(question)) => {
                let approve = self.chance.random_bool(0.5);
                self.command(Control::Answer { question: question.id, text: None, approve })
            }
            (Status::AwaitingInput, None) => {
                let is_lenient = self.hazards.commands == 0.0 || self.chance.random_bool(0.7);
                self.command(conversation::about_the_draft(&self.history, is_lenient))
            }
            (Status::BudgetExhausted, _) if self.chance.random_bool(0.3) && self.command(Control::Finish) => true,
            (Status::BudgetExhausted, _) => {
                self.command(Control::AddBudget(more.into())) && self.command(Control::Resume)
            }
            _ => self.command(Control::Resume),
        };
        assert!(helped, "seed {}: nothing gets it out of {}", self.seed, self.history.status);
    }

    fn meddle(&mut self) {
        let steer = Control::Steer("Try harder".to_owned());
        let controls = [Control::Pause, Control::Pause, Control::Resume, Control::Finish, Control::Cancel, steer];
        let controls = if self.history.plan().is_some() { conversation::meddlings() } else { controls.into() };
        let control = controls[self.chance.random_range(0..controls.len())].clone();
        self.command(control);
    }

    fn failure(&mut self, codes: &[Code]) -> Option<Code> {
        self.chance.random_bool(self.hazards.failures).then(|| codes[self.chance.random_range(0..codes.len())])
    }

    fn end(&mut self, id: &str, abandoned: bool) {
        if let Some(task) = self.history.open_tasks.get(id).cloned() {
            self.end_task(id, task, abandoned);
        } else if self.history.calls.contains_key(id) {
            self.end_request(id, abandoned);
        } else {
            let ending = ending(self.failure(&[Code::NonzeroExit, Code::MemoryError, Code::JobTimeout]), abandoned);
            self.append([Fact::JobFinished {
                id: id.to_owned(),
                title: String::new(),
                ending,
                result: Box::default(),
            }]);
        }
    }

    fn end_task(&mut self, id: &str, task: Task, abandoned: bool) {
        let (code, result) = match task {
            Task::Tool { .. } if !abandoned => {
                let is_an_error = self.failure(&[Code::InvalidRequest]).is_some();
                let begun = self.at_its_start.take().unwrap();
                self.append(conversation::use_tool(&begun, is_an_error));
                // A study's record is committed before the end of its task.
                if self.chance.random_bool(self.hazards.crashes) && self.history.question.is_none() {
                    return self.crash();
                }
                (None, None)
            }
            Task::Prepare => {
                let preparation = Preparation { standard: Some(Step::default()), ..Preparation::default() };
                (None, Some(Fact::Prepared(Box::new(preparation))))
            }
            Task::Evaluate { candidate, stage } => {
                // In half of the worlds, the model's scripts are good from its fourth on.
                let is_good = self.seed.is_multiple_of(2) && self.history.candidates.get_index_of(&candidate) > Some(3);
                let value = if is_good { 0.97 } else { 0.5 };
                let (low, high) = (Some(value - 0.02), Some(value + 0.02));
                let scores = vec![Score { name: "r2".to_owned(), value, low, high, baseline: Some(0.0) }];
                let evaluation = Evaluation { scores, ..Evaluation::default() };
                (self.failure(&[Code::PredictorInvalid]), Some(Fact::Scored { candidate, stage, evaluation }))
            }
            Task::Deliver { deliverable, .. } => {
                (self.failure(&[Code::DeliveryInvalid]), Some(Fact::Delivered { deliverable }))
            }
            Task::Environment { packages } if !packages.is_empty() => {
                (self.failure(&[Code::EnvironmentUnavailable]), None)
            }
            _ => (None, None),
        };
        let ending = ending(code, abandoned);
        self.append(result.filter(|_| ending.failure.is_none()));
        self.append([Fact::TaskFinished { id: id.to_owned(), title: String::new(), ending }]);
    }

    /// The provider uses any amount within the bound, and may not say how much. A repair or a fallback may follow.
    fn end_request(&mut self, id: &str, abandoned: bool) {
        self.claims.retain(|claim| claim.call != id);
        let is_lost = self.lost.contains(id);
        let Some(bound) = self.sent.remove(id).filter(|_| !is_lost && !abandoned) else {
            return self.finish_call(id, ending(Some(Code::OutcomeUnknown), abandoned));
        };
        let charges = self.ledger.get_mut(id).unwrap();
        if self.chance.random_bool(0.8) {
            let tokens =
                Tokens { input: 400, output: self.chance.random_range(0..=bound.output_tokens), ..Tokens::default() };
            let cost = Some(tokens.input as f64 * bound.input_rate + tokens.output as f64 * bound.output_rate);
            let counted = Charge {
                tokens: Some(tokens),
                cost_usd: cost,
                at_most_usd: cost,
                at_most_tokens: tokens.total(),
                ..Charge::default()
            };
            *charges.last_mut().unwrap() = counted;
        }
        let spent = CallRecord::of_charges("", "", charges.clone()).charged();
        if self.chance.random_bool(self.hazards.failures) {
            let output_rate = FIRST_REQUEST.output_rate * self.chance.random_range(0.5..3.0);
            let bound = Bound { input_tokens: 2500, output_rate, ..FIRST_REQUEST };
            return self.claims.push(Claim { call: id.to_owned(), spent, bound });
        }
        let codes = [Code::ProviderAuth, Code::StructuredOutputInvalid, Code::ContextTooLong, Code::OutputTruncated];
        let code = self.failure(&codes);
        self.finish_call(id, ending(code, false));
    }

    fn finish_call(&mut self, id: &str, ending: Ending) {
        let call = self.history.calls[id].clone();
        let record = CallRecord::of_charges("", "", self.ledger.get(id).cloned().unwrap_or_default());
        let (charged, answer) = (record.charged(), ending.failure.is_none().then(blob));
        let is_answered = answer.is_some();
        self.append([Fact::CallFinished {
            id: call.id,
            ending,
            record: Some(record),
            charged,
            transcript: None,
            answer,
        }]);
        match call.purpose {
            Purpose::Turn if is_answered => self.append([conversation::take_turn(&self.history, self.seed)]),
            Purpose::Summary if is_answered => {
                self.append([Fact::ConversationSummarised { text: String::new(), stored: None }]);
            }
            _ => {}
        }
        if let (true, Purpose::Candidate { candidate: id, origin, parent }) = (is_answered, call.purpose) {
            let wants_more = self.chance.random_bool(self.hazards.failures);
            let packages =
                wants_more.then(|| format!("package-{}", self.chance.random_range(0..4))).into_iter().collect();
            let script = Some("script".to_owned());
            self.append([Fact::Proposed(Proposal {
                id,
                origin,
                parent,
                approach: String::new(),
                script,
                step: None,
                packages,
            })]);
        }
    }
}
