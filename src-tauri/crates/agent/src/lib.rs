//! The conversation: what the model is told, the tools that it has, and the grades of the numbers in its answer.

// An effect's future nests deeply, from a tool down to the download of an environment.
#![recursion_limit = "256"]

mod answer;
mod briefing;
mod chat;
pub mod client;
mod files;
mod kernel;
mod literature;
mod names;
mod outcome;
mod outsiders;
mod report;
mod signatures;
mod studies;
mod templates;
mod tools;

pub use self::report::write_report;
pub use answer::{number_in_study, number_kept};
pub use chat::chat;
pub use kernel::inputs_of_cell;
pub use literature::offer_papers;
pub use names::with_unique_names;
pub use studies::{Runs, grounds_of, record_of};
pub use tools::use_connector::connector_tool;
pub use tools::{read_turn, stage_again, use_tool};
