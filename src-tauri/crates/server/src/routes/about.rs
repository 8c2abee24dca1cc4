//! Versions, and the check for a newer one.

use axum::Json;
use axum::extract::State;
use operations::{UpdateCheck, Versions};

use super::{Routes, routes};
use crate::Server;
use crate::error::{ApiResult, blocking};
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(versions, check_for_updates)
}

#[utoipa::path(get, path = "/about", responses((status = OK, body = Versions)))]
async fn versions(State(server): State<Server>) -> ApiResult<Versions> {
    blocking(move || Ok(server.operations.versions())).await
}

/// Ask the configured update source, if there is one. Nothing is installed.
#[utoipa::path(post, path = "/about/check-for-updates", responses((status = OK, body = UpdateCheck)))]
async fn check_for_updates(State(server): State<Server>, Passed(variables): Passed) -> ApiResult<UpdateCheck> {
    server.operations.check_for_updates(&variables.unwrap_or_default()).await.map(Json).map_err(Into::into)
}
