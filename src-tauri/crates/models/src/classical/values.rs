//! `table.test`: correlations, rank tests, tests against a constant, and equivalence. Each unit counts once, by its mean.

use indexmap::IndexMap;
use serde::Serialize;
use study::{CompareInputs, Correction, ModelInputs, Result, Role, ValuesInputs, ValuesTest};
use verdict::{Levels, Table, mean};

use super::independence::independence_doubts;
use super::ranks::{self, Ranked};
use crate::checks::lost_rows;
use crate::formula::{Expression, ModelFormula};
use crate::frame::{Frame, Source, with_cases};
use crate::inference::{Interval, Reading};
use crate::numerics::chance::multiple;
use crate::numerics::{Wide, deviation, distinct, picked, quantile, sorted};
use crate::plot::{Layer, Mark, Plot, Purpose};
use crate::words::{ALPHA, MayGoOn, Remarks, finite, refusal};

const MOST_GROUPS: usize = 30;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct ValuesResult {
    /// In words.
    pub test: &'static str,
    /// t, Wilcoxon's V or W, chi-squared or z, as R has it. For Spearman's correlation it is t.
    pub statistic: Option<f64>,
    pub df: Option<f64>,
    /// For equivalence, a small one shows that every difference lies within the margin.
    pub p: f64,
    /// The mean, the pseudomedian or the correlation; with two groups, their difference.
    pub estimate: Option<Interval>,
    /// By names such as `B - A`. For equivalence with no group, the one difference from the constant.
    pub contrasts: IndexMap<String, Difference>,
    pub rows: usize,
    pub units: usize,
    /// Null if each row is one.
    pub unit: Option<String>,
    pub paired: bool,
    pub rows_set_aside: usize,
    pub notes: Vec<String>,
    pub doubts: Vec<String>,
    pub plots: Vec<Plot>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    /// Of the means, or Hodges and Lehmann's shift. For equivalence the interval is the 90% one, which the test goes by.
    #[serde(flatten)]
    pub estimate: Interval,
    pub p: f64,
    /// By Holm's correction.
    pub adjusted_p: f64,
    /// Whether it was shown to lie within the margin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub equivalent: Option<bool>,
}

/// The complete rows, reduced to one value for each unit in each group.
struct Sample {
    frame: Frame,
    cells: Levels,
    /// For each cell: its unit.
    units: Vec<u32>,
    y: Vec<f64>,
    x: Vec<f64>,
}

fn check(inputs: &ValuesInputs) -> Result<()> {
    let is_correlation = matches!(inputs.test, ValuesTest::Pearson | ValuesTest::Spearman | ValuesTest::Kendall);
    let (has_group, is_equivalence) = (inputs.group.is_some(), inputs.test == ValuesTest::Equivalence);
    let faults = [
        (
            is_correlation && (inputs.x.is_none() || inputs.constant.is_some()),
            "A correlation needs x, and takes no constant.",
        ),
        (
            has_group && (is_correlation || inputs.test == ValuesTest::Mean),
            "Only ranks and equivalence take a group. For a t-test between groups, use groups.compare.",
        ),
        (has_group && (inputs.x.is_some() || inputs.constant.is_some()), "With a group, leave out x and constant."),
        (
            !has_group && (inputs.control.is_some() || inputs.paired == Some(true)),
            "control and paired need a group. For pairs in two columns, name the second as x.",
        ),
        (
            inputs.margin.map_or(is_equivalence, |it| !(is_equivalence && it.is_finite() && it > 0.0)),
            "Equivalence, and nothing else, needs a margin above zero.",
        ),
        (inputs.constant.is_some_and(|constant| !constant.is_finite()), "The constant must be a number."),
        (
            inputs.x.as_ref() == Some(&inputs.y) || inputs.group.as_ref() == Some(&inputs.y),
            "y must differ from x and group.",
        ),
    ];
    faults
        .iter()
        .find(|(is_wrong, _)| *is_wrong)
        .map_or(Ok(()), |(_, hint)| Err(refusal("The inputs do not fit the test.", *hint)))
}

