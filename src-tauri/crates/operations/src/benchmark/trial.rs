//! One trial: a study or a conversation in a data directory of its own, with the models and the keys of the runtime that owns the benchmark.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use engine::{Control, Given, Services};
use host::{Folders, Variables};
use runtime::{Opening, Runtime, Saying};
use store::DATABASE_FILE;
use study::{Action, Autonomy, Code, Contract, Failure, Kind, Result, Status};
use tokio::task::block_in_place;

use super::course::{Course, is_the_models_fault};
use super::request::Request;
use super::results::lock;
use super::spec::{Spec, Task, Terms, seeded};
use crate::config::SETTINGS_FILE;
use crate::{LOOK_AGAIN, Operations};

pub(super) struct Bench {
    runtime: Arc<Runtime>,
    variables: Variables,
    /// The lock by which a runtime owns a data directory.
    _lock: File,
}

impl Drop for Bench {
    /// Result folders are passed on, and the variables for jobs may hold a licence or a token.
    fn drop(&mut self) {
        drop(std::fs::remove_file(self.runtime.services.folders.data.join(SETTINGS_FILE)));
    }
}

impl Bench {
    pub async fn open(owner: &Services, data: &Path, spec: &Spec, task: &Task, variables: &Variables) -> Result<Self> {
        task.check_needs(&spec.routes)?;
        let (needs_python, packages, plugins) = match &task.terms {
            Terms::Contract(contract) => (contract.needs_python(), &contract.packages[..], &contract.plugins[..]),
            Terms::Request(_) => (true, &[][..], &[][..]),
        };
        if needs_python && spec.execution.python_environment.is_none() {
            // Built from here, where the user's proxy and certificates are set. The cache is shared.
            jobs::Environments::new(&owner.folders).prepare(packages, variables, |_| {}).await?;
        }
        let folders = Folders { data: data.to_owned(), cache: owner.folders.cache.clone() };
        host::create_private_folder(data)?;
        let _lock = lock(data, "runtime.lock")?;
        Given::keep_from_now_on(&folders)?;
        let services = Services {
            providers: owner.providers.clone().with_routes(spec.routes.clone()).narrowed(spec.privacy),
            // Its requests count towards the owner's usage and caps, however the trial ends.
            ledger: owner.ledger.clone(),
            ..Services::open(&folders)?
        };
        services.settings.update(|execution| Ok(std::mem::replace(execution, spec.execution.clone())))?;
        let runtime = Runtime::open(services).await?;
        for pin in plugins {
            block_in_place(|| runtime.install_plugin(&owner.plugins.package(&pin.sha256)?))?;
            runtime.enable_plugin(&pin.name, true, variables).await?;
        }
        Ok(Self { runtime, variables: variables.clone(), _lock })
    }

    /// Gives the id of its run, or of its conversation.
    pub async fn start(&self, task: &Task, seed: u32) -> Result<String> {
        let request = match &task.terms {
            Terms::Contract(contract) => return self.start_run(task, seeded(contract, seed)).await,
            Terms::Request(request) => request,
        };
        let said = Saying { text: request.request.clone(), attachments: self.stage(task, request)? };
        let opening = Opening {
            client: None,
            autonomy: Autonomy { assume_defaults: true, approves_itself: true },
            budget: request.budget,
            allow_publishing: false,
            follows: None,
            context: Vec::new(),
        };
        self.runtime.begin_conversation(said, opening, Some(self.variables.clone())).await
    }

    async fn start_run(&self, task: &Task, contract: Contract) -> Result<String> {
        self.runtime.start_run(contract, &task.folder, false, Some(self.variables.clone())).await
    }

    fn stage(&self, task: &Task, request: &Request) -> Result<Vec<String>> {
        let staging = &self.runtime.services.staging;
        let stage = |path: &String| Ok(staging.stage_path(&task.folder.join(path), Default::default())?.id);
        block_in_place(|| {
            let ids = request.attach.iter().map(stage).collect::<Result<Vec<_>>>()?;
            staging.ready(&ids).map(|_| ids)
        })
    }

    async fn tell(&self, id: &str, control: Control) -> Result<()> {
        self.runtime.engine.control(id, control, Some(self.variables.clone())).await
    }

    /// Waits until nothing is at work, and sends `control` once `is_due`.
    async fn rest(&self, id: &str, control: Control, is_due: impl Fn() -> bool) -> Result<Course> {
        let mut was_sent = false;
        while self.runtime.engine.is_busy() {
            was_sent = was_sent || (is_due() && self.tell(id, control.clone()).await.is_ok());
            tokio::time::sleep(LOOK_AGAIN).await;
        }
        block_in_place(|| Course::read(&self.runtime.services.store, id))
    }

