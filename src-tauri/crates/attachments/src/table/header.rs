//! Tells the row that names the columns from the titles above it and the units and data below it.

use std::collections::HashSet;

use serde_json::json;

use super::cell::{Cell, at, classify, filled, is_typed, number};
use super::number::is_qualified;
use super::problem::{Parsed, Problem, quoted};
use super::separator::commonest;
use super::source::{Row, is_set_off};
use super::units::{is_in_brackets, is_unit, is_unit_and_no_name};

/// How laboratories write that nothing was detected. A row of these is data, not names.
const NOT_DETECTED: [&str; 7] = ["nd", "n.d.", "bdl", "lod", "loq", "blq", "bql"];

/// Places in the rows that were looked at.
pub struct Start {
    pub header: Option<usize>,
    pub units: Option<usize>,
    pub first: usize,
}

/// The first rows of a table, less blank rows and comments.
pub struct Head<'a> {
    rows: &'a [Row],
    /// The columns whose later half is mostly numbers, dates or booleans.
    typed: Vec<usize>,
    usually_filled: usize,
    /// The usual length of a row, if the format keeps empty cells at a row's end.
    pub width: Option<usize>,
    /// Whether a row of another length cannot be the header, as where a title's words are split into cells.
    is_split_at_spaces: bool,
}

impl<'a> Head<'a> {
    pub fn new(rows: &'a [Row], has_width: bool, is_split_at_spaces: bool) -> Self {
        let later = &rows[rows.len() / 2..];
        let is_typed_column = |&column: &usize| {
            let cells = later.iter().map(|row| at(&row.cells, column)).filter(|cell| !cell.is_empty()).take(50);
            let votes = cells.map(|cell| i32::from(is_typed(cell) || is_qualified(cell)) - i32::from(is_word(cell)));
            votes.sum::<i32>() > 0
        };
        let widest = later.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        Self {
            rows,
            typed: (0..widest).filter(is_typed_column).collect(),
            usually_filled: commonest(later.iter().map(|row| filled(&row.cells))),
            width: has_width.then(|| commonest(later.iter().map(|row| row.cells.len()))),
            is_split_at_spaces,
        }
    }

    pub fn find(&self) -> Parsed<Start> {
        let first_full = (0..self.rows.len()).find(|&index| self.is_full(index)).unwrap_or(0);
        let Some(data) = (0..self.rows.len()).find(|&index| self.is_full(index) && self.is_data(index)) else {
            if self.recurs(first_full) {
                // Rows about the columns may outnumber the rows of data, and so outvote their types.
                let has_values = |row: &Row| row.cells.iter().any(is_typed);
                if let Some(first) = self.rows.iter().position(has_values).filter(|&first| first > first_full + 1) {
                    let cells = &self.rows[first].cells;
                    let typed = (0..cells.len()).filter(|&column| is_typed(&cells[column])).collect();
                    let head = Self { typed, ..*self };
                    if (first_full..first).all(|index| head.is_labels(index)) {
                        return Err(head.ask_between(first_full, first_full + 1));
                    }
                }
                return Err(self.ask_if_header(first_full, first_full));
            }
            return Ok(Start { header: Some(first_full), units: None, first: first_full + 1 });
        };
        let labels: Vec<_> = (0..data).filter(|&index| self.is_full(index) && self.is_labels(index)).collect();
        let Some(header) = self.choose_among(&labels)? else {
            // Numbers may name columns too, as years and wavelengths do.
            let mixed = (first_full..data).rfind(|&index| self.is_full(index) && self.words(index) > 0);
            let candidate = mixed.filter(|&index| self.is_series(index)).unwrap_or(first_full);
            if self.names_columns_with_numbers(candidate)? {
                return Ok(Start { header: Some(candidate), units: None, first: candidate + 1 });
            }
            let is_sparse_data = |&index: &usize| {
                let fits = self.width.is_none_or(|width| self.rows[index].cells.len() == width);
                fits && self.is_data(index)
            };
            let first = (0..candidate).find(is_sparse_data).unwrap_or(candidate);
            if first > 0 && self.names_some_columns(first - 1) {
                return Ok(Start { header: Some(first - 1), units: None, first });
            }
            // A preamble may hold numbers just where the table does.
            let is_late_header = |&index: &usize| self.is_full(index) && self.is_labels(index) && !self.recurs(index);
            if let Some(late) = (data..self.rows.len() - 1).find(is_late_header) {
                return Err(self.ask_if_header(late, first));
            }
            return Ok(Start { header: None, units: None, first });
        };
        let below = header + 1;
        if below < data && self.may_be_units(below) {
            return if self.is_units(below) {
                Ok(Start { header: Some(header), units: Some(below), first: below + 1 })
            } else {
                Err(self.ask_between(header, below))
            };
        }
        if self.numbers_replicates(header, below) {
            return Err(self.ask_between(header, below));
        }
        // Settings, of which the first has a word for its value, above data with no header.
        if below < data
            && is_set_off(self.rows[data].line, self.rows[data - 1].line)
            && (below..data).all(|index| self.is_setting(index))
        {
            return Err(self.ask_if_header(header, header));
        }
        Ok(Start { header: Some(header), units: None, first: below })
    }

