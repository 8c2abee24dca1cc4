//! Finds rows that repeat one sample, when no column says so: their features are equal, or equal but for noise.

use crate::numbers::{mean, order, scatter, thinned};
use crate::{Column, ColumnKind, Levels, Table, names};

const MOST_REPLICATES: usize = 24;
/// How much farther the next sample must be than the farthest replicate.
const GAP: f64 = 3.0;

/// One level for each sample.
pub fn find(table: &Table, targets: &[String], rows: &[usize]) -> Levels {
    let features = describing_columns(table, targets, rows);
    if features.is_empty() {
        return Levels::across(table.columns(), rows);
    }
    let equal = Levels::across(features.iter().copied(), rows);
    let distinct: Vec<usize> = equal.firsts().into_iter().map(|position| rows[position]).collect();
    match nearly_equal(&features, &distinct) {
        Some(near) => Levels::of(equal.codes.iter().map(|&code| near[code as usize])),
        None => equal,
    }
}

/// The features, without those that only label a row or count its readings.
pub fn describing_columns<'a>(table: &'a Table, targets: &[String], rows: &[usize]) -> Vec<&'a Column> {
    let head = &rows[..rows.len().min(2000)];
    let counts_readings =
        |column: &Column| names::is_counter(&column.name) && column.levels(head).count <= MOST_REPLICATES;
    let describes =
        |column: &&Column| !targets.contains(&column.name) && !counts_readings(column) && !labels_rows(column, head);
    table.columns().iter().filter(describes).collect()
}

/// Whether each row has a value of its own that measures nothing: a name, a time stamp or a serial number.
pub fn labels_rows(column: &Column, rows: &[usize]) -> bool {
    (column.kind != ColumnKind::Number || is_serial(column, rows)) && column.levels(rows).count == rows.len()
}

/// Whether the values are integers with few gaps between them.
pub fn is_serial(column: &Column, rows: &[usize]) -> bool {
    let values = column.numbers(rows);
    let (low, high) = values.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
    values.iter().all(|value| value.fract() == 0.0) && high - low < 1.5 * column.levels(rows).count as f64
}

/// Whether a column takes so many values that two samples would rarely share one by chance.
fn is_measured(column: &Column, rows: &[usize]) -> bool {
    column.kind == ColumnKind::Number && column.levels(rows).count * 2 > rows.len()
}

/// Labels that join rows which lie in tight, well separated clumps, if most rows do.
fn nearly_equal(features: &[&Column], rows: &[usize]) -> Option<Vec<usize>> {
    let head = &rows[..rows.len().min(200)];
    let measured = features.iter().filter(|column| is_measured(column, head)).take(16);
    let axes: Vec<Vec<f64>> = measured.map(|column| standardised(column.numbers(rows))).collect();
    // Along one axis alone, random points form such clumps by chance.
    if axes.len() < 2 || rows.len() < 18 {
        return None;
    }
    let distance = |a: usize, b: usize| axes.iter().map(|axis| (axis[a] - axis[b]).powi(2)).sum::<f64>().sqrt();
    let neighbours = MOST_REPLICATES.min(rows.len() / 6);
    let probes = thinned(&(0..rows.len()).collect::<Vec<_>>(), 41);
    let mut radii = Vec::new();
    for (tried, &probe) in probes.iter().enumerate() {
        let mut nearest: Vec<f64> =
            (0..rows.len()).filter(|&row| row != probe).map(|row| distance(probe, row)).collect();
        nearest.select_nth_unstable_by(neighbours, f64::total_cmp);
        nearest.truncate(neighbours + 1);
        nearest.sort_by(f64::total_cmp);
        radii.extend(nearest.windows(2).rfind(|pair| pair[1] > GAP * pair[0]).map(|pair| (pair[0] * pair[1]).sqrt()));
        if tried == 11 && radii.len() < 3 {
            return None;
        }
    }
    if radii.len() * 5 < probes.len() * 3 {
        return None;
    }
    radii.sort_by(f64::total_cmp);
    let radius = radii[radii.len() / 2];

    // Each row joins the nearest earlier leader within the radius, or leads. Only leaders close on one axis can be.
    let mut labels: Vec<usize> = (0..rows.len()).collect();
    let mut leaders: Vec<usize> = Vec::new();
    for row in order(&axes[0]) {
        let close = leaders.iter().rev().take(2000).take_while(|&&leader| axes[0][row] - axes[0][leader] <= radius);
        match close.map(|&leader| (distance(row, leader), leader)).min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((distance, leader)) if distance <= radius => labels[row] = leader,
            _ => leaders.push(row),
        }
    }
    Some(labels)
}

/// Missing values go to the centre.
fn standardised(values: Vec<f64>) -> Vec<f64> {
    let present: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    let (centre, spread) = (mean(&present), (scatter(&present) / present.len() as f64).sqrt());
    values
        .into_iter()
        .map(|value| (value - centre) / spread)
        .map(|value| if value.is_finite() { value } else { 0.0 })
        .collect()
}
