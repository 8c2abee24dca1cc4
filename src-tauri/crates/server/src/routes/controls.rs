//! Controlling a run. Each route replies with the run's state.

use axum::Json;
use axum::extract::{Path, Query, State};
use client::{Answer, Guidance, StopJobs};
use engine::Control;
use serde::Deserialize;
use study::{Amounts, Increase, RunState};
use utoipa::IntoParams;

use super::runs::run_state;
use super::{Routes, routes};
use crate::Server;
use crate::error::ApiResult;
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(pause, resume, recover, cancel, finish, steer, add_budget, answer_run, stop_jobs, archive, unarchive)
}

async fn control(
    server: State<Server>,
    id: Path<String>,
    Passed(variables): Passed,
    control: Control,
) -> ApiResult<RunState> {
    server.services.store.run_state(&id)?;
    if matches!(control, Control::Resume | Control::Recover) {
        server.lifetime.admit_work()?;
    }
    server.engine.control(&id, control, variables).await?;
    run_state(server, id).await
}

/// Start nothing new. Jobs and calls that are under way finish, and are recorded.
#[utoipa::path(post, path = "/runs/{id}/pause", params(("id" = String, Path)), responses((status = OK, body = RunState)))]
async fn pause(server: State<Server>, id: Path<String>, passed: Passed) -> ApiResult<RunState> {
    control(server, id, passed, Control::Pause).await
}

/// Go on from `PAUSED`, or from `BUDGET_EXHAUSTED` after an increase.
#[utoipa::path(post, path = "/runs/{id}/resume", params(("id" = String, Path)), responses((status = OK, body = RunState)))]
async fn resume(server: State<Server>, id: Path<String>, passed: Passed) -> ApiResult<RunState> {
    control(server, id, passed, Control::Resume).await
}

/// Go on from `INTERRUPTED`.
#[utoipa::path(post, path = "/runs/{id}/recover", params(("id" = String, Path)), responses((status = OK, body = RunState)))]
async fn recover(server: State<Server>, id: Path<String>, passed: Passed) -> ApiResult<RunState> {
    control(server, id, passed, Control::Recover).await
}

/// End the run and its jobs. The test rows stay unseen.
#[utoipa::path(post, path = "/runs/{id}/cancel", params(("id" = String, Path)), responses((status = OK, body = RunState)))]
async fn cancel(server: State<Server>, id: Path<String>, passed: Passed) -> ApiResult<RunState> {
    control(server, id, passed, Control::Cancel).await
}

/// End the search, and test the best candidate so far.
#[utoipa::path(post, path = "/runs/{id}/finish", params(("id" = String, Path)), responses((status = OK, body = RunState)))]
async fn finish(server: State<Server>, id: Path<String>, passed: Passed) -> ApiResult<RunState> {
    control(server, id, passed, Control::Finish).await
}

/// Give guidance for the next prompts, without stopping.
#[utoipa::path(post, path = "/runs/{id}/steer", params(("id" = String, Path)), request_body = Guidance,
    responses((status = OK, body = RunState)))]
async fn steer(
    server: State<Server>,
    id: Path<String>,
    passed: Passed,
    Json(guidance): Json<Guidance>,
) -> ApiResult<RunState> {
    control(server, id, passed, Control::Steer(guidance.text)).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Once {
    /// Any text that is new for each increase. A request that is sent again with it adds nothing more.
    pub request_id: Option<String>,
}

/// Add finite amounts to the budget.
#[utoipa::path(post, path = "/runs/{id}/budget", params(("id" = String, Path), Once), request_body = Amounts,
    responses((status = OK, body = RunState)))]
async fn add_budget(
    server: State<Server>,
    id: Path<String>,
    passed: Passed,
    Query(Once { request_id }): Query<Once>,
    Json(amounts): Json<Amounts>,
) -> ApiResult<RunState> {
    control(server, id, passed, Control::AddBudget(Increase { amounts, request_id })).await
}

/// Approve or refuse the packages that a script asks for.
#[utoipa::path(post, path = "/runs/{id}/answer", params(("id" = String, Path)), request_body = Answer,
    responses((status = OK, body = RunState)))]
async fn answer_run(
    server: State<Server>,
    id: Path<String>,
    passed: Passed,
    Json(answer): Json<Answer>,
) -> ApiResult<RunState> {
    let Answer { question, text, approve, .. } = answer;
    control(server, id, passed, Control::Answer { question, text, approve }).await
}

/// Stop one job, or all but the evaluator's own. A search goes on without them.
#[utoipa::path(post, path = "/runs/{id}/stop-jobs", params(("id" = String, Path)), request_body = StopJobs,
    responses((status = OK, body = RunState)))]
async fn stop_jobs(server: State<Server>, id: Path<String>, Json(stop): Json<StopJobs>) -> ApiResult<RunState> {
    server.engine.stop_jobs(&id, stop.job.as_deref()).await?;
    run_state(server, id).await
}

/// Hide the run from the list. Nothing is deleted.
#[utoipa::path(post, path = "/runs/{id}/archive", params(("id" = String, Path)), responses((status = OK, body = RunState)))]
async fn archive(server: State<Server>, id: Path<String>) -> ApiResult<RunState> {
    server.services.store.set_archived(&id, true).await?;
    run_state(server, id).await
}

/// List the run again.
#[utoipa::path(post, path = "/runs/{id}/unarchive", params(("id" = String, Path)), responses((status = OK, body = RunState)))]
async fn unarchive(server: State<Server>, id: Path<String>) -> ApiResult<RunState> {
    server.services.store.set_archived(&id, false).await?;
    run_state(server, id).await
}
