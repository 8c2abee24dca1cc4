//! Forecasts: where the origins lie, and the naive forecasts from them.

use std::ops::Range;

use study::{Failure, Result};

use crate::numbers::{correlation, mean};
use crate::split::time_column;
use crate::{Levels, Table, invalid_contract};

const FEWEST_SCORED: usize = 5;
const LONGEST_SEASON: usize = 400;

/// A table's rows in order of time. Positions count steps along it.
#[derive(Debug, Clone, PartialEq)]
pub struct Series {
    /// The table's row at each position.
    pub rows: Vec<usize>,
    /// NaN where the target is missing.
    pub values: Vec<f64>,
    pub horizon: usize,
    pub season: Option<usize>,
    pub train: Range<usize>,
    /// The first origin of each part is the last position of the part before, so the parts lie a horizon apart.
    pub validation: Range<usize>,
    pub test: Range<usize>,
}

impl Series {
    /// Left out, the season is looked for in the training rows.
    pub fn new(table: &Table, target: &str, time: &str, horizon: usize, season: Option<usize>) -> Result<Self> {
        Self::of_rows(table, &table.complete_rows(&[time])?, [target, time], horizon, season)
    }

    /// One for each label of a column, from a table that `with_common_times` has made. They share the commonest season.
    pub fn several(table: &Table, names: [&str; 3], horizon: usize, season: Option<usize>) -> Result<Vec<Self>> {
        let [target, time, label] = names;
        let (rows, labels) = (table.complete_rows(&[time, label])?, table.column(label)?);
        let levels = labels.levels(&rows);
        let mut each = vec![Vec::new(); levels.count];
        rows.iter().zip(&levels.codes).for_each(|(&row, &code)| each[code as usize].push(row));
        let one = |rows: &Vec<usize>| {
            Self::of_rows(table, rows, [target, time], horizon, season).map_err(|failure| Failure {
                message: format!("Where \"{label}\" is \"{}\": {}", labels.written(rows[0]), failure.message),
                hint: format!("{} A series can be excluded under prepare.", failure.hint),
                ..failure
            })
        };
        let mut all = each.iter().map(one).collect::<Result<Vec<_>>>()?;
        let seasons: Vec<usize> = all.iter().filter_map(|series| series.season).collect();
        let found = Levels::of(&seasons);
        let commonest = found.sizes().into_iter().zip(found.firsts()).max().map(|(_, first)| seasons[first]);
        all.iter_mut().for_each(|series| series.season = commonest);
        Ok(all)
    }

    fn of_rows(table: &Table, rows: &[usize], names: [&str; 2], horizon: usize, season: Option<usize>) -> Result<Self> {
        let [target, time] = names;
        let (times, target) = (time_column(table, time)?, table.number_column(target)?);
        let rows = times.sorted(rows);
        let distinct = times.levels(&rows).count;
        if distinct < rows.len() {
            return Err(invalid_contract(
                format!("The {} rows have only {distinct} different times in \"{time}\".", rows.len()),
                "A series has one row for each time. Name the column of series as holdout.series, or average the rows first.",
            ));
        }
        let gap = horizon.saturating_sub(1).min(rows.len());
        let size = rows.len().saturating_sub(2 * gap) / 5;
        let test = rows.len() - size..rows.len();
        let validation = test.start.saturating_sub(gap + size)..test.start.saturating_sub(gap);
        let train = 0..validation.start.saturating_sub(gap);
        let values = target.numbers(&rows);
        let mut series = Self { rows, values, horizon, season, train, validation, test };
        let parts = [&series.train, &series.validation, &series.test];
        if horizon == 0 || parts.iter().any(|part| series.scored(part).len() < FEWEST_SCORED) {
            return Err(invalid_contract(
                format!("A series of {} rows cannot test a horizon of {horizon}.", series.rows.len()),
                format!(
                    "The horizon must be at least 1, and each part needs {FEWEST_SCORED} values besides the gaps between them."
                ),
            ));
        }
        if season.is_some_and(|season| season < 2 || season > series.train.end) {
            let hint =
                format!("Give a number of rows from 2 to {}, the length of the training part.", series.train.end);
            return Err(invalid_contract("holdout.season is out of range.", hint));
        }
        series.season = season.or_else(|| find_season(&series.values[series.train.clone()]));
        Ok(series)
    }

