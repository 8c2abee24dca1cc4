//! Providers, their keys and the routes that they serve; and trying settings that are not saved yet.

use std::convert::Infallible;

use axum::Json;
use axum::extract::{Path, State};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use client::Page;
use futures_util::StreamExt;
use providers::{
    CodexStatus, ConnectionTest, KeyStatus, LocalServer, Preset, ProviderDraft, ProviderView, RouteSetting,
};
use serde::Deserialize;
use serde_json::json;
use study::{Failure, Route};
use utoipa::ToSchema;

use super::{Routes, routes, whole};
use crate::Server;
use crate::error::{ApiError, ApiResult};
use crate::guard::Passed;

const MOST_PORTS: usize = 16;

type RouteSettings = std::collections::BTreeMap<Route, RouteSetting>;

pub(super) fn routes() -> Routes {
    routes!(
        list_providers,
        show_provider,
        save_provider,
        remove_provider,
        test_provider,
        store_key,
        forget_key,
        list_credentials,
        list_routes,
        set_route,
        list_presets,
        test_draft,
        follow_test,
        test_route,
        list_models,
        find_local_servers,
        inspect_codex
    )
}

#[utoipa::path(get, path = "/providers", responses((status = OK, body = Page<ProviderView>)))]
async fn list_providers(server: State<Server>) -> ApiResult<Page<ProviderView>> {
    Ok(Json(whole(server.services.providers.list()?)))
}

#[utoipa::path(get, path = "/providers/{name}", params(("name" = String, Path)), responses((status = OK, body = ProviderView)))]
async fn show_provider(server: State<Server>, Path(name): Path<String>) -> ApiResult<ProviderView> {
    Ok(Json(server.services.providers.get(&name)?))
}

/// Add a provider, or replace its settings. The first one serves every route.
#[utoipa::path(put, path = "/providers/{name}", params(("name" = String, Path)), request_body = ProviderDraft,
    responses((status = OK, body = ProviderView)))]
async fn save_provider(
    server: State<Server>,
    Path(name): Path<String>,
    Json(draft): Json<ProviderDraft>,
) -> ApiResult<ProviderView> {
    if draft.provider.name != name {
        return Err(Failure::invalid_request(
            "The path and the body name different providers.",
            "Give one name in both.",
        )
        .into());
    }
    Ok(Json(server.services.providers.save(draft).await?))
}

/// Gives the providers that remain. Its routes go to their next fallback, or else to the one provider that remains.
#[utoipa::path(delete, path = "/providers/{name}", params(("name" = String, Path)),
    responses((status = OK, body = Page<ProviderView>)))]
async fn remove_provider(server: State<Server>, Path(name): Path<String>) -> ApiResult<Page<ProviderView>> {
    server.services.providers.remove(&name).await?;
    list_providers(server).await
}

/// A test that fails is still a reply with status 200.
#[utoipa::path(post, path = "/providers/{name}/test", params(("name" = String, Path)),
    responses((status = OK, body = ConnectionTest)))]
async fn test_provider(server: State<Server>, passed: Passed, Path(name): Path<String>) -> ApiResult<ConnectionTest> {
    let saved = server.services.providers.get(&name)?.provider;
    test_draft(server, passed, Json(saved.into())).await
}

#[derive(Deserialize, ToSchema)]
struct NewKey {
    api_key: String,
}

/// Put a key in the OS keyring.
#[utoipa::path(put, path = "/providers/{name}/key", params(("name" = String, Path)), request_body = NewKey,
    responses((status = OK, body = ProviderView)))]
async fn store_key(
    server: State<Server>,
    Path(name): Path<String>,
    Json(key): Json<NewKey>,
) -> ApiResult<ProviderView> {
    Ok(Json(server.services.providers.login(&name, key.api_key).await?))
}

#[utoipa::path(delete, path = "/providers/{name}/key", params(("name" = String, Path)),
    responses((status = OK, body = ProviderView)))]
async fn forget_key(server: State<Server>, Path(name): Path<String>) -> ApiResult<ProviderView> {
    Ok(Json(server.services.providers.logout(&name).await?))
}

/// Where each provider's key is, and whether it can be read. No reply ever holds a key.
#[utoipa::path(get, path = "/credentials", responses((status = OK, body = Page<KeyStatus>)))]
async fn list_credentials(server: State<Server>, Passed(variables): Passed) -> ApiResult<Page<KeyStatus>> {
    Ok(Json(whole(server.services.providers.key_statuses(&variables.unwrap_or_default()).await?)))
}

#[utoipa::path(get, path = "/routes", responses((status = OK, body = BTreeMap<String, RouteSetting>)))]
async fn list_routes(server: State<Server>) -> ApiResult<RouteSettings> {
    Ok(Json(server.services.providers.routes()?))
}

#[utoipa::path(put, path = "/routes/{route}", params(("route" = Route, Path)), request_body = RouteSetting,
    responses((status = OK, body = BTreeMap<String, RouteSetting>)))]
