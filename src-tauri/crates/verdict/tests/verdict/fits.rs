//! Formulas, the solver against NIST's certified answers, and the diagnoses of a fit.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use study::FitInputs;
use verdict::{Fit, Fitting, Formula, Random, Table};

use crate::table;

fn fit(data: &Table, inputs: Value) -> Fit {
    let inputs: FitInputs = serde_json::from_value(inputs).unwrap();
    Fitting::new(data, &inputs).unwrap().fit().unwrap()
}

fn curve(places: impl IntoIterator<Item = f64>, noise: f64, shape: impl Fn(f64) -> f64) -> Table {
    let mut random = Random::new(5);
    table("x,y", places.into_iter().map(|x| format!("{x},{}", shape(x) + noise * random.normal())))
}

fn assert_doubt(fit: &Fit, words: &str) {
    assert!(fit.doubts.iter().any(|doubt| doubt.contains(words)), "{fit:?}");
}

#[test]
fn every_nist_problem_reaches_six_digits_from_both_starts() {
    let problems: Value = serde_json::from_str(include_str!("../../../../../tests/data/nist.json")).unwrap();
    let mut misses = Vec::new();
    for (name, problem) in problems.as_object().unwrap() {
        let columns = problem["columns"].as_object().unwrap();
        let row = |row: usize| columns.values().map(|column| column[row].to_string()).collect::<Vec<_>>().join(",");
        let data = table(
            &columns.keys().cloned().collect::<Vec<_>>().join(","),
            (0..columns["y"].as_array().unwrap().len()).map(row),
        );
        for start in problem["starts"].as_array().unwrap() {
            let fit = fit(&data, json!({"formula": problem["formula"], "y": "y", "start": start}));
            let miss = |found: f64, certified: &Value| (found / certified.as_f64().unwrap() - 1.0).abs();
            let worst = fit
                .parameters
                .iter()
                .map(|(name, found)| miss(found.value, &problem["certified"][name]))
                .fold(0.0, f64::max);
            let worst_error = fit
                .parameters
                .iter()
                .map(|(name, found)| miss(found.stderr.unwrap_or(0.0), &problem["stderr"][name]))
                .fold(0.0, f64::max);
            // Lanczos1 has no noise, so its errors are made of rounding.
            if !fit.converged || worst > 1e-6 || (worst_error > 1e-4 && name != "Lanczos1") {
                misses.push(format!("{name} from {start}: {worst:e}, errors {worst_error:e}"));
            }
        }
    }
    assert_eq!(misses, Vec::<String>::new());
}

#[test]
fn precedence_is_pythons() {
    for (text, value) in [
        ("-2**2", -4.0),
        ("2**-1", 0.5),
        ("2**3**2", 512.0),
        ("8/4/2", 1.0),
        ("1-2-3", -4.0),
        ("2*3^2", 18.0),
        ("np.exp(0) + max(1e-1, .5)", 1.5),
    ] {
        let formula = Formula::parse(text, Vec::new(), |_| false).unwrap();
        assert_eq!(formula.value(&[], &[], &mut Default::default()), value, "{text}");
    }
}

#[test]
fn code_is_not_a_formula() {
    for text in ["__import__('os')", "x.real", "x if x else 1", "x[0]", "", "1 +", "y = x", "2x", &"(".repeat(3000)] {
        assert!(Formula::parse(text, Vec::new(), |_| true).is_err(), "{text}");
    }
}

