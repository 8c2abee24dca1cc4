//! A benchmark's spec and its config: reading them, and hashing all that decides a result.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use engine::{Execution, Services};
use gate::Privacy;
use indexmap::IndexMap;
use plugins::Use;
use providers::{Choice, Providers, RouteSetting, Routes};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use study::{Code, Contract, ExecutorName, Failure, Result, Route, suggestion};
use utoipa::ToSchema;

use super::BenchmarkRequest;
use super::request::Request;
use crate::{absolute, read_contract};

const MOST_TRIALS: usize = 10_000;
const LONGEST_NAME: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Difficulty {
    Easy,
    Medium,
    Hard,
}

impl std::fmt::Display for Difficulty {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenSpec {
    name: String,
    config: Option<String>,
    seeds: Vec<u32>,
    tasks: Vec<WrittenTask>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenTask {
    name: String,
    difficulty: Difficulty,
    contract: Option<String>,
    request: Option<String>,
    seeds: Option<Vec<u32>>,
    #[serde(default)]
    optional: bool,
    #[serde(default)]
    needs: Vec<Need>,
}

/// A dependency that the user puts in place. It is not frozen, so it can be added to a benchmark that has begun.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Need {
    path: PathBuf,
    install: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    provider: Option<String>,
    model: Option<String>,
    routes: Routes,
    privacy: Privacy,
    execution: WrittenExecution,
    budget: Map<String, Value>,
    job: Map<String, Value>,
    search: Option<Value>,
}

/// A spec may come from anyone, so what jobs can read and what runs before them stay the user's own settings.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenExecution {
    executor: Option<ExecutorName>,
    parallel_jobs: Option<usize>,
    silence_timeout_seconds: Option<u64>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Terms {
    Contract(Box<Contract>),
    Request(Request),
}

pub(super) struct Task {
    pub name: String,
    pub difficulty: Difficulty,
    pub seeds: Vec<u32>,
    pub optional: bool,
    pub terms: Terms,
    /// What the paths of its terms are relative to.
    pub folder: PathBuf,
    needs: Vec<Need>,
}

pub(super) struct Spec {
    pub name: String,
    pub tasks: Vec<Task>,
    /// Each choice names its model. Empty for the built-in capabilities alone.
    pub routes: Routes,
    /// What both the config and the user's own settings allow.
    pub privacy: Privacy,
    pub execution: Execution,
    pub results: PathBuf,
}

fn invalid(place: impl std::fmt::Display, cause: impl std::fmt::Display, hint: impl Into<String>) -> Failure {
    Failure::new(Code::InvalidBenchmark, format!("{place}: {cause}"), hint)
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = read_contract(path).map_err(|failure| Failure { code: Code::InvalidBenchmark, ..failure })?;
    let refusal = |cause: &dyn std::fmt::Display| {
        invalid(path.display(), cause, "The manual's page on benchmarks lists every field.")
    };
    let options = serde_saphyr::options! { strict_booleans: true };
    let value: Value = serde_saphyr::from_str_with_options(&text, options).map_err(|cause| refusal(&cause))?;
    // A config of comments alone is the default one.
    serde_path_to_error::deserialize(if value.is_null() { json!({}) } else { value }).map_err(|cause| refusal(&cause))
}

fn beside(file: &Path, relative: impl AsRef<Path>) -> PathBuf {
    file.parent().unwrap_or(file).join(relative)
}

/// Links are followed as far as the path exists.
fn real(path: &Path) -> PathBuf {
    let resolve = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned()).components().collect()
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_".contains(character)
}

pub(super) fn sha256_of(value: &Value) -> String {
    hex::encode(Sha256::digest(value.to_string()))
}

