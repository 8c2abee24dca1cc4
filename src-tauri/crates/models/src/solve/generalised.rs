//! Binomial, Poisson and negative binomial models.

use statrs::function::gamma::digamma;
use study::Result;

use super::law::{Law, Outcomes};
use super::solution::{Covariance, Solution, unsolvable};
use crate::numerics::{Matrix, add_scaled, root};
use crate::words::MayGoOn;

/// Beyond this theta, counts cannot be told from Poisson's.
pub const LARGEST_SHAPE: f64 = 1e5;

/// Iteratively reweighted least squares. It starts and stops where R's `glm` does, because R's standard errors rest on
/// the weights before the last step, which can move their fifth digit.
pub fn fit(columns: &Matrix, outcomes: &Outcomes, start: Option<&[f64]>, may_go_on: MayGoOn) -> Result<Solution> {
    let mut linear = start.map_or_else(|| outcomes.first_guess(), <[f64]>::to_vec);
    let (mut state, mut last, mut converged) = (outcomes.at(&linear), None, false);
    for _ in 0..25 {
        may_go_on()?;
        let Some(information) = columns.gram(&state.weights).cholesky() else { break };
        let working = |row: usize| state.scores[row] + state.weights[row] * (linear[row] - outcomes.offset[row]);
        let mut parameters =
            information.solve(&columns.apply_transposed(&(0..linear.len()).map(working).collect::<Vec<_>>()));
        let before = state.deviance;
        for _ in 0..30 {
            linear = outcomes.linear(columns, &parameters);
            state = outcomes.at(&linear);
            match &last {
                Some((former, _)) if state.deviance.is_nan() || state.deviance > before + 1e-8 * (before + 0.1) => {
                    parameters =
                        parameters.iter().zip(former).map(|(new, old): (&f64, &f64)| new.midpoint(*old)).collect();
                }
                _ => break,
            }
        }
        last = Some((parameters, information));
        converged = (state.deviance - before).abs() < 1e-8 * (state.deviance.abs() + 0.1);
        if converged {
            break;
        }
    }
    let (parameters, information) = last.filter(|_| state.deviance.is_finite()).ok_or_else(unsolvable)?;
    Ok(Solution {
        parameters,
        next_step: information.solve(&columns.apply_transposed(&state.scores)),
        covariance: Covariance::known(information.inverse()),
        linear,
        scale: 1.0,
        log_likelihood: outcomes.saturated() - state.deviance / 2.0,
        scores: state.scores,
        weights: state.weights,
        converged,
        ..Solution::default()
    })
}

/// Fits the coefficients and theta by turns. As in `glm.nb`, the standard errors take theta as known.
pub fn fit_with_shape(columns: &Matrix, outcomes: &Outcomes, may_go_on: MayGoOn) -> Result<Solution> {
    let mut solution = fit(columns, &Outcomes { law: Law::Poisson, ..*outcomes }, None, may_go_on)?;
    for _ in 0..50 {
        let shape = likeliest_shape(outcomes, &solution.linear);
        let next = fit(
            columns,
            &Outcomes { law: Law::NegativeBinomial(shape), ..*outcomes },
            Some(&solution.linear),
            may_go_on,
        )?;
        let mut change = next.linear.clone();
        add_scaled(&mut change, -1.0, &solution.linear);
        // Rows whose mean runs to zero have no weight, and never settle.
        let is_settled = change.iter().zip(&next.weights).map(|(change, weight)| weight * change * change).sum::<f64>()
            < 1e-14
            || (next.log_likelihood - solution.log_likelihood).abs() < 1e-13 * next.log_likelihood.abs()
            || (next.converged
                && change.iter().any(|change| change.abs() > 0.5)
                && next.log_likelihood - solution.log_likelihood < 1e-8);
        let is_last = is_settled && solution.shape.is_some();
        solution = Solution { shape: Some(shape), ..next };
        if is_last {
            return Ok(solution);
        }
    }
    Ok(Solution { converged: false, ..solution })
}

fn likeliest_shape(outcomes: &Outcomes, linear: &[f64]) -> f64 {
    let means: Vec<f64> = linear.iter().map(|value| value.exp()).collect();
    let slope = |logarithm: f64| {
        let (shape, rows) = (logarithm.exp(), outcomes.values.iter().zip(&means).zip(outcomes.prior));
        let at_zero = digamma(shape);
        let of_row = |((&count, mean), weight): ((&f64, &f64), &f64)| {
            let rise = match count < 30.0 {
                true => (0..count as usize).map(|at| 1.0 / (shape + at as f64)).sum(),
                false => digamma(shape + count) - at_zero,
            };
            weight * (rise - (mean / shape).ln_1p() + (mean - count) / (shape + mean))
        };
        shape * rows.map(of_row).sum::<f64>()
    };
    if slope(LARGEST_SHAPE.ln()) >= 0.0 { LARGEST_SHAPE } else { root(&slope, [-12.0, LARGEST_SHAPE.ln()]).exp() }
}
