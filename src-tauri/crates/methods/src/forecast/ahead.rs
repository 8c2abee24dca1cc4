//! The forecast beyond the last row, with its prediction intervals: `forecast.csv`, and the report's table.

use report::Grid;
use study::{Result, StorageContext, with_digits};
use verdict::{Backtest, Table, Timeline};

use super::Detail;
use super::origins::positions_beyond;
use crate::tables::{Desk, as_text};

const WRITING: &str = "write a forecast";

/// One series' forecast.
pub(super) struct Ahead {
    label: Option<String>,
    pub steps: Vec<Point>,
    /// The predictor gave every step from the last row.
    is_from_the_end: bool,
    is_even: bool,
}

pub(super) struct Point {
    ahead: usize,
    /// Where the time lies on an axis.
    pub place: f64,
    time: String,
    pub value: f64,
    margin: f64,
    /// The report has room for it.
    pub is_listed: bool,
}

impl Ahead {
    /// `answers` come from a horizon before each of `positions_beyond`, and `record` has all the scored forecasts.
    pub fn new(detail: &Detail, table: &Table, answers: &Backtest, record: &Backtest) -> Result<Self> {
        let (series, rows) = (answers.series, answers.series.rows.len());
        let (timeline, listed) = (Timeline::new(table.column(&detail.time)?, &series.rows), positions_beyond(series));
        let from_the_end = answers.paths.last().filter(|steps| steps.len() == series.horizon);
        let values: Vec<(usize, f64)> = match from_the_end {
            Some(steps) => (rows..).zip(steps.iter().copied()).collect(),
            None => answers.positions.iter().copied().zip(answers.predicted()).collect(),
        };
        let point = |(position, value): (usize, f64)| {
            let (ahead, (place, time)) = (position + 1 - rows, timeline.at(position));
            let margin = record.margin(rows - 1, if from_the_end.is_some() { ahead } else { series.horizon });
            Point { ahead, place, time, value, margin, is_listed: listed.binary_search(&position).is_ok() }
        };
        Ok(Self {
            label: detail.label_of(table, series)?,
            steps: values.into_iter().map(point).collect(),
            is_from_the_end: from_the_end.is_some(),
            is_even: timeline.is_even(),
        })
    }
}

impl Point {
    fn with_interval(&self) -> [f64; 3] {
        [self.value, self.value - self.margin, self.value + self.margin]
    }
}

pub(super) fn keep(desk: &Desk, detail: &Detail, all: &[Ahead]) -> Result<()> {
    let write = |file: &std::fs::File| {
        let mut writer = csv::Writer::from_writer(file);
        let header = detail.series_column.iter().map(|_| "series").chain(["time", "value", "low", "high"]);
        writer.write_record(header).storage(WRITING)?;
        for (series, step) in all.iter().flat_map(|series| series.steps.iter().map(move |step| (series, step))) {
            let words = series.label.iter().chain([&step.time]).map(|text| as_text(text));
            writer.write_record(words.chain(step.with_interval().map(|it| format!("{it:?}")))).storage(WRITING)?;
        }
        writer.flush().storage(WRITING)
    };
    desk.keep("forecast.csv", "deliverable", vec![detail.series.artifact.clone()], write).map(drop)
}

pub(super) fn grid(detail: &Detail, all: &[Ahead]) -> Grid {
    let made = match all.iter().all(|series| series.is_from_the_end) {
        true => "from the whole series".to_owned(),
        false => format!("each value from the history {} rows before it", detail.horizon),
    };
    let estimated = if all[0].is_even { "" } else { " The rows are unevenly spaced, so these times are estimates." };
    let caption = format!(
        "The forecast beyond the last row, {made}, with 95% prediction intervals, as in forecast.csv. It is not scored: no \
         observation exists to hold it against.{estimated}"
    );
    let rows = all.iter().flat_map(|series| {
        series.steps.iter().filter(|step| step.is_listed).map(|step| {
            let words = series.label.iter().cloned().chain([step.ahead.to_string(), step.time.clone()]);
            words.chain(step.with_interval().map(|value| with_digits(value, 6))).collect::<Vec<_>>()
        })
    });
    let value = format!("{} (not scored)", detail.targets[0]);
    let header = detail.series_column.as_deref().into_iter().chain(["Rows ahead", &detail.time, &value, "Low", "High"]);
    Grid::new(caption, &header.collect::<Vec<_>>(), rows)
}
