//! Turns a validated solver and its adapter into a plugin. No model takes part, and the plugin's code is fixed.

use serde_json::{Map, json};
use study::{ADAPTER_INTERFACE, Adapter, Artifact, Failure, Result};

use crate::manifest::{MANIFEST_FILE, ReviewStatus};
use crate::package::{ADAPTER_FILE, Files, SOLVER_FOLDER};
use crate::{Package, Validation, invalid, sha256};

const PLUGIN_CODE: &str = include_str!("../templates/published/plugin.py");

/// A run's artifact, with its bytes.
pub struct Source<'a> {
    pub artifact: &'a Artifact,
    pub content: Vec<u8>,
}

/// All that a published plugin is made from.
pub struct Sources<'a> {
    pub solver_bundle: Source<'a>,
    /// Jobs got it unpacked. A Java program or a workbook is a ZIP too, and stays one file.
    pub solver_is_folder: bool,
    pub adapter_source: Source<'a>,
    pub validation: Source<'a>,
}

impl Sources<'_> {
    fn by_role(&self) -> [(&'static str, &Source<'_>); 3] {
        let Self { solver_bundle, adapter_source, validation, .. } = self;
        [("solver_bundle", solver_bundle), ("adapter_source", adapter_source), ("validation", validation)]
    }

    fn verified(&self) -> Result<(Adapter, Validation)> {
        let refusal = |cause: &str| invalid(format!("Nothing was published: {cause}."), "Run the study again.");
        let require = |holds: bool, otherwise: &str| if holds { Ok(()) } else { Err(refusal(otherwise)) };
        for (role, source) in self.by_role() {
            require(sha256(&source.content) == source.artifact.sha256, &format!("{role} does not match its hash"))?;
        }
        let [bundle, source, record] = self.by_role().map(|(_, source)| source.artifact);
        // A job's files are never of these types, whatever it names them.
        let kinds = [&bundle.kind, &source.kind, &record.kind] == ["input", "adapter", "validation"];
        let lineage = record.parents.contains(&bundle.id) && record.parents.contains(&source.id);
        require(kinds && lineage, "the runtime did not validate these very files")?;

        let adapter: Adapter = serde_json::from_slice(&self.adapter_source.content).map_err(Failure::internal)?;
        let validation: Validation = serde_json::from_slice(&self.validation.content).map_err(Failure::internal)?;
        require(validation.passed, "the adapter did not pass its validation")?;
        let interfaces = [&adapter.interface, &validation.interface];
        require(interfaces == [ADAPTER_INTERFACE; 2], &format!("the adapter is not a {ADAPTER_INTERFACE}"))?;
        let same =
            validation.adapter_sha256 == source.sha256 && validation.solver_sha256.as_ref() == Some(&bundle.sha256);
        require(same, "the validation is of another adapter or solver").map(|()| (adapter, validation))
    }
}

/// The package, ready for the ordinary install.
pub fn publish(name: &str, run_id: &str, sources: &Sources) -> Result<Package> {
    let (adapter, validation) = sources.verified()?;
    let fields = adapter.parameters.iter().map(|it| {
        (it.name.clone(), json!({"type": "number", "minimum": it.low, "maximum": it.high, "description": it.unit}))
    });
    let hashes = sources.by_role().map(|(role, source)| (role.to_owned(), json!(source.artifact.sha256)));
    let (program, outputs) = (&adapter.command[0], adapter.output_names().join(", "));
    let middle = adapter.parameters.iter().map(|it| (it.name.clone(), json!(it.at(0.5))));
    let sample = &validation.sample.parameters;
    let is_within =
        adapter.parameters.iter().all(|it| sample.get(&it.name).is_some_and(|at| (it.low..=it.high).contains(at)));
    let manifest = json!({
        "name": name,
        "version": "1",
        "description": format!("{outputs} by {program}. Nobody has checked the safety of the solver's binary."),
        "entry_point": format!("{name}_plugin:Solver"),
        "capabilities": [{
            "id": format!("{name}.solve"),
            "description": format!("Runs {program} at one point, and writes {outputs} to result.json."),
            "inputs": {"type": "object", "properties": Map::from_iter(fields), "required": adapter.parameter_names()},
            "metric_outputs": adapter.output_names(),
            "example": {"inputs": if is_within { json!(sample) } else { json!(Map::from_iter(middle)) }},
        }],
        "solver": {
            "review_status": ReviewStatus::PermissiveDeferred,
            "run_id": run_id,
            "sources": Map::from_iter(hashes),
            "reference": validation.reference,
        },
    });

    let (mut files, bundle) = (Files::default(), &sources.solver_bundle);
    files.put(MANIFEST_FILE, serde_saphyr::to_string(&manifest).map_err(Failure::internal)?)?;
    files.put(&format!("{name}_plugin/__init__.py"), PLUGIN_CODE.replace("NAME", name))?;
    files.put(ADAPTER_FILE, sources.adapter_source.content.clone())?;
    files.put("validation.json", sources.validation.content.clone())?;
    if sources.solver_is_folder {
        files.add_solver(&bundle.content)?;
    } else {
        files.put(&format!("{SOLVER_FOLDER}{}", bundle.artifact.name), bundle.content.clone())?;
    }
    files.package()
}
