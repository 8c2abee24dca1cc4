//! From a request to a contract. The model fills in a small form whose choices are the real names, and the runtime
//! writes the contract from it.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};
use study::{
    Attachment, Capability, Code, ColumnType, Comparison, Contract, Criterion, Deliverable, Draft, EVALUATE_REGRESSION,
    Failure, Holdout, PlanSetup, Planning, Result, Split, column_key, excerpt, invalid_field, suggestion,
};

use crate::prompts::Prompt;
use crate::{Engine, kinds, templates};

/// Of a wider table, the model sees the columns that the request names and those at both ends.
const MOST_COLUMNS: usize = 100;
const MOST_QUESTIONS: usize = 3;
const HOLDOUT_INPUT: &str = "data";

pub(crate) enum Next {
    Ask(Prompt),
    Question(String),
    Draft { contract: Box<Contract>, assumptions: Vec<String> },
}

#[derive(Deserialize)]
struct Form {
    table: Option<String>,
    target: String,
    #[serde(flatten)]
    goal: Goal,
    threshold_is_stated: bool,
    #[serde(default)]
    other_criteria: Vec<Goal>,
    split: String,
    split_column: Option<String>,
    #[serde(default)]
    extra_files: Vec<Deliverable>,
    confidence: String,
    question: Option<String>,
}

#[derive(Deserialize)]
struct Goal {
    metric: String,
    threshold: f64,
}

pub(crate) fn next(setup: &PlanSetup, planning: &Planning) -> Result<Next> {
    let Some(reply) = planning.replies.first() else { return prompt(setup, planning).map(Next::Ask) };
    let form = Form::deserialize(reply).map_err(Failure::internal)?;
    let passed = planning.answers.last().is_some_and(|(_, answer)| answer.is_none());
    match form.open_question() {
        Some(question) if !passed && planning.answers.len() < MOST_QUESTIONS => Ok(Next::Question(question)),
        open => {
            let (contract, mut assumptions) = form.contract(setup);
            assumptions.extend(open.map(|question| format!("The model's best guess stands for: {question}")));
            Ok(Next::Draft { contract: Box::new(contract), assumptions })
        }
    }
}

fn shown_columns<'a>(attachment: &'a Attachment, request: &str) -> Vec<&'a study::ColumnProfile> {
    let (columns, request) = (attachment.profile.table.iter().flat_map(|table| &table.columns), request.to_lowercase());
    let count = columns.clone().count();
    let mut ranked: Vec<_> = columns.enumerate().collect();
    ranked.sort_by_key(|(index, column)| {
        (!request.contains(&column_key(&column.name)), *index.min(&(count - 1 - index)))
    });
    ranked.truncate(MOST_COLUMNS);
    ranked.sort_by_key(|(index, _)| *index);
    ranked.into_iter().map(|(_, column)| column).collect()
}

/// It holds names, types and counts, and no value of any row: nothing is sealed yet.
fn prompt(setup: &PlanSetup, planning: &Planning) -> Result<Prompt> {
    let tables: Vec<_> = setup.attachments.iter().filter(|it| it.profile.table.is_some()).collect();
    let columns = || tables.iter().flat_map(|table| shown_columns(table, &setup.request));
    let distinct = |names: Vec<&String>| json!(names.into_iter().collect::<indexmap::IndexSet<_>>());
    let numeric: Vec<_> = columns().filter(|column| column.kind == ColumnType::Number).map(|it| &it.name).collect();
    if numeric.is_empty() {
        let hint = "Attach a table with the column to predict and the columns to predict it from.";
        return Err(Failure::new(Code::InvalidContract, "No attachment is a table with a column of numbers.", hint));
    }
    let choice = |values: Value| json!({"type": "string", "enum": values});
    let metric = choice(json!(Capability::named(EVALUATE_REGRESSION).map(|evaluator| evaluator.metrics)));
    let goal = json!({"metric": metric, "threshold": {"type": "number"}});
    let extras = json!(["PREDICTOR", "MINIMAL_EXAMPLE", "USAGE_GUIDE", "FIGURE", "TABLE"]);
    let mut fields = json!({
        "table": choice(distinct(tables.iter().map(|table| &table.name).collect())),
        "target": choice(distinct(numeric)),
        "metric": metric,
        "threshold": {"type": "number"},
        "threshold_is_stated": {"type": "boolean"},
        "other_criteria": {"type": "array", "items": object(goal, &[]), "maxItems": 3},
        "split": choice(json!(["automatic", "group", "time"])),
        "split_column": choice(distinct(columns().map(|column| &column.name).collect())),
        "extra_files": {"type": "array", "items": choice(extras), "maxItems": 5},
        "confidence": choice(json!(["high", "low"])),
        "question": {"type": "string"},
    });
    if let Some(fields) = fields.as_object_mut().filter(|_| tables.len() == 1) {
        fields.shift_remove("table");
    }
    let describe = |attachment: &Attachment| {
        let column = |it: &study::ColumnProfile| json!({"name": it.name, "type": it.kind, "missing": it.missing, "distinct": it.distinct});
        let columns: Vec<_> = shown_columns(attachment, &setup.request).into_iter().map(column).collect();
        let table = attachment.profile.table.as_ref();
        let more = table.map(|table| table.columns.len() - columns.len());
        json!({"name": attachment.name, "format": attachment.profile.format, "rows": table.map(|it| it.rows), "columns": columns, "more": more})
    };
    let facts = json!({
        "request": setup.request,
        "attachments": setup.attachments.iter().map(describe).collect::<Vec<_>>(),
        "answers": planning.answers,
        "earlier": setup.follows.as_ref().map(|earlier| &earlier.contract),
    });
    Ok(Prompt {
        system: templates::render("prompts/plan_system.txt", &json!({"several_tables": tables.len() > 1}))?,
        prompt: templates::render("prompts/plan.txt", &facts)?,
        schema_name: "study_plan".to_owned(),
        schema: object(fields, &["other_criteria", "split_column", "extra_files", "question"]),
    })
}