async fn set_route(
    server: State<Server>,
    Path(route): Path<Route>,
    Json(setting): Json<RouteSetting>,
) -> ApiResult<RouteSettings> {
    Ok(Json(server.services.providers.set_route(route, setting)?))
}

#[utoipa::path(get, path = "/provider-setup/presets", responses((status = OK, body = Page<Preset>)))]
async fn list_presets() -> Json<Page<Preset>> {
    Json(whole(providers::presets()))
}

/// Test a provider as saving it would leave it. Nothing is saved.
#[utoipa::path(post, path = "/provider-setup/test", request_body = ProviderDraft, responses((status = OK, body = ConnectionTest)))]
async fn test_draft(
    server: State<Server>,
    Passed(variables): Passed,
    Json(draft): Json<ProviderDraft>,
) -> ApiResult<ConnectionTest> {
    let target = server.services.providers.draft_target(draft)?;
    Ok(Json(server.runtime.test_connection(target, &variables.unwrap_or_default(), &|_| {}).await?))
}

/// The same test, as a `ConnectionTest` for each stage that begins, and a last one in which no stage is `running`.
/// Closing the stream cancels the test.
#[utoipa::path(post, path = "/provider-setup/test-stream", request_body = ProviderDraft,
    responses((status = OK, content_type = "text/event-stream", body = String)))]
async fn follow_test(
    State(server): State<Server>,
    Passed(variables): Passed,
    Json(draft): Json<ProviderDraft>,
) -> Result<Response, ApiError> {
    let (target, variables) = (server.services.providers.draft_target(draft)?, variables.unwrap_or_default());
    let (permit, ended) = (server.lifetime.limits.admit_stream()?, server.lifetime.ended.clone());
    let tests = async_stream::stream! {
        let _in_use = (server.lifetime.in_use(), permit);
        let (sender, mut progress) = tokio::sync::mpsc::unbounded_channel();
        let on_progress = |test: &ConnectionTest| drop(sender.send(test.clone()));
        let mut testing = std::pin::pin!(server.runtime.test_connection(target, &variables, &on_progress));
        loop {
            tokio::select! {
                biased;
                Some(test) = progress.recv() => yield test,
                tested = &mut testing => {
                    match tested {
                        Ok(test) => yield test,
                        Err(failure) => tracing::error!("a connection could not be tested: {failure}"),
                    }
                    return;
                }
            }
        }
    };
    let events = tests.map(|test| Ok::<_, Infallible>(Event::default().data(json!(test).to_string())));
    Ok(Sse::new(events.take_until(ended.cancelled_owned())).keep_alive(KeepAlive::new()).into_response())
}

/// Test a route's first choice, and then each fallback.
#[utoipa::path(post, path = "/provider-setup/test-route", request_body = RouteSetting,
    responses((status = OK, body = Page<ConnectionTest>)))]
async fn test_route(
    server: State<Server>,
    Passed(variables): Passed,
    Json(route): Json<RouteSetting>,
) -> ApiResult<Page<ConnectionTest>> {
    let (variables, mut tests) = (variables.unwrap_or_default(), Vec::new());
    for choice in route.choices() {
        tests.push(
            server.runtime.test_connection(server.services.providers.target(choice)?, &variables, &|_| {}).await?,
        );
    }
    Ok(Json(whole(tests)))
}

/// Ask the provider for its models.
#[utoipa::path(post, path = "/provider-setup/models", request_body = ProviderDraft, responses((status = OK, body = Page<String>)))]
async fn list_models(
    server: State<Server>,
    Passed(variables): Passed,
    Json(draft): Json<ProviderDraft>,
) -> ApiResult<Page<String>> {
    Ok(Json(whole(server.services.providers.models(draft, &variables.unwrap_or_default()).await?)))
}

#[derive(Deserialize, ToSchema)]
struct LocalPorts {
    /// Left out, those of Ollama, LM Studio, llama.cpp and vLLM.
    #[serde(default)]
    ports: Vec<u16>,
}

/// Look for model servers on this machine.
#[utoipa::path(post, path = "/provider-setup/local-servers", request_body = LocalPorts,
    responses((status = OK, body = Page<LocalServer>)))]
async fn find_local_servers(
    server: State<Server>,
    Json(LocalPorts { ports }): Json<LocalPorts>,
) -> ApiResult<Page<LocalServer>> {
    if ports.len() > MOST_PORTS {
        return Err(
            Failure::invalid_request(format!("At most {MOST_PORTS} ports are asked at once."), "Give fewer.").into()
        );
    }
    Ok(Json(whole(server.services.providers.find_local_servers(&ports).await)))
}

#[derive(Deserialize, ToSchema)]
struct CodexCommand {
    /// Left out, Codex CLI is looked for.
    command: Option<String>,
}

/// Codex CLI's path, version and login.
#[utoipa::path(post, path = "/provider-setup/codex", request_body = CodexCommand, responses((status = OK, body = CodexStatus)))]
async fn inspect_codex(Json(CodexCommand { command }): Json<CodexCommand>) -> Json<CodexStatus> {
    Json(providers::codex_status(command.as_deref()).await)
}
