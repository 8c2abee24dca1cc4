//! What is read from a fitted model: estimates, tests of effects, and marginal means.

mod anova;
mod estimate;
mod means;
mod model;
mod target;
mod working;

pub use anova::{Anova, EffectTest, anova, effect_test};
pub use estimate::{Estimate, Interval, Reading};
pub use means::{MarginalMean, MeanContrast, Means, MeansAt, marginal_means, response_scale};
pub use model::{Allowance, MOST_TESTED, Model};
pub use target::Target;
