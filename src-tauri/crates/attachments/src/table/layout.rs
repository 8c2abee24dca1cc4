//! Which rows of a file are the table's data, and what its columns are called.

use std::collections::HashSet;

use csv::ByteRecord;
use serde_json::json;
use study::{Separator, TableOptions, column_key};

use super::cell::{Cell, at, classify, filled, is_blank, is_typed, tidy};
use super::header::{Head, Start, show};
use super::problem::{Outcome, Problem};
use super::separator::commonest;
use super::source::{Batch, HEAD_ROWS, Row, Shape, Source, check_width};

pub struct Layout {
    pub shape: Shape,
    /// By position. Empty where the file gives none.
    names: Vec<String>,
    /// The positions of the columns that are text whatever they look like.
    verbatim: HashSet<usize>,
    header: Option<ByteRecord>,
    first_row: u64,
    last_row: u64,
    /// How many cells a line of text may have, and how many it must.
    width: usize,
    required: usize,
    pad_rows: bool,
    pub notes: Vec<String>,
}

/// The lines among the data that are not data.
#[derive(Default)]
pub struct Skipped {
    pub comments: u64,
    pub headers: u64,
}

impl Layout {
    pub fn find(source: &Source, options: &TableOptions) -> Outcome<Self> {
        let mut layout = Self {
            shape: source.shape.clone(),
            names: Vec::new(),
            verbatim: HashSet::new(),
            header: None,
            first_row: 1,
            last_row: options.last_row.unwrap_or(u64::MAX),
            width: 0,
            required: 0,
            pad_rows: options.pad_rows,
            notes: Vec::new(),
        };
        if let Shape::Records(columns) = &source.shape {
            layout.names = columns.iter().map(|(name, _)| name_from(name.as_bytes())).collect();
            layout.verbatim = (0..columns.len()).filter(|&index| columns[index].1).collect();
        } else {
            layout.find_header(source, options)?;
        }
        layout.first_row = layout.first_row.max(options.first_row.unwrap_or(0));
        check_width(layout.names.len().max(layout.width))?;
        layout.make_names_unique();
        for wanted in &options.text_columns {
            let mut positions = 0..layout.names.len().max(layout.width);
            let Some(position) = positions.find(|&index| column_key(&layout.name(index)) == column_key(wanted)) else {
                let cause = format!("The option text_columns names {wanted:?}, which is not a column.");
                return Err(Problem::unreadable(cause, "Check its spelling against the header."));
            };
            layout.verbatim.insert(position);
        }
        Ok(layout)
    }

    fn find_header(&mut self, source: &Source, options: &TableOptions) -> Outcome<()> {
        let skipped_until = options.header_row.filter(|&line| line > 0).or(options.first_row).unwrap_or(0);
        let mut all = Vec::new();
        (source.scan)(&mut |batch| {
            batch.each_row(|line, cells| {
                check_width(cells.len())?;
                // Excel takes the separator from a first line like `sep=;`.
                let is_hint =
                    line == 1 && cells.get(0).is_some_and(|cell| cell.starts_with(b"sep=") && cell.len() <= 5);
                let is_wanted = options.header_row.is_none() || line >= skipped_until;
                if is_wanted && line <= self.last_row && !is_hint && !is_blank(cells) {
                    all.push(Row { line, cells: cells.clone() });
                }
                Ok(all.len() < HEAD_ROWS)
            })?;
            Ok(all.is_empty())
        })?;
        self.width = commonest(all[all.len() / 2..].iter().map(|row| row.cells.len()));
        let (comments, mut rows): (Vec<_>, Vec<_>) = all.iter().cloned().partition(|row| self.is_comment(&row.cells));
        if rows.is_empty() {
            return Err(Problem::no_rows());
        }
        let is_split_at_spaces = matches!(self.shape, Shape::Lines(Some(Separator::Whitespace)));
        self.width = commonest(rows[rows.len() / 2..].iter().map(|row| row.cells.len()));
        if is_split_at_spaces {
            rows.iter_mut().filter(|row| row.cells.len() > self.width).for_each(|row| join_units(&mut row.cells));
        }
        let header = match options.header_row {
            Some(0) => None,
            Some(line) => {
                let header = rows.iter().find(|row| row.line == line).cloned();
                let header =
                    header.or_else(|| comments.iter().find(|row| row.line == line).map(|row| self.uncomment(row)));
                let cause = format!("The option header_row names line {line}, which is empty or past the end.");
                self.first_row = line + 1;
                Some(header.ok_or_else(|| Problem::unreadable(cause, "Count the lines from 1."))?)
            }
            None => {
                let start = Head::new(&rows, matches!(self.shape, Shape::Lines(_)), is_split_at_spaces).find()?;
                self.adopt(start, &rows, &comments)
            }
        };
        self.required = self.width;
        let Some(header) = header else {
            self.notes.push("No line names the columns, so they are numbered.".to_owned());
            return Ok(());
        };
        self.names = header.cells.iter().map(name_from).collect();
        // NumPy's `savetxt` puts "# " before the header. In "# of cells" the sign is a word.
        if let Some(first) = self.names.first_mut().filter(|name| name.starts_with("# ") && !name.starts_with("# of "))
        {
            first.drain(..2);
        }
        // R leaves the column of row names out of the header.
        let is_from_r = is_split_at_spaces || matches!(self.shape, Shape::Lines(Some(Separator::Tab)));
        let mut data = rows.iter().filter(|row| row.line >= self.first_row);
        if is_from_r
            && data.all(|row| row.cells.len() == self.names.len() + 1 && !at(&row.cells, self.names.len()).is_empty())
        {
            self.names.insert(0, String::new());
            self.notes.push("The header is one name short, so the first column is taken for row names.".to_owned());
        }
        self.width = self.names.len();
        self.required = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        self.header = Some(header.cells);
        Ok(())
    }

