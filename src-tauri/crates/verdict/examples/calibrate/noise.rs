//! How often data with no signal yields a conclusive success or a difference, under the defaults and the naive way.

use serde_json::json;
use study::{Comparison, Criterion, Score};
use verdict::{
    Classified, Fit, Fitting, Method, Random, Series, SplitPlan, Table, Units, compare, give_aways, regression_scores,
    safe_split,
};

use crate::coverage::dose_response;
use crate::{Case, Outcomes, case, clumps, streaks, table};

fn outcomes(ours: bool, naive_way: &str, naive: bool) -> Outcomes {
    vec![("ours".into(), ours), (naive_way.into(), naive)]
}

fn above(metric: &str, value: f64) -> Criterion {
    Criterion { metric: metric.into(), op: Comparison::Above, value }
}

fn is_conclusive_success(criterion: &Criterion, scores: &[Score]) -> bool {
    criterion.is_met(scores) && study::doubts_about(std::slice::from_ref(criterion), scores).is_empty()
}

/// Scores the predictor that exploits leaks best: it copies the target of the most similar training row.
fn nearest_neighbour(data: &Table, method: Method, left_out: &[String], seed: u64) -> Vec<Score> {
    let targets = ["y".to_owned()];
    let split = SplitPlan::new(&targets, method, seed).split(data).expect("a split");
    let all: Vec<usize> = (0..data.rows()).collect();
    let used = data.columns().iter().filter(|column| column.name != "y" && !left_out.contains(&column.name));
    let features: Vec<Vec<f64>> = used.map(|column| column.numbers(&all)).collect();
    let y = data.column("y").expect("a target");
    let predict = |&row: &usize| {
        let distance =
            |other: usize| features.iter().map(|feature| (feature[row] - feature[other]).powi(2)).sum::<f64>();
        let nearest = split.train.iter().min_by(|&&a, &&b| distance(a).total_cmp(&distance(b)));
        y.number(*nearest.expect("a training row"))
    };
    let predicted: Vec<f64> = split.test.iter().map(predict).collect();
    regression_scores(&y.numbers(&split.test), &predicted, &split.units(&split.test), &y.numbers(&split.train))
        .expect("scores")
}

fn prediction(name: &'static str, draw: impl Fn(&mut Random) -> Table + Sync + 'static) -> Case {
    case(name, move |random| {
        let (data, targets, seed) = (draw(random), ["y".to_owned()], random.below(1 << 30) as u64);
        let method = safe_split(&data, &targets).expect("a choice").method;
        let left_out: Vec<String> =
            give_aways(&data, &targets, false).expect("a list").into_iter().map(|found| found.column).collect();
        let criterion = above("r2", 0.2);
        let ours = is_conclusive_success(&criterion, &nearest_neighbour(&data, method, &left_out, seed));
        outcomes(
            ours,
            "random split of all columns",
            criterion.is_met(&nearest_neighbour(&data, Method::Random, &[], seed)),
        )
    })
}

/// 50 samples read three times each. `own` is the share of a feature's variance that differs between the readings.
fn triplicates(random: &mut Random, first_column: &str, own: f64) -> Table {
    let [a, b, c, d] = [(); 4].map(|()| clumps(random, 150, 3, 1.0 - own));
    let y = clumps(random, 150, 3, 0.98);
    let skipped = usize::from(first_column.is_empty());
    let header = [first_column, "a", "b", "c", "d", "y"][skipped..].join(",");
    table(&header, (0..150).map(|row| [(row / 3) as f64, a[row], b[row], c[row], d[row], y[row]][skipped..].to_vec()))
}

fn random_walk(random: &mut Random, length: usize) -> Vec<f64> {
    let step = |level: &mut f64, _| {
        *level += random.normal();
        Some(*level)
    };
    (0..length).scan(0.0, step).collect()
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
        let data = table("day,y", random_walk(random, 400).into_iter().enumerate().map(|(day, y)| vec![day as f64, y]));
        let series = Series::new(&data, "y", "day", 3, None).expect("a series");
        let positions = series.scored(&series.test);
        let predicted: Vec<f64> =
            positions.iter().map(|at| 1.05 * series.values[at - 3] - 0.05 * series.values[at - 4]).collect();
        let (scores, criterion) = (series.scores(&positions, &predicted).expect("scores"), above(metric, threshold));
        outcomes(is_conclusive_success(&criterion, &scores), "point value alone", criterion.is_met(&scores))
    })
}

fn forecasting_white_noise(random: &mut Random) -> Outcomes {
    let data = table("day,y", (0..400).map(|day| vec![f64::from(day), random.normal()]));
    let series = Series::new(&data, "y", "day", 1, None).expect("a series");
    let (positions, criterion) = (series.scored(&series.test), above("skill", 0.0));
    let scores = series.scores(&positions, &vec![0.0; positions.len()]).expect("scores");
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

/// `units` in each of the `groups`. The column `label` holds `number` of each unit's place among them all.
fn equal_groups(
    name: &'static str,
    label: &'static str,
    [groups, units, readings]: [usize; 3],
    number: fn(usize) -> usize,
) -> Case {
    case(name, move |random| {
        let values = clumps(random, groups * units * readings, readings, 0.5);
        let row =
            |(row, value): (usize, f64)| vec![(row / (units * readings)) as f64, number(row / readings) as f64, value];
        let data = table(&format!("g,{label},y"), values.into_iter().enumerate().map(row));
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
        prediction("Triplicates of noise with a sample column; R² > 0.2", |random| {
            triplicates(random, "sample", 0.05)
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
            table("day,y", random_walk(random, 150).into_iter().enumerate().map(|(day, y)| vec![day as f64, y]))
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
        equal_groups("Two equal groups of 3 cultures, 10 readings each", "culture", [2, 3, 10], |unit| unit),
        equal_groups("The same, with a column whose name says nothing", "k", [2, 3, 10], |unit| 4411 + 37 * unit),
        equal_groups("The same, with cages numbered anew in each group", "cage", [2, 3, 10], |unit| unit % 3),
        equal_groups("Five equal groups of 8, all 10 contrasts", "subject", [5, 8, 1], |unit| unit),
    ]
}
