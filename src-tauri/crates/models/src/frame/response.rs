//! The left side of a formula, as each family reads it.

use study::{ModelFamily, ModelInputs, Result};

use super::reader::{Node, Reader, arguments};
use super::source::{Kind, Source};
use crate::formula::Expression;
use crate::numerics::{Wide, distinct, picked};
use crate::words::{Remarks, refusal};

const MOST_CLASSES: usize = 60;

#[derive(Clone, Default)]
pub struct Response {
    /// For an axis.
    pub title: String,
    /// The measure, the count, the share of successes, the class's position or the time. Not finite if there is none.
    pub values: Vec<Wide>,
    /// Empty unless successes and failures are counted.
    pub trials: Vec<f64>,
    /// Of a survival time: whether it ended in the event, and when the row came to be at risk.
    pub spells: Vec<(bool, f64)>,
    /// Of an ordinal outcome, from the lowest.
    pub classes: Vec<String>,
    pub remarks: Remarks,
}

impl Response {
    /// For each row of the table.
    pub fn read(reader: &mut Reader, outcome: &Expression, inputs: &ModelInputs) -> Result<Self> {
        let function = outcome.as_call().map_or("", |(function, _)| function);
        let mut response = match (inputs.family, function) {
            (ModelFamily::Cox, "Surv") => survival(reader, outcome)?,
            (ModelFamily::Cox, _) | (_, "Surv") => {
                let message = "The family cox and an outcome written Surv(time, event) go together.";
                return Err(refusal(message, "Use both, or neither."));
            }
            (ModelFamily::Binomial, "cbind") => counted(reader, outcome)?,
            (ModelFamily::Binomial | ModelFamily::Ordinal, _) => {
                let is_wrapped = ["factor", "as.factor", "ordered"].contains(&function);
                let (node, kind) = reader.read(if is_wrapped { arguments(outcome, ["x"])?.0 } else { outcome })?;
                let read = if inputs.family == ModelFamily::Ordinal { ordinal } else { binary };
                read(&Classes { values: reader.values(&node), source: reader.plain(&node), kind, outcome }, inputs)?
            }
            (family, _) => {
                let node = reader.number(outcome)?;
                let values = reader.values(&node);
                if family != ModelFamily::Gaussian {
                    check_counts(outcome, &values, "For a rate, model the count and add offset(log(exposure)).")?;
                }
                Self { values, ..Self::default() }
            }
        };
        let plain = reader.sources.first().filter(|_| matches!(outcome, Expression::Name(_)) || function == "Surv");
        response.title = plain.map_or_else(|| outcome.to_string(), Source::title);
        Ok(response)
    }

    /// An ordinal outcome keeps the classes that occur there.
    pub fn at(&self, positions: &[usize]) -> Self {
        let (mut values, mut classes) = (picked(&self.values, positions), Vec::new());
        if !self.classes.is_empty() {
            let present = distinct(values.iter().map(|value| value.high));
            values.iter_mut().for_each(|it| *it = (present.partition_point(|&other| other < it.high) as f64).into());
            classes = present.iter().map(|&class| self.classes[class as usize].clone()).collect();
        }
        let trials = if self.trials.is_empty() { Vec::new() } else { picked(&self.trials, positions) };
        let spells = if self.spells.is_empty() { Vec::new() } else { picked(&self.spells, positions) };
        Self { title: self.title.clone(), values, trials, spells, classes, remarks: self.remarks.clone() }
    }

    pub fn numbers(&self) -> Vec<f64> {
        self.values.iter().map(|value| value.high).collect()
    }

    fn noting(values: Vec<Wide>, note: String) -> Self {
        Self { values, remarks: Remarks { notes: vec![note], doubts: Vec::new() }, ..Self::default() }
    }
}

fn check_counts(name: &Expression, values: &[Wide], hint: &str) -> Result<()> {
    let wrong = values.iter().map(|value| value.high).find(|value| *value < 0.0 || value.fract() > 0.0);
    wrong.map_or(Ok(()), |value| Err(refusal(format!("{name} holds {value}, which is no count."), hint)))
}

fn counted(reader: &mut Reader, outcome: &Expression) -> Result<Response> {
    let hint = "Write cbind(successes, failures), each a whole number from 0.";
    let Some((_, [successes, failures])) = outcome.as_call() else {
        return Err(refusal(format!("{outcome} must have two parts."), hint));
    };
    let mut read = |expression| {
        let values = reader.number(expression).map(|node| reader.values(&node))?;
        check_counts(expression, &values, hint).map(|()| values)
    };
    let (successes, failures) = (read(&successes.value)?, read(&failures.value)?);
    let trials: Vec<f64> = successes.iter().zip(failures).map(|(one, other)| one.high + other.high).collect();
    let values = successes
        .iter()
        .zip(&trials)
        .map(|(count, &trials)| if trials.is_nan() { trials } else { count.high / trials.max(1.0) }.into());
    Ok(Response { values: values.collect(), trials, ..Response::default() })
}

struct Classes<'a> {
    values: Vec<Wide>,
    source: Option<&'a Source>,
    kind: Kind,
    outcome: &'a Expression,
}

