//! Which way each built-in metric is better, and the values that it can take.

use super::{invalid_field, plain_metric};
use crate::{Criterion, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scale {
    pub higher_is_better: bool,
    pub lowest: f64,
    pub highest: f64,
}

impl Scale {
    /// None for a metric that may be wanted high or low, such as a solver's output.
    pub fn of(metric: &str) -> Option<Self> {
        let (higher_is_better, lowest, highest) = match plain_metric(metric) {
            "r2" | "skill" | "fit.r2" => (true, f64::NEG_INFINITY, 1.0),
            "accuracy" | "balanced_accuracy" | "f1_macro" | "roc_auc" | "rerun.match" => (true, 0.0, 1.0),
            "compare.units" => (true, 0.0, f64::INFINITY),
            "rmse"
            | "mae"
            | "log_loss"
            | "parameters"
            | "fit.rss"
            | "fit.reduced_chi2"
            | "compare.margin"
            | "distance"
            | crate::FAILED_POINTS => (false, 0.0, f64::INFINITY),
            error if error.ends_with("_abs_error") || error.ends_with("_rel_error") => (false, 0.0, f64::INFINITY),
            _ => return None,
        };
        Some(Self { higher_is_better, lowest, highest })
    }

    /// Refuses a criterion that asks for a worse result, or whose threshold the metric cannot take.
    pub(super) fn check(self, field: &str, criterion: &Criterion) -> Result<()> {
        let Criterion { metric, op, value } = criterion;
        let (better, sign, best) =
            if self.higher_is_better { ("higher", ">=", self.highest) } else { ("lower", "<=", self.lowest) };
        if op.wants_more() != self.higher_is_better {
            let cause = format!("a {better} {metric} is better, so \"{criterion}\" asks for a poor result");
            return Err(invalid_field(&format!("{field}.op"), cause, format!("Write \"{sign}\".")));
        }
        if (self.lowest..=self.highest).contains(value) && criterion.holds_for(best) {
            return Ok(());
        }
        let range = match (self.lowest.is_finite(), self.highest.is_finite()) {
            (true, true) => format!("lies between {} and {}", self.lowest, self.highest),
            (true, false) => format!("is never below {}", self.lowest),
            _ => format!("is never above {}", self.highest),
        };
        let hint = if self.highest == 1.0 { "Give a share, such as 0.8 for 80%." } else { "Give a positive number." };
        Err(invalid_field(
            &format!("{field}.value"),
            format!("{metric} {range}, so \"{criterion}\" tests nothing"),
            hint,
        ))
    }
}
