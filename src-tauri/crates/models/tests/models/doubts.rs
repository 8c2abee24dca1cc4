//! Each doubt is raised by its fault, and not once the remedy is followed.

use serde_json::{Value, json};
use verdict::Random;

use crate::simulate::*;
use crate::*;

fn linear(text: &str, formula: &str) -> Value {
    fit(text, json!({"formula": formula}))
}

/// The half width of a term's interval, in standard errors.
fn reach(record: &Value, term: &str) -> f64 {
    let [low, high, stderr] =
        ["low", "high", "stderr"].map(|field| number(&record["terms"][term], &format!("/{field}")));
    (high - low) / 2.0 / stderr
}

const SUBJECTS: Units = Units { count: 12, rows: [8, 8], intercept: [0.0, 1.5], slope: [0.5, 0.0] };

#[test]
fn sound_data_are_seldom_doubted_in_any_family() {
    let families = [
        ("gaussian", GAUSSIAN),
        ("binomial", BINARY),
        ("poisson", POISSON),
        ("negative_binomial", OVERDISPERSED),
        ("ordinal", ORDINAL),
        ("cox", SURVIVAL),
    ];
    for (family, draw) in families {
        let inputs =
            json!({"family": family, "formula": if family == "cox" { "Surv(y, event) ~ g + x" } else { "y ~ g + x" }});
        let is_doubted = |&seed: &u64| {
            fit(&rows(&mut Random::new(seed), [30, 40], 0.5, draw), inputs.clone())["doubts"] != json!([])
        };
        let doubted = (0..50).filter(is_doubted).count();
        assert!(doubted <= 5, "{doubted} of 50 {family} fits are doubted");
    }
}

#[test]
fn a_unit_that_the_formula_ignores() {
    let alike = Units { intercept: [0.0, 0.0], ..SUBJECTS }.draw(&mut Random::new(0), GAUSSIAN);
    let declared = fit(&alike, json!({"formula": "y ~ g + x", "codebook": {"u": {"role": "unit"}}}));
    assert_says(&declared, "doubts", "By the codebook \"u\" is the unit");
    assert_eq!(declared["units"], 12);

    let text = SUBJECTS.draw(&mut Random::new(0), GAUSSIAN);
    let unnamed = linear(&text, "y ~ g + x");
    assert_says(&unnamed, "doubts", "Add (1 | u) to the formula");
    assert!(reach(&unnamed, "g") > 4.0);
    assert_conclusive(&fit(&text, json!({"formula": "y ~ g + x + (1 | u)", "codebook": {"u": {"role": "unit"}}})));
    assert_conclusive(&fit(&text, json!({"formula": "y ~ g + x", "unit": "u"})));
}

#[test]
fn a_missing_random_slope() {
    let text = Units { slope: [0.5, 1.5], ..SUBJECTS }.draw(&mut Random::new(0), GAUSSIAN);
    let (without, with) = (linear(&text, "y ~ x + (1 | u)"), linear(&text, "y ~ x + (x | u)"));
    assert_says(&without, "doubts", "Add (x | u) to the formula");
    // They differ by the degree of freedom that the right model spends on its correlation.
    assert_near(number(&without, "/terms/x/high"), number(&with, "/terms/x/high"), 0.04);
    assert_conclusive(&with);
}

#[test]
fn one_animal_in_each_group() {
    let text = Units { count: 2, ..SUBJECTS }.draw(&mut Random::new(0), GAUSSIAN);
    assert_says(&linear(&text, "y ~ g"), "doubts", "lies in a single \"u\"");
}

#[test]
fn residuals_that_form_a_series_but_not_rows_that_were_sorted() {
    let mut values = series(&mut Random::new(0), 100, 0.9);
    let text = |values: &[f64]| csv("g,y", values.iter().enumerate().map(|(row, y)| format!("{},{y}", row / 50)));
    assert_says(&linear(&text(&values), "y ~ g"), "doubts", "residuals are autocorrelated");
    values = series(&mut Random::new(0), 100, 0.0);
    values.chunks_mut(50).for_each(|group| group.sort_by(f64::total_cmp));
    assert_conclusive(&linear(&text(&values), "y ~ g"));
}

#[test]
fn readings_that_only_a_covariate_shows_to_be_of_one_subject() {
    let mut random = Random::new(0);
    let [x, own] = [(); 2].map(|()| series(&mut random, 20, 0.0));
    let text = csv("x,y", (0..120).map(|row| format!("{},{}", x[row % 20], own[row % 20] + random.normal())));
    assert_says(&linear(&text, "y ~ x"), "doubts", "the same values of the predictors");
}

#[test]
fn a_singular_fit() {
    let text = csv("u,y", (0..24).map(|row| format!("{},{}", row / 4, [1, 5, 2, 7][(row + row / 4) % 4])));
    let found = linear(&text, "y ~ (1 | u)");
    assert_says(&found, "doubts", "The fit is singular");
    assert_near(number(&found, "/terms/(Intercept)/df"), 23.0, 1e-6);
}

#[test]
fn no_convergence() {
    // No row differs from the others of its unit, so the residual variance falls without end.
    let text = csv("u,y", (0..24).map(|row| format!("{},{}", row / 4, (row / 4 * 5) % 7)));
    let found = linear(&text, "y ~ (1 | u)");
    assert_eq!(found["converged"], false);
    assert_says(&found, "doubts", "did not converge");
}

