//! How a formula, a codebook and the other inputs are read, and what is refused.

use std::cell::Cell;

use serde_json::json;
use study::{Code, Failure, ModelInputs};
use verdict::Random;

use crate::simulate::{BINARY, Units, csv};
use crate::*;

fn sample() -> String {
    let mut random = Random::new(1);
    let row = |row: usize| {
        let (x, kind) = (1.0 + 4.0 * random.uniform(), ["B", "a", "C"][random.below(3)]);
        format!(
            "{},{x},{},{kind},{},{},{}",
            x + random.normal(),
            1 + row % 2,
            100_000 * (1 + row / 2 % 2),
            random.below(3),
            row % 8
        )
    };
    csv("y,x,sex,kind,body mass,score,u", (0..64).map(row))
}

#[test]
fn terms_have_r_s_names_and_order() {
    for (terms, names) in [
        ("kind:x + x + kind", "(Intercept) x kindC kinda kindC:x kinda:x"),
        ("0 + kind + factor(sex)", "kindB kindC kinda factor(sex)2"),
        ("x:kind", "(Intercept) x:kindB x:kindC x:kinda"),
        ("factor(sex)/x", "(Intercept) factor(sex)2 factor(sex)1:x factor(sex)2:x"),
        ("(x + sex + score)^2 - x:sex - 1", "x sex score x:score sex:score"),
        (
            "I(x**2/-2)+I(sex==2)+poly(score,2,raw=TRUE)",
            "(Intercept) I(x^2/-2) I(sex==2)TRUE poly(score,2,raw=TRUE)1 poly(score,2,raw=TRUE)2",
        ),
        (
            "factor(`body mass`) + relevel(kind, ref = 'a')",
            "(Intercept) factor(`bodymass`)2e+05 relevel(kind,ref=\"a\")B relevel(kind,ref=\"a\")C",
        ),
    ] {
        let found = fit(&sample(), json!({"formula": format!("y ~ {terms}")}));
        assert_eq!(keys(&found["terms"]).iter().map(|name| name.replace(' ', "")).collect::<Vec<_>>().join(" "), names);
    }
}

#[test]
fn a_term_has_exactly_the_fields_of_the_interface() {
    let linear = fit(&sample(), json!({"formula": "y ~ x"}));
    assert_eq!(keys(&linear["terms"]["x"]), ["value", "stderr", "low", "high", "p", "df"]);
    assert_eq!((&linear["rows"], &linear["units"]), (&json!(64), &json!(64)));
    let counted = fit(&sample(), json!({"formula": "score ~ x + (1 | u)", "family": "poisson"}));
    assert_eq!(keys(&counted["terms"]["x"]), ["value", "stderr", "low", "high", "p"]);
    assert_eq!((&counted["units"], &counted["unit"], &counted["ratio_of"]), (&json!(8), &json!("u"), &json!("rate")));
    assert_near(number(&counted, "/ratios/x/high"), number(&counted, "/terms/x/high").exp(), 1e-12);
}

#[test]
fn the_codebook_makes_a_number_a_factor_and_its_labels_are_only_shown() {
    let codebook = json!({"sex": {"role": "category", "levels": {"1": "male", "2": "female"}}, "y": {"label": "Mass", "units": "g"}});
    let found = fit(&sample(), json!({"formula": "y ~ sex", "codebook": codebook, "means": [{"of": "sex"}]}));
    assert_eq!(keys(&found["terms"]), ["(Intercept)", "sex2"]);
    assert_eq!(found["means"][0]["groups"][0]["contrasts"]["2 - 1"]["label"], "female - male");
    assert_eq!(
        (&found["plots"][0]["categories"], &found["plots"][0]["y"]),
        (&json!(["male", "female"]), &json!("Mass (g)"))
    );
    assert_near(
        number(&found, "/standardised/sex2"),
        number(&found, "/terms/sex2/value") / number(&found, "/residual_sd"),
        1e-12,
    );
    let reversed = fit(&sample(), json!({"formula": "y ~ sex", "codebook": codebook, "reference": {"sex": "female"}}));
    assert_near(number(&reversed, "/terms/sex1/value"), -number(&found, "/terms/sex2/value"), 1e-12);
}

