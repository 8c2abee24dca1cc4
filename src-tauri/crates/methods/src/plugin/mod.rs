//! Plugins at work: their capabilities as a study's steps and evaluators.

mod evaluator;
pub mod job;
pub(crate) mod step;

use plugins::{Library, Package, Plugin, PluginStatus};
use study::{Contract, Result};

pub(crate) use evaluator::Evaluator;
pub(crate) use job::{RECORD_FILE, pinned_package};

/// It runs none of the plugin's code, and downloads nothing.
pub fn install(library: &Library, package: &Package) -> Result<Plugin> {
    job::check_dependencies(&package.manifest)?;
    library.install(package)
}

/// Each with whether the contract's evaluator is from it.
pub fn undecided(library: &Library, contract: &Contract) -> Result<Vec<(Plugin, bool)>> {
    let judges = contract.plugins.iter().map(|pin| pin.capabilities.iter().any(|it| !it.metrics.is_empty()));
    let plugins = library.pinned(contract)?.into_iter().zip(judges);
    Ok(plugins.filter(|(plugin, _)| plugin.status == PluginStatus::Installed).collect())
}

/// What a draft's reader must know of its plugins.
pub(crate) fn in_words(library: &Library, contract: &Contract) -> Result<Vec<String>> {
    let steps = contract.steps.iter().filter_map(|step| Some((step, step.capability.as_ref()?)));
    let steps = steps.filter(|(_, id)| contract.plugin_capability(id).is_some());
    let steps = steps.map(|(step, id)| format!("It runs {id} with {}.", serde_json::json!(step.inputs)));
    let enabled = undecided(library, contract)?.into_iter().map(|(plugin, judges)| {
        let trust = if judges { ", and trusts its evaluator to decide the verdict" } else { "" };
        format!("Approving enables the plugin {} {}{trust}.", plugin.manifest.name, plugin.manifest.version)
    });
    Ok(steps.chain(enabled).collect())
}
