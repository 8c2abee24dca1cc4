//! `evaluate.forecast`: a predictor that is called at successive origins, with only the history known then.

use std::path::PathBuf;

use jobs::{Prediction, Program};
use serde::{Deserialize, Serialize};
use serde_json::json;
use study::{Candidate, Code, Evaluation, Failure, Preparation, Result, RowCounts, Stage, Step, rounded, with_digits};
use tokio::task::block_in_place;
use verdict::{Series, Table, Timeline};

use engine::Context;
use models::{Layer, Mark, Plot, Purpose};
use report::Figure;

use crate::holdout::asking::{Batch, Features, numbered};
use crate::holdout::predictor::{ask, files_of, invalid, numbers};
use crate::holdout::{self, expected_intervals, holdout_of};
use crate::method::{Finding, Method, Preview};
use crate::regression::constant_target;
use crate::sealing::{self, Sealed};
use crate::tables::{Desk, Feature, Sources, Stored, apart, brief_and_sample, describe_all, looks};
use async_trait::async_trait;
use indexmap::IndexMap;
use report::Grid;
use study::{Attachment, Contract};

/// Each origin costs a call with the whole history, so both are bounded.
const MOST_ORIGINS: usize = 500;
const LONGEST_HISTORY: usize = 10_000;

#[derive(Serialize, Deserialize)]
struct Detail {
    file: String,
    targets: [String; 1],
    time: String,
    horizon: usize,
    season: Option<usize>,
    /// Every column, the target too.
    features: Vec<Feature>,
    series: Stored,
    /// The times keep to no step, so the horizon could only count rows.
    #[serde(default)]
    is_uneven: bool,
}

/// A table with a row for each step of time.
struct Prepared {
    table: Table,
    series: Series,
    notes: Vec<String>,
    is_uneven: bool,
    fingerprint: String,
}

pub(crate) struct Forecast;

#[async_trait]
impl Method for Forecast {
    fn settle(&self, contract: &mut Contract, inputs: &IndexMap<String, Attachment>) -> Result<()> {
        holdout::settle(contract, inputs)
    }

    fn preview(&self, sources: &Sources) -> Result<Preview> {
        sources.apart(preview, ())
    }

    async fn prepare(&self, context: &Context) -> Result<Preparation> {
        apart(context, seal, ())
    }

    fn standard_program(&self, context: &Context) -> Result<Program> {
        standard_models(context)
    }

