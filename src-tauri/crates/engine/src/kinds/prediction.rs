//! What regression and classification share: the standard models, and getting a candidate's answers on held-out rows.

use std::ops::Range;

use jobs::{Input, Program, Train};
use serde_json::json;
use study::{Candidate, Result, Stage};
use tokio::task::block_in_place;
use verdict::Table;

use super::classification::Labels;
use super::holdout::Detail;
use super::judging::Judged;
use super::predictor::{Answers, Asking, Reader, files_of, place, predict, write_rows};
use super::regression::Quantities;
use super::sources::{all_rows, names_of};
use super::{Finding, rerun, samples};
use crate::effects::Context;

pub(super) fn standard_models(context: &Context) -> Result<Program> {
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
        metric: study::plain_metric(&context.run()?.contract.acceptance.metric).to_owned(),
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

pub(super) async fn evaluate(context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding> {
    let detail = Detail::of(context)?;
    let (judged, training) =
        block_in_place(|| Ok((Judged::read(context, &detail, stage)?, detail.training.read(context)?)))?;
    let some =
        |answers: &Answers, rows: Range<usize>| answers.iter().map(|column| column[rows.clone()].to_vec()).collect();
    let mut finding = if let Some(classes) = &detail.classes {
        let labels = Labels::new(classes, &detail.targets[0], context.study.criteria());
        let answers = answers(context, candidate, stage, &detail, &judged.table, &labels).await?;
        block_in_place(|| {
            judged.finding(|table, rows, units| labels.judge(table, &some(&answers, rows), units, &training))
        })?
    } else {
        let quantities = block_in_place(|| Quantities::new(context, &detail, &training))?;
        let answers = answers(context, candidate, stage, &detail, &judged.table, &quantities).await?;
        block_in_place(|| {
            judged.finding(|table, rows, units| quantities.judge(context, table, &some(&answers, rows), units))
        })?
    };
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
        let mut work = crate::effects::candidate_work(context, candidate, &[])?;
        work.inputs.retain(|input| input.name != detail.file && input.name != samples::FOLDER);
        let path = write_rows(scratch.path().join("training.csv"), table, &names_of(table), &known)?;
        work.inputs.push(Input { name: detail.file.clone(), path });
        work.inputs.extend(samples::inputs_for(context, table, &detail.file_columns, &known)?);
        work.required_outputs.push(jobs::PREDICTOR_FILE.to_owned());
        Ok(work)
    })?;
    let title = format!("fold {}", fold + 1);
    let building = format!("Building {} without {title}", candidate.proposal.id);
    let predictor = rerun::build_again(context, candidate, building, work, &scratch.path().join("outputs")).await?;
    predict(
        context,
        detail,
        Asking { candidate, predictor, stage: Stage::Validation, title, table, rows: held_out.clone() },
        reader,
    )
    .await
}
