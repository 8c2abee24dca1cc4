//! Conversations, which the routes call plans.

use axum::Json;
use axum::extract::{Path, Query, State};
use client::{Answer, Approval, ContractBody, NewMessage, NewPlan, Page};
use engine::Control;
use runtime::{Opening, Saying};
use store::LogQuery;
use study::{
    Amounts, Autonomy, Budget, Code, Contract, ContractChoices, Entry, Failure, Increase, PlanState, RunState, View,
};

use super::controls::Once;
use super::runs::{Choice, run_state};
use super::{Paging, Routes, page, routes};
use crate::Server;
use crate::error::{ApiError, ApiResult, blocking};
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(
        list_plans,
        create_plan,
        usual_budget,
        plan_state,
        answer_plan,
        plan_contract,
        contract_choices,
        edit_contract,
        approve_plan,
        cancel_plan,
        recover_plan,
        list_entries,
        send_message,
        set_autonomy,
        retry_plan,
        resume_plan,
        add_plan_budget,
        interrupt_kernel,
        restart_kernel,
        archive_plan,
        unarchive_plan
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

/// Begin a conversation. No run exists until its contract is approved.
#[utoipa::path(post, path = "/plans", request_body = NewPlan, responses((status = OK, body = PlanState)))]
async fn create_plan(
    server: State<Server>,
    Passed(variables): Passed,
    Json(plan): Json<NewPlan>,
) -> ApiResult<PlanState> {
    server.lifetime.admit_work()?;
    let NewPlan {
        request,
        attachments,
        assume_defaults,
        approves_itself,
        budget,
        allow_publishing,
        follows,
        context,
        client,
    } = plan;
    let opening = Opening {
        autonomy: Autonomy { assume_defaults, approves_itself },
        budget,
        allow_publishing,
        follows,
        context,
        client,
    };
    let id = server.runtime.begin_conversation(Saying { text: request, attachments }, opening, variables).await?;
    plan_state(server, Path(id)).await
}

/// What each request of a conversation may spend, unless the conversation is begun with another budget.
#[utoipa::path(get, path = "/plans/usual-budget", responses((status = OK, body = Budget)))]
async fn usual_budget() -> Json<Budget> {
    Json(Budget::of_a_request())
}

#[utoipa::path(get, path = "/plans/{id}/state", params(("id" = String, Path)), responses((status = OK, body = PlanState)))]
async fn plan_state(State(server): State<Server>, Path(id): Path<String>) -> ApiResult<PlanState> {
    blocking(move || server.services.store.plan_state(&id)).await
}

pub(super) async fn control(
    server: State<Server>,
    id: Path<String>,
    Passed(variables): Passed,
    control: Control,
) -> ApiResult<PlanState> {
    server.services.store.plan_state(&id)?;
    if matches!(control, Control::Resume | Control::Recover | Control::Retry | Control::Use(_)) {
        server.lifetime.admit_work()?;
    }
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
    let Answer { question, text, approve, always } = answer;
    let open = server.services.store.plan_state(&id)?.standing.question.filter(|open| open.id == question);
    if let Some(call) = open.and_then(|open| open.call).filter(|_| approve && always) {
        connectors::Connectors::new(&server.services.folders).allow(&call.connector, &call.tool, true)?;
    }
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
    Ok(drafted(server, id).await?.to_yaml()?)
}

/// The metrics, deliverables and splits that an edit of the draft can choose from.
#[utoipa::path(get, path = "/plans/{id}/contract/choices", params(("id" = String, Path)),
    responses((status = OK, body = ContractChoices)))]
async fn contract_choices(server: State<Server>, id: Path<String>) -> ApiResult<ContractChoices> {
    let contract = drafted(server, id).await?;
    blocking(move || Ok(contract.choices())).await
}

async fn drafted(server: State<Server>, id: Path<String>) -> Result<Contract, ApiError> {
    let missing = || Failure::new(Code::NotFound, "This plan has no contract yet.", "Look at its state.");
    Ok(plan_state(server, id).await?.0.draft.ok_or_else(missing)?.contract)
}

/// Replace the draft. It is checked against the attachments, and still needs approval.
#[utoipa::path(put, path = "/plans/{id}/contract", params(("id" = String, Path)), request_body = ContractBody,
    responses((status = OK, body = PlanState)))]
async fn edit_contract(
    server: State<Server>,
    id: Path<String>,
    Json(body): Json<ContractBody>,
) -> ApiResult<PlanState> {
    server.runtime.redraft(&id, Contract::unchecked(body.contract)?, body.sha256.as_deref()).await?;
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
    let run_id = server.runtime.approve(&id, approval.sha256.as_deref(), approval.attended, variables).await?;
    run_state(server, Path(run_id)).await
}

