//! One turn of a conversation: its history as one model is to read it, and that model's reply as a turn.

use std::collections::HashMap;

use gate::{AssistantTurn, Briefing, ChatMessage, Heard, Piece, ReleasedChat, ToolCall};
use host::Variables;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use study::{Blob, Result, Route, Tokens};

use crate::answer::after_thinking;
use crate::call::{CallResult, Errand, Purse, Quote};
use crate::errors::Fault;
use crate::ledger::Payer;
use crate::session::Attempt;
use crate::settings::Provider;
use crate::stops::Stops;
use crate::wire::{Anchor, Dialect, Outgoing, Pictures, Speech, Spoken, Wants};
use crate::{Providers, action};

const MEDIA_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const NO_PICTURE: &str = "[A picture stood here, which cannot be shown to you.]";

/// A conversation that the gate has released, with its pictures.
pub struct TurnRequest {
    route: Route,
    chat: ReleasedChat,
    pictures: Pictures,
}

/// What a turn is stored with, for the next request to the model that took it.
#[derive(Serialize, Deserialize)]
struct Replay {
    /// Which model that is: see [`source`].
    source: String,
    /// The digest of all that it had read. Anthropic refuses reasoning that follows anything else.
    after: String,
    dialect: Dialect,
    tokens: Option<Tokens>,
    reasoning: Option<Value>,
}

/// A change to one of these settings makes the model a stranger to its earlier turns.
fn source(provider: &Provider) -> String {
    let settings = json!([provider.lane(), provider.format, provider.structured, provider.tool_mode, provider.vision]);
    hex::encode(Sha256::digest(settings.to_string()))
}

/// Nine letters and digits, which every service takes.
fn made_up_id(round: usize, call: usize) -> String {
    format!("c{round:05}{call:03}")
}

impl TurnRequest {
    /// For each round, if this model took its turn.
    fn replays(&self, provider: &Provider) -> Vec<Option<Replay>> {
        let source = source(provider);
        let replays = self.chat.rounds().iter().map(|round| Replay::deserialize(round.turn.replay()).ok());
        replays.map(|replay| replay.filter(|replay| replay.source == source)).collect()
    }

    /// `calls` are those of the turn before, as they are sent.
    fn heard(&self, heard: &Heard, calls: &[ToolCall], sees: bool) -> Heard {
        let mut heard = heard.clone();
        for (result, call) in heard.results.iter_mut().zip(calls) {
            result.call_id.clone_from(&call.id);
        }
        for piece in heard.results.iter_mut().flat_map(|result| &mut result.pieces).chain(&mut heard.pieces) {
            if piece.picture().is_some_and(|picture| !sees || !self.pictures.contains_key(&picture.blob.sha256)) {
                *piece = Piece::Text(NO_PICTURE.to_owned());
            }
        }
        heard
    }
}

/// Servers parse the calls in a history, and each has its own rules for ids.
fn sendable(call: &ToolCall, id: Option<String>) -> ToolCall {
    let arguments = match call.parsed_arguments() {
        Ok(_) => call.arguments.clone(),
        Err(_) => json!({"invalid_json": call.arguments}).to_string(),
    };
    let in_name = |character: char| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' };
    let name = if call.name.is_empty() { "_".to_owned() } else { call.name.chars().take(64).map(in_name).collect() };
    ToolCall { id: id.unwrap_or_else(|| call.id.clone()), name, arguments }
}

/// A small model may leave out the marks by which its server knows a call, which then comes as the whole text.
fn call_in_words(text: &str, tools: &[gate::Tool]) -> Option<ToolCall> {
    let written: Value = serde_json::from_str(text).ok()?;
    let name = tools.iter().find(|tool| written["name"] == tool.name)?.name.clone();
    Some(ToolCall { id: String::new(), name, arguments: written.get("arguments")?.to_string() })
}

impl Errand for TurnRequest {
    type Answer = AssistantTurn;