    /// The positions of a part that have a value. Each is predicted from `horizon` positions before it.
    pub fn scored(&self, part: &Range<usize>) -> Vec<usize> {
        part.clone().filter(|&position| !self.values[position].is_nan()).collect()
    }

    /// For each position, the latest value known at its origin that lies a whole number of periods back.
    fn naive(&self, positions: &[usize], period: usize) -> Vec<f64> {
        let latest = |position: usize, period: usize| {
            let first = position.checked_sub(self.horizon.div_ceil(period) * period)?;
            (0..=first).rev().step_by(period).map(|earlier| self.values[earlier]).find(|value| !value.is_nan())
        };
        positions
            .iter()
            .map(|&position| latest(position, period).or_else(|| latest(position, 1)).unwrap_or(f64::NAN))
            .collect()
    }

    /// For each position, the mean of the values known at its origin.
    fn means_so_far(&self, positions: &[usize]) -> Vec<f64> {
        let add = |(sum, count): &mut (f64, f64), value: &f64| {
            if !value.is_nan() {
                (*sum, *count) = (*sum + value, *count + 1.0);
            }
            Some(*sum / *count)
        };
        let means: Vec<f64> = self.values.iter().scan((0.0, 0.0), add).collect();
        positions.iter().map(|position| position.checked_sub(self.horizon).map_or(f64::NAN, |at| means[at])).collect()
    }

    /// The naive forecasts by name. On noise the mean beats the last value, and on skewed noise the median beats both.
    pub fn baselines(&self, positions: &[usize]) -> Vec<(&'static str, Vec<f64>)> {
        let seasonal = self.season.map(|season| ("last season", self.naive(positions, season)));
        let mut training = self.observed(&self.scored(&self.train));
        training.sort_by(f64::total_cmp);
        let median = training.get(training.len() / 2).map(|&median| ("training median", vec![median; positions.len()]));
        let always = [("last value", self.naive(positions, 1)), ("mean so far", self.means_so_far(positions))];
        always.into_iter().chain(median).chain(seasonal).collect()
    }

    pub fn observed(&self, positions: &[usize]) -> Vec<f64> {
        positions.iter().map(|&position| self.values[position]).collect()
    }
}

/// The lag at which the series' changes clearly repeat.
fn find_season(values: &[f64]) -> Option<usize> {
    let recent = &values[values.len().saturating_sub(10 * LONGEST_SEASON)..];
    let longest = (recent.len() / 2).min(LONGEST_SEASON);
    // Changes over one step show a short cycle, and changes over many a long one that noise would hide.
    [1, 24].into_iter().find_map(|step| {
        let changes: Vec<f64> = recent.iter().skip(step).zip(recent).map(|(later, earlier)| later - earlier).collect();
        let centre = mean(&changes.iter().copied().filter(|change| !change.is_nan()).collect::<Vec<_>>());
        let changes: Vec<f64> =
            changes.into_iter().map(|change| if change.is_nan() { centre } else { change }).collect();
        let lags = longest.min(changes.len() / 2);
        let likeness: Vec<f64> =
            (0..=lags).map(|lag| correlation(&changes[lag..], &changes[..changes.len() - lag])).collect();
        let first_dip = likeness.iter().position(|&value| value < 0.0)?;
        let best = likeness[first_dip..].iter().copied().fold(0.0, f64::max);
        let is_peak = |&lag: &usize| {
            likeness[lag] >= 0.85 * best
                && likeness[lag..].iter().take(lag / 2 + 1).all(|&later| later <= likeness[lag])
        };
        let needed = (4.0 * (step as f64 / changes.len() as f64).sqrt()).max(0.25);
        (first_dip..=lags).find(is_peak).filter(|_| best > needed)
    })
}
