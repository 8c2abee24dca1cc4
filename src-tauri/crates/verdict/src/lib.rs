//! Splits, metrics, intervals and baselines. Pure: no I/O, no clock, and every random choice has a seed.

mod arrays;
mod backtest;
mod blend;
mod calibration;
mod cells;
mod classification;
mod column;
mod compare;
mod dependence;
mod domain;
mod doubts;
mod fit;
mod forecast;
mod formula;
mod give_away;
mod identity;
mod interval;
mod levels;
mod margin;
pub mod numbers;
mod precision;
mod prepare;
mod random;
mod regression;
mod rerun;
mod safe_split;
mod sight;
mod split;
mod table;
mod timeline;
mod units;

pub use arrays::{Array, array_scores, mean_array};
pub use backtest::{Backtest, Pooled};
pub use blend::{Loss, blend_weights};
pub use calibration::calibration;
pub use cells::Spelling;
pub use classification::{Classes, Classified};
pub use column::Column;
pub use compare::unit::{is_planned, labels as label_columns, stated as stated_unit};
pub use compare::{
    Comparison, Contrast, Design, Group, adjusted, check_all_pairs, compare, series_order, settled_design,
};
pub use dependence::{INSPECTED_ROWS, Task, Tie, check_written_out, nearly_equal_files};
pub use domain::{Cloud, bounds, usual_labels};
pub use doubts::{KNOWN, known_against_new, looks_doubt, too_few_units, too_many_substituted};
pub use fit::{Fit, Fitting, Parameter, checked_formula, find_formula};
pub use forecast::Series;
pub use formula::Formula;
pub use give_away::{GiveAway, give_aways};
pub use identity::computed_from;
pub use interval::{mean_score, share_interval, worst_case_interval};
pub use levels::Levels;
pub use margin::{margin, normal_margin};
pub use numbers::{extent, mean, normal_chance};
pub use precision::{detectable_effects, expected_interval};
pub use prepare::{check_uncensored, detection_limit, prepare, recode, repeated_by_count, without_missing_codes};
pub use random::Random;
pub use regression::{best_constants, point_values, regression_scores, scores_against, scores_against_constants};
pub use rerun::difference;
pub use safe_split::{SafeSplit, safe_split};
pub use sight::{betrays, blinded, columns_among, key_of_rows, key_within, keys_of_column};
pub use split::{Method, Split, SplitPlan};
pub use table::Table;
pub use timeline::{Timeline, with_absent_times, with_common_times};
pub use units::Units;

use study::{Code, Failure};

/// Names for a sentence. Of many, the first few.
pub fn quoted(names: &[impl AsRef<str>]) -> String {
    const MOST_NAMED: usize = 12;
    let named: Vec<_> = names.iter().take(MOST_NAMED).map(|name| format!("\"{}\"", name.as_ref())).collect();
    let more = (names.len() > MOST_NAMED).then(|| format!(" and {} more", names.len() - MOST_NAMED));
    named.join(", ") + &more.unwrap_or_default()
}

fn invalid_contract(message: impl Into<String>, hint: impl Into<String>) -> Failure {
    Failure::new(Code::InvalidContract, message, hint)
}

fn invalid_predictor(message: impl Into<String>) -> Failure {
    Failure::new(Code::PredictorInvalid, message, "A predictor must return one valid value for every row it is given.")
}
