//! A study whose verdict comes from a plugin's evaluator, which the user has trusted.

use serde::Deserialize;
use serde_json::json;
use study::{
    Candidate, Code, Contract, Evaluation, EvaluatorCall, Failure, JobInput, PluginCapability, Preparation, Result,
    Stage, excerpt,
};
use tokio::task::block_in_place;

use super::job::{Account, pinned_package};
use super::step;
use crate::method::{Finding, Method, Preview};
use crate::tables::Sources;
use crate::{sealing, templates};
use engine::Context;

use async_trait::async_trait;

const MOST_NOTES: usize = 10;

pub(crate) struct Evaluator;

#[async_trait]
impl Method for Evaluator {
    fn preview(&self, sources: &Sources) -> Result<Preview> {
        Ok(Preview { words: preview(sources.contract), ..Preview::default() })
    }

    async fn prepare(&self, context: &Context) -> Result<Preparation> {
        block_in_place(|| prepare(context))
    }

    async fn evaluate(&self, context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding> {
        evaluate(context, candidate, stage).await
    }
}

fn evaluator_id(contract: &Contract) -> &str {
    contract.plugin_evaluator().map_or("", |evaluator| &evaluator.id)
}

fn declaration(context: &Context) -> Result<(PluginCapability, EvaluatorCall)> {
    let contract = &context.run()?.contract;
    let (package, _) = pinned_package(context, plugins::owner_of(evaluator_id(contract)))?;
    Ok((package.manifest.capability(evaluator_id(contract))?.clone(), contract.evaluation.clone().unwrap_or_default()))
}

fn preview(contract: &Contract) -> Vec<String> {
    let given = contract.evaluation.iter().flat_map(|call| &call.artifact_inputs);
    let given = given.map(|(role, name)| format!("{} as {role}", contract.inputs.get(name).unwrap_or(name)));
    vec![format!(
        "The plugin's evaluator {} scores {}.",
        evaluator_id(contract),
        given.collect::<Vec<_>>().join(" and ")
    )]
}

fn prepare(context: &Context) -> Result<Preparation> {
    let (run, (declared, call), mut notes) = (context.run()?, declaration(context)?, Vec::new());
    let all = sealing::prepare_inputs(context, &mut notes)?;
    let sealed = call.artifact_inputs.iter().filter(|(role, _)| declared.artifact_inputs[*role].sealed);
    let sealed: Vec<_> = sealed.map(|(_, name)| &run.inputs[name].attachment.profile.sha256).collect();
    let mut job_inputs = all.clone();
    // By hash, so that the same file under a second name is sealed too.
    for (name, input) in run.inputs.iter().filter(|(_, input)| sealed.contains(&&input.attachment.profile.sha256)) {
        job_inputs.retain(|given| !sealing::is_laid_out_from(given, name));
        notes.push(format!("{} is sealed: only the evaluator gets it.", input.attachment.name));
    }
    let products = call.artifact_inputs.iter().filter(|(_, name)| !run.inputs.contains_key(*name));
    let products: Vec<_> = products.map(|(role, name)| (name, &declared.artifact_inputs[role].description)).collect();
    Ok(Preparation {
        notes,
        job_inputs,
        product: products.first().map(|(name, _)| (*name).clone()),
        brief: templates::render("prompts/plugin_brief.txt", &json!({"evaluator": declared, "products": products}))?,
        detail: json!({"inputs": all}),
        ..Preparation::default()
    })
}

async fn evaluate(context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding> {
    let (history, (declared, call)) = (&context.history, block_in_place(|| declaration(context))?);
    let (work, data) = block_in_place(|| {
        let all = Vec::<JobInput>::deserialize(&context.preparation()?.detail["inputs"]).map_err(Failure::internal)?;
        // Steps build on one another, and candidates of a search do not.
        let makers = history.candidates.values().filter(|it| it.proposal.step.is_some()).chain([candidate]);
        let outputs: Vec<_> = makers.flat_map(|maker| history.outputs_of(maker)).collect();
        step::call(context, &declared.id, &call.inputs, step::resolve(context, &call.artifact_inputs, &all, &outputs)?)
    })?;
    let id = &candidate.proposal.id;
    let read = |_: &_, outcome: &jobs::JobOutcome| match Account::of(outcome) {
        (_, Some(failure)) if failure.code.ends_a_run() || failure.code == Code::JobStopped => Err(failure),
        (_, Some(failure)) if stage == Stage::Test => Err(refused(&declared.id, &failure.message)),
        // The model reads this, and the evaluator's own words may quote its sealed input.
        (_, Some(failure)) => Err(refused(&declared.id, &failure.code.to_string())),
        (record, None) => Ok(record),
    };
    let record = context.run_job(format!("Scoring {id} with {}", declared.id), Some(id), work, read).await?;
    let score = |name: &String| {
        let score = record.scores.iter().find(|score| score.name == *name).cloned();
        score.ok_or_else(|| refused(&declared.id, &format!("it gave no {name}")))
    };
    let scores = declared.metric_outputs.iter().map(score).collect::<Result<_>>()?;

    let pins = &context.run()?.contract.plugins;
    let pin = pins.iter().find(|pin| pin.name == plugins::owner_of(&declared.id)).cloned().unwrap_or_default();
    let by = format!("version {} of the plugin {} (SHA-256 {})", pin.version, pin.name, pin.sha256);
    let mut notes = vec![format!("The scores are from {}, in {by}, which the user trusted.", declared.id)];
    notes.extend(record.notes.iter().take(MOST_NOTES).map(|note| excerpt(note, 600)));
    let compared = history.ranking().len();
    let doubts = (compared > 1).then(|| {
        format!("The best of {compared} candidates was chosen by this same evaluator, so its score may be optimistic.")
    });
    let evaluation = Evaluation { scores, notes, doubts: doubts.into_iter().collect(), ..Evaluation::default() };
    Ok(Finding { evaluation, data, ..Finding::default() })
}

fn refused(evaluator: &str, cause: &str) -> Failure {
    let hint = "Write the file in the form that the evaluator's description asks for.";
    Failure::new(Code::EvaluatorFailed, format!("{evaluator} could not score the work: {cause}"), hint)
}
