//! The three HTTP formats: how a request is written, and how a reply is read, whole or event by event.

mod chat;
mod dialect;
mod incoming;
mod messages;
mod outgoing;
mod responses;

use serde_json::Value;

pub(crate) use dialect::Dialect;
pub(crate) use incoming::{Cutoff, Incoming, LARGEST_REPLY, Received};
pub(crate) use outgoing::{Anchor, Outgoing, Pictures, Speech, Spoken, Wants};

use crate::settings::{Format, Provider};

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A count that no request can reach is a server's fault, and must not overflow a sum.
pub(crate) fn count(value: &Value) -> Option<u64> {
    value.as_u64().filter(|&count| count <= u64::from(u32::MAX))
}

/// Adds a fragment of a stream to a text in `object`, which is an object or null.
fn append(object: &mut Value, field: &str, fragment: &str) {
    match &mut object[field] {
        Value::String(so_far) => so_far.push_str(fragment),
        other => *other = fragment.into(),
    }
}

pub(crate) struct Wire {
    pub path: &'static str,
    pub request: fn(&Provider, &Outgoing, &Dialect) -> Value,
    pub read_whole: fn(&mut Incoming, &Value),
    pub read_event: fn(&mut Incoming, &Value),
    /// What the service wants back with a reply beside its text and calls, if anything.
    pub reasoning: fn(&Incoming) -> Option<Value>,
}

/// Codex CLI speaks Responses to its server.
pub(crate) fn of(format: Format) -> Wire {
    match format {
        Format::ChatCompletions => chat::WIRE,
        Format::Responses | Format::CodexCli => responses::WIRE,
        Format::AnthropicMessages => messages::WIRE,
    }
}
