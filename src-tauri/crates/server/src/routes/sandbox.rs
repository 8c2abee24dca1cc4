//! The sandbox, and permission to run without one.

use axum::Json;
use axum::extract::State;
use jobs::SandboxSettings;
use operations::SandboxStatus;

use super::{Routes, routes};
use crate::Server;
use crate::error::ApiResult;

pub(super) fn routes() -> Routes {
    routes!(sandbox, set_sandbox)
}

/// Try the sandbox with a small job.
#[utoipa::path(get, path = "/sandbox", responses((status = OK, body = SandboxStatus)))]
async fn sandbox(State(server): State<Server>) -> ApiResult<SandboxStatus> {
    Ok(Json(server.operations.sandbox().await?))
}

/// It applies from the next job on, in running studies too.
#[utoipa::path(put, path = "/sandbox", request_body = SandboxSettings, responses((status = OK, body = SandboxStatus)))]
async fn set_sandbox(State(server): State<Server>, Json(settings): Json<SandboxSettings>) -> ApiResult<SandboxStatus> {
    Ok(Json(server.operations.set_sandbox(settings).await?))
}