    async fn evaluate(&self, context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding> {
        evaluate(context, candidate, stage).await
    }
}

fn series_of(sources: &Sources) -> Result<Prepared> {
    let holdout = holdout_of(sources.contract)?;
    let clean = sources.clean(&holdout.input)?;
    let fingerprint = looks::of_table(&clean);
    let (table, mut notes) = sources.changed(&holdout.input, clean)?;
    let (time, horizon) = (holdout.by.as_deref().unwrap_or_default(), holdout.horizon.unwrap_or_default());
    let (table, absent) = verdict::with_absent_times(table, time)?;
    notes.extend(absent.filter(|&absent| absent > 0).map(|absent| {
        format!("{absent} steps of \"{time}\" have no row. They became empty rows, so that the horizon counts time.")
    }));
    let series = Series::new(&table, &holdout.target.names()[0], time, horizon, holdout.season)?;
    notes.push(format!(
        "In order of \"{time}\", {} rows are for training, {} for validation, and the last {} are sealed for the test. The parts \
         lie a horizon apart.",
        series.train.len(),
        series.validation.len(),
        series.test.len()
    ));
    let baselines = "the last value, the mean so far and the median of the training rows";
    notes.push(match series.season {
        Some(season) => format!("The baselines are the last season, of {season} rows, {baselines}."),
        None => format!("The training rows show no season, so the baselines are {baselines}."),
    });
    let unscored = table.rows() - series.scored(&(0..series.rows.len())).len();
    notes.extend(
        (unscored > 0).then(|| format!("Rows that are not scored for having no time or no value: {unscored}.")),
    );
    Ok(Prepared { table, series, notes, is_uneven: absent.is_none(), fingerprint })
}

fn positions(series: &Series, stage: Stage) -> Vec<usize> {
    let mut scored = series.scored(if stage == Stage::Test { &series.test } else { &series.validation });
    // Drawn at random, since a regular stride could keep step with the season.
    verdict::Random::new(0).shuffle(&mut scored);
    scored.truncate(MOST_ORIGINS);
    scored.sort_unstable();
    scored
}

pub(crate) fn preview(desk: &Desk, (): ()) -> Result<Preview> {
    let sources = &desk.sources();
    let (holdout, Prepared { series, notes: mut words, .. }) = (holdout_of(sources.contract)?, series_of(sources)?);
    let (target, file) = (&holdout.target.names()[0], &sources.attachments[holdout.input.as_str()].name);
    words.insert(
        0,
        format!(
            "Forecast \"{target}\" in {file} {} rows ahead, from the history known at each origin.",
            series.horizon
        ),
    );
    words.extend(expected_intervals(sources.contract, |_| {
        positions(&series, Stage::Test).len().min(series.test.len().div_ceil(series.horizon))
    }));
    Ok(Preview { words, ..Preview::default() })
}

pub(crate) fn seal(desk: &Desk, (): ()) -> Result<Preparation> {
    let sources = desk.sources();
    let (holdout, Prepared { table, series, mut notes, is_uneven, fingerprint }) =
        (holdout_of(sources.contract)?, series_of(&sources)?);
    let (targets, (training, hidden)) = (holdout.target.names(), series.rows.split_at(series.train.end));
    let detail = Detail {
        file: format!("{}.csv", holdout.input),
        targets: [targets[0].clone()],
        time: holdout.by.clone().unwrap_or_default(),
        horizon: series.horizon,
        season: series.season,
        features: describe_all(&table, &[], training),
        series: Stored::keep_clean(desk, &holdout.input, &table)?,
        is_uneven,
    };
    let given = Stored::keep(
        desk,
        &format!("{}.training.csv", holdout.input),
        &table,
        training,
        vec![detail.series.artifact.clone()],
    )?;
    let mut job_inputs = Vec::from(given.give(desk, [&holdout.input, "training"], &table, training)?);
    let sealed = Sealed { input: &holdout.input, folders: &[], table: &table, targets, rows: hidden };
    job_inputs.extend(sealing::prepare_others(desk, Some(&sealed), &mut notes)?);
    let facts = json!({
        "file": detail.file,
        "original": sources.attachments[holdout.input.as_str()].name,
        "time": detail.time,
        "horizon": detail.horizon,
        "season": detail.season,
        "history": LONGEST_HISTORY,
    });
    let (brief, sample) = brief_and_sample(
        "prompts/forecast_brief.txt",
        facts,
        &table,
        &describe_all(&table, targets, training),
        targets,
        training,
    )?;
    let (validation, test) = (series.validation.len(), series.test.len());
    Ok(Preparation {
        notes,
        rows: Some(RowCounts {
            training: training.len(),
            validation,
            test,
            set_aside: table.rows() - training.len() - validation - test,
        }),
        fingerprint: Some(looks::of_rows(&table, &series.rows[series.test.clone()])?),
        table: Some(fingerprint),
        job_inputs,
        standard: Some(Step { capability: Some(study::TABLE_TRAIN.to_owned()), ..Step::default() }),
        product: Some(jobs::PREDICTOR_FILE.to_owned()),
        brief,
        sample,
        detail: json!(detail),
    })
}

impl Detail {
    fn of(detail: &serde_json::Value) -> Result<Self> {
        Self::deserialize(detail).map_err(Failure::internal)
    }

