//! `search`.

use clap::Args;
use client::{Client, Page};
use operations::FoundStudy;
use study::{Result, excerpt};

use crate::Exit;
use crate::session::Session;

#[derive(Args)]
pub struct Search {
    /// Words that must all occur in one message, answer, report, script or failure
    #[arg(required = true)]
    words: Vec<String>,
    /// The most studies to list, up to 200
    #[arg(long, default_value_t = 20)]
    limit: usize,
    /// Leave out search by meaning
    #[arg(long)]
    words_only: bool,
}

impl Search {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let route = format!(
            "/search?q={}&limit={}&meaning={}",
            Client::encode(&self.words.join(" ")),
            self.limit,
            !self.words_only
        );
        let page: Page<FoundStudy> = session.connect()?.get(&route)?;
        let in_words = |study: &FoundStudy| {
            let (id, way) = (study.id(), if study.by_meaning { "  (by meaning)" } else { "" });
            let hits = study.hits.iter().map(|hit| format!("  {:<8} {}\n", format!("{:?}", hit.place), hit.excerpt));
            format!("{id}  {}  {}{way}\n{}\n", study.status, excerpt(&study.title, 80), hits.collect::<String>())
        };
        let end = match (page.items.is_empty(), page.has_more) {
            (true, _) => "No study holds those words.",
            (_, true) => "Older studies hold them too. Add words, or raise --limit.",
            _ => "",
        };
        session.output.result(&page, || page.items.iter().map(in_words).collect::<String>() + end);
        Ok(Exit::Done)
    }
}
