//! The one way from a study to a model.
//!
//! All that a model is to read is given as [`Content`], in which each value names the classes that it may hold. The
//! gate leaves out what the user withholds, and writes a [`Prompt`] from the rest. A provider takes only what the
//! gate has [`Released`], and nothing else can make one of those.
//!
//! # Conversations
//!
//! A conversation is a [`Briefing`] and a list of [`ChatMessage`]s, which its log stores one by one and only appends
//! to. Nothing is left out when a message is stored: each [`MessagePart`] keeps its classes and its stand-ins.
//! [`Gate::release_chat`] judges the whole history anew for each turn, so a switch that is turned off withholds earlier
//! parts too, and one that is turned on again brings them back.
//!
//! A model can repeat whatever it has read, in its text, its code and its reasoning. So an [`AssistantTurn`] holds the
//! classes of all that was sent for it, and is withheld whole if one of them is. A note stands in its place, and the
//! results of its calls follow as text, as far as they are allowed. A part that repeats a turn, as a summary or an
//! error that quotes arguments does, must be given [`AssistantTurn::classes`].
//!
//! The gate also puts a history in the order that services demand. Results follow their turn in the order of its
//! calls, before any user's message that came meanwhile. A call without a result gets an error, and a result without
//! a call becomes text. Each turn, and the one that is asked for, must follow a user's message or a call.

mod content;
mod history;
mod privacy;
mod release;

use std::collections::BTreeSet;

use host::{Folders, Settings};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use study::{Code, Failure, Result};

pub use content::{Content, Render};
pub use history::{AssistantTurn, Briefing, ChatMessage, MessagePart, Picture, Piece, Tool, ToolCall};
pub use privacy::{Class, Disclosure, Privacy};
pub use release::{Heard, ReleasedChat, Round, ToolOutput};

/// Reads the settings anew each time, so a change applies to the next prompt. It can be narrowed, and never widened.
#[derive(Debug, Clone)]
pub struct Gate {
    settings: Settings,
    ceiling: Privacy,
}

/// What a prompt would hold if nothing were withheld.
pub struct Outline {
    pub system: Content,
    pub prompt: Content,
    pub schema_name: &'static str,
    pub schema: Content,
}

/// What the gate wrote, as a log stores it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Prompt {
    system: String,
    prompt: String,
    schema_name: String,
    schema: Value,
    /// One that does not say may hold anything.
    #[serde(default = "every_class")]
    holds: BTreeSet<Class>,
}

/// A prompt that the settings allow at this moment.
pub struct Released(Prompt);

fn every_class() -> BTreeSet<Class> {
    Class::ALL.into()
}

impl Gate {
    pub fn new(folders: &Folders) -> Self {
        Self { settings: Settings::new(folders), ceiling: Privacy::default() }
    }

    /// The same gate, which also withholds whatever `privacy` does.
    pub fn narrowed(self, privacy: Privacy) -> Self {
        Self { ceiling: self.ceiling.and(privacy), ..self }
    }

    /// The choices in force.
    pub fn privacy(&self) -> Result<Privacy> {
        Ok(self.ceiling.and(self.settings.read()?))
    }

    pub fn write(&self, outline: Outline) -> Result<Prompt> {
        let (privacy, mut holds) = (self.privacy()?, BTreeSet::new());
        let mut pass = |content: Content| content.pass(privacy, &mut holds).map(Option::unwrap_or_default);
        let (system, prompt, schema) = (pass(outline.system)?, pass(outline.prompt)?, pass(outline.schema)?);
        let text = |value: Value| String::deserialize(value).map_err(Failure::internal);
        let schema_name = outline.schema_name.to_owned();
        Ok(Prompt { system: text(system)?, prompt: text(prompt)?, schema_name, schema, holds })
    }

    /// A prompt is committed before it is sent, and the settings may have changed in between.
    pub fn release(&self, prompt: Prompt) -> Result<Released> {
        let privacy = self.privacy()?;
        if privacy.allows_all(&prompt.holds) {
            return Ok(Released(prompt));
        }
        Err(Failure::new(
            Code::Forbidden,
            "The prompt was not sent: it holds something that the privacy settings now withhold.",
            "Resume, or ask again. The next prompt follows the new settings.",
        ))
    }

    pub fn release_chat(&self, briefing: &Briefing, history: &[ChatMessage]) -> Result<ReleasedChat> {
        ReleasedChat::new(self.privacy()?, briefing, history)
    }
}

impl Prompt {
    pub fn system(&self) -> &str {
        &self.system
    }

    pub fn text(&self) -> &str {
        &self.prompt
    }

    pub fn schema_name(&self) -> &str {
        &self.schema_name
    }

    pub fn schema(&self) -> &Value {
        &self.schema
    }
}

impl std::ops::Deref for Released {
    type Target = Prompt;

    fn deref(&self) -> &Prompt {
        &self.0
    }
}
