//! A model's context: how large it is, and whether a request outgrew it.
//!
//! Ollama fits a request to its context without a word. It first drops whole messages, the oldest first, but never the
//! system text or the last one. A prompt that is still too long is cut, to the context or to half of it. A reply that
//! fills the context pushes the prompt's start out.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use study::{Code, Failure, Result, Route, Tokens};

use crate::Providers;
use crate::http::Endpoint;
use crate::prices::listed_window;
use crate::settings::Provider;
use crate::wire::{Outgoing, count, items, text};

const PATIENCE: Duration = Duration::from_secs(5);
/// A cut keeps a few tokens at the prompt's start, which moves its count. Most models have it keep four.
const USUALLY_KEPT: u64 = 4;
const MOST_KEPT: u64 = 32;
pub(crate) const ADVICE: &str =
    "Start the server with a larger context. For Ollama, set OLLAMA_CONTEXT_LENGTH to 16384 or more.";

/// What a server has told of a model.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ServerFacts {
    pub window: Option<u64>,
    /// It takes a request with tools, and shows the model none of them.
    pub ignores_tools: bool,
}

/// The latest facts of each model since the runtime started.
#[derive(Clone, Default)]
pub(crate) struct KnownServers(Arc<Mutex<HashMap<[String; 3], ServerFacts>>>);

impl KnownServers {
    pub fn of(&self, provider: &Provider) -> ServerFacts {
        self.0.lock().get(&provider.lane()).copied().unwrap_or_default()
    }

    pub fn learn(&self, provider: &Provider, facts: ServerFacts) {
        self.0.lock().insert(provider.lane(), facts);
    }
}

impl Providers {
    /// The context of the route's first choice in tokens, for input and output together. It is the provider's setting,
    /// or what the server has told since the runtime started, or the figure in the table of prices. Nothing is asked.
    pub fn context_window(&self, route: Route) -> Result<Option<u64>> {
        let provider = self.first_choice(route)?.provider;
        Ok(provider.context_tokens.or(self.servers.of(&provider).window).or_else(|| listed_window(&provider)))
    }
}

impl Endpoint<'_> {
    async fn page(&self, path: &str) -> Option<Value> {
        tokio::time::timeout(PATIENCE, self.get_json(self.provider.url(path).ok()?)).await.ok()?.ok()
    }

    /// The context that Ollama has loaded the model with.
    pub async fn ask_ollama(&self) -> Option<ServerFacts> {
        let loaded = self.page("../api/ps").await?;
        let tagged = |name: &str| name.trim_end_matches(":latest").to_lowercase();
        let model = items(&loaded["models"]).find(|it| tagged(text(&it["name"])) == tagged(&self.provider.model))?;
        Some(ServerFacts { window: count(&model["context_length"]).filter(|&tokens| tokens > 0), ignores_tools: false })
    }

    pub async fn ask_llama_cpp(&self) -> Option<ServerFacts> {
        let properties = self.page("../props").await?;
        Some(ServerFacts {
            window: count(&properties["default_generation_settings"]["n_ctx"]).filter(|&tokens| tokens > 0),
            ignores_tools: properties["chat_template_caps"]["supports_tools"] == false,
        })
    }
}

/// Where the server does not tell its context, a cut shows as a count that is a power of two and too small for the
/// text. A message that was dropped leaves no mark on the count, so there the estimate decides.
pub(crate) fn silent_cut(provider: &Provider, sent: &Outgoing, tokens: Tokens, window: Option<u64>) -> Option<Failure> {
    let is_about = |size: u64| tokens.input.abs_diff(size) <= USUALLY_KEPT;
    let is_halved = |window: u64| (window / 2..=(window + MOST_KEPT) / 2).contains(&tokens.input);
    let outgrew = |window: u64| match sent.messages.len() {
        1 => is_halved(window) && sent.most_tokens() > window,
        _ => sent.likely_tokens() > window,
    };
    let message = match window {
        Some(window) if tokens.total() >= window || outgrew(window) => {
            format!("\"{}\" dropped a part of the request to fit its context of {window} tokens.", provider.name)
        }
        None if (11..=17).any(|power| is_about(1 << power)) && sent.bytes() * 2 > tokens.input * 9 => {
            format!("\"{}\" read only {} tokens of a longer request.", provider.name, tokens.input)
        }
        _ => return None,
    };
    Some(Failure::new(Code::ContextTooLong, message, ADVICE))
}

/// Whether a reply that was cut off had reached the end of the context.
pub(crate) fn is_filled(tokens: Tokens, window: u64) -> bool {
    tokens.total() + USUALLY_KEPT >= window
}

pub(crate) fn filled(provider: &Provider) -> Failure {
    Failure::new(
        Code::ContextTooLong,
        format!("The reply of \"{}\" was cut off at the end of its context.", provider.name),
        "Choose a model with a larger context, or start the server with one.",
    )
}
