//! Writing the answer's text piece by piece, and noting what is wrong with it.

use engine::Context;
use host::markdown_text;
use indexmap::IndexMap;
use jobs::CellResult;
use serde_json::Value;
use study::{Answer, AnswerFile, Failure, Finding, Grade, Result, Shown};

use super::citations::{Citation, Citations, Naming, cited};
use super::grades::{self, Graded};
use super::numbers::{chance, last_place, written};
use super::prose::{Piece, numbers_in, pieces};
use super::quotes::Place;
use super::references::{self, Found, Source};
use crate::files;

const PICTURES: [&str; 6] = ["png", "svg", "jpg", "jpeg", "gif", "webp"];

pub(super) struct Flaw {
    pub whole: String,
    /// With nothing of the data in it.
    pub bare: String,
    /// The text lacks something for it.
    pub is_a_gap: bool,
}

pub(super) struct Writer<'a> {
    context: &'a Context,
    replayed: IndexMap<usize, CellResult>,
    pages: IndexMap<&'a str, Result<Place>>,
    citations: Citations<'a>,
    /// The numbers that the user has written, and those in the names of files and columns.
    stated: Vec<f64>,
    answer: Answer,
    flaws: Vec<Flaw>,
    typed: Vec<String>,
}

/// The file and the words of `quote FILE: words`.
pub(super) fn quotation(reference: &str) -> Option<(&str, &str)> {
    let (file, passage) = reference.strip_prefix("quote ")?.split_once(':')?;
    Some((file.trim(), passage.trim().trim_matches(['"', '“', '”'])))
}

/// A path, and the filters after it. A name may hold a bar too, and in a table a bar is escaped.
pub(super) fn filters_of(mut reference: &str) -> (&str, Vec<&str>) {
    let mut filters = Vec::new();
    while let Some((path, filter)) = reference.rsplit_once('|')
        && (["interval", "exp", "percent", "abs", "negated", "p", "exp2", "change"].contains(&filter.trim())
            || digits_of(filter.trim()).is_some())
    {
        filters.insert(0, filter.trim());
        reference = path.trim_end_matches('\\').trim_end();
    }
    (reference, filters)
}

/// Of a filter such as `digits:2`.
fn digits_of(filter: &str) -> Option<i32> {
    filter.strip_prefix("digits:")?.trim().parse().ok().filter(|digits| (1..=15).contains(digits))
}

/// `middle` is the estimate that the value belongs to, whose sign `abs` takes away from its whole interval.
pub(super) fn filtered(value: f64, middle: f64, filters: &[&str]) -> f64 {
    let apply = |[value, middle]: [f64; 2], filter: &&str| {
        [value, middle].map(|value| match *filter {
            "exp" => value.exp(),
            "exp2" => value.exp2(),
            "change" => value - 1.0,
            "percent" => 100.0 * value,
            "negated" => -value,
            "abs" if middle < 0.0 => -value,
            _ => value,
        })
    };
    filters.iter().fold([value, middle], apply)[0]
}

impl<'a> Writer<'a> {
    pub fn new(
        context: &'a Context,
        replayed: IndexMap<usize, CellResult>,
        pages: IndexMap<&'a str, Result<Place>>,
        citations: Citations<'a>,
    ) -> Self {
        let conversation = &context.history.conversation;
        let columns = conversation
            .attachments
            .iter()
            .flat_map(|it| &it.profile.table)
            .flat_map(|table| table.columns.iter().take(200));
        let names = columns.map(|column| &column.name).chain(conversation.attachments.iter().map(|it| &it.name));
        // A name such as x17 states no number.
        let in_names = names
            .flat_map(|name| pieces(name))
            .flat_map(|it| if let Piece::Number(_, values) = it { values } else { Vec::new() });
        let stated = conversation.user_words().flat_map(|text| numbers_in(text)).chain(in_names).collect();
        Self {
            context,
            replayed,
            pages,
            citations,
            stated,
            answer: Answer::default(),
            flaws: Vec::new(),
            typed: Vec::new(),
        }
    }

