//! Reads a table as people really save it, or says which choice it needs.
//!
//! A `source` yields rows of cells, whatever the format. `layout` finds the header among the first rows. `survey`
//! counts what each cell of the whole table could be, and `reading` decides from that how each column is read. Only
//! then is a cell converted, so a surprise in the last row cannot spoil the first.

mod cell;
mod date;
mod footer;
mod header;
mod json_lines;
mod layout;
mod names;
mod number;
mod number_formats;
mod parquet;
mod problem;
mod quotes;
mod reading;
mod separator;
mod source;
mod summary;
mod survey;
mod tally;
mod text;
mod units;
mod workbook;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use csv::ByteRecord;
use study::{Code, Failure, Result, StorageContext, TableOptions, TableProblem, TableProfile};

use self::cell::CellReader;
use self::layout::Layout;
pub use self::problem::naming;
use self::problem::{Outcome, Problem};
use self::reading::Column;
use self::source::Source;
pub use self::source::TableFormat;
use self::text::Unmarked;
pub use self::text::is_binary;

pub struct TableRead {
    pub format: &'static str,
    pub table: TableProfile,
    pub notes: Vec<String>,
}

struct Table {
    source: Source,
    layout: Layout,
    columns: Vec<Column>,
    read: TableRead,
}

/// `None` if the file turns out not to be a table.
pub fn profile(
    path: &Path,
    name: &str,
    format: TableFormat,
    options: &TableOptions,
) -> Result<Option<TableRead>, TableProblem> {
    let table = read(path, format, options).map_err(|problem| problem.explain(name, options))?;
    Ok(table.map(|table| table.read))
}

fn read(path: &Path, format: TableFormat, options: &TableOptions) -> Outcome<Option<Table>> {
    // Nearly every text is UTF-8, so only one that proves not to be is read once more to find its encoding.
    match read_as(path, format, options, Unmarked::AssumeUtf8) {
        Err(problem) if problem.is_not_utf8 => read_as(path, format, options, Unmarked::Detect),
        outcome => outcome,
    }
}

fn read_as(path: &Path, format: TableFormat, options: &TableOptions, unmarked: Unmarked) -> Outcome<Option<Table>> {
    let Some(source) = Source::open(path, format, options, unmarked)? else { return Ok(None) };
    let layout = Layout::find(&source, options)?;
    let survey = survey::survey(&source, &layout, options)?;
    if survey.rows == 0 {
        return Err(Problem::no_rows());
    }
    if options.last_row.is_none() {
        footer::check(&survey, &layout)?;
    }
    let mut notes = [source.notes.clone(), layout.notes.clone()].concat();
    let columns = reading::decide(&survey, &layout, options, &mut notes)?;
    let table = summary::summarise(&survey, &columns, &source, options, &mut notes);
    let read = TableRead { format: source.format, table, notes };
    Ok(Some(Table { source, layout, columns, read }))
}

/// Writes a table as one CSV: UTF-8, a header row, commas, decimal points with every digit kept, ISO dates, `True`
/// and `False`, and nothing for a missing value. `name` is the original's file name, which tells its format.
pub fn write_clean_table(original: &Path, name: &str, options: &TableOptions, to: &Path) -> Result<TableProfile> {
    let explain = |problem: Problem| problem.explain(name, options).failure;
    let table = TableFormat::of(original, name)?.map(|format| read(original, format, options));
    let Some(table) = table.transpose().map_err(explain)?.flatten() else {
        let hint = "Attach CSV, TSV, columns of text, xlsx, JSON Lines or Parquet.";
        return Err(Failure::new(Code::AttachmentUnreadable, format!("{name:?} is not a table."), hint));
    };
    table.write(to, options).map_err(explain)?;
    Ok(table.read.table)
}

impl Table {
    fn write(&self, to: &Path, options: &TableOptions) -> Outcome<()> {
        const ACTION: &str = "write a clean table";
        let mut header = csv::Writer::from_path(to).storage(ACTION)?;
        header.write_record(self.columns.iter().map(|column| &column.name)).storage(ACTION)?;
        let mut file: File = header.into_inner().storage(ACTION)?;
        let convert = |_: &File, batch: &source::Batch| {
            let mut writer = csv::Writer::from_writer(Vec::new());
            let (mut reader, mut clean) = (CellReader::new(options), ByteRecord::new());
            self.layout.each_data_row(batch, |_, cells| {
                reading::clean_row(&self.columns, cells, &mut reader, &mut clean);
                Ok(writer.write_byte_record(&clean).storage(ACTION)?)
            })?;
            Ok(writer.into_inner().storage(ACTION)?)
        };
        self.source.fold(&mut file, convert, |file, bytes| Ok(file.write_all(&bytes).storage(ACTION)?))
    }
}
