//! `benchmark`: measuring models and settings on research tasks.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args};
use client::Client;
use operations::benchmark::{Benchmark as Report, BenchmarkRequest, Outline, SuiteCopy, Tally, TrialOutcome};
use operations::{CheckStatus, Checkup};
use serde_json::json;
use study::{Failure, Result};

use super::storage::exit;
use crate::session::Session;
use crate::{Exit, show};

const LOOK_AGAIN: Duration = Duration::from_millis(200);

const OF_A_SPEC: [&str; 8] = ["out", "config", "provider", "model", "only", "seed", "prepare_only", "detach"];

#[derive(Args)]
#[command(group(ArgGroup::new("action").required(true).args(["spec", "copy_suite", "list", "show", "stop"])))]
pub struct Benchmark {
    /// A spec in YAML or JSON. Running it again resumes it
    spec: Option<PathBuf>,
    /// The result folder [default: under `results` beside the spec]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// In place of the spec's config
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The provider to measure, in place of the config's models
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// In place of that provider's own model
    #[arg(long)]
    model: Option<String>,
    /// Run just this task now
    #[arg(long, value_name = "TASK")]
    only: Vec<String>,
    /// Run just this one of the spec's seeds now
    #[arg(long)]
    seed: Vec<u32>,
    /// Check the data and the dependencies, and run no trial
    #[arg(long, conflicts_with = "detach")]
    prepare_only: bool,
    /// Return as soon as it has started
    #[arg(long)]
    detach: bool,
    /// Write the shipped suite into a new folder
    #[arg(long, value_name = "DIR", conflicts_with_all = OF_A_SPEC)]
    copy_suite: Option<PathBuf>,
    /// List the benchmarks that were run from this data directory
    #[arg(long, conflicts_with_all = OF_A_SPEC)]
    list: bool,
    /// Follow one to its end, and show its report
    #[arg(long, value_name = "ID", conflicts_with_all = OF_A_SPEC)]
    show: Option<String>,
    /// Pause its trial, and start no other
    #[arg(long, value_name = "ID", conflicts_with_all = OF_A_SPEC)]
    stop: Option<String>,
}

fn in_full(path: Option<PathBuf>) -> Result<Option<String>> {
    let refusal = |cause| Failure::invalid_request(format!("A path cannot be used: {cause}"), "Give another.");
    path.map(|path| Ok(std::path::absolute(path).map_err(refusal)?.to_string_lossy().into_owned())).transpose()
}

impl Benchmark {
    pub fn run(self, session: &Session) -> Result<Exit> {
        if let Some(path) = in_full(self.copy_suite)? {
            let spec = SuiteCopy { path }.write()?;
            session.output.result(&spec, || format!("Next: scientific-agent benchmark {} --prepare-only", spec.path));
            return Ok(Exit::Done);
        }
        let client = session.connect()?;
        if let Some(id) = self.show {
            return follow(session, &client, client.get(&format!("/benchmarks/{}", Client::encode(&id)))?);
        }
        if let Some(id) = self.stop {
            let report: Report = client.post(&format!("/benchmarks/{}/stop", Client::encode(&id)), &())?;
            session.output.result(&report, || format!("{id} starts nothing new. Run its spec again to resume it."));
            return Ok(Exit::Done);
        }
        let Some(spec) = in_full(self.spec)? else { return list(session, &client) };
        let Self { provider, model, only, seed: seeds, .. } = self;
        let request = BenchmarkRequest {
            spec,
            out: in_full(self.out)?,
            config: in_full(self.config)?,
            provider,
            model,
            only,
            seeds,
        };
        if self.prepare_only {
            session.output.note("Trying each task's data and dependencies.");
            let checkup: Checkup = client.post("/benchmarks/prepare", &request)?;
            session.output.result(&checkup, || readiness(&checkup));
            return Ok(exit(checkup.ok));
        }
        let Outline { trials, most_usd, .. } = client.post("/benchmarks/outline", &request)?;
        let report: Report = client.post("/benchmarks", &request)?;
        session.output.note(&format!("Trials: {trials}. Their budgets allow ${most_usd:.2} in all."));
        let started = format!("Started {0}. It goes on until its end, or `benchmark --stop {0}`.", report.id);
        if self.detach {
            session.output.result(&report, || started);
            return Ok(Exit::Done);
        }
        session.output.note(&started);
        follow(session, &client, report)
    }
}

fn list(session: &Session, client: &Client) -> Result<Exit> {
    let items: Vec<Report> = client.list("/benchmarks")?;
    let row = |it: &Report| {
        [it.id.clone(), it.name.clone(), it.label.clone(), it.activity.clone().unwrap_or_else(|| it.headline.clone())]
    };
    let table = || show::table(["Id", "Name", "Measured", "Result"], items.iter().map(row));
    session.output.result(&json!({"items": items}), table);
    Ok(Exit::Done)
}

fn readiness(checkup: &Checkup) -> String {
    let rows = checkup.checks.iter().map(|check| {
        let state = match check.status {
            CheckStatus::Passed => "ready",
            CheckStatus::Warning => "optional, will not run",
            CheckStatus::Failed => "NOT READY",
        };
        [
            check.name.clone(),
            state.to_owned(),
            format!("{} {}", check.message, check.hint.as_deref().unwrap_or_default()),
        ]
    });
    show::table(["Task", "State", ""], rows)
}

fn follow(session: &Session, client: &Client, mut report: Report) -> Result<Exit> {
    let (mut told, _in_touch) = (HashSet::new(), client.stay_in_touch());
    loop {
        let settled = report.trials.iter().enumerate().filter(|(_, trial)| trial.outcome != TrialOutcome::Pending);
        for (_, trial) in settled.filter(|(index, _)| told.insert(*index)) {
            session.output.note(&format!("{}, seed {}: {}", trial.task, trial.seed, trial.in_words()));
        }
        if report.activity.is_none() {
            session.output.result(&report, || in_words(&report));
            return Ok(exit(report.ok));
        }
        std::thread::sleep(LOOK_AGAIN);
        report = client.get(&format!("/benchmarks/{}", report.id)).map_err(|failure| Failure {
            hint: "Run the benchmark again. It resumes with the trial that was cut off.".to_owned(),
            ..failure
        })?;
    }
}

fn in_words(report: &Report) -> String {
    let tallies = report.tasks.iter().map(|task| &task.tally).chain(&report.difficulties).chain([&report.overall]);
    let stopped =
        report.failure.iter().map(|it| format!("It stopped early. {it}\n{} Then run it again to resume.", it.hint));
    let lines: Vec<_> = report.findings().chain(stopped).chain([report.headline.clone()]).collect();
    let table = show::table(Tally::HEADINGS, tallies.map(Tally::cells));
    let Report { name, label, folder, .. } = report;
    format!("{name}\n{label}\n\n{table}\n{}\nreport.md and report.json are in {folder}", lines.join("\n"))
}
