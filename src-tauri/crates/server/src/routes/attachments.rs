//! Staging attachments, from a path or by upload.

use std::io::Read;
use std::path::Path as LocalPath;

use attachments::{Grid, MAX_FILE_SIZE, Placement, Staging, Transfer, Upload};
use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_LENGTH;
use futures_util::TryStreamExt;
use host::Variables;
use serde::{Deserialize, Serialize};
use study::{Attachment, AttachmentRole, Failure, Result, Separator, SourceKind, TableOptions};
use tokio::task::block_in_place;
use tokio_util::io::{StreamReader, SyncIoBridge};
use utoipa::{IntoParams, ToSchema};

use super::{Routes, routes};
use crate::Server;
use crate::error::{ApiResult, blocking};
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(
        list_attachments,
        attach_path,
        upload_attachment,
        attachment,
        change_attachment,
        remove_attachment,
        restage_attachment,
        attachment_grid
    )
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Selection {
    /// List those that were staged under this name, and that no plan has taken yet.
    draft: Option<String>,
    /// List these too, separated by commas. Unknown ones are passed over.
    ids: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AttachmentList {
    pub items: Vec<Attachment>,
    /// The draft's paths that are still being read.
    pub transfers: Vec<Transfer>,
}

#[utoipa::path(get, path = "/attachments", params(Selection), responses((status = OK, body = AttachmentList)))]
async fn list_attachments(
    State(server): State<Server>,
    Query(selection): Query<Selection>,
) -> ApiResult<AttachmentList> {
    blocking(move || {
        let (staging, draft) = (&server.services.staging, selection.draft.as_deref());
        let ids: Vec<_> = selection.ids.iter().flat_map(|ids| ids.split(',')).collect();
        let transfers = draft.map(|draft| staging.transfers(draft)).unwrap_or_default();
        Ok(AttachmentList { items: staging.list(draft, &ids), transfers })
    })
    .await
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PathToAttach {
    /// The full path of a file or folder on the runtime's machine.
    pub path: String,
    /// Leave it where it is, and mount it read-only.
    #[serde(default)]
    pub link: bool,
    #[serde(default)]
    pub role: AttachmentRole,
    #[serde(default)]
    pub options: TableOptions,
    pub draft: Option<String>,
}

/// A table that needs a choice is staged with its `problem`.
#[utoipa::path(
    post,
    path = "/attachments/from-path",
    request_body = PathToAttach,
    responses((status = OK, body = Attachment))
)]
async fn attach_path(
    State(server): State<Server>,
    Passed(variables): Passed,
    Json(asked): Json<PathToAttach>,
) -> ApiResult<Attachment> {
    let PathToAttach { path, link, role, options, draft } = asked;
    if !LocalPath::new(&path).is_absolute() {
        let hint = "Give the path from the root of the file system, with no ~.";
        return Err(Failure::invalid_request(format!("{path:?} is not a full path."), hint).into());
    }
    stage(server, variables, move |staging| staging.stage_path(path.as_ref(), Placement { draft, link, role, options }))
        .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct UploadQuery {
    /// The name of the file or folder, with no path.
    name: String,
    draft: Option<String>,
    /// With `directory`, the body is a ZIP of one folder, which the runtime checks and packs anew.
    source_kind: Option<SourceKind>,
    /// The names, separated by slashes, of the clutter that the client left out of a folder.
    left_out: Option<String>,
}

/// The body is streamed to disk.
#[utoipa::path(
    post,
    path = "/attachments/upload",
    params(UploadQuery),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = OK, body = Attachment))
)]
async fn upload_attachment(
    State(server): State<Server>,
    Query(query): Query<UploadQuery>,
    Passed(variables): Passed,
    headers: HeaderMap,
    body: Body,
) -> ApiResult<Attachment> {
    let UploadQuery { name, draft, source_kind, left_out } = query;
    let left_out = left_out.iter().flat_map(|names| names.split_terminator('/')).map(str::to_owned).collect();
    let size = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    let upload = Upload { name, source_kind: source_kind.unwrap_or(SourceKind::File), size, left_out };
    let mut bytes = SyncIoBridge::new(StreamReader::new(body.into_data_stream().map_err(std::io::Error::other)));
    stage(server, variables, move |staging| {
        let staged = staging.stage_stream(upload, &mut bytes, Placement { draft, ..Placement::default() });
        // A client that is refused while it still sends sees a broken connection, not the reason.
        if size.is_some_and(|size| size <= MAX_FILE_SIZE) {
            let _ = std::io::copy(&mut bytes.take(MAX_FILE_SIZE), &mut std::io::sink());
        }
        staged
    })
    .await
}

