//! What a backup holds beside the runs: the settings, the installed plugins, the staged attachments and the
//! recipes. No key.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, Write};

use attachments::{Kept, Recipe};
use host::Settings;
use host::archives::MIB;
use host::copy_and_hash;
use plugins::{Package, Plugin};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use study::{Code, Failure, Result, StorageContext};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::Operations;
use crate::backup_files::{EnabledPlugin, Restored, WRITING, member, stored_file};
use crate::config::SETTINGS_FILE;
use crate::logging::Logging;

const INDEX_FILE: &str = "belongings.json";
const LARGEST_INDEX: u64 = 256 * MIB;
const READING: &str = "read the backup";

/// Its plugins and attachments are stored by their hashes, as the runs' files are, and so only once.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Belongings {
    settings: Option<Map<String, Value>>,
    pub plugins: Vec<Plugin>,
    attachments: Vec<Kept>,
    #[serde(default)]
    recipes: Vec<Recipe>,
}

impl Belongings {
    pub fn read(archive: &mut ZipArchive<impl Read + Seek>) -> Result<Self> {
        let Some(index) = archive.index_for_name(INDEX_FILE) else { return Ok(Self::default()) };
        let json = std::io::BufReader::new(archive.by_index(index).storage(READING)?.take(LARGEST_INDEX));
        serde_json::from_reader(json).map_err(|cause| {
            Failure::new(
                Code::ArtifactCorrupt,
                format!("The backup's {INDEX_FILE} is damaged: {cause}"),
                "Try another.",
            )
        })
    }
}

impl Operations {
    /// `written` has the hashes that the archive holds. Returns those of the files that are damaged here.
    pub(crate) fn write_belongings(
        &self,
        archive: &mut ZipWriter<impl Write + Seek>,
        options: SimpleFileOptions,
        written: &mut HashSet<String>,
    ) -> Result<Vec<String>> {
        let (services, mut damaged) = (&self.services, Vec::new());
        // Broken settings or recipes must not stand in the way of saving the runs.
        let settings = std::fs::read(services.folders.data.join(SETTINGS_FILE)).ok();
        let settings = settings.and_then(|json| serde_json::from_slice(&json).ok());
        let belongings = Belongings {
            settings,
            plugins: services.plugins.versions()?,
            attachments: services.staging.kept(),
            recipes: services.staging.recipes.list().unwrap_or_default(),
        };
        let plugins = belongings.plugins.iter().map(|it| (&it.sha256, services.plugins.zip_path(&it.sha256)));
        let copied = belongings.attachments.iter().map(Kept::attachment).filter(|it| !it.linked);
        for (sha256, path) in plugins.chain(copied.map(|it| (&it.profile.sha256, services.staging.content(it)))) {
            if written.contains(sha256) {
                continue;
            }
            let found = File::open(&path).and_then(|file| copy_and_hash(file, std::io::sink()));
            if found.is_ok_and(|found| found.sha256 == *sha256) {
                let options = options.compression_method(CompressionMethod::Stored);
                archive.start_file(member(sha256), options).storage(WRITING)?;
                File::open(path).and_then(|mut from| std::io::copy(&mut from, archive)).storage(WRITING)?;
                written.insert(sha256.clone());
            } else {
                damaged.push(sha256.clone());
            }
        }
        archive.start_file(INDEX_FILE, options).storage(WRITING)?;
        archive.write_all(serde_json::json!(belongings).to_string().as_bytes()).storage(WRITING)?;
        Ok(damaged)
    }

    /// With `only`, the names that some logs refer to, just the attachments among them. Nothing that is here changes.
    pub(crate) fn restore_belongings(
        &self,
        Belongings { settings, plugins, attachments, recipes }: Belongings,
        archive: &mut ZipArchive<impl Read + Seek>,
        only: Option<&[String]>,
        restored: &mut Restored,
    ) -> Result<()> {
        let services = &self.services;
        for kept in attachments.into_iter().filter(|it| only.is_none_or(|names| names.contains(&it.attachment().id))) {
            let sha256 = kept.attachment().profile.sha256.clone();
            let is_new = services.staging.take_back(kept, stored_file(archive, &sha256));
            restored.attachments += restored.count(&sha256, is_new)?;
        }
        if only.is_some() {
            return Ok(());
        }
        restored.recipes = services.staging.recipes.take_back(recipes)?;
        let here = services.plugins.list()?;
        for version in plugins {
            let mut zip = Vec::new();
            let content = stored_file(archive, &version.sha256).take(Package::LARGEST_PACKED);
            if copy_and_hash(content, &mut zip).storage(READING)?.sha256 != version.sha256 {
                restored.damaged.push(version.sha256);
                continue;
            }
            let package = Package::stored(zip)?;
            let was_here = here.iter().any(|it| it.manifest.name == package.manifest.name);
            restored.enabled_plugins.extend(EnabledPlugin::of(&version).filter(|_| !was_here));
            restored.plugins += usize::from(services.plugins.take_back(version, &package, was_here)?);
        }
        let mut sections = settings.unwrap_or_default();
        // Leave to run without a sandbox is given on one machine, knowingly. A connector's program has none either.
        sections.remove("sandbox");
        sections.remove("connectors");
        // A library is paths on one machine, and somebody else's backup must not point it at these files.
        sections.remove("library");
        // Nor may it allow queries to leave, or name the address that a key is sent to.
        sections.remove("literature");
        restored.settings = Settings::new(&services.folders).add_missing(sections)?;
        Settings::new(&services.folders).read::<Logging>().unwrap_or_default().apply();
        Ok(())
    }
}
