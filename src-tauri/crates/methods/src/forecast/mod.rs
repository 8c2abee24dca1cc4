//! `evaluate.forecast`: a predictor that is called at successive origins, with only the history known then.

mod ahead;
pub(crate) mod origins;

use std::ops::Range;

use jobs::Program;
use serde::{Deserialize, Serialize};
use serde_json::json;
use study::{Candidate, Code, Evaluation, Failure, Preparation, Result, RowCounts, Stage, rounded};
use tokio::task::block_in_place;
use verdict::{Backtest, Pooled, Series, Table, Timeline};

use engine::Context;
use models::{Layer, Mark, Plot, Purpose};
use report::Figure;

use self::ahead::Ahead;
use self::origins::{Posed, pose, positions};
use crate::holdout::predictor::{ask, files_of};
use crate::holdout::{self, expected_intervals, holdout_of};
use crate::method::{Finding, Method, Preview};
use crate::regression::constant_target;
use crate::sealing::{self, Sealed};
use crate::tables::{Desk, Feature, Sources, Stored, apart, brief_and_sample, describe_all, looks};
use async_trait::async_trait;
use indexmap::IndexMap;
use report::Grid;
use study::{Attachment, Contract};

/// Each origin costs a call with its history.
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
    /// The column that tells several series apart.
    #[serde(default)]
    series_column: Option<String>,
}

/// A table with a row for each step of time.
struct Prepared {
    table: Table,
    /// They have the same times, and so the same parts.
    all: Vec<Series>,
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
    let label = holdout.series.as_deref();
    let (table, absent) = match label {
        Some(label) => verdict::with_common_times(table, time, label)?,
        None => verdict::with_absent_times(table, time)?,
    };
    notes.extend(absent.filter(|&absent| absent > 0).map(|absent| {
        format!("{absent} steps of \"{time}\" have no row. They became empty rows, so that the horizon counts time.")
    }));
    let all = series_in(&table, [&holdout.target.names()[0], time], label, horizon, holdout.season)?;
    let series = &all[0];
    notes.extend(label.map(|label| {
        format!(
            "\"{label}\" has {} series. All are split at the same times, and the counts of rows are for each.",
            all.len()
        )
    }));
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
    let unscored = table.rows() - all.iter().map(|series| series.scored(&(0..series.rows.len())).len()).sum::<usize>();
    notes.extend(
        (unscored > 0).then(|| format!("Rows that are not scored for having no time or no value: {unscored}.")),
    );
    Ok(Prepared { table, all, notes, is_uneven: absent.is_none(), fingerprint })
}

fn series_in(
    table: &Table,
    [target, time]: [&str; 2],
    label: Option<&str>,
    horizon: usize,
    season: Option<usize>,
) -> Result<Vec<Series>> {
    match label {
        Some(label) => Series::several(table, [target, time, label], horizon, season),
        None => Ok(vec![Series::new(table, target, time, horizon, season)?]),
    }
}

pub(crate) fn preview(desk: &Desk, (): ()) -> Result<Preview> {
    let sources = &desk.sources();
    let (holdout, Prepared { all, notes: mut words, .. }) = (holdout_of(sources.contract)?, series_of(sources)?);
    let (target, file) = (&holdout.target.names()[0], &sources.attachments[holdout.input.as_str()].name);
    let series = &all[0];
    words.insert(
        0,
        format!(
            "Forecast \"{target}\" in {file} {} rows ahead, from the history known at each origin.",
            series.horizon
        ),
    );
    words.extend(expected_intervals(sources.contract, |_| {
        positions(series, Stage::Test, all.len()).len().min(series.test.len().div_ceil(series.horizon))
    }));
    Ok(Preview { words, ..Preview::default() })
}