/// What was said and done, in order. An entry's cursor is its position, counted from 1.
#[utoipa::path(get, path = "/plans/{id}/entries", params(("id" = String, Path), Paging), responses((status = OK, body = Page<Entry>)))]
async fn list_entries(
    State(server): State<Server>,
    Path(id): Path<String>,
    paging: Query<Paging>,
) -> ApiResult<Page<Entry>> {
    blocking(move || paging.items(&server, &id, View::Entries)).await
}

/// The model reads it at its next turn. It stands for an answer to an open question, and turns down a draft.
#[utoipa::path(post, path = "/plans/{id}/messages", params(("id" = String, Path)), request_body = NewMessage,
    responses((status = OK, body = PlanState)))]
async fn send_message(
    server: State<Server>,
    id: Path<String>,
    Passed(variables): Passed,
    Json(message): Json<NewMessage>,
) -> ApiResult<PlanState> {
    server.lifetime.admit_work()?;
    server.runtime.say(&id, Saying { text: message.text, attachments: message.attachments }, variables).await?;
    plan_state(server, id).await
}

/// Say what the conversation may do without asking.
#[utoipa::path(post, path = "/plans/{id}/autonomy", params(("id" = String, Path)), request_body = Autonomy,
    responses((status = OK, body = PlanState)))]
async fn set_autonomy(
    server: State<Server>,
    id: Path<String>,
    passed: Passed,
    Json(autonomy): Json<Autonomy>,
) -> ApiResult<PlanState> {
    control(server, id, passed, Control::Allow(autonomy)).await
}

/// Go on with a request that failed or was stopped. Nothing that was said or done is lost.
#[utoipa::path(post, path = "/plans/{id}/retry", params(("id" = String, Path)), responses((status = OK, body = PlanState)))]
async fn retry_plan(server: State<Server>, id: Path<String>, passed: Passed) -> ApiResult<PlanState> {
    control(server, id, passed, Control::Retry).await
}

/// Go on from `BUDGET_EXHAUSTED` after an increase.
#[utoipa::path(post, path = "/plans/{id}/resume", params(("id" = String, Path)), responses((status = OK, body = PlanState)))]
async fn resume_plan(server: State<Server>, id: Path<String>, passed: Passed) -> ApiResult<PlanState> {
    control(server, id, passed, Control::Resume).await
}

/// Add finite amounts to the budget of the present request.
#[utoipa::path(post, path = "/plans/{id}/budget", params(("id" = String, Path), Once), request_body = Amounts,
    responses((status = OK, body = PlanState)))]
async fn add_plan_budget(
    server: State<Server>,
    id: Path<String>,
    passed: Passed,
    Query(Once { request_id }): Query<Once>,
    Json(amounts): Json<Amounts>,
) -> ApiResult<PlanState> {
    control(server, id, passed, Control::AddBudget(Increase { amounts, request_id })).await
}

/// Interrupt the cell that is running. The model is told, and goes on.
#[utoipa::path(post, path = "/plans/{id}/interrupt", params(("id" = String, Path)), responses((status = OK, body = PlanState)))]
async fn interrupt_kernel(server: State<Server>, id: Path<String>) -> ApiResult<PlanState> {
    server.engine.stop_jobs(&id, None).await?;
    plan_state(server, id).await
}

/// End the kernel. The next cell gets a new one, which is rebuilt from the earlier cells.
#[utoipa::path(post, path = "/plans/{id}/restart-kernel", params(("id" = String, Path)), responses((status = OK, body = PlanState)))]
async fn restart_kernel(server: State<Server>, id: Path<String>) -> ApiResult<PlanState> {
    server.services.store.plan_state(&id)?;
    server.services.stop_kernels(Some(&id)).await;
    plan_state(server, id).await
}

/// Hide the conversation from the list. Nothing is deleted.
#[utoipa::path(post, path = "/plans/{id}/archive", params(("id" = String, Path)), responses((status = OK, body = PlanState)))]
async fn archive_plan(server: State<Server>, id: Path<String>) -> ApiResult<PlanState> {
    server.services.store.set_archived(&id, true).await?;
    plan_state(server, id).await
}

/// List the conversation again.
#[utoipa::path(post, path = "/plans/{id}/unarchive", params(("id" = String, Path)), responses((status = OK, body = PlanState)))]
async fn unarchive_plan(server: State<Server>, id: Path<String>) -> ApiResult<PlanState> {
    server.services.store.set_archived(&id, false).await?;
    plan_state(server, id).await
}
