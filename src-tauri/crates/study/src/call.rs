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

/// What is set aside for a call, or charged for it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Allowance {
    /// Requests that a provider may bill: the first, and each repair or fallback.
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

/// What an amount of money rests on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pricing {
    /// The user's own price, or that of the table.
    #[default]
    Known,
    /// A server of one's own, or a subscription.
    Free,
    /// A cautious price that stands in for an unknown one.
    Assumed,
}

/// What one request costs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Charge {
    pub provider: String,
    pub model: String,
    pub tokens: Option<Tokens>,
    pub cost_usd: Option<f64>,
    /// The cost or, where the tokens were not counted, the most that they can have cost. Budgets and caps count this.
    /// Only version 0.1 left it out, for a model with no known price.
    pub at_most_usd: Option<f64>,
    /// The same for tokens.
    #[serde(default)]
    pub at_most_tokens: u64,
    #[serde(default)]
    pub pricing: Pricing,
}

/// A line of the ledger: one request, entered before it is sent.
#[derive(Debug, Clone, PartialEq)]
pub struct LedgerLine {
    pub id: String,
    pub spender: Spender,
    pub charge: Charge,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Spender {
    /// A model call of a plan or a run.
    Call {
        log: String,
        call: String,
    },
    ConnectionTest,
}

/// The most that one request can take.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bound {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// With a lower limit on output than this, the request is not worth sending.
    pub least_output_tokens: u64,
    /// US dollars for one token.
    pub input_rate: f64,
    pub output_rate: f64,
    pub pricing: Pricing,
}

impl Tokens {
    pub fn total(self) -> u64 {
        self.input + self.output
    }
}

impl Allowance {
    pub fn plus(self, other: Self) -> Self {
        Self {
            replies: self.replies + other.replies,
            tokens: self.tokens + other.tokens,
            cost_usd: self.cost_usd + other.cost_usd,
        }
    }
}

impl CallRecord {
    /// The record of a call of which nothing is known but what it was charged.
    pub fn of_charges(provider: &str, model: &str, charges: impl IntoIterator<Item = Charge>) -> Self {
        let mut record = Self {
            provider: provider.to_owned(),
            model: model.to_owned(),
            tokens: Some(Tokens::default()),
            cost_usd: Some(0.0),
            ..Self::default()
        };
        charges.into_iter().for_each(|charge| record.add_attempt(Some(charge)));
        record
    }

    /// A request that the provider turned down at the door has no charge.
    pub fn add_attempt(&mut self, charge: Option<Charge>) {
        self.attempts += 1;
        let Some(charge) = charge else { return };
        self.cost_usd = self.cost_usd.zip(charge.cost_usd).map(|(sum, cost)| sum + cost);
        self.tokens = self.tokens.zip(charge.tokens).map(|(sum, tokens)| Tokens {
            input: sum.input + tokens.input,
            output: sum.output + tokens.output,
            cached: sum.cached + tokens.cached,
            reasoning: sum.reasoning + tokens.reasoning,
        });
        self.charges.push(charge);
    }

    /// What the call takes from a budget.
    pub fn charged(&self) -> Allowance {
        self.charges.iter().fold(Allowance::default(), |sum, charge| {
            let cost_usd = charge.at_most_usd.unwrap_or(0.0);
            sum.plus(Allowance { replies: 1, tokens: charge.at_most_tokens, cost_usd })
        })
    }
}

impl Bound {
    pub fn at_most(self) -> Allowance {
        let cost_usd = self.input_tokens as f64 * self.input_rate + self.output_tokens as f64 * self.output_rate;
        Allowance { replies: 1, tokens: self.input_tokens + self.output_tokens, cost_usd }
    }

    /// The same request, with its limit on output lowered as far as it takes to fit, if it is then still of use.
    pub fn within(self, left: Allowance) -> Option<Self> {
        // The margin keeps an amount of exactly one request from losing a token to rounding.
        let for_output = left.cost_usd - self.input_tokens as f64 * self.input_rate + 1e-12;
        let paid_for = (for_output / self.output_rate) as u64;
        let output_tokens = left.tokens.checked_sub(self.input_tokens)?.min(paid_for).min(self.output_tokens);
        let fits = left.replies > 0 && for_output > 0.0 && output_tokens >= self.least_output_tokens;
        fits.then_some(Self { output_tokens, ..self })
    }
}

/// A small amount is not shown as nothing.
pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 { format!("${}", crate::rounded(amount)) } else { format!("${amount:.2}") }
}
