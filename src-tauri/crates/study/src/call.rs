//! What the log records of a model call.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The kind of work that a model is asked for. The user chooses a provider and a model for each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    Reasoning,
    Coding,
    Summarising,
}

/// Token counts as a provider reported them, summed over the requests of one call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Tokens {
    /// Includes the cached tokens.
    pub input: u64,
    /// Includes the reasoning tokens.
    pub output: u64,
    pub cached: u64,
    pub reasoning: u64,
}

/// The most that one call may spend, over all its attempts, repairs and fallbacks.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Allowance {
    /// Replies that the model may be asked for: the first, and repairs of it.
    pub replies: u64,
    pub tokens: u64,
    pub cost_usd: f64,
}

/// How a call went. An unknown count or price is `None`, never zero.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CallRecord {
    /// The provider and model that were asked last.
    pub provider: String,
    pub model: String,
    pub latency_ms: u64,
    /// Requests sent, those that failed in transit included.
    pub attempts: u32,
    pub repairs: u32,
    /// Whether the route's first choice failed and one of its fallbacks was asked.
    pub fallback: bool,
    pub tokens: Option<Tokens>,
    /// An estimate, from a table of prices.
    pub cost_usd: Option<f64>,
    /// One for each request that may be billed. A call that falls back spends at more than one provider.
    pub charges: Vec<Charge>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Charge {
    pub provider: String,
    pub model: String,
    pub tokens: Option<Tokens>,
    pub cost_usd: Option<f64>,
    /// The cost or, where the tokens were not counted, the most that they can have cost. A cap counts this.
    pub at_most_usd: Option<f64>,
}
