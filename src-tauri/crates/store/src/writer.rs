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
pub(crate) struct Writer(mpsc::Sender<Request>);

impl Writer {
    pub fn start(database: Arc<Database>) -> Result<Self> {
        let (sender, queue) = mpsc::channel::<Request>();
        let serve = move || {
            while let Ok(first) = queue.recv() {
                let (works, replies): (Vec<_>, Vec<_>) = std::iter::once(first).chain(queue.try_iter()).unzip();
                let outcome = commit(&mut database.writer(), works).storage(WRITING);
                for reply in replies {
                    // Nobody may be waiting any more.
                    let _ = reply.send(outcome.clone());
                }
            }
        };
        std::thread::Builder::new().name("store writer".to_owned()).spawn(serve).map_err(Failure::internal)?;
        Ok(Self(sender))
    }

    /// Returns once the work is on the disk.
    pub async fn write(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<()> + Send + 'static) -> Result<()> {
        let (reply, outcome) = oneshot::channel();
        self.0.send((Box::new(work), reply)).map_err(Failure::internal)?;
        outcome.await.map_err(Failure::internal)?
    }
}

fn commit(connection: &mut Connection, works: Vec<Work>) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    works.into_iter().try_for_each(|work| work(&transaction))?;
    transaction.commit()
}
