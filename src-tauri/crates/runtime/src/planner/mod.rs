//! From a request to a contract. The model fills in small forms whose choices are the real names, and the runtime
//! writes the contract from them. The first form names the kind of study, and is all that a prediction needs. Any
//! other kind has a form of its own.

mod codebook;
mod first;
mod kinds;
mod limits;
mod means;
mod restrictions;
mod solver;
pub(crate) mod thresholds;
mod wording;

use gate::{Class, Content, Outline};
use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::{Value, json};
use study::{Attachment, Code, ColumnProfile, Contract, Failure, PlanSetup, Planning, Result, column_key};

use self::first::First;
pub(crate) use self::first::name_inputs;
pub(crate) use self::limits::Limits;
pub(crate) use self::means::next;
pub(crate) use self::solver::decks;
pub(crate) use self::wording::{holds_number, said};
use crate::templates;
use engine::classes;
pub(crate) use engine::object;

/// Of a wider table, the model sees the columns that the request names and those at both ends.
const MOST_COLUMNS: usize = 100;
const MOST_QUESTIONS: usize = 3;
/// How often a form is filled in before its faults end the plan.
const MOST_ATTEMPTS: usize = 3;
const MAIN_INPUT: &str = "data";

pub(crate) enum Next {
    Ask(Box<Outline>),
    Question(String),
    Draft { contract: Box<Contract>, assumptions: Vec<String> },
}

/// A contract in the making.
struct Drafting<'a> {
    setup: &'a PlanSetup,
    first: &'a First,
    /// The request and the user's answers, in lower case.
    said: String,
    /// The attachment that the study is about.
    main: Option<&'a Attachment>,
    contract: Contract,
    assumptions: Vec<String>,
}

/// What the model is asked after the first form, for one kind of study.
struct Form {
    /// Of its schema, and of its template under `prompts/`.
    name: &'static str,
    schema: fn(&Drafting) -> Value,
    fill: fn(&mut Drafting, &Value) -> Result<()>,
}

/// Whether the user has neither passed the last question nor been asked enough of them.
pub(crate) fn may_ask(planning: &Planning) -> bool {
    planning.answers.len() < MOST_QUESTIONS && planning.answers.last().is_none_or(|(_, answer)| answer.is_some())
}

/// Plans a study of data. The first `taken` replies went to choosing the means.
pub(crate) fn by_kind(setup: &PlanSetup, planning: &Planning, taken: usize) -> Result<Next> {
    let mut replies = planning.replies.iter().skip(taken);
    let Some(reply) = replies.next() else {
        let (system, schema) = first::form(setup, planning)?;
        return ask(setup, planning, "study_plan", Content::names(system), schema, None);
    };
    let mut first = First::deserialize(reply).map_err(Failure::internal)?;
    // The kind's usual criterion would take the place of the user's own, and may be easier to meet.
    if let Some(kind) = first.misjudged_kind(setup) {
        let Some(reply) = replies.next() else {
            let (system, mut schema) = first::form(setup, planning)?;
            schema["properties"]["metric"] = choice(kind.evaluator().metrics);
            return ask(setup, planning, "study_plan", Content::names(system), schema, None);
        };
        first = First::deserialize(reply).map_err(Failure::internal)?;
    }

    let open = first.open_question(&said(setup, planning));
    if let Some(question) = open.clone().filter(|_| may_ask(planning)) {
        return Ok(Next::Question(question));
    }
    let mut drafting = first.draft(setup, planning);
    let offer = kinds::chosen(first.kind.as_deref(), setup);
    drafting.keep_earlier_changes();
    drafting.describe_columns();
    drafting.restrict_rows();
    (offer.begin)(&mut drafting);
    for form in offer.forms {
        let mut fault = None;
        for attempt in 1.. {
            let Some(reply) = replies.next() else {
                let system = templates::prompt(form.name, Content::names(json!({"target": first.target})));
                return ask(setup, planning, form.name, system, (form.schema)(&drafting), fault);
            };
            match (form.fill)(&mut drafting, reply) {
                Ok(()) => break,
                Err(failure) if attempt == MOST_ATTEMPTS => return Err(failure),
                Err(failure) => fault = Some(fault_in(reply, &failure, "", &[Class::NamesAndCounts])),
            }
        }
    }
    drafting.assumptions.extend(open.map(|question| format!("The model's best guess stands for: {question}")));
    let (contract, assumptions) = drafting.finish();
    Ok(Next::Draft { contract: Box::new(contract), assumptions })
}

fn shown_columns<'a>(attachment: &'a Attachment, request: &str) -> Vec<&'a ColumnProfile> {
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

