//! Reading scripts, and the recipes that read the next file of a layout.

use attachments::Recipe;
use axum::Json;
use axum::extract::{Path, State};
use client::Page;
use serde::{Deserialize, Serialize};
use study::{Attachment, Failure, TableOptions};
use utoipa::ToSchema;

use super::{Routes, routes, whole};
use crate::Server;
use crate::error::{ApiResult, blocking};
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(list_recipes, save_recipe, remove_recipe, read_by_script)
}

/// The newest first, which is the order in which they are tried.
#[utoipa::path(get, path = "/recipes", responses((status = OK, body = Page<Recipe>)))]
async fn list_recipes(State(server): State<Server>) -> ApiResult<Page<Recipe>> {
    blocking(move || server.services.staging.recipes.list().map(whole)).await
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRecipe {
    pub name: String,
    /// The id of a staged table, whose options or script it keeps.
    pub attachment: String,
}

#[utoipa::path(post, path = "/recipes", request_body = NewRecipe, responses((status = OK, body = Recipe)))]
async fn save_recipe(State(server): State<Server>, Json(new): Json<NewRecipe>) -> ApiResult<Recipe> {
    blocking(move || server.services.staging.save_recipe(&new.name, &new.attachment)).await
}

/// Tables that it has read stay as they are.
#[utoipa::path(delete, path = "/recipes/{name}", responses((status = OK)))]
async fn remove_recipe(State(server): State<Server>, Path(name): Path<String>) -> ApiResult<()> {
    blocking(move || server.services.staging.recipes.remove(&name)).await
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ScriptToRun {
    /// Python that reads `inputs/cells.json` or `inputs/original`, and writes `outputs/table.csv`.
    pub code: String,
    /// How to read its table.
    #[serde(default)]
    pub options: TableOptions,
}

/// Runs a reading script in the sandbox. Its table has a new id, and takes the attachment's place in its draft.
#[utoipa::path(post, path = "/attachments/{id}/script", params(("id" = String, Path)), request_body = ScriptToRun,
    responses((status = OK, body = Attachment)))]
async fn read_by_script(
    State(server): State<Server>,
    Path(id): Path<String>,
    Passed(variables): Passed,
    Json(script): Json<ScriptToRun>,
) -> ApiResult<Attachment> {
    server.lifetime.admit_work()?;
    let in_use = server.lifetime.upkeep();
    // A task of its own outlives the request, to clear the job's folder.
    let reading = tokio::spawn(async move {
        let _in_use = in_use;
        server.runtime.read_by_script(&id, &script.code, script.options, &variables.unwrap_or_default()).await
    });
    Ok(Json(reading.await.map_err(Failure::internal)??))
}
