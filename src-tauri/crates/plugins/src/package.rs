//! A plugin's files, from a folder or a ZIP, as one archive whose hash names the version.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::path::Path;

use host::archives::{self, Archive, ENVIRONMENT_MARKS, MIB, PackedFile, PathSet, is_program, pack};
use study::{Adapter, Code, Failure, Result};
use walkdir::{DirEntry, WalkDir};

use crate::manifest::{MANIFEST_FILE, read_yaml};
use crate::{Manifest, invalid, sha256};

const MOST_FILES: usize = 512;
const LARGEST_UNPACKED: u64 = 50 * MIB;
pub(crate) const ADAPTER_FILE: &str = "adapter.json";
/// Beside an adapter, this holds a published solver as it was validated, whatever its files are named.
pub(crate) const SOLVER_FOLDER: &str = "solver/";

/// What tools leave in a project, at any depth.
const DEPENDENCY_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];
/// Deeper down these may be the author's own, such as a solver's `build/`.
const BUILD_FOLDERS: [&str; 4] = ["build", "dist", "target", "typings"];

#[derive(Debug, Clone)]
pub struct Package {
    pub manifest: Manifest,
    /// Of a published solver.
    pub adapter: Option<Adapter>,
    /// The same files give the same bytes, wherever they came from.
    pub zip: Vec<u8>,
    pub sha256: String,
}

/// Files by their paths, each with whether it is executable. They are held against the limits as they come.
#[derive(Default)]
pub(crate) struct Files {
    files: BTreeMap<String, (bool, Vec<u8>)>,
    paths: PathSet,
    size: u64,
}

fn too_large(cause: &str) -> Failure {
    let hint = "Keep data sets and build products out of a plugin. A study takes data as its inputs.";
    Failure::new(Code::AttachmentLimit, format!("The plugin {cause}."), hint)
}

fn unsafe_file(message: String, hint: &str) -> Failure {
    Failure::new(Code::AttachmentUnsafe, message, hint)
}

pub(crate) fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Failure {
    let message = format!("{} cannot be read: {cause}", path.display());
    Failure::new(Code::AttachmentUnreadable, message, "Give a plugin's folder or ZIP file.")
}

/// `depth` counts the folders above it, from the project's root. Hidden files are tools' caches and settings, and
/// often hold keys, which must not travel with every crate.
pub(crate) fn is_clutter(name: &str, depth: usize) -> bool {
    let is_hidden = name.starts_with('.') && !matches!(name, "." | "..");
    is_hidden
        || archives::is_clutter(name)
        || DEPENDENCY_FOLDERS.contains(&name)
        || [".egg-info", ".env"].iter().any(|ending| name.ends_with(ending))
        || (depth == 0 && BUILD_FOLDERS.contains(&name))
}

pub(crate) fn is_environment(entry: &DirEntry) -> bool {
    entry.file_type().is_dir() && archives::is_environment(entry.path())
}

/// Everything in a plugin's folder that belongs to the plugin. Links are listed, not followed.
pub(crate) fn walk(folder: &Path) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
    let solver = folder.join(ADAPTER_FILE).is_file().then(|| folder.join(SOLVER_FOLDER));
    WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(move |entry| {
        let name = entry.file_name().to_string_lossy();
        match &solver {
            Some(solver) if entry.path().starts_with(solver) => !archives::is_clutter(&name),
            _ => !is_clutter(&name, entry.depth() - 1) && !is_environment(entry),
        }
    })
}

impl Files {
    pub fn add(&mut self, path: &str, executable: bool, read: impl FnOnce(u64) -> Result<Vec<u8>>) -> Result<()> {
        self.paths.add_file(path)?;
        if self.files.len() == MOST_FILES {
            return Err(too_large(&format!("has more than {MOST_FILES} files")));
        }
        let content = read(LARGEST_UNPACKED - self.size + 1)?;
        self.size += content.len() as u64;
        if self.size > LARGEST_UNPACKED {
            return Err(too_large("takes more than 50 MiB"));
        }
        self.files.insert(path.to_owned(), (executable, content));
        Ok(())
    }

    pub fn put(&mut self, path: &str, content: impl Into<Vec<u8>>) -> Result<()> {
        self.add(path, false, |_| Ok(content.into()))
    }

    /// Adds the very files that a job gets of an attached folder or ZIP.
    pub fn add_solver(&mut self, zip: &[u8]) -> Result<()> {
        let mut archive = Archive::new(Cursor::new(zip))?;
        archive.drop_clutter();
        self.add_members(SOLVER_FOLDER, archive)
    }

    fn add_plugin(&mut self, zip: &[u8]) -> Result<()> {
        let mut archive = Archive::new(Cursor::new(zip))?;
        let paths = || archive.members.iter().map(|member| member.path.as_str());
        let top = paths().filter_map(|path| path.strip_suffix(MANIFEST_FILE)).min_by_key(|top| top.len());
        let top = top.filter(|top| paths().any(|path| path.strip_prefix(top) == Some(ADAPTER_FILE)));
        let solver = top.map(|top| format!("{top}{SOLVER_FOLDER}"));
        let is_solvers = |path: &str| solver.as_ref().is_some_and(|solver| path.starts_with(solver));
        let is_marked = |path: &&str| path.split('/').any(|name| ENVIRONMENT_MARKS.contains(&name));
        if let Some(path) = paths().filter(|path| !is_solvers(path)).find(is_marked) {
            let hint = "Leave it out, and list its packages under dependencies in plugin.yaml.";
            return Err(unsafe_file(format!("{path:?} belongs to a packed virtual environment."), hint));
        }
        archive.members.retain(|member| {
            let is_kept_whole = is_solvers(&member.path);
            !member
                .path
                .split('/')
                .any(|name| if is_kept_whole { archives::is_clutter(name) } else { is_clutter(name, 1) })
        });
        self.add_members("", archive)
    }

