//! Benchmarks: checking, starting and stopping one, and reading its report.

use axum::Json;
use axum::extract::{Path, Query, State};
use client::Page;
use operations::benchmark::{Benchmark, BenchmarkRequest, Outline, SuiteCopy};
use operations::{Checkup, Operations};
use serde::Deserialize;
use study::Failure;
use utoipa::IntoParams;

use super::{Routes, routes, whole};
use crate::Server;
use crate::error::{ApiResult, blocking};
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(
        list_benchmarks,
        start_benchmark,
        outline_benchmark,
        prepare_benchmark,
        copy_suite,
        benchmark,
        stop_benchmark
    )
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Which {
    /// With true, only those that are running.
    running: Option<bool>,
}

/// Those that were run from this data directory, the latest first.
#[utoipa::path(get, path = "/benchmarks", params(Which), responses((status = OK, body = Page<Benchmark>)))]
async fn list_benchmarks(State(server): State<Server>, Query(which): Query<Which>) -> ApiResult<Page<Benchmark>> {
    let list = if which.running == Some(true) { Operations::running_benchmarks } else { Operations::benchmarks };
    blocking(move || Ok(whole(list(&server.operations)))).await
}

/// Start a benchmark, or resume it in its result folder. It goes on after the reply.
#[utoipa::path(post, path = "/benchmarks", request_body = BenchmarkRequest, responses((status = OK, body = Benchmark)))]
async fn start_benchmark(
    State(server): State<Server>,
    Passed(variables): Passed,
    Json(request): Json<BenchmarkRequest>,
) -> ApiResult<Benchmark> {
    server.lifetime.admit_work()?;
    blocking(move || {
        let Server { operations, lifetime, .. } = server;
        let pass = operations.open_benchmark(request)?;
        let report = operations.benchmark(pass.id());
        tokio::spawn(pass.run(variables.unwrap_or_default(), move || !lifetime.is_draining()));
        report
    })
    .await
}

/// The spec's tasks and seeds, how many trials the request asks for, and the most that they could cost.
#[utoipa::path(post, path = "/benchmarks/outline", request_body = BenchmarkRequest, responses((status = OK, body = Outline)))]
async fn outline_benchmark(State(server): State<Server>, Json(request): Json<BenchmarkRequest>) -> ApiResult<Outline> {
    blocking(move || server.operations.outline_benchmark(&request)).await
}

/// Try each task's data and dependencies. It calls no model, and makes no result folder.
#[utoipa::path(post, path = "/benchmarks/prepare", request_body = BenchmarkRequest, responses((status = OK, body = Checkup)))]
async fn prepare_benchmark(
    State(server): State<Server>,
    Passed(variables): Passed,
    Json(request): Json<BenchmarkRequest>,
) -> ApiResult<Checkup> {
    server.lifetime.admit_work()?;
    let (in_use, variables) = (server.lifetime.upkeep(), variables.unwrap_or_default());
    // A caller that goes away must not take a scratch folder from under its jobs.
    let checking = async move { (server.operations.prepare_benchmark(&request, &variables).await, in_use).0 };
    Ok(Json(tokio::spawn(checking).await.map_err(Failure::internal)??))
}

/// Write the shipped suite into a new or empty folder. The reply has the path of its spec.
#[utoipa::path(post, path = "/benchmarks/suite", request_body = SuiteCopy, responses((status = OK, body = SuiteCopy)))]
async fn copy_suite(Json(folder): Json<SuiteCopy>) -> ApiResult<SuiteCopy> {
    blocking(move || folder.write()).await
}

#[utoipa::path(get, path = "/benchmarks/{id}", params(("id" = String, Path)), responses((status = OK, body = Benchmark)))]
async fn benchmark(State(server): State<Server>, Path(id): Path<String>) -> ApiResult<Benchmark> {
    blocking(move || server.operations.benchmark(&id)).await
}

/// Pause the trial at work, and start no other.
#[utoipa::path(post, path = "/benchmarks/{id}/stop", params(("id" = String, Path)), responses((status = OK, body = Benchmark)))]
async fn stop_benchmark(State(server): State<Server>, Path(id): Path<String>) -> ApiResult<Benchmark> {
    blocking(move || server.operations.stop_benchmark(&id)).await
}
