//! Mixed models of counted outcomes, by Laplace's approximation of the likelihood, with its exact gradient.

use std::rc::Rc;

use study::Result;

use super::generalised::LARGEST_SHAPE;
use super::law::{Law, Outcomes, State};
use super::solution::{Covariance, Solution, unsolvable};
use super::structure::{Penalised, Structure};
use crate::numerics::{Matrix, add_scaled, dot, minimise, products};
use crate::words::MayGoOn;

struct Laplace<'a> {
    structure: &'a Rc<Structure>,
    columns: &'a Matrix,
    outcomes: &'a Outcomes<'a>,
}

/// The likeliest standard effects, for given parameters.
struct Mode {
    standard: Vec<f64>,
    linear: Vec<f64>,
    state: State,
    /// With the observed curvature.
    observed: Penalised,
    /// With the expected one, where that differs. lme4 takes the determinant of this.
    expected: Option<Penalised>,
    /// Twice the negative log-likelihood.
    criterion: f64,
}

impl Laplace<'_> {
    fn mode(&self, law: Law, theta: &[f64], parameters: &[f64], start: &[f64]) -> Option<Mode> {
        let (structure, outcomes) = (self.structure, Outcomes { law, ..*self.outcomes });
        let (loadings, fixed) = (structure.loadings(theta), outcomes.linear(self.columns, parameters));
        let at = |standard: Vec<f64>| {
            let mut linear = structure.scattered(&loadings, &standard);
            add_scaled(&mut linear, 1.0, &fixed);
            let state = outcomes.at(&linear);
            (state.deviance + dot(&standard, &standard), standard, linear, state)
        };
        let (mut misfit, mut standard, mut linear, mut state) = at(start.to_vec());
        for _ in 0..60 {
            let observed = Penalised::new(structure, loadings.clone(), state.curvatures.clone())?;
            let mut pull = structure.gathered(&loadings, &state.scores);
            add_scaled(&mut pull, -1.0, &standard);
            let step = observed.solve(pull);
            if step.iter().all(|change| change.abs() < 1e-10) {
                let expected = match law {
                    Law::NegativeBinomial(_) => {
                        Some(Penalised::new(structure, loadings.clone(), state.weights.clone())?)
                    }
                    _ => None,
                };
                let determinant = expected.as_ref().unwrap_or(&observed).log_determinant();
                let criterion = misfit + determinant - 2.0 * outcomes.saturated();
                return Some(Mode { standard, linear, state, observed, expected, criterion });
            }
            let shortened = |halvings: i32| {
                let mut moved = standard.clone();
                add_scaled(&mut moved, 0.5f64.powi(halvings), &step);
                Some(at(moved)).filter(|next| next.0 <= misfit + 1e-9 * (1.0 + misfit))
            };
            (misfit, standard, linear, state) = (0..20).find_map(shortened)?;
        }
        None
    }

    /// In theta, and in the parameters. The mode moves with both, and the determinant with the mode.
    fn slopes(&self, mode: &Mode, theta: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let (structure, state, loadings) = (self.structure, &mode.state, self.structure.loadings(theta));
        let (mut by_theta, by_weight) = mode.expected.as_ref().unwrap_or(&mode.observed).determinant_slopes();
        let mut by_linear = products(&by_weight, &state.weight_slopes);
        let adjoint = mode.observed.solve(structure.gathered(&loadings, &by_linear));
        add_scaled(&mut by_linear, -1.0, &products(&structure.scattered(&loadings, &adjoint), &state.curvatures));
        add_scaled(&mut by_linear, -2.0, &state.scores);
        structure.add_slopes(&mut by_theta, 1.0, &structure.totals(&by_linear), &mode.standard);
        structure.add_slopes(&mut by_theta, 1.0, &structure.totals(&state.scores), &adjoint);
        (by_theta, self.columns.apply_transposed(&by_linear))
    }
}

