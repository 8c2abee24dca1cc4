//! How often data with no signal yields a conclusive success or a difference, under the defaults and the naive way.

use serde_json::json;
use verdict::{Classified, Fit, Fitting, Random, Series, Table, Units, compare};

use crate::coverage::dose_response;
use crate::studies::{above, is_conclusive_success, outcomes, prediction};
use crate::{Case, Outcomes, case, clumps, forecast_scores, random_walk, streaks, table};

/// 50 samples read three times each. `own` is the share of a feature's variance that differs between the readings.
fn triplicates(random: &mut Random, first_column: &str, own: f64) -> Table {
    let [a, b, c, d] = [(); 4].map(|()| clumps(random, 150, 3, 1.0 - own));
    let y = clumps(random, 150, 3, 0.98);
    let skipped = usize::from(first_column.is_empty());
    let header = [first_column, "a", "b", "c", "d", "y"][skipped..].join(",");
    table(&header, (0..150).map(|row| [(row / 3) as f64, a[row], b[row], c[row], d[row], y[row]][skipped..].to_vec()))
}

fn guessing(name: &'static str, metric: &'static str, threshold: f64, rare: f64) -> Case {
    case(name, move |random| {
        let observed: Vec<usize> = (0..100).map(|_| usize::from(random.uniform() < rare)).collect();
        let chances: Vec<f64> = (0..100).map(|_| random.uniform() * 2.0 * rare).collect();
        let predicted: Vec<usize> = chances.iter().map(|&chance| usize::from(chance > 0.5)).collect();
        let probabilities = [chances.iter().map(|chance| 1.0 - chance).collect(), chances];
        let classified =
            Classified { classes: 2, observed: &observed, predicted: &predicted, probabilities: Some(&probabilities) };
        let (scores, criterion) =
            (classified.scores(&Units::rows(100), &observed).expect("scores"), above(metric, threshold));
        outcomes(is_conclusive_success(&criterion, &scores), "point value alone", criterion.is_met(&scores))
    })
}

fn forecasting(name: &'static str, metric: &'static str, threshold: f64) -> Case {
    case(name, move |random| {
        let data = table("k,y", random_walk(random, 400).into_iter().enumerate().map(|(day, y)| vec![day as f64, y]));
        let series = Series::new(&data, "y", "k", 3, None).expect("a series");
        let positions = series.scored(&series.test);
        let predicted: Vec<f64> =
            positions.iter().map(|at| 1.05 * series.values[at - 3] - 0.05 * series.values[at - 4]).collect();
        let (scores, criterion) = (forecast_scores(&series, &positions, &predicted), above(metric, threshold));
        outcomes(is_conclusive_success(&criterion, &scores), "point value alone", criterion.is_met(&scores))
    })
}

fn forecasting_white_noise(random: &mut Random) -> Outcomes {
    let data = table("k,y", (0..400).map(|day| vec![f64::from(day), random.normal()]));
    let series = Series::new(&data, "y", "k", 1, None).expect("a series");
    let (positions, criterion) = (series.scored(&series.test), above("skill", 0.0));
    let scores = forecast_scores(&series, &positions, &vec![0.0; positions.len()]);
    outcomes(is_conclusive_success(&criterion, &scores), "point value alone", criterion.is_met(&scores))
}

fn fit(data: &Table, inputs: serde_json::Value) -> Fit {
    let inputs = serde_json::from_value(inputs).expect("valid inputs");
    Fitting::new(data, &inputs).and_then(|fitting| fitting.fit()).expect("a fit")
}

fn no_plateau(name: &'static str, highest: f64) -> Case {
    case(name, move |random| {
        let (data, inputs) = dose_response(random, highest);
        let fit = fit(&data, inputs);
        let misleads =
            above("fit.r2", 0.95).is_met(&fit.scores) && !(5.0..20.0).contains(&fit.parameters["ec50"].value);
        outcomes(misleads && fit.doubts.is_empty(), "R² alone", misleads)
    })
}

