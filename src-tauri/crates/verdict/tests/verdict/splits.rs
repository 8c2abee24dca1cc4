//! Splits, the choice of the safe one, and columns that give the target away.

use std::collections::HashSet;

use study::{Code, Role};
use verdict::{Method, Random, Split, SplitPlan, Table, Task, Tie, give_aways, safe_split};

use crate::{table, with_role, y};

fn split(table: &Table, method: Method) -> Split {
    crate::split(table, method).unwrap()
}

fn assert_apart(split: &Split, label: impl Fn(usize) -> usize) {
    let labels = |rows: &[usize]| rows.iter().map(|&row| label(row)).collect::<HashSet<_>>();
    let (train, validation, test) = (labels(&split.train), labels(&split.validation), labels(&split.test));
    assert!(train.is_disjoint(&validation) && train.is_disjoint(&test) && validation.is_disjoint(&test));
}

fn chosen(table: &Table) -> Method {
    safe_split(Task::new(table, &y()), None, 0).unwrap().method
}

/// Three readings of each of 60 samples of pure noise. `label` is the first cell.
fn triplicates(header: &str, jitter: f64, label: impl Fn(usize, usize) -> String) -> Table {
    let mut random = Random::new(1);
    let samples: Vec<[f64; 5]> = (0..60).map(|_| std::array::from_fn(|_| random.normal())).collect();
    let row = |row: usize| {
        let [a, b, c, d, y] = samples[row / 3];
        let [a, b, c, d] = [a, b, c, d].map(|value| value + jitter * random.normal());
        format!("{},{a},{b},{c},{d},{}", label(row / 3, row % 3), y + 0.1 * random.normal())
    };
    table(&format!("{header},a,b,c,d,y"), (0..180).map(row))
}

#[test]
fn a_random_split_is_60_20_20_and_sets_aside_rows_with_no_target() {
    let data =
        table("x,y", (0..103).map(|row| if row < 100 { format!("{row},{}", row % 7) } else { format!("{row},") }));
    let split = split(&data, Method::Random);
    assert_eq!((split.train.len(), split.validation.len(), split.test.len(), split.without_target), (60, 20, 20, 3));
    assert_apart(&split, |row| row);
    assert_ne!(split, SplitPlan { task: Task::new(&data, &y()), method: Method::Random, seed: 1 }.split().unwrap());
}

#[test]
fn identical_rows_stay_together_however_their_numbers_are_written() {
    let data = table("x,y", (0..100).map(|row| format!("{}{},{}", row % 50, ["", ".0"][row / 50], row % 50)));
    let split = split(&data, Method::Random);
    assert_apart(&split, |row| row % 50);
    assert_eq!(split.units(&split.test).count(), 10);
}

#[test]
fn a_rare_class_reaches_every_part() {
    let data = table("x,y", (0..200).map(|row| format!("{row},{}", if row < 4 { "rare" } else { "common" })));
    for seed in 0..20 {
        let targets = y();
        let task = Task { classes: true, ..Task::new(&data, &targets) };
        let split = SplitPlan { task, method: Method::Random, seed }.split().unwrap();
        assert!([split.train, split.validation, split.test].iter().all(|part| part[0] < 4));
    }
}

#[test]
fn a_split_by_time_tests_on_the_latest_rows() {
    let split = split(&table("t,y", (0..20).map(|row| format!("{},{row}", 19 - row))), Method::Time(vec!["t".into()]));
    assert_eq!((split.validation, split.test), (vec![7, 6, 5, 4], vec![3, 2, 1, 0]));
}

#[test]
fn too_few_rows_or_units_are_refused() {
    let refusal = |data: Table, method| crate::split(&data, method).unwrap_err();
    assert_eq!(
        refusal(table("x,y", (0..9).map(|row| format!("{row},{row}"))), Method::Random).code,
        Code::InvalidContract
    );
    let failure = refusal(table("x,y", (0..90).map(|row| format!("{},{row}", row % 3))), Method::Group("x".into()));
    assert!(failure.message.contains("3 groups"), "{failure}");
}

#[test]
fn subjects_are_found_by_their_rows() {
    assert_eq!(
        chosen(&triplicates("PatientID", 1.0, |sample, _| sample.to_string())),
        Method::Group("PatientID".into())
    );
    assert_eq!(chosen(&triplicates("probe", 1.0, |sample, _| format!("P{sample}"))), Method::Group("probe".into()));
    assert_eq!(chosen(&triplicates("k", 0.05, |sample, _| sample.to_string())), Method::Group("k".into()));
}

#[test]
fn replicates_are_found_with_no_column_that_names_them() {
    for jitter in [0.0, 0.01, 0.05] {
        for data in [
            triplicates("rep", jitter, |_, reading| reading.to_string()),
            triplicates("row", jitter, |sample, reading| (sample * 3 + reading).to_string()),
        ] {
            assert!(matches!(chosen(&data), Method::Sets(Tie::Replicates | Tie::Mix(_), _)), "jitter {jitter}");
            assert_apart(&split(&data, chosen(&data)), |row| row / 3);
        }
    }
}

/// 1,500 rows of `time`, `other` and a target that rises with the time, plus noise that keeps a share of its past.
fn timed(seed: u64, even: bool, shuffled: bool, memory: [f64; 2]) -> Table {
    let (mut random, mut time, mut state) = (Random::new(seed), 0.0, [0.0; 2]);
    let mut rows: Vec<String> = (0..1500)
        .map(|_| {
            time += if even { 2.0 } else { random.normal().powi(2) + 0.01 };
            state = std::array::from_fn(|at| memory[at] * state[at] + random.normal());
            format!("{time},{},{}", state[0], 30.0 * (1.0 - f64::exp(-time / 600.0)) + state[1])
        })
        .collect();
    if shuffled {
        random.shuffle(&mut rows);
    }
    table("t,other,y", rows)
}

