//! The rows and columns that a study goes without: those that the request names, and those of the study it follows.

use std::path::Path;

use serde_json::{Value, json};
use study::{Contract, Exclusion, Holdout, Kind, TableChanges, excerpt};

use super::wording::{holds_amount, named_words};
use super::{Drafting, MAIN_INPUT, list, object, overruled};

/// How the words begin that announce what to leave out.
const LEAVING: &[&str] =
    &["without", "exclud", "except", "omit", "ignor", "drop", "remov", "discard", "skip", "leav", "left out"];
/// These may, but mostly mean something else.
const DENYING: &[&str] = &["not ", "no ", "don't", "don’t"];
/// These stand before or after what to keep.
const NARROWING: &[&str] =
    &["only", "just ", "solely", "alone", "exclusively", "nothing but", "restrict", "limited to", "confine", "subset"];

/// These may stand before the columns to keep, and before the rows.
const FROM: &[&str] = &["from ", "using ", "based on "];
const AMONG: &[&str] = &["for ", "among "];
const OPEN_ENDED: &[&str] = &["all ", "other", "the rest", "everything", "including", "such as", "etc", "e.g"];
/// After one of these, what is to go has been named already, as in "sex must not be used".
const AUXILIARIES: [&str; 7] = ["be", "is", "are", "must", "should", "may", "can"];

/// The request from its first word that begins with one of the cues.
fn from_cue<'a>(said: &'a str, cues: &[&[&str]]) -> Option<&'a str> {
    let starts = cues.iter().copied().flatten().flat_map(|cue| said.match_indices(*cue)).map(|(start, _)| start);
    starts.filter(|&start| !said[..start].ends_with(char::is_alphanumeric)).min().map(|start| &said[start..])
}

/// The request from where it begins to say what to leave out.
pub(super) fn restriction_in(said: &str) -> Option<&str> {
    let before = &said[..said.len() - from_cue(said, &[LEAVING, DENYING])?.len()];
    let is_passive = before.split_whitespace().next_back().is_some_and(|word| AUXILIARIES.contains(&word));
    let sentence = [". ", "; ", "\n"].iter().filter_map(|end| before.rfind(end)).max().unwrap_or(0);
    Some(&said[if is_passive { sentence } else { before.len() }..])
}

pub(super) fn may_narrow(said: &str) -> bool {
    from_cue(said, &[NARROWING, FROM, AMONG]).is_some()
}

/// The part of the request that may list all the columns to use. "From mass and the others" lists only some.
fn choice_of_columns(said: &str) -> Option<&str> {
    let is_closed = |text: &&str| from_cue(text, &[OPEN_ENDED]).is_none();
    from_cue(said, &[NARROWING]).map(|_| said).or_else(|| from_cue(said, &[FROM]).filter(is_closed))
}

/// The columns that a contract leaves out, or chooses rows by.
pub(super) fn restricted_columns(contract: &Contract) -> impl Iterator<Item = &String> {
    let rows = contract.prepare.values().flat_map(|changes| changes.exclude.iter().chain(&changes.only));
    contract.holdout.iter().flat_map(|holdout| &holdout.leave_out).chain(rows.map(|rows| &rows.column))
}

/// The lower and the upper bound, whether or not they are inclusive.
fn range(rows: &Exclusion) -> (Option<f64>, Option<f64>) {
    (rows.above.or(rows.at_least), rows.below.or(rows.at_most))
}

/// A model may write "below 3 or above 6" as one item, whose conditions no row meets together.
fn split_if_empty(rows: Exclusion) -> Vec<Exclusion> {
    match range(&rows) {
        (Some(low), Some(high)) if low > high => vec![
            Exclusion { above: None, at_least: None, ..rows.clone() },
            Exclusion { below: None, at_most: None, ..rows },
        ],
        _ => vec![rows],
    }
}

/// It may also write "between 3 and 6" as two, one of which every row meets.
fn join_ranges(listed: &mut Vec<Exclusion>) {
    let overlap = |from: &Exclusion, to: &Exclusion| {
        from.column == to.column
            && from.equals.is_none()
            && to.equals.is_none()
            && matches!((range(from), range(to)), ((Some(low), None), (None, Some(high))) if low < high)
    };
    while let Some((from, to)) =
        (0..listed.len()).find_map(|from| Some((from, listed.iter().position(|to| overlap(&listed[from], to))?)))
    {
        (listed[from].below, listed[from].at_most) = (listed[to].below, listed[to].at_most);
        listed.remove(to);
    }
}

pub(super) fn exclusions_schema(column: Value) -> Value {
    if column.is_null() {
        return column;
    }
    let number = json!({"type": "number"});
    let fields = json!({"column": column, "equals": {"type": "string"}, "above": number, "below": number, "at_least": number, "at_most": number});
    list(object(fields, &["equals", "above", "below", "at_least", "at_most"]), 5)
}