    fn series_in(&self, table: &Table) -> Result<Series> {
        Series::new(table, &self.targets[0], &self.time, self.horizon, self.season)
    }
}

fn standard_models(context: &Context) -> Result<Program> {
    let Detail { file, targets: [target], time, horizon, season, .. } = Detail::of(&context.preparation()?.detail)?;
    let arguments = json!({"table": file, "target": target, "time": time, "horizon": horizon, "season": season});
    Ok(Program::Builtin { name: "forecast.train".to_owned(), arguments })
}

async fn evaluate(context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding> {
    let (scratch, predictor) = (context.blobs().scratch()?, block_in_place(|| files_of(context, candidate))?);
    let [scored, beyond]: [Vec<Batch>; 2] = apart(context, pose, (stage, scratch.path().to_owned()))?;
    // The forecast beyond the last row has jobs of its own, which are shown every row and so can have no part in a score.
    let ask = |batches| ask(context, candidate, &predictor, batches, false);
    let (asked, asked_beyond) = tokio::join!(ask(&scored), ask(&beyond));
    asked?;
    apart(context, score, (stage, scored, asked_beyond.map(|()| beyond)))
}

/// Writes the questions from the scored origins, and in a final test those beyond the last row.
pub(crate) fn pose(desk: &Desk, (stage, folder): (Stage, PathBuf)) -> Result<[Vec<Batch>; 2]> {
    let detail = Detail::of(&desk.run()?.detail)?;
    let table = detail.series.read(desk)?;
    let series = detail.series_in(&table)?;
    let names: Vec<String> = table.columns().iter().map(|column| column.name.clone()).collect();
    let longest = LONGEST_HISTORY.max(2 * series.season.unwrap_or(0));
    let batches = |title: &str, positions: &[usize]| -> Result<Vec<Batch>> {
        let known = positions.iter().map(|position| position + 1 - series.horizon);
        let histories: Vec<_> = known.map(|known| known.saturating_sub(longest)..known).collect();
        // The columns' types are taken from these rows too, so they end at the last origin.
        let rows = &series.rows[..histories[histories.len() - 1].end];
        let features = Features::new(&table, &names).typed_by(&table, rows.iter().copied())?;
        // Histories overlap, and a batch holds all the rows from the start of its first to the end of its last.
        let stride = features.batch_rows(rows, 0)?.max(longest);
        let first = histories[0].start;
        let parts: Vec<_> =
            histories.chunk_by(|a, b| (a.start - first) / stride == (b.start - first) / stride).collect();
        let batch = |(index, part): (usize, &&[std::ops::Range<usize>])| {
            let (start, end) = (part[0].start, part[part.len() - 1].end);
            let calls = part.iter().map(|history| history.start - start..history.end - start).collect();
            features.batch(numbered(title, index, parts.len()), &rows[start..end], calls, &folder)
        };
        parts.iter().enumerate().map(batch).collect()
    };
    let positions = positions(&series, stage);
    let beyond = (stage == Stage::Test).then(|| batches("beyond the last row", &positions_beyond(&series)));
    Ok([batches(&format!("from {} origins", positions.len()), &positions)?, beyond.transpose()?.unwrap_or_default()])
}

pub(crate) fn score(desk: &Desk, (stage, scored, beyond): (Stage, Vec<Batch>, Result<Vec<Batch>>)) -> Result<Finding> {
    let detail = Detail::of(&desk.run()?.detail)?;
    let table = detail.series.read_where(desk, &|name| name == detail.time || name == detail.targets[0])?;
    let series = detail.series_in(&table)?;
    let steps = |batches: Vec<Batch>| {
        let answers = batches.iter().map(Batch::answers).collect::<Result<Vec<_>>>()?;
        answers.iter().flatten().map(|answer| steps_in(answer, series.horizon)).collect::<Result<Vec<_>>>()
    };
    let predicted: Vec<_> = steps(scored)?.iter().map(|steps| steps[steps.len() - 1]).collect();
    let (positions, timeline) = (positions(&series, stage), Timeline::new(table.column(&detail.time)?, &series.rows));
    let mut finding = judge(&detail, &series, &timeline, &positions, &predicted)?;
    let (figure, evaluation) = (&mut finding.figures[0].plot, &mut finding.evaluation);
    (figure.x, figure.y) = (table.column(&detail.time)?.title(), table.column(&detail.targets[0])?.title());
    figure.title = format!("Forecasts of {}", figure.y);
    if stage == Stage::Validation {
        return Ok(finding);
    }
    evaluation.doubts.extend(verdict::too_few_units(&mut evaluation.scores, series.units(&positions).count()));
    match beyond.and_then(steps) {
        Ok(answers) => look_ahead(&detail, &series, &timeline, &answers, &mut finding),
        Err(failure) if failure.code == Code::PredictorInvalid => {
            evaluation.notes.push(format!("There is no forecast beyond the last row. {}", failure.message));
        }
        Err(failure) => return Err(failure),
    }
    Ok(finding)
}

/// Each step up to the horizon after the last row, or as many as a report lists, evenly spread.
fn positions_beyond(series: &Series) -> Vec<usize> {
    let all = series.rows.len()..series.rows.len() + series.horizon;
    let mut positions: Vec<_> = all.rev().step_by(series.horizon.div_ceil(Grid::MOST_ROWS)).collect();
    positions.reverse();
    positions
}

/// Adds the forecast beyond the last row. `answers` come from a horizon before each of `positions_beyond`.
fn look_ahead(detail: &Detail, series: &Series, timeline: &Timeline, answers: &[Vec<f64>], finding: &mut Finding) {
    let from_the_end = answers.last().filter(|steps| steps.len() == series.horizon);
    let value = |(position, own): (usize, &Vec<f64>)| {
        (position, from_the_end.map_or(own[own.len() - 1], |steps| steps[position - series.rows.len()]))
    };
    let ahead: Vec<_> = positions_beyond(series).into_iter().zip(answers).map(value).collect();
    let made = match from_the_end {
        Some(_) => "from the whole series".to_owned(),
        None => format!("each value from the history {} rows before it", series.horizon),
    };
    let estimated =
        if timeline.is_even() { "" } else { " The rows are unevenly spaced, so these times are estimates." };
    let caption = format!(
        "The forecast beyond the last row, {made}. It is not scored: no observation exists to hold it against.{estimated}"
    );
    let row = |&(position, value): &(usize, f64)| {
        vec![(position + 1 - series.rows.len()).to_string(), timeline.at(position).1, with_digits(value, 6)]
    };
    let header = ["Rows ahead", &detail.time, &format!("{} (not scored)", detail.targets[0])];
    finding.tables.insert(0, Grid::new(caption, &header, ahead.iter().map(row)));
    let (plot, points) =
        (&mut finding.figures[0].plot, ahead.iter().map(|&(position, value)| (timeline.at(position).0, value)));
    plot.layers.push(Layer::new("Beyond the last row", Mark::Points, points));
    plot.caption += " The forecast beyond the last row is not scored.";
}

/// The last is the value at the horizon.
fn steps_in(answer: &Prediction, horizon: usize) -> Result<Vec<f64>> {
    match answer.columns.as_slice() {
        [values] if values.len() == 1 || values.len() == horizon => numbers(values),
        _ => Err(invalid(
            "The predictor returned neither one number nor one for each step up to the horizon.",
            "predict(frame) gets the history, and returns the forecast for the row that lies a horizon after its last.",
        )),
    }
}

fn judge(
    detail: &Detail,
    series: &Series,
    timeline: &Timeline,
    positions: &[usize],
    predicted: &[f64],
) -> Result<Finding> {
    let (observed, target) = (series.observed(positions), &detail.targets[0]);
    let notes = vec![
        format!(
            "The predictor was called at {} origins, each with only the history known then, and scored {} rows ahead. Intervals \
             are over {} blocks of time.",
            positions.len(),
            series.horizon,
            series.units(positions).count()
        ),
        "Each baseline is the best naive forecast's score, and skill is the share of its mean absolute error that is avoided.".to_owned(),
    ];
    let row = |(name, values): (&str, Vec<f64>)| {
        let [_, rmse, mae, _] = verdict::point_values(&observed, &values);
        vec![name.to_owned(), rounded(mae), rounded(rmse)]
    };
    let compared = [("the predictor", predicted.to_vec())].into_iter().chain(series.baselines(positions)).map(row);
    let times: Vec<_> = positions.iter().map(|&position| timeline.at(position).0).collect();
    let forecasts = Layer::new("Forecast", Mark::Line, times.iter().copied().zip(predicted.iter().copied()));
    let caption = format!(
        "The points are the test rows. The line joins their forecasts, each made {} rows earlier.",
        series.horizon
    );
    let plot = Plot::new(
        Purpose::Effect,
        "",
        &caption,
        ["", ""],
        vec![Layer::scatter("Observed", &times, &observed), forecasts],
    );
    let x_ticks = timeline.ticks(positions[0], series.rows.len() - 1 + series.horizon);
    let figure = Figure::new("forecast", Plot { x_ticks, ..plot });
    let is_flat = observed.iter().all(|&value| value == observed[0]);
    let mut doubts = Vec::from_iter(is_flat.then(|| constant_target(target)));
    doubts.extend(detail.is_uneven.then(|| {
        format!(
            "The times in \"{}\" keep to no step, so the horizon counts rows and is no fixed span of time.",
            detail.time
        )
    }));
    Ok(Finding {
        evaluation: Evaluation { scores: series.scores(positions, predicted)?, notes, doubts, ..Evaluation::default() },
        figures: vec![figure],
        tables: vec![Grid::new("The forecast beside the naive ones.", &["Forecast", "mae", "rmse"], compared)],
        data: vec![detail.series.artifact.clone()],
        ..Finding::default()
    })
}
