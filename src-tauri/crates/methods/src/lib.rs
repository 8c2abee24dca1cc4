//! The kinds of study. Each has a folder, and a `Method` that says how its data are prepared and its results judged.

// An effect's future nests deeply, from a task down to the download of an environment.
#![recursion_limit = "256"]

mod analysis;
mod applying;
mod blending;
mod candidates;
mod classification;
mod compare;
mod delivery;
mod explaining;
mod fit;
mod forecast;
mod foreknowledge;
mod formula;
mod holdout;
mod kinds;
mod method;
mod modelling;
pub mod plugin;
mod refit;
mod regression;
mod rerun;
mod review;
mod roster;
mod sealing;
mod solvers;
mod tables;
mod tasks;
mod templates;
pub mod views;

pub use analysis::{Chance, chances_in};
pub use applying::job::{Application, Predictions};
pub use candidates::{compute, keep, work_of};
pub use explaining::importance;
pub use foreknowledge::{Foreknowledge, foreknowledge};
pub use kinds::settle;
pub use review::{Materials, inputs_of, review, review_in_full};
pub use roster::enlist;
pub use solvers::release_points;
pub use tables::heeding;
pub use tasks::perform;
