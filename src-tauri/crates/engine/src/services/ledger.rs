//! The ledger of model requests keeps its lines in the store.

use futures_util::future::BoxFuture;
use providers::{Book, Ledger};
use store::Store;
use study::{Charge, LedgerLine, Result};

struct StoredBook(Store);

pub(super) fn kept_in(store: Store) -> Ledger {
    Ledger::new(StoredBook(store))
}

impl Book for StoredBook {
    fn spent_this_month(&self, provider: &str) -> Result<f64> {
        tokio::task::block_in_place(|| self.0.spent_this_month(provider)).map(|spend| spend.at_most_usd)
    }

    fn charges_of(&self, log: &str, call: &str) -> Result<Vec<Charge>> {
        self.0.charges_of(log, call)
    }

    fn enter(&self, line: LedgerLine) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.0.enter_charge(line))
    }

    fn amend(&self, id: String, charge: Option<Charge>) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.0.amend_charge(id, charge))
    }
}
