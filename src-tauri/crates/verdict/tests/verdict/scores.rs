//! Intervals, folds and the layout of a forecast. The values of the metrics are held against SciPy's elsewhere.

use std::f64::consts::TAU;

use study::Code;
use verdict::{Classified, Method, Random, Series, Units, regression_scores};

use crate::{split, table};

#[test]
fn copies_of_a_unit_do_not_narrow_its_interval() {
    let mut random = Random::new(6);
    let (observed, predicted): (Vec<f64>, Vec<f64>) =
        (0..20).map(|row| (f64::from(row) + random.normal(), f64::from(row))).unzip();
    let once = regression_scores(&observed, &predicted, &Units::rows(20), &[0.0]).unwrap();
    let units = Units::groups((0..100).map(|row| row % 20));
    let copied = regression_scores(&observed.repeat(5), &predicted.repeat(5), &units, &[0.0]).unwrap();
    for (once, copied) in once.iter().zip(copied) {
        assert!(
            once.low < once.high && (once.high.unwrap() - copied.high.unwrap()).abs() < 1e-9,
            "{once:?} {copied:?}"
        );
    }
}

#[test]
fn unusable_predictions_are_never_scored() {
    for predicted in [&[1.0, 2.0][..], &[1.0, 2.0, f64::NAN], &[1.0, 2.0, 1e200]] {
        let failure = regression_scores(&[1.0, 2.0, 3.0], predicted, &Units::rows(3), &[0.0]).unwrap_err();
        assert_eq!(failure.code, Code::PredictorInvalid);
    }
}

#[test]
fn folds_hold_whole_units_and_no_test_row() {
    let data = table("g,y", (0..90).map(|row| format!("{},{row}", row % 30)));
    let mut split = split(&data, Method::Group("g".into())).unwrap();
    let folds = split.fold(&data.columns()[1], 5);
    let folds: Vec<Vec<usize>> =
        folds.iter().map(|fold| fold.iter().map(|&position| split.train[position]).collect()).collect();
    assert_eq!(folds.concat().len(), 72);
    for fold in &folds {
        assert!(fold.iter().all(|row| !split.test.contains(row) && fold.contains(&((row + 30) % 90))));
    }
}

#[test]
fn a_forecasts_parts_lie_a_horizon_apart_and_its_season_is_found() {
    let mut random = Random::new(7);
    let mut series = |period: f64, length: u32| {
        let rows = (0..length).map(|t| {
            format!("{t},{}", 0.01 * f64::from(t) + 5.0 * (TAU * f64::from(t) / period).sin() + random.normal())
        });
        Series::new(&table("t,y", rows), "y", "t", 6, None).unwrap()
    };
    let monthly = series(12.0, 200);
    assert_eq!(
        (monthly.train.end - 1 + 6, monthly.validation.end - 1 + 6),
        (monthly.validation.start, monthly.test.start)
    );
    assert_eq!(monthly.season, Some(12));
    assert!(series(365.0, 3000).season.is_some_and(|season| season.abs_diff(365) < 10));
    assert_eq!(series(1e9, 500).season, None);
}

#[test]
fn each_metric_gets_the_trivial_answer_that_suits_it() {
    let skewed = [0.0, 0.0, 0.0, 8.0];
    let scores = regression_scores(&skewed, &[1.0; 4], &Units::rows(4), &skewed).unwrap();
    let baselines: Vec<f64> = scores.iter().filter_map(|score| score.baseline).collect();
    assert_eq!(baselines, [0.0, 12f64.sqrt(), 2.0, 4.0]);

    let classes = [0, 0, 0, 1];
    let classified = Classified { classes: 2, observed: &classes, predicted: &classes, probabilities: None };
    let scores = classified.scores(&Units::rows(4), &classes).unwrap();
    assert_eq!(scores.iter().filter_map(|score| score.baseline).collect::<Vec<_>>(), [0.75, 0.5, 0.5]);
}

#[test]
fn an_effect_must_be_larger_to_stand_out_among_many() {
    // With no rival, these are the textbook's 64 units a group and 85 pairs.
    assert!((verdict::detectable_effects(200, 128, 1).1 - 0.5).abs() < 0.005);
    assert!((verdict::detectable_effects(200, 85, 1).0 - 0.3).abs() < 0.005);
    assert!(verdict::detectable_effects(60, 40, 20).1 > 1.05 * verdict::detectable_effects(60, 40, 1).1);
}

#[test]
fn a_worst_case_that_clears_with_a_margin_holds_in_a_larger_test() {
    let (mut random, mut cleared, mut missed) = (verdict::Random::new(0), 0, 0);
    for trial in 0..2000 {
        // Errors with a long tail, whose scale puts the threshold within reach of some trials.
        let scale = 1.0 / (20.0 + f64::from(trial % 200));
        let mut errors = |count| Vec::from_iter((0..count).map(|_| scale * random.uniform().ln().powi(2)));
        let (validation, test) = (errors(128), errors(400));
        let (low, high) = verdict::worst_case_interval(validation.clone(), 400).unzip();
        let name = "max_rel_error".to_owned();
        let score =
            study::Score { name: name.clone(), value: verdict::extent(validation).1, low, high, baseline: None };
        let criterion = study::Criterion { metric: name, op: study::Comparison::AtMost, value: 1.0 };
        if criterion.is_met_with_margin(&[score]) {
            cleared += 1;
            missed += usize::from(verdict::extent(test).1 > 1.0);
        }
    }
    assert!(cleared > 400 && missed * 20 < cleared, "{missed} of {cleared}");
}

#[test]
fn probabilities_that_are_right_are_left_as_they_are() {
    let mut random = verdict::Random::new(0);
    let chances = Vec::from_iter((0..2000).map(|_| random.uniform()));
    let observed = Vec::from_iter(chances.iter().map(|&chance| usize::from(random.uniform() < chance)));
    let given = |power: f64| {
        let second = Vec::from_iter(chances.iter().map(|p| p.powf(power) / (p.powf(power) + (1.0 - p).powf(power))));
        verdict::calibration(&observed, &[second.iter().map(|p| 1.0 - p).collect(), second], 2000)
    };
    assert_eq!(given(1.0), [1.0; 3]);
    assert!((given(0.5)[0] - 2.0).abs() < 0.2, "{:?}", given(0.5));
}

#[test]
fn a_blend_is_made_only_where_it_gains() {
    let observed = [vec![0.0; 4]];
    let loss = verdict::Loss::Errors { observed: &observed, power: 2 };
    let [high, low, worse] = [1.0, -3.0, 2.0].map(|value| [vec![value; 4]]);
    assert_eq!(verdict::blend_weights(&[&high, &low], &loss), Some(vec![0.75, 0.25]));
    assert_eq!(verdict::blend_weights(&[&high, &worse], &loss), None);
    assert_eq!(verdict::blend_weights(&[&observed, &high, &low], &loss), None);
}
