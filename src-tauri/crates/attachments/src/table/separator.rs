//! Chooses a text's separator by parsing its start with each, and seeing which gives a table.

use std::collections::BTreeMap;

use csv::ByteRecord;
use serde_json::json;
use study::{DecimalMark, Separator};

use super::cell::{filled, is_blank, is_typed};
use super::number;
use super::problem::{Parsed, Problem, quoted};
use super::quotes::whole_records;
use super::sections::is_series;
use super::source::HEAD_ROWS;
use super::text::Block;

/// On a tie the earlier wins: commas in every row of a file of semicolons are decimal marks.
const DELIMITERS: [Separator; 4] = [Separator::Tab, Separator::Semicolon, Separator::Pipe, Separator::Comma];

/// Whether a text is a table, as far as its name and the options tell.
#[derive(Clone, Copy, PartialEq)]
pub enum Expected {
    Surely,
    Perhaps,
    /// Programs, settings and the inputs of solvers have such names too, and jobs need those unchanged.
    Hardly,
}

struct Trial {
    separator: Option<Separator>,
    rows: Vec<ByteRecord>,
    /// Whether the last comment above the rows has several cells, as NumPy's header has.
    has_names_in_comment: bool,
    /// Whether most rows of the later half, which is past any preamble, have several cells.
    splits: bool,
    /// The share of all rows that have the usual number of cells.
    regular: f64,
    /// The same share in the later half.
    regular_later: f64,
    /// The share of the later half's cells that are numbers, dates or booleans.
    typed: f64,
    /// Whether one of its columns holds nothing else, below a name.
    has_typed_column: bool,
}

impl Trial {
    fn run(start: &[u8], separator: Option<Separator>) -> Parsed<Self> {
        let (mut rows, mut has_names_in_comment) = (Vec::new(), false);
        let mut start = start.to_vec();
        // A stray quote is reported once the separator is known.
        let _ = whole_records(&mut start, separator, true);
        Block::new(start, 1, separator).each_row(|_, cells| {
            if !is_blank(cells) && !cells[0].starts_with(b"#") {
                rows.push(cells.clone());
            } else if rows.is_empty() {
                has_names_in_comment = filled(cells) > 1;
            }
            Ok(rows.len() < HEAD_ROWS)
        })?;
        let later = &rows[rows.len() / 2..];
        let splits = 2 * later.iter().filter(|row| row.len() > 1).count() >= later.len().max(1);
        let width = commonest(later.iter().map(ByteRecord::len).filter(|&width| width > 1 || !splits));
        let share = |count: usize, all: usize| count as f64 / all.max(1) as f64;
        let regular = |rows: &[ByteRecord]| share(rows.iter().filter(|row| row.len() == width).count(), rows.len());
        let cells = || later.iter().flatten().filter(|cell| !cell.is_empty()).take(5000);
        let typed = share(cells().filter(|cell| is_typed(cell)).count(), cells().count());
        let is_typed_column = |column: usize| {
            rows.iter().enumerate().all(|(index, row)| row.get(column).is_some_and(is_typed) == (index > 0))
        };
        let has_typed_column = later.len() > 1 && (0..width).any(is_typed_column);
        Ok(Self {
            separator,
            splits,
            has_typed_column,
            has_names_in_comment,
            regular: regular(&rows),
            regular_later: regular(later),
            typed,
            rows,
        })
    }

    /// Whether a fifth of the rows are in blocks of values below names, as in an export of several sections.
    fn has_blocks(&self) -> bool {
        let is_of_values = |row: &ByteRecord| 3 * row.iter().filter(|cell| is_typed(cell)).count() >= row.len();
        let is_block = |rows: &&[ByteRecord]| {
            let values = rows.iter().skip_while(|row| !row.iter().any(is_typed) || is_series(row));
            let count = values.clone().count();
            rows[0].len() > 1 && (3..rows.len()).contains(&count) && values.clone().all(is_of_values)
        };
        let blocks = self.rows.chunk_by(|above, row| above.len() == row.len()).filter(is_block);
        5 * blocks.map(<[_]>::len).sum::<usize>() >= self.rows.len().max(1)
    }

    /// Whether it is a table beyond doubt, given that it looks like one.
    fn convinces(&self) -> bool {
        let width = self.rows.last().map_or(0, ByteRecord::len);
        let has_names = self.rows.iter().any(|row| row.len() == width && !row.iter().any(is_typed));
        let is_matrix = self.typed == 1.0 && self.regular == 1.0;
        let has_columns = self.rows.len() > 3 && self.rows[self.rows.len() / 2..].iter().any(|row| filled(row) > 1);
        has_columns
            && match self.separator {
                Some(Separator::Tab | Separator::Semicolon | Separator::Comma) => {
                    self.typed >= 0.3 || self.has_typed_column
                }
                _ => self.typed > 0.5 && self.regular_later == 1.0 && (has_names || is_matrix),
            }
    }
}

