//! What the models have cost.

use axum::extract::{Query, State};
use serde::{Deserialize, Serialize};
use store::{MonthSpend, Spend};
use utoipa::{IntoParams, ToSchema};

use super::{Routes, routes};
use crate::Server;
use crate::error::{ApiResult, blocking};

pub(super) fn routes() -> Routes {
    routes!(usage)
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UsageReport {
    #[serde(flatten)]
    pub spend: MonthSpend,
    /// Always for the present month.
    pub caps: Vec<CapUse>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CapUse {
    pub provider: String,
    pub cap_usd: f64,
    /// A call whose tokens are unknown counts with the most that it can have cost.
    pub used_usd: f64,
    /// The provider's part of the month's total. `used_usd` is its `at_most_usd`.
    pub spend: Spend,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Period {
    /// As in `2027-01`. The default is the present month.
    month: Option<String>,
}

/// A month's spend by day, study and model. Amounts are estimates, and an unknown one is null.
#[utoipa::path(get, path = "/usage", params(Period), responses((status = OK, body = UsageReport)))]
async fn usage(
    State(Server { services, .. }): State<Server>,
    Query(Period { month }): Query<Period>,
) -> ApiResult<UsageReport> {
    blocking(move || {
        let mut caps = Vec::new();
        for provider in services.providers.list()?.into_iter().map(|view| view.provider) {
            if let Some(cap_usd) = provider.monthly_cap_usd {
                let spend = services.store.spent_this_month(&provider.name)?;
                caps.push(CapUse { provider: provider.name, cap_usd, used_usd: spend.at_most_usd, spend });
            }
        }
        Ok(UsageReport { spend: services.store.spend(month.as_deref())?, caps })
    })
    .await
}
