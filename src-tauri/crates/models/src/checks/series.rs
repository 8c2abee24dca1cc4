//! Whether a model's residuals form a series, along a column or in the order of the file.

use verdict::numbers::{autocorrelation, ranks};
use verdict::{Column, Levels, Table};

use crate::inference::{Model, Reading};
use crate::numerics::picked;
use crate::words::ALPHA;

/// The start of a longer table shows as much.
const MOST_ROWS: usize = 10_000;
const FEWEST_ROWS: usize = 10;

/// Whether nearly all changes go one way, as they do where rows were sorted, if only within groups.
fn is_sorted(values: &[f64]) -> bool {
    let [rises, falls] = [f64::lt, f64::gt].map(|goes| values.windows(2).filter(|it| goes(&it[0], &it[1])).count());
    let different = Levels::of(values.iter().map(|value| value.to_bits())).count;
    4 * rises.min(falls) <= rises + falls || (different < 10 && rises + falls < 2 * different)
}

/// `carriers` say how the rows' errors carry over to each tested coefficient.
pub fn series_doubt(table: &Table, outcome: &Column, model: &Model, carriers: &[Vec<f64>]) -> Option<String> {
    let (frame, solution) = (&model.setup.frame, &model.solution);
    let rows = &frame.rows[..frame.rows.len().min(MOST_ROWS)];
    // Cases that were counted have no order.
    let are_copies = rows.windows(2).any(|pair| table.row_number(pair[0]) == table.row_number(pair[1]));
    if are_copies || frame.has_frequencies() || rows.len() < FEWEST_ROWS {
        return None;
    }
    let residuals: Vec<f64> =
        (0..rows.len()).map(|at| solution.scores[at] / solution.weights[at].sqrt().max(1e-8)).collect();
    let evident = verdict::series_order(table, outcome, rows, &residuals);
    let positions = evident.clone().unwrap_or_else(|| (0..rows.len()).collect());
    let along = |values: &[f64]| picked(values, &positions);
    let is_trend = |&at: &usize| {
        let variable = &frame.variables[at];
        !variable.is_factor() && variable.partition().count >= FEWEST_ROWS && is_sorted(&along(&variable.numbers()))
    };
    if is_sorted(&along(&frame.response.numbers())) && !frame.predictors().iter().any(is_trend) {
        return None;
    }

    // Fitting removes some of the correlation, the more so with more parameters.
    let (length, size) = (rows.len() as f64, solution.parameters.len().min(4) as f64);
    let observed = autocorrelation(&ranks(&along(&residuals))) + size / length;
    // A short series may well keep more than it shows.
    let (evidence, memory) = (observed * length.sqrt(), (observed + 1.0 / length.sqrt()).clamp(0.0, 0.95));
    let inflation = |carriers: &Vec<f64>| {
        // What is constant within a unit rests on the variance between units, which the model has measured.
        let within = frame.random.iter().fold(carriers.clone(), |left, (_, grouping)| grouping.levels.centred(&left));
        let (mut remembered, mut shared) = (0.0, 0.0);
        for carrier in along(&within) {
            shared += 2.0 * carrier * remembered;
            remembered = memory * (remembered + carrier);
        }
        1.0 + shared / along(carriers).iter().map(|carrier| carrier * carrier).sum::<f64>()
    };
    let inflations: Vec<f64> = carriers.iter().map(inflation).collect();
    let is_overturned = |(coefficient, inflation): (usize, &f64)| {
        let estimate = model.coefficient(coefficient);
        let wider =
            Reading { stderr: estimate.stderr * inflation.sqrt(), freedom: (length / inflation - size).max(2.0) };
        estimate.p.is_some_and(|p| p < ALPHA) && wider.chance(estimate.value) >= ALPHA
    };
    let is_doubtful = match evident {
        Some(_) if evidence > 3.0 => inflations.iter().any(|&inflation| inflation > 1.25),
        _ => evidence > 1.3 && model.tested().into_iter().zip(&inflations).any(is_overturned),
    };
    is_doubtful.then(|| {
        "The residuals are autocorrelated, as in a series, so the intervals are too narrow. Add the trend or \
         the column that the model misses, average the rows over independent blocks, or model the first differences."
            .to_owned()
    })
}
