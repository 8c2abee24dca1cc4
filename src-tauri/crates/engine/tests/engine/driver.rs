//! The real driver on a real store, with a worker whose steps are sums. At seeded points within its effects the user
//! pauses it, or it crashes: the database closes at that instant, the tokio runtime is shut down, and all is opened again.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use engine::{Chat, Context, Control, Engine, Outputs, Services, Work, Worker};
use futures_util::future::BoxFuture;
use host::Folders;
use jiff::Timestamp;
use jobs::{Input, JobOutcome};
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use study::*;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use crate::steps::{computed_step, contract_of};

const SEEDS: u64 = 16;
const RUN: &str = "run-0123456789ab";
const SUM: &str = "sum.json";
const LONGEST_LIFE: Duration = Duration::from_secs(60);

/// What outlasts a crash: the dice, and the tally of what the worker did.
struct Fate {
    chance: StdRng,
    /// The chance of a crash, and that of a pause, at each point.
    hazard: f64,
    failing_step: Option<usize>,
    engine: Weak<Engine>,
    /// Ends the present life.
    crash: CancellationToken,
    /// For each effect: how often it began, and how often a crash cut it off.
    effects: BTreeMap<String, (usize, usize)>,
    pauses: usize,
}

struct Summing {
    fate: Arc<Mutex<Fate>>,
    services: Arc<Services>,
}

/// An effect's own id would not show that its work was done again under another.
fn name_of(context: &Context) -> String {
    match context.history.open_tasks.get(&context.id) {
        Some(task) => task.title(),
        None => context.history.jobs[&context.id].start.candidate.clone().unwrap(),
    }
}

impl Summing {
    fn begin(&self, context: &Context) {
        let stored = self.services.store.open_log(RUN).unwrap();
        let is_open = stored.history().open_jobs().any(|job| job.start.id == context.id);
        assert!(is_open || stored.history().open_tasks.contains_key(&context.id), "it began before its commit");
        self.fate.lock().effects.entry(name_of(context)).or_default().0 += 1;
        self.tempt_fate(context);
    }

    fn tempt_fate(&self, context: &Context) {
        let mut fate = self.fate.lock();
        let (roll, hazard) = (fate.chance.random::<f64>(), fate.hazard);
        if fate.crash.is_cancelled() {
            // What it does from here on reaches no log.
        } else if roll < hazard {
            fate.crash.cancel();
            self.services.store.close().unwrap();
            fate.effects.entry(name_of(context)).or_default().1 += 1;
        } else if roll < 2.0 * hazard {
            let engine = fate.engine.upgrade().unwrap();
            // A run that is paused already, or closing, refuses.
            let paused = tokio::runtime::Handle::current().block_on(engine.control(RUN, Control::Pause, None));
            fate.pauses += usize::from(paused.is_ok());
        }
    }

    /// What the latest step left, so that a step which is lost or repeated changes the verdict.
    fn sum_so_far(&self, context: &Context) -> Result<usize> {
        let latest = context.history.artifacts.values().rfind(|artifact| artifact.name == SUM);
        latest.map_or(Ok(0), |artifact| context.blobs().read_json(&artifact.blob()))
    }

    fn do_task(&self, context: &Context, task: &Task) -> Result<()> {
        self.begin(context);
        let sum = self.sum_so_far(context)?;
        context.keep_bytes(&task.title(), "output", sum.to_string().as_bytes(), Vec::new())?;
        match task.clone() {
            Task::Prepare => context.conclude(Fact::Prepared(Box::default())),
            Task::Evaluate { candidate, stage } => {
                let score = Score { name: "r2".to_owned(), value: sum as f64, low: None, high: None, baseline: None };
                let evaluation = Evaluation { scores: vec![score], ..Evaluation::default() };
                context.conclude(Fact::Scored { candidate, stage, evaluation });
            }
            Task::Deliver { deliverable, .. } => context.conclude(Fact::Delivered { deliverable }),
            _ => {}
        }
        self.tempt_fate(context);
        Ok(())
    }

    fn do_step(&self, context: &Context) -> Result<Outputs> {
        self.begin(context);
        let number = context.history.candidates.len();
        if self.fate.lock().failing_step == Some(number) {
            return Err(Failure::new(Code::NonzeroExit, "Simulated", ""));
        }
        Ok(vec![(SUM.to_owned(), (self.sum_so_far(context)? + number).to_string().into_bytes())])
    }
}

impl Worker for Summing {
    fn perform<'a>(&'a self, context: &'a Context, task: &'a Task) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { block_in_place(|| self.do_task(context, task)) })
    }

    fn compute(&self, context: &Context, _: &Step, _: &dyn Fn() -> Result<()>) -> Option<Result<Outputs>> {
        Some(self.do_step(context))
    }

    fn keep(&self, context: &Context, _: &Candidate, outcome: &mut JobOutcome, result: &mut JobResult) -> Result<()> {
        let blob = context.blobs().put_file(&outcome.outputs[0].path)?;
        result.outputs.push(context.keep(SUM, "output", blob, Vec::new()).id);
        self.tempt_fate(context);
        Ok(())
    }

    fn work_of(&self, _: &Context, _: &Candidate, _: &[Input]) -> Result<Work> {
        unreachable!("every step is computed")
    }

    fn chat(&self, _: &History, _: &store::Blobs, _: &Purpose, _: Option<u64>) -> Result<Chat> {
        unreachable!("there is no conversation")
    }

    fn read_turn(&self, _: &gate::AssistantTurn) -> (String, Vec<ToolRequest>) {
        unreachable!("there is no conversation")
    }
}

