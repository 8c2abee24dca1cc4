//! The settings of the engine and of the log.

use axum::Json;
use axum::extract::State;
use client::Page;
use engine::Execution;
use gate::{Disclosure, Privacy};
use host::Section;
use operations::logging::Logging;
use runtime::{ExecutorTest, ExecutorTrial};

use super::{Routes, routes, whole};
use crate::Server;
use crate::error::{ApiResult, blocking};
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(
        privacy,
        set_privacy,
        what_is_sent,
        execution,
        set_execution,
        missing_paths,
        test_executor,
        logging,
        set_logging
    )
}

async fn save<S: Section + Clone + Send + 'static>(server: Server, section: S) -> ApiResult<S> {
    blocking(move || {
        server.services.settings.update(|stored: &mut S| {
            *stored = section.clone();
            Ok(section)
        })
    })
    .await
}

#[utoipa::path(get, path = "/settings/privacy", responses((status = OK, body = Privacy)))]
async fn privacy(State(server): State<Server>) -> ApiResult<Privacy> {
    blocking(move || server.services.settings.read()).await
}

/// It applies from the next prompt on, in running studies too.
#[utoipa::path(put, path = "/settings/privacy", request_body = Privacy, responses((status = OK, body = Privacy)))]
async fn set_privacy(State(server): State<Server>, Json(privacy): Json<Privacy>) -> ApiResult<Privacy> {
    save(server, privacy).await
}

/// All that a model is sent, by class, under the present settings.
#[utoipa::path(get, path = "/settings/privacy/sent", responses((status = OK, body = Page<Disclosure>)))]
async fn what_is_sent(State(server): State<Server>) -> ApiResult<Page<Disclosure>> {
    blocking(move || Ok(whole(server.services.providers.gate().privacy()?.disclosures()))).await
}

#[utoipa::path(get, path = "/settings/execution", responses((status = OK, body = Execution)))]
async fn execution(State(server): State<Server>) -> ApiResult<Execution> {
    blocking(move || server.services.settings.read()).await
}

/// It applies from the next job on, but a run keeps the executor and the Python environment that it began with.
#[utoipa::path(put, path = "/settings/execution", request_body = Execution, responses((status = OK, body = Execution)))]
async fn set_execution(State(server): State<Server>, Json(execution): Json<Execution>) -> ApiResult<Execution> {
    execution.check_against(&server.services.folders)?;
    save(server.clone(), execution).await.inspect(|_| server.engine.reconsider_queue())
}

#[derive(serde::Serialize, utoipa::ToSchema)]
struct MissingPaths {
    paths: Vec<String>,
}

/// The Python environment and the read-only paths that are saved, and that the runtime's machine does not have.
#[utoipa::path(get, path = "/settings/execution/missing-paths", responses((status = OK, body = MissingPaths)))]
async fn missing_paths(State(server): State<Server>) -> ApiResult<MissingPaths> {
    blocking(move || Ok(MissingPaths { paths: server.services.settings.read::<Execution>()?.missing_paths() })).await
}

/// Try the sandbox with a real job, on this machine or on a compute node. Nothing is saved.
#[utoipa::path(post, path = "/settings/execution/test", request_body = ExecutorTrial,
    responses((status = OK, body = ExecutorTest)))]
async fn test_executor(
    server: State<Server>,
    Passed(variables): Passed,
    Json(trial): Json<ExecutorTrial>,
) -> ApiResult<ExecutorTest> {
    // A client that leaves must not leave a job in the queue.
    let test = tokio::spawn(server.runtime.clone().test_executor(trial, variables.unwrap_or_default()));
    Ok(Json(test.await.map_err(study::Failure::internal)??))
}

#[utoipa::path(get, path = "/settings/logging", responses((status = OK, body = Logging)))]
async fn logging(State(server): State<Server>) -> ApiResult<Logging> {
    blocking(move || server.services.settings.read()).await
}

/// It applies at once.
#[utoipa::path(put, path = "/settings/logging", request_body = Logging, responses((status = OK, body = Logging)))]
async fn set_logging(State(server): State<Server>, Json(logging): Json<Logging>) -> ApiResult<Logging> {
    save(server, logging).await.inspect(|saved| saved.apply())
}
