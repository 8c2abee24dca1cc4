//! What a model costs: the user's own price, else that of the genai-prices table, else nothing or a cautious guess.

use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage, UsageKey};
use study::{Pricing, Tokens};

use crate::settings::{KeySource, Price, Provider, Stored};

const MILLION: f64 = 1e6;
/// Above the price of every maker's general model in the table. Only their "pro" models cost more.
const ASSUMED: Price = Price { input: 15.0, output: 75.0, cached_input: None };
const FREE: Price = Price { input: 0.0, output: 0.0, cached_input: None };
/// Anthropic and OpenAI ask this much more for input that they write to their cache.
const CACHE_WRITE_FACTOR: f64 = 1.25;

/// What a provider counted for one request.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Counted {
    pub tokens: Tokens,
    /// Input that was written to the cache, which costs more than other input.
    pub cache_written: u64,
}

/// How the requests to one model are charged.
#[derive(Clone)]
pub(crate) struct Tariff {
    pub pricing: Pricing,
    price: Price,
    /// Its entry in the table, which outranks `price`.
    listing: Option<Listing>,
}

#[derive(Clone)]
struct Listing {
    model: String,
    url: String,
    maker: Option<&'static str>,
}

impl Tariff {
    pub fn of(stored: &Stored) -> Self {
        let provider = &stored.provider;
        let flat = |pricing, price| Self { pricing, price, listing: None };
        if let Some(price) = provider.prices.get(&provider.model) {
            return flat(Pricing::Known, *price);
        }
        let costs_nothing = match stored.key_source() {
            KeySource::Codex => true,
            // A local server that takes a key, or serves a closed model, may be a gateway to a paid service.
            KeySource::None => provider.is_local() && provider.maker().is_none(),
            KeySource::Keyring | KeySource::Variable => false,
        };
        if provider.free.unwrap_or(costs_nothing) { flat(Pricing::Free, FREE) } else { Self::paid(provider) }
    }

    pub fn paid(provider: &Provider) -> Self {
        let listing = Some(Listing::of(provider)).filter(|listing| listing.cost(sample(1, 0)).is_some());
        Self { pricing: if listing.is_some() { Pricing::Known } else { Pricing::Assumed }, price: ASSUMED, listing }
    }

    pub fn cost(&self, counted: Counted) -> f64 {
        let (input, output) = self.split_cost(counted);
        input + output
    }

    /// The most that a token of input and one of output cost. Some models ask more when the prompt is long.
    pub fn rates(&self, input: u64) -> (f64, f64) {
        let [(plain, output), (written, _)] = [0, input].map(|written| self.split_cost(sample(input, written)));
        (plain.max(written) / input as f64, output)
    }

    pub fn price(&self) -> Price {
        let per_million = |rate: f64| (rate * MILLION * MILLION).round() / MILLION;
        let listed = self.listing.as_ref().and_then(|listing| listing.cost(sample(1, 0)));
        listed.map_or(self.price, |(input, output)| Price {
            input: per_million(input),
            output: per_million(output),
            cached_input: None,
        })
    }

    /// The cost of the input and of the output.
    fn split_cost(&self, counted: Counted) -> (f64, f64) {
        self.listing.as_ref().and_then(|listing| listing.cost(counted)).unwrap_or_else(|| {
            let (Price { input, output, cached_input }, [fresh, cached, written]) = (self.price, counted.input_parts());
            let input = (fresh + written * CACHE_WRITE_FACTOR) * input + cached * cached_input.unwrap_or(input);
            (input / MILLION, counted.tokens.output as f64 * output / MILLION)
        })
    }
}

/// A request with one token of output.
fn sample(input: u64, cache_written: u64) -> Counted {
    Counted { tokens: Tokens { input, output: 1, ..Tokens::default() }, cache_written }
}

impl Counted {
    /// The input that passed the cache by, that was read from it, and that was written to it.
    fn input_parts(self) -> [f64; 3] {
        let cached = self.tokens.cached.min(self.tokens.input);
        let written = self.cache_written.min(self.tokens.input - cached);
        [self.tokens.input - cached - written, cached, written].map(|count| count as f64)
    }
}

/// The model's context in tokens, as the table has it.
pub(crate) fn listed_window(provider: &Provider) -> Option<u64> {
    let found = Listing::of(provider).calculate(sample(1, 0))?;
    let host = Calculator::bundled().providers().find(|host| host.id() == found.provider_id)?;
    host.models().find(|model| model.id() == found.model_id)?.context_window()
}

impl Listing {
    fn of(provider: &Provider) -> Self {
        // Gemini lists its models as `models/NAME`, and takes either form.
        let model = provider.model.trim_start_matches("models/").to_owned();
        Self { model, url: provider.base_url.clone().unwrap_or_default(), maker: provider.maker() }
    }

    fn cost(&self, counted: Counted) -> Option<(f64, f64)> {
        self.calculate(counted).map(|price| (price.input_price, price.output_price))
    }

    fn calculate(&self, counted: Counted) -> Option<PriceCalculation> {
        let [_, cached, written] = counted.input_parts();
        let usage = Usage::from([
            (UsageKey::INPUT_TOKENS, counted.tokens.input as f64),
            (UsageKey::OUTPUT_TOKENS, counted.tokens.output as f64),
            (UsageKey::CACHE_READ_TOKENS, cached),
            (UsageKey::CACHE_WRITE_TOKENS, written),
        ]);
        let at_host = PriceRequest::new(&self.model, &usage).with_provider_api_url(&self.url);
        let at_host = self.url.starts_with("https:").then(|| genai_prices::calculate(&at_host).ok()).flatten();
        // A gateway passes closed models on at about their maker's price. An open model costs what its host asks.
        let at_maker = PriceRequest::new(self.model.rsplit('/').next()?, &usage);
        at_host.or_else(|| genai_prices::calculate(&at_maker.with_provider_id(self.maker?)).ok())
    }
}
