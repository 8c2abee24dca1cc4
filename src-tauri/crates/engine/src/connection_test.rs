//! Test connection, paid through the engine's ledger.

use host::Variables;
use providers::{ConnectionTest, Target};
use study::Result;

use crate::Engine;

impl Engine {
    /// `on_progress` gets the test as it stands whenever a stage begins. Dropping the future ends the test.
    pub async fn test_connection(
        &self,
        target: Target,
        variables: &Variables,
        on_progress: &(dyn Fn(&ConnectionTest) + Send + Sync),
    ) -> Result<ConnectionTest> {
        Ok(self.providers.test(target, &self.ledger, variables, on_progress).await)
    }
}
