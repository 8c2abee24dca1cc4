//! `evaluate.formula`: a candidate proposes a formula. The runtime fits it to the training rows and scores it on sealed ones.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::json;
use study::{Candidate, Code, Evaluation, Failure, FitInputs, Result, Score, Stage, StorageContext};
use verdict::{Fitting, Table};

use engine::Context;
use report::Figure;

use crate::fit;
use crate::holdout::predictor::invalid;
use crate::holdout::{self, Detail, Goal, Judged};
use crate::method::{Finding, Method, Preview};
use crate::method::{MayGoOn, pretty};
use crate::regression::{BASELINE, constant_targets, error_in};
use crate::tables::{Desk, Sources, all_rows, apart, apart_while};
use async_trait::async_trait;
use engine::Outputs;
use study::Step;
use study::{Attachment, Contract, Preparation};
use tokio::task::block_in_place;

const FILE: &str = "formula.json";
/// With more, it is a model in disguise and no longer something to read.
const MOST_PARAMETERS: usize = 12;
const LARGEST_FILE: u64 = 1 << 16;
const HINT: &str =
    "Write {\"formula\": \"a*exp(-b*x)\", \"start\": {\"a\": 1, \"b\": 0.1}}, with a first guess for every parameter.";

pub(crate) struct Formula;

#[async_trait]
impl Method for Formula {
    fn settle(&self, contract: &mut Contract, inputs: &IndexMap<String, Attachment>) -> Result<()> {
        holdout::settle(contract, inputs)
    }

    fn preview(&self, sources: &Sources) -> Result<Preview> {
        sources.apart(holdout::preview, ())
    }

    async fn prepare(&self, context: &Context) -> Result<Preparation> {
        apart(context, seal, ())
    }

    fn compute(&self, context: &Context, step: &Step, may_go_on: MayGoOn) -> Option<Result<Outputs>> {
        (step.capability.as_deref() == Some(study::FORMULA_SEARCH)).then(|| apart_while(context, search, (), may_go_on))
    }

    async fn evaluate(&self, context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding> {
        let asked = (block_in_place(|| proposed(context, candidate))?, candidate.outputs.clone(), stage);
        apart_while(context, score, asked, &|| context.may_go_on())
            .map_err(|failure| if failure.code == Code::JobTimeout { blame(failure) } else { failure })
    }
}

pub(crate) fn seal(desk: &Desk, (): ()) -> Result<Preparation> {
    let (brief, standard) = ("prompts/formula_brief.txt", study::FORMULA_SEARCH);
    holdout::seal(desk, &Goal { brief, standard, product: FILE, most_parameters: Some(MOST_PARAMETERS) })
}

/// For a failure that speaks of the formula and of training rows only.
fn blame(failure: Failure) -> Failure {
    invalid(failure.message, &failure.hint)
}

#[derive(Deserialize)]
struct Proposed {
    formula: String,
    start: IndexMap<String, f64>,
}

/// `formula.search`: the best of the usual laws.
pub(crate) fn search(desk: &Desk, (): ()) -> Result<Outputs> {
    let detail = Detail::at(desk)?;
    let features = detail
        .features
        .iter()
        .map(|feature| feature.name.as_str())
        .filter(|name| detail.group.as_deref() != Some(name));
    let best = verdict::find_formula(
        &detail.training.read(desk)?,
        &detail.targets[0],
        &features.collect::<Vec<_>>(),
        MOST_PARAMETERS,
    )?;
    Ok(vec![(FILE.to_owned(), pretty(&json!({"formula": best.formula, "start": best.start}))?.into_bytes())])
}

fn proposed(context: &Context, candidate: &Candidate) -> Result<FitInputs> {
    let file =
        context.history.outputs_of(candidate).find(|file| file.name == FILE).filter(|file| file.size <= LARGEST_FILE);
    let bytes = file.map(|file| context.blobs().read(&file.blob())).transpose()?.unwrap_or_default();
    let Proposed { formula, start } =
        serde_json::from_slice(&bytes).map_err(|cause| invalid(format!("{FILE} cannot be read: {cause}."), HINT))?;
    if start.len() > MOST_PARAMETERS {
        return Err(invalid(format!("The formula has more than {MOST_PARAMETERS} parameters."), "Find a simpler one."));
    }
    Ok(FitInputs { formula, start, ..FitInputs::default() })
}

/// `outputs` are the candidate's artifacts.
pub(crate) fn score(desk: &Desk, (proposed, outputs, stage): (FitInputs, Vec<String>, Stage)) -> Result<Finding> {
    let detail = Detail::at(desk)?;
    let (y, training) = (&detail.targets[0], detail.training.read(desk)?);
    let inputs = FitInputs { unit: detail.group.clone(), y: y.clone(), ..proposed };
    let fitting = Fitting::new(&training, &inputs).map_err(blame)?;
    let fit = fitting.fit().map_err(blame)?;
    let is_needed = |name: &str| name == y || fitting.formula.columns.iter().any(|column| column == name);
    let judged = Judged::read(desk, &detail, stage, &is_needed)?;
    let (table, units) = (&judged.table, &judged.units);

    let targets = |table: &Table| Ok(table.column(y)?.numbers(&all_rows(table)));
    let (observed, known): (Vec<f64>, Vec<f64>) = (targets(table)?, targets(&training)?);
    let (complete, mut predicted) =
        (table.complete_rows(&fitting.formula.columns)?, vec![verdict::mean(&known); table.rows()]);
    for (&row, value) in complete.iter().zip(fitting.predict(&fit, table, &complete)?) {
        predicted[row] = value;
    }
    if !predicted.iter().all(|value| value.is_finite()) {
        return Err(invalid(
            "The formula has no finite value in some of the scored rows.",
            "Keep it defined a little beyond the training rows.",
        ));
    }
    let mut finding = judged.finding(|table, rows, units| {
        let (observed, predicted) = (&observed[rows.clone()], &predicted[rows]);
        let mut scores = verdict::regression_scores(observed, predicted, units, &known)?;
        let value = inputs.start.len() as f64;
        scores.push(Score { name: "parameters".to_owned(), value, low: None, high: None, baseline: None });
        Ok(Finding {
            figures: vec![Figure::predicted_against_observed(
                &table.column(y)?.title(),
                "the test rows",
                [observed, predicted],
                error_in(&scores),
            )],
            evaluation: Evaluation {
                scores,
                doubts: constant_targets(table, &detail.targets)?,
                ..Evaluation::default()
            },
            tables: vec![fit::parameter_table(&fit)],
            ..Finding::default()
        })
    })?;
    let mut notes = vec![
        format!("The formula is {y} = {}.", inputs.formula),
        format!(
            "It was fitted to the training rows, and scored on {} rows that no candidate was given. Intervals are over {} independent units.",
            judged.own,
            units.count()
        ),
        "Other formulas may fit as well, and the parameters' intervals take this one as given.".to_owned(),
        BASELINE.to_owned(),
    ];
    let lacking = table.rows() - complete.len();
    notes.extend(
        (lacking > 0)
            .then(|| format!("{lacking} scored rows lack a value that the formula needs, and got the training mean.")),
    );
    notes.extend(fit.doubts.iter().cloned());
    if stage == Stage::Test {
        let parents = outputs.into_iter().chain([detail.training.artifact.clone()]).collect();
        desk.keep("fit.json", "output", parents, |file| {
            serde_json::to_writer_pretty(file, &fit).storage("keep a fit")
        })?;
    }
    finding.evaluation.notes.splice(..0, notes);
    Ok(finding)
}
