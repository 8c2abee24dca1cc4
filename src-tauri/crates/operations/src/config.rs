//! Where things are kept, whether the settings can be used, and where each value came from. None of it needs a runtime.

use std::path::{Path, PathBuf};

use engine::Execution;
use gate::Privacy;
use host::{Folders, Section, Settings, Variables};
use indexmap::IndexMap;
use providers::Providers;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use study::{Code, Failure, Result};
use utoipa::ToSchema;

use crate::about::Updates;
use crate::logging::Logging;

pub(crate) const SETTINGS_FILE: &str = "settings.json";

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Setting {
    pub key: String,
    /// `null` leaves the choice to the runtime.
    pub value: Value,
    /// `default`, `settings.json`, `--data-dir`, or the name of a variable.
    pub source: String,
}

pub fn paths(folders: &Folders) -> IndexMap<&'static str, PathBuf> {
    IndexMap::from([
        ("data", folders.data.clone()),
        ("settings", folders.data.join(SETTINGS_FILE)),
        ("database", folders.data.join(store::DATABASE_FILE)),
        ("artifacts", folders.data.join("artifacts")),
        ("log", folders.log_file()),
        ("cache", folders.cache.clone()),
    ])
}

/// All that is wrong with the settings.
pub fn validate(folders: &Folders) -> Vec<Failure> {
    let settings = Settings::new(folders);
    let checks = [
        settings.read::<Privacy>().map(drop),
        settings.read::<Execution>().and_then(|execution| execution.check()),
        settings.read::<jobs::SandboxSettings>().map(drop),
        settings.read::<Logging>().map(drop),
        settings.read::<Updates>().map(drop),
        settings.read::<connectors::ConnectorSettings>().map(drop),
        settings.read::<papers::literature::LiteratureSettings>().and_then(|literature| literature.check()),
        settings.read::<papers::library::LibrarySettings>().map(drop),
        settings.read::<papers::meaning::MeaningSettings>().map(drop),
        Providers::new(folders).check(),
        host::network::imported_authorities(folders).map(drop),
    ];
    let mut problems: Vec<_> = checks.into_iter().filter_map(Result::err).collect();
    // A file that is not JSON fails every section alike.
    problems.dedup();
    problems.into_iter().map(|problem| Failure { code: Code::InvalidSettings, ..problem }).collect()
}

/// Each setting in force. Of a proxy it gives the address alone, and of a key only where it is kept.
pub fn explain(folders: &Folders, variables: &Variables) -> Result<Vec<Setting>> {
    let file = std::fs::read(folders.data.join(SETTINGS_FILE)).unwrap_or_default();
    let (written, settings) = (serde_json::from_slice(&file).unwrap_or(Value::Null), Settings::new(folders));
    let mut all = folder_settings(folders);
    all.extend(section::<Privacy>(&settings, &written)?);
    all.extend(section::<Execution>(&settings, &written)?.into_iter().map(without_secrets));
    all.extend(section::<jobs::SandboxSettings>(&settings, &written)?);
    all.extend(section::<Logging>(&settings, &written)?);
    let mut add = |key: String, value: Value, source: &str| all.push(Setting { key, value, source: source.to_owned() });
    let providers = Providers::new(folders);
    for view in providers.list()? {
        let provider = &view.provider;
        let value = json!({
            "format": provider.format, "base_url": provider.base_url, "model": provider.model,
            "structured": provider.structured, "auth_env": provider.auth_env, "key_source": view.key_source,
            "reasoning_effort": provider.reasoning_effort, "pricing": view.pricing,
        });
        add(format!("providers.{}", provider.name), value, SETTINGS_FILE);
    }
    for (route, setting) in providers.routes()? {
        add(format!("routes.{}", json!(route).as_str().unwrap_or_default()), json!(setting), SETTINGS_FILE);
    }
    for name in Variables::NETWORK {
        let spelt = [name.to_lowercase(), name.to_owned()].into_iter().find_map(|it| Some((variables.get(&it)?, it)));
        if let Some((value, spelling)) = spelt {
            let without_password = value.rsplit('@').next();
            add(format!("network.{}", name.to_lowercase()), json!(without_password), &spelling);
        }
    }
    Ok(all)
}

/// A prologue, or the value of a variable or of an option of `sbatch`, may hold a token, a licence or an address.
fn without_secrets(mut setting: Setting) -> Setting {
    if let Some(prologue) = setting.value.get_mut("prologue").filter(|prologue| !prologue.is_null()) {
        *prologue = json!("(set)");
    }
    let pairs =
        if setting.key == "execution.variables" { Some(&mut setting.value) } else { setting.value.get_mut("options") };
    for pair in pairs.and_then(Value::as_array_mut).into_iter().flatten() {
        *pair = json!(pair.as_str().and_then(|text| text.split('=').next()));
    }
    setting
}

fn section<S: Section>(settings: &Settings, written: &Value) -> Result<Vec<Setting>> {
    let Value::Object(fields) = json!(settings.read::<S>()?) else { return Ok(Vec::new()) };
    let setting = |(name, value): (String, Value)| Setting {
        source: if written[S::NAME][&name].is_null() { "default" } else { SETTINGS_FILE }.to_owned(),
        key: format!("{}.{name}", S::NAME),
        value,
    };
    Ok(fields.into_iter().map(setting).collect())
}

fn folder_settings(folders: &Folders) -> Vec<Setting> {
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let named = |name| Some(name).filter(is_set).unwrap_or("default");
    let usual = Folders::locate(None).ok().filter(|usual| usual.data == folders.data);
    let setting = |key: &str, path: &Path, source: &str| Setting {
        key: key.to_owned(),
        value: json!(path.to_string_lossy()),
        source: source.to_owned(),
    };
    vec![
        setting("data_dir", &folders.data, usual.map_or("--data-dir", |_| named("SCIENTIFIC_AGENT_DATA_DIR"))),
        setting("cache_dir", &folders.cache, named("SCIENTIFIC_AGENT_CACHE_DIR")),
    ]
}
