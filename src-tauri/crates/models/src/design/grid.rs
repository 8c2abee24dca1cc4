//! The reference grid of marginal means: every combination of the factors' levels, with quantities at their means.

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
        Self { frame, coding, values }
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
                for &source in &sources {
                    point[source] = self.values[source][combination % self.values[source].len()];
                    combination /= self.values[source].len();
                }
                if block.variables.iter().any(|&it| variables[it].value_at(&point).is_none()) {
                    return Err(failure());
                }
                let value = |variable: usize| variables[variable].value_at(&point).unwrap_or_default();
                block
                    .each_column(variables, &value, &mut |column, value| function[column] += value.high / count as f64);
            }
        }
        let thresholds = self.frame.response.classes.len().saturating_sub(1);
        function.resize(function.len() + thresholds, -1.0 / thresholds as f64);
        Ok(function)
    }
}
