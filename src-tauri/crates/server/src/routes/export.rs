//! Exporting a run or a conversation as a crate, and opening or reproducing one.

use std::io::Read;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use operations::{ExportPreview, OpenedCrate, ReproduceOptions, Reproduction};
use serde::Deserialize;
use study::{Failure, StorageContext};
use tokio_util::io::{ReaderStream, StreamReader, SyncIoBridge};
use utoipa::IntoParams;

use super::{Routes, routes};
use crate::Server;
use crate::error::{ApiError, ApiResult, blocking};
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(export_run, preview_export, export_plan, preview_plan_export, open_crate, reproduce_crate)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Extent {
    /// With false, the inputs are left out, with all that was made from them but the scores.
    inputs: Option<bool>,
}

/// A run that has ended, as an RO-Crate in a ZIP.
#[utoipa::path(get, path = "/runs/{id}/export", params(("id" = String, Path), Extent),
    responses((status = OK, content_type = "application/zip", body = String)))]
async fn export_run(
    State(server): State<Server>,
    Path(id): Path<String>,
    Query(extent): Query<Extent>,
) -> Result<Response, ApiError> {
    let file = blocking(move || server.operations.export(&id, extent.inputs.unwrap_or(true))).await?.0;
    let headers = [
        (CONTENT_TYPE, "application/zip".to_owned()),
        (CONTENT_DISPOSITION, "attachment".to_owned()),
        (CONTENT_LENGTH, file.metadata().storage("read the crate")?.len().to_string()),
    ];
    let content = ReaderStream::with_capacity(tokio::fs::File::from_std(file), 1 << 18);
    Ok((headers, Body::from_stream(content)).into_response())
}

/// What the crate would give away.
#[utoipa::path(get, path = "/runs/{id}/export/preview", params(("id" = String, Path), Extent),
    responses((status = OK, body = ExportPreview)))]
async fn preview_export(
    State(server): State<Server>,
    Path(id): Path<String>,
    Query(extent): Query<Extent>,
) -> ApiResult<ExportPreview> {
    blocking(move || server.operations.preview_export(&id, extent.inputs.unwrap_or(true))).await
}

/// A conversation and its runs, as an RO-Crate in a ZIP.
#[utoipa::path(get, path = "/plans/{id}/export", params(("id" = String, Path), Extent),
    responses((status = OK, content_type = "application/zip", body = String)))]
async fn export_plan(server: State<Server>, id: Path<String>, extent: Query<Extent>) -> Result<Response, ApiError> {
    export_run(server, id, extent).await
}

/// What the crate would give away.
#[utoipa::path(get, path = "/plans/{id}/export/preview", params(("id" = String, Path), Extent),
    responses((status = OK, body = ExportPreview)))]
async fn preview_plan_export(
    server: State<Server>,
    id: Path<String>,
    extent: Query<Extent>,
) -> ApiResult<ExportPreview> {
    preview_export(server, id, extent).await
}

fn reader(body: Body) -> impl Read + Send {
    SyncIoBridge::new(StreamReader::new(body.into_data_stream().map_err(std::io::Error::other)))
}

/// Check every hash of a crate, and read it. None of it is run or kept.
#[utoipa::path(post, path = "/crates/open", request_body(content = String, content_type = "application/octet-stream"),
    responses((status = OK, body = OpenedCrate)))]
async fn open_crate(State(server): State<Server>, body: Body) -> ApiResult<OpenedCrate> {
    let zip = reader(body);
    blocking(move || server.operations.open_crate(zip)).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Manner {
    /// The share of its size by which a metric may differ. 1e-6 by default.
    tolerance: Option<f64>,
    /// Install the packages beyond the base environment that the crate names.
    allow_packages: Option<bool>,
    /// Give the crate's code the Python, the read-only paths and the variables of the execution settings.
    own_software: Option<bool>,
    /// A JSON object with the full path of each input that the crate leaves out.
    inputs: Option<String>,
}

/// Run a crate's winning path in an empty data directory, and compare the verdicts. Hanging up cancels it.
#[utoipa::path(post, path = "/crates/reproduce", params(Manner),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = OK, body = Reproduction)))]
async fn reproduce_crate(
    State(server): State<Server>,
    Query(manner): Query<Manner>,
    Passed(variables): Passed,
    body: Body,
) -> ApiResult<Reproduction> {
    let inputs = serde_json::from_str(manner.inputs.as_deref().unwrap_or("{}"))
        .map_err(|cause| Failure::invalid_request(format!("inputs: {cause}"), "Give a JSON object of paths."))?;
    let (allow_packages, own_software) = (manner.allow_packages.unwrap_or(false), manner.own_software.unwrap_or(false));
    let options = ReproduceOptions { tolerance: manner.tolerance, allow_packages, own_software, inputs };
    let (zip, operations) = (reader(body), server.operations.clone());
    let checked = blocking(move || operations.check_crate(zip, &options)).await?.0;
    server.lifetime.admit_work()?;
    let (sender, outcome) = tokio::sync::oneshot::channel();
    let in_use = server.lifetime.upkeep();
    tokio::spawn(async move {
        let found = server.operations.reproduce(checked, variables.unwrap_or_default(), || !sender.is_closed()).await;
        drop((sender.send(found), in_use));
    });
    Ok(Json(outcome.await.map_err(Failure::internal)??))
}
