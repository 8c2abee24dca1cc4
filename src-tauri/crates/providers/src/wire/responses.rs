//! OpenAI's Responses.

use gate::{Heard, Piece, ToolCall};
use serde_json::{Value, json};

use super::outgoing::{content, flagged};
use super::{Cutoff, Dialect, Incoming, Outgoing, Speech, Spoken, Wire, items, text};
use crate::settings::{Provider, Structured};

pub const WIRE: Wire = Wire { path: "responses", request, read_whole, read_event, reasoning };

fn request(provider: &Provider, outgoing: &Outgoing, dialect: &Dialect) -> Value {
    // The instructions go into the input, where json_object mode looks for the word "JSON".
    let instructions = Some(outgoing.instructions(dialect.mode)).filter(|text| !text.is_empty());
    let written = outgoing.messages.iter().flat_map(|message| match message {
        Speech::User(heard) => user_items(outgoing, heard),
        Speech::Assistant(spoken) => assistant_items(spoken),
    });
    let input: Vec<Value> =
        instructions.map(|text| message("system", text.into())).into_iter().chain(written).collect();
    let mut body = json!({
        "model": provider.model, "input": input, "max_output_tokens": dialect.output_limit, "store": false, "stream": true
    });
    if let Some(effort) = provider.reasoning_effort {
        body["reasoning"] = json!({"effort": effort});
    }
    let with = |mut object: Value, field: &str, value: Value| {
        object[field] = value;
        object
    };
    let function = |declaration| with(declaration, "type", "function".into());
    match (outgoing.schema(), dialect.mode) {
        (None, _) if !outgoing.tools().is_empty() => {
            // Left out, `strict` would be on.
            let loose = outgoing.tools().iter().map(|tool| with(json!(tool), "strict", false.into()));
            body["tools"] = loose.map(function).collect();
            if dialect.asks_for_reasoning {
                body["include"] = json!(["reasoning.encrypted_content"]);
            }
        }
        (None, _) | (_, Structured::Prompt) => {}
        (Some(schema), Structured::JsonSchema) => {
            let format = with(outgoing.declaration(provider, "schema", schema), "type", "json_schema".into());
            body["text"] = json!({"format": format});
        }
        (_, Structured::JsonObject) => body["text"] = json!({"format": {"type": "json_object"}}),
        (Some(schema), Structured::ToolCall) => {
            body["tools"] = json!([function(outgoing.declaration(provider, "parameters", schema))]);
            body["tool_choice"] = dialect.tool_choice().into();
        }
    }
    body
}

fn message(role: &str, content: Value) -> Value {
    json!({"role": role, "content": content, "type": "message"})
}

fn user_items(outgoing: &Outgoing, heard: &Heard) -> Vec<Value> {
    let written = |pieces: &[Piece]| {
        content(
            pieces,
            "input_text",
            |it| json!({"type": "input_image", "image_url": outgoing.data_url(it), "detail": "auto"}),
        )
    };
    let outputs = heard.results.iter().map(|result| {
        json!({"type": "function_call_output", "call_id": result.call_id, "output": written(&flagged(result))})
    });
    outputs.chain((!heard.pieces.is_empty()).then(|| message("user", written(&heard.pieces)))).collect()
}

fn assistant_items(spoken: &Spoken) -> Vec<Value> {
    let filled = |mut item: Value, ToolCall { id, name, arguments }: &ToolCall| {
        (item["call_id"], item["name"], item["arguments"]) = (json!(id), json!(name), json!(arguments));
        item
    };
    let plain = if spoken.text.is_empty() { Value::Null } else { json!([message("assistant", json!(spoken.text))]) };
    let mut calls = spoken.calls.iter();
    let in_place = items(spoken.reasoning.as_ref().unwrap_or(&plain)).filter_map(|item| match text(&item["type"]) {
        "function_call" => calls.next().map(|call| filled(item.clone(), call)),
        _ => Some(item.clone()),
    });
    let written: Vec<Value> = in_place.collect();
    written.into_iter().chain(calls.map(|call| filled(json!({"type": "function_call"}), call))).collect()
}