#[test]
fn derivatives_agree_with_differences() {
    let functions = "exp expm1 log log10 log2 log1p sqrt abs sin cos tan arcsin arccos arctan sinh cosh tanh erf erfc";
    for function in functions.split(' ') {
        let formula =
            Formula::parse(&format!("{function}(a*x)/a - a**a + min(a, x)"), vec!["a".into()], |_| true).unwrap();
        let (mut scratch, mut slope) = (Default::default(), [0.0]);
        formula.gradient(&[0.6], &[0.7], &mut scratch, &mut slope);
        let mut at = |a: f64| formula.value(&[a], &[0.7], &mut scratch);
        assert!((slope[0] - (at(0.6001) - at(0.5999)) / 2e-4).abs() < 1e-5, "{function}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() })]
    #[test]
    fn no_text_makes_the_parser_panic(text in "[-+*/^()`,. 0-9eax²é]{0,24}") {
        if let Ok(formula) = Formula::parse(&text, Vec::new(), |_| true) {
            formula.value(&[], &vec![1.0; formula.columns.len()], &mut Default::default());
        }
    }
}

fn dose_response(highest: f64) -> Fit {
    let doses = (0..30).map(|row| if row < 3 { 0.0 } else { highest / 2f64.powi(row / 3 - 1) });
    let start = json!({"bottom": 0, "top": 50, "ec50": 1, "hill": 0.5});
    let formula = "bottom + (top - bottom)/(1 + (ec50/x)**hill)";
    fit(&curve(doses, 1.5, |x| 100.0 * x / (x + 10.0)), json!({"formula": formula, "y": "y", "start": start}))
}

#[test]
fn a_dose_response_curve_is_conclusive_only_with_its_plateau() {
    let whole = dose_response(300.0);
    assert_eq!((whole.doubts.len(), whole.independent_units), (0, 10), "{whole:?}");
    assert!(whole.parameters["ec50"].low.unwrap() < 10.0 && 10.0 < whole.parameters["ec50"].high.unwrap());
    assert_doubt(&dose_response(5.0), "beyond the data");
}

#[test]
fn a_bound_or_a_redundant_parameter_is_named() {
    let line = curve((0..20).map(f64::from), 0.1, |x| 3.0 * x);
    let bounded =
        fit(&line, json!({"formula": "a*x + b", "y": "y", "start": {"a": 1, "b": 0}, "bounds": {"a": [0, 2]}}));
    assert_doubt(&bounded, "a is at its bound");
    assert!((bounded.parameters["b"].value - 9.5).abs() < 0.1);
    let redundant = fit(&line, json!({"formula": "a*b*x + c", "y": "y", "start": {"a": 1, "b": 1, "c": 1}}));
    assert_doubt(&redundant, "a is undetermined");
    assert!(redundant.parameters["c"].stderr.is_some());
    assert_eq!(fit(&line, json!({"formula": "a*x + b", "y": "y", "start": {"a": 1, "b": 0}})).doubts.len(), 0);
}

#[test]
fn copying_each_point_does_not_narrow_the_interval() {
    let once = curve((0..12).map(f64::from), 0.3, |x| 2.0 * x + 1.0);
    let thrice = table("x,y", (0..36).map(|row| format!("{},{}", row / 3, once.columns()[1].cell(row / 3))));
    let [once, thrice] =
        [once, thrice].map(|data| fit(&data, json!({"formula": "a*x + b", "y": "y", "start": {"a": 1, "b": 0}})));
    let (once, thrice) = (&once.parameters["a"], &thrice.parameters["a"]);
    assert!(
        (once.stderr.unwrap() - thrice.stderr.unwrap()).abs() < 1e-9
            && (once.low.unwrap() - thrice.low.unwrap()).abs() < 1e-6
    );
}

fn line(data: &Table) -> Fit {
    fit(data, json!({"formula": "a*x + b", "y": "y", "start": {"a": 1, "b": 0}}))
}

/// A line through the origin for each slope, all on the same ten places.
fn lines(slopes: &[f64], seed: u64) -> Table {
    let mut random = Random::new(seed);
    let row = |row: usize| {
        let x = (row % 10 + 1) as f64;
        format!("{},{x},{}", row / 10, slopes[row / 10] * x + 0.1 * random.normal())
    };
    table("k,x,y", (0..10 * slopes.len()).map(row))
}

#[test]
fn curves_that_differ_widen_the_interval_whatever_their_column_is_called() {
    let found = line(&lines(&[1.7, 2.1, 2.5], 0));
    let slope = &found.parameters["a"];
    assert!(found.unit.as_deref() == Some("k") && slope.high.unwrap() - slope.value > 0.9, "{found:?}");
    assert!(!found.doubts.iter().any(|doubt| doubt.contains("chance")), "{found:?}");
    assert_doubt(&line(&lines(&[2.0, 2.6], 0)), "only two units");
}

#[test]
fn curves_that_agree_are_rarely_made_the_unit() {
    assert!((0..100).filter(|&seed| line(&lines(&[2.0; 3], seed)).unit.is_some()).count() <= 10);
}

#[test]
fn chance_is_judged_by_the_points_and_the_parameters_that_are_free() {
    let inputs = json!({"formula": "a*x + b + c*x**2 + d*x**3", "y": "y", "start": {"a": 1, "b": 0, "c": 0, "d": 0},
        "bounds": {"c": [0, 0], "d": [0, 0]}});
    assert_eq!(fit(&curve((1..5).map(f64::from), 0.1, |x| 2.0 * x), inputs).doubts.len(), 0);
    assert_eq!(line(&lines(&[2.0, 2.1, 1.9], 0)).doubts.len(), 0);
    let replicated = |slope: f64| line(&curve((0..200).map(|row| f64::from(row % 5)), 1.0, |x| slope * x));
    assert_eq!(replicated(0.7).doubts.len(), 0);
    assert_doubt(&replicated(0.0), "no more than chance");
}

#[test]
fn a_column_never_stands_in_for_a_constant_unasked() {
    let parse = |text: &str| Formula::parse(text, Vec::new(), |_| true);
    for name in ["e", "pi"] {
        assert!(parse(&format!("{name}**2")).unwrap_err().hint.contains("backticks"));
        assert_eq!(parse(&format!("`{name}`**2")).unwrap().columns, [name]);
        assert!(parse(&format!("math.{name}**2")).unwrap().columns.is_empty());
    }
}
