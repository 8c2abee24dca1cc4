//! Finding what a reference names: a value that a cell kept, or one in a study's record.

use engine::Context;
use jobs::{Kept, KeptValue};
use serde::Deserialize;
use serde_json::{Value, json};
use study::{Code, Failure, Result, Shown, StudyRecord, suggestion};

use super::prose::{Piece, pieces};
use super::writer::{filtered, filters_of};

/// The names under which an estimate has its value.
const ESTIMATES: [&str; 4] = ["value", "effect", "estimate", "mean"];

pub(super) enum Source<'a> {
    /// The name that it was kept under.
    Cell {
        name: String,
        units: Option<String>,
        is_typed: bool,
    },
    Study(&'a StudyRecord),
}

pub(super) struct Found<'a> {
    /// The position of its entry.
    pub index: usize,
    pub source: Source<'a>,
    /// Within its source. That of an analysis begins with its id.
    pub path: Vec<String>,
    pub value: Value,
    /// The estimate that it is, or is an end of: its value and its interval.
    pub estimate: Option<(f64, (f64, f64))>,
}

/// With `as_typed`, each leaf says instead whether it was typed into the code.
fn tree(value: &KeptValue, as_typed: bool) -> Value {
    let leaf = |value: Value, typed: bool| if as_typed { json!(typed) } else { value };
    match value {
        KeptValue::Number(number) if number.value.fract() == 0.0 && number.value.abs() < 1e15 => {
            leaf(json!(number.value as i64), number.typed)
        }
        KeptValue::Number(number) => leaf(json!(number.value), number.typed),
        KeptValue::Text { value, typed } => leaf(json!(value), *typed && value.contains(char::is_numeric)),
        KeptValue::Boolean { value, typed } => leaf(json!(value), *typed),
        KeptValue::List(items) => items.iter().map(|item| tree(item, as_typed)).collect(),
        KeptValue::Map(fields) => {
            Value::Object(fields.iter().map(|(name, it)| (name.clone(), tree(it, as_typed))).collect())
        }
    }
}

pub(super) fn kept_tree(kept: &Kept, as_typed: bool) -> Value {
    let end = |end: Option<jobs::KeptNumber>| end.map(|number| tree(&KeptValue::Number(number), as_typed));
    match &kept.value {
        number @ KeptValue::Number(_) => {
            json!({"value": tree(number, as_typed), "low": end(kept.low), "high": end(kept.high)})
        }
        other => tree(other, as_typed),
    }
}

fn children(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Object(fields) => fields.iter().map(|(name, child)| (name.clone(), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    }
}

fn typed_paths(typed: &Value, path: &str) -> Vec<String> {
    let within = children(typed).into_iter().flat_map(|(name, child)| typed_paths(child, &format!("{path}.{name}")));
    (*typed == true).then(|| path.to_owned()).into_iter().chain(within).collect()
}

pub(crate) fn kept_in_words(kept: &Kept) -> String {
    let (value, typed) = (tree(&kept.value, false).to_string(), typed_paths(&kept_tree(kept, true), &kept.name));
    let interval = kept.low.zip(kept.high).map(|(low, high)| format!(" [{}, {}]", low.value, high.value));
    let listed = study::excerpt(&typed.join(", "), 300);
    let remark = if typed.is_empty() {
        listed
    } else {
        format!(
            " These stand in the code, and so are unchecked: {listed}. If one only equals a literal by chance, compute it afresh from the table."
        )
    };
    let units = kept.units.as_ref().map(|units| format!(" {units}, which a reference adds")).unwrap_or_default();
    format!("Kept {} = {}{}{units}.{remark}", kept.name, study::excerpt(&value, 1500), interval.unwrap_or_default())
}

pub(super) fn at<'a>(root: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(root, |value, step| value.get(step).or_else(|| value.get(step.parse::<usize>().ok()?)))
}

/// What is left of a path after `name`, if it begins with that.
fn after<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    let path = path.trim_start_matches('.');
    let bracketed = ["\"", "'", ""].iter().find_map(|quote| path.strip_prefix(&format!("[{quote}{name}{quote}]")));
    bracketed.or(path.strip_prefix(name)).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// Names may hold dots, so each that fits is tried. On a miss, `nearest` has the choices where the path went furthest.
fn descend(value: &Value, path: &str, nearest: &mut (usize, Vec<String>)) -> Option<Vec<String>> {
    if path.is_empty() {
        return (!value.is_null()).then(Vec::new);
    }
    let children = children(value);
    if path.len() <= nearest.0 && !children.is_empty() {
        *nearest = (
            path.len(),
            children.iter().filter(|(_, it)| !it.is_null()).map(|(name, _)| name.clone()).take(60).collect(),
        );
    }
    children.iter().enumerate().find_map(|(place, (name, child))| {
        let rest = after(path, name).or_else(|| after(path, &format!("#{place}")))?;
        descend(child, rest, nearest).map(|mut steps| {
            steps.insert(0, name.clone());
            steps
        })
    })
}

