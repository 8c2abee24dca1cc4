//! The rows and columns of a sheet that a spreadsheet program does not show. The workbook library does not tell.

use std::collections::HashSet;
use std::fs::File;
use std::io::BufReader;
use std::ops::RangeInclusive;

use host::archives::Archive;
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use serde_json::json;

use super::problem::{Parsed, Problem};
use super::workbook::SHEET_COLUMNS;

/// Excel's own.
const SHEET_ROWS: u64 = 1 << 20;

type Parts = Archive<BufReader<File>>;

/// Rows and columns count from 1.
#[derive(Default)]
pub struct Hidden {
    pub rows: HashSet<u64>,
    columns: Vec<RangeInclusive<usize>>,
    /// How many of the sheet's columns lie to the left of the table that is read.
    pub columns_before: usize,
}

impl Hidden {
    pub fn find(parts: &mut Parts, sheet: &str) -> Parsed<Self> {
        let id = look_up(parts, "xl/workbook.xml", ("name", sheet), "id")?;
        let target = look_up(parts, "xl/_rels/workbook.xml.rels", ("Id", &id), "Target")?;
        let path = target.strip_prefix('/').map_or_else(|| format!("xl/{target}"), str::to_owned);
        let (mut hidden, mut row) = (Self::default(), 0u64);
        each_element(parts, &path, |element| {
            let whole = |name| attribute(element, name).and_then(|text| text.parse::<usize>().ok());
            // A filter sets `hidden` too. A row or a column that was dragged shut has no size.
            let is_hidden = |size| {
                attribute(element, "hidden").is_some_and(|flag| flag == "1" || flag == "true")
                    || attribute(element, size).is_some_and(|size| size.parse() == Ok(0.0))
            };
            match element.local_name().as_ref() {
                "row" => {
                    row = whole("r").map_or(row.saturating_add(1), |row| row as u64);
                    hidden.rows.extend((row <= SHEET_ROWS && is_hidden("ht")).then_some(row));
                }
                "col" if is_hidden("width") && hidden.columns.len() < SHEET_COLUMNS as usize => {
                    hidden.columns.extend(whole("min").zip(whole("max")).map(|(first, last)| first..=last));
                }
                _ => {}
            }
        })?;
        Ok(hidden)
    }

    /// `index` is a position in the table, from 0.
    pub fn has_column(&self, index: usize) -> bool {
        self.columns.iter().any(|columns| columns.contains(&(self.columns_before + index + 1)))
    }
}

pub fn ask(count: u64, first: u64) -> Problem {
    Problem::ambiguous(format!(
        "The sheet hides rows of the data, by hand or by a filter: {count}, first row {first}. They can belong to the \
         data or have been set aside."
    ))
    .choice("Read the hidden rows too", json!({"hidden_rows": "read"}))
    .choice("Leave the hidden rows out", json!({"hidden_rows": "leave_out"}))
}

/// The `wanted` attribute of the first element that has the given one.
fn look_up(parts: &mut Parts, path: &str, (name, value): (&str, &str), wanted: &str) -> Parsed<String> {
    let mut found = None;
    each_element(parts, path, |element| {
        if found.is_none() && attribute(element, name).is_some_and(|own| own == value) {
            found = attribute(element, wanted);
        }
    })?;
    found.ok_or_else(|| Problem::damaged("it does not say where its sheet is"))
}

fn each_element(parts: &mut Parts, path: &str, mut visit: impl FnMut(&BytesStart)) -> Parsed<()> {
    let part = parts.members.iter().position(|part| part.path.eq_ignore_ascii_case(path));
    let part = part.ok_or_else(|| Problem::damaged(format!("it lacks the part {path:?}")))?;
    let (mut reader, mut buffer) = (quick_xml::Reader::from_reader(BufReader::new(parts.content(part)?)), Vec::new());
    reader.config_mut().check_end_names = false;
    loop {
        match reader.read_event_into(&mut buffer).map_err(Problem::damaged)? {
            Event::Start(element) | Event::Empty(element) => visit(&element),
            Event::Eof => return Ok(()),
            _ => {}
        }
        buffer.clear();
    }
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let mut attributes = element.attributes();
    let found = attributes.with_checks(false).flatten().find(|it| it.key.local_name().as_ref() == name)?;
    Some(found.normalized_value(XmlVersion::default()).ok()?.into_owned())
}
