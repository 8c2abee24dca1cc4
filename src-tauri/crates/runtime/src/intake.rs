//! Starting plans and runs. Whatever can be refused is refused before a log exists.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use attachments::{Kept, Placement};
use host::Variables;
use indexmap::IndexMap;
use jiff::Timestamp;
use plugins::Use;
use store::Log;
use study::{
    Attachment, Blob, Code, Contract, Draft, ExecutorName, Fact, Failure, PlanSetup, Predecessor, Result, RunInput,
    RunSetup, Status, StorageContext, invalid_field,
};
use tokio::task::block_in_place;

use engine::{Control, Execution, artifact, checked_text, no_draft};
use methods::Materials;

use crate::{Runtime, planner};

const MOST_CONTEXT: usize = 3;
const LARGEST_SCRIPT: u64 = 1 << 20;
const BEFORE_EDIT: &str = "Before the contract was edited: ";

pub struct PlanRequest {
    pub request: String,
    pub attachments: Vec<String>,
    pub assume_defaults: bool,
    pub allow_publishing: bool,
    pub follows: Option<String>,
    pub context: Vec<String>,
}

/// Each with the run's own copy, unless it is linked.
type EarlierInputs = Vec<(Attachment, Option<Blob>)>;

/// All that a run is made from.
struct Makings {
    contract: Contract,
    inputs: IndexMap<String, Attachment>,
    scripts: IndexMap<String, String>,
    plan_id: Option<String>,
    follows: Option<Predecessor>,
    context: Vec<Predecessor>,
    assumptions: Vec<String>,
    attended: bool,
    /// Left out, the one in the settings.
    executor: Option<ExecutorName>,
}

fn new_id(kind: &str) -> String {
    format!("{kind}-{}", hex::encode(rand::random::<[u8; 6]>()))
}

impl Runtime {
    pub async fn start_plan(&self, asked: PlanRequest, variables: Option<Variables>) -> Result<String> {
        let request = checked_text("request", &asked.request)?;
        if asked.context.len() > MOST_CONTEXT {
            let message = format!("A study takes at most {MOST_CONTEXT} earlier ones as context.");
            return Err(Failure::invalid_request(message, "Pick fewer."));
        }
        let setup = block_in_place(|| {
            let context = asked.context.iter().map(|id| Ok(self.predecessor(id)?.0)).collect::<Result<_>>()?;
            let (follows, inherited) = asked.follows.map(|id| self.predecessor(&id)).transpose()?.unzip();
            let new = asked.attachments.iter().map(|id| self.services.staging.get(id)).collect::<Result<Vec<_>>>()?;
            // A corrected file takes the place of the earlier one of its name.
            let mut ids = indexmap::IndexSet::new();
            for (old, original) in inherited.into_iter().flatten() {
                match new.iter().find(|it| it.name == old.name) {
                    Some(corrected) => ids.insert(corrected.id.clone()),
                    None => ids.insert(self.stage_again(old, original)?),
                };
            }
            ids.extend(asked.attachments);
            let attachments = self.services.staging.ready(&Vec::from_iter(ids))?;
            let (assume_defaults, allow_publishing) = (asked.assume_defaults, asked.allow_publishing);
            let (plugins, decks) =
                (self.services.plugins.offers()?, planner::decks(&self.services.staging, &attachments));
            Ok(PlanSetup { request, attachments, assume_defaults, allow_publishing, plugins, decks, follows, context })
        })?;
        let log =
            self.services.store.create_log(&new_id("plan"), Timestamp::now(), Fact::PlanCreated(Box::new(setup)))?;
        self.engine.launch(log, variables).await
    }

    /// A run keeps its inputs for longer than their staged copies last. Returns the id.
    fn stage_again(&self, attachment: Attachment, original: Option<Blob>) -> Result<String> {
        let id = attachment.id.clone();
        let content: Box<dyn Read> = match original {
            _ if self.services.staging.get(&id).is_ok() => return Ok(id),
            Some(blob) => {
                Box::new(File::open(self.services.store.blobs.verified_path(&blob)?).storage("read an earlier input")?)
            }
            None => Box::new(std::io::empty()),
        };
        self.services.staging.take_back(Kept::of(attachment), content).map(|_| id)
    }

