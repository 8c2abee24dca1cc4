//! `network`: the way that a URL takes, and imported certificate authorities.

use std::path::PathBuf;

use clap::Subcommand;
use client::{Client, Page};
use host::network::{Authority, NetworkRoute};
use study::{Failure, Result};

use crate::session::Session;
use crate::{Exit, show};

const CERTIFICATES: &str = "/network/certificates";

#[derive(Subcommand)]
pub enum Command {
    /// Show which proxy a URL goes through, and why
    Route { url: String },
    /// Trust the CA certificates of a PEM or DER file
    Import { file: PathBuf },
    /// List the imported certificates
    Certificates,
    /// Stop trusting an imported certificate
    Remove { sha256: String },
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let client = session.connect()?;
        let Page::<Authority> { items, .. } = match self {
            Self::Route { url } => {
                let route: NetworkRoute = client.get(&format!("/network/route?url={}", Client::encode(&url)))?;
                session.output.result(&route, || route.to_string());
                return Ok(Exit::Done);
            }
            Self::Import { file } => {
                let content = std::fs::read(&file).map_err(|cause| {
                    Failure::invalid_request(format!("{} cannot be read: {cause}", file.display()), "Check the path.")
                })?;
                let name = Client::encode(&file.file_name().unwrap_or_default().to_string_lossy());
                client.upload(&format!("{CERTIFICATES}?name={name}"), &mut content.as_slice())?
            }
            Self::Certificates => client.get(CERTIFICATES)?,
            Self::Remove { sha256 } => client.delete(&format!("{CERTIFICATES}/{}", Client::encode(&sha256)))?,
        };
        let rows = items.iter().map(|it| {
            let day = it.expires.map(|time| time.strftime("%Y-%m-%d").to_string()).unwrap_or_default();
            let day = if it.expired { format!("{day} (expired, not trusted)") } else { day };
            [it.sha256.clone(), it.name.clone(), it.subject.clone().unwrap_or_default(), day]
        });
        session.output.result(&serde_json::json!({"items": items}), || {
            show::table(["SHA-256", "File", "Subject", "Expires"], rows)
        });
        Ok(Exit::Done)
    }
}
