//! The files that `ask` attaches.

use std::path::PathBuf;

use clap::Args;
use client::Client;
use study::{Attachment, Failure, Result};

use crate::session::Output;

#[derive(Args)]
pub struct Attachments {
    /// A file or a folder for the study; may be repeated
    #[arg(long, value_name = "PATH")]
    attach: Vec<PathBuf>,
}

impl Attachments {
    /// Stages them, and gives their ids.
    pub fn stage(&self, client: &Client, _output: Output) -> Result<Vec<String>> {
        let stage = |path: &PathBuf| {
            let path = std::path::absolute(path).map_err(Failure::internal)?;
            Ok(client.post::<Attachment>("/attachments/from-path", &serde_json::json!({"path": path}))?.id)
        };
        self.attach.iter().map(stage).collect()
    }
}
