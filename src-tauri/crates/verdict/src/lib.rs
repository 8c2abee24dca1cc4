//! Splits, metrics, intervals and baselines. Pure: no I/O, no clock, and every random choice has a seed.

mod give_away;
mod interval;
mod names;
mod numbers;
mod random;
mod regression;
mod replicates;
mod safe_split;
mod split;
mod table;
mod units;

pub use give_away::{GiveAway, give_aways};
pub use random::Random;
pub use regression::{REGRESSION_METRICS, regression_scores};
pub use safe_split::{SplitChoice, safe_split};
pub use split::{Method, Split, SplitPlan};
pub use table::{Column, ColumnKind, Levels, Table};
pub use units::Units;

use study::{Code, Failure};

fn invalid_contract(message: impl Into<String>, hint: impl Into<String>) -> Failure {
    Failure::new(Code::InvalidContract, message, hint)
}

fn invalid_predictor(message: impl Into<String>) -> Failure {
    Failure::new(Code::PredictorInvalid, message, "A predictor must return one valid value for every row it is given.")
}
