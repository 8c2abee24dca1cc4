//! Reads JSON Lines and JSON arrays: an object a row, a key a column.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use host::archives::MIB;
use indexmap::{IndexMap, IndexSet};
use serde_json::value::RawValue;
use study::TableOptions;

use super::content;
use super::problem::{Parsed, Problem};
use super::source::{Batcher, Shape, Sink, Source, check_width};
use super::text::{MAX_RECORD_BYTES, Text, Unmarked};

/// Lines that each bring a new key make a table that grows with the square of the file.
const MOST_CELLS_A_VALUE: usize = 1000;
/// An array is held in memory.
const MAX_ARRAY_BYTES: u64 = 512 * MIB;

/// Values stay as they are written, so that a number keeps every digit.
type Object<'a> = IndexMap<String, &'a RawValue>;

/// Takes an object with its line or its place, and says whether it wants more.
type Visit<'a> = &'a mut dyn FnMut(u64, Object) -> Parsed<bool>;

pub fn open_lines(path: &Path, options: &TableOptions) -> Parsed<Source> {
    let text =
        Text::open(path, options, Unmarked::Detect)?.ok_or_else(|| Problem::damaged("it is not text").or_as_file())?;
    source("JSON Lines", Vec::from_iter(text.note()), move |visit| each_line(&text, visit))
}

/// `None` for any other JSON.
pub fn open_array(path: &Path, options: &TableOptions) -> Parsed<Option<Source>> {
    let Some(text) = Text::open(path, options, Unmarked::AssumeUtf8)? else { return Ok(None) };
    let (mut reader, mut bytes) = (text.reader()?.take(4096), Vec::new());
    reader.read_to_end(&mut bytes).map_err(content::failed)?;
    if !bytes.trim_ascii_start().strip_prefix(b"[").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{")) {
        return Ok(None);
    }
    reader.set_limit(MAX_ARRAY_BYTES);
    reader.read_to_end(&mut bytes).map_err(content::failed)?;
    if bytes.len() as u64 > MAX_ARRAY_BYTES {
        let problem = Problem::limit("The JSON array is past the limit of 512 MiB.".to_owned());
        return Err(problem.with_remedy("Save it as JSON Lines."));
    }
    quote_non_finite(&mut bytes);
    let Ok(objects) = serde_json::from_slice::<Vec<Box<RawValue>>>(&bytes) else { return Ok(None) };
    if !objects.iter().all(|object| object.get().starts_with('{')) {
        return Ok(None);
    }
    let each_object = move |visit: Visit| {
        for (object, place) in objects.iter().zip(1..) {
            if !visit(place, serde_json::from_str(object.get()).map_err(Problem::damaged)?)? {
                break;
            }
        }
        Ok(())
    };
    source("JSON", Vec::new(), each_object).map(Some)
}

fn source(
    format: &'static str,
    notes: Vec<String>,
    each_object: impl Fn(Visit) -> Parsed<()> + Sync + 'static,
) -> Parsed<Source> {
    let (mut keys, mut rows, mut values) = (IndexSet::new(), 0, 0);
    each_object(&mut |_, object| {
        (rows, values) = (rows + 1, values + object.len());
        keys.extend(object.into_keys());
        check_width(keys.len()).map(|()| true)
    })?;
    if rows * keys.len() > MOST_CELLS_A_VALUE * values.max(10_000) {
        let cause =
            format!("As a table of {} columns, it has past {MOST_CELLS_A_VALUE} cells for each value.", keys.len());
        return Err(Problem::limit(cause));
    }
    let shape = Shape::Records(keys.iter().map(|key| (key.clone(), false)).collect());
    let scan = Box::new(move |sink: Sink| {
        let mut batcher = Batcher::new(sink);
        each_object(&mut |line, object| {
            let cells = keys.iter().map(|key| object.get(key).map_or(Ok(String::new()), |value| text_of(value)));
            batcher.push(line, cells.collect::<Parsed<_>>()?)
        })?;
        batcher.flush().map(drop)
    });
    Ok(Source::new(format, shape, notes, scan))
}

fn each_line(text: &Text, visit: Visit) -> Parsed<()> {
    let (mut reader, mut bytes) = (BufReader::new(text.reader()?), Vec::new());
    for line in 1.. {
        bytes.clear();
        match reader
            .by_ref()
            .take(MAX_RECORD_BYTES as u64 + 2)
            .read_until(b'\n', &mut bytes)
            .map_err(content::failed)?
        {
            0 => break,
            length
                if length - bytes.iter().rev().take(2).take_while(|byte| b"\r\n".contains(byte)).count()
                    > MAX_RECORD_BYTES =>
            {
                return Err(Problem::limit(format!("Line {line} is past the limit of 16 MiB.")));
            }
            _ if bytes.trim_ascii().is_empty() => continue,
            _ => quote_non_finite(&mut bytes),
        }
        let object = serde_json::from_slice(&bytes).map_err(|cause| {
            let cause = format!("Line {line} is not one JSON object: {}.", cause.to_string().replace(" line 1 ", " "));
            Problem::unreadable(cause, "Write one object on each line.").or_as_file()
        })?;
        if !visit(line, object)? {
            break;
        }
    }
    Ok(())
}

/// Python's `json` writes `NaN` and `Infinity` bare, which JSON does not allow.
fn quote_non_finite(line: &mut Vec<u8>) {
    let (mut at, mut is_in_string) = (0, false);
    let mut quoted = Vec::new();
    let mut copied = 0;
    while let Some(&byte) = line.get(at) {
        let word = ["NaN", "Infinity", "-Infinity"]
            .into_iter()
            .find(|word| !is_in_string && line[at..].starts_with(word.as_bytes()));
        if let Some(word) = word {
            quoted.extend([&line[copied..at], b"\"", word.as_bytes(), b"\""].concat());
            copied = at + word.len();
        }
        is_in_string ^= byte == b'"';
        at += word.map_or(if byte == b'\\' { 2 } else { 1 }, str::len);
    }
    line.splice(..copied, quoted);
}

/// A list or an object stays JSON text.
fn text_of(value: &RawValue) -> Parsed<String> {
    match value.get() {
        "null" => Ok(String::new()),
        json if json.starts_with('"') => serde_json::from_str(json).map_err(Problem::damaged),
        json => Ok(json.to_owned()),
    }
}
