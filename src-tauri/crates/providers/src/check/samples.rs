//! What Test connection sends. It is made up, and holds nothing of the user's.

use gate::{Briefing, ChatMessage, MessagePart, Picture, Tool, ToolCall};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use study::{Blob, Result, Route};

use crate::schema::object;
use crate::structured::Request;

/// No model can know it but from the tool.
pub(super) const MASS: &str = "4172";
pub(super) const TOOL: &str = "weigh";
pub(super) const PICTURE: &[u8] = include_bytes!("bar.png");

/// It says nothing of JSON, and no model would choose its schema's keys by itself.
pub(super) fn question() -> Result<Request> {
    let schema = object(json!({"city_zq": {"type": "string"}, "n": {"type": "integer"}}));
    Request::new(
        Route::Reasoning,
        "",
        "Name the capital of France and how many letters it has. Be brief.",
        "answer",
        &schema,
    )
}

/// In the schema that the search asks for.
pub(super) fn script() -> Result<Request> {
    let system = "You write Python for a scientist. Give your approach in one sentence, and then the script.";
    let schema = object(json!({"approach": {"type": "string"}, "script": {"type": "string"}}));
    Request::new(Route::Coding, system, "Print the mean of 3, 4 and 8, in at most three lines.", "script", &schema)
}

/// One tool takes an object with free keys, as a contract is.
pub(super) fn briefing() -> Briefing {
    let tool = |name: &str, description: &str, properties: Value| Tool {
        name: name.to_owned(),
        description: description.to_owned(),
        parameters: object(properties),
    };
    Briefing {
        system: vec![MessagePart::text(&[], "You work in a laboratory. Use the tools for what you do not know.")],
        tools: vec![
            tool(TOOL, "Weighs a sample.", json!({"sample": {"type": "string"}})),
            tool("order", "Orders supplies.", json!({"items": {"type": "object"}})),
        ],
    }
}

pub(super) fn task() -> ChatMessage {
    ChatMessage::User { parts: vec![MessagePart::text(&[], "Weigh the sample K7, and tell me its mass.")] }
}

pub(super) fn result(call: &ToolCall) -> ChatMessage {
    let blob = Blob { sha256: hex::encode(Sha256::digest(PICTURE)), size: PICTURE.len() as u64 };
    let picture = MessagePart::picture(&[], Picture { blob, media_type: "image/png".to_owned() });
    let parts = vec![MessagePart::text(&[], format!("K7 weighs {MASS} g.")), picture];
    ChatMessage::ToolResult { call_id: call.id.clone(), parts, is_error: false }
}
