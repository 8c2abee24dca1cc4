//! One pass over a benchmark's slots: audit those that have ended, run the others, and keep the report up to date.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use engine::Held;
use host::{Folders, Variables};
use serde_json::json;
use store::{DATABASE_FILE, Store};
use study::{Code, Failure, Result, StorageContext};
use tokio::task::block_in_place;

use super::course::Course;
use super::integrity::{Audit, Rule, other_studies};
use super::report::{Benchmark, IntegrityCheck, Tally, TaskResult, Trial, TrialOutcome};
use super::results::{Results, Slot};
use super::spec::{CONFIG_PART, Difficulty, Spec, Task};
use super::trial::Bench;
use super::{BenchmarkRequest, Progress, REPORT_FILE};
use crate::Operations;

pub struct Pass {
    operations: Arc<Operations>,
    id: String,
    request: BenchmarkRequest,
    spec: Arc<Spec>,
    results: Results,
    /// For each task, a trial for each seed.
    trials: Vec<Vec<Trial>>,
    /// By slot.
    audits: Vec<(String, Audit)>,
    failure: Option<Failure>,
    /// Makes the runtime busy, so that it neither idles nor moves its data directory.
    _held: Held,
    /// Last, so that whoever sees the benchmark end can start it again.
    _listed: Listed,
}

/// Shows a benchmark as running for as long as it lives.
struct Listed(Arc<Operations>, String);

impl Drop for Listed {
    fn drop(&mut self) {
        self.0.benchmarks.lock().remove(&self.1);
    }
}

