//! What a finished run gives its conversation: a record to refer to, a grade, and files.

use engine::Context;
use gate::{Class, MessagePart};
use indexmap::{IndexMap, IndexSet};
use methods::Materials;
use serde_json::{Map, Value, json};
use store::Blobs;
use study::{
    Amounts, Artifact, Fact, Failure, Grade, History, Kind, Result, RunSetup, Shown, StudyRecord, Test, ToolUse,
};

use super::{Arguments, Runs, family};
use crate::outcome::{Done, Step, arguments, plain};

const LARGEST_GIVEN: u64 = 512 << 20;
const TOLD_ITEMS: usize = 40;
const TOLD_TESTS: usize = 30;
const KEPT_TESTS: usize = 500;

pub(crate) fn conclude(context: &Context, runs: &dyn Runs, used: &ToolUse) -> Result<Step> {
    let (conversation, asked) = (&context.history.conversation, arguments::<Arguments>(&used.request.arguments)?);
    let history = runs.history(used.run_id.as_deref().unwrap_or_default())?;
    let run = history.run().ok_or_else(|| Failure::internal("A study is no run."))?;
    let sightings = |key: &str| context.sightings(key);
    let known = match history.verdict {
        Some(_) => methods::foreknowledge(
            &Materials::of(context),
            &conversation.attachments,
            &run.contract,
            &history.id,
            &sightings,
        )?,
        None => Default::default(),
    };
    let is_a_folder = run.contract.holdout.as_ref().is_some_and(|it| {
        let name = &run.inputs[&it.input].attachment.name;
        let had = |given: &String| {
            crate::names::find(&crate::names::of(&conversation.attachments), given)
                .is_ok_and(|it| it.attachment.name == *name)
        };
        conversation.cells().any(|(_, cell)| cell.files_given.iter().any(had))
    });
    let (grade, reason) = match crate::outsiders::doubt_of_a_client(&context.history, &run.contract).or(known.seen) {
        _ if run.contract.kind()? == Kind::Rerun => {
            (Grade::Reproduced, "A second run gave it again. Nobody checked the method.".to_owned())
        }
        Some(how) => (Grade::Exploratory, how),
        None if let Some(why) = crate::outsiders::doubt_of_a_connector(&context.history, run) => {
            (Grade::Exploratory, why)
        }
        None if is_a_folder => {
            (Grade::Exploratory, "The model's code had the sealed files before the study.".to_owned())
        }
        None if history.ran_unsandboxed() || context.history.ran_unsandboxed() => {
            (Grade::Exploratory, "Code ran with no sandbox, and could have read any row.".to_owned())
        }
        None => (
            Grade::Verified,
            "A trusted evaluator computed it, by a method that was frozen before the model could see the outcome."
                .to_owned(),
        ),
    };

    let (analyses, tests) =
        corrected_results(context.blobs(), &history, run, &asked.tests.unwrap_or_default(), known.earlier_studies)?;
    let (record, files) = (record(context.blobs(), &history, run, &analyses)?, files(&history, run));
    let flukes = |is_primary: bool, why: &str| {
        let own = tests.iter().filter(|test| test.is_a_fluke && test.is_primary == is_primary);
        let own = own.filter(|test| is_primary || !tests.iter().any(|it| it.is_primary && it.name == test.name));
        let names: IndexSet<_> = own.take(TOLD_TESTS).map(|test| test.name.as_str()).collect();
        (!names.is_empty()).then(|| format!("\n{why}: {}.", Vec::from_iter(names).join("; ")))
    };
    let earlier = if known.earlier_studies > 0 { " and for earlier studies of the table" } else { "" };
    let failed = format!(
        "These are not significant once corrected for their family{earlier}. Their family_p keeps the study's grade, \
         and their uncorrected p is exploratory"
    );
    let undeclared = "These were not declared under tests and may be false positives, so their numbers are exploratory";
    let corrected = [flukes(true, &failed), flukes(false, undeclared)];
    // A search's script chooses the names of its further files, and can put into them whatever it has read.
    let product = history.preparation.as_ref().and_then(|it| it.product.as_ref());
    let is_further = |it: &Artifact| run.contract.steps.is_empty() && it.kind == "output" && Some(&it.name) != product;
    let [names, further] = [false, true]
        .map(|wanted| Vec::from_iter(files.iter().filter(|it| is_further(it) == wanted).map(|it| it.name.as_str())));
    let whole = format!(
        "{}{}\nFiles under {}/: {}",
        told(&record, None),
        corrected.into_iter().flatten().collect::<String>(),
        asked.name,
        names.join(", ")
    );
    let contract = json!(run.contract).to_string();
    let bare = plain(format!(
        "{}\nLabels from the data are withheld. Refer to #N as it stands.",
        told(&record, Some(&contract))
    ));
    let is_own_words = matches!(run.contract.kind()?, Kind::Rerun | Kind::Plugin) || history.verdict.is_none();
    let classes =
        if is_own_words { &[Class::CellValues, Class::JobOutput, Class::Documents][..] } else { &[Class::CellValues] };
    let mut parts = vec![plain(format!("{} is {}, and its numbers are {grade}. {reason}", asked.name, history.status))];
    let was_edited = used.draft.as_ref().is_some_and(|draft| draft.is_edited);
    let edit = || {
        MessagePart::text(
            &[Class::CellValues, Class::Documents],
            format!("The scientist changed the contract to: {contract}"),
        )
    };
    parts.extend(was_edited.then(|| edit().or(plain("The scientist changed the contract."))));
    parts.push(MessagePart::text(classes, whole).or(bare));
    let left = format!("Its script also left: {}", further.join(", "));
    let of_scripts = engine::classes::in_output_of_candidates(run);
    parts.extend((!further.is_empty()).then(|| MessagePart::text(&of_scripts, left)));

    let Amounts { model_calls, tokens, cost_usd, .. } = history.spent;
    let charged = if used.approved_itself {
        Amounts { model_calls, tokens, cost_usd, ..Amounts::default() }
    } else {
        Amounts::default()
    };
    let study = StudyRecord {
        name: asked.name,
        run_id: history.id.clone(),
        record: context.blobs().put_json(&record)?,
        grade,
        reason,
        doubts: history.failure.iter().map(|failure| failure.message.clone()).chain(history.doubts()).collect(),
        analyses: analyses.len().max(1),
        earlier_studies: known.earlier_studies,
        tests: kept_tests(tests),
        files,
        charged,
    };
    let facts = Vec::from_iter((!known.sightings.is_empty()).then_some(Fact::Seen { sightings: known.sightings }));
    Ok(Done { parts, is_error: history.verdict.is_none(), shown: Shown::Study(Box::new(study)), facts }.into())
}