    fn is_setting(&self, index: usize) -> bool {
        self.typed.first() == Some(&0) && is_word(at(&self.rows[index].cells, 0)) && !self.recurs(index)
    }

    fn typed_cells(&self, index: usize) -> impl Iterator<Item = &[u8]> {
        self.typed.iter().map(move |&column| at(&self.rows[index].cells, column))
    }

    /// How many words stand where values belong.
    fn words(&self, index: usize) -> usize {
        self.typed_cells(index).filter(|cell| is_word(cell)).count()
    }

    fn is_full(&self, index: usize) -> bool {
        let cells = &self.rows[index].cells;
        let last_label = || number(at(&self.rows[self.rows.len() - 1].cells, 0));
        let is_lone_name = self.is_split_at_spaces
            && (index, cells.len()) == (0, 1)
            && is_word(&cells[0])
            && last_label() == Some(self.rows.len() as f64 - 1.0);
        // A header lacks a name above the row labels of pandas and R.
        let unnamed = usize::from((at(cells, 0).is_empty() && cells.len() > 1) || is_lone_name);
        let fits = |width: usize| cells.len() == width || (cells.len() + 1 == width && (width > 2 || is_lone_name));
        2 * (filled(cells) + unnamed) > self.usually_filled
            && (!self.is_split_at_spaces || self.width.is_some_and(fits))
    }

    fn is_data(&self, index: usize) -> bool {
        self.words(index) == 0 && self.typed_cells(index).any(is_typed)
    }

    fn is_labels(&self, index: usize) -> bool {
        self.words(index) > 0 && !self.typed_cells(index).any(is_typed)
    }

    /// Whether a cell of the row comes again further down its column, as values do and names do not.
    fn recurs(&self, index: usize) -> bool {
        let (row, below) = (&self.rows[index].cells, &self.rows[index + 1..]);
        let recurs = |column: usize| {
            let cell = at(row, column);
            is_word(cell) && below.iter().any(|other| other.cells != *row && at(&other.cells, column) == cell)
        };
        (0..row.len().min(100)).any(recurs)
    }

    /// As a row of groups has, and one of names has not.
    fn has_repeats(&self, index: usize) -> bool {
        let cells = self.rows[index].cells.iter().filter(|cell| !cell.is_empty());
        cells.clone().collect::<HashSet<_>>().len() < cells.count()
    }

    /// Whether a sparse row has several names, as where only the first of each group of replicates has one.
    fn names_some_columns(&self, index: usize) -> bool {
        let cells = &self.rows[index].cells;
        !self.is_split_at_spaces && filled(cells) > 1 && self.is_labels(index)
    }

    /// Whether a row may number the columns of the groups that the header names, and not be the first of the data.
    fn numbers_replicates(&self, header: usize, index: usize) -> bool {
        let mut below = self.rows.iter().skip(index + 1);
        self.typed_cells(header).any(<[u8]>::is_empty)
            && at(&self.rows[index].cells, 0).is_empty()
            && below.len() > 0
            && below.all(|row| !at(&row.cells, 0).is_empty())
    }

    fn choose_among(&self, labels: &[usize]) -> Parsed<Option<usize>> {
        let most = labels.iter().map(|&index| filled(&self.rows[index].cells)).max();
        let mut fullest = labels.iter().copied().filter(|&index| Some(filled(&self.rows[index].cells)) == most);
        let Some(mut header) = fullest.next() else { return Ok(None) };
        let mut rival = None;
        for later in fullest.filter(|&index| !self.recurs(index) && !self.is_units(index)) {
            // A blank line or a comment sets the table off from what is above it.
            let upper = &self.rows[header].cells;
            let is_remark = upper[0].starts_with(b"# ")
                && upper.iter().skip(1).all(|cell| cell.starts_with(b" "))
                && self.rows[later].cells.iter().all(|cell| !cell.starts_with(b" "));
            let is_set_off = is_set_off(self.rows[later].line, self.rows[later - 1].line);
            if is_remark || (is_set_off && !self.rows[later].cells.iter().all(is_unit_and_no_name)) {
                (header, rival) = (later, None);
            } else {
                rival = rival.or(Some(later));
            }
        }
        rival.map_or(Ok(Some(header)), |rival| Err(self.ask_between(header, rival)))
    }

