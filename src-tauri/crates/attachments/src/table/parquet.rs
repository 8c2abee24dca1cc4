//! Streams the rows of a Parquet file.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use csv::ByteRecord;
use jiff::civil::Time;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::{Type, TypePtr};
use serde::Deserialize;
use serde_json::{Value, json};

use super::problem::{Parsed, Problem, guarded, quoted};
use super::source::{Batcher, Shape, Sink, Source, check_width};

/// A few kilobytes can declare any number of equal rows.
const MAX_CELLS: u64 = 10_000_000_000;

/// A named index of evenly spaced whole numbers, such as years. pandas describes it, and stores no column.
#[derive(Deserialize)]
struct RangeIndex {
    name: String,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    fn at(&self, row: u64) -> i128 {
        i128::from(self.start) + i128::from(self.step) * i128::from(row)
    }

    /// Other tools keep the description when they take rows out or add some.
    fn fits(&self, rows: u64) -> bool {
        let left = (i128::from(self.stop) - self.at(rows.saturating_sub(1))) * i128::from(self.step.signum());
        (1..=i128::from(self.step).abs()).contains(&left)
    }
}

pub fn check_cells(rows: u64, columns: usize) -> Parsed<()> {
    if rows.saturating_mul(columns as u64) > MAX_CELLS {
        return Err(Problem::limit(format!("The table is past the limit of {MAX_CELLS} cells.")));
    }
    Ok(())
}

pub fn open(path: &Path) -> Parsed<Source> {
    let file = File::open(path).map_err(Problem::damaged)?;
    let reader = guarded(|| SerializedFileReader::new(file).map_err(Problem::damaged))?;
    let fields = reader.metadata().file_metadata().schema().get_fields().to_vec();
    check_width(fields.len())?;
    let rows = reader.metadata().row_groups().iter().map(|group| group.num_rows().unsigned_abs());
    let rows = rows.fold(0, u64::saturating_add);
    check_cells(rows, fields.len())?;
    let is_text = |field: &Type| {
        let is_bytes = || matches!(field.get_physical_type(), Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY);
        let is_number = field.get_basic_info().converted_type() == ConvertedType::DECIMAL
            || field.get_basic_info().logical_type_ref() == Some(&LogicalType::Float16);
        !field.is_primitive() || (is_bytes() && !is_number)
    };
    let mut columns: Vec<_> = fields.iter().map(|field| (field.name().to_owned(), is_text(field))).collect();
    let described = described_by_pandas(reader.metadata().file_metadata()).unwrap_or_default();
    let range = serde_json::from_value::<RangeIndex>(described["index_columns"][0].clone()).ok();
    let range = range.filter(|range| range.fits(rows) && fields.iter().all(|field| field.name() != range.name));
    columns.extend(range.as_ref().map(|range| (range.name.clone(), false)));
    let notes = described["columns"].as_array().into_iter().flatten().filter_map(note_on_unit).collect();
    let scan = Box::new(move |sink: Sink| guarded(|| scan(&reader, &fields, range.as_ref(), sink)));
    Ok(Source::new("Parquet", Shape::Records(columns), notes, scan))
}

fn scan(reader: &impl FileReader, fields: &[TypePtr], range: Option<&RangeIndex>, sink: Sink) -> Parsed<()> {
    let (mut batcher, mut line) = (Batcher::new(sink), 0u64);
    let schema = reader.metadata().file_metadata().schema_descr();
    for group in 0..reader.num_row_groups() {
        let group = reader.get_row_group(group).map_err(Problem::damaged)?;
        // The library's rows cut the times that Spark writes to milliseconds, so those columns are read again.
        let mut times = HashMap::new();
        for (leaf, column) in schema.columns().iter().enumerate() {
            if column.physical_type() == Physical::INT96 && schema.get_column_root(leaf).is_primitive() {
                let column = group.get_column_reader(leaf).map_err(Problem::damaged)?;
                times.insert(schema.get_column_root_idx(leaf), get_typed_column_reader::<Int96Type>(column));
            }
        }
        for row in group.get_row_iter(None).map_err(Problem::damaged)? {
            let row = row.map_err(Problem::damaged)?;
            let mut cells = ByteRecord::new();
            for (index, ((_, value), field)) in row.get_column_iter().zip(fields).enumerate() {
                let mut time = Vec::new();
                if let Some(column) = times.get_mut(&index) {
                    column.read_records(1, Some(&mut Vec::new()), None, &mut time).map_err(Problem::damaged)?;
                }
                cells.push_field(text_of(value, field, time.first()).as_bytes());
            }
            cells.extend(range.map(|range| range.at(line).to_string()));
            line += 1;
            if !batcher.push(line, cells)? {
                return Ok(());
            }
        }
    }
    batcher.flush().map(drop)
}

