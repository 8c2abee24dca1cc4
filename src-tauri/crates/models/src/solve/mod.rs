//! Fits a frame by the method of its family.

mod cox;
mod generalised;
mod laplace;
mod law;
mod newton;
mod ordinal;
mod reml;
mod solution;
mod structure;

use std::f64::consts::TAU;
use std::rc::Rc;

use study::{ModelFamily, Result};

pub use self::cox::RiskSets;
pub use self::generalised::LARGEST_SHAPE;
use self::law::{Law, Outcomes};
use self::reml::Reml;

pub use self::solution::{Covariance, Solution, unsolvable};
use self::structure::Structure;
use crate::design::{Basis, Coding};
use crate::frame::Frame;
use crate::numerics::{Matrix, add_scaled, dot, products};
use crate::words::{MayGoOn, refusal};

/// A frame with all that does not depend on its outcome, which a screen therefore shares between outcomes.
pub struct Setup {
    pub frame: Frame,
    pub coding: Coding,
    pub basis: Basis,
    structure: Option<Rc<Structure>>,
}

impl Setup {
    pub fn new(frame: Frame, may_go_on: MayGoOn) -> Result<Self> {
        let has_baseline = matches!(frame.family, ModelFamily::Cox | ModelFamily::Ordinal);
        let coding = Coding::new(&frame.variables, &frame.fixed, has_baseline)?;
        let basis = Basis::new(&frame, &coding, may_go_on)?;
        let (rows, size) = (frame.rows.len(), basis.transform.columns);
        if size == 0 {
            return Err(refusal(
                "The model has nothing to estimate.",
                "Add a term that varies, within strata if there are any.",
            ));
        }
        if frame.family == ModelFamily::Gaussian && rows <= size {
            let message =
                format!("{rows} complete rows cannot determine {size} coefficients and the residual variance.");
            return Err(refusal(message, "A model needs more rows than coefficients. Use fewer terms."));
        }
        let structure = (!frame.random.is_empty()).then(|| Structure::new(&frame)).transpose()?.map(Rc::new);
        Ok(Self { frame, coding, basis, structure })
    }

    pub fn is_mixed(&self) -> bool {
        self.structure.is_some()
    }

    /// The coefficients' names, and then the thresholds'.
    pub fn names(&self) -> Vec<String> {
        self.coding
            .names
            .iter()
            .cloned()
            .chain(self.frame.response.classes.windows(2).map(|pair| pair.join("|")))
            .collect()
    }

    /// The rows, less the parameters.
    pub fn freedom(&self) -> f64 {
        let cases =
            if self.frame.has_frequencies() { self.frame.weights.iter().sum() } else { self.frame.rows.len() as f64 };
        cases - self.basis.transform.columns as f64
    }

    /// About how many multiplications it takes to make and to solve.
    pub fn work(&self) -> f64 {
        let (rows, size) = (self.frame.rows.len() as f64, self.basis.transform.rows as f64);
        let (step, is_linear) =
            (rows * (size * size / 4.0 + 20.0 * size + 100.0), self.frame.family == ModelFamily::Gaussian);
        let solving = match &self.structure {
            None => step * if is_linear { 2.0 } else { 12.0 },
            Some(structure) => (step + 3.0 * structure.work()) * if is_linear { 30.0 } else { 150.0 + 10.0 * size },
        };
        solving + 10.0 * size.powi(3)
    }

    pub fn solve(&self, may_go_on: MayGoOn) -> Result<Solution> {
        if self.frame.family == ModelFamily::Gaussian {
            return self.solve_gaussian(may_go_on);
        }
        let mut solution = self.solve_in(&self.basis.columns, None, may_go_on)?;
        if let Some(structure) = &self.structure {
            let fit =
                |outcomes: &Outcomes| laplace::fit(structure, &self.basis.columns, outcomes, &solution, may_go_on);
            solution = self.with_outcomes(None, &fit)?;
        }
        Ok(Solution { coefficients: self.basis.transform.apply(&solution.parameters), ..solution })
    }