    /// What a follow-up inherits.
    fn predecessor(&self, id: &str) -> Result<(Predecessor, EarlierInputs)> {
        let log = self.services.store.open_log(id)?;
        let history = log.history();
        let Some(run) = history.run().filter(|_| history.status.is_terminal()) else {
            let hint = "Steer it instead, or wait for its end.";
            return Err(Failure::new(Code::NotResumable, format!("{id} is not a run that has ended."), hint));
        };
        let chosen = history.chosen.as_ref().and_then(|id| history.candidates.get(id)).map(|it| &it.proposal);
        let predecessor = Predecessor {
            run_id: id.to_owned(),
            contract: run.contract.clone(),
            approach: chosen.map(|chosen| chosen.approach.clone()),
            script: chosen.and_then(|chosen| Some(history.artifacts.get(chosen.script.as_ref()?)?.blob())),
            tested: history.verdict.as_ref().and(history.test_rows()),
        };
        let original = |id: &Option<String>| Some(history.artifacts.get(id.as_ref()?)?.blob());
        Ok((predecessor, run.inputs.values().map(|it| (it.attachment.clone(), original(&it.artifact))).collect()))
    }

    /// Replaces a plan's draft with the user's own version of it.
    pub async fn redraft(&self, id: &str, contract: Contract) -> Result<()> {
        let plan = self.services.store.plan_state(id)?;
        let services = &self.services;
        let materials =
            Materials { staging: &services.staging, blobs: &services.store.blobs, plugins: &services.plugins };
        let mut draft = block_in_place(|| methods::review(&materials, &plan.attachments, contract, Vec::new()))?;
        if let Some(earlier) = plan.draft {
            carry_over(earlier, &mut draft);
        }
        self.engine.control(id, Control::Redraft(Box::new(draft)), None).await
    }

    /// The id of the plan's run. Approving twice gives the same run.
    pub async fn approve(&self, id: &str, attended: bool, variables: Option<Variables>) -> Result<String> {
        let _approving = self.approving.lock().await;
        let _storing = self.services.store.blobs.storing();
        let plan = self.services.store.plan_state(id)?;
        if let Some(run_id) = plan.run_id {
            return Ok(run_id);
        }
        let draft = plan.draft.filter(|_| plan.standing.status == Status::AwaitingInput).ok_or_else(|| no_draft(id))?;
        let ids: Vec<_> = plan.attachments.iter().map(|attachment| attachment.id.clone()).collect();
        // The run takes its name from the plan, so a crash between the two commits cannot lead to a second run.
        let run_id = id.replacen("plan", "run", 1);
        if self.services.store.run_state(&run_id).is_err() {
            self.enable_for(
                &draft.contract,
                attended,
                &variables.clone().unwrap_or_else(|| self.engine.variables_of(id)),
            )
            .await?;
            let log = block_in_place(|| {
                let inputs = methods::inputs_of(&draft.contract, &self.services.staging.ready(&ids)?)?;
                let earlier = self
                    .services
                    .store
                    .open_log(id)?
                    .history()
                    .plan()
                    .map(|it| (it.follows.clone(), it.context.clone()));
                let (follows, context) = earlier.unwrap_or_default();
                let (contract, plan_id) = (draft.contract, Some(id.to_owned()));
                self.run_log(
                    &run_id,
                    Makings {
                        contract,
                        inputs,
                        scripts: IndexMap::new(),
                        plan_id,
                        follows,
                        context,
                        assumptions: draft.assumptions,
                        attended,
                        executor: None,
                    },
                )
            })?;
            self.engine.launch(log, variables.or_else(|| Some(self.engine.variables_of(id)))).await?;
        }
        self.engine.control(id, Control::Approved { run_id: run_id.clone() }, None).await?;
        Ok(run_id)
    }

    /// Runs a written contract, whose paths are relative to `folder`.
    pub async fn start_run(
        &self,
        contract: Contract,
        folder: &Path,
        attended: bool,
        variables: Option<Variables>,
    ) -> Result<String> {
        self.start_run_on(None, contract, folder, attended, variables).await
    }

