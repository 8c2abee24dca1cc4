//! The linear model that stands in for a fit near its solution. Leverages, sandwich errors and the checks for dependence
//! are all worked out in it, and so are the same for every family.

use study::{ModelFamily, Result};
use verdict::Levels;

use crate::numerics::{Matrix, add_scaled, dot, products, sums};
use crate::solve::{Setup, Solution};

pub struct Working {
    /// Columns that are orthonormal under the inverse of the rows' covariance.
    design: Matrix,
    /// That inverse, times them.
    weighted: Matrix,
    /// From them to the parameters of the basis.
    whitening: Matrix,
}

/// How each unit bears on one function of the parameters.
pub struct Bearing {
    /// The part of the estimate's error that it seems to cause.
    pub pulls: Vec<f64>,
    /// The share of its own error that the fit takes up.
    pub leverages: Vec<f64>,
    /// The degrees of freedom of a variance over the units: Welch's, where they are two groups that scatter alike.
    pub freedom: f64,
}

/// The inverse of the rows' covariance, times some values.
fn weighed(solution: &Solution, values: &[f64]) -> Vec<f64> {
    let left = solution.penalised.as_ref().map(|penalised| penalised.explain(values).1);
    products(left.as_deref().unwrap_or(values), &solution.weights)
}

impl Working {
    pub fn new(setup: &Setup, solution: &Solution) -> Result<Self> {
        let mut columns = setup.basis.columns.clone();
        if matches!(setup.frame.family, ModelFamily::Cox | ModelFamily::Ordinal) {
            columns.push_column(&vec![1.0; columns.rows]);
        }
        let weighted = columns.mapped(&|column| weighed(solution, column));
        let mut information = columns.transposed_times(&weighted);
        // Under separation some direction has no information left.
        (0..information.rows).for_each(|at| information[(at, at)] += 1e-11 * information[(at, at)] + 1e-100);
        let whitening = information.cholesky().ok_or_else(crate::solve::unsolvable)?.whitening();
        let slopes =
            Matrix::of(setup.basis.columns.columns, whitening.columns, &|row, column| whitening[(row, column)]);
        Ok(Self { design: columns.times(&whitening), weighted: weighted.times(&whitening), whitening: slopes })
    }

    fn whitened(&self, function: &[f64]) -> Vec<f64> {
        self.whitening.apply_transposed(&function[..self.whitening.rows])
    }

    /// The weights with which the rows' errors add up to the error of a function, scaled to give it a variance of 1.
    pub fn carriers(&self, function: &[f64]) -> Vec<f64> {
        let whitened = self.whitened(function);
        let length = dot(&whitened, &whitened).sqrt();
        self.weighted.apply(&whitened.iter().map(|part| part / length).collect::<Vec<_>>())
    }

    /// The scores that the fit would leave of these errors.
    pub fn left_of(&self, solution: &Solution, errors: &[f64]) -> Vec<f64> {
        let mut scores = weighed(solution, errors);
        add_scaled(&mut scores, -1.0, &self.weighted.apply(&self.weighted.apply_transposed(errors)));
        scores
    }

    /// For each row, the share of its own error that the fixed and the random effects take up.
    pub fn leverages(&self, solution: &Solution) -> Vec<f64> {
        let by_random = solution.penalised.as_ref().map(|it| products(&it.determinant_slopes().1, &solution.weights));
        let mut leverages = by_random.unwrap_or_else(|| vec![0.0; solution.weights.len()]);
        for column in self.weighted.each_column() {
            let rows = leverages.iter_mut().zip(column).zip(&solution.weights);
            rows.for_each(|((leverage, value), weight)| *leverage += value * value / weight.max(1e-300));
        }
        leverages
    }

    pub fn bearing(&self, solution: &Solution, units: &Levels, function: &[f64]) -> Bearing {
        let whitened = self.whitened(function);
        let (plain, carriers) = (self.design.apply(&whitened), self.weighted.apply(&whitened));
        let pulls = match &solution.gradients {
            Some(gradients) => gradients.apply(&solution.by_model().apply(function)),
            None => products(&plain, &solution.scores),
        };
        let shares = sums(units, &products(&plain, &carriers));
        let mut leverages = vec![0.0; units.count];
        for column in self.design.each_column() {
            let own = sums(units, &products(column, &carriers));
            leverages.iter_mut().zip(own).for_each(|(leverage, own)| *leverage += own * own);
        }
        let total: f64 = shares.iter().sum();
        for (leverage, &share) in leverages.iter_mut().zip(&shares) {
            *leverage = if share > 1e-12 * total { (*leverage / share).min(0.99) } else { 0.0 };
        }
        let looseness: f64 =
            shares.iter().zip(&leverages).map(|(share, leverage)| share * share / (1.0 - leverage)).sum();
        let freedom = (total * total / looseness).min(units.count as f64 - 1.0).max(1.0);
        Bearing { pulls: sums(units, &pulls), leverages, freedom }
    }
}

impl Bearing {
    /// Their squares add up to the sandwich variance: HC2 for rows, and close to CR2 for clusters.
    pub fn corrected(&self) -> Vec<f64> {
        self.pulls.iter().zip(&self.leverages).map(|(pull, leverage)| pull / (1.0 - leverage).sqrt()).collect()
    }

    /// About how much lower the estimate would be without each unit.
    pub fn shifts(&self) -> Vec<f64> {
        self.pulls.iter().zip(&self.leverages).map(|(pull, leverage)| pull / (1.0 - leverage)).collect()
    }
}
