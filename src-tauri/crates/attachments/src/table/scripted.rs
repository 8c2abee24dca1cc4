//! What a reading script is given, and the check of its table against the file that it read.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use study::{Code, Failure, Result, StorageContext, TableOptions};

use super::cell::trim;
use super::grid::{Original, with_grid};
use super::number::{Number, with_plain_point};
use super::problem::{Problem, quoted};
use super::source::Shape;
use super::text::{Text, Unmarked};

const HANDING: &str = "hand a file's cells to a script";
/// Every number of both files is held in memory.
const MOST_CELLS: usize = 20_000_000;
const LARGEST_TEXT: u64 = 256 << 20;

/// Rows from the first line on, so that a row's position is its line less one.
type Cells = Vec<Vec<String>>;

/// Those of each sheet, or of the text.
fn all_cells(path: &Path, name: &str) -> Result<Vec<Cells>> {
    let read = |sheet: Option<String>| {
        with_grid(path, name, &TableOptions { sheet, ..TableOptions::default() }, |source| {
            let (mut rows, mut count) = (Cells::new(), 0);
            source.each_row(|line, cells| {
                count += cells.len() + (line as usize).saturating_sub(rows.len());
                if count > MOST_CELLS {
                    return Err(Problem::unreadable("It has too many cells for a script.", "Mark its range instead."));
                }
                rows.resize((line as usize).saturating_sub(1).max(rows.len()), Vec::new());
                rows.push(cells.iter().map(|it| String::from_utf8_lossy(&with_plain_point(trim(it))).into()).collect());
                Ok(true)
            })?;
            Ok((rows, source.sheets.clone(), matches!(source.shape, Shape::Sheet(_))))
        })
    };
    match read(None)? {
        (_, sheets, true) if sheets.len() > 1 => sheets.into_iter().map(|sheet| Ok(read(Some(sheet))?.0)).collect(),
        (rows, ..) => Ok(vec![rows]),
    }
}

/// `None` for a binary file.
fn whole_text(path: &Path, name: &str) -> Result<Option<String>> {
    let options = TableOptions::default();
    let read = || {
        let Some(text) = Text::open(path, &options, Unmarked::Detect)? else { return Ok(None) };
        let mut bytes = Vec::new();
        text.reader()?.take(LARGEST_TEXT).read_to_end(&mut bytes).map_err(Problem::damaged)?;
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    };
    read().map_err(|problem: Problem| problem.explain(name, &options).failure)
}

/// A text that cannot be cut into cells, as for a stray quote, has one cell in each line.
fn cells_or_lines(path: &Path, name: &str) -> Result<Vec<Cells>> {
    all_cells(path, name).or_else(|failure| {
        let text = whole_text(path, name)?.ok_or(failure)?;
        Ok(vec![text.lines().map(|line| vec![line.to_owned()]).collect()])
    })
}

pub fn write_cells(((path, name, _), to): (Original, PathBuf)) -> Result<()> {
    let json = serde_json::to_vec(&cells_or_lines(&path, &name)?).map_err(Failure::internal)?;
    std::fs::write(to, json).storage(HANDING)
}

/// A library may read the last of 17 digits differently.
fn key(number: f64) -> u64 {
    format!("{number:.12e}").parse::<f64>().map_or(0, |rounded| (rounded + 0.0).to_bits())
}

/// The stretches of a text that may be numbers. A hyphen after a letter or a digit is no sign.
fn stretches(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    let is_digit = move |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    std::iter::from_fn(move || {
        let first = (end..bytes.len()).find(|&at| is_digit(at))?;
        let (floor, mut start) = (end, first);
        for sign in [b'.', b'-'] {
            let is_apart = start < 2 || !bytes[start - 2].is_ascii_alphanumeric();
            start -= usize::from(start > floor && bytes[start - 1] == sign && is_apart);
        }
        end = first;
        loop {
            end += match bytes[end..] {
                [b'0'..=b'9', ..] => 1,
                [b'.' | b',' | b'e' | b'E', b'0'..=b'9', ..] => 2,
                [b'e' | b'E' | b'D', b'+' | b'-', b'0'..=b'9', ..] => 3,
                _ => return Some((start, &text[start..end])),
            };
        }
    })
}

fn readings(text: &str) -> impl Iterator<Item = f64> + use<> {
    let number = Number::parse(text.as_bytes(), &mut Vec::new());
    number.into_iter().flat_map(|number| number.with_point.into_iter().chain(number.with_comma))
}

fn numbers_of(path: &Path, name: &str) -> Result<HashSet<u64>> {
    let mut numbers = HashSet::new();
    for cell in cells_or_lines(path, name)?.iter().flatten().flatten() {
        let known = Vec::from_iter(readings(cell));
        if known.is_empty() {
            // Within words, a comma may part two numbers or be the decimal mark of one.
            let pieces = stretches(cell).flat_map(|(_, stretch)| stretch.split(',').chain([stretch]));
            numbers.extend(pieces.flat_map(readings).map(key));
        }
        numbers.extend(known.into_iter().map(key));
    }
    Ok(numbers)
}

/// Refuses a script's table unless each of its numbers occurs in the original.
pub fn check_numbers(((path, name, _), table): (Original, PathBuf)) -> Result<()> {
    let refusal = |cause: String| {
        let hint = "A reading script only moves values. Write a count of your own as a label, such as r1, and \
                    calculate in a study's prepare.";
        Failure::new(Code::AttachmentUnreadable, cause, hint)
    };
    let known = numbers_of(&path, &name)?;
    let mut reader = csv::Reader::from_path(table).map_err(Failure::internal)?;
    for (row, record) in (1..).zip(reader.records()) {
        let record = record.map_err(|cause| {
            let hint = "Write UTF-8 with commas, one header, and rows of one length.";
            Failure::new(Code::AttachmentUnreadable, format!("The script's table is no CSV: {cause}"), hint)
        })?;
        for (column, cell) in (1..).zip(record.iter().map(str::trim)) {
            let value = |text: &str| {
                Number::parse(text.as_bytes(), &mut Vec::new()).and_then(|it| it.with_point.or(it.with_comma))
            };
            let mut numbers = Vec::from_iter(value(cell));
            if numbers.is_empty() {
                // Digits that follow a letter belong to a name, and a date may be written anew.
                let is_alone = |(start, _): &(usize, &str)| {
                    !cell[..*start].ends_with(|it: char| it.is_alphabetic() || "_-:".contains(it))
                };
                let is_date = super::date::Moment::parse(cell.as_bytes()).is_some();
                numbers.extend(stretches(cell).filter(|it| !is_date && is_alone(it)).filter_map(|(_, it)| value(it)));
            }
            if numbers.into_iter().any(|number| !known.contains(&key(number))) {
                let cell = quoted(cell.as_bytes());
                return Err(refusal(format!(
                    "The script's table has {cell} in row {row}, column {column}, and {name:?} has no such number."
                )));
            }
        }
    }
    Ok(())
}
