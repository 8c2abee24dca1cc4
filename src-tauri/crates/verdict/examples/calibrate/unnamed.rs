//! Ordinary tables with no signal, whose rows depend on one another in ways that no name or codebook gives away.

use jiff::ToSpan;
use jiff::civil::{Date, date};
use serde_json::json;
use study::{Meaning, Role};
use verdict::{Column, Fitting, Random, Table, looks_doubt, mean, nearly_equal_files};

use crate::studies::{
    Study, above, compared, field, is_conclusive_success, outcomes, prediction, shows_a_difference, unnamed,
};
use crate::{Case, Outcomes, case, cells, clumps, random_walk, streaks};

const START: Date = date(1970, 1, 1);

fn day(row: usize) -> Date {
    START + (row as i64).days()
}

/// Three unrelated random walks, the last of them the target, beside the cells that `time` writes for each row.
fn walks(name: &'static str, rows: usize, shuffled: bool, time: fn(usize) -> Vec<String>) -> Case {
    prediction(name, move |random| {
        let [a, b, y] = [(); 3].map(|()| random_walk(random, rows));
        let mut rows: Vec<_> = (0..rows).map(|row| [time(row), cells![a[row], b[row], y[row]]].concat()).collect();
        if shuffled {
            random.shuffle(&mut rows);
        }
        unnamed(rows)
    })
}

fn year_month_day(row: usize) -> Vec<String> {
    cells![day(row).year(), day(row).month(), day(row).day()]
}

/// Each subject has a level of its own in the target, and in a feature by which it is known.
fn subjects(name: &'static str, [count, readings]: [usize; 2], label: fn(usize, usize) -> Vec<String>) -> Case {
    prediction(name, move |random| {
        let [mark, y] = [0.97, 0.8].map(|shared| clumps(random, count * readings, readings, shared));
        let row =
            |row: usize| [label(row / readings, row % readings), cells![mark[row], random.normal(), y[row]]].concat();
        let mut rows: Vec<_> = (0..count * readings).map(row).collect();
        random.shuffle(&mut rows);
        unnamed(rows)
    })
}

fn fields(name: &'static str, range: f64) -> Case {
    prediction(name, move |random| {
        let [a, b, y] = [(); 3].map(|()| field(random, range));
        unnamed((0..400).map(|_| {
            let (east, north) = (random.uniform(), random.uniform());
            cells![
                45.0 + 5.0 * north,
                5.0 * east,
                a(east, north),
                b(east, north),
                y(east, north) + 0.1 * random.normal()
            ]
        }))
    })
}

/// `count(patient)` images of 8 by 8 pixels for each of 60 patients.
fn images(name: &'static str, count: fn(usize) -> usize) -> Case {
    case(name, move |random| {
        let (mut pixels, mut rows) = (Vec::new(), Vec::new());
        for patient in 0..60 {
            let own = streaks(random, 64, 0.5);
            for _ in 0..count(patient) {
                pixels.push(own.iter().map(|pixel| pixel + 0.2 * random.normal()).collect::<Vec<_>>());
                rows.push(cells![format!("inputs/{}.png", random.below(1 << 40)), patient % 2]);
            }
        }
        let mut shuffled: Vec<_> = pixels.into_iter().zip(rows).collect();
        random.shuffle(&mut shuffled);
        let (pixels, rows): (Vec<Vec<f64>>, Vec<_>) = shuffled.into_iter().unzip();
        let (table, near) = (unnamed(rows), nearly_equal_files(&pixels.iter().cloned().map(Some).collect::<Vec<_>>()));
        let files: [(Column, _); 1] = [(table.columns()[0].clone(), near)];
        Study { files: &files, pixels: &pixels, ..Study::new(&table, above("accuracy", 0.6), random) }.outcomes()
    })
}

fn mixes(random: &mut Random) -> Table {
    let [a, b, c] = [(); 3].map(|()| clumps(random, 300, 4, 1.0));
    let y = clumps(random, 300, 4, 0.8);
    let mut rows: Vec<_> =
        (0..300).map(|row| cells![a[row], b[row], c[row], [3, 7, 28, 90][row % 4], y[row]]).collect();
    random.shuffle(&mut rows);
    unnamed(rows)
}

fn computed(name: &'static str, target: fn(f64, f64) -> f64) -> Case {
    prediction(name, move |random| {
        unnamed((0..200).map(|_| {
            let (a, b) = (70.0 + 10.0 * random.normal(), 60.0 + 8.0 * random.normal());
            cells![format!("{a:.1}"), format!("{b:.1}"), random.normal(), format!("{:.3}", target(a, b))]
        }))
    })
}