#[test]
fn separation_opens_the_interval_of_its_own_term_alone() {
    for (family, outcome) in [("binomial", "y"), ("poisson", "y"), ("negative_binomial", "y"), ("cox", "Surv(time, y)")]
    {
        let mut random = Random::new(0);
        let row = |row: usize| {
            format!(
                "{},{},{}",
                ["a", "b", "c"][row % 3],
                u8::from(row % 3 < 2 && random.uniform() < 0.5),
                random.uniform()
            )
        };
        let found =
            fit(&csv("g,y,time", (0..60).map(row)), json!({"family": family, "formula": format!("{outcome} ~ g")}));
        assert_says(&found, "doubts", "(separation), so \"gc\" can grow");
        assert!(found["terms"]["gc"]["high"].is_null() && found["terms"]["gb"]["high"].is_number(), "{family}");
        assert!(number(&found, "/anova/type_2/g/p") < 0.01, "{family}");
    }
}

#[test]
fn overdispersion() {
    let text = rows(&mut Random::new(0), [40, 40], 2.0, OVERDISPERSED);
    let poisson = fit(&text, json!({"formula": "y ~ g + x", "family": "poisson"}));
    assert_says(&poisson, "doubts", "Use the family negative_binomial");
    assert!(reach(&poisson, "g") > 3.5);
    assert_conclusive(&fit(&text, json!({"formula": "y ~ g + x", "family": "negative_binomial"})));
}

#[test]
fn collinear_terms_but_not_a_number_and_its_square() {
    let mut random = Random::new(0);
    let row = |_| {
        let x = 10.0 + random.normal();
        format!("{x},{},{}", x + 0.05 * random.normal(), x + random.normal())
    };
    let text = csv("x,near,y", (0..60).map(row));
    assert_says(&linear(&text, "y ~ x + near"), "doubts", "\"x\", \"near\" are nearly collinear");
    assert_says(&linear(&text, "y ~ x + I(2 * x)"), "doubts", "\"I(2 * x)\" cannot be estimated");
    assert_conclusive(&linear(&text, "y ~ x + I(x^2)"));
}

#[test]
fn hazards_that_cross() {
    let mut random = Random::new(0);
    let text = csv(
        "g,x,time",
        (0..160).map(|row| {
            format!("{},{},{}", row % 2, random.normal(), exponential(&mut random).powf([2.0, 0.4][row % 2]))
        }),
    );
    let cox = |formula| fit(&text, json!({"formula": formula, "family": "cox"}));
    assert_says(&cox("Surv(time) ~ g + x"), "doubts", "the effect of \"g\" changes with time");
    assert_conclusive(&cox("Surv(time) ~ strata(g) + x"));
    assert_says(&record("groups.survival", &text, json!({"formula": "Surv(time) ~ g"})), "doubts", "not proportional");
}

#[test]
fn uneven_scatter_gives_welch_s_error() {
    let mut random = Random::new(0);
    let text = csv(
        "g,y",
        (0..80).map(|row| {
            format!("{},{}", u8::from(row % 4 == 0), random.normal() * if row % 4 == 0 { 5.0 } else { 1.0 })
        }),
    );
    let found = linear(&text, "y ~ g");
    assert_says(&found, "doubts", "The variances are unequal");
    let welch = verdict::compare(
        &run::table(&text),
        &study::CompareInputs { y: "y".into(), group: "g".into(), ..Default::default() },
    )
    .unwrap();
    assert_near(
        reach(&found, "g") * number(&found, "/terms/g/stderr"),
        (welch.contrasts[0].high - welch.contrasts[0].low) / 2.0,
        0.04,
    );
}

#[test]
fn a_unit_that_decides_the_result() {
    let mut random = Random::new(0);
    let rows = (0..20).map(|_| format!("{},{}", random.normal(), random.normal())).chain(["9,9".to_owned()]);
    assert_says(&linear(&csv("x,y", rows), "y ~ x"), "doubts", "with row 21, and");
}

#[test]
fn rows_lost_unevenly_but_not_evenly() {
    let with_gaps = |is_lost: fn(usize) -> bool| {
        let mut random = Random::new(0);
        linear(
            &csv(
                "g,y",
                (0..80).map(|row| {
                    format!("{},{}", row % 2, if is_lost(row) { String::new() } else { random.normal().to_string() })
                }),
            ),
            "y ~ g",
        )
    };
    assert_says(&with_gaps(|row| row % 4 == 1), "doubts", "50% of those where \"g\" is 1, and 0% of the others");
    let even = with_gaps(|row| row < 20);
    assert_conclusive(&even);
    assert_says(&even, "notes", "20 of 80 rows were excluded");
}

#[test]
fn ordinal_words_need_their_order() {
    let mut random = Random::new(0);
    let text = csv("x,y", (0..60).map(|_| format!("{},{}", random.normal(), ["low", "mid", "high"][random.below(3)])));
    assert_says(&fit(&text, json!({"formula": "y ~ x", "family": "ordinal"})), "doubts", "sorted order");
    let ordered = fit(&text, json!({"formula": "y ~ x", "family": "ordinal", "order": ["low", "mid", "high"]}));
    assert_conclusive(&ordered);
    assert_eq!(keys(&ordered["terms"]), ["x", "low|mid", "mid|high"]);
}