impl Spec {
    pub fn read(services: &Services, request: &BenchmarkRequest) -> Result<Self> {
        let path = absolute(&request.spec)?;
        let written: WrittenSpec = read(path)?;
        let config_path = match &request.config {
            Some(given) => Some(absolute(given)?.to_owned()),
            None => written.config.map(|relative| beside(path, relative)),
        };
        let mut config: Config = config_path.as_deref().map(read).transpose()?.unwrap_or_default();
        let (WrittenExecution { executor, parallel_jobs, silence_timeout_seconds }, own) =
            (std::mem::take(&mut config.execution), services.settings.read::<Execution>()?);
        let executor = executor.unwrap_or(own.executor);
        let execution = Execution { executor, parallel_jobs, silence_timeout_seconds, ..own };
        execution.check()?;
        if request.provider.is_some() {
            (config.provider, config.model, config.routes) = (request.provider.clone(), None, Routes::new());
        }
        config.model = request.model.clone().or(config.model);
        let routes = config.routes(&services.providers)?;

        let task = |task: WrittenTask| {
            let name = task.name.clone();
            Task::read(services, path, task, &written.seeds, &config)
                .map_err(|failure| Failure { message: format!("The task {name}: {}", failure.message), ..failure })
        };
        let tasks = written.tasks.into_iter().map(task).collect::<Result<Vec<_>>>()?;
        let results = match &request.out {
            Some(folder) => absolute(folder)?.to_owned(),
            None => {
                let stems = [Some(path), config_path.as_deref()].into_iter().flatten().filter_map(Path::file_stem);
                let stems = stems.map(|stem| stem.to_string_lossy().into_owned());
                let parts: Vec<_> = stems.chain(request.provider.clone()).chain(request.model.clone()).collect();
                beside(path, "results").join(parts.join("-").replace(|it| !is_plain(it), "-"))
            }
        };
        let privacy = services.providers.gate().privacy()?.and(config.privacy);
        let spec = Self { name: written.name, tasks, routes, privacy, execution, results: real(&results) };
        spec.check(request).map(|()| spec)
    }

    fn check(&self, request: &BenchmarkRequest) -> Result<()> {
        let trials: usize = self.tasks.iter().map(|task| task.seeds.len()).sum();
        if !(1..=MOST_TRIALS).contains(&trials) {
            return Err(invalid("tasks", format!("they make {trials} trials"), format!("List 1 to {MOST_TRIALS}.")));
        }
        let mut names = HashSet::new();
        for task in &self.tasks {
            // Each names a folder, and some file systems ignore case.
            if !names.insert(task.name.to_lowercase()) {
                return Err(invalid("tasks", format!("{} is listed twice", task.name), "Give each its own name."));
            }
            if let Some(input) = task.files().find(|input| self.results.starts_with(real(input))) {
                let cause = format!("it lies in {}, which the jobs of {} get", input.display(), task.name);
                return Err(invalid("The result folder", cause, "Choose another. In a terminal: --out DIR."));
            }
        }
        let has_seed = |seed: &u32| self.tasks.iter().any(|task| task.seeds.contains(seed));
        if let Some(seed) = request.seeds.iter().find(|seed| !has_seed(seed)) {
            return Err(invalid("seeds", format!("no task has the seed {seed}"), "Choose among those of the spec."));
        }
        let known = || self.tasks.iter().map(|task| task.name.as_str());
        match request.only.iter().find(|name| known().all(|known| known != *name)) {
            Some(name) => Err(invalid("--only", format!("there is no task {name}"), suggestion(name, known()))),
            None => Ok(()),
        }
    }

    pub fn models(&self) -> impl Iterator<Item = &Choice> {
        self.routes.values().flat_map(RouteSetting::choices)
    }

    /// What is measured. It follows from the config, so that no report passes for another kind.
    pub fn label(&self) -> String {
        let describe = |choice: &Choice| match choice.model.as_deref().unwrap_or_default() {
            "" => format!("the default model at {}", choice.provider),
            model => format!("{model} at {}", choice.provider),
        };
        let models = Vec::from_iter(self.models().map(describe).collect::<indexmap::IndexSet<_>>());
        match models.is_empty() {
            true => "Built-in capabilities alone, with no model".to_owned(),
            false => format!("Built-in capabilities and {}", models.join(", ")),
        }
    }

