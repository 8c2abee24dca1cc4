//! `plugin.yaml`: reading it, and holding calls against what it declares.

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use study::{
    CAPABILITIES, Failure, PluginCapability, ReferenceCase, Result, excerpt, invalid_field, is_identifier, suggestion,
};
use utoipa::ToSchema;

use crate::invalid;

pub(crate) const MANIFEST_FILE: &str = "plugin.yaml";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// Each of its capabilities' ids starts with this and a dot.
    pub name: String,
    pub version: String,
    pub description: String,
    /// `package.module:ClassName`.
    pub entry_point: String,
    /// Python packages, as a contract lists them.
    #[serde(default)]
    pub dependencies: Vec<String>,
    /// Other plugins' capabilities that it calls.
    #[serde(default)]
    pub uses: Vec<String>,
    pub capabilities: Vec<PluginCapability>,
    /// Set where it holds a solver, under `solver/`, and its `adapter.json`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub solver: Option<PublishedSolver>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PublishedSolver {
    pub review_status: ReviewStatus,
    /// The run whose validation it passed.
    pub run_id: String,
    /// The hash of each of the publisher's three sources.
    pub sources: IndexMap<String, String>,
    pub reference: Option<ReferenceCase>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReviewStatus {
    /// Nobody checked the binary's safety.
    PermissiveDeferred,
}

/// Reads a file of a plugin. A refusal names the file and the field.
pub(crate) fn read_yaml<T: DeserializeOwned>(file: &str, content: &[u8]) -> Result<T> {
    const HINT: &str = "The manual's page on plugins lists every field. Put a version in quotes.";
    let options = serde_saphyr::options! { strict_booleans: true };
    let value: Value = serde_saphyr::from_slice_with_options(content, options)
        .map_err(|cause| invalid(format!("{file} is not valid YAML: {cause}"), "Correct the syntax."))?;
    serde_path_to_error::deserialize(value).map_err(|error| invalid(format!("{file}: {error}"), HINT))
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    let plain = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit() || character == '_';
    if !name.starts_with(|first: char| first.is_ascii_lowercase()) || name.len() > 48 || !name.chars().all(plain) {
        let hint = "Use up to 48 small letters, digits and underscores, starting with a letter.";
        return Err(invalid(format!("{name:?} cannot be a plugin's name."), hint));
    }
    if CAPABILITIES.iter().any(|capability| owner_of(capability.id) == name) {
        return Err(invalid(format!("The name {name} belongs to built-in capabilities."), "Choose another."));
    }
    Ok(())
}

/// The name of the plugin that a capability's id belongs to.
pub fn owner_of(id: &str) -> &str {
    id.split('.').next().unwrap_or(id)
}

fn is_dotted(name: &str) -> bool {
    name.split('.').all(is_identifier)
}

impl Manifest {
    pub(crate) fn read(content: &[u8]) -> Result<Self> {
        let manifest: Self = read_yaml(MANIFEST_FILE, content)?;
        manifest.check().map_err(|cause| invalid(format!("{MANIFEST_FILE}: {}", cause.message), cause.hint))?;
        Ok(manifest)
    }

    pub fn capability(&self, id: &str) -> Result<&PluginCapability> {
        self.capabilities.iter().find(|capability| capability.id == id).ok_or_else(|| {
            let hint = suggestion(id, self.capabilities.iter().map(|capability| capability.id.as_str()));
            invalid(format!("{} has no capability {id}.", self.name), hint)
        })
    }

    pub fn has_evaluator(&self) -> bool {
        self.capabilities.iter().any(|capability| capability.trusted_evaluator)
    }

