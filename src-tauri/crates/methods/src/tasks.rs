//! The tasks of a run: prepare, evaluate, refit, deliver and report.

use engine::Context;
use report::Record;
use study::{Candidate, Evaluation, Fact, Result, Stage, Task};
use tokio::task::block_in_place;

use crate::delivery::{self, read_record};
use crate::kinds::method_of;
use crate::method::Finding;
use crate::refit;
use crate::tables::looks;

pub async fn perform(context: &Context, task: &Task) -> Result<()> {
    let method = || method_of(&context.run()?.contract);
    match task {
        Task::Prepare => context.conclude(Fact::Prepared(Box::new(method()?.prepare(context).await?))),
        Task::Evaluate { candidate: id, stage } => {
            let candidate = &context.history.candidates[id];
            let finding = method()?.evaluate(context, candidate, *stage).await?;
            let evaluation = block_in_place(|| record(context, candidate, *stage, finding))?;
            context.conclude(Fact::Scored { candidate: id.clone(), stage: *stage, evaluation });
        }
        Task::Refit => {
            let Some((refit, blend)) = refit::finish(context).await? else { return Ok(()) };
            if let Some((blend, finding)) = blend {
                let (candidate, stage) = (blend.proposal.id.clone(), Stage::Validation);
                let evaluation = block_in_place(|| record(context, &blend, stage, finding))?;
                context.conclude(Fact::Proposed(blend.proposal));
                context.conclude(Fact::Scored { candidate, stage, evaluation });
            }
            context.conclude(Fact::Refitted(refit));
        }
        Task::Deliver { deliverable, source } => {
            delivery::deliver(context, *deliverable, source).await?;
            context.conclude(Fact::Delivered { deliverable: *deliverable });
        }
        Task::Report => block_in_place(|| write_report(context))?,
        Task::Environment { .. } | Task::Review {} | Task::Tool { .. } => {
            return Err(study::Failure::internal("No method does this task."));
        }
    }
    Ok(())
}

fn record(context: &Context, candidate: &Candidate, stage: Stage, finding: Finding) -> Result<Evaluation> {
    let (Finding { mut evaluation, mut figures, tables, account, data }, run) = (finding, context.run()?);
    if stage == Stage::Validation {
        figures.clear();
    }
    if stage == Stage::Test {
        // No interval or calibration is made from the test rows.
        (evaluation.margins, evaluation.calibration) = Default::default();
        evaluation.notes.extend(refit_in_words(&context.history));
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
        account,
        version: Some(env!("CARGO_PKG_VERSION").to_owned()),
    };
    let name = match stage {
        Stage::Test => "evaluation.json".to_owned(),
        Stage::Validation => format!("{}.validation.json", candidate.proposal.id),
    };
    let parents = candidate.outputs.iter().cloned().chain(data).collect();
    let id = context.keep(&name, "evaluation", context.blobs().put_json(&record)?, parents).id;
    let (mut evaluation, goals) = (record.evaluation, run.contract.goals());
    // The event's line has room for the first few.
    evaluation.scores.sort_by_key(|score| goals.iter().position(|it| it.metric == score.name).unwrap_or(usize::MAX));
    Ok(Evaluation { record: Some(id), ..evaluation })
}

fn refit_in_words(history: &study::History) -> Option<String> {
    let rows = history.preparation.as_ref()?.rows.filter(|rows| rows.validation > 0 && history.refit_tried)?;
    Some(match &history.refit {
        Some(refit) => {
            format!("Before the test it was built again, on all {} training and validation rows.", refit.rows)
        }
        None => format!(
            "Building it again with the validation rows failed, so it rests on the {} training rows.",
            rows.training
        ),
    })
}

fn write_report(context: &Context) -> Result<()> {
    let (record_id, record) = read_record(context)?.unzip();
    let mut parents: Vec<_> = record_id.iter().cloned().collect();
    for figure in record.iter().flat_map(|record| &record.figures).filter(|figure| figure.can_be_drawn()) {
        let (picture, made_from) = (figure.drawn(), record_id.iter().cloned().collect());
        parents.push(context.keep_bytes(&picture.name, "figure", &picture.content, made_from)?.id);
    }
    let report = report::of_run(&context.history, Some(&|blob| context.blobs().read(blob)))?;
    let source = context.keep_bytes("report.md", "report", report.markdown().as_bytes(), parents)?;
    context.keep_bytes("report.html", "report", report.html()?.as_bytes(), vec![source.id]).map(drop)
}
