//! Calling a candidate's predictor on sealed rows, and reading what it returns.

use jobs::{Input, Predict, Prediction, Program};
use serde_json::Value;
use study::{Candidate, Code, Failure, Result, Stage};

use engine::{Context, Work};

use super::asking::{self, Batch, Occasion};

/// How many of a predictor's jobs are open at once. Each waits for its share of the machine.
const OPEN_BATCHES: usize = 4;

/// Columns of numbers, with a value in each for every row.
pub(crate) type Answers = Vec<Vec<f64>>;

/// Turns what a predictor returned into numbers.
pub(crate) trait Reader: Sync {
    fn read(&self, prediction: &Prediction, rows: usize) -> Result<Answers>;
    /// How far apart the values of a column may lie.
    fn range(&self, column: usize) -> f64;
}

/// A candidate's outputs, as the inputs of a job.
pub(crate) fn files_of(context: &Context, candidate: &Candidate) -> Result<Vec<Input>> {
    context.history.outputs_of(candidate).map(|output| context.as_input(output)).collect()
}

pub(crate) fn invalid(message: impl Into<String>, hint: &str) -> Failure {
    Failure::new(Code::PredictorInvalid, message, hint)
}

pub(crate) fn occasion(context: &Context, candidate: &Candidate, stage: Stage, title: String) -> Result<Occasion> {
    Ok(Occasion { secret: context.secret_seed(&format!("{} {title}", candidate.proposal.id))?, stage, title })
}

pub(crate) fn work_on(batch: &Batch, predictor: &[Input], probabilities: bool, no_programs: bool) -> Work {
    let predict = Predict {
        predictor: predictor.to_vec(),
        features: batch.rows.clone(),
        training: None,
        calls: batch.calls.iter().map(|call| call.clone().collect()).collect(),
        probabilities,
        no_programs,
    };
    let inputs = batch.files.iter().cloned().map(|(name, path)| Input { name, path }).collect();
    Work { inputs, ..Work::new(Program::Predict(predict)) }
}

/// Runs a job for each batch, after which its answers can be read. `predictor` is the candidate's files.
pub(crate) async fn ask(
    context: &Context,
    candidate: &Candidate,
    predictor: &[Input],
    batches: &[Batch],
    probabilities: bool,
) -> Result<()> {
    let (id, contract) = (&candidate.proposal.id, &context.run()?.contract);
    let ask = async |batch: &Batch| {
        let work = work_on(batch, predictor, probabilities, contract.solver.is_some());
        let collect = |job: &std::path::Path, _: &_| {
            let (paths, may_go_on) = ((job.to_owned(), batch.answers_path()), context.while_wanted());
            errands::run(asking::collect, paths, contract.job.memory_mib, &may_go_on).map_err(blame_predictor)
        };
        context.run_job(format!("Predicting {} with {id}", batch.title), Some(id), work, collect).await
    };
    for batches in batches.chunks(OPEN_BATCHES) {
        // Each is seen to its end, so that no job outlives the task.
        futures_util::future::join_all(batches.iter().map(ask)).await.into_iter().collect::<Result<()>>()?;
    }
    Ok(())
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
