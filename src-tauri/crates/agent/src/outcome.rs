//! How a tool ends: with something for the model to read, or by waiting for somebody.

use gate::{Class, MessagePart};
use serde::de::DeserializeOwned;
use study::{Code, Fact, Failure, Result, Shown};

pub(crate) struct Done {
    pub parts: Vec<MessagePart>,
    pub is_error: bool,
    pub shown: Shown,
    /// Committed before it, and together with it.
    pub facts: Vec<Fact>,
}

pub(crate) enum Step {
    Done(Box<Done>),
    /// The tool is used again after these events, once the conversation goes on.
    Again(Vec<Fact>),
}

/// The runtime's own words, with names and counts.
pub(crate) fn plain(text: impl Into<String>) -> MessagePart {
    MessagePart::text(&[Class::NamesAndCounts], text)
}

impl Done {
    pub fn new(parts: Vec<MessagePart>, shown: Shown) -> Self {
        Self { parts, is_error: false, shown, facts: Vec::new() }
    }

    pub fn note(text: &str) -> Self {
        Self::new(vec![plain(text)], Shown::Note { text: text.to_owned() })
    }

    /// The failure's words may hold `classes`. Without them, the model still learns its code and its field.
    pub fn refusal(failure: &Failure, classes: &[Class]) -> Self {
        let text = format!("{failure}\n{}", failure.hint).trim_end().to_owned();
        let field = failure.message.split_once(": ").map(|(field, _)| field);
        let field = field.filter(|it| failure.code == Code::InvalidContract && !it.contains(' ')).unwrap_or_default();
        let bare = plain(format!("{} {field}: the reason is withheld by the privacy settings.", failure.code));
        let told = MessagePart::text(classes, &text).or(bare);
        Self { is_error: true, ..Self::new(vec![told], Shown::Note { text }) }
    }
}

impl From<Done> for Step {
    fn from(done: Done) -> Self {
        Self::Done(Box::new(done))
    }
}

pub(crate) fn arguments<T: DeserializeOwned>(written: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(written)).map_err(|cause| {
        Failure::invalid_request(format!("The arguments cannot be used: {cause}"), "Follow the tool's schema.")
    })
}
