//! Values that were worked out elsewhere: R's and NIST's.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::json;

use crate::simulate::csv;
use crate::suite::Suite;
use crate::{fit, number};

#[test]
fn every_family_and_test_agrees_with_r() {
    let suite: Suite = serde_json::from_str(include_str!("../../../../../tests/data/r-values.json")).unwrap();
    for (kind, tally) in suite.run() {
        assert!(tally.values > 0, "nothing of {kind} is checked");
        assert!(tally.failures.is_empty(), "the largest error is {}:\n{}", tally.worst, tally.failures.join("\n"));
    }
}

#[derive(Deserialize)]
struct Problem {
    formula: String,
    certified: IndexMap<String, f64>,
    header: String,
    rows: IndexMap<String, usize>,
}

#[test]
fn nist_s_linear_and_anova_problems_have_ten_digits() {
    let problems: IndexMap<String, Problem> =
        serde_json::from_str(include_str!("../../../../../tests/data/nist-linear.json")).unwrap();
    assert_eq!(problems.len(), 22);
    for (name, problem) in problems {
        let rows = problem.rows.into_iter().flat_map(|(row, count)| std::iter::repeat_n(row, count));
        let found = fit(&csv(&problem.header, rows), json!({"formula": problem.formula}));
        let error = |(pointer, &certified): (&String, &f64)| {
            (number(&found, pointer) - certified).abs() / if certified == 0.0 { 1.0 } else { certified.abs() }
        };
        let digits = -problem.certified.iter().map(error).fold(1e-15, f64::max).log10();
        println!("{name}: {digits:.1} digits");
        assert!(digits >= 10.0, "{name} has {digits:.1} digits");
    }
}
