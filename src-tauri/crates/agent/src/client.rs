//! The tools as an MCP client has them. It takes the model's place, and may have ways of its own to the files.

use gate::{AssistantTurn, Briefing, ChatMessage, Class, Gate, MessagePart, Piece, Tool, ToolCall};
use serde_json::{Value, json};
use store::Blobs;
use study::{History, Result, Said, Shown, ToolRequest};

use crate::briefing::briefing;
use crate::outcome::plain;
use crate::{chat, names};

pub fn tools() -> Result<Vec<Tool>> {
    Ok(briefing(None, &[])?.tools)
}

/// What a model is told before any conversation.
pub fn manual() -> Result<String> {
    Ok(briefing(None, &[])?.system.iter().filter_map(|part| part.piece().text()).collect())
}

pub fn request(tool: String, arguments: &Value) -> ToolRequest {
    let call = ToolCall { id: "client".to_owned(), name: tool, arguments: arguments.to_string() };
    crate::read_turn(&AssistantTurn::new("", vec![call])).1.remove(0)
}

#[derive(Default)]
pub struct News {
    pub pieces: Vec<Piece>,
    pub is_error: bool,
    /// How many entries have now been told. One that has not ended holds back those after it.
    pub told: usize,
}

/// What a model would read of the entries after the first `told`.
pub fn news(history: &History, blobs: &Blobs, gate: &Gate, told: usize) -> Result<News> {
    let (conversation, mut parts) = (&history.conversation, Vec::new());
    let named = names::of(&conversation.attachments);
    let mut news = News { told: conversation.pending().unwrap_or(conversation.entries.len()), ..News::default() };
    for entry in conversation.entries[..news.told].iter().skip(told) {
        if let Said::User { text, attachments, plugins, .. } = &entry.said {
            let attached = named.iter().filter(|it| attachments.contains(&it.attachment.name)).collect();
            parts.push(chat::message(history, false, &format!("Message: {text}"), attached, plugins)?);
        }
        let Some(result) = entry.tool().and_then(|used| used.result.as_ref()) else { continue };
        news.is_error = result.is_error;
        match &result.shown {
            // Its user reads the answer there, and not only here.
            Shown::Answer(answer) => {
                let whole = json!({"text": answer.text, "findings": answer.findings, "caveats": answer.caveats});
                let whole = MessagePart::text(&Class::ALL, whole.to_string());
                parts.push(whole.or(plain("The answer is in Scientific Agent. The privacy settings withhold it.")));
            }
            _ => parts.extend(blobs.read_json::<Vec<MessagePart>>(&result.told)?),
        }
    }
    if !parts.is_empty() {
        let nothing = Briefing { system: Vec::new(), tools: Vec::new() };
        news.pieces.clone_from(&gate.release_chat(&nothing, &[ChatMessage::User { parts }])?.latest().pieces);
    }
    Ok(news)
}
