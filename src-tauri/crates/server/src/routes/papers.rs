//! The literature services, the user's library, and search by meaning.

use std::path::Path;

use axum::Json;
use axum::extract::{self, Query, State};
use client::Page;
use papers::library::{Library, LibraryHits, LibraryStatus};
use papers::literature::{Literature, LiteratureSettings, OpenAlexKey, Service, ServiceTest, ServiceView};
use papers::meaning::{Meaning, MeaningStatus};
use serde::Deserialize;
use study::Failure;
use tokio::task::block_in_place;
use utoipa::{IntoParams, ToSchema};

use super::{Routes, routes, whole};
use crate::Server;
use crate::error::{ApiResult, blocking};
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(literature, set_literature, literature_services, test_literature_service)
        .merge(routes!(set_openalex_key, remove_openalex_key))
        .merge(routes!(library, add_to_library, remove_from_library, read_library, search_library))
        .merge(routes!(meaning, install_meaning, remove_meaning))
}

#[utoipa::path(get, path = "/settings/literature", responses((status = OK, body = LiteratureSettings)))]
async fn literature(State(server): State<Server>) -> ApiResult<LiteratureSettings> {
    blocking(move || server.services.settings.read()).await
}

/// It applies from the next request on, in running conversations too.
#[utoipa::path(put, path = "/settings/literature", request_body = LiteratureSettings,
    responses((status = OK, body = LiteratureSettings)))]
async fn set_literature(
    State(server): State<Server>,
    Json(settings): Json<LiteratureSettings>,
) -> ApiResult<LiteratureSettings> {
    settings.check()?;
    blocking(move || {
        server.services.settings.update(|stored: &mut LiteratureSettings| {
            *stored = LiteratureSettings { openalex_key_origin: stored.openalex_key_origin.take(), ..settings };
            Ok(stored.clone())
        })
    })
    .await
}

#[derive(Deserialize, ToSchema)]
struct LiteratureKey {
    key: String,
}

/// Put OpenAlex's key in the keyring. It is sent only to the address that OpenAlex has now.
#[utoipa::path(put, path = "/literature/openalex-key", request_body = LiteratureKey,
    responses((status = OK, body = LiteratureSettings)))]
async fn set_openalex_key(
    State(server): State<Server>,
    Json(given): Json<LiteratureKey>,
) -> ApiResult<LiteratureSettings> {
    Ok(Json(OpenAlexKey::new(&server.services.folders).set(&given.key).await?))
}

#[utoipa::path(delete, path = "/literature/openalex-key", responses((status = OK, body = LiteratureSettings)))]
async fn remove_openalex_key(State(server): State<Server>) -> ApiResult<LiteratureSettings> {
    Ok(Json(OpenAlexKey::new(&server.services.folders).remove().await?))
}

#[utoipa::path(get, path = "/literature/services", responses((status = OK, body = Page<ServiceView>)))]
async fn literature_services(State(server): State<Server>) -> ApiResult<Page<ServiceView>> {
    blocking(move || Ok(whole(server.services.settings.read::<LiteratureSettings>()?.views()))).await
}

/// Ask a service for a fixed word, whether or not conversations may use it.
#[utoipa::path(post, path = "/literature/services/{name}/test", params(("name" = Service, Path)),
    responses((status = OK, body = ServiceTest)))]
async fn test_literature_service(
    State(server): State<Server>,
    Passed(variables): Passed,
    extract::Path(name): extract::Path<Service>,
) -> ApiResult<ServiceTest> {
    Ok(Json(Literature::new(&server.services.folders, variables.unwrap_or_default())?.test(name).await))
}

#[utoipa::path(get, path = "/library", responses((status = OK, body = LibraryStatus)))]
async fn library(State(server): State<Server>) -> ApiResult<LibraryStatus> {
    blocking(move || Library::new(&server.services.folders).status()).await
}

#[derive(Deserialize, ToSchema, IntoParams)]
#[into_params(parameter_in = Query)]
struct LibraryPath {
    /// The whole path of a folder of PDFs or of a BibTeX file, on the runtime's machine.
    path: String,
}

/// Add a source. Its PDFs are read in the background.
#[utoipa::path(post, path = "/library/sources", request_body = LibraryPath, responses((status = OK, body = LibraryStatus)))]
async fn add_to_library(
    server: State<Server>,
    passed: Passed,
    Json(source): Json<LibraryPath>,
) -> ApiResult<LibraryStatus> {
    let path = operations::absolute(&source.path)?;
    block_in_place(|| Library::new(&server.services.folders).add(path))?;
    read_library(server, passed).await
}

/// Forget a source, with its text and its vectors. Its files stay.
#[utoipa::path(delete, path = "/library/sources", params(LibraryPath), responses((status = OK, body = LibraryStatus)))]
async fn remove_from_library(server: State<Server>, Query(source): Query<LibraryPath>) -> ApiResult<LibraryStatus> {
    let folders = server.services.folders.clone();
    // A client that leaves must not leave the text behind.
    let removing = tokio::spawn(async move { Library::new(&folders).remove(Path::new(&source.path)).await });
    removing.await.map_err(Failure::internal)??;
    library(server).await
}

/// Read the PDFs that are new or have changed, in the background.
#[utoipa::path(post, path = "/library/read", responses((status = OK, body = LibraryStatus)))]
async fn read_library(server: State<Server>, Passed(variables): Passed) -> ApiResult<LibraryStatus> {
    drop(Library::new(&server.services.folders).read(variables.unwrap_or_default()));
    library(server).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    q: String,
    /// 10 by default, and 200 at most.
    limit: Option<usize>,
    /// False searches by words alone.
    meaning: Option<bool>,
}

/// The passages that fit best, with their pages.
#[utoipa::path(get, path = "/library/search", params(Wanted), responses((status = OK, body = LibraryHits)))]
async fn search_library(State(server): State<Server>, Query(wanted): Query<Wanted>) -> ApiResult<LibraryHits> {
    let (library, most) = (Library::new(&server.services.folders), wanted.limit.unwrap_or(10).clamp(1, 200));
    Ok(Json(library.search(&wanted.q, most, wanted.meaning != Some(false)).await?))
}

#[utoipa::path(get, path = "/meaning", responses((status = OK, body = MeaningStatus)))]
async fn meaning(State(server): State<Server>) -> ApiResult<MeaningStatus> {
    blocking(move || Ok(Meaning::new(&server.services.folders).status())).await
}

/// Download the embedding model and index all older texts, in the background.
#[utoipa::path(post, path = "/meaning", responses((status = OK, body = MeaningStatus)))]
async fn install_meaning(server: State<Server>, Passed(variables): Passed) -> ApiResult<MeaningStatus> {
    server.operations.clone().install_meaning(variables.unwrap_or_default());
    meaning(server).await
}

/// Go back to searching by words, and remove every vector.
#[utoipa::path(delete, path = "/meaning", responses((status = OK, body = MeaningStatus)))]
async fn remove_meaning(server: State<Server>) -> ApiResult<MeaningStatus> {
    Meaning::new(&server.services.folders).remove().await?;
    meaning(server).await
}
