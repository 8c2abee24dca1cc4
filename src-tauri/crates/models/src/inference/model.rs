//! A fitted model. Values, standard errors and degrees of freedom are R's; intervals and tests also heed its allowances.

use study::{ModelFamily, Result};
use verdict::Levels;

use super::estimate::{Estimate, Reading};
use super::working::{Bearing, Working};
use crate::numerics::chance::ratio;
use crate::numerics::{Matrix, dot};
use crate::solve::{Covariance, Setup, Solution};
use crate::words::MayGoOn;

/// The checks look at no more coefficients than this.
pub const MOST_TESTED: usize = 30;

/// Another way to judge the errors. It can widen an interval and raise a p, and never the reverse.
pub enum Allowance {
    Covariance(Covariance),
    /// A sandwich over these units.
    Units(Levels),
}

pub struct Model<'a> {
    pub setup: &'a Setup,
    pub solution: Solution,
    pub working: Working,
    pub allowances: Vec<Allowance>,
    /// The random effects' correlation works like a further covariate of the units, and costs a degree of freedom.
    pub spends_a_degree: bool,
    /// Some coefficient runs to infinity.
    pub is_separated: bool,
}

/// Wald's test that several functions are all zero.
pub struct Joint {
    /// Chi-squared, or F times its numerator's degrees of freedom.
    pub statistic: f64,
    pub denominator: f64,
    pub chance: f64,
}

impl<'a> Model<'a> {
    pub fn new(setup: &'a Setup, may_go_on: MayGoOn) -> Result<Self> {
        let solution = setup.solve(may_go_on)?;
        let is_separated = setup.basis.columns.apply(&solution.next_step).iter().any(|change| change.abs() > 0.1);
        Ok(Self {
            setup,
            working: Working::new(setup, &solution)?,
            solution,
            allowances: Vec::new(),
            spends_a_degree: false,
            is_separated,
        })
    }

    pub fn allow_for_units(&mut self, units: &Levels) {
        if !self.allowances.iter().any(|known| matches!(known, Allowance::Units(own) if own == units)) {
            self.allowances.push(Allowance::Units(units.clone()));
        }
    }

    /// A function of the coefficients, as one of the parameters.
    pub fn in_basis(&self, function: &[f64]) -> Vec<f64> {
        self.setup.basis.transform.apply_transposed(function)
    }

    /// A coefficient, as a function of the parameters.
    pub fn function_of(&self, coefficient: usize) -> Vec<f64> {
        self.setup.basis.transform.row(coefficient)
    }

    /// The coefficients that a finding may be about: not those of units and blocks, and the intercept only if it is alone.
    pub fn tested(&self) -> Vec<usize> {
        let Setup { frame, coding, basis, .. } = self.setup;
        let blocks = coding.blocks.iter().filter(|block| !block.variables.iter().any(|&it| frame.is_nuisance(it)));
        let columns = blocks.flat_map(|block| block.columns.clone()).filter(|&column| !basis.is_aliased(column));
        let tested: Vec<usize> = columns.take(MOST_TESTED).collect();
        if tested.is_empty() && coding.intercept { vec![0] } else { tested }
    }

    pub fn bearing(&self, units: &Levels, function: &[f64]) -> Bearing {
        self.working.bearing(&self.solution, units, function)
    }

    pub fn over_units(&self, units: &Levels, function: &[f64]) -> Reading {
        let bearing = self.bearing(units, function);
        let corrected = bearing.corrected();
        Reading { stderr: dot(&corrected, &corrected).sqrt(), freedom: bearing.freedom }
    }

    /// Of a function of the parameters. R's comes first.
    pub fn readings(&self, function: &[f64]) -> Vec<Reading> {
        let by = |it: &Covariance| Reading {
            stderr: it.matrix.form(function).max(0.0).sqrt(),
            freedom: it.freedom_of(function),
        };
        let others = self.allowances.iter().map(|allowance| match allowance {
            Allowance::Covariance(covariance) => by(covariance),
            Allowance::Units(units) => self.over_units(units, function),
        });
        let mut readings: Vec<Reading> = [by(&self.solution.covariance)].into_iter().chain(others).collect();
        let poorer = |it: &Reading| {
            let (freedom, variance) = self.after_spending(it.freedom);
            Reading { stderr: it.stderr * variance.sqrt(), freedom }
        };
        readings.extend(readings.iter().filter(|_| self.spends_a_degree).map(poorer).collect::<Vec<_>>());
        readings
    }

