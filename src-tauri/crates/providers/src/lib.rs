//! Wire formats, credentials and prices of model providers.
//!
//! A model is asked in one of two ways. Both begin at the gate and pay through the ledger, and they share the routes,
//! fallbacks, retries, budgets and transcripts.
//!
//! | For | Make the request | Reserve | Send |
//! | --- | --- | --- | --- |
//! | One JSON value of a schema | [`Providers::request`] | [`Providers::quote`] | [`Providers::call`] |
//! | A turn of a conversation | [`Providers::turn_request`] | [`Providers::quote_turn`] | [`Providers::take_turn`] |
//!
//! # Turns
//!
//! The caller keeps a [`gate::Briefing`] and a history of [`gate::ChatMessage`]s. It appends each turn that it gets as it
//! is, and a result for each of the turn's calls. A turn has text, calls or both. Names and arguments are as the model
//! wrote them, so the caller checks both, and answers a bad call with an error.
//!
//! The caller need not know how the model was reached: through the server's tools or as one JSON action, with pictures
//! or with notes in their place. What a server refused is stored in the turn, so the next one is not refused for it, also
//! after a restart. So is the reasoning, which goes back only to the model that gave it, and only while all that came
//! before it is unchanged. Keep the briefing the same from turn to turn.
//!
//! A turn that outgrows the model's context fails with [`study::Code::ContextTooLong`], however the server shows that.
//! A summary needs room too, so ask for it before: when [`Providers::estimate_tokens`] nears
//! [`Providers::context_window`].

mod action;
mod answer;
mod call;
mod catalog;
mod check;
mod codex;
mod credentials;
mod errors;
mod http;
mod ledger;
mod manage;
mod pace;
mod preview;
mod prices;
mod schema;
mod session;
mod settings;
mod stops;
mod structured;
mod transcript;
mod turn;
mod window;
mod wire;

use gate::{Gate, Privacy};
use host::{Folders, Settings};
use study::{Result, Route};

pub use call::{CallResult, Purse, Quote};
pub use catalog::{LocalServer, Preset, presets};
pub use check::{ConnectionTest, Stage, StageName, StageStatus, Suggestion, Target};
pub use codex::{CodexStatus, codex_status};
pub use credentials::{Key, KeyHolder, Keyring};
pub use ledger::{Book, Ledger, Payer};
pub use manage::{KeyStatus, ProviderDraft, ProviderView};
pub use settings::{Choice, Effort, Format, KeySource, Price, Provider, RouteSetting, Routes, Structured, ToolMode};
pub use stops::Stops;
pub use structured::Request;
pub use transcript::Exchange;
pub use turn::TurnRequest;

use settings::{ProviderSettings, Stored};

/// Reads the settings anew for each request, so a change needs no restart. Cheap to clone.
#[derive(Clone)]
pub struct Providers {
    folders: Folders,
    settings: Settings,
    /// The privacy settings go with the keys: whoever can call a provider is held to its owner's gate.
    gate: Gate,
    keyring: Keyring,
    pace: pace::Pace,
    servers: window::KnownServers,
    /// In place of those in the settings.
    fixed_routes: Option<Routes>,
}

impl Providers {
    pub fn new(folders: &Folders) -> Self {
        Self {
            folders: folders.clone(),
            settings: Settings::new(folders),
            gate: Gate::new(folders),
            keyring: Keyring::new(folders),
            pace: pace::Pace::default(),
            servers: window::KnownServers::default(),
            fixed_routes: None,
        }
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// The same providers, which are also not sent what `privacy` withholds.
    pub fn narrowed(self, privacy: Privacy) -> Self {
        Self { gate: self.gate.narrowed(privacy), ..self }
    }

    /// The same providers and keys, serving these routes whatever the settings say.
    pub fn with_routes(self, routes: Routes) -> Self {
        Self { fixed_routes: Some(routes), ..self }
    }

    /// The names of the variables that hold keys, for a command to pass along.
    pub fn key_variables(&self) -> Result<Vec<String>> {
        Ok(self.read()?.providers.into_iter().filter_map(|stored| stored.provider.auth_env).collect())
    }

    fn first_choice(&self, route: Route) -> Result<Stored> {
        let settings = self.read()?;
        settings.resolve(&settings.route(route)?.first)
    }

    fn read(&self) -> Result<ProviderSettings> {
        let settings: ProviderSettings = self.settings.read()?;
        Ok(ProviderSettings { routes: self.fixed_routes.clone().unwrap_or(settings.routes), ..settings })
    }
}
