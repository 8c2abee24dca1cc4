//! Installing plugins and enabling them.

use host::Variables;
use plugins::{Layer, Package, Plugin, PluginStatus, Use};
use study::{Code, Contract, Failure, Result};
use tokio::task::block_in_place;

use methods::plugin::{self, job};

use crate::{Runtime, workshop};

impl Runtime {
    fn with_missing_dependencies(&self, plugin: Plugin) -> Plugin {
        let mut missing_dependencies = job::extra_packages([&plugin.manifest]);
        if self.services.environments.ready(&missing_dependencies).is_some() {
            missing_dependencies.clear();
        }
        Plugin { missing_dependencies, ..plugin }
    }

    pub fn list_plugins(&self) -> Result<Vec<Plugin>> {
        Ok(self.services.plugins.list()?.into_iter().map(|plugin| self.with_missing_dependencies(plugin)).collect())
    }

    pub fn plugin(&self, name: &str) -> Result<Plugin> {
        self.services.plugins.get(name).map(|plugin| self.with_missing_dependencies(plugin))
    }

    /// It runs none of the plugin's code, and downloads nothing.
    pub fn install_plugin(&self, package: &Package) -> Result<Plugin> {
        plugin::install(&self.services.plugins, package).map(|plugin| self.with_missing_dependencies(plugin))
    }

    /// Installs its dependencies and loads its class. If that fails, the plugin is broken, and its details say why.
    pub async fn enable_plugin(&self, name: &str, trust: bool, variables: &Variables) -> Result<Plugin> {
        self.enable_version(&self.services.plugins.get(name)?, trust, variables).await?;
        self.plugin(name)
    }

    async fn enable_version(&self, plugin: &Plugin, trust: bool, variables: &Variables) -> Result<()> {
        let (name, hash) = (&plugin.manifest.name, &plugin.sha256);
        let package = block_in_place(|| self.services.plugins.package(hash))?;
        let Some(workshop::Fault { layer, failure, .. }) = self.load_fault(&package, variables).await? else {
            return self.services.plugins.set_status(
                hash,
                PluginStatus::Enabled,
                trust && plugin.manifest.has_evaluator(),
                None,
            );
        };
        self.services.plugins.set_status(
            hash,
            PluginStatus::Broken,
            false,
            Some(format!("{layer}: {}", failure.message)),
        )?;
        let hint = if layer == Layer::Dependencies {
            &failure.hint
        } else {
            "The workshop shows the traceback. In a terminal: `plugin check DIR`."
        };
        Err(plugins::invalid(format!("{name} cannot be enabled ({layer}): {}", failure.message), hint))
    }

    /// What approving a draft does to plugins that the user had not decided on. Nobody grants trust unseen.
    pub(crate) async fn enable_for(&self, contract: &Contract, attended: bool, variables: &Variables) -> Result<()> {
        let contract = self.services.plugins.pin(contract.clone(), Use::Draft)?;
        for (plugin, judges) in plugin::undecided(&self.services.plugins, &contract)? {
            if judges && !attended {
                let name = &plugin.manifest.name;
                return Err(Failure::new(
                    Code::ConfirmationRequired,
                    format!("The contract's evaluator is from {name}, which you have not trusted."),
                    format!(
                        "Trust it under Plugins, or approve the contract yourself. In a terminal: `scientific-agent plugin enable {name} --trust`."
                    ),
                ));
            }
            self.enable_version(&plugin, judges, variables).await?;
        }
        Ok(())
    }
}
