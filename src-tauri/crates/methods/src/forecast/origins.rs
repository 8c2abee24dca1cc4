//! Where a forecaster is asked from, and reading its answers.

use std::ops::Range;
use std::path::{Path, PathBuf};

use jobs::Prediction;
use report::Grid;
use serde::{Deserialize, Serialize};
use study::{Result, Stage};
use verdict::{Backtest, Series, Table};

use super::{Detail, LONGEST_HISTORY};
use crate::holdout::asking::{Batch, Features, numbered};
use crate::holdout::predictor::{invalid, numbers};
use crate::tables::Desk;

/// Each origin costs a call with the whole history. The series share this many, but each has some.
const MOST_ORIGINS: usize = 500;
const FEWEST_OWN_ORIGINS: usize = 30;

/// Questions about every series.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Posed {
    pub batches: Vec<Batch>,
    /// For each call, the series and the position that it is about.
    asked: Vec<(usize, usize)>,
}

/// The positions of a series that are scored, where there are `count` series.
pub(super) fn positions(series: &Series, stage: Stage, count: usize) -> Vec<usize> {
    let mut scored = series.scored(if stage == Stage::Test { &series.test } else { &series.validation });
    // Drawn at random, since a regular stride could keep step with the season.
    verdict::Random::new(0).shuffle(&mut scored);
    scored.truncate((MOST_ORIGINS / count).max(FEWEST_OWN_ORIGINS));
    scored.sort_unstable();
    scored
}

/// Each step up to the horizon after the last row, or as many as a report lists, evenly spread.
pub(super) fn positions_beyond(series: &Series) -> Vec<usize> {
    let all = series.rows.len()..series.rows.len() + series.horizon;
    let mut positions: Vec<_> = all.rev().step_by(series.horizon.div_ceil(Grid::MOST_ROWS)).collect();
    positions.reverse();
    positions
}

/// Writes the questions from the scored origins. A final test has two more sets: the validation's again, whose errors
/// give the first intervals, and those beyond the last row.
pub(crate) fn pose(desk: &Desk, (stage, folder): (Stage, PathBuf)) -> Result<[Posed; 3]> {
    let detail = Detail::of(&desk.run()?.detail)?;
    let table = detail.series.read(desk)?;
    let all = detail.series_in(&table)?;
    let of = |stage: Stage| all.iter().map(|series| positions(series, stage, all.len())).collect::<Vec<_>>();
    let write = |title: &str, positions: &[Vec<usize>]| Posed::write(&table, &all, positions, title, &folder);
    let scored = write(&format!("from {} origins", of(stage).concat().len()), &of(stage))?;
    if stage == Stage::Validation {
        return Ok([scored, Posed::default(), Posed::default()]);
    }
    let beyond: Vec<_> = all.iter().map(positions_beyond).collect();
    Ok([scored, write("the validation rows again", &of(Stage::Validation))?, write("beyond the last row", &beyond)?])
}

/// The rows of one job, and its calls, each with the position and the series that it is about.
#[derive(Default)]
struct Load {
    rows: Vec<usize>,
    calls: Vec<(usize, usize, Range<usize>)>,
}

impl Posed {
    fn write(table: &Table, all: &[Series], positions: &[Vec<usize>], title: &str, folder: &Path) -> Result<Self> {
        let (horizon, longest) = (all[0].horizon, LONGEST_HISTORY.max(2 * all[0].season.unwrap_or(0)));
        let history = |position: usize| (position + 1 - horizon).saturating_sub(longest)..position + 1 - horizon;
        // The columns' types are taken from these rows too, so they end at the last origin.
        let known = |(series, own): (&Series, &Vec<usize>)| series.rows[..history(own[own.len() - 1]).end].to_vec();
        let known: Vec<usize> = all.iter().zip(positions).flat_map(known).collect();
        let names: Vec<String> = table.columns().iter().map(|column| column.name.clone()).collect();
        let features = Features::new(table, &names).typed_by(table, known.iter().copied())?;
        let (stride, mut loads) = (features.batch_rows(&known, 0)?.max(longest), Vec::<Load>::new());
        for (index, (series, own)) in all.iter().zip(positions).enumerate() {
            let stretch = |&position: &usize| (history(position).start - history(own[0]).start) / stride;
            // Histories overlap, and a job holds all the rows from the start of the first to the end of the last.
            for part in own.chunk_by(|a, b| stretch(a) == stretch(b)) {
                let (start, end) = (history(part[0]).start, history(part[part.len() - 1]).end);
                let mut load = loads.pop_if(|load| load.rows.len() + end - start <= stride).unwrap_or_default();
                let within =
                    |rows: Range<usize>| load.rows.len() + rows.start - start..load.rows.len() + rows.end - start;
                let calls: Vec<_> = part.iter().map(|&position| (position, index, within(history(position)))).collect();
                load.calls.extend(calls);
                load.rows.extend(&series.rows[start..end]);
                loads.push(load);
            }
        }
        let (count, mut posed) = (loads.len(), Self::default());
        for (number, Load { rows, mut calls }) in loads.into_iter().enumerate() {
            // In any other order, a predictor could remember one series' future when it is asked about another.
            calls.sort_by_key(|&(position, ..)| position);
            posed.asked.extend(calls.iter().map(|&(position, series, _)| (series, position)));
            let calls = calls.into_iter().map(|(.., rows)| rows).collect();
            posed.batches.push(features.batch(numbered(title, number, count), &rows, calls, folder)?);
        }
        Ok(posed)
    }

    /// The answers for each series, once the jobs have ended.
    pub(super) fn answers<'a>(&self, all: &'a [Series]) -> Result<Vec<Backtest<'a>>> {
        let empty = |series| Backtest { series, positions: Vec::new(), paths: Vec::new() };
        let mut backtests: Vec<_> = all.iter().map(empty).collect();
        let answers = self.batches.iter().map(Batch::answers).collect::<Result<Vec<_>>>()?;
        for (&(series, position), answer) in self.asked.iter().zip(answers.iter().flatten()) {
            backtests[series].positions.push(position);
            backtests[series].paths.push(steps_in(answer, all[series].horizon)?);
        }
        Ok(backtests)
    }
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