/// The schema of an object with just these fields.
pub(crate) fn object(fields: Value, optional: &[&str]) -> Value {
    let names = fields.as_object().into_iter().flat_map(|fields| fields.keys());
    let required: Vec<_> = names.filter(|name| !optional.contains(&name.as_str())).collect();
    json!({"type": "object", "properties": fields, "required": required, "additionalProperties": false})
}

impl Goal {
    fn criterion(&self) -> Criterion {
        let op = if self.metric == "r2" { Comparison::AtLeast } else { Comparison::AtMost };
        Criterion { metric: self.metric.clone(), op, value: self.threshold }
    }
}

impl Form {
    fn open_question(&self) -> Option<String> {
        let asked = self.question.as_deref().map(|text| excerpt(text, 600)).filter(|text| !text.is_empty());
        let doubt = || format!("Should the study predict \"{}\", with {}?", self.target, self.goal.criterion());
        asked.or_else(|| (self.confidence == "low").then(doubt))
    }

    fn contract(&self, setup: &PlanSetup) -> (Contract, Vec<String>) {
        let mut contract = Contract::new(&setup.request, EVALUATE_REGRESSION, self.goal.criterion());
        let has_target =
            |it: &Attachment| it.profile.table.iter().flat_map(|it| &it.columns).any(|it| it.name == self.target);
        let is_named = |it: &Attachment| self.table.as_ref() == Some(&it.name) && has_target(it);
        let main =
            setup.attachments.iter().position(is_named).or_else(|| setup.attachments.iter().position(has_target));
        name_inputs(&mut contract, &setup.attachments, main);
        let split = match self.split.as_str() {
            "group" => Some(Split::Group),
            "time" => Some(Split::Time),
            _ => None,
        };
        let (split, by) = split.zip(self.split_column.clone().filter(|column| *column != self.target)).unzip();
        // A follow-up keeps the seed, so that rows which an earlier model learned from do not become its test.
        let seed = setup.follows.iter().flat_map(|earlier| &earlier.contract.holdout).map(|it| it.seed).sum();
        contract.holdout =
            Some(Holdout { input: HOLDOUT_INPUT.to_owned(), target: self.target.clone(), split, by, seed });
        let mut criteria = IndexMap::new();
        for goal in std::iter::once(&self.goal).chain(&self.other_criteria) {
            criteria.entry(&goal.metric).or_insert_with(|| goal.criterion());
        }
        if criteria.len() > 1 {
            contract.acceptance_criteria = criteria.into_values().collect();
        }
        contract.deliverables.extend(self.extra_files.iter().collect::<indexmap::IndexSet<_>>());
        let guessed = format!("The request gives no threshold, so the model chose {}.", contract.acceptance);
        (contract, (!self.threshold_is_stated).then_some(guessed).into_iter().collect())
    }
}

/// Every attachment becomes an input, in order. The one at `main` is named `data`.
fn name_inputs(contract: &mut Contract, attachments: &[Attachment], main: Option<usize>) {
    for (index, attachment) in attachments.iter().enumerate() {
        let stem = attachment.name.split('.').next().unwrap_or_default().to_ascii_lowercase();
        let mut name: String =
            stem.chars().take(40).map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }).collect();
        if Some(index) == main {
            name = HOLDOUT_INPUT.to_owned();
        } else {
            while name.is_empty() || name == HOLDOUT_INPUT || contract.inputs.contains_key(&name) {
                name += &format!("_{}", index + 1);
            }
        }
        if attachment.options != Default::default() {
            contract.tables.insert(name.clone(), attachment.options.clone());
        }
        contract.linked.extend(attachment.linked.then(|| name.clone()));
        contract.inputs.insert(name, attachment.name.clone());
    }
}

/// The attachment of each input. Attachments that share a name are taken in order.
pub(crate) fn inputs_of(contract: &Contract, attachments: &[Attachment]) -> Result<IndexMap<String, Attachment>> {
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

/// Checks a contract against the attachments, and puts it in plain words.
pub(crate) fn review(
    engine: &Engine,
    attachments: &[Attachment],
    contract: Contract,
    assumptions: Vec<String>,
) -> Result<Draft> {
    let contract = contract.checked()?;
    if let Some(index) = contract.steps.iter().position(|step| step.script.is_some()) {
        let hint = "Save the contract as YAML beside the script, and run that.";
        return Err(invalid_field(&format!("steps[{index}].script"), "a plan has no folder to read it from", hint));
    }
    let inputs = inputs_of(&contract, attachments)?;
    let contract = kinds::settle(contract, &inputs)?;
    let mut plain_words = kinds::preview(engine, &contract, &inputs)?;
    let criteria: Vec<_> = contract.criteria().iter().map(Criterion::to_string).collect();
    plain_words
        .insert(1.min(plain_words.len()), format!("It succeeds if the final test gives {}.", criteria.join(" and ")));
    let files: Vec<_> = contract.deliverables.iter().map(|deliverable| deliverable.in_words()).collect();
    let budget = contract.budget;
    plain_words.push(format!("You get: {}.", files.join(", ")));
    plain_words.push(format!(
        "It may use up to {} minutes, {} jobs, {} model calls, {} tokens and ${}.",
        (budget.wall_seconds / 6.0).round() / 10.0,
        budget.jobs,
        budget.model_calls,
        budget.tokens,
        budget.cost_usd
    ));
    Ok(Draft { contract, plain_words, assumptions })
}
