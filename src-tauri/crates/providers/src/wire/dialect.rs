//! The points on which servers of one format differ. A server's objection corrects them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use study::Code;

use crate::errors::Fault;
use crate::settings::{Format, Provider, Structured, ToolMode};

/// Below this, lowering the limit to suit a server would only trade one failure for another.
const LEAST_ADAPTED_LIMIT: u64 = 1024;

/// A turn is stored with the one that it was given in, and the next turn begins from that.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Dialect {
    pub mode: Structured,
    pub output_limit: u64,
    /// A turn is asked for as one JSON action, and not through the server's tools.
    pub by_action: bool,
    /// The pictures so far are replaced by notes.
    pub without_pictures: bool,
    /// The reasoning so far is left out.
    pub without_reasoning: bool,
    /// A limit on output that the model takes, where it refused the default for a reason other than its context.
    model_limit: Option<u64>,
    pub(super) marks_cache: bool,
    pub(super) says_completion_tokens: bool,
    pub(super) forces_tool: bool,
    pub(super) asks_for_usage: bool,
    pub(super) asks_for_reasoning: bool,
    /// Gemini wants a signature, and DeepSeek wants reasoning, even on a turn that another model took.
    pub(super) fills_signature: bool,
    pub(super) fills_reasoning: bool,
}

impl Dialect {
    pub fn of(provider: &Provider) -> Self {
        Self {
            mode: provider.structured,
            output_limit: provider.output_limit(),
            // Other makers cache without being asked.
            marks_cache: provider.format == Format::AnthropicMessages || provider.maker() == Some("anthropic"),
            says_completion_tokens: provider.host_is("openai.com") || provider.host_is("azure.com"),
            forces_tool: true,
            asks_for_usage: true,
            asks_for_reasoning: true,
            by_action: provider.format == Format::CodexCli || provider.tool_mode == Some(ToolMode::JsonAction),
            ..Self::default()
        }
    }

    /// For the turn after the one that it served. New pictures and new reasoning are tried again.
    pub fn carried_on(self, provider: &Provider) -> Self {
        let output_limit = provider.max_output_tokens.or(self.model_limit).unwrap_or(provider.output_limit());
        Self { output_limit, without_pictures: false, without_reasoning: false, ..self }
    }

    pub fn drop_reasoning(&mut self) {
        (self.without_reasoning, self.fills_signature, self.fills_reasoning) = (true, false, false);
    }

    pub fn limited_to(self, output_limit: u64) -> Self {
        Self { output_limit, ..self }
    }

    /// Whether the server's objection led to a change that is worth another request.
    pub fn adapt(&mut self, provider: &Provider, fault: &Fault, sent_limit: u64) -> bool {
        let Some(objection) = &fault.objection else { return false };
        let any = |marks: &[&str]| marks.iter().any(|mark| objection.contains(mark));
        let is_chat = provider.format == Format::ChatCompletions;
        if is_chat
            && !self.says_completion_tokens
            && any(&["max_completion_tokens"])
            && any(&["not supported", "unsupported"])
        {
            self.says_completion_tokens = true;
        } else if is_chat && self.asks_for_usage && any(&["stream_options"]) {
            self.asks_for_usage = false;
        } else if self.marks_cache && any(&["cache_control", "cache control"]) {
            self.marks_cache = false;
        } else if self.mode == Structured::ToolCall && self.forces_tool && any(&["tool_choice", "tool choice"]) {
            self.forces_tool = false;
        } else if provider.format == Format::Responses && self.asks_for_reasoning && any(&["content is not supported"])
        {
            self.asks_for_reasoning = false;
        } else if is_chat && !self.fills_signature && any(&["thought_signature"]) {
            self.fills_signature = true;
        } else if is_chat && !self.fills_reasoning && any(&["reasoning_content"]) {
            self.fills_reasoning = true;
        } else if provider.max_output_tokens.is_none()
            && sent_limit > LEAST_ADAPTED_LIMIT
            && (any(&[
                "max_tokens",
                "max_completion_tokens",
                "max_output_tokens",
                "in the completion",
                "output tokens",
            ]) || objection.contains(&sent_limit.to_string()))
        {
            self.output_limit = (sent_limit / 2).max(LEAST_ADAPTED_LIMIT);
            if fault.failure.code != Code::ContextTooLong {
                self.model_limit = Some(self.output_limit);
            }
        } else {
            return false;
        }
        true
    }

    /// Goes on to a mode that has the schema in the prompt, and at last to one that asks nothing of the server.
    pub fn loosen(&mut self, provider: &Provider, fault: &Fault) -> bool {
        if !fault.may_be_of_the_mode() || self.mode == Structured::Prompt {
            return false;
        }
        let has_a_step_between =
            self.mode != Structured::JsonObject && provider.format.modes().contains(&Structured::JsonObject);
        self.mode = if has_a_step_between { Structured::JsonObject } else { Structured::Prompt };
        // A gateway may refuse the mark without naming it.
        self.marks_cache &= has_a_step_between || provider.format == Format::AnthropicMessages;
        true
    }

    /// The next turn repeats this whole request. A mark on the request stands for one on its last block, and leaves
    /// the messages as they are.
    pub(super) fn mark_history(&self, body: &mut Value) {
        if self.marks_cache {
            body["cache_control"] = json!({"type": "ephemeral"});
        }
    }

    /// The system text is what the calls of a study share, so the cache is marked at its end.
    pub(super) fn system_content(&self, text: String) -> Value {
        if self.marks_cache {
            json!([{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}])
        } else {
            text.into()
        }
    }

    /// The object form that names the tool is ignored by llama.cpp and refused by LM Studio.
    pub(super) fn tool_choice(&self) -> &'static str {
        if self.forces_tool { "required" } else { "auto" }
    }
}