impl<'a> Drafting<'a> {
    /// Whether the request states each of its values, since rows must not go on a model's whim.
    fn states(&self, rows: &Exclusion) -> bool {
        let is_said = |label: String| !label.is_empty() && self.said.contains(&label.to_lowercase());
        let equals = rows.equals.iter().map(|label| is_said(label.to_string()));
        let stated: Vec<bool> = equals.chain(rows.bounds().map(|bound| holds_amount(&self.said, bound))).collect();
        !stated.is_empty() && !stated.contains(&false)
    }

    fn add_rows(&mut self, given: Vec<Exclusion>, list: fn(&mut TableChanges) -> &mut Vec<Exclusion>) {
        for rows in given.into_iter().filter(|rows| self.states(rows)).flat_map(split_if_empty).collect::<Vec<_>>() {
            let listed = list(self.contract.prepare.entry(MAIN_INPUT.to_owned()).or_default());
            if !listed.contains(&rows) {
                listed.push(rows);
            }
            join_ranges(listed);
        }
    }

    pub(super) fn exclude(&mut self, exclusions: Vec<Exclusion>) {
        self.add_rows(exclusions, |changes| &mut changes.exclude);
    }

    /// Whether the text has a word of the column's name that no better fitting one accounts for. "Without bill
    /// length" mentions `bill_depth` too, but means `bill_length`.
    pub(super) fn is_meant(&self, name: &str, text: &str) -> bool {
        let said = super::wording::words(text);
        let own = named_words(name, &said);
        let others: Vec<_> = self.columns().iter().map(|other| named_words(&other.name, &said)).collect();
        let better = || others.iter().filter(|other| other.len() > own.len());
        let times = |word: &String| said.iter().filter(|said| *said == word).count();
        own.iter().any(|word| times(word) > better().filter(|other| other.contains(word)).count())
    }

    /// Whether the text names the rows' label, perhaps in the plural, or else their column.
    fn names_rows(&self, rows: &Exclusion, text: &str) -> bool {
        let said = super::wording::words(text);
        let is_said = |word: &String| ["", "s", "es"].iter().any(|ending| said.contains(&format!("{word}{ending}")));
        match &rows.equals {
            Some(label) => super::wording::words(&label.to_string().to_lowercase()).iter().all(is_said),
            None => self.is_meant(&rows.column, text),
        }
    }

    /// Those that the text asks for. The user is told of the others.
    fn asked_for(&mut self, given: &[Exclusion], text: &str, verb: &str) -> Vec<Exclusion> {
        let (asked, others): (Vec<_>, Vec<_>) =
            given.iter().cloned().partition(|rows| self.names_rows(rows, text) && self.states(rows));
        let is_there = |rows: &&Exclusion| {
            self.contract.prepare.values().any(|it| it.exclude.contains(rows) || it.only.contains(rows))
        };
        let others: Vec<_> = others.iter().filter(|rows| !is_there(rows)).collect();
        self.assumptions.extend(others.iter().map(|rows| overruled(&format!("{verb} the rows where {rows}"))));
        asked
    }

    /// Applies the first form's choice of rows to a study of any kind, as far as the request names them.
    pub(super) fn restrict_rows(&mut self) {
        if self.main.is_none_or(|main| main.profile.table.is_none()) {
            return;
        }
        let (first, said) = (self.first, self.said.clone());
        let only = self.asked_for(&first.only_rows, &said, "keeping only");
        if let Some(mut changes) = self.contract.prepare.get(MAIN_INPUT).cloned() {
            let refused = restriction_in(&said).unwrap_or_default();
            let names = |rows: &Exclusion, text| self.names_rows(rows, text) || self.is_meant(&rows.column, text);
            let is_restored = |rows: &Exclusion| first.restore.contains(&rows.column) && names(rows, &said);
            changes.exclude.retain(|earlier| !is_restored(earlier) || names(earlier, refused));
            // A follow-up on other values of a column replaces the earlier ones.
            changes.only.retain(|earlier| !is_restored(earlier) && only.iter().all(|it| it.column != earlier.column));
            self.contract.prepare.insert(MAIN_INPUT.to_owned(), changes);
        }
        if from_cue(&said, &[NARROWING]).is_none() {
            let read = |rows| format!("The model read the request as asking for only the rows where {rows}.");
            self.assumptions.extend(only.iter().map(read));
        }
        self.add_rows(only, |changes| &mut changes.only);
        let excluded = self.asked_for(&first.exclude, restriction_in(&said).unwrap_or_default(), "leaving out");
        self.exclude(excluded);
    }

