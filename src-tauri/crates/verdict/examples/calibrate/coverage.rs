//! How often a 95% interval holds the true value.

use std::sync::OnceLock;

use serde_json::{Value, json};
use study::Score;
use verdict::{
    Backtest, Classified, Fitting, Random, Series, Table, Units, compare, regression_scores, scores_against,
};

use crate::{Case, Outcomes, case, clumps, forecast_scores, random_walk, streaks, table};

/// A score's true value is its value on this many rows.
const POPULATION: usize = 1_000_000;

#[derive(Clone, Copy)]
enum Rows {
    Independent,
    /// Student's t with 6 degrees of freedom.
    HeavyTailed,
    Grouped(usize),
    InTime(f64),
}

impl Rows {
    fn draw(self, random: &mut Random, count: usize) -> Vec<f64> {
        match self {
            Self::Independent => streaks(random, count, 0.0),
            Self::HeavyTailed => {
                let draw = |_| random.normal() / ((0..6).map(|_| random.normal().powi(2)).sum::<f64>() / 4.0).sqrt();
                (0..count).map(draw).collect()
            }
            Self::Grouped(size) => clumps(random, count, size, 0.6),
            Self::InTime(memory) => streaks(random, count, memory),
        }
    }

    fn units(self, count: usize) -> Units {
        match self {
            Self::Independent | Self::HeavyTailed => Units::rows(count),
            Self::Grouped(size) => Units::groups((0..count).map(|row| (row / size) as u32)),
            Self::InTime(_) => Units::times(0..count as u32),
        }
    }
}

fn covers(name: &str, low: Option<f64>, high: Option<f64>, truth: f64) -> (String, bool) {
    (name.to_owned(), low.is_none_or(|low| low <= truth) && high.is_none_or(|high| truth <= high))
}

fn scored(name: &'static str, rows: usize, scores: impl Fn(&mut Random, usize) -> Vec<Score> + Sync + 'static) -> Case {
    let truth = OnceLock::new();
    case(name, move |random| {
        let truth = truth.get_or_init(|| scores(&mut Random::new(0), POPULATION));
        let (found, fresh) = (scores(random, rows), scores(random, rows));
        // The interval of the largest error is for a fresh sample of the same size.
        let true_value =
            |index: usize| if found[index].name == "max_abs_error" { fresh[index].value } else { truth[index].value };
        found
            .iter()
            .enumerate()
            .map(|(index, score)| covers(&score.name, score.low, score.high, true_value(index)))
            .collect()
    })
}

fn regression(name: &'static str, count: usize, rows: Rows) -> Case {
    scored(name, count, move |random, count| {
        let predicted = rows.draw(random, count);
        let observed: Vec<f64> =
            predicted.iter().zip(rows.draw(random, count)).map(|(signal, noise)| signal + 0.5 * noise).collect();
        regression_scores(&observed, &predicted, &rows.units(count), &[0.0]).expect("valid predictions")
    })
}

/// The interval comes from the errors on `count` validation rows, and is held against a row of a new unit.
fn prediction(name: &'static str, count: usize, rows: Rows) -> Case {
    case(name, move |random| {
        let margin = verdict::margin(&rows.draw(random, count), &rows.units(count));
        vec![covers("prediction", Some(-margin), Some(margin), rows.draw(random, 1)[0])]
    })
}

fn two_targets(random: &mut Random, count: usize) -> Vec<Score> {
    let [signal, noise, other] = [(); 3].map(|()| streaks(random, count, 0.0));
    let first: Vec<f64> = (0..count).map(|row| signal[row] + 0.5 * noise[row]).collect();
    let second: Vec<f64> = (0..count).map(|row| signal[row] + 0.5 * noise[row] + 0.5 * other[row]).collect();
    scores_against(&[&first, &second], &[&signal, &signal], &Units::rows(count), &[&noise, &noise])
        .expect("valid predictions")
}

/// A row's class is the range, between `cuts`, in which a noisy copy of its signal falls.
fn classification(name: &'static str, count: usize, rows: Rows, cuts: &'static [f64]) -> Case {
    scored(name, count, move |random, count| {
        let (signal, noise) = (rows.draw(random, count), rows.draw(random, count));
        let class = |value: f64| cuts.iter().filter(|&&cut| value > cut).count();
        let observed: Vec<usize> =
            signal.iter().zip(noise).map(|(signal, noise)| class(signal + 0.7 * noise)).collect();
        let predicted: Vec<usize> = signal.iter().map(|&signal| class(1.2 * signal)).collect();
        let below =
            |cut: usize, signal: f64| cuts.get(cut).map_or(1.0, |cut| 1.0 / (1.0 + (2.4 * (signal - cut)).exp()));
        let chance = |class: usize, signal: f64| {
            below(class, signal) - class.checked_sub(1).map_or(0.0, |cut| below(cut, signal))
        };
        let probabilities: Vec<Vec<f64>> =
            (0..=cuts.len()).map(|class| signal.iter().map(|&signal| chance(class, signal)).collect()).collect();
        let classified = Classified {
            classes: cuts.len() + 1,
            observed: &observed,
            predicted: &predicted,
            probabilities: Some(&probabilities),
        };
        classified.scores(&rows.units(count), &observed).expect("valid predictions")
    })
}