    pub fn finish(&mut self) -> (Answer, Vec<Flaw>) {
        if !self.typed.is_empty() {
            let text = format!(
                "These numbers are typed: {}. Refer to a kept value or a record, or leave them out. Backticks serve only for a level of a column with few values, or a setting that is written in your code or contract.",
                self.typed.join(", ")
            );
            self.flaw(text.clone(), text, false);
        }
        (std::mem::take(&mut self.answer), std::mem::take(&mut self.flaws))
    }

    fn flaw(&mut self, whole: String, bare: String, is_a_gap: bool) {
        if self.flaws.iter().all(|flaw| flaw.whole != whole) {
            self.flaws.push(Flaw { whole, bare, is_a_gap });
        }
    }

    fn words(&mut self, text: &str) {
        self.answer.text += text;
        // Only the runtime may link to a finding or a file.
        self.answer.linked_text += &text.replace("](#", "]\\(#").replace("]:", "]\\:");
    }

    fn gap(&mut self, failure: &Failure) {
        self.flaw(format!("{} {}", failure.message, failure.hint), failure.message.clone(), true);
        self.words("(missing)");
    }

    fn finding(&mut self, finding: Finding) {
        let mark = if finding.grade == Grade::Unchecked { " (unchecked)" } else { "" };
        self.answer.text += &format!("{}{mark}", finding.shown);
        self.answer.linked_text +=
            &format!("[{}](#finding-{})", markdown_text(&finding.shown), self.answer.findings.len());
        self.answer.findings.push(finding);
    }

    pub fn write(&mut self, text: &str) -> Result<()> {
        let all = pieces(text);
        for (place, piece) in all.iter().enumerate() {
            let next = if let Some(Piece::Words(next)) = all.get(place + 1) { next.trim_start() } else { "" };
            match piece {
                Piece::Words(words) => self.words(words),
                Piece::Doi(doi) => self.cite(&[(doi, None)]),
                Piece::Reference(reference) if let Some(namings) = cited(reference) => self.cite(&namings),
                Piece::Reference(reference) => match quotation(reference) {
                    Some((file, passage)) => self.quote(reference, file, passage),
                    None => self.refer(reference, next),
                },
                Piece::Code(code, whole) => self.code(code, whole)?,
                Piece::Link { is_picture, caption, target } => self.link(*is_picture, caption, target)?,
                Piece::Number(typed, values) => {
                    let is_a_level = *typed == "95" && next.trim_start_matches('-').starts_with(['%', '％']);
                    match values.first() {
                        Some(&value) if !is_a_level && !values.iter().any(|value| self.stated.contains(value)) => {
                            self.typed.push((*typed).to_owned());
                            let is_negative = self
                                .answer
                                .text
                                .strip_suffix(['-', '−'])
                                .is_some_and(|before| !before.ends_with(char::is_alphanumeric));
                            let value = if is_negative { -value } else { value };
                            self.finding(bare_finding(typed, value, Grade::Unchecked, "The model typed it."));
                        }
                        _ => self.words(typed),
                    }
                }
            }
        }
        Ok(())
    }

    /// A level is written as it is, a setting stays code, and anything else is prose in disguise.
    fn code(&mut self, code: &str, whole: &str) -> Result<()> {
        let conversation = &self.context.history.conversation;
        let is_same = |label: &String| {
            label == code || label.parse::<f64>().is_ok_and(|it| code.replace(',', ".").parse() == Ok(it))
        };
        let is_a_level = conversation.views().any(|view| view.labels.iter().any(is_same));
        let tools =
            conversation.entries.iter().filter_map(|entry| entry.tool()).filter(|used| used.request.tool != "answer");
        let notes = conversation.attachments.iter().flat_map(|attachment| &attachment.profile.notes);
        let used: Vec<f64> =
            tools.map(|used| &used.request.arguments).chain(notes).flat_map(|text| numbers_in(text)).collect();
        let is_a_setting = !code.contains("{{")
            && !pieces(code).iter().any(|piece| matches!(piece, Piece::Doi(_)))
            && numbers_in(code).all(|number| used.contains(&number) || self.stated.contains(&number));
        match is_a_level {
            true => self.words(&markdown_text(code)),
            false if is_a_setting || pieces(code).iter().all(|piece| matches!(piece, Piece::Words(_))) => {
                self.words(whole)
            }
            false => return self.write(code),
        }
        Ok(())
    }

