//! What the classical tests do beyond R's values: units, codebooks, and results that R does not give.

use serde_json::json;
use verdict::Random;

use crate::simulate::{BINARY, GAUSSIAN, Units, csv};
use crate::*;

/// Two departments, of which the second is harder to enter and draws most of group b.
const ADMISSIONS: &str = "admitted,group,department,n\nyes,a,1,80\nno,a,1,40\nyes,b,1,18\nno,b,1,2\n\
                          yes,a,2,6\nno,a,2,24\nyes,b,2,24\nno,b,2,96\n";

#[test]
fn strata_give_each_odds_ratio_and_show_a_reversal() {
    let inputs =
        json!({"outcome": "admitted", "group": "group", "strata": "department", "codebook": {"n": {"role": "count"}}});
    let found = record("groups.counts", ADMISSIONS, inputs);
    assert_eq!(found["cases"], 290);
    assert_near(number(&found, "/strata/1/odds_ratio/value"), 4.5, 1e-12);
    assert_near(number(&found, "/strata/2/odds_ratio/value"), 1.0, 1e-12);
    assert_near(number(&found, "/pooled/odds_ratio/value"), (42.0 / 98.0) / (86.0 / 64.0), 1e-12);
    assert_near(number(&found, "/pooled/risk_difference/value"), 0.3 - 86.0 / 150.0, 1e-12);
    // By statsmodels: StratifiedTable.test_equal_odds(adjust=True).
    assert_near(number(&found, "/homogeneity/statistic"), 2.860929829, 1e-8);
    assert_says(&found, "notes", "Simpson's paradox");
    assert_conclusive(&found);
}

#[test]
fn small_counts_get_an_exact_test_unasked_and_a_doubt_if_chi_squared_is_asked_for() {
    let text = "y,g,n\nno,a,4\nyes,a,0\nno,b,0\nyes,b,4\n";
    let found = record("groups.counts", text, json!({"outcome": "y", "group": "g", "count": "n"}));
    assert_near(number(&found, "/p"), 2.0 / 70.0, 1e-12);
    assert!(found["odds_ratio"]["high"].is_null() && number(&found, "/odds_ratio/low") > 1.0);
    assert_says(
        &record("groups.counts", text, json!({"outcome": "y", "group": "g", "count": "n", "test": "chi_squared"})),
        "doubts",
        "Use the test fisher",
    );
    // Of the 81 ways to put four cases into three classes, three put all into one.
    let shares =
        record("groups.counts", "y\na\na\na\na\n", json!({"outcome": "y", "expected": {"a": 1, "b": 1, "c": 1}}));
    assert_near(number(&shares, "/p"), 3.0 / 81.0, 1e-12);
}

#[test]
fn a_table_too_large_to_list_is_drawn_at_random() {
    let mut random = Random::new(0);
    let text = csv("y,g", (0..700).map(|_| format!("{},{}", random.below(5), random.below(5))));
    let [exact, usual] = ["fisher", "chi_squared"]
        .map(|test| record("groups.counts", &text, json!({"outcome": "y", "group": "g", "test": test})));
    assert_says(&exact, "notes", "Monte Carlo");
    assert!((number(&exact, "/p") - number(&usual, "/p")).abs() < 0.03);
}

#[test]
fn ties_in_a_small_sample_are_counted_exactly() {
    // Of the 20 ways to deal these six values, one gives the second group so high a rank sum.
    let found =
        record("table.test", "g,y\na,1\nb,3\na,1\nb,3\na,2\nb,4\n", json!({"test": "ranks", "y": "y", "group": "g"}));
    assert_near(number(&found, "/p"), 0.1, 1e-12);
    assert_eq!((&found["estimate"]["value"], &found["estimate"]["low"]), (&json!(2.0), &json!(null)));
}

#[test]
fn a_unit_counts_once_and_one_that_is_ignored_is_doubted() {
    let units = Units { count: 10, rows: [8, 8], intercept: [0.0, 2.0], slope: [0.0, 0.0] };
    let text = units.draw(&mut Random::new(0), GAUSSIAN);
    assert_says(&record("table.test", &text, json!({"test": "mean", "y": "y"})), "doubts", "Name it as the unit");
    let declared = record("table.test", &text, json!({"test": "mean", "y": "y", "codebook": {"u": {"role": "unit"}}}));
    assert_eq!((&declared["df"], &declared["units"], &declared["rows"]), (&json!(9.0), &json!(10), &json!(80)));
    assert_conclusive(&declared);
    assert_eq!(record("table.test", &text, json!({"test": "ranks", "y": "y", "group": "g"}))["units"], 10);
    let binary = units.draw(&mut Random::new(0), BINARY);
    assert_says(
        &record("groups.counts", &binary, json!({"outcome": "y", "group": "g"})),
        "doubts",
        "share a value of \"u\"",
    );
}

#[test]
fn equivalence_is_shown_just_where_the_90_percent_interval_lies_within_the_margin() {
    let mut random = Random::new(0);
    let text = csv("g,y", (0..40).map(|row| format!("{},{}", ["old", "new"][row % 2], random.normal())));
    let with = |margin: f64| {
        record(
            "table.test",
            &text,
            json!({"test": "equivalence", "y": "y", "group": "g", "control": "old", "margin": margin}),
        )["contrasts"]["new - old"]
            .clone()
    };
    let reach = number(&with(1.0), "/high").max(-number(&with(1.0), "/low"));
    assert_eq!([with(0.99 * reach), with(1.01 * reach)].map(|found| found["equivalent"] == true), [false, true]);
}

#[test]
fn survival_curves_carry_their_labels_their_numbers_at_risk_and_no_guess_beyond_the_data() {
    let text = "t,dead,arm\n2,1,1\n4,0,1\n6,1,1\n10,0,1\n3,1,2\n5,1,2\n7,1,2\n9,1,2\n";
    let inputs = json!({"formula": "Surv(t, dead) ~ arm", "times": [6, 20], "codebook": {"arm": {"levels": {"1": "drug", "2": "placebo"}}}});
    let found = record("groups.survival", text, inputs);
    let drug = &found["curves"]["arm=1"];
    assert_eq!(
        (&drug["label"], &drug["survival"]["6"]["value"], &drug["survival"]["20"]["value"]),
        (&json!("drug"), &json!(0.375), &json!(null))
    );
    assert_eq!(drug["at_risk"], json!({"0": 4, "2": 4, "4": 3, "6": 2, "8": 1, "10": 1}));
    assert_eq!(found["curves"]["arm=2"]["median"]["value"], 6.0);
    assert_eq!(found["plots"][0]["layers"][1]["x"], json!([4.0, 10.0]));
}