    /// A provider's address, key, prices and patience may change, since mending those is how an outage ends.
    pub fn config_sha256(&self, providers: &Providers) -> Result<String> {
        let manner = |choice: &Choice| {
            let provider = providers.get(&choice.provider)?.provider;
            let manner = [json!(provider.format), json!(provider.structured), json!(provider.max_output_tokens)];
            Ok(Value::from_iter(manner.into_iter().chain(provider.reasoning_effort.map(|effort| json!(effort)))))
        };
        let manners = self.models().map(manner).collect::<Result<Vec<_>>>()?;
        let Execution { executor, parallel_jobs, silence_timeout_seconds, python_environment, .. } = &self.execution;
        let execution = json!([executor, parallel_jobs, silence_timeout_seconds, python_environment]);
        Ok(sha256_of(&json!([self.routes, manners, self.privacy, execution])))
    }

    /// The hash of each part, under the name by which a refusal calls it.
    pub fn parts(&self, providers: &Providers) -> Result<IndexMap<String, String>> {
        let mut parts = IndexMap::from([
            ("the version of Scientific Agent".to_owned(), env!("CARGO_PKG_VERSION").to_owned()),
            ("the name".to_owned(), self.name.clone()),
            (CONFIG_PART.to_owned(), self.config_sha256(providers)?),
        ]);
        for task in &self.tasks {
            parts.insert(task.part(), task.sha256()?);
        }
        Ok(parts)
    }
}

pub(super) const CONFIG_PART: &str = "the models or the settings";

impl Config {
    fn routes(&self, providers: &Providers) -> Result<Routes> {
        if self.provider.is_none() && self.model.is_some() {
            return Err(invalid(
                "model",
                "no provider is named for it",
                "Name one of Settings → Providers. In a terminal: `provider list`.",
            ));
        }
        let mut routes = self.routes.clone();
        if let Some(provider) = &self.provider {
            let first = Choice { provider: provider.clone(), model: self.model.clone() };
            for route in [Route::Reasoning, Route::Coding, Route::Summarising] {
                routes.entry(route).or_insert_with(|| RouteSetting { first: first.clone(), fallbacks: Vec::new() });
            }
        }
        if !routes.is_empty() && !routes.contains_key(&Route::Coding) {
            return Err(invalid("routes", "none serves coding, so no model would be asked", "Add it, or a provider."));
        }
        for choice in routes.values_mut().flat_map(|it| std::iter::once(&mut it.first).chain(&mut it.fallbacks)) {
            choice.model.get_or_insert(providers.get(&choice.provider)?.provider.model);
        }
        Ok(routes)
    }

    /// What a contract or a request says itself goes first.
    fn lay_under(&self, terms: &mut Map<String, Value>, is_a_contract: bool) {
        for (field, base) in [("budget", &self.budget)].into_iter().chain(is_a_contract.then_some(("job", &self.job))) {
            if let Value::Object(own) = terms.entry(field).or_insert(json!({})) {
                *own = base.clone().into_iter().chain(std::mem::take(own)).collect();
            }
        }
        if let Some(search) = self.search.clone().filter(|_| is_a_contract && !terms.contains_key("steps")) {
            terms.entry("search").or_insert(search);
        }
    }
}

fn read_request(path: &Path, fields: Value) -> Result<Request> {
    let refusal = |cause: &dyn std::fmt::Display, hint| Err(invalid(path.display(), cause, hint));
    let request: Request = match serde_path_to_error::deserialize(fields) {
        Ok(request) => request,
        Err(cause) => return refusal(&cause, "The manual's page on benchmarks lists every field."),
    };
    if !request.has_sound_expectations() {
        return refusal(&"it expects nothing, or a tolerance is below zero", "List each value under expect.");
    }
    if request.attach.iter().any(|attached| real(path).starts_with(real(&beside(path, attached)))) {
        return refusal(&"it attaches itself, with the expected values", "Move it out of the attached folder.");
    }
    engine::checked_text("request", &request.request).map(|_| request)
}

