//! Holding a contract against the installed plugins, and pinning it to their versions.

use indexmap::IndexMap;
use serde_json::Value;
use study::{
    Code, Contract, Failure, PinnedCapability, PluginCapability, PluginOffer, PluginPin, Result, invalid_field,
    is_inner_path,
};

use crate::manifest::{check_name, owner_of};
use crate::{Library, Plugin, PluginStatus, check_call};

/// What a contract is about to be used for.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// Its plugins must be enabled, and its evaluator trusted.
    Run,
    /// A plugin that the user has not decided on will do: approving the draft enables it.
    Draft,
}

fn unavailable(message: String, hint: String) -> Failure {
    Failure::new(Code::PluginUnavailable, message, hint)
}

impl Plugin {
    fn serves(&self, purpose: Use) -> bool {
        self.status == PluginStatus::Enabled || self.is_undecided_for(purpose)
    }

    fn may_judge(&self, purpose: Use) -> bool {
        self.trusted || self.is_undecided_for(purpose)
    }

    fn is_undecided_for(&self, purpose: Use) -> bool {
        purpose == Use::Draft && self.status == PluginStatus::Installed
    }

    fn enabling(&self) -> String {
        let trust = if self.manifest.has_evaluator() { " --trust" } else { "" };
        format!(
            "Enable it under Plugins. In a terminal: `scientific-agent plugin enable {}{trust}`.",
            self.manifest.name
        )
    }
}

impl Library {
    /// Reads a contract, as an object or as text, which may name plugins' capabilities.
    pub fn read_contract(&self, given: Value, purpose: Use) -> Result<Contract> {
        self.pin(Contract::unchecked(given)?, purpose)
    }

    /// What a model may pick from.
    pub fn offers(&self) -> Result<Vec<PluginOffer>> {
        let offer = |plugin: Plugin| {
            let judges = plugin.may_judge(Use::Draft);
            let mut capabilities = plugin.manifest.capabilities;
            capabilities.retain(|capability| judges || !capability.trusted_evaluator);
            let (name, description) = (plugin.manifest.name, plugin.manifest.description);
            PluginOffer { name, description, capabilities, adapter: plugin.adapter }
        };
        Ok(self.serving(Use::Draft)?.into_iter().map(offer).collect())
    }

    /// The plugins that can be used, each in the version that would be.
    pub fn serving(&self, purpose: Use) -> Result<Vec<Plugin>> {
        let all = self.list()?.into_iter().map(|newest| self.or_version_in_use(newest, purpose));
        all.filter(|plugin| plugin.as_ref().map_or(true, |plugin| plugin.serves(purpose))).collect()
    }

    /// A version that has not been loaded, or could not be, does not take the place of one that works.
    fn or_version_in_use(&self, newest: Plugin, purpose: Use) -> Result<Plugin> {
        let Some(in_use) = newest.in_use.as_ref().filter(|_| !newest.serves(purpose)) else { return Ok(newest) };
        Ok(self.version(&in_use.sha256)?.unwrap_or(newest))
    }

    /// The versions that a pinned contract names.
    pub fn pinned(&self, contract: &Contract) -> Result<Vec<Plugin>> {
        contract.plugins.iter().map(|pin| self.choose(&pin.name, &contract.plugins, Use::Run)).collect()
    }

    fn choose(&self, name: &str, pins: &[PluginPin], purpose: Use) -> Result<Plugin> {
        let Some(pin) = pins.iter().find(|pin| pin.name == name) else {
            return self.or_version_in_use(self.get(name)?, purpose);
        };
        self.version(&pin.sha256)?.filter(|version| version.manifest.name == name).ok_or_else(|| {
            unavailable(
                format!("The contract is pinned to version {} of {name}, which is not installed.", pin.sha256),
                format!("Install and enable {name}.plugin.zip, an artifact of the earlier run, or take the pin out."),
            )
        })
    }

    /// The named plugins, and those that they use.
    pub fn with_those_used(&self, mut names: Vec<String>, pins: &[PluginPin], purpose: Use) -> Result<Vec<Plugin>> {
        let mut plugins = IndexMap::new();
        names.reverse();
        while let Some(name) = names.pop() {
            if plugins.contains_key(&name) {
                continue;
            }
            let plugin = self.choose(&name, pins, purpose).map_err(|cause| unavailable(cause.message, cause.hint))?;
            if !plugin.serves(purpose) {
                return Err(unavailable(format!("The plugin {name} is not enabled."), plugin.enabling()));
            }
            names.extend(plugin.manifest.uses.iter().map(|id| owner_of(id).to_owned()));
            plugins.insert(name, plugin);
        }
        Ok(plugins.into_values().collect())
    }

