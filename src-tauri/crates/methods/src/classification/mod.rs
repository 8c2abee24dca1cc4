//! `evaluate.classification`: a predictor of classes, and of their probabilities.

use jobs::Prediction;
use serde_json::Value;
use study::{Criterion, Evaluation, Result};
use verdict::{Classes, Classified, Table, Units};

use models::{Layer, Mark, Plot, Purpose};
use report::Figure;

use crate::holdout::predictor::{Answers, Reader, check_length, invalid};
use crate::holdout::{self, Detail, prediction};
use crate::method::{Finding, Method, Preview};
use crate::tables::{Desk, Sources, apart};
use async_trait::async_trait;
use engine::Context;
use indexmap::IndexMap;
use jobs::Program;
use report::Grid;
use study::Failure;
use study::{Attachment, Contract, Preparation};
use study::{Candidate, Stage};

/// The report's table and figure show up to this many classes.
const MOST_SHOWN: usize = 12;

pub(crate) struct Classification;

#[async_trait]
impl Method for Classification {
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
    let classes = detail.classes.as_ref().ok_or_else(|| Failure::internal("A classification lacks its classes."))?;
    let labels = Labels::new(classes, &detail.targets[0], &desk.contract.goals());
    let training = labels.codes_in(&detail.training.read_where(desk, &|name| detail.is_target(name))?)?;
    prediction::judge(desk, &detail, asked, &labels, |table, answers, units| {
        labels.judge(table, answers, units, &training)
    })
}

/// Reads a column of class numbers, followed by a column of probabilities for each class if there are any.
pub(crate) struct Labels<'a> {
    classes: &'a Classes,
    target: &'a str,
    needs_probabilities: bool,
}

fn label(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl<'a> Labels<'a> {
    pub fn new(classes: &'a Classes, target: &'a str, criteria: &[Criterion]) -> Self {
        let needs_probabilities =
            criteria.iter().any(|criterion| ["roc_auc", "log_loss"].contains(&criterion.metric.as_str()));
        Self { classes, target, needs_probabilities }
    }

    pub fn codes_in(&self, table: &Table) -> Result<Vec<usize>> {
        self.classes.codes_in(table.column(self.target)?)
    }

    pub fn judge(&self, table: &Table, answers: &Answers, units: &Units, training: &[usize]) -> Result<Finding> {
        let (target, observed) = (table.column(self.target)?, self.codes_in(table)?);
        let names: Vec<String> = self.classes.names.iter().map(|name| target.meaning.level(name)).collect();
        let predicted: Vec<usize> = answers[0].iter().map(|&code| code as usize).collect();
        let probabilities = Some(&answers[1..]).filter(|columns| !columns.is_empty());
        let classified = Classified { classes: names.len(), observed: &observed, predicted: &predicted, probabilities };
        let scores = classified.scores(units, training)?;
        let notes = vec![
            "The baseline names the commonest training class or guesses by the classes' frequencies, whichever scores better."
                .to_owned(),
        ];

        let confusion = classified.confusion();
        let size = |class: usize| confusion[class].iter().sum::<usize>();
        let untested = (0..names.len()).filter(|&class| size(class) == 0).count();
        let doubt =
            format!("{untested} of the {} classes have no scored row, so the scores say nothing of them.", names.len());
        let shown = || (0..names.len()).take(MOST_SHOWN);
        let among =
            if names.len() > MOST_SHOWN { format!(", for the first {MOST_SHOWN} classes") } else { String::new() };
        let mut header = vec!["Observed"];
        header.extend(shown().map(|class| names[class].as_str()));
        let rows = shown().map(|class| {
            [names[class].clone()].into_iter().chain(shown().map(|other| confusion[class][other].to_string())).collect()
        });
        let recalls = shown().map(|class| (class as f64, confusion[class][class] as f64 / size(class) as f64));
        let guessing = Layer::level(1.0 / names.len() as f64, &[-0.5, shown().count() as f64 - 0.5]);
        let plot = Plot::new(
            Purpose::Effect,
            &format!("Correct predictions of {} by class", target.title()),
            &format!("The recall of each class on the test rows{among}. The dashed line marks guessing."),
            [&format!("Observed {}", target.title()), "Share predicted correctly"],
            vec![Layer::new("", Mark::Intervals, recalls), guessing],
        );
        let figure =
            Figure::new("recall", Plot { categories: shown().map(|class| names[class].clone()).collect(), ..plot });
        Ok(Finding {
            evaluation: Evaluation {
                scores,
                notes,
                calibration: probabilities
                    .map(|it| verdict::calibration(&observed, it, units.count()))
                    .unwrap_or_default(),
                doubts: (untested > 0).then_some(doubt).into_iter().collect(),
                ..Evaluation::default()
            },
            figures: vec![figure],
            tables: vec![Grid::new(
                format!("Rows by observed class, with a column for each predicted class{among}."),
                &header,
                rows,
            )],
            ..Finding::default()
        })
    }
}

impl Reader for Labels<'_> {
    fn read(&self, prediction: &Prediction, rows: usize) -> Result<Answers> {
        const HINT: &str = "Define predict_proba(frame), which returns a frame with the classes as its columns.";
        let [values] = prediction.columns.as_slice() else {
            return Err(invalid(
                "The predictor did not return exactly one column.",
                "Return one of the target's classes for each row.",
            ));
        };
        check_length(values, rows)?;
        let labels: Vec<String> = values.iter().map(label).collect();
        let mut answers =
            vec![self.classes.codes(labels.iter().map(String::as_str))?.into_iter().map(|code| code as f64).collect()];
        let Some(probabilities) = &prediction.probabilities else {
            return if self.needs_probabilities {
                Err(invalid("The criteria need probabilities, and the predictor gave none.", HINT))
            } else {
                Ok(answers)
            };
        };
        check_length(&probabilities.rows, rows)?;
        // A class that the predictor never met has no column, and so no probability.
        answers.resize(1 + self.classes.names.len(), vec![0.0; rows]);
        for (index, class) in probabilities.classes.iter().enumerate() {
            let class = self
                .classes
                .find(&label(class))
                .ok_or_else(|| invalid("A column of predict_proba is not one of the classes.", HINT))?;
            answers[1 + class] =
                probabilities.rows.iter().map(|row| row.get(index).copied().flatten().unwrap_or(f64::NAN)).collect();
        }
        let total = |row: usize| answers[1..].iter().map(|column| column[row]).sum::<f64>();
        if (0..rows).any(|row| total(row).is_nan()) {
            return Err(invalid("predict_proba returned NaN.", HINT));
        }
        Ok(answers)
    }

    fn range(&self, _: usize) -> f64 {
        1.0
    }
}