fn cubic_through_noise(random: &mut Random) -> Outcomes {
    let data = table("x,y", (0..6).map(|x| vec![f64::from(x), random.normal()]));
    let fit = fit(
        &data,
        json!({"formula": "a + b*x + c*x**2 + d*x**3", "y": "y", "start": {"a": 1, "b": 1, "c": 1, "d": 1}}),
    );
    let passes = above("fit.r2", 0.8).is_met(&fit.scores);
    outcomes(passes && fit.doubts.is_empty(), "R² alone", passes)
}

/// `units` in each of the `groups`. A column holds `number` of each unit's place among them all.
fn equal_groups(name: &'static str, [groups, units, readings]: [usize; 3], number: fn(usize) -> usize) -> Case {
    case(name, move |random| {
        let values = clumps(random, groups * units * readings, readings, 0.5);
        let row =
            |(row, value): (usize, f64)| vec![(row / (units * readings)) as f64, number(row / readings) as f64, value];
        let data = table("g,k,y", values.into_iter().enumerate().map(row));
        let differs = |inputs| {
            let found = compare(&data, &serde_json::from_value(inputs).expect("valid inputs")).expect("a comparison");
            found.contrasts.iter().any(|contrast| contrast.differs)
        };
        let naive = differs(json!({"y": "y", "group": "g", "unit": "rows", "correction": "none"}));
        outcomes(differs(json!({"y": "y", "group": "g"})), "row by row, uncorrected", naive)
    })
}

pub fn cases() -> Vec<Case> {
    vec![
        prediction("Triplicates of noise with a column of sample numbers; R² > 0.2", |random| {
            triplicates(random, "k", 0.05)
        }),
        prediction("Triplicates of noise with equal features; R² > 0.2", |random| triplicates(random, "", 0.0)),
        prediction("Triplicates of noise with nearly equal features; R² > 0.2", |random| {
            triplicates(random, "", 0.003)
        }),
        prediction("Triplicates of noise with loosely equal features; R² > 0.2", |random| {
            triplicates(random, "", 0.02)
        }),
        prediction("Five visits of noise with a column of record numbers; R² > 0.2", |random| {
            let (numbers, y) = (clumps(random, 300, 5, 1.0), clumps(random, 300, 5, 0.9));
            table("k,x,y", (0..300).map(|row| vec![(1e6 * numbers[row].abs()).round(), random.normal(), y[row]]))
        }),
        prediction("A random walk with its day as a feature; R² > 0.2", |random| {
            table("k,y", random_walk(random, 150).into_iter().enumerate().map(|(day, y)| vec![day as f64, y]))
        }),
        prediction("Noise with a copy of the target in other units; R² > 0.2", |random| {
            let y = streaks(random, 100, 0.0);
            table("x,other,y", y.into_iter().map(|y| vec![random.normal(), (y * 2200.0).round(), y]))
        }),
        guessing("Guessing where 90% are one class; accuracy > 0.8", "accuracy", 0.8, 0.1),
        guessing("Guessing two even classes; ROC AUC > 0.5", "roc_auc", 0.5, 0.5),
        forecasting("Forecast of a random walk; R² > 0.5", "r2", 0.5),
        forecasting("Forecast of a random walk; skill > 0", "skill", 0.0),
        case("Forecast of white noise; skill > 0", forecasting_white_noise),
        case("A cubic through 6 points of noise; R² > 0.8", cubic_through_noise),
        no_plateau("Doses up to half of EC50; R² > 0.95 with EC50 off twofold", 5.0),
        no_plateau("Doses up to twice EC50; R² > 0.95 with EC50 off twofold", 20.0),
        equal_groups("Two equal groups of 3 cultures, 10 readings each", [2, 3, 10], |unit| unit),
        equal_groups("The same, with record numbers", [2, 3, 10], |unit| 4411 + 37 * unit),
        equal_groups("The same, with cages numbered anew in each group", [2, 3, 10], |unit| unit % 3),
        equal_groups("Five equal groups of 8, all 10 contrasts", [5, 8, 1], |unit| unit),
    ]
}
