//! Locked Python environments, each built once in the cache and shared by all data directories.

mod build;
mod embedding;
mod mirror;
mod own;
mod tools;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use host::{Folders, Variables};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use study::{Code, Failure, Result};

use crate::files::read_json;
use crate::sample_data;
pub use own::OwnEnvironment;
use tools::Tools;
pub use tools::check_installer;

/// What every job can import, by their names on the package index.
pub const BASE_PACKAGES: [&str; 11] = [
    "numpy",
    "scipy",
    "pandas",
    "scikit-learn",
    "lightgbm",
    "statsmodels",
    "matplotlib",
    "h5py",
    "pillow",
    "pypdfium2",
    "python-docx",
];

const BASE_LOCK: &str = include_str!("../../../../../python/environment/base.lock");

/// Written last, so a folder without it is one whose building was cut off.
const RECORD_FILE: &str = "environment.json";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Environment {
    pub python_version: String,
    /// Every package with its version and hashes, as a requirements file.
    pub lock: String,
    #[serde(skip)]
    pub(crate) root: PathBuf,
    /// The Python that it was made from, and the folders of that Python's libraries.
    pub(crate) interpreter_paths: Vec<PathBuf>,
    /// Tells one build in the cache from the next. The user's own environment has none.
    #[serde(skip)]
    pub(crate) built_at: Option<SystemTime>,
}

/// Of the environment that lies at `root` now.
pub(crate) fn built_at(root: &Path) -> Option<SystemTime> {
    root.join(RECORD_FILE).metadata().and_then(|record| record.modified()).ok()
}

impl Environment {
    /// Whether it holds the locked base packages and no other.
    #[cfg(target_os = "linux")]
    pub(crate) fn is_base(&self) -> bool {
        self.built_at.is_some() && self.lock == BASE_LOCK
    }

    pub(crate) fn font_cache(&self) -> PathBuf {
        self.root.join("matplotlib")
    }

    pub(crate) fn python(&self) -> PathBuf {
        self.root.join(crate::system::PYTHON)
    }
}

#[derive(Debug, Clone)]
pub struct Environments {
    folders: Folders,
}

impl Environments {
    pub fn new(folders: &Folders) -> Self {
        Self { folders: folders.clone() }
    }

    /// The environment with these packages beyond the base, if it is built and its Python is still installed.
    pub fn ready(&self, packages: &[String]) -> Option<Environment> {
        Self::ready_at(self.root(packages))
    }

    fn ready_at(root: PathBuf) -> Option<Environment> {
        let environment =
            Environment { root: root.clone(), built_at: built_at(&root), ..read_json(&root.join(RECORD_FILE))? };
        // On Windows the environment's Python is a launcher, which outlasts the Python that it starts.
        let installed = environment.python().exists() && environment.interpreter_paths.iter().any(|path| path.exists());
        installed.then_some(environment)
    }

    /// Builds the environment unless it is ready, and tells `progress` of each step. The user must have approved
    /// the packages. Dropping the future stops the work.
    pub async fn prepare(
        &self,
        packages: &[String],
        variables: &Variables,
        progress: impl Fn(&str) + Send + Sync,
    ) -> Result<Environment> {
        packages.iter().try_for_each(|package| check_package(package))?;
        if let Some(environment) = self.ready(packages) {
            return Ok(environment);
        }
        let tools = Tools::new(&self.folders, self.lock(&progress).await?, variables).await?;
        let base = match self.ready(&[]) {
            Some(base) => base,
            None => build::base(&tools, self.root(&[]), &progress).await?,
        };
        match self.ready(packages) {
            Some(environment) => Ok(environment),
            None => build::extended(&tools, self.root(packages), &base, packages, &progress).await,
        }
    }

    fn root(&self, packages: &[String]) -> PathBuf {
        // Every job asks for an environment, and the base lock is large enough to hash only once.
        static BASE: std::sync::LazyLock<Sha256> = std::sync::LazyLock::new(|| Sha256::new_with_prefix(BASE_LOCK));
        let mut packages: Vec<_> = packages.iter().map(|package| package.to_ascii_lowercase()).collect();
        packages.sort();
        packages.dedup();
        let hash = BASE.clone().chain_update(sample_data::RULES).chain_update(packages.join("\n")).finalize();
        self.root_of(&hash)
    }

    fn root_of(&self, hash: &[u8]) -> PathBuf {
        // A home folder on a cluster is shared by machines of several kinds.
        self.folders.cache.join("environments").join(format!("{}-{}", std::env::consts::ARCH, hex::encode(&hash[..8])))
    }

    /// One build at a time, across all the runtimes that share the cache.
    async fn lock(&self, progress: &impl Fn(&str)) -> Result<File> {
        let folder = self.folders.cache.join("environments");
        std::fs::create_dir_all(&folder).map_err(cache_failure)?;
        let file =
            File::options().create(true).read(true).append(true).open(folder.join("lock")).map_err(cache_failure)?;
        let mut announced = false;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(std::fs::TryLockError::Error(cause)) => return Err(cache_failure(cause)),
                Err(std::fs::TryLockError::WouldBlock) if std::mem::replace(&mut announced, true) => {}
                Err(std::fs::TryLockError::WouldBlock) => {
                    progress("Waiting for another study to finish installing packages")
                }
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}

/// Accepts a name with optional extras and versions, such as `dask[array]>=2025.1`. That leaves out options,
/// addresses and paths, by which a requirement could bring in anything else.
pub fn check_package(package: &str) -> Result<()> {
    let made_of = |text: &str, symbols: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || symbols.contains(c));
    let (named, versions) = package.split_at(package.find(['=', '<', '>', '!', '~']).unwrap_or(package.len()));
    let (name, extras) =
        named.trim_end_matches(' ').strip_suffix(']').and_then(|named| named.split_once('[')).unwrap_or((named, ""));
    let name = name.trim_end_matches(' ');
    let is_file = [".whl", ".zip", ".gz", ".tgz", ".tar", ".bz2", ".xz", ".zst"].iter().any(|end| name.ends_with(end));
    let valid = package.len() <= 200
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && made_of(name, "-_.")
        && !is_file
        && made_of(extras, "-_.,")
        && made_of(versions, "=<>!~.,*+ ");
    valid.then_some(()).ok_or_else(|| {
        Failure::new(
            Code::InvalidContract,
            format!("{package:?} is not the name of a Python package."),
            "Give a name from PyPI, with a version if you wish, such as xgboost or xgboost==3.0.2.",
        )
    })
}

fn cache_failure(cause: std::io::Error) -> Failure {
    Failure::new(
        Code::EnvironmentUnavailable,
        format!("The cache of Python environments cannot be written: {cause}"),
        "Free some disk space, or set SCIENTIFIC_AGENT_CACHE_DIR to a writable folder.",
    )
}
