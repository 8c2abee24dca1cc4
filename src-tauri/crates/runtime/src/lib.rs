//! Joins the engine, the methods and the agent, and starts conversations and runs.

// An effect's future nests deeply, from a task down to the download of an environment.
#![recursion_limit = "256"]

mod connection_test;
mod conversations;
mod enabling;
mod intake;
mod predicting;
mod recipes;
mod trial;
mod waiting;
mod worker;
mod workshop;

use std::sync::Arc;

use engine::{Engine, Services};
use study::Result;

pub use conversations::{Opening, Saying};
pub use trial::{ExecutorTest, ExecutorTrial};

/// A data directory at work.
pub struct Runtime {
    pub services: Arc<Services>,
    pub engine: Arc<Engine>,
    /// Held while a draft becomes a run, so that two approvals make one run.
    approving: tokio::sync::Mutex<()>,
}

impl Runtime {
    /// Plans and runs that a crash cut off become `INTERRUPTED`.
    pub async fn open(services: Services) -> Result<Arc<Self>> {
        let services = Arc::new(services);
        services.take_stock().await?;
        let runtime = Arc::new_cyclic(|runtime| {
            let engine = Engine::new(services.clone(), Box::new(worker::Hands(runtime.clone())));
            Self { services, engine, approving: tokio::sync::Mutex::default() }
        });
        tokio::spawn(waiting::wake_conversations(Arc::downgrade(&runtime), runtime.services.store.changes()));
        Ok(runtime)
    }
}
