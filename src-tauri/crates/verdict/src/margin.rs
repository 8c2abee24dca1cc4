//! Prediction intervals: how far a new observation may lie from its prediction, going by errors on held-out rows.

use crate::Units;
use crate::numbers::t_multiple;

/// How often a prediction interval is to hold the observation.
const COVERAGE: f64 = 0.95;

/// Half the width of a 95% prediction interval. For independent rows it is the split conformal one. Errors that go
/// together tell less than their number suggests, and it grows as Student's t does for the number that they are worth.
pub fn margin(errors: &[f64], units: &Units) -> f64 {
    let mut sizes: Vec<f64> = errors.iter().map(|error| error.abs()).collect();
    sizes.sort_by(f64::total_cmp);
    let (count, Some(&largest)) = (sizes.len(), sizes.last().filter(|&&largest| largest > 0.0)) else { return 0.0 };
    // Squares of very large errors would overflow.
    let scaled: Vec<f64> = errors.iter().map(|error| error / largest).collect();
    let rms = (scaled.iter().map(|error| error * error).sum::<f64>() / count as f64).sqrt();
    let worth = units.worth(&scaled.iter().map(|error| error / rms).collect::<Vec<_>>());
    // Of fewer than 19 errors, none is large enough to bound 95%.
    match sizes.get(((count + 1) * 19).div_ceil(20) - 1) {
        Some(size) => size * t_multiple(1.0 - COVERAGE, worth) / t_multiple(1.0 - COVERAGE, count as f64),
        None => normal_margin(rms * largest, worth),
    }
}

/// The margin for normal errors, whose root mean square was measured on so many independent ones.
pub fn normal_margin(rmse: f64, independent: f64) -> f64 {
    rmse * t_multiple(1.0 - COVERAGE, independent)
}
