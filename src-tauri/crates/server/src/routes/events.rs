//! Reading a log by pages. These routes take a plan's id as well as a run's.

use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use client::Page;
use jiff::Timestamp;
use serde::Deserialize;
use store::EventQuery;
use study::{Event, EventCounts, Failure, Filter, Result};
use tokio::time::{Instant, timeout_at};
use utoipa::IntoParams;

use super::{Paging, Routes, routes};
use crate::Server;
use crate::error::{ApiResult, blocking};

const LONGEST_WAIT_MS: u64 = 30_000;
const LONGEST_SEARCH: usize = 500;

pub(super) fn routes() -> Routes {
    routes!(list_events, count_events)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Search {
    /// Each of its words must begin a word of the event.
    q: Option<String>,
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Timestamp>,
    #[param(value_type = Option<String>, format = DateTime)]
    until: Option<Timestamp>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Reading {
    /// Without `after`, the page is the last one before this `seq`, and `has_more` says whether there are older events.
    before: Option<u64>,
    #[param(inline)]
    filter: Option<Filter>,
    /// Milliseconds to wait for an event if there is none yet, up to 30,000.
    wait: Option<u64>,
}

impl Search {
    fn query(self) -> Result<EventQuery> {
        if self.q.as_ref().is_some_and(|text| text.len() > LONGEST_SEARCH) {
            return Err(Failure::invalid_request("The search is longer than 500 bytes.", "Search for fewer words."));
        }
        Ok(EventQuery { text: self.q, since: self.since, until: self.until, ..EventQuery::default() })
    }
}

/// Events in order of `seq`.
#[utoipa::path(get, path = "/runs/{id}/events", params(("id" = String, Path), Paging, Reading, Search),
    responses((status = OK, body = Page<Event>)))]
async fn list_events(
    State(server): State<Server>,
    Path(id): Path<String>,
    paging: Query<Paging>,
    reading: Query<Reading>,
    Query(search): Query<Search>,
) -> ApiResult<Page<Event>> {
    let query = EventQuery { after: paging.after, before: reading.before, filter: reading.filter, ..search.query()? };
    let deadline = Instant::now() + Duration::from_millis(reading.wait.unwrap_or(0).min(LONGEST_WAIT_MS));
    let mut changes = server.services.store.changes();
    loop {
        let (store, log, query, limit) = (server.services.store.clone(), id.clone(), query.clone(), paging.limit());
        let (items, has_more) = blocking(move || store.events(&log, &query, limit)).await?.0;
        // A receiver that lagged may have missed this log's change, so it reads again too.
        let changed = async { while changes.recv().await.is_ok_and(|change| change.id != id) {} };
        let changed = server.lifetime.ended.run_until_cancelled(timeout_at(deadline, changed));
        if !items.is_empty() || Instant::now() >= deadline || changed.await != Some(Ok(())) {
            let next_after = items.last().map(|event| event.seq).or(paging.after);
            return Ok(Json(Page { items, has_more, next_after }));
        }
    }
}

/// How many events match, under each filter.
#[utoipa::path(get, path = "/runs/{id}/event-counts", params(("id" = String, Path), Search),
    responses((status = OK, body = EventCounts)))]
async fn count_events(
    State(server): State<Server>,
    Path(id): Path<String>,
    Query(search): Query<Search>,
) -> ApiResult<EventCounts> {
    blocking(move || server.services.store.count_events(&id, &search.query()?)).await
}