pub fn test_values(table: &Table, inputs: &ValuesInputs, may_go_on: MayGoOn) -> Result<ValuesResult> {
    check(inputs)?;
    let mut remarks = Remarks::default();
    let used: Vec<&str> =
        [Some(&inputs.y), inputs.x.as_ref(), inputs.group.as_ref()].into_iter().flatten().map(String::as_str).collect();
    let table = &*with_cases(table, &used, &mut remarks.notes)?;
    let column = |name: &String| table.number_column(name).map(|_| Expression::Name(name.clone()));
    let (y, x) = (column(&inputs.y)?, inputs.x.as_ref().map(column).transpose()?);
    let is_correlation = matches!(inputs.test, ValuesTest::Pearson | ValuesTest::Spearman | ValuesTest::Kendall);
    let formula = match (x, &inputs.group) {
        (Some(x), _) if is_correlation => ModelFormula::of(y, &Expression::call("as.numeric", x))?,
        (Some(x), _) => ModelFormula::of(Expression::binary("-", y, x), &Expression::Number(1.0))?,
        (None, Some(group)) => ModelFormula::of(y, &Expression::call("factor", Expression::Name(group.clone())))?,
        (None, None) => ModelFormula::of(y, &Expression::Number(1.0))?,
    };

    // Between groups, the comparison of their means finds the unit and the pairs.
    let comparison = inputs.group.clone().map(|group| {
        let (y, unit, control) = (inputs.y.clone(), inputs.unit.clone(), inputs.control.clone());
        verdict::compare(
            table,
            &CompareInputs { y, group, unit, paired: inputs.paired, control, ..CompareInputs::default() },
        )
    });
    let comparison = comparison.transpose()?;
    let declared =
        table.with_role(Role::Unit).map(|column| column.name.clone()).find(|name| !used.contains(&name.as_str()));
    let unit = comparison.as_ref().map_or(inputs.unit.clone().or(declared), |found| found.unit.clone());
    let model = ModelInputs { unit, ..ModelInputs::default() };
    let sample = Sample::of(Frame::read(table, &formula, &model)?, is_correlation);
    if sample.y.len() < 2 + usize::from(is_correlation) {
        let message = format!("{} independent units are too few for the test.", sample.y.len());
        return Err(refusal(message, "Repeated readings of one unit count once. Add units."));
    }
    let mut result = match &comparison {
        Some(comparison) => of_groups(&sample, inputs, comparison, may_go_on)?,
        None if is_correlation => of_correlation(&sample, inputs.test)?,
        None => against_constant(&sample, inputs)?,
    };
    remarks.add(lost_rows(&sample.frame));
    remarks.doubts.extend(verdict::too_many_substituted(&inputs.y, table.column(&inputs.y)?.substituted));
    match comparison {
        Some(found) => {
            let is_series =
                inputs.test == ValuesTest::Ranks && found.contrasts.iter().any(|it| it.test.ends_with("series"));
            let doubt = "The rows form a series, and a rank test takes them as independent. Use groups.compare, which allows for that.";
            remarks.doubts.extend(found.doubts.into_iter().chain(is_series.then(|| doubt.to_owned())));
        }
        None => remarks.doubts.extend(independence_doubts(table, &formula, &model, "Name it as the unit.", may_go_on)?),
    }
    result.notes.extend(remarks.notes);
    result.doubts.extend(remarks.doubts);
    let (rows, unit) = (sample.frame.rows.len(), sample.frame.cluster.map(|unit| unit.name));
    let mut units = sample.y.len();
    if result.paired {
        let visits = Levels::of(&sample.units).sizes();
        units = visits.iter().filter(|&&visits| visits > 1).count();
        let alone = visits.len() - units;
        result
            .notes
            .extend((alone > 0).then(|| format!("Units excluded for having a value in only one group: {alone}.")));
    }
    Ok(ValuesResult { rows, units, unit, rows_set_aside: table.rows() - rows, ..result })
}

impl Sample {
    fn of(frame: Frame, is_correlation: bool) -> Self {
        let units = frame.cluster.as_ref().map_or_else(|| Levels::of(&frame.rows), |unit| unit.levels.clone());
        let group = frame.variables.first().filter(|_| !is_correlation);
        let cells = group.map_or_else(|| units.clone(), |group| units.crossed(&group.partition()));
        let x = frame.variables.first().map(|variable| cells.means(&variable.numbers())).unwrap_or_default();
        Self {
            units: picked(&units.codes, &cells.firsts()),
            y: cells.means(&frame.response.numbers()),
            x,
            cells,
            frame,
        }
    }

    fn source(&self) -> &Source {
        &self.frame.sources[self.frame.outcome_sources]
    }

    fn caption(&self) -> &'static str {
        if self.cells.count < self.frame.rows.len() {
            "Each point is the mean of one unit."
        } else {
            "Each point is one row."
        }
    }
}

/// As decimals, so that 2.3 - 2.1 ties with 1.3 - 1.1.
fn less(value: f64, other: f64) -> f64 {
    format!("{:.13e}", (Wide::written(value) - Wide::written(other)).high).parse().unwrap_or(value - other)
}

fn of_ranked(test: &'static str, ranked: &Ranked) -> ValuesResult {
    ValuesResult {
        test,
        statistic: finite(ranked.statistic),
        p: ranked.p,
        estimate: Some(Interval::of(ranked.estimate)),
        ..ValuesResult::default()
    }
}

