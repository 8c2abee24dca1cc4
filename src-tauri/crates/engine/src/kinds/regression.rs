//! `evaluate.regression`: a predictor of one number, of several, or of an array.

use jobs::Prediction;
use study::{Evaluation, Result, Score};
use verdict::{Table, Units, extent};

use super::holdout::Detail;
use super::predictor::{Answers, Reader, check_length, invalid, numbers};
use super::sources::all_rows;
use super::{Finding, samples};
use crate::effects::Context;
use crate::figure::Figure;

/// With more targets than this, only the first get a figure.
const MOST_FIGURES: usize = 6;

pub(crate) struct Quantities<'a> {
    targets: &'a [String],
    /// The training mean of each target, or of each element of the array.
    means: Vec<f64>,
    ranges: Vec<f64>,
    is_array: bool,
}

impl<'a> Quantities<'a> {
    pub fn known(targets: &'a [String], means: Vec<f64>, ranges: Vec<f64>) -> Self {
        Self { targets, means, ranges, is_array: false }
    }

    pub(super) fn new(context: &Context, detail: &'a Detail, training: &Table) -> Result<Self> {
        let (targets, is_array) = (detail.targets.as_slice(), detail.has_array_target());
        let range = |values: &[f64]| {
            let (low, high) = extent(values.iter().copied());
            high - low
        };
        if is_array {
            let means = samples::mean_array(context, training, &targets[0])?;
            let first = samples::array(context, training.column(&targets[0])?.cell(0))?;
            return Ok(Self {
                targets,
                ranges: vec![range(&[first, means.clone()].concat()); means.len()],
                means,
                is_array,
            });
        }
        let columns = columns_of(training, targets)?;
        let (means, ranges) = columns.iter().map(|values| (verdict::mean(values), range(values))).unzip();
        Ok(Self { targets, means, ranges, is_array })
    }

    pub fn judge(&self, context: &Context, table: &Table, answers: &Answers, units: &Units) -> Result<Finding> {
        if self.is_array {
            return self.judge_arrays(context, table, answers, units);
        }
        let observed = columns_of(table, self.targets)?;
        let trivial: Answers = self.means.iter().map(|&mean| vec![mean; table.rows()]).collect();
        let scores_of = |chosen: std::ops::Range<usize>| {
            let [observed, answers, trivial] = [&observed, answers, &trivial]
                .map(|all| all[chosen.clone()].iter().map(Vec::as_slice).collect::<Vec<_>>());
            verdict::scores_against(&observed, &answers, units, &trivial)
        };
        let mut scores = scores_of(0..self.targets.len())?;
        let mut notes = vec!["The baseline predicts the training rows' mean.".to_owned()];
        let mut figures = Vec::new();
        for (index, target) in self.targets.iter().enumerate() {
            let own = if self.targets.len() == 1 { scores.clone() } else { scores_of(index..index + 1)? };
            let mut figure =
                Figure::predicted_against_observed(target, &observed[index], &answers[index], error_in(&own));
            if self.targets.len() > 1 {
                figure.name += &format!("_{}", index + 1);
                scores.extend(
                    own.into_iter().map(|score| Score { name: study::metric_of(&score.name, target), ..score }),
                );
            }
            figures.extend((index < MOST_FIGURES).then_some(figure));
        }
        if self.targets.len() > 1 {
            notes.push(
                "A metric with no target in brackets is the mean over the targets, and max_abs_error their largest."
                    .to_owned(),
            );
        }
        Ok(Finding { evaluation: Evaluation { scores, notes, ..Evaluation::default() }, figures, ..Finding::default() })
    }

    fn judge_arrays(&self, context: &Context, table: &Table, answers: &Answers, units: &Units) -> Result<Finding> {
        let column = table.column(&self.targets[0])?;
        let observed = |row: usize| samples::array(context, column.cell(row));
        let predicted = |row: usize| Ok(answers.iter().map(|element| element[row]).collect());
        let scores = verdict::array_scores(table.rows(), observed, predicted, units, &self.means)?;
        let mut random = verdict::Random::new(0);
        let mut drawn = (Vec::new(), Vec::new());
        for row in 0..table.rows().min(200) {
            let (values, answer): (Vec<f64>, Vec<f64>) = (observed(row)?, predicted(row)?);
            drawn.extend((0..10).map(|_| random.below(values.len())).map(|element| (values[element], answer[element])));
        }
        let mut figure = Figure::predicted_against_observed(&column.name, &drawn.0, &drawn.1, error_in(&scores));
        figure.caption =
            figure.caption.replace("each test row", "each of ten elements, drawn at random, of the test arrays");
        let notes = vec!["Errors are over all elements. R² and the baseline use the mean array, so a pattern that all samples share earns nothing.".to_owned()];
        Ok(Finding {
            evaluation: Evaluation { scores, notes, ..Evaluation::default() },
            figures: vec![figure],
            ..Finding::default()
        })
    }
}

impl Reader for Quantities<'_> {
    fn read(&self, prediction: &Prediction, rows: usize) -> Result<Answers> {
        if prediction.columns.len() != self.means.len() {
            return Err(match self.targets {
                _ if self.is_array => invalid(
                    "The predictor's arrays are not the size of the target's.",
                    "Return a matrix with one flattened array for each row.",
                ),
                [_] => invalid(
                    "The predictor did not return exactly one column.",
                    "Return one finite number for each row.",
                ),
                _ => invalid(
                    "The predictor did not return one column for each target.",
                    "Return a frame with the targets' names as its columns.",
                ),
            });
        }
        // A frame that has the targets' names is read by them, and anything else in the contract's order.
        let by_name = |target| {
            prediction.names.as_ref()?.iter().position(|name| name == target).filter(|&at| at < self.means.len())
        };
        let order = self.targets.iter().map(by_name).collect::<Option<Vec<_>>>().filter(|_| !self.is_array);
        let columns =
            order.unwrap_or_else(|| (0..self.means.len()).collect()).into_iter().map(|at| &prediction.columns[at]);
        columns.map(|values| check_length(values, rows).and_then(|()| numbers(values))).collect()
    }

    fn range(&self, column: usize) -> f64 {
        self.ranges[column]
    }
}

fn columns_of(table: &Table, targets: &[String]) -> Result<Answers> {
    targets.iter().map(|target| Ok(table.column(target)?.numbers(&all_rows(table)))).collect()
}

pub(super) fn error_in(scores: &[Score]) -> Option<f64> {
    scores.iter().find(|score| score.name == "rmse").map(|score| score.value)
}
