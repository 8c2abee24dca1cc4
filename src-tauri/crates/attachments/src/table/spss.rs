//! Streams the rows of an SPSS file. The values that it declares to be missing are left empty.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use ambers::{MissingSpec, Scanner, SpssMetadata, Value};
use arrow_array::cast::AsArray;
use arrow_array::types::{DurationMicrosecondType, Float64Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use study::Meaning;

use super::feather::{self, Cells};
use super::labels::{declared, number_text};
use super::problem::{Parsed, Problem, guarded};
use super::source::{Batcher, Shape, Sink, Source, check_width};

const BATCH_ROWS: usize = 1024;

fn scanner(path: &Path) -> Parsed<Scanner<BufReader<File>>> {
    Scanner::open(BufReader::new(File::open(path).map_err(Problem::damaged)?), BATCH_ROWS).map_err(Problem::of_library)
}

pub fn open(path: &Path) -> Parsed<Source> {
    let (schema, file) = guarded(|| scanner(path).map(|scanner| (scanner.schema(), scanner.metadata().clone())))?;
    check_width(schema.fields().len())?;
    let names = schema.fields().iter().map(|field| (field.name().clone(), *field.data_type() == DataType::Utf8View));
    let (shape, mut meanings, mut notes) = (Shape::Records(names.collect()), Vec::new(), Vec::new());
    for field in schema.fields() {
        let (name, is_duration) = (field.name(), matches!(field.data_type(), DataType::Duration(_)));
        meanings.push(meaning(&file, name, if is_duration { "s" } else { "" }));
        let codes: Vec<_> = missing_in(&file, name).iter().map(in_words).collect();
        notes.extend((!codes.is_empty()).then(|| {
            format!("The file declares {} to be missing in column {name:?}, and it was read so.", codes.join(", "))
        }));
    }
    let path = path.to_owned();
    let scan = Box::new(move |sink: Sink| guarded(|| scan(&path, &file, sink)));
    Ok(Source { meanings, ..Source::new("SPSS", shape, notes, scan) })
}

fn missing_in<'a>(file: &'a SpssMetadata, name: &str) -> &'a [MissingSpec] {
    file.variable_missing_values.get(name).map_or(&[], Vec::as_slice)
}

fn in_words(missing: &MissingSpec) -> String {
    match missing {
        MissingSpec::Value(code) => number_text(*code),
        MissingSpec::Range { lo, hi } => format!("{} to {}", number_text(*lo), number_text(*hi)),
        MissingSpec::StringValue(code) => format!("{code:?}"),
    }
}

fn is_missing(declared: &[MissingSpec], value: &Value) -> bool {
    declared.iter().any(|missing| match (missing, value) {
        (MissingSpec::Value(code), Value::Numeric(number)) => code == number,
        (MissingSpec::Range { lo, hi }, Value::Numeric(number)) => (lo..=hi).contains(&number),
        (MissingSpec::StringValue(code), Value::String(text)) => code.trim_end() == text.trim_end(),
        _ => false,
    })
}

fn meaning(file: &SpssMetadata, name: &str, units: &str) -> Meaning {
    let labels = file.variable_value_labels.get(name).into_iter().flatten();
    let levels = labels.filter(|(code, _)| !is_missing(missing_in(file, name), code));
    let label = file.variable_labels.get(name).map_or("", String::as_str);
    declared(label, units, levels.map(|(code, label)| (code.to_string(), label.as_str())))
}

fn scan(path: &Path, file: &SpssMetadata, sink: Sink) -> Parsed<()> {
    let (mut scanner, mut batcher, mut line) = (scanner(path)?, Batcher::new(sink), 0);
    while let Some(batch) = scanner.next_batch().map_err(Problem::of_library)? {
        let named = batch.columns().iter().zip(batch.schema_ref().fields());
        let columns: Option<Vec<_>> =
            named.map(|(column, field)| cells(column, missing_in(file, field.name()))).collect();
        let columns = columns.ok_or_else(|| Problem::of_library("it has a column of an unknown type"))?;
        for row in 0..batch.num_rows() {
            line += 1;
            if !batcher.push(line, columns.iter().map(|cell| cell(row)).collect())? {
                return Ok(());
            }
        }
    }
    if let Some(stated) = file.number_rows.filter(|&stated| stated > line as i64) {
        return Err(Problem::of_library(format!("it ends after {line} of its {stated} rows")));
    }
    batcher.flush().map(drop)
}

fn cells<'a>(column: &'a ArrayRef, missing: &'a [MissingSpec]) -> Option<Cells<'a>> {
    let value: Box<dyn Fn(usize) -> Value> = match column.data_type() {
        DataType::Float64 => Box::new(|row| Value::Numeric(column.as_primitive::<Float64Type>().value(row))),
        DataType::Utf8View => Box::new(|row| Value::String(column.as_string_view().value(row).to_owned())),
        DataType::Duration(_) => {
            Box::new(|row| Value::Numeric(column.as_primitive::<DurationMicrosecondType>().value(row) as f64 / 1e6))
        }
        _ => return feather::cells(column),
    };
    Some(Box::new(move |row| match value(row) {
        value if column.is_null(row) || is_missing(missing, &value) => String::new(),
        Value::Numeric(number) => number_text(number),
        Value::String(text) => text,
    }))
}
