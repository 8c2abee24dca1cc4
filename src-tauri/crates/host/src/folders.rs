//! Where things are kept on this machine.

use std::io::Write;
use std::path::{Path, PathBuf};

use study::{Code, Failure, Result, StorageContext};

const PRODUCT_FOLDER: &str = "scientific-agent";

#[derive(Debug, Clone)]
pub struct Folders {
    /// Settings, logs of studies and artifacts. Private to the user.
    pub data: PathBuf,
    /// Python environments. Data directories share it, and it is safe to delete.
    pub cache: PathBuf,
}

impl Folders {
    pub fn locate(data: Option<PathBuf>) -> Result<Self> {
        Self::as_named(data)?.followed()
    }

    /// Takes the given data directory, else the one that the environment names, else the system's usual place.
    pub fn as_named(data: Option<PathBuf>) -> Result<Self> {
        Ok(Self {
            data: choose(data, "SCIENTIFIC_AGENT_DATA_DIR", dirs::data_local_dir())?,
            // On Windows the two usual places are one folder, and jobs must never see the data directory.
            cache: choose(None, "SCIENTIFIC_AGENT_CACHE_DIR", dirs::cache_dir().map(apart_from_data))?,
        })
    }
}

fn apart_from_data(cache: PathBuf) -> PathBuf {
    if Some(&cache) == dirs::data_local_dir().as_ref() { cache.join("cache") } else { cache }
}

fn choose(given: Option<PathBuf>, variable: &str, usual_parent: Option<PathBuf>) -> Result<PathBuf> {
    let named = std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let path = given.or(named).or(usual_parent.map(|parent| parent.join(PRODUCT_FOLDER))).ok_or_else(|| {
        Failure::new(Code::InvalidSettings, "This user has no home folder.", format!("Set {variable} to a folder."))
    })?;
    std::path::absolute(path).storage("find the working directory")
}

/// Creates a folder, or takes an existing one, that only this user can enter.
pub fn create_private_folder(path: &Path) -> Result<()> {
    let action = format!("create {}", path.display());
    std::fs::create_dir_all(path).storage(&action)?;
    #[cfg(unix)]
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700)).storage(&action)?;
    #[cfg(windows)]
    crate::windows::make_private(path).storage(&action)?;
    Ok(())
}

/// Replaces a file in one step, so that a crash leaves the old content or the new. Only this user can read it.
pub fn write_private_file(path: &Path, content: &[u8]) -> Result<()> {
    let action = format!("write {}", path.display());
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new("."))).storage(&action)?;
    file.write_all(content).storage(&action)?;
    file.as_file().sync_all().storage(&action)?;
    // Unlike `persist`, this replaces a file that is being read on Windows too.
    std::fs::rename(file.path(), path).storage(&action)?;
    file.disable_cleanup(true);
    Ok(())
}