    /// What is left of some degrees of freedom, and the factor by which a variance grows for it.
    fn after_spending(&self, freedom: f64) -> (f64, f64) {
        let is_spent = self.spends_a_degree && (2.0..f64::INFINITY).contains(&freedom);
        // The calibration asks for half a degree more where the rows' weights are estimated too.
        let left = freedom - if self.setup.frame.family == ModelFamily::Gaussian { 1.0 } else { 1.5 };
        if is_spent { (left, freedom / left) } else { (freedom, 1.0) }
    }

    pub fn runs_away(&self, function: &[f64]) -> bool {
        let step = &self.solution.next_step;
        self.is_separated && dot(function, step).powi(2) > 1e-5 * dot(function, function) * dot(step, step)
    }

    /// Of a function of the coefficients.
    pub fn estimate(&self, function: &[f64]) -> Estimate {
        let in_basis = self.in_basis(function);
        let estimate = Estimate::of(dot(function, &self.solution.coefficients), &self.readings(&in_basis));
        if self.runs_away(&in_basis) { Estimate { low: None, high: None, ..estimate } } else { estimate }
    }

    pub fn coefficient(&self, coefficient: usize) -> Estimate {
        self.estimate(&self.setup.basis.unit(coefficient))
    }

    /// The functions are the columns.
    pub fn joint(&self, covariance: &Covariance, functions: &Matrix) -> Option<Joint> {
        let (own, count) = (covariance.matrix.between(functions), functions.columns as f64);
        let values = functions.apply_transposed(&self.solution.parameters);
        let factor = own.clone().cholesky()?;
        let statistic = dot(&values, &factor.solve(&values));
        let mut denominator = covariance.freedom;
        if !covariance.slopes.is_empty() {
            // Fai and Cornelius's rule, as in lmerTest, which takes the eigenvectors. They are slow to find for many.
            let directions = functions.times(&if functions.columns <= 60 { own.eigen().1 } else { factor.whitening() });
            let each: Vec<f64> = directions.each_column().map(|it| covariance.freedom_of(it)).collect();
            let (least, greatest) = verdict::extent(each.iter().copied());
            let excess: f64 = each.iter().map(|freedom| 2.0 / (freedom - 2.0)).sum();
            denominator = match least {
                _ if greatest - least < 1e-4 * least => least,
                ..=2.0 => 2.0,
                _ => 2.0 + 2.0 * count / excess,
            };
        }
        Some(Joint { statistic, denominator, chance: ratio(statistic / count, count, denominator) })
    }

    /// With a sandwich, and Hotelling's distribution at the harmonic mean of the directions' degrees of freedom.
    pub fn joint_over_units(&self, units: &Levels, functions: &Matrix) -> Option<f64> {
        let count = Some(functions.columns as f64).filter(|&count| count < units.count as f64)?;
        let directions = functions.times(&self.solution.by_model().between(functions).cholesky()?.whitening());
        let bearings: Vec<Bearing> = directions.each_column().map(|it| self.bearing(units, it)).collect();
        let pulls = Matrix::of_columns(units.count, &bearings.iter().map(Bearing::corrected).collect::<Vec<_>>());
        let values = directions.apply_transposed(&self.solution.parameters);
        let statistic = dot(&values, &pulls.transposed_times(&pulls).cholesky()?.solve(&values));
        let freedom = count / bearings.iter().map(|bearing| bearing.freedom.recip()).sum::<f64>();
        let denominator = (freedom - count + 1.0).max(1.0);
        // With so few degrees of freedom Hotelling's test finds nothing, and each direction is tested by itself.
        if count > 1.0 && denominator < 2.0 * count {
            let each =
                directions.each_column().zip(&values).map(|(it, &value)| self.over_units(units, it).chance(value));
            return Some((count * each.fold(1.0, f64::min)).min(1.0));
        }
        Some(ratio(statistic * denominator / (freedom * count), count, denominator))
    }

    /// The most cautious of the allowances' tests. One that cannot be made gives 1.
    pub fn allowed_chance(&self, functions: &Matrix) -> f64 {
        let count = functions.columns as f64;
        let by = |covariance: &Covariance| {
            let joint = self.joint(covariance, functions)?;
            let (freedom, variance) = self.after_spending(joint.denominator);
            Some(ratio(joint.statistic / (count * variance), count, freedom))
        };
        let own = self.spends_a_degree.then(|| by(&self.solution.covariance)).flatten().unwrap_or(0.0);
        let chance = |allowance: &Allowance| match allowance {
            Allowance::Covariance(covariance) => by(covariance),
            Allowance::Units(units) => self.joint_over_units(units, functions),
        };
        self.allowances.iter().map(|allowance| chance(allowance).unwrap_or(1.0)).fold(own, f64::max)
    }
}
