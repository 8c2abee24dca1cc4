//! Studies with nothing to search for: a fit, a comparison or both, which the runtime computes from frozen inputs.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::json;
use study::{Analysis, Attachment, Contract, Failure, INDEPENDENT_ROWS, Preparation, Result, Step};
use verdict::{Fitting, Table};

use super::columns::Names;
use super::sources::Stored;
use super::{Finding, Outputs, Preview, Sources, compare, fit, pretty};
use crate::effects::Context;
use crate::inputs;

pub(super) fn settle(contract: &mut Contract, inputs: &IndexMap<String, Attachment>) -> Result<()> {
    for (index, input, mut analysis) in contract.analyses()? {
        let field = |name: &str| format!("steps[{index}].inputs.{name}");
        let names = Names::of(&format!("steps[{index}].artifact_inputs.table"), contract, &input, &inputs[&input])?;
        let (y, unit) = match &mut analysis {
            Analysis::Fit(fit) => {
                fit.sigma.iter_mut().try_for_each(|sigma| names.respell_numeric(&field("sigma"), sigma))?;
                let formula = verdict::checked_formula(fit, |name| names.has(name));
                let formula = formula
                    .map_err(|failure| study::invalid_field(&field("formula"), failure.message, failure.hint))?;
                formula
                    .columns
                    .into_iter()
                    .try_for_each(|mut column| names.respell_numeric(&field("formula"), &mut column))?;
                (&mut fit.y, &mut fit.unit)
            }
            Analysis::Compare(comparison) => {
                names.respell(&field("group"), &mut comparison.group)?;
                (&mut comparison.y, &mut comparison.unit)
            }
        };
        names.respell_numeric(&field("y"), y)?;
        unit.iter_mut()
            .filter(|unit| *unit != INDEPENDENT_ROWS)
            .try_for_each(|unit| names.respell(&field("unit"), unit).map(drop))?;
        contract.steps[index] = analysis.step(&input);
    }
    Ok(())
}

/// What will be done, in words.
fn describe(table: &Table, analysis: &Analysis) -> Result<Vec<String>> {
    match analysis {
        Analysis::Fit(inputs) => Ok(fit::describe(&Fitting::new(table, inputs)?, inputs)),
        Analysis::Compare(inputs) => compare::describe(table, inputs),
    }
}

pub(super) fn preview(sources: &Sources) -> Result<Preview> {
    let (mut preview, mut changes) = (Preview::default(), IndexMap::new());
    for (_, input, analysis) in sources.contract.analyses()? {
        let (table, notes) = sources.analysed(&input)?;
        preview.words.extend(describe(&table, &analysis)?);
        changes.insert(input, notes);
    }
    preview.words.extend(changes.into_values().flatten());
    Ok(preview)
}

pub(super) fn prepare(context: &Context) -> Result<Preparation> {
    let (sources, mut notes, mut tables) = (Sources::of_run(context)?, Vec::new(), IndexMap::new());
    let job_inputs = inputs::prepare_others(context, None, &mut notes)?;
    for (_, input, analysis) in sources.contract.analyses()? {
        let (table, changes) = sources.analysed(&input)?;
        notes.extend(describe(&table, &analysis)?);
        notes.extend(changes.into_iter().filter(|change| !notes.contains(change)).collect::<Vec<_>>());
        tables.insert(input.clone(), Stored::keep_clean(context, &input, &table)?);
    }
    Ok(Preparation { notes, job_inputs, detail: json!(tables), ..Preparation::default() })
}

fn stored(context: &Context, input: &str) -> Result<Stored> {
    Stored::deserialize(&context.preparation()?.detail[input]).map_err(Failure::internal)
}

pub(super) fn compute(context: &Context, step: &Step, may_go_on: &dyn Fn() -> Result<()>) -> Result<Outputs> {
    let analyses = context.run()?.contract.analyses()?;
    let own = analyses.into_iter().find(|(_, input, analysis)| analysis.step(input).capability == step.capability);
    let (_, input, analysis) = own.ok_or_else(|| Failure::internal("The contract has no such step."))?;
    // Only a table that is prepared anew knows the numbers that its rows have in the user's file, which a failure names.
    let is_prepared = context.run()?.contract.prepare.contains_key(&input);
    let table = if is_prepared {
        Sources::of_run(context)?.analysed(&input)?.0
    } else {
        stored(context, &input)?.read(context)?
    };
    Ok(match &analysis {
        Analysis::Fit(inputs) => {
            vec![("fit.json", pretty(&Fitting::new(&table, inputs)?.fit_while(may_go_on)?)?)]
        }
        Analysis::Compare(inputs) => vec![("comparison.json", pretty(&verdict::compare(&table, inputs)?)?)],
    })
}

/// Works from the frozen inputs and the original rows alone, whatever files the steps left.
pub(super) fn evaluate(context: &Context) -> Result<Finding> {
    let mut all = Finding::default();
    for (_, input, analysis) in context.run()?.contract.analyses()? {
        let stored = stored(context, &input)?;
        let table = stored.read(context)?;
        let own = match &analysis {
            Analysis::Fit(inputs) => fit::judge(context, &table, inputs)?,
            Analysis::Compare(inputs) => compare::judge(&table, &verdict::compare(&table, inputs)?)?,
        };
        all.evaluation.scores.extend(own.evaluation.scores);
        all.evaluation.notes.extend(own.evaluation.notes);
        all.evaluation.doubts.extend(own.evaluation.doubts);
        all.evaluation.doubts.extend(stored.doubt_about(analysis.y()));
        all.figures.extend(own.figures);
        all.tables.extend(own.tables);
        all.data.push(stored.artifact);
    }
    Ok(all)
}
