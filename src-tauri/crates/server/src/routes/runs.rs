//! Starting, listing and reading runs.

use axum::Json;
use axum::extract::{Path, Query, State};
use client::{Example, NewRun, Page};
use serde::Deserialize;
use store::LogQuery;
use study::{Candidate, Contract, Failure, RunState, Status, StorageContext, View};
use utoipa::IntoParams;

use super::{Paging, Routes, page, routes, whole};
use crate::error::{ApiError, ApiResult, blocking};
use crate::guard::Passed;
use crate::{Server, examples};

pub(super) fn routes() -> Routes {
    routes!(list_runs, create_run, run_state, run_contract, list_candidates, list_examples, run_example)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Choice {
    /// Words that each occur in the objective or in the id.
    q: Option<String>,
    #[param(inline)]
    status: Option<Status>,
    /// List the archived ones, which are otherwise hidden.
    archived: Option<bool>,
}

impl From<Choice> for LogQuery {
    fn from(Choice { q, status, archived }: Choice) -> Self {
        Self { runs: true, status, text: q, archived: archived.unwrap_or(false) }
    }
}

/// The newest first.
#[utoipa::path(get, path = "/runs", params(Paging, Choice), responses((status = OK, body = Page<RunState>)))]
async fn list_runs(
    State(server): State<Server>,
    paging: Query<Paging>,
    Query(choice): Query<Choice>,
) -> ApiResult<Page<RunState>> {
    blocking(move || server.services.store.logs(&choice.into(), paging.after, paging.limit()).map(page)).await
}

/// Run a written contract.
#[utoipa::path(post, path = "/runs", request_body = NewRun, responses((status = OK, body = RunState)))]
async fn create_run(server: State<Server>, Passed(variables): Passed, Json(run): Json<NewRun>) -> ApiResult<RunState> {
    server.lifetime.admit_work()?;
    let folder = std::path::Path::new(&run.folder);
    if !folder.is_absolute() {
        return Err(
            Failure::invalid_request("folder is not an absolute path.", "Give the contract's folder in full.").into()
        );
    }
    let contract = Contract::unchecked(run.contract)?;
    let id = server.runtime.start_run_on(run.executor, contract, folder, run.attended, variables).await?;
    run_state(server, Path(id)).await
}

#[utoipa::path(get, path = "/runs/{id}/state", params(("id" = String, Path)), responses((status = OK, body = RunState)))]
pub(super) async fn run_state(State(server): State<Server>, Path(id): Path<String>) -> ApiResult<RunState> {
    blocking(move || server.services.store.run_state(&id)).await
}

/// The frozen contract as YAML.
#[utoipa::path(get, path = "/runs/{id}/contract", params(("id" = String, Path)), responses((status = OK, body = String)))]
async fn run_contract(server: State<Server>, id: Path<String>) -> Result<String, ApiError> {
    Ok(run_state(server, id).await?.contract.to_yaml()?)
}

#[utoipa::path(get, path = "/runs/{id}/candidates", params(("id" = String, Path), Paging),
    responses((status = OK, body = Page<Candidate>)))]
async fn list_candidates(
    State(server): State<Server>,
    Path(id): Path<String>,
    paging: Query<Paging>,
) -> ApiResult<Page<Candidate>> {
    blocking(move || paging.items(&server, &id, View::Candidates)).await
}

#[utoipa::path(get, path = "/examples", responses((status = OK, body = Page<Example>)))]
async fn list_examples() -> ApiResult<Page<Example>> {
    Ok(Json(whole(examples::list()?)))
}

/// Run a bundled example, which needs no model.
#[utoipa::path(post, path = "/examples/{name}/run", params(("name" = String, Path)), responses((status = OK, body = RunState)))]
async fn run_example(
    server: State<Server>,
    Path(name): Path<String>,
    Passed(variables): Passed,
) -> ApiResult<RunState> {
    server.lifetime.admit_work()?;
    let folder = tempfile::tempdir().storage("unpack the example")?;
    let contract = examples::unpack(&name, folder.path())?;
    let id = server.runtime.start_run(contract, folder.path(), false, variables).await?;
    run_state(server, Path(id)).await
}