    /// Takes the trial to its end, unless it is no longer wanted (`None`) or something is in its way.
    pub async fn see_through(&self, id: &str, is_wanted: &(impl Fn() -> bool + Sync)) -> Result<Option<Course>> {
        // What stopped it on an earlier day is tried once more.
        let ended = self.urge_on(id, !self.runtime.engine.is_busy(), is_wanted).await;
        self.runtime.services.remove_kernels(id).await.and(ended)
    }

    async fn urge_on(
        &self,
        id: &str,
        mut may_retry: bool,
        is_wanted: &(impl Fn() -> bool + Sync),
    ) -> Result<Option<Course>> {
        loop {
            let course = self.rest(id, Control::Pause, || !is_wanted()).await?;
            let history = &course.history;
            if history.status.is_terminal() || !is_wanted() {
                return Ok(history.status.is_terminal().then_some(course));
            }
            match (history.status, history.conversation.waits_for()) {
                // The end of its run has woken it meanwhile.
                (Status::Running, _) if self.runtime.engine.is_busy() => continue,
                (Status::Paused, Some(run)) => {
                    if Box::pin(self.urge_on(run, std::mem::take(&mut may_retry), is_wanted)).await?.is_some() {
                        // It refuses this if it has heard of the end by itself.
                        drop(self.tell(id, Control::Resume).await);
                    }
                    continue;
                }
                _ => {}
            }
            // With its budget spent, or a model that gives nothing usable, a trial is judged by its best so far.
            let conclude =
                if history.obstacle_to(Action::Finish).is_none() { Control::Finish } else { Control::Cancel };
            let owed = course.lost.minus(course.added());
            let is_owed = (owed.model_calls > 0 || owed.wall_seconds > 0.001) && history.closing.is_none();
            let control = match (history.status, &history.failure) {
                (Status::Paused, Some(failure)) if is_the_models_fault(failure.code) => conclude,
                (Status::BudgetExhausted, Some(_)) if !is_owed => conclude,
                (Status::BudgetExhausted, _) if may_retry || !course.is_unanswered => Control::Resume,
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
        let mut contract = match &task.terms {
            Terms::Contract(contract) => seeded(contract, task.seeds[0]),
            Terms::Request(request) => return self.stage(task, request).map(|_| "Its files can be read.".to_owned()),
        };
        let kind = contract.kind()?;
        (contract.budget.jobs, contract.budget.model_calls) = (0, 0);
        let id = self.start_run(task, contract).await?;
        // The sweep makes this folder first, and is left to the trials.
        let is_validated = || self.runtime.services.folders.data.join("solver-points").exists();
        let course = self.rest(&id, Control::Cancel, is_validated).await?;
        match (kind, &course.history.preparation) {
            (Kind::Surrogate | Kind::Objective, _) if is_validated() => {
                Ok("The solver runs, and its adapter is valid.".to_owned())
            }
            (_, Some(preparation)) => Ok(preparation.rows.map_or("Its data can be read.".to_owned(), |rows| {
                format!("Its data can be read, and {} rows are sealed for the test.", rows.test)
            })),
            _ => Err(course.failure().unwrap_or_else(|| Failure::internal("A study ended with no reason."))),
        }
    }
}

impl Operations {
    /// Copies the logs of an ended trial here as archived ones, so that they can be opened.
    pub(super) async fn adopt(&self, bench: &Bench, course: &Course) -> Result<()> {
        let (ours, theirs, _turn) =
            (&self.runtime.services.store, &bench.runtime.services.store, self.turn.lock().await);
        let mut ids = course.ids();
        ids.retain(|id| ours.counts(id).is_err());
        for id in &ids {
            theirs.set_archived(id, true).await?;
        }
        let scratch = theirs.blobs.scratch()?;
        let snapshot = block_in_place(|| {
            let snapshot = theirs.snapshot(&scratch.path().join(DATABASE_FILE))?;
            for blob in snapshot.hashes(&ids)?.iter().filter_map(|sha256| theirs.blobs.find(sha256)) {
                ours.blobs.put_file(&theirs.blobs.path(&blob))?;
            }
            Ok::<_, Failure>(snapshot)
        })?;
        for id in &ids {
            ours.import_log(&snapshot, id).await?;
        }
        Ok(())
    }
}
