//! Chat Completions.

use serde_json::{Value, json};

use super::{Dialect, Ending, Prompt, Reply, Wire, items, text};
use crate::settings::{Provider, Structured};

/// Gemini's own reasons for stopping a reply, which it gives bare or after `content_filter: `.
const FILTERS: [&str; 5] = ["SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"];

pub const WIRE: Wire = Wire { path: "chat/completions", request, read_whole, read_event };

fn request(provider: &Provider, prompt: &Prompt, dialect: &Dialect) -> Value {
    let instructions = Some(prompt.instructions(dialect.mode)).filter(|text| !text.is_empty());
    let system = instructions.map(|text| json!({"role": "system", "content": dialect.system_content(text)}));
    let messages: Vec<Value> = system.into_iter().chain(prompt.messages()).collect();
    // OpenAI's reasoning models refuse the older name, and Ollama reads no other.
    let limit = if dialect.says_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
    let mut body = json!({"model": provider.model, "messages": messages, limit: dialect.output_limit, "stream": true});
    if dialect.asks_for_usage {
        body["stream_options"] = json!({"include_usage": true});
    }
    if let Some(effort) = provider.reasoning_effort {
        body["reasoning_effort"] = json!(effort);
    }
    match dialect.mode {
        Structured::Prompt => return body,
        Structured::JsonSchema => {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": prompt.declaration(provider, "schema")});
        }
        Structured::JsonObject => body["response_format"] = json!({"type": "json_object"}),
        Structured::ToolCall => {
            body["tools"] = json!([{"type": "function", "function": prompt.declaration(provider, "parameters")}]);
            body["tool_choice"] = dialect.tool_choice().into();
        }
    }
    if provider.host_is("openrouter.ai") {
        body["provider"] = json!({"require_parameters": true});
    }
    body
}

fn read_whole(reply: &mut Reply, body: &Value) {
    read(reply, body, "message");
    reply.closed |= body["choices"][0]["message"].is_object();
}

fn read_event(reply: &mut Reply, event: &Value) {
    if event == "[DONE]" {
        reply.closed = true;
    } else {
        read(reply, event, "delta");
    }
}

fn read(reply: &mut Reply, body: &Value, part: &str) {
    let choice = &body["choices"][0];
    let message = &choice[part];
    reply.is_from_ollama |= body["system_fingerprint"] == "fp_ollama";
    reply.count(&body["usage"], "prompt_tokens", "completion_tokens");
    reply.text.push_str(text(&message["content"]));
    // Mistral's reasoning models send a list of parts.
    reply.text.extend(items(&message["content"]).map(|part| text(&part["text"])));
    reply.refusal.push_str(text(&message["refusal"]));
    for (position, call) in items(&message["tool_calls"]).enumerate() {
        reply.add_arguments(call.get("index").unwrap_or(&position.into()), &call["function"]["arguments"]);
    }
    if let Some(error) = [&body["error"], &choice["error"]].into_iter().find(|error| !error.is_null()) {
        return reply.fail(error);
    }
    match text(&choice["finish_reason"]) {
        "length" | "model_length" => reply.ending = Some(Ending::Truncated),
        reason if reason.starts_with("content_filter") || FILTERS.contains(&reason) => {
            if reply.refusal.is_empty() {
                reply.refusal = format!("It stopped with \"{reason}\".");
            }
            reply.ending = Some(Ending::Refused);
        }
        reason @ ("error" | "abort" | "insufficient_system_resource") => {
            reply.fail(&json!(format!("it stopped with \"{reason}\"")))
        }
        _ => {}
    }
}
