//! What fitting gives, in the same form for every family.

use study::Failure;

use super::structure::{Component, Penalised};
use crate::numerics::Matrix;
use crate::words::refusal;

/// The covariance of the parameters, and how well it is itself known.
#[derive(Clone, Default)]
pub struct Covariance {
    pub matrix: Matrix,
    /// The degrees of freedom of its scale. Infinite if that is known.
    pub freedom: f64,
    /// How it changes with one standard error of each other variance parameter, these being independent.
    pub slopes: Vec<Matrix>,
}

impl Covariance {
    pub fn known(matrix: Matrix) -> Self {
        Self::estimated(matrix, f64::INFINITY)
    }

    pub fn estimated(matrix: Matrix, freedom: f64) -> Self {
        Self { matrix, freedom, slopes: Vec::new() }
    }

    /// Satterthwaite's degrees of freedom for a function of the parameters.
    pub fn freedom_of(&self, function: &[f64]) -> f64 {
        if self.slopes.is_empty() {
            return self.freedom;
        }
        let variance = self.matrix.form(function);
        let looseness: f64 = self.slopes.iter().map(|slope| (slope.form(function) / variance).powi(2)).sum();
        1.0 / (1.0 / self.freedom + looseness / 2.0)
    }
}

#[derive(Default)]
pub struct Solution {
    /// Of the basis's columns, and then any thresholds.
    pub parameters: Vec<f64>,
    /// As R gives them. An aliased one is 0.
    pub coefficients: Vec<f64>,
    /// As R gives it.
    pub covariance: Covariance,
    /// The inverse of the information, where `covariance` is a sandwich.
    pub unclustered: Option<Matrix>,
    /// By REML: as columns, how the parameters move with one standard error of each variance parameter.
    pub drift: Matrix,
    /// For each row: the linear predictor, with the offset and the random effects.
    pub linear: Vec<f64>,
    /// For each row: the slope of its log-likelihood in the linear predictor, times `scale`.
    pub scores: Vec<f64>,
    /// For each row: the variance of its score, over `scale`.
    pub weights: Vec<f64>,
    /// Each row's slopes in all the parameters, where they are more than its score times its row of the basis.
    pub gradients: Option<Matrix>,
    /// The residual variance, or 1.
    pub scale: f64,
    /// The negative binomial's theta.
    pub shape: Option<f64>,
    pub log_likelihood: f64,
    pub converged: bool,
    /// The step that Newton's method would take next. It stays large where a coefficient runs to infinity.
    pub next_step: Vec<f64>,
    pub components: Vec<Component>,
    pub penalised: Option<Penalised>,
}

impl Solution {
    /// The covariance that the likelihood alone gives.
    pub fn by_model(&self) -> &Matrix {
        self.unclustered.as_ref().unwrap_or(&self.covariance.matrix)
    }

    /// With what the estimating of the variances adds to it and hides from it (Kackar and Harville 1984; Harville and
    /// Jeske 1992). Both are nothing in a balanced design.
    pub fn with_drift(&self) -> Covariance {
        let mut covariance = self.covariance.clone();
        self.drift.each_column().for_each(|column| covariance.matrix.add_square(2.0, column));
        covariance
    }
}

pub fn unsolvable() -> Failure {
    refusal(
        "The data hold too little to fit this model.",
        "Use fewer terms or random effects, and check that the outcome varies in the rows that have every value.",
    )
}
