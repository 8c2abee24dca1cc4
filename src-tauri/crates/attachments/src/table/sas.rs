//! Streams the rows of a SAS data set, or of a transport file.

use std::fs::File;
use std::io::BufReader;
use std::ops::ControlFlow;
use std::path::Path;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use sas_xport::sas::SasVariableType;
use sas_xport::sas::xport::{XportDataset, XportReader, XportValue};
use sas7bdat::{CellValue, Dataset, LogicalType, TemporalDecodeOptions};

use super::labels::{declared, number_text};
use super::problem::{Parsed, Problem, guarded, shortened};
use super::respelling::DAY_SECONDS;
use super::source::{Batcher, Shape, Sink, Source, check_width};

const EPOCH: DateTime = DateTime::constant(1960, 1, 1, 0, 0, 0, 0);
const LISTED_CHARACTERS: usize = 2000;

pub fn open(path: &Path) -> Parsed<Source> {
    let dataset = |path: &Path| Dataset::open(path).map_err(Problem::of_library);
    let columns = guarded(|| dataset(path))?.columns().to_vec();
    check_width(columns.len())?;
    let is_text = |kind| matches!(kind, LogicalType::String | LogicalType::Bytes);
    let shape = Shape::Records(columns.iter().map(|it| (it.name.clone(), is_text(it.logical_type))).collect());
    let units = |kind| if kind == LogicalType::Time { "s" } else { "" };
    let meanings =
        columns.iter().map(|it| declared(it.label.as_deref().unwrap_or_default(), units(it.logical_type), []));
    let (meanings, path) = (meanings.collect(), path.to_owned());
    // The library's own times have whole seconds.
    let as_numbers =
        TemporalDecodeOptions::builder().decode_dates(false).decode_datetimes(false).decode_times(false).build();
    let scan = Box::new(move |sink: Sink| {
        let (mut batcher, mut line, mut is_wanted) = (Batcher::new(sink), 0, Ok(true));
        guarded(|| {
            let scanned = dataset(&path)?.scan().with_temporal_options(as_numbers).visit_rows(|row| {
                line += 1;
                is_wanted = batcher.push(
                    line,
                    row.iter().zip(&columns).map(|(it, column)| text_of(it, column.logical_type)).collect(),
                );
                Ok(if matches!(is_wanted, Ok(true)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            });
            scanned.map_err(Problem::of_library)
        })?;
        if is_wanted? { batcher.flush().map(drop) } else { Ok(()) }
    });
    Ok(Source { meanings, ..Source::new("SAS", shape, Vec::new(), scan) })
}

fn text_of(cell: &CellValue, kind: LogicalType) -> String {
    let number = match *cell {
        CellValue::Null => return String::new(),
        CellValue::Str(text) => return text.to_owned(),
        CellValue::Bytes(bytes) => return hex::encode(bytes),
        CellValue::Int32(number) => number.into(),
        CellValue::Int64(number) => number as f64,
        CellValue::Float64(number) => number,
        CellValue::Date(date) => date.days_since_sas_epoch.into(),
        CellValue::DateTime(moment) => moment.seconds_since_sas_epoch as f64,
        CellValue::Time(time) => time.seconds_since_midnight.into(),
    };
    let seconds = match kind {
        LogicalType::Date => number.floor() * DAY_SECONDS,
        LogicalType::DateTime => number,
        _ => f64::NAN,
    };
    let since =
        Some((seconds * 1e6).round()).filter(|it| it.is_finite()).map(|it| SignedDuration::from_micros(it as i64));
    since.and_then(|since| EPOCH.checked_add(since).ok()).map_or_else(|| number_text(number), |it| it.to_string())
}

fn first_data_set(path: &Path) -> Parsed<XportDataset<BufReader<File>>> {
    // The format names no encoding.
    let file = XportReader::options().add_fallback_encoding(encoding_rs::WINDOWS_1252).from_path(path);
    file.and_then(XportReader::next_dataset).map_err(Problem::of_library)?.ok_or_else(Problem::no_rows)
}

/// By the usual formats of dates and of times with dates. A format may have a width, and some a letter for their joints.
fn kind_by_format(format: &str) -> LogicalType {
    let name = format.trim().trim_end_matches(|it: char| it.is_ascii_digit() || it == '.').to_ascii_uppercase();
    match &*name {
        "DATE" | "E8601DA" | "B8601DA" | "IS8601DA" | "MONYY" | "WORDDATE" | "WEEKDATE" => LogicalType::Date,
        "DATETIME" | "DATEAMPM" | "E8601DT" | "B8601DT" | "IS8601DT" => LogicalType::DateTime,
        _ if name.len() <= 7 && matches!(name.get(..6), Some("DDMMYY" | "MMDDYY" | "YYMMDD")) => LogicalType::Date,
        _ => LogicalType::Float,
    }
}

pub fn open_transport(path: &Path) -> Parsed<Source> {
    let variables = guarded(|| {
        let mut first = first_data_set(path)?;
        let variables = first.schema().variables().to_vec();
        first.skip_to_end().map_err(Problem::of_library)?;
        match first.next_dataset().map_err(Problem::of_library)? {
            None => Ok(variables),
            Some(_) => Err(Problem::unreadable("It holds several data sets.", "Export each on its own.").or_as_file()),
        }
    })?;
    check_width(variables.len())?;
    let is_text = |kind| kind == SasVariableType::Character;
    let shape =
        Shape::Records(variables.iter().map(|it| (it.full_name().to_owned(), is_text(it.value_type()))).collect());
    let formatted = variables.iter().filter(|it| !is_text(it.value_type()) && !it.full_format().is_empty());
    let formatted = formatted.filter(|it| kind_by_format(it.full_format()) == LogicalType::Float);
    let formats: Vec<_> = formatted.map(|it| format!("{:?} has {:?}", it.full_name(), it.full_format())).collect();
    let note = (!formats.is_empty()).then(|| {
        let formats = shortened(formats.join(", ").as_bytes(), LISTED_CHARACTERS);
        format!("These formats of SAS are not applied, so a date counts days from 1960, and a time seconds: {formats}.")
    });
    let (path, kinds) = (path.to_owned(), Vec::from_iter(variables.iter().map(|it| kind_by_format(it.full_format()))));
    let scan = Box::new(move |sink: Sink| {
        guarded(|| {
            let (mut rows, mut batcher, mut line) = (first_data_set(&path)?, Batcher::new(sink), 0);
            while let Some(row) = rows.next_record().map_err(Problem::of_library)? {
                let cells = row.iter().zip(&kinds).map(|(cell, &kind)| match cell {
                    XportValue::Character(text) => text.to_string(),
                    XportValue::Number(number) => text_of(&CellValue::Float64(*number), kind),
                });
                line += 1;
                if !batcher.push(line, cells.collect())? {
                    return Ok(());
                }
            }
            batcher.flush().map(drop)
        })
    });
    let meanings = variables.iter().map(|it| declared(it.full_label(), "", [])).collect();
    Ok(Source { meanings, ..Source::new("SAS transport", shape, Vec::from_iter(note), scan) })
}