fn in_record(record: &Value, path: &str, nearest: &mut (usize, Vec<String>)) -> Option<Vec<String>> {
    let without_step = record["step"].as_str().and_then(|id| after(path, id));
    let direct = [Some(path), without_step].into_iter().flatten().find_map(|path| descend(record, path, nearest));
    // A part of the record may go unnamed where no other has the path.
    direct.or_else(|| {
        let parts = record.as_object()?.iter().filter(|(_, part)| part.is_object());
        let mut found = parts
            .filter_map(|(name, part)| Some([vec![name.clone()], descend(part, path, &mut (0, Vec::new()))?].concat()));
        found.next().filter(|_| found.next().is_none())
    })
}

/// The latest of its name counts.
pub(super) fn find<'a>(context: &'a Context, reference: &str) -> Result<Found<'a>> {
    let (mut names, mut nearest) = (Vec::new(), (usize::MAX, Vec::new()));
    for (index, entry) in context.history.conversation.entries.iter().enumerate().rev() {
        match entry.shown() {
            Some(Shown::Study(study)) if !names.contains(&study.name) => {
                names.push(study.name.clone());
                let Some(rest) = after(reference, &study.name) else { continue };
                let record: Value = context.blobs().read_json(&study.record)?;
                if let Some(path) = in_record(&record, rest, &mut nearest) {
                    let mut found = found(index, Source::Study(study), &record, path);
                    found.path.splice(..0, record["step"].as_str().map(str::to_owned));
                    return Ok(found);
                }
            }
            Some(Shown::Cell(cell)) => {
                for kept in cell.kept.iter().filter_map(|kept| Kept::deserialize(kept).ok()) {
                    let is_latest = !names.contains(&kept.name);
                    names.push(kept.name.clone());
                    let Some(rest) = after(reference, &kept.name).filter(|_| is_latest) else { continue };
                    let values = kept_tree(&kept, false);
                    let Some(path) = descend(&values, rest, &mut nearest) else { continue };
                    let source =
                        |is_typed| Source::Cell { name: kept.name.clone(), units: kept.units.clone(), is_typed };
                    let found = found(index, source(false), &values, path);
                    let is_typed = at(&kept_tree(&kept, true), &found.path) == Some(&json!(true));
                    return Ok(Found { source: source(is_typed), ..found });
                }
            }
            _ => {}
        }
    }
    let (choices, missed) = if nearest.1.is_empty() {
        (&names, reference)
    } else {
        (&nearest.1, &reference[reference.len() - nearest.0..])
    };
    let hint = suggestion(missed.trim_start_matches('.'), choices.iter().map(String::as_str));
    Err(Failure::new(Code::NotFound, format!("{{{{{reference}}}}} names nothing."), hint))
}

/// The number that a reference gives in the record of the study with this name.
pub fn number_in_study(reference: &str, name: &str, record: &Value) -> Option<f64> {
    let (path, filters) = filters_of(reference);
    number_at(record, in_record(record, after(path, name)?, &mut (0, Vec::new()))?, &filters)
}

/// The number that a reference gives among what one cell kept.
pub fn number_kept(reference: &str, kept: &[Kept]) -> Option<f64> {
    let (path, filters) = filters_of(reference);
    kept.iter().find_map(|kept| {
        let values = kept_tree(kept, false);
        number_at(&values, descend(&values, after(path, &kept.name)?, &mut (0, Vec::new()))?, &filters)
    })
}

fn number_at(root: &Value, path: Vec<String>, filters: &[&str]) -> Option<f64> {
    let source = Source::Cell { name: String::new(), units: None, is_typed: false };
    let Found { value, estimate, .. } = found(0, source, root, path);
    if let Some(text) = value.as_str() {
        return pieces(text)
            .into_iter()
            .find_map(|it| if let Piece::Number(_, values) = it { values.first().copied() } else { None });
    }
    let number = value.as_f64()?;
    Some(filtered(number, estimate.map_or(number, |(value, _)| value), filters))
}

fn found<'a>(index: usize, source: Source<'a>, root: &Value, mut path: Vec<String>) -> Found<'a> {
    let estimate_in = |value: &Value| ESTIMATES.into_iter().find(|name| value[name].is_number());
    path.extend(at(root, &path).and_then(estimate_in).map(str::to_owned));
    let value = at(root, &path).cloned().unwrap_or_default();
    let estimate = path.split_last().and_then(|(last, parent)| {
        let parent = at(root, parent)?;
        let name = estimate_in(parent).filter(|name| [*name, "low", "high"].contains(&last.as_str()))?;
        Some((parent[name].as_f64()?, (parent["low"].as_f64()?, parent["high"].as_f64()?)))
    });
    Found { index, source, path, value, estimate }
}
