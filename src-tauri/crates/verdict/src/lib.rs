//! Splits, metrics, intervals and baselines. Pure: no I/O, no clock, and every random choice has a seed.

mod arrays;
mod classification;
mod compare;
mod fit;
mod forecast;
mod formula;
mod give_away;
mod interval;
mod names;
mod numbers;
mod precision;
mod prepare;
mod random;
mod regression;
mod replicates;
mod rerun;
mod safe_split;
mod split;
mod table;
mod unit_column;
mod units;

pub use arrays::{Array, array_scores, mean_array};
pub use classification::{Classes, Classified};
pub use compare::{Comparison, Contrast, Group, compare, comparison_unit};
pub use fit::{Fit, Fitting, Parameter, checked_formula, find_formula};
pub use forecast::Series;
pub use formula::Formula;
pub use give_away::{GiveAway, give_aways};
pub use interval::share_interval;
pub use names::words;
pub use numbers::{extent, mean};
pub use precision::expected_interval;
pub use prepare::{detection_limit, prepare};
pub use random::Random;
pub use regression::{best_constants, point_values, regression_scores, scores_against, scores_against_constants};
pub use rerun::difference;
pub use safe_split::{SplitChoice, safe_split};
pub use split::{Method, Split, SplitPlan};
pub use table::{Column, Levels, Table};
pub use units::Units;

use study::{Code, Failure};

fn invalid_contract(message: impl Into<String>, hint: impl Into<String>) -> Failure {
    Failure::new(Code::InvalidContract, message, hint)
}

fn invalid_predictor(message: impl Into<String>) -> Failure {
    Failure::new(Code::PredictorInvalid, message, "A predictor must return one valid value for every row it is given.")
}
