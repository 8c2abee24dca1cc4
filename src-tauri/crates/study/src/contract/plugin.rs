//! What a contract says of plugins: which versions it is pinned to, and what its evaluator is given.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{Contract, Result, invalid_field};

/// One version of a plugin. The runtime fills in what a contract leaves out, and never takes `capabilities` from it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PluginPin {
    pub name: String,
    pub sha256: String,
    #[serde(default)]
    pub version: String,
    /// Those that the contract names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<PinnedCapability>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PinnedCapability {
    pub id: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<String>,
    /// Only a trusted evaluator has any here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<String>,
}

/// What a plugin's evaluator is called with.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct EvaluatorCall {
    #[serde(skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    pub inputs: Map<String, Value>,
    /// For each role, an input of the contract, or else a file that the work leaves in `outputs/`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub artifact_inputs: IndexMap<String, String>,
}

/// An installed plugin, as the planning model is told of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PluginOffer {
    pub name: String,
    pub description: String,
    pub capabilities: Vec<PluginCapability>,
    pub adapter: Option<crate::Adapter>,
}

/// A capability, as `plugin.yaml` declares it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PluginCapability {
    pub id: String,
    pub description: String,
    /// The JSON Schema of an object. Fields that it does not list are refused.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub inputs: Map<String, Value>,
    #[serde(default)]
    pub artifact_inputs: IndexMap<String, ArtifactInput>,
    #[serde(default)]
    pub metric_outputs: Vec<String>,
    #[serde(default)]
    pub trusted_evaluator: bool,
    pub example: PluginExample,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ArtifactInput {
    pub description: String,
    pub optional: bool,
    /// An evaluator's answers: the input given for it reaches no other job.
    pub sealed: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct PluginExample {
    #[schema(value_type = Object)]
    pub inputs: Map<String, Value>,
    /// Paths within the plugin.
    pub artifact_inputs: IndexMap<String, String>,
    /// What the capabilities that it calls answer in a try.
    pub stubs: IndexMap<String, Stub>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Stub {
    #[schema(value_type = Object)]
    pub values: Map<String, Value>,
    pub metrics: IndexMap<String, f64>,
}

impl PluginCapability {
    pub fn input_names(&self) -> Vec<String> {
        let fields = self.inputs.get("properties").and_then(Value::as_object);
        fields.into_iter().flat_map(|fields| fields.keys().cloned()).collect()
    }
}

impl Contract {
    pub fn plugin_capability(&self, id: &str) -> Option<&PinnedCapability> {
        self.plugins.iter().flat_map(|pin| &pin.capabilities).find(|capability| capability.id == id)
    }

    /// The listed capability of a plugin that produces the first criterion's metric.
    pub fn plugin_evaluator(&self) -> Option<&PinnedCapability> {
        let mut listed = self.capabilities.iter().filter_map(|id| self.plugin_capability(id));
        let metric = &self.acceptance.as_ref()?.metric;
        listed.find(|capability| capability.metrics.contains(metric))
    }

    pub(crate) fn check_plugin_evaluator(&self) -> Result<()> {
        let Some(evaluator) = self.plugin_evaluator() else {
            let refusal = invalid_field("evaluation", "no evaluator of a plugin decides this study", "Leave it out.");
            return self.evaluation.as_ref().map_or(Ok(()), |_| Err(refusal));
        };
        let foreign = self.criteria().iter().find(|criterion| !evaluator.metrics.contains(&criterion.metric));
        foreign.map_or(Ok(()), |criterion| {
            let cause = format!("{} does not give {}", evaluator.id, criterion.metric);
            Err(invalid_field("acceptance_criteria", cause, "Take all criteria from one evaluator."))
        })
    }
}
