//! The kinds of study. The contract's evaluator decides how the data are prepared and how a candidate is scored.

mod analysis;
mod classification;
mod columns;
mod compare;
mod division;
mod fit;
mod forecast;
mod formula;
mod holdout;
mod judging;
mod looks;
mod prediction;
mod predictor;
mod regression;
mod rerun;
mod samples;
mod sketches;
mod sources;

use indexmap::IndexMap;
use jobs::Program;
use serde::{Deserialize, Serialize};
use study::{Attachment, Candidate, Contract, Evaluation, Failure, Kind, Preparation, Result, Stage, Step};
use tokio::task::block_in_place;

pub(crate) use predictor::{Asking, Features, files_of, predict_from};
pub(crate) use regression::Quantities;
pub(crate) use sources::{Sources, Stored};

use crate::effects::Context;
use crate::figure::Figure;
use crate::{plugins, solvers};

/// What an evaluator found, before it is recorded.
#[derive(Default)]
pub(crate) struct Finding {
    pub evaluation: Evaluation,
    pub figures: Vec<Figure>,
    pub tables: Vec<Grid>,
    /// The artifacts that hold the data that it used.
    pub data: Vec<String>,
}

/// A table for the report.
#[derive(Serialize, Deserialize)]
pub(crate) struct Grid {
    pub caption: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

/// `evaluation.json`. Every number of a verdict or a report comes from one.
#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub evaluator: String,
    pub stage: Stage,
    pub candidate: String,
    pub contract_sha256: String,
    pub evaluation: Evaluation,
    pub figures: Vec<Figure>,
    pub tables: Vec<Grid>,
}

/// How a contract would be judged.
#[derive(Default)]
pub(crate) struct Preview {
    /// Sentences for the user to approve. They hold no result.
    pub words: Vec<String>,
    /// Columns that may be subjects or categories, where the data leave that open.
    pub open_units: Vec<String>,
}

/// Files by name, as a job would leave them in `outputs/`.
pub(crate) type Outputs = Vec<(&'static str, Vec<u8>)>;

impl Grid {
    const MOST_ROWS: usize = 200;

    fn new(caption: impl Into<String>, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let header = header.iter().map(ToString::to_string).collect();
        Self { caption: caption.into(), header, rows: rows.into_iter().take(Self::MOST_ROWS).collect() }
    }
}

fn pretty(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec_pretty(value).map_err(Failure::internal)
}

/// Holds a contract against its inputs' profiles, and gives each column the table's own spelling.
pub(crate) fn settle(mut contract: Contract, inputs: &IndexMap<String, Attachment>) -> Result<Contract> {
    columns::settle_codebook(&mut contract, inputs)?;
    match contract.kind()? {
        Kind::Regression | Kind::Classification | Kind::Formula | Kind::Forecast => {
            holdout::settle(&mut contract, inputs)?
        }
        Kind::Fit | Kind::Compare => analysis::settle(&mut contract, inputs)?,
        Kind::Rerun | Kind::Surrogate | Kind::Objective | Kind::Plugin => {}
    }
    Ok(contract)
}

pub(crate) fn preview(sources: &Sources) -> Result<Preview> {
    match sources.contract.kind()? {
        Kind::Regression | Kind::Classification | Kind::Formula => division::preview(sources),
        Kind::Forecast => forecast::preview(sources),
        Kind::Fit | Kind::Compare => analysis::preview(sources),
        Kind::Rerun => rerun::preview(sources),
        Kind::Surrogate | Kind::Objective => {
            Ok(Preview { words: solvers::preview(sources.contract)?, ..Preview::default() })
        }
        Kind::Plugin => Ok(Preview { words: plugins::evaluator::preview(sources.contract), ..Preview::default() }),
    }
}

pub(crate) async fn prepare(context: &Context) -> Result<Preparation> {
    match context.run()?.contract.kind()? {
        Kind::Regression | Kind::Classification | Kind::Formula => block_in_place(|| holdout::seal(context)),
        Kind::Forecast => block_in_place(|| forecast::seal(context)),
        Kind::Fit | Kind::Compare => block_in_place(|| analysis::prepare(context)),
        Kind::Rerun => block_in_place(|| rerun::prepare(context)),
        Kind::Surrogate | Kind::Objective => solvers::prepare(context).await,
        Kind::Plugin => block_in_place(|| plugins::evaluator::prepare(context)),
    }
}

/// The outputs of a step that the runtime computes itself, with no Python. None for any other step.
pub(crate) fn compute(context: &Context, step: &Step, may_go_on: &dyn Fn() -> Result<()>) -> Option<Result<Outputs>> {
    match step.capability.as_deref()? {
        study::CURVE_FIT | study::GROUPS_COMPARE => Some(analysis::compute(context, step, may_go_on)),
        study::FORMULA_SEARCH => Some(formula::search(context)),
        _ => None,
    }
}

/// The program of the one built-in step of this kind of study that runs as a job.
pub(crate) fn standard_models(context: &Context) -> Result<Program> {
    match context.run()?.contract.kind()? {
        Kind::Forecast => forecast::standard_models(context),
        Kind::Surrogate | Kind::Objective => solvers::standard_program(context),
        _ => prediction::standard_models(context),
    }
}

pub(crate) async fn evaluate(context: &Context, candidate: &Candidate, stage: Stage) -> Result<Evaluation> {
    let finding = match context.run()?.contract.kind()? {
        Kind::Regression | Kind::Classification => prediction::evaluate(context, candidate, stage).await,
        Kind::Formula => block_in_place(|| formula::evaluate(context, candidate, stage)),
        Kind::Forecast => forecast::evaluate(context, candidate, stage).await,
        Kind::Fit | Kind::Compare => block_in_place(|| analysis::evaluate(context)),
        Kind::Rerun => rerun::evaluate(context, candidate, stage).await,
        Kind::Surrogate => solvers::surrogate::evaluate(context, candidate, stage).await,
        Kind::Objective => solvers::objective::evaluate(context, candidate, stage).await,
        Kind::Plugin => plugins::evaluator::evaluate(context, candidate, stage).await,
    }?;
    block_in_place(|| record(context, candidate, stage, finding))
}

fn record(context: &Context, candidate: &Candidate, stage: Stage, finding: Finding) -> Result<Evaluation> {
    let (Finding { mut evaluation, mut figures, tables, data }, run) = (finding, context.run()?);
    if stage == Stage::Validation {
        figures.clear();
    }
    if stage == Stage::Test {
        looks::count(context, &mut evaluation)?;
    }
    let of_plugin = run.contract.plugin_evaluator().map(|it| it.id.as_str());
    let record = Record {
        evaluator: of_plugin.or(run.contract.evaluator().map(|it| it.id)).unwrap_or_default().to_owned(),
        stage,
        candidate: candidate.proposal.id.clone(),
        contract_sha256: run.contract_sha256.clone(),
        evaluation,
        figures,
        tables,
    };
    let name = match stage {
        Stage::Test => "evaluation.json".to_owned(),
        Stage::Validation => format!("{}.validation.json", candidate.proposal.id),
    };
    let parents = candidate.outputs.iter().cloned().chain(data).collect();
    let id = context.keep(&name, "evaluation", context.blobs().put_json(&record)?, parents).id;
    Ok(Evaluation { record: Some(id), ..record.evaluation })
}
