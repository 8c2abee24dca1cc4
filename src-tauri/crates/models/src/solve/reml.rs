//! The linear mixed model by restricted maximum likelihood, with what Satterthwaite's degrees of freedom need.

use std::f64::consts::TAU;
use std::rc::Rc;

use study::Result;

use super::solution::{Covariance, Solution, unsolvable};
use super::structure::{Penalised, Structure};
use crate::numerics::{Matrix, add_scaled, dot, minimise, products};
use crate::words::MayGoOn;

pub struct Reml<'a> {
    pub structure: &'a Rc<Structure>,
    pub columns: &'a Matrix,
    pub values: &'a [f64],
    pub weights: &'a [f64],
    /// The residual variance is 1, and not estimated.
    pub has_known_scale: bool,
}

/// The fit at one theta.
struct Profile {
    penalised: Penalised,
    criterion: f64,
    parameters: Vec<f64>,
    /// The parameters' covariance, over the scale.
    unscaled: Matrix,
    /// The penalised sum of squares.
    squares: f64,
    residuals: Vec<f64>,
    standard: Vec<f64>,
    /// For each column: the standard effects that explain it, and the totals of what they leave.
    explaining: Matrix,
    totals: Matrix,
}

impl Reml<'_> {
    fn freedom(&self) -> f64 {
        (self.values.len() - self.columns.columns) as f64
    }

    fn profile(&self, theta: &[f64]) -> Option<Profile> {
        let (structure, effects) = (self.structure, self.structure.pattern.size);
        let penalised = Penalised::new(structure, structure.loadings(theta), self.weights.to_vec())?;
        let [mut explaining, mut totals] = [(); 2].map(|()| Matrix::zeros(effects, 0));
        let mut left = Matrix::zeros(self.values.len(), 0);
        for column in self.columns.each_column() {
            let (standard, rest) = penalised.explain(column);
            explaining.push_column(&standard);
            totals.push_column(&structure.totals(&products(&rest, self.weights)));
            left.push_column(&rest);
        }
        // Sums of squares of what is left lose no digits, as differences of sums would where the groups differ widely.
        let mut information = left.gram(self.weights);
        information.add_scaled(1.0, &explaining.transposed_times(&explaining));
        let information = information.cholesky()?;
        let (mut standard, mut residuals) = penalised.explain(self.values);
        let mut shared = left.apply_transposed(&products(&residuals, self.weights));
        add_scaled(&mut shared, 1.0, &explaining.apply_transposed(&standard));
        let parameters = information.solve(&shared);
        add_scaled(&mut residuals, -1.0, &left.apply(&parameters));
        add_scaled(&mut standard, -1.0, &explaining.apply(&parameters));
        let squares = dot(&residuals, &products(&residuals, self.weights)) + dot(&standard, &standard);
        let misfit = if self.has_known_scale { squares } else { self.freedom() * squares.ln() };
        let criterion = penalised.log_determinant() + information.log_determinant() + misfit;
        let unscaled = information.inverse();
        Some(Profile { penalised, criterion, parameters, unscaled, squares, residuals, standard, explaining, totals })
    }

    fn scale(&self, profile: &Profile) -> f64 {
        if self.has_known_scale { 1.0 } else { profile.squares / self.freedom() }
    }

    /// Adds a multiple of the slopes of the penalised sum of squares.
    fn add_misfit_slopes(&self, slopes: &mut [f64], factor: f64, profile: &Profile) {
        let totals = self.structure.totals(&products(&profile.residuals, self.weights));
        self.structure.add_slopes(slopes, -2.0 * factor, &totals, &profile.standard);
    }

    fn gradient(&self, profile: &Profile) -> Vec<f64> {
        let mut slopes = profile.penalised.determinant_slopes().0;
        for (totals, standard) in
            profile.totals.each_column().zip(profile.explaining.times(&profile.unscaled).each_column())
        {
            self.structure.add_slopes(&mut slopes, -2.0, totals, standard);
        }
        self.add_misfit_slopes(&mut slopes, 1.0 / self.scale(profile), profile);
        slopes
    }

    /// `directions` holds, as columns, independent changes of theta by one standard error.
    fn covariance(&self, profile: &Profile, directions: &Matrix) -> Covariance {
        let (scale, size) = (self.scale(profile), self.columns.columns);
        let matrix = profile.unscaled.scaled(scale);
        let mut of_scale = vec![0.0; directions.rows];
        self.add_misfit_slopes(&mut of_scale, f64::from(!self.has_known_scale) / profile.squares, profile);
        let mut slopes: Vec<Matrix> =
            directions.apply_transposed(&of_scale).into_iter().map(|it| matrix.scaled(it)).collect();
        let [totals, explaining] = [&profile.totals, &profile.explaining].map(|part| part.times(&profile.unscaled));
        for (first, second) in (0..size).flat_map(|first| (0..size).map(move |second| (first, second))) {
            let mut by_theta = vec![0.0; directions.rows];
            self.structure.add_slopes(&mut by_theta, scale, totals.column(first), explaining.column(second));
            for (slope, change) in slopes.iter_mut().zip(directions.apply_transposed(&by_theta)) {
                slope[(first, second)] += change;
                slope[(second, first)] += change;
            }
        }
        Covariance { matrix, freedom: if self.has_known_scale { f64::INFINITY } else { self.freedom() }, slopes }
    }

    fn drift(&self, profile: &Profile, directions: &Matrix) -> Matrix {
        let totals = self.structure.totals(&products(&profile.residuals, self.weights));
        let of_column = |column: usize| {
            let mut by_theta = vec![0.0; directions.rows];
            self.structure.add_slopes(&mut by_theta, -1.0, profile.totals.column(column), &profile.standard);
            self.structure.add_slopes(&mut by_theta, -1.0, &totals, profile.explaining.column(column));
            directions.apply_transposed(&by_theta)
        };
        let slopes: Vec<Vec<f64>> = (0..self.columns.columns).map(of_column).collect();
        profile.unscaled.times(&Matrix::of_columns(directions.columns, &slopes).transposed())
    }

    /// Its linear predictor is that of `values`, and its log-likelihood that of the orthonormal columns.
    pub fn fit(&self, may_go_on: MayGoOn) -> Result<Solution> {
        let theta_at = |place: &[f64]| self.structure.theta(self.weights.iter().sum(), place);
        let minimum = minimise(&self.structure.start(), &mut |place| {
            may_go_on()?;
            let (theta, stretches) = theta_at(place);
            Ok(self.profile(&theta).map(|profile| (profile.criterion, products(&self.gradient(&profile), &stretches))))
        })?;
        let minimum = minimum.ok_or_else(unsolvable)?;
        let (theta, stretches) = theta_at(&minimum.place);
        let profile = self.profile(&theta).ok_or_else(unsolvable)?;
        let directions = minimum.spread.mapped(&|column| products(column, &stretches)).scaled(2f64.sqrt());
        let (scale, freedom) = (self.scale(&profile), self.freedom());
        let constant = freedom * (1.0 + (TAU / freedom).ln()) - self.weights.iter().map(|it| it.ln()).sum::<f64>();
        Ok(Solution {
            covariance: self.covariance(&profile, &directions),
            drift: self.drift(&profile, &directions),
            linear: self.values.iter().zip(&profile.residuals).map(|(value, residual)| value - residual).collect(),
            scores: products(&profile.residuals, self.weights),
            weights: self.weights.to_vec(),
            scale,
            log_likelihood: -(profile.criterion + constant) / 2.0,
            converged: minimum.converged,
            components: self.structure.components(&theta, &profile.standard, scale),
            parameters: profile.parameters,
            penalised: Some(profile.penalised),
            ..Solution::default()
        })
    }
}
