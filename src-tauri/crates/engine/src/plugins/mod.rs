//! Plugins at work: enabling them, the workshop, and their capabilities as a study's steps and evaluators.

pub(crate) mod evaluator;
mod job;
pub(crate) mod planning;
pub(crate) mod step;
mod workshop;

use host::Variables;
use plugins::{Layer, Package, Plugin, PluginStatus, Use};
use study::{Code, Contract, Failure, Result};
use tokio::task::block_in_place;

pub(crate) use job::{RECORD_FILE, pinned_package};

use crate::Engine;

impl Engine {
    fn with_missing_dependencies(&self, plugin: Plugin) -> Plugin {
        let mut missing_dependencies = job::extra_packages([&plugin.manifest]);
        if self.environments.ready(&missing_dependencies).is_some() {
            missing_dependencies.clear();
        }
        Plugin { missing_dependencies, ..plugin }
    }

    pub fn list_plugins(&self) -> Result<Vec<Plugin>> {
        Ok(self.plugins.list()?.into_iter().map(|plugin| self.with_missing_dependencies(plugin)).collect())
    }

    pub fn plugin(&self, name: &str) -> Result<Plugin> {
        self.plugins.get(name).map(|plugin| self.with_missing_dependencies(plugin))
    }

    /// It runs none of the plugin's code, and downloads nothing.
    pub fn install_plugin(&self, package: &Package) -> Result<Plugin> {
        job::check_dependencies(&package.manifest)?;
        self.plugins.install(package).map(|plugin| self.with_missing_dependencies(plugin))
    }

    /// Installs its dependencies and loads its class. If that fails, the plugin is broken, and its details say why.
    pub async fn enable_plugin(&self, name: &str, trust: bool, variables: &Variables) -> Result<Plugin> {
        self.enable_version(&self.plugins.get(name)?, trust, variables).await?;
        self.plugin(name)
    }

    async fn enable_version(&self, plugin: &Plugin, trust: bool, variables: &Variables) -> Result<()> {
        let (name, hash) = (&plugin.manifest.name, &plugin.sha256);
        let package = block_in_place(|| self.plugins.package(hash))?;
        let Some(workshop::Fault { layer, failure, .. }) = self.load_fault(&package, variables).await? else {
            return self.plugins.set_status(
                hash,
                PluginStatus::Enabled,
                trust && plugin.manifest.has_evaluator(),
                None,
            );
        };
        self.plugins.set_status(hash, PluginStatus::Broken, false, Some(format!("{layer}: {}", failure.message)))?;
        let hint = if layer == Layer::Dependencies { &failure.hint } else { "`plugin check DIR` shows the traceback." };
        Err(plugins::invalid(format!("{name} cannot be enabled ({layer}): {}", failure.message), hint))
    }

    /// What approving a draft does to plugins that the user had not decided on. Nobody grants trust unseen.
    pub(crate) async fn enable_for(&self, contract: &Contract, attended: bool, variables: &Variables) -> Result<()> {
        let contract = self.plugins.pin(contract.clone(), Use::Draft)?;
        for (plugin, judges) in self.undecided_plugins(&contract)? {
            if judges && !attended {
                let name = &plugin.manifest.name;
                return Err(Failure::new(
                    Code::ConfirmationRequired,
                    format!("The contract's evaluator is from {name}, which you have not trusted."),
                    format!("Run `scientific-agent plugin enable {name} --trust`, or approve the contract yourself."),
                ));
            }
            self.enable_version(&plugin, judges, variables).await?;
        }
        Ok(())
    }

    /// Each with whether the contract's evaluator is from it.
    fn undecided_plugins(&self, contract: &Contract) -> Result<Vec<(Plugin, bool)>> {
        let judges = contract.plugins.iter().map(|pin| pin.capabilities.iter().any(|it| !it.metrics.is_empty()));
        let plugins = self.plugins.pinned(contract)?.into_iter().zip(judges);
        Ok(plugins.filter(|(plugin, _)| plugin.status == PluginStatus::Installed).collect())
    }

    /// What a draft's reader must know of its plugins.
    pub(crate) fn plugins_in_words(&self, contract: &Contract) -> Result<Vec<String>> {
        let steps = contract.steps.iter().filter_map(|step| Some((step, step.capability.as_ref()?)));
        let steps = steps.filter(|(_, id)| contract.plugin_capability(id).is_some());
        let steps = steps.map(|(step, id)| format!("It runs {id} with {}.", serde_json::json!(step.inputs)));
        let enabled = self.undecided_plugins(contract)?.into_iter().map(|(plugin, judges)| {
            let trust = if judges { ", and trusts its evaluator to decide the verdict" } else { "" };
            format!("Approving enables the plugin {} {}{trust}.", plugin.manifest.name, plugin.manifest.version)
        });
        Ok(steps.chain(enabled).collect())
    }
}
