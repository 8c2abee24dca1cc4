//! The settings of the engine and of the log.

use axum::Json;
use axum::extract::State;
use engine::{Execution, Privacy};
use host::Section;
use operations::logging::Logging;
use utoipa_axum::routes;

use super::Routes;
use crate::Runtime;
use crate::error::{Reply, blocking};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(privacy, set_privacy))
        .routes(routes!(execution, set_execution))
        .routes(routes!(logging, set_logging))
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
    save(runtime.clone(), execution).await.inspect(|_| runtime.engine.reconsider_queue())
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
