//! Holding a drafted contract against the data, and putting it in plain words.

use engine::Context;
use indexmap::IndexMap;
use study::{
    Analysis, Attachment, BelowLimit, Contract, Criterion, Draft, Failure, INDEPENDENT_ROWS, Replacement, Result,
    invalid_field, suggestion,
};

use crate::analysis;
use crate::kinds::{self, method_of};
use crate::method::Preview;
use crate::solvers::review::{adapter_exhibit, try_adapter};
use crate::tables::{Desk, Sources};
use attachments::Staging;
use store::Blobs;
use tokio::task::block_in_place;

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
                "Choose that on the attachment's card, and attach it again.",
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
        let Some(input) = input else { continue };
        measured.extend(analysis::measured(&analysis)?.into_iter().map(|name| (input.clone(), name)));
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

/// Writes each comparison's unit into the contract. Returns the columns that could be the unit as well.
fn settle_comparisons(
    sources: &Sources,
    contract: &mut Contract,
    assumptions: &mut Vec<String>,
) -> Result<Vec<String>> {
    let mut open_units = Vec::new();
    for mut own in contract.analyses()? {
        let (Analysis::Compare(inputs), Some(input)) = (&mut own.analysis, &own.input) else { continue };
        let (table, _) = sources.analysed(input)?;
        let table = models::with_cases(&table, &[&inputs.y], &mut Vec::new())?;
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

/// The contract with all that the data decide written into it, what that assumes, and the columns that may be the unit.
pub(crate) fn settle(desk: &Desk, (): ()) -> Result<(Contract, Vec<String>, Vec<String>)> {
    let (mut contract, mut assumptions) = (desk.contract.clone(), Vec::new());
    settle_limits(&desk.sources(), &mut contract, &mut assumptions)?;
    let mut contract = kinds::settle(contract, &desk.attachments)?;
    let open = settle_comparisons(&desk.sources_under(&contract.clone()), &mut contract, &mut assumptions)?;
    Ok((contract, assumptions, open))
}

impl<'a> Materials<'a> {
    pub fn of(context: &'a Context) -> Self {
        Self { staging: context.staging(), blobs: context.blobs(), plugins: context.plugins() }
    }
}

/// As `review`, and a solver's adapter is really run. One that fails gives the reason, and the case that shows it.
pub async fn review_in_full(context: &Context, contract: Contract) -> Result<Result<Draft, (Failure, String)>> {
    let attachments = &context.history.conversation.attachments;
    let mut draft = block_in_place(|| review(&Materials::of(context), attachments, contract))?;
    let inputs = inputs_of(&draft.contract, attachments)?;
    Ok(try_adapter(context, &mut draft, &inputs).await?.map_or(Ok(draft), Err))
}

/// Checks a contract against the attachments, and puts it in plain words.
pub fn review(materials: &Materials, attachments: &[Attachment], contract: Contract) -> Result<Draft> {
    let contract = materials.plugins.pin(contract, plugins::Use::Draft)?;
    if let Some(index) = contract.steps.iter().position(|step| step.script.is_some()) {
        let hint = "Save the contract as YAML beside the script, and run that.";
        return Err(invalid_field(
            &format!("steps[{index}].script"),
            "a conversation has no folder to read it from",
            hint,
        ));
    }
    let inputs = inputs_of(&contract, attachments)?;
    let sources = Sources::of_plan(materials.staging, materials.blobs, &contract, &inputs)?;
    let (contract, mut assumptions, open) = sources.apart(settle, ())?;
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
    if let Some(metric) = &contract.optimise {
        let aim = format!("There is no threshold. It looks for the best {metric} that the budget allows.");
        plain_words.insert(1.min(plain_words.len()), aim);
    }
    plain_words.extend(crate::plugin::in_words(materials.plugins, &contract)?);
    let exhibits = adapter_exhibit(&contract).into_iter().collect();
    let files: Vec<_> =
        contract.deliverables.iter().map(|deliverable| format!("a {}", deliverable.in_words())).collect();
    plain_words.extend(files.split_last().map(|(last, others)| match others {
        [] => format!("You get {last}."),
        _ => format!("You get {} and {last}.", others.join(", ")),
    }));
    plain_words.extend(contract.needs_python().then(|| budget_in_words(contract.budget)));
    let codebook = contract.codebook_in_words();
    Ok(Draft {
        sha256: contract.sha256(),
        is_edited: false,
        contract,
        plain_words,
        codebook,
        assumptions,
        grounds: Vec::new(),
        exhibits,
    })
}

fn budget_in_words(budget: study::Budget) -> String {
    let digits = budget.tokens.to_string();
    let thousands: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!(
        "It may use up to {} minutes, {} jobs, {} model calls, {} tokens and ${}.",
        (budget.wall_seconds / 6.0).round() / 10.0,
        budget.jobs,
        budget.model_calls,
        thousands.join(","),
        budget.cost_usd
    )
}
