//! Finds where a table's data starts, and what its columns are called.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use csv::ByteRecord;
use serde_json::json;
use study::{Separator, TableOptions, UnnamedColumn, column_key};

use super::cell::{Cell, at, classify, filled, is_blank, is_typed, number};
use super::header::{Head, Start, show, two_headers};
use super::names::{add_groups, join_units, make_unique, name_from, numbered};
use super::options::idle;
use super::problem::{Parsed, Problem};
use super::remarks::{self, is_separator_hint};
use super::respelling::Respelling;
use super::rows::RowFilter;
use super::sections::is_series;
use super::separator::commonest;
use super::source::{HEAD_ROWS, Row, Shape, Source, check_width};
use super::units::is_unit_and_no_name;

/// A header is looked for below this many lines of comments.
const MOST_COMMENTS: usize = 50_000;

pub struct Layout {
    pub rows: RowFilter,
    /// The lines that gave the names.
    pub header_lines: Option<Range<u64>>,
    /// By position. Empty where the file gives none.
    names: Vec<String>,
    /// The positions of the columns that are text whatever they look like.
    verbatim: HashSet<usize>,
    pub notes: Vec<String>,
}

impl Layout {
    fn empty(source: &Source, options: &TableOptions) -> Self {
        Self {
            rows: RowFilter::new(source, options),
            header_lines: None,
            names: Vec::new(),
            verbatim: HashSet::new(),
            notes: Vec::new(),
        }
    }

    /// For a source that yields only rows of data, which have the columns of `first` and one for a file's name.
    pub fn of_stack(source: &Source, first: &Self, width: usize) -> Self {
        let mut layout = Self::empty(source, &TableOptions::default());
        layout.names.clone_from(&first.names);
        layout.names.resize(width, String::new());
        layout.names.push("file".to_owned());
        make_unique(&mut layout.names);
        layout.verbatim = first.verbatim.iter().copied().chain([width]).collect();
        layout.rows.width = width + 1;
        layout
    }

    pub fn find(source: &Source, options: &TableOptions) -> Parsed<Self> {
        let mut layout = Self::empty(source, options);
        if let Shape::Records(columns) = &source.shape {
            layout.names = columns.iter().map(|(name, _)| name_from(name.as_bytes())).collect();
            layout.verbatim = (0..columns.len()).filter(|&index| columns[index].1).collect();
        } else {
            let start = layout.find_header(source, options)?;
            layout.notes.splice(..0, remarks::above(source, &layout.rows, start)?);
        }
        if let Some(line) = options.first_row.filter(|&line| line > layout.rows.first_row) {
            layout.rows.first_row = line;
            layout.notes.push(format!("As chosen, the data starts on line {line}."));
        }
        if let Some(line) = options.last_row.filter(|_| options.range.is_none()) {
            layout.notes.push(format!("As chosen, nothing below line {line} is read."));
            let said = (!matches!(source.shape, Shape::Records(_))).then(|| remarks::below(source, &layout.rows));
            let said = said.filter(|said| !said.is_empty());
            layout.notes.extend(said.map(|said| said.after("Left out: the text below the table")));
        }
        check_width(layout.width())?;
        let renamed = make_unique(&mut layout.names);
        if renamed > 0 {
            layout.notes.push(format!("Columns that repeat an earlier name got a number after it: {renamed}."));
        }
        layout.rows.named = layout.names.iter().filter(|name| !name.is_empty()).count();
        layout.verbatim.extend(layout.positions("text_columns", &options.text_columns)?);
        Ok(layout)
    }

