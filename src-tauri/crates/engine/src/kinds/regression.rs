//! `evaluate.regression`: a predictor of one number, scored on sealed rows.

use indexmap::IndexMap;
use jobs::{Prediction, Program, Train};
use study::{Attachment, Candidate, ColumnType, Contract, Evaluation, Result, Stage, invalid_field};
use tokio::task::block_in_place;

use super::Finding;
use super::holdout::{Detail, find_column};
use super::predictor::{self, Predictions, invalid};
use crate::effects::Context;
use crate::figure::Figure;

/// Arithmetic on one row and on many can round differently, most of all in single precision. These are the
/// differences that pass, as shares of the target's range and of the value.
const ROUNDING_OF_RANGE: f64 = 1e-5;
const ROUNDING_OF_VALUE: f64 = 1e-6;

pub(super) fn settle(mut contract: Contract, inputs: &IndexMap<String, Attachment>) -> Result<Contract> {
    let Some(holdout) = &mut contract.holdout else { return Ok(contract) };
    let attachment = &inputs[&holdout.input];
    let target = find_column("holdout.target", &holdout.target, attachment)?;
    if target.kind != ColumnType::Number {
        let example = target.not_numbers.first().map(|cell| format!(", such as \"{cell}\"")).unwrap_or_default();
        let cause = format!("{} holds cells that are not numbers{example}", target.name);
        return Err(invalid_field("holdout.target", cause, "Choose a numeric column, or correct those cells."));
    }
    if attachment.profile.table.as_ref().is_some_and(|table| table.columns.len() < 2) {
        let cause = format!("{} has no other column to predict it from", attachment.name);
        return Err(invalid_field("holdout.target", cause, "Attach a table with the features too."));
    }
    holdout.target = target.name.clone();
    if let Some(by) = &mut holdout.by {
        *by = find_column("holdout.by", by, attachment)?.name.clone();
    }
    Ok(contract)
}

pub(super) fn standard_models(context: &Context) -> Result<Program> {
    let detail = Detail::of(context)?;
    let kind = |kind| match kind {
        ColumnType::Number => jobs::ColumnType::Number,
        ColumnType::Text => jobs::ColumnType::Text,
        ColumnType::Boolean => jobs::ColumnType::Boolean,
        ColumnType::Datetime => jobs::ColumnType::Datetime,
    };
    // No test row shares a group with a training row, so the group's name can predict nothing.
    let features = detail.features.iter().filter(|feature| Some(&feature.name) != detail.group.as_ref());
    let train = Train {
        columns: features.map(|feature| (feature.name.clone(), kind(feature.kind))).collect(),
        table: detail.file,
        task: jobs::Task::Regression,
        targets: vec![detail.target],
        metric: context.run()?.contract.acceptance.metric.clone(),
        group: detail.group,
        time: detail.time,
    };
    Ok(train.program())
}

pub(super) async fn evaluate(context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding> {
    let detail = Detail::of(context)?;
    let rows = &detail.part(stage).artifact;
    let table = block_in_place(|| detail.table(context, rows))?;
    let predictions = predictor::predict(context, candidate, stage, &detail, &table).await?;
    block_in_place(|| {
        let targets_of = |table: &verdict::Table| -> Result<Vec<f64>> {
            Ok(table.column(&detail.target)?.numbers(&(0..table.rows()).collect::<Vec<_>>()))
        };
        let (observed, training) = (targets_of(&table)?, targets_of(&detail.table(context, &detail.training)?)?);
        let predicted = in_order_of_rows(&predictions, &training)?;
        let units = detail.units(context, stage)?;
        let scores = verdict::regression_scores(&observed, &predicted, &units, &training)?;
        let notes = vec![
            format!(
                "The predictor was scored on {} rows that no candidate saw. Intervals are over {} independent units.",
                table.rows(),
                units.count()
            ),
            "The baseline predicts the training rows' mean.".to_owned(),
        ];
        let error = scores.iter().find(|score| score.name == "rmse").map(|score| score.value);
        let figure = (stage == Stage::Test)
            .then(|| Figure::predicted_against_observed(&detail.target, &observed, &predicted, error));
        Ok(Finding {
            evaluation: Evaluation { scores, notes, ..Evaluation::default() },
            figures: figure.into_iter().collect(),
            data: vec![rows.clone()],
        })
    })
}

fn in_order_of_rows(predictions: &Predictions, training: &[f64]) -> Result<Vec<f64>> {
    const OWN_ROW: &str = "Predict each row from its own features alone: no shifts, ranks or means over the frame.";
    let batch = numbers(&predictions.batch, predictions.order.len())?;
    let range = training.iter().copied().fold(f64::MIN, f64::max) - training.iter().copied().fold(f64::MAX, f64::min);
    for (position, answer) in &predictions.alone {
        let together = batch[*position];
        let tolerance = ROUNDING_OF_RANGE * range + ROUNDING_OF_VALUE * together.abs();
        if !numbers(answer, 1).is_ok_and(|alone| (alone[0] - together).abs() <= tolerance) {
            return Err(invalid("The predictor answers differently for a row alone and for it among others.", OWN_ROW));
        }
    }
    let mut predicted = vec![0.0; batch.len()];
    predictions.order.iter().zip(batch).for_each(|(&row, value)| predicted[row] = value);
    Ok(predicted)
}

/// The messages give no count, since a predictor could choose one to tell the model of a sealed row.
fn numbers(prediction: &Prediction, rows: usize) -> Result<Vec<f64>> {
    const HINT: &str = "Return one finite number for each row, also where features are missing.";
    let [values] = prediction.columns.as_slice() else {
        return Err(invalid("The predictor did not return exactly one column.", HINT));
    };
    if values.len() != rows {
        return Err(invalid("The predictor did not return as many values as it was given rows.", HINT));
    }
    let numbers: Option<Vec<_>> = values.iter().map(serde_json::Value::as_f64).collect();
    numbers.ok_or_else(|| invalid("The predictor returned NaN, an infinity or something other than a number.", HINT))
}
