//! Anthropic's Messages.

use gate::{Heard, Picture, Piece, ToolCall};
use serde_json::{Value, json};
use study::Tokens;

use super::outgoing::{content, parts};
use super::{Cutoff, Dialect, Incoming, Outgoing, Speech, Spoken, Wire, append, count, items, text};
use crate::prices::Counted;
use crate::schema::{Rules, strict};
use crate::settings::{Provider, Structured};

pub const WIRE: Wire = Wire { path: "messages", request, read_whole, read_event, reasoning };

fn request(provider: &Provider, outgoing: &Outgoing, dialect: &Dialect) -> Value {
    let written = outgoing.messages.iter().map(|message| match message {
        Speech::User(heard) => json!({"role": "user", "content": user_content(outgoing, heard)}),
        Speech::Assistant(spoken) => json!({"role": "assistant", "content": assistant_content(spoken)}),
    });
    let messages: Vec<Value> = written.collect();
    let mut body =
        json!({"model": provider.model, "messages": messages, "max_tokens": dialect.output_limit, "stream": true});
    let mut mode = dialect.mode;
    match (mode, outgoing.schema().map(|schema| (schema, strict(schema, Rules::Lean)))) {
        (_, None) if !outgoing.tools().is_empty() => {
            let tools = outgoing.tools().iter();
            body["tools"] = tools
                .map(
                    |tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}),
                )
                .collect();
        }
        (Structured::ToolCall, Some((full, reduced))) => {
            let (name, schema) = (outgoing.name(), reduced.as_ref().unwrap_or(full));
            body["tools"] = json!([{"name": name, "input_schema": schema, "strict": reduced.is_some()}]);
            body["tool_choice"] =
                if dialect.forces_tool { json!({"type": "tool", "name": name}) } else { json!({"type": "auto"}) };
        }
        (Structured::JsonSchema, Some((_, Some(schema)))) => {
            body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}})
        }
        // This format has no loose mode, so a schema that is not strict goes into the instructions.
        _ => mode = Structured::Prompt,
    }
    if let Some(effort) = provider.reasoning_effort {
        body["output_config"]["effort"] = json!(effort);
    }
    let instructions = outgoing.instructions(mode);
    if !instructions.is_empty() {
        body["system"] = dialect.system_content(instructions);
    }
    if outgoing.is_turn() {
        dialect.mark_history(&mut body);
    }
    body
}

fn user_content(outgoing: &Outgoing, heard: &Heard) -> Value {
    let image = |picture: &Picture| {
        let source = json!({"type": "base64", "media_type": picture.media_type, "data": outgoing.encoded(picture)});
        json!({"type": "image", "source": source})
    };
    if heard.results.is_empty() {
        return content(&heard.pieces, "text", image);
    }
    let (mut blocks, mut after) = (Vec::new(), Vec::new());
    for result in &heard.results {
        // The result of a call that failed can hold only text.
        let (within, pictures): (Vec<Piece>, Vec<Piece>) =
            result.pieces.iter().cloned().partition(|piece| !result.is_error || piece.text().is_some());
        let content = if within.is_empty() { "The call failed.".into() } else { content(&within, "text", image) };
        blocks.push(json!({"type": "tool_result", "tool_use_id": result.call_id, "content": content, "is_error": result.is_error}));
        after.extend(pictures);
    }
    blocks.extend([&after, &heard.pieces].into_iter().flat_map(|pieces| parts(pieces, "text", image)));
    blocks.into()
}

