//! The MCP servers that the agent may call.

use axum::Json;
use axum::extract::{Path, State};
use client::Page;
use connectors::{Connector, Connectors, NewConnector};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Routes, routes, whole};
use crate::Server;
use crate::error::{ApiError, ApiResult, blocking};
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(list_connectors, add_connector, test_connector, allow_tool, remove_connector)
}

fn of(server: &Server) -> Connectors {
    Connectors::new(&server.services.folders)
}

#[utoipa::path(get, path = "/connectors", responses((status = OK, body = Page<Connector>)))]
async fn list_connectors(State(server): State<Server>) -> ApiResult<Page<Connector>> {
    blocking(move || of(&server).list().map(whole)).await
}

/// Start or reach it, and save it if it lists its tools.
#[utoipa::path(post, path = "/connectors", request_body = NewConnector, responses((status = OK, body = Connector)))]
async fn add_connector(
    State(server): State<Server>,
    Passed(variables): Passed,
    Json(new): Json<NewConnector>,
) -> ApiResult<Connector> {
    Ok(Json(of(&server).add(new, &variables.unwrap_or_default()).await?))
}

/// List its tools anew. One that has changed needs approval again.
#[utoipa::path(post, path = "/connectors/{name}/test", params(("name" = String, Path)), responses((status = OK, body = Connector)))]
async fn test_connector(
    State(server): State<Server>,
    Path(name): Path<String>,
    Passed(variables): Passed,
) -> ApiResult<Connector> {
    Ok(Json(of(&server).test(&name, &variables.unwrap_or_default()).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ToolPermission {
    tool: String,
    allowed: bool,
}

/// Say whether the calls of one tool go out without approval.
#[utoipa::path(post, path = "/connectors/{name}/allow", params(("name" = String, Path)), request_body = ToolPermission,
    responses((status = OK, body = Connector)))]
async fn allow_tool(
    State(server): State<Server>,
    Path(name): Path<String>,
    Json(ToolPermission { tool, allowed }): Json<ToolPermission>,
) -> ApiResult<Connector> {
    blocking(move || of(&server).allow(&name, &tool, allowed)).await
}

/// Its key is deleted from the keyring.
#[utoipa::path(delete, path = "/connectors/{name}", params(("name" = String, Path)), responses((status = OK)))]
async fn remove_connector(State(server): State<Server>, Path(name): Path<String>) -> Result<(), ApiError> {
    Ok(of(&server).remove(&name).await?)
}
