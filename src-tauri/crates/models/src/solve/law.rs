//! The distributions of counted outcomes, under the logit or the logarithmic link.

use statrs::function::gamma::ln_gamma;

use crate::numerics::{Matrix, add_scaled, logistic};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Law {
    Binomial,
    Poisson,
    /// With its theta.
    NegativeBinomial(f64),
}

#[derive(Clone, Copy)]
pub struct Outcomes<'a> {
    pub law: Law,
    /// Counts, or shares of successes.
    pub values: &'a [f64],
    /// Weights, times trials.
    pub prior: &'a [f64],
    pub offset: &'a [f64],
}

/// The likelihood near a linear predictor. Each list has a value for each row.
#[derive(Default)]
pub struct State {
    pub deviance: f64,
    pub scores: Vec<f64>,
    /// The expected curvature.
    pub weights: Vec<f64>,
    /// Its slope in the linear predictor.
    pub weight_slopes: Vec<f64>,
    /// The observed curvature.
    pub curvatures: Vec<f64>,
}

/// With 0 for a factor of 0.
fn times_log(factor: f64, value: f64) -> f64 {
    if factor == 0.0 { 0.0 } else { factor * value.ln() }
}

impl Outcomes<'_> {
    pub fn linear(&self, columns: &Matrix, parameters: &[f64]) -> Vec<f64> {
        let mut linear = columns.apply(parameters);
        add_scaled(&mut linear, 1.0, self.offset);
        linear
    }

    pub fn first_guess(&self) -> Vec<f64> {
        let guess = |(&value, &prior): (&f64, &f64)| match self.law {
            Law::Binomial => ((prior * value + 0.5) / (prior * (1.0 - value) + 0.5)).ln(),
            _ => (value + 0.1).ln(),
        };
        self.values.iter().zip(self.prior).map(guess).collect()
    }

    pub fn at(&self, linear: &[f64]) -> State {
        let mut state = State::default();
        for ((&value, prior), &linear) in self.values.iter().zip(self.prior).zip(linear) {
            let [loss, score, weight, slope, curvature] = match self.law {
                Law::Binomial => {
                    let (yes, no) = (logistic(linear), logistic(-linear));
                    let loss = times_log(value, value / yes) + times_log(1.0 - value, (1.0 - value) / no);
                    [loss, value * no - (1.0 - value) * yes, yes * no, yes * no * (no - yes), yes * no]
                }
                Law::Poisson => {
                    let mean = linear.exp();
                    [times_log(value, value / mean) - (value - mean), value - mean, mean, mean, mean]
                }
                Law::NegativeBinomial(shape) => {
                    let mean = linear.exp();
                    let (share, excess) = (shape / (shape + mean), (value - mean) / (shape + mean));
                    let (loss, weight) =
                        (times_log(value, value / mean) - (value + shape) * excess.ln_1p(), mean * share);
                    [loss, shape * excess, weight, weight * share, weight * (1.0 + excess)]
                }
            };
            state.deviance += 2.0 * prior * loss;
            state.scores.push(prior * score);
            state.weights.push(prior * weight);
            state.weight_slopes.push(prior * slope);
            state.curvatures.push(prior * curvature);
        }
        state
    }

    /// The log-likelihood if each row's mean were its own value.
    pub fn saturated(&self) -> f64 {
        let of_row = |(&value, &prior): (&f64, &f64)| match self.law {
            Law::Binomial if value == 0.0 || value == 1.0 => 0.0,
            _ if value == 0.0 => 0.0,
            Law::Binomial => {
                let side = |share: f64| times_log(prior * share, share) - ln_gamma(prior * share + 1.0);
                ln_gamma(prior + 1.0) + side(value) + side(1.0 - value)
            }
            Law::Poisson => prior * (times_log(value, value) - value - ln_gamma(value + 1.0)),
            Law::NegativeBinomial(shape) => {
                let ways = ln_gamma(shape + value) - ln_gamma(shape) - ln_gamma(value + 1.0);
                prior * (ways - shape * (value / shape).ln_1p() + times_log(value, value / (shape + value)))
            }
        };
        self.values.iter().zip(self.prior).map(of_row).sum()
    }
}