fn described_by_pandas(metadata: &FileMetaData) -> Option<Value> {
    let entry = metadata.key_value_metadata()?.iter().find(|entry| entry.key == "pandas")?;
    serde_json::from_str(entry.value.as_ref()?).ok()
}

/// Parquet has no type for durations and periods. They are bare integers, whose unit pandas writes beside the table.
fn note_on_unit(column: &Value) -> Option<String> {
    let (name, kind) = (column["field_name"].as_str()?, column["numpy_type"].as_str()?);
    let counts = kind.starts_with("timedelta") || kind.starts_with("period");
    counts.then(|| format!("Column {name:?} holds the whole numbers behind pandas' type {}.", quoted(kind.as_bytes())))
}

fn text_of(value: &Field, field: &Type, spark_time: Option<&Int96>) -> String {
    let logical = field.get_basic_info().logical_type_ref();
    let moment = |nanoseconds: i128| {
        let Ok(moment) = Timestamp::from_nanosecond(nanoseconds) else { return value.to_string() };
        match logical {
            Some(LogicalType::Timestamp(kind)) if kind.is_adjusted_to_u_t_c => moment.to_string(),
            _ => Offset::UTC.to_datetime(moment).to_string(),
        }
    };
    let is_in_nanoseconds = matches!(logical, Some(LogicalType::Timestamp(kind)) if kind.unit == TimeUnit::NANOS);
    if let Some(time) = spark_time {
        // Its own count of nanoseconds overflows before 1677 and after 2262.
        let (seconds, nanoseconds) = (time.to_seconds(), time.to_nanos());
        return moment(
            i128::from(seconds) * 1_000_000_000
                + i128::from(nanoseconds.wrapping_sub(seconds.wrapping_mul(1_000_000_000))),
        );
    }
    match value {
        Field::Null => String::new(),
        Field::Str(text) => text.clone(),
        Field::Bytes(bytes) => hex::encode(bytes.data()),
        Field::Float(number) => format!("{number:?}"),
        Field::Double(number) => format!("{number:?}"),
        Field::Date(days) => moment(i128::from(*days) * 86_400_000_000_000),
        Field::Long(nanoseconds) if is_in_nanoseconds => moment(i128::from(*nanoseconds)),
        Field::Long(nanoseconds) if matches!(logical, Some(LogicalType::Time(_))) => {
            Time::midnight().wrapping_add(SignedDuration::from_nanos(*nanoseconds)).to_string()
        }
        Field::TimestampMillis(milliseconds) => moment(i128::from(*milliseconds) * 1_000_000),
        Field::TimestampMicros(microseconds) => moment(i128::from(*microseconds) * 1000),
        Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_) => json_of(value),
        other => other.to_string(),
    }
}

/// The library's own JSON turns NaN into null and widens short floats. This writes `NaN` and `Infinity` as Python does.
fn json_of(value: &Field) -> String {
    let pair = |key: String, value| format!("{}:{}", json!(key), json_of(value));
    let key_of = |key: &Field| if let Field::Str(text) = key { text.clone() } else { key.to_string() };
    let enclosed = |[open, close]: [&str; 2], parts: Vec<String>| [open, &parts.join(","), close].concat();
    match value {
        Field::Group(row) => {
            enclosed(["{", "}"], row.get_column_iter().map(|(key, it)| pair(key.clone(), it)).collect())
        }
        Field::MapInternal(map) => {
            enclosed(["{", "}"], map.entries().iter().map(|(key, it)| pair(key_of(key), it)).collect())
        }
        Field::ListInternal(list) => enclosed(["[", "]"], list.elements().iter().map(json_of).collect()),
        Field::Str(text) => json!(text).to_string(),
        Field::Bytes(bytes) => json!(hex::encode(bytes.data())).to_string(),
        Field::Float(_) | Field::Double(_) | Field::Float16(_) => value.to_string().replace("inf", "Infinity"),
        Field::Date(_)
        | Field::TimeMillis(_)
        | Field::TimeMicros(_)
        | Field::TimestampMillis(_)
        | Field::TimestampMicros(_) => json!(value.to_string()).to_string(),
        other => other.to_string(),
    }
}
