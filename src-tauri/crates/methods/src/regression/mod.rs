//! `evaluate.regression`: a predictor of one number, of several, or of an array.

use jobs::Prediction;
use study::{Evaluation, Result, Score};
use verdict::{Table, Units, extent};

use engine::Context;
use report::Figure;

use crate::holdout::predictor::{Answers, Reader, check_length, invalid, numbers};
use crate::holdout::samples;
use crate::holdout::{self, Detail, prediction};
use crate::method::{Finding, Method, Preview};
use crate::tables::{Desk, Sources, all_rows, apart};
use async_trait::async_trait;
use indexmap::IndexMap;
use jobs::Program;
use study::{Attachment, Contract, Preparation};
use study::{Candidate, Stage};

/// With more targets than this, only the first get a figure.
const MOST_FIGURES: usize = 6;
/// The medians of an array's elements come from as many training arrays as hold this many numbers.
const MOST_SAMPLED_NUMBERS: usize = 10_000_000;
pub(crate) const BASELINE: &str =
    "The baseline predicts the training rows' mean, median or midrange, whichever scores best.";

pub(crate) struct Regression;

#[async_trait]
impl Method for Regression {
    fn settle(&self, contract: &mut Contract, inputs: &IndexMap<String, Attachment>) -> Result<()> {
        holdout::settle(contract, inputs)
    }

    fn preview(&self, sources: &Sources) -> Result<Preview> {
        sources.apart(holdout::preview, ())
    }

    async fn prepare(&self, context: &Context) -> Result<Preparation> {
        apart(context, prediction::seal, ())
    }

    fn standard_program(&self, context: &Context) -> Result<Program> {
        prediction::standard_models(context)
    }

    async fn evaluate(&self, context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding> {
        prediction::evaluate(context, candidate, stage, score).await
    }
}

pub(crate) fn score(desk: &Desk, asked: prediction::Asked) -> Result<Finding> {
    let detail = Detail::at(desk)?;
    let quantities = Quantities::new(desk, &detail)?;
    prediction::judge(desk, &detail, asked, &quantities, |table, answers, units| {
        quantities.judge(table, answers, units)
    })
}

pub(crate) struct Quantities<'a> {
    targets: &'a [String],
    /// The baselines of each target, or of each element of the array.
    constants: Vec<[f64; 3]>,
    ranges: Vec<f64>,
    /// Where the target's arrays are, if it has any.
    arrays: Option<&'a Desk>,
}

impl<'a> Quantities<'a> {
    pub fn known(targets: &'a [String], means: Vec<f64>, ranges: Vec<f64>) -> Self {
        Self { targets, constants: means.into_iter().map(|mean| [mean; 3]).collect(), ranges, arrays: None }
    }

    pub fn new(desk: &'a Desk, detail: &'a Detail) -> Result<Self> {
        let training = &detail.training.read_where(desk, &|name| detail.is_target(name))?;
        let (targets, is_array) = (detail.targets.as_slice(), detail.has_array_target());
        let range = |values: &[f64]| {
            let (low, high) = extent(values.iter().copied());
            high - low
        };
        if is_array {
            let means = samples::mean_array(desk, training, &targets[0])?;
            let (column, step) =
                (training.column(&targets[0])?, (training.rows() * means.len()).div_ceil(MOST_SAMPLED_NUMBERS));
            let sampled = (0..training.rows()).step_by(step.max(1)).map(|row| samples::array(desk, column.cell(row)));
            let sampled = sampled.collect::<Result<Vec<_>>>()?;
            let constants = |(element, &mean): (usize, &f64)| {
                let [_, median, midrange] =
                    verdict::best_constants(&sampled.iter().map(|array| array[element]).collect::<Vec<_>>());
                [mean, median, midrange]
            };
            return Ok(Self {
                targets,
                constants: means.iter().enumerate().map(constants).collect(),
                ranges: vec![range(&[sampled[0].as_slice(), &means].concat()); means.len()],
                arrays: Some(desk),
            });
        }
        let columns = columns_of(training, targets)?;
        let (constants, ranges) = columns.iter().map(|values| (verdict::best_constants(values), range(values))).unzip();
        Ok(Self { targets, constants, ranges, arrays: None })
    }

