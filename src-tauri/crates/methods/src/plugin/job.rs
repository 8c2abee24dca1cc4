//! The job in which a plugin runs, and the record that it leaves. `python/scientific_agent/plugin_host.py` writes that.

use std::path::Path;

use jobs::{Input, JobOutcome, Program};
use plugins::{Layer, Manifest, Package, TraceLine};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use store::Blobs;
use study::{Artifact, Code, Failure, Result, Score, excerpt};

use engine::{Context, Work, read_output};

pub const RECORD_FILE: &str = ".plugin-record.json";

/// The plugin shares the process that writes it, so none of it is more trustworthy than the plugin.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Account {
    /// How far it came.
    pub layer: Option<Layer>,
    pub error: Option<String>,
    pub trace: Vec<TraceLine>,
    pub outputs: Vec<NamedOutput>,
    pub used_stubs: Vec<String>,
    pub values: Map<String, Value>,
    pub scores: Vec<Score>,
    pub notes: Vec<String>,
}

#[derive(Deserialize)]
pub struct NamedOutput {
    pub name: String,
    pub parent_ids: Vec<String>,
    pub parent_names: Vec<String>,
}

impl Account {
    /// The record, and why the job failed if it did: in the plugin's own terms, unless the job broke a limit.
    pub fn of(outcome: &JobOutcome) -> (Self, Option<Failure>) {
        let (record, unread) = match read_output::<Self>(outcome, RECORD_FILE) {
            Ok(record) => (record, None),
            Err(failure) => (Self::default(), Some(failure)),
        };
        let failure = match (outcome.failure.clone(), &record.error) {
            (Some(Failure { code: Code::NonzeroExit, .. }), Some(error)) => {
                let hint = "The job's error output has the traceback. List other packages under dependencies.";
                Some(Failure::new(Code::NonzeroExit, excerpt(error, 600), hint))
            }
            (failure, _) => failure.or(unread),
        };
        (record, failure)
    }
}

/// What goes into the plugins' own environment, beyond the base.
pub fn extra_packages<'a>(manifests: impl IntoIterator<Item = &'a Manifest>) -> Vec<String> {
    let packages = manifests.into_iter().flat_map(|manifest| manifest.dependencies.iter().cloned());
    packages.filter(|package| !jobs::BASE_PACKAGES.contains(&package.to_lowercase().as_str())).collect()
}

pub(super) fn check_dependencies(manifest: &Manifest) -> Result<()> {
    let refusal =
        |cause: Failure| plugins::invalid(format!("plugin.yaml: dependencies: {}", cause.message), cause.hint);
    manifest.dependencies.iter().try_for_each(|package| jobs::check_package(package)).map_err(refusal)
}

/// The run's own copy of a plugin, which no later install or removal touches.
pub(crate) fn pinned_package<'a>(context: &'a Context, name: &str) -> Result<(Package, &'a Artifact)> {
    let pin = context.run()?.contract.plugins.iter().find(|pin| pin.name == name);
    let artifact = pin.and_then(|pin| context.history.artifacts.values().find(|it| it.sha256 == pin.sha256));
    let artifact = artifact.ok_or_else(|| Failure::internal(format!("The run has no copy of the plugin {name}.")))?;
    Ok((Package::stored(context.blobs().read(&artifact.blob())?)?, artifact))
}

/// A call of a capability.
#[derive(Default)]
pub struct Call<'a> {
    pub capability: &'a str,
    pub inputs: Map<String, Value>,
    pub files: Vec<Given>,
    pub stubs: Value,
    pub constraints: Value,
}

/// An artifact input.
pub struct Given {
    pub role: String,
    pub file: Input,
    pub linked: bool,
    pub artifact: Option<String>,
}

/// Loads the first package, and makes the call if there is one. The job has no file but those of the call.
pub fn work(blobs: &Blobs, packages: &[Package], call: Option<Call>) -> Result<Work> {
    let (scratch, mut inputs, mut linked) = (blobs.scratch()?, Vec::new(), Vec::new());
    let mut arguments = json!({});
    let stage = |package: &Package| {
        let (name, path) = (format!("plugins/{}", package.manifest.name), scratch.path().join(&package.manifest.name));
        package.unpack(&path)?;
        let plugin = json!({"folder": format!("inputs/{name}"), "manifest": package.manifest});
        inputs.push(Input { name, path });
        Ok(plugin)
    };
    arguments["plugins"] = packages.iter().map(stage).collect::<Result<_>>()?;
    if let Some(call) = call {
        let (mut paths, mut ids) = (Map::new(), Map::new());
        for Given { role, file, linked: is_linked, artifact } in call.files {
            let file_name = Path::new(&file.name).file_name().unwrap_or_default().to_string_lossy();
            let name = format!("artifacts/{role}/{file_name}");
            paths.insert(role.clone(), format!("inputs/{name}").into());
            ids.extend(artifact.map(|id| (role, id.into())));
            if is_linked { &mut linked } else { &mut inputs }.push(Input { name, path: file.path });
        }
        arguments["call"] =
            json!({"capability": call.capability, "inputs": call.inputs, "artifacts": paths, "artifact_ids": ids});
        (arguments["stubs"], arguments["constraints"]) = (call.stubs, call.constraints);
    }
    Ok(Work {
        inputs,
        linked,
        packages: Some(extra_packages(packages.iter().map(|package| &package.manifest))),
        scratch: Some(scratch),
        ..Work::new(Program::Builtin { name: "plugin.run".to_owned(), arguments })
    })
}