    fn has_no_text_cells(&self, index: usize) -> bool {
        filled(&self.rows[index].cells) == self.typed_cells(index).filter(|cell| !cell.is_empty()).count()
    }

    fn may_be_units(&self, index: usize) -> bool {
        let has_dashes = self.typed.len() > 1 && self.typed_cells(index).filter(|cell| *cell == b"-").count() > 1;
        let is_labels = self.is_labels(index) || (has_dashes && self.has_no_text_cells(index));
        is_labels && !self.typed_cells(index).any(is_typed) && !self.recurs(index)
    }

    fn is_units(&self, index: usize) -> bool {
        let is_rule = |cell: &[u8]| cell.len() > 2 && cell.iter().all(|byte| b"-=".contains(byte));
        let cells = &self.rows[index].cells;
        let leaves_text_columns_empty = self.usually_filled > self.typed.len() && self.has_no_text_cells(index);
        let fits = |cell: &[u8]| {
            cell.is_empty() || is_in_brackets(cell) || is_rule(cell) || (leaves_text_columns_empty && is_unit(cell))
        };
        (0..cells.len()).all(|column| fits(at(cells, column)))
    }

    fn numbers(&self, index: usize) -> Vec<f64> {
        self.typed_cells(index).filter_map(number).collect()
    }

    /// Whether the row's numbers have some pattern, and those of most rows below it do not.
    fn alone_has(&self, index: usize, pattern: fn(&[f64]) -> bool) -> bool {
        let has_it = |index: usize| pattern(&self.numbers(index));
        let below = index + 1..self.rows.len().min(index + 21);
        has_it(index) && 2 * below.clone().filter(|&other| has_it(other)).count() < below.len()
    }

    fn is_series(&self, index: usize) -> bool {
        self.alone_has(index, is_monotonic)
    }

    /// Whether a row that holds numbers is the header. Asks where it may as well be data.
    fn names_columns_with_numbers(&self, index: usize) -> Parsed<bool> {
        let (row, numbers, below) = (&self.rows[index], self.numbers(index), &self.rows[index + 1..]);
        let Some(next) = below.first() else { return Ok(false) };
        let written = || self.typed_cells(index).filter(|cell| !cell.is_empty());
        let is_counted = written().zip(0..).all(|(cell, count): (_, u32)| cell == count.to_string().as_bytes());
        let is_spaced = is_whole(&numbers) && is_monotonic(&numbers) && has_even_steps(&numbers);
        let is_unlike_the_data = self.is_series(index) || self.alone_has(index, is_whole);
        let has_own_word = row.cells.iter().any(is_word) && !self.recurs(index);
        let has_empty_corner = at(&row.cells, 0).is_empty() && below.iter().all(|row| !at(&row.cells, 0).is_empty());
        let is_date_above_number = |&column: &usize| {
            matches!(classify(at(&row.cells, column)), Cell::Moment(_)) && number(at(&next.cells, column)).is_some()
        };
        if (self.is_series(index) && self.words(index) > 0)
            || (is_spaced && numbers.len() > 2 && has_empty_corner && is_unlike_the_data)
            || (is_spaced
                && numbers.len() > 2
                && has_own_word
                && (self.is_series(index) || (is_unlike_the_data && are_years(&numbers))))
            || (has_empty_corner && is_counted && !numbers.is_empty())
            || self.typed.iter().any(is_date_above_number)
        {
            return Ok(true);
        }
        let stands_apart = |&column: &usize| {
            let Some(own) = number(at(&row.cells, column)) else { return false };
            let below = || below.iter().filter_map(|other| number(at(&other.cells, column)));
            below().all(|other| other < own) || below().all(|other| other > own)
        };
        let has_digit = |row: &Row| at(&row.cells, 0).iter().any(u8::is_ascii_digit);
        let heads_identifiers = below.len() > 4 && !has_digit(row) && below.iter().all(has_digit);
        // As pandas names a series. An axis that starts at 0 goes on rising.
        let is_lone_zero = is_counted
            && row.cells.len() == 1
            && self.alone_has(index, is_whole)
            && !below.iter().filter_map(|other| number(at(&other.cells, 0))).is_sorted();
        let is_doubtful = (self.words(index) > 0 && has_own_word)
            || (has_own_word && is_whole(&numbers) && heads_identifiers)
            || (has_own_word
                && numbers.windows(2).any(|pair| pair[0] != pair[1])
                && (self.alone_has(index, is_whole) || self.alone_has(index, are_years)))
            || is_lone_zero
            || (self.is_series(index) && numbers.len() > 5)
            || (is_unlike_the_data && is_spaced && (numbers.len() > 2 || is_counted))
            || (has_empty_corner && is_monotonic(&numbers))
            || (has_own_word && numbers.len() > 2 && is_monotonic(&numbers) && self.is_series(index))
            || (has_own_word && (is_whole(&numbers) || numbers.len() > 2) && self.typed.iter().all(stands_apart));
        if is_doubtful { Err(self.ask_if_header(index, index)) } else { Ok(false) }
    }