pub(crate) fn seal(desk: &Desk, (): ()) -> Result<Preparation> {
    let sources = desk.sources();
    let (holdout, Prepared { table, all, mut notes, is_uneven, fingerprint }) =
        (holdout_of(sources.contract)?, series_of(&sources)?);
    let (targets, series) = (holdout.target.names(), &all[0]);
    let rows_at = |part: Range<usize>| all.iter().flat_map(|it| it.rows[part.clone()].to_vec()).collect::<Vec<_>>();
    let (training, hidden) = (&rows_at(series.train.clone()), &rows_at(series.train.end..series.rows.len()));
    let detail = Detail {
        file: format!("{}.csv", holdout.input),
        targets: [targets[0].clone()],
        time: holdout.by.clone().unwrap_or_default(),
        horizon: series.horizon,
        season: series.season,
        features: describe_all(&table, &[], training),
        series: Stored::keep_clean(desk, &holdout.input, &table)?,
        is_uneven,
        series_column: holdout.series.clone(),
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
        "series": detail.series_column,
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
    let (validation, test) = (all.len() * series.validation.len(), all.len() * series.test.len());
    Ok(Preparation {
        notes,
        rows: Some(RowCounts {
            training: training.len(),
            validation,
            test,
            set_aside: table.rows() - training.len() - validation - test,
        }),
        fingerprint: Some(looks::of_rows(&table, &rows_at(series.test.clone()))?),
        table: Some(fingerprint),
        job_inputs,
        standard: Some(crate::holdout::standard_step(study::TABLE_TRAIN, sources.contract)),
        refits: false,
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

    fn series_in(&self, table: &Table) -> Result<Vec<Series>> {
        series_in(table, [&self.targets[0], &self.time], self.series_column.as_deref(), self.horizon, self.season)
    }

    fn label_of(&self, table: &Table, series: &Series) -> Result<Option<String>> {
        let label = |name: &String| Ok(table.column(name)?.written(series.rows[0]).into_owned());
        self.series_column.as_ref().map(label).transpose()
    }
}

fn standard_models(context: &Context) -> Result<Program> {
    let Detail { file, targets: [target], time, horizon, season, series_column, .. } =
        Detail::of(&context.preparation()?.detail)?;
    let arguments = json!({"table": file, "target": target, "time": time, "horizon": horizon, "season": season, "series": series_column});
    Ok(Program::Builtin { name: "forecast.train".to_owned(), arguments })
}

async fn evaluate(context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding> {
    let (scratch, predictor) = (context.blobs().scratch()?, block_in_place(|| files_of(context, candidate))?);
    let [scored, earlier, beyond]: [Posed; 3] = apart(context, pose, (stage, scratch.path().to_owned()))?;
    // The forecast beyond the last row has jobs of its own, which are shown every row and so can have no part in a score.
    let ask = |batches| ask(context, candidate, &predictor, batches, false);
    let (asked, asked_earlier, asked_beyond) =
        tokio::join!(ask(&scored.batches), ask(&earlier.batches), ask(&beyond.batches));
    asked.and(asked_earlier)?;
    apart(context, score, (stage, [scored, earlier], asked_beyond.map(|()| beyond)))
}

pub(crate) fn score(
    desk: &Desk,
    (stage, [scored, earlier], beyond): (Stage, [Posed; 2], Result<Posed>),
) -> Result<Finding> {
    let detail = Detail::of(&desk.run()?.detail)?;
    let is_needed =
        |name: &str| name == detail.time || name == detail.targets[0] || detail.series_column.as_deref() == Some(name);
    let table = detail.series.read_where(desk, &is_needed)?;
    let all = detail.series_in(&table)?;
    let (scored, timeline) = (scored.answers(&all)?, Timeline::new(table.column(&detail.time)?, &all[0].rows));
    let pooled = Pooled::new(&scored);
    let mut finding = judge(&detail, &table, &timeline, &scored, &pooled)?;
    let (figure, evaluation) = (&mut finding.figures[0].plot, &mut finding.evaluation);
    (figure.x, figure.y) = (table.column(&detail.time)?.title(), table.column(&detail.targets[0])?.title());
    figure.title = format!("Forecasts of {}", figure.y);
    if let Some(label) = detail.label_of(&table, &all[0])? {
        figure.caption += &format!(" The series is {label}, the first of {}.", all.len());
    }
    if stage == Stage::Validation {
        return Ok(finding);
    }
    let records = earlier.answers(&all)?.into_iter().zip(&scored).map(|(earlier, own)| earlier.followed_by(own));
    let records: Vec<_> = records.collect();
    evaluation.scores.push(pooled.coverage(&records));
    evaluation.notes.push(
        "coverage is the proportion of the test rows within their 95% prediction intervals, each made from the errors that were \
         known at its origin."
            .to_owned(),
    );
    evaluation.doubts.extend(verdict::too_few_units(&mut evaluation.scores, pooled.units.count()));
    match beyond.and_then(|beyond| beyond.answers(&all)) {
        Ok(answers) => {
            let ahead = answers.iter().zip(&records).map(|(own, record)| Ahead::new(&detail, &table, own, record));
            let ahead = ahead.collect::<Result<Vec<_>>>()?;
            ahead::keep(desk, &detail, &ahead)?;
            look_ahead(&detail, &ahead, &mut finding);
        }
        Err(failure) if failure.code == Code::PredictorInvalid => {
            evaluation.notes.push(format!("There is no forecast beyond the last row. {}", failure.message));
        }
        Err(failure) => return Err(failure),
    }
    Ok(finding)
}

/// Adds the forecast beyond the last row.
fn look_ahead(detail: &Detail, all: &[Ahead], finding: &mut Finding) {
    finding.tables.insert(0, ahead::grid(detail, all));
    let points = all[0].steps.iter().filter(|step| step.is_listed).map(|step| (step.place, step.value));
    let plot = &mut finding.figures[0].plot;
    plot.layers.push(Layer::new("Beyond the last row", Mark::Points, points));
    plot.caption += " The forecast beyond the last row is not scored.";
}

/// The predictor's errors beside the naive forecasts'. Of several series, each has one row.
fn comparison(detail: &Detail, table: &Table, scored: &[Backtest]) -> Result<Grid> {
    let errors = |own: &Backtest, values: &[f64]| {
        let [_, rmse, mae, _] = verdict::point_values(&own.series.observed(&own.positions), values);
        [mae, rmse]
    };
    let Some(column) = &detail.series_column else {
        let own = &scored[0];
        let compared = [("the predictor", own.predicted())].into_iter().chain(own.series.baselines(&own.positions));
        let row =
            |(name, values): (&str, Vec<f64>)| [name.to_owned()].into_iter().chain(errors(own, &values).map(rounded));
        let rows = compared.map(|it| row(it).collect::<Vec<_>>());
        return Ok(Grid::new("The forecast beside the naive ones.", &["Forecast", "mae", "rmse"], rows));
    };
    let row = |own: &Backtest| {
        let naive = own.series.baselines(&own.positions).into_iter().map(|(_, values)| errors(own, &values)[0]);
        let numbers = errors(own, &own.predicted()).into_iter().chain(naive.reduce(f64::min)).map(rounded);
        Ok(detail.label_of(table, own.series)?.into_iter().chain(numbers).collect::<Vec<_>>())
    };
    let (header, rows) = ([column, "mae", "rmse", "Best naive mae"], scored.iter().map(row));
    Ok(Grid::new("Each series' errors, beside its best naive forecast's.", &header, rows.collect::<Result<Vec<_>>>()?))
}

/// The figure is of the first series.
fn judge(detail: &Detail, table: &Table, timeline: &Timeline, scored: &[Backtest], pooled: &Pooled) -> Result<Finding> {
    let (Backtest { series, positions, .. }, predicted) = (&scored[0], &scored[0].predicted());
    let (observed, target) = (series.observed(positions), &detail.targets[0]);
    let mut notes = vec![
        format!(
            "The predictor was called at {} origins, each with only the history known then, and scored {} rows ahead. Intervals \
             are over {} blocks of time.",
            scored.iter().map(|own| own.positions.len()).sum::<usize>(),
            series.horizon,
            pooled.units.count()
        ),
        "Each baseline is the best naive forecast's score, and skill is the fraction of its mean absolute error that is avoided.".to_owned(),
    ];
    notes.extend(detail.series_column.iter().map(|_| {
        "The scores are over all series, so larger ones weigh more. Each has its own best naive forecast, and R² is about its \
         own mean."
            .to_owned()
    }));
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
    let is_flat =
        scored.iter().all(|own| own.series.observed(&own.positions).windows(2).all(|pair| pair[0] == pair[1]));
    let mut doubts = Vec::from_iter(is_flat.then(|| constant_target(target)));
    doubts.extend(detail.is_uneven.then(|| {
        format!(
            "The times in \"{}\" keep to no step, so the horizon counts rows and is no fixed span of time.",
            detail.time
        )
    }));
    Ok(Finding {
        evaluation: Evaluation { scores: pooled.scores()?, notes, doubts, ..Evaluation::default() },
        figures: vec![figure],
        tables: vec![comparison(detail, table, scored)?],
        data: vec![detail.series.artifact.clone()],
        ..Finding::default()
    })
}
