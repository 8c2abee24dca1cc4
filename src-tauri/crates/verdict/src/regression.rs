//! Scores of numeric predictions.

use study::{Result, Score};

use crate::interval::{Interval, maximum_interval, ratio_interval, score, sums};
use crate::numbers::{extent, mean, median, scatter};
use crate::{Units, invalid_predictor};

pub const REGRESSION_METRICS: [&str; 4] = ["r2", "rmse", "mae", "max_abs_error"];

/// The constants that suit squared errors, absolute errors and the largest error: the mean, the median and the midrange.
pub fn best_constants(values: &[f64]) -> [f64; 3] {
    let (low, high) = extent(values.iter().copied());
    [mean(values), median(values), low.midpoint(high)]
}

/// Scores in the order of [`REGRESSION_METRICS`]. The baseline is the best of `training`'s constants for each.
pub fn regression_scores(observed: &[f64], predicted: &[f64], units: &Units, training: &[f64]) -> Result<Vec<Score>> {
    scores_against_constants(&[observed], &[predicted], units, &[best_constants(training)])
}

/// As [`scores_against`], with each target's [`best_constants`] as the baselines.
pub fn scores_against_constants(
    observed: &[&[f64]],
    predicted: &[&[f64]],
    units: &Units,
    constants: &[[f64; 3]],
) -> Result<Vec<Score>> {
    let best = |(observed, constants): (&&[f64], &[f64; 3])| {
        best_of(constants.map(|constant| point_values(observed, &vec![constant; observed.len()])))
    };
    scored(observed, predicted, units, together(observed.iter().zip(constants).map(best).collect()))
}

/// Each metric's best value.
pub fn best_of(values: [[f64; 4]; 3]) -> [f64; 4] {
    std::array::from_fn(|metric| {
        let (least, greatest) = extent(values.map(|values| values[metric]));
        if metric == 0 { greatest } else { least }
    })
}

fn together(each: Vec<[f64; 4]>) -> [f64; 4] {
    std::array::from_fn(|metric| {
        let values: Vec<f64> = each.iter().map(|values| values[metric]).collect();
        if metric == 3 { extent(values).1 } else { mean(&values) }
    })
}

fn combined(observed: &[&[f64]], predicted: &[&[f64]]) -> [f64; 4] {
    together(observed.iter().zip(predicted).map(|(observed, predicted)| point_values(observed, predicted)).collect())
}

/// Scores of one or more targets together: the mean of each metric over them, and the largest error of all.
pub fn scores_against(
    observed: &[&[f64]],
    predicted: &[&[f64]],
    units: &Units,
    trivial: &[&[f64]],
) -> Result<Vec<Score>> {
    scored(observed, predicted, units, combined(observed, trivial))
}

fn scored(observed: &[&[f64]], predicted: &[&[f64]], units: &Units, baselines: [f64; 4]) -> Result<Vec<Score>> {
    let batches = units.batches();
    let (mut moments, mut absolute) = (Vec::new(), Vec::new());
    for (observed, predicted) in observed.iter().zip(predicted) {
        check_length(predicted.len(), observed.len())?;
        let unusable = predicted.iter().filter(|value| !value.is_finite()).count();
        if unusable > 0 {
            return Err(invalid_predictor(format!(
                "{unusable} of {} predictions are not finite numbers.",
                predicted.len()
            )));
        }
        let error = |row: usize| (observed[row] - predicted[row]).abs();
        let centre = mean(observed);
        moments.push(sums(&batches, |row| {
            let distance = observed[row] - centre;
            [1.0, error(row).powi(2), distance, distance * distance]
        }));
        absolute.push(sums(&batches, |row| [error(row), 1.0]));
    }
    let unexplained = ratio_interval(&moments, 1.0, |&[rows, loss, first, second], total| {
        let centre = total[2] / total[0];
        (loss, second - 2.0 * centre * first + rows * centre * centre)
    });
    let intervals = [
        unexplained.map(|(low, high)| (1.0 - high, 1.0 - low)),
        ratio_interval(&moments, 0.5, |unit, _| (unit[1], unit[0])),
        ratio_interval(&absolute, 1.0, |unit, _| (unit[0], unit[1])),
        maximum_interval(&batches, |row| {
            extent(observed.iter().zip(predicted).map(|(observed, predicted)| (observed[row] - predicted[row]).abs())).1
        }),
    ];
    assembled(combined(observed, predicted), intervals, baselines)
}

pub fn assembled(values: [f64; 4], intervals: [Interval; 4], baselines: [f64; 4]) -> Result<Vec<Score>> {
    if !values.iter().all(|value| value.is_finite()) {
        return Err(invalid_predictor("The predictions are too large to score."));
    }
    let scored =
        |index: usize| score(REGRESSION_METRICS[index], values[index], intervals[index], Some(baselines[index]));
    Ok((0..REGRESSION_METRICS.len()).map(scored).collect())
}

pub fn check_length(predictions: usize, rows: usize) -> Result<()> {
    if predictions == rows && rows > 0 {
        return Ok(());
    }
    Err(invalid_predictor(format!("The predictor returned {predictions} values for {rows} rows.")))
}

pub fn point_values(observed: &[f64], predicted: &[f64]) -> [f64; 4] {
    let errors = || observed.iter().zip(predicted).map(|(observed, predicted)| (observed - predicted).abs());
    let (rows, squared) = (observed.len() as f64, errors().map(|error| error * error).sum::<f64>());
    let constant = observed.iter().all(|&value| value == observed[0]);
    // A constant target has no variance to explain. The convention is scikit-learn's.
    let r2 = if constant { f64::from(squared == 0.0) } else { 1.0 - squared / scatter(observed) };
    [r2, (squared / rows).sqrt(), errors().sum::<f64>() / rows, errors().fold(0.0, f64::max)]
}
