//! Tails and quantiles. Degrees of freedom may be fractional or infinite, and what is undefined is NaN.

use std::f64::consts::SQRT_2;

use statrs::function::beta::checked_beta_reg;
use statrs::function::erf::{erfc, erfc_inv};
use statrs::function::factorial::ln_binomial;
use statrs::function::gamma::checked_gamma_ur;

use super::minimise::root;

/// Beyond this, the limit is more accurate than the formula.
const PRACTICALLY_INFINITE: f64 = 1e7;

/// The chance that a standard normal value exceeds this one.
pub fn above(value: f64) -> f64 {
    0.5 * erfc(value / SQRT_2)
}

/// The value that a standard normal one exceeds with this chance.
pub fn exceeded_by(chance: f64) -> f64 {
    SQRT_2 * erfc_inv(2.0 * chance)
}

/// The chance of a t statistic this far from zero, on either side.
pub fn two_sided(statistic: f64, freedom: f64) -> f64 {
    if freedom > PRACTICALLY_INFINITE {
        2.0 * above(statistic.abs())
    } else {
        ratio(statistic * statistic, 1.0, freedom)
    }
}

/// The multiple of a standard error that a two-sided interval needs to miss with this chance.
pub fn multiple(miss: f64, freedom: f64) -> f64 {
    if freedom > PRACTICALLY_INFINITE { exceeded_by(miss / 2.0) } else { verdict::numbers::t_multiple(miss, freedom) }
}

pub fn chi_squared(statistic: f64, freedom: f64) -> f64 {
    match statistic {
        ..=0.0 => 1.0,
        f64::INFINITY => 0.0,
        _ => checked_gamma_ur(freedom / 2.0, statistic / 2.0).unwrap_or(f64::NAN),
    }
}

/// The chance of an F statistic this large.
pub fn ratio(statistic: f64, upper: f64, lower: f64) -> f64 {
    if lower > PRACTICALLY_INFINITE {
        return chi_squared(statistic * upper, upper);
    }
    checked_beta_reg(lower / 2.0, upper / 2.0, lower / (lower + upper * statistic)).unwrap_or(f64::NAN)
}

/// Wilson's 95% interval of a share.
pub fn share_interval(successes: f64, trials: f64) -> [f64; 2] {
    let share = successes / trials;
    let interval = verdict::share_interval(share, (share * (1.0 - share) / trials).sqrt(), trials, 1 << 20);
    interval.map_or([0.0, 1.0], <[f64; 2]>::from)
}

/// The two-by-two tables that have the margins of one, by the count in their first cell.
pub struct Hypergeometric {
    logarithms: Vec<f64>,
    observed: usize,
}

impl Hypergeometric {
    pub fn new([[a, b], [c, d]]: [[f64; 2]; 2]) -> Self {
        let [first, second, drawn] = [a + b, c + d, a + c].map(|total| total as u64);
        let least = drawn.saturating_sub(second);
        let ways = |count| ln_binomial(first, count) + ln_binomial(second, drawn - count);
        Self { logarithms: (least..=first.min(drawn)).map(ways).collect(), observed: (a as u64 - least) as usize }
    }

    fn chances(&self, log_odds_ratio: f64) -> Vec<f64> {
        let tilted = self.logarithms.iter().enumerate().map(|(count, ways)| ways + count as f64 * log_odds_ratio);
        let largest = tilted.clone().fold(f64::NEG_INFINITY, f64::max);
        let sizes: Vec<f64> = tilted.map(|it| (it - largest).exp()).collect();
        let total: f64 = sizes.iter().sum();
        sizes.iter().map(|size| size / total).collect()
    }

    /// Fisher's two-sided test.
    pub fn chance(&self) -> f64 {
        no_likelier(&self.chances(0.0), self.observed)
    }

    /// The conditional estimate of the odds ratio, and the exact interval that misses with at most this chance.
    pub fn odds_ratio(&self, miss: f64) -> [f64; 3] {
        let (at, last) = (self.observed, self.logarithms.len() - 1);
        let solve = |of: &dyn Fn(&[f64]) -> f64| root(&|logarithm| of(&self.chances(logarithm)), [-40.0, 40.0]).exp();
        let excess =
            |chances: &[f64]| chances.iter().enumerate().map(|(count, it)| (count as f64 - at as f64) * it).sum();
        let low = if at == 0 { 0.0 } else { solve(&|chances| chances[at..].iter().sum::<f64>() - miss / 2.0) };
        let high = if at == last { f64::INFINITY } else { solve(&|it| it[..=at].iter().sum::<f64>() - miss / 2.0) };
        let value = match at {
            0 => low,
            _ if at == last => high,
            _ => solve(&excess),
        };
        [value, low, high]
    }
}

/// The total chance of the outcomes that are no likelier than the observed one.
pub fn no_likelier(chances: &[f64], observed: usize) -> f64 {
    chances.iter().filter(|&&chance| chance <= chances[observed] * (1.0 + 1e-7)).sum::<f64>().min(1.0)
}
