//! The job that runs a candidate's script or capability.

use std::path::Path;
use std::time::Instant;

use jobs::{Input, JobOutcome, OutputFile, Program};
use study::{Candidate, Code, Fact, Failure, Job, JobResult, NOTES_FILE, Origin, Result, Step, StorageContext};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::job::Ended;
use super::{Context, Work};
use crate::plugins::step::{self, Lineage};
use crate::{inputs, kinds, solvers};

/// The job commits its own end, so nothing is left to add.
pub(super) async fn perform(context: &Context, job: &Job) -> Vec<Fact> {
    let candidate = &context.study.candidates[job.start.candidate.as_deref().unwrap_or_default()];
    let started = Instant::now();
    let scratch = context.blobs().scratch();
    let mut ended = match candidate.proposal.step.as_ref().and_then(|step| compute(context, &job.start.id, step)) {
        Some(outputs) => {
            let outputs = outputs.and_then(|outputs| write(outputs, scratch.as_ref().map_err(Failure::clone)?.path()));
            let mut outcome = JobOutcome {
                failure: outputs.as_ref().err().cloned(),
                outputs: outputs.unwrap_or_default(),
                ..JobOutcome::default()
            };
            outcome.usage.seconds = started.elapsed().as_secs_f64();
            Ended {
                folder: context.engine.job_folder(&context.study.id, &job.start.id),
                outcome,
                result: JobResult::default(),
            }
        }
        None => {
            let input = |it: &study::Artifact| {
                Ok(Input { name: it.name.clone(), path: context.blobs().verified_path(&it.blob())? })
            };
            let work = block_in_place(|| {
                work(context, candidate, &earlier_outputs(context, candidate).map(input).collect::<Result<Vec<_>>>()?)
            });
            context.follow(&job.start.id, work).await
        }
    };
    let failure = match ended.outcome.failure.clone() {
        Some(failure) => Some(failure),
        None => block_in_place(|| keep_outputs(context, candidate, &mut ended)).err(),
    };
    // This fails only when the driver has given up, and then it has said why.
    let _ = context.finish(&job.start, ended, failure).await;
    Vec::new()
}

/// A step that the runtime computes itself is a job to the user, who can stop it as one.
fn compute(context: &Context, job: &str, step: &Step) -> Option<Result<kinds::Outputs>> {
    let stop = context.heeding_stops(job, CancellationToken::new());
    let unless_stopped = || match stop.is_cancelled() {
        true => Err(Failure::new(Code::JobStopped, "The job was stopped on request.", "Nothing needs fixing.")),
        false => Ok(()),
    };
    let outputs =
        block_in_place(|| kinds::compute(context, step, &|| unless_stopped().and_then(|()| context.may_go_on())));
    outputs.map(|outputs| unless_stopped().and(outputs))
}

fn earlier_outputs<'a>(context: &'a Context, candidate: &Candidate) -> impl Iterator<Item = &'a study::Artifact> {
    let is_step = candidate.proposal.origin == Origin::Step;
    context.study.candidates.values().filter(move |_| is_step).flat_map(|step| context.study.outputs_of(step))
}

/// Leaves what the runtime computed itself where a job's outputs would be read from.
fn write(outputs: kinds::Outputs, folder: &Path) -> Result<Vec<OutputFile>> {
    let write = |(name, content): (&str, Vec<u8>)| {
        std::fs::write(folder.join(name), &content).storage("write a step's result")?;
        Ok(OutputFile { name: name.to_owned(), path: folder.join(name), size: content.len() as u64 })
    };
    outputs.into_iter().map(write).collect()
}

/// `earlier` holds the outputs of the steps before it.
pub(crate) fn work(context: &Context, candidate: &Candidate, earlier: &[Input]) -> Result<Work> {
    if let Some((step, id)) = step::of(context, candidate) {
        return step::work(context, step, id).map(|(work, _)| work);
    }
    let proposal = &candidate.proposal;
    let mut work = Work::new(match (&proposal.script, &proposal.step) {
        (Some(script), _) => Program::Script(context.blobs().read_text(&context.stored(script)?.blob())?),
        (None, Some(_)) => kinds::standard_models(context)?,
        (None, None) => return Err(Failure::internal("A candidate has neither a script nor a capability.")),
    });
    // Later files replace earlier ones of the same name, and the contract's own inputs come last.
    work.inputs.extend_from_slice(earlier);
    inputs::give_to(context, &mut work)?;
    Ok(work)
}

fn keep_outputs(context: &Context, candidate: &Candidate, ended: &mut Ended) -> Result<()> {
    let lineage = Lineage::of(context, candidate, &mut ended.outcome)?;
    let (preparation, outputs) = (context.preparation()?, &ended.outcome.outputs);
    let has = |name: &str| outputs.iter().any(|output| output.name == name);
    if let Some(product) = &preparation.product
        && candidate.proposal.origin != Origin::Step
        && !has(product)
        && !has(NOTES_FILE)
    {
        let hint = format!("The script must write outputs/{product}.");
        return Err(Failure::new(Code::OutputMissing, format!("The job ended without leaving {product}."), hint));
    }
    let data = preparation.job_inputs.iter().filter_map(|input| input.artifact.clone());
    let earlier = earlier_outputs(context, candidate).map(|output| output.id.clone());
    let parents: Vec<_> = candidate.proposal.script.iter().cloned().chain(data).chain(earlier).collect();
    let deliverables = &context.run()?.contract.deliverables;
    let mut kept = Vec::new();
    let paths: Vec<_> = outputs.iter().map(|output| output.path.as_path()).collect();
    for (output, mut blob) in outputs.iter().zip(context.blobs().put_files(&paths)?) {
        if output.name == jobs::PREDICTOR_FILE {
            blob = solvers::surrogate::with_domain(context, blob)?;
        }
        if deliverables.iter().any(|deliverable| deliverable.written_file() == Some(&output.name)) {
            ended.result.unchecked.insert(output.name.clone(), blob);
        } else {
            let kind = if output.name == jobs::PREDICTOR_FILE { "predictor" } else { "output" };
            let parents =
                lineage.as_ref().map_or(Ok(parents.clone()), |it| it.parents_of(context, &output.name, &kept))?;
            kept.push(context.keep(&output.name, kind, blob, parents));
        }
    }
    ended.result.outputs.extend(kept.into_iter().map(|artifact| artifact.id));
    Ok(())
}
