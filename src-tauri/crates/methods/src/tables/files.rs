//! Reading and writing a table's file.

use std::io::Write;
use std::path::{Path, PathBuf};

use engine::Context;
use study::{ColumnType, Result, RunInput, StorageContext, TableOptions};
use verdict::Table;

const READING: &str = "read a clean table";

/// Reads a clean CSV file.
pub(crate) fn read_table(path: &Path, columns: impl IntoIterator<Item = (String, ColumnType)>) -> Result<Table> {
    let mut table = Table::new(columns);
    let (mut reader, mut row) = (csv::Reader::from_path(path).storage(READING)?, csv::StringRecord::new());
    while reader.read_record(&mut row).storage(READING)? {
        table.push_row(&row)?;
    }
    Ok(table)
}

/// Writes the clean form of a table's file to `to`, and reads it.
pub(crate) fn clean_table(original: &Path, name: &str, options: &TableOptions, to: &Path) -> Result<Table> {
    let profile = attachments::write_clean_table(original, name, options, to)?;
    read_table(to, profile.columns.into_iter().map(|column| (column.name, column.kind)))
}

pub(crate) fn write_csv(table: &Table, columns: &[impl AsRef<str>], rows: &[usize], to: impl Write) -> Result<()> {
    const WRITING: &str = "write a table";
    let columns = columns.iter().map(|name| table.column(name.as_ref())).collect::<Result<Vec<_>>>()?;
    let mut writer = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(to);
    writer.write_record(columns.iter().map(|column| &column.name)).storage(WRITING)?;
    for &row in rows {
        writer.write_record(columns.iter().map(|column| column.cell(row))).storage(WRITING)?;
    }
    writer.flush().storage(WRITING)
}

pub(crate) fn original(context: &Context, input: &RunInput) -> Result<PathBuf> {
    if let Some(id) = &input.artifact {
        return context.blobs().verified_path(&context.stored(id)?.blob());
    }
    let source = context.staging().content(&input.attachment);
    attachments::check_linked(&source, &input.attachment.profile).map(|()| source)
}
