//! The independent units of a set of rows: what an interval resamples.

use crate::Levels;

/// A holdout needs so many.
pub const FEWEST_ROWS: usize = 10;
/// Two for each part: one unit has no interval.
pub const FEWEST_UNITS: usize = 6;
/// An interval over fewer units than this says nothing.
pub const FEWEST_TO_JUDGE: usize = 4;
/// Resampling more units than this adds time but no accuracy, so beyond it units are pooled.
const MOST_BATCHES: usize = 400;
/// Errors further apart in time than so many rows are not compared.
const LONGEST_MEMORY: usize = 500;

#[derive(Debug, Clone, PartialEq)]
pub struct Units {
    levels: Levels,
    /// If the levels are points in time, numbered in order: the shortest block of them that may count as a unit.
    shortest_block: Option<usize>,
}

impl Units {
    /// Every row is independent.
    pub fn rows(count: usize) -> Self {
        Self { levels: Levels::distinct(count), shortest_block: None }
    }

    /// Rows with the same label are one unit.
    pub fn groups(labels: impl IntoIterator<Item = u32>) -> Self {
        Self { levels: Levels::of(labels), shortest_block: None }
    }

    /// Rows are in order of time, and those with the same label are simultaneous.
    pub fn times(labels: impl IntoIterator<Item = u32>) -> Self {
        Self { levels: Levels::of(labels), shortest_block: Some(1) }
    }

    /// Forecasts of these positions, in order, whose errors overlap for as long as the horizon.
    pub fn forecasts(positions: impl IntoIterator<Item = usize>, horizon: usize) -> Self {
        Self { levels: Levels::of(positions), shortest_block: Some(horizon + horizon / 2) }
    }

    /// Those of some of the rows.
    pub fn at(&self, rows: &[usize]) -> Self {
        Self { levels: self.levels.at(rows), ..*self }
    }

    /// How many independent units there are; in time, how many blocks.
    pub fn count(&self) -> usize {
        let count = self.levels.count;
        // Blocks must outlast the series' memory, so their length grows faster than their number.
        let blocks = ((count as f64).cbrt().round() as usize).clamp(9, 30).min(count);
        self.shortest_block.map_or(count, |shortest| blocks.min((count / shortest).max(2)))
    }

    /// How many independent errors would tell as much of their size. They have a mean square of 1. Their mean is not
    /// taken out, since a bias that they share is one error and not many.
    pub(crate) fn worth(&self, errors: &[f64]) -> f64 {
        let count = errors.len() as f64;
        let inflation = if self.shortest_block.is_some() {
            let alike = |lag: usize| {
                errors.iter().zip(&errors[lag..]).map(|(early, late)| early * late).sum::<f64>() / (count - lag as f64)
            };
            let lags = (1..LONGEST_MEMORY.min(errors.len() / 2)).map(alike).take_while(|&alike| alike > 0.1);
            2.0 * lags.map(|alike| alike.min(1.0).powi(2)).sum::<f64>()
        } else {
            let (sizes, means) = (self.levels.sizes(), self.levels.means(errors));
            let pairs = sizes.iter().map(|&size| (size * (size - 1)) as f64).sum::<f64>();
            let products =
                sizes.iter().zip(means).map(|(&size, mean)| (size as f64 * mean).powi(2)).sum::<f64>() - count;
            (products / pairs.max(1.0)).clamp(0.0, 1.0).powi(2) * pairs / count
        };
        (count / (1.0 + inflation)).max(2.0).min(count)
    }

    /// For each class, how many units or points in time have a row of it.
    pub(crate) fn per_class(&self, classes: &[usize], count: usize) -> Vec<usize> {
        let mut sizes = vec![0; count];
        let cells = Levels::by(classes.len(), |row| (self.levels.codes[row], classes[row]));
        cells.firsts().into_iter().for_each(|row| sizes[classes[row]] += 1);
        sizes
    }

    /// Each row's batch: its unit, its block of time, or a pool of units when there are very many.
    pub(crate) fn batches(&self) -> Levels {
        let count = self.count().min(MOST_BATCHES);
        if count == self.levels.count {
            return self.levels.clone();
        }
        let mut batch_of: Vec<u32> =
            (0..self.levels.count).map(|unit| (unit * count / self.levels.count) as u32).collect();
        if self.shortest_block.is_none() {
            crate::Random::new(0).shuffle(&mut batch_of);
        }
        Levels::of(self.levels.codes.iter().map(|&unit| batch_of[unit as usize]))
    }
}
