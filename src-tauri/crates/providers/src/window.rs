//! Ollama fits a request to its context without a word. This keeps it from doing so, or finds out that it did.
//!
//! It first drops whole messages, the oldest first, but never the system text or the last one. A prompt that is still
//! too long is cut, to the context or to half of it. A reply that fills the context pushes the prompt's start out.

use std::time::Duration;

use study::{Code, Failure, Tokens};

use crate::http::Endpoint;
use crate::settings::Provider;
use crate::wire::{Prompt, count, items, text};

const PATIENCE: Duration = Duration::from_secs(5);
/// A cut keeps a few tokens at the prompt's start, which moves its count. Most models have it keep four.
const USUALLY_KEPT: u64 = 4;
const MOST_KEPT: u64 = 32;
pub(crate) const ADVICE: &str =
    "Start the server with a larger context. For Ollama, set OLLAMA_CONTEXT_LENGTH to 16384 or more.";

impl Endpoint<'_> {
    /// The context that Ollama has loaded the model with. Other servers have no such page.
    pub async fn context_window(&self) -> Option<u64> {
        let url = self.provider.url("../api/ps").ok()?;
        let loaded = tokio::time::timeout(PATIENCE, self.get_json(url)).await.ok()?.ok()?;
        let tagged = |name: &str| name.trim_end_matches(":latest").to_lowercase();
        let model = items(&loaded["models"]).find(|it| tagged(text(&it["name"])) == tagged(&self.provider.model))?;
        count(&model["context_length"]).filter(|&tokens| tokens > 0)
    }
}

/// Where the server does not tell its context, a cut shows as a count that is a power of two and too small for the text.
pub(crate) fn overflow(provider: &Provider, prompt: &Prompt, tokens: Tokens, window: Option<u64>) -> Option<Failure> {
    let is_about = |size: u64| tokens.input.abs_diff(size) <= USUALLY_KEPT;
    let is_halved = |window: u64| (window / 2..=(window + MOST_KEPT) / 2).contains(&tokens.input);
    let message = match window {
        Some(window) if tokens.total() >= window || (is_halved(window) && prompt.bytes() > window) => {
            format!("\"{}\" dropped a part of the request to fit its context of {window} tokens.", provider.name)
        }
        None if (11..=17).any(|power| is_about(1 << power)) && prompt.bytes() * 2 > tokens.input * 9 => {
            format!("\"{}\" read only {} tokens of a longer request.", provider.name, tokens.input)
        }
        _ => return None,
    };
    Some(Failure::new(Code::ContextTooLong, message, ADVICE))
}
