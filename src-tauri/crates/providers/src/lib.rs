//! Wire formats, credentials and prices of model providers.

mod answer;
mod call;
mod catalog;
mod check;
mod codex;
mod credentials;
mod errors;
mod http;
mod manage;
mod prices;
mod schema;
mod session;
mod settings;
mod wire;

use host::{Folders, Settings};
use study::Result;

pub use call::{Outcome, Quote, Request};
pub use catalog::{LocalServer, Preset, presets};
pub use check::{ConnectionTest, Stage, StageName, StageStatus, Suggestion};
pub use codex::{CodexStatus, codex_status};
pub use manage::{KeySource, KeyStatus, ProviderDraft, ProviderView};
pub use prices::Rates;
pub use session::Exchange;
pub use settings::{Choice, Format, Price, Provider, RouteSetting, Routes, Structured};

use credentials::Keyring;
use settings::ProviderSettings;

/// Reads the settings anew for each request, so it holds nothing that could go stale.
#[derive(Clone)]
pub struct Providers {
    folders: Folders,
    settings: Settings,
    keyring: Keyring,
}

impl Providers {
    pub fn new(folders: &Folders) -> Self {
        Self { folders: folders.clone(), settings: Settings::new(folders), keyring: Keyring::new(folders) }
    }

    /// The names of the variables that hold keys, for a command to pass along.
    pub fn key_variables(&self) -> Result<Vec<String>> {
        Ok(self.read()?.providers.into_iter().filter_map(|stored| stored.provider.auth_env).collect())
    }

    fn read(&self) -> Result<ProviderSettings> {
        self.settings.read()
    }
}
