//! What a model costs: the user's own price, else that of the genai-prices table, else unknown.

use genai_prices::{PriceRequest, Usage, UsageKey};
use study::Tokens;

use crate::settings::{Price, Provider};

const MILLION: f64 = 1e6;

/// US dollars for one token.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rates {
    pub input: f64,
    pub output: f64,
}

impl Rates {
    pub fn cost(self, input: u64, output: u64) -> f64 {
        input as f64 * self.input + output as f64 * self.output
    }

    /// The output tokens that an amount pays for after the input, if it pays for the input.
    pub(crate) fn output_for(self, usd: f64, input: u64) -> Option<u64> {
        // The margin keeps an amount of exactly one quote from losing a token to rounding.
        let left = usd - self.cost(input, 0) + 1e-12;
        (left >= 0.0).then(|| (left / self.output) as u64)
    }
}

/// What a provider counted for one request.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Counted {
    pub tokens: Tokens,
    /// Input that was written to the cache, which costs more than other input.
    pub cache_written: u64,
}

pub(crate) fn cost(provider: &Provider, counted: Counted) -> Option<f64> {
    split_cost(provider, counted).map(|(input, output)| input + output)
}

/// The rates for a request of this size: some models cost more a token when the prompt is long.
pub(crate) fn rates(provider: &Provider, input: u64) -> Option<Rates> {
    let tokens = Tokens { input, output: 1, ..Tokens::default() };
    let (input_cost, output) = split_cost(provider, Counted { tokens, cache_written: 0 })?;
    Some(Rates { input: input_cost / input as f64, output })
}

pub(crate) fn listed(provider: &Provider) -> Option<Price> {
    let per_million = |rate: f64| (rate * MILLION * MILLION).round() / MILLION;
    let from_table =
        |rates: Rates| Price { input: per_million(rates.input), output: per_million(rates.output), cached_input: None };
    provider.prices.get(&provider.model).copied().or_else(|| rates(provider, 1).map(from_table))
}

/// The cost of the input and of the output.
fn split_cost(provider: &Provider, Counted { tokens, cache_written }: Counted) -> Option<(f64, f64)> {
    let cached = tokens.cached.min(tokens.input);
    if let Some(price) = provider.prices.get(&provider.model) {
        let input =
            (tokens.input - cached) as f64 * price.input + cached as f64 * price.cached_input.unwrap_or(price.input);
        return Some((input / MILLION, tokens.output as f64 * price.output / MILLION));
    }
    let usage = Usage::from([
        (UsageKey::INPUT_TOKENS, tokens.input as f64),
        (UsageKey::OUTPUT_TOKENS, tokens.output as f64),
        (UsageKey::CACHE_READ_TOKENS, cached as f64),
        (UsageKey::CACHE_WRITE_TOKENS, cache_written.min(tokens.input - cached) as f64),
    ]);
    // Codex CLI with its own login has no base URL, and a subscription has no price a token.
    let url = provider.base_url.as_deref()?;
    let model = &provider.model;
    let request = || PriceRequest::new(model, &usage);
    // A gateway passes closed models on at about their maker's price. An open model costs what its host asks.
    let maker = [("gpt-", "openai"), ("claude-", "anthropic"), ("gemini-", "google")]
        .into_iter()
        .find(|(prefix, _)| model.starts_with(prefix) && !model.contains("oss"));
    let hosted = url.starts_with("https:").then(|| genai_prices::calculate(&request().with_provider_api_url(url)).ok());
    let price = hosted.flatten().or_else(|| genai_prices::calculate(&request().with_provider_id(maker?.1)).ok())?;
    Some((price.input_price, price.output_price))
}
