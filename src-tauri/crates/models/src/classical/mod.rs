//! The classical tests: of survival curves, of tables of counts, and of values.

mod counts;
mod exact;
mod independence;
mod ranks;
mod strata;
mod survival;
mod values;

pub use counts::{CountsResult, Share, TwoGroups, test_counts};
pub use survival::{Survival, SurvivalCurve, survival_curves};
pub use values::{Difference, ValuesResult, test_values};
