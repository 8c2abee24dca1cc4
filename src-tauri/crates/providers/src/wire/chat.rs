//! Chat Completions.

use gate::{Heard, Piece};
use serde_json::{Value, json};

use super::outgoing::{content, flagged};
use super::{Cutoff, Dialect, Incoming, Outgoing, Speech, Spoken, Wire, append, items, text};
use crate::settings::{Provider, Structured};

/// Gemini's own reasons for stopping a reply, which it gives bare or after `content_filter: `.
const FILTERS: [&str; 5] = ["SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"];
/// What Gemini takes for a signature on a call that it did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub const WIRE: Wire = Wire { path: "chat/completions", request, read_whole, read_event, reasoning };

fn request(provider: &Provider, outgoing: &Outgoing, dialect: &Dialect) -> Value {
    let instructions = Some(outgoing.instructions(dialect.mode)).filter(|text| !text.is_empty());
    let system = instructions.map(|text| json!({"role": "system", "content": dialect.system_content(text)}));
    let written = outgoing.messages.iter().flat_map(|message| match message {
        Speech::User(heard) => user_messages(outgoing, heard),
        Speech::Assistant(spoken) => vec![assistant_message(spoken, dialect)],
    });
    let messages: Vec<Value> = system.into_iter().chain(written).collect();
    // OpenAI's reasoning models refuse the older name, and Ollama reads no other.
    let limit = if dialect.says_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
    let mut body = json!({"model": provider.model, "messages": messages, limit: dialect.output_limit, "stream": true});
    if dialect.asks_for_usage {
        body["stream_options"] = json!({"include_usage": true});
    }
    if let Some(effort) = provider.reasoning_effort {
        body["reasoning_effort"] = json!(effort);
    }
    if outgoing.is_turn() {
        dialect.mark_history(&mut body);
    }
    match (outgoing.schema(), dialect.mode) {
        (None, _) if !outgoing.tools().is_empty() => {
            body["tools"] = outgoing.tools().iter().map(|tool| json!({"type": "function", "function": tool})).collect();
        }
        (None, _) | (_, Structured::Prompt) => return body,
        (Some(schema), Structured::JsonSchema) => {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": outgoing.declaration(provider, "schema", schema)});
        }
        (_, Structured::JsonObject) => body["response_format"] = json!({"type": "json_object"}),
        (Some(schema), Structured::ToolCall) => {
            let function = outgoing.declaration(provider, "parameters", schema);
            body["tools"] = json!([{"type": "function", "function": function}]);
            body["tool_choice"] = dialect.tool_choice().into();
        }
    }
    if provider.host_is("openrouter.ai") {
        body["provider"] = json!({"require_parameters": true});
    }
    body
}

/// A tool's message can hold only text, so its pictures follow in one of the user's.
fn user_messages(outgoing: &Outgoing, heard: &Heard) -> Vec<Value> {
    let (mut messages, mut pieces) = (Vec::new(), Vec::new());
    for result in &heard.results {
        let flagged = flagged(result);
        let texts: Vec<_> = flagged.iter().map(|piece| piece.text().unwrap_or("[A picture, which follows.]")).collect();
        messages.push(json!({"role": "tool", "tool_call_id": result.call_id, "content": texts.join("\n\n")}));
        for picture in flagged.into_iter().filter(|piece| piece.picture().is_some()) {
            let label = format!("A picture from the call {} of {}:", result.call_id, result.tool);
            pieces.extend([Piece::Text(label), picture]);
        }
    }
    pieces.extend(heard.pieces.iter().cloned());
    if !pieces.is_empty() {
        let content =
            content(&pieces, "text", |it| json!({"type": "image_url", "image_url": {"url": outgoing.data_url(it)}}));
        messages.push(json!({"role": "user", "content": content}));
    }
    messages
}

