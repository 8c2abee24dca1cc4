//! 95% intervals by resampling independent units. Each unit is first reduced to a few sums.

use study::Score;

use crate::numbers::{scatter, t_multiple};
use crate::{Levels, Random};

pub type Interval = Option<(f64, f64)>;

const RESAMPLES: usize = 999;
/// With fewer units, many resamples hold only one or two distinct ones and the bootstrap is erratic.
const FEWEST_TO_BOOTSTRAP: usize = 8;

pub fn score(name: &str, value: f64, interval: Interval, baseline: Option<f64>) -> Score {
    let interval = interval.filter(|(low, high)| low.is_finite() && high.is_finite());
    Score {
        name: name.to_owned(),
        value,
        low: interval.map(|(low, _)| low.min(value)),
        high: interval.map(|(_, high)| high.max(value)),
        baseline: baseline.filter(|baseline| baseline.is_finite()),
    }
}

/// Adds up each batch's rows.
pub fn sums<const N: usize>(batches: &Levels, of_row: impl Fn(usize) -> [f64; N]) -> Vec<[f64; N]> {
    let mut sums = vec![[0.0; N]; batches.count];
    for (row, &batch) in batches.codes.iter().enumerate() {
        add(&mut sums[batch as usize], &of_row(row));
    }
    sums
}

fn add<const N: usize>(total: &mut [f64; N], part: &[f64; N]) {
    for index in 0..N {
        total[index] += part[index];
    }
}

fn total<const N: usize>(units: &[[f64; N]]) -> [f64; N] {
    let mut total = [0.0; N];
    units.iter().for_each(|unit| add(&mut total, unit));
    total
}

/// The jackknife's standard error, from the estimates that each leave one unit out.
pub fn jackknife_error(estimates: &[f64]) -> f64 {
    let count = estimates.len() as f64;
    (scatter(estimates) * (count - 1.0) / count).sqrt()
}

/// An interval for a positive ratio of sums, such as a mean loss, by a studentised bootstrap of its logarithm.
/// `terms(unit, total)` is a unit's share of the numerator and of the denominator.
pub fn ratio_interval<const N: usize>(
    units: &[[f64; N]],
    terms: impl Fn(&[f64; N], &[f64; N]) -> (f64, f64),
) -> Interval {
    let count = units.len();
    if count < 2 {
        return None;
    }
    let log_ratio = |total: &[f64; N]| {
        let (numerator, denominator) = terms(total, total);
        (numerator / denominator).ln()
    };
    let linear_error = |units: &[[f64; N]], total: &[f64; N]| {
        let (numerator, denominator) = terms(total, total);
        let mut variance = 0.0;
        for unit in units {
            let (above, below) = terms(unit, total);
            let influence = above / numerator - below / denominator;
            variance += influence * influence;
        }
        variance.sqrt()
    };
    let whole = total(units);
    let (estimate, error) = (log_ratio(&whole), linear_error(units, &whole));
    if estimate == f64::NEG_INFINITY {
        return Some((0.0, 0.0));
    }

    let without = |unit: &[f64; N]| log_ratio(&std::array::from_fn(|index| whole[index] - unit[index]));
    let jackknife = jackknife_error(&units.iter().map(without).collect::<Vec<_>>());
    // One unit may hold the whole loss, which leaves the jackknife undefined.
    let mut margin = t_multiple(0.05, count as f64 - 1.0) * if jackknife.is_finite() { jackknife } else { error };

    if count >= FEWEST_TO_BOOTSTRAP && error > 1e-12 {
        let mut random = Random::new(0);
        let mut resample = units.to_vec();
        let mut pivots = Vec::with_capacity(RESAMPLES);
        for _ in 0..RESAMPLES {
            resample.fill_with(|| units[random.below(count)]);
            let total = total(&resample);
            pivots.push(((log_ratio(&total) - estimate) / linear_error(&resample, &total)).abs());
        }
        pivots.retain(|pivot| pivot.is_finite());
        pivots.sort_by(f64::total_cmp);
        margin = pivots.get(pivots.len() * 95 / 100).map_or(margin, |pivot| margin.max(pivot * error));
    }
    Some(((estimate - margin).exp(), (estimate + margin).exp()))
}

/// Where the largest value of a fresh sample of this size would lie. No resample can exceed the observed maximum,
/// so the upper end extends the tail as an exponential, with the scale that the top spacings show.
pub fn maximum_interval(mut maxima: Vec<f64>) -> Interval {
    maxima.sort_by(|a, b| b.total_cmp(a));
    let spacings = maxima.len().checked_sub(1).filter(|&spacings| spacings > 0)?.min(8);
    let excess: f64 = maxima[..spacings].iter().map(|value| value - maxima[spacings]).sum();
    let high = maxima[0] + excess * (40f64.powf(1.0 / spacings as f64) - 1.0);
    // A fresh maximum falls below the fifth largest value with probability under 1/32, whatever the distribution.
    Some((maxima.get(4).copied().unwrap_or(0.0), high))
}
