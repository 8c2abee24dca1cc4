//! `serve`, `link`, `token`, `stop` and `openapi`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use client::{Address, Client, CodeRequest, Drain, Health, Shutdown, SignInCode};
use host::Variables;
use serde_json::json;
use study::{Failure, Result};

use crate::Exit;
use crate::session::Session;

#[derive(Args)]
pub struct Serve {
    /// The port on 127.0.0.1, or 0 for a free one
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// Stop after five idle minutes
    #[arg(long, hide = true)]
    on_demand: bool,
    /// Serve the UI from this folder, when working on it
    #[arg(long, value_name = "DIR")]
    ui_dir: Option<PathBuf>,
}

impl Serve {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let outlives_terminal = std::env::var_os("SSH_CONNECTION").is_some();
        let options =
            server::Options { port: self.port, on_demand: self.on_demand, outlives_terminal, ui_folder: self.ui_dir };
        let announce = |address: &Address, new_code: &dyn Fn() -> String| {
            session.output.result(&json!({"url": address.url, "pid": address.pid}), || {
                let way = WayIn::to(address, None);
                let mut text = format!("The runtime is at {} on {}.\n", address.url, address.host);
                if outlives_terminal {
                    text += "It goes on if this SSH session is lost. Ctrl-C or `scientific-agent stop` ends it.\n";
                }
                // What is not a terminal is often a log, which other users of this machine may be able to read.
                text + &way.describe(console::user_attended().then(|| way.link(&new_code())).as_deref())
            });
        };
        let tasks = tokio::runtime::Runtime::new().map_err(Failure::internal)?;
        let served = tasks.block_on(server::serve(&session.folders, options, announce));
        // Ending the tasks one by one could record their cancellation as failures.
        std::mem::forget(tasks);
        served.map(|()| Exit::Done)
    }
}

#[derive(Args)]
pub struct Link {
    /// The port at your end of the tunnel, if not the runtime's own
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    local_port: Option<u16>,
}

impl Link {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let client = session.connect()?;
        let SignInCode { code, expires_at } = client.post("/sign-in/codes", &CodeRequest::default())?;
        let way = WayIn::to(client.address(), self.local_port);
        let link = way.link(&code);
        let result = json!({"link": link, "ssh": way.ssh, "expires_at": expires_at});
        session.output.result(&result, || way.describe(Some(&link)));
        if client.get::<Health>("/health")?.mode == "on_demand" {
            session.output.note("This runtime stops after five idle minutes. One that `serve` starts stays up.");
        }
        Ok(Exit::Done)
    }
}

/// How another computer reaches a runtime.
struct WayIn {
    ssh: String,
    local_port: String,
}

impl WayIn {
    fn to(address: &Address, local_port: Option<u16>) -> Self {
        let port = address.url.rsplit(':').next().unwrap_or_default();
        let local_port = local_port.map_or_else(|| port.to_owned(), |it| it.to_string());
        let user = std::env::var("USER").map(|name| name + "@").unwrap_or_default();
        // With these options, ssh ends when its port is taken or its connection has died, and does not only seem to work.
        let options = "-N -o ExitOnForwardFailure=yes -o ServerAliveInterval=15";
        Self { ssh: format!("ssh {options} -L {local_port}:127.0.0.1:{port} {user}{}", address.host), local_port }
    }

    /// A browser sends the fragment to no server, so no proxy or log sees the code.
    fn link(&self, code: &str) -> String {
        format!("http://127.0.0.1:{}/#code={code}", self.local_port)
    }

    fn describe(&self, link: Option<&str>) -> String {
        let sign_in = link.map_or_else(
            || "`scientific-agent link` prints a sign-in link. It is left out here, as this is no terminal.".to_owned(),
            |link| format!("Sign in with this link, in a browser or the desktop app. It works once, within ten minutes:\n  {link}"),
        );
        format!("From another computer, first open a tunnel there:\n  {}\n{sign_in}", self.ssh)
    }
}

pub fn token(session: &Session) -> Result<Exit> {
    let client = session.connect()?;
    let address = client.address();
    session.output.result(&json!({"token": address.token, "url": address.url}), || address.token.clone());
    Ok(Exit::Done)
}

#[derive(Args)]
pub struct Stop {
    /// Refuse new work, and wait for running work to end first
    #[arg(long)]
    drain: bool,
}

impl Stop {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let running = client::find(&session.folders)?;
        if let Some(address) = &running {
            let client = Client::new(address.clone(), &Variables::default());
            client.post::<Health>("/stop", &Shutdown { drain: self.drain })?;
            let (mut asked, mut told) = (Instant::now(), Drain::default());
            while client::find(&session.folders)?.is_some_and(|found| found.token == address.token) {
                if self.drain && asked.elapsed() > Duration::from_secs(1) {
                    // It may have stopped just now.
                    let drain: Drain = client.get("/drain").unwrap_or_default();
                    if drain != told && !drain.waits_for.is_empty() {
                        let work = drain.waits_for.join(", ");
                        session.output.note(&format!("Waiting for {work}. Without --drain, it stops at once."));
                    }
                    (asked, told) = (Instant::now(), drain);
                }
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        let text = if running.is_some() { "The runtime has stopped." } else { "No runtime is running." };
        session.output.result(&json!({"stopped": running.is_some()}), || text.to_owned());
        Ok(Exit::Done)
    }
}

pub fn openapi(session: &Session) -> Result<Exit> {
    let schema = server::openapi();
    session.output.result(&schema, || format!("{:#}", json!(schema)));
    Ok(Exit::Done)
}