    pub async fn start_run_on(
        &self,
        executor: Option<ExecutorName>,
        contract: Contract,
        folder: &Path,
        attended: bool,
        variables: Option<Variables>,
    ) -> Result<String> {
        let (_storing, mut ids) = (self.services.store.blobs.storing(), Vec::new());
        let log = block_in_place(|| {
            let contract = self.services.plugins.pin(contract, Use::Run)?;
            let mut scripts = IndexMap::new();
            for (index, path) in
                contract.steps.iter().enumerate().filter_map(|(i, step)| Some((i, step.script.as_ref()?)))
            {
                scripts.insert(path.clone(), read_script(&format!("steps[{index}].script"), &folder.join(path))?);
            }
            for (name, path) in &contract.inputs {
                let options = contract.tables.get(name).cloned().unwrap_or_default();
                let placement = Placement { options, link: contract.linked.contains(name), ..Placement::default() };
                ids.push(self.services.staging.stage_path(&folder.join(path), placement)?.id);
            }
            let inputs = contract.inputs.keys().cloned().zip(self.services.staging.ready(&ids)?).collect();
            self.run_log(
                &new_id("run"),
                Makings {
                    contract,
                    inputs,
                    scripts,
                    plan_id: None,
                    follows: None,
                    context: Vec::new(),
                    assumptions: Vec::new(),
                    attended,
                    executor,
                },
            )
        });
        // No log names the copies of a refused run, so no purge would find them.
        let log =
            log.inspect_err(|_| block_in_place(|| ids.iter().for_each(|id| drop(self.services.staging.remove(id)))))?;
        self.engine.launch(log, variables).await
    }

    fn run_log(&self, id: &str, makings: Makings) -> Result<Log> {
        let Makings { contract, inputs, scripts, plan_id, follows, context, assumptions, attended, executor } = makings;
        let executor = executor.map_or_else(|| self.services.settings.read().map(|it: Execution| it.executor), Ok)?;
        if executor == ExecutorName::Slurm {
            jobs::find_slurm()?;
        }
        for (index, package) in contract.packages.iter().enumerate() {
            let refusal = |cause: Failure| invalid_field(&format!("packages[{index}]"), cause.message, cause.hint);
            jobs::check_package(package).map_err(refusal)?;
        }
        let contract = methods::settle(self.services.plugins.pin(contract, Use::Run)?, &inputs)?;
        let (blobs, mut artifacts) = (&self.services.store.blobs, Vec::new());
        let mut keep = |name: &str, kind, blob| {
            artifacts.push(artifact(None, name, kind, blob, Vec::new()));
            artifacts[artifacts.len() - 1].id.clone()
        };
        keep("contract.yaml", "contract", blobs.put(contract.to_yaml()?.as_bytes())?);
        for pin in &contract.plugins {
            keep(
                &format!("{}.plugin.zip", pin.name),
                "plugin",
                blobs.put(self.services.plugins.package(&pin.sha256)?.zip.as_slice())?,
            );
        }
        let mut setup = RunSetup {
            contract_sha256: contract.sha256(),
            contract,
            inputs: IndexMap::new(),
            scripts: IndexMap::new(),
            plan_id,
            follows,
            context,
            assumptions,
            attended,
            executor,
        };
        for (name, attachment) in inputs {
            let original = (!attachment.linked)
                .then(|| blobs.put_file(&self.services.staging.content(&attachment)))
                .transpose()?;
            let artifact = original.map(|blob| keep(&attachment.name, "input", blob));
            setup.inputs.insert(name, RunInput { attachment, artifact });
        }
        for (path, text) in scripts {
            let name = path.rsplit(['/', '\\']).next().unwrap_or(&path).to_owned();
            setup.scripts.insert(path, keep(&name, "script", blobs.put(text.as_bytes())?));
        }
        let now = Timestamp::now();
        let mut log = self.services.store.create_log(id, now, Fact::RunCreated(Box::new(setup)))?;
        artifacts.into_iter().for_each(|artifact| log.append(now, &Fact::ArtifactStored(artifact)));
        Ok(log)
    }
}

/// Nothing tells which assumptions an edit has settled, so all of them stay.
fn carry_over(earlier: Draft, draft: &mut Draft) {
    let assumed = earlier.assumptions.iter().map(|text| text.strip_prefix(BEFORE_EDIT).unwrap_or(text));
    let kept: Vec<_> = assumed.filter(|text| !draft.assumptions.iter().any(|new| new == text)).collect();
    draft.assumptions.extend(kept.into_iter().map(|text| format!("{BEFORE_EDIT}{text}")));
    if earlier.contract.solver == draft.contract.solver {
        draft.exhibits = earlier.exhibits;
    }
}

fn read_script(field: &str, path: &Path) -> Result<String> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        let hint = "Give the path, relative to the contract, of a Python file in UTF-8 of up to 1 MiB.";
        invalid_field(field, format!("{} cannot be read: {cause}", path.display()), hint)
    };
    match path.metadata() {
        Ok(file) if !file.is_file() || file.len() > LARGEST_SCRIPT => {
            Err(unreadable(&"it is too large, or not a file"))
        }
        _ => std::fs::read_to_string(path).map_err(|cause| unreadable(&cause)),
    }
}
