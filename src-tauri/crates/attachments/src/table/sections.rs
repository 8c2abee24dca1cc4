//! Finds the tables of a sheet or a text that holds several, one below or beside another.

use std::cmp::Reverse;
use std::ops::Range;

use csv::ByteRecord;

use super::cell::{Cell, at, classify, filled, is_typed};
use super::header::{is_monotonic, is_word, show};
use super::problem::Parsed;
use super::source::{Row, Source, check_width, is_set_off};

/// What a column holds is judged by so many rows.
const TELLING_ROWS: u64 = 50;

pub struct FoundTable {
    /// Where its titles start.
    pub start: u64,
    pub header_line: u64,
    pub last_line: u64,
    /// Where a section with a title starts below it that is no table, such as a list of settings.
    pub ends_before: Option<u64>,
    /// Its positions, if other tables stand beside it.
    pub columns: Option<Range<usize>>,
    /// From the first to the last of its positions that hold something.
    pub filled: Range<usize>,
    /// Its title or else its header, for a message.
    pub shown: String,
    /// How many of its columns hold measurements.
    measured: usize,
}

impl FoundTable {
    /// The lowest is likeliest to be meant. A setup has no measurements, and a raw trace fewer kinds than its results.
    pub fn rank(&self) -> Reverse<usize> {
        Reverse(self.measured)
    }
}

/// The tables in the first `most_rows` rows, and whether those were all.
pub fn find(source: &Source, most_rows: usize) -> Parsed<(Vec<FoundTable>, bool)> {
    let (mut finder, mut rows) = (Finder::default(), 0);
    source.each_row(|line, cells| {
        check_width(cells.len())?;
        finder.add(line, cells);
        rows += 1;
        Ok(rows < most_rows)
    })?;
    finder.close();
    Ok((finder.tables, rows < most_rows))
}

#[derive(Default)]
struct Finder {
    tables: Vec<FoundTable>,
    open: Option<Section>,
    line_above: Option<u64>,
    /// The row above, if it holds no value.
    words_above: Option<Row>,
    /// Where the titles above this row start, and whether they are set off from what is above them.
    lead: (u64, bool),
}

/// A row that may be a header, and the rows down to the next such row.
struct Section {
    start: u64,
    title: Option<Row>,
    header: Row,
    last_line: u64,
    rows: u64,
    rows_with_values: u64,
    columns: Vec<Content>,
    /// The section above or below has a header like it.
    has_sibling: bool,
    /// A word of its header comes again in its column, as values do and names do not.
    recurs: bool,
}

#[derive(Default, Clone)]
struct Content {
    numbers: u64,
    /// The numbers with three significant digits or more, which few labels, counts and settings have.
    precise: u64,
    dates: u64,
    words: u64,
    last_line: u64,
}

impl Content {
    fn is_of_values(&self, fewest: u64) -> bool {
        let most = self.numbers.max(self.dates);
        most >= fewest && 4 * (self.numbers.min(self.dates) + self.words) <= most
    }
}

impl Finder {
    fn add(&mut self, line: u64, cells: &ByteRecord) {
        let width = filled(cells);
        if width == 0 {
            return;
        }
        let follows_blank = self.line_above.replace(line).is_none_or(|above| is_set_off(line, above));
        if cells[0].starts_with(b"#") && width == 1 || cells[0].starts_with(b"# ") || &cells[0] == b"#" {
            return;
        }
        let has_values = cells.iter().any(is_typed);
        let is_open = |open: &Section| open.rows_with_values > 0 && open.last_line + 1 < line;
        // A setting such as `End time:` that is set off below a table is none of its rows.
        if has_values && width == 2 && at(cells, 0).ends_with(b":") && self.open.as_ref().is_some_and(is_open) {
            return self.close();
        }
        let row = || Row { line, cells: cells.iter().collect() };
        let above = std::mem::replace(&mut self.words_above, (!has_values).then(row));
        let title = above.filter(|above| filled(&above.cells) < width.max(2));
        if title.is_none() || (follows_blank && !self.lead.1) {
            self.lead = (line, follows_blank);
        }
        if width == 1 && !has_values {
            return;
        }
        let follows_break = follows_blank || title.is_some();
        let is_names = || !has_values && cells.iter().filter(|cell| is_word(cell)).count() > 1;
        let mut has_sibling = false;
        if let Some(open) = &mut self.open {
            let header = &open.header.cells;
            has_sibling = (follows_break && open.rows > 0 && are_alike(header, cells))
                || open.is_retitled_by(cells, follows_break);
            let is_new_series = || is_series(cells) && (width > filled(header) || at(cells, 0).is_empty());
            let is_settings = title.is_some() && !follows_blank && self.lead.1 && 2 * width <= filled(header);
            if !has_sibling && !is_settings && !(follows_break && (is_names() || is_new_series())) {
                return open.add(line, cells, has_values);
            }
            open.has_sibling |= has_sibling;
        }
        self.close();
        self.open = Some(Section {
            start: self.lead.0,
            title: title.filter(|title| title.line >= self.lead.0),
            header: row(),
            last_line: line,
            rows: 0,
            rows_with_values: 0,
            columns: vec![Content::default(); cells.len()],
            has_sibling,
            recurs: false,
        });
    }

