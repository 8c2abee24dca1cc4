//! A run's jobs, with what they use and print.

use std::io::{Read, Seek, SeekFrom};

use axum::extract::{Path, Query, State};
use client::{JobUsage, JobView, Output, Page};
use jiff::Timestamp;
use jobs::JobState;
use serde::Deserialize;
use study::{Event, Job, Result, StorageContext, View};
use utoipa::{IntoParams, ToSchema};

use super::{Paging, Routes, routes, whole};
use crate::Server;
use crate::error::{ApiResult, blocking};

const QUIET_SECONDS: f64 = 60.0;
const USUAL_RANGE: u64 = 64 << 10;
const LONGEST_RANGE: u64 = 1 << 20;
const POINTS_OF_A_CURVE: u64 = 1000;

pub(super) fn routes() -> Routes {
    routes!(list_jobs, job_output, job_progress)
}

#[utoipa::path(get, path = "/runs/{id}/jobs", params(("id" = String, Path), Paging), responses((status = OK, body = Page<JobView>)))]
async fn list_jobs(
    State(server): State<Server>,
    Path(id): Path<String>,
    paging: Query<Paging>,
) -> ApiResult<Page<JobView>> {
    blocking(move || {
        let Page { items, has_more, next_after } = paging.items(&server, &id, View::Jobs)?;
        let has_chosen = server.services.store.run_state(&id).is_ok_and(|state| state.chosen.is_some());
        let view = |job: Job| JobView {
            live: usage(&server, &id, &job),
            vital: job.start.is_vital(has_chosen),
            stops_with_all: job.start.stops_with_all(),
            job,
        };
        let items = items.into_iter().map(view).collect();
        Ok(Page { items, has_more, next_after })
    })
    .await
}

fn usage(server: &Server, id: &str, job: &Job) -> Option<JobUsage> {
    let folder = job.status.is_open().then(|| server.services.job_folder(id, &job.start.id))?;
    let JobState::Running(usage) = server.services.executor.poll(&folder) else { return None };
    let since = |milliseconds| (Timestamp::now().as_millisecond() - milliseconds) as f64 / 1000.0;
    let silent_seconds = usage.last_output_ms.map_or(usage.seconds, since).max(0.0);
    Some(JobUsage {
        seconds: usage.seconds,
        cpu_seconds: usage.cpu_seconds,
        memory_mib: usage.memory_bytes as f64 / f64::from(1 << 20),
        silent_seconds,
        quiet: silent_seconds >= QUIET_SECONDS,
    })
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum OutputStream {
    #[default]
    Stdout,
    Stderr,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Range {
    #[param(inline)]
    stream: Option<OutputStream>,
    /// In bytes. Left out, the range is the end of the output.
    offset: Option<u64>,
    /// In bytes: 64 KiB by default, and 1 MiB at most.
    limit: Option<u64>,
}

/// A range of what a job has printed, also while it runs.
#[utoipa::path(get, path = "/runs/{id}/jobs/{job}/output", params(("id" = String, Path), ("job" = String, Path), Range),
    responses((status = OK, body = Output)))]
async fn job_output(
    State(server): State<Server>,
    Path((id, job)): Path<(String, String)>,
    range: Query<Range>,
) -> ApiResult<Output> {
    blocking(move || {
        let job: Job = server.services.store.item(&id, View::Jobs, &job)?;
        let (stream, stored) = match range.stream.unwrap_or_default() {
            OutputStream::Stdout => (jobs::Stream::Stdout, &job.result.stdout),
            OutputStream::Stderr => (jobs::Stream::Stderr, &job.result.stderr),
        };
        let live = || jobs::log_path(&server.services.job_folder(&id, &job.start.id), stream);
        read_range(&stored.as_ref().map_or_else(live, |blob| server.services.store.blobs.path(blob)), &range)
    })
    .await
}

fn read_range(path: &std::path::Path, range: &Range) -> Result<Output> {
    // A job that has printed nothing has no file.
    let size = path.metadata().map_or(0, |file| file.len());
    let limit = range.limit.unwrap_or(USUAL_RANGE).clamp(4, LONGEST_RANGE);
    let start = range.offset.unwrap_or(size.saturating_sub(limit)).min(size);
    let mut bytes = Vec::new();
    if start < size {
        let mut file = std::fs::File::open(path).storage("read a job's output")?;
        let read =
            file.seek(SeekFrom::Start(start)).and_then(|_| file.take(limit.min(size - start)).read_to_end(&mut bytes));
        read.storage("read a job's output")?;
    }
    // A character that the range cuts in two belongs to the next range.
    if start + (bytes.len() as u64) < size {
        bytes.truncate(bytes.len() - bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len()));
    }
    Ok(Output { text: String::from_utf8_lossy(&bytes).into_owned(), start, end: start + bytes.len() as u64, size })
}

/// A job's `job.progress` events, evenly thinned to at most 1,000.
#[utoipa::path(get, path = "/runs/{id}/jobs/{job}/progress", params(("id" = String, Path), ("job" = String, Path)),
    responses((status = OK, body = Page<Event>)))]
async fn job_progress(State(server): State<Server>, Path((id, job)): Path<(String, String)>) -> ApiResult<Page<Event>> {
    let store = server.services.store.clone();
    blocking(move || store.progress_of(&id, &store.item(&id, View::Jobs, &job)?, POINTS_OF_A_CURVE).map(whole)).await
}
