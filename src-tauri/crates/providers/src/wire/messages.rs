//! Anthropic's Messages.

use serde_json::{Value, json};
use study::Tokens;

use super::{Dialect, Ending, Prompt, Reply, Wire, count, items, text};
use crate::prices::Counted;
use crate::schema::{Rules, strict};
use crate::settings::{Provider, Structured};

pub const WIRE: Wire = Wire { path: "messages", request, read_whole, read_event };

fn request(provider: &Provider, prompt: &Prompt, dialect: &Dialect) -> Value {
    let mut body = json!({"model": provider.model, "messages": prompt.messages(), "max_tokens": dialect.output_limit, "stream": true});
    let mut mode = dialect.mode;
    match (mode, strict(prompt.schema, Rules::Lean)) {
        (Structured::ToolCall, reduced) => {
            let (name, schema) = (prompt.name(), reduced.as_ref().unwrap_or(prompt.schema));
            body["tools"] = json!([{"name": name, "input_schema": schema, "strict": reduced.is_some()}]);
            body["tool_choice"] =
                if dialect.forces_tool { json!({"type": "tool", "name": name}) } else { json!({"type": "auto"}) };
        }
        (Structured::JsonSchema, Some(schema)) => {
            body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}})
        }
        // This format has no loose mode, so a schema that is not strict goes into the instructions.
        _ => mode = Structured::Prompt,
    }
    if let Some(effort) = provider.reasoning_effort {
        body["output_config"]["effort"] = json!(effort);
    }
    let instructions = prompt.instructions(mode);
    if !instructions.is_empty() {
        body["system"] = dialect.system_content(instructions);
    }
    body
}

fn read_whole(reply: &mut Reply, message: &Value) {
    if !message["error"].is_null() {
        return reply.fail(message);
    }
    for (position, block) in items(&message["content"]).enumerate() {
        match text(&block["type"]) {
            "text" => reply.text.push_str(text(&block["text"])),
            "tool_use" => reply.add_arguments(&position.into(), &block["input"]),
            _ => {}
        }
    }
    read_stop(reply, message, &message["usage"]);
    reply.closed = message["content"].is_array();
}

fn read_event(reply: &mut Reply, event: &Value) {
    let delta = &event["delta"];
    match (text(&event["type"]), text(&delta["type"])) {
        ("message_start", _) => add_usage(reply, &event["message"]["usage"]),
        ("content_block_start", _) => reply.text.push_str(text(&event["content_block"]["text"])),
        ("content_block_delta", "text_delta") => reply.text.push_str(text(&delta["text"])),
        ("content_block_delta", "input_json_delta") => reply.add_arguments(&event["index"], &delta["partial_json"]),
        ("message_delta", _) => read_stop(reply, delta, &event["usage"]),
        ("message_stop", _) => reply.closed = true,
        _ if !event["error"].is_null() => reply.fail(event),
        _ => {}
    }
}

/// Counts are cumulative, so a later one replaces an earlier one.
fn add_usage(reply: &mut Reply, usage: &Value) {
    let given = usage.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    reply.usage.extend(given.map(|(name, value)| (name.clone(), value.clone())));
}

fn read_stop(reply: &mut Reply, stop: &Value, usage: &Value) {
    match text(&stop["stop_reason"]) {
        "max_tokens" | "model_context_window_exceeded" => reply.ending = Some(Ending::Truncated),
        "schema_enforcement_failed" => reply.ending = Some(Ending::Discarded),
        "refusal" => {
            reply.refusal.push_str(text(&stop["stop_details"]["explanation"]));
            reply.ending = Some(Ending::Refused);
        }
        _ => {}
    }
    add_usage(reply, usage);
    let total = Value::Object(reply.usage.clone());
    let Some((fresh, output)) = count(&total["input_tokens"]).zip(count(&usage["output_tokens"])) else { return };
    // Here, unlike with OpenAI, the input count leaves out what the cache gave or took.
    let cached = count(&total["cache_read_input_tokens"]).unwrap_or(0);
    let cache_written = count(&total["cache_creation_input_tokens"]).unwrap_or(0);
    let reasoning = count(&total["output_tokens_details"]["thinking_tokens"]).unwrap_or(0);
    reply.counted = Some(Counted {
        tokens: Tokens { input: fresh + cached + cache_written, output, cached, reasoning },
        cache_written,
    });
}
