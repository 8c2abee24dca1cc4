//! However a table is saved, its clean form is the same.

use std::fs;

use attachments::CleanTable;
use proptest::prelude::*;
use study::{Code, Result, TableOptions};
use tempfile::TempDir;

fn clean(name: &str, content: impl AsRef<[u8]>) -> Result<String> {
    let scratch = TempDir::new().unwrap();
    let (original, options) = (scratch.path().join("original"), TableOptions::default());
    fs::write(&original, content).unwrap();
    let table = CleanTable::open(&original, name, &options)?;
    let mut cells: Vec<String> = table.columns().map(|(name, _)| name.to_owned()).collect();
    table.each_cell(|_, cell| {
        cells.push(cell.to_owned());
        Ok(())
    })?;
    let mut writer = csv::Writer::from_writer(Vec::new());
    cells.chunks(table.columns().count()).for_each(|row| writer.write_record(row).unwrap());
    Ok(String::from_utf8(writer.into_inner().unwrap()).unwrap())
}

fn save(rows: &[[String; 3]], separator: u8, terminator: csv::Terminator) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().delimiter(separator).terminator(terminator).from_writer(Vec::new());
    writer.write_record(["label", "count", "mass"]).unwrap();
    rows.iter().for_each(|row| writer.write_record(row).unwrap());
    writer.into_inner().unwrap()
}

const LF: csv::Terminator = csv::Terminator::Any(b'\n');

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn any_dialect_gives_the_clean_table_with_every_digit(
        rows in prop::collection::vec(("x[a-zé,;|\"\n ]{0,8}y", "-?[1-9][0-9]{0,24}", "-?0\\.[0-9]{1,30}(e-[1-9])?"), 3..12),
        separator in prop::sample::select(&b",;\t|"[..]),
        terminator in prop::sample::select(vec![LF, csv::Terminator::CRLF, csv::Terminator::Any(b'\r')]),
        has_decimal_commas: bool,
        is_utf16: bool,
    ) {
        let mut rows: Vec<_> = rows.into_iter().map(<[String; 3]>::from).collect();
        // The writer would leave a line feed unquoted where the lines end in CR.
        rows.iter_mut().filter(|_| matches!(terminator, csv::Terminator::Any(b'\r'))).for_each(|row| row[0].retain(|c| c != '\n'));
        let expected = String::from_utf8(save(&rows, b',', LF)).unwrap();
        rows.iter_mut().filter(|_| has_decimal_commas).for_each(|row| row[2] = row[2].replace('.', ","));
        let mut saved = save(&rows, separator, terminator);
        if is_utf16 {
            saved = format!("\u{feff}{}", String::from_utf8(saved).unwrap()).encode_utf16().flat_map(u16::to_le_bytes).collect();
        }
        prop_assert_eq!(clean("table.csv", saved), Ok(expected));
    }

    #[test]
    fn any_text_is_read_or_refused_with_a_reason(
        text in "([0-9a#%\" ,;.\t\r\n\n-]|NA|é|\\(s\\)|1/2/2024|Total){0,40}",
        name in prop::sample::select(vec!["any.csv", "any.dat", "any.jsonl"]),
    ) {
        match clean(name, text) {
            Ok(table) => prop_assert!(csv::Reader::from_reader(table.as_bytes()).records().all(|row| row.is_ok())),
            Err(failure) => prop_assert!(matches!(failure.code, Code::TableAmbiguous | Code::AttachmentUnreadable)),
        }
    }
}

#[test]
fn a_table_of_many_batches_keeps_its_order_and_its_quoted_line_ends() {
    let row = |index: usize| [format!("{}\n\"{index}\"", "x".repeat(300)), index.to_string(), format!("{index}.5")];
    let rows: Vec<_> = (0..10_000).map(row).collect();
    let expected = String::from_utf8(save(&rows, b',', LF)).unwrap();
    let mut saved = save(&rows, b';', csv::Terminator::CRLF);
    assert!(clean("long.csv", &saved).unwrap() == expected);

    saved.extend(b"one;2;3;4\r\n");
    let failure = clean("long.csv", saved).unwrap_err();
    assert!(failure.message.contains("Line 20002,"), "{failure:?}");
}
