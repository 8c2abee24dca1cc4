//! The data sets that packages ship. In a study of iris or wine they are the sealed rows. They are taken out of an
//! environment that the runtime builds, and the sandbox conceals those of any other Python that a job can see.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// Part of an environment's name, so that one which was built by other rules is not used.
pub(crate) const RULES: &str = "without sample data 1\n";

const FOLDERS: [&str; 3] = ["datasets", "sample_data", "tests"];
const ENDINGS: [&str; 16] = [
    "csv", "tsv", "txt", "dat", "gz", "bz2", "zip", "arff", "dta", "sav", "mat", "xls", "xlsx", "npy", "npz", "parquet",
];
/// Their tests hold data as code too, and nothing imports them.
const WITHOUT_TESTS: [&str; 3] = ["sklearn", "statsmodels", "pandas"];
const CONCEALED_IN: [&str; 4] = ["sklearn", "statsmodels", "pandas", "matplotlib"];

/// `inside` is a file's path within an environment.
fn is_sample(inside: &Path) -> bool {
    let lies_in = |names: &[&str]| inside.iter().any(|folder| names.iter().any(|name| folder == *name));
    let is_data = inside.extension().is_some_and(|ending| ENDINGS.iter().any(|it| ending == *it));
    is_data && lies_in(&FOLDERS) || lies_in(&["tests"]) && lies_in(&WITHOUT_TESTS)
}

pub(crate) fn remove(root: &Path) -> std::io::Result<()> {
    for entry in WalkDir::new(root) {
        let entry = entry?;
        if entry.file_type().is_file() && is_sample(entry.path().strip_prefix(root).unwrap_or(entry.path())) {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// The real paths of the files and folders to conceal in a folder that jobs see. This is asked for every job, so it
/// looks only at a few packages, in the places where Python and R keep them.
pub(crate) fn find(shown: &Path) -> Vec<PathBuf> {
    let starts_with = |path: &Path, start| path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(start));
    let libraries = [shown.to_owned(), shown.join("lib"), shown.join("lib64")];
    let listed = libraries.iter().filter(|it| starts_with(it, "lib")).flat_map(std::fs::read_dir).flatten().flatten();
    let pythons = listed.map(|entry| entry.path()).filter(|it| starts_with(it, "python")).chain([shown.to_owned()]);
    let sites = pythons.flat_map(|it| [it.join("site-packages"), it.join("dist-packages"), it]);
    let packages = sites.flat_map(|site| CONCEALED_IN.map(|name| site.join(name))).flat_map(host::real_path);
    let mut packages: Vec<_> = packages.collect();
    packages.sort();
    packages.dedup();

    let of_r = ["", "R", "lib/R", "lib64/R"].map(|home| shown.join(home).join("library/datasets/data"));
    let mut found: Vec<_> = of_r.iter().flat_map(host::real_path).collect();
    for package in packages {
        let mut entries = WalkDir::new(&package).into_iter().filter_entry(|it| it.file_name() != "__pycache__");
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            // Each path costs a mount, so a folder that nothing imports from goes as a whole.
            if entry.file_type().is_dir() && entry.file_name() == "tests" {
                entries.skip_current_dir();
                found.push(entry.into_path());
            } else if entry.file_type().is_file() && entry.path().strip_prefix(&package).is_ok_and(is_sample) {
                found.push(entry.into_path());
            }
        }
    }
    found
}