#[test]
fn a_duration_that_was_set_is_no_series_and_a_series_is_one() {
    for seed in 0..10 {
        for (even, shuffled) in [(false, true), (false, false), (true, true), (true, false)] {
            assert_eq!(chosen(&timed(seed, even, shuffled, [0.0; 2])), Method::Random, "{even} {shuffled} {seed}");
            for memory in [[0.0, 1.0], [0.95, 0.95]] {
                let method = chosen(&timed(seed, even, shuffled, memory));
                assert!(matches!(method, Method::Time(_)), "{even} {shuffled} {memory:?} {seed}");
            }
        }
        let declared = with_role(&timed(seed, false, true, [0.0; 2]), "t", Role::Time);
        assert_eq!(chosen(&declared), Method::Time(vec!["t".into()]));
    }
}

#[test]
fn grids_and_categories_are_not_subjects() {
    let mut random = Random::new(2);
    let grid = (0..600).map(|row| {
        format!("{},{},{},{}", 100 << (row % 12), row / 12 % 10, (row / 12) as f64 * 0.013, random.normal())
    });
    assert_eq!(chosen(&table("frequency,angle,thickness,y", grid)), Method::Random);
    let animals = (0..300).map(|row| {
        format!(
            "{},{},{:.1},{}",
            ["a", "b", "c"][row / 100],
            20 + random.below(40),
            9.0 * random.normal(),
            random.normal()
        )
    });
    assert_eq!(chosen(&table("species,patient_age,length,y", animals)), Method::Random);
}

#[test]
fn independent_measurements_are_rarely_taken_for_replicates() {
    let is_mistaken = |&seed: &u64| {
        let mut random = Random::new(seed);
        let mut cell = || random.normal().exp().to_string();
        chosen(&table("a,b,c,y", (0..20 + seed).map(|_| [(); 4].map(|()| cell()).join(",")))) != Method::Random
    };
    assert!((0..100).filter(is_mistaken).count() <= 1);
}

#[test]
fn copies_of_the_target_are_found_and_good_predictors_are_not() {
    let found = |data: &Table, classes| -> Vec<String> {
        give_aways(data, &y(), classes).unwrap().into_iter().map(|found| found.column).collect()
    };
    let mut random = Random::new(4);
    let rows = (0..200).map(|_| {
        let y = random.normal();
        format!("{},{},{},{y}", y + 0.2 * random.normal(), y.exp(), if y > 0.3 { "big" } else { "small" })
    });
    assert_eq!(found(&table("good,grown,size,y", rows), false), ["grown", "size"]);
    let rows = (0..200).map(|row| {
        let ill = row < 60;
        format!(
            "{row},{},{},{},{ill}",
            f64::from(ill) * 8.0 + random.normal(),
            u8::from(ill),
            if ill { "drug" } else { "" }
        )
    });
    assert_eq!(found(&table("row,good,code,therapy,y", rows), true), ["row", "code", "therapy"]);
}

#[test]
fn record_numbers_are_subjects_and_counts_are_not() {
    for seed in 0..20 {
        let mut random = Random::new(seed);
        let subjects: Vec<_> = (0..60).map(|_| (random.below(9_000_000), random.normal())).collect();
        let rows = (0..300).map(|row| {
            let (number, level) = subjects[row / 5];
            format!("{number},{},{}", random.normal(), level + 0.5 * random.normal())
        });
        assert_eq!(chosen(&table("mrn,x,y", rows)), Method::Group("mrn".into()), "{seed}");
        for slope in [1.0, 0.02, 0.0] {
            let rows = (0..300).map(|_| {
                let count = random.below(40);
                format!("{count},{},{}", random.normal(), slope * count as f64 + random.normal())
            });
            assert_eq!(chosen(&table("count,x,y", rows)), Method::Random, "{slope} {seed}");
        }
    }
}

#[test]
fn a_label_that_most_rows_lack_costs_no_rows() {
    let mut random = Random::new(5);
    let batch = |row: usize| if row < 50 { format!("b{}", row % 10) } else { String::new() };
    let data =
        table("batch,x,y", (0..200).map(|row| format!("{},{},{}", batch(row), random.normal(), random.normal())));
    let choice = safe_split(Task::new(&with_role(&data, "batch", Role::Block), &y()), None, 0).unwrap();
    assert!(choice.reason.starts_with("50 of the 200 rows come from 10 values"), "{choice:?}");
    let split = split(&data, choice.method);
    assert_eq!(split.train.len() + split.validation.len() + split.test.len(), 200);
    assert_apart(&split, |row| if row < 50 { row % 10 } else { row });
}

#[test]
fn a_label_beside_the_last_feature_does_not_cost_it_its_place() {
    let found = |name: &str, label: fn(usize) -> String| {
        let mut random = Random::new(6);
        let rows = (0..60).map(|row| (row, random.normal())).map(|(row, y)| format!("{},{},{y}", label(row), 0.02 * y));
        give_aways(&table(&format!("{name},absorbance,y"), rows), &y(), false).unwrap().len()
    };
    assert_eq!(found("vial", |row| format!("V{row}")), 0);
    assert_eq!(found("Sample No", |row| row.to_string()), 0);
    assert_eq!(found("wavelength", |_| "540".into()), 0);
    assert_eq!(found("day", |row| (row * row).to_string()), 1);
    assert_eq!(found("image_id", |row| format!("inputs/{row}.png")), 1);
}
