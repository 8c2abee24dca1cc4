//! Streams the rows of a Feather file, which is Arrow's own.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal128Type, DecimalType, Float16Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_ipc::reader::FileReader;
use arrow_schema::{DataType, TimeUnit};
use jiff::Timestamp;
use jiff::tz::Offset;

use super::parquet::check_cells;
use super::problem::{Parsed, Problem, guarded};
use super::source::{Batcher, Shape, Sink, Source, check_width};
use super::workbook::clock_text;

const DAY_NANOSECONDS: i128 = 86_400_000_000_000;

/// Gives a column's cell by its row.
pub type Cells<'a> = Box<dyn Fn(usize) -> String + 'a>;

fn reader(path: &Path) -> Parsed<FileReader<BufReader<File>>> {
    FileReader::try_new_buffered(File::open(path).map_err(Problem::damaged)?, None).map_err(Problem::damaged)
}

pub fn open(path: &Path) -> Parsed<Source> {
    let schema = guarded(|| reader(path))?.schema();
    check_width(schema.fields().len())?;
    let columns: Vec<_> = schema.fields().iter().map(|it| (it.name().clone(), is_text(it.data_type()))).collect();
    let notes = schema.fields().iter().filter_map(|field| {
        let DataType::Duration(unit) = field.data_type() else { return None };
        Some(format!("Column {:?} holds durations as whole numbers, in Arrow's unit {unit:?}.", field.name()))
    });
    let (notes, path) = (notes.collect(), path.to_owned());
    let scan = Box::new(move |sink: Sink| guarded(|| scan(&path, sink)));
    Ok(Source::new("Feather", Shape::Records(columns), notes, scan))
}

fn is_text(kind: &DataType) -> bool {
    match kind {
        DataType::Dictionary(_, values) => is_text(values),
        _ => matches!(kind, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View),
    }
}

fn scan(path: &Path, sink: Sink) -> Parsed<()> {
    let (mut batcher, mut line) = (Batcher::new(sink), 0u64);
    for batch in reader(path)? {
        let batch = batch.map_err(Problem::damaged)?;
        check_cells(line.saturating_add(batch.num_rows() as u64), batch.num_columns().max(1))?;
        let columns = batch.columns().iter().zip(batch.schema_ref().fields()).map(|(column, field)| {
            cells(column).ok_or_else(|| {
                let cause = format!("Column {:?} is nested, or of another type that is not read.", field.name());
                Problem::unreadable(cause, "Save the table as Parquet.").or_as_file()
            })
        });
        let columns = columns.collect::<Parsed<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            line += 1;
            if !batcher.push(line, columns.iter().map(|cell| cell(row)).collect())? {
                return Ok(());
            }
        }
    }
    batcher.flush().map(drop)
}

pub fn cells(array: &dyn Array) -> Option<Cells<'_>> {
    let nanoseconds = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    };
    let moments = |step: i128, has_zone: bool| {
        counts(array, move |count| match Timestamp::from_nanosecond(count * step) {
            Ok(moment) if has_zone => moment.to_string(),
            Ok(moment) => Offset::UTC.to_datetime(moment).to_string(),
            Err(_) => "out of range".to_owned(),
        })
    };
    let present: Cells = match array.data_type() {
        DataType::Null => Box::new(|_| String::new()),
        DataType::Boolean => Box::new(|row| array.as_boolean().value(row).to_string()),
        DataType::Int8 => numbers::<Int8Type>(array),
        DataType::Int16 => numbers::<Int16Type>(array),
        DataType::Int32 => numbers::<Int32Type>(array),
        DataType::Int64 => numbers::<Int64Type>(array),
        DataType::UInt8 => numbers::<UInt8Type>(array),
        DataType::UInt16 => numbers::<UInt16Type>(array),
        DataType::UInt32 => numbers::<UInt32Type>(array),
        DataType::UInt64 => numbers::<UInt64Type>(array),
        DataType::Float16 => numbers::<Float16Type>(array),
        DataType::Float32 => numbers::<Float32Type>(array),
        DataType::Float64 => numbers::<Float64Type>(array),
        &DataType::Decimal128(precision, scale) => Box::new(move |row| {
            Decimal128Type::format_decimal(array.as_primitive::<Decimal128Type>().value(row), precision, scale)
        }),
        DataType::Utf8 => Box::new(|row| array.as_string::<i32>().value(row).to_owned()),
        DataType::LargeUtf8 => Box::new(|row| array.as_string::<i64>().value(row).to_owned()),
        DataType::Utf8View => Box::new(|row| array.as_string_view().value(row).to_owned()),
        DataType::Date32 => moments(DAY_NANOSECONDS, false),
        DataType::Date64 => moments(1_000_000, false),
        DataType::Timestamp(unit, zone) => moments(nanoseconds(unit), zone.is_some()),
        DataType::Duration(_) => counts(array, |count| count.to_string()),
        DataType::Time32(unit) | DataType::Time64(unit) => {
            let step = nanoseconds(unit);
            counts(array, move |count| clock_text((count * step) as f64 / DAY_NANOSECONDS as f64))
        }
        DataType::Dictionary(..) if array.as_any_dictionary().values().is_empty() => Box::new(|_| String::new()),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (keys, values) = (dictionary.normalized_keys(), cells(dictionary.values())?);
            Box::new(move |row| values(keys[row]))
        }
        _ => return None,
    };
    Some(Box::new(move |row| if array.is_null(row) { String::new() } else { present(row) }))
}

fn numbers<T: ArrowPrimitiveType>(array: &dyn Array) -> Cells<'_> {
    Box::new(|row| format!("{:?}", array.as_primitive::<T>().value(row)))
}

/// Every type of time is stored as whole numbers of four or eight bytes.
fn counts(array: &dyn Array, write: impl Fn(i128) -> String + 'static) -> Cells<'static> {
    let data = array.to_data();
    Box::new(move |row| match data.data_type().primitive_width() {
        Some(4) => write(data.buffer::<i32>(0)[row].into()),
        _ => write(data.buffer::<i64>(0)[row].into()),
    })
}
