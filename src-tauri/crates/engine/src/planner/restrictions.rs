//! The rows and columns that a study goes without: those that the request names, and those of the study it follows.

use std::path::Path;

use serde_json::{Value, json};
use study::{Contract, Exclusion, Holdout, Kind};

use super::first::{is_mentioned, words};
use super::{Drafting, MAIN_INPUT, list, object};

/// How the words begin that announce a restriction.
const CUES: &[&str] = &[
    "without", "exclud", "except", "omit", "ignor", "drop", "remov", "discard", "skip", "leave", "leaving", "not ",
    "no ", "don't", "don’t",
];

/// The request from its first word that announces a restriction.
pub(super) fn restriction_in(said: &str) -> Option<&str> {
    let starts = CUES.iter().flat_map(|cue| said.match_indices(cue)).map(|(start, _)| start);
    starts.filter(|&start| !said[..start].ends_with(char::is_alphanumeric)).min().map(|start| &said[start..])
}

pub(super) fn exclusions_schema(column: Value) -> Value {
    if column.is_null() {
        return column;
    }
    let number = json!({"type": "number"});
    let fields = json!({"column": column, "equals": {"type": "string"}, "above": number, "below": number});
    list(object(fields, &["equals", "above", "below"]), 5)
}

impl<'a> Drafting<'a> {
    /// Keeps the exclusions whose values the request states, since rows must not go on a model's whim.
    pub(super) fn exclude(&mut self, exclusions: Vec<Exclusion>) {
        let is_stated = |it: &Exclusion| {
            let equals = it
                .equals
                .iter()
                .map(|label| !label.to_string().is_empty() && self.said.contains(&label.to_string().to_lowercase()));
            let stated: Vec<bool> =
                equals.chain(it.above.iter().chain(&it.below).map(|limit| self.is_stated(*limit))).collect();
            !stated.is_empty() && !stated.contains(&false)
        };
        for exclusion in exclusions.into_iter().filter(is_stated).collect::<Vec<_>>() {
            let listed = &mut self.contract.prepare.entry(MAIN_INPUT.to_owned()).or_default().exclude;
            if !listed.contains(&exclusion) {
                listed.push(exclusion);
            }
        }
    }

    /// Applies the first form's restrictions, as far as the request names them.
    pub(super) fn restrict(&mut self, holdout: &mut Holdout, kind: Kind) {
        let (first, Some(text)) = (self.first, restriction_in(&self.said)) else { return };
        let (said, columns) = (words(text), self.columns());
        let named_words = |name: &str| words(name).iter().take_while(|word| said.contains(word)).count();
        // "Without bill length" mentions `bill_depth` too, but fits `bill_length` better.
        let is_meant = |name: &String| {
            let mut alike = columns.iter().filter(|other| words(&other.name).first() == words(name).first());
            is_mentioned(name, text) && alike.all(|other| named_words(&other.name) <= named_words(name))
        };
        for name in first.leave_out.iter().filter(|name| kind != Kind::Forecast && is_meant(name)) {
            if !holdout.target.names().contains(name) && !holdout.leave_out.contains(name) {
                holdout.keep.retain(|kept| kept != name);
                holdout.leave_out.push(name.clone());
            }
        }
        let is_asked = |it: &&Exclusion| match &it.equals {
            Some(label) => words(&label.to_string()).iter().all(|word| said.contains(word)),
            None => is_meant(&it.column),
        };
        self.exclude(first.exclude.iter().filter(is_asked).cloned().collect());
    }

    /// The contract that this follows up, and its name for the main input, if it studied the same target there.
    fn earlier(&self) -> Option<(&'a Contract, String)> {
        let (earlier, main, target) = (&self.setup.follows.as_ref()?.contract, self.main?, &self.first.target);
        let held_out =
            earlier.holdout.iter().filter(|it| it.target.names().contains(target)).map(|it| it.input.clone());
        let analysed = earlier.analyses().ok()?.into_iter().filter(|(_, _, analysis)| analysis.y() == target);
        let is_main =
            |input: &String| earlier.inputs.get(input).is_some_and(|file| Path::new(file).ends_with(&main.name));
        Some((earlier, held_out.chain(analysed.map(|(_, input, _)| input)).find(is_main)?))
    }

    /// Where a follow-up starts from, so that rows which an earlier model learned from do not become its test.
    pub(super) fn earlier_holdout(&self, kind: Kind) -> Option<&'a Holdout> {
        let holdout = self.earlier()?.0.holdout.as_ref()?;
        (holdout.horizon.is_some() == (kind == Kind::Forecast)).then_some(holdout)
    }

    pub(super) fn keep_earlier_changes(&mut self) {
        let changes = self.earlier().and_then(|(earlier, input)| earlier.prepare.get(&input));
        // A reshaped table has other columns than those that the model chose from.
        if let Some(changes) = changes.filter(|changes| changes.reshape.is_none()) {
            self.contract.prepare.insert(MAIN_INPUT.to_owned(), changes.clone());
            self.assumptions.push("The table is prepared as in the earlier study.".to_owned());
        }
    }
}
