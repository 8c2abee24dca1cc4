//! Streams the rows of one sheet of an xlsx workbook.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::ops::RangeInclusive;
use std::path::Path;

use calamine::{DataRef, Dimensions, ExcelDateTime, Reader, Sheet, SheetType, SheetVisible, Xlsx};
use csv::ByteRecord;
use host::archives::{Archive, MIB};
use serde_json::json;
use study::{TableOptions, column_key};

use super::cell::filled;
use super::hidden::Hidden;
use super::number::with_certain_point;
use super::number_formats::{self, NumberFormat};
use super::problem::{Parsed, Problem};
use super::source::{Batcher, Shape, Sink, Source};

/// Only the sheets are streamed. The library holds the other parts, above all the shared strings, in memory.
pub const MAX_PART_SIZE: u64 = 512 * MIB;
/// Excel's own.
pub const SHEET_COLUMNS: u32 = 16_384;

pub type Workbook = Xlsx<BufReader<File>>;

/// What a sheet's cells are read with, unless it is only glanced at.
struct Details {
    merges: Vec<Dimensions>,
    formats: HashMap<(u32, u32), NumberFormat>,
    /// The rows, from 1, in which a formula must have a value.
    rows: RangeInclusive<u64>,
    /// XlsxWriter asks for this, and gives each formula the value 0 meanwhile.
    is_calculated_on_opening: bool,
}

pub fn open(path: &Path, options: &TableOptions) -> Parsed<Source> {
    let hint = "If it has a password, save a copy without one. Otherwise save it again as xlsx.";
    let mut archive =
        Archive::open(path).map_err(|_| Problem::unreadable("The file is not an xlsx workbook.", hint))?;
    if let Some(failure) = archive.dangerous_expansion() {
        return Err(failure.into());
    }
    let is_held_whole = |part: &&host::archives::Member| !part.path.starts_with("xl/worksheets/");
    if let Some(part) = archive.members.iter().filter(is_held_whole).find(|part| part.size > MAX_PART_SIZE) {
        return Err(Problem::limit(format!("The workbook's part {:?} is past the limit of 512 MiB.", part.path)));
    }
    let mut workbook =
        Workbook::new(BufReader::new(File::open(path).map_err(Problem::damaged)?)).map_err(Problem::damaged)?;
    let listed = workbook.sheets_metadata().to_vec();
    let (sheet, sheets, notes) = choose_sheet(&listed, options, |sheet, visit| {
        each_row(&mut workbook, sheet, None, |_, cells| Ok(visit(&cells))).map(drop)
    })?;
    let settings = archive.members.iter().position(|part| part.path == "xl/workbook.xml");
    let settings = settings.map(|part| archive.read(part, MAX_PART_SIZE)).transpose()?.unwrap_or_default();
    let details = Details {
        merges: workbook.merge_cells_by_sheet_name(&sheet).map_err(Problem::damaged)?,
        formats: number_formats::find(&mut workbook, &sheet)?,
        rows: options.first_row.or(options.header_row).unwrap_or(0)..=options.last_row.unwrap_or(u64::MAX),
        is_calculated_on_opening: memchr::memmem::find(&settings, br#"fullCalcOnLoad="1""#).is_some(),
    };
    let hidden = Hidden::find(&mut archive, &sheet)?;
    let (workbook, shape) = (parking_lot::Mutex::new(workbook), Shape::Sheet(sheet.clone()));
    let scan = Box::new(move |sink: Sink| {
        let mut batcher = Batcher::new(sink);
        if each_row(&mut workbook.lock(), &sheet, Some(&details), |line, cells| batcher.push(line, cells))? {
            batcher.flush()?;
        }
        Ok(())
    });
    Ok(Source { sheets, hidden, ..Source::new("Excel workbook", shape, notes, scan) })
}

/// The sheet to read, those that hold something, and the note on the choice. `glance` shows a sheet's rows for as long
/// as more are wanted.
pub fn choose_sheet(
    listed: &[Sheet],
    options: &TableOptions,
    mut glance: impl FnMut(&str, &mut dyn FnMut(&ByteRecord) -> bool) -> Parsed<()>,
) -> Parsed<(String, Vec<String>, Vec<String>)> {
    let (mut sheets, mut tables) = (Vec::new(), Vec::new());
    for sheet in listed.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        let (mut rows, mut wide_rows) = (0, 0);
        glance(&sheet.name, &mut |cells| {
            rows += 1;
            wide_rows += usize::from(filled(cells) > 1);
            wide_rows < 2 && rows < 200
        })?;
        if sheet.visible == SheetVisible::Visible && rows > 0 {
            tables.push((sheet.name.clone(), wide_rows > 1));
        }
        sheets.extend((rows > 0).then(|| sheet.name.clone()));
    }
    // A cover or a page of notes has one column, and gives way to any sheet with more.
    if tables.iter().any(|(_, is_wide)| *is_wide) {
        tables.retain(|(_, is_wide)| *is_wide);
    }
    let ask = |cause: String, among: Vec<&String>| {
        let offer = |problem: Problem, name| problem.choice(format!("Read the sheet {name:?}"), json!({"sheet": name}));
        among.into_iter().fold(Problem::ambiguous(cause), offer).or_as_file()
    };
    let sheet = match (&options.sheet, &tables[..]) {
        (Some(wanted), _) => {
            let found = sheets.iter().find(|name| column_key(name) == column_key(wanted));
            let missing = || ask(format!("No sheet named {wanted:?} holds anything."), sheets.iter().collect());
            found.ok_or_else(missing)?.clone()
        }
        (None, []) => return Err(Problem::no_rows()),
        (None, [(only, _)]) => only.clone(),
        (None, several) => {
            let names: Vec<_> = several.iter().map(|(name, _)| name).collect();
            return Err(ask(format!("Several sheets hold a table: {names:?}."), names));
        }
    };
    let notes = Vec::from_iter((sheets.len() > 1).then(|| format!("Only the sheet {sheet:?} was read.")));
    Ok((sheet, sheets, notes))
}

