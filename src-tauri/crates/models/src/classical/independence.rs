//! A classical test takes its rows as independent, and cannot widen its result. So the model that asks the same question
//! is fitted beside it, and any dependence that this would allow for is a doubt.

use study::{INDEPENDENT_ROWS, ModelInputs, Result};
use verdict::Table;

use crate::checks::dependence;
use crate::formula::ModelFormula;
use crate::frame::Frame;
use crate::inference::Model;
use crate::solve::Setup;
use crate::words::MayGoOn;

/// `remedy` is what the test offers for rows that belong together. The formula of `inputs` is not looked at.
pub fn independence_doubts(
    table: &Table,
    formula: &ModelFormula,
    inputs: &ModelInputs,
    remedy: &str,
    may_go_on: MayGoOn,
) -> Result<Vec<String>> {
    let setup = Frame::read(table, formula, inputs).and_then(|frame| Setup::new(frame, may_go_on));
    let model = setup.as_ref().ok().and_then(|setup| Model::new(setup, may_go_on).ok());
    may_go_on()?;
    // Data too few or too even for the model can show no dependence either.
    let Some(mut model) = model else { return Ok(Vec::new()) };
    let says_rows = inputs.unit.as_deref() == Some(INDEPENDENT_ROWS);
    let found = dependence(table, &mut model, says_rows, may_go_on)?;
    let by_label = found.labels.iter().map(|name| {
        format!(
            "Rows that share a value of \"{name}\" may be correlated, and the test takes them as independent. {remedy} If its \
             values were chosen and not sampled, give it the role category in the codebook."
        )
    });
    Ok(by_label.chain(found.unlabelled).collect())
}