    fn check(&self) -> Result<()> {
        check_name(&self.name).map_err(|cause| invalid_field("name", cause.message, cause.hint))?;
        if !self.entry_point.split_once(':').is_some_and(|(module, class)| is_dotted(module) && is_identifier(class)) {
            return Err(invalid_field("entry_point", "it names no class", "Write it as package.module:ClassName."));
        }
        if let Some(id) = self.uses.iter().find(|id| !is_dotted(id) || check_name(owner_of(id)).is_err()) {
            let hint = "List capabilities of other plugins. Built-in ones are steps of a contract.";
            return Err(invalid_field("uses", format!("{id} is not a plugin's capability"), hint));
        }
        if self.capabilities.is_empty() {
            return Err(invalid_field("capabilities", "there are none", "Declare at least one."));
        }
        for (index, capability) in self.capabilities.iter().enumerate() {
            let (field, id) = (format!("capabilities[{index}]"), &capability.id);
            let repeated = self.capabilities[..index].iter().any(|earlier| earlier.id == *id);
            if repeated || !id.strip_prefix(&format!("{}.", self.name)).is_some_and(is_dotted) {
                let hint = format!("Give each capability an id of its own, such as {}.run.", self.name);
                return Err(invalid_field(&format!("{field}.id"), format!("{id} is repeated or misnamed"), hint));
            }
            check_declaration(&field, capability)?;
        }
        Ok(())
    }
}

fn check_declaration(field: &str, capability: &PluginCapability) -> Result<()> {
    let refuse = |part: &str, cause: &str, hint: &str| Err(invalid_field(&format!("{field}.{part}"), cause, hint));
    let PluginCapability { inputs, artifact_inputs, metric_outputs, trusted_evaluator, .. } = capability;
    if !inputs.is_empty() && inputs.get("type").is_none_or(|kind| kind != "object") {
        return refuse("inputs", "it is not an object's schema", "Write {type: object, properties: {NAME: ...}}.");
    }
    validator(field, capability)?;
    if let Some(name) = artifact_inputs.keys().chain(metric_outputs).find(|name| !is_dotted(name)) {
        return refuse(name, "this cannot be a name", "Use letters, digits, underscores and dots.");
    }
    if *trusted_evaluator && metric_outputs.is_empty() {
        return refuse("metric_outputs", "an evaluator needs some", "List the metrics that it computes.");
    }
    if !trusted_evaluator && artifact_inputs.values().any(|input| input.sealed) {
        return refuse("artifact_inputs", "only an evaluator's can be sealed", "Leave sealed out.");
    }
    let example = &capability.example;
    check_call(&format!("{field}.example"), capability, &example.inputs, &example.artifact_inputs)
}

fn validator(field: &str, capability: &PluginCapability) -> Result<jsonschema::Validator> {
    jsonschema::validator_for(&Value::Object(capability.inputs.clone())).map_err(|cause| {
        let hint = "Write a JSON Schema that refers to no other document.";
        invalid_field(&format!("{field}.inputs"), format!("it is not a valid schema: {cause}"), hint)
    })
}

/// Refuses inputs that a capability does not declare, that do not fit its schema, or that are missing.
pub fn check_call(
    field: &str,
    capability: &PluginCapability,
    inputs: &Map<String, Value>,
    artifact_inputs: &IndexMap<String, String>,
) -> Result<()> {
    let id = &capability.id;
    let undeclared = |part: &str, given: Vec<&String>, known: Vec<String>| -> Option<Failure> {
        let name = given.into_iter().find(|name| !known.contains(name))?;
        let hint = suggestion(name, known.iter().map(String::as_str));
        Some(invalid_field(&format!("{field}.{part}.{name}"), format!("{id} has no such field"), hint))
    };
    let roles = &capability.artifact_inputs;
    undeclared("inputs", inputs.keys().collect(), capability.input_names())
        .or_else(|| undeclared("artifact_inputs", artifact_inputs.keys().collect(), roles.keys().cloned().collect()))
        .map_or(Ok(()), Err)?;
    if let Some((role, input)) = roles.iter().find(|(role, it)| !it.optional && !artifact_inputs.contains_key(*role)) {
        let hint = format!("Name a file for it. {}", input.description);
        return Err(invalid_field(&format!("{field}.artifact_inputs.{role}"), format!("{id} needs it"), hint.trim()));
    }
    let inputs = Value::Object(inputs.clone());
    validator(field, capability)?.validate(&inputs).map_err(|error| {
        let field = format!("{field}.inputs{}", error.instance_path().to_string().replace('/', "."));
        let hint = format!("Plugins shows the schema of {id}. In a terminal: `plugin show {}`.", owner_of(id));
        invalid_field(&field, excerpt(&error.to_string(), 300), hint)
    })
}
