//! Saying what is wrong: diagnostics, doctor, incidents and the settings in force.

use axum::Json;
use axum::extract::{Query, State};
use client::{DoctorRequest, Page};
use jiff::Timestamp;
use operations::config::{self, Setting};
use operations::{Checkup, Diagnostics, Incident};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{Paging, Routes, routes, whole};
use crate::Server;
use crate::error::{ApiResult, blocking};
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(diagnostics, doctor, list_incidents, explain_config)
}

/// Versions, settings, counts of failures and the end of the log. It holds no key, data or personal path.
#[utoipa::path(get, path = "/diagnostics", responses((status = OK, body = Diagnostics)))]
async fn diagnostics(State(server): State<Server>, Passed(variables): Passed) -> ApiResult<Diagnostics> {
    blocking(move || server.operations.diagnostics(&variables.unwrap_or_default())).await
}

/// Try what a study needs, each with its fix.
#[utoipa::path(post, path = "/doctor", request_body = DoctorRequest, responses((status = OK, body = Checkup)))]
async fn doctor(server: State<Server>, Passed(variables): Passed, Json(asked): Json<DoctorRequest>) -> Json<Checkup> {
    Json(server.operations.doctor(&variables.unwrap_or_default(), asked.offline).await)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Since {
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Timestamp>,
}

/// Failures across plans and runs, by class and fingerprint, the latest first.
#[utoipa::path(get, path = "/incidents", params(Since, Paging), responses((status = OK, body = Page<Incident>)))]
async fn list_incidents(
    State(server): State<Server>,
    since: Query<Since>,
    paging: Query<Paging>,
) -> ApiResult<Page<Incident>> {
    blocking(move || {
        let numbered = (1..).zip(server.operations.incidents(since.since)?);
        let mut rest = numbered.skip_while(|(place, _)| *place <= paging.after.unwrap_or(0));
        let rows = rest.by_ref().take(paging.limit()).collect();
        Ok(super::page(store::Listing { rows, has_more: rest.next().is_some() }))
    })
    .await
}

/// Each setting in force, and where its value came from.
#[utoipa::path(get, path = "/config", responses((status = OK, body = Page<Setting>)))]
async fn explain_config(State(server): State<Server>, Passed(variables): Passed) -> ApiResult<Page<Setting>> {
    blocking(move || config::explain(&server.services.folders, &variables.unwrap_or_default()).map(whole)).await
}