    /// Returns the header, which may be the last comment above the data.
    fn adopt(&mut self, start: Start, rows: &[Row], comments: &[Row]) -> Option<Row> {
        self.first_row = rows.get(start.first).map_or(u64::MAX, |row| row.line);
        match start.header.unwrap_or(start.first) {
            0 => {}
            above => {
                self.notes.push(format!("Left out: the text above the table, up to line {}.", rows[above - 1].line))
            }
        }
        if let Some(units) = start.units.map(|index| &rows[index]) {
            self.notes.push(format!("Left out: line {}, which gives units: {}.", units.line, show(units)));
        }
        start.header.map(|index| rows[index].clone()).or_else(|| {
            let above = comments.iter().rev().filter(|row| row.line < self.first_row).map(|row| self.uncomment(row));
            let mut with_words = above.filter(|row| row.cells.as_slice().iter().any(u8::is_ascii_alphabetic));
            let is_name = |cell: &[u8]| !is_typed(cell) && !cell.ends_with(b":") && cell != b"=";
            let header =
                with_words.next().filter(|row| row.cells.len() == self.width && row.cells.iter().all(is_name))?;
            self.notes.push(format!("The columns' names come from the comment on line {}.", header.line));
            Some(header)
        })
    }

    fn uncomment(&self, row: &Row) -> Row {
        let mut names: Vec<_> = row.cells.iter().collect();
        names[0] = &names[0][names[0].iter().take_while(|byte| b"#% ".contains(byte)).count()..];
        let mut cells = ByteRecord::from(&names[usize::from(names[0].is_empty())..]);
        if matches!(self.shape, Shape::Lines(Some(Separator::Whitespace))) {
            join_units(&mut cells);
        }
        Row { line: row.line, cells }
    }

    /// In a table with separators, `#1` and `# of cells` at the start of a whole row are ordinary cells.
    #[inline]
    fn is_comment(&self, cells: &ByteRecord) -> bool {
        let Some(first @ [b'#' | b'%', ..]) = cells.get(0) else { return false };
        match self.shape {
            Shape::Records(_) => false,
            _ if !matches!(classify(first), Cell::Text) => false,
            Shape::Lines(Some(Separator::Whitespace)) => true,
            _ if first[0] == b'%' => false,
            _ if self.width <= 1 => first.get(1).is_none_or(|&second| second == b' '),
            Shape::Lines(_) if cells.len() != self.width => true,
            _ => first.starts_with(b"# ") && filled(cells) == 1,
        }
    }

