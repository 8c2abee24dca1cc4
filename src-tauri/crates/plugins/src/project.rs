//! A plugin's folder while its author works on it: making one, finding them, and noticing a save.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use study::{Failure, Result, Stub};
use utoipa::ToSchema;
use walkdir::WalkDir;

use crate::manifest::{MANIFEST_FILE, check_name, read_yaml};
use crate::package::{is_clutter, is_environment, read_file, unreadable, walk};
use crate::{Manifest, invalid};

const LEVELS_BELOW_THE_ROOT: usize = 3;
const LARGEST_TEXT: u64 = 1 << 20;
/// Well past what a plugin may hold, so that watching a wrong folder stays cheap.
const MOST_WATCHED: usize = 4096;
const STUBS_FILE: &str = "stubs.yaml";

/// `NAME` stands for the plugin's name, in paths and in text.
const STARTER: [(&str, &str); 8] = [
    (MANIFEST_FILE, include_str!("../templates/new/plugin.yaml")),
    ("study.yaml", include_str!("../templates/new/study.yaml")),
    ("NAME_plugin/__init__.py", ""),
    ("NAME_plugin/plugin.py", include_str!("../templates/new/plugin.py")),
    ("examples/noisy.csv", include_str!("../templates/new/noisy.csv")),
    ("examples/truth.csv", include_str!("../templates/new/truth.csv")),
    // Editors look here for the types of a package that is not installed.
    ("typings/scientific_agent/__init__.pyi", ""),
    ("typings/scientific_agent/sdk.pyi", include_str!("../../../../python/scientific_agent/sdk.py")),
];

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct FoundPlugin {
    pub path: String,
    pub manifest: Option<Manifest>,
    /// Why its manifest cannot be read.
    pub problem: Option<Failure>,
}

fn found(folder: &Path) -> FoundPlugin {
    let manifest = read_file(&folder.join(MANIFEST_FILE), LARGEST_TEXT).and_then(|text| Manifest::read(&text));
    FoundPlugin { path: folder.display().to_string(), problem: manifest.clone().err(), manifest: manifest.ok() }
}

/// Makes a plugin that passes its check as it is, named after its folder.
pub fn create(folder: &Path) -> Result<FoundPlugin> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase().replace(['-', ' ', '.'], "_");
    check_name(&name)?;
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(invalid(format!("{} is not empty.", folder.display()), "Name a new folder."));
    }
    for (path, text) in STARTER {
        let path = folder.join(path.replace("NAME", &name));
        std::fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| std::fs::write(&path, text.replace("NAME", &name)))
            .map_err(|cause| {
                invalid(format!("{} cannot be written: {cause}", path.display()), "Name another folder.")
            })?;
    }
    Ok(found(folder))
}

pub fn find(root: &Path) -> Result<Vec<FoundPlugin>> {
    root.read_dir().map_err(|cause| unreadable(root, cause))?;
    let entries = WalkDir::new(root).min_depth(1).max_depth(LEVELS_BELOW_THE_ROOT + 1).sort_by_file_name().into_iter();
    let entries = entries.filter_entry(|it| !is_clutter(&it.file_name().to_string_lossy(), 0) && !is_environment(it));
    let manifests = entries.flatten().filter(|entry| entry.file_type().is_file() && entry.file_name() == MANIFEST_FILE);
    Ok(manifests.filter_map(|entry| entry.path().parent().map(found)).collect())
}

/// It changes when a file of the plugin is saved, added or removed.
pub fn fingerprint(folder: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    for entry in walk(folder).flatten().take(MOST_WATCHED).filter(|entry| !entry.file_type().is_dir()) {
        (entry.path(), entry.metadata().ok().map(|file| (file.len(), file.modified().ok()))).hash(&mut hasher);
    }
    format!("{:016x}", hasher.finish())
}

/// What the project's stubs file gives for a try of this capability, if anything.
pub fn read_stubs(folder: &Path, manifest: &Manifest, capability: &str) -> Result<Option<IndexMap<String, Stub>>> {
    let path = folder.join(STUBS_FILE);
    if !path.exists() {
        return Ok(None);
    }
    let all: Option<IndexMap<String, IndexMap<String, Stub>>> =
        read_yaml(STUBS_FILE, &read_file(&path, LARGEST_TEXT)?)?;
    let mut all = all.unwrap_or_default();
    for tried in all.keys() {
        manifest.capability(tried).map_err(|cause| invalid(format!("{STUBS_FILE}: {}", cause.message), cause.hint))?;
    }
    Ok(all.shift_remove(capability))
}
