//! Test connection, paid through the runtime's ledger.

use host::Variables;
use providers::{ConnectionTest, Target};
use study::Result;

use crate::Runtime;

impl Runtime {
    /// `on_progress` gets the test as it stands whenever a stage begins. Dropping the future ends the test.
    pub async fn test_connection(
        &self,
        target: Target,
        variables: &Variables,
        on_progress: &(dyn Fn(&ConnectionTest) + Send + Sync),
    ) -> Result<ConnectionTest> {
        Ok(self.services.providers.test(target, &self.services.ledger, variables, on_progress).await)
    }
}
