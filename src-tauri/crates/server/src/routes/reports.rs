//! The report of a run or of a conversation, as one file.

use axum::extract::{Path, Query, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use operations::ReportFormat;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{Routes, routes};
use crate::Server;
use crate::error::{ApiError, blocking};

pub(super) fn routes() -> Routes {
    routes!(run_report, plan_report)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// `html` by default. Only a conversation has `ipynb`, and `bib` and `ris` for its references.
    #[param(inline)]
    format: Option<ReportFormat>,
    /// The entry of one of a conversation's answers. The latest by default.
    entry: Option<String>,
}

/// The report of a run that has ended.
#[utoipa::path(get, path = "/runs/{id}/report", params(("id" = String, Path), Wanted),
    responses((status = OK, content_type = "application/octet-stream", body = String)))]
async fn run_report(
    State(server): State<Server>,
    Path(id): Path<String>,
    Query(wanted): Query<Wanted>,
) -> Result<Response, ApiError> {
    let format = wanted.format.unwrap_or_default();
    let content = blocking(move || server.operations.report(&id, format, wanted.entry.as_deref())).await?.0;
    let (ending, media_type) = format.ending_and_media_type();
    let headers = [
        (CONTENT_TYPE, media_type.to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"report.{ending}\"")),
    ];
    Ok((headers, content).into_response())
}

/// The report of one of a conversation's answers, or the conversation as a notebook.
#[utoipa::path(get, path = "/plans/{id}/report", params(("id" = String, Path), Wanted),
    responses((status = OK, content_type = "application/octet-stream", body = String)))]
async fn plan_report(server: State<Server>, id: Path<String>, wanted: Query<Wanted>) -> Result<Response, ApiError> {
    run_report(server, id, wanted).await
}
