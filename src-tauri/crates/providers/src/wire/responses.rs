//! OpenAI's Responses.

use serde_json::{Value, json};

use super::{Dialect, Ending, Prompt, Reply, Wire, items, text};
use crate::settings::{Provider, Structured};

pub const WIRE: Wire = Wire { path: "responses", request, read_whole, read_event };

fn request(provider: &Provider, prompt: &Prompt, dialect: &Dialect) -> Value {
    // The instructions go into the input, where json_object mode looks for the word "JSON".
    let instructions = Some(prompt.instructions(dialect.mode)).filter(|text| !text.is_empty());
    let system = instructions.map(|text| json!({"role": "system", "content": text}));
    let typed = |kind: &str, mut object: Value| {
        object["type"] = kind.into();
        object
    };
    let input: Vec<Value> =
        system.into_iter().chain(prompt.messages()).map(|message| typed("message", message)).collect();
    let mut body = json!({
        "model": provider.model, "input": input, "max_output_tokens": dialect.output_limit, "store": false, "stream": true
    });
    if let Some(effort) = provider.reasoning_effort {
        body["reasoning"] = json!({"effort": effort});
    }
    match dialect.mode {
        Structured::Prompt => {}
        Structured::JsonSchema => {
            body["text"] = json!({"format": typed("json_schema", prompt.declaration(provider, "schema"))})
        }
        Structured::JsonObject => body["text"] = json!({"format": {"type": "json_object"}}),
        Structured::ToolCall => {
            body["tools"] = json!([typed("function", prompt.declaration(provider, "parameters"))]);
            body["tool_choice"] = dialect.tool_choice().into();
        }
    }
    body
}

fn read_whole(reply: &mut Reply, response: &Value) {
    // A stream's last event repeats the output, though some servers leave it out there.
    if items(&response["output"]).any(|item| item["type"] == "message" || item["type"] == "function_call") {
        *reply = Reply::default();
    }
    for (position, item) in items(&response["output"]).enumerate() {
        if item["type"] == "function_call" {
            reply.add_arguments(&position.into(), &item["arguments"]);
        } else if item["type"] == "message" && item["phase"] != "commentary" {
            reply.text.extend(items(&item["content"]).map(|part| text(&part["text"])));
            reply.refusal.extend(items(&item["content"]).map(|part| text(&part["refusal"])));
        }
    }
    reply.count(&response["usage"], "input_tokens", "output_tokens");
    reply.closed = response["output"].is_array() || response["status"].is_string();
    match text(&response["status"]) {
        _ if !response["error"].is_null() => reply.fail(&response["error"]),
        "incomplete" if response["incomplete_details"]["reason"] == "content_filter" => {
            reply.ending = Some(Ending::Refused)
        }
        "incomplete" => reply.ending = Some(Ending::Truncated),
        "completed" | "" => {}
        status => reply.fail(&json!(format!("the response is {status}"))),
    }
}

fn read_event(reply: &mut Reply, event: &Value) {
    match text(&event["type"]) {
        "response.output_text.delta" => reply.text.push_str(text(&event["delta"])),
        "response.refusal.delta" => reply.refusal.push_str(text(&event["delta"])),
        "response.function_call_arguments.delta" => reply.add_arguments(&event["item_id"], &event["delta"]),
        kind @ ("response.completed" | "response.incomplete" | "response.failed") => {
            read_whole(reply, &event["response"]);
            reply.closed = true;
            if reply.ending.is_none() && kind == "response.failed" {
                reply.fail(&json!("the response failed"));
            } else if kind == "response.incomplete" {
                reply.ending.get_or_insert(Ending::Truncated);
            }
        }
        kind if kind == "error" || !event["error"].is_null() => reply.fail(event),
        _ => {}
    }
}