    fn close(&mut self) {
        let Some(section) = self.open.take() else { return };
        // Two lines of settings above a table look like a header and one row.
        let fewest_rows = if self.tables.is_empty() { 2 } else { 1 };
        if section.is_table(fewest_rows) {
            self.tables.extend(section.tables(fewest_rows));
        } else {
            let start = self.tables.last().map(|last| last.start);
            let above = self.tables.iter_mut().rev().take_while(|table| Some(table.start) == start);
            for table in above.filter(|table| table.ends_before.is_none()) {
                let is_unlike = section.rows == 0 || 2 * filled(&section.header.cells) <= table.filled.len();
                if section.title.is_some() && is_unlike {
                    table.ends_before = Some(section.start);
                } else if section.rows > 0 {
                    table.last_line = section.last_line;
                }
            }
        }
    }
}

impl Section {
    fn add(&mut self, line: u64, cells: &ByteRecord, has_values: bool) {
        self.rows += 1;
        if !has_values {
            self.last_line = if self.rows_with_values == 0 { line } else { self.last_line };
            return;
        }
        (self.last_line, self.rows_with_values) = (line, self.rows_with_values + 1);
        self.columns.resize(self.columns.len().max(cells.len()), Content::default());
        for (index, content) in self.columns.iter_mut().enumerate().take(cells.len()) {
            let cell = at(cells, index);
            if cell.is_empty() {
                continue;
            }
            content.last_line = line;
            match (self.rows_with_values <= TELLING_ROWS).then(|| classify(cell)) {
                Some(Cell::Number(_)) => {
                    content.numbers += 1;
                    content.precise += u64::from(significant_digits(cell) > 2);
                }
                Some(Cell::Moment(_)) => content.dates += 1,
                Some(Cell::Text) if is_word(cell) => {
                    content.words += 1;
                    self.recurs |= cell == at(&self.header.cells, index);
                }
                _ => {}
            }
        }
    }

    /// Whether a row is its header again, with another title in the corner.
    fn is_retitled_by(&self, cells: &ByteRecord, follows_break: bool) -> bool {
        let header = &self.header.cells;
        let rest = || (1..header.len().max(cells.len())).map(|index| (at(header, index), at(cells, index)));
        if self.rows_with_values == 0 || at(header, 0) == at(cells, 0) || rest().any(|(own, other)| own != other) {
            return false;
        }
        let names: Vec<_> = rest().map(|(own, _)| own).filter(|name| !name.is_empty()).collect();
        // A few scores or counts can be 1, 2 and 3 by chance.
        let is_unlike_data = follows_break || names.len() > 5 || self.columns.iter().any(|it| it.precise > 0);
        (names.len() > 1 && names.iter().all(|name| is_word(name))) || (counts_from_one(&names, 3) && is_unlike_data)
    }

    fn is_table(&self, fewest_rows: u64) -> bool {
        let header = &self.header.cells;
        let is_series = is_series(header);
        let names_values = |(index, content): (usize, &Content)| {
            content.is_of_values(fewest_rows) && (is_series || is_word(at(header, index)))
        };
        let is_header = !self.recurs && (is_series || !header.iter().any(is_typed));
        (self.has_sibling && self.rows > 0) || (is_header && self.columns.iter().enumerate().any(names_values))
    }

