//! The largest of several t statistics: Tukey's range and Dunnett's comparisons with a control. The integrands are smooth
//! and vanish at both ends, so evenly spaced points integrate them to many digits.

use std::f64::consts::{SQRT_2, TAU};

use super::chance::{above, multiple, two_sided};
use super::matrix::Matrix;
use super::minimise::root;

pub enum Largest {
    /// Of all differences between so many means.
    Range(usize),
    /// Of contrasts whose correlations are the products of these loadings.
    Loaded(Vec<f64>),
}

impl Largest {
    /// With the loadings that come nearest to a covariance (Hsu 1992). They are exact where the means are independent.
    pub fn against_control(covariance: &Matrix) -> Self {
        let size = covariance.rows;
        let correlation = |a: usize, b: usize| covariance[(a, b)] / (covariance[(a, a)] * covariance[(b, b)]).sqrt();
        let mut loadings = vec![0.7; size];
        for own in (0..200).flat_map(|_| 0..size) {
            let others = || (0..size).filter(move |&other| other != own);
            let shared: f64 = others().map(|other| correlation(own, other) * loadings[other]).sum();
            let squares: f64 = others().map(|other| loadings[other] * loadings[other]).sum();
            loadings[own] = loadings[own].midpoint((shared / squares.max(1e-12)).clamp(-0.995, 0.995));
        }
        Self::Loaded(loadings)
    }

    fn contrasts(&self) -> f64 {
        match self {
            Self::Range(means) => (means * (means - 1) / 2) as f64,
            Self::Loaded(loadings) => loadings.len() as f64,
        }
    }

    /// Where the variance is known.
    fn normal_chance(&self, statistic: f64) -> f64 {
        let over = |step: f64, given: &dyn Fn(f64) -> f64| {
            let points = (0..((14.0 + statistic.min(30.0)) / step) as usize).map(|at| at as f64 * step - 7.0);
            points.map(|z| (-z * z / 2.0).exp() * given(z)).sum::<f64>() * step / TAU.sqrt()
        };
        match self {
            Self::Range(means) => over(0.25, &|largest| {
                let (below, far_below, others) =
                    (above(-largest), above(SQRT_2 * statistic - largest), *means as i32 - 1);
                -(*means as f64) * below.powi(others) * (f64::from(others) * (-far_below / below).ln_1p()).exp_m1()
            }),
            Self::Loaded(loadings) => {
                let own: Vec<f64> = loadings.iter().map(|loading| (1.0 - loading * loading).sqrt()).collect();
                over(own.iter().fold(0.3, |step, own| own.min(step)), &|common| {
                    let inside = |(loading, own): (&f64, &f64)| {
                        let tail = |sign: f64| above((statistic + sign * loading * common) / own);
                        (-(tail(1.0) + tail(-1.0)).min(1.0)).ln_1p()
                    };
                    // The integrand is even, and its far left end is cut off, so the right half counts twice.
                    -loadings.iter().zip(&own).map(inside).sum::<f64>().exp_m1() * 2.0 * above(-2.0 * common)
                })
            }
        }
    }

    /// The chance that the largest is this far from zero.
    pub fn chance(&self, statistic: f64, freedom: f64) -> f64 {
        let (statistic, alone) = (statistic.abs(), two_sided(statistic, freedom));
        let at_most = (alone * self.contrasts()).min(1.0);
        if self.contrasts() == 1.0 || alone < 1e-13 || alone.is_nan() {
            return at_most;
        }
        if freedom > 1e6 {
            return self.normal_chance(statistic).clamp(alone, at_most);
        }
        // Over the logarithm of the ratio of the estimated to the true standard deviation.
        let step = (0.5 / freedom.sqrt()).min(0.15);
        let points = (-300..30).map(|at| f64::from(at) * step);
        let weighted = points.map(|log| (log.exp(), (freedom * (log - (2.0 * log).exp_m1() / 2.0)).exp()));
        let (mut sum, mut total) = (0.0, 0.0);
        for (scale, weight) in weighted.filter(|(_, weight)| *weight > 1e-9 * alone) {
            (sum, total) = (sum + weight * self.normal_chance(statistic * scale), total + weight);
        }
        (sum / total).clamp(alone, at_most)
    }

    /// The multiple of their standard errors that intervals need for all to cover but with this chance.
    pub fn multiple(&self, miss: f64, freedom: f64) -> f64 {
        let ends = [miss, miss / self.contrasts()].map(|miss| multiple(miss, freedom));
        root(&|statistic| (self.chance(statistic, freedom) / miss).ln(), ends)
    }
}
