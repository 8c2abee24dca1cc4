//! One trial: a study in a data directory of its own, with the models and the keys of the runtime that owns the benchmark.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use engine::{Control, Engine, Given};
use host::{Folders, Variables};
use store::DATABASE_FILE;
use study::{Action, Code, Contract, Failure, Kind, Result, Status};
use tokio::task::block_in_place;

use super::history::{History, is_the_models_fault};
use super::results::lock;
use super::spec::{Spec, Task};
use crate::config::SETTINGS_FILE;
use crate::{LOOK_AGAIN, Operations};

pub(super) struct Bench {
    pub engine: Arc<Engine>,
    variables: Variables,
    /// The lock by which a runtime owns a data directory.
    _lock: File,
}

impl Drop for Bench {
    /// Result folders are passed on, and the variables for jobs may hold a licence or a token.
    fn drop(&mut self) {
        drop(std::fs::remove_file(self.engine.folders.data.join(SETTINGS_FILE)));
    }
}

impl Bench {
    pub async fn open(owner: &Engine, data: &Path, spec: &Spec, task: &Task, variables: &Variables) -> Result<Self> {
        task.check_needs()?;
        if task.contract.needs_python() && spec.execution.python_environment.is_none() {
            // Built from here, where the user's proxy and certificates are set. The cache is shared.
            jobs::Environments::new(&owner.folders).prepare(&task.contract.packages, variables, |_| {}).await?;
        }
        let folders = Folders { data: data.to_owned(), cache: owner.folders.cache.clone() };
        host::create_private_folder(data)?;
        let _lock = lock(data, "runtime.lock")?;
        Given::keep_from_now_on(&folders)?;
        let mut engine = Engine::open(&folders).await?;
        engine.settings.update(|execution| Ok(std::mem::replace(execution, spec.execution.clone())))?;
        // Its requests go into the owner's ledger, so they count towards Usage and caps however the trial ends.
        let own = Arc::get_mut(&mut engine).ok_or_else(|| Failure::internal("A new engine is shared."))?;
        own.providers = owner.providers.clone().with_routes(spec.routes.clone()).narrowed(spec.privacy);
        own.ledger = owner.ledger.clone();
        for pin in &task.contract.plugins {
            block_in_place(|| engine.install_plugin(&owner.plugins.package(&pin.sha256)?))?;
            engine.enable_plugin(&pin.name, true, variables).await?;
        }
        Ok(Self { engine, variables: variables.clone(), _lock })
    }

    pub async fn start(&self, task: &Task, contract: Contract) -> Result<String> {
        self.engine.start_run(contract, &task.folder, false, Some(self.variables.clone())).await
    }

    async fn tell(&self, id: &str, control: Control) -> Result<()> {
        self.engine.control(id, control, Some(self.variables.clone())).await
    }

    /// Waits until nothing is at work, and sends `control` once `is_due`.
    async fn rest(&self, id: &str, control: Control, is_due: impl Fn() -> bool) -> Result<History> {
        let mut was_sent = false;
        while self.engine.is_busy() {
            was_sent = was_sent || (is_due() && self.tell(id, control.clone()).await.is_ok());
            tokio::time::sleep(LOOK_AGAIN).await;
        }
        block_in_place(|| History::read(&self.engine.store, id))
    }

    /// Takes the study to its end, unless it is no longer wanted (`None`) or something is in its way.
    pub async fn see_through(&self, id: &str, is_wanted: impl Fn() -> bool) -> Result<Option<History>> {
        // What stopped it on an earlier day is tried once more.
        let mut may_retry = !self.engine.is_busy();
        loop {
            let history = self.rest(id, Control::Pause, || !is_wanted()).await?;
            let study = &history.study;
            if study.status.is_terminal() || !is_wanted() {
                return Ok(study.status.is_terminal().then_some(history));
            }
            // With its budget spent, or a model that gives nothing usable, a trial is judged by its best so far.
            let conclude = if study.obstacle_to(Action::Finish).is_none() { Control::Finish } else { Control::Cancel };
            let owed = history.lost.minus(history.added());
            let is_owed = (owed.model_calls > 0 || owed.wall_seconds > 0.001) && study.closing.is_none();
            let control = match (study.status, &study.failure) {
                (Status::Paused, Some(failure)) if is_the_models_fault(failure.code) => conclude,
                (Status::BudgetExhausted, Some(_)) if !is_owed => conclude,
                (Status::BudgetExhausted, _) if may_retry || !history.is_unanswered => Control::Resume,
                (Status::BudgetExhausted, _) => {
                    let message = "The provider sent nothing in the whole of the trial's time.";
                    return Err(Failure::new(Code::ProviderTimeout, message, "Check that its server is at work."));
                }
                (Status::Paused, _) if may_retry => Control::Resume,
                (Status::Interrupted, _) if may_retry => Control::Recover,
                (status, failure) => {
                    return Err(failure.clone().unwrap_or_else(|| Failure::internal(format!("{id} is {status}."))));
                }
            };
            if is_owed {
                self.tell(id, Control::AddBudget(owed.into())).await?;
            }
            self.tell(id, control).await?;
            may_retry = false;
        }
    }

    /// Does what comes before a task's first job: reads and splits its data, or validates its solver.
    pub async fn rehearse(&self, task: &Task) -> Result<String> {
        let mut contract = task.contract_for(task.seeds[0]);
        (contract.budget.jobs, contract.budget.model_calls) = (0, 0);
        let id = self.start(task, contract).await?;
        // The sweep makes this folder first, and is left to the trials.
        let is_validated = || self.engine.folders.data.join("solver-points").exists();
        let history = self.rest(&id, Control::Cancel, is_validated).await?;
        match (task.contract.kind()?, &history.study.preparation) {
            (Kind::Surrogate | Kind::Objective, _) if is_validated() => {
                Ok("The solver runs, and its adapter is valid.".to_owned())
            }
            (_, Some(preparation)) => Ok(preparation.rows.map_or("Its data can be read.".to_owned(), |rows| {
                format!("Its data can be read, and {} rows are sealed for the test.", rows.test)
            })),
            _ => Err(history.failure().unwrap_or_else(|| Failure::internal("A study ended with no reason."))),
        }
    }
}

impl Operations {
    /// Copies an ended trial here as an archived run, so that it can be opened.
    pub(super) async fn adopt(&self, bench: &Bench, id: &str) -> Result<()> {
        let (ours, theirs, _turn) = (&self.engine.store, &bench.engine.store, self.turn.lock().await);
        if ours.counts(id).is_ok() {
            return Ok(());
        }
        theirs.set_archived(id, true).await?;
        let scratch = theirs.blobs.scratch()?;
        let snapshot = block_in_place(|| {
            let snapshot = theirs.snapshot(&scratch.path().join(DATABASE_FILE))?;
            for blob in snapshot.hashes(&[id.to_owned()])?.iter().filter_map(|sha256| theirs.blobs.find(sha256)) {
                ours.blobs.put_file(&theirs.blobs.path(&blob))?;
            }
            Ok::<_, Failure>(snapshot)
        })?;
        ours.import_log(&snapshot, id).await
    }
}
