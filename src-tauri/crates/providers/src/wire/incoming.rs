//! A reply as far as it has been read.

use gate::ToolCall;
use serde::de::IgnoredAny;
use serde_json::Value;
use study::Tokens;

use super::{count, text};
use crate::prices::Counted;

/// A stream spends some 250 bytes on a token, so this holds the longest replies that models give.
pub(crate) const LARGEST_REPLY: usize = 64 << 20;

#[derive(Default)]
pub(crate) struct Received {
    pub status: Option<u16>,
    pub raw: Vec<u8>,
    pub reply: Incoming,
    /// False only when it is sure that the model never ran.
    pub may_be_billed: bool,
    pub is_from_llama_cpp: bool,
}

/// How a reply ended, if not with an answer.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Cutoff {
    Truncated,
    /// It was truncated, and the provider says that the context ran out.
    WindowFull,
    Refused,
    /// The provider says that it could not hold the model to the schema.
    Discarded,
    /// The provider's error, as JSON.
    Failed(Value),
}

#[derive(Debug, Default)]
pub(crate) struct Incoming {
    /// Whether the model's comments on its work are wanted as text. They would spoil an answer in JSON.
    pub keeps_comments: bool,
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub refusal: String,
    pub cutoff: Option<Cutoff>,
    /// Whether the stream's own last event has come.
    pub closed: bool,
    pub counted: Option<Counted>,
    pub is_from_ollama: bool,
    /// The items of a reply in Responses, or its blocks in Messages.
    pub(super) items: Vec<Value>,
    /// The fields of a message in Chat Completions that the service may want back.
    pub(super) extras: Value,
    /// What the stream calls each of `calls`.
    pub(super) call_keys: Vec<Value>,
    /// Messages reports its counts in parts.
    pub(super) usage: serde_json::Map<String, Value>,
}

impl Incoming {
    pub fn first_arguments(&self) -> &str {
        self.calls.first().map_or("", |call| &call.arguments)
    }

    /// A server that has no tools for its model answers in text.
    pub fn answer(&self) -> &str {
        if self.first_arguments().is_empty() { &self.text } else { self.first_arguments() }
    }

    /// Gives the place of the call that the fragment belongs to.
    ///
    /// Gemini gives its calls no index and Ollama has given each the same, while other servers repeat the id and the
    /// name in every fragment. So a name begins a call if its id is new, or if arguments follow ones that are whole.
    pub(super) fn add_to_call(&mut self, key: &Value, id: &Value, name: &Value, arguments: &Value) -> usize {
        let (id, name) = (text(id), text(name));
        let arguments = if arguments.is_object() { arguments.to_string() } else { text(arguments).to_owned() };
        let begins_another = |call: &ToolCall| {
            let has_another_id = !id.is_empty() && !call.id.is_empty() && call.id != id;
            let is_whole = || serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
            !name.is_empty() && (has_another_id || !arguments.is_empty() && is_whole())
        };
        let known = self.call_keys.iter().rposition(|known| known == key || key.is_null());
        let place = known.filter(|&place| !begins_another(&self.calls[place])).unwrap_or_else(|| {
            self.call_keys.push(key.clone());
            self.calls.push(ToolCall { id: String::new(), name: String::new(), arguments: String::new() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[place];
        for (field, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(given);
            }
        }
        call.arguments.push_str(&arguments);
        place
    }

    pub(super) fn begin_paragraph(&mut self) {
        if self.keeps_comments && !self.text.is_empty() {
            self.text.push_str("\n\n");
        }
    }

    pub(super) fn fail(&mut self, error: &Value) {
        (self.cutoff, self.closed) = (Some(Cutoff::Failed(error.clone())), true);
    }

    /// Reads OpenAI's counts, which Chat Completions and Responses name differently.
    pub(super) fn count(&mut self, usage: &Value, input: &str, output: &str) {
        let detail = |side: &str, name: &str| count(&usage[format!("{side}_details")][name]);
        let Some(input_total) = count(&usage[input]) else { return };
        // Gemini bills its thinking as output, but counts it only in the total.
        let rest = count(&usage["total_tokens"]).filter(|&total| total > input_total).map(|total| total - input_total);
        let stated = count(&usage[output]);
        if let Some(output_total) = stated.max(rest) {
            let unstated = stated.map_or(0, |stated| output_total - stated);
            let tokens = Tokens {
                input: input_total,
                output: output_total,
                cached: detail(input, "cached_tokens").or(count(&usage["prompt_cache_hit_tokens"])).unwrap_or(0),
                reasoning: detail(output, "reasoning_tokens").unwrap_or(0).max(unstated),
            };
            self.counted = Some(Counted { tokens, cache_written: detail(input, "cache_write_tokens").unwrap_or(0) });
        }
    }
}
