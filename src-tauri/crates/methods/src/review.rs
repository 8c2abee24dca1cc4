//! Holding a drafted contract against the data, and putting it in plain words.

use indexmap::IndexMap;
use study::{
    Analysis, Attachment, BelowLimit, Code, Contract, Criterion, Draft, Fact, Failure, INDEPENDENT_ROWS, Label,
    Question, Replacement, Result, Role, Status, invalid_field, suggestion,
};

use engine::Context;

use crate::kinds::{self, method_of};
use crate::method::Preview;
use crate::solvers::review::{adapter_exhibit, try_adapter};
use crate::tables::Sources;
use attachments::Staging;
use store::Blobs;
use tokio::task::block_in_place;

const UNIT_QUESTION: &str = "What is the independent unit?";

/// What a contract is held against.
pub struct Materials<'a> {
    pub staging: &'a Staging,
    pub blobs: &'a Blobs,
    pub plugins: &'a plugins::Library,
}

/// The attachment of each input. Attachments that share a name are taken in order.
pub fn inputs_of(contract: &Contract, attachments: &[Attachment]) -> Result<IndexMap<String, Attachment>> {
    let mut unused = attachments.to_vec();
    let take = |(name, file): (&String, &String)| {
        let position = unused.iter().position(|attachment| attachment.name == *file).ok_or_else(|| {
            let hint = suggestion(file, attachments.iter().map(|attachment| attachment.name.as_str()));
            invalid_field(&format!("inputs.{name}"), format!("{file} is not attached"), hint)
        })?;
        let attachment = unused.remove(position);
        if contract.tables.get(name).cloned().unwrap_or_default() != attachment.options {
            let cause = "it differs from how the attachment is read";
            return Err(invalid_field(
                &format!("tables.{name}"),
                cause,
                "Choose that on the attachment's card, and plan again.",
            ));
        }
        Ok((name.clone(), attachment))
    };
    contract.inputs.iter().map(take).collect()
}

/// Writes into the contract how values below a detection limit are handled, in the columns that it analyses.
fn settle_limits(sources: &Sources, contract: &mut Contract, assumptions: &mut Vec<String>) -> Result<()> {
    let mut measured: Vec<(String, String)> = Vec::new();
    for study::Analysed { input, analysis, .. } in contract.analyses()? {
        measured.push((input, analysis.y().to_owned()));
    }
    if let Some(holdout) = contract.holdout.as_ref().filter(|_| contract.kind() != Ok(study::Kind::Classification)) {
        measured.extend(holdout.target.names().iter().map(|target| (holdout.input.clone(), target.clone())));
    }
    for (input, name) in measured {
        let columns = sources.attachments[input.as_str()].profile.table.iter().flat_map(|table| &table.columns);
        if columns.clone().any(|column| column.name == name && column.kind == study::ColumnType::Number)
            || columns.count() == 0
        {
            continue;
        }
        let (table, _) = sources.table(&input)?;
        let Some(limit) = table.column(&name).ok().and_then(|column| verdict::detection_limit(column, table.rows()))
        else {
            continue;
        };
        // With no limit stated anywhere, there is nothing to take half of.
        let replace = if limit.is_some() { Replacement::HalfLimit } else { Replacement::Zero };
        assumptions.push(format!(
            "Values of \"{name}\" below the detection limit become {}. That can bias a result if there are many.",
            replace.in_words()
        ));
        contract.prepare.entry(input).or_default().below_limit.insert(name, BelowLimit { replace, limit });
    }
    Ok(())
}

/// Writes each comparison's unit into the contract, and gives its control the table's spelling, which no model saw.
/// Returns the columns that could be the unit as well.
fn settle_comparisons(
    sources: &Sources,
    contract: &mut Contract,
    assumptions: &mut Vec<String>,
) -> Result<Vec<String>> {
    let mut open_units = Vec::new();
    for mut own in contract.analyses()? {
        let Analysis::Compare(inputs) = &mut own.analysis else { continue };
        let (table, _) = sources.analysed(&own.input)?;
        let groups = table.column(&inputs.group)?;
        if let Some(control) = inputs.control.take() {
            let cells = || (0..table.rows()).map(|row| groups.cell(row));
            let found = cells()
                .find(|cell| control.matches(cell) || control.matches(&groups.meaning.level(cell)))
                .or_else(|| cells().find(|cell| cell.eq_ignore_ascii_case(&control.to_string())));
            inputs.control = found.map(|cell| Label::Text(cell.to_owned()));
            assumptions.extend(
                found.is_none().then(|| format!("No group is named \"{control}\", so all pairs are compared.")),
            );
        }
        let design = verdict::settled_design(&table, inputs)?;
        open_units.extend(design.open);
        if design.paired && design.unit.is_none() {
            assumptions.push("No column says which rows belong together, so the comparison is not paired.".to_owned());
        }
        inputs.paired = Some(design.paired && design.unit.is_some());
        // A guess that is written down would pass for the scientist's word.
        if !design.is_guessed {
            inputs.unit = Some(design.unit.unwrap_or_else(|| INDEPENDENT_ROWS.to_owned()));
        }
        contract.rewrite(&own);
    }
    Ok(open_units)
}

/// Checks a contract against the attachments, and puts it in plain words.
pub fn review(
    materials: &Materials,
    attachments: &[Attachment],
    contract: Contract,
    assumptions: Vec<String>,
) -> Result<Draft> {
    examine(materials, attachments, contract, assumptions).map(|(draft, _)| draft)
}