/// A client that hangs up has cancelled, so what was staged for it is removed.
async fn stage(
    server: Server,
    variables: Option<Variables>,
    work: impl FnOnce(&Staging) -> Result<Attachment> + Send + 'static,
) -> ApiResult<Attachment> {
    let (sender, outcome) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        let staging = &server.services.staging;
        let read = match block_in_place(|| work(staging)) {
            Ok(staged) => server.runtime.follow_recipes(staged, &variables.unwrap_or_default()).await,
            refusal => refusal,
        };
        if let Err(Ok(unwanted)) = sender.send(read) {
            drop(block_in_place(|| staging.remove(&unwanted.id)));
        }
    });
    Ok(Json(outcome.await.map_err(Failure::internal)??))
}

#[utoipa::path(get, path = "/attachments/{id}", responses((status = OK, body = Attachment)))]
async fn attachment(State(server): State<Server>, Path(id): Path<String>) -> ApiResult<Attachment> {
    let staging = server.services.staging.clone();
    blocking(move || staging.list(None, &[&id]).pop().map_or_else(|| staging.get(&id), Ok)).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AttachmentChange {
    role: Option<AttachmentRole>,
    /// They replace the earlier ones, and the file is read again.
    options: Option<TableOptions>,
}

#[utoipa::path(
    patch,
    path = "/attachments/{id}",
    request_body = AttachmentChange,
    responses((status = OK, body = Attachment))
)]
async fn change_attachment(
    State(server): State<Server>,
    Path(id): Path<String>,
    Json(change): Json<AttachmentChange>,
) -> ApiResult<Attachment> {
    blocking(move || server.services.staging.update(&id, change.role, change.options)).await
}

/// The source is not touched.
#[utoipa::path(delete, path = "/attachments/{id}", responses((status = OK)))]
async fn remove_attachment(State(server): State<Server>, Path(id): Path<String>) -> ApiResult<()> {
    blocking(move || server.services.staging.remove(&id)).await
}

/// Reads the source again. The result has a new id, and takes the old one's place in its draft.
#[utoipa::path(post, path = "/attachments/{id}/restage", responses((status = OK, body = Attachment)))]
async fn restage_attachment(
    State(server): State<Server>,
    Path(id): Path<String>,
    Passed(variables): Passed,
) -> ApiResult<Attachment> {
    let staged = block_in_place(|| server.services.staging.restage(&id))?;
    Ok(Json(server.runtime.follow_recipes(staged, &variables.unwrap_or_default()).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct GridQuery {
    /// The line to start at.
    from: Option<u64>,
    /// Left out, these two are those of its options, or else the likeliest.
    sheet: Option<String>,
    separator: Option<Separator>,
}

/// The cells of a text or a sheet as they stand, with the blocks that were found. The option `range` refers to them.
#[utoipa::path(get, path = "/attachments/{id}/grid", params(("id" = String, Path), GridQuery), responses((status = OK, body = Grid)))]
async fn attachment_grid(
    State(server): State<Server>,
    Path(id): Path<String>,
    Query(query): Query<GridQuery>,
) -> ApiResult<Grid> {
    blocking(move || server.services.staging.grid(&id, query.sheet, query.separator, query.from.unwrap_or(1))).await
}
