//! What an MCP client or a connector means for grades and caveats. The runtime cannot watch either.

use serde_json::Value;
use study::{ConnectorCall, Contract, History, RunSetup};

/// Why a study of this contract cannot be verified. A solver makes its own test cases, which nobody can have read.
pub(crate) fn doubt_of_a_client(history: &History, contract: &Contract) -> Option<String> {
    let client = history.client().filter(|_| !contract.inputs.is_empty() && contract.solver.is_none())?;
    Some(format!("The MCP client {client} chose the method, and may have read the file itself before that."))
}

/// What the model read before a table was attached could not be searched for that table's rows.
pub(crate) fn doubt_of_a_connector(history: &History, run: &RunSetup) -> Option<String> {
    let was_read = |origin: &ConnectorCall| {
        let sent = history.conversation.entries.iter().filter_map(|entry| entry.tool()).filter(|used| used.was_sent);
        sent.filter_map(|used| serde_json::from_str::<Value>(&used.request.arguments).ok()).any(|asked| {
            let is_saved = asked["save_as"].as_str().is_some_and(|name| !name.is_empty());
            asked["connector"] == origin.connector && asked["tool"] == origin.tool && !is_saved
        })
    };
    let mut inputs = run.inputs.values().map(|input| &input.attachment);
    let table = inputs.find(|it| it.origin.as_ref().is_some_and(was_read))?;
    Some(format!("The model had read a reply of the tool that {} came from.", table.name))
}

pub(crate) fn caveats(history: &History) -> impl Iterator<Item = String> {
    let attachments = &history.conversation.attachments;
    let of_client = history.client().filter(|_| !attachments.is_empty()).map(|client| {
        format!(
            "The MCP client {client} did this work, and may have read the files itself. What it did elsewhere is not \
             recorded."
        )
    });
    of_client.into_iter().chain(attachments.iter().filter_map(|attachment| {
        let (name, call) = (&attachment.name, attachment.origin.as_ref()?);
        Some(format!("{name} is as the tool {} of the connector {} returned it.", call.tool, call.connector))
    }))
}