fn forecast(name: &'static str, count: usize, horizon: usize) -> Case {
    const MEMORY: f64 = 0.8;
    const PAST: usize = 20_000;
    scored(name, count, move |random, count| {
        let values = streaks(random, count + horizon, MEMORY);
        let positions: Vec<usize> = (PAST + horizon..PAST + values.len()).collect();
        let predicted: Vec<f64> = values[..count].iter().map(|value| value * MEMORY.powi(horizon as i32)).collect();
        // A long past at the true mean makes that baseline, and so the true skill, the same for every count.
        let values = [vec![0.0; PAST], values].concat();
        let series =
            Series { rows: Vec::new(), values, horizon, season: None, train: 0..0, validation: 0..0, test: 0..0 };
        forecast_scores(&series, &positions, &predicted)
    })
}

/// A random walk is forecast by its last value, and the intervals after `count` origins are held against what follows.
fn forecast_interval(name: &'static str, count: usize, horizon: usize) -> Case {
    case(name, move |random| {
        let (values, end) = (random_walk(random, count + 2 * horizon), count + horizon - 1);
        let paths = values[..count].iter().map(|&value| vec![value; horizon]).collect();
        let series =
            Series { rows: Vec::new(), values, horizon, season: None, train: 0..0, validation: 0..0, test: 0..0 };
        let record = Backtest { series: &series, positions: (horizon..=end).collect(), paths };
        let step = |(name, ahead): (&str, usize)| {
            let margin = record.margin(end, ahead);
            covers(name, Some(-margin), Some(margin), series.values[end + ahead] - series.values[end])
        };
        [("first step", 1), ("last step", horizon)].map(step).into()
    })
}

/// `inputs` starts from the true parameters.
fn fitted(data: &Table, inputs: Value) -> Outcomes {
    let inputs = serde_json::from_value(inputs).expect("valid inputs");
    let fit = Fitting::new(data, &inputs).and_then(|fitting| fitting.fit()).expect("a fit");
    fit.parameters.iter().map(|(name, found)| covers(name, found.low, found.high, inputs.start[name])).collect()
}

/// An exponential decay, with `copies` readings at each of `times` and errors from `noise(random, heights)`.
fn decay(name: &'static str, times: usize, copies: usize, noise: fn(&mut Random, &[f64]) -> Vec<f64>) -> Case {
    case(name, move |random| {
        let places: Vec<f64> = (0..times * copies).map(|row| (row / copies) as f64 * 8.0 / times as f64).collect();
        let heights: Vec<f64> = places.iter().map(|time| 10.0 * (-0.5 * time).exp() + 1.0).collect();
        let rows =
            noise(random, &heights).into_iter().enumerate().map(|(row, error)| vec![places[row], heights[row] + error]);
        fitted(
            &table("t,y", rows),
            json!({"formula": "a*exp(-k*t) + c", "y": "y", "start": {"a": 10, "k": 0.5, "c": 1}}),
        )
    })
}

fn scaled(values: Vec<f64>, factor: f64) -> Vec<f64> {
    values.into_iter().map(|value| value * factor).collect()
}

fn with_uncertainties(random: &mut Random) -> Outcomes {
    let row = |row: i32| {
        let (x, sigma) = (f64::from(row + 1), 0.1 + 0.1 * f64::from(row % 4));
        vec![x, sigma, 8.0 * x / (3.0 + x) + sigma * random.normal()]
    };
    fitted(
        &table("x,s,y", (0..15).map(row)),
        json!({"formula": "vmax*x/(km + x)", "y": "y", "sigma": "s", "start": {"vmax": 8, "km": 3}}),
    )
}

/// `count` lines, numbered in a column.
fn curves(random: &mut Random, count: usize) -> Outcomes {
    let subjects: Vec<(f64, f64)> = (0..count).map(|_| (random.normal(), 0.3 * random.normal())).collect();
    let row = |row: usize| {
        let (x, (offset, tilt)) = ((row % 8) as f64, subjects[row / 8]);
        vec![(row / 8) as f64, x, 5.0 + offset + (2.0 + tilt) * x + 0.3 * random.normal()]
    };
    fitted(&table("k,x,y", (0..8 * count).map(row)), json!({"formula": "a + b*x", "y": "y", "start": {"a": 5, "b": 2}}))
}

pub fn dose_response(random: &mut Random, highest: f64) -> (Table, Value) {
    let row = |row: i32| {
        let dose = highest / 3f64.powi(row / 3);
        vec![dose, 100.0 * dose / (dose + 10.0) + 3.0 * random.normal() * (highest / (highest + 10.0))]
    };
    let start = json!({"bottom": 0, "top": 100, "ec50": 10, "hill": 1});
    (
        table("dose,y", (0..27).map(row)),
        json!({"formula": "bottom + (top - bottom)/(1 + (ec50/dose)**hill)", "y": "y", "start": start}),
    )
}

