//! Kaplan and Meier's estimate of survival, and who is at risk when.

use crate::frame::Response;
use crate::numerics::sorted;

/// Some rows of a survival outcome, in sorted lists.
pub struct Lifetimes {
    entries: Vec<f64>,
    pub exits: Vec<f64>,
    pub events: Vec<f64>,
}

pub struct Step {
    pub time: f64,
    /// From this time until the next step.
    pub survival: f64,
    /// Greenwood's variance of its logarithm.
    pub variance: f64,
}

impl Lifetimes {
    pub fn of(response: &Response, positions: &[usize]) -> Self {
        let times = |only_events: bool| {
            sorted(
                positions
                    .iter()
                    .filter(|&&at| !only_events || response.spells[at].0)
                    .map(|&at| response.values[at].high),
            )
        };
        Self {
            entries: sorted(positions.iter().map(|&at| response.spells[at].1)),
            exits: times(false),
            events: times(true),
        }
    }

    pub fn at_risk(&self, time: f64) -> f64 {
        (self.entries.partition_point(|&it| it < time) - self.exits.partition_point(|&it| it < time)) as f64
    }

    pub fn events_at(&self, time: f64) -> f64 {
        (self.events.partition_point(|&it| it <= time) - self.events.partition_point(|&it| it < time)) as f64
    }

    /// One for each time of an event.
    pub fn steps(&self) -> Vec<Step> {
        let (mut survival, mut variance) = (1.0, 0.0);
        let step = |tied: &[f64]| {
            let (time, events, at_risk) = (tied[0], tied.len() as f64, self.at_risk(tied[0]));
            survival *= 1.0 - events / at_risk;
            variance += events / (at_risk * (at_risk - events));
            Step { time, survival, variance }
        };
        self.events.chunk_by(|a, b| a == b).map(step).collect()
    }
}
