//! Studies with nothing to search for: fits, comparisons and models, which the runtime computes from frozen inputs.

mod chances;
mod leaving_out;
mod twins;

use async_trait::async_trait;
use engine::{Context, Outputs};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::json;
use study::{
    Analysed, Analysis, Attachment, Candidate, CompareInputs, Contract, Failure, INDEPENDENT_ROWS, Modelling,
    Preparation, Result, Role, Stage, Step,
};
use tokio::task::block_in_place;
use verdict::Table;

pub use self::chances::{Chance, chances_in};
use crate::method::{Finding, Involved, MayGoOn, Method, Preview, pretty};
use crate::tables::{Desk, Names, Sources, Stored, apart, apart_while};
use crate::{compare, fit, modelling, sealing};

/// The type of the artifact in which a step leaves its finding for the evaluator. No job's output has this type.
const FINDING: &str = "finding";

pub(crate) struct Estimation;

#[async_trait]
impl Method for Estimation {
    fn settle(&self, contract: &mut Contract, inputs: &IndexMap<String, Attachment>) -> Result<()> {
        for mut own in contract.analyses()? {
            let (index, Some(input)) = (own.index, own.input.clone()) else { continue };
            let field = |name: &str| format!("steps[{index}].inputs.{name}");
            let names = Names::of(&format!("steps[{index}].artifact_inputs.table"), contract, &input, inputs)?;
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
                Analysis::Model(inputs) => {
                    modelling::respell(inputs, &names, &field)?;
                    contract.rewrite(&own);
                    continue;
                }
            };
            names.respell_numeric(&field("y"), y)?;
            unit.iter_mut()
                .filter(|unit| *unit != INDEPENDENT_ROWS)
                .try_for_each(|unit| names.respell(&field("unit"), unit).map(drop))?;
            if let Analysis::Compare(comparison) = &own.analysis {
                check_pairs(comparison, contract, &input, &inputs[&input])?;
            }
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
            all.account.extend(found.account);
            all.data.extend(found.data.into_iter().filter(|id| !all.data.contains(id)).collect::<Vec<_>>());
        }
        Ok(all)
    }
}

/// Refuses too many groups at once, where the table's profile proves that there are.
fn check_pairs(comparison: &CompareInputs, contract: &Contract, input: &str, attachment: &Attachment) -> Result<()> {
    let loses_rows = contract.prepare.contains_key(input)
        || contract.explored.contains_key(input)
        || contract.codebook.get(input).is_some_and(|columns| columns.values().any(|it| !it.missing.is_empty()));
    if loses_rows || comparison.control.is_some() || !comparison.contrasts.is_empty() {
        return Ok(());
    }
    let columns = || attachment.profile.table.iter().flat_map(|table| &table.columns);
    let groups = columns().find(|it| it.name == comparison.group).and_then(|it| it.distinct).unwrap_or(0);
    // Each row that lacks a value could be the only one of its group.
    let needed = columns().filter(|it| it.name == comparison.y || Some(&it.name) == comparison.unit.as_ref());
    let fewest = groups.saturating_sub(needed.map(|it| it.missing).sum());
    verdict::check_all_pairs(fewest as usize, &comparison.group)
}

fn inputs_of(analyses: &[Analysed]) -> IndexSet<&String> {
    analyses.iter().flat_map(|own| &own.input).collect()
}

/// The columns that it takes as measured quantities.
pub(crate) fn measured(analysis: &Analysis) -> Result<Vec<String>> {
    match analysis {
        Analysis::Fit(inputs) => Ok(vec![inputs.y.clone()]),
        Analysis::Compare(inputs) => Ok(vec![inputs.y.clone()]),
        Analysis::Model(inputs) => modelling::measured(inputs),
    }
}

pub(crate) fn involved(table: &Table, analysis: &Analysis) -> Result<Involved> {
    let predictors = match analysis {
        Analysis::Fit(inputs) => verdict::checked_formula(inputs, |name| table.column(name).is_ok())?.columns,
        Analysis::Compare(inputs) => vec![inputs.group.clone()],
        Analysis::Model(inputs) => return modelling::involved(table, inputs),
    };
    Ok(Involved { outcomes: measured(analysis)?, predictors, counts: None })
}

pub(crate) fn preview(desk: &Desk, (): ()) -> Result<Preview> {
    let (mut preview, analyses) = (Preview::default(), desk.contract.analyses()?);
    for input in analyses.iter().map(|own| own.input.as_ref()).collect::<IndexSet<_>>() {
        let (table, changes) = input.map(|input| desk.sources().analysed(input)).transpose()?.unwrap_or_default();
        for own in analyses.iter().filter(|own| own.input.as_ref() == input) {
            let in_its_step = |failure: Failure| Failure { message: own.says(&failure.message), ..failure };
            let words = describe(&table, &own.analysis).map_err(in_its_step)?;
            preview.words.extend(words.iter().map(|sentence| own.says(sentence)));
        }
        preview.words.extend(changes);
    }
    Ok(preview)
}

