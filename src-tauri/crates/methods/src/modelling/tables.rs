//! The tables that people read from a model or a test.

use models::{
    CountsResult, Curves, Estimate, Interval, Means, ModelFit, Power, Robustness, Screen, Survival, ValuesResult,
};
use report::Grid;
use report::numbers;
use study::CountsInputs;
use verdict::{Parameter, Table};

use super::account::{adjustment_in_words, odds_in_words};
use super::terms::{Terms, level, title};

const INTERVAL: &str = "95% interval";
const ADJUSTED: &str = "p, adjusted for the contrasts";
const HOLM: &str = "The last p allows for the number of contrasts, by Holm's method.";

fn number(value: Option<f64>) -> String {
    value.map(numbers::plain).unwrap_or_default()
}

fn chance(p: Option<f64>) -> String {
    p.map(numbers::chance).unwrap_or_default()
}

pub(super) fn freedom(df: f64) -> String {
    if df.fract() == 0.0 { df.to_string() } else { format!("{df:.1}") }
}

/// A row that begins with a name, an estimate and its interval.
fn row<const MORE: usize>(name: &str, estimate: &Interval, more: [String; MORE]) -> Vec<String> {
    let [value, interval] =
        estimate.value.map(|it| numbers::estimate(it, estimate.low, estimate.high)).unwrap_or_default();
    let interval = estimate.low.or(estimate.high).map(|_| interval).unwrap_or_default();
    [name.to_owned(), value, interval].into_iter().chain(more).collect()
}

fn plain(estimate: &Estimate) -> Interval {
    estimate.mapped(|value| value)
}

fn of_parameter(parameter: &Parameter) -> Interval {
    Interval { value: Some(parameter.value), low: parameter.low, high: parameter.high }
}

fn test_in_words(name: &str, statistic: Option<f64>, df: Option<f64>, p: f64) -> String {
    let statistic = statistic.map(|it| format!("statistic {}, ", numbers::plain(it))).unwrap_or_default();
    let df = df.map(|df| format!("df {}, ", freedom(df))).unwrap_or_default();
    format!("By {name}: {statistic}{df}{}.", numbers::p_is(p))
}

pub(super) fn of_model(table: &Table, fit: &ModelFit, robustness: &Robustness) -> Vec<Grid> {
    let terms = Terms { table, fit };
    let coefficients = match fit.ratio_of {
        Some(of) => Grid::new(
            format!("The {of} ratios of {}.", fit.formula),
            &["Term", "Ratio", INTERVAL, "p"],
            fit.ratios.iter().map(|(name, ratio)| row(&terms.coefficient(name), ratio, [chance(fit.terms[name].p)])),
        ),
        None => Grid::new(
            format!("The coefficients of {}.", fit.formula),
            &["Term", "Estimate", INTERVAL, "Standard error", "p"],
            fit.terms
                .iter()
                .map(|(name, it)| row(&terms.coefficient(name), &plain(it), [numbers::plain(it.stderr), chance(it.p)])),
        ),
    };
    let effects = fit.anova.type_2.iter().map(|(name, it)| {
        let df = it.denominator_df.map_or(it.df.to_string(), |below| format!("{}, {}", it.df, freedom(below)));
        vec![terms.effect(name), numbers::plain(it.statistic), df, chance(Some(it.p))]
    });
    let caption = format!("Each effect, after all others that do not contain it (type II; {}).", fit.anova.test);
    let deviations = fit.variances.iter().flat_map(|(grouping, own)| {
        own.sd
            .iter()
            .map(move |(name, sd)| vec![grouping.clone(), own.levels.to_string(), name.clone(), numbers::plain(*sd)])
    });
    let residual = fit.residual_sd.filter(|_| !fit.variances.is_empty());
    let residual = residual.map(|sd| vec!["Residual".to_owned(), String::new(), String::new(), numbers::plain(sd)]);
    let alternatives = robustness.effects.iter().map(|(name, it)| {
        let overturned = it.overturned_by.first().map(|first| first.name.clone()).unwrap_or_default();
        let range = it.p_range.map(|p| chance(Some(p))).join(" to ");
        vec![terms.effect(name), range, format!("{} of {}", it.tried - it.overturned, it.tried), overturned]
    });
    let mut tables = vec![coefficients, Grid::new(caption, &["Effect", "Statistic", "df", "p"], effects)];
    tables.extend(fit.means.iter().flat_map(|means| of_means(table, means, fit.ratio_of)));
    tables.push(Grid::new(
        "The random effects.",
        &["Grouping", "Levels", "Coefficient", "Standard deviation"],
        deviations.chain(residual),
    ));
    tables.push(Grid::new(
        "Whether each conclusion, at the 5% level, holds under other reasonable analyses.",
        &["Effect", "Range of p", "Same conclusion in", "Changes, for example"],
        alternatives,
    ));
    tables
}

