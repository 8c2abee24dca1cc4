//! Small descriptive statistics and quantiles that the rest of the crate shares.

use statrs::distribution::{ContinuousCDF, FisherSnedecor, StudentsT};

use crate::Levels;

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted.get(sorted.len() / 2).map_or(f64::NAN, |upper| upper.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// The sum of squared distances from the mean.
pub fn scatter(values: &[f64]) -> f64 {
    let centre = mean(values);
    values.iter().map(|value| (value - centre).powi(2)).sum()
}

pub fn correlation(first: &[f64], second: &[f64]) -> f64 {
    let (first_mean, second_mean) = (mean(first), mean(second));
    let product: f64 = first.iter().zip(second).map(|(a, b)| (a - first_mean) * (b - second_mean)).sum();
    product / (scatter(first).sqrt() * scatter(second).sqrt())
}

/// The correlation of each value with the next.
pub fn autocorrelation(values: &[f64]) -> f64 {
    if values.len() < 3 { 0.0 } else { correlation(&values[1..], &values[..values.len() - 1]) }
}

/// The share of the values' scatter that lies between the levels.
pub fn explained_by(levels: &Levels, values: &[f64]) -> f64 {
    1.0 - scatter(&levels.centred(values)) / scatter(values)
}

/// What gives the values a mean of 0 and a variance of 1. Missing values go to the centre, and so does all of a constant.
pub fn standard_of(values: &[f64]) -> impl Fn(f64) -> f64 + use<> {
    let present = || values.iter().filter(|value| !value.is_nan());
    let count = present().count() as f64;
    let centre = present().sum::<f64>() / count;
    let spread = (present().map(|value| (value - centre).powi(2)).sum::<f64>() / count).sqrt();
    move |value| {
        Some((value - centre) / spread).filter(|it| it.is_finite() && spread > 1e-13 * centre.abs()).unwrap_or(0.0)
    }
}

pub fn standardised(values: &[f64]) -> Vec<f64> {
    values.iter().copied().map(standard_of(values)).collect()
}

/// The values at some positions.
pub fn picked(values: &[f64], positions: &[usize]) -> Vec<f64> {
    positions.iter().map(|&position| values[position]).collect()
}

/// The means of at most `most` stretches of nearly equal length.
pub fn binned(values: &[f64], most: usize) -> Vec<f64> {
    let bins = most.min(values.len());
    (0..bins).map(|bin| mean(&values[bin * values.len() / bins..(bin + 1) * values.len() / bins])).collect()
}

/// A one-way analysis of variance.
pub struct Components {
    /// The variance of the levels' true means.
    pub between: f64,
    pub within: f64,
    /// Of so large a spread of the means, were there none.
    pub chance: f64,
}

impl Components {
    pub fn of(levels: &Levels, values: &[f64]) -> Self {
        let (rows, above, below) = (values.len() as f64, levels.count.saturating_sub(1), values.len() - levels.count);
        let inside = scatter(&levels.centred(values));
        let (among, within) = ((scatter(values) - inside) / above as f64, inside / below as f64);
        let squares: f64 = levels.sizes().into_iter().map(|size| (size as f64).powi(2)).sum();
        let between = ((among - within) * above as f64 / (rows - squares / rows)).max(0.0);
        Self { between, within, chance: ratio_chance(among / within, above, below) }
    }

    /// The correlation of two values of one level.
    pub fn likeness(&self) -> f64 {
        if self.between > 0.0 { self.between / (self.between + self.within) } else { 0.0 }
    }
}

/// Positions in ascending order of value; ties keep their order.
pub fn order(values: &[f64]) -> Vec<usize> {
    order_by(values.len(), |position| values[position])
}

/// The values move with their positions, since looking each up would miss the cache in a long list.
pub fn order_by(positions: usize, value: impl Fn(usize) -> f64) -> Vec<usize> {
    let mut pairs: Vec<(f64, usize)> = (0..positions).map(|position| (value(position), position)).collect();
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let mut positions: Vec<usize> = pairs.into_iter().map(|(_, position)| position).collect();
    positions.shrink_to_fit();
    positions
}

/// Ranks from 1; ties share their mean rank.
pub fn ranks(values: &[f64]) -> Vec<f64> {
    let mut ranks = vec![0.0; values.len()];
    let mut before = 0;
    for ties in order(values).chunk_by(|&a, &b| values[a] == values[b]) {
        ties.iter().for_each(|&position| ranks[position] = before as f64 + (ties.len() + 1) as f64 / 2.0);
        before += ties.len();
    }
    ranks
}

/// At most `most` of the rows, evenly spread, for checks whose answer a sample settles.
pub fn thinned(rows: &[usize], most: usize) -> Vec<usize> {
    rows.iter().copied().step_by(rows.len().div_ceil(most).max(1)).collect()
}

/// The multiple of a standard error that a two-sided interval needs to miss with probability `miss`.
pub fn t_multiple(miss: f64, freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::NAN, |student| -student.inverse_cdf(miss / 2.0))
}

/// The chance of a t statistic this far from zero, on either side.
pub fn t_chance(statistic: f64, freedom: f64) -> f64 {
    let student = StudentsT::new(0.0, 1.0, freedom).ok().filter(|_| !statistic.is_nan());
    student.map_or(1.0, |student| 2.0 * student.sf(statistic.abs()))
}

/// The chance that a ratio of variances is this large when they are equal.
pub fn ratio_chance(ratio: f64, above: usize, below: usize) -> f64 {
    match FisherSnedecor::new(above as f64, below as f64) {
        Ok(_) if ratio == f64::INFINITY => 0.0,
        Ok(distribution) if ratio > 0.0 => distribution.sf(ratio),
        _ => 1.0,
    }
}

/// The least and the greatest.
pub fn extent(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    values.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)))
}

/// The chance of a standard normal deviate this far from zero.
pub fn normal_chance(statistic: f64) -> f64 {
    statrs::function::erf::erfc(statistic.abs() / std::f64::consts::SQRT_2)
}