    /// The contract, checked, with a pin for each plugin that it needs. It keeps the versions that it is pinned to.
    pub fn pin(&self, mut contract: Contract, purpose: Use) -> Result<Contract> {
        let in_steps = contract.steps.iter().filter_map(|step| step.capability.as_ref());
        let ids = contract.capabilities.iter().chain(in_steps).chain(contract.capability_constraints.keys());
        let ids: Vec<String> = ids.cloned().collect();
        let (installed, pins) = (self.list()?, std::mem::take(&mut contract.plugins));
        let known = installed.iter().map(|it| &it.manifest.name).chain(pins.iter().map(|pin| &pin.name));
        let known: Vec<_> = known.map(String::as_str).collect();
        // Any other id is built in or mistaken, and the contract's own check says which.
        let owners = ids.iter().map(|id| owner_of(id)).filter(|name| known.contains(name)).map(str::to_owned);
        let solver = contract.solver.as_ref().and_then(|solver| solver.plugin.clone());
        let plugins = self.with_those_used(owners.chain(solver).collect(), &pins, purpose)?;

        for plugin in &plugins {
            let (manifest, mut capabilities) = (&plugin.manifest, IndexMap::new());
            for id in ids.iter().filter(|id| owner_of(id) == manifest.name) {
                let declared =
                    manifest.capability(id).map_err(|cause| Failure { code: Code::InvalidContract, ..cause })?;
                if declared.trusted_evaluator && !plugin.may_judge(purpose) {
                    let message = format!("capabilities: {id} is an evaluator that you have not trusted");
                    return Err(Failure::new(Code::MetricHasNoProducer, message, plugin.enabling()));
                }
                let metrics = declared.metric_outputs.iter().filter(|_| declared.trusted_evaluator).cloned().collect();
                capabilities.insert(id, PinnedCapability { id: id.clone(), inputs: declared.input_names(), metrics });
            }
            contract.plugins.push(PluginPin {
                name: manifest.name.clone(),
                sha256: plugin.sha256.clone(),
                version: manifest.version.clone(),
                capabilities: capabilities.into_values().collect(),
            });
        }
        bring_adapter(&mut contract, &plugins)?;
        let contract = contract.checked()?;
        check_calls(&contract, &plugins).map(|()| contract)
    }
}

fn bring_adapter(contract: &mut Contract, plugins: &[Plugin]) -> Result<()> {
    let Some(solver) = &mut contract.solver else { return Ok(()) };
    if let Some(name) = &solver.publish {
        check_name(name).map_err(|cause| invalid_field("solver.publish", cause.message, cause.hint))?;
    }
    let Some(plugin) = plugins.iter().find(|it| Some(&it.manifest.name) == solver.plugin.as_ref()) else {
        return Ok(());
    };
    let Some(published) = &plugin.manifest.solver else {
        let cause = format!("{} holds no solver", plugin.manifest.name);
        return Err(invalid_field("solver.plugin", cause, "Name a plugin that a study of a solver published."));
    };
    solver.adapter = solver.adapter.take().or(plugin.adapter.clone());
    if solver.adapter == plugin.adapter {
        solver.reference = solver.reference.take().or(published.reference.clone());
    }
    Ok(())
}

fn check_calls(contract: &Contract, plugins: &[Plugin]) -> Result<()> {
    let declared = |id: &str| plugins.iter().find_map(|plugin| plugin.manifest.capability(id).ok());
    let mut sealed = Vec::new();
    if let Some(evaluator) = contract.plugin_evaluator().and_then(|evaluator| declared(&evaluator.id)) {
        sealed = check_evaluation(contract, evaluator)?;
    }
    for (index, step) in contract.steps.iter().enumerate() {
        let Some(capability) = step.capability.as_deref().and_then(declared) else { continue };
        let field = format!("steps[{index}]");
        check_call(&field, capability, &step.inputs, &step.artifact_inputs)?;
        for (role, name) in &step.artifact_inputs {
            let field = format!("{field}.artifact_inputs.{role}");
            if sealed.contains(name) {
                return Err(invalid_field(
                    &field,
                    format!("{name} is sealed for the evaluator"),
                    "Give another input.",
                ));
            }
            if !contract.inputs.contains_key(name) && (index == 0 || !is_inner_path(name)) {
                let hint = "Name an input of the contract, or a file that an earlier step leaves in outputs/.";
                return Err(invalid_field(&field, format!("there is no input named {name}"), hint));
            }
        }
    }
    Ok(())
}

/// Returns the inputs that are sealed.
fn check_evaluation(contract: &Contract, evaluator: &PluginCapability) -> Result<Vec<String>> {
    let call = contract.evaluation.clone().unwrap_or_default();
    check_call("evaluation", evaluator, &call.inputs, &call.artifact_inputs)?;
    let (mut sealed, mut judges_work) = (Vec::new(), false);
    for (role, name) in &call.artifact_inputs {
        let (is_input, is_sealed) = (contract.inputs.contains_key(name), evaluator.artifact_inputs[role].sealed);
        if !is_input && (is_sealed || !is_inner_path(name)) {
            let (field, hint) = (format!("evaluation.artifact_inputs.{role}"), "Name an input of the contract.");
            return Err(invalid_field(&field, format!("there is no input named {name}"), hint));
        }
        judges_work |= !is_input;
        sealed.extend(is_sealed.then(|| name.clone()));
    }
    if !judges_work {
        let hint = "For one role, give the name of a file that the work leaves in outputs/.";
        return Err(invalid_field("evaluation.artifact_inputs", "the evaluator is given nothing of the work", hint));
    }
    Ok(sealed)
}
