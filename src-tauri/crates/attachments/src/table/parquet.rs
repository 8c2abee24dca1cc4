//! Streams the rows of a Parquet file.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::Offset;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;

use super::problem::{Outcome, Problem};
use super::source::{Batcher, Shape, Sink, Source, check_width};

/// A few kilobytes can declare any number of equal rows.
const MAX_CELLS: u64 = 10_000_000_000;

pub fn open(path: &Path) -> Outcome<Source> {
    let file = File::open(path).map_err(Problem::damaged)?;
    let reader = guarded(|| SerializedFileReader::new(file).map_err(Problem::damaged))?;
    let fields = reader.metadata().file_metadata().schema().get_fields().to_vec();
    check_width(fields.len())?;
    let rows = reader.metadata().row_groups().iter().map(|group| group.num_rows().unsigned_abs());
    if rows.fold(0, u64::saturating_add).saturating_mul(fields.len() as u64) > MAX_CELLS {
        return Err(Problem::limit(format!("The table is past the limit of {MAX_CELLS} cells.")));
    }
    let is_text =
        |field: &Type| !field.is_primitive() || field.get_basic_info().converted_type() == ConvertedType::UTF8;
    let shape = Shape::Records(fields.iter().map(|field| (field.name().to_owned(), is_text(field))).collect());
    let scan = Box::new(move |sink: Sink| {
        guarded(|| {
            let mut batcher = Batcher::new(sink);
            for (line, row) in (1..).zip(reader.get_row_iter(None).map_err(Problem::damaged)?) {
                let row = row.map_err(Problem::damaged)?;
                let cells = row.get_column_iter().zip(&fields).map(|((_, value), field)| text_of(value, field));
                if !batcher.push(line, cells.collect())? {
                    return Ok(());
                }
            }
            batcher.flush().map(drop)
        })
    });
    Ok(Source { format: "Parquet", shape, sheets: Vec::new(), notes: Vec::new(), scan })
}

/// The library panics on types that it does not know, and on some damaged files.
fn guarded<T>(read: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let outcome = catch_unwind(AssertUnwindSafe(read));
    outcome.unwrap_or_else(|_| Err(Problem::damaged("it has a column of an unsupported type").or_as_file()))
}

fn text_of(value: &Field, field: &Type) -> String {
    let logical = field.get_basic_info().logical_type_ref();
    let moment = |nanoseconds: i128| {
        let Ok(moment) = Timestamp::from_nanosecond(nanoseconds) else { return value.to_string() };
        match logical {
            Some(LogicalType::Timestamp(kind)) if kind.is_adjusted_to_u_t_c => moment.to_string(),
            _ => Offset::UTC.to_datetime(moment).to_string(),
        }
    };
    let is_in_nanoseconds = matches!(logical, Some(LogicalType::Timestamp(kind)) if kind.unit == TimeUnit::NANOS);
    match value {
        Field::Null => String::new(),
        Field::Str(text) => text.clone(),
        Field::Bytes(bytes) => hex::encode(bytes.data()),
        Field::Float(number) => format!("{number:?}"),
        Field::Double(number) => format!("{number:?}"),
        Field::Date(days) => moment(i128::from(*days) * 86_400_000_000_000),
        Field::Long(nanoseconds) if is_in_nanoseconds => moment(i128::from(*nanoseconds)),
        Field::TimestampMillis(milliseconds) => moment(i128::from(*milliseconds) * 1_000_000),
        Field::TimestampMicros(microseconds) => moment(i128::from(*microseconds) * 1000),
        other => other.to_string(),
    }
}
