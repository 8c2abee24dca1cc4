//! `export`, `verify` and `reproduce`.

use std::fs::File;
use std::path::{Path, PathBuf};

use clap::Args;
use client::Client;
use indicatif::HumanBytes;
use operations::{ExportPreview, OpenedCrate, Reproduction};
use serde_json::json;
use study::{Failure, Result};

use super::control::Target;
use crate::session::Session;
use crate::{Exit, show};

fn unusable(path: &Path, cause: impl std::fmt::Display) -> Failure {
    Failure::invalid_request(
        format!("{} cannot be used: {cause}", path.display()),
        "Check the path, or choose another.",
    )
}

fn open(path: &Path) -> Result<File> {
    if path.is_dir() {
        return Err(unusable(path, "it is a folder, and a crate is a ZIP"));
    }
    File::open(path).map_err(|cause| unusable(path, cause))
}

fn exit(ok: bool) -> Exit {
    if ok { Exit::Done } else { Exit::Otherwise }
}

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    target: Target,
    /// The ZIP to write. It replaces no file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Leave out the inputs, and all that was made from them but the scores
    #[arg(long)]
    no_inputs: bool,
}

impl Export {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let out = std::path::absolute(&self.out).map_err(|cause| unusable(&self.out, cause))?;
        if out.symlink_metadata().is_ok() {
            return Err(unusable(&out, "it exists, and an export replaces nothing"));
        }
        let folder = out.parent().unwrap_or(&out);
        let mut file = tempfile::NamedTempFile::new_in(folder).map_err(|cause| unusable(folder, cause.kind()))?;
        let (client, query) = (session.connect()?, format!("?inputs={}", !self.no_inputs));
        let preview: ExportPreview = client.get(&self.target.route(&format!("export/preview{query}")))?;
        let mut content = client.download(&self.target.route(&format!("export{query}")))?;
        let bytes = std::io::copy(&mut content, &mut file).map_err(|cause| unusable(&out, cause))?;
        file.persist_noclobber(&out).map_err(|cause| unusable(&out, cause))?;
        let personal = preview.files_with_personal_paths;
        let written = json!({
            "ok": true, "path": out.to_string_lossy(), "bytes": bytes, "inputs": !self.no_inputs,
            "files_with_personal_paths": personal,
        });
        session.output.result(&written, || {
            let extent = if self.no_inputs { "without" } else { "with" };
            let mut text = format!("Wrote {} ({}), {extent} the input data.", out.display(), HumanBytes(bytes));
            if !personal.is_empty() {
                text += "\nThese files name a path of this machine. They are unchanged, so that the study can be reproduced:";
                text.extend(personal.iter().map(|path| format!("\n  {path}")));
            }
            text
        });
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Verify {
    /// A ZIP that `export` wrote
    file: PathBuf,
}

impl Verify {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let mut file = open(&self.file)?;
        let OpenedCrate { ok, problems, files, run, plan_id, .. } =
            session.connect()?.upload("/crates/open", &mut file)?;
        let mut found =
            json!({"ok": ok, "files": files.len(), "problems": problems, "run_id": run.map(|run| run.run_id)});
        if let Some(plan_id) = plan_id {
            found["plan_id"] = plan_id.into();
        }
        session.output.result(&found, || {
            let lines: String = problems.iter().map(|it| format!("{} {}.\n", it.path, it.problem)).collect();
            if ok { format!("All {} files have their hashes.", files.len()) } else { lines }
        });
        Ok(exit(ok))
    }
}

#[derive(Args)]
pub struct Reproduce {
    /// A ZIP that `export` wrote
    file: PathBuf,
    /// The share of its size by which a metric may differ [default: 1e-6]
    #[arg(long, value_name = "SHARE")]
    tolerance: Option<f64>,
    /// Your copy of an input that the crate leaves out
    #[arg(long, value_name = "NAME=PATH")]
    input: Vec<String>,
    /// Install the packages beyond the base environment that the crate names
    #[arg(long)]
    allow_packages: bool,
    /// Give the crate's code the Python, the read-only paths and the variables that your own jobs get
    #[arg(long)]
    own_software: bool,
}

impl Reproduce {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let (mut file, mut inputs) = (open(&self.file)?, json!({}));
        for input in &self.input {
            let refusal = || Failure::invalid_request(format!("--input {input} names no input."), "Write NAME=PATH.");
            let (name, path) = input.split_once('=').ok_or_else(refusal)?;
            inputs[name] =
                std::path::absolute(path).map_err(|cause| unusable(path.as_ref(), cause))?.to_string_lossy().into();
        }
        let (allow, own, inputs) = (self.allow_packages, self.own_software, Client::encode(&inputs.to_string()));
        let tolerance = self.tolerance.map(|share| format!("&tolerance={share}")).unwrap_or_default();
        let route = format!("/crates/reproduce?allow_packages={allow}&own_software={own}&inputs={inputs}{tolerance}");
        session.output.note("Running the winning path in an empty data directory. Ctrl-C cancels it.");
        let found: Reproduction = session.connect()?.upload(&route, &mut file)?;
        session.output.result(&found, || in_words(&found));
        Ok(exit(found.ok))
    }
}

fn in_words(found: &Reproduction) -> String {
    let number = |value: Option<f64>| value.map_or("none".to_owned(), |value| format!("{value:?}"));
    let rows = found.metrics.iter().map(|it| {
        [it.name.clone(), number(it.recorded), number(it.reproduced), if it.matches { "yes" } else { "NO" }.to_owned()]
    });
    let files = found.files.iter().map(|it| format!("{}: {}", it.name, it.difference.as_deref().unwrap_or("the same")));
    let failure = found.failure.iter().map(|failure| format!("{failure} {}", failure.hint));
    let verdict = format!(
        "{}, with a tolerance of {:e} of each value plus {:e}.",
        if found.ok { "Reproduced" } else { "Not reproduced" },
        found.tolerance.relative,
        found.tolerance.absolute
    );
    let lines: Vec<_> = files.chain(failure).chain(found.notes.iter().cloned()).chain([verdict]).collect();
    format!("{}\n{}", show::table(["Metric", "Recorded", "Reproduced", "Matches"], rows), lines.join("\n"))
}
