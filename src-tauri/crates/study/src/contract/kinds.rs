//! What a contract fixes for particular kinds of study.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Label;

/// The column to predict, or a list of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "it must be a column's name, or a list of them")]
pub enum Targets {
    One(String),
    Several(Vec<String>),
}

impl Default for Targets {
    fn default() -> Self {
        Self::Several(Vec::new())
    }
}

impl Targets {
    pub fn names(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        }
    }

    pub fn names_mut(&mut self) -> &mut [String] {
        match self {
            Self::One(name) => std::slice::from_mut(name),
            Self::Several(names) => names,
        }
    }
}

/// The rows that a prediction of `target` would train on, in the table as it was attached.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Exploration {
    pub target: String,
    /// The column of independent units. Left out, the safe split for the data finds them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
}

/// The inputs of `curve.fit`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FitInputs {
    /// Python arithmetic over columns and parameters, such as `a * exp(-k * t)`. A name with spaces goes in backticks.
    pub formula: String,
    pub y: String,
    /// Each parameter and its first guess.
    pub start: IndexMap<String, f64>,
    /// A parameter's lowest and highest value; null leaves a side open.
    #[serde(default)]
    #[schema(value_type = HashMap<String, Vec<Option<f64>>>)]
    pub bounds: IndexMap<String, [Option<f64>; 2]>,
    /// The column of each point's standard uncertainty.
    pub sigma: Option<String>,
    /// The column that names the independent unit, or `rows`. Left out, the runtime looks for one.
    pub unit: Option<String>,
}

/// The inputs of `groups.compare`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CompareInputs {
    pub y: String,
    pub group: String,
    /// The column that names the independent unit, or `rows`. Left out, the runtime looks for one.
    pub unit: Option<String>,
    /// Each unit was measured in every group, and is compared with itself. Left out, the data decide.
    pub paired: Option<bool>,
    /// Compares every other group with this one.
    pub control: Option<Label>,
    /// Each is the first group minus the second. With neither this nor `control`, all pairs are compared.
    #[serde(default)]
    #[schema(value_type = Vec<Vec<Label>>)]
    pub contrasts: Vec<[Label; 2]>,
    #[serde(default)]
    pub correction: Correction,
}

/// The value of `unit` which says that every row is independent.
pub const INDEPENDENT_ROWS: &str = "rows";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Correction {
    #[default]
    Holm,
    Bonferroni,
    BenjaminiHochberg,
    None,
}

impl Correction {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Holm => "Holm's correction",
            Self::Bonferroni => "Bonferroni's correction",
            Self::BenjaminiHochberg => "the Benjamini–Hochberg correction",
            Self::None => "no correction",
        }
    }
}

/// How far a number may move when an analysis is run again: `absolute` plus `relative` times its size.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { relative: 1e-6, absolute: 1e-12 }
    }
}
