//! The unit of a comparison, and what leaves one unsettled. Its figures are held against SciPy's elsewhere.

use serde_json::{Value, json};
use study::Role;
use verdict::{Comparison, Random, Table, compare};

use crate::{table, with_role};

fn compared(data: &Table, mut inputs: Value) -> Comparison {
    (inputs["y"], inputs["group"]) = ("y".into(), "g".into());
    compare(data, &serde_json::from_value(inputs).unwrap()).unwrap()
}

fn unit(data: &Table) -> Option<String> {
    compared(data, json!({})).unit
}

/// Four units in each of two groups, each with a level of its own, in no order.
fn readings(name: &str, label: impl Fn(usize) -> usize, count: impl Fn(usize) -> usize) -> Table {
    let mut random = Random::new(1);
    let levels = [0.0, 1.0, -1.0, 0.5, 0.7, -0.8, 1.1, -0.3];
    let units = (0..8).flat_map(|unit| vec![unit; count(unit)]);
    let mut rows: Vec<String> =
        units.map(|unit| format!("{},{},{}", unit / 4, label(unit), levels[unit] + 0.1 * random.normal())).collect();
    random.shuffle(&mut rows);
    table(&format!("g,{name},y"), rows)
}

#[test]
fn a_unit_is_found_whatever_its_numbers_and_the_order_of_the_rows() {
    for name in ["tag", "fish", "Animal ID (ear tag)", "cage"] {
        for (label, count) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let data = readings(name, |unit| [4411 + 37 * unit * unit, unit % 4][label], |unit| [6, 3 + unit][count]);
            assert_eq!(unit(&data).as_deref(), Some(name), "{label} {count}");
        }
    }
}

#[test]
fn a_covariate_or_a_block_is_not_the_unit() {
    for (name, levels) in [("age_group", 3), ("site", 2), ("plate", 6), ("parity", 5), ("seeds_per_plant", 40)] {
        let is_mistaken = |&seed: &u64| {
            let mut random = Random::new(seed);
            let row = |row: usize| {
                let level = random.below(levels);
                format!("{},{level},{}", row % 2, (2 * (row % 2) + 3 * level) as f64 + random.normal())
            };
            unit(&table(&format!("g,{name},y"), (0..90).map(row))).is_some()
        };
        // One time in ten, a block's effect seems to differ between the groups.
        assert!((0..50).filter(is_mistaken).count() <= 10, "{name}");
    }
}

#[test]
fn a_rating_is_not_the_unit_though_it_counts_for_more_in_one_group() {
    let mut random = Random::new(2);
    let row = |row: usize| {
        let rating = random.below(5);
        format!("{},{rating},{}", row % 2, (rating * (4 + row % 2)) as f64 + random.normal())
    };
    assert_eq!(unit(&table("g,rating,y", (0..500).map(row))), None);
}

/// Twenty mice in four of `name`, with `copies` readings each.
fn mice(name: &str, copies: usize, label: impl Fn(usize) -> usize) -> Table {
    let row = |row: usize| {
        let mouse = row / copies;
        format!(
            "{},{},{mouse},{}",
            mouse / 10,
            label(mouse / 5),
            (mouse / 5) as f64 + 0.3 * (mouse % 5 + row % copies) as f64
        )
    };
    table(&format!("g,{name},mouse,y"), (0..20 * copies).map(row))
}

#[test]
fn averaging_a_subjects_readings_does_not_change_the_units() {
    for copies in [1, 2] {
        let caged = compared(&mice("cage", copies, |cage| cage), json!({}));
        assert_eq!((caged.unit.as_deref(), caged.contrasts[0].units), (Some("cage"), [2, 2]));
        let batched = with_role(&mice("batch", copies, |batch| batch % 2), "batch", Role::Block);
        assert_eq!(compared(&batched, json!({})).contrasts[0].units, [10, 10]);
    }
}

#[test]
fn a_contrast_with_one_cage_on_a_side_is_doubted() {
    let row =
        |mouse: usize| format!("{},{},{mouse},{}", ["A", "B", "C", "C", "D", "D"][mouse / 5], mouse / 5, mouse % 7);
    let data = table("g,cage,mouse,y", (0..30).map(row));
    for (contrast, doubts) in [(["B", "A"], 1), (["C", "A"], 1), (["D", "C"], 0)] {
        assert_eq!(compared(&data, json!({"unit": "mouse", "contrasts": [contrast]})).doubts.len(), doubts);
    }
}

fn before_and_after(values: &str) -> Comparison {
    let rows = values.split(',').enumerate().map(|(row, value)| format!("{},{},{value}", row / 2, row % 2));
    compared(&table("id,g,y", rows), json!({"paired": true}))
}

#[test]
fn differences_that_are_equal_but_for_rounding_get_no_test() {
    for values in ["1.1,1.4,2.3,2.6,5.2,5.5,7.7,8.0", "1,2,3,4,5,6"] {
        let found = before_and_after(values);
        assert_eq!((found.contrasts[0].p, found.contrasts[0].differs, found.doubts.len()), (None, false, 1));
    }
}

#[test]
fn half_a_pair_is_in_no_mean() {
    let found = before_and_after("1,2,3,5,5,8,20,,30,");
    assert_eq!((found.groups[0].mean, found.groups[1].mean, found.contrasts[0].effect), (3.0, 5.0, 2.0));
    assert_eq!(found.rows_set_aside, 4);
}

#[test]
fn pairs_are_found_unless_the_contract_denies_them() {
    let mut random = Random::new(3);
    let own: Vec<f64> = (0..20).map(|_| random.normal()).collect();
    let row = |row: usize| {
        format!("{},P{},{}", row / 20, row % 20, own[row % 20] + (row / 20) as f64 * 0.4 + 0.15 * random.normal())
    };
    let data = table("g,k,y", (0..40).map(row));
    let found = compared(&data, json!({}));
    assert!(found.paired && found.contrasts[0].p < Some(1e-5) && found.doubts.is_empty(), "{found:?}");
    let denied = compared(&data, json!({"paired": false, "unit": "k"}));
    assert!(!denied.contrasts[0].differs && denied.doubts[0].contains("not paired"), "{denied:?}");
}

#[test]
fn a_label_that_may_be_a_category_gets_both_tests() {
    let mut random = Random::new(4);
    let row = |row: usize| {
        let (group, dose) = (row / 30, row % 3);
        format!("{group},{},{}", dose + 1, (3 * group + dose * (2 - group)) as f64 + 0.5 * random.normal())
    };
    let data = table("g,k,y", (0..60).map(row));
    let guessed = compared(&data, json!({}));
    assert!(guessed.doubts.concat().contains("if it is a category"), "{guessed:?}");
    let told = compared(&with_role(&data, "k", Role::Category), json!({}));
    assert!(told.unit.is_none() && told.doubts.is_empty() && told.contrasts[0].differs, "{told:?}");
}