/// Every item goes back as it came, with its id and its phase. The service has stored nothing, so it would refuse
/// reasoning that is a mere id, and then the items that depend on that.
fn reasoning(reply: &Incoming) -> Option<Value> {
    let thoughts = || reply.items.iter().filter(|item| item["type"] == "reasoning");
    let is_whole = |item: &Value| !text(&item["encrypted_content"]).is_empty() || item["content"].get(0).is_some();
    let is_needed = thoughts().next().is_some() || reply.items.iter().any(|item| item["phase"].is_string());
    let without_arguments = |mut item: Value| {
        item.as_object_mut().map(|item| item.shift_remove("arguments"));
        item
    };
    (is_needed && thoughts().all(is_whole)).then(|| reply.items.iter().cloned().map(without_arguments).collect())
}

/// Whole items take the place of whatever came in fragments.
fn read_items(reply: &mut Incoming, output: Vec<Value>) {
    if output.iter().any(|item| item["type"] == "message" || item["type"] == "function_call") {
        *reply = Incoming { keeps_comments: reply.keeps_comments, ..Incoming::default() };
    }
    for (position, item) in output.iter().enumerate() {
        if item["type"] == "function_call" {
            reply.add_to_call(&position.into(), &item["call_id"], &item["name"], &item["arguments"]);
        } else if item["type"] == "message" && (reply.keeps_comments || item["phase"] != "commentary") {
            reply.begin_paragraph();
            reply.text.extend(items(&item["content"]).map(|part| text(&part["text"])));
            reply.refusal.extend(items(&item["content"]).map(|part| text(&part["refusal"])));
        }
    }
    reply.items = output;
}

fn read_whole(reply: &mut Incoming, response: &Value) {
    // A stream's last event repeats the items, though some servers leave them out there.
    let (streamed, repeated): (_, Vec<Value>) =
        (std::mem::take(&mut reply.items), items(&response["output"]).cloned().collect());
    read_items(reply, if streamed.len() < repeated.len() { repeated } else { streamed });
    reply.count(&response["usage"], "input_tokens", "output_tokens");
    reply.closed = response["output"].is_array() || response["status"].is_string();
    match text(&response["status"]) {
        _ if !response["error"].is_null() => reply.fail(&response["error"]),
        "incomplete" if response["incomplete_details"]["reason"] == "content_filter" => {
            reply.cutoff = Some(Cutoff::Refused)
        }
        "incomplete" => reply.cutoff = Some(Cutoff::Truncated),
        "completed" | "" => {}
        status => reply.fail(&json!(format!("the response is {status}"))),
    }
}

fn read_event(reply: &mut Incoming, event: &Value) {
    match text(&event["type"]) {
        "response.output_text.delta" => reply.text.push_str(text(&event["delta"])),
        "response.refusal.delta" => reply.refusal.push_str(text(&event["delta"])),
        "response.function_call_arguments.delta" => {
            reply.add_to_call(&event["item_id"], &Value::Null, &Value::Null, &event["delta"]);
        }
        "response.output_item.added" if event["item"]["type"] == "message" => reply.begin_paragraph(),
        "response.output_item.done" => reply.items.push(event["item"].clone()),
        kind @ ("response.completed" | "response.incomplete" | "response.failed") => {
            read_whole(reply, &event["response"]);
            reply.closed = true;
            if reply.cutoff.is_none() && kind == "response.failed" {
                reply.fail(&json!("the response failed"));
            } else if kind == "response.incomplete" {
                reply.cutoff.get_or_insert(Cutoff::Truncated);
            }
        }
        kind if kind == "error" || !event["error"].is_null() => reply.fail(event),
        _ => {}
    }
}
