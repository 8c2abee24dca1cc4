//! How wide an interval a study can expect, before any work is done.

use crate::interval::share_interval;
use crate::numbers::t_multiple;

/// The 95% interval that a score of `value` would have on this many independent units, if errors are about normal
/// and classes about even. None for a metric that has no such rule.
pub fn expected_interval(metric: &str, value: f64, units: usize) -> Option<(f64, f64)> {
    // The factor by which a loss is uncertain, given the standard deviation of its logarithm for one unit.
    let factor = |spread: f64| (t_multiple(0.05, units as f64 - 1.0) * spread / (units as f64).sqrt()).exp();
    let around = |loss: f64, spread: f64| (loss / factor(spread), loss * factor(spread));
    let interval = match metric {
        "r2" if (0.0..1.0).contains(&value) => {
            let (low, high) = around(1.0 - value, 2.0 * value.max(0.1).sqrt());
            Some((1.0 - high, 1.0 - low))
        }
        "rmse" | "mae" if value > 0.0 => Some(around(value, 0.75)),
        "log_loss" if value > 0.0 => Some(around(value, 1.3)),
        "accuracy" | "balanced_accuracy" | "f1_macro" => share_interval(value, 0.0, units as f64, units),
        "roc_auc" => share_interval(value, 0.0, 1.5 * units as f64, units),
        _ => None,
    };
    interval.filter(|(low, high)| (high - low).is_finite() && (0.0..).contains(&(high - low)))
}

/// The correlation, and the difference between two equal groups in standard deviations, that a test at the 5% level
/// finds four times in five with this many independent units.
pub fn detectable_effects(units: usize) -> (f64, f64) {
    let (units, multiple) = (units as f64, crate::numbers::t_multiple);
    (
        (2.8016 / (units - 3.0).sqrt()).tanh(),
        2.0 * (multiple(0.05, units - 2.0) + multiple(0.4, units - 2.0)) / units.sqrt(),
    )
}
