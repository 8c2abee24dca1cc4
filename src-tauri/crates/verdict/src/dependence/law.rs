//! Least squares by terms that are added one at a time. What such a plain law leaves over is where dependence shows.

use crate::Levels;
use crate::numbers::{mean, scatter, standardised};

/// A term joins a law if its squared t statistic passes this.
const WORTHWHILE: f64 = 6.0;
/// A term with less than this share of its scatter left only repeats the others.
const REDUNDANT: f64 = 1e-9;

/// In eight lanes, which the processor adds at once.
fn dot(first: &[f64], second: &[f64]) -> f64 {
    let ((first, first_rest), (second, second_rest)) = (first.as_chunks::<8>(), second.as_chunks::<8>());
    let lanes =
        first.iter().zip(second).fold([0.0; 8], |sums, (a, b)| std::array::from_fn(|at| sums[at] + a[at] * b[at]));
    lanes.iter().sum::<f64>() + first_rest.iter().zip(second_rest).map(|(a, b)| a * b).sum::<f64>()
}

fn subtract(values: &mut [f64], times: f64, term: &[f64]) {
    values.iter_mut().zip(term).for_each(|(value, term)| *value -= times * term);
}

/// What is left of each outcome by the law of those `terms` that earn their place.
///
/// The law is learned within the `levels` alone, so it owes nothing to the differences between them, and those that it
/// does not explain stay in what is left.
pub fn unexplained(outcomes: &[Vec<f64>], terms: &[&Vec<f64>], levels: &Levels) -> Vec<Vec<f64>> {
    // Each vector is kept twice: less its levels' means, and as it is.
    let twice = |values: &Vec<f64>| (levels.centred(values), values.clone());
    let mut left: Vec<_> = outcomes.iter().map(twice).collect();
    let (mut basis, freedom) = (Vec::<(Vec<f64>, Vec<f64>)>::new(), levels.codes.len() - levels.count);
    for term in terms {
        let (mut inner, mut whole) = twice(term);
        for (earlier_inner, earlier_whole) in &basis {
            let times = dot(&inner, earlier_inner);
            subtract(&mut inner, times, earlier_inner);
            subtract(&mut whole, times, earlier_whole);
        }
        let length = dot(&inner, &inner).sqrt();
        // A slope that is learned from a sliver of a term's range says little of the rest.
        if length * length <= (REDUNDANT * scatter(term)).max(0.05 * scatter(&whole)) {
            continue;
        }
        inner.iter_mut().chain(&mut whole).for_each(|value| *value /= length);
        let spare = (freedom - basis.len()) as f64;
        if left.iter().any(|(own, _)| dot(own, &inner).powi(2) * spare > WORTHWHILE * dot(own, own)) {
            for (own_inner, own_whole) in &mut left {
                let times = dot(own_inner, &inner);
                subtract(own_inner, times, &inner);
                subtract(own_whole, times, &whole);
            }
            basis.push((inner, whole));
        }
        if 4 * basis.len() >= freedom {
            break;
        }
    }
    left.into_iter().map(|(_, whole)| whole).collect()
}

/// Takes a constant and all of some terms out of any values.
pub struct Trend(Vec<Vec<f64>>);

impl Trend {
    pub fn of(terms: impl IntoIterator<Item = Vec<f64>>) -> Self {
        let mut trend = Self(Vec::new());
        for term in terms {
            let left = trend.removed_from(&term);
            let size = dot(&left, &left);
            if size > REDUNDANT * scatter(&term) {
                trend.0.push(left.into_iter().map(|value| value / size.sqrt()).collect());
            }
        }
        trend
    }

    pub fn polynomial(places: &[f64], degree: i32) -> Self {
        let places = standardised(places);
        Self::of((1..=degree).map(|power| places.iter().map(|place| place.powi(power)).collect()))
    }

    pub fn surface([first, second]: [&[f64]; 2], degree: i32) -> Self {
        let powers = (1..=degree).flat_map(|total| (0..=total).map(move |own| (own, total - own)));
        Self::of(
            powers.map(|(own, other)| first.iter().zip(second).map(|(a, b)| a.powi(own) * b.powi(other)).collect()),
        )
    }

    pub fn removed_from(&self, values: &[f64]) -> Vec<f64> {
        let centre = mean(values);
        let mut left: Vec<f64> = values.iter().map(|value| value - centre).collect();
        for term in &self.0 {
            let times = dot(&left, term);
            subtract(&mut left, times, term);
        }
        left
    }
}
