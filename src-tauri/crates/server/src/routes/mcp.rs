//! What `scientific-agent mcp` needs of the runtime: a conversation whose tools another program calls.

use axum::Json;
use axum::extract::{Path, Query, State};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use client::{Told, ToldPiece, ToolToUse};
use engine::Control;
use gate::Piece;
use serde::{Deserialize, Serialize};
use study::{Failure, PlanState};
use utoipa::{IntoParams, ToSchema};

use super::plans::control;
use super::{Routes, routes};
use crate::Server;
use crate::error::{ApiResult, blocking};
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(mcp_command, use_tool, told, leave_plan)
}

#[derive(Serialize, ToSchema)]
struct McpCommand {
    command: String,
    args: Vec<String>,
}

/// How an MCP client on the runtime's machine starts the server for this data directory.
#[utoipa::path(get, path = "/mcp/command", responses((status = OK, body = McpCommand)))]
async fn mcp_command(State(server): State<Server>) -> ApiResult<McpCommand> {
    let command = std::env::current_exe().map_err(Failure::internal)?.display().to_string();
    let data = server.services.folders.data.display().to_string();
    Ok(Json(McpCommand { command, args: vec!["--data-dir".to_owned(), data, "mcp".to_owned()] }))
}

/// Call a tool, in a conversation that was begun with a `client`. It is `RUNNING` until the call has ended.
#[utoipa::path(post, path = "/plans/{id}/tools", params(("id" = String, Path)), request_body = ToolToUse,
    responses((status = OK, body = PlanState)))]
async fn use_tool(
    server: State<Server>,
    id: Path<String>,
    passed: Passed,
    Json(ToolToUse { tool, arguments }): Json<ToolToUse>,
) -> ApiResult<PlanState> {
    control(server, id, passed, Control::Use(agent::client::request(tool, &arguments))).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Since {
    /// How many entries have been told.
    after: Option<usize>,
}

/// The messages and the results of calls, as a model would get them.
#[utoipa::path(get, path = "/plans/{id}/told", params(("id" = String, Path), Since), responses((status = OK, body = Told)))]
async fn told(State(server): State<Server>, Path(id): Path<String>, since: Query<Since>) -> ApiResult<Told> {
    blocking(move || {
        let (store, gate) = (&server.services.store, server.services.providers.gate());
        store.plan_state(&id)?;
        let history = store.fold_edited(&id, |fact| fact)?;
        let news = agent::client::news(&history, &store.blobs, gate, since.after.unwrap_or(0))?;
        let piece = |piece| match piece {
            Piece::Text(text) => Ok(ToldPiece::Text { text }),
            Piece::Picture(it) => {
                let png = store.blobs.read(&it.blob);
                png.map(|png| ToldPiece::Picture { base64: STANDARD.encode(png), media_type: it.media_type })
            }
        };
        let pieces = news.pieces.into_iter().map(piece).collect::<study::Result<_>>()?;
        let is_open = history.conversation.pending().is_some();
        Ok(Told { pieces, is_error: news.is_error, is_open, next_after: news.told })
    })
    .await
}

/// Say that the client has gone. A conversation that only waits for its next call ends.
#[utoipa::path(post, path = "/plans/{id}/leave", params(("id" = String, Path)), responses((status = OK, body = PlanState)))]
async fn leave_plan(server: State<Server>, id: Path<String>, passed: Passed) -> ApiResult<PlanState> {
    control(server, id, passed, Control::Leave).await
}