/// `plain` is the fit without random effects.
pub fn fit(
    structure: &Rc<Structure>,
    columns: &Matrix,
    outcomes: &Outcomes,
    plain: &Solution,
    may_go_on: MayGoOn,
) -> Result<Solution> {
    let laplace = Laplace { structure, columns, outcomes };
    let (information, mut start) = (plain.weights.iter().sum::<f64>().max(1.0), structure.start());
    let (thetas, size) = (start.len(), columns.columns);
    // The parameters are searched in units of their standard errors at the start.
    let first =
        Penalised::new(structure, structure.loadings(&structure.theta(information, &start).0), plain.weights.clone());
    let first = first.ok_or_else(unsolvable)?;
    let mut precision = columns.transposed_times(&columns.mapped(&|it| products(&first.explain(it).1, &plain.weights)));
    precision.add_scaled(1e-6, &Matrix::identity(size));
    let whitening = precision.scaled(2.0).cholesky().ok_or_else(unsolvable)?.whitening();
    start.resize(thetas + size, 0.0);
    // The negative binomial's theta is searched by a root of its reciprocal, which passes through Poisson's law at zero.
    let stretch = (columns.rows as f64).sqrt();
    start.extend(plain.shape.map(|shape| stretch * shape.min(20.0).sqrt().recip().asinh()));
    let shape_at = |place: f64| 1.0 / ((place / stretch).sinh().powi(2) + 1.0 / LARGEST_SHAPE);
    let law_at = |place: Option<f64>| place.map_or(outcomes.law, |place| Law::NegativeBinomial(shape_at(place)));
    let unpacked = |place: &[f64]| {
        let mut parameters = whitening.apply(&place[thetas..thetas + size]);
        add_scaled(&mut parameters, 1.0, &plain.parameters);
        (structure.theta(information, place), parameters, place.get(thetas + size).copied())
    };

    let mut latest = vec![0.0; structure.pattern.size];
    let minimum = minimise(&start, &mut |place| {
        may_go_on()?;
        let ((theta, stretches), parameters, shape) = unpacked(place);
        let mode = |shape, start: &[f64]| laplace.mode(law_at(shape), &theta, &parameters, start);
        let Some(found) = mode(shape, &latest).or_else(|| mode(shape, &vec![0.0; latest.len()])) else {
            return Ok(None);
        };
        let (by_theta, by_parameter) = laplace.slopes(&found, &theta);
        let mut gradient = [products(&by_theta, &stretches), whitening.apply_transposed(&by_parameter)].concat();
        let beside = |place: f64| mode(Some(place), &found.standard).map_or(f64::NAN, |mode| mode.criterion);
        gradient.extend(shape.map(|place| (beside(place + 0.005) - beside(place - 0.005)) / 0.01));
        latest = found.standard;
        Ok(Some((found.criterion, gradient)))
    })?;
    let minimum = minimum.ok_or_else(unsolvable)?;
    let ((theta, _), parameters, shape) = unpacked(&minimum.place);
    let mode = laplace.mode(law_at(shape), &theta, &parameters, &latest).ok_or_else(unsolvable)?;

    // As in glmer, the errors come from the curvature in theta and the parameters together, with the shape held.
    let mut joint = minimum.spread.times(&minimum.spread.transposed()).scaled(2.0);
    if let Some(held) = shape.map(|_| joint.column(thetas + size).to_vec()).filter(|held| held[thetas + size] > 0.0) {
        joint.add_square(-1.0 / held[thetas + size], &held);
    }
    let own: Vec<usize> = (thetas..thetas + size).collect();
    let covariance = joint.part(&own, &own).between(&whitening.transposed());
    // A parameter that runs to infinity has no curvature left, and keeps the vast error of the plain fit.
    let is_definite = joint.part(&own, &own).eigen().0.iter().all(|&value| value > 1e-6);
    Ok(Solution {
        parameters,
        covariance: Covariance::known(if is_definite {
            covariance
        } else {
            whitening.times(&whitening.transposed()).scaled(2.0)
        }),
        linear: mode.linear,
        scores: mode.state.scores,
        weights: mode.state.weights,
        scale: 1.0,
        shape: shape.map(shape_at),
        log_likelihood: -mode.criterion / 2.0,
        converged: minimum.converged && is_definite,
        next_step: plain.next_step.clone(),
        components: structure.components(&theta, &mode.standard, 1.0),
        penalised: Some(mode.expected.unwrap_or(mode.observed)),
        ..Solution::default()
    })
}
