//! `predict`. The file is the scientist's, and the model learns only its counts, so it sees no row by this.

use engine::Context;
use serde::Deserialize;
use study::{Code, Failure, Result, ToolUse, suggestion};
use tokio::task::block_in_place;

use crate::names;
use crate::outcome::{Done, Step, arguments};
use crate::studies::Runs;

#[derive(Deserialize)]
struct Arguments {
    study: String,
    table: String,
}

pub(super) async fn predict(context: &Context, runs: &dyn Runs, used: &ToolUse) -> Result<Step> {
    let Arguments { study, table } = arguments(&used.request.arguments)?;
    let (conversation, all) = (&context.history.conversation, names::of(&context.history.conversation.attachments));
    let Some((_, record)) = conversation.studies().rfind(|(_, it)| it.name == study) else {
        let hint = suggestion(&study, conversation.studies().map(|(_, it)| it.name.as_str()));
        return Err(Failure::new(Code::NotFound, format!("There is no study {study}."), hint));
    };
    let named = names::find(&all, &table)?;
    let found = match runs.apply(context, &record.run_id, &named.attachment.id).await {
        // A refusal may quote a cell.
        Err(failure) if failure.code == Code::InvalidRequest => {
            return Ok(Done::refusal(&failure, &[gate::Class::CellValues]).into());
        }
        found => found?,
    };
    let name = format!("{}{}", named.input, crate::files::PREDICTIONS);
    context.keep(&name, "output", block_in_place(|| context.blobs().put(found.file))?, Vec::new());
    let (rows, outside) = (found.rows, found.outside);
    let told = format!("{name} can be offered in the answer. Rows: {rows}. Unlike the training rows: {outside}.");
    Ok(Done::note(&told).into())
}
