//! The capabilities that a contract can name.

#[derive(Debug, PartialEq)]
pub struct Capability {
    pub id: &'static str,
    /// The fields that a step, or a constraint, may give it.
    pub inputs: &'static [&'static str],
    pub artifact_inputs: &'static [&'static str],
    /// Only trusted evaluators declare metrics. The runtime calls those itself, so they are never steps.
    pub metrics: &'static [&'static str],
    pub needs_holdout: bool,
}

pub const TABLE_TRAIN: &str = "table.train";
pub const EVALUATE_REGRESSION: &str = "evaluate.regression";

pub const CAPABILITIES: &[Capability] = &[
    Capability { id: TABLE_TRAIN, inputs: &[], artifact_inputs: &[], metrics: &[], needs_holdout: true },
    Capability {
        id: EVALUATE_REGRESSION,
        inputs: &[],
        artifact_inputs: &[],
        metrics: &["r2", "rmse", "mae", "max_abs_error"],
        needs_holdout: true,
    },
];

impl Capability {
    pub fn named(id: &str) -> Option<&'static Self> {
        CAPABILITIES.iter().find(|capability| capability.id == id)
    }

    pub fn is_evaluator(&self) -> bool {
        !self.metrics.is_empty()
    }
}
