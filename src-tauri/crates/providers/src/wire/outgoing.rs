//! A request before it is written in a format, and its size.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use gate::{Heard, Picture, Piece, Tool, ToolCall, ToolOutput};
use serde::Serialize;
use serde_json::{Value, json};
use study::Tokens;

use crate::schema::{Rules, strict};
use crate::settings::{Provider, Structured};

/// The services scale a picture down to some 5,000 tokens, or to 10,000 patches at the most.
const MOST_PICTURE_TOKENS: u64 = 12_000;
const USUAL_PICTURE_TOKENS: u64 = 1_600;
/// What a chat template puts around a message, a call or a result.
const MOST_FRAME_TOKENS: u64 = 40;
const USUAL_FRAME_TOKENS: u64 = 8;

/// The bytes of pictures, by their hash.
pub(crate) type Pictures = Arc<HashMap<String, Vec<u8>>>;

#[derive(Clone)]
pub(crate) struct Outgoing {
    pub system: String,
    /// In alternation. The first and the last are the user's.
    pub messages: Vec<Speech>,
    pub wants: Wants,
    pub pictures: Pictures,
    /// How many of the messages an earlier request of the conversation has recorded.
    pub recorded: usize,
    pub anchor: Option<Anchor>,
    /// Of all that a turn's model reads. Empty for a request that no later one goes on from.
    pub digest: String,
}

#[derive(Clone, Serialize)]
pub(crate) enum Speech {
    User(Heard),
    Assistant(Spoken),
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct Spoken {
    pub text: String,
    /// The arguments of each are a JSON object.
    pub calls: Vec<ToolCall>,
    /// As [`super::Wire::reasoning`] gave it.
    pub reasoning: Option<Value>,
}

#[derive(Clone)]
pub(crate) enum Wants {
    Answer {
        name: String,
        schema: Value,
    },
    /// A turn as one JSON object of this schema, which the system text explains.
    Action(Value),
    /// A turn of text and of calls to these.
    Calls(Vec<Tool>),
}

/// The server's own count of the request's first messages, the last of which was its reply.
#[derive(Clone, Copy)]
pub(crate) struct Anchor {
    pub messages: usize,
    pub tokens: Tokens,
}

impl Spoken {
    pub fn in_words(&self) -> String {
        let calls = self.calls.iter().map(|call| format!("\n{}({})", call.name, call.arguments));
        format!("{}{}", self.text, calls.collect::<String>()).trim().to_owned()
    }
}

impl Speech {
    pub fn user(text: String) -> Self {
        Self::User(Heard { results: Vec::new(), pieces: vec![Piece::Text(text)] })
    }

    fn heard(&self) -> Option<&Heard> {
        if let Self::User(heard) = self { Some(heard) } else { None }
    }

    fn spoken(&self) -> Option<&Spoken> {
        if let Self::Assistant(spoken) = self { Some(spoken) } else { None }
    }

    fn pictures(&self) -> impl Iterator<Item = &Picture> {
        self.heard().into_iter().flat_map(Heard::all_pieces).filter_map(Piece::picture)
    }

    fn texts(&self) -> Vec<&str> {
        match self {
            Self::User(heard) => heard.all_pieces().filter_map(Piece::text).collect(),
            Self::Assistant(Spoken { text, calls, .. }) => {
                calls.iter().flat_map(|call| [&*call.name, &*call.arguments]).chain([&**text]).collect()
            }
        }
    }

    fn frames(&self) -> u64 {
        1 + self.heard().map(|it| it.results.len()).or(self.spoken().map(|it| it.calls.len())).unwrap_or(0) as u64
    }
}

impl Outgoing {
    pub fn question(system: &str, prompt: &str, name: &str, schema: &Value) -> Self {
        Self {
            system: system.to_owned(),
            messages: vec![Speech::user(prompt.to_owned())],
            wants: Wants::Answer { name: name.to_owned(), schema: schema.clone() },
            pictures: Pictures::default(),
            recorded: 0,
            anchor: None,
            digest: String::new(),
        }
    }