impl Task {
    fn read(services: &Services, spec: &Path, written: WrittenTask, seeds: &[u32], config: &Config) -> Result<Self> {
        let WrittenTask { name, difficulty, optional, mut needs, .. } = written;
        if name.is_empty() || name.len() > LONGEST_NAME || !name.chars().all(is_plain) {
            let hint = format!("Use up to {LONGEST_NAME} letters, digits, - and _.");
            return Err(invalid("name", "it cannot name a folder", hint));
        }
        let seeds = written.seeds.unwrap_or_else(|| seeds.to_vec());
        if seeds.is_empty() || HashSet::<&u32>::from_iter(&seeds).len() < seeds.len() {
            return Err(invalid("seeds", "there are none, or one is listed twice", "List them as in [0, 1, 2]."));
        }
        let (path, is_a_contract) = match (written.contract, written.request) {
            (Some(file), None) => (beside(spec, file), true),
            (None, Some(file)) => (beside(spec, file), false),
            _ => return Err(invalid("contract", "a task needs either this or a request", "Give the path of one.")),
        };
        let mut fields = read(&path)?;
        config.lay_under(&mut fields, is_a_contract);
        let terms = match is_a_contract {
            true => Terms::Contract(Box::new(services.plugins.read_contract(Value::Object(fields), Use::Run)?)),
            false => Terms::Request(read_request(&path, Value::Object(fields))?),
        };
        needs.iter_mut().for_each(|need| need.path = beside(spec, &need.path));
        Ok(Self { name, difficulty, seeds, optional, terms, folder: beside(&path, ""), needs })
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        let named: Vec<_> = match &self.terms {
            Terms::Contract(it) => it.inputs.values().chain(it.steps.iter().flat_map(|step| &step.script)).collect(),
            Terms::Request(it) => it.attach.iter().collect(),
        };
        named.into_iter().map(|relative| self.folder.join(relative))
    }

    pub fn part(&self) -> String {
        format!("the task {}", self.name)
    }

    /// Covers its terms, with the config's defaults, and the content of every file that they name.
    pub fn sha256(&self) -> Result<String> {
        let needs: Vec<_> = self.needs.iter().map(|need| real(&need.path)).collect();
        let mut files = Vec::new();
        for root in self.files().map(|root| real(&root)) {
            let unreadable = |cause: &dyn std::fmt::Display| {
                let cause = format!("{} cannot be read: {cause}", root.display());
                invalid(format!("The task {}", self.name), cause, "Put it there, or correct its path.")
            };
            let entries = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter();
            for entry in entries.filter_entry(|entry| !needs.iter().any(|need| entry.path() == need)) {
                match entry {
                    Ok(entry) if entry.file_type().is_file() => {
                        let file = std::fs::File::open(entry.path());
                        let blob = file.and_then(|file| host::copy_and_hash(file, std::io::sink()));
                        let name = entry.path().strip_prefix(&root).unwrap_or(&root).to_string_lossy().into_owned();
                        files.push((name, blob.map_err(|cause| unreadable(&cause))?.sha256));
                    }
                    Err(cause) if !needs.contains(&root) => return Err(unreadable(&cause)),
                    _ => {}
                }
            }
        }
        Ok(sha256_of(&json!([self.difficulty, self.seeds, self.optional, self.terms, files])))
    }

    pub fn check_needs(&self, routes: &Routes) -> Result<()> {
        if matches!(self.terms, Terms::Request(_)) && !routes.contains_key(&Route::Reasoning) {
            let hint = "Choose a model, or name a provider in the config. In a terminal: --provider NAME.";
            return Err(Failure::new(Code::DependencyMissing, "A request needs a model for reasoning.", hint));
        }
        let Some(Need { path, install }) = self.needs.iter().find(|need| !need.path.exists()) else { return Ok(()) };
        Err(Failure::new(Code::DependencyMissing, format!("{} is missing.", path.display()), install.trim()))
    }
}

/// A seed moves the split of a table, and the sweep of a solver.
pub(super) fn seeded(contract: &Contract, seed: u32) -> Contract {
    let mut contract = contract.clone();
    contract.holdout.iter_mut().for_each(|holdout| holdout.seed = seed.into());
    contract.solver.iter_mut().for_each(|solver| solver.sweep.seed = seed);
    contract
}
