//! The changes that a contract makes to a table before any analysis.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Label;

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
    /// New columns, each by a formula as in `curve.fit`, such as `mass / height**2`. Each is made as soon as the
    /// columns that it names exist, so also after `aggregate` or `widen`. Not for a prediction.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub derive: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<Exclusion>,
    /// Keeps the rows that match, for each column named here, one of its items.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<Exclusion>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aggregate: Option<Aggregate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub widen: Option<Widen>,
}

/// Makes one row of those that agree in `by`, such as technical replicates. Other columns stay if they agree too. Not for
/// a prediction.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Aggregate {
    pub by: Vec<String>,
    /// The new columns, by name.
    pub columns: IndexMap<String, Aggregated>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Aggregated {
    pub statistic: GroupStatistic,
    /// The column, whose missing values are passed over.
    pub of: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum GroupStatistic {
    Mean,
    Median,
    Sum,
    Min,
    Max,
    Sd,
    Count,
}

/// Makes one row of those that agree in `by`, with a column for each of some labels, such as genes or visits. Other
/// columns stay if they agree too. Not for a prediction.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Widen {
    pub by: Vec<String>,
    pub names_from: String,
    pub values_from: String,
    /// The labels in `names_from` that become columns.
    pub names: Vec<String>,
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

pub enum ColumnOrigin<'a> {
    Formula(&'a str),
    Columns(Vec<&'a String>),
}

impl TableChanges {
    /// Whether they make one row of several.
    pub fn merges_rows(&self) -> bool {
        self.aggregate.is_some() || self.widen.is_some()
    }

    /// The columns that they compute, each with its origin.
    pub fn made(&self) -> impl Iterator<Item = (&String, ColumnOrigin<'_>)> {
        let derived = self.derive.iter().map(|(name, formula)| (name, ColumnOrigin::Formula(formula)));
        let aggregated = self.aggregate.iter().flat_map(|aggregate| {
            aggregate.columns.iter().map(|(name, it)| {
                // A count or a sum tells the size of its group.
                let is_of_size = matches!(it.statistic, GroupStatistic::Count | GroupStatistic::Sum);
                (name, ColumnOrigin::Columns(aggregate.by.iter().filter(|_| is_of_size).chain([&it.of]).collect()))
            })
        });
        let widened = self
            .widen
            .iter()
            .flat_map(|it| it.names.iter().map(|name| (name, ColumnOrigin::Columns(vec![&it.values_from]))));
        derived.chain(aggregated).chain(widened)
    }

    /// Whether a column of this name holds other values afterwards.
    pub fn rewrites(&self, column: &str) -> bool {
        self.recode.contains_key(column) || self.made().any(|(name, _)| name == column)
    }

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