fn unvarying() -> study::Failure {
    refusal("The units' values do not vary, so no test applies.", "Check that the right columns are named.")
}

fn of_correlation(sample: &Sample, test: ValuesTest) -> Result<ValuesResult> {
    let Sample { x, y, .. } = sample;
    if [x, y].iter().any(|values| distinct(values.iter().copied()).len() < 2) {
        return Err(unvarying());
    }
    let mut result = match test {
        ValuesTest::Spearman => of_ranked("Spearman's rank correlation", &ranks::spearman(x, y)),
        ValuesTest::Kendall => of_ranked("Kendall's tau-b", &ranks::kendall(x, y)),
        _ => {
            ValuesResult { df: Some(x.len() as f64 - 2.0), ..of_ranked("Pearson's correlation", &ranks::pearson(x, y)) }
        }
    };
    if test == ValuesTest::Pearson && result.p < ALPHA && x.len() >= 10 && ranks::spearman(x, y).p > 4.0 * ALPHA {
        result
            .doubts
            .push("The ranks show no such correlation, so a few extreme points decide it. Use spearman.".into());
    }
    let axes = [sample.source().title(), sample.frame.response.title.clone()];
    let title = format!("{} against {}", axes[1], axes[0]);
    result.plots.push(Plot::new(
        Purpose::Effect,
        &title,
        sample.caption(),
        [&axes[0], &axes[1]],
        vec![Layer::scatter("", x, y)],
    ));
    Ok(result)
}

/// Schuirmann's two one-sided tests.
fn within_margin(value: f64, reading: Reading, margin: f64) -> Difference {
    let (room, reach) = (margin - value.abs(), reading.stderr * multiple(2.0 * ALPHA, reading.freedom));
    let p = if room > 0.0 { reading.chance(room) / 2.0 } else { 1.0 - reading.chance(room) / 2.0 };
    Difference {
        estimate: Interval::of([value, value - reach, value + reach]),
        p,
        adjusted_p: p,
        equivalent: Some(p < ALPHA),
    }
}

fn against_constant(sample: &Sample, inputs: &ValuesInputs) -> Result<ValuesResult> {
    let (y, constant) = (&sample.y, inputs.constant.unwrap_or(0.0));
    let (centre, reading) =
        (mean(y), Reading { stderr: deviation(y) / (y.len() as f64).sqrt(), freedom: y.len() as f64 - 1.0 });
    if inputs.test != ValuesTest::Ranks && reading.stderr <= 1e-15 * centre.abs() {
        return Err(unvarying());
    }
    let reach = reading.stderr * multiple(ALPHA, reading.freedom);
    let by_mean = Ranked {
        statistic: (centre - constant) / reading.stderr,
        p: reading.chance(centre - constant),
        estimate: [centre, centre - reach, centre + reach],
    };
    let mut result = match inputs.margin {
        _ if inputs.test == ValuesTest::Ranks => {
            let ranked = ranks::signed_ranks(&y.iter().map(|&value| less(value, constant)).collect::<Vec<_>>());
            of_ranked(
                "Wilcoxon's signed-rank test",
                &Ranked { estimate: ranked.estimate.map(|it| it + constant), ..ranked },
            )
        }
        Some(margin) => {
            let found = within_margin(centre - constant, reading, margin);
            let (p, contrasts) = (found.p, [(format!("{} - {constant}", inputs.y), found)].into());
            ValuesResult {
                statistic: None,
                df: Some(reading.freedom),
                p,
                contrasts,
                ..of_ranked("two one-sided t-tests", &by_mean)
            }
        }
        None => ValuesResult { df: Some(reading.freedom), ..of_ranked("the one-sample t-test", &by_mean) },
    };
    let mut layers = vec![
        Layer::scatter("", &vec![0.0; y.len()], y),
        Layer::new("", Mark::Intervals, []),
        Layer::level(constant, &[-0.5, 0.5]),
    ];
    result.estimate.iter().for_each(|it| layers[1].push(0.0, it.value.unwrap_or(f64::NAN), it.low, it.high));
    let (title, caption) = (
        &sample.frame.response.title,
        format!("{} The bar is the 95% interval, and the line the constant.", sample.caption()),
    );
    result.plots.push(Plot {
        categories: vec![String::new()],
        ..Plot::new(Purpose::Effect, title, &caption, ["", title], layers)
    });
    Ok(result)
}

