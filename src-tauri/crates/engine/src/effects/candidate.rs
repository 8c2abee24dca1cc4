//! The job that runs a candidate's script or capability.

use std::path::Path;
use std::time::Instant;

use jobs::{JobOutcome, OutputFile};
use study::{Fact, Failure, Job, JobResult, Result, Step, StorageContext};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::job::Ended;
use super::{Context, Outputs};

/// The job commits its own end, so nothing is left to add.
pub(super) async fn perform(context: &Context, job: &Job) -> Vec<Fact> {
    let candidate = &context.history.candidates[job.start.candidate.as_deref().unwrap_or_default()];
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
                folder: context.services.job_folder(&context.history.id, &job.start.id),
                outcome,
                result: JobResult::default(),
            }
        }
        None => {
            let earlier = context.history.outputs_before(candidate).map(|output| context.as_input(output));
            let work = block_in_place(|| context.work_of(candidate, &earlier.collect::<Result<Vec<_>>>()?));
            context.follow(&job.start.id, work).await
        }
    };
    let failure = match ended.outcome.failure.clone() {
        Some(failure) => Some(failure),
        None => {
            block_in_place(|| context.shared.worker.keep(context, candidate, &mut ended.outcome, &mut ended.result))
                .err()
        }
    };
    // This fails only when the driver has given up, and then it has said why.
    let _ = context.finish(&job.start, ended, failure).await;
    Vec::new()
}

/// A step that the runtime computes itself is a job to the user, who can stop it as one.
fn compute(context: &Context, job: &str, step: &Step) -> Option<Result<Outputs>> {
    let stop = context.heeding_stops(job, CancellationToken::new());
    let unless_stopped = || match stop.is_cancelled() {
        true => Err(Failure::stopped_on_request()),
        false => Ok(()),
    };
    let outputs = block_in_place(|| {
        context.shared.worker.compute(context, step, &|| unless_stopped().and_then(|()| context.may_go_on()))
    });
    outputs.map(|outputs| unless_stopped().and(outputs))
}

/// Leaves what the runtime computed itself where a job's outputs would be read from.
fn write(outputs: Outputs, folder: &Path) -> Result<Vec<OutputFile>> {
    let write = |(name, content): (String, Vec<u8>)| {
        let path = folder.join(&name);
        std::fs::write(&path, &content).storage("write a step's result")?;
        Ok(OutputFile { name, path, size: content.len() as u64 })
    };
    outputs.into_iter().map(write).collect()
}
