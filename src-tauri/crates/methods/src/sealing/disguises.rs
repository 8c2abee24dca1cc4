//! Whether a column is a target in another form: rounded, rescaled, binned or recoded.

use foldhash::{HashMap, HashMapExt};
use study::ColumnType;
use verdict::{Column, mean};

use super::copies::{LEAST_SURPRISE, MISSING, value};

/// With more values a target is a quantity, and with fewer a feature may well put it in order.
const MOST_CLASSES: usize = 50;
const FEWEST_QUANTITIES: usize = 10;
/// So many pairs of rows fall in the same order by chance once in 30 million times.
const FEWEST_COMPARISONS: usize = 25;

/// A target and another table's column, at rows that belong together.
pub(super) struct Paired<'a> {
    pub target: &'a Column,
    /// How many values the target has.
    pub distinct: usize,
    pub column: &'a Column,
    /// The target's row and the column's, in no order.
    pub rows: &'a [(usize, usize)],
}

impl Paired<'_> {
    /// Whether each class goes with one value of the column. The first row of a class only says with which.
    pub fn is_recoded(&self) -> bool {
        if self.distinct > MOST_CLASSES {
            return false;
        }
        let mut cells = HashMap::<u64, HashMap<u64, f64>>::new();
        let (mut counts, mut total) = (HashMap::<u64, f64>::new(), 0.0);
        for &(own, theirs) in self.rows {
            let (class, found) = (value(self.target, own), value(self.column, theirs));
            if class != MISSING && found != MISSING {
                *cells.entry(class).or_default().entry(found).or_default() += 1.0;
                *counts.entry(found).or_default() += 1.0;
                total += 1.0;
            }
        }
        let (mut by_value, mut differing) = (HashMap::<u64, f64>::new(), 0.0);
        for row in cells.values() {
            let usual = row.iter().max_by(|a, b| a.1.total_cmp(b.1).then(a.0.cmp(b.0))).map(|(found, _)| found);
            for (found, count) in row {
                let surprise = (total / counts[found]).ln();
                if Some(found) == usual {
                    *by_value.entry(*found).or_default() += (count - 1.0) * surprise;
                } else {
                    differing += count * surprise;
                }
            }
        }
        let agreeing: f64 = by_value.values().sum();
        agreeing - by_value.into_values().fold(0.0, f64::max) >= LEAST_SURPRISE && agreeing >= 20.0 * differing
    }

    /// Whether the column puts the rows in the target's order, or its reverse, apart from ties.
    pub fn is_rescaled(&self) -> bool {
        if self.distinct < FEWEST_QUANTITIES || [self.target.kind, self.column.kind] != [ColumnType::Number; 2] {
            return false;
        }
        let numbers = |&(own, theirs): &(usize, usize)| (own, self.target.number(own), self.column.number(theirs));
        let mut points: Vec<_> = self.rows.iter().map(numbers).filter(|it| (it.1 + it.2).is_finite()).collect();
        let products = points.windows(2).map(|two| (two[1].1 - two[0].1) * (two[1].2 - two[0].2));
        let (with, against) =
            (products.clone().filter(|&it| it > 0.0).count(), products.filter(|&it| it < 0.0).count());
        if with.max(against) < FEWEST_COMPARISONS.max(200 * with.min(against)) {
            return false;
        }
        // Where the table is in the target's order, so is any counter or clock.
        points.sort_by_key(|it| it.0);
        let (ours, theirs): (Vec<f64>, Vec<f64>) = points.iter().map(|it| (it.1, it.2)).unzip();
        !(ours.is_sorted() || ours.iter().rev().is_sorted()) || is_linear(&ours, &theirs)
    }
}

fn is_linear(first: &[f64], second: &[f64]) -> bool {
    let product = |a: &[f64], b: &[f64]| {
        let centres = (mean(a), mean(b));
        a.iter().zip(b).map(|(a, b)| (a - centres.0) * (b - centres.1)).sum::<f64>()
    };
    product(first, second).powi(2) > 0.998 * product(first, first) * product(second, second)
}
