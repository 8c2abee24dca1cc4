//! Regression, mixed and survival models, and classical tests, with R's values. Pure: no I/O, no clock, and every random
//! choice has a seed.

mod checks;
mod classical;
mod curves;
mod design;
mod fit;
mod formula;
mod frame;
mod inference;
mod lifetimes;
mod numerics;
mod plot;
mod power;
mod robustness;
mod screen;
mod solve;
mod words;

pub use checks::ChiSquared;
pub use classical::{
    CountsResult, Difference, Share, Survival, SurvivalCurve, TwoGroups, ValuesResult, survival_curves, test_counts,
    test_values,
};
pub use curves::{Curves, ParameterContrast, compare_curves};
pub use fit::{ModelFit, VarianceComponents, fit_model};
pub use formula::{has_random_effects, names_in, renamed};
pub use frame::with_cases;
pub use inference::{Anova, EffectTest, Estimate, Interval, MarginalMean, MeanContrast, Means, MeansAt};
pub use plot::{Layer, Mark, Plot, Purpose};
pub use power::{Power, PowerAt, power};
pub use robustness::{Alternative, Finding, Robustness, fit_and_vary};
pub use screen::{Screen, Screened, screen};
pub use words::MayGoOn;
