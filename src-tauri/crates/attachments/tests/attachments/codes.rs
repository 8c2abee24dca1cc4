//! A code for a missing value never passes for a number, and a real number is never lost to one.

use std::fs;

use attachments::{CleanTable, profile};
use proptest::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use study::{Code, Profile, Result, TableOptions};
use tempfile::TempDir;

/// The profile and the clean cells of a column `v`, which stands beside the row numbers.
fn read(values: &[f64], has_decimal_commas: bool, options: &TableOptions) -> Result<(Profile, Vec<Option<f64>>)> {
    let scratch = TempDir::new().unwrap();
    let path = scratch.path().join("table.csv");
    let rows: String = values.iter().zip(1..).map(|(value, row)| format!("{row},{value:?}\n")).collect();
    fs::write(
        &path,
        if has_decimal_commas {
            format!("row;v\n{rows}").replace(',', ";").replace('.', ",")
        } else {
            format!("row,v\n{rows}")
        },
    )
    .unwrap();
    let profile = profile(&path, options)?;
    let mut cells = Vec::new();
    CleanTable::open(&path, "table.csv", options)?.each_cell(|column, cell| {
        cells.extend((column == 1).then(|| cell.parse().ok()));
        Ok(())
    })?;
    Ok((profile, cells))
}

fn normal(random: &mut StdRng) -> f64 {
    (0..12).map(|_| random.random::<f64>()).sum::<f64>() - 6.0
}

fn to_cents(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

type Draw = fn(&mut StdRng) -> f64;

/// Columns, the codes that are plain in them, and those that may be a question instead.
const CODED: [(Draw, &[f64], &[f64]); 6] = [
    (|it| to_cents(normal(it)), &[-999.0, -9999.0, 999.0, 9999.0, -999.25, 1e30, -32768.0], &[99.0, -99.0, -99.9]),
    (|it| to_cents(8.0 + 10.0 * normal(it)), &[-9999.0, 9.96921e36, -999.9], &[-999.0, 999.0, 9999.0]),
    (|it| f64::from(it.random_range(18..60)), &[-99.0, -99.9, 999.0, -9999.0], &[]),
    (|it| f64::from(it.random_range(1..=5)), &[-99.0, 999.0], &[99.0, -9.0]),
    (|it| to_cents(170.0 + 8.0 * normal(it)), &[-999.0, 9999.0, 9.969209968386869e36], &[-1.0, -9.0, 999.0]),
    (|it| to_cents(1000.0 * normal(it).exp()), &[1e30, -999999.0], &[-999.0, -9999.0]),
];

/// Columns, and a real value that one of their cells may hold.
const REAL: [(Draw, f64); 9] = [
    (|it| if it.random_bool(0.7) { 0.0 } else { to_cents(20.0 * normal(it).exp()) }, 0.0),
    (|it| [0.0, 1.0, 10.0, 100.0][it.random_range(0..4)], 10_000.0),
    (|it| [0.0, 37.0, 111.0, 333.0][it.random_range(0..4)], 999.0),
    (|it| f64::from(it.random_range(60..=95)), 99.0),
    (|it| f64::from(it.random_range(1..=30) * 10 - 1), 999.0),
    (|it| f64::from(it.random_range(20..=950)), 999.0),
    (|it| f64::from(it.random_range(0..=1)), -1.0),
    (|it| (6.0 * normal(it)).round(), -9.0),
    (|it| to_cents(1010.0 + 2.0 * normal(it)), 999.0),
];

fn column(draw: Draw, seed: u64, rows: usize, planted: f64, times: usize) -> Vec<f64> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut values: Vec<_> = (0..rows).map(|_| draw(&mut random)).collect();
    (0..times).for_each(|_| values.insert(random.random_range(0..rows), planted));
    values
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn a_code_is_missing_or_a_question(
        kind in 0..CODED.len(), which: prop::sample::Index, seed: u64, rows in 60..200usize, times in 1..12usize, commas: bool,
    ) {
        let (draw, plain, doubtful) = CODED[kind];
        let code = *which.get(&[plain, doubtful].concat());
        let values = column(draw, seed, rows, code, times);
        let (profile, cells) = match read(&values, commas, &TableOptions::default()) {
            Ok(read) => read,
            Err(failure) => {
                prop_assert!(doubtful.contains(&code) && failure.code == Code::TableAmbiguous, "{code}: {failure:?}");
                let missing_in = [("v".to_owned(), vec![code.to_string()])].into();
                read(&values, commas, &TableOptions { missing_in, ..TableOptions::default() }).unwrap()
            }
        };
        prop_assert_eq!(cells, Vec::from_iter(values.iter().map(|&value| (value != code).then_some(value))), "{}", code);
        let (column, others) = (&profile.table.unwrap().columns[1], || values.iter().copied().filter(|&it| it != code));
        prop_assert_eq!((column.min, column.max), (others().reduce(f64::min), others().reduce(f64::max)));
        prop_assert_eq!((column.missing, column.histogram.iter().sum()), (times as u64, rows as u64));
        prop_assert!((column.mean.unwrap() - others().sum::<f64>() / rows as f64).abs() < 1e-9);
    }

    #[test]
    fn a_real_value_is_kept_with_no_question(
        kind in 0..REAL.len(), seed: u64, rows in 100..300usize, times in 1..12usize, commas: bool,
    ) {
        let values = column(REAL[kind].0, seed, rows, REAL[kind].1, times);
        let cells = read(&values, commas, &TableOptions::default()).map(|(_, cells)| cells);
        prop_assert_eq!(cells, Ok(values.into_iter().map(Some).collect()));
    }
}

/// The worst case: the largest value happens to be 999.
#[test]
fn a_heavy_tail_loses_no_value_and_is_seldom_a_question() {
    let (mut random, mut questions) = (StdRng::seed_from_u64(3), 0);
    for trial in 0..300 {
        let spread = [0.5, 1.0, 2.0][trial % 3];
        let values: Vec<_> = (0..30 + trial).map(|_| (spread * normal(&mut random)).exp()).collect();
        let largest = values.iter().copied().fold(0.0, f64::max);
        let values: Vec<_> = values.iter().map(|value| to_cents(999.0 * value / largest)).collect();
        match read(&values, false, &TableOptions::default()) {
            Ok((_, cells)) => assert!(cells.iter().all(Option::is_some), "{values:?}"),
            Err(_) => questions += 1,
        }
    }
    assert!(questions <= 15, "{questions}");
}