pub(crate) fn prepare(desk: &Desk, (): ()) -> Result<Preparation> {
    let (contract, analyses) = (&desk.contract, desk.contract.analyses()?);
    let (inputs, mut notes, mut tables) = (inputs_of(&analyses), Vec::new(), IndexMap::new());
    // Where no job runs and no table is changed, each is read just once, and needs neither a cache nor a typed copy.
    let is_plain = analyses.len() == contract.steps.len()
        && inputs.len() == desk.attachments.len()
        && contract.prepare.is_empty()
        && contract.explored.is_empty();
    let mut job_inputs = if is_plain { Vec::new() } else { sealing::prepare_others(desk, None, &mut notes)? };
    let sources = if is_plain { desk.sources().without_own_cache() } else { desk.sources() };
    for input in inputs {
        let (table, changes) = sources.analysed(input)?;
        notes.extend(changes.into_iter().filter(|change| !notes.contains(change)).collect::<Vec<_>>());
        let stored = Stored::keep_clean(desk, input, &table)?;
        job_inputs.extend(is_plain.then(|| stored.as_job_input(input)));
        tables.insert(input.clone(), stored);
    }
    Ok(Preparation { notes, job_inputs, detail: json!(tables), ..Preparation::default() })
}

/// What will be done, in words.
fn describe(table: &Table, analysis: &Analysis) -> Result<Vec<String>> {
    let mut counted = Vec::new();
    let mut cases = |y: &str| models::with_cases(table, &[y], &mut counted);
    let words = match analysis {
        Analysis::Fit(inputs) => fit::describe(&verdict::Fitting::new(&*cases(&inputs.y)?, inputs)?, inputs),
        Analysis::Compare(inputs) => compare::describe(&verdict::compare(&*cases(&inputs.y)?, inputs)?, inputs),
        Analysis::Model(inputs) => modelling::preview(table, inputs)?,
    };
    Ok([words, counted].concat())
}

/// The table of an input, as the run has prepared it.
fn prepared(desk: &Desk, input: &str) -> Result<(Table, Stored)> {
    let stored = Stored::deserialize(&desk.run()?.detail[input]).map_err(Failure::internal)?;
    // Only a table that is prepared anew knows the numbers that its rows have in the user's file, which a failure names.
    let is_changed = desk.contract.prepare.contains_key(input) || desk.contract.explored.contains_key(input);
    Ok((if is_changed { desk.sources().analysed(input)?.0 } else { stored.read(desk)? }, stored))
}

fn solve_on(table: &Table, analysis: &Analysis) -> Result<(String, Finding)> {
    let mut counted = Vec::new();
    let mut cases = |y: &str| models::with_cases(table, &[y], &mut counted);
    let (result, mut finding) = match analysis {
        Analysis::Fit(inputs) => fit::solve(&*cases(&inputs.y)?, inputs)?,
        Analysis::Compare(inputs) => compare::solve(&*cases(&inputs.y)?, inputs)?,
        Analysis::Model(inputs) => modelling::solve(table, inputs, analysis.name())?,
    };
    finding.account.remarks.extend(counted.iter().cloned());
    finding.evaluation.notes.extend(counted);
    Ok((result, finding))
}

/// Of the analysis in the step with this index: the content of its result's file, and its finding.
pub(crate) fn solve(desk: &Desk, index: usize) -> Result<(String, Finding)> {
    let own = desk.contract.analyses()?.into_iter().find(|own| own.index == index);
    let own = own.ok_or_else(|| Failure::internal("The step holds no analysis."))?;
    let (table, stored) = own.input.as_ref().map(|input| prepared(desk, input)).transpose()?.unzip();
    let table = table.unwrap_or_default();
    let (mut result, mut finding) = solve_on(&table, &own.analysis)?;
    let evaluation = &mut finding.evaluation;
    let has_cases = table.with_role(Role::Count).next().is_none();
    if has_cases
        && matches!(
            own.analysis,
            Analysis::Compare(_)
                | Analysis::Model(Modelling::Survival(_) | Modelling::Values(_) | Modelling::Curves(_))
        )
    {
        let parsed = |text: &str| serde_json::from_str(text).map_err(Failure::internal);
        let mut fields = parsed(&result)?;
        let varied = leaving_out::vary(&table, &mut fields, |table| parsed(&solve_on(table, &own.analysis)?.0))?;
        finding.account.limits.extend(varied.iter().cloned());
        evaluation.notes.extend(varied);
        result = pretty(&fields)?;
    }
    for doubt in measured(&own.analysis)?.iter().filter_map(|name| stored.as_ref()?.doubt_about(name)) {
        evaluation.doubts.extend((!evaluation.doubts.contains(&doubt)).then_some(doubt));
    }
    evaluation.doubts.extend(twins::doubts(&table, &involved(&table, &own.analysis)?));
    evaluation.scores.iter_mut().for_each(|score| score.name = own.metric(&score.name));
    let captions = finding.tables.iter_mut().map(|table| &mut table.caption);
    evaluation.notes.iter_mut().chain(&mut evaluation.doubts).chain(captions).for_each(|text| *text = own.says(text));
    for figure in &mut finding.figures {
        (figure.name, figure.plot.title) = (own.file(&figure.name), own.says(&figure.plot.title));
    }
    let account = &mut finding.account;
    account.limits.iter_mut().chain(&mut account.remarks).for_each(|text| *text = own.says(text));
    finding.data.extend(stored.map(|stored| stored.artifact));
    Ok((result, finding))
}