/// One life of a runtime, whose user sets the run going whenever it stops.
async fn live(folders: &Folders, contract: &Contract, fate: &Arc<Mutex<Fate>>) -> Result<History> {
    let services = Arc::new(Services::open(folders)?);
    services.take_stock().await?;
    let engine = Engine::new(services.clone(), Box::new(Summing { fate: fate.clone(), services: services.clone() }));
    fate.lock().engine = Arc::downgrade(&engine);
    let store = &services.store;
    if store.log_ids()?.is_empty() {
        let setup =
            json!({"contract": contract, "contract_sha256": "", "inputs": {}, "scripts": {}, "attended": false});
        let first = Fact::RunCreated(serde_json::from_value(setup).unwrap());
        engine.launch(store.create_log(RUN, Timestamp::now(), first)?, None).await?;
    } else {
        // Only a driver that broke down leaves a failure with an interruption.
        let standing = store.run_state(RUN)?.standing;
        assert_eq!(standing.current_terminal_failure.filter(|_| standing.status != Status::Paused), None);
    }
    loop {
        while engine.is_busy() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        let history = store.open_log(RUN)?.history().clone();
        let control = match (history.status, &history.failure) {
            (Status::Interrupted, None) => Control::Recover,
            (Status::Paused, None | Some(Failure { code: Code::RuntimeUnavailable, .. })) => Control::Resume,
            _ => {
                assert!(store.has_true_views(RUN)?);
                history.artifacts.values().try_for_each(|it| store.blobs.verified_path(&it.blob()).map(drop))?;
                return Ok(history);
            }
        };
        // A run that was closing goes on as soon as it has a driver, and may end before the command reaches it.
        engine.control(RUN, control, None).await.or_else(|refusal| history.closing.map(drop).ok_or(refusal))?;
    }
}

fn run_to_its_end(seed: u64, hazard: f64) -> (History, Arc<Mutex<Fate>>) {
    let folder = tempfile::tempdir().unwrap();
    let folders = Folders { data: folder.path().join("data"), cache: folder.path().join("cache") };
    let mut contract = contract_of(vec![computed_step(); 1 + seed as usize % 4], 2.0);
    contract.deliverables.push(Deliverable::MinimalExample);
    let fate = Arc::new(Mutex::new(Fate {
        chance: StdRng::seed_from_u64(seed),
        hazard,
        failing_step: seed.is_multiple_of(5).then_some(2),
        engine: Weak::new(),
        crash: CancellationToken::new(),
        effects: BTreeMap::new(),
        pauses: 0,
    }));
    loop {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        let crash = CancellationToken::new();
        fate.lock().crash = crash.clone();
        let life = crash.run_until_cancelled(live(&folders, &contract, &fate));
        let life = async { tokio::time::timeout(LONGEST_LIFE, life).await };
        let ended = runtime.block_on(life).unwrap_or_else(|_| panic!("seed {seed}: it never ends"));
        drop(runtime);
        if let Some(ended) = ended.filter(|_| !crash.is_cancelled()) {
            return (ended.unwrap_or_else(|failure| panic!("seed {seed}: {failure}")), fate);
        }
    }
}

#[test]
fn a_driver_that_crashes_within_any_effect_repeats_only_that_one_and_reaches_the_same_verdict() {
    let (mut crashes, mut pauses, mut endings) = (BTreeMap::<_, usize>::new(), 0, Vec::new());
    // Each mostly waits for the disk.
    let both = |seed| std::thread::spawn(move || [0.0, 0.2].map(|hazard| run_to_its_end(seed, hazard)));
    for (seed, thread) in (0..).zip(Vec::from_iter((0..SEEDS).map(both))) {
        let [(calm, calm_fate), (crashing, fate)] = thread.join().unwrap();
        let outcome = |history: &History| {
            let effects = (history.tasks_started, history.jobs.len(), history.spent.jobs, history.has_open_work());
            (history.status, history.failure.clone(), history.verdict.clone(), history.artifacts.clone(), effects)
        };
        assert_eq!(outcome(&crashing), outcome(&calm), "seed {seed}");
        let (calm_fate, fate) = (calm_fate.lock(), fate.lock());
        assert!(fate.effects.keys().eq(calm_fate.effects.keys()), "seed {seed}: {:?}", fate.effects);
        for (effect, &(begun, cut_off)) in &fate.effects {
            assert_eq!(begun, 1 + cut_off, "seed {seed}: {effect}");
            *crashes.entry(effect.replace(char::is_numeric, "")).or_default() += cut_off;
        }
        pauses += fate.pauses;
        endings.push((calm.status, calm.failure.map(|failure| failure.code)));
    }
    assert!(pauses > 10 && crashes.values().all(|&count| count > 2), "{pauses} pauses, and crashes in {crashes:?}");
    let failed = |code| (Status::Failed, Some(code));
    for ending in [(Status::Success, None), failed(Code::AcceptanceNotMet), failed(Code::NonzeroExit)] {
        assert!(endings.contains(&ending), "{ending:?} is not among {endings:?}");
    }
}
