//! Scores of numeric predictions.

use study::{Result, Score};

use crate::interval::{maximum_interval, ratio_interval, score, sums};
use crate::numbers::{mean, scatter};
use crate::{Units, invalid_predictor};

pub const REGRESSION_METRICS: [&str; 4] = ["r2", "rmse", "mae", "max_abs_error"];

/// Scores in the order of [`REGRESSION_METRICS`]. The baseline always predicts the mean of `training`.
pub fn regression_scores(observed: &[f64], predicted: &[f64], units: &Units, training: &[f64]) -> Result<Vec<Score>> {
    scores_against(observed, predicted, units, &vec![mean(training); observed.len()])
}

pub fn scores_against(observed: &[f64], predicted: &[f64], units: &Units, trivial: &[f64]) -> Result<Vec<Score>> {
    check_length(predicted.len(), observed.len())?;
    let unusable = predicted.iter().filter(|value| !value.is_finite()).count();
    if unusable > 0 {
        return Err(invalid_predictor(format!(
            "{unusable} of {} predictions are not finite numbers.",
            predicted.len()
        )));
    }
    let values = point_values(observed, predicted);
    if !values.iter().all(|value| value.is_finite()) {
        return Err(invalid_predictor("The predictions are too large to score."));
    }

    let batches = units.batches();
    let error = |row: usize| (observed[row] - predicted[row]).abs();
    let centre = mean(observed);
    let moments = sums(&batches, |row| {
        let distance = observed[row] - centre;
        [1.0, error(row).powi(2), distance, distance * distance]
    });
    let unexplained = ratio_interval(&moments, |&[rows, loss, first, second], total| {
        let centre = total[2] / total[0];
        (loss, second - 2.0 * centre * first + rows * centre * centre)
    });
    let squared = ratio_interval(&moments, |unit, _| (unit[1], unit[0]));
    let absolute = ratio_interval(&sums(&batches, |row| [error(row), 1.0]), |unit, _| (unit[0], unit[1]));
    let mut maxima = vec![0.0; batches.count];
    for (row, &batch) in batches.codes.iter().enumerate() {
        maxima[batch as usize] = error(row).max(maxima[batch as usize]);
    }

    let intervals = [
        unexplained.map(|(low, high)| (1.0 - high, 1.0 - low)),
        squared.map(|(low, high)| (low.sqrt(), high.sqrt())),
        absolute,
        maximum_interval(maxima),
    ];
    let baselines = point_values(observed, trivial);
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