fn of_groups(
    sample: &Sample,
    inputs: &ValuesInputs,
    comparison: &verdict::Comparison,
    may_go_on: MayGoOn,
) -> Result<ValuesResult> {
    let (source, levels, paired) = (sample.source(), sample.frame.variables[0].levels(), comparison.paired);
    if levels.len() > MOST_GROUPS {
        return Err(refusal(
            format!("\"{}\" has more than {MOST_GROUPS} groups.", source.name),
            "Keep those that the question is about.",
        ));
    }
    let mut groups = vec![IndexMap::new(); levels.len()];
    (0..sample.y.len()).for_each(|cell| groups[sample.x[cell] as usize].extend([(sample.units[cell], sample.y[cell])]));
    // If paired, only the units that all of these groups have, in one order.
    let values = |chosen: &[usize]| -> Vec<Vec<f64>> {
        let shared = || groups[chosen[0]].keys().filter(|unit| chosen.iter().all(|&it| groups[it].contains_key(*unit)));
        let own = |&group: &usize| {
            if paired {
                shared().map(|unit| groups[group][unit]).collect()
            } else {
                groups[group].values().copied().collect()
            }
        };
        chosen.iter().map(own).collect()
    };
    let place = |name: &str| {
        let value = source.value_of(&study::Label::Text(name.to_owned()))?;
        levels.iter().position(|level| level.value == value).ok_or_else(unvarying)
    };

    let mut result = ValuesResult { paired, ..ValuesResult::default() };
    let mut contrasts = Vec::new();
    for contrast in &comparison.contrasts {
        may_go_on()?;
        let (first, second) = (place(&contrast.first)?, place(&contrast.second)?);
        let (pair, sign) =
            if first > second || inputs.control.is_some() { ([first, second], 1.0) } else { ([second, first], -1.0) };
        let found = match (inputs.margin, &values(&pair)[..]) {
            (Some(_), _) if contrast.p.is_none() => return Err(unvarying()),
            (Some(margin), _) => {
                (result.test, result.df) =
                    ("two one-sided t-tests", Some(contrast.degrees_of_freedom).filter(|_| levels.len() == 2));
                within_margin(
                    sign * contrast.effect,
                    Reading { stderr: contrast.stderr, freedom: contrast.degrees_of_freedom },
                    margin,
                )
            }
            (None, sides) => {
                let differences =
                    || sides[0].iter().zip(&sides[1]).map(|(&own, &other)| less(own, other)).collect::<Vec<_>>();
                let ranked =
                    if paired { ranks::signed_ranks(&differences()) } else { ranks::rank_sum(&sides[0], &sides[1]) };
                (result.test, result.statistic) = (
                    if paired { "Wilcoxon's signed-rank test" } else { "the Mann-Whitney test" },
                    Some(ranked.statistic),
                );
                Difference {
                    estimate: Interval::of(ranked.estimate),
                    p: ranked.p,
                    adjusted_p: ranked.p,
                    equivalent: None,
                }
            }
        };
        contrasts.push((pair, found));
    }
    contrasts.sort_by_key(|([first, second], _)| (*second, *first));
    let chances: Vec<f64> = contrasts.iter().map(|(_, found)| found.p).collect();
    result.p = chances.iter().fold(0.0, |largest, p| p.max(largest));
    result.estimate = Some(contrasts[0].1.estimate).filter(|_| levels.len() == 2);
    for (([first, second], found), adjusted_p) in
        contrasts.into_iter().zip(verdict::adjusted(&chances, Correction::Holm))
    {
        let found = Difference { adjusted_p, equivalent: found.equivalent.map(|_| adjusted_p < ALPHA), ..found };
        result.contrasts.insert(format!("{} - {}", levels[first].name, levels[second].name), found);
    }
    if inputs.margin.is_none() && levels.len() > 2 {
        let all = values(&(0..levels.len()).collect::<Vec<_>>());
        let (statistic, p) = if paired { ranks::friedman(&all) } else { ranks::kruskal_wallis(&all) };
        (result.statistic, result.df, result.p) = (Some(statistic), Some(levels.len() as f64 - 1.0), p);
        result.test = if paired { "Friedman's test" } else { "the Kruskal-Wallis test" };
        result.notes.extend(
            paired.then(|| format!("Friedman's test rests on the {} units that are in every group.", all[0].len())),
        );
    }

    let mut bars = Layer::new("", Mark::Intervals, []);
    for (at, group) in groups.iter().enumerate() {
        let own = sorted(group.values().copied());
        bars.push(at as f64, quantile(&own, 0.5), Some(quantile(&own, 0.25)), Some(quantile(&own, 0.75)));
    }
    let (x, y, caption) = (
        source.title(),
        &sample.frame.response.title,
        format!("{} The bars show medians and quartiles.", sample.caption()),
    );
    let plot = Plot::new(
        Purpose::Effect,
        &format!("{y} by {x}"),
        &caption,
        [&x, y],
        vec![Layer::scatter("", &sample.x, &sample.y), bars],
    );
    result.plots.push(Plot { categories: levels.iter().map(|level| source.shown(level.value)).collect(), ..plot });
    Ok(result)
}
