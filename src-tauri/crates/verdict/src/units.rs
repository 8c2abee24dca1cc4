//! The independent units of a set of rows: what an interval resamples.

use crate::Levels;

/// Resampling more units than this adds time but no accuracy, so beyond it units are pooled.
const MOST_BATCHES: usize = 400;

#[derive(Debug, Clone, PartialEq)]
pub struct Units {
    levels: Levels,
    /// The units are points in time, numbered in order, and neighbours may depend on one another.
    in_time: bool,
}

impl Units {
    /// Every row is independent.
    pub fn rows(count: usize) -> Self {
        Self { levels: Levels { codes: (0..count as u32).collect(), count }, in_time: false }
    }

    /// Rows with the same label are one unit.
    pub fn groups(labels: impl IntoIterator<Item = u32>) -> Self {
        Self { levels: Levels::of(labels), in_time: false }
    }

    /// Rows are in order of time, and those with the same label are simultaneous.
    pub fn times(labels: impl IntoIterator<Item = u32>) -> Self {
        Self { levels: Levels::of(labels), in_time: true }
    }

    /// How many independent units there are; in time, how many blocks.
    pub fn count(&self) -> usize {
        let count = self.levels.count;
        // Blocks must outlast the series' memory, so their length grows faster than their number.
        if self.in_time { ((count as f64).cbrt().round() as usize).clamp(5, 30).min(count) } else { count }
    }

    /// Each row's batch: its unit, its block of time, or a pool of units when there are very many.
    pub(crate) fn batches(&self) -> Levels {
        let count = self.count().min(MOST_BATCHES);
        if count == self.levels.count {
            return self.levels.clone();
        }
        let mut batch_of: Vec<u32> =
            (0..self.levels.count).map(|unit| (unit * count / self.levels.count) as u32).collect();
        if !self.in_time {
            crate::Random::new(0).shuffle(&mut batch_of);
        }
        Levels::of(self.levels.codes.iter().map(|&unit| batch_of[unit as usize]))
    }
}
