//! A table's rows of cells, in batches, whatever its format.

use std::path::Path;

use csv::ByteRecord;
use rayon::prelude::*;
use study::{Meaning, Separator, TableOptions};

pub use super::format::TableFormat;
use super::hidden::Hidden;
use super::problem::{Parsed, Problem};
use super::{arff, feather, json, other_workbooks, parquet, sas, spss, stata, text, variables, workbook};

pub const MAX_COLUMNS: usize = 100_000;
pub const BATCH_BYTES: usize = 1 << 20;
/// How many rows the layout is found from. The first batch holds them, unless they are very wide.
pub const HEAD_ROWS: usize = 1000;
/// Even a batch of very wide rows holds this many.
pub const FEWEST_BATCH_ROWS: usize = 32;
/// More would add memory faster than speed, since one thread reads the file.
const MOST_BATCHES_AT_ONCE: usize = 16;

#[derive(Clone)]
pub struct Row {
    /// Where it starts in the file or sheet, counted from 1.
    pub line: u64,
    pub cells: ByteRecord,
}

/// Whether a line that is not read, such as a blank one, stands between a row and the row above it.
pub fn is_set_off(line: u64, line_above: u64) -> bool {
    line > line_above + 1
}

pub enum Batch {
    /// Whole records that are not parsed yet, so that parsing too is spread over the cores.
    Text(text::Block),
    Rows(Vec<Row>),
}

impl Batch {
    pub fn last_filled_line(&self) -> u64 {
        match self {
            Self::Text(block) => block.last_filled_line(),
            Self::Rows(rows) => rows.last().map_or(0, |row| row.line),
        }
    }

    /// Stops early when `visit` returns false.
    pub fn each_row(&self, mut visit: impl FnMut(u64, &ByteRecord) -> Parsed<bool>) -> Parsed<()> {
        match self {
            Self::Text(block) => block.each_row(visit),
            Self::Rows(rows) => {
                for row in rows {
                    if !visit(row.line, &row.cells)? {
                        break;
                    }
                }
                Ok(())
            }
        }
    }
}

/// Takes a batch, and says whether it wants more.
pub type Sink<'a> = &'a mut dyn FnMut(Batch) -> Parsed<bool>;
pub type Scan = Box<dyn Fn(Sink) -> Parsed<()> + Sync>;

/// Gathers a parser's rows into batches.
pub struct Batcher<'a> {
    sink: Sink<'a>,
    rows: Vec<Row>,
    bytes: usize,
}

impl<'a> Batcher<'a> {
    pub fn new(sink: Sink<'a>) -> Self {
        Self { sink, rows: Vec::new(), bytes: 0 }
    }

    /// Returns whether more rows are wanted.
    pub fn push(&mut self, line: u64, cells: ByteRecord) -> Parsed<bool> {
        self.bytes += size_of::<ByteRecord>() * 16 + cells.as_slice().len() + size_of::<usize>() * cells.len();
        self.rows.push(Row { line, cells });
        let is_full =
            self.bytes >= BATCH_BYTES && (self.rows.len() >= FEWEST_BATCH_ROWS || self.bytes > 16 * BATCH_BYTES);
        if is_full { self.flush() } else { Ok(true) }
    }

    pub fn flush(&mut self) -> Parsed<bool> {
        self.bytes = 0;
        (self.sink)(Batch::Rows(std::mem::take(&mut self.rows)))
    }
}

#[derive(Clone)]
pub enum Shape {
    /// Lines of text. With no separator, each is one cell, or has cells of fixed width.
    Lines(Option<Separator>),
    /// A grid, in which a row ends at its last filled cell.
    Sheet(String),
    /// Records whose format names the columns. The flag marks those that it declares to be text.
    Records(Vec<(String, bool)>),
}

