//! The capabilities that a contract can name.

use super::Deliverable;

/// How a study is judged. Each trusted evaluator has its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Regression,
    Classification,
    Formula,
    Forecast,
    Fit,
    Compare,
    Model,
    Rerun,
    Surrogate,
    Objective,
    /// By the evaluator of a plugin.
    Plugin,
}

#[derive(Debug, PartialEq)]
pub struct Capability {
    pub id: &'static str,
    /// The fields that a step, or a constraint, may give it.
    pub inputs: &'static [&'static str],
    pub artifact_inputs: &'static [&'static str],
    /// Only trusted evaluators declare metrics. The runtime calls those itself, so they are never steps.
    pub metrics: &'static [&'static str],
    /// The kind of study that an evaluator judges.
    pub kind: Option<Kind>,
    /// The kinds of study in which it may be a step.
    pub serves: &'static [Kind],
    pub needs_holdout: bool,
}

pub const TABLE_TRAIN: &str = "table.train";
pub const TABLE_BLEND: &str = "table.blend";
pub const CURVE_FIT: &str = "curve.fit";
pub const GROUPS_COMPARE: &str = "groups.compare";
pub const MODEL_FIT: &str = "model.fit";
pub const MODEL_SCREEN: &str = "model.screen";
pub const MODEL_POWER: &str = "model.power";
pub const GROUPS_SURVIVAL: &str = "groups.survival";
pub const GROUPS_COUNTS: &str = "groups.counts";
pub const TABLE_TEST: &str = "table.test";
pub const CURVE_COMPARE: &str = "curve.compare";
pub const FORMULA_SEARCH: &str = "formula.search";

pub const SURROGATE_TRAIN: &str = "surrogate.train";
pub const DESIGN_BEST: &str = "design.best";

const POWER_INPUTS: &[&str] = &[
    "formula",
    "family",
    "between",
    "within",
    "covariates",
    "coefficients",
    "unit_sd",
    "sd",
    "theta",
    "shares",
    "event_share",
    "term",
    "units",
    "power",
    "alpha",
    "simulations",
    "seed",
];

const fn step(id: &'static str, serves: &'static [Kind], needs_holdout: bool) -> Capability {
    Capability { id, inputs: &[], artifact_inputs: &[], metrics: &[], kind: None, serves, needs_holdout }
}

