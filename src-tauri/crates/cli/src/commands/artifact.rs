//! `artifact list` and `artifact get`.

use std::fs::File;
use std::path::{Path, PathBuf};

use clap::Subcommand;
use client::Client;
use indicatif::HumanBytes;
use study::{Artifact, Failure, Result};

use super::control::Target;
use crate::session::Session;
use crate::{Exit, show};

#[derive(Subcommand)]
pub enum Command {
    /// List a run's artifacts
    List(Target),
    /// Save an artifact
    Get {
        #[command(flatten)]
        target: Target,
        /// An id, or a name: the chosen candidate's file, or else the newest of that name
        name: String,
        #[arg(long, value_name = "PATH")]
        out: PathBuf,
    },
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let client = session.connect()?;
        match self {
            Self::List(target) => {
                let items: Vec<Artifact> = client.list(&target.route("artifacts"))?;
                let rows = items
                    .iter()
                    .map(|it| [it.id.clone(), it.kind.clone(), HumanBytes(it.size).to_string(), it.name.clone()]);
                session
                    .output
                    .result(&serde_json::json!({"items": items}), || show::table(["Id", "Type", "Size", "Name"], rows));
            }
            Self::Get { target, name, out } => {
                let artifact: Artifact = client.get(&target.route(&format!("artifacts/{}", Client::encode(&name))))?;
                let mut content = client.download(&target.route(&format!("artifacts/{}/content", artifact.id)))?;
                let file_name = Path::new(&artifact.name).file_name().filter(|_| out.is_dir());
                let out = file_name.map_or(out.clone(), |name| out.join(name));
                File::create(&out).and_then(|mut file| std::io::copy(&mut content, &mut file)).map_err(|cause| {
                    Failure::invalid_request(
                        format!("{} cannot be written: {cause}", out.display()),
                        "Choose another --out.",
                    )
                })?;
                session.output.result(&artifact, || format!("Saved {} as {}", artifact.name, out.display()));
            }
        }
        Ok(Exit::Done)
    }
}
