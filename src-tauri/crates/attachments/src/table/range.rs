//! The option `range`: a rectangle of the raw grid that is the table, whatever stands around it.

use std::fmt;
use std::ops::Range;

use csv::ByteRecord;
use serde_json::json;
use study::{Separator, TableOptions};

use super::cell::{at, is_blank};
use super::options::idle;
use super::problem::{Parsed, Problem};
use super::remarks::{Quotation, Words};
use super::rows::RowFilter;
use super::sections::within;
use super::source::{Batcher, Shape, Sink, Source, is_set_off};

const MOST_HEADER_ROWS: u64 = 20;

#[derive(Debug, Clone, PartialEq)]
pub struct CellRange {
    pub first_row: u64,
    /// Left out, it runs to the end.
    pub last_row: Option<u64>,
    /// Counted from 0. Left out, it has whole rows.
    pub columns: Option<Range<usize>>,
}

impl CellRange {
    pub fn parse(text: &str) -> Option<Self> {
        let corner = |text: &str| {
            let text = text.trim().replace('$', "").to_ascii_uppercase();
            let (letters, digits) = text.split_at(text.bytes().take_while(u8::is_ascii_uppercase).count());
            let is_plain = letters.len() <= 4 && digits.bytes().all(|byte| byte.is_ascii_digit());
            let column = letters.bytes().take(4).fold(0, |column, letter| 26 * column + usize::from(letter - b'A' + 1));
            let row = if digits.is_empty() { None } else { Some(u64::from(digits.parse::<u32>().ok()?)) };
            is_plain.then_some((column.checked_sub(1), row))
        };
        let (start, end) = text.split_once(':')?;
        let ((left, first_row), (right, last_row)) = (corner(start)?, corner(end)?);
        let columns = match (left, right) {
            (Some(left), Some(right)) if left <= right => Some(left..right + 1),
            (None, None) => None,
            _ => return None,
        };
        let first_row = first_row.filter(|&first| first > 0 && last_row.is_none_or(|last| last >= first))?;
        Some(Self { first_row, last_row, columns })
    }

    /// The one that the options mark.
    pub fn of(options: &TableOptions) -> Option<Self> {
        Self::parse(options.range.as_deref()?)
    }

    pub fn end(&self) -> u64 {
        self.last_row.unwrap_or(u64::MAX)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let columns = self.columns.as_ref().zip(other.columns.as_ref());
        self.first_row <= other.end()
            && other.first_row <= self.end()
            && columns.is_none_or(|(own, other)| own.start < other.end && other.start < own.end)
    }
}

impl fmt::Display for CellRange {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let edges =
            self.columns.as_ref().map(|columns| (column_letters(columns.start), column_letters(columns.end - 1)));
        let ((left, right), last) = (edges.unwrap_or_default(), self.last_row.map(|row| row.to_string()));
        write!(formatter, "{left}{}:{right}{}", self.first_row, last.unwrap_or_default())
    }
}

/// As a spreadsheet names the column at this position.
pub fn column_letters(index: usize) -> String {
    let before = (index / 26).checked_sub(1).map(column_letters).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (index % 26) as u8))
}

pub fn header_rows(options: &TableOptions) -> u64 {
    options.header_rows.unwrap_or(1)
}

/// The range, and the options with the lines that it stands for.
pub fn spell_out(options: &TableOptions) -> Parsed<(Option<CellRange>, TableOptions)> {
    let Some(text) = &options.range else {
        return match options.header_rows {
            Some(_) => Err(idle("header_rows", "a table with no range")),
            None => Ok((None, options.clone())),
        };
    };
    let mut range = CellRange::parse(text).ok_or_else(|| {
        let hint = "Write it like B10:G14, or B10:G to read to the end, or 10:14 for whole rows.";
        Problem::unreadable(format!("The option range is {text:?}, which is no range of cells."), hint)
    })?;
    for (option, is_set) in [("table", options.table.is_some()), ("header_row", options.header_row.is_some())] {
        if is_set {
            return Err(idle(option, "a table whose range is marked"));
        }
    }
    let heading = header_rows(options);
    let data = range.first_row.saturating_add(heading)..=range.end();
    if heading > MOST_HEADER_ROWS || data.is_empty() {
        let cause = format!("The range {range} cannot have {heading} rows of header and a row of data.");
        return Err(Problem::unreadable(cause, "Mark the header, of up to 20 rows, together with the data below it."));
    }
    for (option, line) in [("first_row", options.first_row), ("last_row", options.last_row)] {
        if line.is_some_and(|line| !data.contains(&line)) {
            return Err(idle(option, "a line outside the range's data"));
        }
    }
    range.last_row = options.last_row.or(range.last_row);
    let spelled_out = TableOptions {
        table: Some(0),
        header_row: Some(if heading == 0 { 0 } else { range.first_row }),
        first_row: options.first_row.or((heading == 0).then_some(range.first_row)),
        last_row: range.last_row,
        ..options.clone()
    };
    Ok((Some(range), spelled_out))
}

