//! How files are stored in a backup's ZIP, and the tally of what a restore took from it.

use std::io::{Read, Seek};

use plugins::{Plugin, PluginStatus};
use serde::{Deserialize, Serialize};
use study::{Code, Result};
use utoipa::ToSchema;
use zip::ZipArchive;

pub(crate) const WRITING: &str = "write the backup";

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Restored {
    /// False if a file is still damaged or missing.
    pub ok: bool,
    /// The runs that were added.
    pub runs: Vec<String>,
    /// The conversations that were added.
    pub conversations: Vec<String>,
    /// The runs that were here already. Their events stay as they are.
    pub kept: Vec<String>,
    /// How many files were missing or damaged, and came from the backup.
    pub files: usize,
    /// How many staged attachments, versions of plugins and recipes were added.
    pub attachments: usize,
    pub plugins: usize,
    /// Those of them that studies can use at once, as they could when the backup was made.
    pub enabled_plugins: Vec<EnabledPlugin>,
    pub recipes: usize,
    /// The sections of the settings that were added. One that is set here stays.
    pub settings: Vec<String>,
    /// The hashes of the files that neither the backup nor this data directory has whole.
    pub damaged: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct EnabledPlugin {
    pub name: String,
    pub version: String,
    pub trusted: bool,
}

impl EnabledPlugin {
    pub(crate) fn of(plugin: &Plugin) -> Option<Self> {
        let (name, version) = (plugin.manifest.name.clone(), plugin.manifest.version.clone());
        (plugin.status == PluginStatus::Enabled).then_some(Self { name, version, trusted: plugin.trusted })
    }
}

/// Ends where the archive is damaged, so that the file fails its hash and is told apart from a fault of our own disk.
pub(crate) struct UpToDamage<R>(Option<R>);

impl<R: Read> Read for UpToDamage<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        Ok(self.0.as_mut().and_then(|file| file.read(buffer).ok()).unwrap_or(0))
    }
}

pub(crate) fn stored_file(archive: &mut ZipArchive<impl Read + Seek>, sha256: &str) -> UpToDamage<impl Read> {
    UpToDamage(archive.by_name(&member(sha256)).ok())
}

impl Restored {
    /// One bad file must not keep back all the others.
    pub(crate) fn count(&mut self, sha256: &str, is_new: Result<bool>) -> Result<usize> {
        match is_new {
            Err(failure) if failure.code == Code::ArtifactCorrupt => self.damaged.push(sha256.to_owned()),
            is_new => return is_new.map(usize::from),
        }
        Ok(0)
    }
}

pub(crate) fn member(sha256: &str) -> String {
    format!("artifacts/{sha256}")
}
