//! `serve`, `token`, `stop` and `openapi`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use client::{Client, Health, Shutdown};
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
        let options = server::Options { port: self.port, on_demand: self.on_demand, ui_folder: self.ui_dir };
        let announce = |address: &client::Address| {
            // Output that is not a terminal is often kept in a file, where the token does not belong.
            let sign_in = if console::user_attended() { address.token.as_str() } else { "TOKEN" };
            let text = || format!("The Control Room is at {}/#token={sign_in}", address.url);
            session.output.result(&json!({"url": address.url, "pid": address.pid}), text);
        };
        let tasks = tokio::runtime::Runtime::new().map_err(Failure::internal)?;
        let served = tasks.block_on(server::serve(&session.folders, options, announce));
        // Ending the tasks one by one could record their cancellation as failures.
        std::mem::forget(tasks);
        served.map(|()| Exit::Done)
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
            Client::new(address.clone(), &Variables::default())
                .post::<Health>("/stop", &Shutdown { drain: self.drain })?;
            while client::find(&session.folders)?.is_some_and(|found| found.token == address.token) {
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
