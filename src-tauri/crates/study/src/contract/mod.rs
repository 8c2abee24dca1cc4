//! The contract: what a study must reach, on which data, within which budget.

mod analyses;
mod capabilities;
mod changes;
mod check;
mod check_kinds;
mod choices;
mod kinds;
mod metrics;
mod models;
mod plugin;
mod solver;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

pub use analyses::{Analysed, Analysis, Modelling};
pub use capabilities::*;
pub use changes::*;
pub use check::{is_plain_name, suggestion};
pub use choices::*;
pub use kinds::*;
pub use metrics::Scale;
pub use models::*;
pub use plugin::*;
pub use solver::*;

use crate::{Budget, Codebook, Comparison, Criterion, Failure, Meaning, Result, TableOptions, invalid_field};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    pub objective: String,
    /// Each input's name and its path, relative to the contract's file. In a plan, the attachment's name.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub inputs: IndexMap<String, String>,
    /// The inputs that are hashed where they lie and mounted read-only, not copied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub linked: Vec<String>,
    /// How to read an input's table, where the file leaves that open.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub tables: IndexMap<String, TableOptions>,
    /// What each column means, by input and then by column.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub codebook: IndexMap<String, IndexMap<String, Meaning>>,
    /// Changes to an input's table before any analysis: reshaping, detection limits and exclusions.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub prepare: IndexMap<String, TableChanges>,
    /// For each input whose training units were explored: how they were chosen. No test is made on them.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub explored: IndexMap<String, Exploration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holdout: Option<Holdout>,
    pub capabilities: Vec<String>,
    /// A study that only estimates needs none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acceptance: Option<Criterion>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acceptance_criteria: Vec<Criterion>,
    /// In place of acceptance: the metric to make as good as the budget allows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub optimise: Option<String>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub capability_constraints: IndexMap<String, Vec<Constraint>>,
    #[serde(default = "report_only")]
    pub deliverables: Vec<Deliverable>,
    #[serde(default)]
    pub budget: Budget,
    #[serde(default)]
    pub job: JobLimits,
    /// Python packages beyond the base environment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
    /// How closely the second run of an open analysis must agree with the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerance: Option<Tolerance>,
    /// Run in order, in place of a search. No model is called.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    /// For `evaluate.surrogate` and `evaluate.objective`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub solver: Option<crate::Solver>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evaluation: Option<crate::EvaluatorCall>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plugins: Vec<crate::PluginPin>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Holdout {
    pub input: String,
    pub target: Targets,
    /// Left out, the runtime chooses the safe one for the data and says why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<Split>,
    /// The column of groups or of times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(default)]
    pub seed: u64,
    /// Columns that stay although they seem to give the target away.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keep: Vec<String>,
    /// Columns that no candidate gets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leave_out: Vec<String>,
    /// How many folds a search cross-validates on; 1 for none. Left out, small tables get 5.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folds: Option<usize>,
    /// Whether the predictor is built again with the validation rows before the test. Left out, only a search's is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refit: Option<bool>,
    /// How many steps of time ahead a forecast looks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub horizon: Option<usize>,
    /// The steps in one season of a forecast's series. Left out, it is looked for in the training rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub season: Option<usize>,
    /// For a forecast of several series, the column that says which one a row belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub series: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    Random,
    Group,
    Time,
    /// Rows with the same or nearly the same features stay together.
    Replicates,
}

/// Every call of a capability whose inputs match `when` must also match `require`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Constraint {
    #[schema(value_type = Object)]
    pub when: Map<String, Value>,
    #[schema(value_type = Object)]
    pub require: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Deliverable {
    Report,
    Predictor,
    PredictorOnAllRows,
    MinimalExample,
    UsageGuide,
    Figure,
    Table,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct JobLimits {
    pub timeout_seconds: u64,
    pub memory_mib: u64,
    /// Jobs get the machine's GPUs, or those that Slurm allocates.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gpu: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// The model writes exactly this many, with no early stop.
    pub candidates: usize,
}

/// Either a script, or a capability with its inputs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// Names the results of a fit, a comparison or a model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capability: Option<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    pub inputs: Map<String, Value>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub artifact_inputs: IndexMap<String, String>,
}

