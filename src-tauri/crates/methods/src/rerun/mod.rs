//! `evaluate.rerun`: an open analysis is run again in a clean workspace, and must leave the same files.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Value, json};
use study::{
    Candidate, Code, Evaluation, Failure, Origin, Preparation, Result, Score, Stage, StorageContext, Tolerance, excerpt,
};
use tokio::task::block_in_place;

use engine::Context;

use crate::holdout::prediction::build_again;
use crate::holdout::predictor::files_of;
use crate::method::{Finding, Method, Preview};
use crate::sealing;
use crate::tables::{Desk, Sources, all_rows, apart, brief_and_sample, describe_all};
use async_trait::async_trait;
use report::Grid;

const RESULTS_FILE: &str = "results.json";
const LARGEST_SHOWN: u64 = 1 << 20;
const MOST_RESULTS: usize = 60;
const ACTION: &str = "compare the files of two runs";

pub(crate) struct Rerun;

#[async_trait]
impl Method for Rerun {
    fn preview(&self, sources: &Sources) -> Result<Preview> {
        sources.apart(preview, ())
    }

    async fn prepare(&self, context: &Context) -> Result<Preparation> {
        apart(context, prepare, ())
    }

    async fn evaluate(&self, context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding> {
        evaluate(context, candidate, stage).await
    }
}

pub(crate) fn preview(desk: &Desk, (): ()) -> Result<Preview> {
    let sources = desk.sources();
    let tolerance = sources.contract.tolerance.unwrap_or_default();
    let mut words = vec![
        "Carry out the request with a script, and run that script again in a clean workspace.".to_owned(),
        format!(
            "Both runs must leave the same files, with numbers equal to within {:e} of their size.",
            tolerance.relative
        ),
        "No row is held out, so the result will be reproduced, not independently scored.".to_owned(),
    ];
    for input in sources.contract.prepare.keys() {
        words.extend(sources.table(input)?.1);
    }
    Ok(Preview { words, ..Preview::default() })
}

pub(crate) fn prepare(desk: &Desk, (): ()) -> Result<Preparation> {
    let (sources, mut notes) = (desk.sources(), Vec::new());
    let job_inputs = sealing::prepare_others(desk, None, &mut notes)?;
    let first =
        sources.attachments.iter().find(|(_, attachment)| attachment.profile.table.is_some()).map(|(name, _)| *name);
    let table = first.map(|name| sources.table(name)).transpose()?.unwrap_or_default().0;
    let (rows, facts) = (all_rows(&table), json!({"file": first.map(|name| format!("{name}.csv"))}));
    let (brief, sample) =
        brief_and_sample("prompts/rerun_brief.txt", facts, &table, &describe_all(&table, &[], &rows), &[], &rows)?;
    let product = sources.contract.steps.is_empty().then(|| RESULTS_FILE.to_owned());
    Ok(Preparation {
        notes,
        job_inputs,
        product,
        brief,
        sample: first.map(|_| sample).unwrap_or_default(),
        ..Preparation::default()
    })
}

async fn evaluate(context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding> {
    let (contract, scratch) = (&context.run()?.contract, context.blobs().scratch()?);
    let is_step = candidate.proposal.origin == Origin::Step;
    let runs: Vec<&Candidate> = if is_step { context.history.candidates.values().collect() } else { vec![candidate] };
    let (mut first, mut second) = (Vec::new(), Vec::new());
    for run in &runs {
        // A step gets what the earlier ones left this time, not what they left before.
        let work = block_in_place(|| context.work_of(run, &second))?;
        let id = &run.proposal.id;
        second.extend(build_again(context, run, format!("Second run of {id}"), work, &scratch.path().join(id)).await?);
        first.extend(block_in_place(|| files_of(context, run))?);
    }
    // A deliverable that a job wrote has a check of its own.
    second
        .retain(|file| contract.deliverables.iter().all(|deliverable| deliverable.written_file() != Some(&file.name)));
    second.retain(|file| ![crate::plugin::RECORD_FILE, jobs::R_VERSIONS_FILE].contains(&file.name.as_str()));
    let [first, second] =
        [first, second].map(|files| files.into_iter().map(|file| (file.name, file.path)).collect::<IndexMap<_, _>>());
    if first.is_empty() {
        return Err(Failure::new(
            Code::OutputMissing,
            "The analysis left no file, so there is nothing to compare.",
            "Write its results under outputs/.",
        ));
    }

    let mut differences = IndexMap::new();
    for name in first.keys().chain(second.keys().filter(|name| !first.contains_key(*name))) {
        let difference = match (first.get(name), second.get(name)) {
            (Some(first), Some(second)) => {
                let files = (name.clone(), [first.clone(), second.clone()], contract.tolerance.unwrap_or_default());
                block_in_place(|| errands::run(difference, files, contract.job.memory_mib, &context.while_wanted()))?
            }
            _ => Some("only one run left it".to_owned()),
        };
        differences.insert(name, difference);
    }
    let differing: Vec<_> =
        differences.iter().filter(|(_, difference)| difference.is_some()).map(|(name, _)| excerpt(name, 80)).collect();
    if stage == Stage::Validation && !differing.is_empty() {
        let message = format!(
            "A second run of the script gave other results in {}.",
            differing[..differing.len().min(10)].join(", ")
        );
        return Err(Failure::new(
            Code::AcceptanceNotMet,
            message,
            "Fix every random seed, and write no times or durations.",
        ));
    }
    let share = 1.0 - differing.len() as f64 / differences.len() as f64;
    let verdict = if differing.is_empty() { "Reproduced" } else { "Not reproduced" };
    let evaluation = Evaluation {
        scores: vec![Score { name: "rerun.match".to_owned(), value: share, low: None, high: None, baseline: None }],
        notes: vec![format!(
            "The analysis was run again in a clean workspace, and {} of its {} files agreed.",
            differences.len() - differing.len(),
            differences.len()
        )],
        doubts: vec![format!(
            "{verdict}, {} independently scored: nothing checks that the method or its numbers are right.",
            if differing.is_empty() { "not" } else { "and not" }
        )],
        ..Evaluation::default()
    };
    let row = |(name, difference): (&String, Option<String>)| {
        vec![name.clone(), difference.unwrap_or_else(|| "the same".to_owned())]
    };
    let mut tables: Vec<Grid> = first.get(RESULTS_FILE).and_then(|path| results(path)).into_iter().collect();
    tables.push(Grid::new("The files of the two runs.", &["File", "Second run"], differences.into_iter().map(row)));
    Ok(Finding {
        evaluation,
        tables,
        data: runs.iter().flat_map(|run| run.outputs.clone()).collect(),
        ..Finding::default()
    })
}

pub(crate) fn difference((name, paths, tolerance): (String, [PathBuf; 2], Tolerance)) -> Result<Option<String>> {
    let [first, second] = paths.map(|path| std::fs::read(path).storage(ACTION));
    Ok(verdict::difference(&name, &first?, &second?, tolerance))
}

fn results(path: &Path) -> Option<Grid> {
    fn flatten(name: String, value: &Value, rows: &mut Vec<Vec<String>>) {
        match value {
            Value::Object(fields) => {
                fields.iter().for_each(|(key, value)| flatten(format!("{name} {key}"), value, rows))
            }
            Value::Number(number) if number.is_f64() => {
                rows.push(vec![name, number.as_f64().map(study::rounded).unwrap_or_default()])
            }
            other => {
                rows.push(vec![name, excerpt(&other.as_str().map_or_else(|| other.to_string(), str::to_owned), 300)])
            }
        }
    }
    path.metadata().ok().filter(|file| file.len() <= LARGEST_SHOWN)?;
    let mut rows = Vec::new();
    flatten(String::new(), &serde_json::from_slice(&std::fs::read(path).ok()?).ok()?, &mut rows);
    Some(Grid::new(
        format!("Self-reported by the script, in {RESULTS_FILE}."),
        &["Result", "Value"],
        rows.into_iter().take(MOST_RESULTS),
    ))
}
