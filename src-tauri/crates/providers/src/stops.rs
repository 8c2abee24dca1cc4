//! The two ways to end a call early.

use study::Result;
use tokio_util::sync::CancellationToken;

use crate::errors::stopped;

#[derive(Debug, Clone)]
pub struct Stops {
    /// Hangs up at once.
    pub abandon: CancellationToken,
    /// Lets the reply that is under way arrive, and sends nothing more. It follows `abandon`.
    pub wind_down: CancellationToken,
}

impl Default for Stops {
    fn default() -> Self {
        let abandon = CancellationToken::new();
        Self { wind_down: abandon.child_token(), abandon }
    }
}

impl Stops {
    pub(crate) async fn unless_wound_down<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.wind_down.run_until_cancelled(work).await.ok_or_else(stopped)
    }
}
