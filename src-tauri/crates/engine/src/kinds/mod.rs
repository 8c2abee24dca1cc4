//! The kinds of study. The contract's evaluator decides how the data are prepared and how a candidate is scored.

mod holdout;
mod predictor;
mod regression;

use indexmap::IndexMap;
use jobs::Program;
use serde::{Deserialize, Serialize};
use study::{
    Attachment, Candidate, Contract, EVALUATE_REGRESSION, Evaluation, Failure, Preparation, Result, Stage, Step,
    TABLE_TRAIN,
};
use tokio::task::block_in_place;

pub(crate) use predictor::files_of;

use crate::Engine;
use crate::effects::Context;
use crate::figure::Figure;

/// What an evaluator found, before it is recorded.
pub(crate) struct Finding {
    pub evaluation: Evaluation,
    pub figures: Vec<Figure>,
    /// The artifacts that hold the data that it used.
    pub data: Vec<String>,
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
}

fn evaluator(contract: &Contract) -> &'static str {
    contract.evaluator().map_or("", |capability| capability.id)
}

fn unknown(capability: &str) -> Failure {
    Failure::internal(format!("Nothing implements the capability \"{capability}\"."))
}

/// Holds a contract against its inputs' profiles, and gives each column the table's own spelling.
pub(crate) fn settle(contract: Contract, inputs: &IndexMap<String, Attachment>) -> Result<Contract> {
    match evaluator(&contract) {
        EVALUATE_REGRESSION => regression::settle(contract, inputs),
        other => Err(unknown(other)),
    }
}

/// How a settled contract would be judged, in sentences for the user to approve.
pub(crate) fn preview(
    engine: &Engine,
    contract: &Contract,
    inputs: &IndexMap<String, Attachment>,
) -> Result<Vec<String>> {
    match evaluator(contract) {
        EVALUATE_REGRESSION => holdout::preview(engine, contract, inputs),
        other => Err(unknown(other)),
    }
}

pub(crate) fn prepare(context: &Context) -> Result<Preparation> {
    match evaluator(&context.run()?.contract) {
        EVALUATE_REGRESSION => holdout::seal(context),
        other => Err(unknown(other)),
    }
}

pub(crate) fn program(context: &Context, step: &Step) -> Result<Program> {
    match step.capability.as_deref().unwrap_or_default() {
        TABLE_TRAIN => regression::standard_models(context),
        other => Err(unknown(other)),
    }
}

pub(crate) async fn evaluate(context: &Context, candidate: &Candidate, stage: Stage) -> Result<Evaluation> {
    let finding = match evaluator(&context.run()?.contract) {
        EVALUATE_REGRESSION => regression::evaluate(context, candidate, stage).await,
        other => Err(unknown(other)),
    }?;
    block_in_place(|| record(context, candidate, stage, finding))
}

fn record(context: &Context, candidate: &Candidate, stage: Stage, finding: Finding) -> Result<Evaluation> {
    let (Finding { mut evaluation, figures, data }, run) = (finding, context.run()?);
    if let (Stage::Test, Some(fingerprint)) = (stage, &context.preparation()?.fingerprint) {
        let looks = context.engine.store.looks(fingerprint)?;
        evaluation.looks = Some(looks);
        evaluation.notes.push(match looks {
            1 => "This is the first look at these test rows in this data directory.".to_owned(),
            _ => format!("This is look {looks} at these test rows. Choosing among looks makes a score optimistic."),
        });
    }
    let record = Record {
        evaluator: evaluator(&run.contract).to_owned(),
        stage,
        candidate: candidate.proposal.id.clone(),
        contract_sha256: run.contract_sha256.clone(),
        evaluation,
        figures,
    };
    let name = match stage {
        Stage::Test => "evaluation.json".to_owned(),
        Stage::Validation => format!("{}.validation.json", candidate.proposal.id),
    };
    let parents = candidate.outputs.iter().cloned().chain(data).collect();
    let id = context.keep(&name, "evaluation", context.blobs().put_json(&record)?, parents).id;
    Ok(Evaluation { record: Some(id), ..record.evaluation })
}
