//! Calling a candidate's predictor on sealed rows, and making sure that each answer comes from its own row.

use jobs::{Input, Predict, Prediction, Program};
use study::{Candidate, Code, Failure, Result, Stage, StorageContext};
use tokio::task::block_in_place;
use verdict::{Random, Table};

use super::holdout::Detail;
use crate::effects::{Context, Work};
use crate::inputs::write_csv;

/// How many rows are first predicted one at a time.
fn rows_alone(stage: Stage) -> usize {
    if stage == Stage::Test { 32 } else { 8 }
}

pub(super) struct Predictions {
    /// `batch` answers these rows, in this order.
    pub order: Vec<usize>,
    pub batch: Prediction,
    /// A position in `order`, and the answer for that row alone.
    pub alone: Vec<(usize, Prediction)>,
}

/// A candidate's outputs, as the inputs of a job.
pub(crate) fn files_of(context: &Context, candidate: &Candidate) -> Result<Vec<Input>> {
    let file =
        |it: &study::Artifact| Ok(Input { name: it.name.clone(), path: context.blobs().verified_path(&it.blob())? });
    context.study.outputs_of(candidate).map(file).collect()
}

pub(super) fn invalid(message: impl Into<String>, hint: &str) -> Failure {
    Failure::new(Code::PredictorInvalid, message, hint)
}

pub(super) async fn predict(
    context: &Context,
    candidate: &Candidate,
    stage: Stage,
    detail: &Detail,
    table: &Table,
) -> Result<Predictions> {
    // Shuffled, a row's place says nothing of its time or its group.
    let mut order: Vec<_> = (0..table.rows()).collect();
    Random::new(0).shuffle(&mut order);
    let mut checked: Vec<_> = (0..order.len()).collect();
    // No seed: a predictor must not be able to work out which rows are checked.
    Random::new(rand::random()).shuffle(&mut checked);
    checked.truncate(rows_alone(stage));

    let scratch = context.blobs().scratch()?;
    let features = scratch.path().join("features.csv");
    let (predictor, training) = block_in_place(|| {
        let names: Vec<_> = detail.features.iter().map(|feature| &feature.name).collect();
        std::fs::write(&features, write_csv(table, &names, &order)?).storage("write the rows for a predictor")?;
        Ok((files_of(context, candidate)?, context.blobs().verified_path(&context.stored(&detail.training)?.blob())?))
    })?;
    let id = &candidate.proposal.id;
    let call = |what: &str, calls: Vec<Vec<usize>>| {
        let (predictor, features, training) = (predictor.clone(), features.clone(), Some(training.clone()));
        let work = Work::new(Program::Predict(Predict { predictor, features, training, calls, probabilities: false }));
        context.run_job(format!("Predicting {what} with {id}"), Some(id), work, |folder, _| {
            jobs::read_predictions(folder).map_err(blame_predictor)
        })
    };
    let singles: Vec<_> = checked.iter().map(|&position| vec![position]).collect();
    let whole = vec![(0..order.len()).collect()];
    let mut answers = if stage == Stage::Test {
        // In one process, a predictor could remember its single answers and repeat them in the batch.
        let (alone, batch) = tokio::join!(call("test rows one at a time", singles), call("the test rows", whole));
        [alone?, batch?].concat()
    } else {
        call("the validation rows", [singles, whole].concat()).await?
    };
    let batch = answers.pop().ok_or_else(|| Failure::internal("A predictor's job gave no answer."))?;
    Ok(Predictions { order, batch, alone: checked.into_iter().zip(answers).collect() })
}

/// A predictor that hangs or takes all memory is as invalid as one that crashes.
fn blame_predictor(failure: Failure) -> Failure {
    match failure.code {
        Code::JobTimeout | Code::MemoryError | Code::JobSilent | Code::JobLimit => {
            invalid(format!("The predictor was ended with {}: {}", failure.code, failure.message), &failure.hint)
        }
        _ => failure,
    }
}
