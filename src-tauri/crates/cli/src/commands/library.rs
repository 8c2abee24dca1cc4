//! `library`: the user's own papers.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Subcommand;
use client::Client;
use papers::library::{LibraryHit, LibraryHits, LibrarySource, LibraryStatus};
use serde_json::json;
use study::{Failure, Result};

use crate::session::Session;
use crate::{Exit, follow};

#[derive(Subcommand)]
pub enum Command {
    /// Add a folder of PDFs or a BibTeX file, and read its papers
    Add { path: PathBuf },
    /// Forget a folder or a BibTeX file. Its files stay
    Remove { path: PathBuf },
    /// Read what is new, and list the folders and BibTeX files
    List,
    /// Find passages, with their pages
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        /// The most passages to list, up to 200
        #[arg(long, default_value_t = 10)]
        limit: usize,
        /// Leave out search by meaning
        #[arg(long)]
        words_only: bool,
    },
}

fn whole(path: &Path) -> Result<String> {
    let unusable =
        |cause| Failure::invalid_request(format!("{} cannot be used: {cause}", path.display()), "Check the path.");
    Ok(std::path::absolute(path).map_err(unusable)?.to_string_lossy().into_owned())
}

fn until_read(client: &Client, mut status: LibraryStatus) -> Result<LibraryStatus> {
    let spinner = follow::spinner();
    while status.is_reading {
        spinner.set_message(format!(
            "{} PDFs are still to be read",
            status.sources.iter().map(|it| it.unread).sum::<usize>()
        ));
        std::thread::sleep(Duration::from_millis(200));
        status = client.get("/library")?;
    }
    status.failure.clone().map_or(Ok(status), Err)
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let client = session.connect()?;
        let read = || until_read(&client, client.post("/library/read", &())?);
        let status = match self {
            Self::Add { path } => {
                until_read(&client, client.post("/library/sources", &json!({"path": whole(&path)?}))?)?
            }
            Self::Remove { path } => {
                client.delete(&format!("/library/sources?path={}", Client::encode(&whole(&path)?)))?
            }
            Self::List => read()?,
            Self::Search { words, limit, words_only } => {
                read()?;
                let words = Client::encode(&words.join(" "));
                let hits: LibraryHits =
                    client.get(&format!("/library/search?q={words}&limit={limit}&meaning={}", !words_only))?;
                let in_words = |hit: &LibraryHit| {
                    let page = hit.page.map(|page| format!(", p. {page}")).unwrap_or_default();
                    format!("{}{page}\n  {}\n\n", hit.paper.citation(), hit.passage)
                };
                let end = if hits.items.is_empty() { "The library has nothing on that." } else { "" };
                session.output.result(&hits, || hits.items.iter().map(in_words).collect::<String>() + end);
                return Ok(Exit::Done);
            }
        };
        let in_words = |source: &LibrarySource| {
            let problems: String = source.problems.iter().map(|problem| format!("  {problem}\n")).collect();
            format!("{}: {} papers, {} with their text\n{problems}", source.path, source.papers, source.with_text)
        };
        let end = if status.sources.is_empty() { "The library is empty." } else { "" };
        session.output.result(&status, || status.sources.iter().map(in_words).collect::<String>() + end);
        Ok(Exit::Done)
    }
}
