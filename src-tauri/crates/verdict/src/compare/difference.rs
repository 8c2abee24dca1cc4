//! The difference between two sets of units' values, by the test that suits them.

use statrs::distribution::{Binomial, Discrete, DiscreteCDF, Hypergeometric};

use crate::Random;
use crate::numbers::{binned, extent, mean, scatter, t_chance, t_multiple};

/// A scatter below this share of the values themselves comes from rounding.
const ROUNDING: f64 = 1e-13;
const Z: f64 = 1.959_963_984_540_054;

pub struct Difference {
    pub test: &'static str,
    pub stderr: f64,
    /// The 95% interval, less the effect.
    pub margins: [f64; 2],
    pub freedom: f64,
    /// None if the values do not vary.
    pub p: Option<f64>,
    /// How many independent values the smaller side is worth.
    pub worth: f64,
}

/// The variance of a mean, and how many independent values it rests on.
#[derive(Clone, Copy)]
struct Precision {
    variance: f64,
    worth: f64,
}

impl Precision {
    fn of(values: &[f64]) -> Self {
        let count = values.len() as f64;
        Self { variance: scatter(values) / (count * (count - 1.0)), worth: count }
    }

    /// For stretches of a series in which each value keeps a share of the one before. Long ones are first averaged down,
    /// which brings a slow drift out from under the noise.
    fn of_series(stretches: &[&[f64]]) -> Vec<Self> {
        const MOST_POINTS: usize = 40;
        let longest = stretches.iter().map(|it| it.len()).max().unwrap_or(0);
        let width = longest.div_ceil(MOST_POINTS).max(1);
        let points: Vec<Vec<f64>> = stretches.iter().map(|it| binned(it, (it.len() / width).max(2))).collect();
        let lagged = |values: &Vec<f64>| {
            let centre = mean(values);
            values.windows(2).map(|pair| (pair[0] - centre) * (pair[1] - centre)).sum::<f64>()
        };
        let observed = points.iter().map(lagged).sum::<f64>() / points.iter().map(|it| scatter(it)).sum::<f64>();
        // Each stretch's own mean takes up some of the correlation.
        let length = points.iter().map(Vec::len).sum::<usize>() as f64 / points.len() as f64;
        let memory = ((observed * length + 1.5) / (length - 4.5).max(1.0)).clamp(0.0, 1.0 - 1.0 / length);
        let precision = |values: &Vec<f64>| {
            let count = values.len() as f64;
            let overlap = |lag: usize| 2.0 * (1.0 - lag as f64 / count) * memory.powi(lag as i32);
            let inflation = 1.0 + (1..values.len()).map(overlap).sum::<f64>();
            Self { variance: scatter(values) / (count - inflation) * inflation / count, worth: count / inflation }
        };
        points.iter().map(precision).collect()
    }
}

/// `sides` are the two groups' values, or the differences of the pairs. `size` is that of the largest value.
fn by_student(test: &'static str, effect: f64, sides: &[Precision], size: f64) -> Difference {
    let (variance, worth) =
        (sides.iter().map(|it| it.variance).sum::<f64>(), extent(sides.iter().map(|it| it.worth)).0);
    let share = |it: &Precision| if variance > 0.0 { it.variance / variance } else { 1.0 / sides.len() as f64 };
    let freedom = (1.0 / sides.iter().map(|it| share(it).powi(2) / (it.worth - 1.0)).sum::<f64>()).max(1.0);
    let varies = (variance * worth).sqrt() > ROUNDING * size;
    let stderr = if varies { variance.sqrt() } else { 0.0 };
    let margin = t_multiple(0.05, freedom) * stderr;
    Difference {
        test,
        stderr,
        margins: [-margin, margin],
        freedom,
        p: varies.then(|| t_chance(effect / stderr, freedom)),
        worth,
    }
}

/// The low value, and the distance to the high one, if the values are of just two kinds.
fn two_kinds(sides: [&[f64]; 2]) -> Option<(f64, f64)> {
    let (low, high) = extent(sides.concat());
    (low < high && sides.concat().iter().all(|&value| value == low || value == high)).then_some((low, high - low))
}

/// How far Wilson's interval of a share reaches below and above it.
fn wilson(successes: u64, trials: usize) -> [f64; 2] {
    let (share, pull) = (successes as f64 / trials as f64, Z * Z / trials as f64);
    let margin = (pull * (share * (1.0 - share) + pull / 4.0)).sqrt();
    [share - (share + pull / 2.0 - margin) / (1.0 + pull), (share + pull / 2.0 + margin) / (1.0 + pull) - share]
}

/// Newcombe's interval for a difference of shares that have this correlation.
fn newcombe(first: [f64; 2], second: [f64; 2], correlation: f64, scale: f64) -> [f64; 2] {
    let both = |a: f64, b: f64| scale * (a * a - 2.0 * correlation * a * b + b * b).max(0.0).sqrt();
    [-both(first[0], second[1]), both(first[1], second[0])]
}

fn above(values: &[f64], low: f64) -> u64 {
    values.iter().filter(|&&value| value > low).count() as u64
}