/// Ends a plan's review with its draft, or with the question of the unit where the data leave that open.
pub async fn conclude_review(context: &Context, contract: Contract, assumptions: Vec<String>) -> Result<()> {
    let setup = context.history.plan().ok_or_else(|| Failure::internal("Only a plan has a draft."))?;
    let materials = Materials { staging: context.staging(), blobs: context.blobs(), plugins: context.plugins() };
    let (mut draft, open) = block_in_place(|| examine(&materials, &setup.attachments, contract, assumptions.clone()))?;
    let inputs = inputs_of(&draft.contract, &setup.attachments)?;
    if let Some((failure, shown)) = try_adapter(context, &mut draft, &inputs).await? {
        context.conclude(Fact::AdapterRefused { failure, shown });
        return Ok(());
    }
    let answers = &context.history.planning.answers;
    match answers.iter().find(|(question, _)| question.starts_with(UNIT_QUESTION)) {
        None if !open.is_empty() && !setup.assume_defaults => {
            let text = format!(
                "{UNIT_QUESTION} Rows that share a subject, sample or batch must count as one. Answer with its column ({}), or \
                 with \"{INDEPENDENT_ROWS}\" if every row is independent.",
                open.join(", ")
            );
            let failure = Failure::new(
                Code::AutonomousPlanNeedsClarification,
                &text,
                "Answer it, or continue with reasonable defaults.",
            );
            context.conclude(Fact::QuestionAsked(Question {
                id: format!("question-{}", answers.len() + 1),
                text,
                packages: Vec::new(),
            }));
            context.conclude(Fact::StatusChanged { status: Status::AwaitingInput, failure: Some(failure) });
            return Ok(());
        }
        // The model has read the answer too, but a plain one does not depend on it.
        Some((_, Some(answer))) => {
            let mut choices = open.iter().map(String::as_str).chain([INDEPENDENT_ROWS]);
            if let Some(unit) = choices.find(|choice| choice.eq_ignore_ascii_case(answer.trim_matches(['"', '.', ' '])))
            {
                draft = review(&materials, &setup.attachments, with_unit(draft.contract, unit, &open)?, assumptions)?;
            }
        }
        _ => {}
    }
    context.conclude(Fact::PlanDrafted(Box::new(draft)));
    Ok(())
}

/// Writes an answer into the codebook: `unit` is the unit, and the other `open` columns are categories.
fn with_unit(mut contract: Contract, unit: &str, open: &[String]) -> Result<Contract> {
    let analysed = contract.analyses()?.into_iter().map(|own| own.input);
    for input in analysed.chain(contract.holdout.iter().map(|it| it.input.clone())).take(1).collect::<Vec<_>>() {
        for column in open {
            let role = if column == unit { Role::Unit } else { Role::Category };
            contract.codebook.entry(input.clone()).or_default().entry(column.clone()).or_default().role = Some(role);
        }
    }
    for mut own in contract.analyses()? {
        if let Analysis::Compare(inputs) = &mut own.analysis {
            inputs.unit = Some(unit.to_owned());
            contract.rewrite(&own);
        }
    }
    Ok(contract)
}

/// The draft, and the columns that may name the independent unit where the data leave that open.
fn examine(
    materials: &Materials,
    attachments: &[Attachment],
    contract: Contract,
    mut assumptions: Vec<String>,
) -> Result<(Draft, Vec<String>)> {
    let mut contract = materials.plugins.pin(contract, plugins::Use::Draft)?;
    if let Some(index) = contract.steps.iter().position(|step| step.script.is_some()) {
        let hint = "Save the contract as YAML beside the script, and run that.";
        return Err(invalid_field(&format!("steps[{index}].script"), "a plan has no folder to read it from", hint));
    }
    let inputs = inputs_of(&contract, attachments)?;
    settle_limits(
        &Sources::of_plan(materials.staging, materials.blobs, &contract.clone(), &inputs)?,
        &mut contract,
        &mut assumptions,
    )?;
    let mut contract = kinds::settle(contract, &inputs)?;
    let open = settle_comparisons(
        &Sources::of_plan(materials.staging, materials.blobs, &contract.clone(), &inputs)?,
        &mut contract,
        &mut assumptions,
    )?;
    let Preview { words: mut plain_words, mut open_units } =
        method_of(&contract)?.preview(&Sources::of_plan(materials.staging, materials.blobs, &contract, &inputs)?)?;
    open_units.extend(open);
    if !open_units.is_empty() {
        assumptions.push(format!("The data leave the independent unit open. It could be: {}.", open_units.join(", ")));
    }
    let criteria: Vec<_> = contract.criteria().iter().map(Criterion::to_string).collect();
    if !criteria.is_empty() {
        let success = format!("It succeeds if the final test gives {}.", criteria.join(" and "));
        plain_words.insert(1.min(plain_words.len()), success);
    }
    plain_words.extend(crate::plugin::in_words(materials.plugins, &contract)?);
    let exhibits = adapter_exhibit(&contract).into_iter().collect();
    let files: Vec<_> =
        contract.deliverables.iter().map(|deliverable| format!("a {}", deliverable.in_words())).collect();
    let budget = contract.budget;
    plain_words.extend(files.split_last().map(|(last, others)| match others {
        [] => format!("You get {last}."),
        _ => format!("You get {} and {last}.", others.join(", ")),
    }));
    let digits = budget.tokens.to_string();
    let thousands: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    plain_words.push(format!(
        "It may use up to {} minutes, {} jobs, {} model calls, {} tokens and ${}.",
        (budget.wall_seconds / 6.0).round() / 10.0,
        budget.jobs,
        budget.model_calls,
        thousands.join(","),
        budget.cost_usd
    ));
    let codebook = contract.codebook_in_words();
    Ok((Draft { contract, plain_words, codebook, assumptions, exhibits }, open_units))
}
