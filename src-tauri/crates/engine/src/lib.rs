//! Drives plans and runs. It knows no kind of study: a `Worker` does their part.
//!
//! `decide` turns a log's history into the next events, and is pure. A driver commits them, and then performs the
//! effects that they open. Each effect ends with events of its own.

// An effect's future nests deeply, from a task down to the download of an environment.
#![recursion_limit = "256"]

pub mod classes;
mod control;
pub mod decide;
mod driver;
mod effects;
mod prompts;
mod queue;
pub mod quoting;
mod recovery;
mod services;
mod settings;
mod templates;

pub use control::{Control, checked_text, no_draft};
pub use driver::{Engine, Held};
pub use effects::{Chat, Context, Given, Outputs, Work, Worker, artifact, read_output};
pub use services::{ScriptedReading, Services};
pub use settings::Execution;