/// Returns whether it reached the end. Without `details` it only glances at the sheet, and minds no formula.
fn each_row(
    workbook: &mut Workbook,
    sheet: &str,
    details: Option<&Details>,
    mut visit: impl FnMut(u64, ByteRecord) -> Parsed<bool>,
) -> Parsed<bool> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(Problem::damaged)?;
    let tall = details.iter().flat_map(|details| &details.merges).filter(|area| area.end.0 > area.start.0);
    let last_rows: HashMap<_, _> = tall.map(|area| (area.start, area.end.0)).collect();
    // A cell that is merged downwards, such as a group's name, holds for every row that it spans.
    let mut spanning: Vec<(usize, u32, Vec<u8>)> = Vec::new();
    let (mut current, mut cells) = (0, Vec::<Vec<u8>>::new());
    // The first formula whose value is 0, and whether all are like it.
    let (mut first_zero, mut are_all_zero) = (None, details.is_some_and(|details| details.is_calculated_on_opening));
    loop {
        let next = reader.next_cell_with_formula_metadata().map_err(Problem::damaged)?;
        if next.as_ref().is_none_or(|cell| cell.pos.0 != current) && !cells.is_empty() {
            spanning.retain(|(_, last_row, _)| *last_row >= current);
            for (column, _, text) in &spanning {
                put(&mut cells, *column, text.clone());
            }
            if !visit(u64::from(current) + 1, cells.drain(..).collect())? {
                return Ok(false);
            }
        }
        let Some(cell) = next else {
            return first_zero.filter(|_| are_all_zero).map_or(Ok(true), |place| Err(never_calculated(place)));
        };
        let (row, column) = cell.pos;
        if row < current || column >= SHEET_COLUMNS {
            return Err(Problem::damaged("its cells are out of order or outside the sheet"));
        }
        if cell.formula.is_some() && details.is_some_and(|details| details.rows.contains(&(u64::from(row) + 1))) {
            match cell.value {
                DataRef::Empty => return Err(never_calculated(cell.pos)),
                DataRef::Float(0.0) => first_zero = first_zero.or(Some(cell.pos)),
                _ => are_all_zero = false,
            }
        }
        current = row;
        let text = match (cell.value, details.and_then(|details| details.formats.get(&cell.pos))) {
            (DataRef::Float(number), Some(format)) if let Some(shown) = format.apply(number) => shown.into_bytes(),
            (value, _) => text_of(value),
        };
        if !text.is_empty() {
            spanning.extend(last_rows.get(&cell.pos).map(|&last_row| (column as usize, last_row, text.clone())));
            put(&mut cells, column as usize, text);
        }
    }
}

fn never_calculated((row, column): (u32, u32)) -> Problem {
    let (row, column) = (u64::from(row) + 1, column + 1);
    let cause = format!("The formula in row {row}, column {column} has never been calculated.");
    let mut problem =
        Problem::unreadable(cause, "Open the workbook in a spreadsheet program, calculate it and save it.");
    if row > 2 {
        problem = problem.choice(format!("The table ends above row {row}"), json!({"last_row": row - 1}));
    }
    problem.choice(format!("The data starts below row {row}"), json!({"first_row": row + 1})).or_as_file()
}

fn put(cells: &mut Vec<Vec<u8>>, column: usize, text: Vec<u8>) {
    cells.resize(cells.len().max(column + 1), Vec::new());
    cells[column] = text;
}

pub fn text_of(value: DataRef) -> Vec<u8> {
    let text = match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) if number.fract() == 0.0 && number.abs() < 1e19 => number.to_string(),
        // The shortest spelling that reads back as the same float.
        DataRef::Float(number) => return with_certain_point(format!("{number:?}")),
        DataRef::Bool(value) => value.to_string(),
        DataRef::SharedString(text) => text.to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text,
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(moment) => moment_text(moment),
    };
    text.into_bytes()
}

/// A time of day and a duration have no date, and are written as the sheet shows them.
fn moment_text(moment: ExcelDateTime) -> String {
    let days = moment.as_f64();
    if moment.is_duration() || days < 1.0 {
        return clock_text(days);
    }
    // Past the year 9999 the format is a slip, and the number is what was meant.
    if days > 2_950_000.0 {
        return days.to_string();
    }
    let (year, month, day, hour, minute, second, milliseconds) = moment.to_ymd_hms_milli();
    format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{}", fraction(milliseconds.into()))
}

pub fn clock_text(days: f64) -> String {
    let milliseconds = (days.abs() * 86_400_000.0).round() as u64;
    let (seconds, sign) = (milliseconds / 1000, if days < 0.0 { "-" } else { "" });
    let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
    format!("{sign}{hours:02}:{minutes:02}:{:02}{}", seconds % 60, fraction(milliseconds % 1000))
}

fn fraction(milliseconds: u64) -> String {
    if milliseconds == 0 { String::new() } else { format!(".{milliseconds:03}") }
}
