//! A column holds numbers as numbers, and still gives each cell back as it was written.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use study::ColumnType;
use verdict::{Array, Column, Levels};

const CELL: &str = "-?0?[0-9]{0,18}(\\.[0-9]{0,20})?(e-?[0-9])?|-?0\\.0{0,18}[0-9]{0,4}|-?9{14,16}|-?inf|x|";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_number_keeps_its_spelling_and_its_value(
        cells in prop::collection::vec(prop_oneof![CELL, (-1e6..1e6).prop_map(|it: f64| it.to_string())], 1..40),
    ) {
        let backwards: Vec<usize> = (0..cells.len()).rev().collect();
        let column = Column::new("x", Some(ColumnType::Number), &cells).unwrap().select(&backwards).unwrap();
        for (row, cell) in cells.iter().rev().enumerate() {
            prop_assert_eq!([&*column.written(row), column.cell(row)], [cell; 2]);
            let value = cell.parse().ok().filter(|value: &f64| value.is_finite());
            prop_assert_eq!(value.map(f64::to_bits), (!column.is_missing(row)).then(|| column.number(row).to_bits()));
        }
    }

    #[test]
    fn levels_are_numbered_alike_however_they_are_found(rows in prop::collection::vec(prop::array::uniform11(0..2u8), 0..200)) {
        let column = |at: usize| Column::new("x", None, rows.iter().map(|row| row[at].to_string())).unwrap();
        let columns: Vec<Column> = (0..11).map(column).collect();
        prop_assert_eq!(Levels::across(&columns, &Vec::from_iter(0..rows.len())), Levels::of(&rows));
    }
}

fn npy(header: &str, data: &[u8]) -> Option<Array> {
    Array::read(&[b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat())
}

#[test]
fn an_array_is_read_in_either_order_and_a_hostile_header_is_refused() {
    let header = |kind: &str, order: &str, shape: &str| {
        format!("{{'descr': '{kind}', 'fortran_order': {order}, 'shape': {shape}, }}\n")
    };
    let data = [0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 255, 255];
    let array = |values: [f64; 6]| Some(Array { shape: vec![2, 3], values: values.into() });
    assert_eq!(npy(&header(">i2", "False", "(2, 3)"), &data), array([1.0, 2.0, 3.0, 4.0, 5.0, -1.0]));
    assert_eq!(npy(&header(">u2", "True", "(2, 3)"), &data), array([1.0, 3.0, 5.0, 2.0, 4.0, 65535.0]));
    let nested = format!("{}1{}", "[".repeat(200), "]".repeat(200));
    for (kind, shape) in [(">i2", "(2, 4)"), ("|O", "(6,)"), (">i2", "(4294967296, 4294967296)"), (">i2", &nested)] {
        assert_eq!(npy(&header(kind, "False", shape), &data), None, "{kind} {shape}");
    }
}
