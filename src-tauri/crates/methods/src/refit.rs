//! Building a predictor again on more rows: with the validation rows before the test, and on request with all after it.

use std::path::{Path, PathBuf};

use engine::Context;
use jobs::{Input, JobOutcome, OutputFile};
use serde::{Deserialize, Serialize};
use study::{Candidate, JobInput, JobResult, Refit, Result, Stage};
use tokio::task::block_in_place;

use crate::holdout::prediction::{build_again, question, work_on_rows, write_rows};
use crate::holdout::predictor::invalid;
use crate::holdout::{Detail, holdout_of};
use crate::method::Finding;
use crate::tables::{Desk, all_rows, apart};
use crate::{blending, candidates, classification, regression};

/// The rows that a predictor is built on.
#[derive(Serialize, Deserialize)]
pub(crate) struct Rows {
    pub count: usize,
    /// As a job gets them: the CSV file, the Parquet file, and any files that they name.
    inputs: Vec<(String, PathBuf)>,
}

pub(crate) fn write(desk: &Desk, (with_test, folder): (bool, PathBuf)) -> Result<Rows> {
    let detail = Detail::at(desk)?;
    let table = detail.rows_to_refit(desk, with_test)?;
    Ok(Rows { count: table.rows(), inputs: write_rows(desk, &detail, &table, &all_rows(&table), &folder)? })
}

/// Runs a candidate's program on those rows, and gives what it left. Everything lies in `folder`.
pub(crate) async fn build(
    context: &Context,
    candidate: &Candidate,
    with_test: bool,
    folder: &Path,
) -> Result<(Rows, Vec<Input>)> {
    let (rows, mut planned): (Rows, _) = (apart(context, write, (with_test, folder.to_owned()))?, candidate.clone());
    let work = block_in_place(|| {
        if let Some(step) =
            planned.proposal.step.as_mut().filter(|it| it.capability.as_deref() == Some(study::TABLE_TRAIN))
        {
            step.inputs = blending::as_planned(context, candidate)?;
        }
        work_on_rows(context, &planned, &Detail::of(context)?, &rows.inputs)
    })?;
    let title = format!("Building {} on {} rows", candidate.proposal.id, rows.count);
    Ok((rows, build_again(context, candidate, title, work, &folder.join("built")).await?))
}

/// What is to be tested, if that is not the best candidate as it stands, and with it the blend, if it is one.
pub(crate) async fn finish(context: &Context) -> Result<Option<(Refit, Option<(Candidate, Finding)>)>> {
    let blended = async {
        let Some((blend, finding)) = blending::propose(context).await? else { return Ok(None) };
        Ok::<_, study::Failure>(Some((refit(context, &blend).await?, Some((blend, finding)))))
    };
    match blended.await {
        Err(failure) if failure.code.ends_a_run() || failure.code.is_mishap() => return Err(failure),
        Ok(Some(found)) => return Ok(Some(found)),
        // Its failure stands in the log with its job, and the best member does without it.
        _ => context.may_begin_more()?,
    }
    let has_more_rows = Detail::of(context)?.folds.is_empty();
    let Some(best) = context.history.best().filter(|_| has_more_rows) else { return Ok(None) };
    Ok(Some((refit(context, best).await?, None)))
}

async fn refit(context: &Context, candidate: &Candidate) -> Result<Refit> {
    let scratch = context.blobs().scratch()?;
    let (rows, built) = build(context, candidate, false, scratch.path()).await?;
    if candidate.proposal.origin != study::Origin::Standard {
        check(context, candidate, &built, scratch.path()).await?;
    }
    block_in_place(|| keep(context, candidate, rows, built))
}

/// The test comes only once, so code that behaves otherwise on other rows must show it now. It has been fitted to the
/// validation rows, and so has no cause to do worse on them than it did.
async fn check(context: &Context, candidate: &Candidate, built: &[Input], folder: &Path) -> Result<()> {
    let asked = (Stage::Validation, question(context, candidate, Some(built), Stage::Validation, folder).await?);
    let finding: Finding = match Detail::of(context)?.classes {
        Some(_) => apart(context, classification::score, asked)?,
        None => apart(context, regression::score, asked)?,
    };
    let goal = context.run()?.contract.first_goal()?;
    match goal.score_in(&candidate.scores).zip(goal.score_in(&finding.evaluation.scores)) {
        Some((before, now))
            if goal.gain(now.value, before.value) > 2.0 * before.noise() + 1e-9 * before.value.abs() =>
        {
            let cause = format!("Built again with the validation rows, {} does worse on them.", candidate.proposal.id);
            Err(invalid(cause, "A script should assume nothing about the number or the order of its rows."))
        }
        _ => Ok(()),
    }
}

fn keep(context: &Context, candidate: &Candidate, rows: Rows, built: Vec<Input>) -> Result<Refit> {
    let (detail, input) = (Detail::of(context)?, &holdout_of(&context.run()?.contract)?.input);
    let parents = vec![detail.training.artifact, detail.validation.table.artifact];
    let table = |((name, path), ending): ((String, PathBuf), &str)| {
        let blob = context.blobs().put_file(&path)?;
        let artifact = context.keep(&format!("{input}.refit.{ending}"), "table", blob, parents.clone());
        Ok(JobInput { name, artifact: Some(artifact.id), laid_out_from: None })
    };
    // Under cross-validation, these are the training rows again.
    let more = rows.inputs.into_iter().zip(["csv", "parquet"]).filter(|_| detail.folds.is_empty());
    let inputs = more.map(table).collect::<Result<Vec<_>>>()?;
    let others = context.preparation()?.job_inputs.iter().filter(|it| inputs.iter().all(|own| own.name != it.name));
    let given: Vec<_> = others.chain(&inputs).cloned().collect();
    let outputs = built.into_iter().map(|Input { name, path }| OutputFile { name, path, size: 0 }).collect();
    let (mut outcome, mut result) = (JobOutcome { outputs, ..JobOutcome::default() }, JobResult::default());
    candidates::keep_from(context, candidate, &given, &mut outcome, &mut result)?;
    Ok(Refit { candidate: candidate.proposal.id.clone(), rows: rows.count, inputs, outputs: result.outputs })
}
