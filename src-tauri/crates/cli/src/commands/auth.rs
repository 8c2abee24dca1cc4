//! `auth`: keys in the OS keyring.

use std::io::Read;

use clap::Subcommand;
use providers::{KeyStatus, ProviderView};
use serde_json::json;
use study::{Failure, Result};

use super::provider::path_of;
use crate::session::{Session, has_terminal};
use crate::{Exit, show};

#[derive(Subcommand)]
pub enum Command {
    /// Put a provider's key in the OS keyring
    Login {
        name: String,
        /// Read the key from standard input. Without this, it is asked for on the terminal
        #[arg(long)]
        api_key_stdin: bool,
    },
    /// Forget a provider's key
    Logout { name: String },
    /// Show where each provider's key is, and whether it can be read
    Status,
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let client = session.connect()?;
        match self {
            Self::Login { name, api_key_stdin } => {
                let key = json!({"api_key": read_key(api_key_stdin)?});
                let view: ProviderView = client.put(&format!("{}/key", path_of(&name)), &key)?;
                let origin = view.key_origin.as_deref().unwrap_or_default();
                session.output.result(&view, || format!("The key is in the keyring, and is sent only to {origin}."));
            }
            Self::Logout { name } => {
                let view: ProviderView = client.delete(&format!("{}/key", path_of(&name)))?;
                session.output.result(&view, || format!("{name} has no key now."));
            }
            Self::Status => {
                let items: Vec<KeyStatus> = client.list("/credentials")?;
                let rows = items
                    .iter()
                    .map(|it| [it.provider.clone(), if it.ok { "yes" } else { "no" }.to_owned(), it.message.clone()]);
                session.output.result(&json!({"items": items}), || show::table(["Provider", "Ready", "Key"], rows));
            }
        }
        Ok(Exit::Done)
    }
}

/// Never from an argument, which other users can see and shells keep.
pub(super) fn read_key(from_stdin: bool) -> Result<String> {
    let unread = |cause: String| Failure::invalid_request(cause, "Pipe the key in, with --api-key-stdin.");
    let read = if has_terminal() {
        let terminal = console::Term::stderr();
        terminal.write_str("Key: ").and_then(|()| terminal.read_secure_line())
    } else if from_stdin {
        std::io::read_to_string(encoding_rs_io::DecodeReaderBytes::new(std::io::stdin().take(1 << 16)))
    } else {
        return Err(unread("There is no terminal to ask for the key.".to_owned()));
    };
    read.map_err(|cause| unread(format!("The key cannot be read: {cause}")))
}
