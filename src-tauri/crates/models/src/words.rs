//! How the crate refuses, is stopped, and says what it found.

use study::{Code, Failure, Result};

/// Asked between steps. Its failure ends the work, and it must go on failing once it has.
pub type MayGoOn<'a> = &'a dyn Fn() -> Result<()>;

/// The level of significance, and the share of intervals that may miss.
pub const ALPHA: f64 = 0.05;

pub fn refusal(message: impl Into<String>, hint: impl Into<String>) -> Failure {
    Failure::new(Code::InvalidContract, message, hint)
}

/// A note says what was done. A doubt says why the result is not conclusive, and what would mend that.
#[derive(Debug, Clone, Default)]
pub struct Remarks {
    pub notes: Vec<String>,
    pub doubts: Vec<String>,
}

impl Remarks {
    pub fn add(&mut self, other: Self) {
        self.notes.extend(other.notes);
        self.doubts.extend(other.doubts);
    }
}

/// None for what JSON cannot hold.
pub fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}
