//! The Control API, which also serves the UI.

mod error;
mod examples;
mod guard;
mod interface;
mod lifetime;
mod routes;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn_with_state, map_response};
use axum::serve::ListenerExt;
use client::{Address, Lock};
use engine::Engine;
use host::Folders;
use study::{Code, Failure, Result};
use tokio::net::TcpListener;
use utoipa_swagger_ui::SwaggerUi;

pub use routes::attachments::{AttachmentList, PathToAttach};
pub use routes::openapi;
pub use routes::usage::UsageReport;

use crate::lifetime::Lifetime;

pub struct Options {
    /// With 0, a free one.
    pub port: u16,
    /// Stop after a few idle minutes.
    pub on_demand: bool,
    /// Serve the UI from this folder, not from the binary.
    pub ui_folder: Option<PathBuf>,
}

/// What every route has.
#[derive(Clone)]
struct Runtime {
    engine: Arc<Engine>,
    lifetime: Arc<Lifetime>,
    token: Arc<str>,
    options: Arc<Options>,
}

/// Owns the data directory until it is told to stop. `ready` is called once clients can find it.
pub async fn serve(folders: &Folders, options: Options, ready: impl FnOnce(&Address)) -> Result<()> {
    let lock = Lock::acquire(folders)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).await.map_err(|cause| {
        let message = format!("Port {} cannot be used: {cause}", options.port);
        Failure::new(Code::RuntimeUnavailable, message, "Choose another with --port, or a free one with --port 0.")
    })?;
    let runtime = Runtime {
        engine: Engine::open(folders).await?,
        lifetime: Arc::default(),
        token: hex::encode(rand::random::<[u8; 32]>()).into(),
        options: Arc::new(options),
    };
    let url = format!("http://{}", listener.local_addr().map_err(Failure::internal)?);
    ready(&lock.publish(&url, &runtime.token)?);
    // Small replies and events would otherwise wait for the previous packet's acknowledgement.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let serving = tokio::spawn(axum::serve(listener, application(&runtime)).into_future());
    runtime.lifetime.until_its_end(&runtime.engine, runtime.options.on_demand).await;
    lock.withdraw();
    serving.abort();
    // Drivers write until the process ends, so the lock must last as long.
    std::mem::forget(lock);
    Ok(())
}

fn application(runtime: &Runtime) -> Router {
    let docs = SwaggerUi::new("/api/v1/docs")
        .config(utoipa_swagger_ui::Config::from("/api/v1/openapi.json").validator_url("none"));
    Router::from(routes::all())
        .merge(docs)
        .fallback(interface::serve)
        .layer(from_fn_with_state(runtime.clone(), guard::require_token))
        .layer(map_response(error::as_json))
        .layer(guard::cors())
        .layer(axum::middleware::from_fn(guard::require_local))
        .with_state(runtime.clone())
}
