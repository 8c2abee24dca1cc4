//! From a stored history to what may be sent of it now, in the order that every service demands.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use study::{Failure, Result};

use crate::history::{AssistantTurn, Briefing, ChatMessage, MessagePart, Piece, Tool, ToolCall};
use crate::privacy::{Class, Privacy};

const WITHHELD: &str = "[The user's privacy settings withhold what stood here.]";
const TURN_WITHHELD: &str =
    "[A reply of yours stood here. It is withheld, since it may repeat what the user's privacy settings now withhold.]";
const NO_RESULT: &str = "The call ended without a result.";
const EMPTY: &str = "(nothing)";

/// A conversation as the settings allow it at this moment.
pub struct ReleasedChat {
    system: String,
    tools: Vec<Tool>,
    rounds: Vec<Round>,
    latest: Heard,
    holds: BTreeSet<Class>,
}

/// What the model heard, and the turn that it then took.
pub struct Round {
    pub heard: Heard,
    pub turn: AssistantTurn,
}

/// All that came between two turns. It is never empty, and no text in it is blank.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Heard {
    /// One for each call of the turn before, in their order.
    pub results: Vec<ToolOutput>,
    pub pieces: Vec<Piece>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ToolOutput {
    pub call_id: String,
    pub tool: String,
    pub pieces: Vec<Piece>,
    pub is_error: bool,
}

impl ReleasedChat {
    pub(crate) fn new(privacy: Privacy, briefing: &Briefing, history: &[ChatMessage]) -> Result<Self> {
        let (system, tools, rounds, latest) = (String::new(), briefing.tools.clone(), Vec::new(), Heard::default());
        let mut chat = Self { system, tools, rounds, latest, holds: [Class::ModelWords].into() };
        let system = briefing.system.iter().filter_map(|part| part.pass(privacy, &mut chat.holds)?.text());
        chat.system = system.collect::<Vec<_>>().join("\n\n");
        // The calls of the latest turn that have no result yet, and whether that turn is sent.
        let (mut open, mut is_sent) = (Vec::<&ToolCall>::new(), false);
        for message in history {
            match message {
                ChatMessage::User { parts } => {
                    let pieces = chat.pass(privacy, parts);
                    chat.latest.pieces.extend(pieces);
                }
                ChatMessage::Assistant(turn) => {
                    chat.require_news()?;
                    (open, is_sent) = (turn.calls.iter().collect(), privacy.allows_all(&turn.holds));
                    if is_sent {
                        chat.add_turn(turn);
                    } else {
                        chat.latest.pieces.push(note(TURN_WITHHELD));
                    }
                }
                ChatMessage::ToolResult { call_id, parts, is_error } => {
                    let call = open.iter().position(|call| call.id == *call_id).map(|place| open.remove(place));
                    let pieces = chat.pass(privacy, parts);
                    chat.add_result(call, is_sent, pieces, *is_error);
                }
            }
        }
        chat.require_news()?;
        Ok(chat)
    }

    fn pass(&mut self, privacy: Privacy, parts: &[MessagePart]) -> Vec<Piece> {
        let mut pieces: Vec<_> = parts
            .iter()
            .map(|part| part.pass(privacy, &mut self.holds).cloned().unwrap_or_else(|| note(WITHHELD)))
            .filter(|piece| piece.text().is_none_or(|text| !text.trim().is_empty()))
            .collect();
        pieces.dedup_by(|one, other| one == other && one.text() == Some(WITHHELD));
        if pieces.is_empty() { vec![note(EMPTY)] } else { pieces }
    }

    fn add_turn(&mut self, turn: &AssistantTurn) {
        self.holds.extend(&turn.holds);
        let unanswered = |call: &ToolCall| ToolOutput {
            call_id: call.id.clone(),
            tool: call.name.clone(),
            pieces: vec![note(NO_RESULT)],
            is_error: true,
        };
        let next = Heard { results: turn.calls.iter().map(unanswered).collect(), pieces: Vec::new() };
        self.rounds.push(Round { heard: std::mem::replace(&mut self.latest, next), turn: turn.clone() });
    }

    /// No service takes a result without its call, so such a one is told as text.
    fn add_result(&mut self, call: Option<&ToolCall>, is_sent: bool, pieces: Vec<Piece>, is_error: bool) {
        let place = call.and_then(|call| self.latest.results.iter_mut().find(|result| result.call_id == call.id));
        if let Some(result) = place.filter(|_| is_sent) {
            (result.pieces, result.is_error) = (pieces, is_error);
            return;
        }
        // A name that is no tool's is the model's own text, and is withheld with its turn.
        let tool = call.and_then(|call| self.tools.iter().find(|tool| tool.name == call.name));
        let tool = tool.map_or("a tool", |tool| &tool.name).to_owned();
        self.latest.pieces.extend(ToolOutput { call_id: String::new(), tool, pieces, is_error }.in_words());
    }

    fn require_news(&self) -> Result<()> {
        if self.latest.results.is_empty() && self.latest.pieces.is_empty() {
            return Err(Failure::internal("A turn of the model must follow a message or a call."));
        }
        Ok(())
    }

    pub fn system(&self) -> &str {
        &self.system
    }

    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    pub fn rounds(&self) -> &[Round] {
        &self.rounds
    }

    /// What the model is to answer.
    pub fn latest(&self) -> &Heard {
        &self.latest
    }

    /// The model's answer, which holds the classes of all that it was sent.
    pub fn answered(&self, text: String, calls: Vec<ToolCall>, replay: Value) -> AssistantTurn {
        AssistantTurn { text, calls, holds: self.holds.clone(), replay }
    }
}

impl Heard {
    pub fn all_pieces(&self) -> impl Iterator<Item = &Piece> {
        self.results.iter().flat_map(|result| &result.pieces).chain(&self.pieces)
    }
}

impl ToolOutput {
    /// For a reader that knows nothing of the call.
    pub fn in_words(self) -> impl Iterator<Item = Piece> {
        let head = format!("{} of {}:", if self.is_error { "Error" } else { "Result" }, self.tool);
        std::iter::once(Piece::Text(head)).chain(self.pieces)
    }
}

fn note(text: &str) -> Piece {
    Piece::Text(text.to_owned())
}