fn assistant_content(spoken: &Spoken) -> Value {
    let mut calls = spoken.calls.iter().map(|ToolCall { id, name, arguments }| {
        let input: Value = serde_json::from_str(arguments).unwrap_or_default();
        json!({"type": "tool_use", "id": id, "name": name, "input": input})
    });
    let plain = json!([{"type": "text", "text": spoken.text}]);
    let blocks = match &spoken.reasoning {
        None if spoken.calls.is_empty() => return spoken.text.as_str().into(),
        blocks => blocks.as_ref().unwrap_or(&plain),
    };
    let in_place = items(blocks).filter_map(|block| match text(&block["type"]) {
        "tool_use" => calls.next(),
        // A blank text is refused, though the service itself may give one.
        "text" if text(&block["text"]).trim().is_empty() => None,
        _ => Some(block.clone()),
    });
    let blocks: Vec<Value> = in_place.collect();
    blocks.into_iter().chain(calls).collect()
}

/// Thinking goes back in its place among the other blocks.
fn reasoning(reply: &Incoming) -> Option<Value> {
    let thinks = reply.items.iter().any(|block| text(&block["type"]).ends_with("thinking"));
    thinks.then(|| reply.items.clone().into())
}

fn read_block(reply: &mut Incoming, key: &Value, block: &Value, input: &Value) {
    match text(&block["type"]) {
        "text" => {
            reply.begin_paragraph();
            reply.text.push_str(text(&block["text"]));
            reply.items.push(json!({"type": "text", "text": text(&block["text"])}));
        }
        "tool_use" => {
            reply.add_to_call(key, &block["id"], &block["name"], input);
            reply.items.push(json!({"type": "tool_use"}));
        }
        "thinking" | "redacted_thinking" => reply.items.push(block.clone()),
        _ => {}
    }
}

fn read_whole(reply: &mut Incoming, message: &Value) {
    if !message["error"].is_null() {
        return reply.fail(message);
    }
    for (position, block) in items(&message["content"]).enumerate() {
        read_block(reply, &position.into(), block, &block["input"]);
    }
    read_stop(reply, message, &message["usage"]);
    reply.closed = message["content"].is_array();
}

fn read_event(reply: &mut Incoming, event: &Value) {
    let delta = &event["delta"];
    let mut add_to_latest = |kind: &str, field: &str| {
        if let Some(block) = reply.items.iter_mut().rfind(|block| block["type"] == kind) {
            append(block, field, text(&delta[field]));
        }
    };
    match (text(&event["type"]), text(&delta["type"])) {
        ("message_start", _) => add_usage(reply, &event["message"]["usage"]),
        // A call begins with an empty input, which its fragments replace.
        ("content_block_start", _) => read_block(reply, &event["index"], &event["content_block"], &Value::Null),
        ("content_block_delta", "text_delta") => {
            add_to_latest("text", "text");
            reply.text.push_str(text(&delta["text"]));
        }
        ("content_block_delta", "thinking_delta") => add_to_latest("thinking", "thinking"),
        ("content_block_delta", "signature_delta") => add_to_latest("thinking", "signature"),
        ("content_block_delta", "input_json_delta") => {
            reply.add_to_call(&event["index"], &Value::Null, &Value::Null, &delta["partial_json"]);
        }
        ("message_delta", _) => read_stop(reply, delta, &event["usage"]),
        ("message_stop", _) => reply.closed = true,
        _ if !event["error"].is_null() => reply.fail(event),
        _ => {}
    }
}

/// Counts are cumulative, so a later one replaces an earlier one.
fn add_usage(reply: &mut Incoming, usage: &Value) {
    let given = usage.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    reply.usage.extend(given.map(|(name, value)| (name.clone(), value.clone())));
}

fn read_stop(reply: &mut Incoming, stop: &Value, usage: &Value) {
    match text(&stop["stop_reason"]) {
        "max_tokens" => reply.cutoff = Some(Cutoff::Truncated),
        "model_context_window_exceeded" => reply.cutoff = Some(Cutoff::WindowFull),
        "schema_enforcement_failed" => reply.cutoff = Some(Cutoff::Discarded),
        "refusal" => {
            reply.refusal.push_str(text(&stop["stop_details"]["explanation"]));
            reply.cutoff = Some(Cutoff::Refused);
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
