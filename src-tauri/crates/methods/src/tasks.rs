//! The tasks of a run: prepare, evaluate, deliver and report.

use engine::Context;
use report::Record;
use study::{Candidate, Evaluation, Fact, Result, Stage, Task};
use tokio::task::block_in_place;

use crate::delivery::{self, read_record};
use crate::kinds::method_of;
use crate::method::Finding;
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
    Ok(Evaluation { record: Some(id), ..record.evaluation })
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
