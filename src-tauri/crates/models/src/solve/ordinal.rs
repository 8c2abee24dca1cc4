//! Proportional odds: the chance of a class or a lower one is the logistic of its threshold less the linear predictor.

use study::Result;

use super::newton::{Likelihood, ascend};
use super::solution::Solution;
use crate::frame::Frame;
use crate::numerics::{Matrix, add_scaled, logistic};
use crate::words::MayGoOn;

/// A row's log-likelihood, as a function of the distances from its linear predictor to its class's two thresholds.
struct Row {
    logarithm: f64,
    /// The parameters of the lower and the upper threshold, where it has them.
    thresholds: [Option<usize>; 2],
    slopes: [f64; 2],
    information: [[f64; 2]; 2],
}

fn rows(columns: &Matrix, frame: &Frame, parameters: &[f64]) -> (Vec<f64>, Vec<Row>) {
    let mut linear = columns.apply(parameters);
    add_scaled(&mut linear, 1.0, &frame.offset);
    let row = |position: usize| {
        let (upper, weight) =
            (columns.columns + frame.response.values[position].high as usize, frame.weights[position]);
        let thresholds =
            [upper.checked_sub(1).filter(|&at| at >= columns.columns), Some(upper).filter(|&at| at < parameters.len())];
        let distance =
            |side: usize, beyond: f64| thresholds[side].map_or(beyond, |at| parameters[at] - linear[position]);
        let distances = [distance(0, f64::NEG_INFINITY), distance(1, f64::INFINITY)];
        let (below, above) = (distances.map(logistic), distances.map(|distance| logistic(-distance)));
        // This form of the difference keeps its digits in both tails.
        let chance = -below[1] * above[0] * (distances[0] - distances[1]).exp_m1();
        let slopes = [-below[0] * above[0] / chance, below[1] * above[1] / chance];
        let bend =
            |a: usize, b: usize| weight * slopes[a] * (slopes[b] - if a == b { above[a] - below[a] } else { 0.0 });
        let information = [[bend(0, 0), bend(0, 1)], [bend(1, 0), bend(1, 1)]];
        Row { logarithm: weight * chance.ln(), thresholds, slopes: slopes.map(|slope| weight * slope), information }
    };
    let rows = (0..linear.len()).map(row).collect();
    (linear, rows)
}

impl Row {
    fn score(&self) -> f64 {
        -self.slopes[0] - self.slopes[1]
    }

    fn weight(&self) -> f64 {
        self.information.as_flattened().iter().sum()
    }

    fn sides(&self) -> impl Iterator<Item = (usize, usize)> {
        self.thresholds.into_iter().enumerate().filter_map(|(side, at)| Some((side, at?)))
    }
}

fn likelihood(columns: &Matrix, rows: &[Row], size: usize) -> Likelihood {
    let slopes = columns.gram(&rows.iter().map(Row::weight).collect::<Vec<_>>());
    let mut information = Matrix::of(size, size, &|a, b| if a.max(b) < slopes.rows { slopes[(a, b)] } else { 0.0 });
    let mut gradient = columns.apply_transposed(&rows.iter().map(Row::score).collect::<Vec<_>>());
    gradient.resize(size, 0.0);
    for (position, row) in rows.iter().enumerate() {
        for (side, at) in row.sides() {
            gradient[at] += row.slopes[side];
            row.sides().for_each(|(other_side, other)| information[(at, other)] += row.information[side][other_side]);
            let shared: f64 = row.information[side].iter().sum();
            (0..columns.columns).for_each(|column| information[(at, column)] -= shared * columns[(position, column)]);
        }
    }
    Likelihood { logarithm: rows.iter().map(|row| row.logarithm).sum(), gradient, information }
}

pub fn fit(columns: &Matrix, frame: &Frame, may_go_on: MayGoOn) -> Result<Solution> {
    let mut start = vec![0.0; columns.columns];
    for class in 1..frame.response.classes.len() {
        let cases = frame.response.values.iter().zip(&frame.weights);
        let lower: f64 = cases.filter(|(value, _)| value.high < class as f64).map(|(_, weight)| weight).sum();
        start.push((lower / (frame.weights.iter().sum::<f64>() - lower)).ln() + verdict::mean(&frame.offset));
    }
    let size = start.len();
    let solution = ascend(start, &|at| likelihood(columns, &rows(columns, frame, at).1, size), may_go_on)?;
    let (linear, rows) = rows(columns, frame, &solution.parameters);
    let gradient = |position: usize, parameter: usize| match parameter < columns.columns {
        true => rows[position].score() * columns[(position, parameter)],
        false => {
            rows[position].sides().filter(|(_, at)| *at == parameter).map(|(side, _)| rows[position].slopes[side]).sum()
        }
    };
    Ok(Solution {
        linear,
        scores: rows.iter().map(Row::score).collect(),
        weights: rows.iter().map(|row| row.weight().max(0.0)).collect(),
        gradients: Some(Matrix::of(rows.len(), size, &gradient)),
        ..solution
    })
}
