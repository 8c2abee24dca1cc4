//! The runtime itself: health, schema, draining and stopping.

use axum::Json;
use axum::extract::{Query, State};
use client::{Drain, Health, Shutdown};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{Routes, routes};
use crate::Server;

pub(super) fn routes() -> Routes {
    routes!(health, schema, drain_state, drain, end_drain, stop)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Challenge {
    /// Random text, for which the reply holds a `proof`.
    challenge: Option<String>,
}

#[utoipa::path(get, path = "/health", params(Challenge), security(()), responses((status = OK, body = Health)))]
async fn health(State(server): State<Server>, Query(asked): Query<Challenge>) -> Json<Health> {
    let proof = asked.challenge.map(|challenge| client::proof(&challenge, &server.secrets.token));
    Json(Health { proof, ..health_of(&server) })
}

fn health_of(server: &Server) -> Health {
    Health {
        status: if server.lifetime.is_draining() { "draining" } else { "ok" }.to_owned(),
        mode: if server.options.on_demand { "on_demand" } else { "foreground" }.to_owned(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        build: if cfg!(debug_assertions) { "debug" } else { "release" }.to_owned(),
        host: server.host.to_string(),
        instance: server.secrets.instance.clone(),
        proof: None,
    }
}

/// This schema.
#[utoipa::path(get, path = "/openapi.json", security(()), responses((status = OK, body = Object)))]
async fn schema() -> Json<utoipa::openapi::OpenApi> {
    Json(super::openapi())
}

/// What a drain waits for, or would.
#[utoipa::path(get, path = "/drain", responses((status = OK, body = Drain)))]
async fn drain_state(server: State<Server>) -> Json<Drain> {
    Json(Drain { waits_for: server.lifetime.waits_for(&server.engine) })
}

/// Refuse new work, while running work goes on.
#[utoipa::path(post, path = "/drain", responses((status = OK, body = Health)))]
async fn drain(server: State<Server>) -> Json<Health> {
    server.lifetime.set_draining(true);
    Json(health_of(&server))
}

/// Take new work again.
#[utoipa::path(delete, path = "/drain", responses((status = OK, body = Health)))]
async fn end_drain(server: State<Server>) -> Json<Health> {
    server.lifetime.set_draining(false);
    Json(health_of(&server))
}

/// Stop the runtime. A run that is still going can be recovered later.
#[utoipa::path(post, path = "/stop", request_body = Shutdown, responses((status = OK, body = Health)))]
async fn stop(server: State<Server>, Json(shutdown): Json<Shutdown>) -> Json<Health> {
    server.lifetime.stop(shutdown.drain);
    Json(health_of(&server))
}
