//! The bundled examples: each a folder with a `contract.yaml` and its data.

use std::path::Path;

use client::Example;
use study::{Code, Contract, Failure, Result, StorageContext, suggestion};

#[derive(rust_embed::Embed)]
#[folder = "../../../examples"]
struct Bundled;

pub(crate) fn list() -> Result<Vec<Example>> {
    let example = |name: String| Ok(Example { objective: contract(&name)?.objective, name });
    names().into_iter().map(example).collect()
}

/// The first is the one that a new user is offered, so it needs nothing installed.
fn names() -> Vec<String> {
    let mut names: Vec<_> =
        Bundled::iter().filter_map(|path| Some(path.strip_suffix("/contract.yaml")?.to_owned())).collect();
    names.sort_by_key(|name| name != "penguins");
    names
}

fn contract(name: &str) -> Result<Contract> {
    let file = Bundled::get(&format!("{name}/contract.yaml")).ok_or_else(|| {
        let hint = suggestion(name, names().iter().map(String::as_str));
        Failure::new(Code::NotFound, format!("There is no example {name}."), hint)
    })?;
    Contract::parse(&String::from_utf8_lossy(&file.data))
}

/// Writes an example's files into `folder`, and gives its contract.
pub(crate) fn unpack(name: &str, folder: &Path) -> Result<Contract> {
    let contract = contract(name)?;
    for path in Bundled::iter() {
        if let Some((relative, file)) = path.strip_prefix(&format!("{name}/")).zip(Bundled::get(&path)) {
            let to = folder.join(relative);
            std::fs::create_dir_all(to.parent().unwrap_or(folder)).storage("unpack the example")?;
            std::fs::write(to, file.data).storage("unpack the example")?;
        }
    }
    Ok(contract)
}
