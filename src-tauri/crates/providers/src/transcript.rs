//! What is kept of a request and its reply. None of it holds the key.

use gate::ToolCall;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use study::{Failure, Tokens};
use utoipa::ToSchema;

use crate::credentials::Key;
use crate::wire::{Received, Spoken};

/// One request and its reply, as they crossed the wire, less the key.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Exchange {
    pub provider: String,
    pub model: String,
    /// `answer`, `retry`, `repair` or `fallback`.
    pub purpose: String,
    pub url: String,
    /// That of a conversation's turn has a picture's hash in place of its bytes, and lacks `earlier_messages`.
    pub request: Value,
    /// How many messages of a conversation were sent before those in `request`. Earlier transcripts hold them.
    #[serde(default)]
    pub earlier_messages: usize,
    pub status: Option<u16>,
    pub reply: String,
    /// What the model wrote, put together from the reply.
    pub text: String,
    pub ms: u64,
    pub tokens: Option<Tokens>,
    pub failure: Option<Failure>,
}

#[derive(Clone, Copy)]
pub(crate) struct Redactor<'a>(pub Option<&'a Key>);

impl Redactor<'_> {
    /// A placeholder such as "ollama" may well occur in what a model reads and writes.
    fn secret(&self) -> Option<&Key> {
        self.0.filter(|key| !key.is_placeholder())
    }

    pub fn text(&self, text: &str) -> String {
        self.secret().map_or_else(|| text.to_owned(), |key| key.redact(text))
    }

    /// An error that repeats a placeholder loses that too.
    pub fn error(&self, text: &str) -> String {
        self.0.map_or_else(|| text.to_owned(), |key| key.redact(text))
    }

    pub fn json(&self, value: &Value) -> Value {
        serde_json::from_str(&self.text(&value.to_string())).unwrap_or_default()
    }

    /// The reply as it came, and as the model's words. Reasoning that repeats the key is signed, so it goes whole.
    pub fn reply(&self, received: &Received, reasoning: Option<Value>, is_reply: bool) -> (String, Spoken) {
        let (reply, raw) = (&received.reply, String::from_utf8_lossy(&received.raw));
        let repeats_key = |text: &str| self.secret().is_some_and(|key| text.contains(key.expose()));
        let is_in_reasoning = reasoning.as_ref().is_some_and(|reasoning| repeats_key(&reasoning.to_string()));
        let mut written = reply.calls.iter().map(|call| &call.arguments).chain([&reply.text, &reply.refusal]);
        let raw = match is_in_reasoning || written.any(|text| repeats_key(text)) {
            true => "[redacted] The reply repeats the key, which its events may hold in pieces.".to_owned(),
            false if is_reply => self.text(&raw),
            false => self.error(&raw),
        };
        let redacted = |call: &ToolCall| {
            let [id, name, arguments] = [&call.id, &call.name, &call.arguments].map(|text| self.text(text));
            ToolCall { id, name, arguments }
        };
        let calls = reply.calls.iter().map(redacted).collect();
        (raw, Spoken { text: self.text(&reply.text), calls, reasoning: reasoning.filter(|_| !is_in_reasoning) })
    }
}
