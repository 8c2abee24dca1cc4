//! Which rows of a file are the table's data, and what its columns are called.

use std::collections::HashSet;

use csv::ByteRecord;
use serde_json::json;
use study::{Separator, TableOptions, UnnamedColumn, column_key};

use super::cell::{Cell, at, classify, filled, is_blank, is_typed, number};
use super::header::{Head, Start, show, two_headers};
use super::names::{add_groups, join_units, make_unique, name_from, numbered};
use super::problem::{Outcome, Problem};
use super::separator::commonest;
use super::source::{Batch, HEAD_ROWS, Row, Shape, Source, check_width};
use super::units::is_unit_and_no_name;

/// A header is looked for below this many lines of comments.
const MOST_COMMENTS: usize = 50_000;
const LEFT_OUT_ABOVE: &str = "Left out: the text above the table";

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
    pub first_comment: Option<Row>,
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
        if let Some(line) = options.first_row.filter(|&line| line > layout.first_row) {
            layout.first_row = line;
            layout.notes.push(format!("As chosen, the data starts on line {line}."));
        }
        layout.notes.extend(options.last_row.map(|line| format!("As chosen, nothing below line {line} is read.")));
        check_width(layout.names.len().max(layout.width))?;
        let renamed = make_unique(&mut layout.names);
        if renamed > 0 {
            layout.notes.push(format!("Columns that repeat an earlier name got a number after it: {renamed}."));
        }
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

    /// The first rows that hold anything, and the comments among them.
    fn first_rows(&mut self, source: &Source, options: &TableOptions) -> Outcome<(Vec<Row>, Vec<Row>)> {
        let skipped_until = options.header_row.filter(|&line| line > 0).map(|line| line - 1).or(options.first_row);
        let skipped_until = skipped_until.filter(|_| options.header_row.is_some()).unwrap_or(0);
        let (mut all, mut widths) = (Vec::new(), Vec::new());
        (source.scan)(&mut |batch| {
            batch.each_row(|line, cells| {
                check_width(cells.len())?;
                // Excel takes the separator from a first line like `sep=;`.
                let is_hint =
                    line == 1 && cells.get(0).is_some_and(|cell| cell.starts_with(b"sep=") && cell.len() <= 5);
                if (skipped_until..=self.last_row).contains(&line) && !is_hint && !is_blank(cells) {
                    all.push(Row { line, cells: cells.clone() });
                    widths.extend((!matches!(cells[0], [b'#' | b'%', ..])).then_some(cells.len()));
                }
                Ok(widths.len() < HEAD_ROWS && all.len() < MOST_COMMENTS)
            })?;
            Ok(all.last().is_none_or(|last| last.line < options.header_row.unwrap_or(0)))
        })?;
        if widths.len() < 2 {
            widths = all.iter().map(|row| row.cells.len()).collect();
        }
        self.width = commonest(widths.drain(widths.len() / 2..));
        Ok(all.into_iter().partition(|row| !self.is_comment(&row.cells)))
    }

    fn find_header(&mut self, source: &Source, options: &TableOptions) -> Outcome<()> {
        let (mut rows, comments) = self.first_rows(source, options)?;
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
                self.adopt(start, &rows, &comments)?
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
        let above = rows.iter().find(|row| row.line + 1 == header.line && !is_split_at_spaces);
        if above.is_some_and(|above| add_groups(&mut self.names, &above.cells)) {
            self.notes.retain(|note| !note.starts_with(LEFT_OUT_ABOVE) || rows[0].line + 1 < header.line);
            self.notes.push(format!("The names on line {} were put before those below them.", header.line - 1));
        }
        let data = &rows[rows.partition_point(|row| row.line < self.first_row.max(options.first_row.unwrap_or(0)))..];
        self.drop_comment_sign(data);
        if above.is_some_and(|above| at(&above.cells, 0).is_empty()) {
            self.name_the_index(data);
        }
        self.required = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        match self.unnamed_column(data, &header, options)? {
            Some(UnnamedColumn::First) => {
                self.names.insert(0, String::new());
                self.required += 1;
            }
            Some(UnnamedColumn::Last) => self.names.push(String::new()),
            None => {}
        }
        self.width = self.names.len();
        self.header = Some(header.cells);
        Ok(())
    }

    /// Where each row ends in a tab, a comment of `#`, `x` and `y` is as long as they are. A column that is really
    /// named `#` holds whole numbers.
    fn drop_comment_sign(&mut self, data: &[Row]) {
        let width = self.names.len();
        let has_fraction = |row: &&Row| number(at(&row.cells, 0)).is_some_and(|first| first.fract() != 0.0);
        if matches!(self.shape, Shape::Lines(Some(Separator::Tab)))
            && self.names.first().is_some_and(|first| first == "#")
            && data.iter().all(|row| row.cells.len() == width && at(&row.cells, width - 1).is_empty())
            && 2 * data.iter().filter(has_fraction).count() > data.len()
        {
            self.names.remove(0);
            self.notes.push("The # before the names was taken for a comment sign, and not for a name.".to_owned());
        }
    }

    /// Below a header of several rows, pandas gives the name of its index a row of its own.
    fn name_the_index(&mut self, data: &[Row]) {
        if let Some(row) = data.first()
            && self.names.len() > 2
            && self.names[0].is_empty()
            && filled(&row.cells) == 1
            && matches!(classify(&row.cells[0]), Cell::Text)
            && data[1..].iter().all(|row| filled(&row.cells) > 1)
        {
            (self.names[0], self.first_row) = (name_from(&row.cells[0]), row.line + 1);
            self.notes.push(format!("Line {} names the first column.", row.line));
        }
    }

    /// R leaves the column of row names out of the header. People leave out a last one, or forget to quote.
    fn unnamed_column(&mut self, data: &[Row], header: &Row, options: &TableOptions) -> Outcome<Option<UnnamedColumn>> {
        let named = self.names.len();
        let is_one_short = matches!(self.shape, Shape::Lines(_))
            && data.iter().all(|row| row.cells.len() == named + 1)
            && data.iter().any(|row| !at(&row.cells, named).is_empty());
        if !is_one_short || options.unnamed_column.is_some() {
            return Ok(options.unnamed_column.filter(|_| is_one_short));
        }
        let firsts = || data.iter().map(|row| at(&row.cells, 0));
        let is_counted = firsts().zip(1..).all(|(cell, count)| number(cell) == Some(f64::from(count)));
        let are_labels = firsts().all(|cell| matches!(classify(cell), Cell::Text))
            && firsts().collect::<HashSet<_>>().len() == data.len();
        if matches!(self.shape, Shape::Lines(Some(Separator::Whitespace | Separator::Tab)))
            && (is_counted || are_labels)
        {
            self.notes.push("The header is one name short, so the first column is taken for row names.".to_owned());
            return Ok(Some(UnnamedColumn::First));
        }
        let (line, first) = (header.line, data[0].line);
        Err(Problem::ambiguous(format!(
            "Line {line}, {}, names {named} columns, and the lines below it have {} cells. A cell that holds the \
             separator must be in quotes.",
            show(header),
            named + 1
        ))
        .choice("The first column has no name, as R writes row names", json!({"unnamed_column": "first"}))
        .choice("The last column has no name", json!({"unnamed_column": "last"}))
        .choice(format!("Line {line} is a title, and there is no header"), json!({"header_row": 0, "first_row": first}))
        .or_as_file())
    }

    /// Returns the header, which may be the last comment above the data.
    fn adopt(&mut self, start: Start, rows: &[Row], comments: &[Row]) -> Outcome<Option<Row>> {
        // Comments between the header and the data are among the data, and are counted.
        self.first_row = match start.header {
            Some(_) => rows[start.first - 1].line + 1,
            None => rows.get(start.first).map_or(u64::MAX, |row| row.line),
        };
        match start.header.unwrap_or(start.first) {
            0 => {}
            above => self.notes.push(format!("{LEFT_OUT_ABOVE}, up to line {}.", rows[above - 1].line)),
        }
        if let Some(units) = start.units.map(|index| &rows[index]) {
            self.notes.push(format!("Left out: line {}, which gives units: {}.", units.line, show(units)));
        }
        start.header.map_or_else(|| self.header_among(comments), |index| Ok(Some(rows[index].clone())))
    }

    fn header_among(&mut self, comments: &[Row]) -> Outcome<Option<Row>> {
        let above = comments.iter().rev().filter(|row| row.line < self.first_row).map(|row| self.uncomment(row));
        let with_words = above.filter(|row| row.cells.as_slice().iter().any(u8::is_ascii_alphabetic));
        let is_name = |cell: &[u8]| !is_typed(cell) && !cell.ends_with(b":") && cell != b"=";
        let mut fitting = with_words.take_while(|row| row.cells.len() == self.width && row.cells.iter().all(is_name));
        let Some(header) = fitting.next() else { return Ok(None) };
        let units = header.cells.iter().filter(|cell| is_unit_and_no_name(cell)).count();
        if let Some(upper) = fitting.next().filter(|_| 2 * units > self.width) {
            let (first, second) = (upper.line, header.line);
            return Err(two_headers(&upper, &header)
                .choice(
                    format!("Line {first} names the columns, and line {second} gives units"),
                    json!({"header_row": first, "first_row": second + 1}),
                )
                .choice(format!("Line {second} names the columns"), json!({"header_row": second})));
        }
        self.notes.push(format!("The columns' names come from the comment on line {}.", header.line));
        Ok(Some(header))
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
            Shape::Lines(_) if cells.len() != self.width => !first.get(1).is_some_and(u8::is_ascii_digit),
            // A row that was put out of use. Above the header it may be the header.
            Shape::Lines(_) if self.header.is_some() => first.starts_with(b"# "),
            _ => first.starts_with(b"# ") && filled(cells) == 1,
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
        mut visit: impl FnMut(u64, &ByteRecord) -> Outcome<()>,
    ) -> Outcome<Skipped> {
        let mut skipped = Skipped::default();
        batch.each_row(|line, cells| {
            if line < self.first_row || line > self.last_row || self.is_empty_row(cells) {
                return Ok(line <= self.last_row);
            }
            if self.is_comment(cells) {
                skipped.comments += 1;
                skipped.first_comment.get_or_insert_with(|| Row { line, cells: cells.clone() });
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
        let named = self.names.iter().filter(|name| !name.is_empty()).count();
        if matches!(self.shape, Shape::Lines(Some(Separator::Tab))) && filled(cells) == named {
            problem = problem.choice("Several tabs in a row are one separator", json!({"separator": "whitespace"}));
        }
        if !is_long {
            problem = problem.choice("The last cells of short lines are missing values", json!({"pad_rows": true}));
        }
        if line > self.first_row {
            let label = format!("The table ends above line {line}; leave out all that follows");
            problem = problem.choice(label, json!({"last_row": line - 1}));
            return Err(problem.or_as_file());
        }
        problem = problem.choice(format!("The data starts below line {line}"), json!({"first_row": line + 1}));
        if self.header.is_some() {
            let label = "The line above it is a title, and there is no header";
            problem = problem.choice(label, json!({"header_row": 0, "first_row": line}));
        }
        Err(problem.or_as_file())
    }
}
