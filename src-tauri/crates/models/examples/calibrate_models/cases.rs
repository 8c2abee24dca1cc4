//! The cases. No table has a codebook, and no column a name that means anything.

use serde_json::{Value, json};
use verdict::Random;

use crate::Case;
use crate::simulate::*;

fn case(
    name: &str,
    capability: &'static str,
    inputs: Value,
    table: impl Fn(&mut Random) -> String + Sync + 'static,
) -> Case {
    Case { name: name.to_owned(), capability, inputs, table: Box::new(table), intervals: Vec::new(), nulls: Vec::new() }
}

impl Case {
    fn covering(self, intervals: &[(&'static str, f64)]) -> Self {
        Self { intervals: intervals.to_vec(), ..self }
    }

    fn claiming(self, nulls: &[&'static str]) -> Self {
        Self { nulls: nulls.to_vec(), ..self }
    }
}

fn model(name: &str, family: &str, terms: &str, table: impl Fn(&mut Random) -> String + Sync + 'static) -> Case {
    let outcome = if family == "cox" { "Surv(y, event)" } else { "y" };
    let inputs = json!({"family": family, "formula": format!("{outcome} ~ {terms}")});
    case(name, "model.fit", inputs, table).claiming(&["/terms/g/p"])
}

fn plain(name: &str, family: &str, sizes: [usize; 2], intercept: f64, draw: Draw) -> Case {
    model(name, family, "g + x", move |random| rows(random, sizes, intercept, draw))
        .covering(&[("/terms/g", 0.0), ("/terms/x", 0.5)])
}

const fn units(count: usize, rows: [usize; 2], intercept: [f64; 2], slope_sd: f64) -> Units {
    Units { count, rows, intercept, slope: [0.0, slope_sd] }
}

fn repeated(name: &str, family: &str, terms: &str, units: Units, draw: Draw) -> Case {
    model(name, family, terms, move |random| units.draw(random, draw)).claiming(&["/terms/g/p", "/terms/x/p"])
}

fn mixed(name: &str, family: &str, varying: &str, units: Units, draw: Draw) -> Case {
    let units = Units { slope: [0.5, units.slope[1]], ..units };
    let case = repeated(name, family, &format!("g + x + ({varying} | u)"), units, draw);
    case.covering(&[("/terms/g", 0.0), ("/terms/x", 0.5)]).claiming(&["/terms/g/p"])
}

/// The interval of x, which varies within the units, may not be narrower than R's, and so covers too often.
fn over_units(mut case: Case) -> Case {
    case.inputs["unit"] = json!("u");
    case.covering(&[("/terms/g", 0.0)])
}

/// Groups `g` of these sizes that do not differ.
fn groups(
    sizes: &'static [usize],
    draw: impl Fn(&mut Random, usize) -> String + Sync,
) -> impl Fn(&mut Random) -> String + Sync {
    move |random| {
        let members = sizes.iter().enumerate().flat_map(|(group, &size)| std::iter::repeat_n(group, size));
        csv("g,y,event", members.map(|group| format!("{group},{}", draw(random, group))))
    }
}

fn contrasts(name: &str, family: &str, means: Value, sizes: &'static [usize], draw: Draw) -> Case {
    let mut case = model(name, family, "factor(g)", groups(sizes, move |random, _| draw(random, 0.0)));
    case.inputs["means"] = json!([means]);
    case.claiming(&["/anova/type_2/factor(g)/p", "/means/0/groups/0/contrasts/*/adjusted_p"])
}

fn crossed(random: &mut Random) -> String {
    let [subjects, items] = [12, 8].map(|count| series(random, count, 0.0));
    let cells = (0..96).map(|cell| (cell / 8, cell % 8));
    csv("u,v,g,y", cells.map(|(u, v)| format!("{u},{v},{},{}", v % 2, subjects[u] + 0.7 * items[v] + random.normal())))
}

/// Two mice in each of `cages`, with three rows each. With `anew`, each group numbers its cages from 1.
fn caged(cages: usize, anew: bool) -> impl Fn(&mut Random) -> String + Sync {
    move |random| {
        let [of_cage, of_mouse] = [cages, 2 * cages].map(|count| series(random, count, 0.0));
        let row = |row: usize| {
            let (cage, mouse) = (row / 6, row / 3);
            let y = of_cage[cage] + 0.7 * of_mouse[mouse] + random.normal();
            format!("{},{},{y}", if anew { format!("{},0", cage / 2 + 1) } else { format!("{cage},{mouse}") }, cage % 2)
        };
        csv("v,u,g,y", (0..6 * cages).map(row))
    }
}

fn pairs(count: usize, value: fn(&mut Random) -> f64) -> impl Fn(&mut Random) -> String + Sync {
    move |random| csv("x,y", (0..count).map(|_| format!("{},{}", value(random), value(random))))
}

fn curves(random: &mut Random) -> String {
    let points = (0..2).flat_map(|group| [0.1, 0.2, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0].map(|x| (group, x)));
    csv(
        "g,x,y",
        points
            .map(|(g, x)| format!("{g},{x},{}", (100.0 + 30.0 * f64::from(g)) * x / (1.0 + x) + 4.0 * random.normal())),
    )
}

/// 50 outcomes of noise, in a long table.
fn screen(name: &str, family: &str, sizes: [usize; 2], draw: Draw) -> Case {
    let cells = move || {
        (0..50).flat_map(move |outcome| (0..sizes[0] + sizes[1]).map(move |row| (outcome, u8::from(row >= sizes[0]))))
    };
    let table = move |random: &mut Random| {
        csv("k,g,y,event", cells().map(|(outcome, g)| format!("{outcome},{g},{}", draw(random, 2.0))))
    };
    case(name, "model.screen", json!({"formula": "y ~ g", "by": "k", "family": family}), table)
        .claiming(&["/outcomes/*/q"])
}

pub fn rightly_modelled() -> Vec<Case> {
    let binary = |intercept: f64| move |random: &mut Random, _| BINARY(random, intercept);
    let values = |name, inputs, table: Box<dyn Fn(&mut Random) -> String + Sync>| {
        case(name, "table.test", inputs, table).claiming(&["/p"])
    };
    let skewed = |random: &mut Random, _| format!("{},1", random.normal().exp());
    let logs = json!({"formula": "Surv(y, event) ~ g", "times": [0.5]});
    let kinetics = json!({"formula": "a * x / (k + x)", "y": "y", "group": "g", "start": {"a": 100, "k": 1}});
    vec![
        plain("Gaussian, 3 and 3 rows", "gaussian", [3, 3], 0.0, GAUSSIAN),
        plain("Gaussian, 8 and 40 rows", "gaussian", [8, 40], 0.0, GAUSSIAN),
        contrasts("Gaussian, five groups of 4 to 8; Tukey", "gaussian", json!({"of": "g"}), &[4, 8, 6, 5, 8], GAUSSIAN),
        contrasts("The same; Dunnett", "gaussian", json!({"of": "g", "control": 1}), &[4, 8, 6, 5, 8], GAUSSIAN),
        plain("Binomial, 20 and 20 rows", "binomial", [20, 20], 0.0, BINARY),
        plain("Binomial, 150 and 150 rows with 5% events", "binomial", [150, 150], -3.0, BINARY),
        contrasts(
            "Binomial, four groups of 12; Holm",
            "binomial",
            json!({"of": "g", "adjustment": "holm"}),
            &[12; 4],
            BINARY,
        ),
        plain("Poisson, 6 and 6 rows", "poisson", [6, 6], 1.5, POISSON),
        plain("Poisson, 60 and 60 rows with a mean of 0.2", "poisson", [60, 60], -1.7, POISSON),
        plain("Negative binomial, 6 and 6 rows", "negative_binomial", [6, 6], 2.0, OVERDISPERSED),
        plain(
            "Negative binomial, 15 and 60 rows with a mean of 0.7",
            "negative_binomial",
            [15, 60],
            -0.5,
            OVERDISPERSED,
        ),
        plain("Ordinal, 12 and 12 rows", "ordinal", [12, 12], 0.0, ORDINAL),
        plain("Ordinal, 60 and 60 rows, most in the lowest class", "ordinal", [60, 60], -2.5, ORDINAL),
        plain("Cox, 12 and 12 rows", "cox", [12, 12], 0.5, SURVIVAL),
        plain("Cox, 150 and 150 rows with 5% events", "cox", [150, 150], -3.0, SURVIVAL),
        contrasts("Cox, four groups of 10; Tukey", "cox", json!({"of": "g"}), &[10; 4], SURVIVAL),
        over_units(repeated(
            "Cox, 12 units of 6 rows, as `unit`",
            "cox",
            "g + x",
            units(12, [6, 6], [0.5, 0.7], 0.0),
            SURVIVAL,
        )),
        over_units(repeated(
            "Ordinal, 12 units of 6 rows, as `unit`",
            "ordinal",
            "g + x",
            units(12, [6, 6], [0.0, 1.0], 0.0),
            ORDINAL,
        )),
        mixed("Mixed, 6 units of 2 to 8 rows", "gaussian", "1", units(6, [2, 8], [0.0, 1.0], 0.0), GAUSSIAN),
        mixed("Mixed, 6 units of 6 rows with slopes", "gaussian", "x", units(6, [6, 6], [0.0, 1.0], 0.7), GAUSSIAN),
        mixed(
            "Mixed, 20 units of 3 to 8 rows with slopes",
            "gaussian",
            "x",
            units(20, [3, 8], [0.0, 1.0], 0.7),
            GAUSSIAN,
        ),
        model("Mixed, 12 subjects crossed with 8 items", "gaussian", "g + (1 | u) + (1 | v)", crossed)
            .covering(&[("/terms/g", 0.0)]),
        model("Mixed, mice in 6 cages", "gaussian", "g + (1 | v/u)", caged(6, false)).covering(&[("/terms/g", 0.0)]),
        mixed("Mixed binomial, 8 units of 15 rows", "binomial", "1", units(8, [15, 15], [0.0, 1.0], 0.0), BINARY),
        mixed(
            "Mixed binomial, 40 units of 8 rows with 10% events",
            "binomial",
            "1",
            units(40, [8, 8], [-2.6, 1.0], 0.0),
            BINARY,
        ),
        mixed("Mixed Poisson, 6 units of 4 to 8 rows", "poisson", "1", units(6, [4, 8], [1.5, 0.5], 0.0), POISSON),
        mixed(
            "Mixed Poisson, 10 units of 8 rows with slopes",
            "poisson",
            "x",
            units(10, [8, 8], [1.5, 0.5], 0.4),
            POISSON,
        ),
        mixed(
            "Mixed negative binomial, 8 units of 6 rows",
            "negative_binomial",
            "1",
            units(8, [6, 6], [2.0, 0.6], 0.0),
            OVERDISPERSED,
        ),
        case(
            "Log-rank, 10 and 40 rows; a median, and survival at one time",
            "groups.survival",
            logs,
            groups(&[10, 40], |random, _| SURVIVAL(random, 0.5)),
        )
        .covering(&[
            ("/curves/g=1/median", 2f64.ln() / 0.5f64.exp()),
            ("/curves/g=1/survival/0.5", (-0.5 * 0.5f64.exp()).exp()),
        ])
        .claiming(&["/log_rank/p"]),
        case(
            "Counts, 40 and 60 rows; the odds ratio",
            "groups.counts",
            json!({"outcome": "y", "group": "g"}),
            groups(&[40, 60], binary(-0.5)),
        )
        .covering(&[("/odds_ratio", 1.0)])
        .claiming(&["/p"]),
        case(
            "Counts, three groups of 30 with 8% events",
            "groups.counts",
            json!({"outcome": "y", "group": "g"}),
            groups(&[30; 3], binary(-2.5)),
        )
        .claiming(&["/p"]),
        values(
            "Mann-Whitney, 6 and 20 skewed values",
            json!({"test": "ranks", "y": "y", "group": "g"}),
            Box::new(groups(&[6, 20], skewed)),
        )
        .covering(&[("/estimate", 0.0)]),
        values(
            "Signed ranks, 12 pairs",
            json!({"test": "ranks", "y": "y", "x": "x"}),
            Box::new(pairs(12, exponential)),
        )
        .covering(&[("/estimate", 0.0)]),
        values("Spearman, 15 pairs", json!({"test": "spearman", "y": "y", "x": "x"}), Box::new(pairs(15, exponential)))
            .covering(&[("/estimate", 0.0)]),
        values("Kendall, 15 pairs", json!({"test": "kendall", "y": "y", "x": "x"}), Box::new(pairs(15, exponential)))
            .covering(&[("/estimate", 0.0)]),
        values(
            "Equivalence, 20 and 20 rows that differ by the margin",
            json!({"test": "equivalence", "y": "y", "group": "g", "margin": 1}),
            Box::new(groups(&[20, 20], |random, group| GAUSSIAN(random, group as f64))),
        ),
        case("Two curves of 8 points", "curve.compare", kinetics, curves)
            .covering(&[("/contrasts/k/1 - 0", 0.0), ("/contrasts/a/1 - 0", 30.0)])
            .claiming(&["/contrasts/k/1 - 0/p"]),
        screen("A gaussian screen of 50 outcomes, 4 and 6 rows", "gaussian", [4, 6], GAUSSIAN),
        screen("A negative binomial screen of 50 outcomes, 8 and 8 rows", "negative_binomial", [8, 8], OVERDISPERSED),
    ]
}

/// A change at the middle of a series, and a second series beside it.
fn in_series(length: usize, memory: f64) -> impl Fn(&mut Random) -> String + Sync {
    move |random| {
        let [x, y] = [(); 2].map(|()| series(random, length, memory));
        csv("g,x,y", (0..length).map(|row| format!("{},{},{}", 2 * row / length, x[row], y[row])))
    }
}

fn unlabelled(random: &mut Random) -> String {
    let [x, own] = [(); 2].map(|()| series(random, 20, 0.0));
    let mut rows: Vec<String> =
        (0..120).map(|row| format!("{},{}", x[row / 6], own[row / 6] + random.normal())).collect();
    random.shuffle(&mut rows);
    csv("x,y", rows)
}

pub fn wrongly_modelled() -> Vec<Case> {
    let uneven =
        |random: &mut Random, group: usize| format!("{},1", random.normal() * if group == 0 { 3.0 } else { 1.0 });
    let clumped = |random: &mut Random, _| {
        let odds = random.normal();
        let hits = (0..12).filter(|_| logistic(random) < odds).count();
        format!("{hits},{}", 12 - hits)
    };
    let trials = json!({"family": "binomial", "formula": "cbind(y, event) ~ g"});
    let of_units = |name, capability, inputs, draw| {
        case(name, capability, inputs, move |random| units(10, [8, 8], [0.0, 1.0], 0.0).draw(random, draw))
    };
    vec![
        model("8 and 40 rows, and the 8 scatter three times as much", "gaussian", "g", groups(&[8, 40], uneven))
            .covering(&[("/terms/g", 0.0)]),
        model(
            "Lognormal values, 8 and 80 rows",
            "gaussian",
            "g",
            groups(&[8, 80], |random, _| format!("{},1", random.normal().exp())),
        ),
        plain("Overdispersed counts as Poisson, 15 and 30 rows", "poisson", [15, 30], 1.5, OVERDISPERSED),
        case("Overdispersed shares as binomial, 10 and 10 rows", "model.fit", trials, groups(&[10, 10], clumped))
            .covering(&[("/terms/g", 0.0)])
            .claiming(&["/terms/g/p"]),
        repeated("6 units of 10 rows, ignored", "gaussian", "g + x", units(6, [10, 10], [0.0, 1.0], 0.0), GAUSSIAN),
        repeated(
            "The same with a weak effect of the unit",
            "gaussian",
            "g + x",
            units(6, [10, 10], [0.0, 0.3], 0.0),
            GAUSSIAN,
        ),
        repeated(
            "20 units of 2 to 9 rows with slopes, ignored",
            "gaussian",
            "g + x",
            units(20, [2, 9], [0.0, 0.7], 0.7),
            GAUSSIAN,
        ),
        repeated(
            "12 units of 8 rows, with their slopes ignored",
            "gaussian",
            "g + x + (1 | u)",
            units(12, [8, 8], [0.0, 1.0], 0.5),
            GAUSSIAN,
        ),
        repeated(
            "Binomial, 10 units of 12 rows, ignored",
            "binomial",
            "g + x",
            units(10, [12, 12], [0.0, 1.0], 0.0),
            BINARY,
        ),
        repeated("Cox, 10 units of 8 rows, ignored", "cox", "g + x", units(10, [8, 8], [0.5, 0.7], 0.0), SURVIVAL),
        model("Mice as a random effect, with their 6 cages ignored", "gaussian", "g + (1 | u)", caged(6, false)),
        model("6 cages that each group numbers anew, ignored", "gaussian", "g", caged(6, true)),
        model("20 subjects of 6 rows that only a covariate shows, shuffled", "gaussian", "x", unlabelled)
            .claiming(&["/terms/x/p"]),
        model("Before and after in 120 rows, autocorrelation 0.8", "gaussian", "g", in_series(120, 0.8)),
        model("The same in 40 rows, autocorrelation 0.5", "gaussian", "g", in_series(40, 0.5)),
        model("Two unrelated series of 60 rows, autocorrelation 0.9", "gaussian", "x", in_series(60, 0.9))
            .claiming(&["/terms/x/p"]),
        case(
            "Pearson's correlation of the same",
            "table.test",
            json!({"test": "pearson", "y": "y", "x": "x"}),
            in_series(60, 0.9),
        )
        .claiming(&["/p"]),
        of_units("Counts of 10 units of 8 rows", "groups.counts", json!({"outcome": "y", "group": "g"}), BINARY)
            .claiming(&["/p"]),
        of_units("Log-rank test of the same", "groups.survival", json!({"formula": "Surv(y, event) ~ g"}), SURVIVAL)
            .claiming(&["/log_rank/p"]),
        of_units(
            "Mann-Whitney test of the same",
            "table.test",
            json!({"test": "ranks", "y": "y", "group": "g"}),
            GAUSSIAN,
        )
        .claiming(&["/p"]),
    ]
}
