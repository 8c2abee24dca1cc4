//! A plugin's capability within a run: what its job is given, and the lineage of what it leaves.

use indexmap::{IndexMap, IndexSet};
use jobs::{Input, JobOutcome};
use serde_json::{Map, Value, json};
use study::{Artifact, Candidate, Code, Failure, JobInput, Result, Step, suggestion};

use super::job::{self, Account, Call, Given, RECORD_FILE, pinned_package};
use crate::sealing;
use engine::{Context, Work};

/// The candidate's step and its capability's id, if that is a plugin's.
pub(crate) fn of<'a>(context: &Context, candidate: &'a Candidate) -> Option<(&'a Step, &'a str)> {
    let step = candidate.proposal.step.as_ref()?;
    let id = step.capability.as_deref()?;
    context.history.run()?.contract.plugin_capability(id).map(|_| (step, id))
}

/// Finds each artifact input among the contract's inputs as `available` has them, or else among `outputs`.
pub(crate) fn resolve(
    context: &Context,
    artifact_inputs: &IndexMap<String, String>,
    available: &[JobInput],
    outputs: &[&Artifact],
) -> Result<Vec<Given>> {
    let give = |(role, name): (&String, &String)| {
        if let Some(input) = available.iter().find(|input| sealing::is_laid_out_from(input, name)) {
            let (file, linked) = sealing::locate(context, input)?;
            return Ok(Given { role: role.clone(), file, linked, artifact: input.artifact.clone() });
        }
        let output =
            outputs.iter().rev().find(|output| output.name == *name || output.id == *name).ok_or_else(|| {
                let hint = suggestion(name, outputs.iter().map(|output| output.name.as_str()));
                Failure::new(Code::OutputMissing, format!("There is no {name} to give as {role}."), hint)
            })?;
        let file = Input { name: output.name.clone(), path: context.blobs().verified_path(&output.blob())? };
        Ok(Given { role: role.clone(), file, linked: false, artifact: Some(output.id.clone()) })
    };
    artifact_inputs.iter().map(give).collect()
}

/// The job of a call, with the pinned plugins that it may reach, and the artifacts that it is made from.
pub(crate) fn call(
    context: &Context,
    capability: &str,
    inputs: &Map<String, Value>,
    files: Vec<Given>,
) -> Result<(Work, Vec<String>)> {
    let (mut names, mut packages) = (IndexSet::from([plugins::owner_of(capability).to_owned()]), Vec::new());
    let mut parents: Vec<_> = files.iter().filter_map(|file| file.artifact.clone()).collect();
    while let Some(name) = names.get_index(packages.len()) {
        let (package, artifact) = pinned_package(context, name)?;
        names.extend(package.manifest.uses.iter().map(|id| plugins::owner_of(id).to_owned()));
        parents.push(artifact.id.clone());
        packages.push(package);
    }
    let constraints = json!(context.run()?.contract.capability_constraints);
    let call = Call { capability, inputs: inputs.clone(), files, constraints, ..Call::default() };
    Ok((job::work(context.blobs(), &packages, Some(call))?, parents))
}

/// A step's job, and the parents of all that it leaves.
pub(crate) fn work(context: &Context, step: &Step, id: &str) -> Result<(Work, Vec<String>)> {
    let history = &context.history;
    let earlier: Vec<_> = history.candidates.values().flat_map(|step| history.outputs_of(step)).collect();
    let files = resolve(context, &step.artifact_inputs, &context.preparation()?.job_inputs, &earlier)?;
    call(context, id, &step.inputs, files)
}

/// The parents of a step's outputs.
pub(crate) struct Lineage {
    /// The artifact inputs and the plugins.
    common: Vec<String>,
    named: Vec<job::NamedOutput>,
}

impl Lineage {
    /// `None` unless the candidate is the step of a plugin.
    ///
    /// Takes the record out of the outputs, and puts those in the order in which the plugin named them.
    pub fn of(context: &Context, candidate: &Candidate, outcome: &mut JobOutcome) -> Result<Option<Self>> {
        let Some((step, id)) = of(context, candidate) else { return Ok(None) };
        let (record, failure) = Account::of(outcome);
        failure.map_or(Ok(()), Err)?;
        outcome.outputs.retain(|file| file.name != RECORD_FILE);
        outcome.outputs.sort_by_cached_key(|file| record.outputs.iter().position(|named| named.name == file.name));
        Ok(Some(Self { common: work(context, step, id)?.1, named: record.outputs }))
    }

    /// `kept` holds this job's outputs so far.
    pub fn parents_of(&self, context: &Context, output: &str, kept: &[Artifact]) -> Result<Vec<String>> {
        let unknown = |parent: &str| {
            let hint = "Name an artifact of this run, or an output that the capability named earlier.";
            plugins::invalid(
                format!("{output} names {:?} as a parent, and there is none.", study::excerpt(parent, 100)),
                hint,
            )
        };
        let mut parents: IndexSet<_> = self.common.iter().cloned().collect();
        for named in self.named.iter().filter(|named| named.name == output) {
            for id in &named.parent_ids {
                parents.insert(context.history.artifacts.get(id).ok_or_else(|| unknown(id))?.id.clone());
            }
            for name in &named.parent_names {
                let found = kept.iter().find(|it| it.name == *name).or_else(|| context.history.artifact_named(name));
                parents.insert(found.ok_or_else(|| unknown(name))?.id.clone());
            }
        }
        Ok(parents.into_iter().collect())
    }
}
