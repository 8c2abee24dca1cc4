//! Our own Python code, which is embedded in the binary and copied into each job that needs it.

pub(crate) mod predict;
pub(crate) mod train;

use std::fs;

use rust_embed::Embed;
use study::{Code, Failure, Result, StorageContext};

use crate::folder::JobFolder;

/// The file in `outputs/` that makes a job's result a predictor.
pub const PREDICTOR_FILE: &str = "predictor.py";

const ACTION: &str = "copy the built-in code for a job";

#[derive(Embed)]
#[folder = "../../../python/scientific_agent"]
#[include = "*.py"]
#[include = "*.R"]
struct Package;

/// The module that applies a predictor to a table. It needs no other, and so can go with a predictor.
pub fn predict_table_source() -> Vec<u8> {
    Package::get("predict_table.py").map(|file| file.data.into_owned()).unwrap_or_default()
}

/// Returns Python's arguments for running the module, such as `capabilities.table_train`.
fn stage_module(folder: JobFolder, module: &str, arguments: &serde_json::Value) -> Result<Vec<String>> {
    let root = folder.code().join("scientific_agent");
    for (name, file) in Package::iter().filter_map(|name| Some((name.clone(), Package::get(&name)?))) {
        let path = root.join(&*name);
        fs::create_dir_all(path.parent().unwrap_or(&root))
            .and_then(|()| fs::write(&path, file.data))
            .storage(ACTION)?;
    }
    fs::write(folder.code().join("arguments.json"), arguments.to_string()).storage(ACTION)?;
    Ok(vec!["-m".to_owned(), format!("scientific_agent.{module}")])
}

pub(crate) fn stage_capability(folder: JobFolder, id: &str, arguments: &serde_json::Value) -> Result<Vec<String>> {
    let module = id.replace('.', "_");
    if Package::get(&format!("capabilities/{module}.py")).is_none() {
        let message = format!("There is no built-in capability {id:?}.");
        return Err(Failure::new(Code::CommandNotFound, message, "Check the capability's name."));
    }
    stage_module(folder, &format!("capabilities.{module}"), arguments)
}