    /// An empty column may be a mere spacer. It parts two tables where the right one starts with the same name or with
    /// labels of its own, has its header elsewhere, or ends on another line.
    fn tables(&self, fewest_rows: u64) -> Vec<FoundTable> {
        let name = |index: usize| at(&self.header.cells, index);
        let is_used = |index: usize| self.columns[index].last_line > 0 || !name(index).is_empty();
        let last_line = |run: &Range<usize>| self.columns[run.clone()].iter().map(|it| it.last_line).max().unwrap_or(0);
        let positions = Vec::from_iter(0..self.columns.len());
        let runs = positions.split(|&index| !is_used(index)).filter(|run| run.len() > 1);
        let runs = runs.map(|run| run[0]..run[0] + run.len());
        let mut parts: Vec<(Range<usize>, u64)> = Vec::new();
        for run in runs.filter(|run| self.columns[run.clone()].iter().any(|it| it.is_of_values(fewest_rows))) {
            let (first, end) = (&self.columns[run.start], last_line(&run));
            let is_own_table = |(left, left_end): &(Range<usize>, u64)| {
                name(run.start) == name(left.start)
                    || first.words > first.numbers + first.dates
                    || run.clone().all(|index| name(index).is_empty())
                    || end != *left_end
            };
            if parts.last().is_none_or(is_own_table) {
                parts.push((run, end));
            }
        }
        if parts.len() < 2 {
            return vec![self.table(None, self.last_line)];
        }
        let start = |place: usize| if place == 0 { 0 } else { parts.get(place).map_or(usize::MAX, |it| it.0.start) };
        let table = |place: usize| self.table(Some(start(place)..start(place + 1)), parts[place].1);
        (0..parts.len()).map(table).collect()
    }

    fn table(&self, columns: Option<Range<usize>>, last_line: u64) -> FoundTable {
        let own = |row: &Row| Row { line: row.line, cells: within(&row.cells, &columns) };
        let title = self.title.as_ref().map(own).filter(|title| filled(&title.cells) > 0);
        let shown = show(&title.unwrap_or_else(|| own(&self.header)));
        let is_own = |index: &usize| columns.as_ref().is_none_or(|columns| columns.contains(index));
        let is_used = |&index: &usize| self.columns[index].last_line > 0 || !at(&self.header.cells, index).is_empty();
        let used: Vec<_> = (0..self.columns.len()).filter(is_own).filter(is_used).collect();
        let filled = used.first().copied().unwrap_or(0)..used.last().map_or(1, |last| last + 1);
        let contents = used.iter().map(|&index| &self.columns[index]);
        let measured = contents.filter(|content| 2 * content.precise > content.numbers).count();
        FoundTable {
            start: self.start,
            header_line: self.header.line,
            last_line,
            ends_before: None,
            columns,
            filled,
            shown,
            measured,
        }
    }
}

fn significant_digits(number: &[u8]) -> usize {
    let mantissa = number.iter().take_while(|byte| !byte.is_ascii_alphabetic());
    let digits: Vec<_> = mantissa.filter(|byte| byte.is_ascii_digit()).skip_while(|&&digit| digit == b'0').collect();
    digits.iter().rposition(|&&digit| digit != b'0').map_or(0, |last| last + 1)
}

pub fn within(cells: &ByteRecord, columns: &Option<Range<usize>>) -> ByteRecord {
    let columns = columns.clone().unwrap_or(0..cells.len());
    (columns.start..columns.end.min(cells.len())).map(|index| &cells[index]).collect()
}

/// Whether a row names columns by numbers in order, as the years of a report or the columns of a plate do.
pub fn is_series(cells: &ByteRecord) -> bool {
    let rest: Vec<_> = (1..cells.len()).map(|index| at(cells, index)).filter(|cell| !cell.is_empty()).collect();
    let numbers: Option<Vec<_>> = rest.iter().map(|cell| whole_number(cell).map(f64::from)).collect();
    // A plate reader may put a column of temperatures before the plate.
    let follows_a_name = rest.split_first().is_some_and(|(name, rest)| is_word(name) && counts_from_one(rest, 6));
    !is_typed(at(cells, 0)) && (follows_a_name || numbers.is_some_and(|numbers| is_monotonic(&numbers)))
}

/// Plate readers write `01`.
fn whole_number(cell: &[u8]) -> Option<u32> {
    std::str::from_utf8(cell).ok()?.parse().ok()
}

fn counts_from_one(cells: &[&[u8]], fewest: usize) -> bool {
    cells.len() >= fewest && cells.iter().zip(1..).all(|(cell, count)| whole_number(cell) == Some(count))
}

fn are_alike(header: &ByteRecord, cells: &ByteRecord) -> bool {
    let is_same = |index: usize| at(header, index) == at(cells, index);
    is_same(0)
        && !is_typed(at(cells, 0))
        && ((0..header.len().max(cells.len())).all(is_same) || (is_series(header) && is_series(cells)))
}
