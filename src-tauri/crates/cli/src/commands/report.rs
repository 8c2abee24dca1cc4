//! `report`.

use std::path::PathBuf;

use clap::Args;
use client::Client;
use serde_json::json;
use study::{Failure, Result};

use super::control::Target;
use crate::Exit;
use crate::session::Session;

const FORMATS: [&str; 7] = ["html", "md", "docx", "pdf", "ipynb", "bib", "ris"];

#[derive(Args)]
pub struct Report {
    #[command(flatten)]
    target: Target,
    /// The file to write. Its ending gives the format
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// For a file with another ending. Only a conversation has ipynb, and bib and ris for its references
    #[arg(long, value_parser = FORMATS)]
    format: Option<String>,
    /// The entry of an earlier answer of the conversation, such as entry-9
    #[arg(long)]
    entry: Option<String>,
}

impl Report {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let (out, ending) = (self.out.display(), self.out.extension().map(|it| it.to_string_lossy().to_lowercase()));
        let format = self.format.or(ending).filter(|format| FORMATS.contains(&format.as_str())).ok_or_else(|| {
            Failure::invalid_request(
                format!("{out} names no format."),
                format!("End it in one of: {}.", FORMATS.join(", ")),
            )
        })?;
        let entry = self.entry.map(|entry| format!("&entry={}", Client::encode(&entry))).unwrap_or_default();
        let mut content = session.connect()?.download(&self.target.route(&format!("report?format={format}{entry}")))?;
        let bytes =
            std::fs::File::create(&self.out).and_then(|mut file| std::io::copy(&mut content, &mut file)).map_err(
                |cause| Failure::invalid_request(format!("{out} cannot be written: {cause}"), "Choose another --out."),
            )?;
        let saved = json!({"ok": true, "path": self.out.to_string_lossy(), "format": format, "bytes": bytes});
        session.output.result(&saved, || format!("Saved the report as {out}"));
        Ok(Exit::Done)
    }
}
