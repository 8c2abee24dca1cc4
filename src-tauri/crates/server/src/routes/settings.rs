//! The engine's settings, and where things are stored.

use axum::Json;
use axum::extract::State;
use engine::{Execution, Privacy};
use host::Section;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::Runtime;
use crate::error::{Reply, blocking};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(privacy, set_privacy))
        .routes(routes!(execution, set_execution))
        .routes(routes!(storage))
}

async fn save<S: Section + Clone + Send + 'static>(runtime: Runtime, section: S) -> Reply<S> {
    blocking(move || {
        runtime.engine.settings.update(|stored: &mut S| {
            *stored = section.clone();
            Ok(section)
        })
    })
    .await
}

#[utoipa::path(get, path = "/settings/privacy", responses((status = OK, body = Privacy)))]
async fn privacy(State(runtime): State<Runtime>) -> Reply<Privacy> {
    blocking(move || runtime.engine.settings.read()).await
}

/// It applies from the next prompt on, in running studies too.
#[utoipa::path(put, path = "/settings/privacy", request_body = Privacy, responses((status = OK, body = Privacy)))]
async fn set_privacy(State(runtime): State<Runtime>, Json(privacy): Json<Privacy>) -> Reply<Privacy> {
    save(runtime, privacy).await
}

#[utoipa::path(get, path = "/settings/execution", responses((status = OK, body = Execution)))]
async fn execution(State(runtime): State<Runtime>) -> Reply<Execution> {
    blocking(move || runtime.engine.settings.read()).await
}

/// It applies from the next job on.
#[utoipa::path(put, path = "/settings/execution", request_body = Execution, responses((status = OK, body = Execution)))]
async fn set_execution(State(runtime): State<Runtime>, Json(execution): Json<Execution>) -> Reply<Execution> {
    execution.check()?;
    save(runtime, execution).await
}

#[derive(Serialize, ToSchema)]
struct StorageLocation {
    data: String,
    cache: String,
    data_bytes: u64,
    cache_bytes: u64,
}

#[utoipa::path(get, path = "/storage/location", responses((status = OK, body = StorageLocation)))]
async fn storage(State(runtime): State<Runtime>) -> Reply<StorageLocation> {
    let size = |folder| {
        let files = walkdir::WalkDir::new(folder).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
        files.filter(|file| file.is_file()).map(|file| file.len()).sum()
    };
    let folders = runtime.engine.folders.clone();
    blocking(move || {
        Ok(StorageLocation {
            data: folders.data.display().to_string(),
            cache: folders.cache.display().to_string(),
            data_bytes: size(folders.data),
            cache_bytes: size(folders.cache),
        })
    })
    .await
}
