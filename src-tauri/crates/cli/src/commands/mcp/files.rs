//! The files that a client may name, and the places in a call where it can name one by its path.

use std::path::{Path, PathBuf};

use serde_json::Value;
use study::{Code, Failure, Result};

pub struct Files {
    /// With none, any.
    folders: Vec<PathBuf>,
}

impl Files {
    pub fn within(folders: &[PathBuf]) -> Result<Self> {
        Ok(Self { folders: folders.iter().map(|folder| attachments::resolve(folder)).collect::<Result<_>>()? })
    }

    /// Where the path leads. Keys and tokens are kept in hidden files, and a client may have no other way to those.
    pub fn allowed(&self, path: &Path) -> Result<PathBuf> {
        let real = attachments::resolve(path)?;
        let refusal = |why: &str| {
            let hint = "The scientist can allow its folder, with `mcp --folder DIR`.";
            Failure::new(Code::PathRejected, format!("{} {why}.", path.display()), hint)
        };
        let working = Vec::from_iter(host::real_path(".").ok());
        let roots = if self.folders.is_empty() { &working } else { &self.folders };
        let within = roots.iter().filter_map(|root| real.strip_prefix(root).ok()).min_by_key(|it| it.iter().count());
        if within.is_none() && !self.folders.is_empty() {
            return Err(refusal("is outside the folders that this server may read"));
        }
        if within.unwrap_or(&real).iter().any(|part| part.as_encoded_bytes().starts_with(b".")) {
            return Err(refusal("is hidden, or lies in a hidden folder"));
        }
        Ok(real)
    }
}

/// The arguments that are paths, and not names.
pub fn paths_in<'a>(tool: &str, arguments: &'a mut Value) -> Vec<&'a mut String> {
    let places: &[&str] = match tool {
        "open_table" => &["table"],
        "read" => &["file"],
        "start_study" => &["contract.inputs.*", "contract.holdout.input", "contract.steps.*.artifact_inputs.*"],
        _ => &[],
    };
    let mut found = Vec::new();
    collect(arguments, places.iter().map(|place| place.split('.').collect()).collect(), &mut found);
    // What a cell left is read by a relative path, which the working folder may have too.
    found.retain(|text| Path::new(text).is_absolute() || (tool != "read" && Path::new(text).is_file()));
    found
}

fn collect<'a>(value: &'a mut Value, places: Vec<Vec<&str>>, found: &mut Vec<&'a mut String>) {
    let below = |name: &str| {
        let fitting = places.iter().filter(|place| place.first().is_some_and(|it| *it == "*" || *it == name));
        fitting.map(|place| place[1..].to_vec()).collect()
    };
    match value {
        Value::String(text) if places.iter().any(Vec::is_empty) => found.push(text),
        Value::Array(items) => items.iter_mut().for_each(|item| collect(item, below("*"), found)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| collect(field, below(name), found)),
        _ => {}
    }
}
