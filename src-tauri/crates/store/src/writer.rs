//! The one thread that writes. Whatever queues up during a commit shares the next one.

use std::sync::{Arc, mpsc};

use rusqlite::Connection;
use study::{Failure, Result, StorageContext};
use tokio::sync::oneshot;

use crate::database::Database;

type Work = Box<dyn FnOnce(&Connection) -> rusqlite::Result<()> + Send>;
type Request = (Work, oneshot::Sender<Result<()>>);

const WRITING: &str = "write to the database";

#[derive(Clone)]
pub(crate) struct Writer {
    queue: mpsc::Sender<Request>,
    database: Arc<Database>,
}

impl Writer {
    pub fn start(database: Arc<Database>) -> Result<Self> {
        let (queue, requests) = mpsc::channel::<Request>();
        let writer = Self { queue, database: database.clone() };
        let serve = move || {
            while let Ok(first) = requests.recv() {
                let (works, replies): (Vec<_>, Vec<_>) = std::iter::once(first).chain(requests.try_iter()).unzip();
                let outcome = commit(&database, works);
                for reply in replies {
                    // Nobody may be waiting any more.
                    let _ = reply.send(outcome.clone());
                }
            }
        };
        std::thread::Builder::new().name("store writer".to_owned()).spawn(serve).map_err(Failure::internal)?;
        Ok(writer)
    }

    /// Returns once the work is on the disk.
    pub async fn write(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<()> + Send + 'static) -> Result<()> {
        let (reply, outcome) = oneshot::channel();
        self.queue.send((Box::new(work), reply)).map_err(Failure::internal)?;
        outcome.await.map_err(Failure::internal)?
    }

    /// In a commit of its own: for work that bad data can fail, and that must not fail others' with it.
    pub async fn write_alone(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<()> + Send + 'static,
    ) -> Result<()> {
        let database = self.database.clone();
        tokio::task::spawn_blocking(move || commit(&database, vec![Box::new(work)])).await.map_err(Failure::internal)?
    }
}

fn commit(database: &Database, works: Vec<Work>) -> Result<()> {
    let mut connection = database.writer();
    let transaction = connection.transaction().storage(WRITING)?;
    works.into_iter().try_for_each(|work| work(&transaction)).and_then(|()| transaction.commit()).storage(WRITING)
}
