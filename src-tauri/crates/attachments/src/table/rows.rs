//! Tells the rows of a table's data from the comments, repeated headers and hidden rows among them.

use std::collections::HashSet;

use csv::ByteRecord;
use serde_json::json;
use study::{HiddenRows, Separator, TableOptions};

use super::cell::{Cell, at, classify, filled, is_blank, is_typed};
use super::header::show;
use super::problem::{Parsed, Problem};
use super::remarks::Words;
use super::source::{Batch, Row, Shape, Source, is_set_off};

/// `Layout::find` fills it in.
#[derive(Clone)]
pub struct RowFilter {
    pub shape: Shape,
    pub header: Option<ByteRecord>,
    pub first_row: u64,
    pub last_row: u64,
    /// How many cells a line of text may have, how many it must, and how many of them have a name.
    pub width: usize,
    pub required: usize,
    pub named: usize,
    /// In a text with no header, the line from which the rows that were looked at are all of one length.
    pub even_from: Option<u64>,
    /// The lines of those that are left out.
    pub subtotals: HashSet<u64>,
    pad_rows: bool,
    hidden: HashSet<u64>,
    leaves_hidden_out: bool,
}

/// The lines among the data that are not data, or that may not be.
#[derive(Default)]
pub struct Skipped {
    pub comments: u64,
    pub first_comment: Option<Row>,
    pub headers: u64,
    /// Counted whether they are read or not.
    pub hidden: u64,
    pub first_hidden: Option<u64>,
}

impl Skipped {
    pub fn merge(&mut self, later: Self) {
        self.comments += later.comments;
        self.first_comment = self.first_comment.take().or(later.first_comment);
        self.headers += later.headers;
        self.hidden += later.hidden;
        self.first_hidden = self.first_hidden.or(later.first_hidden);
    }
}

impl RowFilter {
    pub fn new(source: &Source, options: &TableOptions) -> Self {
        Self {
            shape: source.shape.clone(),
            header: None,
            first_row: 1,
            last_row: options.last_row.unwrap_or(u64::MAX),
            width: 0,
            required: 0,
            named: 0,
            even_from: None,
            subtotals: HashSet::new(),
            pad_rows: options.pad_rows,
            hidden: source.hidden.rows.clone(),
            leaves_hidden_out: options.hidden_rows == Some(HiddenRows::LeaveOut),
        }
    }

    /// In a table with separators, `#1` and `# of cells` at the start of a whole row are ordinary cells.
    #[inline]
    pub fn is_comment(&self, cells: &ByteRecord) -> bool {
        let Some(first @ [b'#' | b'%', ..]) = cells.get(0) else { return false };
        match self.shape {
            Shape::Records(_) => false,
            _ if !matches!(classify(first), Cell::Text) => false,
            Shape::Lines(Some(Separator::Whitespace)) => true,
            _ if first[0] == b'%' => false,
            _ if self.width <= 1 => first.get(1).is_none_or(|&second| second == b' '),
            Shape::Lines(_) if cells.len() != self.width => !first.get(1).is_some_and(u8::is_ascii_digit),
            // A row that was put out of use. Above the header it may be the header.
            Shape::Lines(_) if self.header.is_some() => first.starts_with(b"# "),
            _ => first.starts_with(b"# ") && filled(cells) == 1,
        }
    }

    /// In a table of one column, a line of two quotes is a missing value. The parser yields no wholly empty line.
    #[inline]
    fn is_empty_row(&self, cells: &ByteRecord) -> bool {
        let is_missing_value = self.width == 1 && cells.len() == 1 && cells[0].is_empty();
        !matches!(self.shape, Shape::Records(_)) && is_blank(cells) && !is_missing_value
    }

    #[inline]
    fn repeats_header(&self, cells: &ByteRecord) -> bool {
        let is_same = |header: &ByteRecord| header.as_slice() == cells.as_slice() && header == cells;
        self.header.as_ref().is_some_and(|header| header.len() > 1 && is_same(header) && !header.iter().all(is_typed))
    }

    pub fn each_data_row(
        &self,
        batch: &Batch,
        mut visit: impl FnMut(u64, &ByteRecord) -> Parsed<()>,
    ) -> Parsed<Skipped> {
        let (mut skipped, mut line_above) = (Skipped::default(), None);
        batch.each_row(|line, cells| {
            if line < self.first_row || line > self.last_row || self.is_empty_row(cells) {
                return Ok(line <= self.last_row);
            }
            let stands_apart = line_above.replace(line).is_some_and(|above| is_set_off(line, above));
            if self.is_comment(cells) {
                skipped.comments += 1;
                skipped.first_comment.get_or_insert_with(|| Row { line, cells: cells.clone() });
            } else if self.repeats_header(cells) {
                skipped.headers += 1;
            } else if !self.subtotals.contains(&line) {
                if self.hidden.contains(&line) {
                    skipped.hidden += 1;
                    skipped.first_hidden.get_or_insert(line);
                    if self.leaves_hidden_out {
                        return Ok(true);
                    }
                }
                self.check_length(line, cells, stands_apart)?;
                visit(line, cells)?;
            }
            Ok(true)
        })?;
        Ok(skipped)
    }

    /// Where a line has too few cells or too many, nothing says which column each belongs to.
    #[inline]
    fn check_length(&self, line: u64, cells: &ByteRecord, stands_apart: bool) -> Parsed<()> {
        if cells.len() == self.width || !matches!(self.shape, Shape::Lines(_)) {
            return Ok(());
        }
        let is_long = (self.width..cells.len()).any(|index| !at(cells, index).is_empty());
        if !is_long && (cells.len() >= self.required || self.pad_rows) {
            return Ok(());
        }
        let shown = show(&Row { line, cells: cells.clone() });
        let expected = if is_long { self.width } else { self.required };
        let mut problem = Problem::ambiguous(format!(
            "Line {line}, {shown}, has the wrong number of cells: {} for {expected} columns.{}",
            cells.len(),
            if is_long { " A cell that holds the separator must be in quotes." } else { "" }
        ));
        if let Some(start) = self.even_from.filter(|&start| start > line) {
            let label = format!("There is no header, and the data starts on line {start}");
            problem = problem.choice(label, json!({"header_row": 0, "first_row": start}));
        }
        let end_here = |problem: Problem| {
            let label = format!("The table ends above line {line}; leave out all that follows");
            problem.choice(label, json!({"last_row": line - 1}))
        };
        let is_sentence = Words::of(cells, self).is_some_and(|words| words.is_sentence() || stands_apart);
        if line > self.first_row && is_sentence {
            problem = end_here(problem);
        }
        if matches!(self.shape, Shape::Lines(Some(Separator::Tab))) && filled(cells) == self.named {
            problem = problem.choice("Several tabs in a row are one separator", json!({"separator": "whitespace"}));
        }
        if !is_long {
            problem = problem.choice("The last cells of short lines are missing values", json!({"pad_rows": true}));
        }
        if line > self.first_row {
            return Err(if is_sentence { problem } else { end_here(problem) }.or_as_file());
        }
        problem = problem.choice(format!("The data starts below line {line}"), json!({"first_row": line + 1}));
        if self.header.is_some() {
            let label = "The line above it is a title, and there is no header";
            problem = problem.choice(label, json!({"header_row": 0, "first_row": line}));
        }
        Err(problem.or_as_file())
    }
}
