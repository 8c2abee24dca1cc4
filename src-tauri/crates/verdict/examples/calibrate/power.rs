//! How often clean data with a plain signal reach a conclusive success. Doubting everything is no answer.

use jiff::ToSpan;
use study::{Meaning, Role};
use verdict::{Random, Table};

use crate::studies::{Study, above, field, shows_a_difference, unnamed};
use crate::{Case, case, cells, clumps, streaks};

fn conclusive(name: &'static str, is_conclusive: impl Fn(&mut Random) -> bool + Sync + 'static) -> Case {
    case(name, move |random| vec![("conclusive".into(), is_conclusive(random))])
}

/// Asks for an R² above 0.5.
fn prediction(name: &'static str, draw: impl Fn(&mut Random) -> Table + Sync + 'static) -> Case {
    conclusive(name, move |random| Study::new(&draw(random), above("r2", 0.5), random).is_conclusive_success())
}

/// Rows of `row(random, index)`, sorted by the cell at `key` if there is one.
fn rows(name: &'static str, count: usize, key: Option<usize>, row: fn(&mut Random, usize) -> Vec<f64>) -> Case {
    prediction(name, move |random| {
        let mut rows: Vec<Vec<f64>> = (0..count).map(|index| row(random, index)).collect();
        key.inspect(|&key| rows.sort_by(|a, b| a[key].total_cmp(&b[key])));
        unnamed(rows.into_iter().map(|row| row.iter().map(f64::to_string).collect()))
    })
}

fn linear(random: &mut Random, _: usize) -> Vec<f64> {
    let [a, b, c] = [(); 3].map(|()| random.normal());
    vec![a, 0.6 * a + 0.8 * b, c, 2.0 * a - b + 0.7 * random.normal()]
}

/// `count` levels whose effects are evenly spread, in no order.
fn category(random: &mut Random, count: usize, [own, of_x]: [f64; 2]) -> Table {
    let mut effects: Vec<f64> = (0..count).map(|level| 3.4 * (level as f64 / (count - 1) as f64 - 0.5)).collect();
    random.shuffle(&mut effects);
    unnamed((0..400).map(|row| {
        let (level, x) = (row * count / 400, random.normal());
        cells![char::from(b'A' + level as u8), x, own * effects[level] + of_x * x + 0.4 * random.normal()]
    }))
}

fn named_category(name: &'static str, count: usize) -> Case {
    let codebook = [("c0".to_owned(), Meaning { role: Some(Role::Category), ..Meaning::default() })].into();
    prediction(name, move |random| category(random, count, [1.0, 0.0]).described(&codebook))
}

fn classes(name: &'static str, is_sorted: bool) -> Case {
    conclusive(name, move |random| {
        let table = unnamed((0..300).map(|row| {
            let class = if is_sorted { row / 150 } else { random.below(2) };
            let [a, b] = [(); 2].map(|()| 2.0 * class as f64 + random.normal());
            cells![a, b, random.normal(), class]
        }));
        Study::new(&table, above("accuracy", 0.7), random).is_conclusive_success()
    })
}

fn comparison(name: &'static str, draw: impl Fn(&mut Random) -> Table + Sync + 'static) -> Case {
    conclusive(name, move |random| shows_a_difference(&draw(random)))
}

