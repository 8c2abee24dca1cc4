//! What the training rows are like, told in a form that holds none of them: bounds, labels, and the shape of their cloud.

use serde::{Deserialize, Serialize};

use crate::Column;
use crate::numbers::{extent, mean};

/// How far beyond a column's range a value may lie, as a share of that range.
const LEAST_SLACK: f64 = 0.05;
const MOST_SLACK: f64 = 0.5;
/// The slack lets this share of the training rows pass, each held against the others.
const PASSING: f64 = 0.99;
const MOST_LABELS: usize = 1000;
/// With a larger share of rows whose label occurs once, a new label is nothing unusual.
const MOST_LONE_LABELS: f64 = 0.05;
const MOST_CLOUD_COLUMNS: usize = 50;
const CLOUD_ROWS_A_COLUMN: usize = 10;
/// Added to each variance, as a share of it, since columns may add up to a constant.
const RIDGE: f64 = 1e-3;
const REACH: f64 = 1.25;

/// For each column, the values between which a row is like the training rows. Each of many columns needs more slack.
pub fn bounds(columns: &[&Column]) -> Vec<Option<(f64, f64)>> {
    let rows = Vec::from_iter(0..columns.first().map_or(0, |column| column.rows()));
    let mut excess = vec![0.0_f64; rows.len()];
    let range = |column: &&Column| {
        let filled = column.filled(&rows);
        let values = column.numbers(&filled);
        let (low, high) = extent(values.iter().copied());
        for end in [low, high] {
            let at = values.iter().position(|&value| value == end)?;
            let (least, most) = extent(values[..at].iter().chain(&values[at + 1..]).copied());
            excess[filled[at]] = excess[filled[at]].max((least - end).max(end - most) / (most - least));
        }
        Some((low, high))
    };
    let ranges: Vec<_> = columns.iter().map(range).collect();
    excess.sort_by(f64::total_cmp);
    let passing = excess.get((PASSING * rows.len().saturating_sub(1) as f64) as usize);
    let slack = passing.map_or(LEAST_SLACK, |excess| excess.clamp(LEAST_SLACK, MOST_SLACK));
    let widened = |(low, high): (f64, f64)| (low - slack * (high - low), high + slack * (high - low));
    ranges.into_iter().map(|range| range.map(widened).filter(|it| it.0.is_finite() && it.1.is_finite())).collect()
}

/// The labels of a column of categories. One of names or of prose has none.
pub fn usual_labels(column: &Column) -> Vec<String> {
    let filled = column.filled(&Vec::from_iter(0..column.rows()));
    let levels = column.levels(&filled);
    let lone = levels.sizes().into_iter().filter(|&size| size == 1).count();
    if levels.count > MOST_LABELS || lone as f64 > MOST_LONE_LABELS * filled.len() as f64 {
        return Vec::new();
    }
    levels.firsts().into_iter().map(|at| column.written(filled[at]).into_owned()).collect()
}

/// Tells a combination of values that no training row comes near, although each is within its column's range.
#[derive(Debug, Serialize, Deserialize)]
pub struct Cloud {
    pub columns: Vec<String>,
    pub centre: Vec<f64>,
    /// The length of this matrix times a row's offset from the centre is its Mahalanobis distance.
    pub whitening: Vec<Vec<f64>>,
    /// A quarter more than the distance of the farthest training row.
    pub reach: f64,
}

impl Cloud {
    /// None where the columns are too many for the rows.
    pub fn of(columns: &[&Column]) -> Option<Self> {
        let all = Vec::from_iter(0..columns.first()?.rows());
        let varies =
            |column: &&Column| matches!(extent(column.numbers(&column.filled(&all))), (low, high) if low < high);
        let columns: Vec<_> = columns.iter().copied().filter(varies).collect();
        let rows: Vec<_> = all.into_iter().filter(|&row| columns.iter().all(|it| !it.is_missing(row))).collect();
        if !(2..=MOST_CLOUD_COLUMNS).contains(&columns.len()) || rows.len() < CLOUD_ROWS_A_COLUMN * columns.len() {
            return None;
        }
        let centre: Vec<f64> = columns.iter().map(|column| mean(&column.numbers(&rows))).collect();
        // Gram and Schmidt's process: each column is freed of those before it, and scaled by what is left of it.
        let (mut whitening, mut whitened) = (Vec::<Vec<f64>>::new(), Vec::<Vec<f64>>::new());
        let product = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>() / rows.len() as f64;
        for (index, column) in columns.iter().enumerate() {
            let mut values: Vec<f64> = rows.iter().map(|&row| column.number(row) - centre[index]).collect();
            let (variance, mut weights) = (product(&values, &values), vec![0.0; columns.len()]);
            weights[index] = 1.0;
            for (earlier, its_weights) in whitened.iter().zip(&whitening) {
                let share = product(&values, earlier) / product(earlier, earlier).max(RIDGE);
                values.iter_mut().zip(earlier).for_each(|(value, other)| *value -= share * other);
                weights.iter_mut().zip(its_weights).for_each(|(weight, other)| *weight -= share * other);
            }
            let scale = (product(&values, &values) + RIDGE * variance).sqrt();
            whitening.push(weights.into_iter().map(|weight| weight / scale).collect());
            whitened.push(values.into_iter().map(|value| value / scale).collect());
        }
        let distances = (0..rows.len()).map(|at| whitened.iter().map(|it| it[at] * it[at]).sum::<f64>().sqrt());
        let (reach, names) = (REACH * extent(distances).1, columns.iter().map(|column| column.name.clone()));
        let is_usable = reach > 0.0 && whitening.iter().flatten().all(|weight| weight.is_finite());
        is_usable.then(|| Self { columns: names.collect(), centre, whitening, reach })
    }
}
