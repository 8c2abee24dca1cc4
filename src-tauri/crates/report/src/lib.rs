//! An evaluator's record, and the report that is written from it.

mod document;
mod figure;
mod record;
mod templates;

pub use document::{Plot, files};
pub use figure::{Bar, Figure};
pub use record::{Grid, Record};