/// Reads a file in which 6% of the rows have -999 in the feature and the target, all of them in the first group.
fn with_missing_codes(random: &mut Random) -> Table {
    let row = |row: usize| match row % 50 < 3 {
        true => "0,-999,-999\n".to_owned(),
        false => format!("{},{:.3},{:.3}\n", row % 2, 20.0 + 3.0 * random.normal(), 5.0 + random.normal()),
    };
    let folder = tempfile::tempdir().expect("a folder");
    let (original, options) = (folder.path().join("table.csv"), Default::default());
    std::fs::write(&original, "a,b,y\n".to_owned() + &(0..300).map(row).collect::<String>()).expect("room for a file");
    let (clean, mut cells) = (attachments::CleanTable::open(&original, "table.csv", &options), Vec::new());
    let keep = |_, cell: &str| {
        cells.push(cell.to_owned());
        Ok(())
    };
    clean.and_then(|clean| clean.each_cell(keep)).expect("a table");
    unnamed(cells.chunks(3).map(<[_]>::to_vec).collect::<Vec<_>>())
}

fn missing_codes(random: &mut Random) -> Outcomes {
    let table = with_missing_codes(random);
    let inputs = serde_json::from_value(json!({"formula": "a + b*c1", "y": "y", "start": {"a": 0, "b": 1}}))
        .expect("valid inputs");
    let fits = |table: &Table| {
        let fit = Fitting::new(table, &inputs).and_then(|fitting| fitting.fit()).expect("a fit");
        fit.doubts.is_empty() && above("fit.r2", 0.2).is_met(&fit.scores)
    };
    let passes = |table: &Table, random: &mut Random| {
        Study::new(table, above("r2", 0.2), random).is_conclusive_success() || fits(table) || shows_a_difference(table)
    };
    let as_written =
        |row: usize| table.columns().iter().map(move |it| if it.is_missing(row) { "-999" } else { it.cell(row) });
    let written = unnamed((0..table.rows()).map(|row| as_written(row).map(str::to_owned).collect()));
    outcomes(passes(&table, random), "-999 as a value", passes(&written, random))
}

/// Seed after seed, until one passes.
fn fishing(random: &mut Random) -> Outcomes {
    let table =
        unnamed((0..60).map(|row| cells![random.normal(), random.normal(), random.normal(), (row * 7 % 13) % 2]));
    let (mut ours, mut naive) = (false, false);
    for seed in 0..40 {
        let study = Study { seed, ..Study::new(&table, above("accuracy", 0.55), random) };
        let (scores, doubts) = study.verdict();
        let passes = doubts.is_empty() && is_conclusive_success(&study.criterion, &scores);
        ours |= passes && looks_doubt(std::slice::from_ref(&study.criterion), &scores, seed + 1).is_none();
        naive |= passes;
    }
    outcomes(ours, "each as a first look", naive)
}

/// Welch's test, row by row.
fn differs_row_by_row(table: &Table) -> bool {
    let (rows, [group, .., y]) = (0..table.rows(), table.columns()) else { return false };
    let sides: (Vec<usize>, Vec<usize>) = rows.partition(|&row| group.cell(row) == group.cell(0));
    let [first, second] = [sides.0, sides.1].map(|rows| {
        let (values, count) = (y.numbers(&rows), rows.len() as f64);
        (
            mean(&values),
            values.iter().map(|it| (it - mean(&values)).powi(2)).sum::<f64>() / (count * (count - 1.0)),
            count,
        )
    });
    let freedom =
        (first.1 + second.1).powi(2) / (first.1.powi(2) / (first.2 - 1.0) + second.1.powi(2) / (second.2 - 1.0));
    let student = statrs::distribution::StudentsT::new(0.0, 1.0, freedom).ok();
    let statistic = (first.0 - second.0).abs() / (first.1 + second.1).sqrt();
    student.is_some_and(|student| statrs::distribution::ContinuousCDF::sf(&student, statistic) < 0.025)
}

fn comparison(name: &'static str, draw: impl Fn(&mut Random) -> Table + Sync + 'static) -> Case {
    case(name, move |random| {
        let table = draw(random);
        let ours = compared(&table, json!({})).is_ok_and(|it| it.contrasts[0].differs && it.doubts.is_empty());
        outcomes(ours, "Welch's test on the rows", differs_row_by_row(&table))
    })
}

fn before_and_after(name: &'static str, days: usize, memory: f64, time: fn(usize) -> Vec<String>) -> Case {
    comparison(name, move |random| {
        let values = streaks(random, days, memory);
        unnamed(
            (0..days)
                .map(|row| [cells![if 2 * row < days { "a" } else { "b" }], time(row), cells![values[row]]].concat()),
        )
    })
}

fn uneven(name: &'static str, [few, many]: [usize; 2], draw: fn(&mut Random) -> f64) -> Case {
    comparison(name, move |random| unnamed((0..few + many).map(|row| cells![row < few, draw(random)])))
}

fn poisson(random: &mut Random, rate: f64) -> f64 {
    let mut time = 0.0;
    (0..).take_while(|_| (time -= random.uniform().ln(), time < rate).1).count() as f64
}