impl Shape {
    /// Whether numbers are written in the same way in both.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Lines(own), Self::Lines(other)) => own == other,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

pub struct Source {
    pub format: &'static str,
    pub shape: Shape,
    pub sheets: Vec<String>,
    pub hidden: Hidden,
    /// By column, where the format can say that.
    pub meanings: Vec<Meaning>,
    pub notes: Vec<String>,
    /// Reads the rows from the start, each time it is called.
    pub scan: Scan,
}

impl Source {
    pub fn new(format: &'static str, shape: Shape, notes: Vec<String>, scan: Scan) -> Self {
        Self { format, shape, sheets: Vec::new(), hidden: Hidden::default(), meanings: Vec::new(), notes, scan }
    }

    /// `None` if the file turns out not to be a table.
    pub fn open(
        path: &Path,
        format: TableFormat,
        options: &TableOptions,
        unmarked: text::Unmarked,
    ) -> Parsed<Option<Self>> {
        match format {
            TableFormat::Delimited | TableFormat::PlainText | TableFormat::OtherText => {
                text::open(path, format, options, unmarked)
            }
            TableFormat::Workbook => workbook::open(path, options).map(Some),
            TableFormat::JsonLines => json::open_lines(path, options).map(Some),
            TableFormat::Json => json::open_array(path, options),
            TableFormat::Xls | TableFormat::OpenDocument => other_workbooks::open(path, format, options).map(Some),
            TableFormat::Arff => arff::open(path, options).map(Some),
            TableFormat::Stata => stata::open(path, options).map(Some),
            TableFormat::Feather => feather::open(path).map(Some),
            TableFormat::Spss => spss::open(path).map(Some),
            TableFormat::Sas => sas::open(path).map(Some),
            TableFormat::SasTransport => sas::open_transport(path).map(Some),
            TableFormat::RObjects | TableFormat::Hdf5 | TableFormat::Matlab => variables::open(path, format, options),
            TableFormat::Stack => Ok(None),
            TableFormat::Parquet => parquet::open(path).map(Some),
        }
    }

    /// Stops early when `visit` returns false.
    pub fn each_row(&self, mut visit: impl FnMut(u64, &ByteRecord) -> Parsed<bool>) -> Parsed<()> {
        let mut is_wanted = true;
        (self.scan)(&mut |batch| {
            batch.each_row(|line, cells| visit(line, cells).inspect(|&more| is_wanted = more))?;
            Ok(is_wanted)
        })
    }

    /// Works on a few batches at once, and merges the results in the file's order.
    pub fn fold<S: Sync, T: Send>(
        &self,
        state: &mut S,
        work: impl Fn(&S, &Batch) -> Parsed<T> + Sync,
        mut merge: impl FnMut(&mut S, T) -> Parsed<()>,
    ) -> Parsed<()> {
        let mut process = |batches: &mut Vec<Batch>| {
            let shared = &*state;
            let results: Vec<_> = batches.par_drain(..).with_max_len(1).map(|batch| work(shared, &batch)).collect();
            results.into_iter().try_for_each(|result| merge(state, result?))
        };
        let at_once = (4 * rayon::current_num_threads()).min(MOST_BATCHES_AT_ONCE);
        let (mut batches, mut bytes, mut is_first) = (Vec::new(), 0, true);
        let scanned = (self.scan)(&mut |batch| {
            bytes += if let Batch::Text(block) = &batch { block.bytes.len() } else { BATCH_BYTES };
            batches.push(batch);
            // What the first batch shows makes the later ones quicker.
            if bytes > (at_once - 1) * BATCH_BYTES + BATCH_BYTES / 2 || std::mem::take(&mut is_first) {
                bytes = 0;
                process(&mut batches)?;
            }
            Ok(true)
        });
        // A fault in the rows read so far comes before the one that stopped the scan.
        process(&mut batches).and(scanned)
    }
}

pub fn check_width(columns: usize) -> Parsed<()> {
    if columns > MAX_COLUMNS {
        return Err(Problem::limit(format!("The table has {columns} columns, and the limit is {MAX_COLUMNS}.")));
    }
    Ok(())
}
