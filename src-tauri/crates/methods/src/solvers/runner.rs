//! Running a solver at many points: one job writes their inputs, a second runs the solver, a third parses.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use jobs::{Input, JobOutcome, Program};
use serde::Deserialize;
use serde_json::{Value, json};
use study::{Adapter, Code, Failure, Result, StorageContext, excerpt};
use tokio::task::block_in_place;
use zip::result::{ZipError, ZipResult};
use zip::{ZipArchive, ZipWriter};

use super::files::SolverFiles;
use super::invalid_adapter;
use engine::{Context, Work, read_output};

const CASES_FILE: &str = "cases.zip";
/// Of a job's time limit. A case that starts as late and takes as long as it may still ends within it.
pub(super) const SHARE_TO_START_IN: f64 = 0.25;
const SHARE_FOR_ONE_CASE: f64 = 0.7;
/// The pilot's estimate of a point's time is rough, so even quick points are spread over an array's tasks.
const POINTS_FOR_EACH_CORE: usize = 32;
const TASK_SECONDS: f64 = 60.0;
const KEEPING: &str = "keep a solver's files";

/// A value for each of the adapter's parameters, in their order.
pub(super) type Point = Vec<f64>;
/// A value for each of its outputs, or why there are none.
pub(super) type Values = std::result::Result<Vec<f64>, String>;

pub(super) struct Case {
    pub values: Values,
    pub seconds: f64,
    /// Or the system killed it, as it does for want of memory.
    pub timed_out: bool,
    pub probe: Option<Probe>,
}

/// What validation learns of a case besides its values.
pub(super) struct Probe {
    pub input_files: IndexMap<String, String>,
    pub output_files: IndexMap<String, String>,
    /// From a second copy of the outputs.
    pub again: Values,
    /// From empty files of the same names.
    pub blanked: Values,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    error: Option<String>,
    timed_out: bool,
    seconds: f64,
    inputs: IndexMap<String, String>,
    outputs: IndexMap<String, String>,
    values: Vec<f64>,
}

/// What a stage says of each case that it came to, by number.
type Report = HashMap<usize, Entry>;

pub(super) struct Runner<'a> {
    pub context: &'a Context,
    pub adapter: &'a Adapter,
    pub files: SolverFiles,
}

/// How a batch is run.
#[derive(Clone, Copy, Default)]
pub(super) struct Manner {
    pub probing: bool,
    /// A case that takes longer has failed. Left out, it may take most of a job's time.
    pub case_seconds: Option<f64>,
    /// What a case took in the pilot, once there has been one.
    pub usual_seconds: Option<f64>,
}

impl Runner<'_> {
    /// A case for each point, in order. `what` completes the jobs' titles.
    pub async fn run(&self, what: &str, points: &[Point], manner: Manner) -> Result<Vec<Case>> {
        let mut cases: Vec<Option<Case>> = points.iter().map(|_| None).collect();
        loop {
            let open: Vec<_> = (0..points.len()).filter(|&index| cases[index].is_none()).collect();
            if open.is_empty() {
                return Ok(cases.into_iter().flatten().collect());
            }
            let batch: Vec<_> = open.iter().map(|&index| &points[index]).collect();
            let done = self.batch(what, &batch, manner).await?;
            if done.iter().all(Option::is_none) {
                return Err(invalid_adapter("write left neither files nor an error for any point."));
            }
            open.into_iter().zip(done).for_each(|(index, case)| cases[index] = case);
        }
    }

    /// `None` for a point that the jobs had no time or room for.
    async fn batch(&self, what: &str, points: &[&Point], manner: Manner) -> Result<Vec<Option<Case>>> {
        let (adapter, scratch, count) = (self.adapter, self.context.blobs().scratch()?, points.len());
        let cases = scratch.path().join(CASES_FILE);
        let named = points.iter().map(|point| IndexMap::from_iter(adapter.parameter_names().into_iter().zip(*point)));
        let named: Vec<IndexMap<_, _>> = named.collect();
        let work = self.files.give_to(stage("solver.write", json!({"write": adapter.write, "points": named}), None));
        let mut written = self.job(format!("Writing the solver's inputs for {what}"), work, &cases).await?;

        let limit = self.context.job_seconds().await?;
        // The program that was hashed, wherever a job's PATH leads.
        let installed = self.files.installed.iter().map(|path| path.to_string_lossy().into_owned());
        let command: Vec<_> =
            installed.chain(adapter.command.iter().skip(self.files.installed.iter().len()).cloned()).collect();
        let arguments = json!({
            "adapter": {"command": command, "stdin": adapter.stdin, "output_files": adapter.output_files},
            "probe": if manner.probing { count } else { 0 },
            "start_within_seconds": limit * SHARE_TO_START_IN,
            "point_seconds": manner.case_seconds.unwrap_or(limit).min(limit * SHARE_FOR_ONE_CASE),
        });
        // A plan does not wait for the whole machine, since a user waits for the plan.
        let every_core = count > 1 && self.context.history.run().is_some();
        let work = |cases: &Path| {
            let stage = stage("solver.run", arguments.clone(), Some(cases));
            Work { every_core, without_gpu: false, ..self.files.give_to(stage) }
        };
        let title = format!("{} at {what}", adapter.command[0]);
        let mut solved = match self.tasks(count, manner)? {
            1 => self.job(title, work(&cases), &cases).await?,
            tasks => self.array(&title, tasks, work, &cases).await?,
        };

        let work =
            stage("solver.parse", json!({"parse": adapter.parse, "outputs": adapter.output_names()}), Some(&cases));
        let parsed = self.job(format!("Reading the solver's outputs for {what}"), work, &cases).await?;
        let values_of = |number: usize| match parsed.get(&number) {
            Some(Entry { error: None, values, .. }) if values.len() == adapter.outputs.len() => Ok(values.clone()),
            entry => Err(entry.and_then(|entry| entry.error.clone()).unwrap_or("parse gave no values.".to_owned())),
        };
        let case = |number: usize| {
            let entry = solved
                .remove(&number)
                .or_else(|| Some(Entry { error: Some(written.remove(&number)?.error?), ..Entry::default() }))?;
            let values = entry.error.map_or_else(|| values_of(number), Err).map_err(|error| excerpt(&error, 500));
            let probe = manner.probing.then(|| Probe {
                input_files: entry.inputs,
                output_files: entry.outputs,
                again: values_of(number + count),
                blanked: values_of(number + 2 * count),
            });
            Some(Case { values, seconds: entry.seconds, timed_out: entry.timed_out, probe })
        };
        Ok((0..count).map(case).collect())
    }

    /// Runs a stage, and moves the cases that it leaves to `cases`.
    async fn job(&self, title: String, work: Work, cases: &Path) -> Result<Report> {
        let read = |_: &Path, outcome: &JobOutcome| take_cases(outcome, cases);
        self.context.run_job(title, None, work, read).await.map_err(blame_adapter)
    }

    /// How many tasks of a job array share the points. It is 1 on this machine, where one job has every core.
    fn tasks(&self, points: usize, manner: Manner) -> Result<usize> {
        let ((jobs, cores), Some(seconds)) = (self.context.room_for_a_sweep()?, manner.usual_seconds) else {
            return Ok(1);
        };
        let rounds = ((TASK_SECONDS / seconds) as usize).clamp(1, POINTS_FOR_EACH_CORE);
        Ok(points.div_ceil(rounds * cores).clamp(1, jobs))
    }

    /// Deals the cases out to the tasks of an array, and gathers in `cases` those that they leave.
    async fn array(&self, title: &str, tasks: usize, work: impl Fn(&Path) -> Work, cases: &Path) -> Result<Report> {
        let parts: Vec<_> = (0..tasks).map(|task| cases.with_extension(format!("{task}.zip"))).collect();
        block_in_place(|| deal(&[cases.to_owned()], &parts))?;
        let job = |(task, part): (usize, &PathBuf)| (format!("{title}, part {} of {tasks}", task + 1), work(part));
        let read = |task: usize, outcome: &JobOutcome| take_cases(outcome, &parts[task]);
        let jobs = parts.iter().enumerate().map(job).collect();
        let reports = self.context.run_array(jobs, read).await.map_err(blame_adapter)?;
        block_in_place(|| deal(&parts, &[cases.to_owned()]))?;
        Ok(reports.into_iter().flatten().collect())
    }
}