    /// Applies the first form's choice of columns, as far as the request names them.
    pub(super) fn restrict_columns(&mut self, holdout: &mut Holdout) {
        let (first, text) = (self.first, restriction_in(&self.said).unwrap_or_default());
        holdout.leave_out.retain(|earlier| {
            !first.restore.contains(earlier) || !self.is_meant(earlier, &self.said) || self.is_meant(earlier, text)
        });
        let mut unwanted: Vec<&String> = first.leave_out.iter().filter(|name| self.is_meant(name, text)).collect();
        let chosen = choice_of_columns(&self.said).unwrap_or_default();
        let is_wanted = |name: &&String| self.is_meant(name, chosen) && !holdout.target.names().contains(name);
        let wanted: Vec<&String> = first.use_only.iter().filter(is_wanted).collect();
        // "Only the Gentoo species" chooses rows.
        if wanted.iter().any(|name| first.only_rows.iter().all(|rows| rows.column != **name || !self.states(rows))) {
            let columns = self.main.iter().flat_map(|main| &main.profile.table).flat_map(|table| &table.columns);
            unwanted.extend(columns.map(|column| &column.name).filter(|name| !wanted.contains(name)));
            holdout.leave_out.retain(|earlier| !wanted.contains(&earlier));
        }
        for name in unwanted {
            if !holdout.target.names().contains(name) && !holdout.leave_out.contains(name) {
                holdout.keep.retain(|kept| kept != name);
                holdout.leave_out.push(name.clone());
            }
        }
        let is_feature = |name: &&String| !holdout.target.names().contains(name);
        let kept = first.leave_out.iter().filter(is_feature).filter(|name| !holdout.leave_out.contains(name));
        let lost = first.use_only.iter().filter(|name| holdout.leave_out.contains(name));
        self.assumptions.extend(kept.map(|name| overruled(&format!("leaving out \"{name}\""))));
        self.assumptions.extend(lost.map(|name| overruled(&format!("using \"{name}\""))));
    }

    /// A restriction that the model missed, or that this kind of study cannot take, must not pass in silence.
    pub(super) fn name_dropped_restriction(&mut self) {
        let has_rows = self.contract.prepare.values().any(|it| !it.exclude.is_empty() || !it.only.is_empty());
        let has_columns = self.contract.holdout.iter().any(|holdout| !holdout.leave_out.is_empty());
        let names_some_features = |text: &&str| {
            let is_feature = |name: &String| self.contract.holdout.iter().any(|it| !it.target.names().contains(name));
            let features = self.columns().into_iter().filter(|column| is_feature(&column.name));
            let named: Vec<_> = features.map(|column| self.is_meant(&column.name, text)).collect();
            named.contains(&true) && named.contains(&false)
        };
        let chosen = || choice_of_columns(&self.said).filter(names_some_features);
        if let Some(text) =
            from_cue(&self.said, &[LEAVING, NARROWING]).or_else(chosen).filter(|_| !has_rows && !has_columns)
        {
            let text = excerpt(text, 60);
            self.assumptions.push(format!("The request says \"{text}\", but no row or column is left out for that."));
        }
    }

    /// The contract that this follows up, and its name for the main input, if it studied the same target there.
    fn earlier(&self) -> Option<(&'a Contract, String)> {
        let (earlier, main, target) = (&self.setup.follows.as_ref()?.contract, self.main?, &self.first.target);
        let held_out =
            earlier.holdout.iter().filter(|it| it.target.names().contains(target)).map(|it| it.input.clone());
        let analysed = earlier.analyses().ok()?.into_iter().filter(|own| own.analysis.y() == target);
        let is_main =
            |input: &String| earlier.inputs.get(input).is_some_and(|file| Path::new(file).ends_with(&main.name));
        Some((earlier, held_out.chain(analysed.map(|own| own.input)).find(is_main)?))
    }

    /// Where a follow-up starts from, so that rows which an earlier model learned from do not become its test.
    pub(super) fn earlier_holdout(&self, kind: Kind) -> Option<&'a Holdout> {
        let holdout = self.earlier()?.0.holdout.as_ref()?;
        (holdout.horizon.is_some() == (kind == Kind::Forecast)).then_some(holdout)
    }

    pub(super) fn earlier_codebook(&self) -> Option<&'a study::Codebook> {
        let (earlier, input) = self.earlier()?;
        earlier.codebook.get(&input).filter(|_| earlier.prepare.get(&input).is_none_or(|it| it.reshape.is_none()))
    }

    pub(super) fn keep_earlier_changes(&mut self) {
        let changes = self.earlier().and_then(|(earlier, input)| earlier.prepare.get(&input));
        // A reshaped table has other columns than those that the model chose from.
        if let Some(changes) = changes.filter(|changes| changes.reshape.is_none()) {
            self.contract.prepare.insert(MAIN_INPUT.to_owned(), changes.clone());
            self.assumptions
                .push("The table is prepared as in the earlier study, unless the request changes that.".to_owned());
        }
    }
}
