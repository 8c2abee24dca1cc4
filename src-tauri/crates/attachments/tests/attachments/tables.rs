//! However a table is saved, its clean form is the same.

use std::fs;

use attachments::{profile, write_clean_table};
use proptest::prelude::*;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use study::{Code, Result, TableOptions};
use tempfile::TempDir;

fn clean(name: &str, content: impl AsRef<[u8]>) -> Result<String> {
    let scratch = TempDir::new().unwrap();
    let (original, to) = (scratch.path().join("original"), scratch.path().join("clean.csv"));
    fs::write(&original, content).unwrap();
    write_clean_table(&original, name, &TableOptions::default(), &to)?;
    Ok(fs::read_to_string(to).unwrap())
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

/// Past its first batch, a regular table takes a quicker path. An option that changes nothing keeps it off that path.
#[test]
fn the_quick_path_profiles_as_the_general_one_does() {
    compare_paths(7000, 400, 0);
    // With so many columns, the first batch ends the counting of different values, and long numbers are estimated.
    compare_paths(600, 1, 5000);
}

fn nearly_a_number(random: &mut impl rand::Rng) -> String {
    let length = random.random_range(1..26);
    let mut cell: Vec<_> = (0..length).map(|_| random.random_range(b'0'..=b'9')).collect();
    for _ in 0..random.random_range(0..4) {
        cell[random.random_range(0..length)] = *b"..--+e0:/".choose(random).unwrap();
    }
    String::from_utf8(cell).unwrap()
}

fn compare_paths(rows: usize, padding: usize, empty_columns: usize) {
    let mut random = rand::rngs::StdRng::seed_from_u64(4);
    let mut digits = |most: u32| (random.random::<u64>() % 10u64.pow(random.random_range(1..=most))).to_string();
    let odd = ["", "NA", "-", " 7 ", "\"8\"", "\"\"", "-0", "+3", "1e3", "12345678", "-123456789"];
    let words = ["a", "\"b;c\"", "\"d\"\"e\"", "é", "a long label of many bytes", "NA", "007", "None"];
    let mut text = format!(
        "pad;point;long;comma;either;whole;late;word;day;power;noise;time;bad{}\r\n",
        ";".repeat(empty_columns)
    );
    let mut choice = rand::rngs::StdRng::seed_from_u64(5);
    let mut noise = rand::rngs::StdRng::seed_from_u64(6);
    for row in 0..rows {
        let mut or_odd =
            |cell: String| if choice.random_bool(0.1) { odd.choose(&mut choice).unwrap().to_string() } else { cell };
        let late = |text| if row == rows - 9 { text } else { "" };
        let cells = [
            "x".repeat(padding),
            or_odd(format!("{}{}.{}", ["-", ""][row % 2], digits(9), digits(10))),
            format!("{}{}.{:0>15}{}", ["", "-"][row % 2], digits(5), digits(15), digits(10)),
            or_odd(format!("{},{}", digits(8), digits(9))),
            or_odd(format!("1{}.{:03}", digits(2), row % 1000)),
            or_odd(digits(11)),
            if row == rows - 9 { "0123".to_owned() } else { digits(4) },
            words[row % words.len()].to_owned(),
            format!("{:02}/02/2024", 1 + row % 28),
            or_odd(format!("{}.{}{}{:+03}", digits(1), digits(18), ["e", "E", "D"][row % 3], row as i32 % 61 - 30)),
            if row % 3 == 2 { nearly_a_number(&mut noise) } else { format!("{}.5e-{:02}", digits(3), row % 20) },
            format!("2024-{:02}-{:02} {:02}:{:02}:07{}", 1 + row % 12, 1 + row % 29, row % 24, row % 60, late(".25")),
            format!("2024-01-{:02}T{}:00:{:02}", 1 + row % 28, if row == rows - 9 { 24 } else { 23 }, row % 60),
        ];
        text += &(cells.join(";") + &";".repeat(empty_columns) + "\r\n");
    }
    let scratch = TempDir::new().unwrap();
    let path = scratch.path().join("long.csv");
    fs::write(&path, text).unwrap();
    let read = |missing| {
        let options = TableOptions { decimal: Some(study::DecimalMark::Comma), missing, ..TableOptions::default() };
        profile(&path, &options).unwrap()
    };
    let (quick, general) = (read(Vec::new()), read(vec!["never".to_owned()]));
    assert_eq!(quick.notes, general.notes);
    let (quick, general) = (quick.table.unwrap().columns, general.table.unwrap().columns);
    assert_eq!(general.iter().filter(|column| column.mean.is_some()).count(), 6);
    for (quick, general) in quick.into_iter().zip(general) {
        assert!((quick.mean.unwrap_or(1.0) / general.mean.unwrap_or(1.0) - 1.0).abs() < 1e-10, "{}", quick.name);
        assert_eq!(study::ColumnProfile { mean: general.mean, ..quick }, general);
    }
}