/// With `in_series`, each side's values are in order, and neighbours are alike.
pub fn unpaired(first: &[f64], second: &[f64], in_series: bool) -> Difference {
    let (effect, size) =
        (mean(first) - mean(second), first.iter().chain(second).fold(0.0, |size, it| it.abs().max(size)));
    let plain = by_student("Welch's t-test", effect, &[first, second].map(Precision::of), size);
    if in_series {
        let serial = Precision::of_series(&[first, second]);
        return cautious(plain, by_student("Welch's t-test for a series", effect, &serial, size));
    }
    if let Some((low, scale)) = two_kinds([first, second]) {
        let (own, other, drawn) = (above(first, low), above(second, low), first.len() as u64);
        let tables = Hypergeometric::new(drawn + second.len() as u64, own + other, drawn).ok();
        let p = tables.map(|tables| {
            let chances = (own + other).saturating_sub(second.len() as u64)..=(own + other).min(drawn);
            let chances = chances.map(|count| tables.ln_pmf(count)).filter(|&it| it <= tables.ln_pmf(own) + 1e-7);
            chances.map(f64::exp).sum::<f64>().min(1.0)
        });
        let margins = newcombe(wilson(own, first.len()), wilson(other, second.len()), 0.0, scale);
        return Difference { test: "Fisher's exact test", margins, p, ..plain };
    }
    if plain.p.is_some() && is_lopsided(first, second) { by_permutation(first, second, plain) } else { plain }
}

pub fn paired(first: &[f64], second: &[f64], in_series: bool) -> Difference {
    let differences: Vec<f64> = first.iter().zip(second).map(|(own, other)| own - other).collect();
    let (effect, size) = (mean(&differences), first.iter().chain(second).fold(0.0, |size, it| it.abs().max(size)));
    let plain = by_student("paired t-test", effect, &[Precision::of(&differences)], size);
    if in_series {
        let serial = Precision::of_series(&[&differences]);
        return cautious(plain, by_student("paired t-test for a series", effect, &serial, size));
    }
    let Some((low, scale)) = two_kinds([first, second]) else { return plain };
    let (rises, changes) = (above(&differences, 0.0), differences.iter().filter(|&&it| it != 0.0).count() as u64);
    let p = Binomial::new(0.5, changes).ok().map(|tosses| (2.0 * tosses.cdf(rises.min(changes - rises))).min(1.0));
    let [own, other] = [first, second].map(|side| wilson(above(side, low), side.len()));
    // One pair less in agreement keeps the interval open where all agree.
    let correlation = (crate::numbers::correlation(first, second) - 2.0 / first.len() as f64).max(0.0);
    Difference { test: "McNemar's exact test", margins: newcombe(own, other, correlation, scale), p, ..plain }
}

/// Allowing for a series never narrows an interval.
fn cautious(plain: Difference, serial: Difference) -> Difference {
    if serial.margins[1] > plain.margins[1] { serial } else { plain }
}

/// Whether the values are skewed, and the groups so uneven that the skew of the smaller one's mean is not cancelled.
fn is_lopsided(first: &[f64], second: &[f64]) -> bool {
    let centred = |side: &[f64]| side.iter().map(|value| value - mean(side)).collect::<Vec<_>>();
    let (all, sizes) = ([centred(first), centred(second)].concat(), [first.len() as f64, second.len() as f64]);
    let moment = |power: i32| all.iter().map(|value| value.powi(power)).sum::<f64>() / all.len() as f64;
    let skew = (moment(3) / moment(2).powf(1.5)).abs();
    let of_difference =
        skew * (sizes[0].powi(-2) - sizes[1].powi(-2)).abs() / (1.0 / sizes[0] + 1.0 / sizes[1]).powf(1.5);
    skew > 2.0 * (6.0 / all.len() as f64).sqrt() && of_difference > 0.1
}

/// Welch's statistic, held against its values when the units are dealt to the groups at random.
fn by_permutation(first: &[f64], second: &[f64], plain: Difference) -> Difference {
    const DEALS: [usize; 2] = [1999, 19_999];
    let centre = mean(&[first, second].concat());
    let mut all: Vec<f64> = first.iter().chain(second).map(|value| value - centre).collect();
    let (drawn, sign) = if first.len() <= second.len() { (first.len(), 1.0) } else { (second.len(), -1.0) };
    let (squares, sizes) = (scatter(&all), [drawn as f64, (all.len() - drawn) as f64]);
    let observed = (mean(first) - mean(second)) / plain.stderr;
    let (mut random, mut statistics) = (Random::new(0), Vec::new());
    let mut rarer = 0;
    for deals in DEALS {
        while statistics.len() < deals {
            let (mut sum, mut own) = (0.0, 0.0);
            for at in 0..drawn {
                let pick = at + random.below(all.len() - at);
                all.swap(at, pick);
                (sum, own) = (sum + all[at], own + all[at] * all[at]);
            }
            let variance = |squares: f64, size: f64| (squares - sum * sum / size).max(0.0) / (size * (size - 1.0));
            let stderr = (variance(own, sizes[0]) + variance(squares - own, sizes[1])).sqrt();
            statistics.push(sign * sum * (1.0 / sizes[0] + 1.0 / sizes[1]) / stderr.max(1e-6 * plain.stderr));
        }
        let beyond = |side: f64| statistics.iter().filter(|&&it| side * (it - observed) > -1e-9).count();
        rarer = beyond(1.0).min(beyond(-1.0));
        if rarer >= 100 {
            break;
        }
    }
    statistics.sort_by(f64::total_cmp);
    let (deals, tail) = (statistics.len(), (statistics.len() + 1) / 40 - 1);
    Difference {
        test: "a permutation test of Welch's statistic",
        margins: [statistics[deals - 1 - tail], statistics[tail]].map(|statistic| -statistic * plain.stderr),
        p: Some((2.0 * (rarer + 1) as f64 / (deals + 1) as f64).min(1.0)),
        ..plain
    }
}
