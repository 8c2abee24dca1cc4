//! The winning path as a written contract, which the ordinary engine runs for any kind of study.

use indexmap::IndexMap;
use report::{locked_versions, package_key};
use study::{Attachment, Candidate, Contract, History, Kind, RunSetup, SourceKind, Step};

/// Under its own name, which says how it is read. A folder is stored as a ZIP.
pub(super) fn attachment_path(folder: &str, attachment: &Attachment) -> String {
    let is_packed = attachment.profile.source_kind == SourceKind::Directory && !attachment.linked;
    format!("{folder}/{}{}", portable(&attachment.name), if is_packed { ".zip" } else { "" })
}

pub(super) fn input_path(name: &str, run: &RunSetup) -> String {
    attachment_path(&format!("inputs/{name}"), &run.inputs[name].attachment)
}

pub(super) fn portable(name: &str) -> String {
    name.replace(|character: char| character.is_control() || character == '\\', "_")
}

fn pinned(package: &str, versions: &IndexMap<String, &str>) -> String {
    let named = package.split(['=', '<', '>', '!', '~']).next().unwrap_or(package).trim();
    let version = versions.get(&package_key(named.split('[').next().unwrap_or(named).trim()));
    version.map_or_else(|| package.to_owned(), |version| format!("{named}=={version}"))
}

/// `paths` says where the crate holds each artifact. None for a run with no verdict.
pub(super) fn of(history: &History, run: &RunSetup, paths: &IndexMap<String, String>, lock: &str) -> Option<Contract> {
    let (_, preparation) = history.verdict.as_ref().zip(history.preparation.as_ref())?;
    let step = |candidate: &Candidate| match &candidate.proposal.script {
        Some(script) => Some(Step { script: Some(paths.get(script)?.clone()), ..Step::default() }),
        None => candidate.proposal.step.clone(),
    };
    let versions = locked_versions(lock);
    let mut contract = Contract {
        inputs: run.inputs.keys().map(|name| (name.clone(), input_path(name, run))).collect(),
        steps: history.winning_path().map(step).collect::<Option<_>>()?,
        packages: history.approved_packages.iter().map(|package| pinned(package, &versions)).collect(),
        search: None,
        ..run.contract.clone()
    };
    (contract.budget.wall_seconds, contract.budget.jobs) = (history.limit.wall_seconds, history.limit.jobs);
    let options = run.inputs.iter().map(|(name, input)| (name.clone(), input.attachment.options_as_profiled()));
    contract.tables.extend(options.filter(|(_, options)| *options != Default::default()));
    // What the runtime chose for this run is written down: the folds decide which rows train, and a pilot sizes a sweep.
    if let Some(holdout) = &mut contract.holdout {
        holdout.folds = preparation.detail["folds"].as_array().map(Vec::len).filter(|&folds| folds > 1);
        let is_refitted = history.refit.is_some() && holdout.folds.is_none();
        holdout.refit = is_refitted.then_some(true);
    }
    let swept = preparation.rows.filter(|_| contract.kind() == Ok(Kind::Surrogate));
    if let Some(solver) = &mut contract.solver {
        solver.publish = None;
        solver.sweep.points = swept.map(|rows| rows.training + rows.set_aside).or(solver.sweep.points);
    }
    Some(contract)
}
