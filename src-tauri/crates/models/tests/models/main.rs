//! Tests of the models crate.

mod classical;
mod curves;
mod doubts;
mod formulas;
mod references;
mod robustness;
mod run;
mod screens;
mod simulate;
mod suite;

use serde_json::Value;
use study::Failure;

fn record(capability: &str, text: &str, inputs: Value) -> Value {
    run::evaluate(capability, run::table(text), &inputs).unwrap()
}

fn refusal(capability: &str, text: &str, inputs: Value) -> Failure {
    run::evaluate(capability, run::table(text), &inputs).map(|_| inputs).unwrap_err()
}

fn fit(text: &str, inputs: Value) -> Value {
    record("model.fit", text, inputs)
}

fn number(record: &Value, pointer: &str) -> f64 {
    record.pointer(pointer).and_then(Value::as_f64).unwrap_or_else(|| panic!("there is no number at {pointer}"))
}

fn keys(map: &Value) -> Vec<&str> {
    map.as_object().unwrap().keys().map(String::as_str).collect()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, relative: f64) {
    assert!((found - expected).abs() <= relative * expected.abs(), "{found} is not {expected}");
}

/// `list` is `notes` or `doubts`.
#[track_caller]
fn assert_says(record: &Value, list: &str, words: &str) {
    assert!(
        record[list].as_array().unwrap().iter().any(|it| it.as_str().unwrap().contains(words)),
        "no {words:?} in {}",
        record[list]
    );
}

#[track_caller]
fn assert_conclusive(record: &Value) {
    assert_eq!(record["doubts"], Value::Array(Vec::new()));
}
