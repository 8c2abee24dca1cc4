//! What a contract fixes for particular kinds of study, and for the preparation of a table.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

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

/// A cell's value, as a contract may write it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Label {
    Text(String),
    Number(f64),
    Boolean(bool),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Correction {
    #[default]
    Holm,
    Bonferroni,
    BenjaminiHochberg,
    None,
}

/// Changes to a table before any analysis, in the order of these fields.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TableChanges {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reshape: Option<Reshape>,
    /// By column: the cells to replace, in any letter case, and what replaces each.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub recode: IndexMap<String, IndexMap<String, Label>>,
    /// Adds the columns of other tables, such as a sample sheet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub join: Vec<Join>,
    /// For a column with cells such as `<0.5` or `ND`, what to put in their place.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub below_limit: IndexMap<String, BelowLimit>,
    /// New columns, each by a formula as in `curve.fit`, such as `mass / height**2`. Not for a prediction.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub derive: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<Exclusion>,
    /// Keeps the rows that match, for each column named here, one of its items.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<Exclusion>,
}

/// Each row takes the columns of its one partner in another table. A row with none keeps them empty.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Join {
    /// The other table, after its own changes.
    pub table: String,
    /// Each key's column in this table, and its column in the other.
    pub on: IndexMap<String, String>,
}

impl TableChanges {
    /// The other inputs that they read.
    pub fn inputs(&self) -> impl Iterator<Item = &String> {
        let layouts = self.reshape.iter().flat_map(|reshape| reshape.layouts.values());
        layouts.chain(self.join.iter().map(|join| &join.table))
    }

    pub fn inputs_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let layouts = self.reshape.iter_mut().flat_map(|reshape| reshape.layouts.values_mut());
        layouts.chain(self.join.iter_mut().map(|join| &mut join.table))
    }
}

/// Turns a grid, such as a plate or a table with a column for each group, into one row for each cell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Reshape {
    /// The columns that label the rows. All others hold values.
    #[serde(default)]
    pub keep: Vec<String>,
    /// The new column that holds the former headers.
    pub names_to: String,
    pub values_to: String,
    /// Further new columns, each filled from an input that is a grid of the same shape, such as a plate's map.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub layouts: IndexMap<String, String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BelowLimit {
    pub replace: Replacement,
    /// The limit for cells that state none, such as `ND`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Replacement {
    #[default]
    HalfLimit,
    LimitOverRootTwo,
    Limit,
    Zero,
    Missing,
}

/// The rows that meet all of its conditions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Exclusion {
    pub column: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub equals: Option<Label>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub above: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub below: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_least: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_most: Option<f64>,
}

impl Exclusion {
    pub fn bounds(&self) -> impl Iterator<Item = f64> {
        [self.above, self.below, self.at_least, self.at_most].into_iter().flatten()
    }

    pub fn is_within_bounds(&self, value: f64) -> bool {
        self.above.is_none_or(|limit| value > limit)
            && self.below.is_none_or(|limit| value < limit)
            && self.at_least.is_none_or(|limit| value >= limit)
            && self.at_most.is_none_or(|limit| value <= limit)
    }
}

impl Reshape {
    /// The columns of the table that it gives.
    pub fn columns(&self) -> impl Iterator<Item = &String> {
        self.keep.iter().chain([&self.names_to, &self.values_to]).chain(self.layouts.keys())
    }
}

impl Label {
    /// Whether a cell holds this value. `1` and `1.0` are one number, and `True` is `true`.
    pub fn matches(&self, cell: &str) -> bool {
        let text = self.to_string();
        let is_boolean = ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(cell));
        text == cell
            || (is_boolean && text.eq_ignore_ascii_case(cell))
            || matches!(self, Self::Number(number) if cell.parse() == Ok(*number))
    }

    /// As `matches`, but a number in quotes is that number too: "-999" is the cell `-999.0`.
    pub fn has_value_of(&self, cell: &str) -> bool {
        self.matches(cell)
            || matches!(self, Self::Text(text) if text.parse().is_ok_and(|it: f64| cell.parse() == Ok(it)))
    }
}

impl std::fmt::Display for Label {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => text.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Boolean(boolean) => boolean.fmt(formatter),
        }
    }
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

impl Replacement {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::HalfLimit => "half the limit",
            Self::LimitOverRootTwo => "the limit divided by √2",
            Self::Limit => "the limit",
            Self::Zero => "zero",
            Self::Missing => "missing values",
        }
    }
}

impl std::fmt::Display for Exclusion {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let conditions = [
            self.equals.as_ref().map(Label::to_string),
            self.above.map(|limit| format!("above {limit}")),
            self.at_least.map(|limit| format!("at least {limit}")),
            self.below.map(|limit| format!("below {limit}")),
            self.at_most.map(|limit| format!("at most {limit}")),
        ];
        write!(
            formatter,
            "\"{}\" is {}",
            self.column,
            conditions.into_iter().flatten().collect::<Vec<_>>().join(" and ")
        )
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
