//! Scores and the criteria that they are held against.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A metric's value with its 95% interval, and what a trivial predictor scores on the same data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Score {
    pub name: String,
    pub value: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub baseline: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Comparison {
    #[serde(rename = ">=")]
    AtLeast,
    #[serde(rename = ">")]
    Above,
    #[serde(rename = "<=")]
    AtMost,
    #[serde(rename = "<")]
    Below,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Criterion {
    pub metric: String,
    pub op: Comparison,
    pub value: f64,
}

pub fn is_a_worst_case(metric: &str) -> bool {
    ["max_abs_error", "max_rel_error"].iter().any(|name| metric.starts_with(name))
}

impl Score {
    /// About one standard error: a quarter of the 95% interval.
    pub fn noise(&self) -> f64 {
        self.low.zip(self.high).map_or(0.0, |(low, high)| (high - low) / 4.0)
    }
}

impl Comparison {
    pub fn wants_more(self) -> bool {
        matches!(self, Self::AtLeast | Self::Above)
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::AtLeast => "at least",
            Self::Above => "above",
            Self::AtMost => "at most",
            Self::Below => "below",
        }
    }
}

impl Criterion {
    pub fn holds_for(&self, value: f64) -> bool {
        match self.op {
            Comparison::AtLeast => value >= self.value,
            Comparison::Above => value > self.value,
            Comparison::AtMost => value <= self.value,
            Comparison::Below => value < self.value,
        }
    }

    pub fn score_in<'a>(&self, scores: &'a [Score]) -> Option<&'a Score> {
        scores.iter().find(|score| score.name == self.metric)
    }

    pub fn is_met(&self, scores: &[Score]) -> bool {
        self.score_in(scores).is_some_and(|score| self.holds_for(score.value))
    }

    /// Whether it would still hold for a score that was worse by its noise. A worst case only grows with the number of
    /// points, and has a long tail, so it must hold for the upper end of its interval.
    pub fn is_met_with_margin(&self, scores: &[Score]) -> bool {
        self.score_in(scores).is_some_and(|score| {
            let worst_case = score.high.filter(|_| is_a_worst_case(&score.name));
            [score.value - score.noise(), score.value + score.noise()]
                .into_iter()
                .chain(worst_case)
                .all(|it| self.holds_for(it))
        })
    }

    /// By how much a score is better than another, by this criterion's metric.
    pub fn gain(&self, from: f64, to: f64) -> f64 {
        if self.op.wants_more() { to - from } else { from - to }
    }

    pub fn beats_the_baseline(&self, scores: &[Score]) -> bool {
        self.score_in(scores)
            .is_some_and(|it| it.baseline.is_some_and(|baseline| self.gain(baseline, it.value) > it.noise()))
    }

    fn straddling(&self, score: &Score) -> Option<String> {
        let (low, high) = score.low.zip(score.high).filter(|it| self.holds_for(it.0) != self.holds_for(it.1))?;
        let (metric, low, high) = (&self.metric, rounded(low), rounded(high));
        Some(format!("The 95% interval of {metric} ({low} to {high}) includes the threshold {}.", self.value))
    }
}

/// What ranks candidates: how many criteria hold, and then the first one's score, with more being better.
pub fn merit(criteria: &[Criterion], scores: &[Score]) -> (usize, f64) {
    let signed = criteria.first().and_then(|first| Some(first.gain(0.0, first.score_in(scores)?.value)));
    (criteria.iter().filter(|criterion| criterion.is_met(scores)).count(), signed.unwrap_or(f64::NEG_INFINITY))
}

/// Why the scores do not settle the criteria, if they do not. The baseline passes only by meeting them all. One that it
/// has no score for, such as a count of parameters, is not held against it.
pub fn doubts_about(criteria: &[Criterion], scores: &[Score]) -> Vec<String> {
    let scored = criteria.iter().filter_map(|criterion| Some((criterion, criterion.score_in(scores)?)));
    let mut doubts: Vec<_> = scored.clone().filter_map(|(criterion, score)| criterion.straddling(score)).collect();
    let baselines: Vec<_> = scored.filter_map(|(criterion, score)| Some((criterion, score.baseline?))).collect();
    if !baselines.is_empty() && baselines.iter().all(|(criterion, baseline)| criterion.holds_for(*baseline)) {
        let named: Vec<_> =
            baselines.iter().map(|(it, baseline)| format!("{} {}", it.metric, rounded(*baseline))).collect();
        doubts.push(format!("A trivial baseline passes too, with {}.", named.join(" and ")));
    }
    doubts
}

impl std::fmt::Display for Criterion {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {} {}", self.metric, self.op.in_words(), self.value)
    }
}

/// Four significant digits, for people to read. Records keep every digit.
pub fn rounded(value: f64) -> String {
    with_digits(value, 4)
}

/// So many significant digits, with an exponent only for a very small or a very large number.
pub fn with_digits(value: f64, digits: usize) -> String {
    let (magnitude, after_first) = (value.abs(), digits.saturating_sub(1));
    if magnitude == 0.0 || !magnitude.is_finite() {
        (value + 0.0).to_string()
    } else if (1e-4..1e7).contains(&magnitude) {
        let decimals = (after_first as i32 - magnitude.log10().floor() as i32).max(0) as usize;
        format!("{value:.decimals$}")
    } else {
        format!("{value:.after_first$e}")
    }
}
