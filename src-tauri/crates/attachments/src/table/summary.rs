//! What the card and `inspect` show of a table.

use std::collections::{HashMap, HashSet};

use csv::ByteRecord;
use study::{ColumnProfile, ColumnType, DecimalMark, HiddenRows, TABLE_RULES, TableOptions, TableProfile, ValueCount};
use unicode_normalization::UnicodeNormalization;

use super::cell::{Cell, CellReader, at, with_visible_controls};
use super::header::show;
use super::labels;
use super::markers::Markers;
use super::number::is_qualified;
use super::problem::shortened;
use super::reading::{Column, Reading, clean_row};
use super::respelling::common_unit;
use super::source::{Shape, Source};
use super::survey::Survey;
use super::tally::Tally;

const BINS: usize = 12;
const COMMONEST: usize = 5;
/// Slips of spelling are looked for among this many of a column's commonest values.
const MOST_LABELS: usize = 200;
/// A spreadsheet's day numbers for the years 1990 to 2039.
const SERIAL_DATES: std::ops::Range<f64> = 32_874.0..51_136.0;
const SHOWN_CHARACTERS: usize = 200;
/// A table of thousands of columns could have a note on each.
const MOST_NOTES: usize = 40;

pub fn summarise(
    survey: &Survey,
    columns: &[Column],
    source: &Source,
    markers: &Markers,
    options: &TableOptions,
    notes: &mut Vec<String>,
) -> TableProfile {
    let (mut reader, mut clean) = (CellReader::default(), ByteRecord::new());
    let mut preview = Vec::new();
    for row in &survey.first {
        clean_row(columns, &row.cells, &mut reader, &mut clean);
        preview.push(clean.iter().map(|cell| shortened(cell, SHOWN_CHARACTERS)).collect());
    }
    if columns.iter().any(|column| column.reading == Reading::Number(DecimalMark::Comma)) {
        notes.push("Commas were read as decimal marks.".to_owned());
    }
    if let Some(first) = &survey.skipped.first_comment {
        let (count, line) = (survey.skipped.comments, first.line);
        notes.push(format!("Comment lines among the data, left out: {count}, first line {line}, {}.", show(first)));
    }
    if survey.skipped.headers > 0 {
        notes.push(format!("Repeats of the header among the data, left out: {}.", survey.skipped.headers));
    }
    if survey.skipped.hidden > 0 {
        let fate = if options.hidden_rows == Some(HiddenRows::LeaveOut) { "left out" } else { "read like the others" };
        notes.push(format!("Rows that the sheet hides, {fate}: {}.", survey.skipped.hidden));
    }
    let hidden = columns.iter().filter(|column| source.hidden.has_column(column.index));
    notes.extend(
        hidden.map(|column| format!("The sheet hides column {:?}, which is read like the others.", column.name)),
    );
    // These change the numbers, so they come before the notes that may be cut off.
    let codes: Vec<_> = columns.iter().map(|column| note_codes(column, survey, markers, notes)).collect();
    let describe = |(column, missing_codes): (&Column, _)| {
        let meaning = source.meanings.get(column.index).and_then(|declared| labels::meaning(declared, column, survey));
        ColumnProfile { missing_codes, meaning, ..describe(column, survey, &mut reader, notes) }
    };
    let columns = columns.iter().zip(codes).map(describe).collect();
    if notes.len() > MOST_NOTES {
        let more = notes.split_off(MOST_NOTES).len();
        notes.push(format!("Further notes like these: {more}."));
    }
    let sheet = if let Shape::Sheet(name) = &source.shape { Some(name.clone()) } else { None };
    let rules = Some(options.rules.unwrap_or(TABLE_RULES));
    TableProfile { rows: survey.rows, columns, preview, sheets: source.sheets.clone(), sheet, rules }
}

fn note_codes(column: &Column, survey: &Survey, markers: &Markers, notes: &mut Vec<String>) -> Vec<String> {
    let note = |(code, count)| {
        notes.push(format!("Cells of column {:?} with the code {code}, read as missing: {count}.", column.name));
        code
    };
    markers.codes_in(column.index, &survey.hits).into_iter().map(note).collect()
}

