//! Handing a run's solver, adapter and validation to the publisher, where the contract allows that.

use plugins::{Source, Sources};
use study::{Failure, Result};

use super::{Detail, solver_of};
use engine::Context;

/// A sentence on what became of it. A plugin that cannot be published does not cost the study its verdict.
pub(super) fn publish(context: &Context, detail: &Detail) -> Result<Option<String>> {
    let run = context.run()?;
    let (solver, _) = solver_of(&run.contract)?;
    let Some((name, input)) = solver.publish.as_ref().zip(solver.input.as_ref()) else { return Ok(None) };
    let bundle =
        run.inputs[input].artifact.as_ref().ok_or_else(|| Failure::internal("A linked solver is published."))?;
    let source = |id: &str| -> Result<Source> {
        let artifact = context.stored(id)?;
        Ok(Source { artifact, content: context.blobs().read(&artifact.blob())? })
    };
    let sources = Sources {
        solver_bundle: source(bundle)?,
        solver_is_folder: run.inputs[input].attachment.profile.bundle.is_some(),
        adapter_source: source(&detail.adapter)?,
        validation: source(&detail.validation)?,
    };
    let published = plugins::publish(name, &context.history.id, &sources).and_then(|package| {
        crate::plugin::install(context.plugins(), &package)?;
        let parents = vec![bundle.clone(), detail.adapter.clone(), detail.validation.clone()];
        context.keep_bytes(&format!("{name}.plugin.zip"), "plugin", &package.zip, parents)
    });
    Ok(Some(match published {
        Ok(_) => format!(
            "The solver is installed as the plugin {name}, and is not yet enabled. Its review status is \
             permissive_deferred: nobody has checked the binary's safety."
        ),
        Err(failure) => format!("The plugin {name} could not be published. {}", failure.message),
    }))
}
