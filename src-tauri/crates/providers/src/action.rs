//! A turn as one JSON object, for a model that is given no tools: `{"say": TEXT, "call": {"tool", "arguments"}}`.

use gate::{Heard, Tool, ToolCall, ToolOutput};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::answer::{after_thinking, parse};
use crate::schema::{Rules, drop_absent, object, strict};
use crate::settings::Format;
use crate::wire::{Spoken, text};

const FORM: &str = r#"Reply with one JSON object: {"say": "", "call": {"tool": NAME, "arguments": {...}}}. "say" is a short note for the user, and may be empty. The next message gives the tool's result. To call no tool, make "call" null."#;

/// A server that holds a model to the schema does not show it the schema.
pub(crate) fn instructions(system: &str, tools: &[Tool]) -> String {
    let lines: Vec<_> = tools.iter().map(|tool| json!(tool).to_string()).collect();
    format!("{system}\n\nYour tools:\n{}\n\n{FORM}", lines.join("\n"))
}

/// OpenAI takes no alternatives at the top of a schema, so they stand under `call`.
pub(crate) fn schema(tools: &[Tool], format: Format) -> Value {
    let (mut calls, mut definitions) = (Vec::new(), Map::new());
    for tool in tools {
        let mut arguments = tool.parameters.clone();
        // These enforce only a strict schema, which cannot have an object with free keys.
        if matches!(format, Format::CodexCli | Format::AnthropicMessages) && strict(&arguments, Rules::Lean).is_none() {
            arguments = json!({"type": "string", "description": "The object of arguments, as JSON."});
        }
        prefix_references(&mut arguments, &tool.name);
        if let Some(Value::Object(own)) = arguments.as_object_mut().and_then(|it| it.shift_remove("$defs")) {
            definitions.extend(own.into_iter().map(|(name, definition)| (format!("{}_{name}", tool.name), definition)));
        }
        calls.push(object(json!({"tool": {"type": "string", "enum": [tool.name]}, "arguments": arguments})));
    }
    calls.push(json!({"type": "null"}));
    let mut schema = object(json!({"say": {"type": "string"}, "call": {"anyOf": calls}}));
    if !definitions.is_empty() {
        schema["$defs"] = definitions.into();
    }
    schema
}

fn prefix_references(schema: &mut Value, prefix: &str) {
    if let Some(name) = text(&schema["$ref"]).strip_prefix("#/$defs/") {
        schema["$ref"] = format!("#/$defs/{prefix}_{name}").into();
    }
    match schema {
        Value::Object(fields) => fields.values_mut().for_each(|inner| prefix_references(inner, prefix)),
        Value::Array(items) => items.iter_mut().for_each(|inner| prefix_references(inner, prefix)),
        _ => {}
    }
}

/// An earlier turn, as the model is to write its next. One that was taken with tools may have several calls.
pub(crate) fn written(spoken: Spoken) -> Spoken {
    let says = std::iter::once(spoken.text.as_str()).chain(std::iter::repeat(""));
    let mut calls: Vec<_> = spoken
        .calls
        .iter()
        .map(|call| json!({"tool": call.name, "arguments": call.parsed_arguments().unwrap_or_default()}))
        .collect();
    calls.resize(calls.len().max(1), Value::Null);
    let lines: Vec<_> = says.zip(calls).map(|(say, call)| json!({"say": say, "call": call}).to_string()).collect();
    Spoken { text: lines.join("\n"), ..Spoken::default() }
}

pub(crate) fn told(heard: Heard) -> Heard {
    let pieces = heard.results.into_iter().flat_map(ToolOutput::in_words).chain(heard.pieces).collect();
    Heard { results: Vec::new(), pieces }
}

/// The text and the call. Prose is a turn without a call, and the arguments are the loop's to judge.
pub(crate) fn read(reply: &str, tools: &[Tool]) -> Result<(String, Option<ToolCall>), String> {
    let prose = after_thinking(reply)?.trim();
    if !prose.starts_with('{') && !["\"say\"", "\"tool\""].iter().any(|key| prose.contains(key)) {
        return Ok((prose.to_owned(), None));
    }
    let action = parse(reply)?;
    let (say, call) = (text(&action["say"]).to_owned(), action.get("call").unwrap_or(&action));
    let Some(name) = call["tool"].as_str() else {
        let is_text = action["call"].is_null() && action["say"].is_string();
        return if is_text { Ok((say, None)) } else { Err("it names no tool under \"call\"".to_owned()) };
    };
    let mut arguments = call.get("arguments").cloned().unwrap_or(json!({}));
    if let Some(tool) = tools.iter().find(|tool| tool.name == name) {
        drop_absent(&mut arguments, &tool.parameters, &tool.parameters);
    }
    let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
    Ok((say, Some(ToolCall { id: String::new(), name: name.to_owned(), arguments })))
}

/// What an action that is still arriving says. `None` in the middle of an escape.
pub(crate) fn said_so_far(reply: &str) -> Option<String> {
    let value = reply.split_once("\"say\"")?.1.trim_start().strip_prefix(':')?;
    let first_string = |json: &str| String::deserialize(&mut serde_json::Deserializer::from_str(json)).ok();
    first_string(value).or_else(|| first_string(&format!("{value}\"")))
}