fn describe(column: &Column, survey: &Survey, reader: &mut CellReader, notes: &mut Vec<String>) -> ColumnProfile {
    let (tally, name) = (&survey.columns[column.index], &column.name);
    let is_text = column.kind() == ColumnType::Text;
    let mut profile = ColumnProfile {
        name: name.clone(),
        kind: column.kind(),
        missing: survey.rows - tally.values() - if is_text { tally.placeholders } else { 0 },
        distinct: tally
            .distinct()
            .map(|count| count + u64::from(is_text) * u64::from(tally.placeholder_kinds.count_ones())),
        mean: None,
        min: None,
        max: None,
        histogram: Vec::new(),
        commonest: Vec::new(),
        not_numbers: Vec::new(),
        missing_codes: Vec::new(),
        meaning: None,
    };
    if !is_text && tally.placeholders > 0 {
        let count = tally.placeholders;
        notes.push(format!("Cells of column {name:?} with a dash, an error or the like, read as missing: {count}."));
    }
    let Reading::Number(mark) = column.reading else {
        profile.commonest = commonest(column, survey, reader, notes);
        if column.reading == Reading::Text {
            profile.not_numbers = explain_text(column, tally, survey, notes);
        }
        return profile;
    };
    let moments = if mark == DecimalMark::Point { tally.with_point } else { tally.with_comma };
    let finite = |value: f64| value.is_finite().then_some(value);
    profile.mean = finite(moments.sum / moments.count as f64);
    (profile.min, profile.max) = (finite(moments.min), finite(moments.max));
    if let (Some(min), Some(max)) = (profile.min, profile.max) {
        if min < max && SERIAL_DATES.contains(&min) && SERIAL_DATES.contains(&max) {
            notes.push(format!("Column {name:?} is read as numbers, but may hold a spreadsheet's serial dates."));
        }
        profile.histogram = vec![0; if min < max { BINS } else { 1 }];
        for row in &survey.sample {
            if let Cell::Number(number) = reader.classify(at(&row.cells, column.index), false) {
                let share = (number.with(mark).unwrap_or(min) - min) / (max - min);
                let bin = ((share * BINS as f64) as usize).min(profile.histogram.len() - 1);
                profile.histogram[bin] += 1;
            }
        }
    } else if moments.count > 0 {
        notes.push(format!("Column {name:?} holds an infinite value."));
    }
    profile
}

/// What is left of a label without its letter case, its width and a final full stop.
pub fn folded_label(label: &str) -> String {
    label.nfkc().collect::<String>().trim_end_matches('.').to_lowercase()
}

fn commonest(column: &Column, survey: &Survey, reader: &mut CellReader, notes: &mut Vec<String>) -> Vec<ValueCount> {
    let mut cells = ByteRecord::new();
    survey.sample.iter().for_each(|row| column.clean(&row.cells, reader, &mut cells));
    let mut counts = HashMap::new();
    cells.iter().filter(|cell| !cell.is_empty()).for_each(|cell| *counts.entry(cell).or_insert(0) += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable_by_key(|&(cell, count)| (std::cmp::Reverse(count), cell));
    // They are not merged, since `Aa` and `aa` are different genotypes.
    let fold = |cell: &[u8]| folded_label(&String::from_utf8_lossy(cell));
    let labels = &counts[..counts.len().min(MOST_LABELS)];
    if labels.iter().map(|(cell, _)| fold(cell)).collect::<HashSet<_>>().len() < labels.len() {
        let difference = "differ only in letter case, width or a final full stop";
        notes.push(format!("Some values of column {:?} {difference}, and count as different.", column.name));
    }
    let shown = |&(cell, count): &(&[u8], u64)| ValueCount { value: shortened(cell, SHOWN_CHARACTERS), count };
    counts.iter().take(COMMONEST).map(shown).collect()
}

/// Says why a column that looks numeric or dated is text, and returns the first cells that are no numbers.
fn explain_text(column: &Column, tally: &Tally, survey: &Survey, notes: &mut Vec<String>) -> Vec<String> {
    let sampled =
        || survey.sample.iter().map(|row| at(&row.cells, column.index)).filter(|cell| !cell.is_empty()).take(200);
    let is_mostly_qualified = 2 * sampled().filter(|cell| is_qualified(cell)).count() > sampled().count();
    let (all, texts) = (tally.values(), tally.texts);
    let line = tally.first_texts.first().map_or(0, |example| example.line);
    let mut examples: Vec<_> = tally.first_texts.iter().map(|example| example.text.clone()).collect();
    let cause = if tally.zero_padded > 0 && tally.zero_padded + tally.numbers == all {
        "its leading zeros are kept. The table option number_columns makes it numbers".to_owned()
    } else if all > 0 && tally.clocks == all {
        examples.clear();
        "it holds times without dates. The table option elapsed makes it numbers".to_owned()
    } else if is_mostly_qualified && common_unit(survey, column.index).is_some() {
        "its values have a unit. The table option number_columns makes it numbers".to_owned()
    } else if all > 0 && tally.numbers == all {
        examples.extend(tally.only_comma.0.iter().map(|example| example.text.clone()));
        "no one decimal mark reads all its cells".to_owned()
    } else if texts > 0 && (tally.numbers >= texts || is_mostly_qualified) {
        format!("{texts} of its {all} values are not plain numbers, first on line {line}. All are kept as written")
    } else if texts > 0 && tally.dates.count >= texts {
        examples.clear();
        format!("{texts} of its {all} values are not dates, first on line {line}")
    } else {
        return Vec::new();
    };
    notes.push(format!("Column {:?} is text: {cause}.", column.name));
    examples.dedup();
    examples.iter().map(|cell| with_visible_controls(cell)).collect()
}