/// The job keeps its own copy, which a task on a cluster may come back to after a crash.
fn take_cases(outcome: &JobOutcome, cases: &Path) -> Result<Report> {
    outcome.failure.clone().map_or(Ok(()), Err)?;
    if let Some(file) = outcome.outputs.iter().find(|file| file.name == CASES_FILE) {
        drop(std::fs::remove_file(cases));
        // A cluster's work folder may be on another file system.
        let taken = std::fs::hard_link(&file.path, cases).or_else(|_| std::fs::copy(&file.path, cases).map(drop));
        taken.storage(KEEPING)?;
    }
    read_output(outcome, "report.json")
}

/// Copies each case of some archives to one of the others, by its number, and unpacks nothing.
fn deal(from: &[PathBuf], to: &[PathBuf]) -> Result<()> {
    // What stands there may be a link to a job's own file.
    let create = |path| std::fs::remove_file(path).or(Ok(())).and_then(|()| File::create_new(path)).map(ZipWriter::new);
    let mut writers = to.iter().map(create).collect::<Result<Vec<_>, _>>().storage(KEEPING)?;
    let mut copy = |path: &PathBuf| -> ZipResult<()> {
        let mut archive = ZipArchive::new(std::io::BufReader::new(File::open(path)?))?;
        for index in 0..archive.len() {
            let member = archive.by_index_raw(index)?;
            let number: usize = member.name()?.split('/').next().and_then(|it| it.parse().ok()).unwrap_or(0);
            writers[number % to.len()].raw_copy_file(member)?;
        }
        Ok(())
    };
    match from.iter().try_for_each(&mut copy) {
        Err(ZipError::Io(cause)) => Err(cause).storage(KEEPING),
        copied => copied.map_err(|cause| invalid_adapter(&format!("its cases cannot be read: {cause}."))),
    }?;
    writers.into_iter().try_for_each(|writer| writer.finish().map(drop)).storage(KEEPING)
}

pub(super) fn stage(capability: &str, arguments: Value, cases: Option<&Path>) -> Work {
    let mut work = Work {
        without_gpu: true,
        is_trusted: true,
        ..Work::new(Program::Builtin { name: capability.to_owned(), arguments })
    };
    work.inputs.extend(cases.map(|path| Input { name: CASES_FILE.to_owned(), path: PathBuf::from(path) }));
    work
}

fn blame_adapter(failure: Failure) -> Failure {
    match failure.code {
        Code::NonzeroExit | Code::PathRejected | Code::OutputMissing | Code::CommandNotFound => {
            invalid_adapter(&failure.message)
        }
        _ => failure,
    }
}
