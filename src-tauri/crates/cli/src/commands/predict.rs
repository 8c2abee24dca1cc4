//! `predict`.

use std::path::PathBuf;

use clap::Args;
use client::{OUTSIDE_HEADER, ROWS_HEADER, TableToPredict};
use serde_json::json;
use study::{Failure, Result};

use super::attach::Attachments;
use super::control::Target;
use crate::Exit;
use crate::session::Session;

#[derive(Args)]
pub struct Predict {
    #[command(flatten)]
    target: Target,
    /// The rows to predict, in any format that can be attached
    #[arg(value_name = "TABLE")]
    rows: PathBuf,
    /// The CSV file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// How to read the table, such as '{decimal: comma}'
    #[arg(long, value_name = "OPTIONS")]
    table: Option<String>,
}

impl Predict {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let unwritable = |cause: &dyn std::fmt::Display| {
            let message = format!("{} cannot be written: {cause}", self.out.display());
            Failure::invalid_request(message, "Choose another --out.")
        };
        let out = std::path::absolute(&self.out).map_err(|cause| unwritable(&cause))?;
        if out.canonicalize().is_ok_and(|out| self.rows.canonicalize().is_ok_and(|rows| rows == out)) {
            return Err(unwritable(&"it is the table itself"));
        }
        let folder = out.parent().unwrap_or(&out);
        let mut file = tempfile::NamedTempFile::new_in(folder).map_err(|cause| unwritable(&cause.kind()))?;
        let client = session.connect()?;
        let attachment = Attachments::one(self.rows, self.table).stage(&client, session.output)?.concat();
        let route = format!("/attachments/{attachment}");
        let counts = [ROWS_HEADER, OUTSIDE_HEADER];
        let reply = client.post_for_file(&self.target.route("predict"), &TableToPredict { attachment }, counts);
        drop(client.delete::<()>(&route));
        let ([rows, outside], mut content) = reply?;
        std::io::copy(&mut content, &mut file).map_err(|cause| unwritable(&cause))?;
        file.persist(&out).map_err(|cause| unwritable(&cause.error))?;
        let written = json!({"ok": true, "rows": rows, "outside": outside, "path": out.to_string_lossy()});
        session.output.result(&written, || {
            let unlike = format!("\nRows marked as outside, for being unlike the training rows: {outside} of {rows}.");
            format!("Wrote {}.{}", out.display(), if outside > 0 { &unlike } else { "" })
        });
        Ok(Exit::Done)
    }
}
