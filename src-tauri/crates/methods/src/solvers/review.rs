//! An adapter is really run before the user sees its draft.

use engine::Context;
use indexmap::IndexMap;
use plugins::Exchange;
use serde_json::json;
use study::{Adapter, Attachment, Code, Contract, Draft, Exhibit, Failure, Result};
use tokio::task::block_in_place;

use super::files::{Origin, SolverFiles};
use super::runner::Runner;
use super::solver_of;
use super::validation::{Refusal, validate};

pub(crate) fn adapter_exhibit(contract: &Contract) -> Option<Exhibit> {
    let (_, Adapter { command, output_files, write, parse, .. }) = solver_of(contract).ok()?;
    let (command, files) = (json!(command), output_files.join(", "));
    let text = format!(
        "{}\n\n# The runtime runs {command}, and gives parse these files: {files}\n\n{}",
        write.trim(),
        parse.trim()
    );
    Some(Exhibit { title: "The adapter".to_owned(), text })
}

fn exchange_in_words(exchange: &Exchange) -> String {
    let files = |verb: &str, files: &IndexMap<String, String>| -> String {
        files.iter().map(|(name, text)| format!("--- {name}, {verb}\n{}\n", text.trim_end())).collect()
    };
    let (parameters, values) = (json!(exchange.parameters), json!(exchange.values));
    let (written, left) =
        (files("made by write", &exchange.input_files), files("left by the solver", &exchange.output_files));
    format!("At {parameters}, parse returned {values}.\n{written}{left}")
}

/// Adds what the validation showed to the draft. An adapter that fails gives the reason, and the case that shows it.
pub(crate) async fn try_adapter(
    context: &Context,
    draft: &mut Draft,
    inputs: &IndexMap<String, Attachment>,
) -> Result<Option<(Failure, String)>> {
    let Some(input) = draft.contract.solver.as_ref().and_then(|solver| solver.input.as_ref()) else { return Ok(None) };
    let (solver, adapter) = solver_of(&draft.contract)?;
    let origin = Origin::Attached(&inputs[input], context.staging().content(&inputs[input]));
    let outcome = match block_in_place(|| SolverFiles::lay_out(context, origin, adapter)) {
        Ok(files) => validate(&Runner { context, adapter, files }, solver.reference.as_ref()).await,
        Err(failure) => Err(failure.into()),
    };
    match outcome {
        Ok(validation) => {
            draft.plain_words.extend(validation.checks);
            let text = exchange_in_words(&validation.sample);
            draft.exhibits.push(Exhibit { title: "A sample exchange".to_owned(), text });
            Ok(None)
        }
        Err(Refusal { failure, sample }) if failure.code == Code::AdapterInvalid => {
            Ok(Some((failure, sample.map(|it| exchange_in_words(&it)).unwrap_or_default())))
        }
        Err(refusal) => Err(refusal.failure),
    }
}
