//! The three HTTP formats: how a request is written, and how a reply is read, whole or event by event.

mod chat;
mod messages;
mod responses;

use serde_json::{Value, json};
use study::Tokens;

use crate::errors::Fault;
use crate::prices::Counted;
use crate::schema::{Rules, strict};
use crate::settings::{Format, Provider, Structured};

/// Below this, lowering the limit to suit a server would only trade one failure for another.
const LEAST_ADAPTED_LIMIT: u64 = 1024;

#[derive(Clone)]
pub(crate) struct Prompt<'a> {
    pub system: &'a str,
    /// The user's and the model's turns in alternation. The first and the last are the user's.
    pub turns: Vec<String>,
    pub schema_name: &'a str,
    pub schema: &'a Value,
}

impl Prompt<'_> {
    /// The services take only letters, digits, dashes and underscores.
    fn name(&self) -> String {
        let name: String =
            self.schema_name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        if name.is_empty() { "answer".to_owned() } else { name }
    }

    pub fn bytes(&self) -> u64 {
        (self.system.len() + self.turns.iter().map(String::len).sum::<usize>()) as u64
    }

    /// For a reader that takes one message, or that would drop the earlier ones.
    pub fn in_one_turn(&self) -> Self {
        let labels = ["", "Your reply was:\n"].into_iter().cycle();
        let turns: Vec<_> = labels.zip(&self.turns).map(|(label, turn)| format!("{label}{turn}")).collect();
        Self { turns: vec![turns.join("\n\n")], ..*self }
    }

    pub fn instructions(&self, mode: Structured) -> String {
        let addition = match mode {
            Structured::JsonSchema => String::new(),
            Structured::JsonObject | Structured::Prompt => {
                format!("Reply with one JSON object that fits this JSON schema:\n{}", self.schema)
            }
            Structured::ToolCall => format!("Give your answer by calling the tool {} once.", self.name()),
        };
        format!("{}\n\n{addition}", self.system).trim().to_owned()
    }

    fn messages(&self) -> Vec<Value> {
        let roles = ["user", "assistant"].into_iter().cycle();
        roles.zip(&self.turns).map(|(role, text)| json!({"role": role, "content": text})).collect()
    }

    /// OpenAI's description of a format (`key` is `schema`) or of a function (`parameters`).
    fn declaration(&self, provider: &Provider, key: &str) -> Value {
        // A gateway hands the schema on to the model's maker.
        let rules = if provider.maker().is_some_and(|maker| maker != "openai") { Rules::Lean } else { Rules::OpenAi };
        let reduced = strict(self.schema, rules);
        json!({"name": self.name(), "strict": reduced.is_some(), key: reduced.as_ref().unwrap_or(self.schema)})
    }
}

/// The points on which servers of one format differ. A server's objection corrects them.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Dialect {
    pub mode: Structured,
    pub output_limit: u64,
    marks_cache: bool,
    says_completion_tokens: bool,
    forces_tool: bool,
    asks_for_usage: bool,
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
        }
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

    /// The system text is what the calls of a study share, so the cache is marked at its end.
    fn system_content(&self, text: String) -> Value {
        if self.marks_cache {
            json!([{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}])
        } else {
            text.into()
        }
    }

    /// The object form that names the tool is ignored by llama.cpp and refused by LM Studio.
    fn tool_choice(&self) -> &'static str {
        if self.forces_tool { "required" } else { "auto" }
    }
}

/// How a reply ended, if not with an answer.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Ending {
    Truncated,
    Refused,
    /// The provider says that it could not hold the model to the schema.
    Discarded,
    /// The provider's error, as JSON.
    Failed(Value),
}

/// A reply as far as it has been read.
#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub text: String,
    /// Those of the first tool call.
    pub arguments: String,
    pub refusal: String,
    pub ending: Option<Ending>,
    /// Whether the stream's own last event has come.
    pub closed: bool,
    pub counted: Option<Counted>,
    pub is_from_ollama: bool,
    /// Which of the reply's tool calls `arguments` belongs to.
    first_call: Option<Value>,
    /// Messages reports its counts in parts.
    usage: serde_json::Map<String, Value>,
}

impl Reply {
    /// A server that has no tools for its model answers in text.
    pub fn answer(&self) -> &str {
        if self.arguments.is_empty() { &self.text } else { &self.arguments }
    }

    fn add_arguments(&mut self, call: &Value, part: &Value) {
        if self.first_call.get_or_insert_with(|| call.clone()) == call {
            match part {
                Value::Object(_) => self.arguments.push_str(&part.to_string()),
                _ => self.arguments.push_str(text(part)),
            }
        }
    }

    fn fail(&mut self, error: &Value) {
        (self.ending, self.closed) = (Some(Ending::Failed(error.clone())), true);
    }

    /// Reads OpenAI's counts, which Chat Completions and Responses name differently.
    fn count(&mut self, usage: &Value, input: &str, output: &str) {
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

pub(crate) struct Wire {
    pub path: &'static str,
    pub request: fn(&Provider, &Prompt, &Dialect) -> Value,
    pub read_whole: fn(&mut Reply, &Value),
    pub read_event: fn(&mut Reply, &Value),
}

/// Codex CLI speaks Responses to its server.
pub(crate) fn of(format: Format) -> Wire {
    match format {
        Format::ChatCompletions => chat::WIRE,
        Format::Responses | Format::CodexCli => responses::WIRE,
        Format::AnthropicMessages => messages::WIRE,
    }
}
