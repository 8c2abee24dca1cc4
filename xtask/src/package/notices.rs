//! The licences of the crates, npm packages and fonts that go into the binaries. Most ask to be passed on with them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::project::{Project, Run};

pub const FILE: &str = "THIRD-PARTY-LICENSES.txt";

/// Each text stands once, under all the packages that carry it.
pub fn write(project: &Project, triple: &str, to: &Path) -> Result<()> {
    let mut packages_by_text = BTreeMap::<String, Vec<String>>::new();
    for (package, folder) in crates(project, triple)?.into_iter().chain(node_packages(project)?) {
        let field = |name: &str| package[name].as_str().unwrap_or("not stated");
        let title = format!("{} {} ({})", field("name"), field("version"), field("license"));
        let mut texts = licence_texts(&folder)?;
        if texts.is_empty() {
            texts.push("These packages name their licence, and carry no text of it.".to_owned());
        }
        texts.into_iter().for_each(|text| packages_by_text.entry(text).or_default().push(title.clone()));
    }
    let rule = "=".repeat(80);
    let section = |(text, packages): (String, Vec<String>)| format!("{rule}\n{}\n\n{text}\n\n", packages.join("\n"));
    Ok(fs::write(to, packages_by_text.into_iter().map(section).collect::<String>())?)
}

fn crates(project: &Project, triple: &str) -> Result<Vec<(Value, PathBuf)>> {
    let arguments = ["metadata", "--locked", "--format-version", "1", "--filter-platform", triple];
    let metadata: Value =
        serde_json::from_str(&project.command("cargo").args(arguments).probe().context("list crates")?)?;
    let others = metadata["packages"].as_array().into_iter().flatten().filter(|package| !package["source"].is_null());
    let with_folder =
        |package: &Value| Some((package.clone(), Path::new(package["manifest_path"].as_str()?).parent()?.into()));
    Ok(others.filter_map(with_folder).collect())
}

fn node_packages(project: &Project) -> Result<Vec<(Value, PathBuf)>> {
    let listing = project.npm(&["ls", "--omit", "dev", "--all", "--parseable"]).probe().context("list npm packages")?;
    let read = |folder: PathBuf| Ok((serde_json::from_slice(&fs::read(folder.join("package.json"))?)?, folder));
    // The first is the interface itself.
    listing.lines().skip(1).map(PathBuf::from).map(read).collect()
}

fn licence_texts(folder: &Path) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    // A package that bundles a font has the font's own licence beside that.
    let bundled = fs::read_dir(folder.join("assets")).into_iter().flatten().flatten();
    for entry in fs::read_dir(folder)?.chain(bundled.flat_map(|it| fs::read_dir(it.path())).flatten()) {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        if entry.path().is_file() && ["LICEN", "COPYING", "NOTICE"].iter().any(|start| name.starts_with(start)) {
            texts.push(String::from_utf8_lossy(&fs::read(entry.path())?).trim().to_owned());
        }
    }
    Ok(texts)
}
