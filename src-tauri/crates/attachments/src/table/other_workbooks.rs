//! Reads one sheet of an xls or OpenDocument workbook. The library holds these in memory.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{Data, DataRef, Ods, Range, Reader, Sheets, Xls};
use csv::ByteRecord;
use host::archives::Archive;
use jiff::SignedDuration;
use study::TableOptions;

use super::cell::is_blank;
use super::problem::{Parsed, Problem, guarded};
use super::respelling::DAY_SECONDS;
use super::source::{Batcher, Shape, Sink, Source, TableFormat};
use super::workbook::{MAX_PART_SIZE, choose_sheet, clock_text, text_of};

pub fn open(path: &Path, format: TableFormat, options: &TableOptions) -> Parsed<Source> {
    let file = File::open(path).map_err(Problem::damaged)?;
    let is_xls = format == TableFormat::Xls;
    let size = match is_xls {
        true => file.metadata().map_err(Problem::damaged)?.len(),
        false => {
            let archive = Archive::open(path)?;
            archive.dangerous_expansion().map_or(Ok(archive.unpacked_size()), Err)?
        }
    };
    if size > MAX_PART_SIZE {
        return Err(Problem::limit("The workbook is past the limit of 512 MiB.".to_owned()));
    }
    guarded(|| {
        let file = BufReader::new(file);
        let mut workbook = match is_xls {
            true => Sheets::Xls(Xls::new(file).map_err(Problem::of_library)?),
            false => Sheets::Ods(Ods::new(file).map_err(Problem::of_library)?),
        };
        let listed = workbook.sheets_metadata().to_vec();
        let (sheet, sheets, mut notes) = choose_sheet(&listed, options, |sheet, visit| {
            rows_of(&workbook.worksheet_range(sheet).map_err(Problem::of_library)?).find(|(_, cells)| !visit(cells));
            Ok(())
        })?;
        let mut grid = workbook.worksheet_range(&sheet).map_err(Problem::of_library)?;
        if let Sheets::Xls(workbook) = &workbook {
            for area in workbook.merge_cells_by_sheet_name(&sheet).map_err(Problem::of_library)? {
                let Some(value) = grid.get_value(area.start).cloned() else { continue };
                let last = area.end.0.min(grid.end().map_or(0, |end| end.0));
                (area.start.0..=last).for_each(|row| grid.set_value((row, area.start.1), value.clone()));
            }
        }
        let merges = if is_xls { "" } else { ", a merged cell counts in its first row only" };
        notes.push(format!(
            "In this format, hidden rows are read like the others{merges}, and a number format such as \"<\"0.00 is \
             not applied. Save it as xlsx if it has any."
        ));
        let scan = Box::new(move |sink: Sink| {
            let mut batcher = Batcher::new(sink);
            for (line, cells) in rows_of(&grid) {
                if !batcher.push(line, cells)? {
                    return Ok(());
                }
            }
            batcher.flush().map(drop)
        });
        let format = if is_xls { "Excel 97 workbook" } else { "OpenDocument workbook" };
        Ok(Source { sheets, ..Source::new(format, Shape::Sheet(sheet), notes, scan) })
    })
}

/// The rows that hold something, each with its number, from the sheet's first column to its last filled cell.
fn rows_of(grid: &Range<Data>) -> impl Iterator<Item = (u64, ByteRecord)> {
    let (top, left) = grid.start().unwrap_or_default();
    let cells_of = move |row: &[Data]| -> ByteRecord {
        let end = row.iter().rposition(|cell| *cell != Data::Empty).map_or(0, |last| last + 1);
        std::iter::repeat_n(Vec::new(), left as usize).chain(row[..end].iter().map(cell_text)).collect()
    };
    (u64::from(top) + 1..).zip(grid.rows().map(cells_of)).filter(|(_, cells)| !is_blank(cells))
}

fn cell_text(cell: &Data) -> Vec<u8> {
    text_of(match cell {
        Data::Empty => DataRef::Empty,
        Data::Int(number) => DataRef::Int(*number),
        Data::Float(number) => DataRef::Float(*number),
        Data::Bool(value) => DataRef::Bool(*value),
        Data::DateTime(moment) => DataRef::DateTime(*moment),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::DurationIso(text) if let Ok(time) = text.parse::<SignedDuration>() => {
            DataRef::String(clock_text(time.as_secs_f64() / DAY_SECONDS))
        }
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => DataRef::SharedString(text),
    })
}