fn assistant_message(spoken: &Spoken, dialect: &Dialect) -> Value {
    let mut message = json!({"role": "assistant", "content": Some(&spoken.text).filter(|text| !text.is_empty())});
    let extras = spoken.reasoning.as_ref().unwrap_or(&Value::Null);
    for field in ["reasoning_content", "reasoning_details", "extra_content"] {
        if let Some(extra) = extras.get(field) {
            message[field] = extra.clone();
        }
    }
    if dialect.fills_reasoning && message.get("reasoning_content").is_none() {
        message["reasoning_content"] = " ".into();
    }
    let filler = json!({"google": {"thought_signature": NO_SIGNATURE}});
    let calls = spoken.calls.iter().enumerate().map(|(place, call)| {
        let function = json!({"name": call.name, "arguments": call.arguments});
        let mut written = json!({"id": call.id, "type": "function", "function": function});
        let filler = Some(&filler).filter(|_| dialect.fills_signature && place == 0);
        if let Some(extra) = extras["of_calls"].get(place.to_string()).or(filler) {
            written["extra_content"] = extra.clone();
        }
        written
    });
    if !spoken.calls.is_empty() {
        message["tool_calls"] = calls.collect();
    }
    message
}

fn reasoning(reply: &Incoming) -> Option<Value> {
    Some(reply.extras.clone()).filter(Value::is_object)
}

/// DeepSeek's reasoning, OpenRouter's details of it, and Gemini's signature.
fn read_reasoning(extras: &mut Value, message: &Value) {
    if let Some(fragment) = message["reasoning_content"].as_str() {
        append(extras, "reasoning_content", fragment);
    }
    if message["extra_content"].is_object() {
        extras["extra_content"] = message["extra_content"].clone();
    }
    for fragment in items(&message["reasoning_details"]) {
        let mut details = extras["reasoning_details"].as_array_mut().map(std::mem::take).unwrap_or_default();
        add_detail(&mut details, fragment);
        extras["reasoning_details"] = details.into();
    }
}

/// A stream gives a detail's text in fragments and its signature last, and the signature is of the whole text.
fn add_detail(details: &mut Vec<Value>, fragment: &Value) {
    let goes_on = |last: &&mut Value| {
        ["type", "index"].iter().all(|field| last[field] == fragment[field])
            && last.is_object()
            && fragment["data"].is_null()
            && text(&last["signature"]).is_empty()
    };
    let Some(last) = details.last_mut().filter(goes_on) else { return details.push(fragment.clone()) };
    for (field, value) in fragment.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        match field.as_str() {
            "text" | "summary" => append(last, field, text(value)),
            _ => last[field] = value.clone(),
        }
    }
}

fn read_whole(reply: &mut Incoming, body: &Value) {
    read(reply, body, "message");
    reply.closed |= body["choices"][0]["message"].is_object();
}

fn read_event(reply: &mut Incoming, event: &Value) {
    if event == "[DONE]" {
        reply.closed = true;
    } else {
        read(reply, event, "delta");
    }
}

fn read(reply: &mut Incoming, body: &Value, part: &str) {
    let choice = &body["choices"][0];
    let message = &choice[part];
    reply.is_from_ollama |= body["system_fingerprint"] == "fp_ollama";
    reply.count(&body["usage"], "prompt_tokens", "completion_tokens");
    reply.text.push_str(text(&message["content"]));
    // Mistral's reasoning models send a list of parts.
    reply.text.extend(items(&message["content"]).map(|part| text(&part["text"])));
    reply.refusal.push_str(text(&message["refusal"]));
    for (position, call) in items(&message["tool_calls"]).enumerate() {
        let key = if part == "message" { &position.into() } else { &call["index"] };
        let place = reply.add_to_call(key, &call["id"], &call["function"]["name"], &call["function"]["arguments"]);
        if call["extra_content"].is_object() {
            reply.extras["of_calls"][place.to_string()] = call["extra_content"].clone();
        }
    }
    read_reasoning(&mut reply.extras, message);
    if let Some(error) = [&body["error"], &choice["error"]].into_iter().find(|error| !error.is_null()) {
        return reply.fail(error);
    }
    match text(&choice["finish_reason"]) {
        "length" => reply.cutoff = Some(Cutoff::Truncated),
        "model_length" => reply.cutoff = Some(Cutoff::WindowFull),
        reason if reason.starts_with("content_filter") || FILTERS.contains(&reason) => {
            if reply.refusal.is_empty() {
                reply.refusal = format!("It stopped with \"{reason}\".");
            }
            reply.cutoff = Some(Cutoff::Refused);
        }
        reason @ ("error" | "abort" | "insufficient_system_resource") => {
            reply.fail(&json!(format!("it stopped with \"{reason}\"")))
        }
        _ => {}
    }
}
