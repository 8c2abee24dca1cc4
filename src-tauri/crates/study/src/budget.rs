//! What a study may spend, and what it has spent.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Allowance, Failure, Result, invalid_field};

/// Above any real budget, and low enough that sums and durations cannot overflow.
const LARGEST_AMOUNT: f64 = 1e12;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Budget {
    pub wall_seconds: f64,
    /// Scripts and capabilities. The evaluator's own jobs are not charged.
    pub jobs: u64,
    pub model_calls: u64,
    pub tokens: u64,
    pub cost_usd: f64,
}

/// Amounts of the things that a budget limits. What is left out is zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Amounts {
    pub wall_seconds: f64,
    pub jobs: u64,
    pub model_calls: u64,
    pub tokens: u64,
    pub cost_usd: f64,
}

/// An addition to a budget.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Increase {
    #[serde(flatten)]
    pub amounts: Amounts,
    /// Chosen by whoever asked for it, so that a request that is sent again adds nothing more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { wall_seconds: 3600.0, jobs: 40, model_calls: 60, tokens: 1_000_000, cost_usd: 5.0 }
    }
}

impl Budget {
    /// What one request of a conversation may spend, unless the user says otherwise. A run's default fits within it.
    pub fn of_a_request() -> Self {
        Self { wall_seconds: 3600.0, jobs: 40, model_calls: 120, tokens: 4_000_000, cost_usd: 10.0 }
    }

    /// Each amount above zero takes the place of this budget's.
    pub fn with(self, given: Amounts) -> Self {
        fn either<T: PartialEq + Default>(given: T, usual: T) -> T {
            if given == T::default() { usual } else { given }
        }
        Self {
            wall_seconds: either(given.wall_seconds, self.wall_seconds),
            jobs: either(given.jobs, self.jobs),
            model_calls: either(given.model_calls, self.model_calls),
            tokens: either(given.tokens, self.tokens),
            cost_usd: either(given.cost_usd, self.cost_usd),
        }
    }

    pub fn amounts(self) -> Amounts {
        let Self { wall_seconds, jobs, model_calls, tokens, cost_usd } = self;
        Amounts { wall_seconds, jobs, model_calls, tokens, cost_usd }
    }

    pub fn check(self) -> Result<()> {
        let Some(key) = self.amounts().out_of_range() else { return Ok(()) };
        Err(invalid_field(&format!("budget.{key}"), "it is out of range", "Give a finite amount, zero or more."))
    }
}

impl Amounts {
    pub fn by_name(self) -> [(&'static str, f64); 5] {
        [
            ("wall_seconds", self.wall_seconds),
            ("jobs", self.jobs as f64),
            ("model_calls", self.model_calls as f64),
            ("tokens", self.tokens as f64),
            ("cost_usd", self.cost_usd),
        ]
    }

    fn out_of_range(self) -> Option<&'static str> {
        self.by_name().into_iter().find(|(_, amount)| !(0.0..=LARGEST_AMOUNT).contains(amount)).map(|(key, _)| key)
    }

    pub fn check_as_increase(self) -> Result<()> {
        if self.out_of_range().is_none() && self != Self::default() {
            return Ok(());
        }
        Err(Failure::invalid_request(
            "An increase must be a finite amount above zero.",
            "Add to wall_seconds, jobs, model_calls, tokens or cost_usd.",
        ))
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            wall_seconds: self.wall_seconds + other.wall_seconds,
            jobs: self.jobs.saturating_add(other.jobs),
            model_calls: self.model_calls.saturating_add(other.model_calls),
            tokens: self.tokens.saturating_add(other.tokens),
            cost_usd: self.cost_usd + other.cost_usd,
        }
    }

    /// Stops at zero.
    pub fn minus(self, other: Self) -> Self {
        Self {
            wall_seconds: (self.wall_seconds - other.wall_seconds).max(0.0),
            jobs: self.jobs.saturating_sub(other.jobs),
            model_calls: self.model_calls.saturating_sub(other.model_calls),
            tokens: self.tokens.saturating_sub(other.tokens),
            cost_usd: (self.cost_usd - other.cost_usd).max(0.0),
        }
    }
}

impl From<Allowance> for Amounts {
    fn from(allowance: Allowance) -> Self {
        Self {
            model_calls: allowance.replies,
            tokens: allowance.tokens,
            cost_usd: allowance.cost_usd,
            ..Self::default()
        }
    }
}

impl From<Amounts> for Allowance {
    fn from(amounts: Amounts) -> Self {
        Self { replies: amounts.model_calls, tokens: amounts.tokens, cost_usd: amounts.cost_usd }
    }
}

impl From<Amounts> for Increase {
    fn from(amounts: Amounts) -> Self {
        Self { amounts, request_id: None }
    }
}