    fn make_names_unique(&mut self) {
        let unnamed = (0..self.names.len()).filter(|&index| self.names[index].is_empty()).map(numbered);
        let mut taken: HashSet<_> = self.names.iter().map(|name| column_key(name)).chain(unnamed.clone()).collect();
        let (mut seen, mut renamed): (HashSet<_>, _) = (unnamed.collect(), 0);
        let mut counts = std::collections::HashMap::new();
        for name in self.names.iter_mut().filter(|name| !name.is_empty()) {
            if seen.insert(name.clone()) {
                continue;
            }
            let count = counts.entry(name.clone()).or_insert(1);
            *name = loop {
                *count += 1;
                let candidate = format!("{name}_{count}");
                if taken.insert(column_key(&candidate)) {
                    break candidate;
                }
            };
            renamed += 1;
        }
        if renamed > 0 {
            self.notes.push(format!("Columns that repeat an earlier name got a number after it: {renamed}."));
        }
    }

    pub fn is_named(&self, index: usize) -> bool {
        self.names.get(index).is_some_and(|name| !name.is_empty())
    }

    pub fn name(&self, index: usize) -> String {
        if self.is_named(index) { self.names[index].clone() } else { numbered(index) }
    }

    pub fn named_width(&self) -> usize {
        self.names.len()
    }

    pub fn is_verbatim(&self, index: usize) -> bool {
        self.verbatim.contains(&index)
    }

    /// How many cells a line has, if all the given lines are within the data.
    pub fn width_within(&self, first_line: u64, last_line: u64) -> Option<usize> {
        (first_line >= self.first_row && last_line <= self.last_row).then_some(self.width)
    }

    /// Whether `each_data_row` would yield a row of full width. Its first cell nearly always tells.
    #[inline]
    pub fn is_data(&self, first_cell: &[u8], cells: impl Fn() -> ByteRecord) -> bool {
        let may_be_header = self.header.as_ref().is_some_and(|header| header.get(0) == Some(first_cell));
        (first_cell.first().is_some_and(|first| first.is_ascii_graphic() && !b"#%".contains(first)) && !may_be_header)
            || {
                let cells = cells();
                !is_blank(&cells) && !self.is_comment(&cells) && !self.repeats_header(&cells)
            }
    }

    #[inline]
    fn repeats_header(&self, cells: &ByteRecord) -> bool {
        let is_same = |header: &ByteRecord| header.as_slice() == cells.as_slice() && header == cells;
        self.header.as_ref().is_some_and(|header| header.len() > 1 && is_same(header) && !header.iter().all(is_typed))
    }

    pub fn each_data_row(
        &self,
        batch: &Batch,
        mut visit: impl FnMut(u64, &ByteRecord) -> Outcome<()>,
    ) -> Outcome<Skipped> {
        let mut skipped = Skipped::default();
        let is_loose = !matches!(self.shape, Shape::Records(_));
        batch.each_row(|line, cells| {
            if line < self.first_row || line > self.last_row || (is_loose && is_blank(cells)) {
                return Ok(line <= self.last_row);
            }
            if self.is_comment(cells) {
                skipped.comments += 1;
            } else if self.repeats_header(cells) {
                skipped.headers += 1;
            } else {
                self.check_length(line, cells)?;
                visit(line, cells)?;
            }
            Ok(true)
        })?;
        Ok(skipped)
    }

    /// Where a line has too few cells or too many, nothing says which column each belongs to.
    #[inline]
    fn check_length(&self, line: u64, cells: &ByteRecord) -> Outcome<()> {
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
        if !is_long {
            problem = problem.choice("The last cells of short lines are missing values", json!({"pad_rows": true}));
        }
        if line > self.first_row {
            let label = format!("The table ends above line {line}; leave out all that follows");
            problem = problem.choice(label, json!({"last_row": line - 1}));
        } else if self.header.is_some() {
            let label = "The line above it is a title, and there is no header";
            problem = problem.choice(label, json!({"header_row": 0, "first_row": line}));
        }
        Err(problem.or_as_file())
    }
}

fn numbered(index: usize) -> String {
    format!("column_{}", index + 1)
}

/// A name is one line of text.
fn name_from(cell: &[u8]) -> String {
    let tidied = tidy(super::cell::trim(cell));
    let text = String::from_utf8_lossy(&tidied);
    let lines = text.split(char::is_control).map(str::trim).filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join(" ")
}

/// Splitting at spaces tears `time (s)` in two.
fn join_units(cells: &mut ByteRecord) {
    let mut names: Vec<Vec<u8>> = Vec::new();
    for cell in cells.iter() {
        match (names.last_mut(), cell) {
            (Some(name), [b'(', .., b')'] | [b'[', .., b']']) => name.extend([b" ", cell].concat()),
            _ => names.push(cell.to_vec()),
        }
    }
    *cells = ByteRecord::from(names);
}
