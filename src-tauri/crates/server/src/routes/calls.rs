//! Model calls. These routes take a plan's id as well as a run's.

use axum::extract::{Path, Query, State};
use client::{CallDetail, Page};
use gate::Prompt;
use study::{ModelCall, View};

use super::{Paging, Routes, routes};
use crate::Server;
use crate::error::{ApiResult, blocking};

pub(super) fn routes() -> Routes {
    routes!(list_calls, call_detail)
}

#[utoipa::path(get, path = "/runs/{id}/model-calls", params(("id" = String, Path), Paging),
    responses((status = OK, body = Page<ModelCall>)))]
async fn list_calls(
    State(server): State<Server>,
    Path(id): Path<String>,
    paging: Query<Paging>,
) -> ApiResult<Page<ModelCall>> {
    blocking(move || paging.items(&server, &id, View::Calls)).await
}

/// The exact prompt and reply.
#[utoipa::path(get, path = "/runs/{id}/model-calls/{call}", params(("id" = String, Path), ("call" = String, Path)),
    responses((status = OK, body = CallDetail)))]
async fn call_detail(State(server): State<Server>, Path((id, call)): Path<(String, String)>) -> ApiResult<CallDetail> {
    blocking(move || {
        let blobs = &server.services.store.blobs;
        let call: ModelCall = server.services.store.item(&id, View::Calls, &call)?;
        let prompt: Prompt = blobs.read_json(&call.prompt)?;
        Ok(CallDetail {
            system: prompt.system().to_owned(),
            prompt: prompt.text().to_owned(),
            schema: prompt.schema().clone(),
            transcript: call.transcript.map(|blob| blobs.read_json(&blob)).transpose()?,
            answer: call.answer.map(|blob| blobs.read_json(&blob)).transpose()?,
            live_text: server
                .engine
                .live_replies(&id)
                .into_iter()
                .find(|(live, _)| *live == call.id)
                .map(|(_, text)| text),
        })
    })
    .await
}