#[test]
fn a_standardised_slope_is_the_correlation() {
    let slope = number(&fit(&sample(), json!({"formula": "y ~ x"})), "/standardised/x");
    assert_near(
        slope,
        number(&record("table.test", &sample(), json!({"test": "pearson", "y": "y", "x": "x"})), "/estimate/value"),
        1e-12,
    );
}

#[test]
fn a_row_stands_for_as_many_cases_as_its_count_and_only_once() {
    let (text, codebook) = ("g,y,n\na,0,30\na,1,10\nb,0,20\nb,1,40\n", json!({"n": {"role": "count"}}));
    for weights in [None, Some("n")] {
        let found =
            fit(text, json!({"formula": "y ~ g", "family": "binomial", "weights": weights, "codebook": codebook}));
        assert_eq!(found["rows"], 100);
        assert_near(number(&found, "/ratios/gb/value"), 6.0, 1e-7);
        assert_near(number(&found, "/terms/gb/stderr"), (1.0 / 30.0 + 0.1 + 0.05 + 0.025f64).sqrt(), 1e-4);
        assert_conclusive(&found);
    }
}

#[test]
fn what_cannot_be_fitted_is_refused_with_its_cause() {
    let deep = format!("y ~ {}x{}", "(".repeat(500), ")".repeat(500));
    for (formula, family, words) in [
        ("y ~ x +", "gaussian", "at character 8"),
        ("y ~ system('ls')", "gaussian", "cannot use system"),
        ("y ~ x; q()", "gaussian", "at character 6"),
        (&deep, "gaussian", "too many parts"),
        ("y ~ mass", "gaussian", "no column \"mass\""),
        ("y ~ x^2", "gaussian", "is only x"),
        ("1 ~ x", "gaussian", "names no column"),
        ("y ~ x + y", "gaussian", "should explain"),
        ("kind ~ x", "gaussian", "does not hold numbers"),
        ("y ~ log(score)", "gaussian", "no usable value in row"),
        ("y ~ poly(score, 3)", "gaussian", "3 different values"),
        ("y ~ I(kind == 'b')", "gaussian", "has no value \"b\""),
        ("y ~ x * (1 | u)", "gaussian", "cannot stand there"),
        ("y ~ (1 | x)", "gaussian", "64 levels in 64 rows"),
        ("y ~ factor(x)", "gaussian", "cannot determine"),
        ("y ~ x + strata(sex)", "gaussian", "Only a Cox model"),
        ("y ~ x", "poisson", "no count"),
        ("score ~ x", "binomial", "has 3"),
        ("x ~ sex", "cox", "go together"),
        ("Surv(x, score) ~ sex", "cox", "is not coded"),
        ("Surv(x, sex) ~ y + (1 | u)", "cox", "no random effects"),
    ] {
        let failure = refusal("model.fit", &sample(), json!({"formula": formula, "family": family}));
        assert!(failure.code == Code::InvalidContract && failure.message.contains(words), "{formula}: {failure}");
    }
    let censored = json!({"formula": "x ~ kind", "codebook": {"x": {"role": "time"}, "sex": {"role": "event"}}});
    assert!(refusal("model.fit", &sample(), censored).hint.contains("Surv(time, event)"));
    assert!(
        refusal("model.fit", &sample(), json!({"formula": "y ~ sex", "reference": {"sex": 2}}))
            .message
            .contains("no factor")
    );
}