/// A reply that cannot be used. The failure's message, and what is `shown` with it, hold the classes of `quoted`.
pub(crate) fn fault_in(reply: &Value, failure: &Failure, shown: &str, quoted: &[Class]) -> Content {
    let (reply, failure) = (Content::of(Class::ModelWords, reply), classes::failure(failure, quoted));
    Content::fields([("reply", reply), ("failure", failure), ("shown", Content::of_all(quoted, shown))])
}

/// It holds names, types and counts, and no value of any row: nothing is sealed yet.
pub(crate) fn ask(
    setup: &PlanSetup,
    planning: &Planning,
    name: &'static str,
    system: Content,
    schema: Value,
    fault: Option<Content>,
) -> Result<Next> {
    let describe = |attachment: &Attachment| {
        let column = |it: &ColumnProfile| json!({"name": it.name, "type": it.kind, "missing": it.missing, "distinct": it.distinct});
        let columns: Vec<_> = shown_columns(attachment, &setup.request).into_iter().map(column).collect();
        let table = attachment.profile.table.as_ref();
        let more = table.map(|table| table.columns.len() - columns.len());
        json!({"name": attachment.name, "format": attachment.profile.format, "rows": table.map(|it| it.rows), "columns": columns, "more": more})
    };
    let picked = setup.context.iter().map(|it| (&it.contract.objective, it.contract.criteria()));
    let facts = Content::fields([
        ("request", Content::of(Class::UserWords, &setup.request)),
        ("attachments", Content::names(setup.attachments.iter().map(describe).collect::<Vec<_>>())),
        ("answers", Content::of(Class::UserWords, &planning.answers)),
        ("earlier", setup.follows.as_ref().map(|earlier| classes::contract(&earlier.contract)).into()),
        ("picked", Content::of(Class::UserWords, picked.collect::<Vec<_>>())),
        ("fault", fault.into()),
    ]);
    let prompt = templates::prompt("plan", facts);
    Ok(Next::Ask(Box::new(Outline { system, prompt, schema_name: name, schema: Content::names(schema) })))
}

/// The schema of one of these values, or null if there are none.
pub(crate) fn choice(values: impl IntoIterator<Item = impl AsRef<str>>) -> Value {
    let values: IndexSet<String> = values.into_iter().map(|value| value.as_ref().to_owned()).collect();
    if values.is_empty() { Value::Null } else { json!({"type": "string", "enum": values}) }
}

pub(crate) fn list(item: Value, most: usize) -> Value {
    if item.is_null() { item } else { json!({"type": "array", "items": item, "maxItems": most}) }
}

impl Drafting<'_> {
    fn columns(&self) -> Vec<&ColumnProfile> {
        self.main.map(|main| shown_columns(main, &self.setup.request)).unwrap_or_default()
    }

    /// The schema of one of the main table's columns that pass a test.
    fn column_choice(&self, is_wanted: impl Fn(&ColumnProfile) -> bool) -> Value {
        choice(self.columns().into_iter().filter(|column| is_wanted(column)).map(|column| &column.name))
    }

    /// The first criterion that is added becomes the acceptance, and each metric counts once.
    fn require(&mut self, criterion: study::Criterion) {
        let criteria = &mut self.contract.acceptance_criteria;
        if criteria.iter().all(|earlier| earlier.metric != criterion.metric) {
            criteria.push(criterion);
        }
    }

    fn judge_by(&mut self, kind: study::Kind) {
        self.contract.capabilities.push(kind.evaluator().id.to_owned());
    }

    fn finish(mut self) -> (Contract, Vec<String>) {
        self.name_dropped_goals();
        self.name_missed_metrics();
        self.name_dropped_restriction();
        let contract = &mut self.contract;
        self.assumptions.extend(self.first.limits.apply(self.setup, &self.said, contract));
        contract.acceptance = contract.criteria().first().cloned();
        if contract.acceptance_criteria.len() == 1 {
            contract.acceptance_criteria.clear();
        }
        let is_possible =
            |deliverable: &&study::Deliverable| contract.kind().is_ok_and(|kind| kind.can_deliver(**deliverable));
        // Whoever asks for a prediction wants the predictor, whether or not the model thinks of it.
        let wanted = [&study::Deliverable::Predictor].into_iter().chain(&self.first.extra_files);
        let extras: IndexSet<_> = wanted.filter(is_possible).collect();
        contract.deliverables.extend(extras);
        (self.contract, self.assumptions)
    }
}

/// The assumption for a part of the model's reply that was not taken. The user may have meant it all the same.
fn overruled(what: &str) -> String {
    format!("The model proposed {what}. The request does not seem to ask for that, so the contract lacks it.")
}

fn nothing_attached() -> Failure {
    Failure::new(
        Code::InvalidContract,
        "Nothing is attached to study.",
        "Attach a table, a folder of samples or other data.",
    )
}
