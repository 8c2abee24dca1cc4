//! Past its first batch, a regular table takes a quicker path, which must profile it as the general one does.

use std::fs;

use attachments::profile;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use study::ColumnType::{Datetime, Number, Text};
use study::{ColumnProfile, TableOptions};
use tempfile::TempDir;

/// Returns the columns. An option that changes nothing keeps a table off the quick path.
fn check(text: &str, options: TableOptions) -> Vec<ColumnProfile> {
    let scratch = TempDir::new().unwrap();
    let path = scratch.path().join("long.csv");
    fs::write(&path, text).unwrap();
    let read = |missing| profile(&path, &TableOptions { missing, ..options.clone() }).unwrap();
    let (quick, general) = (read(Vec::new()), read(vec!["never".to_owned()]));
    assert_eq!(quick.notes, general.notes);
    let (quick, general) = (quick.table.unwrap(), general.table.unwrap());
    assert_eq!((quick.rows, quick.columns.len()), (general.rows, general.columns.len()));
    for (quick, general) in quick.columns.into_iter().zip(&general.columns) {
        assert!((quick.mean.unwrap_or(1.0) / general.mean.unwrap_or(1.0) - 1.0).abs() < 1e-10, "{}", quick.name);
        assert_eq!(&ColumnProfile { mean: general.mean, ..quick }, general);
    }
    general.columns
}

#[test]
fn numbers_of_every_form() {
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
    let columns = check(&text, TableOptions { decimal: Some(study::DecimalMark::Comma), ..TableOptions::default() });
    assert_eq!(columns.iter().filter(|column| column.mean.is_some()).count(), 6);
}

/// With so many columns, the different values of the first batch are too many to count.
const FILLERS: usize = 5000;

#[test]
fn quoted_cells_and_local_times() {
    let mut random = rand::rngs::StdRng::seed_from_u64(7);
    let odd =
        ["NA          ", "-infinity", "123456789e12", "1.2345678D+03", "a \"\"b\"\", c and d", "", "  12345678901"];
    let mut text = format!("key,mostly,number,time,late{}\n", ",".repeat(FILLERS));
    for row in 0..1000 {
        let key = format!("{:016x}", random.random::<u64>());
        let key = if row > 300 && row % 7 == 6 { odd.choose(&mut random).unwrap() } else { &key[..] };
        let mostly = if row % 3 == 1 { key.to_owned() } else { row.to_string() };
        let time = |hour| format!("{:02}.03.2024 {hour:02}:{:02}{}", 1 + row % 31, row % 60, [":59", ""][row % 2]);
        let (time, late) = (time(row % 23), time(if row == 990 { 24 } else { row % 23 }));
        let inches = if row == 500 { "5\"" } else { "" };
        let number = random.random::<f32>();
        text += &format!("\"{key}\",\"{mostly}\",\"{number}\",\"{time}\",{late}{}{inches}\n", ",".repeat(FILLERS));
    }
    let columns = check(&text, TableOptions::default());
    let kinds: Vec<_> = columns.iter().map(|column| (column.kind, column.distinct.is_some())).take(5).collect();
    assert_eq!(kinds, [Text, Text, Number, Datetime, Text].map(|kind| (kind, false)));
}

#[test]
fn columns_between_spaces() {
    let mut random = rand::rngs::StdRng::seed_from_u64(8);
    let mut text = "label x y\n".to_owned();
    for row in 0..60_000 {
        let label = if row == 20_000 { "\"%d\"" } else { ["a", "\"b  c\"", "\"\""].choose(&mut random).unwrap() };
        let [before, between, after] = [0, 1, 0].map(|least| " ".repeat(random.random_range(least..40)));
        let end = if row == 30_000 { " # a remark\n" } else { ["\n", "\r\n"][row % 2] };
        text += &format!("{before}{label}\t{:.6E}{between}{row}{after}{end}", random.random::<f64>());
    }
    let options = TableOptions { separator: Some(study::Separator::Whitespace), ..TableOptions::default() };
    let columns = check(&text, options.clone());
    assert_eq!((columns[0].distinct, columns[2].mean), (Some(3), Some(29_999.5)));

    // Together these two lines have the right number of cells.
    let scratch = TempDir::new().unwrap();
    fs::write(scratch.path().join("uneven.dat"), text + "a 1\n2 a 1 2\n").unwrap();
    let failure = profile(&scratch.path().join("uneven.dat"), &options).unwrap_err();
    assert!(failure.message.contains("Line 60002,"), "{failure:?}");
}
