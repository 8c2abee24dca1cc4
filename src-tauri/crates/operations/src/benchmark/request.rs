//! A task that begins from a request, and the judging of its answer.

use serde::{Deserialize, Serialize};
use study::{Amounts, Answer, Comparison, Criterion, Finding, Grade, Metric, Score};

/// An answer begins with its result, and a long table must not hit an expected value by chance.
const FIRST_FINDINGS: usize = 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    pub request: String,
    #[serde(default)]
    pub attach: Vec<String>,
    pub expect: Vec<Expected>,
    #[serde(default)]
    pub budget: Amounts,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Expected {
    name: String,
    value: f64,
    within: f64,
    /// For a difference, which an answer may state in either direction.
    #[serde(default)]
    either_sign: bool,
}

impl Expected {
    fn sign_free(&self, value: f64) -> f64 {
        if self.either_sign { value.abs() } else { value }
    }

    fn distance(&self, finding: &Finding) -> f64 {
        (self.sign_free(finding.value) - self.sign_free(self.value)).abs()
    }

    fn bounds(&self) -> [Criterion; 2] {
        let bound = |op, value| Criterion { metric: self.name.clone(), op, value };
        // The sum of two short decimals is often a long one.
        let edge =
            |offset: f64| study::with_digits(self.sign_free(self.value) + offset, 12).parse().unwrap_or(f64::NAN);
        [bound(Comparison::AtLeast, edge(-self.within)), bound(Comparison::AtMost, edge(self.within))]
    }
}

impl Request {
    pub fn has_sound_expectations(&self) -> bool {
        !self.expect.is_empty() && self.expect.iter().all(|it| it.within >= 0.0)
    }

    pub fn criteria(&self) -> Vec<Criterion> {
        self.expect.iter().flat_map(Expected::bounds).collect()
    }

    /// For each expected value, the nearest number that the runtime filled in, if one is left. A number serves once.
    pub fn judge(&self, answer: &Answer) -> Vec<Metric> {
        let checked = answer.findings.iter().filter(|finding| finding.grade != Grade::Unchecked);
        let mut left: Vec<_> = checked.take(FIRST_FINDINGS).collect();
        let judge = |expected: &Expected| {
            let nearest = *left.iter().min_by(|a, b| expected.distance(a).total_cmp(&expected.distance(b)))?;
            let is_met = expected.distance(nearest) <= expected.within;
            left.retain(|finding| !is_met || finding.name != nearest.name);
            let Finding { value, low, high, .. } = *nearest;
            let score = Score { name: expected.name.clone(), value, low, high, baseline: None };
            Some(Metric { score, verified: nearest.grade == Grade::Verified, met: Some(is_met) })
        };
        self.expect.iter().filter_map(judge).collect()
    }
}