/// Refuses a range that the file does not fill, and gives the title above it.
fn look_over(source: &Source, range: &CellRange, options: &TableOptions) -> Parsed<Quotation> {
    let (filter, header) = (RowFilter::new(source, options), range.first_row..range.first_row + header_rows(options));
    let (needed_line, needed_width) =
        (range.last_row.unwrap_or(header.end), range.columns.as_ref().map_or(0, |columns| columns.end));
    let (mut title, mut last, mut widest, mut has_header) = (Quotation::default(), 0, 0, header.is_empty());
    source.each_row(|line, cells| {
        widest = widest.max(cells.len());
        if !is_blank(cells) {
            if line < range.first_row {
                if is_set_off(line, last) || Words::of(cells, &filter).is_none() {
                    title = Quotation::default();
                }
                title.add(cells, &filter);
            }
            has_header |= header.contains(&line) && !is_blank(&within(cells, &range.columns));
            last = line;
        }
        Ok(last < needed_line || widest < needed_width)
    })?;
    let cause = if last < needed_line {
        format!("The range {range} needs line {needed_line}, and the last that holds anything is {last}.")
    } else if widest < needed_width {
        format!("The range {range} goes past the last column, which is {}.", column_letters(widest.max(1) - 1))
    } else if !has_header {
        format!("The header of the range {range} is empty. With header_rows: 0 a range has none.")
    } else {
        return Ok(title);
    };
    Err(Problem::ambiguous(cause).choice("Leave the range out", json!({"range": null, "header_rows": null})))
}

/// The source with only the range's cells, and its header as one row.
pub fn cut_out(mut source: Source, range: CellRange, options: &TableOptions) -> Parsed<Source> {
    let title = look_over(&source, &range, options)?;
    source.notes.push(format!("As marked, only the range {range} is read."));
    source.notes.extend((!title.is_empty()).then(|| title.after("Left out: the text above the range")));
    source.hidden.columns_before = range.columns.as_ref().map_or(0, |columns| columns.start);
    // Between spaces, nothing says which cells a short line lacks.
    let keeps_places = matches!(source.shape, Shape::Lines(Some(separator)) if separator != Separator::Whitespace);
    let width = range.columns.as_ref().filter(|_| keeps_places).map_or(0, Range::len);
    let (whole, data_start) = (source.scan, range.first_row + header_rows(options));
    source.scan = Box::new(move |sink: Sink| {
        let (mut batcher, mut header, mut is_wanted, mut has_ended) = (Batcher::new(sink), Vec::new(), true, false);
        whole(&mut |batch| {
            batch.each_row(|line, cells| {
                has_ended = line >= range.end();
                let mut cells = within(cells, &range.columns);
                if !(range.first_row..=range.end()).contains(&line) || is_blank(&cells) {
                    return Ok(!has_ended);
                }
                (cells.len()..width).for_each(|_| cells.push_field(b""));
                if line < data_start {
                    header.push(cells);
                    return Ok(true);
                } else if !header.is_empty() {
                    is_wanted = batcher.push(range.first_row, as_one_row(std::mem::take(&mut header)))?;
                }
                is_wanted = is_wanted && batcher.push(line, cells)?;
                Ok(is_wanted && !has_ended)
            })?;
            Ok(is_wanted && !has_ended)
        })?;
        if is_wanted { batcher.flush().map(drop) } else { Ok(()) }
    });
    Ok(source)
}

/// A group's name stands above the first of its columns, and holds until the next.
fn as_one_row(mut rows: Vec<ByteRecord>) -> ByteRecord {
    if rows.len() == 1 {
        return rows.remove(0);
    }
    let mut groups: Vec<&[u8]> = vec![b""; rows.len()];
    let mut names = ByteRecord::new();
    for column in 0..rows.iter().map(ByteRecord::len).max().unwrap_or(0) {
        let first = rows.iter().position(|row| !at(row, column).is_empty());
        (first.unwrap_or(0)..rows.len()).for_each(|place| groups[place] = at(&rows[place], column));
        let mut parts: Vec<_> = groups.iter().copied().filter(|part| !part.is_empty()).collect();
        // A cell that is merged downwards is in several rows.
        parts.dedup();
        names.push_field(&parts.join(&b' '));
    }
    names
}
