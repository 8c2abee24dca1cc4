//! Adding, changing and removing providers, their keys and their routes.

use host::{Folders, Variables};
use serde::{Deserialize, Serialize};
use study::{Failure, Pricing, Result, Route};
use utoipa::ToSchema;

use crate::Providers;
use crate::codex::codex_status;
use crate::credentials::{Key, Keyring};
use crate::prices::Tariff;
use crate::settings::{Choice, KeySource, Price, Provider, ProviderSettings, RouteSetting, Routes, Stored};

const ROUTES: [Route; 3] = [Route::Reasoning, Route::Coding, Route::Summarising];

/// A provider as it is being edited. Has no `Debug`, since it may hold a key.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct ProviderDraft {
    #[serde(flatten)]
    pub provider: Provider,
    /// A key for the keyring. Left out, the stored one stays.
    pub api_key: Option<String>,
    /// Says that the key in `auth_env` is meant for this base URL, though it was named for another origin.
    #[serde(default)]
    pub rebind_auth_env: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ProviderView {
    #[serde(flatten)]
    pub provider: Provider,
    pub key_source: KeySource,
    /// The only origin that the key is sent to.
    pub key_origin: Option<String>,
    /// What its model costs, if that is known.
    pub price: Option<Price>,
    /// What its model is charged at, and what that rests on.
    pub charged_price: Price,
    pub pricing: Pricing,
    /// The routes of which it is the first choice.
    pub routes: Vec<Route>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct KeyStatus {
    pub provider: String,
    pub source: KeySource,
    /// Whether the key can be read now, or none is needed.
    pub ok: bool,
    pub message: String,
}

impl From<Provider> for ProviderDraft {
    fn from(provider: Provider) -> Self {
        Self { provider, api_key: None, rebind_auth_env: false }
    }
}

impl ProviderSettings {
    fn view(&self, stored: &Stored) -> ProviderView {
        let serves = |(route, setting): (&Route, &RouteSetting)| {
            (setting.first.provider == stored.provider.name).then_some(*route)
        };
        let tariff = Tariff::of(stored);
        ProviderView {
            provider: stored.provider.clone(),
            key_source: stored.key_source(),
            key_origin: stored.key_origin.clone(),
            price: (tariff.pricing == Pricing::Known).then(|| tariff.price()),
            charged_price: tariff.price(),
            pricing: tariff.pricing,
            routes: self.routes.iter().filter_map(serves).collect(),
        }
    }

    /// With one provider there is nothing to choose, so it takes each route that has none.
    fn serve_routes_alone(&mut self) {
        let [only] = &self.providers[..] else { return };
        for route in ROUTES {
            let first = Choice { provider: only.provider.name.clone(), model: None };
            self.routes.entry(route).or_insert(RouteSetting { first, fallbacks: Vec::new() });
        }
    }

    /// What saving the draft would store, and the key that came with it.
    pub(crate) fn apply(&self, draft: ProviderDraft) -> Result<(Stored, Option<Key>)> {
        let provider = draft.provider.tidied();
        provider.validate()?;
        let key = draft.api_key.filter(|key| !key.trim().is_empty()).map(|key| Key::new(&key)).transpose()?;
        if key.is_some() && provider.auth_env.is_some() {
            return Err(Failure::invalid_request(
                "A provider takes a key or auth_env, not both.",
                "Leave one of them out.",
            ));
        }
        if key.is_some() && provider.base_url.is_none() {
            return Err(Failure::invalid_request("Codex CLI keeps its own login.", "Run `codex login`."));
        }
        let same_source = self.find(&provider.name).ok().filter(|old| old.provider.auth_env == provider.auth_env);
        let key_origin = match same_source {
            _ if key.is_some() || provider.base_url.is_none() => provider.origin(),
            Some(old) if !(draft.rebind_auth_env && provider.auth_env.is_some()) => {
                // Settings that were written by hand name no origin for their variable.
                old.key_origin.clone().or(old.provider.auth_env.as_ref().and(old.provider.origin()))
            }
            _ => provider.auth_env.as_ref().and(provider.origin()),
        };
        Ok((Stored { provider, key_origin }, key))
    }
}

impl Providers {
    pub fn list(&self) -> Result<Vec<ProviderView>> {
        let settings = self.read()?;
        Ok(settings.providers.iter().map(|stored| settings.view(stored)).collect())
    }

    pub fn get(&self, name: &str) -> Result<ProviderView> {
        let settings = self.read()?;
        Ok(settings.view(settings.find(name)?))
    }

    /// Adds the provider, or replaces the one of its name. The first one serves every route.
    pub async fn save(&self, draft: ProviderDraft) -> Result<ProviderView> {
        let (stored, key) = self.read()?.apply(draft)?;
        stored.provider.require_model()?;
        if let Some(key) = key {
            self.keyring.write(&stored, key).await?;
        }
        self.put(stored).await
    }

    async fn put(&self, stored: Stored) -> Result<ProviderView> {
        let (view, old) = self.settings.update(|settings: &mut ProviderSettings| {
            let old = match settings.position(&stored.provider.name) {
                Ok(position) => Some(std::mem::replace(&mut settings.providers[position], stored.clone())),
                Err(_) => {
                    settings.providers.push(stored.clone());
                    None
                }
            };
            settings.serve_routes_alone();
            Ok((settings.view(&stored), old))
        })?;
        if let Some(old) =
            old.filter(|old| old.key_source() != stored.key_source() || old.key_origin != stored.key_origin)
        {
            self.forget_key(&old).await;
        }
        Ok(view)
    }

    /// A keyring that has gone away must not keep a provider from being changed or removed.
    async fn forget_key(&self, old: &Stored) {
        if old.key_source() == KeySource::Keyring
            && let Err(failure) = self.keyring.delete(old).await
        {
            tracing::warn!("the old key of {} stays in the keyring: {failure}", old.provider.name);
        }
    }

    /// Its routes go to their next fallback, or else to the one provider that remains. Among several, the user chooses.
    pub async fn remove(&self, name: &str) -> Result<()> {
        let old = self.settings.update(|settings: &mut ProviderSettings| {
            let position = settings.position(name)?;
            let without_it = |(route, setting): (&Route, &RouteSetting)| {
                let mut choices = setting.choices().filter(|choice| choice.provider != name).cloned();
                Some((*route, RouteSetting { first: choices.next()?, fallbacks: choices.collect() }))
            };
            settings.routes = settings.routes.iter().filter_map(without_it).collect();
            let old = settings.providers.remove(position);
            settings.serve_routes_alone();
            Ok(old)
        })?;
        self.forget_key(&old).await;
        Ok(())
    }

    /// Puts the key in the keyring, which then takes the place of `auth_env`.
    pub async fn login(&self, name: &str, key: String) -> Result<ProviderView> {
        Key::new(&key)?;
        let provider = Provider { auth_env: None, ..self.read()?.find(name)?.provider.clone() };
        self.save(ProviderDraft { provider, api_key: Some(key), rebind_auth_env: false }).await
    }

    pub async fn logout(&self, name: &str) -> Result<ProviderView> {
        let old = self.read()?.find(name)?.clone();
        if old.key_source() == KeySource::Keyring {
            self.keyring.delete(&old).await?;
        }
        self.put(Stored { provider: Provider { auth_env: None, ..old.provider }, key_origin: None }).await
    }

    /// For a data directory that is being moved: keys in the keyring are bound to its path.
    pub async fn copy_keys_to(&self, to: &Folders) -> Result<()> {
        for stored in self.read()?.providers.iter().filter(|stored| stored.key_source() == KeySource::Keyring) {
            if let Some(key) = self.keyring.read(stored).await? {
                Keyring::new(to).write(stored, key).await?;
            }
        }
        Ok(())
    }

    /// Deletes this data directory's keys from the keyring, as far as that can be done.
    pub async fn forget_keys(&self) {
        for stored in self.read().unwrap_or_default().providers {
            self.forget_key(&stored).await;
        }
    }

    pub async fn key_statuses(&self, variables: &Variables) -> Result<Vec<KeyStatus>> {
        let mut statuses = Vec::new();
        for stored in self.read()?.providers {
            let (ok, message) = if stored.key_source() == KeySource::Codex {
                let status = codex_status(stored.provider.command.as_deref()).await;
                (status.logged_in, status.message)
            } else {
                match self.keyring.key_for(&stored, variables).await {
                    Ok(_) => (true, stored.key_in_words()),
                    Err(failure) => (false, format!("{} {}", failure.message, failure.hint)),
                }
            };
            statuses.push(KeyStatus { source: stored.key_source(), provider: stored.provider.name, ok, message });
        }
        Ok(statuses)
    }

    pub fn routes(&self) -> Result<Routes> {
        Ok(self.read()?.routes)
    }

    /// Why a call would fail, for each route that has no provider.
    pub fn unserved_routes(&self) -> Result<Vec<Failure>> {
        let settings = self.read()?;
        Ok(ROUTES.into_iter().filter_map(|route| settings.route(route).err()).collect())
    }

    /// Holds settings that were written by hand to the rules for saving them.
    pub fn check(&self) -> Result<()> {
        let settings = self.read()?;
        settings.providers.iter().try_for_each(|stored| stored.provider.validate())?;
        let mut choices = settings.routes.values().flat_map(RouteSetting::choices);
        choices.try_for_each(|choice| settings.find(&choice.provider).map(drop))
    }

    pub fn set_route(&self, route: Route, mut setting: RouteSetting) -> Result<Routes> {
        self.settings.update(|settings: &mut ProviderSettings| {
            for choice in std::iter::once(&mut setting.first).chain(&mut setting.fallbacks) {
                settings.find(&choice.provider)?;
                choice.model =
                    choice.model.take().map(|model| model.trim().to_owned()).filter(|model| !model.is_empty());
            }
            settings.routes.insert(route, setting);
            Ok(settings.routes.clone())
        })
    }
}