fn of_means(table: &Table, means: &Means, ratio_of: Option<&str>) -> [Grid; 2] {
    let (mut levels, mut contrasts) = (Vec::new(), Vec::new());
    for group in &means.groups {
        let at: String = group
            .at
            .iter()
            .map(|(column, cell)| format!("{} {}: ", title(table, column), level(table, column, cell)))
            .collect();
        levels.extend(
            group
                .means
                .values()
                .map(|it| row(&format!("{at}{}", it.label), &it.response.unwrap_or(plain(&it.estimate)), [])),
        );
        contrasts.extend(group.contrasts.values().map(|it| {
            row(&format!("{at}{}", it.label), &it.ratio.unwrap_or(plain(&it.estimate)), [chance(it.adjusted_p)])
        }));
    }
    let (method, of) = (adjustment_in_words(means.adjustment), title(table, &means.of));
    let (kind, heading) =
        ratio_of.map_or(("differences".to_owned(), "Difference"), |of| (format!("{of} ratios"), "Ratio"));
    let within = means.groups.iter().take(1).flat_map(|group| group.at.keys());
    let of = within.fold(of, |of, column| format!("{of}, for each {}", title(table, column)));
    let is_adjusted = means.groups.iter().any(|group| group.contrasts.len() > 1);
    let adjusted = format!(" Intervals and p allow for the number of comparisons, by {method}.");
    let caption = format!("The {kind} between the levels of {of}.{}", if is_adjusted { &adjusted } else { "" });
    [
        Grid::new(format!("The model's mean at each level of {of}."), &["Level", "Mean", INTERVAL], levels),
        Grid::new(caption, &["Contrast", heading, INTERVAL, if is_adjusted { ADJUSTED } else { "p" }], contrasts),
    ]
}

pub(super) fn of_survival(found: &Survival) -> Vec<Grid> {
    let test = found.log_rank.as_ref();
    let test = test.map(|it| test_in_words("the log-rank test", Some(it.statistic), Some(it.df as f64), it.p));
    let medians =
        found.curves.values().map(|it| row(&it.label, &it.median, [it.rows.to_string(), it.events.to_string()]));
    let shares = found.curves.values().flat_map(|curve| {
        curve.survival.iter().map(|(time, share)| row(&format!("{} at {time}", curve.label), share, []))
    });
    vec![
        Grid::new(
            format!("The median time to the event, where a curve reaches it. {}", test.unwrap_or_default()).trim_end(),
            &["Group", "Median", INTERVAL, "Subjects", "Events"],
            medians,
        ),
        Grid::new("The survival probability.", &["Group and time", "Survival", INTERVAL], shares),
    ]
}

pub(super) fn of_counts(table: &Table, inputs: &CountsInputs, found: &CountsResult) -> Vec<Grid> {
    let odds = odds_in_words(table, inputs, found)
        .unwrap_or("of a change to the second outcome, against one from it".to_owned());
    let shares = found.counts.iter().flat_map(|(group, outcomes)| {
        outcomes.iter().map(move |(outcome, it)| {
            row(
                &format!(
                    "{}: {}",
                    level(table, inputs.group.as_deref().unwrap_or_default(), group),
                    level(table, &inputs.outcome, outcome)
                ),
                &it.share,
                [it.count.to_string()],
            )
        })
    });
    let test = test_in_words(found.test, found.statistic, found.df.map(|df| df as f64), found.p);
    let overall = if found.strata.is_empty() { "All" } else { "Common to the strata" };
    let overall = found.odds_ratio.iter().map(|it| row(overall, it, [chance(Some(found.p))]));
    let pooled = found.pooled.iter().filter(|_| !found.strata.is_empty()).map(|it| ("Ignoring the strata", it));
    let others = pooled.chain(found.strata.iter().map(|(name, it)| (name.as_str(), it)));
    let by_stratum = found
        .strata
        .iter()
        .map(|(name, it)| vec![name.clone(), number(it.shares[0]), number(it.shares[1]), it.cases.to_string()]);
    let group = |at: usize| {
        found.counts.get_index(at).map(|(name, _)| level(table, inputs.group.as_deref().unwrap_or_default(), name))
    };
    let outcome =
        found.counts.values().next().and_then(|it| it.keys().last()).map(|it| level(table, &inputs.outcome, it));
    vec![
        match (group(0), group(1), outcome.filter(|_| !found.strata.is_empty())) {
            (Some(first), Some(second), Some(outcome)) => Grid::new(
                format!("The proportion of {outcome} in each stratum. {test}"),
                &["Stratum", &first, &second, "Cases"],
                by_stratum,
            ),
            _ => Grid::new(
                format!("Each outcome's proportion of its whole group. {test}"),
                &["Group and outcome", "Proportion", INTERVAL, "Cases"],
                shares,
            ),
        },
        Grid::new(
            format!("The odds ratio {odds}. The first p is by the test above, and any other by Fisher's exact test."),
            &["Cases", "Odds ratio", INTERVAL, "p"],
            overall.chain(others.map(|(name, it)| row(name, &it.odds_ratio, [chance(Some(it.p))]))),
        ),
    ]
}

