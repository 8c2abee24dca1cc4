//! The data directory: where it is, backup, restore, purge and repair.

use axum::Json;
use axum::extract::{Path, State};
use client::{BackupFile, Lock, NewLocation, RepairRequest, RestoreRequest};
use operations::{Backup, BackupContents, Purge, Repair, Restored, StorageLocation};
use study::{Failure, Result};

use super::{Routes, routes};
use crate::Server;
use crate::error::{ApiResult, blocking};

pub(super) fn routes() -> Routes {
    routes!(storage_location, move_storage, backup, backup_contents, restore, repair, preview_purge, purge)
}

/// The work goes on to its end even if the caller goes away.
async fn to_its_end<T: Send + 'static>(
    server: &Server,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> ApiResult<T> {
    let in_use = server.lifetime.upkeep();
    Ok(Json(tokio::spawn(async move { (work.await, in_use).0 }).await.map_err(Failure::internal)??))
}

#[utoipa::path(get, path = "/storage/location", responses((status = OK, body = StorageLocation)))]
async fn storage_location(State(server): State<Server>) -> ApiResult<StorageLocation> {
    blocking(move || Ok(StorageLocation::of(&server.services.folders))).await
}

/// Move the data directory to an empty folder: copy, verify, switch. The runtime keeps its address and token.
#[utoipa::path(put, path = "/storage/location", request_body = NewLocation, responses((status = OK, body = StorageLocation)))]
async fn move_storage(State(server): State<Server>, Json(to): Json<NewLocation>) -> ApiResult<StorageLocation> {
    let moving = |server: Server| async move {
        let unchanging = server.lifetime.refuse_changes().await?;
        let folders = tokio::task::block_in_place(|| server.operations.prepare_move(&to.data))?;
        let lock = tokio::task::block_in_place(|| Lock::acquire(&folders))?;
        server.operations.move_to(&folders).await?;
        // What was opened on the old place never changes anything again.
        std::mem::forget(unchanging);
        server.lifetime.hand_over(folders.clone(), lock).await;
        Ok(tokio::task::block_in_place(|| StorageLocation::of(&folders)))
    };
    to_its_end(&server, moving(server.clone())).await
}

/// Write the database and the artifacts to a new ZIP file, while runs go on.
#[utoipa::path(post, path = "/backup", request_body = BackupFile, responses((status = OK, body = Backup)))]
async fn backup(State(server): State<Server>, Json(file): Json<BackupFile>) -> ApiResult<Backup> {
    let operations = server.operations.clone();
    to_its_end(&server, async move { operations.backup(&file.path).await }).await
}

/// What a backup holds. Nothing is changed.
#[utoipa::path(post, path = "/backup/contents", request_body = BackupFile, responses((status = OK, body = BackupContents)))]
async fn backup_contents(State(server): State<Server>, Json(file): Json<BackupFile>) -> ApiResult<BackupContents> {
    blocking(move || server.operations.backup_contents(&file.path)).await
}

/// Add a backup's runs that are missing here, and mend damaged files from it.
#[utoipa::path(post, path = "/restore", request_body = RestoreRequest, responses((status = OK, body = Restored)))]
async fn restore(State(server): State<Server>, Json(asked): Json<RestoreRequest>) -> ApiResult<Restored> {
    let operations = server.operations.clone();
    to_its_end(&server, async move { operations.restore(&asked.path, asked.run.as_deref()).await }).await
}

/// Find wrong views, unknown outcomes and damaged files. With `apply`, rebuild the views and settle the outcomes.
#[utoipa::path(post, path = "/repair", request_body = RepairRequest, responses((status = OK, body = Repair)))]
async fn repair(State(server): State<Server>, Json(asked): Json<RepairRequest>) -> ApiResult<Repair> {
    let operations = server.operations.clone();
    to_its_end(&server, async move { operations.repair(asked.run.as_deref(), asked.apply).await }).await
}

/// What a purge would remove.
#[utoipa::path(get, path = "/runs/{id}/purge", params(("id" = String, Path)), responses((status = OK, body = Purge)))]
async fn preview_purge(State(server): State<Server>, Path(id): Path<String>) -> ApiResult<Purge> {
    blocking(move || server.operations.preview_purge(&id)).await
}

/// Remove a run that has ended, or such a plan that never became a run, for good. Its spend and its look at the test rows still count.
#[utoipa::path(post, path = "/runs/{id}/purge", params(("id" = String, Path)), responses((status = OK, body = Purge)))]
async fn purge(State(server): State<Server>, Path(id): Path<String>) -> ApiResult<Purge> {
    let operations = server.operations.clone();
    to_its_end(&server, async move { operations.purge(&id).await }).await
}
