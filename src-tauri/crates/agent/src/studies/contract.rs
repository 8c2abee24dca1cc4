//! Filling in what the model may leave out of a contract, and taking out what is not the model's to decide.

use std::collections::HashSet;

use engine::Context;
use indexmap::IndexMap;
use methods::views;
use serde_json::{Map, Value, json};
use study::{Capability, Contract, Deliverable, Kind, Result, Said, invalid_field, plain_metric};

use crate::names::{self, Named};

/// The contract, and what was assumed in completing it.
pub(super) fn complete(context: &Context, written: Value, all_rows: bool) -> Result<(Contract, Vec<String>)> {
    let (conversation, all) = (&context.history.conversation, names::of(&context.history.conversation.attachments));
    // Some models write an object as its text.
    let written = written.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(written);
    let Value::Object(mut fields) = written else {
        return Err(invalid_field("contract", "it is not an object", "Write one."));
    };
    fields.retain(|name, value| {
        !value.is_null() && !["tables", "linked", "explored", "plugins"].contains(&name.as_str())
    });
    let request = conversation.entries[conversation.request_start..].iter().find_map(|entry| match &entry.said {
        Said::User { text, .. } => Some(text.as_str()),
        _ => None,
    });
    fields.entry("objective").or_insert(json!(request.unwrap_or("A study")));
    fields.entry("capabilities").or_insert(json!([]));
    let tables: Vec<_> = all.iter().filter(|named| named.is_table()).collect();
    if let (Some(Value::Object(holdout)), [only]) = (fields.get_mut("holdout"), &tables[..]) {
        holdout.entry("input").or_insert(json!(only.name));
    }
    if let Some(earlier) = context.history.plan().and_then(|plan| plan.follows.as_ref()) {
        super::inheritance::inherit(&mut fields, &earlier.contract, &all);
    }
    let criteria = fields.get("acceptance_criteria").and_then(|criteria| criteria.get(0)).cloned();
    fields
        .extend(criteria.filter(|_| !fields.contains_key("acceptance")).map(|first| ("acceptance".to_owned(), first)));
    let mut contract = Contract::unchecked(Value::Object(Map::from_iter(fields)))?;

    let inputs = name_inputs(&mut contract, &all)?;
    for (input, named) in &inputs {
        contract.inputs.insert(input.clone(), named.attachment.name.clone());
        contract.linked.extend(named.attachment.linked.then(|| input.clone()));
        let options = &named.attachment.options;
        contract.tables.extend((*options != Default::default()).then(|| (input.clone(), options.clone())));
        let explored =
            conversation.views().filter(|view| view.table == named.name).find_map(|view| view.exploration.clone());
        contract.explored.extend(explored.filter(|_| !all_rows).map(|exploration| (input.clone(), exploration)));
    }
    choose_evaluator(&mut contract);
    hold_each_target(&mut contract);
    let mut assumptions = Vec::new();
    if let Some(solver) = &mut contract.solver {
        let attached = solver.input.as_ref().and_then(|input| inputs.get(input)).map(|named| named.attachment);
        let may_publish =
            context.history.plan().is_some_and(|plan| plan.allow_publishing) && attached.is_some_and(|it| !it.linked);
        // With the adapter's hash in it, the name never takes the place of another plugin.
        let stem = solver.input.as_deref().unwrap_or_default().to_lowercase().replace('-', "_");
        let stem = Some(stem.trim_start_matches(|it: char| !it.is_ascii_lowercase())).filter(|it| !it.is_empty());
        let name = solver.adapter.as_ref().map(|it| format!("{}_{}", stem.unwrap_or("solver"), &it.sha256()[..6]));
        solver.publish = name.filter(|_| may_publish);
        if let Some(reference) = &solver.reference
            && !are_stated(context, reference.outputs.values().copied())?
        {
            solver.reference = None;
            assumptions.push(
                "The model offered a reference case that neither your words nor your files hold, so it is left out."
                    .to_owned(),
            );
        }
    }
    let mut contract = context.plugins().pin(contract, plugins::Use::Draft)?;
    // Whoever asks for a prediction wants the predictor, whether or not the model thinks of it.
    let wanted =
        [Deliverable::Report, Deliverable::Predictor].into_iter().filter(|it| !contract.deliverables.contains(it));
    let kind = contract.kind()?;
    let missing: Vec<_> = wanted.filter(|&deliverable| kind.can_deliver(deliverable)).collect();
    contract.deliverables.extend(missing);
    Ok((contract, assumptions))
}

