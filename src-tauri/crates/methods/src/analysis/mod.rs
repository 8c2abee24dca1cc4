//! Studies with nothing to search for: fits and comparisons, which the runtime computes from frozen inputs.

use async_trait::async_trait;
use engine::{Context, Outputs};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::json;
use study::{
    Analysed, Analysis, Attachment, Candidate, Contract, Failure, INDEPENDENT_ROWS, Preparation, Result, Stage, Step,
};
use tokio::task::block_in_place;
use verdict::Table;

use crate::method::{Finding, MayGoOn, Method, Preview};
use crate::tables::{Desk, Names, Sources, Stored, apart, apart_while};
use crate::{compare, fit, sealing};

/// The type of the artifact in which a step leaves its finding for the evaluator. No job's output has this type.
const FINDING: &str = "finding";

pub(crate) struct Estimation;

#[async_trait]
impl Method for Estimation {
    fn settle(&self, contract: &mut Contract, inputs: &IndexMap<String, Attachment>) -> Result<()> {
        for mut own in contract.analyses()? {
            let (index, input) = (own.index, own.input.clone());
            let field = |name: &str| format!("steps[{index}].inputs.{name}");
            let names = Names::of(&format!("steps[{index}].artifact_inputs.table"), contract, &input, &inputs[&input])?;
            let (y, unit) = match &mut own.analysis {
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
            contract.rewrite(&own);
        }
        Ok(())
    }

    fn preview(&self, sources: &Sources) -> Result<Preview> {
        sources.apart(preview, ())
    }

    async fn prepare(&self, context: &Context) -> Result<Preparation> {
        apart(context, prepare, ())
    }

    fn compute(&self, context: &Context, step: &Step, may_go_on: MayGoOn) -> Option<Result<Outputs>> {
        // Steps run one after another, so this one is the last that was proposed.
        let analyses = context.run().and_then(|run| run.contract.analyses()).ok()?;
        let own = analyses.into_iter().find(|own| own.index + 1 == context.history.candidates.len());
        let own = own.filter(|_| step.capability.is_some())?;
        Some(apart_while(context, solve, own.index, may_go_on).and_then(|(result, finding)| {
            let (blob, name) = (context.blobs().put_json(&finding)?, format!("{}.finding.json", own.id));
            context.keep(&name, FINDING, blob, finding.data);
            Ok(vec![(own.result_file(), result.into_bytes())])
        }))
    }

    /// Works from what the runtime itself found, whatever files a script has left.
    async fn evaluate(&self, context: &Context, _: &Candidate, _: Stage) -> Result<Finding> {
        let (history, mut all) = (&context.history, Finding::default());
        for own in context.run()?.contract.analyses()? {
            let job = history.candidates.get_index(own.index).and_then(|(_, step)| step.job.as_ref());
            let kept = history.artifacts.values().find(|it| it.kind == FINDING && it.producer.as_ref() == job);
            let found: Finding = block_in_place(|| match kept {
                Some(kept) => context.blobs().read_json(&kept.blob()),
                // The user had the run finish before it came to this step.
                None => apart_while(context, solve, own.index, &|| context.may_go_on()).map(|(_, finding)| finding),
            })?;
            all.evaluation.scores.extend(found.evaluation.scores);
            all.evaluation.notes.extend(found.evaluation.notes);
            all.evaluation.doubts.extend(found.evaluation.doubts);
            all.figures.extend(found.figures);
            all.tables.extend(found.tables);
            all.data.extend(found.data.into_iter().filter(|id| !all.data.contains(id)).collect::<Vec<_>>());
        }
        Ok(all)
    }
}

fn inputs_of(analyses: &[Analysed]) -> IndexSet<&String> {
    analyses.iter().map(|own| &own.input).collect()
}

pub(crate) fn involved(table: &Table, analysis: &Analysis) -> Result<Involved> {
    let predictors = match analysis {
        Analysis::Fit(inputs) => verdict::checked_formula(inputs, |name| table.column(name).is_ok())?.columns,
        Analysis::Compare(inputs) => vec![inputs.group.clone()],
    };
    Ok(Involved { outcomes: vec![analysis.y().to_owned()], is_marginal: predictors.is_empty(), predictors })
}

/// The columns that one analysis is about.
pub(crate) struct Involved {
    pub outcomes: Vec<String>,
    pub predictors: Vec<String>,
    /// Its answer can be read from the columns one by one.
    pub is_marginal: bool,
}

pub(crate) fn preview(desk: &Desk, (): ()) -> Result<Preview> {
    let (mut preview, analyses) = (Preview::default(), desk.contract.analyses()?);
    for input in inputs_of(&analyses) {
        let (table, changes) = desk.sources().analysed(input)?;
        for own in analyses.iter().filter(|own| own.input == *input) {
            preview.words.extend(describe(&table, &own.analysis)?.iter().map(|sentence| own.says(sentence)));
        }
        preview.words.extend(changes);
    }
    Ok(preview)
}

pub(crate) fn prepare(desk: &Desk, (): ()) -> Result<Preparation> {
    let (mut notes, mut tables) = (Vec::new(), IndexMap::new());
    let job_inputs = sealing::prepare_others(desk, None, &mut notes)?;
    for input in inputs_of(&desk.contract.analyses()?) {
        let (table, changes) = desk.sources().analysed(input)?;
        notes.extend(changes.into_iter().filter(|change| !notes.contains(change)).collect::<Vec<_>>());
        tables.insert(input.clone(), Stored::keep_clean(desk, input, &table)?);
    }
    Ok(Preparation { notes, job_inputs, detail: json!(tables), ..Preparation::default() })
}

/// What will be done, in words.
fn describe(table: &Table, analysis: &Analysis) -> Result<Vec<String>> {
    match analysis {
        Analysis::Fit(inputs) => Ok(fit::describe(&verdict::Fitting::new(table, inputs)?, inputs)),
        Analysis::Compare(inputs) => Ok(compare::describe(&verdict::compare(table, inputs)?, inputs)),
    }
}

/// Of the analysis in the step with this index: the content of its result's file, and its finding.
pub(crate) fn solve(desk: &Desk, index: usize) -> Result<(String, Finding)> {
    let own = desk.contract.analyses()?.into_iter().find(|own| own.index == index);
    let own = own.ok_or_else(|| Failure::internal("The step holds no analysis."))?;
    let stored = Stored::deserialize(&desk.run()?.detail[&own.input]).map_err(Failure::internal)?;
    // Only a table that is prepared anew knows the numbers that its rows have in the user's file, which a failure names.
    let table = match desk.contract.prepare.contains_key(&own.input) {
        true => desk.sources().analysed(&own.input)?.0,
        false => stored.read(desk)?,
    };
    let (result, mut finding) = match &own.analysis {
        Analysis::Fit(inputs) => fit::solve(&table, inputs)?,
        Analysis::Compare(inputs) => compare::solve(&table, inputs)?,
    };
    let evaluation = &mut finding.evaluation;
    evaluation.doubts.extend(stored.doubt_about(own.analysis.y()));
    evaluation.scores.iter_mut().for_each(|score| score.name = own.metric(&score.name));
    let captions = finding.tables.iter_mut().map(|table| &mut table.caption);
    evaluation.notes.iter_mut().chain(&mut evaluation.doubts).chain(captions).for_each(|text| *text = own.says(text));
    for figure in &mut finding.figures {
        (figure.name, figure.caption) = (own.file(&figure.name), own.says(&figure.caption));
    }
    finding.data.push(stored.artifact);
    Ok((result, finding))
}