    fn link(&mut self, is_picture: bool, caption: &str, target: &str) -> Result<()> {
        if papers::doi::parse(target).is_some() {
            self.write(caption)?;
            if papers::doi::parse(caption).is_none() {
                self.words(" ");
            }
            if papers::doi::parse(caption) != papers::doi::parse(target) {
                self.cite(&[(target, None)]);
            }
            return Ok(());
        }
        let Some((log, file, index)) = files::made(self.context, target) else {
            // Nothing is ever loaded from an address that the model names.
            if is_picture || !target.contains("://") {
                let failure = Failure::invalid_request(
                    format!("No cell or study has left a file {target}."),
                    "Use the name that its result gave.",
                );
                self.flaw(format!("{} {}", failure.message, failure.hint), failure.message, true);
            }
            self.write(caption)?;
            self.words(&if target.contains("://") { format!(" ({})", markdown_text(target)) } else { String::new() });
            return Ok(());
        };
        let is_of_a_cell = matches!(self.context.history.conversation.entries[index].shown(), Some(Shown::Cell(_)));
        if is_of_a_cell && grades::lineage(self.context, index).1 {
            let text = format!("{target} was made from a blind view, whose columns are shuffled.");
            self.flaw(format!("{text} Open another view, read it, and make the file again, with restart if the cell reuses an earlier one's names."), text.clone(), false);
            self.answer.caveats.push(text);
        }
        let is_shown = is_picture
            && file.name.rsplit('.').next().is_some_and(|ending| PICTURES.contains(&ending.to_lowercase().as_str()));
        let (start, linked_start) = (self.answer.text.len(), self.answer.linked_text.len());
        self.write(caption)?;
        let (caption, linked_caption) =
            (self.answer.text.split_off(start), self.answer.linked_text.split_off(linked_start));
        let (mark, number) = (if is_shown { "!" } else { "" }, self.answer.files.len());
        self.answer.text += &format!("{mark}[{caption}](<{}>)", file.name);
        // A link can hold no other, so a caption follows its picture.
        self.answer.linked_text += &match is_shown {
            true => format!("\n\n![](#file-{number})\n{linked_caption}\n\n"),
            false => {
                format!("[{}](#file-{number})", markdown_text(if caption.is_empty() { &file.name } else { &caption }))
            }
        };
        self.answer.files.push(AnswerFile {
            log: log.to_owned(),
            artifact: file.id,
            name: file.name,
            caption,
            is_shown,
        });
        Ok(())
    }

    /// What stands for a work in the text, and its mark. The work joins the references.
    fn citation(&mut self, naming: Naming) -> Option<(String, String)> {
        let found = self.citations.iter().find(|(it, _)| **it == naming)?.1.clone();
        let Citation { words, reference, advice } = found.inspect_err(|failure| self.gap(failure)).ok()?;
        let Some(reference) = reference else { return Some((words, String::new())) };
        let mark = reference.check.mark().map(|mark| format!(", {mark}")).unwrap_or_default();
        if let Some((remark, advice)) = reference.remark.as_ref().zip(advice) {
            self.flaw(format!("{remark} {advice}"), format!("{}{mark}. {advice}", naming.0), false);
        }
        if !self.answer.references.iter().any(|it| (&it.text, it.check) == (&reference.text, reference.check)) {
            self.answer.caveats.extend(reference.remark.clone());
            self.answer.references.push(reference);
        }
        Some((words, mark))
    }

