//! Reading and writing a table's file.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use attachments::CleanTable;
use jobs::Input;
use study::{ColumnType, Result, StorageContext, TableOptions};
use verdict::{Column, Table};

use super::parquet::{typed_name, write_typed};
use super::sources::names_of;

const READING: &str = "read a clean table";
const WRITING: &str = "write a table";

/// Reads the wanted columns of a clean CSV file.
pub(super) fn read_csv(
    path: &Path,
    columns: &[(String, ColumnType)],
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Table> {
    let wanted = columns.iter().enumerate().filter(|(_, (name, _))| is_wanted(name));
    let mut wanted: Vec<_> = wanted.map(|(at, (name, kind))| (at, Column::empty(name.clone(), *kind))).collect();
    let (mut reader, mut row) = (csv::Reader::from_path(path).storage(READING)?, csv::StringRecord::new());
    while reader.read_record(&mut row).storage(READING)? {
        wanted.iter_mut().try_for_each(|(at, column)| column.push(row.get(*at).unwrap_or_default()))?;
    }
    Ok(Table::of(wanted.into_iter().map(|(_, column)| column).collect()))
}

/// Reads a table's file, in any format, in its clean form.
pub(crate) fn clean_table(original: &Path, name: &str, options: &TableOptions) -> Result<Table> {
    let clean = CleanTable::open(original, name, options)?;
    let mut columns: Vec<_> = clean.columns().map(|(name, kind)| Column::empty(name.to_owned(), kind)).collect();
    clean.each_cell(|at, cell| columns[at].push(cell))?;
    Ok(Table::of(columns))
}

pub(crate) fn write_csv(table: &Table, columns: &[impl AsRef<str>], rows: &[usize], to: impl Write) -> Result<()> {
    let columns = columns.iter().map(|name| table.column(name.as_ref())).collect::<Result<Vec<_>>>()?;
    let mut writer = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(to);
    writer.write_record(columns.iter().map(|column| &column.name)).storage(WRITING)?;
    let (mut record, mut cell) = (csv::ByteRecord::new(), String::new());
    for &row in rows {
        record.clear();
        for column in &columns {
            cell.clear();
            column.write_cell(row, &mut cell);
            record.push_field(cell.as_bytes());
        }
        writer.write_byte_record(&record).storage(WRITING)?;
    }
    writer.flush().storage(WRITING)
}

/// Writes some rows into a folder as a job gets a table: under the `name` of a CSV file, and as Parquet beside it.
pub(crate) fn write_for_job(table: &Table, rows: &[usize], folder: &Path, name: &str) -> Result<[Input; 2]> {
    let inputs = [name.to_owned(), typed_name(name)].map(|name| Input { path: folder.join(&name), name });
    let create = |input: &Input| File::create(&input.path).storage(WRITING);
    write_csv(table, &names_of(table), rows, create(&inputs[0])?)?;
    write_typed(table, rows, &create(&inputs[1])?).map(|()| inputs)
}
