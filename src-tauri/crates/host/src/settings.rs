//! `settings.json` in the data directory: one section for each part of the product.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use study::{Code, Failure, Result, StorageContext};

use crate::{Folders, write_private_file};

/// A part of the settings, declared by the crate that uses it.
pub trait Section: Serialize + DeserializeOwned + Default {
    const NAME: &'static str;
}

/// Reads the file each time, so a change applies to the next request.
#[derive(Debug, Clone)]
pub struct Settings {
    path: PathBuf,
}

/// Only the runtime writes settings, so a lock within the process is enough.
static WRITING: Mutex<()> = Mutex::new(());

impl Settings {
    pub fn new(folders: &Folders) -> Self {
        Self { path: folders.data.join("settings.json") }
    }

    pub fn read<S: Section>(&self) -> Result<S> {
        self.section(&self.sections()?)
    }

    /// Saves the section only if `change` succeeds.
    pub fn update<S: Section, T>(&self, change: impl FnOnce(&mut S) -> Result<T>) -> Result<T> {
        let _writing = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
        let mut sections = self.sections()?;
        let mut section = self.section(&sections)?;
        let outcome = change(&mut section)?;
        sections.insert(S::NAME.to_owned(), serde_json::to_value(section).map_err(Failure::internal)?);
        write_private_file(&self.path, &serde_json::to_vec_pretty(&sections).map_err(Failure::internal)?)?;
        Ok(outcome)
    }

    /// Adds the sections that nobody has set here, and returns their names.
    pub fn add_missing(&self, mut others: Map<String, Value>) -> Result<Vec<String>> {
        let _writing = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
        let mut sections = self.sections()?;
        others.retain(|name, _| !sections.contains_key(name));
        let added = others.keys().cloned().collect();
        sections.extend(others);
        write_private_file(&self.path, &serde_json::to_vec_pretty(&sections).map_err(Failure::internal)?)?;
        Ok(added)
    }

    fn sections(&self) -> Result<Map<String, Value>> {
        match std::fs::read(&self.path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Map::new()),
            read => serde_json::from_slice(&read.storage("read the settings")?).map_err(|cause| self.invalid(cause)),
        }
    }

    fn section<S: Section>(&self, sections: &Map<String, Value>) -> Result<S> {
        let Some(section) = sections.get(S::NAME) else { return Ok(S::default()) };
        S::deserialize(section).map_err(|cause| self.invalid(format!("in the section {}, {cause}", S::NAME)))
    }

    fn invalid(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::new(
            Code::InvalidSettings,
            format!("{} cannot be read: {cause}", self.path.display()),
            "Correct the file, or move it away to start from the default settings.",
        )
    }
}