    fn cite(&mut self, namings: &[Naming]) {
        let cited: Vec<_> =
            namings.iter().filter_map(|naming| self.citation(*naming)).map(|(words, mark)| words + &mark).collect();
        let words = markdown_text(&cited.join("; "));
        if !cited.is_empty() {
            self.words(&if self.answer.text.ends_with('(') { words } else { format!("({words})") });
        }
    }

    fn quote(&mut self, reference: &str, file: &str, passage: &str) {
        let place = match self.pages.get(reference).cloned() {
            Some(Ok(place)) => place,
            Some(Err(failure)) => return self.gap(&failure),
            None => return,
        };
        let (source, mark) = self.citation((file, None)).unwrap_or_else(|| (file.to_owned(), String::new()));
        let (page, long, short, within) = match place {
            Place::Page(page) => (page, format!("page {page}"), format!("p. {page}"), "on"),
            Place::Part(part) => (0, part.to_owned(), part.to_owned(), "in the"),
        };
        let (shown, reason) = (format!("“{passage}”"), format!("It stands {within} {long} of {source}{mark}."));
        let value = pieces(passage)
            .into_iter()
            .find_map(|it| if let Piece::Number(_, values) = it { values.first().copied() } else { None });
        self.finding(Finding {
            name: format!("{source}, {long}"),
            ..bare_finding(&shown, value.unwrap_or(page as f64), Grade::Cited, &reason)
        });
        self.words(&format!(" ({})", markdown_text(&format!("{source}, {short}{mark}"))));
    }

    /// `next` is the text that follows it.
    fn refer(&mut self, reference: &str, next: &str) {
        let (path, filters) = filters_of(reference);
        let found = match references::find(self.context, path) {
            Ok(found) => found,
            Err(failure) => return self.gap(&failure),
        };
        let graded = grades::grade(self.context, &found, &self.replayed);
        if graded.grade == Grade::Unchecked
            && (found.value.is_number() || found.value.as_str().is_some_and(|it| it.contains(char::is_numeric)))
        {
            let text = format!("{{{{{path}}}}} is unchecked. {}", graded.reason);
            self.flaw(text.clone(), text, false);
        }
        match &found.value {
            Value::Number(number) => {
                self.number(reference, number.as_f64().unwrap_or_default(), &filters, next, (&found, graded))
            }
            // Numbers can hide in a text, and are then as good as that text.
            Value::String(text) => match pieces(text)
                .into_iter()
                .find_map(|it| if let Piece::Number(_, values) = it { values.first().copied() } else { None })
            {
                Some(value) => self.finding(self.graded(reference, value, text.clone(), (&found, graded))),
                None => self.words(&markdown_text(text)),
            },
            Value::Bool(flag) => self.words(&flag.to_string()),
            table if table["header"].is_array() && matches!(found.source, Source::Study(_)) => {
                self.words(&table_in_markdown(table))
            }
            Value::Array(rows)
                if rows.first().is_some_and(Value::is_object) && matches!(found.source, Source::Cell { .. }) =>
            {
                self.kept_table(path, rows);
            }
            other => {
                let names: Vec<_> = other
                    .as_object()
                    .into_iter()
                    .flat_map(|fields| fields.keys())
                    .take(30)
                    .map(String::as_str)
                    .collect();
                let hint = if names.is_empty() {
                    "Name one item, such as .0.".to_owned()
                } else {
                    format!("It has: {}.", names.join(", "))
                };
                self.gap(&Failure::invalid_request(format!("{{{{{path}}}}} is not one value."), hint));
            }
        }
    }

    /// Each cell is a finding of its own.
    fn kept_table(&mut self, path: &str, rows: &[Value]) {
        let header: Vec<_> = rows[0].as_object().into_iter().flat_map(|fields| fields.keys()).collect();
        self.words("\n\n");
        header.iter().for_each(|name| self.words(&format!("| {} ", markdown_text(name))));
        self.words(&format!("|\n{}|\n", "| --- ".repeat(header.len())));
        for (index, row) in rows.iter().enumerate() {
            for name in &header {
                self.words("| ");
                if !row[name].is_null() {
                    self.refer(&format!("{path}.{index}.{name}"), "");
                }
                self.words(" ");
            }
            self.words("|\n");
        }
        self.words("\n");
    }