    /// By maximum likelihood in other columns, with no random effects, and with the negative binomial's theta if given.
    pub fn solve_in(&self, columns: &Matrix, shape: Option<f64>, may_go_on: MayGoOn) -> Result<Solution> {
        match self.frame.family {
            ModelFamily::Ordinal => ordinal::fit(columns, &self.frame, may_go_on),
            ModelFamily::Cox => cox::fit(columns, &self.frame, may_go_on),
            ModelFamily::NegativeBinomial if shape.is_none() => {
                self.with_outcomes(None, &|outcomes| generalised::fit_with_shape(columns, outcomes, may_go_on))
            }
            _ => self.with_outcomes(shape, &|outcomes| generalised::fit(columns, outcomes, None, may_go_on)),
        }
    }

    fn with_outcomes(&self, shape: Option<f64>, fit: &dyn Fn(&Outcomes) -> Result<Solution>) -> Result<Solution> {
        let is_binomial = self.frame.family == ModelFamily::Binomial;
        let law = if is_binomial { Law::Binomial } else { shape.map_or(Law::Poisson, Law::NegativeBinomial) };
        let values = self.frame.response.numbers();
        if values.iter().all(|&value| value == 0.0) || (is_binomial && values.iter().all(|&value| value == 1.0)) {
            return Err(unsolvable());
        }
        fit(&Outcomes { law, values: &values, prior: &self.frame.prior_weights(), offset: &self.frame.offset })
    }

    fn solve_gaussian(&self, may_go_on: MayGoOn) -> Result<Solution> {
        let (frame, basis) = (&self.frame, &self.basis);
        let [mut parameters, mut coefficients, residuals] = basis.least_squares(frame);
        let (scores, mut linear) = (products(&residuals, &frame.weights), frame.response.numbers());
        let squares = dot(&scores, &residuals);
        // What is left of an exact fit is only the rounding of the outcome.
        let is_exact = squares <= 1e-30 * dot(&linear, &products(&linear, &frame.weights));
        add_scaled(&mut linear, -1.0, &residuals);
        let Some(structure) = &self.structure else {
            let (scale, rows) = (if is_exact { 0.0 } else { squares / self.freedom() }, linear.len() as f64);
            let weighting: f64 = frame.weights.iter().filter(|&&weight| weight != 1.0).map(|weight| weight.ln()).sum();
            return Ok(Solution {
                covariance: Covariance::estimated(Matrix::identity(parameters.len()).scaled(scale), self.freedom()),
                parameters,
                coefficients,
                linear,
                scores,
                weights: frame.weights.clone(),
                scale,
                log_likelihood: (weighting - rows * (1.0 + (TAU * squares / rows).ln())) / 2.0,
                converged: true,
                ..Solution::default()
            });
        };
        if is_exact {
            return Err(unsolvable());
        }
        // Fitting the residuals of least squares keeps the digits of an outcome that lies far from zero.
        let reml = Reml {
            structure,
            columns: &basis.columns,
            values: &residuals,
            weights: &frame.weights,
            has_known_scale: false,
        };
        let rest = reml.fit(may_go_on)?;
        add_scaled(&mut parameters, 1.0, &rest.parameters);
        add_scaled(&mut coefficients, 1.0, &basis.transform.apply(&rest.parameters));
        add_scaled(&mut linear, 1.0, &rest.linear);
        let kept = (0..basis.design.columns).filter(|&column| !basis.is_aliased(column));
        let stretching: f64 = kept.enumerate().map(|(at, column)| basis.transform[(column, at)].ln()).sum();
        Ok(Solution { parameters, coefficients, linear, log_likelihood: rest.log_likelihood + stretching, ..rest })
    }

    /// For a mixed model of counts: the fit by REML of the linear model that approximates it. Unlike Laplace's fit, that
    /// allows for the estimating of the variances, which matters with few groups.
    pub fn linearised(&self, solution: &Solution, has_known_scale: bool, may_go_on: MayGoOn) -> Result<Solution> {
        let structure = self.structure.as_ref().ok_or_else(unsolvable)?;
        let weights: Vec<f64> = solution.weights.iter().map(|weight| weight.max(1e-10)).collect();
        let working = |row: usize| solution.linear[row] - self.frame.offset[row] + solution.scores[row] / weights[row];
        let values: Vec<f64> = (0..weights.len()).map(working).collect();
        Reml { structure, columns: &self.basis.columns, values: &values, weights: &weights, has_known_scale }
            .fit(may_go_on)
    }
}
