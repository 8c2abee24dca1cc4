//! How wide an interval a study can expect, and what it can find, before any work is done.

use crate::interval::share_interval;
use crate::numbers::{normal_chance, t_chance, t_multiple};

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

/// The correlation, and the difference between two equal groups in standard deviations, that is found four times in five:
/// it is the strongest of `candidates` on the explored units, and then passes a test at the 5% level on the sealed ones.
pub fn detectable_effects(explored: usize, sealed: usize, candidates: usize) -> (f64, f64) {
    // The mean of an effect's statistic is the effect times the root of `information`.
    let detectable = |information: fn(f64) -> f64, freedom: f64| {
        let power = |effect: f64| {
            let [explored, sealed] = [explored, sealed].map(|units| effect * information(units as f64).sqrt());
            let margin = sealed - t_multiple(0.05, freedom);
            let passing = 0.5 + margin.signum() * (1.0 - t_chance(margin, freedom)) / 2.0;
            chance_to_stand_out(explored, candidates) * passing
        };
        let halved = |(low, high): (f64, f64), _| {
            let middle = low.midpoint(high);
            if power(middle) < 0.8 { (middle, high) } else { (low, middle) }
        };
        (0..20).fold((0.0, 10.0), halved).1
    };
    (detectable(|units| units - 3.0, 1000.0).tanh(), detectable(|units| units / 4.0, sealed as f64 - 2.0))
}

/// That a normal statistic with this mean is farther from zero than those of all other candidates, which have no effect.
fn chance_to_stand_out(mean: f64, candidates: usize) -> f64 {
    const STEP: f64 = 0.1;
    let share = |deviate: f64| {
        let density = (-deviate * deviate / 2.0).exp() / std::f64::consts::TAU.sqrt();
        STEP * density * (1.0 - normal_chance(mean + deviate)).powf(candidates.saturating_sub(1) as f64)
    };
    (-60..=60).map(|step| share(STEP * f64::from(step))).sum()
}
