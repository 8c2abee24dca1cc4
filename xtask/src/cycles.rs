//! `cargo xtask cycles`: no crate's top-level modules may import one another in a circle.
//!
//! A name that a module takes from the crate's root counts as one from the module that defines it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, ensure};
use regex_lite::Regex;
use walkdir::WalkDir;

use crate::project::Project;

/// For each module, the others that it uses, each with one name that shows it.
type Imports = BTreeMap<String, BTreeMap<String, String>>;

pub fn run(project: &Project, _: &[String]) -> Result<()> {
    let mut folders = vec![project.root.join("src-tauri"), project.root.join("xtask")];
    for entry in std::fs::read_dir(project.root.join("src-tauri/crates"))? {
        folders.push(entry?.path());
    }
    let mut found = Vec::new();
    for folder in folders {
        let imports = imports_of(&folder.join("src"))?;
        let circles = imports.keys().filter_map(|start| circle(&imports, start, start, &mut BTreeSet::new()));
        found.extend(circles.min_by_key(String::len).map(|circle| format!("{}: {circle}", folder.display())));
    }
    ensure!(found.is_empty(), "modules import one another in a circle\n{}", found.join("\n"));
    Ok(())
}

fn imports_of(source: &Path) -> Result<Imports> {
    let comment = Regex::new(r"(?m)^\s*//.*$")?;
    let definition =
        Regex::new(r"(?m)^pub(?:\(crate\))? (?:async |const )?(?:struct|enum|type|trait|fn|const|static) (\w+)")?;
    let path = Regex::new(r"\b(crate|super)((?:::super)*)::(\w+|\{[^;]*\})")?;
    let (inner_part, word) = (Regex::new(r"::(\w+|\{[^{}]*\})")?, Regex::new(r"\w+")?);
    let (mut root, mut homes, mut uses) = (String::new(), BTreeMap::<_, BTreeSet<_>>::new(), Vec::new());
    for entry in WalkDir::new(source).into_iter().flatten().filter(|it| it.path().extension() == Some("rs".as_ref())) {
        let text = comment.replace_all(&std::fs::read_to_string(entry.path())?, "").into_owned();
        let within = entry.path().strip_prefix(source)?.with_extension("");
        let parts: Vec<String> = within.iter().map(|it| it.display().to_string()).filter(|it| it != "mod").collect();
        if parts == ["lib"] || parts == ["main"] {
            root = text;
            continue;
        }
        for name in definition.captures_iter(&text).map(|found| found[1].to_owned()) {
            homes.entry(name).or_default().insert(parts[0].clone());
        }
        for found in path.captures_iter(&text) {
            if &found[1] == "crate" || 1 + found[2].matches("super").count() == parts.len() {
                let first_parts = inner_part.replace_all(&found[3], "");
                uses.extend(word.find_iter(&first_parts).map(|name| (parts[0].clone(), name.as_str().to_owned())));
            }
        }
    }
    let is_exported = |module: &&String, name: &str| {
        Regex::new(&format!(r"use (\w+::)?{module}::[^;]*(\*|\b{name}\b)")).is_ok_and(|export| export.is_match(&root))
    };
    let mut imports = Imports::new();
    for (user, name) in uses {
        let is_module = source.join(&name).is_dir() || source.join(format!("{name}.rs")).is_file();
        let exporter = || homes.get(&name)?.iter().find(|module| is_exported(module, &name));
        let home = if is_module && name == name.to_lowercase() { Some(&name) } else { exporter() };
        if let Some(home) = home.filter(|home| **home != user) {
            imports.entry(user).or_default().insert(home.clone(), name.clone());
        }
    }
    Ok(imports)
}

/// A way from `module` back to `start`, in words.
fn circle<'a>(imports: &'a Imports, start: &str, module: &'a str, seen: &mut BTreeSet<&'a str>) -> Option<String> {
    let used = imports.get(module).filter(|_| seen.insert(module))?;
    if let Some(name) = used.get(start) {
        return Some(format!("{module} uses {name} of {start}"));
    }
    let onward = |(next, name): (&'a String, &String)| {
        circle(imports, start, next, seen).map(|rest| format!("{module} uses {name} of {next}, {rest}"))
    };
    used.iter().find_map(onward)
}
