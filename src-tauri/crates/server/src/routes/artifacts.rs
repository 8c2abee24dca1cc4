//! A run's artifacts.

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use client::Page;
use serde::Deserialize;
use store::Store;
use study::{Artifact, Candidate, Code, Failure, Job, NOTES_FILE, StorageContext, View};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;
use utoipa::IntoParams;

use super::{Paging, Routes, routes};
use crate::Server;
use crate::error::{ApiError, ApiResult, blocking};

pub(super) fn routes() -> Routes {
    routes!(list_artifacts, artifact, artifact_content)
}

#[utoipa::path(get, path = "/runs/{id}/artifacts", params(("id" = String, Path), Paging),
    responses((status = OK, body = Page<Artifact>)))]
async fn list_artifacts(
    State(server): State<Server>,
    Path(id): Path<String>,
    paging: Query<Paging>,
) -> ApiResult<Page<Artifact>> {
    blocking(move || paging.items(&server, &id, View::Artifacts)).await
}

/// By id or by name. A name means the chosen candidate's file, or else the newest of that name.
#[utoipa::path(get, path = "/runs/{id}/artifacts/{artifact}", params(("id" = String, Path), ("artifact" = String, Path)),
    responses((status = OK, body = Artifact)))]
async fn artifact(State(server): State<Server>, Path((id, name)): Path<(String, String)>) -> ApiResult<Artifact> {
    blocking(move || find(&server.services.store, &id, &name)).await
}

fn find(store: &Store, id: &str, name: &str) -> study::Result<Artifact> {
    let newest: Artifact = store.item(id, View::Artifacts, name)?;
    let search = store.run_state(id).ok().filter(|run| run.contract.steps.is_empty());
    let job = newest.producer.as_ref().and_then(|job| store.item::<Job>(id, View::Jobs, job).ok());
    let maker = job
        .filter(|job| job.start.task.is_none() && job.result.outputs.contains(&newest.id))
        .and_then(|job| job.start.candidate);
    let Some((chosen, maker)) = search.and_then(|run| run.chosen).zip(maker).filter(|_| newest.id != name) else {
        return Ok(newest);
    };
    for output in store.item::<Candidate>(id, View::Candidates, &chosen)?.outputs {
        let own: Artifact = store.item(id, View::Artifacts, &output)?;
        if own.name == name {
            return Ok(own);
        }
    }
    // Notes on the data are no candidate's result.
    if name == NOTES_FILE {
        return Ok(newest);
    }
    let hint = format!("{maker} left one. To get that, name its id, {}.", newest.id);
    Err(Failure::new(Code::NotFound, format!("The chosen candidate, {chosen}, left no {name}."), hint))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Start {
    /// Only so many bytes from the start, for a preview.
    limit: Option<u64>,
}

/// The bytes, checked against their hash. They are never sent as a type that a browser would run.
#[utoipa::path(get, path = "/runs/{id}/artifacts/{artifact}/content",
    params(("id" = String, Path), ("artifact" = String, Path), Start),
    responses((status = OK, content_type = "application/octet-stream", body = String)))]
async fn artifact_content(
    server: State<Server>,
    names: Path<(String, String)>,
    start: Query<Start>,
) -> Result<Response, ApiError> {
    let (blobs, blob) = (server.services.store.blobs.clone(), artifact(server, names).await?.blob());
    let length = start.limit.unwrap_or(blob.size).min(blob.size);
    // A preview of a large file does not wait for all of it to be hashed.
    let path =
        blocking(move || if length < blob.size { Ok(blobs.path(&blob)) } else { blobs.verified_path(&blob) }).await?.0;
    let file = tokio::fs::File::open(path).await.storage("read an artifact")?;
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_DISPOSITION, "attachment".to_owned()),
        (CONTENT_LENGTH, length.to_string()),
    ];
    Ok((headers, Body::from_stream(ReaderStream::with_capacity(file.take(length), 1 << 18))).into_response())
}
