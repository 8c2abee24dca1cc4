//! Server-sent events. A stream reads the log at its reader's pace, so a slow one holds nobody up and misses nothing.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::http::header::CACHE_CONTROL;
use axum::response::sse::{Event as Message, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use client::{Changed, Preview};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::json;
use store::EventQuery;
use tokio::sync::broadcast::error::TryRecvError;
use utoipa::IntoParams;

use super::{Routes, routes};
use crate::Server;
use crate::error::{ApiError, blocking};

const HEARTBEAT: Duration = Duration::from_secs(15);
const PREVIEW_EVERY: Duration = Duration::from_millis(150);
const EVENTS_AT_ONCE: usize = 500;

pub(super) fn routes() -> Routes {
    routes!(run_stream, window_stream)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Cursor {
    /// The last `seq` that the reader has. A `Last-Event-ID` header takes its place.
    after: Option<u64>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Watched {
    /// The plan or run whose events and previews to send.
    log: Option<String>,
}

/// A plan's or a run's events, each with its `seq` as `id`.
#[utoipa::path(get, path = "/runs/{id}/stream", params(("id" = String, Path), Cursor),
    responses((status = OK, content_type = "text/event-stream", body = String)))]
async fn run_stream(
    State(server): State<Server>,
    Path(id): Path<String>,
    Query(cursor): Query<Cursor>,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    stream(server, Some(id), cursor, &headers, false)
}

/// All that a window needs: one log's events and `preview` messages, a `changed` message for every plan and run, and
/// `lagged` where some of those were missed.
#[utoipa::path(get, path = "/stream", params(Watched, Cursor),
    responses((status = OK, content_type = "text/event-stream", body = String)))]
async fn window_stream(
    State(server): State<Server>,
    Query(watched): Query<Watched>,
    Query(cursor): Query<Cursor>,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    stream(server, watched.log, cursor, &headers, true)
}

fn named(name: &str, data: serde_json::Value) -> Message {
    Message::default().event(name).data(data.to_string())
}

fn stream(
    server: Server,
    log: Option<String>,
    cursor: Cursor,
    headers: &HeaderMap,
    for_window: bool,
) -> Result<Response, ApiError> {
    let resumed = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let mut after = resumed.or(cursor.after).unwrap_or(0);
    let mut changes = server.services.store.changes();
    log.as_ref().map(|id| server.services.store.counts(id)).transpose()?;
    let (permit, ended) = (server.lifetime.limits.admit_stream()?, server.lifetime.ended.clone());
    let messages = async_stream::stream! {
        let _in_use = (server.lifetime.in_use(), permit);
        // Some clients report a stream as open only once its body has begun.
        yield Message::default().comment("open");
        let (mut is_behind, mut previews) = (true, HashMap::new());
        loop {
            if let Some(id) = log.clone().filter(|_| is_behind) {
                let (store, query) = (server.services.store.clone(), EventQuery { after: Some(after), ..EventQuery::default() });
                let Ok(axum::Json((events, has_more))) = blocking(move || store.events(&id, &query, EVENTS_AT_ONCE)).await else { return };
                is_behind = has_more;
                for event in events {
                    after = event.seq;
                    yield Message::default().id(after.to_string()).data(json!(event).to_string());
                }
            } else {
                is_behind = false;
            }
            let previewed = log.as_ref().filter(|_| for_window);
            let live: HashMap<_, _> = previewed.into_iter().flat_map(|id| server.engine.live_replies(id)).collect();
            for (call, text) in live.iter().filter(|&(call, text)| previews.get(call) != Some(text)) {
                yield named("preview", json!(Preview { call: call.clone(), text: text.clone() }));
            }
            previews = live;
            let may_preview = previewed.is_some() && server.engine.is_busy();
            let mut next = tokio::select! {
                biased;
                change = changes.recv() => change.map_err(|_| TryRecvError::Lagged(0)),
                () = std::future::ready(()), if is_behind => continue,
                () = tokio::time::sleep(PREVIEW_EVERY), if may_preview => continue,
            };
            loop {
                match next {
                    Ok(change) => {
                        is_behind |= log.as_ref() == Some(&change.id);
                        if for_window && change.state_changed {
                            yield named("changed", json!(Changed { id: change.id, status: change.status }));
                        }
                    }
                    Err(TryRecvError::Lagged(_)) => {
                        is_behind = true;
                        if for_window {
                            yield named("lagged", json!({}));
                        }
                    }
                    Err(_) => break,
                }
                next = changes.try_recv();
            }
        }
    };
    let messages = messages.take_until(ended.cancelled_owned()).map(Ok::<_, Infallible>);
    let unbuffered = [(CACHE_CONTROL.as_str(), "no-cache, no-transform"), ("x-accel-buffering", "no")];
    Ok((unbuffered, Sse::new(messages).keep_alive(KeepAlive::new().interval(HEARTBEAT))).into_response())
}
