//! Installed plugins, and the workshop in which they are written.

use std::path::PathBuf;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use client::Page;
use plugins::{FoundPlugin, Package, Plugin, PluginCheck, Trial, TrialRequest};
use serde::{Deserialize, Serialize};
use study::{Failure, Result};
use utoipa::{IntoParams, ToSchema};

use super::{Routes, routes, whole};
use crate::Server;
use crate::error::{ApiResult, blocking};
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    // With room to spare, so that a ZIP just past the limit is told why.
    let limit = DefaultBodyLimit::max(2 * Package::LARGEST_PACKED as usize);
    routes!(upload_plugin)
        .with_body_limit(limit)
        .merge(routes!(list_plugins, install_plugin, plugin, remove_plugin, enable_plugin, disable_plugin))
        .merge(routes!(new_plugin, find_plugins, check_plugin, try_capability, plugin_fingerprint))
}

#[derive(Deserialize, ToSchema, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct PluginPlace {
    /// An absolute path on the runtime's machine.
    path: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Enabling {
    /// Let its evaluators decide verdicts.
    #[serde(default)]
    trust: bool,
}

#[derive(Serialize, ToSchema)]
struct PluginFingerprint {
    fingerprint: String,
}

fn absolute(path: &str) -> Result<PathBuf> {
    let refusal = || Failure::invalid_request(format!("{path:?} is not an absolute path."), "Give the path in full.");
    Some(PathBuf::from(path)).filter(|path| path.is_absolute()).ok_or_else(refusal)
}

/// The newest version of each.
#[utoipa::path(get, path = "/plugins", responses((status = OK, body = Page<Plugin>)))]
async fn list_plugins(State(server): State<Server>) -> ApiResult<Page<Plugin>> {
    blocking(move || server.runtime.list_plugins().map(whole)).await
}

/// Install from a folder or a ZIP file. None of its code runs until it is enabled.
#[utoipa::path(post, path = "/plugins", request_body = PluginPlace, responses((status = OK, body = Plugin)))]
async fn install_plugin(State(server): State<Server>, Json(place): Json<PluginPlace>) -> ApiResult<Plugin> {
    blocking(move || server.runtime.install_plugin(&Package::read(&absolute(&place.path)?)?)).await
}

/// Install the ZIP file that is the request's body.
#[utoipa::path(post, path = "/plugin-uploads", request_body(content = String, content_type = "application/octet-stream"), responses((status = OK, body = Plugin)))]
async fn upload_plugin(State(server): State<Server>, zip: Bytes) -> ApiResult<Plugin> {
    blocking(move || server.runtime.install_plugin(&Package::from_zip(&zip)?)).await
}

#[utoipa::path(get, path = "/plugins/{name}", params(("name" = String, Path)), responses((status = OK, body = Plugin)))]
async fn plugin(State(server): State<Server>, Path(name): Path<String>) -> ApiResult<Plugin> {
    blocking(move || server.runtime.plugin(&name)).await
}

/// Remove every version. Runs keep their own copies.
#[utoipa::path(delete, path = "/plugins/{name}", params(("name" = String, Path)), responses((status = OK, body = Plugin)))]
async fn remove_plugin(State(server): State<Server>, Path(name): Path<String>) -> ApiResult<Plugin> {
    blocking(move || server.services.plugins.remove(&name)).await
}

/// Install its dependencies, load its class in the sandbox, and let studies use it.
#[utoipa::path(post, path = "/plugins/{name}/enable", params(("name" = String, Path)), request_body = Enabling, responses((status = OK, body = Plugin)))]
async fn enable_plugin(
    State(server): State<Server>,
    Path(name): Path<String>,
    Passed(variables): Passed,
    Json(enabling): Json<Enabling>,
) -> ApiResult<Plugin> {
    Ok(Json(server.runtime.enable_plugin(&name, enabling.trust, &variables.unwrap_or_default()).await?))
}

#[utoipa::path(post, path = "/plugins/{name}/disable", params(("name" = String, Path)), responses((status = OK, body = Plugin)))]
async fn disable_plugin(State(server): State<Server>, Path(name): Path<String>) -> ApiResult<Plugin> {
    blocking(move || server.services.plugins.disable(&name).and_then(|_| server.runtime.plugin(&name))).await
}

/// Make a plugin that passes its check as it is, in a new folder.
#[utoipa::path(post, path = "/workshop/new", request_body = PluginPlace, responses((status = OK, body = FoundPlugin)))]
async fn new_plugin(Json(place): Json<PluginPlace>) -> ApiResult<FoundPlugin> {
    blocking(move || plugins::create(&absolute(&place.path)?)).await
}

/// The plugins in a folder and in three levels below it.
#[utoipa::path(get, path = "/workshop/find", params(PluginPlace), responses((status = OK, body = Page<FoundPlugin>)))]
async fn find_plugins(Query(place): Query<PluginPlace>) -> ApiResult<Page<FoundPlugin>> {
    blocking(move || plugins::find(&absolute(&place.path)?).map(whole)).await
}

#[utoipa::path(post, path = "/workshop/check", request_body = PluginPlace, responses((status = OK, body = PluginCheck)))]
async fn check_plugin(
    State(server): State<Server>,
    Passed(variables): Passed,
    Json(place): Json<PluginPlace>,
) -> ApiResult<PluginCheck> {
    Ok(Json(server.runtime.check_plugin(&absolute(&place.path)?, &variables.unwrap_or_default()).await?))
}

#[utoipa::path(post, path = "/workshop/run", request_body = TrialRequest, responses((status = OK, body = Trial)))]
async fn try_capability(
    State(server): State<Server>,
    Passed(variables): Passed,
    Json(request): Json<TrialRequest>,
) -> ApiResult<Trial> {
    request.artifact_inputs.values().chain([&request.path]).try_for_each(|path| absolute(path).map(drop))?;
    Ok(Json(server.runtime.try_capability(request, &variables.unwrap_or_default()).await?))
}

/// It changes whenever a file of the plugin is saved, so a client that watches the folder knows when to check again.
#[utoipa::path(get, path = "/workshop/fingerprint", params(PluginPlace), responses((status = OK, body = PluginFingerprint)))]
async fn plugin_fingerprint(Query(place): Query<PluginPlace>) -> ApiResult<PluginFingerprint> {
    blocking(move || Ok(PluginFingerprint { fingerprint: plugins::fingerprint(&absolute(&place.path)?) })).await
}
