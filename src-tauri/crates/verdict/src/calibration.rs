//! Calibrating a classifier's probabilities on held-out rows.

use crate::numbers::thinned;

/// A probability counts as at least this. `predict_table.py` has the same floor.
const FLOOR: f64 = 1e-6;
const MOST_CELLS: usize = 200_000;
const STEPS: usize = 100;

/// A power, and then a factor for each class: a calibrated probability is in proportion to the factor times the given
/// one to that power. All are 1 unless that fits the rows better than chance would have it, by Schwarz's criterion.
/// `probabilities` has a column for each class, and `units` is how many independent units the rows have.
pub fn calibration(observed: &[usize], probabilities: &[Vec<f64>], units: usize) -> Vec<f64> {
    let classes = probabilities.len();
    let rows = thinned(&Vec::from_iter(0..observed.len()), MOST_CELLS / classes);
    let logs = |&row: &usize| Vec::from_iter(probabilities.iter().map(|column| column[row].max(FLOOR).ln()));
    let cases: Vec<(usize, Vec<f64>)> = rows.iter().map(|row| (observed[*row], logs(row))).collect();
    let worth = units.min(rows.len()) as f64;
    // The parameters are logarithms, each with a standard normal prior, so classes that never overlap stay finite.
    let assess = |parameters: &[f64]| {
        let (power, weight) = (parameters[0].exp(), worth / cases.len() as f64);
        let (mut loss, mut slopes) = (parameters.iter().map(|it| it * it / 2.0).sum::<f64>(), parameters.to_vec());
        let mut curvatures = vec![1.0; parameters.len()];
        for (class, logs) in &cases {
            let scores = Vec::from_iter(logs.iter().zip(&parameters[1..]).map(|(log, shift)| power * log + shift));
            let top = scores.iter().copied().fold(f64::MIN, f64::max);
            let total = top + scores.iter().map(|score| (score - top).exp()).sum::<f64>().ln();
            let (mut mean, mut square) = (0.0, 0.0);
            for (other, score) in scores.iter().enumerate() {
                let (chance, log) = ((score - total).exp(), power * logs[other]);
                slopes[1 + other] += weight * (chance - f64::from(other == *class));
                curvatures[1 + other] += weight * chance * (1.0 - chance);
                (mean, square) = (mean + chance * log, square + chance * log * log);
            }
            loss += weight * (total - scores[*class]);
            slopes[0] += weight * (mean - power * logs[*class]);
            curvatures[0] += weight * (square - mean * mean);
        }
        (loss, Vec::from_iter(slopes.iter().zip(curvatures).map(|(slope, curve)| (slope / curve).clamp(-1.0, 1.0))))
    };
    let mut parameters = vec![0.0; 1 + classes];
    let (as_given, mut step) = assess(&parameters);
    let (mut least, mut length) = (as_given, 0.5);
    for _ in 0..STEPS {
        let moved = Vec::from_iter(parameters.iter().zip(&step).map(|(value, step)| value - length * step));
        match assess(&moved) {
            (loss, _) if (least - loss).abs() < 1e-4 => break,
            (loss, next) if loss < least => (parameters, least, step, length) = (moved, loss, next, 0.5),
            _ => length /= 2.0,
        }
    }
    let is_shown = as_given - least > classes as f64 * worth.ln() / 2.0;
    parameters.iter().map(|value| if is_shown { value.exp() } else { 1.0 }).collect()
}
