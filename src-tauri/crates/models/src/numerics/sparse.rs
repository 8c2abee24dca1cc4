//! Cholesky's factorisation of a matrix whose first columns are sparse and whose last corner fills in, as that of crossed
//! random effects does. The gradient of a determinant needs the inverse on the same cells, which faer does not give.

use super::matrix::{Cholesky, Matrix};

const LARGEST_CORNER: usize = 6000;
const MOST_CELLS: usize = 40_000_000;

/// The cells of the lower triangle that the factor fills. Their values are kept in one list: the sparse columns, each
/// with its diagonal first, and then the dense corner.
pub struct Pattern {
    pub size: usize,
    starts: Vec<usize>,
    rows: Vec<u32>,
}

pub struct Factor {
    sparse: Vec<f64>,
    corner: Cholesky,
}

impl Pattern {
    /// Each clique lists, in ascending order, indices that all meet one another. None if the factor is too large.
    pub fn new(size: usize, cliques: std::slice::Chunks<u32>) -> Option<Self> {
        let mut below = vec![Vec::new(); size];
        cliques.for_each(|clique| below[clique[0] as usize].extend_from_slice(&clique[1..]));
        let (mut starts, mut rows) = (vec![0], Vec::new());
        for column in 0..size {
            let mut own = std::mem::take(&mut below[column]);
            own.sort_unstable();
            own.dedup();
            if own.len() >= 32 && 3 * own.len() >= size - column {
                break;
            }
            if let [parent, rest @ ..] = &own[..] {
                below[*parent as usize].extend_from_slice(rest);
            }
            rows.push(column as u32);
            rows.extend(own);
            starts.push(rows.len());
            if rows.len() > MOST_CELLS {
                return None;
            }
        }
        Some(Self { size, starts, rows }).filter(|pattern| pattern.corner() <= LARGEST_CORNER)
    }

    fn split(&self) -> usize {
        self.starts.len() - 1
    }

    fn corner(&self) -> usize {
        self.size - self.split()
    }

    /// About how many multiplications a factorisation takes.
    pub fn work(&self) -> f64 {
        let sparse: usize = self.starts.windows(2).map(|ends| (ends[1] - ends[0]).pow(2)).sum();
        sparse as f64 + (self.corner() as f64).powi(3) / 20.0
    }

    /// Where a cell's value lies in the list.
    pub fn slot(&self, row: usize, column: usize) -> usize {
        match column.checked_sub(self.split()) {
            Some(inside) => self.rows.len() + inside * self.corner() + row - self.split(),
            None => {
                let rows = &self.rows[self.starts[column]..self.starts[column + 1]];
                self.starts[column] + rows.partition_point(|&other| (other as usize) < row)
            }
        }
    }

    pub fn identity(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.rows.len() + self.corner().pow(2)];
        (0..self.size).for_each(|at| values[self.slot(at, at)] = 1.0);
        values
    }

    /// Gives `visit` the slots of each two cells below a sparse column's diagonal, and the slot where their rows cross.
    fn each_pair(&self, column: usize, mut visit: impl FnMut(usize, usize, usize)) {
        let end = self.starts[column + 1];
        for upper in self.starts[column] + 1..end {
            let crossing = self.rows[upper] as usize;
            let mut slot = self.slot(crossing, crossing);
            if crossing >= self.split() {
                (upper..end).for_each(|lower| visit(upper, lower, slot + self.rows[lower] as usize - crossing));
                continue;
            }
            for lower in upper..end {
                while self.rows[slot] != self.rows[lower] {
                    slot += 1;
                }
                visit(upper, lower, slot);
            }
        }
    }

    /// None unless the matrix is positive definite.
    pub fn factorise(&self, mut values: Vec<f64>) -> Option<Factor> {
        for (column, ends) in self.starts.windows(2).enumerate() {
            let pivot = Some(values[ends[0]].sqrt()).filter(|pivot| pivot.is_normal())?;
            values[ends[0]..ends[1]].iter_mut().for_each(|value| *value /= pivot);
            self.each_pair(column, |upper, lower, slot| values[slot] -= values[upper] * values[lower]);
        }
        let cells = values.split_off(self.rows.len());
        Some(Factor {
            sparse: values,
            corner: Matrix { rows: self.corner(), columns: self.corner(), cells }.cholesky()?,
        })
    }

    pub fn solve(&self, factor: &Factor, mut vector: Vec<f64>) -> Vec<f64> {
        let below = |ends: &[usize]| (ends[0] + 1..ends[1]).map(|slot| (self.rows[slot] as usize, factor.sparse[slot]));
        for (column, ends) in self.starts.windows(2).enumerate() {
            vector[column] /= factor.sparse[ends[0]];
            below(ends).for_each(|(row, value)| vector[row] -= value * vector[column]);
        }
        factor.corner.forward(&mut vector[self.split()..]);
        factor.corner.backward(&mut vector[self.split()..]);
        for (column, ends) in self.starts.windows(2).enumerate().rev() {
            let known: f64 = below(ends).map(|(row, value)| value * vector[row]).sum();
            vector[column] = (vector[column] - known) / factor.sparse[ends[0]];
        }
        vector
    }

    pub fn log_determinant(&self, factor: &Factor) -> f64 {
        let sparse: f64 = self.starts[..self.split()].iter().map(|&slot| 2.0 * factor.sparse[slot].ln()).sum();
        sparse + factor.corner.log_determinant()
    }

    /// The inverse's values in the pattern's cells, by Takahashi's recurrence.
    pub fn inverse(&self, factor: &Factor) -> Vec<f64> {
        let mut inverse = vec![0.0; self.rows.len()];
        inverse.extend(factor.corner.inverse().cells);
        for (column, ends) in self.starts.windows(2).enumerate().rev() {
            let scale = factor.sparse[ends[0]].recip();
            self.each_pair(column, |upper, lower, slot| {
                let crossing = inverse[slot] * scale;
                inverse[lower] -= crossing * factor.sparse[upper];
                if upper != lower {
                    inverse[upper] -= crossing * factor.sparse[lower];
                }
            });
            let known: f64 = (ends[0] + 1..ends[1]).map(|slot| factor.sparse[slot] * inverse[slot]).sum();
            inverse[ends[0]] = scale * (scale - known);
        }
        inverse
    }
}