pub fn cases() -> Vec<Case> {
    vec![
        rows("A linear law in 200 independent rows; R² > 0.5", 200, None, linear),
        rows("The same, sorted by a feature", 200, Some(0), linear),
        rows("The same, sorted by the target", 200, Some(3), linear),
        rows("The same, with row numbers, ages and counts", 200, None, |random, index| {
            let [age, count] = [20 + random.below(50), random.below(6)].map(|it| it as f64);
            let mut row = [vec![index as f64, age, count], linear(random, index)].concat();
            row[6] += 0.05 * age + 0.3 * count;
            row
        }),
        rows("Two periods of a sine on an even grid", 300, None, |random, index| {
            vec![index as f64 / 24.0, (index as f64 / 24.0).sin() + 0.1 * random.normal()]
        }),
        rows("A step in one feature", 900, Some(0), |random, _| {
            let (a, b) = (random.uniform(), random.uniform());
            vec![a, b, 3.0 * f64::from(a > 0.4) + b + 0.6 * random.normal()]
        }),
        rows("A product of two features", 400, None, |random, _| {
            let [a, b] = [(); 2].map(|()| 2.0 * random.uniform() - 1.0);
            vec![a, b, random.uniform(), a * b + 0.05 * random.normal()]
        }),
        rows("Friedman's first function", 500, None, |random, _| {
            let x = [(); 6].map(|()| random.uniform());
            let y = 10.0 * (std::f64::consts::PI * x[0] * x[1]).sin()
                + 20.0 * (x[2] - 0.5).powi(2)
                + 10.0 * x[3]
                + 5.0 * x[4];
            [&x[..], &[y + random.normal()]].concat()
        }),
        rows("A full grid of three settings, in order", 360, None, |random, index| {
            let [a, b, c] = [index / 60, index / 10 % 6, index % 10].map(|it| it as f64);
            vec![a, b, c, a + 0.4 * a * b + (c - 4.0).powi(2) / 3.0 + 0.3 * random.normal()]
        }),
        prediction("A law and a lesser effect of 8 categories", |random| category(random, 8, [0.4, 1.0])),
        named_category("An effect of 4 categories that the codebook names", 4),
        named_category("An effect of 20 categories that the codebook names", 20),
        prediction("A law across 80 subjects with 5 readings each", |random| {
            let [x, own] = [0.5, 0.6].map(|shared| clumps(random, 400, 5, shared));
            unnamed((0..400).map(|row| cells![format!("P{}", row / 5), x[row], x[row] + 0.35 * own[row]]))
        }),
        prediction("A law in a daily series with autocorrelated errors", |random| {
            let [x, noise] = [0.7, 0.6].map(|memory| streaks(random, 600, memory));
            let day = |row: usize| jiff::civil::date(2020, 1, 1) + (row as i64).days();
            unnamed((0..600).map(|row| cells![day(row), x[row], x[row] + 0.35 * noise[row]]))
        }),
        prediction("A law in a feature that is a smooth field", |random| {
            let x = field(random, 0.1);
            unnamed((0..400).map(|_| {
                let (east, north) = (random.uniform(), random.uniform());
                cells![north, east, x(east, north), x(east, north) + 0.35 * random.normal()]
            }))
        }),
        classes("Two classes; accuracy > 0.7", false),
        classes("The same, sorted by class", true),
        comparison("Two groups of 30 that differ by 1.2 standard deviations, with a sex and an age", |random| {
            unnamed((0..60).map(|row| {
                let (sex, age) = (random.below(2), 20 + random.below(40));
                let y = 1.2 * (row / 30) as f64 + 0.5 * sex as f64 + 0.02 * age as f64 + 0.93 * random.normal();
                cells![row / 30, ["f", "m"][sex], age, y]
            }))
        }),
        comparison("20 patients before and after, with `paired` left out", |random| {
            let own = streaks(random, 20, 0.0);
            unnamed((0..40).map(|row| {
                cells![
                    row / 20,
                    format!("P{}", row % 20),
                    own[row % 20] + 0.4 * (row / 20) as f64 + 0.2 * random.normal()
                ]
            }))
        }),
        comparison("A step of 2 standard deviations in 300 days, autocorrelation 0.8", |random| {
            let values = streaks(random, 300, 0.8);
            unnamed((0..300).map(|row| cells![row / 150, 2.0 * (row / 150) as f64 + values[row]]))
        }),
        comparison("Lognormal values, 8 against 80, eight times as large", |random| {
            unnamed((0..88).map(|row| cells![row < 8, if row < 8 { 8.0 } else { 1.0 } * random.normal().exp()]))
        }),
    ]
}