    pub fn judge(&self, table: &Table, answers: &Answers, units: &Units) -> Result<Finding> {
        if let Some(desk) = self.arrays {
            return self.judge_arrays(desk, table, answers, units);
        }
        let observed = columns_of(table, self.targets)?;
        let scores_of = |chosen: std::ops::Range<usize>| {
            let [observed, answers] =
                [&observed, answers].map(|all| all[chosen.clone()].iter().map(Vec::as_slice).collect::<Vec<_>>());
            verdict::scores_against_constants(&observed, &answers, units, &self.constants[chosen])
        };
        let mut scores = scores_of(0..self.targets.len())?;
        let mut notes = vec![BASELINE.to_owned()];
        let mut figures = Vec::new();
        for (index, target) in self.targets.iter().enumerate() {
            let own = if self.targets.len() == 1 { scores.clone() } else { scores_of(index..index + 1)? };
            let mut figure = Figure::predicted_against_observed(
                &table.column(target)?.title(),
                "the test rows",
                [&observed[index], &answers[index]],
                error_in(&own),
            );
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
        let margin = |(observed, predicted): (&Vec<f64>, &Vec<f64>)| {
            let errors: Vec<_> = observed.iter().zip(predicted).map(|(seen, guess)| seen - guess).collect();
            verdict::margin(&errors, units).min(f64::MAX)
        };
        let (margins, doubts) =
            (observed.iter().zip(answers).map(margin).collect(), constant_targets(table, self.targets)?);
        let evaluation = Evaluation { scores, notes, doubts, margins, ..Evaluation::default() };
        Ok(Finding { evaluation, figures, ..Finding::default() })
    }

    fn judge_arrays(&self, desk: &Desk, table: &Table, answers: &Answers, units: &Units) -> Result<Finding> {
        let column = table.column(&self.targets[0])?;
        let observed = |row: usize| samples::array(desk, column.cell(row));
        let predicted = |row: usize| Ok(answers.iter().map(|element| element[row]).collect());
        let scores = verdict::array_scores(table.rows(), observed, predicted, units, &self.constants)?;
        let mut random = verdict::Random::new(0);
        let mut drawn = (Vec::new(), Vec::new());
        for row in 0..table.rows().min(200) {
            let (values, answer): (Vec<f64>, Vec<f64>) = (observed(row)?, predicted(row)?);
            drawn.extend((0..10).map(|_| random.below(values.len())).map(|element| (values[element], answer[element])));
        }
        let points = "elements of the test arrays, ten of each, drawn at random";
        let figure =
            Figure::predicted_against_observed(&column.title(), points, [&drawn.0, &drawn.1], error_in(&scores));
        let notes = vec!["Errors are over all elements. R² is measured against the mean array, so a pattern that all samples share earns nothing.".to_owned(), BASELINE.to_owned()];
        Ok(Finding {
            evaluation: Evaluation {
                scores,
                notes,
                doubts: constant_targets(table, self.targets)?,
                ..Evaluation::default()
            },
            figures: vec![figure],
            ..Finding::default()
        })
    }
}

impl Reader for Quantities<'_> {
    fn read(&self, prediction: &Prediction, rows: usize) -> Result<Answers> {
        if prediction.columns.len() != self.constants.len() {
            return Err(match self.targets {
                _ if self.arrays.is_some() => invalid(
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
            prediction.names.as_ref()?.iter().position(|name| name == target).filter(|&at| at < self.constants.len())
        };
        let order = self.targets.iter().map(by_name).collect::<Option<Vec<_>>>().filter(|_| self.arrays.is_none());
        let columns =
            order.unwrap_or_else(|| (0..self.constants.len()).collect()).into_iter().map(|at| &prediction.columns[at]);
        columns.map(|values| check_length(values, rows).and_then(|()| numbers(values))).collect()
    }

    fn range(&self, column: usize) -> f64 {
        self.ranges[column]
    }
}

pub(crate) fn columns_of(table: &Table, targets: &[String]) -> Result<Answers> {
    targets.iter().map(|target| Ok(table.column(target)?.numbers(&all_rows(table)))).collect()
}

/// A doubt for each target that has one value in all the scored rows. Equal arrays have equal paths.
pub(crate) fn constant_targets(table: &Table, targets: &[String]) -> Result<Vec<String>> {
    let (rows, columns) = (all_rows(table), targets.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?);
    let constant = columns.into_iter().filter(|column| column.levels(&rows).count == 1);
    Ok(constant.map(|column| constant_target(&column.name)).collect())
}

pub(crate) fn constant_target(name: &str) -> String {
    format!(
        "\"{name}\" is the same in every scored row, so R² has no meaning, and nothing shows that its changes are predicted."
    )
}

pub(crate) fn error_in(scores: &[Score]) -> Option<f64> {
    scores.iter().find(|score| score.name == "rmse").map(|score| score.value)
}