    fn number(
        &mut self,
        reference: &str,
        number: f64,
        filters: &[&str],
        next: &str,
        (found, graded): (&Found, Graded),
    ) {
        let apply = |value: f64| filtered(value, found.estimate.map_or(number, |(value, _)| value), filters);
        let (value, last) = (apply(number), found.path.last().map_or("", String::as_str));
        let interval =
            found.estimate.map(|(_, (low, high))| (apply(low).min(apply(high)), apply(low).max(apply(high))));
        if !value.is_finite() || interval.is_some_and(|(low, high)| !(high - low).is_finite()) {
            return self.gap(&Failure::invalid_request(
                format!("{{{{{reference}}}}} is too large a number."),
                "Leave out the filter.",
            ));
        }
        let (middle, asked) =
            (found.estimate.map_or(value, |(value, _)| apply(value)), filters.iter().find_map(|it| digits_of(it)));
        let usual = if filters.contains(&"percent") || value.abs() < 1.0 { 3 } else { 4 };
        let place = asked.map_or_else(|| last_place(middle, interval, usual), |digits| last_place(value, None, digits));
        let is_named_so = filters.is_empty() && (["p", "q"].contains(&last) || last.ends_with("_p"));
        let is_a_chance = (0.0..=1.0).contains(&value) && (is_named_so || filters == ["p"]);
        let mut shown = if is_a_chance { chance(value) } else { written(value, place) };
        let is_an_end = ["low", "high"].contains(&last);
        if let Source::Cell { units: Some(units), .. } = &found.source
            && !is_an_end
            && filters.iter().all(|filter| !["exp", "exp2", "change", "percent"].contains(filter))
            && !next.trim_start_matches(['*', '_', ' ']).starts_with(units.split([' ', '/']).next().unwrap_or(units))
        {
            shown = format!("{shown} {units}");
        }
        if let Some((low, high)) = interval.filter(|_| filters.contains(&"interval")) {
            shown = format!("{shown} [{}, {}]", written(low, place), written(high, place));
        }
        let (low, high) = interval.filter(|_| !is_an_end).unzip();
        self.finding(Finding { low, high, ..self.graded(reference, value, shown, (found, graded)) });
    }

    fn graded(&self, name: &str, value: f64, shown: String, (found, graded): (&Found, Graded)) -> Finding {
        let entries = &self.context.history.conversation.entries;
        Finding {
            name: name.to_owned(),
            adjusted_p: graded.test.map(|test| test.adjusted_p),
            entries: graded.entries.iter().map(|&index| entries[index].id.clone()).collect(),
            run_id: if let Source::Study(study) = found.source { Some(study.run_id.clone()) } else { None },
            ..bare_finding(&shown, value, graded.grade, &graded.reason)
        }
    }
}

fn bare_finding(shown: &str, value: f64, grade: Grade, reason: &str) -> Finding {
    let (low, high, adjusted_p, entries, run_id) = Default::default();
    Finding {
        name: shown.to_owned(),
        value,
        grade,
        low,
        high,
        shown: shown.to_owned(),
        reason: reason.to_owned(),
        adjusted_p,
        entries,
        run_id,
    }
}

fn table_in_markdown(table: &Value) -> String {
    let cells = |row: &Value| {
        row.as_array()
            .into_iter()
            .flatten()
            .map(|cell| markdown_text(cell.as_str().unwrap_or_default()))
            .collect::<Vec<_>>()
    };
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let header = cells(&table["header"]);
    let rule = line(vec!["---".to_owned(); header.len()]);
    let rows: String = table["rows"].as_array().into_iter().flatten().map(|row| line(cells(row))).collect();
    format!("\n\n{}{rule}{rows}\n{}\n\n", line(header), markdown_text(table["caption"].as_str().unwrap_or_default()))
}
