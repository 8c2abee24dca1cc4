//! Newton's method for a concave log-likelihood.

use study::Result;

use super::solution::{Covariance, Solution, unsolvable};
use crate::numerics::{Matrix, add_scaled};
use crate::words::MayGoOn;

pub struct Likelihood {
    pub logarithm: f64,
    pub gradient: Vec<f64>,
    pub information: Matrix,
}

/// The solution has nothing yet for the rows.
pub fn ascend(mut parameters: Vec<f64>, at: &dyn Fn(&[f64]) -> Likelihood, may_go_on: MayGoOn) -> Result<Solution> {
    let judged = |parameters: &[f64]| {
        let Likelihood { logarithm, gradient, information } =
            Some(at(parameters)).filter(|it| it.logarithm.is_finite())?;
        information.cholesky().map(|information| (logarithm, information.solve(&gradient), information))
    };
    let (mut logarithm, mut step, mut information) = judged(&parameters).ok_or_else(unsolvable)?;
    let mut converged = false;
    for _ in 0..40 {
        may_go_on()?;
        let slack = 1e-10 * (logarithm.abs() + 0.1);
        let shortened = |halvings: i32| {
            let mut moved = parameters.clone();
            add_scaled(&mut moved, 0.5f64.powi(halvings), &step);
            judged(&moved).filter(|next| next.0 >= logarithm - slack).map(|next| (moved, next))
        };
        let Some((moved, next)) = (0..30).find_map(shortened) else { break };
        converged = next.0 - logarithm <= slack;
        (parameters, (logarithm, step, information)) = (moved, next);
        if converged {
            break;
        }
    }
    Ok(Solution {
        parameters,
        covariance: Covariance::known(information.inverse()),
        scale: 1.0,
        log_likelihood: logarithm,
        converged,
        next_step: step,
        ..Solution::default()
    })
}