impl Classes<'_> {
    fn present(&self) -> Vec<f64> {
        distinct(self.values.iter().map(|value| value.high))
    }

    fn name(&self, value: f64) -> String {
        self.source.map_or_else(|| self.kind.text(value), |source| source.text(value))
    }

    /// Each value's place among these.
    fn coded(&self, order: &[f64]) -> Vec<Wide> {
        let place = |value: &Wide| order.iter().position(|&class| class == value.high).map_or(f64::NAN, |at| at as f64);
        self.values.iter().map(|value| place(value).into()).collect()
    }
}

fn binary(classes: &Classes, inputs: &ModelInputs) -> Result<Response> {
    let (mut order, outcome) = (classes.present(), classes.outcome);
    let is_share = classes.kind == Kind::Number && order.iter().all(|value| (0.0..=1.0).contains(value));
    if is_share && inputs.weights.is_some() && order.iter().any(|value| value.fract() > 0.0) {
        return Ok(Response {
            values: classes.values.clone(),
            trials: vec![1.0; classes.values.len()],
            ..Response::default()
        });
    }
    if order.len() != 2 {
        return Err(refusal(
            format!("A binomial outcome has two values, and {outcome} has {}.", order.len()),
            "Make two of them with a comparison, such as y == \"yes\". For proportions, write cbind(successes, failures).",
        ));
    }
    if let Some((source, label)) = classes.source.and_then(|source| Some((source, inputs.reference.get(&source.name)?)))
    {
        let reference = source.value_of(label)?;
        order.sort_by_key(|&value| value != reference);
    }
    let [no, yes] =
        [order[0], order[1]].map(|it| classes.source.map_or_else(|| classes.name(it), |source| source.shown(it)));
    Ok(Response::noting(classes.coded(&order), format!("The odds are those that {outcome} is {yes} rather than {no}.")))
}

fn ordinal(classes: &Classes, inputs: &ModelInputs) -> Result<Response> {
    let (present, outcome) = (classes.present(), classes.outcome);
    let order = match classes.source.filter(|_| !inputs.order.is_empty()) {
        Some(source) => inputs.order.iter().filter_map(|label| source.find(label)).collect(),
        None => present.clone(),
    };
    if let Some(&value) = present.iter().find(|value| !order.contains(value)) {
        let message = format!("order lacks the class \"{}\" of {outcome}.", classes.name(value));
        return Err(refusal(message, "List every class, from lowest to highest."));
    }
    if !(3..=MOST_CLASSES).contains(&present.len()) {
        let message =
            format!("An ordinal outcome has 3 to {MOST_CLASSES} classes, and {outcome} has {}.", present.len());
        return Err(refusal(message, "Use the family binomial for two, and gaussian for a measured quantity."));
    }
    let names: Vec<String> = order.iter().map(|&value| classes.name(value)).collect();
    let note = format!("The odds are those of a higher class, in the order {}.", names.join(", "));
    let mut response = Response { classes: names, ..Response::noting(classes.coded(&order), note) };
    if classes.kind == Kind::Text && inputs.order.is_empty() {
        let doubt =
            format!("The classes of {outcome} are words, and were taken in sorted order. List them under order.");
        response.remarks.doubts.push(doubt);
    }
    Ok(response)
}

fn survival(reader: &mut Reader, outcome: &Expression) -> Result<Response> {
    let (entry, time, event) = match arguments(outcome, ["time", "time2", "event"])? {
        (entry, [_, Some(time), Some(event)]) => (Some(entry), time, Some(event)),
        (time, [_, second, third]) => (None, time, second.or(third)),
    };
    let mut read = |expression| reader.number(expression).map(|node| reader.values(&node));
    let mut values = read(time)?;
    let entries = entry.map(read).transpose()?.unwrap_or_else(|| vec![f64::NEG_INFINITY.into(); values.len()]);
    let (node, kind) = event.map_or(Ok((Node::Constant(Wide::ONE), Kind::Logical)), |event| reader.read(event))?;
    let codes = reader.values(&node);
    let present = distinct(codes.iter().map(|code| code.high));
    let ended = if present.last() == Some(&2.0) { 2.0 } else { 1.0 };
    let event = event.map(ToString::to_string).unwrap_or_default();
    if kind == Kind::Text || present.iter().any(|&code| code != ended && code != ended - 1.0) {
        let hint = format!("Say which value is the event, as in Surv({time}, {event} == 2) or {event} == \"dead\".");
        return Err(refusal(format!("{event} is not coded 0 and 1, 1 and 2, or false and true."), hint));
    }
    for ((value, entry), code) in values.iter_mut().zip(&entries).zip(&codes) {
        if entry.high >= value.high || (entry.high.is_infinite() && value.high < 0.0) {
            let message = format!("{outcome} has a time, {}, that does not come after its start.", value.high);
            return Err(refusal(
                message,
                "Correct that cell, give its code as missing in the codebook, or exclude the row.",
            ));
        }
        if entry.high.is_nan() || code.high.is_nan() {
            *value = f64::NAN.into();
        }
    }
    let spells = codes.iter().zip(entries).map(|(code, entry)| (code.high == ended, entry.high)).collect();
    let note = match event.is_empty() {
        true => "Every time ends in the event.".to_owned(),
        false => format!("A time ends in the event where {event} is {}, and is otherwise censored.", kind.text(ended)),
    };
    Ok(Response { spells, ..Response::noting(values, note) })
}