/// Tiny tables with gaps, constants and huge values, under random formulas and every capability that takes a table.
#[test]
fn no_input_panics() {
    const TERMS: [&str; 14] = [
        "1",
        "0",
        "b",
        "c",
        "factor(b)",
        "b:c",
        "d",
        "log(b)",
        "poly(c, 2)",
        "ns(c, 2)",
        "(1 | d)",
        "(b | d)",
        "offset(b)",
        "strata(d)",
    ];
    const FAMILIES: [[&str; 2]; 7] = [
        ["gaussian", "a"],
        ["binomial", "a > 1"],
        ["binomial", "cbind(a, e)"],
        ["poisson", "a"],
        ["negative_binomial", "a"],
        ["ordinal", "a"],
        ["cox", "Surv(a, e > 0)"],
    ];
    let mut fitted = 0;
    for seed in 0..400 {
        let mut random = Random::new(seed);
        let (rows, kinds) = (1 + random.below(24), 1 + random.below(8));
        let mut cell = || ["1", "2", "0", "3", "7", "", "0.5", "1e90"][random.below(kinds)];
        let text =
            csv("a,b,c,d,e", (0..rows).map(|_| format!("{},{},{},k{},{}", cell(), cell(), cell(), cell(), cell())));
        let (terms, [family, outcome]) =
            ([(); 2].map(|()| TERMS[random.below(TERMS.len())]).join(" + "), FAMILIES[random.below(7)]);
        let (formula, group) = (format!("{outcome} ~ {terms}"), [None, Some("d")][random.below(2)]);
        let test = ["mean", "ranks", "spearman", "kendall", "pearson"][random.below(5)];
        for (capability, inputs) in [
            ("model.fit", json!({"formula": formula, "family": family, "weights": group.map(|_| "e")})),
            (
                "model.fit",
                json!({"formula": format!("{formula} + d"), "family": family, "means": [{"of": "d", "control": group.map(|_| "k1")}]}),
            ),
            ("robustness", json!({"formula": formula, "family": family, "unit": group})),
            ("model.screen", json!({"formula": format!(". ~ {terms}"), "family": family})),
            ("groups.survival", json!({"formula": format!("Surv(a, e > 0) ~ {terms}"), "times": [1]})),
            (
                "groups.counts",
                json!({"outcome": "a", "group": group.map(|_| "b"), "strata": group.filter(|_| rows % 2 == 0)}),
            ),
            ("table.test", json!({"test": test, "y": "a", "x": group.map(|_| "b")})),
            ("table.test", json!({"test": "ranks", "y": "a", "group": "b", "unit": group, "paired": group.is_some()})),
        ] {
            let outcome = std::panic::catch_unwind(|| run::evaluate(capability, run::table(&text), &inputs).is_ok());
            fitted += usize::from(outcome.unwrap_or_else(|_| panic!("{capability} {inputs} panics on\n{text}")));
        }
    }
    assert!(fitted > 600, "only {fitted} were carried out");
}

#[test]
fn a_fit_stops_at_whichever_step_it_is_told_to() {
    let table = run::table(
        &Units { count: 8, rows: [9, 9], intercept: [0.0, 1.0], slope: [0.5, 0.0] }.draw(&mut Random::new(0), BINARY),
    );
    let inputs: ModelInputs =
        serde_json::from_value(json!({"formula": "y ~ x + (1 | u)", "family": "binomial"})).unwrap();
    let stopped = Failure::new(Code::JobStopped, "It was stopped.", "Start it again.");
    let stopping_after = |steps: usize| {
        let asked = Cell::new(0);
        let outcome = models::fit_model(&table, &inputs, &|| {
            if asked.replace(asked.get() + 1) < steps { Ok(()) } else { Err(stopped.clone()) }
        });
        (outcome.err(), asked.get())
    };
    let (failure, steps) = stopping_after(usize::MAX);
    assert!(failure.is_none() && steps > 20);
    (0..steps).for_each(|step| assert_eq!(stopping_after(step).0.as_ref(), Some(&stopped)));
}

#[test]
fn an_effect_plot_weighs_another_factors_levels_as_the_data_do() {
    let rows = (0..40).map(|row| {
        format!("{},{},{}\n", row % 2, u8::from(row < 4), row % 2 + if row < 4 { 50 } else { 0 } + row / 2 % 2)
    });
    let found = fit(&format!("arm,rare,y\n{}", rows.collect::<String>()), json!({"formula": "y ~ arm + rare"}));
    assert_near(number(&found, "/plots/0/layers/1/y/0"), 5.5, 1e-9);
}
