//! Plans: from a request to an approved contract.

use axum::Json;
use axum::extract::{Path, Query, State};
use client::{Answer, Approval, ContractBody, NewPlan, Page};
use engine::{Control, PlanRequest};
use store::LogQuery;
use study::{Code, Contract, Failure, PlanState, RunState};

use super::runs::{Choice, run_state};
use super::{Paging, Routes, page, routes};
use crate::Runtime;
use crate::error::{ApiError, Reply, blocking};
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
    State(runtime): State<Runtime>,
    paging: Query<Paging>,
    Query(choice): Query<Choice>,
) -> Reply<Page<PlanState>> {
    let query = LogQuery { runs: false, ..choice.into() };
    blocking(move || runtime.engine.store.logs(&query, paging.after, paging.limit()).map(page)).await
}

/// Ask the model to draft a contract. No run exists until it is approved.
#[utoipa::path(post, path = "/plans", request_body = NewPlan, responses((status = OK, body = PlanState)))]
async fn create_plan(
    runtime: State<Runtime>,
    Passed(variables): Passed,
    Json(plan): Json<NewPlan>,
) -> Reply<PlanState> {
    runtime.lifetime.admit_work()?;
    let NewPlan { request, attachments, assume_defaults, allow_publishing, follows, context } = plan;
    let id = runtime
        .engine
        .start_plan(
            PlanRequest { request, attachments, assume_defaults, allow_publishing, follows, context },
            variables,
        )
        .await?;
    plan_state(runtime, Path(id)).await
}

#[utoipa::path(get, path = "/plans/{id}/state", params(("id" = String, Path)), responses((status = OK, body = PlanState)))]
async fn plan_state(State(runtime): State<Runtime>, Path(id): Path<String>) -> Reply<PlanState> {
    blocking(move || runtime.engine.store.plan_state(&id)).await
}

async fn control(
    runtime: State<Runtime>,
    id: Path<String>,
    Passed(variables): Passed,
    control: Control,
) -> Reply<PlanState> {
    runtime.engine.store.plan_state(&id)?;
    runtime.engine.control(&id, control, variables).await?;
    plan_state(runtime, id).await
}

#[utoipa::path(post, path = "/plans/{id}/answer", params(("id" = String, Path)), request_body = Answer,
    responses((status = OK, body = PlanState)))]
async fn answer_plan(
    runtime: State<Runtime>,
    id: Path<String>,
    passed: Passed,
    Json(answer): Json<Answer>,
) -> Reply<PlanState> {
    let Answer { question, text, approve } = answer;
    control(runtime, id, passed, Control::Answer { question, text, approve }).await
}

#[utoipa::path(post, path = "/plans/{id}/cancel", params(("id" = String, Path)), responses((status = OK, body = PlanState)))]
async fn cancel_plan(runtime: State<Runtime>, id: Path<String>, passed: Passed) -> Reply<PlanState> {
    control(runtime, id, passed, Control::Cancel).await
}

#[utoipa::path(post, path = "/plans/{id}/recover", params(("id" = String, Path)), responses((status = OK, body = PlanState)))]
async fn recover_plan(runtime: State<Runtime>, id: Path<String>, passed: Passed) -> Reply<PlanState> {
    control(runtime, id, passed, Control::Recover).await
}

/// The drafted contract as YAML.
#[utoipa::path(get, path = "/plans/{id}/contract", params(("id" = String, Path)), responses((status = OK, body = String)))]
async fn plan_contract(runtime: State<Runtime>, id: Path<String>) -> Result<String, ApiError> {
    let draft = plan_state(runtime, id).await?.0.draft;
    let draft =
        draft.ok_or_else(|| Failure::new(Code::NotFound, "This plan has no contract yet.", "Look at its state."))?;
    Ok(draft.contract.to_yaml()?)
}

/// Replace the draft. It is checked against the attachments, and still needs approval.
#[utoipa::path(put, path = "/plans/{id}/contract", params(("id" = String, Path)), request_body = ContractBody,
    responses((status = OK, body = PlanState)))]
async fn edit_contract(runtime: State<Runtime>, id: Path<String>, Json(body): Json<ContractBody>) -> Reply<PlanState> {
    runtime.engine.redraft(&id, Contract::unchecked(body.contract)?).await?;
    plan_state(runtime, id).await
}

/// Freeze the contract and start its run. Approving twice gives the same run.
#[utoipa::path(post, path = "/plans/{id}/approve", params(("id" = String, Path)), request_body = Approval,
    responses((status = OK, body = RunState)))]
async fn approve_plan(
    runtime: State<Runtime>,
    Path(id): Path<String>,
    Passed(variables): Passed,
    Json(approval): Json<Approval>,
) -> Reply<RunState> {
    runtime.lifetime.admit_work()?;
    let run_id = runtime.engine.approve(&id, approval.attended, variables).await?;
    run_state(runtime, Path(run_id)).await
}
