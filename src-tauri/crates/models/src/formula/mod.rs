//! Model formulas in R's notation. They are parsed, and never run.

mod parse;
mod syntax;
mod terms;

pub use syntax::{Argument, Expression, number_text};
pub use terms::{ModelFormula, Terms};

/// The formula with other names in it. It keeps its own text if none changes.
pub fn renamed(formula: &str, rename: &dyn Fn(&mut String)) -> study::Result<String> {
    let written = parse::parse(formula)?;
    let (mut outcome, mut predictors) = written.clone();
    outcome.rename(rename);
    predictors.rename(rename);
    Ok(if (&outcome, &predictors) == (&written.0, &written.1) {
        formula.to_owned()
    } else {
        format!("{outcome} ~ {predictors}")
    })
}

/// The names in a formula's outcome, and those in the rest of it.
pub fn names_in(formula: &str) -> study::Result<[Vec<String>; 2]> {
    let formula = ModelFormula::parse(formula)?;
    Ok([formula.outcome.names(), formula.predictor_names()].map(|names| names.into_iter().map(str::to_owned).collect()))
}

pub fn has_random_effects(formula: &str) -> bool {
    ModelFormula::parse(formula).is_ok_and(|formula| !formula.random.is_empty())
}
