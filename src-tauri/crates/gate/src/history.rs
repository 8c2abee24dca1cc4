//! A conversation as its log stores it: one JSON blob for each message, which never changes.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use study::{Blob, Failure, Result};

use crate::content::Content;
use crate::privacy::{Class, Privacy};

/// What a model is told before the history. While it stays the same, caches hit and reasoning carries over.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Briefing {
    pub system: Vec<MessagePart>,
    pub tools: Vec<Tool>,
}

/// It is always sent, so it holds nothing but the runtime's own words, and names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    /// At most 64 ASCII letters, digits, dashes and underscores.
    pub name: String,
    pub description: String,
    /// The JSON schema of an object. A `$ref` points into its own `$defs`.
    pub parameters: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum ChatMessage {
    User {
        parts: Vec<MessagePart>,
    },
    Assistant(AssistantTurn),
    /// It answers a call of the latest turn before it.
    ToolResult {
        call_id: String,
        parts: Vec<MessagePart>,
        is_error: bool,
    },
}

/// A text or a picture with its classes, and its stand-ins with theirs. The first that the settings allow is sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MessagePart {
    #[serde(flatten)]
    piece: Piece,
    holds: BTreeSet<Class>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    or: Option<Box<MessagePart>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    Text(String),
    Picture(Picture),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    pub blob: Blob,
    /// The services take `image/png`, `image/jpeg`, `image/gif` and `image/webp`. Any other becomes a note.
    pub media_type: String,
}

/// What a model wrote in one turn: text, calls, or both.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AssistantTurn {
    pub(crate) text: String,
    pub(crate) calls: Vec<ToolCall>,
    pub(crate) holds: BTreeSet<Class>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub(crate) replay: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// No other call of its turn has it. A call of another turn may.
    pub id: String,
    /// It need not be that of a tool.
    pub name: String,
    /// As the model wrote them.
    pub arguments: String,
}

impl ChatMessage {
    /// The pictures that it refers to, stand-ins included, whose blobs must be kept with it.
    pub fn pictures(&self) -> impl Iterator<Item = &Picture> {
        let parts = match self {
            Self::User { parts } | Self::ToolResult { parts, .. } => &parts[..],
            Self::Assistant(_) => &[],
        };
        parts.iter().flat_map(MessagePart::choices).filter_map(|part| part.piece.picture())
    }
}

impl MessagePart {
    pub fn text(classes: &[Class], text: impl Into<String>) -> Self {
        Self { piece: Piece::Text(text.into()), holds: classes.iter().copied().collect(), or: None }
    }

    pub fn picture(classes: &[Class], picture: Picture) -> Self {
        Self { piece: Piece::Picture(picture), holds: classes.iter().copied().collect(), or: None }
    }

    /// The text of `content`, such as a template, as each choice of settings would have it. Any other value is
    /// written as JSON.
    pub fn written(content: &Content) -> Result<Self> {
        let mut forms = Vec::new();
        for privacy in Privacy::every_choice() {
            let mut holds = BTreeSet::new();
            let Some(value) = content.clone().pass(privacy, &mut holds)? else { continue };
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let form = Self { piece: Piece::Text(text), holds, or: None };
            if !forms.contains(&form) {
                forms.push(form);
            }
        }
        forms.sort_by_key(|form| Reverse(form.holds.iter().filter(|class| class.can_be_withheld()).count()));
        forms.into_iter().reduce(Self::or).ok_or_else(|| Failure::internal("The content has no text."))
    }

    /// `instead` stands in its place if it is withheld. Without a stand-in, the model reads that something is.
    pub fn or(self, instead: Self) -> Self {
        let rest = match self.or {
            Some(earlier) => earlier.or(instead),
            None => instead,
        };
        Self { or: Some(Box::new(rest)), ..self }
    }

    /// What it is when nothing is withheld, to show to the user.
    pub fn piece(&self) -> &Piece {
        &self.piece
    }

    /// What `privacy` allows of it. The classes of that are added to `holds`.
    pub(crate) fn pass(&self, privacy: Privacy, holds: &mut BTreeSet<Class>) -> Option<&Piece> {
        let allowed = self.choices().find(|part| privacy.allows_all(&part.holds))?;
        holds.extend(&allowed.holds);
        Some(&allowed.piece)
    }

    fn choices(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |part| part.or.as_deref())
    }
}

impl Piece {
    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn picture(&self) -> Option<&Picture> {
        if let Self::Picture(picture) = self { Some(picture) } else { None }
    }
}

impl AssistantTurn {
    /// A turn that no provider gave, as in a simulation. It may hold anything.
    pub fn new(text: impl Into<String>, calls: Vec<ToolCall>) -> Self {
        Self { text: text.into(), calls, holds: Class::ALL.into(), replay: Value::Null }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn calls(&self) -> &[ToolCall] {
        &self.calls
    }

    /// The classes of all that the model had read. They go with any part that repeats the turn, such as a summary.
    pub fn classes(&self) -> Vec<Class> {
        self.holds.iter().copied().collect()
    }

    /// What the provider needs to send the turn again, such as its reasoning.
    pub fn replay(&self) -> &Value {
        &self.replay
    }
}

impl ToolCall {
    /// The error is a sentence for the model. Whether the arguments fit the tool's schema is not looked at.
    pub fn parsed_arguments(&self) -> Result<Map<String, Value>, String> {
        match serde_json::from_str(&self.arguments) {
            Ok(Value::Object(arguments)) => Ok(arguments),
            Ok(_) => Err("The arguments are not a JSON object.".to_owned()),
            Err(cause) => Err(format!("The arguments are not valid JSON: {cause}.")),
        }
    }
}
