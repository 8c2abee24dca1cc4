//! A value with its interval and its test.

use serde::Serialize;

use crate::numerics::chance::{multiple, two_sided};
use crate::words::{ALPHA, finite};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub stderr: f64,
    /// The 95% interval. It is null where the data set no limit.
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// Null where no test applies.
    pub p: Option<f64>,
    /// Absent where the statistic is taken as normal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub df: Option<f64>,
}

/// A value with its 95% interval. Each is null where it is infinite.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Interval {
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

/// One way to judge the error of a value.
#[derive(Debug, Clone, Copy)]
pub struct Reading {
    pub stderr: f64,
    pub freedom: f64,
}

impl Reading {
    pub fn chance(&self, value: f64) -> f64 {
        two_sided(value / self.stderr, self.freedom)
    }
}

impl Estimate {
    /// The standard error is the first reading's. The interval and the test are the most cautious of all.
    pub(crate) fn of(value: f64, readings: &[Reading]) -> Self {
        let Reading { stderr, freedom } = readings[0];
        let margin = readings.iter().map(|it| it.stderr * multiple(ALPHA, it.freedom)).fold(0.0, f64::max);
        let p = readings.iter().map(|reading| reading.chance(value)).fold(0.0, f64::max);
        let (low, high) = (finite(value - margin), finite(value + margin));
        Self { value, stderr, low, high, p: (stderr > 0.0).then_some(p), df: finite(freedom) }
    }

    /// On another scale, by a function that rises.
    pub fn mapped(&self, function: fn(f64) -> f64) -> Interval {
        let [value, low, high] = [Some(self.value), self.low, self.high].map(|it| it.map(function).and_then(finite));
        Interval { value, low, high }
    }
}

impl Interval {
    pub(crate) fn of([value, low, high]: [f64; 3]) -> Self {
        Self { value: finite(value), low: finite(low), high: finite(high) }
    }
}