pub(super) fn of_values(found: &ValuesResult) -> Vec<Grid> {
    let test = test_in_words(found.test, found.statistic, found.df, found.p);
    if found.contrasts.is_empty() {
        let estimate = found.estimate.iter().map(|it| row(&found.units.to_string(), it, []));
        return vec![Grid::new(test, &["Units", "Estimate", INTERVAL], estimate)];
    }
    let is_equivalence = found.contrasts.values().any(|it| it.equivalent.is_some());
    vec![Grid::new(
        if found.contrasts.len() > 1 { format!("{test} {HOLM}") } else { test },
        &["Contrast", "Difference", if is_equivalence { "90% interval" } else { INTERVAL }, "p", ADJUSTED],
        found.contrasts.iter().map(|(name, it)| {
            row(
                name,
                &it.estimate,
                [chance(Some(it.p)), chance(Some(it.adjusted_p).filter(|_| found.contrasts.len() > 1))],
            )
        }),
    )]
}

/// Each difference between two groups in a parameter, with its p and its adjusted p.
pub(super) fn differences(found: &Curves) -> impl Iterator<Item = (String, Interval, [Option<f64>; 2])> {
    found.contrasts.iter().flat_map(|(parameter, own)| {
        own.iter().map(move |(name, it)| {
            (format!("{parameter}: {name}"), of_parameter(&it.difference), [it.p, it.adjusted_p])
        })
    })
}

pub(super) fn of_curves(found: &Curves) -> Vec<Grid> {
    let parameters = found.groups.iter().flat_map(|(group, own)| {
        own.iter().map(move |(name, it)| row(&format!("{group}: {name}"), &of_parameter(it), [number(it.stderr)]))
    });
    let is_adjusted = found.groups.len() > 2;
    vec![
        Grid::new("Each group's curve.", &["Group and parameter", "Estimate", INTERVAL, "Standard error"], parameters),
        Grid::new(
            format!("The differences between the groups in each parameter. {}", if is_adjusted { HOLM } else { "" })
                .trim_end(),
            &["Contrast", "Difference", INTERVAL, "p", ADJUSTED],
            differences(found).map(|(name, difference, [p, adjusted])| {
                row(&name, &difference, [p, adjusted.filter(|_| is_adjusted)].map(chance))
            }),
        ),
    ]
}

pub(super) fn of_screen(found: &Screen) -> Vec<Grid> {
    const LEAST_SHOWN: usize = 10;
    let shown = found.outcomes.iter().take(found.discoveries.clamp(LEAST_SHOWN, 5 * LEAST_SHOWN));
    let none = Interval { value: None, low: None, high: None };
    vec![Grid::new(
        format!(
            "The outcomes with the smallest p for {}. {} of {} are discoveries at a false discovery rate of {}; q is Benjamini and Hochberg's adjusted p.",
            found.term, found.discoveries, found.tested, found.false_discovery_rate
        ),
        &["Outcome", "Estimate", INTERVAL, "p", "q"],
        shown.map(|(name, it)| row(name, &it.estimate.as_ref().map_or(none, plain), [chance(it.p), chance(it.q)])),
    )]
}

pub(super) fn of_power(found: &Power) -> Vec<Grid> {
    vec![Grid::new(
        format!(
            "The proportion of {} simulated experiments that find {} at the level {}.",
            found.simulations, found.term, found.alpha
        ),
        &["Units in a group", "Power", INTERVAL, "Units in all"],
        found.sizes.iter().map(|(size, it)| row(size, &it.power, [it.units.to_string()])),
    )]
}
