//! Knows a layout again in another file, and finds a marked range there although its lines have moved.

use std::collections::{BTreeSet, HashMap};
use std::ops::{Range, RangeInclusive};
use std::path::Path;

use csv::ByteRecord;
use serde::{Deserialize, Serialize};
use study::{Failure, Result, TableOptions};

use super::cell::{filled, trim};
use super::grid::{Original, Searched, cut_as, search, with_grid};
use super::problem::shortened;
use super::range::{CellRange, header_rows};
use super::source::{TableFormat, is_set_off};
use super::{locate, profile, sections};

const MOST_LABELS: usize = 300;
const LABEL_CHARACTERS: usize = 60;
const ROW_CHARACTERS: usize = 400;

/// What files of one layout have in common.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pattern {
    /// The words that begin its titles, settings and headers.
    labels: BTreeSet<String>,
    /// Those that hold for any such file, and so no number of a line.
    options: TableOptions,
    /// A script finds its own.
    place: Option<Place>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Place {
    /// The range's first row, unless that is data.
    header: Option<String>,
    title: String,
    title_label: String,
    /// Which it is of the rows with such a header and title, and how many they are.
    position: usize,
    count: usize,
    line: u64,
    columns: Option<Range<usize>>,
    /// How far below its first row the option `first_row` is.
    data_offset: Option<u64>,
    end: End,
    /// How many further blocks start within it.
    blocks_within: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum End {
    OfFile,
    /// At an empty line, after which comes a row with this label, or at least no more data.
    AtGap(String),
    BeforeLabel(String),
    /// Nothing sets its last line off, so it has always so many more, before a row with this label.
    After(u64, String),
}

struct Line {
    number: u64,
    text: String,
    label: String,
}

struct Outline {
    lines: Vec<Line>,
    searched: Searched,
    /// With the separator that was found.
    cut: TableOptions,
}

/// What stays of a row's first cell from one export to the next: its letters, up to a colon or an equals sign.
fn label(cells: &ByteRecord) -> String {
    let first = shortened(cells.iter().map(trim).find(|cell| !cell.is_empty()).unwrap_or_default(), LABEL_CHARACTERS);
    letters(first.split([':', '=']).next().unwrap_or_default())
}

fn letters(text: &str) -> String {
    text.to_lowercase().chars().filter(|character| character.is_alphabetic()).collect()
}

impl Outline {
    fn of(path: &Path, name: &str, options: &TableOptions) -> Result<Self> {
        with_grid(path, name, options, |source| {
            let mut lines = Vec::new();
            let searched = search(source, |number, cells| {
                let start = cells.iter().take(ROW_CHARACTERS).map(trim).collect::<Vec<_>>().join(&b'|');
                let text = format!("{} {}", filled(cells), shortened(&start, ROW_CHARACTERS).trim_end_matches('|'));
                lines.push(Line { number, text, label: label(cells) });
            })?;
            Ok(Self { lines, searched, cut: TableOptions { separator: cut_as(source).0, ..options.clone() } })
        })
    }

    /// The rows of data differ from file to file, so they have no part.
    fn labels(&self, marked: Option<RangeInclusive<u64>>) -> BTreeSet<String> {
        let is_data = |line| self.searched.is_data(line) || marked.as_ref().is_some_and(|it| it.contains(&line));
        let others = self.lines.iter().filter(|line| !is_data(line.number));
        let label =
            |line: &Line| if self.searched.is_header(line.number) { letters(&line.text) } else { line.label.clone() };
        others.map(label).filter(|label| !label.is_empty()).take(MOST_LABELS).collect()
    }

    /// The text and the label of the row above, unless that is data.
    fn title(&self, index: usize) -> (&str, &str) {
        let above = self.lines[..index].last().filter(|above| !self.searched.is_data(above.number));
        above.map_or(("", ""), |above| (&above.text, &above.label))
    }

    fn starts(&self, place: &Place) -> Vec<usize> {
        let fits = |&index: &usize| {
            let line = &self.lines[index];
            self.title(index).1 == place.title_label
                && match &place.header {
                    Some(header) => line.text == *header,
                    None => !place.title_label.is_empty() || line.number == place.line,
                }
        };
        (0..self.lines.len()).filter(fits).collect()
    }

    fn blocks_within(&self, rows: &RangeInclusive<u64>) -> usize {
        self.searched.blocks.iter().filter(|block| rows.contains(&block.header_line)).count()
    }

    fn first_gap(&self, start: usize) -> Option<usize> {
        (start + 1..self.lines.len()).find(|&index| is_set_off(self.lines[index].number, self.lines[index - 1].number))
    }

    fn place(&self, range: &CellRange, options: &TableOptions) -> Option<Place> {
        let start = self.lines.iter().position(|line| line.number == range.first_row)?;
        let end = match self.lines.iter().position(|line| line.number > range.end()) {
            None if self.searched.is_all || range.last_row.is_none() => End::OfFile,
            None => return None,
            Some(next) => {
                let label = self.lines[next].label.clone();
                if self.first_gap(start) == Some(next) {
                    End::AtGap(label)
                } else if !label.is_empty() && self.lines[start + 1..next].iter().all(|line| line.label != label) {
                    End::BeforeLabel(label)
                } else {
                    End::After(range.end() - range.first_row, label)
                }
            }
        };
        let (title, title_label) = self.title(start);
        let mut place = Place {
            header: (header_rows(options) > 0).then(|| self.lines[start].text.clone()),
            title: title.to_owned(),
            title_label: title_label.to_owned(),
            position: 0,
            count: 0,
            line: range.first_row,
            columns: range.columns.clone(),
            data_offset: options.first_row.and_then(|line| line.checked_sub(range.first_row)),
            end,
            blocks_within: self.blocks_within(&data_rows(range, options)),
        };
        let starts = self.starts(&place);
        (place.position, place.count) = (starts.iter().position(|&index| index == start)?, starts.len());
        Some(place)
    }

    fn find(&self, place: &Place) -> Option<CellRange> {
        let starts = self.starts(place);
        let titled: Vec<_> = starts.iter().filter(|&&index| self.title(index).0 == place.title).collect();
        let start = match titled[..] {
            [&only] if !place.title.is_empty() && starts.len() > 1 => only,
            _ if starts.len() == place.count => *starts.get(place.position)?,
            _ => return None,
        };
        let (first_row, line_before) = (self.lines[start].number, |next: usize| self.lines[next - 1].number);
        let last_row = match &place.end {
            End::OfFile => None,
            End::AtGap(label) => {
                let next = self.first_gap(start)?;
                let is_apart = self.lines[next].label == *label || !self.searched.is_data(self.lines[next].number);
                Some(is_apart.then(|| line_before(next))?)
            }
            End::BeforeLabel(label) => {
                Some(line_before((start + 1..self.lines.len()).find(|&index| self.lines[index].label == *label)?))
            }
            End::After(rows, label) => {
                self.lines.iter().find(|line| line.number > first_row + rows).filter(|next| next.label == *label)?;
                Some(first_row + rows)
            }
        };
        Some(CellRange { first_row, last_row, columns: place.columns.clone() })
    }
}

fn data_rows(range: &CellRange, options: &TableOptions) -> RangeInclusive<u64> {
    range.first_row + header_rows(options)..=range.end()
}

impl Pattern {
    /// The options that read a file, if it has this layout.
    fn options_for(&self, outline: &Outline) -> Option<TableOptions> {
        let range = self.place.as_ref().map(|place| outline.find(place).ok_or(())).transpose().ok()?;
        let marked = range.as_ref().map(|range| data_rows(range, &self.options));
        let labels = outline.labels(marked.clone());
        let is_alike = 3 * labels.intersection(&self.labels).count() >= 2 * labels.len().max(self.labels.len());
        let spans_the_same =
            self.place.iter().zip(&marked).all(|(it, rows)| outline.blocks_within(rows) == it.blocks_within);
        let offset = self.place.as_ref().and_then(|place| place.data_offset);
        (is_alike && spans_the_same).then(|| TableOptions {
            first_row: range.as_ref().zip(offset).map(|(range, offset)| range.first_row + offset),
            range: range.as_ref().map(CellRange::to_string),
            ..self.options.clone()
        })
    }

    /// It tells a file's layout by nothing, and so would claim any file.
    fn is_vague(&self) -> bool {
        self.labels.is_empty() && self.place.as_ref().is_none_or(|place| place.header.is_none())
    }
}

fn unknowable(name: &str) -> Failure {
    Failure::invalid_request(
        format!("No recipe could find this table again in another file like {name:?}."),
        "A recipe needs a text or a workbook with a header or titles. Mark the table's range, from its header on.",
    )
}

/// The same reading with a range in place of the other options that say where the table is.
fn as_marked(path: &Path, name: &str, format: TableFormat, options: &TableOptions) -> Result<TableOptions> {
    if let Some(mut range) = CellRange::of(options) {
        range.last_row = options.last_row.or(range.last_row);
        return Ok(TableOptions { range: Some(range.to_string()), last_row: None, ..options.clone() });
    }
    let located = locate(path, format, options).map_err(|problem| problem.explain(name, options).failure)?;
    let located = located.ok_or_else(|| unknowable(name))?;
    let (rows, chosen) = (&located.layout.rows, options.table.filter(|&number| number > 0));
    let separator = cut_as(&located.source).0;
    let mut columns = None;
    if let Some(number) = chosen {
        let cut = TableOptions { separator, ..options.clone() };
        let blocks = with_grid(path, name, &cut, |source| sections::find(source, usize::MAX))?.0;
        columns = blocks.get(number as usize - 1).filter(|it| it.columns.is_some()).map(|it| it.filled.clone());
    }
    let first_data = located.survey.first.first().map_or(rows.first_row, |row| row.line);
    let (header, is_closed) = (located.layout.header_lines.clone(), chosen.is_some() || rows.last_row < u64::MAX);
    let last_row = located.survey.last.last().map(|row| row.line).filter(|_| is_closed);
    let range = CellRange { first_row: header.as_ref().map_or(first_data, |lines| lines.start), last_row, columns };
    Ok(TableOptions {
        range: Some(range.to_string()),
        header_rows: Some(header.as_ref().map_or(0, |lines| lines.end - lines.start)).filter(|&count| count != 1),
        first_row: header.filter(|lines| lines.end < rows.first_row).map(|_| rows.first_row),
        separator,
        table: None,
        header_row: None,
        last_row: None,
        ..options.clone()
    })
}

/// Of a table that is read with these options. It is tried on the file itself, and must give the same table.
pub fn of_marking((path, name, options): Original) -> Result<Pattern> {
    let format = TableFormat::of(&path, &name, &options)?.ok_or_else(|| unknowable(&name))?;
    let marked = as_marked(&path, &name, format, &options)?;
    let outline = Outline::of(&path, &name, &marked)?;
    let range = CellRange::of(&marked).ok_or_else(|| unknowable(&name))?;
    let pattern = Pattern {
        labels: outline.labels(Some(data_rows(&range, &marked))),
        place: Some(outline.place(&range, &marked).ok_or_else(|| unknowable(&name))?),
        options: TableOptions { range: None, first_row: None, ..outline.cut.clone() },
    };
    let table = |options: &TableOptions| Some(profile(&path, &name, format, options).ok()??.table);
    let again = pattern.options_for(&outline).and_then(|options| table(&options));
    let is_the_same = again.zip(table(&options)).is_some_and(|(again, own)| {
        let names = |table: &study::TableProfile| Vec::from_iter(table.columns.iter().map(|it| it.name.clone()));
        (again.rows, &again.preview, names(&again)) == (own.rows, &own.preview, names(&own))
    });
    if is_the_same && !pattern.is_vague() { Ok(pattern) } else { Err(unknowable(&name)) }
}

/// Of a file that a script reads.
pub fn of_whole_file((path, name, options): Original) -> Result<Pattern> {
    let outline = Outline::of(&path, &name, &options)?;
    let pattern = Pattern { labels: outline.labels(None), options: outline.cut, place: None };
    if pattern.is_vague() { Err(unknowable(&name)) } else { Ok(pattern) }
}

/// The position of the first pattern that a file has, and the options that then read it.
pub fn first_match(((path, name, _), patterns): (Original, Vec<Pattern>)) -> Result<Option<(usize, TableOptions)>> {
    let mut outlines = HashMap::new();
    let try_one = |(position, pattern): (usize, &Pattern)| {
        let TableOptions { separator, sheet, encoding, .. } = &pattern.options;
        let key = format!("{separator:?} {sheet:?} {encoding:?}");
        let outline = outlines.entry(key).or_insert_with(|| Outline::of(&path, &name, &pattern.options).ok());
        let outline = outline.as_ref().filter(|outline| outline.cut.separator == *separator)?;
        Some((position, pattern.options_for(outline)?))
    };
    Ok(patterns.iter().enumerate().find_map(try_one))
}