/// Two groups that differ by 1, with `readings` rows for each of their `units`.
fn comparison(name: &'static str, units: usize, readings: usize, paired: bool) -> Case {
    case(name, move |random| {
        let size = units * readings;
        let (noise, own) = (clumps(random, 2 * size, readings, 0.5), streaks(random, units, 0.0));
        let row = |row: usize| {
            let (group, unit) = ((row / size) as f64, row % size / readings);
            vec![
                group,
                unit as f64,
                group + (1.0 + 0.5 * group) * noise[row] + if paired { 2.0 * own[unit] } else { 0.0 },
            ]
        };
        let inputs = serde_json::from_value(json!({"y": "y", "group": "g", "paired": paired})).expect("valid inputs");
        let found = compare(&table("g,k,y", (0..2 * size).map(row)), &inputs).expect("a comparison");
        vec![covers("effect", Some(found.contrasts[0].low), Some(found.contrasts[0].high), 1.0)]
    })
}

pub fn cases() -> Vec<Case> {
    vec![
        regression("Regression, 15 independent test rows", 15, Rows::Independent),
        regression("Regression, 60 independent test rows", 60, Rows::Independent),
        regression("Regression, 1,000 independent test rows", 1000, Rows::Independent),
        regression("Regression, 100 test rows with heavy tails", 100, Rows::HeavyTailed),
        regression("Regression, 3 test groups of 10", 30, Rows::Grouped(10)),
        regression("Regression, 6 test groups of 10", 60, Rows::Grouped(10)),
        regression("Regression, 20 test groups of 5", 100, Rows::Grouped(5)),
        regression("Regression, 200 test rows with autocorrelation 0.8", 200, Rows::InTime(0.8)),
        regression("Regression, 1,000 test rows with autocorrelation 0.95", 1000, Rows::InTime(0.95)),
        scored("Regression, two targets, 60 test rows", 60, two_targets),
        prediction("Prediction interval, 10 validation rows", 10, Rows::Independent),
        prediction("Prediction interval, 200 validation rows with heavy tails", 200, Rows::HeavyTailed),
        prediction("Prediction interval, 3 validation groups of 10", 30, Rows::Grouped(10)),
        prediction("Prediction interval, 20 validation groups of 5", 100, Rows::Grouped(5)),
        prediction("Prediction interval, 200 validation rows with autocorrelation 0.95", 200, Rows::InTime(0.95)),
        classification("Two classes, 40 test rows", 40, Rows::Independent, &[0.0]),
        classification("Two classes, one of 8%, 250 test rows", 250, Rows::Independent, &[1.7]),
        classification("Three classes, 100 test rows", 100, Rows::Independent, &[-0.5, 0.8]),
        classification("Two classes, 20 test groups of 8", 160, Rows::Grouped(8), &[0.0]),
        classification("Two classes, 8 test groups of 30", 240, Rows::Grouped(30), &[0.0]),
        classification("Two classes, 400 test rows with autocorrelation 0.8", 400, Rows::InTime(0.8), &[0.0]),
        forecast("Forecast 1 step ahead, 60 origins", 60, 1),
        forecast("Forecast 6 steps ahead, 200 origins", 200, 6),
        forecast("Forecast 12 steps ahead, 100 origins", 100, 12),
        forecast_interval("Prediction interval of a forecast 12 steps ahead, 60 origins", 60, 12),
        forecast_interval("Prediction interval of a forecast 3 steps ahead, 12 origins", 12, 3),
        decay("Fit of a decay, 12 points", 12, 1, |random, heights| scaled(streaks(random, heights.len(), 0.0), 0.3)),
        decay("Fit of a decay, 10 triplicates that share an error", 10, 3, |random, heights| {
            scaled(clumps(random, heights.len(), 3, 0.9), 0.3)
        }),
        decay("Fit of a decay, 40 points with 5% noise", 40, 1, |random, heights| {
            heights.iter().map(|height| 0.05 * height * random.normal()).collect()
        }),
        decay("Fit of a decay, 200 points with autocorrelation 0.7", 200, 1, |random, heights| {
            scaled(streaks(random, heights.len(), 0.7), 0.3)
        }),
        case("Fit with stated uncertainties, 15 points", with_uncertainties),
        case("Fit of a line through 6 subjects' curves", |random| curves(random, 6)),
        case("Fit of a line through 3 numbered curves", |random| curves(random, 3)),
        case("Fit of a dose-response curve, 9 triplicates", |random| {
            let (data, inputs) = dose_response(random, 1000.0);
            fitted(&data, inputs)
        }),
        comparison("Comparison, 3 subjects a group with 10 readings each", 3, 10, false),
        comparison("Comparison, 12 subjects a group", 12, 1, false),
        comparison("Comparison, 6 paired subjects with 4 readings each", 6, 4, true),
    ]
}
