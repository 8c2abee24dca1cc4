//! The inputs of the statistical models and tests. The comments are the schema that a model reads.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::FitInputs;
use crate::Label;

/// The kind of outcome, which sets the model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ModelFamily {
    /// A measured quantity: regression and analysis of variance.
    #[default]
    Gaussian,
    /// Yes or no, or `cbind(successes, failures)`: logistic regression.
    Binomial,
    /// Counts, or rates with `offset(log(exposure))`.
    Poisson,
    /// Counts that scatter more than Poisson counts do.
    NegativeBinomial,
    /// Ordered classes, by proportional odds.
    Ordinal,
    /// A time to an event, written `Surv(time, event)`, by proportional hazards.
    Cox,
}

/// The inputs of `model.fit`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelInputs {
    /// In R's notation, such as `mass ~ sex * factor(dose) + (day | animal)`. A name with spaces goes in backticks.
    pub formula: String,
    #[serde(default)]
    pub family: ModelFamily,
    /// A factor's reference level, by column; otherwise it is the first in sorted order. For a binary outcome, the "no".
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub reference: IndexMap<String, Label>,
    /// The classes of an ordinal outcome, from lowest to highest. Numbers need none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub order: Vec<Label>,
    /// The column of each row's weight, as in R: its precision if gaussian, and otherwise its number of cases or trials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weights: Option<String>,
    /// The column of independent units, over which errors are then taken, or `rows`. A random effect needs none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// The marginal means and contrasts to give.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub means: Vec<MeansInputs>,
}

/// The model's mean at each level of a predictor, and the contrasts between those levels.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MeansInputs {
    /// The column whose levels are compared.
    pub of: String,
    /// Columns at each of whose levels the comparison is made anew. Other factors are averaged over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub within: Vec<String>,
    /// The values at which to take a column. Otherwise a quantity is held at its mean. Rates are per unit of an offset.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub at: IndexMap<String, Vec<Label>>,
    /// Compares every other level with this one. Left out, all pairs are compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control: Option<Label>,
    /// Left out, it is Dunnett's with a control, and otherwise Tukey's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adjustment: Option<Adjustment>,
}

/// How contrasts allow for their number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Adjustment {
    /// For all pairs.
    Tukey,
    /// For each level against a control.
    Dunnett,
    /// For either.
    Holm,
}

/// The inputs of `groups.survival`: Kaplan-Meier curves, and the log-rank test between them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SurvivalInputs {
    /// Such as `Surv(time, status == 2) ~ arm + strata(site)`, or `~ 1` for one curve.
    pub formula: String,
    /// Times at which to give each curve's survival.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub times: Vec<f64>,
}

/// The inputs of `groups.counts`: whether two categories go together, or one has the expected shares.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CountsInputs {
    /// The column of outcomes.
    pub outcome: String,
    /// The column of groups; for McNemar's test, the same subjects' earlier outcome. Left out, shares are tested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The column within whose levels the groups are compared, by Mantel and Haenszel's test.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strata: Option<String>,
    /// The column that says how many cases a row stands for. Left out, it is the one with the role count, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<String>,
    /// Left out, it is Mantel-Haenszel with strata, an exact test if an expected count is below 5, or else chi-squared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<CountsTest>,
    /// The reference group and the outcome that is the "no", by column; otherwise each is the first in sorted order.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub reference: IndexMap<String, Label>,
    /// With no group: each outcome's expected share or ratio, such as 9, 3, 3 and 1. Left out, they are equal.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub expected: IndexMap<String, f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CountsTest {
    /// Pearson's test, with Yates's correction in a two-by-two table.
    ChiSquared,
    /// Fisher's exact test; with no group, the exact binomial or multinomial test.
    Fisher,
    /// For two outcomes of the same subjects, in two columns.
    Mcnemar,
    /// Within strata, with a test of whether their odds ratios differ.
    MantelHaenszel,
}

/// The inputs of `table.test`: a correlation, a rank test, a test against a constant, or equivalence.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ValuesInputs {
    pub test: ValuesTest,
    /// The column that was measured.
    pub y: String,
    /// A second column of the same rows: the other variable of a correlation, or else it is subtracted from `y`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub x: Option<String>,
    /// The column of groups, for `ranks` and `equivalence`. Left out, `y` is held against `constant`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Compares every other group with this one. Left out, all pairs are compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control: Option<Label>,
    /// The column that names the independent unit, or `rows`. Each unit counts once, by its mean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Each unit was measured in every group, and is compared with itself. Left out, the data decide.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paired: Option<bool>,
    /// The value that `y` is held against, where there is no group. Left out, it is 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub constant: Option<f64>,
    /// For `equivalence`: the largest difference that would not matter, in the units of `y`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub margin: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ValuesTest {
    /// The t-test of a mean against a constant.
    #[default]
    Mean,
    /// Wilcoxon's signed ranks, Mann-Whitney, Kruskal-Wallis or Friedman, whichever the design calls for.
    Ranks,
    /// Two one-sided t-tests of whether a difference lies within `margin`.
    Equivalence,
    /// Linear correlation.
    Pearson,
    /// Correlation of ranks.
    Spearman,
    /// Kendall's tau-b.
    Kendall,
}

