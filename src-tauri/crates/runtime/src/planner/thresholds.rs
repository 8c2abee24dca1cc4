//! Holds a criterion that the model wrote against the request: its number, its unit and its direction.

use study::{Comparison, Criterion, PlanSetup, plain_metric};

use super::wording::{holds_amount, holds_number, holds_percentage};

const IN_THE_TARGETS_UNIT: [&str; 5] = ["rmse", "mae", "max_abs_error", "median_abs_error", "p95_abs_error"];
const OTHER_LOSSES: [&str; 4] = ["log_loss", "fit.rss", "fit.reduced_chi2", "failed_points"];

/// For a metric of a prediction, a fit or a surrogate, whose name settles which way is better.
pub(crate) fn criterion(metric: &str, threshold: f64, said: &str) -> Criterion {
    let plain = plain_metric(metric);
    let is_relative = plain.ends_with("rel_error");
    let is_loss = is_relative || IN_THE_TARGETS_UNIT.contains(&plain) || OTHER_LOSSES.contains(&plain);
    let is_percentage = match is_loss {
        true => is_relative && holds_percentage(said, threshold),
        false => threshold > 1.0 && threshold <= 100.0,
    };
    let value = if is_percentage { threshold / 100.0 } else { threshold };
    let speaks_of_errors = (said.contains("error") || said.contains("wrong")) && !said.contains("accura");
    let is_error_rate = plain.ends_with("accuracy") && value < 0.5 && speaks_of_errors;
    Criterion {
        metric: metric.to_owned(),
        op: if is_loss { Comparison::AtMost } else { Comparison::AtLeast },
        value: if is_error_rate { 1.0 - value } else { value },
    }
}

/// Whether the number is in the request, perhaps as a percentage or an error rate, or in the study that it follows.
fn is_stated(setup: &PlanSetup, said: &str, criterion: &Criterion) -> bool {
    let value = criterion.value;
    let earlier = setup.follows.iter().flat_map(|earlier| earlier.contract.criteria());
    holds_number(said, value)
        || holds_number(said, 100.0 * value)
        || (criterion.metric.ends_with("accuracy") && holds_percentage(said, 100.0 * (1.0 - value)))
        || earlier.into_iter().any(|it| it == criterion)
}

/// Whether the number is stated, or would be in another unit, as 500 g is by "0.5 kg".
pub(super) fn is_meant(setup: &PlanSetup, said: &str, criterion: &Criterion) -> bool {
    let is_scaled = || (-9..=9).any(|power| holds_number(said, criterion.value * 10f64.powi(power)));
    is_stated(setup, said, criterion) || (IN_THE_TARGETS_UNIT.contains(&plain_metric(&criterion.metric)) && is_scaled())
}

/// What the user should be told of a criterion. A small model calls the user's own number its choice, and the reverse.
pub(crate) fn assumption(
    setup: &PlanSetup,
    said: &str,
    criterion: &Criterion,
    is_called_stated: bool,
) -> Option<String> {
    let is_absolute = IN_THE_TARGETS_UNIT.contains(&plain_metric(&criterion.metric));
    let is_in_words = is_called_stated && holds_amount(said, criterion.value);
    Some(match (is_stated(setup, said, criterion) || is_in_words, is_called_stated) {
        _ if is_absolute && [1.0, 100.0].iter().any(|scale| holds_percentage(said, scale * criterion.value)) => {
            format!("The request gives a percentage, but {criterion} is in the target's own unit.")
        }
        (true, true) => return None,
        (true, false) => format!("The model read the request as asking for {criterion}."),
        (false, true) => {
            format!("The model read the request as asking for {criterion}, a number that it does not hold.")
        }
        (false, false) => format!("The request gives no threshold, so the model chose {criterion}."),
    })
}
