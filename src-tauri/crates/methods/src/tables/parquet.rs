//! A clean table as Parquet, in two forms: plainly typed for jobs, and with each number's spelling for the cache.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result as Written;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;
use study::{ColumnType, Failure, Result, StorageContext};
use verdict::{Column, Spelling, Table};

const WRITING: &str = "write a table as Parquet";
const READING: &str = "read a cached table";
const GROUP_ROWS: usize = 1 << 18;
/// The entry in a cached file's metadata that lists its columns and their types.
const COLUMNS: &str = "columns";
/// A spelling of one byte below this is a number of decimals, and this byte is the shortest form. Any other is the text.
const SHORTEST: u8 = 31;

/// What one column of the file holds of one of the table's.
#[derive(Clone, Copy)]
enum Leaf {
    Whole,
    Real,
    Boolean,
    Text,
    Spelling,
}

/// The Parquet file that lies beside a CSV file.
pub(crate) fn typed_name(csv: &str) -> String {
    format!("{}.parquet", csv.strip_suffix(".csv").unwrap_or(csv))
}

fn whole(column: &Column, row: usize) -> Option<i64> {
    match column.spelling(row) {
        Spelling::Decimals(decimals) => (decimals == 0).then(|| column.number(row) as i64),
        _ => column.written(row).parse().ok(),
    }
}

fn real(column: &Column, row: usize) -> Option<f64> {
    // A table's number is NaN where its cell is an infinity.
    Some(column.number(row)).filter(|number| !number.is_nan()).or_else(|| column.written(row).parse().ok())
}

/// Numbers are integers where all are written as such, and dates are ISO strings, as in the CSV.
pub(super) fn write_typed(table: &Table, rows: &[usize], to: &File) -> Result<()> {
    let leaf = |column: &Column| {
        let is_whole = |&row: &usize| whole(column, row).is_some() || column.spelling(row) == Spelling::Text("");
        match column.kind {
            ColumnType::Number if rows.iter().all(is_whole) => Leaf::Whole,
            ColumnType::Number => Leaf::Real,
            ColumnType::Boolean => Leaf::Boolean,
            ColumnType::Text | ColumnType::Datetime => Leaf::Text,
        }
    };
    let leaves: Vec<_> = table.columns().iter().map(|column| (column, leaf(column))).collect();
    write(&leaves, rows, WriterProperties::builder().set_compression(Compression::SNAPPY), to).storage(WRITING)
}

pub(super) fn write_as_written(table: &Table, rows: &[usize], to: &File) -> Result<()> {
    let leaves = table.columns().iter().flat_map(|column| leaves_of(column.kind).iter().map(move |&it| (column, it)));
    let columns: Vec<_> = table.columns().iter().map(|column| (&column.name, column.kind)).collect();
    let columns = KeyValue::new(COLUMNS.to_owned(), serde_json::json!(columns).to_string());
    let properties =
        WriterProperties::builder().set_compression(Compression::SNAPPY).set_key_value_metadata(Some(vec![columns]));
    write(&leaves.collect::<Vec<_>>(), rows, properties, to).storage(WRITING)
}

fn leaves_of(kind: ColumnType) -> &'static [Leaf] {
    if kind == ColumnType::Number { &[Leaf::Real, Leaf::Spelling] } else { &[Leaf::Text] }
}

fn field(&(column, leaf): &(&Column, Leaf)) -> Written<Arc<Type>> {
    let (physical, logical, suffix) = match leaf {
        Leaf::Whole => (Physical::INT64, None, ""),
        Leaf::Real => (Physical::DOUBLE, None, ""),
        Leaf::Boolean => (Physical::BOOLEAN, None, ""),
        Leaf::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String), ""),
        Leaf::Spelling => (Physical::BYTE_ARRAY, None, " as written"),
    };
    let name = format!("{}{suffix}", column.name);
    let field = Type::primitive_type_builder(&name, physical).with_logical_type(logical);
    field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
}