    pub fn is_turn(&self) -> bool {
        !matches!(self.wants, Wants::Answer { .. })
    }

    pub fn schema(&self) -> Option<&Value> {
        match &self.wants {
            Wants::Answer { schema, .. } | Wants::Action(schema) => Some(schema),
            Wants::Calls(_) => None,
        }
    }

    pub fn tools(&self) -> &[Tool] {
        if let Wants::Calls(tools) = &self.wants { tools } else { &[] }
    }

    pub fn shown_pictures(&self) -> impl Iterator<Item = &Picture> {
        self.messages.iter().flat_map(Speech::pictures)
    }

    pub fn has_reasoning(&self) -> bool {
        self.messages.iter().filter_map(Speech::spoken).any(|spoken| spoken.reasoning.is_some())
    }

    /// Shows the model its reply, and asks for a better one.
    pub fn ask_again(&mut self, reply: &str, problem: &str) {
        let form = match &self.wants {
            Wants::Answer { schema, .. } => {
                format!(", in full, with one JSON object that fits this JSON schema:\n{schema}")
            }
            Wants::Action(_) => ", with one JSON object of the form that you were given.".to_owned(),
            Wants::Calls(_) => ".".to_owned(),
        };
        let text = if reply.is_empty() { "(nothing)" } else { reply }.to_owned();
        self.messages.push(Speech::Assistant(Spoken { text, ..Spoken::default() }));
        self.messages.push(Speech::user(format!("That reply cannot be used: {problem}. Answer again{form}")));
        self.digest.clear();
    }

    /// For a reader that takes one message, or that would drop the earlier ones. The request has no calls.
    pub fn in_one_text(&self) -> String {
        let mut pictures = 0;
        let mut in_words = |piece: &Piece| {
            piece.text().map(str::to_owned).unwrap_or_else(|| {
                pictures += 1;
                format!("[Image #{pictures}]")
            })
        };
        let texts = self.messages.iter().enumerate().map(|(place, message)| match message {
            Speech::Assistant(spoken) => format!("Your reply was:\n{}", spoken.text),
            Speech::User(heard) => {
                let label = if place == 0 { "" } else { "The next message was:\n" };
                format!("{label}{}", heard.all_pieces().map(&mut in_words).collect::<Vec<_>>().join("\n\n"))
            }
        });
        texts.collect::<Vec<_>>().join("\n\n")
    }

    /// What a transcript keeps of it, so that a conversation's transcripts hold each message once, and no picture.
    pub fn abridged(&self) -> Self {
        Self { messages: self.messages[self.recorded..].to_vec(), pictures: Pictures::default(), ..self.clone() }
    }

    /// The services take only letters, digits, dashes and underscores.
    pub(super) fn name(&self) -> String {
        let Wants::Answer { name, .. } = &self.wants else { return "action".to_owned() };
        let name: String = name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        if name.is_empty() { "answer".to_owned() } else { name }
    }

    pub fn instructions(&self, mode: Structured) -> String {
        let addition = match (&self.wants, mode) {
            (Wants::Answer { schema, .. }, Structured::JsonObject | Structured::Prompt) => {
                format!("Reply with one JSON object that fits this JSON schema:\n{schema}")
            }
            (Wants::Answer { .. } | Wants::Action(_), Structured::ToolCall) => {
                format!("Give your answer by calling the tool {} once.", self.name())
            }
            _ => String::new(),
        };
        format!("{}\n\n{addition}", self.system).trim().to_owned()
    }

    /// OpenAI's description of a format (`key` is `schema`) or of a function (`parameters`).
    pub(super) fn declaration(&self, provider: &Provider, key: &str, schema: &Value) -> Value {
        // A gateway hands the schema on to the model's maker.
        let rules = if provider.maker().is_some_and(|maker| maker != "openai") { Rules::Lean } else { Rules::OpenAi };
        let reduced = strict(schema, rules);
        json!({"name": self.name(), "strict": reduced.is_some(), key: reduced.as_ref().unwrap_or(schema)})
    }

