//! The Control API, which also serves the UI.

mod error;
mod examples;
mod guard;
mod interface;
mod lifetime;
mod limits;
mod routes;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::{from_fn_with_state, map_response};
use axum::serve::ListenerExt;
use client::{Address, CodeRequest, Lock};
use engine::{Engine, Services};
use host::Folders;
use operations::Operations;
use runtime::Runtime;
use study::{Code, Failure, Result};
use tokio::net::TcpListener;
use utoipa_swagger_ui::SwaggerUi;

pub use routes::attachments::{AttachmentList, PathToAttach};
pub use routes::openapi;
pub use routes::recipes::{NewRecipe, ScriptToRun};
pub use routes::usage::UsageReport;

use crate::lifetime::{LAST_REPLIES, Lifetime};
use crate::routes::sign_in::Secrets;

pub struct Options {
    /// With 0, a free one.
    pub port: u16,
    /// Stop after a few idle minutes.
    pub on_demand: bool,
    /// Go on when the terminal goes, as that of an SSH session does when the laptop sleeps.
    pub outlives_terminal: bool,
    /// Serve the UI from this folder, not from the binary.
    pub ui_folder: Option<PathBuf>,
}

/// What every route has.
#[derive(Clone)]
struct Server {
    services: Arc<Services>,
    engine: Arc<Engine>,
    runtime: Arc<Runtime>,
    operations: Arc<Operations>,
    lifetime: Arc<Lifetime>,
    secrets: Arc<Secrets>,
    host: Arc<str>,
    options: Arc<Options>,
}

/// Owns the data directory until it is told to stop. `ready` is called once clients can find it, and may ask for a
/// sign-in code.
pub async fn serve(
    folders: &Folders,
    options: Options,
    ready: impl FnOnce(&Address, &dyn Fn() -> String),
) -> Result<()> {
    if options.outlives_terminal {
        lifetime::ignore_hangups();
    }
    let mut lock = Lock::acquire(folders)?;
    operations::logging::start(folders, !options.on_demand);
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).map_err(|cause| {
        let message = format!("Port {} cannot be used: {cause}", options.port);
        Failure::new(Code::RuntimeUnavailable, message, "Choose another with --port, or a free one with --port 0.")
    })?;
    listener.set_nonblocking(true).map_err(Failure::internal)?;
    let url = format!("http://{}", listener.local_addr().map_err(Failure::internal)?);
    let secrets = Secrets::new();
    let mut server = Server::open(folders, secrets.clone(), Arc::new(options)).await?;
    ready(&lock.publish(&url, &secrets.token)?, &|| secrets.new_code(&CodeRequest::default()).code);
    tracing::info!("version {} started", env!("CARGO_PKG_VERSION"));
    loop {
        let listener = listener.try_clone().and_then(TcpListener::from_std).map_err(Failure::internal)?;
        // Small replies and events would otherwise wait for the previous packet's acknowledgement.
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let ended = server.lifetime.ended.clone().cancelled_owned();
        // A bare router would build all of its routes again for each connection.
        let serving = axum::serve(listener, application(&server).into_make_service()).with_graceful_shutdown(ended);
        let serving = tokio::spawn(serving.into_future());
        tokio::select! {
            () = server.lifetime.until_its_end(&server.engine, server.options.on_demand) => {}
            () = keep_claim(&lock) => {}
        }
        let Some((folders, new_lock)) = server.lifetime.take_successor() else {
            server.lifetime.ended.cancel();
            drop(tokio::time::timeout(LAST_REPLIES, serving).await);
            server.services.stop_kernels(None).await;
            tracing::info!("stopped");
            lock.withdraw();
            // Drivers write until the process ends, so the lock must last as long.
            std::mem::forget(lock);
            return Ok(());
        };
        let moved = Server::open(&folders, secrets.clone(), server.options.clone()).await?;
        new_lock.publish(&url, &secrets.token)?;
        lock = new_lock;
        std::mem::replace(&mut server, moved).lifetime.ended.cancel();
    }
}

impl Server {
    async fn open(folders: &Folders, secrets: Arc<Secrets>, options: Arc<Options>) -> Result<Self> {
        let opening = async { Runtime::open(Services::open(folders)?).await };
        let runtime = opening.await.inspect_err(|failure| tracing::error!("{failure}"))?;
        let (services, engine) = (runtime.services.clone(), runtime.engine.clone());
        engine.follow_surviving_jobs()?;
        let operations = Arc::new(Operations::new(runtime.clone()));
        let host = gethostname::gethostname().to_string_lossy().into();
        Ok(Self { services, engine, runtime, operations, lifetime: Arc::default(), secrets, host, options })
    }
}

async fn keep_claim(lock: &Lock) {
    while tokio::task::block_in_place(|| lock.renew()) {
        tokio::time::sleep(Lock::RENEW_EVERY).await;
    }
    tracing::error!("another runtime has taken over the data directory");
    // At once, and with no clean-up: the files are the other one's now.
    std::process::exit(1);
}

fn application(server: &Server) -> Router {
    let docs = SwaggerUi::new("/api/v1/docs")
        .config(utoipa_swagger_ui::Config::from("/api/v1/openapi.json").validator_url("none"));
    routes::all()
        .router
        .merge(docs)
        .fallback(interface::serve)
        .layer(DefaultBodyLimit::max(limits::LARGEST_BODY))
        .layer(from_fn_with_state(server.clone(), guard::require_token))
        .layer(map_response(error::as_json))
        .layer(guard::cors())
        .layer(axum::middleware::from_fn(guard::require_local))
        .with_state(server.clone())
}