    fn route(&self) -> Route {
        self.route
    }

    fn dialect(&self, provider: &Provider) -> Dialect {
        let latest = self.replays(provider).into_iter().flatten().next_back();
        latest.map_or_else(|| Dialect::of(provider), |replay| replay.dialect.carried_on(provider))
    }

    fn outgoing(&self, provider: &Provider, dialect: &Dialect) -> Outgoing {
        let (system, tools) = (self.chat.system(), self.chat.tools());
        let (system, wants) = if dialect.by_action && !tools.is_empty() {
            (action::instructions(system, tools), Wants::Action(action::schema(tools, provider.format)))
        } else {
            (system.to_owned(), Wants::Calls(tools.to_vec()))
        };
        let is_in_words = dialect.by_action || tools.is_empty();
        let replays = self.replays(provider);
        // What was left out for one turn stays out, so that each request begins with the one before it.
        let left_out_until = |is_left_out: fn(&Dialect) -> bool| {
            let dialects = replays.iter().map(|replay| replay.as_ref().map(|it| &it.dialect)).chain([Some(dialect)]);
            dialects.enumerate().filter(|(_, it)| it.is_some_and(is_left_out)).map(|(round, _)| round).last()
        };
        let (blind, forgetful) = (left_out_until(|it| it.without_pictures), left_out_until(|it| it.without_reasoning));

        let mut digest = Sha256::new_with_prefix(json!([system, tools]).to_string());
        let (mut messages, mut calls, mut anchor) = (Vec::new(), Vec::new(), None);
        let mut add = |message: Speech| {
            digest.update(json!(message).to_string());
            messages.push(message);
            hex::encode(digest.clone().finalize())
        };
        let user = |heard: &Heard, calls: &[ToolCall], round: usize| {
            let heard = self.heard(heard, calls, provider.vision != Some(false) && blind < Some(round));
            Speech::User(if is_in_words { action::told(heard) } else { heard })
        };
        for (number, (round, replay)) in self.chat.rounds().iter().zip(&replays).enumerate() {
            let before = add(user(&round.heard, &calls, number));
            let id = |place| replay.is_none().then(|| made_up_id(number, place));
            calls = round.turn.calls().iter().enumerate().map(|(place, call)| sendable(call, id(place))).collect();
            let unchanged = replay.as_ref().filter(|replay| replay.after == before);
            if let Some(tokens) = unchanged.and_then(|replay| replay.tokens) {
                anchor = Some(Anchor { messages: 2 * number + 2, tokens });
            }
            let reasoning = unchanged.filter(|_| forgetful <= Some(number)).and_then(|it| it.reasoning.clone());
            let spoken = Spoken { text: round.turn.text().to_owned(), calls: calls.clone(), reasoning };
            let is_action = is_in_words && !(tools.is_empty() && calls.is_empty());
            add(Speech::Assistant(if is_action { action::written(spoken) } else { spoken }));
        }
        let digest = add(user(self.chat.latest(), &calls, replays.len()));
        let recorded = messages.len().saturating_sub(2);
        Outgoing { system, messages, wants, pictures: self.pictures.clone(), recorded, anchor, digest }
    }

    /// Many servers do not say what they object to. So the request goes without its reasoning, then without its
    /// pictures, then without either, and then in the next looser form, with both again.
    fn give_way(&self, provider: &Provider, dialect: &mut Dialect, sent: &Outgoing, fault: &Fault) -> bool {
        let Some(objection) = fault.objection.as_ref().filter(|_| fault.may_be_of_the_mode()) else { return false };
        let may_drop_pictures = provider.vision.is_none() && sent.shown_pictures().next().is_some();
        if sent.has_reasoning() && !(may_drop_pictures && objection.contains("image")) {
            dialect.drop_reasoning();
            return true;
        }
        (dialect.without_pictures, dialect.without_reasoning) = (may_drop_pictures, false);
        if may_drop_pictures {
            return true;
        }
        if sent.tools().is_empty() {
            return sent.schema().is_some() && dialect.loosen(provider, fault);
        }
        dialect.by_action = provider.tool_mode.is_none();
        dialect.by_action
    }