/// Gives each name of an attachment in the contract the form of an input's, and returns the inputs that it needs.
fn name_inputs<'a>(contract: &mut Contract, all: &'a [Named<'a>]) -> Result<IndexMap<String, &'a Named<'a>>> {
    let mut inputs = IndexMap::new();
    for (input, file) in std::mem::take(&mut contract.inputs) {
        let refusal = |cause: study::Failure| invalid_field(&format!("inputs.{input}"), cause.message, cause.hint);
        inputs.insert(input.clone(), names::find(all, &file).map_err(refusal)?);
    }
    let are_listed = !inputs.is_empty();
    let tables: Vec<_> = all.iter().filter(|named| named.is_table()).collect();
    let mut rename = |name: &mut String| {
        let only_table = Some(&tables).filter(|tables| tables.len() == 1 && name == "data").map(|tables| tables[0]);
        let Some(named) = names::find(all, name).ok().or(only_table).filter(|_| !inputs.contains_key(name)) else {
            return;
        };
        let known =
            inputs.iter().find(|(_, it)| it.attachment.id == named.attachment.id).map(|(input, _)| input.clone());
        *name = known.unwrap_or(named.input.clone());
        inputs.insert(name.clone(), named);
    };
    for step in &mut contract.steps {
        let needs_a_table =
            step.capability.as_deref().and_then(Capability::named).is_some_and(|it| it.artifact_inputs == ["table"]);
        if let ([only], true) = (&tables[..], needs_a_table && step.artifact_inputs.is_empty()) {
            step.artifact_inputs.insert("table".to_owned(), only.name.clone());
        }
        step.artifact_inputs.values_mut().for_each(&mut rename);
    }
    contract.holdout.iter_mut().for_each(|holdout| rename(&mut holdout.input));
    contract.solver.iter_mut().flat_map(|solver| &mut solver.input).for_each(&mut rename);
    contract.evaluation.iter_mut().flat_map(|call| call.artifact_inputs.values_mut()).for_each(&mut rename);
    contract.prepare.values_mut().flat_map(study::TableChanges::inputs_mut).for_each(&mut rename);
    rename_keys(&mut contract.prepare, &mut rename);
    rename_keys(&mut contract.codebook, &mut rename);
    // A search may find a use for any file, such as the images that a column names.
    if !are_listed && (contract.steps.is_empty() || contract.holdout.is_some()) {
        all.iter().for_each(|named| rename(&mut named.name.clone()));
    }
    Ok(inputs)
}

fn rename_keys<T>(map: &mut IndexMap<String, T>, rename: &mut impl FnMut(&mut String)) {
    for (mut name, value) in std::mem::take(map) {
        rename(&mut name);
        map.insert(name, value);
    }
}

/// Where the contract lists none, its steps or its metric say which.
fn choose_evaluator(contract: &mut Contract) {
    let is_a_step = |id: &String| Capability::named(id).is_some_and(|capability| !capability.is_evaluator());
    if !contract.capabilities.iter().all(is_a_step) {
        return;
    }
    let of_steps = contract.analyses().unwrap_or_default().into_iter().map(|own| own.analysis.kind());
    let is_forecast = contract.holdout.as_ref().is_some_and(|holdout| holdout.horizon.is_some());
    let metric = contract.leading_metric().map(|it| plain_metric(it).to_lowercase()).unwrap_or_default();
    let kinds = match (&contract.holdout, &contract.solver) {
        (Some(_), _) if is_forecast => vec![Kind::Forecast],
        (Some(_), _) => vec![Kind::Classification, Kind::Regression],
        (_, Some(_)) => vec![Kind::Objective, Kind::Surrogate],
        _ => Vec::new(),
    };
    let fitting = kinds.iter().find(|kind| kind.evaluator().metrics.contains(&metric.as_str())).or(kinds.last());
    let ids: indexmap::IndexSet<_> =
        fitting.copied().into_iter().chain(of_steps).map(|kind| kind.evaluator().id).collect();
    contract.capabilities.extend(ids.into_iter().map(str::to_owned));
}

/// A threshold is meant for each of several targets, so that none can fail behind their mean.
fn hold_each_target(contract: &mut Contract) {
    let targets = contract.holdout.as_ref().map_or(&[][..], |holdout| holdout.target.names());
    let mut criteria = contract.criteria().to_vec();
    for bare in contract.criteria().iter().filter(|it| targets.len() > 1 && plain_metric(&it.metric) == it.metric) {
        for metric in targets.iter().map(|target| format!("{}[{target}]", bare.metric)) {
            let is_new = criteria.iter().all(|criterion| criterion.metric != metric);
            criteria.extend(is_new.then(|| study::Criterion { metric, ..bare.clone() }));
        }
    }
    if criteria.len() > contract.criteria().len() {
        contract.acceptance_criteria = criteria;
    }
}

/// A model must not check its adapter against a case that it made up, or worked out with the solver itself.
fn are_stated(context: &Context, values: impl Iterator<Item = f64>) -> Result<bool> {
    let (conversation, wanted) = (&context.history.conversation, HashSet::from_iter(values.map(f64::to_bits)));
    let mut stated: HashSet<u64> = conversation.user_words().flat_map(|text| views::numbers_in(text)).collect();
    for attachment in &conversation.attachments {
        stated.extend(views::numbers_in_files(&context.staging().content(attachment), &wanted)?);
    }
    Ok(wanted.is_subset(&stated))
}
