//! What systems and tools leave in a folder, and what is therefore no part of a bundle.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;

use zip::{ZipArchive, ZipWriter};

use super::Archive;

/// macOS keeps a folder's own icon in `Icon\r`.
const CLUTTER: [&str; 4] = [".DS_Store", "__MACOSX", "Icon\r", "__pycache__"];
/// A folder that holds one of these is a Python or conda environment, whatever its name.
pub const ENVIRONMENT_MARKS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];

pub fn is_clutter(name: &str) -> bool {
    CLUTTER.contains(&name) || is_private(name)
}

/// Keys, or a history that may hold them. A bundle reaches jobs, models and crates.
fn is_private(name: &str) -> bool {
    matches!(name, ".git" | ".env") || name.starts_with(".env.")
}

/// Copies a ZIP's other members as they are compressed.
pub fn copy_without_private_files(from: &Path, to: &File) -> io::Result<()> {
    let (mut room, mut archive) = (from.metadata()?.len(), ZipArchive::new(BufReader::new(File::open(from)?))?);
    let mut copy = ZipWriter::new(BufWriter::new(to));
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index)?;
        room = room.checked_sub(member.compressed_size()).ok_or_else(|| io::Error::other("its members overlap"))?;
        if !member.name()?.split(['/', '\\']).any(is_private) {
            copy.raw_copy_file(member)?;
        }
    }
    copy.finish()?.flush()
}

pub fn is_environment(folder: &Path) -> bool {
    ENVIRONMENT_MARKS.iter().any(|mark| folder.join(mark).exists())
}

/// Each component of a path, with the path up to its end.
fn components(path: &str) -> impl Iterator<Item = (&str, &str)> {
    let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
    ends.map(|end| &path[..end]).zip(path.split('/'))
}

impl<R> Archive<R> {
    /// Drops clutter and environments from the members, and returns their names.
    pub fn drop_clutter(&mut self) -> BTreeSet<String> {
        let mut left_out = self.drop_where(|_, name| is_clutter(name));
        let mut environments = BTreeSet::new();
        for member in &self.members {
            let marks = components(&member.path).filter(|(_, name)| ENVIRONMENT_MARKS.contains(name));
            environments.extend(marks.filter_map(|(path, _)| Some(path.rsplit_once('/')?.0.to_owned())));
        }
        // An environment that holds everything was attached on purpose.
        if let Some(root) = self.root() {
            environments.remove(root);
        }
        left_out.extend(self.drop_where(|path, _| environments.contains(path)));
        left_out
    }

    /// Returns whether there were any.
    pub fn drop_private_files(&mut self) -> bool {
        !self.drop_where(|_, name| is_private(name)).is_empty()
    }

    fn drop_where(&mut self, is_unwanted: impl Fn(&str, &str) -> bool) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        self.members.retain(|member| {
            let unwanted = components(&member.path).find(|(path, name)| is_unwanted(path, name));
            unwanted.map(|(_, name)| names.insert(name.trim_end().to_owned())).is_none()
        });
        names
    }
}
