//! A text or a sheet as its cells stand, before anything is taken for a header or for data.

use std::path::{Path, PathBuf};

use csv::ByteRecord;
use serde::{Deserialize, Serialize};
use study::{Result, Separator, TableOptions};
use utoipa::ToSchema;

use super::cell::{is_blank, trim, with_visible_controls};
use super::problem::{Parsed, Problem, shortened};
use super::range::CellRange;
use super::sections::{self, FoundTable};
use super::source::{Shape, Source, TableFormat};
use super::text::Unmarked;

const PAGE_ROWS: usize = 200;
const PAGE_COLUMNS: usize = 60;
const CELL_CHARACTERS: usize = 120;
const MOST_BLOCKS: usize = 100;
/// Blocks are looked for in so many rows and cells.
const SEARCHED_ROWS: usize = 100_000;
const SEARCHED_CELLS: usize = 5_000_000;

/// A file, the name that tells its format, and its options.
pub type Original = (PathBuf, String, TableOptions);

/// A page of a file's raw grid. All its text is untrusted.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Grid {
    /// What a text was cut at. It has none if it has one column, or columns of fixed width.
    pub separator: Option<Separator>,
    pub sheets: Vec<String>,
    pub sheet: Option<String>,
    /// Up to 200 of those that hold something, each with its first 60 cells.
    pub rows: Vec<GridRow>,
    /// How many cells the longest of them has.
    pub columns: usize,
    /// Where the next page starts.
    pub next_line: Option<u64>,
    /// The tables that seem to be in it, the likeliest first.
    pub blocks: Vec<GridBlock>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct GridRow {
    pub line: u64,
    pub cells: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct GridBlock {
    /// With its header, as the option `range` takes it.
    pub range: String,
    /// Its title or else its header, in quotes.
    pub title: String,
}

/// Only the options that say how the file is cut into cells count. Where one is lacking, the likeliest is taken.
pub fn with_grid<T>(path: &Path, name: &str, options: &TableOptions, work: impl Fn(&Source) -> Parsed<T>) -> Result<T> {
    let TableOptions { separator, sheet, encoding, .. } = options.clone();
    let own = TableOptions { separator, sheet, encoding, range: Some("1:".to_owned()), ..TableOptions::default() };
    let format = TableFormat::of(path, name, &own)?;
    let attempt = |options: &TableOptions, unmarked| {
        let source = format.map(|format| Source::open(path, format, options, unmarked)).transpose()?.flatten();
        let none = || Problem::unreadable("It has no grid of cells.", "Only a text or a workbook has one.");
        work(&source.filter(|source| !matches!(source.shape, Shape::Records(_))).ok_or_else(none)?)
    };
    let read = |options: &TableOptions| {
        let outcome = match attempt(options, Unmarked::AssumeUtf8) {
            Err(problem) if problem.is_not_utf8 => attempt(options, Unmarked::Detect),
            outcome => outcome,
        };
        outcome.map_err(|problem| problem.explain(name, options))
    };
    let outcome = read(&own).or_else(|problem| {
        let settles = |choice: &TableOptions| {
            (own.sheet.is_none() && choice.sheet.is_some()) || (own.separator.is_none() && choice.separator.is_some())
        };
        match problem.choices.first().filter(|choice| settles(&choice.options)) {
            Some(choice) => read(&choice.options),
            None => Err(problem),
        }
    });
    outcome.map_err(|problem| problem.failure)
}

/// How a source was cut into cells, as options.
pub fn cut_as(source: &Source) -> (Option<Separator>, Option<String>) {
    match &source.shape {
        Shape::Lines(separator) => (*separator, None),
        Shape::Sheet(sheet) => (None, Some(sheet.clone())),
        Shape::Records(_) => (None, None),
    }
}

/// The start of a grid, which is all of it unless it is very large.
pub struct Searched {
    pub blocks: Vec<FoundTable>,
    pub is_all: bool,
}

/// Gives `visit` each row of that start which holds something.
pub fn search(source: &Source, mut visit: impl FnMut(u64, &ByteRecord)) -> Parsed<Searched> {
    let (mut rows, mut seen_cells) = (0, 0);
    source.each_row(|line, cells| {
        if !is_blank(cells) {
            visit(line, cells);
        }
        (rows, seen_cells) = (rows + 1, seen_cells + cells.len());
        Ok(rows < SEARCHED_ROWS && seen_cells < SEARCHED_CELLS)
    })?;
    let is_all = rows < SEARCHED_ROWS && seen_cells < SEARCHED_CELLS;
    Ok(Searched { blocks: sections::find(source, rows + 1)?.0, is_all })
}

impl Searched {
    pub fn offered(&self) -> Vec<GridBlock> {
        let end = self.blocks.iter().map(|block| block.last_line).max();
        let mut blocks: Vec<_> = self.blocks.iter().collect();
        blocks.sort_by_key(|block| block.rank());
        let offer = |block: &FoundTable| {
            let last_row = Some(block.last_line).filter(|&line| self.is_all || Some(line) != end);
            let range = CellRange { first_row: block.header_line, last_row, columns: Some(block.filled.clone()) };
            GridBlock { range: range.to_string(), title: block.shown.clone() }
        };
        blocks.into_iter().take(MOST_BLOCKS).map(offer).collect()
    }

    pub fn is_header(&self, line: u64) -> bool {
        self.blocks.binary_search_by_key(&line, |block| block.header_line).is_ok()
    }

    /// Whether a line is among the rows below a block's header.
    pub fn is_data(&self, line: u64) -> bool {
        let above = &self.blocks[..self.blocks.partition_point(|block| block.header_line < line)];
        let nearest = above.last().map(|block| block.header_line);
        above.iter().rev().take_while(|it| Some(it.header_line) == nearest).any(|block| line <= block.last_line)
    }
}

pub fn shown(cell: &[u8]) -> String {
    with_visible_controls(&shortened(trim(cell), CELL_CHARACTERS))
}

/// The page that starts at line `from`.
pub fn page(((path, name, options), from): (Original, u64)) -> Result<Grid> {
    with_grid(&path, &name, &options, |source| {
        let (mut rows, mut columns, mut next_line) = (Vec::new(), 0, None);
        source.each_row(|line, cells| {
            if line >= from && !is_blank(cells) && rows.len() == PAGE_ROWS {
                next_line = Some(line);
            } else if line >= from && !is_blank(cells) {
                columns = columns.max(cells.len());
                rows.push(GridRow { line, cells: cells.iter().take(PAGE_COLUMNS).map(shown).collect() });
            }
            Ok(next_line.is_none())
        })?;
        let ((separator, sheet), blocks) = (cut_as(source), search(source, |_, _| ())?.offered());
        Ok(Grid { separator, sheets: source.sheets.clone(), sheet, rows, columns, next_line, blocks })
    })
}
