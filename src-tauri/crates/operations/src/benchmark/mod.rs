//! Measuring models and settings on research tasks: many isolated trials, their integrity, and a report.

mod course;
mod integrity;
mod outline;
mod pass;
mod report;
mod request;
mod results;
mod sealed;
mod spec;
mod suite;
mod trial;
mod words;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use host::Variables;
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result};
use tokio::task::block_in_place;
use utoipa::ToSchema;

pub use outline::Outline;
pub use pass::Pass;
pub use report::{Benchmark, Tally, Trial, TrialOutcome};
pub use suite::SuiteCopy;

use self::results::Results;
use self::spec::Spec;
use self::trial::Bench;
use crate::{Check, CheckStatus, Checkup, Operations};

const REPORT_FILE: &str = "report.json";

/// Paths are given in full, as they are on the runtime's machine.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BenchmarkRequest {
    pub spec: String,
    /// The result folder. Left out, it is under `results` beside the spec.
    pub out: Option<String>,
    /// In place of the spec's config.
    pub config: Option<String>,
    /// It serves every route, in place of the config's models.
    pub provider: Option<String>,
    pub model: Option<String>,
    /// The tasks to run now. Left out, all.
    #[serde(default)]
    pub only: Vec<String>,
    /// Those of the spec's seeds to run now. Left out, all.
    #[serde(default)]
    pub seeds: Vec<u32>,
}

impl BenchmarkRequest {
    fn selects(&self, task: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|name| name == task)
    }

    fn selects_trial(&self, task: &str, seed: u32) -> bool {
        self.selects(task) && (self.seeds.is_empty() || self.seeds.contains(&seed))
    }
}

#[derive(Default)]
pub(crate) struct Progress {
    slot: String,
    is_stopping: bool,
}

/// The benchmarks at work, by id.
pub(crate) type Running = parking_lot::Mutex<HashMap<String, Progress>>;

fn id_of(spec: &Spec) -> String {
    format!("benchmark-{}", &spec::sha256_of(&spec.results.to_string_lossy().into())[..12])
}

impl Operations {
    /// A file for each benchmark that was run from here, with the path of its result folder.
    fn benchmark_index(&self) -> PathBuf {
        self.services.folders.data.join("benchmarks")
    }

    /// Tries each task's data and dependencies. It calls no model, and makes no result folder.
    pub async fn prepare_benchmark(&self, request: &BenchmarkRequest, variables: &Variables) -> Result<Checkup> {
        let services = &self.services;
        let spec = block_in_place(|| Spec::read(services, request))?;
        let parts = block_in_place(|| spec.parts(&services.providers));
        // A task whose file is missing says so below, beside all else that is.
        parts.map_or(Ok(()), |parts| Results::check(&spec.results, parts))?;
        // Whatever the user allows their own studies, a trial's rows are sealed.
        let sandbox = jobs::try_sandbox(&services.folders).await;
        let mut checks = vec![Check::new("sandbox", sandbox.map(|name| format!("Jobs run under {name}.")))];
        let keys = if spec.routes.is_empty() { Vec::new() } else { services.providers.key_statuses(variables).await? };
        let keys = keys.into_iter().filter(|key| spec.models().any(|choice| choice.provider == key.provider));
        checks.extend(keys.map(Check::of_key));
        for task in spec.tasks.iter().filter(|task| request.selects(&task.name)) {
            let scratch = services.store.blobs.scratch()?;
            let rehearsal =
                async { Bench::open(services, scratch.path(), &spec, task, variables).await?.rehearse(task).await };
            let mut check = Check::new(&task.name, rehearsal.await);
            if task.optional && check.status == CheckStatus::Failed {
                check.status = CheckStatus::Warning;
            }
            checks.push(check);
        }
        Ok(checks.into())
    }

    /// All that can be refused before a trial runs. Trials that have ended are checked again.
    pub fn open_benchmark(self: &Arc<Self>, request: BenchmarkRequest) -> Result<Pass> {
        let spec = Spec::read(&self.services, &request)?;
        let (id, folder) = (id_of(&spec), spec.results.to_string_lossy().into_owned());
        let pass = Pass::open(self.clone(), id.clone(), request, spec)?;
        host::create_private_folder(&self.benchmark_index())?;
        host::write_private_file(&self.benchmark_index().join(id), folder.as_bytes()).map(|()| pass)
    }

    /// Says which slot a benchmark is at, and gives whether it is still wanted.
    fn note_benchmark(&self, id: &str, slot: &str) -> bool {
        self.benchmarks.lock().get_mut(id).is_some_and(|progress| {
            slot.clone_into(&mut progress.slot);
            !progress.is_stopping
        })
    }

    /// The trial at work is paused, as a run is.
    pub fn stop_benchmark(&self, id: &str) -> Result<Benchmark> {
        self.benchmarks.lock().entry(id.to_owned()).and_modify(|progress| progress.is_stopping = true);
        self.benchmark(id)
    }

    pub fn benchmark(&self, id: &str) -> Result<Benchmark> {
        // Before the report is read, so that one with no activity is the last.
        let activity = self.benchmarks.lock().get(id).map(|progress| match progress {
            Progress { is_stopping: true, .. } => "Stopping".to_owned(),
            Progress { slot, .. } => format!("Running {slot}").trim_end().to_owned(),
        });
        let read = || {
            let is_an_id = id.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
            let folder = std::fs::read_to_string(is_an_id.then(|| self.benchmark_index().join(id))?).ok()?;
            serde_json::from_slice(&std::fs::read(Path::new(&folder).join(REPORT_FILE)).ok()?).ok()
        };
        let as_of_now = |report: Benchmark| {
            let unfinished =
                report.trials.iter().any(|it| report.request.selects_trial(&it.task, it.seed) && !it.has_ended());
            Benchmark { activity, unfinished, ..report }
        };
        read().map(as_of_now).ok_or_else(|| {
            let hint = "Its result folder may have been moved. Run the benchmark again with the new one. In a terminal: --out DIR.";
            Failure::new(Code::NotFound, format!("There is no benchmark {id}."), hint)
        })
    }

    /// Reads nothing of those that have ended, so it can be asked often.
    pub fn running_benchmarks(&self) -> Vec<Benchmark> {
        let ids: Vec<_> = self.benchmarks.lock().keys().cloned().collect();
        ids.iter().filter_map(|id| self.benchmark(id).ok()).collect()
    }

    /// The latest to be started first. One whose result folder is gone is left out.
    pub fn benchmarks(&self) -> Vec<Benchmark> {
        let mut entries: Vec<_> = std::fs::read_dir(self.benchmark_index()).into_iter().flatten().flatten().collect();
        entries.sort_by_cached_key(|entry| std::cmp::Reverse(entry.metadata().and_then(|file| file.modified()).ok()));
        entries.iter().filter_map(|entry| self.benchmark(entry.file_name().to_str()?).ok()).collect()
    }
}
