//! Reads a data frame that R's `saveRDS` wrote.

use std::path::Path;

use csv::ByteRecord;
use host::archives::MIB;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use rd_rds::file::{ReadOptions, from_bytes_with_options};
use rd_rds::{Limits, NativeEncodingPolicy, RObject, RStr, RValue};

use super::content;
use super::problem::{Parsed, guarded};
use super::respelling::DAY_SECONDS;
use super::source::{Batcher, Shape, Sink, Source, check_width};

/// The whole object is held in memory.
const MAX_BYTES: u64 = 256 * MIB;
const MAX_DEPTH: u32 = 32;

/// `None` for any other object, and for one with a column whose meaning is not known here. Jobs then get the file.
pub fn open(path: &Path) -> Parsed<Option<Source>> {
    let options = ReadOptions::default().limits(Limits::default().max_depth(MAX_DEPTH));
    let options = options.native_encoding_policy(NativeEncodingPolicy::AssumeUtf8);
    let parsed = guarded(|| Ok(from_bytes_with_options(&content::start(path, MAX_BYTES)?, &options).ok()));
    let Some(frame) = parsed.ok().flatten().and_then(|object| Frame::of(&object)) else { return Ok(None) };
    let Frame { names, columns, notes } = frame;
    check_width(names.len())?;
    let scan = Box::new(move |sink: Sink| {
        let mut batcher = Batcher::new(sink);
        for row in 0..columns[0].len() {
            if !batcher.push(row as u64 + 1, columns.iter().map(|column| &column[row]).collect())? {
                return Ok(());
            }
        }
        batcher.flush().map(drop)
    });
    Ok(Some(Source::new("R data frame", Shape::Records(names), notes, scan)))
}

#[derive(Default)]
struct Frame {
    /// Each with whether it is text.
    names: Vec<(String, bool)>,
    /// At least one, and all of one length.
    columns: Vec<ByteRecord>,
    notes: Vec<String>,
}

impl Frame {
    fn of(object: &RObject) -> Option<Self> {
        let RValue::List(columns) = object.value() else { return None };
        words(object, "class")?.iter().find(|class| *class == "data.frame")?;
        let mut frame = Self::default();
        if let Some(row_names) = words(object, "row.names") {
            frame.names.push(("row_name".to_owned(), true));
            frame.columns.push(row_names.into());
        }
        for (name, column) in words(object, "names")?.into_iter().zip(columns) {
            let is_text = matches!(column.value(), RValue::Character(_)) || words(column, "levels").is_some();
            for (attribute, verb) in [("units", "is in"), ("label", "is described as")] {
                let said = words(column, attribute).unwrap_or_default();
                frame.notes.extend(said.first().map(|said| format!("Column {name:?} {verb} {said:?}.")));
            }
            frame.names.push((name, is_text));
            frame.columns.push(cells(column)?);
        }
        let rows = frame.columns.first()?.len();
        frame.columns.iter().all(|column| column.len() == rows).then_some(frame)
    }
}

fn words(object: &RObject, attribute: &str) -> Option<Vec<String>> {
    let RValue::Character(texts) = object.attributes().get(attribute)?.value() else { return None };
    texts.iter().map(text).collect()
}

/// Empty where it is missing.
fn text(cell: &RStr) -> Option<String> {
    cell.as_str().map_or(Some(String::new()), |text| Some(text.ok()?.into_owned()))
}

/// A class may give stored numbers any meaning, as `integer64` and `haven_labelled` do, so only known ones are read.
fn cells(column: &RObject) -> Option<ByteRecord> {
    let (classes, levels) = (words(column, "class").unwrap_or_default(), words(column, "levels").unwrap_or_default());
    let classes: Vec<_> = classes.iter().map(String::as_str).filter(|class| *class != "AsIs").collect();
    let moment = |seconds: f64| {
        // A float holds no finer a time than this.
        let microseconds = Some((seconds * 1e6).round()).filter(|count| count.is_finite())?;
        Timestamp::from_duration(SignedDuration::from_micros(microseconds as i64)).ok()
    };
    let write = |number: Option<f64>, digits: fn(f64) -> String| match (number.filter(|it| !it.is_nan()), &classes[..])
    {
        (None, _) => Some(String::new()),
        (Some(number), [] | [.., "difftime"]) => Some(digits(number)),
        (Some(code), [.., "factor"]) => levels.get((code as usize).checked_sub(1)?).cloned(),
        (Some(days), [.., "Date"]) => Some(Offset::UTC.to_datetime(moment(days.floor() * DAY_SECONDS)?).to_string()),
        (Some(seconds), ["POSIXct", ..]) => Some(moment(seconds)?.to_string()),
        _ => None,
    };
    match column.value() {
        RValue::Character(texts) if classes.is_empty() => texts.iter().map(text).collect(),
        RValue::Logical(flags) => {
            Some(flags.iter().map(|it| it.map(|it| it.to_string()).unwrap_or_default()).collect())
        }
        RValue::Integer(numbers) => numbers.iter().map(|it| write(it.map(f64::from), |it| it.to_string())).collect(),
        RValue::Real(numbers) => numbers.iter().map(|it| write(*it, |it| format!("{it:?}"))).collect(),
        _ => None,
    }
}