/// The inputs of `curve.compare`: one formula fitted to each group, and the differences between its parameters.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CurvesInputs {
    /// The right-hand side, as in `curve.fit`, such as `Vmax * conc / (Km + conc)`.
    pub formula: String,
    /// The column that was measured.
    pub y: String,
    /// The column whose levels each get a curve.
    pub group: String,
    /// Each parameter and its first guess.
    pub start: IndexMap<String, f64>,
    /// The parameters that all groups have in common. Each other one is fitted for each group, and compared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shared: Vec<String>,
    /// Compares every other group with this one. Left out, all pairs are compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control: Option<Label>,
    /// A parameter's lowest and highest value; null leaves a side open.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    #[schema(value_type = HashMap<String, Vec<Option<f64>>>)]
    pub bounds: IndexMap<String, [Option<f64>; 2]>,
    /// The column of each point's standard uncertainty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sigma: Option<String>,
    /// The column that names the independent unit, or `rows`. Left out, the runtime looks for one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
}

impl CurvesInputs {
    /// The fit of one group.
    pub fn single(&self) -> FitInputs {
        let Self { formula, y, start, bounds, sigma, unit, .. } = self.clone();
        FitInputs { formula, y, start, bounds, sigma, unit }
    }
}

/// The inputs of `model.screen`: one model for each of many outcomes, with the false discovery rate controlled.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ScreenInputs {
    /// As in `model.fit`, with a dot for the outcome, such as `log2(. + 1) ~ group + batch`. With `by`, name the column.
    pub formula: String,
    /// Any but `ordinal` and `cox`.
    #[serde(default)]
    pub family: ModelFamily,
    /// The columns of outcomes. Left out: each numeric column outside the formula that has no role other than measure.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outcomes: Vec<String>,
    /// In a long table, the column that says which outcome a row belongs to, such as the gene.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The coefficient or the effect to test, such as `grouptreated` or `group`. Left out, it is the first effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub term: Option<String>,
    /// A factor's reference level, by column; otherwise it is the first in sorted order.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub reference: IndexMap<String, Label>,
    /// The column of independent units, over which errors are then taken, or `rows`. A random effect needs none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// The share of the discoveries that may be false. Left out, it is 0.05.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub false_discovery_rate: Option<f64>,
}

/// The inputs of `model.power`: how often a planned experiment would find an effect, and how many units it needs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PowerInputs {
    /// The planned analysis, such as `y ~ arm * week + (1 | unit)`. The outcome is `y`, or `Surv(y, event)`.
    pub formula: String,
    #[serde(default)]
    pub family: ModelFamily,
    /// Columns of which each unit has one value, with their values. Every combination is a group of equal size.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub between: IndexMap<String, Vec<Label>>,
    /// Columns at each of whose values every unit is measured. The column `unit` numbers the units.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub within: IndexMap<String, Vec<Label>>,
    /// Columns that are drawn for each unit, with a mean of 0 and a standard deviation of 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub covariates: Vec<String>,
    /// True coefficients by R's names, on the scale of the link; others are 0. A factor's first value is its reference.
    pub coefficients: IndexMap<String, f64>,
    /// The standard deviation between units of a coefficient, such as `(Intercept)`.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub unit_sd: IndexMap<String, f64>,
    /// For `gaussian`: the residual standard deviation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sd: Option<f64>,
    /// For `negative_binomial`: theta, where the variance is `mean + mean^2 / theta`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub theta: Option<f64>,
    /// For `ordinal`: each class's share, from the lowest, where all predictors are at their reference or 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shares: Vec<f64>,
    /// For `cox`: the share of reference units whose event comes before the study ends. Left out, it is all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event_share: Option<f64>,
    /// The coefficient or the effect to test, such as `armtreated` or `arm`. Left out, it is the first effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub term: Option<String>,
    /// The numbers of units in each group to try. Left out, the smallest that reaches `power` is sought.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub units: Vec<usize>,
    /// The power to reach. Left out, it is 0.8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub power: Option<f64>,
    /// The level of significance. Left out, it is 0.05.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alpha: Option<f64>,
    /// The experiments to simulate at each size. Left out, it is 1,000.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub simulations: Option<usize>,
    /// The same seed gives the same result.
    #[serde(default)]
    pub seed: u64,
}
