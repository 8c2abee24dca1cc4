//! Calling a candidate's predictor on sealed rows, and making sure that each answer comes from its own row.

use std::path::PathBuf;

use jobs::{Input, Predict, Prediction, Program};
use serde_json::Value;
use study::{Candidate, Code, Failure, Result, Stage, StorageContext};
use tokio::task::block_in_place;
use verdict::{Random, Table};

use engine::{Context, Work};

use super::{Detail, samples};
use crate::tables::write_csv;

/// Arithmetic on one row and on many can round differently, most of all in single precision. These are the
/// differences that pass, as shares of the values' range and of the value.
const ROUNDING_OF_RANGE: f64 = 1e-5;
const ROUNDING_OF_VALUE: f64 = 1e-6;

/// Columns of numbers, with a value in each for every row.
pub(crate) type Answers = Vec<Vec<f64>>;

/// Turns what a predictor returned into numbers.
pub(crate) trait Reader: Sync {
    fn read(&self, prediction: &Prediction, rows: usize) -> Result<Answers>;
    /// How far apart the values of a column may lie.
    fn range(&self, column: usize) -> f64;
}

/// Some rows of a table, and the predictor to ask about them.
pub(crate) struct Asking<'a> {
    pub candidate: &'a Candidate,
    pub predictor: Vec<Input>,
    pub stage: Stage,
    /// What the rows are, for a job's title.
    pub title: String,
    pub table: &'a Table,
    pub rows: Vec<usize>,
}

/// What a predictor is shown of each row.
#[derive(Default)]
pub(crate) struct Features {
    pub names: Vec<String>,
    /// Those of them that name files.
    pub with_files: Vec<String>,
    /// The rows that it learned from, which settle the columns' types.
    pub training: Option<PathBuf>,
    pub probabilities: bool,
}

/// A candidate's outputs, as the inputs of a job.
pub(crate) fn files_of(context: &Context, candidate: &Candidate) -> Result<Vec<Input>> {
    context.history.outputs_of(candidate).map(|output| context.as_input(output)).collect()
}

pub(crate) fn invalid(message: impl Into<String>, hint: &str) -> Failure {
    Failure::new(Code::PredictorInvalid, message, hint)
}

pub(crate) fn write_rows(path: PathBuf, table: &Table, columns: &[impl AsRef<str>], rows: &[usize]) -> Result<PathBuf> {
    let file = std::fs::File::create(&path).storage("write the rows for a job")?;
    write_csv(table, columns, rows, file).map(|()| path)
}

pub(crate) async fn call(
    context: &Context,
    candidate: &Candidate,
    what: &str,
    predict: Predict,
    files: Vec<Input>,
) -> Result<Vec<Prediction>> {
    let (id, work) = (&candidate.proposal.id, Work { inputs: files, ..Work::new(Program::Predict(predict)) });
    let read = |folder: &_, _: &_| jobs::read_predictions(folder).map_err(blame_predictor);
    context.run_job(format!("Predicting {what} with {id}"), Some(id), work, read).await
}

/// The answers, in the order of `asking.rows`.
pub(crate) async fn predict(
    context: &Context,
    detail: &Detail,
    asking: Asking<'_>,
    reader: &dyn Reader,
) -> Result<Answers> {
    let names: Vec<_> = detail.features.iter().map(|feature| feature.name.clone()).collect();
    let with_files = detail.file_columns.iter().filter(|name| names.contains(name)).cloned().collect();
    let training = Some(block_in_place(|| detail.training.path(context))?);
    let features = Features { names, with_files, training, probabilities: detail.classes.is_some() };
    predict_from(context, features, asking, reader).await
}