fn report_only() -> Vec<Deliverable> {
    vec![Deliverable::Report]
}

impl Default for JobLimits {
    fn default() -> Self {
        Self { timeout_seconds: 600, memory_mib: 8192, gpu: false }
    }
}

impl Deliverable {
    /// The name of a deliverable that a job or the model may write, and that is checked before it is kept.
    pub fn written_file(self) -> Option<&'static str> {
        match self {
            Self::MinimalExample => Some("minimal_example.py"),
            Self::UsageGuide => Some("usage_guide.md"),
            _ => None,
        }
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Report => "report",
            Self::Predictor => "predictor",
            Self::PredictorOnAllRows => "predictor fitted on all rows",
            Self::MinimalExample => "minimal example",
            Self::UsageGuide => "usage guide",
            Self::Figure => "figure",
            Self::Table => "table of scores",
        }
    }
}

impl Contract {
    /// A contract with only the required fields.
    pub fn new(objective: impl Into<String>, capability: &str, acceptance: Criterion) -> Self {
        Self {
            objective: objective.into(),
            inputs: IndexMap::new(),
            linked: Vec::new(),
            tables: IndexMap::new(),
            codebook: IndexMap::new(),
            prepare: IndexMap::new(),
            explored: IndexMap::new(),
            holdout: None,
            tolerance: None,
            capabilities: vec![capability.to_owned()],
            acceptance: Some(acceptance),
            acceptance_criteria: Vec::new(),
            optimise: None,
            capability_constraints: IndexMap::new(),
            deliverables: report_only(),
            budget: Budget::default(),
            job: JobLimits::default(),
            packages: Vec::new(),
            search: None,
            steps: Vec::new(),
            solver: None,
            evaluation: None,
            plugins: Vec::new(),
        }
    }

    /// All that must hold. The first one ranks the candidates.
    pub fn criteria(&self) -> &[Criterion] {
        if self.acceptance_criteria.is_empty() { self.acceptance.as_slice() } else { &self.acceptance_criteria }
    }

    /// What a search strives for: the criteria or, under `optimise`, one that no score can meet.
    pub fn goals(&self) -> Vec<Criterion> {
        let Some((metric, scale)) = self.optimise.as_ref().and_then(|it| Some((it.clone(), Scale::of(it)?))) else {
            return self.criteria().to_vec();
        };
        let (op, value) =
            if scale.higher_is_better { (Comparison::Above, scale.highest) } else { (Comparison::Below, scale.lowest) };
        vec![Criterion { metric, op, value }]
    }

    /// What ranks the candidates of a search.
    pub fn first_goal(&self) -> Result<Criterion> {
        self.goals().into_iter().next().ok_or_else(|| Failure::internal("A checked contract lacks its criterion."))
    }

    /// The metric that says which evaluator is meant.
    pub fn leading_metric(&self) -> Option<&str> {
        self.acceptance.as_ref().map(|it| it.metric.as_str()).or(self.optimise.as_deref())
    }

    /// A sentence for each column of the codebook.
    pub fn codebook_in_words(&self) -> Vec<String> {
        let sentence = |input: &String, (column, meaning): (&String, &Meaning)| {
            let words = meaning.in_words(column)?;
            Some(if self.codebook.len() > 1 { format!("{input}: {words}") } else { words })
        };
        let of_input = |(input, columns): (&String, &Codebook)| -> Vec<String> {
            columns.iter().filter_map(|entry| sentence(input, entry)).collect()
        };
        self.codebook.iter().flat_map(of_input).collect()
    }

    pub fn sha256(&self) -> String {
        hex::encode(Sha256::digest(serde_json::json!(self).to_string()))
    }

    pub fn to_yaml(&self) -> Result<String> {
        serde_saphyr::to_string(self).map_err(Failure::internal)
    }
}