    /// Adds them under `prefix`, less their one root if they have one.
    fn add_members(&mut self, prefix: &str, mut archive: Archive<Cursor<&[u8]>>) -> Result<()> {
        archive.hazards().into_iter().next().map_or(Ok(()), Err)?;
        let root_length = archive.root().map_or(0, |root| root.len() + 1);
        for index in 0..archive.members.len() {
            let member = &archive.members[index];
            let (path, executable) = (format!("{prefix}{}", &member.path[root_length..]), member.executable);
            if !path.split('/').next().is_some_and(|first| is_clutter(first, 0)) {
                self.add(&path, executable, |limit| archive.read(index, limit))?;
            }
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        for entry in walk(folder) {
            let entry = entry.map_err(|cause| unreadable(folder, cause))?;
            let inside = entry.path().strip_prefix(folder).map_err(Failure::internal)?;
            let (kind, hint) = (entry.file_type(), "Put a copy of the file in its place, under a plain name.");
            let Some(path) = inside.to_str().filter(|_| kind.is_file() || kind.is_dir()) else {
                return Err(unsafe_file(format!("{inside:?} is a link, a special file, or oddly named."), hint));
            };
            if kind.is_file() {
                let path = path.replace(std::path::MAIN_SEPARATOR, "/");
                self.add(&path, false, |limit| read_file(entry.path(), limit))?;
            }
        }
        Ok(())
    }

    pub fn package(self) -> Result<Package> {
        let is_manifest = |path: &&String| matches!(path.rsplit('/').next(), Some(MANIFEST_FILE | "plugin.yml"));
        let manifest = match self.files.keys().filter(is_manifest).collect::<Vec<_>>()[..] {
            [path] if path == MANIFEST_FILE => Manifest::read(&self.files[path].1)?,
            [first, second, ..] => {
                let hint = "Install one plugin at a time. The workshop lists those in a folder. In a terminal: `plugin find DIR`.";
                return Err(invalid(format!("There are several manifests: {first} and {second}."), hint));
            }
            _ => {
                let hint = "The workshop makes a plugin, and looks for those below a folder. In a terminal: `plugin new DIR` and `plugin find DIR`.";
                return Err(invalid(format!("There is no {MANIFEST_FILE} at the top."), hint));
            }
        };
        let adapter = manifest.solver.as_ref().map(|_| self.adapter()).transpose()?;
        // Windows and browsers lose the executable bit, and it must not change the hash.
        let packed = self.files.iter().map(|(path, (executable, content))| {
            let runs = is_program(content) || content.starts_with(b"#!");
            PackedFile::new(path, runs || (*executable && path.starts_with(SOLVER_FOLDER)), content)
        });
        let zip = pack(packed.collect::<Result<_>>()?)?;
        if zip.len() as u64 > Package::LARGEST_PACKED {
            return Err(too_large("takes more than 10 MiB when packed"));
        }
        Ok(Package { manifest, adapter, sha256: sha256(&zip), zip })
    }

    fn adapter(&self) -> Result<Adapter> {
        let missing = || invalid(format!("There is no {ADAPTER_FILE}."), "Leave solver out of plugin.yaml.");
        let adapter: Adapter = read_yaml(ADAPTER_FILE, &self.files.get(ADAPTER_FILE).ok_or_else(missing)?.1)?;
        adapter.check(ADAPTER_FILE).map(|()| adapter)
    }
}

pub(crate) fn read_file(path: &Path, limit: u64) -> Result<Vec<u8>> {
    // Opening a named pipe would wait for ever.
    if !path.metadata().map_err(|cause| unreadable(path, cause))?.is_file() {
        return Err(unreadable(path, "it is not a file"));
    }
    let mut content = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut content));
    read.map(|_| content).map_err(|cause| unreadable(path, cause))
}

impl Package {
    pub const LARGEST_PACKED: u64 = 10 * MIB;

    /// From a folder or a ZIP file.
    pub fn read(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            return Self::from_zip(&read_file(path, Self::LARGEST_PACKED + 1)?);
        }
        let mut files = Files::default();
        files.add_folder(path)?;
        files.package()
    }

    pub fn from_zip(zip: &[u8]) -> Result<Self> {
        if zip.len() as u64 > Self::LARGEST_PACKED {
            return Err(too_large("takes more than 10 MiB when packed"));
        }
        let mut files = Files::default();
        files.add_plugin(zip)?;
        files.package()
    }

    /// A stored version, whose bytes stay as they are even if a later compressor would write others.
    pub fn stored(zip: Vec<u8>) -> Result<Self> {
        let mut archive = Archive::new(Cursor::new(&zip))?;
        let mut content = |name: &str| {
            let index = archive.members.iter().position(|member| member.path == name);
            index.map(|index| archive.read(index, LARGEST_UNPACKED)).transpose()
        };
        let manifest = Manifest::read(&content(MANIFEST_FILE)?.unwrap_or_default())?;
        let adapter = content(ADAPTER_FILE)?.filter(|_| manifest.solver.is_some());
        let adapter = adapter.map(|source| read_yaml(ADAPTER_FILE, &source)).transpose()?;
        Ok(Self { manifest, adapter, sha256: sha256(&zip), zip })
    }

    pub fn unpack(&self, folder: &Path) -> Result<()> {
        Archive::new(Cursor::new(&self.zip))?.unpack(folder)
    }
}
