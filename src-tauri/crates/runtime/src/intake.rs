//! Starting runs. Whatever can be refused is refused before a log exists.

use std::path::Path;

use attachments::Placement;
use engine::{Execution, artifact};
use host::Variables;
use indexmap::IndexMap;
use jiff::Timestamp;
use plugins::Use;
use store::Log;
use study::{
    Attachment, Contract, ExecutorName, Fact, Failure, Predecessor, Result, RunInput, RunSetup, invalid_field,
};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::Runtime;

const LARGEST_SCRIPT: u64 = 1 << 20;

/// All that a run is made from.
pub(crate) struct Makings {
    pub contract: Contract,
    pub inputs: IndexMap<String, Attachment>,
    pub scripts: IndexMap<String, String>,
    pub plan_id: Option<String>,
    pub follows: Option<Predecessor>,
    pub context: Vec<Predecessor>,
    pub assumptions: Vec<String>,
    pub user_words: Vec<String>,
    pub attended: bool,
    /// Left out, the one in the settings.
    pub executor: Option<ExecutorName>,
}

pub(crate) fn new_id(kind: &str) -> String {
    format!("{kind}-{}", hex::encode(rand::random::<[u8; 6]>()))
}

impl Runtime {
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
            let (mut scripts, mut inputs) = (IndexMap::new(), Vec::new());
            for (index, path) in
                contract.steps.iter().enumerate().filter_map(|(i, step)| Some((i, step.script.as_ref()?)))
            {
                scripts.insert(path.clone(), read_script(&format!("steps[{index}].script"), &folder.join(path))?);
            }
            for (name, path) in &contract.inputs {
                let options = contract.tables.get(name).cloned().unwrap_or_default();
                let placement = Placement { options, link: contract.linked.contains(name), ..Placement::default() };
                let (staged, variables) =
                    (self.services.staging.stage_path(&folder.join(path), placement)?, variables.clone());
                ids.push(staged.id.clone());
                let read = Handle::current().block_on(self.follow_recipes(staged, &variables.unwrap_or_default()))?;
                inputs.push(read.id.clone());
                ids.push(read.id);
            }
            let inputs = contract.inputs.keys().cloned().zip(self.services.staging.ready(&inputs)?).collect();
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
                    user_words: Vec::new(),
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

    pub(crate) fn run_log(&self, id: &str, makings: Makings) -> Result<Log> {
        let Makings {
            contract,
            inputs,
            scripts,
            plan_id,
            follows,
            context,
            assumptions,
            user_words,
            attended,
            executor,
        } = makings;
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
            user_words,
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
