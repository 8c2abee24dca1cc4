//! The one ledger. Each request to a model is entered in it before it is sent, and held to its provider's monthly cap.
//!
//! The two functions that reach a model, over HTTP and through Codex CLI, each take an [`Entry`], and only
//! [`Payer::enter`] makes one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use study::{Allowance, Bound, Charge, Code, Failure, LedgerLine, Pricing, Result, Spender, dollars};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::errors::stopped;
use crate::settings::Provider;

/// How many seconds an amendment waits for a disk that is full.
const AMENDING_SECONDS: u32 = 3600;

/// Where the ledger's lines are kept. A write returns once it is on the disk.
pub trait Book: Send + Sync {
    /// The most that the lines of this provider can have cost, in US dollars.
    fn spent_this_month(&self, provider: &str) -> Result<f64>;
    fn charges_of(&self, log: &str, call: &str) -> Result<Vec<Charge>>;
    fn enter(&self, line: LedgerLine) -> BoxFuture<'_, Result<()>>;
    /// `None` strikes the line out.
    fn amend(&self, id: String, charge: Option<Charge>) -> BoxFuture<'_, Result<()>>;
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Ledger {
    book: Arc<dyn Book>,
    /// By provider.
    accounts: Arc<Mutex<HashMap<String, Arc<Account>>>>,
}

#[derive(Default)]
struct Account {
    /// Requests are entered one at a time, in the order in which they came.
    turn: tokio::sync::Mutex<()>,
    under_way: watch::Sender<usize>,
}

/// The ledger, and whom its lines are to name.
pub struct Payer<'a> {
    pub ledger: &'a Ledger,
    pub spender: Spender,
}

/// Permission to send one request. Unless it is settled, its line stays at the most that the request can cost.
pub(crate) struct Entry {
    book: Arc<dyn Book>,
    account: Arc<Account>,
    line: LedgerLine,
    bound: Bound,
}

impl Ledger {
    pub fn new(book: impl Book + 'static) -> Self {
        Self { book: Arc::new(book), accounts: Arc::default() }
    }

    /// What a call has sent, for one that a crash cut off.
    pub fn charges_of(&self, log: &str, call: &str) -> Result<Vec<Charge>> {
        self.book.charges_of(log, call)
    }
}

impl Payer<'_> {
    /// A request that could pass the cap waits for those under way, which mostly cost far less than they could. With
    /// none to wait for, it gets a lower limit on output, or is refused.
    pub(crate) async fn enter(&self, provider: &Provider, bound: Bound, stop: &CancellationToken) -> Result<Entry> {
        let book = self.ledger.book.clone();
        let account = self.ledger.accounts.lock().entry(provider.name.clone()).or_default().clone();
        let _turn = stop.run_until_cancelled(account.turn.lock()).await.ok_or_else(stopped)?;
        let mut under_way = account.under_way.subscribe();
        let bound = loop {
            let Some(cap) = provider.monthly_cap_usd else { break bound };
            let is_alone = *under_way.borrow_and_update() == 0;
            let left = (cap - book.spent_this_month(&provider.name)?).max(0.0);
            match bound.within(Allowance { replies: 1, tokens: u64::MAX, cost_usd: left }).filter(|_| cap > 0.0) {
                Some(allowed) if is_alone || allowed == bound => break allowed,
                _ if is_alone || cap == 0.0 => return Err(cap_reached(provider, cap, left)),
                _ => drop(stop.run_until_cancelled(under_way.changed()).await.ok_or_else(stopped)?),
            }
        };
        let most = bound.at_most();
        let charge = Charge {
            provider: provider.name.clone(),
            model: provider.model.clone(),
            tokens: None,
            cost_usd: (bound.pricing == Pricing::Free).then_some(0.0),
            at_most_usd: Some(most.cost_usd),
            at_most_tokens: most.tokens,
            pricing: bound.pricing,
        };
        let line = LedgerLine { id: format!("{:032x}", rand::random::<u128>()), spender: self.spender.clone(), charge };
        book.enter(line.clone()).await?;
        account.under_way.send_modify(|count| *count += 1);
        Ok(Entry { book, account: account.clone(), line, bound })
    }
}

impl Entry {
    pub fn output_limit(&self) -> u64 {
        self.bound.output_tokens
    }

    /// The most that the request can cost.
    pub fn charge(&self) -> Charge {
        self.line.charge.clone()
    }

    /// `None` is for a request that cannot have been billed.
    pub async fn settle(self, charge: Option<Charge>) {
        let (book, id) = (self.book.clone(), self.line.id.clone());
        if charge.as_ref() == Some(&self.line.charge) || book.amend(id.clone(), charge.clone()).await.is_ok() {
            return;
        }
        tokio::spawn(async move {
            for _ in 0..AMENDING_SECONDS {
                tokio::time::sleep(Duration::from_secs(1)).await;
                if book.amend(id.clone(), charge.clone()).await.is_ok() {
                    return;
                }
            }
        });
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.account.under_way.send_modify(|count| *count -= 1);
    }
}

fn cap_reached(provider: &Provider, cap: f64, left: f64) -> Failure {
    let (name, left, cap) = (&provider.name, dollars(left), dollars(cap));
    over_cap(format!(
        "The monthly cap that you set for \"{name}\" has {left} of {cap} left, too little for another request."
    ))
}

pub(crate) fn over_cap(message: String) -> Failure {
    Failure::new(
        Code::ProviderQuota,
        message,
        "Raise the cap under Settings → Usage. In a terminal: `provider edit NAME --monthly-cap`.",
    )
}
