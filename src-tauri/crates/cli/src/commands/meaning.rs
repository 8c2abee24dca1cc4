//! `meaning`: the embedding model that lets searches go by meaning.

use std::time::Duration;

use clap::Subcommand;
use papers::meaning::{MeaningState, MeaningStatus};
use study::Result;

use crate::session::Session;
use crate::{Exit, follow};

const ROUTE: &str = "/meaning";

#[derive(Subcommand)]
pub enum Command {
    /// Show whether the model is installed
    Show,
    /// Download the model and its runtime, and index all studies and the library
    Install,
    /// Go back to searching by words, and remove every vector
    Remove,
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let client = session.connect_with(Some("HF_ENDPOINT"))?;
        let status: MeaningStatus = match self {
            Self::Show => client.get(ROUTE)?,
            Self::Remove => client.delete(ROUTE)?,
            Self::Install => {
                let (mut status, spinner): (MeaningStatus, _) = (client.post(ROUTE, &())?, follow::spinner());
                while status.state == MeaningState::Downloading || status.is_indexing {
                    spinner.set_message(status.progress.unwrap_or_else(|| "Indexing".to_owned()));
                    std::thread::sleep(Duration::from_millis(200));
                    status = client.get(ROUTE)?;
                }
                status.failure.clone().map_or(Ok(status), Err)?
            }
        };
        let state = match status.state {
            MeaningState::NotInstalled => "is not installed, so searches go by words",
            MeaningState::Downloading => "is downloading",
            MeaningState::Ready if status.is_indexing => "is ready, and older texts are being indexed",
            MeaningState::Ready => "is ready, so searches go by words and meaning",
        };
        let failure = status.failure.as_ref().map(|it| format!("{it}\n{}", it.hint)).unwrap_or_default();
        session.output.result(&status, || format!("{} {state}.\n{failure}", status.model));
        Ok(Exit::Done)
    }
}
