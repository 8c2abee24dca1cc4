//! Screens of many outcomes, and power by simulation.

use serde_json::{Value, json};
use verdict::Random;

use crate::simulate::{csv, series};
use crate::*;

/// Of 200 outcomes of 16 samples, the first 20 are raised in the second group. Every seventh has a gap.
fn cells(shared_by_four: f64) -> Vec<Vec<String>> {
    let mut random = Random::new(0);
    let outcome =
        |outcome: usize| {
            let (common, own) = (series(&mut random, 4, 0.0), series(&mut random, 16, 0.0));
            let value =
                |row: usize| 4.0 * f64::from(outcome < 20 && row >= 8) + shared_by_four * common[row / 4] + own[row];
            (0..16)
                .map(|row| {
                    if outcome.is_multiple_of(7) && row == outcome % 16 {
                        String::new()
                    } else {
                        value(row).to_string()
                    }
                })
                .collect()
        };
    (0..200).map(outcome).collect()
}

fn wide(cells: &[Vec<String>], label: fn(usize) -> String) -> String {
    let names: Vec<String> = (0..cells.len()).map(|outcome| format!("o{outcome}")).collect();
    let row = |row: usize| {
        format!(
            "{},{},{}",
            ["a", "b"][row / 8],
            label(row),
            cells.iter().map(|it| it[row].as_str()).collect::<Vec<_>>().join(",")
        )
    };
    csv(&format!("g,name,{}", names.join(",")), (0..16).map(row))
}

#[test]
fn a_screen_finds_the_planted_outcomes_and_gives_each_what_its_own_model_would() {
    let cells = cells(0.0);
    let text = wide(&cells, |row| format!("s{row}"));
    let found = record("model.screen", &text, json!({"formula": ". ~ g"}));
    assert!(keys(&found["outcomes"])[..20].iter().all(|name| name[1..].parse::<usize>().unwrap() < 20));
    assert!((20.0..=23.0).contains(&number(&found, "/discoveries")));
    assert_eq!((&found["term"], &found["plots"][0]["title"]), (&json!("gb"), &json!("Volcano plot")));
    assert_conclusive(&found);
    for name in ["o0", "o1", "o70"] {
        assert_eq!(
            found["outcomes"][name]["estimate"],
            fit(&text, json!({"formula": format!("{name} ~ g")}))["terms"]["gb"]
        );
    }
    let long = cells.iter().enumerate().flat_map(|(at, cells)| {
        cells.iter().enumerate().map(move |(row, y)| format!("o{at},{},{y}", ["a", "b"][row / 8]))
    });
    assert_eq!(
        record("model.screen", &csv("gene,g,y", long), json!({"formula": "y ~ g", "by": "gene"}))["outcomes"],
        found["outcomes"]
    );
}

#[test]
fn a_screen_counts_samples_of_one_culture_once() {
    let found =
        record("model.screen", &wide(&cells(3.0)[20..], |row| format!("c{}", row / 4)), json!({"formula": ". ~ g"}));
    assert_eq!(found["discoveries"], 0);
    assert_says(&found, "doubts", "share a value of \"name\"");
}

#[test]
fn an_outcome_that_cannot_be_tested_does_not_end_a_screen() {
    let found = record(
        "model.screen",
        "g,some,none,odd\na,1,0,1\na,3,0,2.5\nb,9,0,1\nb,12,0,1\n",
        json!({"formula": ". ~ g", "family": "poisson"}),
    );
    assert_eq!((&found["tested"], &found["outcomes"]["none"]["p"]), (&json!(1), &json!(null)));
    assert_says(&found["outcomes"]["odd"], "doubts", "no count");
}

fn power(mut inputs: Value) -> Value {
    (inputs["between"], inputs["simulations"]) = (json!({"arm": ["placebo", "drug"]}), json!(400));
    record("model.power", "none\n", inputs)
}

#[track_caller]
fn assert_power(found: &Value, units: usize, expected: f64) {
    let power = number(found, &format!("/sizes/{units}/power/value"));
    assert!((power - expected).abs() < 0.07, "the power is {power}, and not {expected}");
}

#[test]
fn the_size_of_a_t_test_is_the_textbook_s() {
    // R's power.t.test(delta = 1, power = 0.8) gives 16.7 units in each group.
    let inputs = json!({"formula": "y ~ arm", "coefficients": {"armdrug": 1}, "sd": 1});
    let found = power(inputs.clone());
    assert!((15.0..=19.0).contains(&number(&found, "/units_needed")));
    assert_eq!(found, power(inputs));
}

#[test]
fn power_agrees_with_the_formulas_of_other_designs() {
    // The units' means have a variance of 0.75 + 1 / 4, so this is the t-test of 17 units again.
    let repeated = json!({
        "formula": "y ~ arm + week + (1 | unit)", "within": {"week": [1, 2, 3, 4]}, "coefficients": {"armdrug": 1}, "sd": 1,
        "unit_sd": {"(Intercept)": 0.75f64.sqrt()}, "units": [17],
    });
    assert_power(&power(repeated), 17, 0.807);
    // Each has a coefficient of 2.8 standard errors, by the usual formula for its variance.
    for (mut inputs, units) in [
        (
            json!({"family": "cox", "formula": "Surv(y, event) ~ arm", "coefficients": {"armdrug": 0.5}, "event_share": 0.5}),
            106,
        ),
        (json!({"family": "binomial", "coefficients": {"(Intercept)": -0.4, "armdrug": 0.8}}), 102),
        (json!({"family": "poisson", "coefficients": {"(Intercept)": 5, "armdrug": 0.05}}), 41),
        (json!({"family": "negative_binomial", "theta": 2, "coefficients": {"(Intercept)": 2, "armdrug": 0.5}}), 38),
        (json!({"family": "ordinal", "shares": [0.4, 0.3, 0.3], "coefficients": {"armdrug": 0.8}}), 83),
    ] {
        inputs["units"] = json!([units]);
        inputs.as_object_mut().unwrap().entry("formula").or_insert(json!("y ~ arm"));
        assert_power(&power(inputs), units, 0.79);
    }
}

#[test]
fn a_plan_that_ignores_its_units_is_doubted_and_a_wrong_name_refused() {
    let inputs = json!({"formula": "y ~ arm", "within": {"week": [1, 2, 3]}, "coefficients": {"armdrug": 2}, "sd": 1, "units": [6]});
    assert_says(&power(inputs), "doubts", "(1 | unit)");
    let inputs = json!({"formula": "y ~ arm", "between": {"arm": ["a", "b"]}, "coefficients": {"arm": 1}, "sd": 1});
    assert!(refusal("model.power", "none\n", inputs).hint.contains("armb"));
}
