//! Wire formats, credentials and prices of model providers.

mod answer;
mod call;
mod catalog;
mod check;
mod codex;
mod credentials;
mod errors;
mod gated;
mod http;
mod ledger;
mod manage;
mod pace;
mod prices;
mod schema;
mod session;
mod settings;
mod window;
mod wire;

use host::{Folders, Settings};
use study::Result;

pub use call::{Outcome, Purse, Quote, Request, Stops};
pub use catalog::{LocalServer, Preset, presets};
pub use check::{ConnectionTest, Stage, StageName, StageStatus, Suggestion, Target};
pub use codex::{CodexStatus, codex_status};
pub use ledger::{Book, Ledger, Payer};
pub use manage::{KeySource, KeyStatus, ProviderDraft, ProviderView};
pub use session::Exchange;
pub use settings::{Choice, Effort, Format, Price, Provider, RouteSetting, Routes, Structured};

use credentials::Keyring;
use settings::ProviderSettings;

/// Reads the settings anew for each request, so a change needs no restart. Cheap to clone.
#[derive(Clone)]
pub struct Providers {
    folders: Folders,
    settings: Settings,
    gate: gate::Gate,
    keyring: Keyring,
    pace: pace::Pace,
    /// In place of those in the settings.
    fixed_routes: Option<Routes>,
}

impl Providers {
    pub fn new(folders: &Folders) -> Self {
        Self {
            folders: folders.clone(),
            settings: Settings::new(folders),
            gate: gate::Gate::new(folders),
            keyring: Keyring::new(folders),
            pace: pace::Pace::default(),
            fixed_routes: None,
        }
    }

    /// The same providers and keys, serving these routes whatever the settings say.
    pub fn with_routes(self, routes: Routes) -> Self {
        Self { fixed_routes: Some(routes), ..self }
    }

    /// The names of the variables that hold keys, for a command to pass along.
    pub fn key_variables(&self) -> Result<Vec<String>> {
        Ok(self.read()?.providers.into_iter().filter_map(|stored| stored.provider.auth_env).collect())
    }

    fn read(&self) -> Result<ProviderSettings> {
        let settings: ProviderSettings = self.settings.read()?;
        Ok(ProviderSettings { routes: self.fixed_routes.clone().unwrap_or(settings.routes), ..settings })
    }
}
