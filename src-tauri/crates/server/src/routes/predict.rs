//! Applying a run's predictor to a table.

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use client::{OUTSIDE_HEADER, ROWS_HEADER, TableToPredict};
use study::{Failure, StorageContext};
use tokio_util::io::ReaderStream;

use super::{Routes, routes};
use crate::Server;
use crate::error::ApiError;
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(predict, predictions)
}

/// A staged table with the predictions of a run's tested predictor. No model is called. Hanging up cancels it.
#[utoipa::path(post, path = "/runs/{id}/predict", params(("id" = String, Path)), request_body = TableToPredict,
    responses((status = OK, content_type = "text/csv", body = String, headers(
        ("predicted-rows" = u64, description = "How many rows the table has"),
        ("predicted-outside" = u64, description = "How many of them are unlike the training rows")))))]
async fn predict(
    State(server): State<Server>,
    Path(id): Path<String>,
    Passed(variables): Passed,
    Json(table): Json<TableToPredict>,
) -> Result<Response, ApiError> {
    respond(server, id, table.attachment, variables.unwrap_or_default()).await
}

/// The same table, as a download.
#[utoipa::path(get, path = "/runs/{id}/predictions/{attachment}",
    params(("id" = String, Path), ("attachment" = String, Path, description = "The id of a staged table")),
    responses((status = OK, content_type = "text/csv", body = String)))]
async fn predictions(
    State(server): State<Server>,
    Path((id, attachment)): Path<(String, String)>,
    Passed(variables): Passed,
) -> Result<Response, ApiError> {
    respond(server, id, attachment, variables.unwrap_or_default()).await
}

async fn respond(
    server: Server,
    id: String,
    attachment: String,
    variables: host::Variables,
) -> Result<Response, ApiError> {
    server.lifetime.admit_work()?;
    let (sender, outcome) = tokio::sync::oneshot::channel();
    let in_use = server.lifetime.upkeep();
    // A task of its own outlives the request, to end the job and clear its folder.
    tokio::spawn(async move {
        let found = server.runtime.predict(&id, &attachment, &variables, || !sender.is_closed()).await;
        drop((sender.send(found), in_use));
    });
    let found = outcome.await.map_err(Failure::internal)??;
    let headers = [
        ("content-type", "text/csv; charset=utf-8".to_owned()),
        ("content-disposition", "attachment".to_owned()),
        ("content-length", found.file.metadata().storage("read the predictions")?.len().to_string()),
        (ROWS_HEADER, found.rows.to_string()),
        (OUTSIDE_HEADER, found.outside.to_string()),
    ];
    Ok((headers, Body::from_stream(ReaderStream::new(tokio::fs::File::from_std(found.file)))).into_response())
}
