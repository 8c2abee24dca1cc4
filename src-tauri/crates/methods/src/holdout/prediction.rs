//! What regression and classification share: the standard models, and getting a candidate's answers on held-out rows.

use std::ops::Range;

use jobs::{Input, Program, Train};
use serde_json::json;
use study::{Candidate, Result, Stage};
use tokio::task::block_in_place;
use verdict::Table;

use engine::Context;

use super::predictor::{Answers, Asking, Reader, files_of, place, predict, write_rows};
use super::{Detail, Judged, samples};
use crate::method::Finding;
use crate::tables::{all_rows, names_of};
use engine::Work;
use std::path::Path;
use study::StorageContext;
use verdict::Units;

pub(crate) fn standard_models(context: &Context) -> Result<Program> {
    let detail = Detail::of(context)?;
    // Unless known groups are scored too, no scored row shares one with a training row, so its name can predict nothing.
    let features =
        detail.features.iter().filter(|it| Some(&it.name) != detail.group.as_ref() || detail.known.is_some());
    let train = Train {
        columns: features.map(|feature| (feature.name.clone(), feature.kind)).collect(),
        text_columns: detail.training.text_columns(),
        table: detail.file,
        task: if detail.classes.is_some() { jobs::Task::Classification } else { jobs::Task::Regression },
        targets: detail.targets,
        metric: study::plain_metric(&context.run()?.contract.first_criterion()?.metric).to_owned(),
        together: detail.group.iter().chain(&detail.together).cloned().collect(),
        in_order: detail.in_order,
    };
    if detail.file_columns.is_empty() {
        return Ok(train.program());
    }
    let mut arguments = json!(train);
    arguments["files"] = json!(detail.file_columns);
    Ok(Program::Builtin { name: "files.train".to_owned(), arguments })
}

/// `judge` scores the answers for some rows, which it gets as a table.
pub(crate) async fn evaluate(
    context: &Context,
    (candidate, stage): (&Candidate, Stage),
    detail: &Detail,
    reader: &dyn Reader,
    judge: impl Fn(&Table, &Answers, &Units) -> Result<Finding>,
) -> Result<Finding> {
    let judged = block_in_place(|| Judged::read(context, detail, stage))?;
    let answers = answers(context, candidate, stage, detail, &judged.table, reader).await?;
    let some = |rows: Range<usize>| answers.iter().map(|column| column[rows.clone()].to_vec()).collect();
    let mut finding = block_in_place(|| judged.finding(|table, rows, units| judge(table, &some(rows), units)))?;
    let (rows, units) = (judged.own, judged.units.count());
    let scored = match (stage, detail.folds.len()) {
        (Stage::Validation, folds @ 1..) => {
            format!("The candidate was built again without each of {folds} folds, and scored on their {rows} rows.")
        }
        _ => format!("The predictor was scored on {rows} rows that no candidate was given."),
    };
    finding.evaluation.notes.insert(0, format!("{scored} Intervals are over {units} independent units."));
    Ok(finding)
}

async fn answers(
    context: &Context,
    candidate: &Candidate,
    stage: Stage,
    detail: &Detail,
    table: &Table,
    reader: &dyn Reader,
) -> Result<Answers> {
    if stage == Stage::Test || detail.folds.is_empty() {
        let title = if stage == Stage::Test { "the test rows" } else { "the validation rows" }.to_owned();
        let predictor = block_in_place(|| files_of(context, candidate))?;
        return predict(
            context,
            detail,
            Asking { candidate, predictor, stage, title, table, rows: all_rows(table) },
            reader,
        )
        .await;
    }
    let folds = (0..detail.folds.len()).map(|fold| held_out_answers(context, candidate, detail, table, fold, reader));
    // Every fold is seen to its end, so that no job outlives the task.
    let mut answers = Answers::new();
    for (held_out, found) in detail.folds.iter().zip(futures_util::future::join_all(folds).await) {
        place(&mut answers, found?, held_out, table.rows());
    }
    Ok(answers)
}

/// Builds the candidate again without one fold's rows, and asks that predictor about them.
async fn held_out_answers(
    context: &Context,
    candidate: &Candidate,
    detail: &Detail,
    table: &Table,
    fold: usize,
    reader: &dyn Reader,
) -> Result<Answers> {
    let (held_out, scratch) = (&detail.folds[fold], context.blobs().scratch()?);
    let known: Vec<usize> = all_rows(table).into_iter().filter(|row| held_out.binary_search(row).is_err()).collect();
    let work = block_in_place(|| {
        let mut work = context.work_of(candidate, &[])?;
        work.inputs.retain(|input| input.name != detail.file && input.name != samples::FOLDER);
        let path = write_rows(scratch.path().join("training.csv"), table, &names_of(table), &known)?;
        work.inputs.push(Input { name: detail.file.clone(), path });
        work.inputs.extend(samples::inputs_for(context, table, &detail.file_columns, &known)?);
        work.required_outputs.push(jobs::PREDICTOR_FILE.to_owned());
        Ok(work)
    })?;
    let title = format!("fold {}", fold + 1);
    let building = format!("Building {} without {title}", candidate.proposal.id);
    let predictor = build_again(context, candidate, building, work, &scratch.path().join("outputs")).await?;
    predict(
        context,
        detail,
        Asking { candidate, predictor, stage: Stage::Validation, title, table, rows: held_out.clone() },
        reader,
    )
    .await
}

/// Runs a candidate's program once more, and moves what it leaves into `folder`.
pub(crate) async fn build_again(
    context: &Context,
    candidate: &Candidate,
    title: String,
    work: Work,
    folder: &Path,
) -> Result<Vec<Input>> {
    const KEEPING: &str = "keep what a second run left";
    let collect = |_: &_, outcome: &jobs::JobOutcome| {
        outcome.failure.clone().map_or(Ok(()), Err)?;
        std::fs::create_dir_all(folder).storage(KEEPING)?;
        let keep = |(index, output): (usize, &jobs::OutputFile)| {
            let path = folder.join(index.to_string());
            std::fs::copy(&output.path, &path).storage(KEEPING).map(|_| Input { name: output.name.clone(), path })
        };
        outcome.outputs.iter().enumerate().map(keep).collect()
    };
    context.run_job(title, Some(&candidate.proposal.id), work, collect).await
}