    /// The picture in Base64. An abridged request has its hash instead.
    pub(super) fn encoded(&self, picture: &Picture) -> String {
        let hash = &picture.blob.sha256;
        self.pictures.get(hash).map_or_else(|| format!("sha256:{hash}"), |bytes| BASE64_STANDARD.encode(bytes))
    }

    pub(super) fn data_url(&self, picture: &Picture) -> String {
        format!("data:{};base64,{}", picture.media_type, self.encoded(picture))
    }

    /// Those of the system text and the messages.
    pub fn bytes(&self) -> u64 {
        (self.system.len() + self.messages.iter().flat_map(Speech::texts).map(str::len).sum::<usize>()) as u64
    }

    /// No token is shorter than a byte.
    pub fn most_tokens(&self) -> u64 {
        let frame = if self.is_turn() { MOST_FRAME_TOKENS } else { 0 };
        let length = |value: &Value| value.to_string().len() as u64;
        let uncounted = self.messages[self.anchor.map_or(0, |anchor| anchor.messages)..].iter();
        let reasoning: u64 = uncounted.filter_map(|it| it.spoken()?.reasoning.as_ref()).map(length).sum();
        self.size(|text| text.len() as u64, MOST_PICTURE_TOKENS, frame) + reasoning + self.schema().map_or(0, length)
    }

    pub fn likely_tokens(&self) -> u64 {
        self.size(likely_tokens, USUAL_PICTURE_TOKENS, USUAL_FRAME_TOKENS)
    }

    fn size(&self, of_text: impl Fn(&str) -> u64, picture: u64, frame: u64) -> u64 {
        let (counted, start) = match self.anchor {
            Some(anchor) => {
                (anchor.messages, anchor.tokens.total() + frame * self.messages[anchor.messages - 1].frames())
            }
            None => {
                let tools = self.tools().iter().map(|tool| of_text(&json!(tool).to_string()) + frame);
                (0, of_text(&self.system) + tools.sum::<u64>())
            }
        };
        let of_message = |message: &Speech| {
            let texts: u64 = message.texts().into_iter().map(&of_text).sum();
            texts + picture * message.pictures().count() as u64 + frame * message.frames()
        };
        start + self.messages[counted..].iter().map(of_message).sum::<u64>()
    }
}

/// It mostly errs on the high side. Some models read a figure digit by digit, and the mark before it on its own.
fn likely_tokens(text: &str) -> u64 {
    let following = text.bytes().skip(1).chain([b' ']);
    let twelfths = text.bytes().zip(following).map(|pair| match pair {
        (b'0'..=b'9' | b'\n', _) | (_, b'0'..=b'9') => 12,
        (b'a'..=b'z' | b' ', _) => 3,
        (b'A'..=b'Z' | 0x80.., _) => 5,
        _ => 10,
    });
    twelfths.sum::<u64>().div_ceil(12)
}

/// One text where there is no picture, which is all that some servers read, and else a list of parts.
pub(super) fn content(pieces: &[Piece], text_type: &str, picture: impl Fn(&Picture) -> Value) -> Value {
    if let Some(texts) = pieces.iter().map(Piece::text).collect::<Option<Vec<_>>>() {
        return texts.join("\n\n").into();
    }
    parts(pieces, text_type, picture).into()
}

pub(super) fn parts(pieces: &[Piece], text_type: &str, picture: impl Fn(&Picture) -> Value) -> Vec<Value> {
    let part = |piece: &Piece| match piece {
        Piece::Text(text) => json!({"type": text_type, "text": text}),
        Piece::Picture(shown) => picture(shown),
    };
    pieces.iter().map(part).collect()
}

/// OpenAI's formats have no flag for a result that is an error.
pub(super) fn flagged(result: &ToolOutput) -> Vec<Piece> {
    let flag = result.is_error.then(|| Piece::Text("Error:".to_owned()));
    flag.into_iter().chain(result.pieces.iter().cloned()).collect()
}
