//! What the workshop is asked, and what it and an adapter's validation find.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use study::{Failure, Score, Stub};
use utoipa::ToSchema;

/// What a check goes through, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    Manifest,
    Dependencies,
    Import,
    Class,
    Examples,
}

impl std::fmt::Display for Layer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct PluginCheck {
    pub ok: bool,
    /// The first layer that failed.
    pub layer: Option<Layer>,
    pub failure: Option<Failure>,
    /// The end of what the failing job printed.
    pub output: String,
    pub manifest: Option<crate::Manifest>,
}

/// A try of one capability. With no input of either kind, it gets its example's.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TrialRequest {
    /// The plugin's folder or ZIP file, on the runtime's machine.
    pub path: String,
    pub capability: String,
    #[schema(value_type = Option<HashMap<String, Value>>)]
    pub inputs: Option<Map<String, Value>>,
    /// Absolute paths. They replace the example's, role by role.
    #[serde(default)]
    pub artifact_inputs: IndexMap<String, String>,
    /// Left out, those of the project's `stubs.yaml`, or else of the example.
    pub stubs: Option<IndexMap<String, Stub>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Trial {
    pub ok: bool,
    pub failure: Option<Failure>,
    pub trace: Vec<TraceLine>,
    #[schema(value_type = Object)]
    pub values: Map<String, Value>,
    pub metrics: Vec<Score>,
    pub files: Vec<TrialFile>,
    /// The end of what it printed.
    pub output: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct TraceLine {
    pub ms: u64,
    /// `call`, `stub`, `progress`, `output` or `return`.
    pub kind: String,
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct TrialFile {
    pub name: String,
    pub size: u64,
    /// The start of a text file.
    pub preview: Option<String>,
}

/// `adapter-validation.json`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Validation {
    pub passed: bool,
    pub interface: String,
    pub adapter_sha256: String,
    /// Of the attached files, where there are any.
    pub solver_sha256: Option<String>,
    /// Of the program, where it is installed and not attached.
    pub program_sha256: Option<String>,
    /// What was found, in sentences.
    pub checks: Vec<String>,
    /// The case that it matched. With none, the adapter is unchecked.
    pub reference: Option<study::ReferenceCase>,
    pub seconds_per_point: f64,
    pub sample: Exchange,
}

/// One case, from its parameters to its values.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Exchange {
    pub parameters: IndexMap<String, f64>,
    pub input_files: IndexMap<String, String>,
    pub output_files: IndexMap<String, String>,
    pub values: IndexMap<String, f64>,
}