const fn evaluator(id: &'static str, kind: Kind, needs_holdout: bool, metrics: &'static [&'static str]) -> Capability {
    Capability { metrics, kind: Some(kind), ..step(id, &[], needs_holdout) }
}

/// A step that the runtime computes from a table.
const fn analysis(id: &'static str, inputs: &'static [&'static str]) -> Capability {
    Capability { inputs, artifact_inputs: &["table"], ..step(id, &[Kind::Fit, Kind::Compare, Kind::Model], false) }
}

pub const CAPABILITIES: &[Capability] = &[
    Capability {
        inputs: &["seconds"],
        ..step(TABLE_TRAIN, &[Kind::Regression, Kind::Classification, Kind::Forecast], true)
    },
    Capability { inputs: &["members"], ..step(TABLE_BLEND, &[Kind::Regression, Kind::Classification], true) },
    step(FORMULA_SEARCH, &[Kind::Formula], true),
    analysis(CURVE_FIT, &["formula", "y", "start", "bounds", "sigma", "unit"]),
    analysis(GROUPS_COMPARE, &["y", "group", "unit", "paired", "control", "contrasts", "correction"]),
    analysis(MODEL_FIT, &["formula", "family", "reference", "order", "weights", "unit", "means"]),
    analysis(GROUPS_SURVIVAL, &["formula", "times"]),
    analysis(GROUPS_COUNTS, &["outcome", "group", "strata", "count", "test", "reference", "expected"]),
    analysis(TABLE_TEST, &["test", "y", "x", "group", "control", "unit", "paired", "constant", "margin"]),
    analysis(CURVE_COMPARE, &["formula", "y", "group", "start", "shared", "control", "bounds", "sigma", "unit"]),
    analysis(
        MODEL_SCREEN,
        &["formula", "family", "outcomes", "by", "term", "reference", "unit", "false_discovery_rate"],
    ),
    Capability { artifact_inputs: &[], ..analysis(MODEL_POWER, POWER_INPUTS) },
    evaluator("evaluate.regression", Kind::Regression, true, &["r2", "rmse", "mae", "max_abs_error"]),
    evaluator(
        "evaluate.classification",
        Kind::Classification,
        true,
        &["accuracy", "balanced_accuracy", "f1_macro", "roc_auc", "log_loss"],
    ),
    evaluator("evaluate.formula", Kind::Formula, true, &["r2", "rmse", "mae", "max_abs_error", "parameters"]),
    evaluator("evaluate.forecast", Kind::Forecast, true, &["r2", "rmse", "mae", "max_abs_error", "skill"]),
    evaluator("evaluate.fit", Kind::Fit, false, &["fit.rss", "fit.r2", "fit.reduced_chi2"]),
    evaluator("evaluate.compare", Kind::Compare, false, &["compare.units", "compare.margin"]),
    evaluator("evaluate.model", Kind::Model, false, &["model.units", "model.rows"]),
    evaluator("evaluate.rerun", Kind::Rerun, false, &["rerun.match"]),
    step(SURROGATE_TRAIN, &[Kind::Surrogate], false),
    step(DESIGN_BEST, &[Kind::Objective], false),
    evaluator(
        "evaluate.surrogate",
        Kind::Surrogate,
        false,
        &[
            "r2",
            "rmse",
            "mae",
            "median_abs_error",
            "p95_abs_error",
            "max_abs_error",
            "median_rel_error",
            "p95_rel_error",
            "max_rel_error",
            crate::FAILED_POINTS,
        ],
    ),
    evaluator("evaluate.objective", Kind::Objective, false, &["value", "distance"]),
];

/// Stands for whichever evaluator of a plugin a contract names. The contract's pins hold its metrics.
const PLUGIN_EVALUATOR: Capability = evaluator("a plugin's evaluator", Kind::Plugin, false, &[]);

impl Capability {
    pub fn named(id: &str) -> Option<&'static Self> {
        CAPABILITIES.iter().find(|capability| capability.id == id)
    }

    pub fn is_evaluator(&self) -> bool {
        self.kind.is_some()
    }
}

impl Kind {
    pub fn evaluator(self) -> &'static Capability {
        CAPABILITIES.iter().find(|capability| capability.kind == Some(self)).unwrap_or(&PLUGIN_EVALUATOR)
    }

    /// Such a study is computed from its steps alone, and needs no criterion.
    pub fn only_estimates(self) -> bool {
        matches!(self, Self::Fit | Self::Compare | Self::Model)
    }

    /// Whether its candidates predict each row of a table from its other columns.
    pub fn predicts_rows(self) -> bool {
        matches!(self, Self::Regression | Self::Classification)
    }

    pub fn can_deliver(self, deliverable: Deliverable) -> bool {
        match deliverable {
            Deliverable::Report | Deliverable::Table => true,
            Deliverable::PredictorOnAllRows => self.predicts_rows(),
            Deliverable::Figure => !matches!(self, Self::Rerun | Self::Objective | Self::Plugin),
            Deliverable::Predictor | Deliverable::MinimalExample | Deliverable::UsageGuide => {
                matches!(self, Self::Regression | Self::Classification | Self::Forecast | Self::Surrogate)
            }
        }
    }
}

/// A metric's name for one of several things, such as `r2[mass]`.
pub fn metric_of(metric: &str, thing: &str) -> String {
    format!("{metric}[{thing}]")
}

/// The metric without the thing that it is for.
pub fn plain_metric(metric: &str) -> &str {
    metric.split('[').next().unwrap_or(metric)
}