    /// The line from which every row looked at is data, past any preamble that has the table's form.
    fn start_of_plain_data(&self, after: usize) -> Option<u64> {
        let is_plain = |index: usize| self.is_full(index) && self.is_data(index);
        let mut starts = (after + 1..self.rows.len()).filter(|&index| is_plain(index));
        starts.find(|&index| (index..self.rows.len().min(index + 5)).all(is_plain)).map(|index| self.rows[index].line)
    }

    fn or_without_header(&self, problem: Problem, after: usize) -> Problem {
        let Some(line) = self.start_of_plain_data(after) else { return problem };
        let options = json!({"header_row": 0, "first_row": line});
        problem.choice(format!("There is no header, and the data starts on line {line}"), options)
    }

    /// `first` is where the data starts if the row is no header.
    fn ask_if_header(&self, index: usize, first: usize) -> Problem {
        let (row, line) = (&self.rows[index], self.rows[index].line);
        let without = json!({"header_row": 0, "first_row": self.rows[first].line});
        let problem = Problem::ambiguous(format!("Line {line}, {}, can be the columns' names or data.", show(row)))
            .choice(format!("Line {line} names the columns"), json!({"header_row": line}))
            .choice(format!("Line {line} is data, and there is no header"), without);
        self.or_without_header(problem, index)
    }

    fn ask_between(&self, upper: usize, lower: usize) -> Problem {
        let (first, second) = (self.rows[upper].line, self.rows[lower].line);
        // Loggers write several rows about each column.
        let data = (lower + 1..self.rows.len()).find(|&index| !self.is_labels(index) || self.recurs(index));
        let start = self.rows[data.unwrap_or(lower + 1) - 1].line + 1;
        let names_above_data = |problem: Problem, line: u64| {
            let label = format!("Line {line} names the columns, and the data starts on line {start}");
            problem.choice(label, json!({"header_row": line, "first_row": start}))
        };
        let mut problem = two_headers(&self.rows[upper], &self.rows[lower]);
        let mut preamble = (lower + 1..self.rows.len()).take_while(|&index| !self.is_data(index));
        let follows_title = |&index: &usize| self.is_full(index) && self.is_labels(index) && !self.is_full(index - 1);
        if let Some(line) = preamble.find(follows_title).map(|index| self.rows[index].line) {
            problem = problem.choice(format!("Line {line} names the columns"), json!({"header_row": line}));
        } else if start > second + 1 && self.has_repeats(upper) && !self.has_repeats(lower) {
            problem = names_above_data(problem, second);
        }
        let problem = names_above_data(problem, first)
            .choice(format!("Line {second} names the columns"), json!({"header_row": second}))
            .choice(format!("Line {first} names the columns, and line {second} is data"), json!({"header_row": first}));
        self.or_without_header(problem, lower)
    }
}

pub fn is_monotonic(numbers: &[f64]) -> bool {
    numbers.len() > 1 && (numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b))
}

fn is_whole(numbers: &[f64]) -> bool {
    numbers.iter().all(|number| number.fract() == 0.0)
}

fn are_years(numbers: &[f64]) -> bool {
    is_whole(numbers) && numbers.iter().all(|number| (1800.0..2200.0).contains(number))
}

fn has_even_steps(numbers: &[f64]) -> bool {
    numbers.windows(3).all(|three| three[1] - three[0] == three[2] - three[1])
}

pub fn is_word(cell: &[u8]) -> bool {
    let cell = super::cell::trim(cell);
    let is_not_detected = NOT_DETECTED.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(cell));
    // Sodium heads a column more often than it stands for "no value".
    cell == b"Na" || (matches!(classify(cell), Cell::Text) && !is_not_detected && !is_limit(cell))
}

/// `<0.05` is data. `10 mM` may well be a name.
fn is_limit(cell: &[u8]) -> bool {
    let is_bound = cell.starts_with(b"<") && !cell.ends_with(b">");
    is_bound || (!cell.first().is_some_and(|first| first.is_ascii_digit() || *first == b'(') && is_qualified(cell))
}

pub fn two_headers(upper: &Row, lower: &Row) -> Problem {
    let [upper, lower] = [upper, lower].map(|row| format!("{}, {}", row.line, show(row)));
    Problem::ambiguous(format!("Line {upper}, and line {lower}, can both be the header."))
}

/// A row for a message.
pub fn show(row: &Row) -> String {
    quoted(&row.cells.iter().take(30).filter(|cell| !cell.is_empty()).collect::<Vec<_>>().join(&b" | "[..]))
}
