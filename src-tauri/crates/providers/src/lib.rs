//! Wire formats, credentials and prices of model providers.

mod answer;
mod call;
mod cap;
mod catalog;
mod check;
mod codex;
mod credentials;
mod errors;
mod gated;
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

/// Reads the settings anew for each request, so a change needs no restart. Cheap to clone.
#[derive(Clone)]
pub struct Providers {
    folders: Folders,
    settings: Settings,
    gate: gate::Gate,
    keyring: Keyring,
    caps: cap::Caps,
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
            caps: cap::Caps::default(),
            fixed_routes: None,
        }
    }

    /// `spent_this_month` gives the US dollars spent at the provider of a name, which its cap is held against.
    pub fn with_ledger(mut self, spent_this_month: impl Fn(&str) -> Result<f64> + Send + Sync + 'static) -> Self {
        self.caps.ledger = Some(std::sync::Arc::new(spent_this_month));
        self
    }

    /// The same providers, keys and caps, serving these routes whatever the settings say.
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