/// A screen has too many for the log. Those that decide a grade are all kept.
fn kept_tests(tests: Vec<Test>) -> Vec<Test> {
    let telling = tests.into_iter().filter(|test| test.is_primary || test.p < 0.05).enumerate();
    telling.filter(|(place, test)| test.is_a_fluke || *place < KEPT_TESTS).map(|(_, test)| test).collect()
}

/// All that an answer could refer to in a run, given the tests that it was declared for and the studies before it.
pub fn record_of(blobs: &Blobs, history: &History, declared: &[String], earlier_studies: usize) -> Result<Value> {
    let run = history.run().ok_or_else(|| Failure::internal("A study is no run."))?;
    record(blobs, history, run, &corrected_results(blobs, history, run, declared, earlier_studies)?.0)
}

/// The results, in which each test has its `family_p`, and those tests.
fn corrected_results(
    blobs: &Blobs,
    history: &History,
    run: &RunSetup,
    declared: &[String],
    earlier_studies: usize,
) -> Result<(IndexMap<String, Value>, Vec<Test>)> {
    let mut analyses = results(blobs, history, run)?;
    let tests = family::tests_of(&analyses, declared, earlier_studies);
    for test in &tests {
        let steps = test.path[1..].iter();
        let fields = steps.fold(&mut analyses[&test.path[0]], |value, step| match step.parse::<usize>() {
            Ok(index) if value.is_array() => &mut value[index],
            _ => &mut value[step],
        });
        fields["family_p"] = json!(test.adjusted_p);
    }
    Ok((analyses, tests))
}

/// The result of each step that the runtime computed, by its id.
fn results(blobs: &Blobs, history: &History, run: &RunSetup) -> Result<IndexMap<String, Value>> {
    let mut results = IndexMap::new();
    for own in run.contract.analyses()?.into_iter().filter(|_| history.verdict.is_some()) {
        let step = history.candidates.get_index(own.index).map(|(_, step)| step);
        if let Some(file) = step.and_then(|step| history.outputs_of(step).find(|file| file.name == own.result_file())) {
            results.insert(own.id, blobs.read_json(&file.blob())?);
        }
    }
    Ok(results)
}