fn write(leaves: &[(&Column, Leaf)], rows: &[usize], properties: WriterPropertiesBuilder, to: &File) -> Written<()> {
    let schema = Type::group_type_builder("table").with_fields(leaves.iter().map(field).collect::<Written<_>>()?);
    // A dictionary and an index for each of 20,000 columns would take longer than their values.
    let properties = properties
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true);
    let mut file = SerializedFileWriter::new(to, Arc::new(schema.build()?), Arc::new(properties.build()))?;
    let marks: Vec<ByteArray> = (0..=SHORTEST).map(|mark| vec![mark].into()).collect();
    for rows in rows.chunks(GROUP_ROWS) {
        let mut group = file.next_row_group()?;
        for &(column, leaf) in leaves {
            let Some(writer) = group.next_column()? else { break };
            let filled = |row: usize| Some(column.cell(row)).filter(|cell| !cell.is_empty());
            match leaf {
                Leaf::Whole => write_leaf::<Int64Type>(writer, rows, |row| whole(column, row)),
                Leaf::Real => write_leaf::<DoubleType>(writer, rows, |row| real(column, row)),
                Leaf::Boolean => write_leaf::<BoolType>(writer, rows, |row| filled(row).map(|cell| cell == "True")),
                Leaf::Text => write_leaf::<ByteArrayType>(writer, rows, |row| filled(row).map(ByteArray::from)),
                Leaf::Spelling => write_leaf::<ByteArrayType>(writer, rows, |row| match column.spelling(row) {
                    Spelling::Decimals(decimals) => Some(marks[usize::from(decimals)].clone()),
                    Spelling::Shortest => Some(marks[usize::from(SHORTEST)].clone()),
                    Spelling::Text(cell) => Some(cell.into()),
                }),
            }?;
        }
        group.close()?;
    }
    file.close().map(drop)
}

fn write_leaf<T: DataType>(
    mut writer: SerializedColumnWriter,
    rows: &[usize],
    value: impl Fn(usize) -> Option<T::T>,
) -> Written<()> {
    let (mut values, mut present) = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
    for value in rows.iter().map(|&row| value(row)) {
        present.push(i16::from(value.is_some()));
        values.extend(value);
    }
    writer.typed::<T>().write_batch(&values, Some(&present), None)?;
    writer.close()
}

fn read_leaf<T: DataType>(group: &dyn RowGroupReader, leaf: usize) -> Result<impl Iterator<Item = Option<T::T>>> {
    let mut reader = get_typed_column_reader::<T>(group.get_column_reader(leaf).storage(READING)?);
    let (mut values, mut present) = (Vec::new(), Vec::new());
    reader.read_records(GROUP_ROWS, Some(&mut present), None, &mut values).storage(READING)?;
    let mut values = values.into_iter();
    Ok(present.into_iter().map(move |present| if present > 0 { values.next() } else { None }))
}

fn text_in(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes).map_err(Failure::internal)
}

fn read_into(column: &mut Column, group: &dyn RowGroupReader, leaf: usize) -> Result<()> {
    if column.kind != ColumnType::Number {
        let mut cells = read_leaf::<ByteArrayType>(group, leaf)?;
        return cells.try_for_each(|cell| column.push(text_in(cell.as_ref().map_or(&[], ByteArray::data))?));
    }
    let spellings = read_leaf::<ByteArrayType>(group, leaf + 1)?;
    for (value, spelling) in read_leaf::<DoubleType>(group, leaf)?.zip(spellings) {
        let spelling = match spelling.as_ref().map_or(&[][..], ByteArray::data) {
            [SHORTEST] => Spelling::Shortest,
            &[decimals @ ..SHORTEST] => Spelling::Decimals(decimals),
            cell => Spelling::Text(text_in(cell)?),
        };
        column.push_spelled(value.filter(|value| value.is_finite()).unwrap_or(f64::NAN), spelling)?;
    }
    Ok(())
}

/// Reads only the columns that are wanted.
pub(super) fn read_as_written(path: &Path, is_wanted: &dyn Fn(&str) -> bool) -> Result<Table> {
    let file = SerializedFileReader::new(File::open(path).storage(READING)?).storage(READING)?;
    let entries = file.metadata().file_metadata().key_value_metadata().into_iter().flatten();
    let listed = entries.filter(|entry| entry.key == COLUMNS).find_map(|entry| entry.value.as_deref());
    let listed: Vec<(String, ColumnType)> = serde_json::from_str(listed.unwrap_or_default()).storage(READING)?;
    let (mut wanted, mut leaf) = (Vec::new(), 0);
    for (name, kind) in listed {
        wanted.extend(is_wanted(&name).then(|| (Column::empty(name, kind), leaf)));
        leaf += leaves_of(kind).len();
    }
    for group in 0..file.num_row_groups() {
        let group = file.get_row_group(group).storage(READING)?;
        wanted.iter_mut().try_for_each(|(column, leaf)| read_into(column, &*group, *leaf))?;
    }
    Ok(Table::of(wanted.into_iter().map(|(column, _)| column).collect()))
}
