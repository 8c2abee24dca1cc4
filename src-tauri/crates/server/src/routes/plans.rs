//! Plans: from a request to an approved contract.

use axum::Json;
use axum::extract::{Path, Query, State};
use client::{Answer, Approval, ContractBody, NewPlan, Page};
use engine::Control;
use runtime::PlanRequest;
use store::LogQuery;
use study::{Code, Contract, Failure, PlanState, RunState};

use super::runs::{Choice, run_state};
use super::{Paging, Routes, page, routes};
use crate::Server;
use crate::error::{ApiError, ApiResult, blocking};
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(
        list_plans,
        create_plan,
        plan_state,
        answer_plan,
        plan_contract,
        edit_contract,
        approve_plan,
        cancel_plan,
        recover_plan
    )
}

/// The newest first.
#[utoipa::path(get, path = "/plans", params(Paging, Choice), responses((status = OK, body = Page<PlanState>)))]
async fn list_plans(
    State(server): State<Server>,
    paging: Query<Paging>,
    Query(choice): Query<Choice>,
) -> ApiResult<Page<PlanState>> {
    let query = LogQuery { runs: false, ..choice.into() };
    blocking(move || server.services.store.logs(&query, paging.after, paging.limit()).map(page)).await
}

/// Ask the model to draft a contract. No run exists until it is approved.
#[utoipa::path(post, path = "/plans", request_body = NewPlan, responses((status = OK, body = PlanState)))]
async fn create_plan(
    server: State<Server>,
    Passed(variables): Passed,
    Json(plan): Json<NewPlan>,
) -> ApiResult<PlanState> {
    server.lifetime.admit_work()?;
    let NewPlan { request, attachments, assume_defaults, allow_publishing, follows, context } = plan;
    let id = server
        .runtime
        .start_plan(
            PlanRequest { request, attachments, assume_defaults, allow_publishing, follows, context },
            variables,
        )
        .await?;
    plan_state(server, Path(id)).await
}

#[utoipa::path(get, path = "/plans/{id}/state", params(("id" = String, Path)), responses((status = OK, body = PlanState)))]
async fn plan_state(State(server): State<Server>, Path(id): Path<String>) -> ApiResult<PlanState> {
    blocking(move || server.services.store.plan_state(&id)).await
}

async fn control(
    server: State<Server>,
    id: Path<String>,
    Passed(variables): Passed,
    control: Control,
) -> ApiResult<PlanState> {
    server.services.store.plan_state(&id)?;
    server.engine.control(&id, control, variables).await?;
    plan_state(server, id).await
}

#[utoipa::path(post, path = "/plans/{id}/answer", params(("id" = String, Path)), request_body = Answer,
    responses((status = OK, body = PlanState)))]
async fn answer_plan(
    server: State<Server>,
    id: Path<String>,
    passed: Passed,
    Json(answer): Json<Answer>,
) -> ApiResult<PlanState> {
    let Answer { question, text, approve } = answer;
    control(server, id, passed, Control::Answer { question, text, approve }).await
}

#[utoipa::path(post, path = "/plans/{id}/cancel", params(("id" = String, Path)), responses((status = OK, body = PlanState)))]
async fn cancel_plan(server: State<Server>, id: Path<String>, passed: Passed) -> ApiResult<PlanState> {
    control(server, id, passed, Control::Cancel).await
}

#[utoipa::path(post, path = "/plans/{id}/recover", params(("id" = String, Path)), responses((status = OK, body = PlanState)))]
async fn recover_plan(server: State<Server>, id: Path<String>, passed: Passed) -> ApiResult<PlanState> {
    control(server, id, passed, Control::Recover).await
}

/// The drafted contract as YAML.
#[utoipa::path(get, path = "/plans/{id}/contract", params(("id" = String, Path)), responses((status = OK, body = String)))]
async fn plan_contract(server: State<Server>, id: Path<String>) -> Result<String, ApiError> {
    let draft = plan_state(server, id).await?.0.draft;
    let draft =
        draft.ok_or_else(|| Failure::new(Code::NotFound, "This plan has no contract yet.", "Look at its state."))?;
    Ok(draft.contract.to_yaml()?)
}

/// Replace the draft. It is checked against the attachments, and still needs approval.
#[utoipa::path(put, path = "/plans/{id}/contract", params(("id" = String, Path)), request_body = ContractBody,
    responses((status = OK, body = PlanState)))]
async fn edit_contract(
    server: State<Server>,
    id: Path<String>,
    Json(body): Json<ContractBody>,
) -> ApiResult<PlanState> {
    server.runtime.redraft(&id, Contract::unchecked(body.contract)?).await?;
    plan_state(server, id).await
}

/// Freeze the contract and start its run. Approving twice gives the same run.
#[utoipa::path(post, path = "/plans/{id}/approve", params(("id" = String, Path)), request_body = Approval,
    responses((status = OK, body = RunState)))]
async fn approve_plan(
    server: State<Server>,
    Path(id): Path<String>,
    Passed(variables): Passed,
    Json(approval): Json<Approval>,
) -> ApiResult<RunState> {
    server.lifetime.admit_work()?;
    let run_id = server.runtime.approve(&id, approval.attended, variables).await?;
    run_state(server, Path(run_id)).await
}
