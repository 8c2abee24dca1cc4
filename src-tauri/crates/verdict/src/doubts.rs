//! Reasons why scores that meet their criteria still settle nothing.

use statrs::distribution::{ContinuousCDF, Normal};
use study::{Criterion, Score, metric_of, rounded};

use crate::units::FEWEST_TO_JUDGE;

/// Marks a score on rows whose label or neighbourhood the training rows share, as in `rmse[known]`.
pub const KNOWN: &str = "known";

/// Takes the intervals from scores over too few units, and says so.
pub fn too_few_units(scores: &mut [Score], units: usize) -> Option<String> {
    (units < FEWEST_TO_JUDGE).then(|| {
        scores.iter_mut().for_each(|score| (score.low, score.high) = (None, None));
        format!("The test has {units} independent units, too few for an interval. It needs {FEWEST_TO_JUDGE}.")
    })
}

/// Where it is open whether known or new `things` are meant, the two scores must agree on the criteria.
pub fn known_against_new(criteria: &[Criterion], scores: &[Score], things: &str) -> Option<String> {
    let on_known =
        |criterion: &Criterion| Criterion { metric: metric_of(&criterion.metric, KNOWN), ..criterion.clone() };
    let passes = |criteria: &[Criterion]| criteria.iter().all(|criterion| criterion.is_met(scores));
    let known: Vec<Criterion> = criteria.iter().map(on_known).collect();
    let at = criteria.iter().zip(&known).position(|(new, known)| new.is_met(scores) != known.is_met(scores));
    let at = at.filter(|_| passes(criteria) != passes(&known))?;
    let [new, old] = [&criteria[at], &known[at]].map(|it| it.score_in(scores).map(|score| rounded(score.value)));
    Some(format!(
        "{} is {} for new {things} and {} for known ones, so the verdict depends on which are meant.",
        criteria[at].metric, new?, old?
    ))
}

/// The best of several tries at one table is lucky. Try k may err in 5% / (k (k + 1) / 2) of cases, which add up to 10%
/// on both sides however many follow, so a success must clear its threshold by a wider interval each time.
pub fn looks_doubt(criteria: &[Criterion], scores: &[Score], tries: u64) -> Option<String> {
    let multiple = |miss: f64| Normal::standard().inverse_cdf(1.0 - miss / 2.0);
    let widening = multiple(0.1 / (tries as f64 * (tries as f64 + 1.0))) / multiple(0.05);
    criteria.iter().find_map(|criterion| {
        let score = criterion.score_in(scores)?;
        let worst = if criterion.op.wants_more() { score.low } else { score.high }?;
        let allowing = score.value + widening * (worst - score.value);
        (tries > 1 && criterion.holds_for(worst) && !criterion.holds_for(allowing)).then(|| {
            format!(
                "This table has had {tries} different tries. Allowing for them, {} may be {}, which misses the threshold {}.",
                criterion.metric,
                rounded(allowing),
                criterion.value
            )
        })
    })
}

/// A constant in place of many unknown values, or leaving them out, decides a mean and its scatter.
pub fn too_many_substituted(outcome: &str, share: f64) -> Option<String> {
    const MOST: f64 = 0.15;
    (share > MOST).then(|| {
        format!(
            "{:.0}% of \"{}\" lies below the detection limit. Above {:.0}%, the result depends on what stands in for those values.",
            100.0 * share,
            outcome,
            100.0 * MOST
        )
    })
}
