//! Recognising a finely measured target in a table of any layout, by finding its sealed values among the cells.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use verdict::{Column, Random, Table, extent};

use super::copies::LEAST_SURPRISE;

const MOST_VALUES: usize = 1000;
/// On each side of each value.
const DECOYS: u32 = 8;
/// The share of the values that must be found, beyond what chance explains.
const LEAST_EXCESS: f64 = 0.25;

/// Sealed values that only one row has.
pub(super) struct RareValues {
    values: HashSet<u32>,
    /// Values nearby that no row has, though one might.
    decoys: HashSet<u32>,
    range: (f64, f64),
    /// Good and Turing's estimate of how often a fresh measurement equals a given one of `values`.
    frequency: f64,
}

/// In single precision, since programs write numbers with more or fewer digits.
fn key(number: f64) -> u32 {
    (number as f32 + 0.0).to_bits()
}

impl RareValues {
    /// None unless most rows have a value of their own.
    pub fn of(target: &Column, rows: usize, sealed: &[usize]) -> Option<Self> {
        let mut numbers: Vec<f64> = (0..rows).map(|row| target.number(row)).filter(|it| it.is_finite()).collect();
        let mut counts = HashMap::<u32, usize>::new();
        numbers.iter().for_each(|&number| *counts.entry(key(number)).or_default() += 1);
        let [once, twice] = [1, 2].map(|times| counts.values().filter(|&&count| count == times).count());
        if once * 2 <= counts.len() {
            return None;
        }
        let frequency = 2.0 * twice as f64 / (once * numbers.len()) as f64;
        numbers.sort_by(f64::total_cmp);
        // The smallest step keeps the decoys on the grid that the values were rounded to.
        let step = extent(numbers.windows(2).filter(|two| key(two[0]) != key(two[1])).map(|two| two[1] - two[0])).0;

        let mut rare: Vec<f64> =
            target.numbers(sealed).into_iter().filter(|&it| counts.get(&key(it)) == Some(&1)).collect();
        Random::new(0).shuffle(&mut rare);
        rare.truncate(MOST_VALUES);
        let around = |&value: &f64| {
            // In single precision a large number's neighbours lie several steps away.
            let step = step * (value.abs() * f64::from(f32::EPSILON) / step).ceil().max(1.0);
            (1..=DECOYS).flat_map(move |steps| [-1.0, 1.0].map(|side| key(value + side * step * f64::from(steps))))
        };
        Some(Self {
            decoys: rare.iter().flat_map(around).filter(|decoy| !counts.contains_key(decoy)).collect(),
            values: rare.into_iter().map(key).collect(),
            range: extent(numbers),
            frequency,
        })
    }

    pub fn are_in(&self, other: &Table) -> bool {
        let (mut values, mut decoys, mut cells) = (HashSet::new(), HashSet::new(), 0.0);
        for number in other.columns().iter().flat_map(|column| (0..other.rows()).map(|row| column.number(row))) {
            cells += f64::from((self.range.0..=self.range.1).contains(&number));
            values.extend(self.values.get(&key(number)));
            decoys.extend(self.decoys.get(&key(number)));
        }
        let [values, decoys]: [HashSet<&u32>; 2] = [values, decoys];
        // A table may hold a value because it holds every such number, or because it measures the same thing.
        let by_density = (decoys.len() + 1) as f64 / (self.decoys.len() + 1) as f64;
        let chance = by_density.max(1.0 - f64::exp(-cells * self.frequency));
        let found = values.len() as f64 / self.values.len() as f64;
        let term = |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
        let surprise = self.values.len() as f64 * (term(found, chance) + term(1.0 - found, 1.0 - chance));
        found >= chance + LEAST_EXCESS && surprise >= LEAST_SURPRISE
    }
}