/// The largest of the values that occur most often.
pub fn commonest(values: impl Iterator<Item = usize>) -> usize {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(value, _)| value)
}

/// `None` if the text is no table, and `Some(None)` if it has one column.
pub fn find(start: &[u8], expected: Expected, looks_for_blocks: bool) -> Parsed<Option<Option<Separator>>> {
    let is_named_table = expected == Expected::Surely;
    let mut best = Trial::run(start, None)?;
    for delimiter in DELIMITERS {
        let trial = Trial::run(start, Some(delimiter))?;
        if trial.splits && (!best.splits || trial.regular > best.regular) {
            best = trial;
        }
    }
    // Spaces are inside the cells of many tables, so they must do better than a tie.
    let spaces = Trial::run(start, Some(Separator::Whitespace))?;
    let does_better = if best.splits {
        let is_as_good = spaces.regular_later >= best.regular_later && spaces.typed >= best.typed;
        is_as_good && (spaces.typed > best.typed || spaces.regular_later > best.regular_later) && spaces.typed >= 0.5
    } else {
        spaces.typed > best.typed && (spaces.typed > 0.5 || spaces.regular == 1.0 || !is_named_table)
    };
    // Empty cells between tabs make rows of uneven length when split at spaces, so tabs in even rows stand.
    let has_even_tabs = best.separator == Some(Separator::Tab) && best.regular == 1.0 && best.typed > 0.0;
    if spaces.splits && does_better && !has_even_tabs {
        best = spaces;
    }
    let is_plain_list = matches!(best.separator, None | Some(Separator::Whitespace));
    let looks_like_table = best.rows.len() > 1
        && best.regular_later >= 0.8
        && (best.typed >= 0.3
            || (best.has_typed_column && best.regular == 1.0)
            || (!is_plain_list && best.regular == 1.0 && best.rows.len() > 2));
    if !is_named_table && (!looks_like_table || (expected == Expected::Hardly && !best.convinces())) {
        for delimiter in [Separator::Tab, Separator::Semicolon, Separator::Comma] {
            if looks_for_blocks && Trial::run(start, Some(delimiter))?.has_blocks() {
                return Ok(Some(Some(delimiter)));
            }
        }
        return Ok(None);
    }
    if best.separator == Some(Separator::Comma) && !best.has_names_in_comment {
        check_lone_decimal_commas(&best.rows)?;
    }
    Ok(Some(best.separator))
}

/// The blocks of an export may be a small part of its lines, so the separator that frees far more values wins.
pub fn of_grid(start: &[u8]) -> Parsed<Option<Separator>> {
    let values = |separator| {
        let count = |row: &ByteRecord| row.iter().filter(|cell| is_typed(cell)).count();
        let rows = Trial::run(start, separator)?.rows;
        Parsed::Ok(rows.iter().filter(|row| 4 * count(row) >= row.len()).map(count).sum::<usize>())
    };
    let mut best = find(start, Expected::Surely, true)?.flatten();
    let mut most = values(best)?;
    for separator in DELIMITERS.into_iter().chain([Separator::Whitespace]).map(Some) {
        let count = values(separator)?;
        // Spaces free all that tabs do, and lose the empty cells between them.
        let keeps_places = (best, separator) == (Some(Separator::Whitespace), Some(Separator::Tab)) && 2 * count > most;
        if count > 2 * most || keeps_places {
            (best, most) = (separator, count);
        }
    }
    Ok(best)
}

/// Lines like `1,5` are either one column of decimals or two of whole numbers, unless two names stand above them.
fn check_lone_decimal_commas(rows: &[ByteRecord]) -> Parsed<()> {
    let lines: Vec<_> = rows.iter().map(|row| row.iter().collect::<Vec<_>>().join(&b',')).collect();
    let is_decimal = |line: &Vec<u8>| number::normalise(line, DecimalMark::Comma, &mut Vec::new());
    let split = rows.iter().zip(&lines).filter(|(row, _)| row.len() > 1).map(|(_, line)| line);
    let Some(example) = split.clone().find(|line| is_decimal(line)).map(|line| quoted(line)) else { return Ok(()) };
    // Decimals are either all of one length, or have lost their last zeros.
    let decimals = || rows.iter().filter_map(|row| row.get(1));
    let are_whole_numbers = rows[0].len() > 1
        && decimals().any(|digits| digits.ends_with(b"0"))
        && decimals().any(|digits| digits.len() != rows[0][1].len());
    let is_named_with_unit = rows[0].len() == 2 && rows[0][1].starts_with(b" ");
    if are_whole_numbers || !split.skip(usize::from(is_named_with_unit)).all(is_decimal) {
        return Ok(());
    }
    Err(Problem::ambiguous(format!("A line such as {example} can be one number with a decimal comma, or two cells."))
        .choice("One column, with decimal commas", json!({"separator": "semicolon", "decimal": "comma"}))
        .choice("Two columns", json!({"separator": "comma"})))
}
