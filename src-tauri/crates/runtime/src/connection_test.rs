//! Test connection, with the request that a study begins with.

use host::Variables;
use providers::{ConnectionTest, Providers, Request, Target};
use study::{Failure, PlanSetup, Planning, Result, Route};

use crate::Runtime;
use crate::planner::{self, Next};

/// A plan's first event, for a made-up table. It holds nothing of the user's.
const SAMPLE_PLAN: &str = include_str!("../templates/sample_plan.json");

fn sample_request(providers: &Providers) -> Result<Request> {
    let setup: PlanSetup = serde_json::from_str(SAMPLE_PLAN).map_err(Failure::internal)?;
    match planner::next(&setup, &Planning::default())? {
        Next::Ask(outline) => providers.request(Route::Reasoning, providers.gate().write(*outline)?),
        _ => Err(Failure::internal("The planner has nothing to ask the model.")),
    }
}

impl Runtime {
    /// `on_progress` gets the test as it stands whenever a stage begins. Dropping the future ends the test.
    pub async fn test_connection(
        &self,
        target: Target,
        variables: &Variables,
        on_progress: &(dyn Fn(&ConnectionTest) + Send + Sync),
    ) -> Result<ConnectionTest> {
        Ok(self
            .services
            .providers
            .test(target, &sample_request(&self.services.providers)?, &self.services.ledger, variables, on_progress)
            .await)
    }
}
