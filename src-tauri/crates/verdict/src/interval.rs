//! 95% intervals by resampling independent units. Each unit is first reduced to a few sums.

use study::Score;

use crate::numbers::{mean, scatter, t_multiple};
use crate::{Levels, Random, Units};

pub type Interval = Option<(f64, f64)>;

const RESAMPLES: usize = 999;
/// With few units, many resamples hold only one or two distinct ones and the bootstrap is erratic. So it may widen the
/// jackknife's interval by this factor at most.
const WIDEST: f64 = 2.5;
/// A bound on the standard error of a ratio's logarithm. One unit that holds the whole loss gives about 1.
const FARTHEST: f64 = 1.5;
const FEWEST_TO_BOOTSTRAP: usize = 6;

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

/// The mean of a value over the rows, its standard error over the batches, and their number.
pub fn mean_and_error(batches: &Levels, of_row: impl Fn(usize) -> f64) -> (f64, f64, usize) {
    let (sums, rows) = (sums(batches, |row| [of_row(row), 1.0]), batches.codes.len() as f64);
    let (mean, count) = (total(&sums)[0] / rows, sums.len() as f64);
    let squares = sums.iter().map(|[sum, size]| (sum - mean * size).powi(2)).sum::<f64>();
    (mean, (squares * count / (count - 1.0)).sqrt() / rows, sums.len())
}

/// A mean, with Student's interval over the independent units.
pub fn mean_score(name: &str, values: &[f64], units: &Units) -> Score {
    let (mean, error, count) = mean_and_error(&units.batches(), |row| values[row]);
    let margin = error * t_multiple(0.05, count as f64 - 1.0);
    score(name, mean, Some((mean - margin, mean + margin)), None)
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

fn total<'a, const N: usize>(units: impl IntoIterator<Item = &'a [f64; N]>) -> [f64; N] {
    let mut total = [0.0; N];
    units.into_iter().for_each(|unit| add(&mut total, unit));
    total
}

/// The jackknife's standard error, from the estimates that each leave one unit out.
pub fn jackknife_error(estimates: &[f64]) -> f64 {
    let count = estimates.len() as f64;
    (scatter(estimates) * (count - 1.0) / count).sqrt()
}

/// An interval for a positive ratio of sums, such as a mean loss, by a studentised bootstrap of its logarithm.
/// `terms(unit, total)` is a unit's share of the numerator and of the denominator. Each target has its own list of
/// the same units, and the interval is for the mean over the targets of the ratio raised to `power`.
pub fn ratio_interval<const N: usize>(
    targets: &[Vec<[f64; N]>],
    power: f64,
    terms: impl Fn(&[f64; N], &[f64; N]) -> (f64, f64),
) -> Interval {
    let count = targets.first().map(Vec::len).filter(|&count| count >= 2)?;
    let ratio = |total: &[f64; N]| {
        let (numerator, denominator) = terms(total, total);
        (numerator / denominator).powf(power) / targets.len() as f64
    };
    // The estimate's logarithm and its linearised standard error, in a sample of the units.
    let measure = |sample: &[usize]| {
        let (mut estimate, mut influences) = (0.0, vec![0.0; count]);
        for units in targets {
            let total = total(sample.iter().map(|&unit| &units[unit]));
            let ((numerator, denominator), share) = (terms(&total, &total), ratio(&total));
            estimate += share;
            for (influence, &unit) in influences.iter_mut().zip(sample).filter(|_| share > 0.0) {
                let (above, below) = terms(&units[unit], &total);
                *influence += power * share * (above / numerator - below / denominator);
            }
        }
        (estimate.ln(), influences.iter().map(|influence| influence * influence).sum::<f64>().sqrt() / estimate)
    };
    let mut sample: Vec<usize> = (0..count).collect();
    let (estimate, error) = measure(&sample);
    if estimate == f64::NEG_INFINITY {
        return Some((0.0, 0.0));
    }

    let totals: Vec<[f64; N]> = targets.iter().map(total).collect();
    let without = |unit: usize| {
        let rest = |(units, total): (&Vec<[f64; N]>, &[f64; N])| {
            ratio(&std::array::from_fn(|index| total[index] - units[unit][index]))
        };
        targets.iter().zip(&totals).map(rest).sum::<f64>().ln()
    };
    let estimates: Vec<f64> = (0..count).map(without).collect();
    let jackknife = jackknife_error(&estimates);
    let bias = if jackknife.is_finite() { (count - 1) as f64 * (mean(&estimates) - estimate) } else { 0.0 };
    // One unit may hold the whole loss, which leaves the jackknife undefined.
    let mut margin = t_multiple(0.05, count as f64 - 1.0) * if jackknife.is_finite() { jackknife } else { error };

    if count >= FEWEST_TO_BOOTSTRAP && error > 1e-12 {
        let mut random = Random::new(0);
        let mut pivots = Vec::with_capacity(RESAMPLES);
        for _ in 0..RESAMPLES {
            random.fill_below(&mut sample, count);
            let (resampled, resampled_error) = measure(&sample);
            pivots.push(((resampled - estimate) / resampled_error).abs());
        }
        pivots.retain(|pivot| pivot.is_finite());
        pivots.sort_by(f64::total_cmp);
        margin = pivots
            .get(pivots.len() * 95 / 100)
            .map_or(margin, |pivot| (pivot * error).max(margin).min(WIDEST * margin));
    }
    // The jackknife's estimate of bias says on which side the truth tends to lie, and that side gets more room.
    let shift = (-2.0 * bias).max(-margin / 5.0).min(margin / 2.0);
    // Where one unit holds nearly all the loss, leaving it out moves the logarithm without bound.
    let farthest = t_multiple(0.05, count as f64 - 1.0) * FARTHEST;
    let (below, above) = ((margin - shift.min(0.0)).min(farthest), (margin + shift.max(0.0)).min(farthest));
    Some(((estimate - below).exp(), (estimate + above).exp()))
}

