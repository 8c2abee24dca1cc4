//! A simulated clock, model, executor and user around the real `decide`, controls and fold.

use std::collections::HashSet;

use engine::Control;
use engine::decide::{Offer, Surroundings, charge, decide, is_wanted};
use jiff::{SignedDuration, Timestamp};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use study::*;

const INPUT_TOKENS: u64 = 1500;
const PRICE: (f64, f64) = (3e-6, 15e-6);
const MOST_STEPS: usize = 5000;

/// The chance of each, at every step.
pub struct Hazards {
    pub failures: f64,
    pub crashes: f64,
    pub commands: f64,
}

pub struct World {
    pub study: Study,
    seed: u64,
    chance: StdRng,
    hazards: Hazards,
    now: Timestamp,
    log: Vec<(Timestamp, Fact)>,
    /// Calls that were open at a crash.
    lost: HashSet<String>,
}

fn blob() -> Blob {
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
        let setup =
            json!({"contract": contract, "contract_sha256": "", "inputs": {}, "scripts": {}, "attended": seed % 4 < 2});
        let (now, first) = (Timestamp::UNIX_EPOCH, Fact::RunCreated(serde_json::from_value(setup).unwrap()));
        let study = Study::begin("run", now, &first).unwrap();
        let chance = StdRng::seed_from_u64(seed);
        Self { study, seed, chance, hazards, now, log: vec![(now, first)], lost: HashSet::new() }
    }

    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.log.iter().map(|(_, fact)| fact)
    }

    /// Calls `check` after every commit, until the run has ended.
    pub fn run(&mut self, check: impl Fn(&Self)) {
        for _ in 0..MOST_STEPS {
            self.settle();
            check(self);
            let study = &self.study;
            let jobs = study.open_jobs().map(|job| &job.start.id);
            let open = study.open_tasks.keys().chain(jobs).chain(study.open_calls().map(|call| &call.id));
            let mut open: Vec<_> = open.cloned().collect();
            if study.status.is_terminal() {
                assert!(open.is_empty(), "seed {}: it ended with {open:?} open", self.seed);
                return;
            }
            assert!(!open.is_empty() || !study.status.is_moving(), "seed {}: it runs, and does nothing", self.seed);
            if study.status == Status::Interrupted && study.closing.is_none() {
                open.clear();
            }
            if let Some(id) = open.iter().find(|id| !is_wanted(study, id, self.now)) {
                self.end(id, true);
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
        let finished_jobs = self.study.jobs.values().filter(|job| job.status != Progress::Abandoned);
        let mut candidates = HashSet::new();
        assert!(finished_jobs.into_iter().all(|job| candidates.insert(&job.start.candidate)), "seed {}", self.seed);
    }

    fn append(&mut self, facts: impl IntoIterator<Item = Fact>) {
        for fact in facts {
            self.study.apply(self.log.len() as u64 + 1, self.now, &fact);
            self.log.push((self.now, fact));
        }
    }

    fn settle(&mut self) {
        let offer = Offer {
            route: Route::Coding,
            provider: "simulated".to_owned(),
            model: "simulated".to_owned(),
            prompt: blob(),
            input_tokens: INPUT_TOKENS,
            max_output_tokens: 4000,
            price: Some(PRICE),
            // Every other world has a fallback like its first choice.
            for_fallbacks: {
                let replies = self.seed % 2 * 3;
                let cost_usd = replies as f64 * (PRICE.0 * INPUT_TOKENS as f64 + PRICE.1 * 4000.0);
                study::Allowance { replies, tokens: replies * (INPUT_TOKENS + 4000), cost_usd }
            },
        };
        for _ in 0..MOST_STEPS {
            let job_slots = &|| 1 + self.seed as usize % 4;
            let facts = decide(&self.study, &Surroundings { now: self.now, job_slots, offer: &|_| Ok(offer.clone()) });
            if facts.is_empty() {
                return;
            }
            self.append(facts);
        }
        panic!("seed {}: it decides without end", self.seed);
    }

    /// False if the run's time ran out first, as the driver's timer would report.
    fn pass_time(&mut self) -> bool {
        let (wanted, left) = (self.chance.random_range(0.0..5.0), self.study.remaining(self.now).wall_seconds);
        let runs_out = self.study.is_clock_running() && wanted >= left;
        self.now += SignedDuration::from_secs_f64(if runs_out { left + 0.001 } else { wanted });
        !runs_out
    }

    /// The state is folded again from the log as it is stored, and must be the same.
    fn crash(&mut self) {
        let mut folded = Study::begin("run", self.log[0].0, &self.log[0].1).unwrap();
        for (seq, (time, fact)) in (1..).zip(&self.log) {
            folded.apply(seq, *time, &serde_json::from_value(json!(fact)).unwrap());
        }
        let state = |study: &Study| (study.run_state(study.run().unwrap(), 0), study.candidates.clone());
        assert_eq!(state(&folded), state(&self.study), "seed {}", self.seed);
        self.study = folded;
        self.lost.extend(self.study.open_calls().map(|call| call.id.clone()));
        self.now += SignedDuration::from_hours(9);
        if self.study.status.is_moving() {
            self.append([Fact::StatusChanged { status: Status::Interrupted, failure: None }]);
        } else if self.study.status != Status::Interrupted {
            self.now -= SignedDuration::from_hours(9);
        }
    }

    fn command(&mut self, control: Control) -> bool {
        control.facts(&self.study).map(|facts| self.append(facts)).is_ok()
    }

    /// What a user does about a run that has stopped.
    fn help(&mut self) {
        let more = Amounts { wall_seconds: 60.0, jobs: 3, model_calls: 4, tokens: 20_000, cost_usd: 0.2 };
        let helped = match (self.study.status, self.study.question.clone()) {
            (Status::Interrupted, _) => self.command(Control::Recover),
            (Status::AwaitingInput, Some(question)) => {
                let approve = self.chance.random_bool(0.5);
                self.command(Control::Answer { question: question.id, text: None, approve })
            }
            (Status::BudgetExhausted, _) if self.chance.random_bool(0.3) && self.command(Control::Finish) => true,
            (Status::BudgetExhausted, _) => self.command(Control::AddBudget(more)) && self.command(Control::Resume),
            _ => self.command(Control::Resume),
        };
        assert!(helped, "seed {}: nothing gets it out of {}", self.seed, self.study.status);
    }

    fn meddle(&mut self) {
        let steer = Control::Steer("Try harder".to_owned());
        let controls = [Control::Pause, Control::Pause, Control::Resume, Control::Finish, Control::Cancel, steer];
        let control = controls[self.chance.random_range(0..controls.len())].clone();
        self.command(control);
    }

    fn failure(&mut self, codes: &[Code]) -> Option<Code> {
        self.chance.random_bool(self.hazards.failures).then(|| codes[self.chance.random_range(0..codes.len())])
    }

    fn end(&mut self, id: &str, abandoned: bool) {
        if let Some(task) = self.study.open_tasks.get(id).cloned() {
            self.end_task(id, task, abandoned);
        } else if let Some(call) = self.study.calls.get(id).cloned() {
            self.end_call(call, abandoned);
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
            Task::Prepare => {
                let preparation = Preparation { standard: Some(Step::default()), ..Preparation::default() };
                (None, Some(Fact::Prepared(Box::new(preparation))))
            }
            Task::Evaluate { candidate, stage } => {
                // In half of the worlds, the model's scripts are good from its fourth on.
                let is_good = self.seed.is_multiple_of(2) && self.study.candidates.get_index_of(&candidate) > Some(3);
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

    /// The provider uses any amount within the allowance, and may not say how much.
    fn end_call(&mut self, call: ModelCall, abandoned: bool) {
        let is_lost = self.lost.contains(&call.id);
        let codes = [Code::ProviderAuth, Code::StructuredOutputInvalid, Code::ContextTooLong, Code::OutputTruncated];
        let ending = ending(if is_lost { Some(Code::OutcomeUnknown) } else { self.failure(&codes) }, abandoned);
        let (share, is_counted) = (self.chance.random_range(0.0..=1.0), self.chance.random_bool(0.8));
        let spent = (!is_lost).then(|| study::Allowance {
            replies: self.chance.random_range(0..=call.reserved.replies),
            tokens: (call.reserved.tokens as f64 * share) as u64,
            cost_usd: call.reserved.cost_usd * share,
        });
        let record = spent.map(|spent| CallRecord {
            tokens: is_counted.then(|| Tokens { output: spent.tokens, ..Tokens::default() }),
            cost_usd: is_counted.then_some(spent.cost_usd),
            ..CallRecord::default()
        });
        let (charged, answer) = (charge(call.reserved, spent), ending.failure.is_none().then(blob));
        let is_answered = answer.is_some();
        self.append([Fact::CallFinished { id: call.id, ending, record, charged, transcript: None, answer }]);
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
