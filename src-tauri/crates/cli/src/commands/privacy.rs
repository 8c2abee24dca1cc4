//! `privacy`: what a model is sent, and withholding some of it.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use gate::{Disclosure, Privacy};
use study::Result;

use crate::Exit;
use crate::session::Session;

const ROUTE: &str = "/settings/privacy";

#[derive(Args)]
pub struct Switches {
    /// Values from the cells of tables
    #[arg(long, value_parser = switch())]
    sample_rows: Option<bool>,
    /// The contents of documents and decks
    #[arg(long, value_parser = switch())]
    documents: Option<bool>,
    /// What jobs print and leave
    #[arg(long, value_parser = switch())]
    job_output: Option<bool>,
}

fn switch() -> impl TypedValueParser<Value = bool> {
    PossibleValuesParser::new(["on", "off"]).map(|word| word == "on")
}

impl Switches {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let client = session.connect()?;
        let stored: Privacy = client.get(ROUTE)?;
        let mut privacy = Privacy {
            sample_rows: self.sample_rows.unwrap_or(stored.sample_rows),
            documents: self.documents.unwrap_or(stored.documents),
            job_output: self.job_output.unwrap_or(stored.job_output),
        };
        if privacy != stored {
            privacy = client.put(ROUTE, &privacy)?;
        }
        let sent: Vec<Disclosure> = client.list(&format!("{ROUTE}/sent"))?;
        session.output.result(&privacy, || sent.iter().map(in_words).collect());
        Ok(Exit::Done)
    }
}

fn in_words(it: &Disclosure) -> String {
    let state = match (&it.setting, it.sent) {
        (None, _) => "always sent".to_owned(),
        (Some(setting), true) => format!("sent (--{} on)", setting.replace('_', "-")),
        (Some(setting), false) => format!("withheld (--{} off)", setting.replace('_', "-")),
    };
    let lines: String = it.items.iter().chain(&it.limit).map(|line| format!("  {line}\n")).collect();
    format!("{}: {state}\n{lines}", it.title)
}
