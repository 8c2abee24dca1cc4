//! The checks for dependence, and that no name steers them. `cargo xtask calibrate` measures their rates.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use study::{ColumnType, Role};
use verdict::{
    Column, Fitting, Method, Random, SafeSplit, Table, Task, Tie, compare, computed_from, give_aways, safe_split,
};

use crate::{table, with_role, y};

fn divided(data: &Table, named: Option<Method>) -> SafeSplit {
    safe_split(Task::new(data, &y()), named, 0).unwrap()
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

/// Two unrelated random walks after the cells that `time` writes.
fn walks(header: &str, shuffled: bool, time: impl Fn(usize) -> String) -> Table {
    let (mut random, mut levels) = (Random::new(1), [0.0; 2]);
    let step = |row: usize| {
        levels = levels.map(|level| level + random.normal());
        format!("{}{},{}", time(row), levels[0], levels[1])
    };
    let mut rows: Vec<String> = (0..360).map(step).collect();
    if shuffled {
        Random::new(2).shuffle(&mut rows);
    }
    table(&format!("{header}x,y"), rows)
}

/// `count` labels with 240 rows in all, each with a level of its own.
fn labelled(count: usize, seed: u64) -> Table {
    let mut random = Random::new(seed);
    let levels: Vec<f64> = (0..count).map(|_| random.normal()).collect();
    let row =
        |row: usize| format!("P{},{},{}", row % count, random.normal(), levels[row % count] + 0.3 * random.normal());
    table("k,x,y", (0..240).map(row))
}

fn fields(seed: u64) -> Table {
    let mut random = Random::new(seed);
    let waves: Vec<[f64; 3]> =
        (0..40).map(|_| [8.0 * random.normal(), 8.0 * random.normal(), 6.3 * random.uniform()]).collect();
    let row = |_| {
        let (a, b) = (random.uniform(), random.uniform());
        let field = |waves: &[[f64; 3]]| waves.iter().map(|it| (it[0] * a + it[1] * b + it[2]).cos()).sum::<f64>();
        format!("{a},{b},{},{}", field(&waves[..20]), field(&waves[20..]))
    };
    table("a,b,x,y", (0..400).map(row))
}

#[test]
fn a_series_is_tested_on_its_latest_rows_however_its_time_is_written() {
    let calendar = |row: usize| format!("{},{},{},", 1970 + row / 120, 1 + row / 10 % 12, 1 + row % 10);
    for data in [
        walks("", false, |_| String::new()),
        walks("a,b,c,", false, calendar),
        walks("a,", false, |row| format!("Q{}-{},", 1 + row % 4, 70 + row / 4)),
        walks("a,b,", false, |row| format!("2024-01-{:02},{:02}:00,", 1 + row / 24, row % 24)),
    ] {
        let found = divided(&data, None);
        assert_eq!((found.split.test, found.doubts), ((288..360).collect(), Vec::new()), "{}", found.reason);
    }
    assert_eq!(divided(&walks("c,a,b,", true, calendar), None).method, Method::Time(names(&["c", "a", "b"])));
    let weeks = walks("a,", true, |row| format!("W{}-{},", 2020 + row / 52, 1 + row % 52));
    assert_eq!(divided(&weeks, None).method, Method::Time(names(&["a"])));
}

#[test]
fn a_named_split_is_obeyed_and_doubted() {
    for data in [walks("", false, |_| String::new()), labelled(40, 0), fields(0)] {
        let found = divided(&data, Some(Method::Random));
        assert!(found.method == Method::Random && found.doubts[0].contains("does not allow for that"), "{found:?}");
    }
    assert_eq!(divided(&labelled(40, 0), Some(Method::Group("k".into()))).doubts.len(), 0);
}

#[test]
fn a_label_gets_both_scores_until_the_codebook_says_what_it_is() {
    let data = labelled(40, 0);
    let open = divided(&data, None);
    assert_eq!((open.known, open.open_units), (Some(Tie::Label("k".into())), names(&["k"])), "{}", open.reason);
    let is_trained = |row: &usize| open.split.train.iter().any(|other| other % 40 == row % 40);
    assert!(open.split.known.iter().all(is_trained) && !open.split.test.iter().any(is_trained));

    let unit = divided(&with_role(&data, "k", Role::Unit), None);
    assert_eq!((unit.split.test, unit.split.known), (open.split.test, Vec::new()));
    let category = divided(&with_role(&data, "k", Role::Category), None);
    assert_eq!((category.method, category.doubts), (Method::Random, Vec::new()));
}

#[test]
fn a_few_labels_that_carry_the_target_are_doubted_unless_they_are_a_category() {
    assert!(divided(&labelled(4, 3), None).doubts[0].contains("too few to test on new ones"));
    assert_eq!(divided(&with_role(&labelled(4, 3), "k", Role::Category), None).doubts.len(), 0);
}

#[test]
fn smooth_fields_are_tested_in_an_area_of_their_own() {
    for seed in 0..5 {
        let (data, found) = (fields(seed), divided(&fields(seed), None));
        assert_eq!(found.method, Method::Place(["a".into(), "b".into()]), "{seed}");
        let apart = |one: usize, other: usize| {
            data.columns()[..2].iter().map(|axis| (axis.number(one) - axis.number(other)).powi(2)).sum::<f64>().sqrt()
        };
        assert!(found.split.test.iter().all(|&row| found.split.train.iter().all(|&other| apart(row, other) > 0.12)));
    }
}

#[test]
fn a_mix_at_several_ages_stays_together() {
    let mut random = Random::new(4);
    let mixes: Vec<[f64; 3]> = (0..60).map(|_| std::array::from_fn(|_| random.normal())).collect();
    let row = |row: usize| {
        let [a, b, own] = mixes[row % 60];
        format!("{a},{b},{},{}", [3, 7, 28, 90][row / 60], a + own + (row / 60) as f64 + 0.2 * random.normal())
    };
    let found = divided(&table("a,b,c,y", (0..240).map(row)), None);
    assert_eq!(found.known, Some(Tie::Mix(names(&["a", "b"]))));
    assert!(found.split.test.iter().all(|row| found.split.train.iter().all(|other| other % 60 != row % 60)));
}

#[test]
fn a_target_that_is_computed_from_features_is_found_and_a_close_law_is_not() {
    let found = |target: fn(f64, f64, f64) -> f64| {
        let mut random = Random::new(5);
        let row = |_| {
            let [a, b, c] = [(); 3].map(|()| 50.0 + 8.0 * random.normal());
            format!("{a:.1},{c:.1},{b:.1},{:.3}", target(a, b, random.normal()))
        };
        computed_from(&table("a,c,b,y", (0..100).map(row)), "y", &[]).unwrap()
    };
    assert_eq!([found(|a, b, _| a - b), found(|a, b, _| 100.0 * a / b)], [names(&["a", "b"]), names(&["a", "b"])]);
    assert_eq!(found(|a, b, noise| a - b + 0.3 * noise), names(&[]));
}

/// All that the statistics decide for a table whose last column is the target, with the columns' names taken out.
fn decided(data: &Table) -> String {
    let name = |index: usize| data.columns()[index].name.clone();
    let (last, targets) = (data.columns().len() - 1, [name(data.columns().len() - 1)]);
    let ignored: Vec<String> = give_aways(data, &targets, false).unwrap().into_iter().map(|it| it.column).collect();
    let split = safe_split(Task { ignored: &ignored, ..Task::new(data, &targets) }, None, 0);
    let inputs = json!({"y": name(last), "group": name(0)});
    let comparison = compare(data, &serde_json::from_value(inputs).unwrap());
    let inputs = json!({"y": name(last), "formula": format!("p + q*`{}`", name(last - 1)), "start": {"p": 0, "q": 1}});
    let fit = Fitting::new(data, &serde_json::from_value(inputs).unwrap()).and_then(|fitting| fitting.fit());
    let text = format!("{ignored:?} {split:?} {comparison:?} {fit:?} {:?}", computed_from(data, &targets[0], &[]));
    (0..=last).fold(text.replace('\\', ""), |text, index| {
        text.replace(&format!("\"{}\"", name(index)), &index.to_string()).replace(&format!("`{}`", name(index)), "")
    })
}

const NAMES: [&str; 16] = [
    "time",
    "Zeit",
    "date",
    "patient",
    "Proband",
    "mouse",
    "Maus",
    "cage",
    "Käfig",
    "sample_id",
    "dose",
    "replicate",
    "batch",
    "latitude",
    "T (K)",
    "时间",
];

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..Config::default() })]

    #[test]
    fn renaming_the_columns_changes_nothing(kind in 0..6usize, seed in 0..1000u64, names in Just(NAMES).prop_shuffle()) {
        let data = match kind {
            0 => walks("a,", seed % 2 == 0, |row| format!("{row},")),
            1 => fields(seed),
            kind => labelled([3, 8, 40, 240][kind - 2], seed),
        };
        let halves = (0..data.rows()).map(|row| if seed % 3 == 0 { row % 2 } else { 2 * row / data.rows() }.to_string());
        let data = Table::of(vec![Column::new("g", Some(ColumnType::Text), halves).unwrap()]).beside(data);
        let renamed = data.columns().iter().zip(names).map(|(column, name)| {
            Column::new(name, Some(column.kind), (0..data.rows()).map(|row| column.cell(row))).unwrap()
        });
        prop_assert_eq!(decided(&data), decided(&Table::of(renamed.collect())));
    }
}
