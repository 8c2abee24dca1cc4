//! Arithmetic, linear algebra, optimisation and distributions. Nothing here knows of tables or models.

pub mod chance;
pub mod draw;
mod matrix;
mod minimise;
pub mod simultaneous;
mod sparse;
mod wide;

pub use matrix::{Matrix, add_scaled, dot, products};
pub use minimise::{minimise, root};
pub use sparse::{Factor, Pattern};
pub use wide::Wide;

pub fn logistic(value: f64) -> f64 {
    1.0 / (1.0 + (-value).exp())
}

/// The sample standard deviation.
pub fn deviation(values: &[f64]) -> f64 {
    (verdict::numbers::scatter(values) / (values.len() as f64 - 1.0)).sqrt()
}

/// Of sorted values, as R's default.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    let place = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    below + place.fract() * (above - below)
}

/// In ascending order, without NaN.
pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().filter(|value| !value.is_nan()).map(|value| value + 0.0).collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// In ascending order, without NaN.
pub fn distinct(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = sorted(values);
    values.dedup();
    values
}

pub fn picked<Item: Clone>(items: &[Item], positions: &[usize]) -> Vec<Item> {
    positions.iter().map(|&position| items[position].clone()).collect()
}

/// The sum of the values at each level.
pub fn sums(levels: &verdict::Levels, values: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; levels.count];
    levels.codes.iter().zip(values).for_each(|(&code, value)| sums[code as usize] += value);
    sums
}
