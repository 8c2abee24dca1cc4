//! Which studies use each file of a solver's results, so that the file goes when the last of them is purged.

use std::path::Path;

use study::{Result, StorageContext};

pub(super) const FOLDER: &str = "solver-points";

/// An empty file beside the results, with the study's id as its ending.
pub(super) fn claim(results: &Path, study: &str) -> Result<()> {
    std::fs::write(results.with_extension(study), "").storage("keep a solver's results")
}

pub fn release_points(folders: &host::Folders, study: &str) -> Result<()> {
    let entries = std::fs::read_dir(folders.data.join(FOLDER)).into_iter().flatten().flatten();
    let (own, others): (Vec<_>, Vec<_>) =
        entries.map(|entry| entry.path()).partition(|path| path.extension().is_some_and(|it| it == study));
    for claim in own {
        let results = claim.with_extension("jsonl");
        let is_shared = others.iter().any(|other| *other != results && other.file_stem() == claim.file_stem());
        for path in (!is_shared && results.exists()).then_some(results).into_iter().chain([claim]) {
            std::fs::remove_file(path).storage("remove a solver's results")?;
        }
    }
    Ok(())
}
