//! Model calls. These routes take a plan's id as well as a run's.

use axum::extract::{Path, Query, State};
use client::{CallDetail, Page};
use gate::Prompt;
use study::{ModelCall, View};

use super::{Paging, Routes, routes};
use crate::Runtime;
use crate::error::{Reply, blocking};

pub(super) fn routes() -> Routes {
    routes!(list_calls, call_detail)
}

#[utoipa::path(get, path = "/runs/{id}/model-calls", params(("id" = String, Path), Paging),
    responses((status = OK, body = Page<ModelCall>)))]
async fn list_calls(
    State(runtime): State<Runtime>,
    Path(id): Path<String>,
    paging: Query<Paging>,
) -> Reply<Page<ModelCall>> {
    blocking(move || paging.items(&runtime, &id, View::Calls)).await
}

/// The exact prompt and reply.
#[utoipa::path(get, path = "/runs/{id}/model-calls/{call}", params(("id" = String, Path), ("call" = String, Path)),
    responses((status = OK, body = CallDetail)))]
async fn call_detail(State(runtime): State<Runtime>, Path((id, call)): Path<(String, String)>) -> Reply<CallDetail> {
    blocking(move || {
        let (engine, blobs) = (&runtime.engine, &runtime.engine.store.blobs);
        let call: ModelCall = engine.store.item(&id, View::Calls, &call)?;
        let prompt: Prompt = blobs.read_json(&call.prompt)?;
        Ok(CallDetail {
            system: prompt.system().to_owned(),
            prompt: prompt.text().to_owned(),
            schema: prompt.schema().clone(),
            transcript: call.transcript.map(|blob| blobs.read_json(&blob)).transpose()?,
            answer: call.answer.map(|blob| blobs.read_json(&blob)).transpose()?,
            live_text: engine.live_replies(&id).into_iter().find(|(live, _)| *live == call.id).map(|(_, text)| text),
        })
    })
    .await
}
