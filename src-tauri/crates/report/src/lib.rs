//! An evaluator's record and figures, and the reports of runs and conversations.
//!
//! `writing` makes a `Document` from the logs, and `formats` renders any document.

mod document;
mod drawing;
mod figure;
mod fonts;
mod formats;
pub mod numbers;
mod picture;
mod prose;
mod record;
mod references;
mod software;
mod templates;
mod writing;

pub use document::Document;
pub use figure::Figure;
pub use formats::as_plain_markdown;
pub use picture::Picture;
pub use record::{Account, Grid, Record};
pub use references::cited;
pub use software::{locked_versions, package_key};
pub use writing::{Read, find_answer, of_answer, of_run};
