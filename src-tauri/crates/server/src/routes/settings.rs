//! The settings of the engine and of the log.

use axum::Json;
use axum::extract::State;
use client::Page;
use engine::{Execution, ExecutorTest, ExecutorTrial};
use gate::{Disclosure, Privacy};
use host::Section;
use operations::logging::Logging;

use super::{Routes, routes, whole};
use crate::Runtime;
use crate::error::{Reply, blocking};
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(privacy, set_privacy, what_is_sent, execution, set_execution, test_executor, logging, set_logging)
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

/// All that a model is sent, by class, under the present settings.
#[utoipa::path(get, path = "/settings/privacy/sent", responses((status = OK, body = Page<Disclosure>)))]
async fn what_is_sent(State(runtime): State<Runtime>) -> Reply<Page<Disclosure>> {
    blocking(move || Ok(whole(runtime.engine.providers.gate().privacy()?.disclosures()))).await
}

#[utoipa::path(get, path = "/settings/execution", responses((status = OK, body = Execution)))]
async fn execution(State(runtime): State<Runtime>) -> Reply<Execution> {
    blocking(move || runtime.engine.settings.read()).await
}

/// It applies from the next job on, but a run keeps the executor and the Python environment that it began with.
#[utoipa::path(put, path = "/settings/execution", request_body = Execution, responses((status = OK, body = Execution)))]
async fn set_execution(State(runtime): State<Runtime>, Json(execution): Json<Execution>) -> Reply<Execution> {
    execution.check_against(&runtime.engine.folders)?;
    save(runtime.clone(), execution).await.inspect(|_| runtime.engine.reconsider_queue())
}

/// Try the sandbox with a real job, on this machine or on a compute node. Nothing is saved.
#[utoipa::path(post, path = "/settings/execution/test", request_body = ExecutorTrial,
    responses((status = OK, body = ExecutorTest)))]
async fn test_executor(
    runtime: State<Runtime>,
    Passed(variables): Passed,
    Json(trial): Json<ExecutorTrial>,
) -> Reply<ExecutorTest> {
    // A client that leaves must not leave a job in the queue.
    let test = tokio::spawn(runtime.engine.clone().test_executor(trial, variables.unwrap_or_default()));
    Ok(Json(test.await.map_err(study::Failure::internal)??))
}

#[utoipa::path(get, path = "/settings/logging", responses((status = OK, body = Logging)))]
async fn logging(State(runtime): State<Runtime>) -> Reply<Logging> {
    blocking(move || runtime.engine.settings.read()).await
}

/// It applies at once.
#[utoipa::path(put, path = "/settings/logging", request_body = Logging, responses((status = OK, body = Logging)))]
async fn set_logging(State(runtime): State<Runtime>, Json(logging): Json<Logging>) -> Reply<Logging> {
    save(runtime, logging).await.inspect(|saved| saved.apply())
}