    /// The first rows that hold anything, and the comments among them.
    fn first_rows(&mut self, source: &Source, options: &TableOptions) -> Parsed<(Vec<Row>, Vec<Row>)> {
        let skipped_until = options.header_row.filter(|&line| line > 0).map(|line| line - 1).or(options.first_row);
        let skipped_until = skipped_until.filter(|_| options.header_row.is_some()).unwrap_or(0);
        let (mut all, mut widths) = (Vec::new(), Vec::new());
        (source.scan)(&mut |batch| {
            batch.each_row(|line, cells| {
                check_width(cells.len())?;
                let is_hint = is_separator_hint(line, cells);
                if (skipped_until..=self.rows.last_row).contains(&line) && !is_hint && !is_blank(cells) {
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
        self.rows.width = commonest(widths.drain(widths.len() / 2..));
        Ok(all.into_iter().partition(|row| !self.rows.is_comment(&row.cells)))
    }

    /// Returns the line on which the table starts.
    fn find_header(&mut self, source: &Source, options: &TableOptions) -> Parsed<u64> {
        let (mut rows, comments) = self.first_rows(source, options)?;
        if rows.is_empty() {
            return Err(Problem::no_rows());
        }
        let is_split_at_spaces = matches!(self.rows.shape, Shape::Lines(Some(Separator::Whitespace)));
        self.rows.width = commonest(rows[rows.len() / 2..].iter().map(|row| row.cells.len()));
        if is_split_at_spaces {
            rows.iter_mut().filter(|row| row.cells.len() > self.rows.width).for_each(|row| join_units(&mut row.cells));
        }
        let header = match options.header_row {
            Some(0) => None,
            Some(line) => {
                let header = rows.iter().find(|row| row.line == line).cloned();
                let header =
                    header.or_else(|| comments.iter().find(|row| row.line == line).map(|row| self.uncomment(row)));
                let cause = format!("The option header_row names line {line}, which is empty or past the end.");
                self.rows.first_row = line + 1;
                Some(header.ok_or_else(|| Problem::unreadable(cause, "Count the lines from 1."))?)
            }
            None => {
                // A plate's columns `01`, `02` and so on are numbers in order, and no identifiers.
                let unpadded = |row: &Row| match options.has_third_rules()
                    && at(&row.cells, 0).is_empty()
                    && is_series(&row.cells)
                {
                    true => {
                        Row { line: row.line, cells: row.cells.iter().map(|it| Respelling::Plain.apply(it)).collect() }
                    }
                    false => row.clone(),
                };
                let judged: Vec<_> = rows.iter().map(unpadded).collect();
                let start =
                    Head::new(&judged, matches!(self.rows.shape, Shape::Lines(_)), is_split_at_spaces).find()?;
                self.adopt(start, &rows, &comments)?
            }
        };
        self.rows.required = self.rows.width;
        let Some(header) = header else {
            self.notes.push("No line names the columns, so they are numbered.".to_owned());
            if options.unnamed_column.is_some() && options.has_third_rules() {
                return Err(idle("unnamed_column", "a table with no header"));
            }
            let even = rows.iter().rev().take_while(|row| row.cells.len() == self.rows.width).count();
            self.rows.even_from = (2 * even > rows.len()).then(|| rows[rows.len() - even].line);
            return Ok(self.rows.first_row.max(options.first_row.unwrap_or(0)));
        };
        let mut start = header.line;
        self.names = header.cells.iter().map(name_from).collect();
        // NumPy's `savetxt` puts "# " before the header. In "# of cells" the sign is a word.
        if let Some(first) = self.names.first_mut().filter(|name| name.starts_with("# ") && !name.starts_with("# of "))
        {
            first.drain(..2);
        }
        let above = rows.iter().find(|row| row.line + 1 == header.line && !is_split_at_spaces);
        if above.is_some_and(|above| add_groups(&mut self.names, &above.cells)) {
            start -= 1;
            self.notes.push(format!("The names on line {} were put before those below them.", header.line - 1));
        }
        let data =
            &rows[rows.partition_point(|row| row.line < self.rows.first_row.max(options.first_row.unwrap_or(0)))..];
        self.drop_comment_sign(data);
        if above.is_some_and(|above| at(&above.cells, 0).is_empty()) {
            self.name_the_index(data);
        }
        self.rows.required = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        match self.unnamed_column(data, &header, options)? {
            Some(UnnamedColumn::First) => {
                self.names.insert(0, String::new());
                self.rows.required += 1;
            }
            Some(UnnamedColumn::Last) => self.names.push(String::new()),
            None => {}
        }
        self.rows.width = self.names.len();
        self.header_lines = Some(start..header.line + 1);
        self.rows.header = Some(header.cells);
        Ok(start)
    }

    /// Where each row ends in a tab, a comment of `#`, `x` and `y` is as long as they are. A column that is really
    /// named `#` holds whole numbers.
    fn drop_comment_sign(&mut self, data: &[Row]) {
        let width = self.names.len();
        let has_fraction = |row: &&Row| number(at(&row.cells, 0)).is_some_and(|first| first.fract() != 0.0);
        if matches!(self.rows.shape, Shape::Lines(Some(Separator::Tab)))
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
            (self.names[0], self.rows.first_row) = (name_from(&row.cells[0]), row.line + 1);
            self.notes.push(format!("Line {} names the first column.", row.line));
        }
    }

    /// R leaves the column of row names out of the header. People leave out a last one, or forget to quote.
    fn unnamed_column(&mut self, data: &[Row], header: &Row, options: &TableOptions) -> Parsed<Option<UnnamedColumn>> {
        let named = self.names.len();
        let is_one_short = matches!(self.rows.shape, Shape::Lines(_))
            && data.iter().all(|row| row.cells.len() == named + 1)
            && data.iter().any(|row| !at(&row.cells, named).is_empty());
        if !is_one_short && options.unnamed_column.is_some() && options.has_third_rules() {
            return Err(idle("unnamed_column", "a header that is not one name short"));
        } else if !is_one_short || options.unnamed_column.is_some() {
            return Ok(options.unnamed_column.filter(|_| is_one_short));
        }
        let firsts = || data.iter().map(|row| at(&row.cells, 0));
        let is_counted = firsts().zip(1..).all(|(cell, count)| number(cell) == Some(f64::from(count)));
        let are_labels = firsts().all(|cell| matches!(classify(cell), Cell::Text))
            && firsts().collect::<HashSet<_>>().len() == data.len();
        if matches!(self.rows.shape, Shape::Lines(Some(Separator::Whitespace | Separator::Tab)))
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
    fn adopt(&mut self, start: Start, rows: &[Row], comments: &[Row]) -> Parsed<Option<Row>> {
        // Comments between the header and the data are among the data, and are counted.
        self.rows.first_row = match start.header {
            Some(_) => rows[start.first - 1].line + 1,
            None => rows.get(start.first).map_or(u64::MAX, |row| row.line),
        };
        if let Some(units) = start.units.map(|index| &rows[index]) {
            self.notes.push(format!("Left out: line {}, which gives units: {}.", units.line, show(units)));
        }
        start.header.map_or_else(|| self.header_among(comments), |index| Ok(Some(rows[index].clone())))
    }

    fn header_among(&mut self, comments: &[Row]) -> Parsed<Option<Row>> {
        let above = comments.iter().rev().filter(|row| row.line < self.rows.first_row).map(|row| self.uncomment(row));
        let with_words = above.filter(|row| row.cells.as_slice().iter().any(u8::is_ascii_alphabetic));
        let is_name = |cell: &[u8]| !is_typed(cell) && !cell.ends_with(b":") && cell != b"=";
        let mut fitting =
            with_words.take_while(|row| row.cells.len() == self.rows.width && row.cells.iter().all(is_name));
        let Some(header) = fitting.next() else { return Ok(None) };
        let units = header.cells.iter().filter(|cell| is_unit_and_no_name(cell)).count();
        if let Some(upper) = fitting.next().filter(|_| 2 * units > self.rows.width) {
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
        if matches!(self.rows.shape, Shape::Lines(Some(Separator::Whitespace))) {
            join_units(&mut cells);
        }
        Row { line: row.line, cells }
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

    pub fn width(&self) -> usize {
        self.names.len().max(self.rows.width)
    }

    pub fn is_verbatim(&self, index: usize) -> bool {
        self.verbatim.contains(&index)
    }

    /// Where the columns are that an option names. Letter case counts only where it tells two apart.
    pub fn positions<'a>(&self, option: &str, names: impl IntoIterator<Item = &'a String>) -> Parsed<Vec<usize>> {
        let by_name = LazyCell::new(|| {
            let exact = || (0..self.width()).rev().map(|index| (self.name(index), index));
            exact().map(|(name, index)| (column_key(&name), index)).chain(exact()).collect::<HashMap<_, _>>()
        });
        let position = |name: &String| {
            by_name.get(name).or_else(|| by_name.get(&column_key(name))).copied().ok_or_else(|| {
                let cause = format!("The option {option} names {name:?}, which is not a column.");
                Problem::unreadable(cause, "Check its spelling against the header.")
            })
        };
        names.into_iter().map(position).collect()
    }
}