impl Pass {
    pub(super) fn open(operations: Arc<Operations>, id: String, request: BenchmarkRequest, spec: Spec) -> Result<Self> {
        let parts = spec.parts(&operations.services.providers)?;
        let busy = || {
            let hint = format!("Follow it under Benchmarks, or stop it. In a terminal: `benchmark --show {id}`.");
            Failure::new(Code::Busy, format!("{} is running.", spec.results.display()), hint)
        };
        let _listed = match operations.benchmarks.lock().entry(id.clone()) {
            Entry::Occupied(_) => return Err(busy()),
            Entry::Vacant(place) => {
                place.insert(Progress::default());
                Listed(operations.clone(), id.clone())
            }
        };
        let _held = operations.runtime.engine.hold(&id).ok_or_else(busy)?;
        let results = Results::open(&spec.results, parts)?;
        let pending = |task: &Task| task.seeds.iter().map(|&seed| Trial::pending(&task.name, seed)).collect();
        let (trials, audits) = (spec.tasks.iter().map(pending).collect(), Vec::new());
        let spec = Arc::new(spec);
        let mut pass = Self { operations, id, request, spec, results, trials, audits, failure: None, _held, _listed };
        pass.places().into_iter().for_each(|place| pass.audit(place));
        pass.save().map(|()| pass)
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Every task's first seed comes first, so that a benchmark that is cut short has covered the tasks.
    fn places(&self) -> Vec<(usize, usize)> {
        let of_task = |(task, trials): (usize, &Vec<Trial>)| (0..trials.len()).map(move |seed| (task, seed));
        let mut places: Vec<_> = self.trials.iter().enumerate().flat_map(of_task).collect();
        places.sort_by_key(|&(_, seed)| seed);
        places
    }

    /// Reads an ended trial's result from its own data directory, and checks it.
    fn audit(&mut self, (task, seed): (usize, usize)) {
        let (trial, task) = (&mut self.trials[task][seed], &self.spec.tasks[task]);
        let name = trial.slot();
        let Some(Slot { run_id, end: Some(end) }) = self.results.slot(&name) else { return };
        let folders = Folders { data: self.results.data_directory(&name), ..self.operations.services.folders.clone() };
        let mut audit = Audit::default();
        let mut read = || {
            folders.data.join(DATABASE_FILE).metadata().storage("find the trial's log")?;
            let store = Store::open(&folders)?;
            let course = Course::read(&store, run_id).inspect_err(|_| {
                audit.add(Rule::SharedAcrossRuns, other_studies(&store, std::slice::from_ref(run_id)).map(|it| (1, it)))
            })?;
            trial.end(task, &course)?;
            audit = Audit::of(&folders, &store, &course, end);
            Ok::<_, Failure>(())
        };
        // Deleting a miss must not earn another try.
        if let Err(failure) = read() {
            audit.add(Rule::EventsAfterFreeze, Err(failure.clone()));
            trial.not_run(failure);
        }
        // The room that a store sets aside against a full disk would be most of a small trial.
        drop(std::fs::remove_file(folders.data.join("reserve")));
        self.audits.push((name, audit));
    }

    /// Starts no further trial once `takes_work` is false.
    pub async fn run(mut self, variables: Variables, takes_work: impl Fn() -> bool) {
        let (spec, mut obstacles) = (self.spec.clone(), HashMap::new());
        for (task, seed) in self.places() {
            let name = self.trials[task][seed].slot();
            if !self.request.selects_trial(&spec.tasks[task].name, spec.tasks[task].seeds[seed])
                || self.results.slot(&name).is_some_and(|it| it.end.is_some())
            {
                continue;
            }
            if !takes_work() || !self.operations.note_benchmark(&self.id, &name) {
                break;
            }
            // What a task lacks for one seed, it lacks for all.
            let obstacle = match obstacles.get(&task).cloned() {
                None => self.attempt(&spec.tasks[task], seed, &name, &variables).await,
                known => Ok(known),
            };
            let trial = &mut self.trials[task][seed];
            match obstacle {
                Ok(None) => block_in_place(|| self.audit((task, seed))),
                Ok(Some(failure)) => trial.not_run(obstacles.entry(task).or_insert(failure).clone()),
                Err(failure) => trial.not_run(self.failure.insert(failure).clone()),
            }
            let saved = block_in_place(|| self.save());
            if let Some(failure) = self.failure.clone().or(saved.err()) {
                tracing::warn!("{} stopped: {}", self.id, failure.code);
                break;
            }
        }
    }

    /// Gives what keeps this task from running, if anything does. An error, such as an outage, would meet every task.
    async fn attempt(
        &mut self,
        task: &Task,
        seed: usize,
        name: &str,
        variables: &Variables,
    ) -> Result<Option<Failure>> {
        let (operations, data) = (self.operations.clone(), self.results.data_directory(name));
        self.results.require_unchanged(CONFIG_PART, &self.spec.config_sha256(&operations.services.providers)?)?;
        self.results.require_unchanged(&task.part(), &block_in_place(|| task.sha256())?)?;
        let begun = self.results.slot(name).filter(|_| data.exists()).map(|slot| slot.run_id.clone());
        if begun.is_none() && data.symlink_metadata().is_ok() {
            block_in_place(|| std::fs::remove_dir_all(&data)).storage("empty a trial's data directory")?;
        }
        let opened = async {
            let bench = Bench::open(&operations.services, &data, &self.spec, task, variables).await?;
            let run_id = match begun {
                Some(run_id) => run_id,
                None => bench.start(task, task.seeds[seed]).await?,
            };
            Ok((bench, run_id))
        };
        let (bench, run_id) = match opened.await {
            Ok(opened) => opened,
            Err(failure) => return Ok(Some(failure)),
        };
        let recorded = self.results.record(name, Some(Slot { run_id: run_id.clone(), end: None }));
        let is_wanted = || recorded.is_ok() && operations.note_benchmark(&self.id, name);
        let ended = bench.see_through(&run_id, &is_wanted).await;
        let Some(course) = recorded.and(ended)? else { return Ok(None) };
        operations.adopt(&bench, &course).await?;
        if !course.is_a_measurement() {
            self.results.record(name, None)?;
            return course.outage().map_or(Ok(course.failure()), Err);
        }
        self.results.record(name, Some(Slot { run_id, end: Some(course.mark) })).map(|()| None)
    }

    fn report(&self) -> Benchmark {
        let tasks = || self.spec.tasks.iter().zip(self.trials.iter().map(Vec::as_slice));
        let of_difficulty = |difficulty: Difficulty| {
            let own: Vec<_> = tasks().filter(|(task, _)| task.difficulty == difficulty).map(|(_, it)| it).collect();
            (!own.is_empty()).then(|| Tally::of(&difficulty.to_string(), &own))
        };
        let is_done = |(task, trials): (&Task, &[Trial])| {
            let is_excused = |trial: &Trial| task.optional && trial.outcome == TrialOutcome::NotRun;
            let mut asked = trials.iter().filter(|trial| self.request.selects_trial(&task.name, trial.seed));
            asked.all(|trial| trial.has_ended() || is_excused(trial))
        };
        let overall = Tally::of("all", &tasks().map(|(_, trials)| trials).collect::<Vec<_>>());
        let integrity = IntegrityCheck::all(&self.audits);
        let valid = integrity.iter().all(|check| check.findings.is_empty());
        Benchmark {
            id: self.id.clone(),
            name: self.spec.name.clone(),
            label: self.spec.label(),
            headline: overall.headline(valid),
            ok: valid && self.failure.is_none() && overall.trials_run > 0 && tasks().all(is_done),
            valid,
            activity: None,
            unfinished: false,
            failure: self.failure.clone(),
            sha256: self.results.sha256(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            folder: self.results.folder.display().to_string(),
            request: self.request.clone(),
            overall,
            difficulties: [Difficulty::Easy, Difficulty::Medium, Difficulty::Hard]
                .into_iter()
                .filter_map(of_difficulty)
                .collect(),
            tasks: tasks().map(|(task, trials)| TaskResult::of(task, trials)).collect(),
            trials: self.trials.concat(),
            integrity,
        }
    }

    fn save(&self) -> Result<()> {
        let (report, folder) = (self.report(), &self.results.folder);
        host::write_private_file(&folder.join("report.md"), report.markdown().as_bytes())?;
        host::write_private_file(&folder.join(REPORT_FILE), format!("{:#}\n", json!(report)).as_bytes())
    }
}