/// Wilson's interval for a score between 0 and 1, at the sample size that its standard error implies. `most` caps
/// that size, since a small sample with no mistakes in it shows no variance.
pub fn share_interval(value: f64, error: f64, most: f64, units: usize) -> Interval {
    let size = (value * (1.0 - value) / (error * error)).min(most);
    let size = if size > 0.0 { size } else { most };
    let pull = t_multiple(0.05, units as f64 - 1.0).powi(2) / size;
    let (centre, margin) = (value + pull / 2.0, (pull * (value * (1.0 - value) + pull / 4.0)).sqrt());
    (units >= 2).then(|| (((centre - margin) / (1.0 + pull)).max(0.0), ((centre + margin) / (1.0 + pull)).min(1.0)))
}

/// Where the largest value of a fresh sample of this size would lie. No resample can exceed the observed maximum,
/// so the upper end extends the tail of the square roots as an exponential, with the scale that the top spacings show.
pub fn maximum_interval(batches: &Levels, of_row: impl Fn(usize) -> f64) -> Interval {
    let mut maxima = vec![0.0; batches.count];
    for (row, &batch) in batches.codes.iter().enumerate() {
        maxima[batch as usize] = of_row(row).max(maxima[batch as usize]);
    }
    worst_case_interval(maxima, batches.count)
}

/// The same for independent values, and a fresh sample of so many, which are no fewer.
pub fn worst_case_interval(mut maxima: Vec<f64>, fresh: usize) -> Interval {
    maxima.sort_by(|a, b| b.total_cmp(a));
    let spacings = maxima.len().checked_sub(1).filter(|&spacings| spacings > 0)?.min(8);
    let excess: f64 = maxima[..spacings].iter().map(|value| value.sqrt() - maxima[spacings].sqrt()).sum();
    let odds = 40.0 * (fresh as f64 / maxima.len() as f64).max(1.0);
    let high = (maxima[0].sqrt() + excess * (odds.powf(1.0 / spacings as f64) - 1.0)).powi(2);
    // Whatever the distribution, a fresh maximum falls below the value of a rank if the top ranks are all old ones.
    let count = maxima.len();
    let chance =
        |rank: usize| (0..rank).map(|above| (count - above) as f64 / (2 * count - above) as f64).product::<f64>();
    Some(((1..=count).find(|&rank| chance(rank) < 0.0501).map_or(0.0, |rank| maxima[rank - 1]), high))
}
