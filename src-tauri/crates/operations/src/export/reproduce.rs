//! Running a crate's winning path in an empty data directory, and comparing the verdicts.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use engine::{Control, Engine, Execution, Services};
use host::archives::MIB;
use host::{Folders, Variables};
use indexmap::IndexMap;
use plugins::Package;
use runtime::Runtime;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use study::{Code, Contract, Failure, History, Kind, Metric, PluginPin, Result, Tolerance};
use tokio::task::block_in_place;
use utoipa::ToSchema;

use super::conversation::{CheckedConversation, Family};
use super::read::{Unpacked, invalid};
use super::software::{OFFER, advise};
use super::without_data::rename_scores;
use super::{CrateRecord, RECIPE_FILE};
use crate::{LOOK_AGAIN, Operations, absolute};

const LARGEST_COMPARED: u64 = 1024 * MIB;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ReproduceOptions {
    /// The share of its size by which a metric may differ.
    pub tolerance: Option<f64>,
    pub allow_packages: bool,
    /// Gives the jobs the Python, the read-only paths and the variables that the user's own jobs get.
    pub own_software: bool,
    /// The full path of each input that the crate leaves out.
    pub inputs: IndexMap<String, String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ComparedMetric {
    pub name: String,
    pub recorded: Option<f64>,
    pub reproduced: Option<f64>,
    pub matches: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ComparedFile {
    pub name: String,
    /// How it differs from the crate's, if it does.
    pub difference: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Reproduction {
    /// There is a verdict, and every metric and file matches. A recorded miss is reproduced by the same miss.
    pub ok: bool,
    /// Or that of the conversation.
    pub run_id: String,
    pub tolerance: Tolerance,
    pub metrics: Vec<ComparedMetric>,
    /// For an open analysis, whose files are its result.
    pub files: Vec<ComparedFile>,
    /// Why the new run has no verdict.
    pub failure: Option<Failure>,
    /// What differs between the two set-ups, and what the result rests on.
    pub notes: Vec<String>,
}

/// A crate that has passed its checks, and is ready to run.
pub struct CheckedCrate(Checked);

enum Checked {
    Run(Box<CheckedRun>),
    Conversation(Box<CheckedConversation>),
}

pub(super) struct CheckedRun {
    unpacked: Unpacked,
    record: CrateRecord,
    contract: Contract,
    plugins: Vec<Package>,
    /// To be installed beyond the base environment, for the steps and the plugins.
    packages: Vec<String>,
    software: Option<Execution>,
    tolerance: Tolerance,
}

/// The contract may name only members of the crate, and what the user gave.
fn point_at_inputs(contract: &mut Contract, unpacked: &Unpacked, given: &IndexMap<String, String>) -> Result<()> {
    if let Some(unknown) = given.keys().find(|name| !contract.inputs.contains_key(*name)) {
        let hint = study::suggestion(unknown, contract.inputs.keys().map(String::as_str));
        return Err(Failure::invalid_request(format!("The study has no input {unknown}."), hint));
    }
    for (name, path) in &mut contract.inputs {
        if let Some(own) = given.get(name) {
            *path = absolute(own).map(|_| own.clone())?;
        } else if !unpacked.contents.contains_key(path) {
            return Err(Failure::new(
                Code::CrateInvalid,
                format!("The crate does not hold the input {name} ({}).", super::paths::file_name(path)),
                format!("Give your copy of it. In a terminal: `scientific-agent reproduce CRATE --input {name}=PATH`."),
            ));
        }
    }
    match contract.steps.iter().filter_map(|step| step.script.as_ref()).find(|it| !unpacked.contents.contains_key(*it))
    {
        Some(script) => Err(invalid(format!("{RECIPE_FILE} names the script {script}, which is not in the crate."))),
        None if contract.steps.is_empty() => Err(invalid(format!("{RECIPE_FILE} has no steps."))),
        None => Ok(()),
    }
}

fn has_own_python(software: &Option<Execution>) -> bool {
    software.as_ref().is_some_and(|software| software.python_environment.is_some())
}

impl ReproduceOptions {
    /// What is to be installed beyond the base environment, unless the user has not allowed that.
    pub(super) fn allowed(
        &self,
        software: &Option<Execution>,
        for_code: Vec<String>,
        for_plugins: Vec<String>,
    ) -> Result<Vec<String>> {
        // Nothing is installed into the user's own environment.
        let mut packages = [if has_own_python(software) { Vec::new() } else { for_code }, for_plugins].concat();
        packages.retain(|package| !jobs::BASE_PACKAGES.contains(&package.to_lowercase().as_str()));
        if !packages.is_empty() && !self.allow_packages {
            let message = format!("The crate asks to install {}.", packages.join(", "));
            let hint = "Allow that only if you trust them. In a terminal: --allow-packages.";
            return Err(advise(Failure::new(Code::ConfirmationRequired, message, hint), self.own_software));
        }
        Ok(packages)
    }

    /// The crate has no say in how closely it must be matched.
    pub(super) fn tolerance(&self) -> Result<Tolerance> {
        let mut tolerance = Tolerance::default();
        tolerance.relative = self.tolerance.unwrap_or(tolerance.relative);
        if !(0.0..=1.0).contains(&tolerance.relative) {
            return Err(Failure::invalid_request("The tolerance is out of range.", "Give a share from 0 to 1."));
        }
        Ok(tolerance)
    }
}

impl ComparedMetric {
    pub(super) fn of(name: String, recorded: Option<f64>, reproduced: Option<f64>, tolerance: Tolerance) -> Self {
        let is_close =
            |(old, new): (f64, f64)| (new - old).abs() <= tolerance.absolute + tolerance.relative * old.abs();
        Self { name, recorded, reproduced, matches: recorded.zip(reproduced).is_some_and(is_close) }
    }
}

impl Operations {
    /// A crate without inputs lacks a published solver, which its user may have installed.
    fn plugin_of(&self, pin: &PluginPin, unpacked: &Unpacked, record: &CrateRecord) -> Result<Package> {
        let file = format!("{}.plugin.zip", pin.name);
        if let Some(path) = record.path_of("plugin", &file) {
            return Package::from_zip(&unpacked.read(path, Package::LARGEST_PACKED)?);
        }
        let mut installed = self.services.plugins.versions()?.into_iter();
        if installed.any(|it| it.sha256 == pin.sha256 && it.manifest.solver.is_some()) {
            return self.services.plugins.package(&pin.sha256);
        }
        Err(Failure::new(
            Code::CrateInvalid,
            format!("The crate does not hold the solver {}, and that version is not installed here.", pin.name),
            format!(
                "Ask for the study's artifact {file}, and install it under Plugins. In a terminal: `scientific-agent plugin install`."
            ),
        ))
    }

    /// All that can be refused before any of the crate's code runs.
    pub fn check_crate(&self, zip: impl Read, options: &ReproduceOptions) -> Result<CheckedCrate> {
        let unpacked = self.unpack_sound(zip)?;
        Ok(CheckedCrate(match unpacked.is_of_a_conversation() {
            true => Checked::Conversation(Box::new(self.check_conversation(unpacked, options)?)),
            false => Checked::Run(Box::new(self.check_run(unpacked, options)?)),
        }))
    }

    pub(super) fn check_run(&self, unpacked: Unpacked, options: &ReproduceOptions) -> Result<CheckedRun> {
        let record = unpacked.record()?;
        if record.run.metrics.is_empty() {
            let message = format!("The study ended as {} with no verdict to reproduce.", record.run.standing.status);
            return Err(Failure::new(Code::CrateInvalid, message, "Its report and events say why."));
        }
        let mut contract = unpacked.recipe()?;
        point_at_inputs(&mut contract, &unpacked, &options.inputs)?;
        // A crate that names no rules for a table was written when there were only the first.
        for name in contract.inputs.keys() {
            contract.tables.entry(name.clone()).or_default().rules.get_or_insert(1);
        }
        let plugins = contract.plugins.iter().map(|pin| self.plugin_of(pin, &unpacked, &record));
        let plugins = plugins.collect::<Result<Vec<_>>>()?;
        // A package is checked and packed anew, which another version's compressor may do with other bytes.
        contract.plugins.iter_mut().zip(&plugins).for_each(|(pin, package)| pin.sha256.clone_from(&package.sha256));
        let software = options.own_software.then(|| self.own_software()).transpose()?;
        let for_plugins = plugins.iter().flat_map(|plugin| plugin.manifest.dependencies.clone()).collect();
        let packages = options.allowed(&software, contract.packages.clone(), for_plugins)?;
        Ok(CheckedRun { unpacked, record, contract, plugins, packages, software, tolerance: options.tolerance()? })
    }

    /// The new data directory has no provider, and refuses to run a job outside the sandbox.
    /// The run is cancelled once `is_wanted` is false.
    pub async fn reproduce(
        &self,
        checked: CheckedCrate,
        variables: Variables,
        is_wanted: impl Fn() -> bool + Sync,
    ) -> Result<Reproduction> {
        match &checked.0 {
            Checked::Run(run) => {
                self.reproduce_run(run, &Family::default(), variables, &is_wanted).await.map(|(found, _)| found)
            }
            Checked::Conversation(conversation) => {
                self.reproduce_conversation(conversation, &variables, &is_wanted).await
            }
        }
    }

    /// Also gives the new run's record, as an answer of its `family` would refer to it.
    pub(super) async fn reproduce_run(
        &self,
        checked: &CheckedRun,
        family: &Family,
        variables: Variables,
        is_wanted: impl Fn() -> bool,
    ) -> Result<(Reproduction, Value)> {
        let advised = |failure| advise(failure, checked.software.is_some());
        let (found, record) = self.run_again(checked, family, variables, is_wanted).await.map_err(advised)?;
        Ok((Reproduction { failure: found.failure.map(advised), ..found }, record))
    }

    async fn run_again(
        &self,
        checked: &CheckedRun,
        family: &Family,
        variables: Variables,
        is_wanted: impl Fn() -> bool,
    ) -> Result<(Reproduction, Value)> {
        let own = &self.services.folders;
        if !checked.plugins.is_empty() || (checked.contract.needs_python() && !has_own_python(&checked.software)) {
            // Built from here, where the user's proxy and certificates are set. The cache is shared.
            jobs::Environments::new(own).prepare(&checked.packages, &variables, |_| {}).await?;
        }
        let folders = Folders { data: checked.unpacked.scratch.path().join("data"), cache: own.cache.clone() };
        host::create_private_folder(&folders.data)?;
        let runtime = Runtime::open(Services::open(&folders)?).await?;
        let services = &runtime.services;
        if let Some(software) = &checked.software {
            services.settings.update(|execution| Ok(std::mem::replace(execution, software.clone())))?;
        }
        for package in &checked.plugins {
            block_in_place(|| runtime.install_plugin(package))?;
            runtime.enable_plugin(&package.manifest.name, true, &variables).await?;
        }
        let id = runtime.start_run(checked.contract.clone(), &checked.unpacked.root(), false, Some(variables)).await?;
        let same_inputs = block_in_place(|| checked.check_inputs(services.store.open_log(&id)?.history()));
        run_while(&runtime.engine, &id, || same_inputs.is_ok() && is_wanted()).await;
        same_inputs?;
        block_in_place(|| {
            let log = services.store.open_log(&id)?;
            Ok((
                checked.compare(services, log.history())?,
                agent::record_of(&services.store.blobs, log.history(), &family.declared, family.earlier_studies)?,
            ))
        })
    }
}

async fn run_while(engine: &Arc<Engine>, id: &str, is_wanted: impl Fn() -> bool) {
    let mut is_cancelled = false;
    while engine.is_busy() {
        if !is_cancelled && !is_wanted() {
            is_cancelled = engine.control(id, Control::Cancel, None).await.is_ok();
        }
        tokio::time::sleep(LOOK_AGAIN).await;
    }
}

impl CheckedRun {
    pub fn has_input(&self, name: &str) -> bool {
        self.contract.inputs.contains_key(name)
    }

    fn check_inputs(&self, history: &History) -> Result<()> {
        // What the crate itself holds has been checked.
        let inputs = history.run().into_iter().flat_map(|run| &run.inputs);
        for (name, input) in inputs.filter(|(name, _)| Path::new(&self.contract.inputs[*name]).is_absolute()) {
            if self.record.inputs.get(name) != Some(&input.attachment.profile.sha256) {
                let message =
                    format!("{} is not the study's input {name}: its hash differs.", self.contract.inputs[name]);
                return Err(Failure::invalid_request(message, "Give the very file or folder that the study used."));
            }
        }
        Ok(())
    }

    fn compare(&self, services: &Services, history: &History) -> Result<Reproduction> {
        let (record, tolerance, blobs) = (&self.record, self.tolerance, &services.store.blobs);
        let mut state = services.store.run_state(&history.id)?;
        if let Some(verdict) = history.verdict.as_ref().filter(|_| record.without_data) {
            let mut scores = verdict.scores.clone();
            rename_scores(&record.run.contract, &mut scores);
            state.metrics = history.metrics(&scores);
        }
        let values = |metrics: &[Metric]| -> IndexMap<String, f64> {
            metrics.iter().map(|metric| (metric.score.name.clone(), metric.score.value)).collect()
        };
        let (before, now) = (values(&record.run.metrics), values(&state.metrics));
        let compared = |name: &String| {
            ComparedMetric::of(name.clone(), before.get(name).copied(), now.get(name).copied(), tolerance)
        };
        // A forecast of version 0.1.0 had no prediction intervals, and so no coverage.
        let unrecorded = now.keys().filter(|name| !before.contains_key(*name) && *name != "coverage");
        let metrics: Vec<_> = before.keys().chain(unrecorded).map(compared).collect();

        let mut files = Vec::new();
        if self.contract.kind()? == Kind::Rerun && !now.is_empty() {
            let outputs =
                record.outputs.iter().filter_map(|id| Some((record.artifacts.get(id)?, record.paths.get(id)?)));
            let newest: IndexMap<_, _> = outputs.map(|(artifact, path)| (&artifact.name, path)).collect();
            let left: IndexMap<_, _> = history
                .candidates
                .values()
                .flat_map(|step| history.outputs_of(step))
                .map(|it| (&it.name, it))
                .collect();
            for (name, path) in newest {
                let difference = match left.get(name) {
                    Some(new) => {
                        let (old, new) = (self.unpacked.read(path, LARGEST_COMPARED)?, blobs.read(&new.blob())?);
                        verdict::difference(name, &old, &new, tolerance)
                    }
                    None => Some("the new run did not leave it".to_owned()),
                };
                files.push(ComparedFile { name: name.clone(), difference });
            }
            // Of a file that the crate leaves out, only the hash is known.
            let recorded = record.outputs.iter().filter(|id| !record.paths.contains_key(*id));
            for artifact in recorded.filter_map(|id| record.artifacts.get(id)) {
                let mut all_left = history.candidates.values().flat_map(|step| history.outputs_of(step));
                let same = all_left.find(|it| it.sha256 == artifact.sha256);
                let difference =
                    same.is_none().then(|| "no new file has its hash, and the crate leaves it out".to_owned());
                files.push(ComparedFile { name: same.unwrap_or(artifact).name.clone(), difference });
            }
        }
        let lock = history.artifacts.values().rev().find(|artifact| artifact.kind == "environment");
        let lock = lock.map(|lock| blobs.read_text(&lock.blob())).transpose()?;
        let ok = metrics.iter().all(|it| it.matches) && files.iter().all(|it| it.difference.is_none());
        let mut notes = self.notes(lock.as_deref().unwrap_or_default());
        if !ok && !now.is_empty() && state.rows != record.run.rows {
            let cause = "This version divides the table otherwise, since it checks for more kinds of dependence.";
            notes.push(format!("{cause} {}", state.notes.iter().take(2).cloned().collect::<Vec<_>>().join(" ")));
        }
        if self.software.is_some() {
            notes.push("The jobs had your own software, which is no part of the crate.".to_owned());
        } else if !ok && !now.is_empty() {
            notes.push(OFFER.to_owned());
        }
        Ok(Reproduction {
            ok,
            run_id: record.run.run_id.clone(),
            tolerance,
            metrics,
            files,
            failure: state.standing.current_terminal_failure.filter(|_| now.is_empty()),
            notes,
        })
    }

    fn notes(&self, lock: &str) -> Vec<String> {
        let judges = self.plugins.iter().filter(|plugin| plugin.manifest.has_evaluator()).map(|plugin| {
            format!("The evaluator of the plugin {} came with the crate, and is its author's.", plugin.manifest.name)
        });
        changed_versions(&self.unpacked, &self.record.version, lock).into_iter().chain(judges).collect()
    }
}

/// `version` is that of the Scientific Agent which wrote the crate.
pub(super) fn changed_versions(unpacked: &Unpacked, version: &str, lock: &str) -> Vec<String> {
    let old_lock = unpacked.text("environment.lock").unwrap_or_default();
    let (before, now) = (all_versions(&old_lock, version), all_versions(lock, env!("CARGO_PKG_VERSION")));
    let changed = before.iter().filter_map(|(name, old)| {
        now.get(name).filter(|new| *new != old).map(|new| format!("The study had {name} {old}, and this run {new}."))
    });
    changed.collect()
}

fn all_versions<'a>(lock: &'a str, runtime: &'a str) -> IndexMap<String, &'a str> {
    let mut versions = report::locked_versions(lock);
    let python = lock.lines().next().and_then(|line| line.strip_prefix("# Python "));
    versions.extend(python.map(|version| ("Python".to_owned(), version)));
    versions.insert("Scientific Agent".to_owned(), runtime);
    versions
}