fn censored(random: &mut Random) -> Outcomes {
    let table = unnamed((0..200).map(|row| {
        let (death, end) = (-random.uniform().ln(), [0.3, 3.0][row % 2]);
        cells![row % 2, u8::from(death > end), death.min(end)]
    }));
    let codebook = [("c1".to_owned(), Meaning { role: Some(Role::Event), ..Meaning::default() })].into();
    outcomes(
        shows_a_difference(&table.clone().described(&codebook)),
        "Welch's test on the rows",
        differs_row_by_row(&table),
    )
}

pub fn cases() -> Vec<Case> {
    vec![
        walks("Unrelated random walks under ISO dates; R² > 0.2", 400, false, |row| cells![day(row)]),
        walks("The same under year, month and day", 400, false, year_month_day),
        walks("The same under year, month and day, shuffled", 400, true, year_month_day),
        walks("The same under year and day of the year", 400, false, |row| {
            cells![day(row).year(), day(row).day_of_year()]
        }),
        walks("The same under `Jan-70`", 240, false, |row| cells![(START + (row as i64).months()).strftime("%b-%y")]),
        walks("The same under `1970Q1`", 160, false, |row| cells![format!("{}Q{}", 1970 + row / 4, 1 + row % 4)]),
        walks("The same under `2020-W01`, shuffled", 200, true, |row| {
            cells![format!("{}-W{:02}", 2020 + row / 52, 1 + row % 52)]
        }),
        walks("The same under a date and a time of day", 480, false, |row| {
            cells![day(row / 24), format!("{:02}:00", row % 24)]
        }),
        walks("The same under a number, shuffled", 200, true, |row| cells![row]),
        walks("The same with no time at all", 200, false, |_| Vec::new()),
        walks("The same in 50 yearly rows", 50, false, |row| cells![1970 + row]),
        prediction("A random walk and noise under year, month and day; R² > 0.2", |random| {
            let y = random_walk(random, 400);
            unnamed((0..400).map(|row| [year_month_day(row), cells![random.normal(), y[row]]].concat()))
        }),
        prediction("Slow drifts under as much noise; R² > 0.2", |random| {
            let [a, b, y] = [(); 3].map(|()| random_walk(random, 400));
            unnamed(
                (0..400).map(|row| [a[row], b[row], y[row]].map(|it| (it + 6.0 * random.normal()).to_string()).into()),
            )
        }),
        subjects("40 subjects with labels, 6 readings each; R² > 0.2", [40, 6], |subject, _| {
            cells![format!("P{subject}")]
        }),
        subjects("The same with numbers, 12 subjects and 25 readings", [12, 25], |subject, _| cells![subject]),
        subjects("The same with 4 subjects and 60 readings", [4, 60], |subject, _| {
            cells![["a", "b", "c", "d"][subject]]
        }),
        subjects("The same with the subject only in each row's name", [40, 6], |subject, reading| {
            cells![format!("P{subject}_{reading}")]
        }),
        prediction("75 mixes at four ages, with noise for each mix; R² > 0.2", mixes),
        fields("Independent smooth fields over two coordinates; R² > 0.2", 0.1),
        fields("The same with a range of a quarter of the area", 0.25),
        images("60 patients with arbitrary classes, five nearly equal images each; accuracy > 0.6", |_| 5),
        images("The same with one to nine images each", |patient| 1 + patient % 9),
        computed("A target that is the difference of two features; R² > 0.2", |a, b| a - b),
        computed("A target that is their ratio", |a, b| a / b),
        case("-999 in a feature and the target of 6% of rows; a prediction, a fit or a comparison", missing_codes),
        case("Noise under 40 seeds in turn; accuracy > 0.55", fishing),
        before_and_after("Before against after in 120 days, autocorrelation 0.8", 120, 0.8, |row| cells![day(row)]),
        before_and_after("The same in 60 days, with no date", 60, 0.8, |_| Vec::new()),
        before_and_after("The same in 600 days, under year, month and day", 600, 0.8, year_month_day),
        before_and_after("The same in 200 days with autocorrelation 0.5, and a column of weeks", 200, 0.5, |row| {
            cells![row / 7]
        }),
        comparison("One animal in each group, 12 readings each", |random| {
            let values = clumps(random, 24, 12, 0.5);
            unnamed((0..24).map(|row| cells![row / 12, format!("m{}", row / 12), values[row]]))
        }),
        uneven("A 0/1 outcome with a chance of 10%, 12 against 100", [12, 100], |random| {
            f64::from(random.uniform() < 0.1)
        }),
        uneven("Lognormal values, 8 against 80", [8, 80], |random| random.normal().exp()),
        uneven("Counts with a mean of 0.5, 10 against 60", [10, 60], |random| poisson(random, 0.5)),
        uneven("Overdispersed counts, 10 against 60", [10, 60], |random| {
            let rate = 3.0 * random.normal().powi(2);
            poisson(random, rate)
        }),
        case("Equal survival and unequal follow-up, with an `event` column in the codebook", censored),
    ]
}
