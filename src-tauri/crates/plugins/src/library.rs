//! The installed plugins. Each install is a version that never changes, named by its hash.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use host::{Folders, create_private_folder, write_private_file};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use study::{Adapter, Code, Failure, Result, StorageContext, suggestion};
use utoipa::ToSchema;

use crate::{Manifest, Package, sha256};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PluginStatus {
    /// The user has not yet enabled it or disabled it.
    Installed,
    Enabled,
    Disabled,
    /// Its dependencies could not be installed, or its class could not be loaded.
    Broken,
}

/// One installed version.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Plugin {
    #[serde(flatten)]
    pub manifest: Manifest,
    pub sha256: String,
    #[schema(value_type = String)]
    pub installed_at: Timestamp,
    pub status: PluginStatus,
    /// Whether the user lets its evaluators decide verdicts.
    pub trusted: bool,
    /// Those that are not yet in an environment on this computer. Enabling installs them.
    pub missing_dependencies: Vec<String>,
    pub load_error: Option<String>,
    pub adapter: Option<Adapter>,
    /// The hashes of the versions that were installed before it, the newest first.
    pub earlier_versions: Vec<String>,
    /// The earlier version that studies go on using for as long as this one is not enabled.
    #[serde(default)]
    pub in_use: Option<VersionInUse>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct VersionInUse {
    pub version: String,
    pub sha256: String,
    pub trusted: bool,
}

#[derive(Debug, Clone)]
pub struct Library {
    folder: PathBuf,
}

/// Only the runtime writes, so a lock within the process is enough.
static WRITING: Mutex<()> = Mutex::new(());

impl Library {
    pub fn new(folders: &Folders) -> Self {
        Self { folder: folders.data.join("plugins") }
    }

    /// Every version, the newest first.
    pub fn versions(&self) -> Result<Vec<Plugin>> {
        const READING: &str = "read the list of plugins";
        match std::fs::read(self.folder.join("installed.json")) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
            read => serde_json::from_slice(&read.storage(READING)?).storage(READING),
        }
    }

    fn update(&self, change: impl FnOnce(&mut Vec<Plugin>) -> Result<()>) -> Result<()> {
        let _writing = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
        let mut versions = self.versions()?;
        create_private_folder(&self.folder)?;
        change(&mut versions)?;
        let json = serde_json::to_vec_pretty(&versions).map_err(Failure::internal)?;
        write_private_file(&self.folder.join("installed.json"), &json)
    }

    pub fn zip_path(&self, sha256: &str) -> PathBuf {
        self.folder.join(format!("{sha256}.zip"))
    }

    /// The newest version of each plugin, by name.
    pub fn list(&self) -> Result<Vec<Plugin>> {
        let mut newest: Vec<Plugin> = Vec::new();
        for version in self.versions()? {
            match newest.iter_mut().find(|plugin| plugin.manifest.name == version.manifest.name) {
                Some(plugin) => {
                    let Plugin { manifest, sha256, status, trusted, .. } = version;
                    plugin.earlier_versions.push(sha256.clone());
                    if status == PluginStatus::Enabled && plugin.status != PluginStatus::Enabled {
                        plugin.in_use.get_or_insert(VersionInUse { version: manifest.version, sha256, trusted });
                    }
                }
                None => newest.push(version),
            }
        }
        newest.sort_by(|left, right| left.manifest.name.cmp(&right.manifest.name));
        Ok(newest)
    }

    pub fn get(&self, name: &str) -> Result<Plugin> {
        let plugins = self.list()?;
        plugins.iter().find(|plugin| plugin.manifest.name == name).cloned().ok_or_else(|| {
            let hint = suggestion(name, plugins.iter().map(|plugin| plugin.manifest.name.as_str()));
            Failure::new(Code::NotFound, format!("No plugin named {name} is installed."), hint)
        })
    }

    pub(crate) fn version(&self, sha256: &str) -> Result<Option<Plugin>> {
        Ok(self.versions()?.into_iter().find(|version| version.sha256 == sha256))
    }

    pub fn package(&self, hash: &str) -> Result<Package> {
        let zip = std::fs::read(self.zip_path(hash)).storage("read an installed plugin")?;
        if sha256(&zip) != hash {
            let message = format!("The installed plugin {hash} has changed on disk.");
            return Err(Failure::new(Code::ArtifactCorrupt, message, "Install it again."));
        }
        Package::stored(zip)
    }

    /// It becomes the plugin's newest version. Neither enabling nor trust passes from one version to the next.
    pub fn install(&self, package: &Package) -> Result<Plugin> {
        self.update(|versions| {
            write_private_file(&self.zip_path(&package.sha256), &package.zip)?;
            let known = versions.iter().position(|version| version.sha256 == package.sha256);
            let version = known.map(|index| versions.remove(index)).unwrap_or_else(|| Plugin {
                manifest: package.manifest.clone(),
                sha256: package.sha256.clone(),
                installed_at: Timestamp::now(),
                status: PluginStatus::Installed,
                trusted: false,
                missing_dependencies: Vec::new(),
                load_error: None,
                adapter: package.adapter.clone(),
                earlier_versions: Vec::new(),
                in_use: None,
            });
            versions.insert(0, version);
            Ok(())
        })?;
        self.get(&package.manifest.name)
    }

    /// Adds a version from a backup, as the oldest. False if it is here already.
    pub fn take_back(&self, mut version: Plugin, package: &Package, was_here: bool) -> Result<bool> {
        if self.version(&package.sha256)?.is_some() {
            return Ok(false);
        }
        // What the user has decided of this plugin since then stands.
        if was_here {
            (version.status, version.trusted) = (PluginStatus::Installed, false);
        }
        let (manifest, adapter, sha256) = (package.manifest.clone(), package.adapter.clone(), package.sha256.clone());
        self.update(|versions| {
            versions.push(Plugin { manifest, adapter, sha256, ..version });
            write_private_file(&self.zip_path(&package.sha256), &package.zip)
        })?;
        Ok(true)
    }

    pub fn set_status(&self, sha256: &str, status: PluginStatus, trusted: bool, error: Option<String>) -> Result<()> {
        self.update(|versions| {
            if let Some(version) = versions.iter_mut().find(|version| version.sha256 == sha256) {
                (version.status, version.trusted, version.load_error) = (status, trusted, error);
            }
            Ok(())
        })
    }

    /// Every version of it. Runs that have begun keep their own copies.
    pub fn disable(&self, name: &str) -> Result<Plugin> {
        self.update(|versions| {
            for version in versions.iter_mut().filter(|version| version.manifest.name == name) {
                (version.status, version.trusted) = (PluginStatus::Disabled, false);
            }
            Ok(())
        })?;
        self.get(name)
    }

    pub fn remove(&self, name: &str) -> Result<Plugin> {
        let plugin = self.get(name)?;
        self.update(|versions| {
            versions.retain(|version| version.manifest.name != name);
            Ok(())
        })?;
        for hash in plugin.earlier_versions.iter().chain([&plugin.sha256]) {
            // One that stays behind is listed nowhere.
            let _ = std::fs::remove_file(self.zip_path(hash));
        }
        Ok(plugin)
    }
}