    fn read(
        &self,
        provider: &Provider,
        dialect: &Dialect,
        sent: &Outgoing,
        attempt: &Attempt,
    ) -> Result<AssistantTurn, String> {
        let Spoken { text, mut calls, reasoning } = match sent.wants {
            Wants::Action(_) => {
                let (text, call) = action::read(&attempt.exchange.text, self.chat.tools())?;
                Spoken { text, calls: call.into_iter().collect(), reasoning: None }
            }
            _ => {
                let text = after_thinking(&attempt.spoken.text).unwrap_or_default().trim().to_owned();
                match call_in_words(&text, sent.tools()).filter(|_| attempt.spoken.calls.is_empty()) {
                    Some(call) => Spoken { text: String::new(), calls: vec![call], reasoning: None },
                    None => Spoken { text, ..attempt.spoken.clone() },
                }
            }
        };
        if text.trim().is_empty() && calls.is_empty() {
            return Err("it is empty".to_owned());
        }
        for place in 0..calls.len() {
            if calls[place].id.is_empty() || calls[..place].iter().any(|earlier| earlier.id == calls[place].id) {
                calls[place].id = made_up_id(self.chat.rounds().len(), place);
            }
            // A stream has no fragment for a call without arguments.
            if calls[place].arguments.trim().is_empty() {
                calls[place].arguments = "{}".to_owned();
            }
        }
        let (after, tokens) = (sent.digest.clone(), attempt.exchange.tokens);
        let replay = Replay { source: source(provider), after, dialect: *dialect, tokens, reasoning };
        Ok(self.chat.answered(text, calls, json!(replay)))
    }
}

impl Providers {
    /// The only way to a turn. `load` gives the bytes of each picture that the gate lets through, and one that it
    /// cannot give becomes a note.
    pub fn turn_request(
        &self,
        route: Route,
        briefing: &Briefing,
        history: &[ChatMessage],
        load: &dyn Fn(&Blob) -> Result<Vec<u8>>,
    ) -> Result<TurnRequest> {
        let chat = self.gate.release_chat(briefing, history)?;
        let heard = chat.rounds().iter().map(|round| &round.heard).chain([chat.latest()]);
        let mut pictures = HashMap::new();
        for picture in heard.flat_map(Heard::all_pieces).filter_map(Piece::picture) {
            if MEDIA_TYPES.contains(&picture.media_type.as_str()) {
                let bytes =
                    load(&picture.blob).inspect_err(|failure| tracing::warn!("a picture is left out: {failure}"));
                pictures.extend(bytes.map(|bytes| (picture.blob.sha256.clone(), bytes)));
            }
        }
        Ok(TurnRequest { route, chat, pictures: pictures.into() })
    }

    pub fn quote_turn(&self, request: &TurnRequest) -> Result<Quote> {
        self.quote_errand(request)
    }

    /// About how many tokens the route's first choice would read: the server's own count of the last turn, and an
    /// estimate of what has come since.
    pub fn estimate_tokens(&self, request: &TurnRequest) -> Result<u64> {
        let provider = self.first_choice(request.route)?.provider;
        Ok(request.outgoing(&provider, &self.first_dialect(request, &provider)).likely_tokens())
    }

    /// `on_text` gets the turn's text as it arrives, and nothing of its calls. However it ends, its record has a
    /// charge for each line that it left in the ledger.
    pub async fn take_turn(
        &self,
        request: &TurnRequest,
        payer: &Payer<'_>,
        purse: &dyn Purse,
        variables: &Variables,
        on_text: &(dyn Fn(&str) + Send + Sync),
        stops: &Stops,
    ) -> CallResult<AssistantTurn> {
        self.run_errand(request, payer, purse, variables, on_text, stops).await
    }
}
