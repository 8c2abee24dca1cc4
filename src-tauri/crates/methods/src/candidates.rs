//! What a candidate's job is given, and what is kept of it.

use engine::{Context, Outputs, Work};
use jobs::{Input, JobOutcome, Program};
use study::{Candidate, Code, Failure, JobResult, NOTES_FILE, Origin, Result, Step};

use crate::kinds::method_of;
use crate::plugin::step::{self, Lineage};
use crate::sealing;

/// The outputs of a step that the runtime computes itself, with no Python. `None` for any other step.
pub fn compute(context: &Context, step: &Step, may_go_on: &dyn Fn() -> Result<()>) -> Option<Result<Outputs>> {
    method_of(&context.run().ok()?.contract).ok()?.compute(context, step, may_go_on)
}

/// `earlier` holds the outputs of the steps before it.
pub fn work_of(context: &Context, candidate: &Candidate, earlier: &[Input]) -> Result<Work> {
    if let Some((step, id)) = step::of(context, candidate) {
        return step::work(context, step, id).map(|(work, _)| work);
    }
    let proposal = &candidate.proposal;
    let mut work = Work::new(match (&proposal.script, &proposal.step) {
        (Some(script), _) => {
            let script = context.stored(script)?;
            Program::of_script(&script.name, context.blobs().read_text(&script.blob())?)
        }
        (None, Some(step)) => for_step(method_of(&context.run()?.contract)?.standard_program(context)?, step),
        (None, None) => return Err(Failure::internal("A candidate has neither a script nor a capability.")),
    });
    // Later files replace earlier ones of the same name, and the contract's own inputs come last.
    work.inputs.extend_from_slice(earlier);
    sealing::give_to(context, &mut work)?;
    Ok(work)
}

/// A blend is told of the table what the standard models are, since they may be among its members.
fn for_step(mut program: Program, step: &Step) -> Program {
    if let Program::Builtin { name, arguments: serde_json::Value::Object(arguments) } = &mut program {
        arguments.extend(step.inputs.clone());
        if step.capability.as_deref() == Some(study::TABLE_BLEND) {
            study::TABLE_BLEND.clone_into(name);
        }
    }
    program
}

/// Stores what a job left, and lists it in `result`.
pub fn keep(context: &Context, candidate: &Candidate, outcome: &mut JobOutcome, result: &mut JobResult) -> Result<()> {
    keep_from(context, candidate, &context.preparation()?.job_inputs, outcome, result)
}

/// The same for a job that was given these inputs.
pub(crate) fn keep_from(
    context: &Context,
    candidate: &Candidate,
    given: &[study::JobInput],
    outcome: &mut JobOutcome,
    result: &mut JobResult,
) -> Result<()> {
    let lineage = Lineage::of(context, candidate, outcome)?;
    let (preparation, outputs) = (context.preparation()?, &outcome.outputs);
    let has = |name: &str| outputs.iter().any(|output| output.name == name);
    if let Some(product) = &preparation.product
        && candidate.proposal.origin != Origin::Step
        && !has(product)
        && !has(NOTES_FILE)
    {
        let hint = format!("The script must write outputs/{product}.");
        return Err(Failure::new(Code::OutputMissing, format!("The job ended without leaving {product}."), hint));
    }
    let data = given.iter().filter_map(|input| input.artifact.clone());
    let earlier = context.history.outputs_before(candidate).map(|output| output.id.clone());
    let parents: Vec<_> = candidate.proposal.script.iter().cloned().chain(data).chain(earlier).collect();
    let deliverables = &context.run()?.contract.deliverables;
    let mut kept = Vec::new();
    let paths: Vec<_> = outputs.iter().map(|output| output.path.as_path()).collect();
    for (output, mut blob) in outputs.iter().zip(context.blobs().put_files(&paths)?) {
        if output.name == jobs::PREDICTOR_FILE {
            blob = method_of(&context.run()?.contract)?.amend_predictor(context, blob)?;
        }
        if deliverables.iter().any(|deliverable| deliverable.written_file() == Some(&output.name)) {
            result.unchecked.insert(output.name.clone(), blob);
        } else if output.name == jobs::R_VERSIONS_FILE {
            context.keep(&output.name, study::R_VERSIONS, blob, Vec::new());
        } else {
            let kind = if output.name == jobs::PREDICTOR_FILE { "predictor" } else { "output" };
            let parents =
                lineage.as_ref().map_or(Ok(parents.clone()), |it| it.parents_of(context, &output.name, &kept))?;
            kept.push(context.keep(&output.name, kind, blob, parents));
        }
    }
    result.outputs.extend(kept.into_iter().map(|artifact| artifact.id));
    Ok(())
}
