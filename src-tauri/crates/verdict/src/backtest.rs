//! Forecasts from successive origins: how they score against the naive ones, and what their errors say of the next.

use study::{Result, Score};

use crate::interval::{mean_and_error, ratio_interval, score, share_interval, sums};
use crate::numbers::mean;
use crate::regression::{point_values, scores_against};
use crate::{Series, Units, margin};

/// One series' forecasts.
#[derive(Clone)]
pub struct Backtest<'a> {
    pub series: &'a Series,
    /// In order. Each was forecast from a horizon before it.
    pub positions: Vec<usize>,
    /// For each position, its forecast, perhaps after those of the steps up to it.
    pub paths: Vec<Vec<f64>>,
}

impl Backtest<'_> {
    pub fn predicted(&self) -> Vec<f64> {
        self.paths.iter().map(|path| path[path.len() - 1]).collect()
    }

    pub fn followed_by(mut self, later: &Self) -> Self {
        self.positions.extend(&later.positions);
        self.paths.extend_from_slice(&later.paths);
        self
    }

    /// Half the width of the 95% interval for so many steps after an origin, from the errors that are known by then.
    /// Where the predictor has too seldom given that step, the horizon's errors stand in.
    pub fn margin(&self, origin: usize, ahead: usize) -> f64 {
        let known = || self.positions.iter().zip(&self.paths).take_while(|(position, _)| **position <= origin);
        let errors = |short: usize| -> Vec<f64> {
            let error = |(position, path): (&usize, &Vec<f64>)| {
                Some(self.series.values[position - short] - path[path.len().checked_sub(short + 1)?])
            };
            known().filter_map(error).filter(|error| !error.is_nan()).collect()
        };
        let own = errors(self.series.horizon - ahead);
        let errors = if 2 * own.len() > known().count() { own } else { errors(0) };
        margin(&errors, &Units::forecasts(0..errors.len(), ahead))
    }
}

/// The forecasts of all series, in order of time.
pub struct Pooled<'a> {
    backtests: &'a [Backtest<'a>],
    /// Each forecast's series, and its place among that one's.
    order: Vec<(usize, usize)>,
    /// Series share their shocks, so forecasts of one time are in one unit.
    pub units: Units,
}

impl<'a> Pooled<'a> {
    pub fn new(backtests: &'a [Backtest<'a>]) -> Self {
        let places = |(series, it): (usize, &Backtest)| (0..it.positions.len()).map(move |at| (series, at));
        let mut order: Vec<_> = backtests.iter().enumerate().flat_map(places).collect();
        let position = |&(series, at): &(usize, usize)| backtests[series].positions[at];
        order.sort_by_key(position);
        let units = Units::forecasts(order.iter().map(position), backtests[0].series.horizon);
        Self { backtests, order, units }
    }

    /// Of several series, each is measured from its own mean, so that their differing levels earn no R².
    fn gather(&self, of: impl Fn(&Backtest) -> Vec<f64>) -> Vec<f64> {
        let centre =
            |it: &Backtest| if self.backtests.len() > 1 { mean(&it.series.observed(&it.positions)) } else { 0.0 };
        let each: Vec<_> = self.backtests.iter().map(|it| (of(it), centre(it))).collect();
        self.order.iter().map(|&(series, at)| each[series].0[at] - each[series].1).collect()
    }

    /// The regression scores, each against the best baseline, and `skill`: the share of that baseline's mean
    /// absolute error which the forecast avoids. Each series may have its own best baseline.
    pub fn scores(&self) -> Result<Vec<Score>> {
        let (observed, predicted) =
            (self.gather(|it| it.series.observed(&it.positions)), self.gather(|it| it.predicted()));
        let best_by = |metric: usize| {
            self.gather(|Backtest { series, positions, .. }| {
                let observed = series.observed(positions);
                let naive =
                    series.baselines(positions).into_iter().map(|(_, it)| (point_values(&observed, &it)[metric], it));
                naive.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, naive)| naive).unwrap_or_default()
            })
        };
        let naive = best_by(2);
        let mut scores = scores_against(&[&observed], &[&predicted], &self.units, &[&naive])?;
        // The baseline with the least squared error has the best R² too.
        for (index, score) in scores.iter_mut().enumerate() {
            score.baseline = Some(point_values(&observed, &best_by(index.max(1)))[index]);
        }
        let errors = sums(&self.units.batches(), |row| {
            [(observed[row] - predicted[row]).abs(), (observed[row] - naive[row]).abs()]
        });
        let interval =
            ratio_interval(&[errors], 1.0, |unit, _| (unit[0], unit[1])).map(|(low, high)| (1.0 - high, 1.0 - low));
        // Nothing improves on a baseline that makes no error.
        let (own, trivial) = (scores[2].value, point_values(&observed, &naive)[2]);
        let skill = if trivial > 0.0 { 1.0 - own / trivial } else { -f64::from(own > 0.0) };
        scores.push(score("skill", skill, interval, Some(0.0)));
        Ok(scores)
    }

    /// The share of the observations within their prediction intervals. `records` has each series' earlier forecasts too.
    pub fn coverage(&self, records: &[Backtest]) -> Score {
        let horizon = self.backtests[0].series.horizon;
        let (share, error, count) = mean_and_error(&self.units.batches(), |row| {
            let (series, at) = self.order[row];
            let Backtest { series: own, positions, paths } = &self.backtests[series];
            let error = own.values[positions[at]] - paths[at][paths[at].len() - 1];
            f64::from(error.abs() <= records[series].margin(positions[at] - horizon, horizon))
        });
        let most = (self.order.len() / horizon).max(count) as f64;
        score("coverage", share, share_interval(share, error, most, count), None)
    }
}
