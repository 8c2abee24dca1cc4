//! The reference grid of marginal means: every combination of the factors' levels, with quantities at their means.

use std::collections::HashMap;

use study::Result;
use verdict::mean;

use super::coding::Coding;
use crate::frame::Frame;
use crate::numerics::distinct;
use crate::words::refusal;

const MOST_COMBINATIONS: usize = 20_000;

#[derive(Clone)]
pub struct Grid<'a> {
    frame: &'a Frame,
    coding: &'a Coding,
    /// For each source, the values that it is averaged over.
    pub values: Vec<Vec<f64>>,
    /// For each source, the weight of each of those values. Where they do not match, all weigh the same.
    weights: Vec<Vec<f64>>,
}

impl<'a> Grid<'a> {
    pub fn new(frame: &'a Frame, coding: &'a Coding) -> Self {
        let mut values = vec![Vec::new(); frame.sources.len()];
        for source in frame.predictor_sources() {
            let all = frame.values_of(source);
            let factor = frame.variables.iter().find(|it| it.is_factor() && it.is_source(source));
            values[source] = match (factor, distinct(all.iter().copied())) {
                (Some(factor), _) => factor.levels().iter().map(|level| level.value).collect(),
                // A number with two values is a factor in all but name.
                (None, different) if different.len() == 2 || frame.sources[source].is_label() => different,
                (None, _) => vec![mean(&all)],
            };
        }
        Self { frame, coding, weights: vec![Vec::new(); values.len()], values }
    }

    /// Each level weighs as much as it does in the data, so that a rare one does not move the means off the points.
    pub fn weighted_as_observed(mut self) -> Self {
        let cases = self.frame.prior_weights();
        let all: f64 = cases.iter().sum();
        for source in self.frame.predictor_sources().into_iter().filter(|&it| self.values[it].len() > 1) {
            let places: HashMap<_, _> = self.values[source].iter().map(|it| (it + 0.0).to_bits()).zip(0..).collect();
            self.weights[source] = vec![0.0; self.values[source].len()];
            for (value, weight) in self.frame.values_of(source).into_iter().zip(&cases) {
                if let Some(&place) = places.get(&(value + 0.0).to_bits()) {
                    self.weights[source][place] += weight / all;
                }
            }
        }
        self
    }

    pub fn holding(&self, source: usize, value: f64) -> Self {
        let mut grid = self.clone();
        grid.values[source] = vec![value];
        grid
    }

    /// The mean of its rows of the model's matrix. Thresholds count against it, as an intercept would for it.
    pub fn function(&self) -> Result<Vec<f64>> {
        let variables = &self.frame.variables;
        let mut function = vec![0.0; self.coding.names.len()];
        function[..usize::from(self.coding.intercept)].fill(1.0);
        for block in &self.coding.blocks {
            let mut sources: Vec<usize> = block.variables.iter().flat_map(|&it| variables[it].node.sources()).collect();
            sources.sort_unstable();
            sources.dedup();
            let count = sources.iter().map(|&source| self.values[source].len()).fold(1, usize::saturating_mul);
            let failure = || {
                let hint = "Under at, give each column values that the formula can take, such as levels that occur.";
                refusal(format!("{} cannot be averaged over the values that the means need.", block.name), hint)
            };
            if count > MOST_COMBINATIONS {
                return Err(failure());
            }
            let mut point = vec![f64::NAN; self.values.len()];
            for mut combination in 0..count {
                let mut weight = 1.0;
                for &source in &sources {
                    let (values, weights) = (&self.values[source], &self.weights[source]);
                    let place = combination % values.len();
                    point[source] = values[place];
                    weight *= if weights.len() == values.len() { weights[place] } else { 1.0 / values.len() as f64 };
                    combination /= values.len();
                }
                if block.variables.iter().any(|&it| variables[it].value_at(&point).is_none()) {
                    return Err(failure());
                }
                let value = |variable: usize| variables[variable].value_at(&point).unwrap_or_default();
                block.each_column(variables, &value, &mut |column, value| function[column] += value.high * weight);
            }
        }
        let thresholds = self.frame.response.classes.len().saturating_sub(1);
        function.resize(function.len() + thresholds, -1.0 / thresholds as f64);
        Ok(function)
    }
}
