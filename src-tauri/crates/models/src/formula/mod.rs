//! Model formulas in R's notation. They are parsed, and never run.

mod parse;
mod syntax;
mod terms;

pub use syntax::{Argument, Expression, number_text};
pub use terms::{ModelFormula, Terms};
