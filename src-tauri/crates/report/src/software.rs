//! The versions of the software that a study's code used.

use indexmap::{IndexMap, IndexSet};

use crate::numbers::listed;

/// The name and the version of each package of a lock.
pub fn locked_versions(lock: &str) -> IndexMap<String, &str> {
    let pins = lock.lines().filter_map(|line| line.split(' ').next()?.split_once("=="));
    pins.map(|(name, version)| (package_key(name), version)).collect()
}

pub fn package_key(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

fn imported(code: &str) -> impl Iterator<Item = &str> {
    let statements = code.split(['\n', ';']).map(str::trim);
    let named =
        statements.filter_map(|it| it.strip_prefix("import ").or_else(|| it.strip_prefix("from ")?.split(' ').next()));
    named.flat_map(|names| names.split(',')).filter_map(|name| name.trim().split(['.', ' ']).next())
}

/// Such as "Python 3.11.7 with numpy 2.1.0 and pandas 2.2.3": what the code imports, and the packages that were added.
pub(crate) fn in_words(lock: &str, code: &str, added: &[String]) -> String {
    let python = lock.lines().next().and_then(|line| line.strip_prefix("# ")).unwrap_or("Python");
    let package = |module| match module {
        "sklearn" => "scikit-learn",
        "PIL" => "pillow",
        other => other,
    };
    let added = added.iter().filter_map(|it| it.split(['=', '<', '>', '!', '~', '[']).next());
    let mut names: IndexSet<_> = imported(code).map(package).chain(added).map(package_key).collect();
    names.sort();
    let versions = locked_versions(lock);
    let packages = listed(names.iter().filter_map(|name| Some(format!("{name} {}", versions.get(name)?))));
    if packages.is_empty() { python.to_owned() } else { format!("{python} with {packages}") }
}

/// Such as "R 4.4.1 with lattice 0.22-6 and nlme 3.1-165": all that the code loaded, by one lock or several.
pub(crate) fn r_in_words(locks: &str) -> String {
    let r = locks.lines().rev().find_map(|line| line.strip_prefix("# ")).unwrap_or("R");
    let pins: IndexSet<_> = locks.lines().filter_map(|line| line.split_once("==")).collect();
    let packages = listed(pins.iter().map(|(name, version)| format!("{name} {version}")));
    if packages.is_empty() { r.to_owned() } else { format!("{r} with {packages}") }
}
