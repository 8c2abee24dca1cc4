//! Findings under other reasonable analyses.

use serde_json::json;
use verdict::Random;

use crate::simulate::{GAUSSIAN, SURVIVAL, Units, csv, rows};
use crate::*;

#[test]
fn a_plain_finding_holds_and_its_range_is_that_of_real_refits() {
    let text =
        Units { count: 8, rows: [4, 7], intercept: [0.0, 2.0], slope: [2.0, 0.0] }.draw(&mut Random::new(0), GAUSSIAN);
    let inputs = json!({"formula": "y ~ x + (1 | u)"});
    let found = record("robustness", &text, inputs.clone());
    assert_eq!(
        found["alternatives"],
        json!([
            "without each of the 8 units in turn",
            "with cluster-robust standard errors",
            "with the outcome in ranks"
        ])
    );
    assert_eq!((&found["terms"]["x"]["holds"], &found["terms"]["x"]["tried"]), (&json!(true), &json!(10)));
    assert_conclusive(&found);
    let without =
        |unit| text.lines().filter(|line| !line.starts_with(&format!("{unit},"))).collect::<Vec<_>>().join("\n");
    let (least, greatest) =
        verdict::extent((1..=8).map(|unit| number(&fit(&without(unit), inputs.clone()), "/terms/x/value")));
    assert_near(number(&found, "/terms/x/value_range/0"), least, 1e-8);
    assert_near(number(&found, "/terms/x/value_range/1"), greatest, 1e-8);
}

#[test]
fn the_covariate_that_a_finding_needs_is_named() {
    let mut random = Random::new(0);
    let row = |row: usize| {
        let size = random.normal();
        format!("{},{size},{}", ["a", "b", "c"][row % 3], (row % 3) as f64 + 30.0 * size + 0.5 * random.normal())
    };
    let found = record("robustness", &csv("g,size,y", (0..45).map(row)), json!({"formula": "y ~ g + size"}));
    let last = found["effects"]["g"]["overturned_by"].as_array().unwrap().last().unwrap();
    assert_eq!((&last["name"], &found["terms"]["size"]["holds"]), (&json!("without the covariate size"), &json!(true)));
    assert_says(&found, "doubts", "The type II test of g is not significant");
}

#[test]
fn a_large_table_has_only_its_most_influential_units_left_out_and_an_outlier_is_among_them() {
    let text = rows(&mut Random::new(0), [1500, 1500], 0.0, SURVIVAL) + "0,60,2.5,0\n";
    let found = record("robustness", &text, json!({"formula": "Surv(y, event) ~ g + x", "family": "cox"}));
    assert!(found["units"] == 3001 && number(&found, "/units_left_out") < 1000.0);
    assert!(number(&found, "/terms/x/value") < 0.2 && number(&found, "/terms/x/value_range/1") > 0.4);
}
