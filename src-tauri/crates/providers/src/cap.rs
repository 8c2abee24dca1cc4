//! A provider's monthly cap: what the log says was spent, and what calls under way may still spend.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use study::{Code, Failure, Result};

use crate::settings::Provider;

/// The US dollars that finished calls have spent this month at the provider of this name.
pub(crate) type Ledger = Arc<dyn Fn(&str) -> Result<f64> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Caps {
    pub ledger: Option<Ledger>,
    held: Arc<Mutex<HashMap<String, f64>>>,
}

/// One request's share of a cap. It is given back when the call has ended, and the log takes over.
pub(crate) struct Hold {
    caps: Caps,
    provider: String,
    usd: f64,
}

impl Caps {
    /// Holds `wanted` US dollars or as much of them as is left, unless that is less than `least`.
    pub fn hold(&self, provider: &Provider, cap: f64, least: f64, wanted: f64) -> Result<Hold> {
        let mut held = self.held.lock();
        let held = held.entry(provider.name.clone()).or_default();
        let spent = self.ledger.as_ref().map_or(Ok(0.0), |ledger| ledger(&provider.name))?;
        let usd = wanted.min((cap - spent - *held).max(0.0));
        if usd < least {
            return Err(reached(provider, cap));
        }
        *held += usd;
        Ok(Hold { caps: self.clone(), provider: provider.name.clone(), usd })
    }
}

impl Hold {
    pub fn usd(&self) -> f64 {
        self.usd
    }

    /// Keeps only what the request turned out to cost.
    pub fn settle(&mut self, usd: f64) {
        *self.caps.held.lock().entry(self.provider.clone()).or_default() += usd - self.usd;
        self.usd = usd;
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.settle(0.0);
    }
}

pub(crate) fn reached(provider: &Provider, cap: f64) -> Failure {
    Failure::new(
        Code::ProviderQuota,
        format!("Another reply from \"{}\" could pass the monthly cap of ${cap} that you set.", provider.name),
        "Raise the cap under Settings → Usage, or with `provider edit NAME --monthly-cap`.",
    )
}

pub(crate) fn unpriced(provider: &Provider) -> Failure {
    Failure::new(
        Code::ProviderQuota,
        format!(
            "\"{}\" has a monthly cap, which cannot be kept: the price of {} is unknown.",
            provider.name, provider.model
        ),
        "Give the model's price in the provider's settings, or remove the cap.",
    )
}