fn record(blobs: &Blobs, history: &History, run: &RunSetup, analyses: &IndexMap<String, Value>) -> Result<Value> {
    let state = history.run_state(run, 0);
    let evaluation = state.evaluation.as_ref().and_then(|id| history.artifacts.get(id));
    let evaluation: Value = evaluation.map(|file| blobs.read_json(&file.blob())).transpose()?.unwrap_or_default();
    let metrics =
        state.metrics.iter().filter(|it| analyses.is_empty() || it.met.is_some() || !it.score.name.contains('['));
    let metrics: Map<_, _> = metrics.map(|it| (it.score.name.clone(), json!({"value": it.score.value, "low": it.score.low, "high": it.score.high, "baseline": it.score.baseline, "met": it.met}))).collect();
    let chosen =
        history.chosen.as_ref().and_then(|id| history.candidates.get(id)).filter(|_| run.contract.steps.is_empty());
    let validation =
        chosen.zip(history.goals().into_iter().next()).and_then(|(chosen, first)| first.score_in(&chosen.scores));
    let mut record = json!({
        "status": history.status,
        "failure": history.failure,
        "conclusive": state.conclusive,
        "doubts": state.doubts,
        "notes": state.notes,
        "rows": state.rows,
        "metrics": metrics,
        "approach": chosen.map(|chosen| &chosen.proposal.approach),
        "candidates": chosen.map(|_| state.candidates),
        "validation_score": validation.map(|score| score.value),
        "importance": methods::importance(blobs, history)?,
        "tables": evaluation["tables"],
    });
    for (id, result) in analyses {
        match result.as_object().filter(|_| analyses.len() == 1) {
            Some(fields) => {
                let own = fields.iter().filter(|(name, _)| !["notes", "doubts"].contains(&name.as_str()));
                own.for_each(|(name, value)| record[name] = value.clone());
                record["step"] = json!(id);
            }
            None => record[id] = result.clone(),
        }
    }
    record.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    Ok(record)
}

/// A record within bounds. With `known`, it has no text and no label that does not stand in that.
fn told(value: &Value, known: Option<&str>) -> Value {
    let is_known = |text: &str| known.is_none_or(|known| known.contains(json!(text).to_string().trim_matches('"')));
    match value {
        Value::Number(number) if number.is_f64() => number
            .as_f64()
            .map(|it| study::with_digits(it, 6))
            .and_then(|it| serde_json::from_str(&it).ok())
            .unwrap_or_default(),
        Value::String(text) if !is_known(text) => Value::Null,
        Value::Array(items) => {
            let more = (items.len() > TOLD_ITEMS).then(|| json!(format!("and {} more", items.len() - TOLD_ITEMS)));
            items.iter().take(TOLD_ITEMS).map(|item| told(item, known)).chain(more).collect()
        }
        Value::Object(fields) => {
            // Where every field holds an object, their names come from the data.
            let has_labels = fields.values().all(Value::is_object);
            let field = |(place, (name, field)): (usize, (&String, &Value))| {
                let is_withheld =
                    has_labels && !is_known(name) && field.get("baseline").is_none_or(|_| name.contains('['));
                let mut field = told(field, known);
                // The model has their numbers already, and needs only to know that they are there.
                if name == "tables" && fields.contains_key("status") && !fields.contains_key("approach") {
                    field = field
                        .as_array()
                        .into_iter()
                        .flatten()
                        .map(|table| json!([table["caption"], table["header"]]))
                        .collect();
                }
                (if is_withheld { format!("#{place}") } else { name.clone() }, field)
            };
            let count = fields.len();
            // The notes say what came of the alternatives.
            let fields = fields
                .iter()
                .enumerate()
                .filter(|(_, (name, it))| *name != "robustness" || it["alternatives"].is_null());
            let more = (count > TOLD_ITEMS).then(|| ("and".to_owned(), json!(format!("{} more", count - TOLD_ITEMS))));
            let fields = fields.take(TOLD_ITEMS).map(field).chain(more);
            Value::Object(fields.filter(|(_, field)| !field.is_null() && *field != json!([])).collect())
        }
        other => other.clone(),
    }
}

/// The result's own files and figures. A prediction's rows are no longer sealed once it has been tested.
fn files(history: &History, run: &RunSetup) -> Vec<Artifact> {
    if history.verdict.is_none() {
        return Vec::new();
    }
    let is_counted = |id: &String| !run.contract.steps.is_empty() || history.chosen.as_ref() == Some(id);
    let outputs = history.candidates.iter().filter(|(id, _)| is_counted(id)).flat_map(|(_, it)| history.outputs_of(it));
    let is_a_part =
        |file: &Artifact| file.kind == "table" && file.name.ends_with(".csv") && !file.name.ends_with(".clean.csv");
    let own = history
        .artifacts
        .values()
        .filter(|file| ["figure", "deliverable"].contains(&file.kind.as_str()) || is_a_part(file));
    let by_name: IndexMap<_, _> =
        outputs.chain(own).filter(|file| file.size <= LARGEST_GIVEN).map(|file| (&file.name, file)).collect();
    by_name.into_values().take(200).cloned().collect()
}