pub(crate) async fn predict_from(
    context: &Context,
    features: Features,
    asking: Asking<'_>,
    reader: &dyn Reader,
) -> Result<Answers> {
    let Features { names, with_files, training, probabilities } = features;
    let no_programs = context.run()?.contract.solver.is_some();
    let Asking { candidate, predictor, stage, title, table, rows } = asking;
    // Shuffled, a row's place says nothing of its time or its group.
    let mut order: Vec<_> = (0..rows.len()).collect();
    Random::new(0).shuffle(&mut order);
    let shuffled: Vec<usize> = order.iter().map(|&position| rows[position]).collect();
    let whole: Vec<_> = (0..rows.len()).collect();
    let mut checked = whole.clone();
    // A predictor must not be able to work out which rows are checked.
    Random::new(context.secret_seed(&format!("{} {title}", candidate.proposal.id))?).shuffle(&mut checked);
    checked.truncate(if stage == Stage::Test { 32 } else { 8 });

    let scratch = context.blobs().scratch()?;

    let features = block_in_place(|| write_rows(scratch.path().join("features.csv"), table, &names, &shuffled))?;

    let ask = async |what: &str, calls: Vec<Vec<usize>>| {
        let shown: Vec<usize> = calls.iter().flatten().map(|&position| shuffled[position]).collect();
        let files = block_in_place(|| samples::inputs_for(context, table, &with_files, &shown))?;
        let (predictor, features, training) = (predictor.clone(), features.clone(), training.clone());
        let predict = Predict { predictor, features, training, calls, probabilities, no_programs };
        call(context, candidate, what, predict, files).await
    };
    let singles: Vec<_> = checked.iter().map(|&position| vec![position]).collect();
    let mut answers = if stage == Stage::Test {
        // In one process, a predictor could remember its single answers and repeat them in the batch.
        let (alone, batch) = tokio::join!(ask("test rows one at a time", singles), ask(&title, vec![whole]));
        alone?.into_iter().chain(batch?).collect()
    } else {
        ask(&title, [singles, vec![whole]].concat()).await?
    };

    let batch = answers.pop().ok_or_else(|| Failure::internal("A predictor's job gave no answer."))?;
    let batch = reader.read(&batch, rows.len())?;
    for (position, answer) in checked.into_iter().zip(answers) {
        let agrees = |(index, (alone, together)): (usize, (&Vec<f64>, &Vec<f64>))| {
            (alone[0] - together[position]).abs()
                <= ROUNDING_OF_RANGE * reader.range(index) + ROUNDING_OF_VALUE * together[position].abs()
        };
        if !reader
            .read(&answer, 1)
            .is_ok_and(|alone| alone.len() == batch.len() && alone.iter().zip(&batch).enumerate().all(agrees))
        {
            let hint = "Predict each row from its own features alone: no shifts, ranks or means over the frame.";
            return Err(invalid("The predictor answers differently for a row alone and for it among others.", hint));
        }
    }
    let mut answers = Answers::new();
    place(&mut answers, batch, &order, rows.len());
    Ok(answers)
}

/// Puts the answers for some positions among those for all `rows`.
pub(crate) fn place(all: &mut Answers, some: Answers, positions: &[usize], rows: usize) {
    all.resize(some.len().max(all.len()), vec![f64::NAN; rows]);
    for (all, some) in all.iter_mut().zip(some) {
        positions.iter().zip(some).for_each(|(&position, value)| all[position] = value);
    }
}

/// The messages give no count, since a predictor could choose one to tell the model of a sealed row.
pub(crate) fn check_length(values: &[impl Sized], rows: usize) -> Result<()> {
    let hint = "Return one value for each row, also where features are missing.";
    if values.len() == rows {
        Ok(())
    } else {
        Err(invalid("The predictor did not return as many values as it was given rows.", hint))
    }
}

pub(crate) fn numbers(values: &[Value]) -> Result<Vec<f64>> {
    let numbers: Option<Vec<_>> = values.iter().map(Value::as_f64).collect();
    let hint = "Return finite numbers, also where features are missing.";
    numbers.ok_or_else(|| invalid("The predictor returned NaN, an infinity or something other than a number.", hint))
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
