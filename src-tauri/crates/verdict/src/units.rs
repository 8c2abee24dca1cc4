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

    /// Forecasts from successive origins, whose errors overlap for as long as the horizon.
    pub fn forecasts(count: usize, horizon: usize) -> Self {
        Self { shortest_block: Some(horizon + horizon / 2), ..Self::rows(count) }
    }

    /// How many independent units there are; in time, how many blocks.
    pub fn count(&self) -> usize {
        let count = self.levels.count;
        // Blocks must outlast the series' memory, so their length grows faster than their number.
        let blocks = ((count as f64).cbrt().round() as usize).clamp(9, 30).min(count);
        self.shortest_block.map_or(count, |shortest| blocks.min((count / shortest).max(2)))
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
